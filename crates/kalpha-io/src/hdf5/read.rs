//! Reading HDF5 files.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, Hdf5Error, StorageLayout};

use crate::{Dtype, Error, Result, with_dtype};

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";

pub(crate) struct Reader {
    file: H5File,
    path: PathBuf,
}

pub(crate) struct Dataset {
    inner: H5Dataset,
    path: PathBuf,
    pub name: String,
    pub shape: Vec<usize>,
    pub dtype: Dtype,
}

/// Runs a library call on a file that may be damaged in any way.
fn guarded<T>(path: &Path, what: &str, call: impl FnOnce() -> rust_hdf5::Result<T>) -> Result<T> {
    let damaged = "The file is damaged or incomplete: copy it again, or wait until it has been written";
    let problem = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error @ (Hdf5Error::DanglingLink { .. } | Hdf5Error::ExternalFileNotFound { .. }))) => {
            format!("{error}. Put the linked file beside this one")
        }
        Ok(Err(error @ Hdf5Error::Unsupported(_))) => format!("{error}. Rewrite the file with h5repack"),
        Ok(Err(error)) => format!("{error}. {damaged}"),
        Err(_) => format!("its structure makes no sense. {damaged}"),
    };
    Err(Error::input(path, format_args!("cannot read {what}: {problem}")))
}

/// The signature stands at 0, or after a user block of 512, 1024, ... bytes.
fn has_signature(path: &Path) -> std::io::Result<bool> {
    use std::io::{Read, Seek, SeekFrom};
    let mut file = std::fs::File::open(path)?;
    let length = file.metadata()?.len();
    let mut found = [0; 8];
    for place in
        std::iter::once(0).chain((9..63).map(|power| 1 << power)).take_while(|place| place + 8 <= length)
    {
        file.seek(SeekFrom::Start(place))?;
        file.read_exact(&mut found)?;
        if &found == SIGNATURE {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let is_file = std::fs::metadata(path).map_err(|cause| Error::reading(path, &cause))?.is_file();
        if !is_file || !has_signature(path).map_err(|cause| Error::reading(path, &cause))? {
            return Err(Error::input(path, "not an HDF5 file. Give a scan in Data Exchange HDF5"));
        }
        // Facilities' file systems often have no locks.
        let file = guarded(path, "the file", || H5File::options().no_locking().open(path))?;
        Ok(Self { file, path: path.to_owned() })
    }

    pub fn dataset_names(&self) -> Vec<String> {
        guarded(&self.path, "the file", || self.file.dataset_names()).unwrap_or_default()
    }

    /// Opens a numeric dataset, if there is one of that name.
    pub fn dataset(&self, name: &str) -> Result<Option<Dataset>> {
        let found = guarded(&self.path, name, || match self.file.dataset(name) {
            Err(Hdf5Error::NotFound(_)) => Ok(None),
            found => found.and_then(|inner| Ok(Some((inner.shape()?, inner.datatype()?, inner)))),
        })?;
        let Some((shape, datatype, inner)) = found else { return Ok(None) };
        let dtype = match datatype {
            DatatypeMessage::FixedPoint { size, signed, .. } => {
                Dtype::of(if signed { 'i' } else { 'u' }, size as usize)
            }
            DatatypeMessage::FloatingPoint { size, .. } => Dtype::of('f', size as usize),
            _ => None,
        };
        let refuse = |problem: &str| Error::input(&self.path, format_args!("{name} {problem}"));
        let dtype =
            dtype.ok_or_else(|| refuse("holds neither integers nor 32- or 64-bit floats. Convert it"))?;
        let bytes = shape.iter().try_fold(8, |bytes: u64, &length| bytes.checked_mul(length.max(1)));
        if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            return Err(refuse(&format!("claims the impossible shape {shape:?}. The file is damaged")));
        }
        let shape = shape.into_iter().map(|length| length as usize).collect();
        let dataset = Dataset { inner, path: self.path.clone(), name: name.to_owned(), shape, dtype };
        dataset.check_virtual_sources()?;
        Ok(Some(dataset))
    }
}

impl Dataset {
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::input(&self.path, format_args!("{} {problem}", self.name))
    }

    pub fn text_attribute(&self, name: &str) -> Option<String> {
        let texts = guarded(&self.path, name, || self.inner.attr(name)?.read_strings_lossy()).ok()?;
        Some(texts.join(":").trim().to_owned())
    }

    /// The shape of a chunk, if the dataset is stored in chunks.
    pub fn chunk(&self) -> Option<Vec<usize>> {
        Some(self.inner.chunk_dims()?.into_iter().map(|length| length as usize).collect())
    }

    /// Reads a box into `out`, which must be aligned for the type and of the box's size.
    pub fn read(&self, start: &[usize], count: &[usize], out: &mut [u8]) -> Result<()> {
        let [start, count] = [start, count].map(|list| list.iter().map(|&n| n as u64).collect::<Vec<_>>());
        guarded(
            &self.path,
            &self.name,
            || with_dtype!(self.dtype, T => self.inner.read_slice_into::<T>(bytemuck::cast_slice_mut(out), &start, &count)),
        )
    }

    pub fn read_f64(&self, start: &[usize], count: &[usize]) -> Result<Vec<f64>> {
        let length: usize = count.iter().product();
        let mut aligned = vec![0u64; (length * self.dtype.size()).div_ceil(8)];
        let bytes = &mut bytemuck::cast_slice_mut(&mut aligned)[..length * self.dtype.size()];
        self.read(start, count, bytes)?;
        Ok(self.dtype.widen(bytes))
    }

    /// A source that is missing would read as zeros, with no error.
    fn check_virtual_sources(&self) -> Result<()> {
        let mappings = guarded(&self.path, &self.name, || match self.inner.storage_layout()? {
            StorageLayout::Virtual => self.inner.virtual_mappings(),
            _ => Ok(Vec::new()),
        })?;
        let folder = self.path.parent().unwrap_or(Path::new(""));
        for mapping in mappings {
            let (file, name) = (Path::new(&mapping.source_file_name), &mapping.source_dset_name);
            let places = match file.to_str() {
                Some(".") => vec![self.path.clone()],
                _ => vec![folder.join(file), folder.join(file.file_name().unwrap_or_default())],
            };
            let holds_it = |place: &PathBuf| {
                Reader::open(place)
                    .and_then(|source| guarded(place, name, || source.file.dataset(name)))
                    .is_ok()
            };
            if !places.iter().any(holds_it) {
                return Err(self.error(format_args!(
                    "is a virtual dataset, and its source {name} in {} cannot be read. Put that file beside this one",
                    file.display()
                )));
            }
        }
        Ok(())
    }
}
