//! Reading an array piece by piece, whatever its format.

mod edf;
mod hdf5;
mod memory;
pub(crate) mod names;
mod npy;
mod plain;
mod series;
mod settings;
mod tiff;
pub(crate) mod zarr;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

pub use self::memory::InMemory;
pub use self::names::is_frame_name;
use crate::dtype::with_aligned;
use crate::hdf5::Dataset;
use crate::{Dtype, Error, Result};

/// One format's way to give steps along the first axis, in C order and this machine's byte order.
trait Decoder: Send + Sync {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()>;

    /// Gives `rows` along the second of three axes. Some formats can only decode whole steps.
    fn read_rows(
        &self,
        shape: &[usize],
        steps: Range<usize>,
        rows: Range<usize>,
        out: &mut [u8],
    ) -> Result<()> {
        read_rows_of_steps(self, shape, steps, rows, out)
    }

    fn row_cost(&self) -> RowCost {
        RowCost::Nothing
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        None
    }

    /// Only HDF5 has attributes and fill values.
    fn dataset(&self) -> Option<&Dataset> {
        None
    }
}

/// What it costs to read a few rows of each frame, beyond their bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowCost {
    /// They are read where they lie.
    Nothing,
    /// Many files are opened.
    Opening,
    /// Much more than those rows is decoded.
    Decoding,
}

fn read_rows_of_steps(
    decoder: &(impl Decoder + ?Sized),
    shape: &[usize],
    steps: Range<usize>,
    rows: Range<usize>,
    out: &mut [u8],
) -> Result<()> {
    let row_bytes = out.len() / steps.len() / rows.len();
    out.par_chunks_mut(rows.len() * row_bytes).zip(steps).try_for_each(|(out, step)| {
        with_aligned(shape[1] * row_bytes, |whole| {
            let read = decoder.read(step..step + 1, whole);
            read.map(|()| out.copy_from_slice(&whole[rows.start * row_bytes..rows.end * row_bytes]))
        })
    })
}

fn starts_as_tiff(start: &[u8]) -> bool {
    [b"II*\0", b"II+\0", b"MM\0*", b"MM\0+"].iter().any(|magic| start.starts_with(*magic))
}

fn first_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(8).read_to_end(&mut start))
        .map_err(|cause| Error::reading(path, &cause))?;
    Ok(start)
}

/// Null if there is no such file.
fn json_in(path: &Path) -> Result<Value> {
    if !path.is_file() {
        return Ok(Value::Null);
    }
    let bytes = std::fs::read(path).map_err(|cause| Error::reading(path, &cause))?;
    serde_json::from_slice(&bytes)
        .map_err(|cause| Error::input(path, format_args!("is damaged: {cause}. Copy it again")))
}

/// What a format finds in a file.
struct Found {
    shape: Vec<usize>,
    dtype: Dtype,
    /// Its name within the file.
    dataset: Option<String>,
    /// Other files that hold its values.
    linked: Vec<PathBuf>,
    decoder: Box<dyn Decoder>,
}

/// An array in a file.
pub struct Source {
    path: PathBuf,
    found: Found,
}

impl Source {
    /// Opens `file.h5`, `file.h5::/dataset`, a .npy, TIFF or EDF file, Zarr, or a folder or glob of TIFF or EDF frames. The
    /// contents decide the format.
    pub fn open(name: &Path) -> Result<Self> {
        match names::frames_in(name)? {
            Some(files) => Self::of_files(name, &names::in_order(name, files)?.without_gaps("Restore them")?),
            None if zarr::is_store(name) => Ok(Self { path: name.to_owned(), found: zarr::open(name)? }),
            None => Self::of_file(name),
        }
    }

    /// The frames of all `files`, in that order.
    pub(crate) fn of_files(name: &Path, files: &[PathBuf]) -> Result<Self> {
        Ok(Self { path: name.to_owned(), found: series::open(files)? })
    }

    fn of_file(name: &Path) -> Result<Self> {
        let (path, dataset) = split_name(name);
        let foreign = || Error::input(path, "not an HDF5, .npy, TIFF or EDF file. Give one of those");
        if !std::fs::metadata(path).map_err(|cause| Error::reading(path, &cause))?.is_file() {
            return Err(foreign());
        }
        let start = first_bytes(path)?;
        let found = match dataset {
            None if start.starts_with(npy::MAGIC) => npy::open(path)?,
            None if starts_as_tiff(&start) => tiff::open(path)?,
            None if edf::may_start(path, &start) => edf::open(path)?,
            _ if crate::hdf5::is_hdf5(path)? => hdf5::open(path, dataset)?,
            Some(dataset) => {
                return Err(Error::input(
                    path,
                    format_args!("not HDF5, so it has no `::{dataset}`. Leave that out"),
                ));
            }
            None => return Err(foreign()),
        };
        Ok(Self { path: path.to_owned(), found })
    }

