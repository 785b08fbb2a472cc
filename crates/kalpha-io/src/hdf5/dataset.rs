//! Reading the numbers of an HDF5 dataset.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rust_hdf5::{FillValue, H5Dataset, StorageLayout};

use super::datatype::Datatype;
use super::links::Target;
use super::mosaic::Mosaic;
use super::read::guarded;
use super::stored::Stored;

use crate::source::is_possible;
use crate::unwritten::UnwrittenChunks;
use crate::{Dtype, Error, InputFile, Result, with_dtype};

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
    inner: Arc<H5Dataset>,
    /// The file that holds it.
    file: InputFile,
    pub name: String,
    pub shape: Vec<usize>,
    pub dtype: Dtype,
    /// Every file that its values come from.
    pub files: Vec<InputFile>,
    /// Whether its chunks can only be decoded whole.
    pub is_filtered: bool,
    /// What was found amiss when it was opened.
    pub(super) doubts: Vec<String>,

    unwritten: UnwrittenChunks,
    /// One value that was never written, in the type `dtype`.
    fill: Vec<u8>,
    values: Values,
}

enum Values {
    Stored(Box<Stored>),
    Virtual(Mosaic),
}

fn check_filters(filters: &[rust_hdf5::Filter]) -> std::result::Result<(), String> {
    let Some(id) = filters.iter().map(|filter| filter.id).find(|id| !FILTERS.contains(id)) else {
        return Ok(());
    };
    let known = OTHER_FILTERS.iter().find(|(known, _)| *known == id).map_or("unknown", |(_, name)| name);
    Err(format!(
        "is compressed with filter {id} ({known}), which cannot be read. Rewrite it with h5py and hdf5plugin, \
         with deflate, LZF, LZ4, zstd, Blosc or bitshuffle"
    ))
}

/// The raw files that hold `bytes` of values. The library would pad a short one with zeros.
fn raw_files(
    holder: &InputFile,
    segments: Vec<rust_hdf5::ExternalFileSegment>,
    mut bytes: u64,
) -> std::result::Result<Vec<InputFile>, String> {
    const VARIABLE: &str = "HDF5_EXTFILE_PREFIX";
    let origin = holder.folders()[1];
    let prefix = std::env::var_os(VARIABLE).filter(|prefix| !prefix.is_empty()).map(PathBuf::from);
    let folder = match prefix.as_deref().map(|prefix| (prefix, prefix.strip_prefix("${ORIGIN}"))) {
        None => origin.to_owned(),
        Some((_, Ok(rest))) => origin.join(rest),
        Some((prefix, Err(_))) => prefix.to_owned(),
    };
    let mut files = Vec::new();
    for segment in segments {
        let file = InputFile::new(&folder.join(&segment.name));
        let share = segment.size.min(bytes);
        if share > 0 && file.bytes() < segment.offset.saturating_add(share) {
            return Err(format!(
                "takes values from the raw file {}, which cannot be read whole. Restore it beside this file, or give its \
                 folder in {VARIABLE}",
                segment.name
            ));
        }
        bytes -= share;
        files.push(file);
    }
    Ok(files)
}

fn unclosed_warning(file: &Path) -> String {
    format!(
        "{} was not closed by its writer, so it is still being written or its writer was stopped. Only what it holds now is \
         read: check that no frames are to come",
        file.display()
    )
}

impl Dataset {
    /// `name` is the path by which it was asked for, and `target` is where that led.
    pub(super) fn new(inner: H5Dataset, name: &str, target: Target, depth: usize) -> Result<Self> {
        let inner = Arc::new(inner);
        let file = target.file.input().clone();
        let refuse = |problem: String| target.trail[0].error(format_args!("{name} {problem}"));
        let shape = guarded(file.name(), name, || inner.shape())?;
        let datatype = Datatype::of(&guarded(file.name(), name, || inner.datatype())?).ok_or_else(|| {
            refuse("holds neither integers, booleans, nor real or complex floats. Convert it".into())
        })?;
        let is_possible_chunk = |chunk: Vec<u64>| !chunk.contains(&0) && is_possible(chunk);
        if !is_possible(shape.iter().copied()) || !inner.chunk_dims().is_none_or(is_possible_chunk) {
            return Err(refuse(format!("claims the impossible shape {shape:?}. The file is damaged")));
        }
        let filters = guarded(file.name(), name, || inner.filters())?;
        check_filters(&filters).map_err(refuse)?;

        let mut shape: Vec<_> = shape.into_iter().map(|length| length as usize).collect();
        let mut files = target.trail.clone();
        let mut doubts = target.warnings.clone();
        let mut is_filtered = !filters.is_empty();
        let unwritten = UnwrittenChunks::new(&format!("{}::{name}", target.trail[0].name().display()));
        let segments = guarded(file.name(), name, || inner.external_files())?;
        let stored_bytes = (shape.iter().product::<usize>() * datatype.stored_size()) as u64;
        files.extend(raw_files(&file, segments, stored_bytes).map_err(refuse)?);
        doubts.extend(target.file.is_unclosed().then(|| unclosed_warning(file.name())));
        let values = if guarded(file.name(), name, || inner.storage_layout())? == StorageLayout::Virtual {
            let mappings = guarded(file.name(), name, || inner.virtual_mappings())?;
            shape = Mosaic::whole_shape(&target, shape, &mappings)?;
            let mosaic = Mosaic::new(&file, &shape, mappings, depth, unwritten.clone(), &refuse)?;
            files.extend(mosaic.files.iter().cloned());
            doubts.extend(mosaic.doubts.iter().cloned());
            doubts.extend(mosaic.gap(&shape).map(|gap| refuse(gap).to_string()));
            is_filtered |= mosaic.is_filtered;
            Values::Virtual(mosaic)
        } else {
            Values::Stored(Box::new(Stored::new(inner.clone(), &target, datatype)?))
        };
        let mut fill = vec![0; datatype.dtype.size()];
        if let Ok(FillValue::UserDefined(raw)) = inner.fill_value()
            && raw.len() == datatype.stored_size()
        {
            datatype.decode(raw, &mut fill);
        }
        let dtype = datatype.dtype;
        Ok(Self {
            inner,
            file,
            name: name.to_owned(),
            shape,
            dtype,
            files,
            is_filtered,
            doubts,
            unwritten,
            fill,
            values,
        })
    }

