//! Writing a scan in the Data Exchange layout.

use std::path::Path;

use crate::hdf5::Writer;
use crate::sink::PartialFile;
use crate::{Dtype, Error, Result};

/// Writes a 16-bit scan of `rows` x `columns` frames. `fill_view` is called for each angle in turn.
pub fn write_data_exchange(
    path: &Path,
    [rows, columns]: [usize; 2],
    degrees: &[f64],
    [flats, darks]: [&[u16]; 2],
    is_compressed: bool,
    mut fill_view: impl FnMut(usize, &mut [u16]),
) -> Result<()> {
    let partial = PartialFile::create(path)?;
    let mut write = || {
        let mut file = Writer::create(partial.path())?;
        file.root().text("implements", "exchange")?;
        let exchange = file.root().group("exchange")?;
        let stack = |name, frames| {
            let shape = [frames, rows, columns];
            let dataset = if is_compressed {
                exchange.packed_counts(name, shape)?
            } else {
                exchange.dataset(name, &shape, Dtype::U16)?
            };
            dataset.with("units", "counts")
        };
        for (name, frames) in [("data_white", flats), ("data_dark", darks)] {
            stack(name, frames.len() / (rows * columns))?.append(bytemuck::cast_slice(frames))?;
        }
        let mut theta = exchange.dataset("theta", &[degrees.len()], Dtype::F64)?.with("units", "degrees")?;
        theta.append(bytemuck::cast_slice(degrees))?;
        let mut data = stack("data", degrees.len())?.with("axes", "theta:y:x")?;
        let mut frame = vec![0; rows * columns];
        for view in 0..degrees.len() {
            fill_view(view, &mut frame);
            data.append(bytemuck::cast_slice(&frame))?;
        }
        file.close()
    };
    write().map_err(|cause| Error::writing(path, &cause))?;
    partial.publish()
}