    /// Whether a file has one of the formats.
    pub(crate) fn knows(path: &Path) -> Result<bool> {
        let start = first_bytes(path)?;
        Ok(start.starts_with(npy::MAGIC) || starts_as_tiff(&start) || crate::hdf5::is_hdf5(path)?)
    }

    /// A text attribute that is not empty.
    pub(crate) fn attribute(&self, name: &str) -> Option<String> {
        self.found.decoder.dataset()?.text_attribute(name).filter(|text| !text.is_empty())
    }

    /// What a part that was never written reads as, unless that is 0, and the fewest columns that such a part has.
    pub(crate) fn fill(&self) -> Option<(f64, usize)> {
        let dataset = self.found.decoder.dataset()?;
        let fill = dataset.fill_value().filter(|&fill| fill != 0.0)?;
        // A run of a few pixels could hold the fill value by chance.
        let width = self.chunk().and_then(|chunk| chunk.last().copied()).filter(|&width| width >= 16);
        Some((fill, if dataset.has_gaps() { 1 } else { width.or(self.shape().last().copied())? }))
    }

    pub(crate) fn row_cost(&self) -> RowCost {
        self.found.decoder.row_cost()
    }

    /// Reads `rows` of some frames as a real `dtype`. Neither is empty, and the array is real. With two axes it is one frame.
    pub(crate) fn read_rows(
        &self,
        frames: Range<usize>,
        rows: Range<usize>,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        if self.shape().len() == 2 {
            return self.read(rows, dtype, out);
        }
        self.dtype()
            .read_as(dtype, out, |bytes| self.found.decoder.read_rows(self.shape(), frames, rows, bytes))
    }

    /// Every file that is read.
    pub fn files(&self) -> Vec<PathBuf> {
        [&self.path].into_iter().chain(&self.found.linked).cloned().collect()
    }

    /// The file and, in HDF5, the dataset that was taken.
    pub fn name(&self) -> String {
        let dataset = self.found.dataset.as_ref().map_or(String::new(), |dataset| format!("::{dataset}"));
        format!("{}{dataset}", self.path.display())
    }

    /// The length of each axis. Sixteen times the product of any of them fits an `isize`.
    pub fn shape(&self) -> &[usize] {
        &self.found.shape
    }

    /// The type that is stored.
    pub fn dtype(&self) -> Dtype {
        self.found.dtype
    }

    /// The shape of the pieces that are decoded whole, if there are such.
    pub fn chunk(&self) -> Option<Vec<usize>> {
        self.found.decoder.chunk()
    }

    /// Reads `steps` along the first axis as `dtype`, on the current thread pool. They must exist, and `out`
    /// must be aligned and of their size. This may take twice their stored size besides.
    pub fn read(&self, steps: Range<usize>, dtype: Dtype, out: &mut [u8]) -> Result<()> {
        let Found { dtype: stored, decoder, .. } = &self.found;
        if !stored.converts_to(dtype) {
            return Err(Error::input(
                &self.path,
                format_args!("holds {}, which cannot be read as {}", stored.name(), dtype.name()),
            ));
        }
        if out.is_empty() {
            return Ok(());
        }
        stored.read_as(dtype, out, |bytes| decoder.read(steps, bytes))
    }
}

/// The file and the dataset of `file.h5::/dataset`.
pub fn split_name(name: &Path) -> (&Path, Option<&str>) {
    match name.to_str().and_then(|name| name.rsplit_once("::")).filter(|_| !name.exists()) {
        Some((path, dataset)) => (Path::new(path), Some(dataset).filter(|dataset| !dataset.is_empty())),
        None => (name, None),
    }
}

/// Whether a shape that a header claims could be that of any array.
pub(crate) fn is_possible(shape: impl IntoIterator<Item = u64>) -> bool {
    let bytes = shape.into_iter().try_fold(16, |bytes: u64, length| bytes.checked_mul(length.max(1)));
    bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok())
}
