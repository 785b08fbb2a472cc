//! Reading an array piece by piece, whatever its format.

mod hdf5;
mod npy;
mod tiff;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::{Dtype, Error, Result};

/// One format's way to give steps along the first axis, in C order and this machine's byte order.
trait Decoder: Send + Sync {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()>;

    fn chunk(&self) -> Option<Vec<usize>> {
        None
    }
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
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(8).read_to_end(&mut start))
            .map_err(|cause| Error::reading(path, &cause))?;
        let is_tiff = [b"II*\0", b"II+\0", b"MM\0*", b"MM\0+"].iter().any(|magic| start.starts_with(*magic));
        let found = match dataset {
            None if start.starts_with(npy::MAGIC) => npy::open(path)?,
            None if is_tiff => tiff::open(path)?,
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
