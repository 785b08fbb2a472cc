//! Reading the numbers of an HDF5 dataset.

use std::path::PathBuf;

use rust_hdf5::{ByteOrder, DatatypeMessage, FillValue, H5Dataset, StorageLayout};

use super::mosaic::Mosaic;
use super::read::guarded;
use crate::source::is_possible;
use crate::{Dtype, Error, Result, with_dtype};

/// Deflate, shuffle, Fletcher32, szip, n-bit, scale-offset, bzip2, LZF, Blosc, LZ4, bitshuffle and zstd.
const FILTERS: [u16; 12] = [1, 2, 3, 4, 5, 6, 307, 32000, 32001, 32004, 32008, 32015];
const OTHER_FILTERS: [(u16, &str); 7] = [
    (32013, "ZFP"),
    (32017, "SZ"),
    (32018, "FCIDECOMP"),
    (32019, "JPEG"),
    (32024, "SZ3"),
    (32026, "Blosc2"),
    (32033, "HTJ2K"),
];

pub(crate) struct Dataset {
    inner: H5Dataset,
    path: PathBuf,
    pub name: String,
    pub shape: Vec<usize>,
    pub dtype: Dtype,
    /// Every file that its values come from.
    pub files: Vec<PathBuf>,
    /// Whether its chunks can only be decoded whole.
    pub is_filtered: bool,
    mosaic: Option<Mosaic>,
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

impl Dataset {
    /// `trail` has the file in which it was asked for by `name`, and ends with the one that holds it.
    pub(super) fn new(inner: H5Dataset, name: &str, trail: Vec<PathBuf>, depth: usize) -> Result<Self> {
        let (asked, path) = (trail[0].clone(), trail[trail.len() - 1].clone());
        let refuse = |problem: String| Error::input(&asked, format_args!("{name} {problem}"));
        let (shape, datatype, layout, filters, raw_files) = guarded(&path, name, || {
            Ok((
                inner.shape()?,
                inner.datatype()?,
                inner.storage_layout()?,
                inner.filters()?,
                inner.external_files()?,
            ))
        })?;
        let dtype = dtype_of(&datatype).ok_or_else(|| {
            refuse("holds neither integers nor 32- or 64-bit real or complex floats. Convert it".into())
        })?;
        if !is_possible(shape.iter().copied()) || !inner.chunk_dims().is_none_or(is_possible) {
            return Err(refuse(format!("claims the impossible shape {shape:?}. The file is damaged")));
        } else if let Some(id) = filters.iter().map(|filter| filter.id).find(|id| !FILTERS.contains(id)) {
            let known =
                OTHER_FILTERS.iter().find(|(known, _)| *known == id).map_or("unknown", |(_, name)| name);
            return Err(refuse(format!(
                "is compressed with filter {id} ({known}), which cannot be read. Rewrite it with h5py and hdf5plugin, \
                 with deflate, LZF, LZ4, zstd, Blosc or bitshuffle"
            )));
        }
        let shape: Vec<_> = shape.into_iter().map(|length| length as usize).collect();
        let (mut files, mut unplaced) = (trail, (shape.iter().product::<usize>() * dtype.size()) as u64);
        for raw in raw_files {
            // The library looks for these from the working folder, and pads a short one with zeros.
            let (place, share) = (PathBuf::from(&raw.name), raw.size.min(unplaced));
            if share > 0 && place.metadata().map_or(0, |file| file.len()) < raw.offset.saturating_add(share) {
                return Err(refuse(format!(
                    "takes values from the raw file {}, which cannot be read whole. Restore that file",
                    raw.name
                )));
            }
            unplaced -= share;
            files.push(place);
        }
        let mappings = (layout == StorageLayout::Virtual)
            .then(|| guarded(&path, name, || inner.virtual_mappings()))
            .transpose()?;
        let mosaic =
            mappings.map(|mappings| Mosaic::new(&path, &shape, mappings, depth, &refuse)).transpose()?;
        files.extend(mosaic.iter().flat_map(|mosaic| mosaic.files.iter().cloned()));
        let is_filtered = !filters.is_empty() || mosaic.as_ref().is_some_and(|mosaic| mosaic.is_filtered);
        Ok(Self { inner, path, name: name.to_owned(), shape, dtype, files, is_filtered, mosaic })
    }

    pub fn has_gaps(&self) -> bool {
        self.mosaic.as_ref().is_some_and(|mosaic| mosaic.has_gaps(&self.shape))
    }

    /// All values, if there are at most `most`.
    pub fn numbers(&self, most: usize) -> Result<Vec<f64>> {
        if self.shape.iter().product::<usize>() > most {
            return Err(
                self.error(format_args!("has the shape {:?}, but may have {most} values", self.shape))
            );
        }
        self.read_f64(&vec![0; self.shape.len()], &self.shape)
    }

    pub fn number_attribute(&self, name: &str) -> Option<Vec<f64>> {
        let of_integers = |integers: Vec<i64>| integers.into_iter().map(|integer| integer as f64).collect();
        let read = |attribute: rust_hdf5::H5Attribute| {
            attribute.read_numeric_as().or_else(|_| attribute.read_numeric_as().map(of_integers))
        };
        guarded(&self.path, name, || read(self.inner.attr(name)?)).ok()
    }

    /// As [`Dataset::read_box`], but also into integers.
    #[allow(clippy::unnecessary_cast)]
    pub(super) fn read_converted(
        &self,
        start: &[usize],
        count: &[usize],
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        if self.dtype.converts_to(dtype) {
            return self.read_box(start, count, dtype, out);
        }
        let values = self.read_f64(start, count)?;
        with_dtype!(dtype, T => bytemuck::cast_slice_mut(out).iter_mut().zip(values).for_each(|(to, from): (&mut T, _)| *to = from as T));
        Ok(())
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::input(&self.path, format_args!("{} {problem}", self.name))
    }

    pub fn text_attribute(&self, name: &str) -> Option<String> {
        let texts = guarded(&self.path, name, || self.inner.attr(name)?.read_strings_lossy()).ok()?;
        Some(texts.join(":").trim().to_owned())
    }

    /// The shape of a chunk, if the dataset is stored in chunks.
    pub fn chunk(&self) -> Option<Vec<usize>> {
        if let Some(mosaic) = &self.mosaic {
            return mosaic.chunk.clone();
        }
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

    #[allow(clippy::unnecessary_cast)]
    fn read_stored(&self, start: &[usize], count: &[usize], out: &mut [u8]) -> Result<()> {
        if let Some(mosaic) = &self.mosaic {
            let fill = self.fill_value().unwrap_or(0.0);
            with_dtype!(self.dtype, T => bytemuck::cast_slice_mut::<u8, T>(out).fill(fill as T));
            return mosaic.read(self, start, count, out);
        }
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
            _ if self.shape.is_empty() && !self.dtype.is_complex() => {
                with_dtype!(self.dtype, T => self.inner.read_raw_into::<T>(bytemuck::cast_slice_mut(out)))
            }
            Dtype::C64 => read_complex!(rust_hdf5::Complex32),
            Dtype::C128 => read_complex!(rust_hdf5::Complex64),
            _ => {
                with_dtype!(self.dtype, T => self.inner.read_slice_into::<T>(bytemuck::cast_slice_mut(out), &start, &count))
            }
        })
    }

    fn read_f64(&self, start: &[usize], count: &[usize]) -> Result<Vec<f64>> {
        let mut values = bytemuck::try_zeroed_vec(count.iter().product())
            .map_err(|()| self.error("is too large for the memory"))?;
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