    fn mosaic(&self) -> Option<&Mosaic> {
        if let Values::Virtual(mosaic) = &self.values { Some(mosaic) } else { None }
    }

    /// What is amiss with the dataset, as far as it has been read.
    pub fn warnings(&self) -> Vec<String> {
        self.doubts.iter().cloned().chain(self.unwritten.warning()).collect()
    }

    /// Makes this source of a virtual dataset share that dataset's list of unwritten chunks.
    pub(super) fn report_unwritten_to(&mut self, unwritten: UnwrittenChunks) {
        if let Values::Virtual(mosaic) = &mut self.values {
            mosaic.report_unwritten_to(unwritten.clone());
        }
        self.unwritten = unwritten;
    }

    /// Whether nothing is stored at the start, in the middle or at the end of the first axis.
    pub fn is_unwritten(&self) -> bool {
        let (Values::Stored(stored), Some(chunk)) = (&self.values, self.chunk()) else { return false };
        let Some(last) = self.shape.first().and_then(|length| length.checked_sub(1)) else { return false };
        [0, last / 2, last].into_iter().all(|step| {
            let mut place: Vec<_> =
                self.shape.iter().zip(&chunk).map(|(length, side)| length / 2 / side).collect();
            place[0] = step / chunk[0];
            stored.lacks_chunk(&place)
        })
    }

    /// Whether some of each frame has no source.
    pub fn has_gaps(&self) -> bool {
        self.mosaic().is_some_and(|mosaic| mosaic.has_gaps(&self.shape))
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
        guarded(self.file.name(), name, || read(self.inner.attr(name)?)).ok()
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
        self.file.error(format_args!("{} {problem}", self.name))
    }

    pub fn text_attribute(&self, name: &str) -> Option<String> {
        let texts = guarded(self.file.name(), name, || self.inner.attr(name)?.read_strings_lossy()).ok()?;
        Some(texts.join(":").trim().to_owned())
    }

    /// The shape of a chunk, if the dataset is stored in chunks.
    pub fn chunk(&self) -> Option<Vec<usize>> {
        if let Some(mosaic) = self.mosaic() {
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

    fn read_stored(&self, start: &[usize], count: &[usize], out: &mut [u8]) -> Result<()> {
        match &self.values {
            Values::Virtual(mosaic) => {
                match &self.fill[..] {
                    [first, rest @ ..] if rest.iter().all(|byte| byte == first) => out.fill(*first),
                    fill => out.chunks_mut(fill.len()).for_each(|value| value.copy_from_slice(fill)),
                }
                mosaic.read(self, start, count, out)
            }
            Values::Stored(stored) => {
                stored.read(start, count, out)?;
                if let Some(chunk) = self.chunk().filter(|_| !out.is_empty()) {
                    let wanted: Vec<_> =
                        start.iter().zip(count).map(|(&start, count)| start..start + count).collect();
                    stored.find_unwritten(&wanted, out, &chunk, &self.fill, &self.unwritten);
                }
                Ok(())
            }
        }
    }

    fn read_f64(&self, start: &[usize], count: &[usize]) -> Result<Vec<f64>> {
        let mut values = bytemuck::try_zeroed_vec(count.iter().product())
            .map_err(|()| self.error("is too large for the memory"))?;
        self.read_box(start, count, Dtype::F64, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// What a part that was never written reads as, if the dataset is real and can have such parts.
    pub fn fill_value(&self) -> Option<f64> {
        let has_holes = self.mosaic().is_some() || self.inner.is_chunked();
        (has_holes && !self.dtype.is_complex()).then(|| self.dtype.number_in(&self.fill))
    }
}
