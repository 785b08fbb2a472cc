//! Reading an array piece by piece, whatever its format.

mod hdf5;
mod npy;
mod tiff;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::dtype::with_aligned;
use crate::{Dtype, Error, Result};

/// One format's way to give steps along the first axis, in C order and this machine's byte order.
trait Decoder: Send + Sync {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()>;

    /// Gives `rows` along the second axis of every step. Most formats can only decode whole steps.
    fn read_rows(&self, shape: &[usize], rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        read_rows_of_steps(self, shape, rows, out)
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        None
    }

    fn unit(&self) -> Option<String> {
        None
    }
}

fn read_rows_of_steps(
    decoder: &(impl Decoder + ?Sized),
    shape: &[usize],
    rows: Range<usize>,
    out: &mut [u8],
) -> Result<()> {
    let row_bytes = out.len() / shape[0] / rows.len();
    with_aligned(shape[1] * row_bytes, |whole| {
        out.chunks_mut(rows.len() * row_bytes).enumerate().try_for_each(|(step, out)| {
            decoder
                .read(step..step + 1, whole)
                .map(|()| out.copy_from_slice(&whole[rows.start * row_bytes..rows.end * row_bytes]))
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
    /// Opens `file.h5`, `file.h5::/dataset`, a .npy file or a TIFF. The contents decide the format.
    pub fn open(name: &Path) -> Result<Self> {
        let (path, dataset) =
            match name.to_str().and_then(|name| name.rsplit_once("::")).filter(|_| !name.exists()) {
                Some((path, "")) => (Path::new(path), None),
                Some((path, dataset)) => (Path::new(path), Some(dataset)),
                None => (name, None),
            };
        let foreign = || Error::input(path, "not an HDF5, .npy or TIFF file. Give one of those");
        let metadata = std::fs::metadata(path).map_err(|cause| Error::reading(path, &cause))?;
        if metadata.is_dir() {
            return Err(Error::input(
                path,
                "is a folder, which cannot be read. Give one HDF5, .npy or TIFF file",
            ));
        } else if !metadata.is_file() {
            return Err(foreign());
        }
        let start = first_bytes(path)?;
        let found = match dataset {
            None if start.starts_with(npy::MAGIC) => npy::open(path)?,
            None if starts_as_tiff(&start) => tiff::open(path)?,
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

    pub(crate) fn unit(&self) -> Option<String> {
        self.found.decoder.unit()
    }

    /// Reads `rows` along the second axis of every step, as a real `dtype`. Neither is empty, and the array is real.
    pub(crate) fn read_rows(&self, rows: Range<usize>, dtype: Dtype, out: &mut [u8]) -> Result<()> {
        self.dtype().read_as(dtype, out, |bytes| self.found.decoder.read_rows(self.shape(), rows, bytes))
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

/// Whether a shape that a header claims could be that of any array.
pub(crate) fn is_possible(shape: impl IntoIterator<Item = u64>) -> bool {
    let bytes = shape.into_iter().try_fold(16, |bytes: u64, length| bytes.checked_mul(length.max(1)));
    bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok())
}
