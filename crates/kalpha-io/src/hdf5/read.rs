//! Reading HDF5 files.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use rust_hdf5::{ByteOrder, DatatypeMessage, FillValue, H5Dataset, H5File, Hdf5Error, StorageLayout};

use super::links::{Trail, external_links};
use crate::source::is_possible;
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
    /// Every file that its values come from.
    pub files: Vec<PathBuf>,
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

pub(crate) fn is_hdf5(path: &Path) -> Result<bool> {
    let check = || Ok(std::fs::metadata(path)?.is_file() && has_signature(path)?);
    check().map_err(|cause| Error::reading(path, &cause))
}

/// Complex numbers are compounds of two floats, as h5py writes them.
fn dtype_of(datatype: &DatatypeMessage) -> Option<Dtype> {
    match datatype {
        DatatypeMessage::FixedPoint { size, signed, .. } => {
            Dtype::of(if *signed { 'i' } else { 'u' }, *size as usize)
        }
        DatatypeMessage::FloatingPoint { size, .. } => Dtype::of('f', *size as usize),
        DatatypeMessage::Compound { size, members } => {
            let [re, im] = &members[..] else { return None };
            let names = [re, im].map(|member| member.name.to_lowercase());
            let is_named = [["r", "i"], ["re", "im"], ["real", "imag"]].iter().any(|known| names == *known);
            let half = |part| {
                dtype_of(part).filter(|part| part.family() == 'f' && 2 * part.size() == *size as usize)
            };
            let is_packed = (re.offset, im.offset) == (0, size / 2)
                && half(&re.datatype).and(half(&im.datatype)).is_some();
            Dtype::of('c', *size as usize).filter(|_| is_named && is_packed)
        }
        _ => None,
    }
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        if !is_hdf5(path)? {
            return Err(Error::input(path, "not an HDF5 file. Give a scan in Data Exchange HDF5"));
        }
        // Facilities' file systems often have no locks.
        let file = guarded(path, "the file", || H5File::options().no_locking().open(path))?;
        Ok(Self { file, path: path.to_owned() })
    }

    /// With links to other files, whatever those lead to.
    pub fn dataset_names(&self) -> Vec<String> {
        let all =
            || Ok([self.file.dataset_names()?, external_links(&self.file.root_group(), "", 0)].concat());
        let names = guarded(&self.path, "the file", all).unwrap_or_default();
        names.iter().map(|name| format!("/{}", name.trim_start_matches('/'))).collect()
    }

    /// A sentence with the first few datasets.
    pub fn listing(&self) -> String {
        let names = self.dataset_names();
        format!(
            "Its datasets are [{}{}]",
            names[..names.len().min(8)].join(", "),
            if names.len() > 8 { ", ..." } else { "" }
        )
    }

    /// False only for what is known to be text or a single number.
    pub fn may_be_array(&self, name: &str) -> bool {
        let is_array = || {
            let dataset = self.file.dataset(name)?;
            Ok(dataset.ndims()? > 0
                && dataset
                    .read_strings_slice(&vec![0; dataset.ndims()?], &vec![1; dataset.ndims()?])
                    .is_err())
        };
        guarded(&self.path, name, is_array).unwrap_or(true)
    }

    /// Opens a numeric dataset, if there is one of that name.
    pub fn dataset(&self, name: &str) -> Result<Option<Dataset>> {
        let found = guarded(&self.path, name, || match self.file.dataset(name) {
            Err(Hdf5Error::NotFound(_)) => Ok(None),
            found => found.and_then(|inner| Ok(Some((inner.shape()?, inner.datatype()?, inner)))),
        })?;
        let Some((shape, datatype, inner)) = found else { return Ok(None) };
        let refuse = |problem: &str| Error::input(&self.path, format_args!("{name} {problem}"));
        let dtype = dtype_of(&datatype).ok_or_else(|| {
            refuse("holds neither integers nor 32- or 64-bit real or complex floats. Convert it")
        })?;
        if !is_possible(shape.iter().copied()) {
            return Err(refuse(&format!("claims the impossible shape {shape:?}. The file is damaged")));
        }
        let shape = shape.into_iter().map(|length| length as usize).collect();
        let mut trail = Trail::default();
        guarded(&self.path, name, || Ok(trail.follow(&self.file, &self.path, name, 0)))?.map_err(
            |source| {
                refuse(&format!("takes values from {source}, which cannot be read whole. Restore that file"))
            },
        )?;
        Ok(Some(Dataset {
            inner,
            path: self.path.clone(),
            name: name.to_owned(),
            shape,
            dtype,
            files: trail.files,
        }))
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

    /// Steps along the first axis for one thread to read: whole chunks, so that no two decode the same one.
    pub fn steps_a_task(&self, step_bytes: usize) -> usize {
        // Enough for a read to cost more than its set-up, and little enough to share among threads.
        const BYTES_A_TASK: usize = 1 << 20;
        let (length, chunk) =
            (self.shape[0].max(1), self.chunk().and_then(|chunk| chunk.first().copied()).unwrap_or(1));
        (BYTES_A_TASK / step_bytes.max(1)).max(1).next_multiple_of(chunk.clamp(1, length)).min(length)
    }

    /// Reads a box as `dtype` into `out`, which must be aligned and of the box's size.
    pub fn read_box(&self, start: &[usize], count: &[usize], dtype: Dtype, out: &mut [u8]) -> Result<()> {
        if !self.dtype.converts_to(dtype) {
            return Err(self.error(format_args!("holds {}, but must be real", self.dtype.name())));
        }
        self.dtype.read_as(dtype, out, |stored| self.read_stored(start, count, stored))
    }

    fn read_stored(&self, start: &[usize], count: &[usize], out: &mut [u8]) -> Result<()> {
        let [start, count] = [start, count].map(|list| list.iter().map(|&n| n as u64).collect::<Vec<_>>());
        macro_rules! read_complex {
            ($T:ty) => {{
                let values = self.inner.read_slice::<$T>(&start, &count)?;
                bytemuck::cast_slice_mut(out)
                    .iter_mut()
                    .zip(values)
                    .for_each(|(to, from)| *to = [from.re, from.im]);
                Ok(())
            }};
        }
        guarded(&self.path, &self.name, || match self.dtype {
            Dtype::C64 => read_complex!(rust_hdf5::Complex32),
            Dtype::C128 => read_complex!(rust_hdf5::Complex64),
            _ => {
                with_dtype!(self.dtype, T => self.inner.read_slice_into::<T>(bytemuck::cast_slice_mut(out), &start, &count))
            }
        })
    }

    pub fn read_f64(&self, start: &[usize], count: &[usize]) -> Result<Vec<f64>> {
        let mut values = vec![0.0; count.iter().product()];
        self.read_box(start, count, Dtype::F64, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// What a part that was never written reads as, if the file chose a value and can have such parts.
    pub fn fill_value(&self) -> Option<f64> {
        let has_holes =
            matches!(self.inner.storage_layout().ok()?, StorageLayout::Chunked | StorageLayout::Virtual);
        let FillValue::UserDefined(bytes) = self.inner.fill_value().ok().filter(|_| has_holes)? else {
            return None;
        };
        let (mut aligned, mut value) = (0u64, 0f64);
        let stored = bytemuck::bytes_of_mut(&mut aligned)
            .get_mut(..bytes.len())
            .filter(|_| bytes.len() == self.dtype.size())?;
        stored.copy_from_slice(&bytes);
        if let Ok(
            DatatypeMessage::FixedPoint { byte_order: ByteOrder::BigEndian, .. }
            | DatatypeMessage::FloatingPoint { byte_order: ByteOrder::BigEndian, .. },
        ) = self.inner.datatype()
        {
            stored.reverse();
        }
        self.dtype.convert(stored, Dtype::F64, bytemuck::bytes_of_mut(&mut value));
        Some(value)
    }
}
