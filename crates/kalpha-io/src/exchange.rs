//! The Data Exchange layout of the Advanced Photon Source.

use std::path::{Path, PathBuf};

use crate::hdf5::{Dataset, Reader, Writer};
use crate::sink::PartialFile;
use crate::{Dtype, Error, Frames, Result, StoredAngles};

const PROJECTIONS: &str = "/exchange/data";
const FLATS: &str = "/exchange/data_white";
const DARKS: &str = "/exchange/data_dark";
const ANGLES: &str = "/exchange/theta";

/// A scan in a Data Exchange file. All of its frames have one shape, and none of its stacks is empty.
pub struct DataExchange {
    /// The views.
    pub projections: Frames,
    /// Frames of the beam without the sample.
    pub flats: Frames,
    /// Frames without the beam.
    pub darks: Option<Frames>,
    file: Reader,
}

impl DataExchange {
    /// Opens a scan and checks that its parts fit one another.
    pub fn open(path: &Path) -> Result<Self> {
        let file = Reader::open(path)?;
        let Some(projections) = file.dataset(PROJECTIONS)? else {
            return Err(Error::input(
                path,
                format_args!("has no {PROJECTIONS}, so it is not a Data Exchange scan. {}", file.listing()),
            ));
        };
        if projections.shape.len() != 3 || projections.shape.contains(&0) {
            let shape = &projections.shape;
            return Err(projections.error(format_args!(
                "has the shape {shape:?}, but must be [view, row, column] with at least one of each"
            )));
        }
        let projections = views_first(projections)?;
        let reference = |name| reference_frames(&file, name, &projections);
        let flats = reference(FLATS)?.ok_or_else(|| {
            Error::input(path, format_args!("has no flat fields. Add frames of the bare beam as {FLATS}, or, if the views are corrected already, say --data transmission or --data attenuation"))
        })?;
        Ok(Self { darks: reference(DARKS)?, flats, projections, file })
    }

    /// Every file that the scan's parts lie in.
    pub fn files(&self) -> Vec<PathBuf> {
        let stacks = [&self.projections, &self.flats]
            .into_iter()
            .chain(&self.darks)
            .flat_map(|frames| frames.files().to_vec());
        stacks
            .chain(self.file.dataset(ANGLES).into_iter().flatten().flat_map(|angles| angles.files))
            .collect()
    }

    /// Reads the angles, if the file has any.
    pub fn angles(&self) -> Result<Option<StoredAngles>> {
        let Some(dataset) = self.file.dataset(ANGLES)? else { return Ok(None) };
        let (views, count) = (self.projections.shape()[0], dataset.shape.iter().product::<usize>());
        if count != views {
            return Err(dataset.error(format_args!(
                "has {count} angles, but {PROJECTIONS} has {views} views. Give the right ones with --angles"
            )));
        }
        let values = dataset.read_f64(&vec![0; dataset.shape.len()], &dataset.shape)?;
        Ok(Some(StoredAngles {
            values,
            unit: dataset.text_attribute("units").filter(|unit| !unit.is_empty()),
        }))
    }
}

/// Refuses a stack that says that its axes are in another order, since its shape may not show it.
fn views_first(dataset: Dataset) -> Result<Frames> {
    let axes = dataset.text_attribute("axes").unwrap_or_default();
    let names: Vec<_> = axes.split(':').map(str::trim).collect();
    if matches!(names[..], ["x" | "y" | "z", _, _] | [_, "x", _]) {
        return Err(dataset.error(format_args!("has its axes in the order {axes}. Store it as theta:y:x")));
    }
    Frames::new(dataset)
}

fn reference_frames(file: &Reader, name: &str, projections: &Frames) -> Result<Option<Frames>> {
    let Some(dataset) = file.dataset(name)?.filter(|dataset| !dataset.shape.contains(&0)) else {
        return Ok(None);
    };
    let [_, rows, columns] = projections.shape();
    if !dataset.shape.ends_with(&[rows, columns]) {
        return Err(dataset.error(format_args!(
            "has the shape {:?}, but the frames of {PROJECTIONS} are {rows} x {columns}. \
             Use frames that were taken with the same detector region and binning",
            dataset.shape
        )));
    }
    views_first(dataset).map(Some)
}

/// Writes a 16-bit scan of `rows` x `columns` frames. `fill_view` is called for each angle in turn.
pub fn write_data_exchange(
    path: &Path,
    [rows, columns]: [usize; 2],
    degrees: &[f64],
    [flats, darks]: [&[u16]; 2],
    mut fill_view: impl FnMut(usize, &mut [u16]),
) -> Result<()> {
    let partial = PartialFile::create(path)?;
    let mut write = || {
        let mut file = Writer::create(partial.path())?;
        file.root().text("implements", "exchange")?;
        let exchange = file.root().group("exchange")?;
        let stack = |name, frames| {
            exchange.dataset(name, &[frames, rows, columns], Dtype::U16)?.with("units", "counts")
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
