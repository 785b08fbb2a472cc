//! Reading the numbers of an HDF5 dataset.

use std::path::Path;
use std::sync::Arc;

use rust_hdf5::{FillValue, H5Dataset, StorageLayout};

use super::datatype::Datatype;
use super::filters::check_filters;
use super::links::Target;
use super::raw_files::raw_files;
use super::read::guarded;
use super::stored::Stored;
use super::virtual_dataset::VirtualDataset;

use crate::source::is_possible;
use crate::unwritten::UnwrittenChunks;
use crate::{Dtype, Error, InputFile, Result, with_dtype};

/// An open dataset of numbers, which are stored in it or mapped from other datasets.
pub(crate) struct Dataset {
    inner: Arc<H5Dataset>,
    /// The file that holds the dataset.
    file: InputFile,
    pub name: String,
    pub shape: Vec<usize>,
    pub dtype: Dtype,
    /// Every file that the values come from.
    pub files: Vec<InputFile>,
    /// Whether the chunks can only be decoded whole.
    pub is_filtered: bool,
    /// What was found amiss when the dataset was opened.
    pub(super) opening_warnings: Vec<String>,

    unwritten: UnwrittenChunks,
    /// Whether the dataset is contiguous and larger than its file, and so has no storage. The library does not give the
    /// address of a contiguous dataset, so a smaller one that was never written cannot be recognised.
    is_unallocated: bool,
    /// One value that was never written, in the type `dtype`.
    fill: Vec<u8>,
    values: Values,
}

enum Values {
    Stored(Box<Stored>),
    Virtual(VirtualDataset),
}

/// The shape and the number type of the dataset `name` in `file`, checked. `refuse` names the dataset in an error.
fn shape_and_type(
    dataset: &H5Dataset,
    file: &InputFile,
    name: &str,
    refuse: &dyn Fn(String) -> Error,
) -> Result<(Vec<usize>, Datatype)> {
    let shape = guarded(file.name(), name, || dataset.shape())?;
    let datatype = Datatype::of(&guarded(file.name(), name, || dataset.datatype())?).ok_or_else(|| {
        refuse("holds neither integers, booleans, nor real or complex floats. Convert it".into())
    })?;
    let is_possible_chunk = |chunk: Vec<u64>| !chunk.contains(&0) && is_possible(chunk);
    if !is_possible(shape.iter().copied()) || !dataset.chunk_dims().is_none_or(is_possible_chunk) {
        return Err(refuse(format!("claims the impossible shape {shape:?}. The file is damaged")));
    }
    Ok((shape.into_iter().map(|length| length as usize).collect(), datatype))
}

/// One value of a part that was never written, in the type in which the values are given.
fn fill_bytes(dataset: &H5Dataset, datatype: Datatype) -> Vec<u8> {
    let mut fill = vec![0; datatype.dtype.size()];
    if let Ok(FillValue::UserDefined(raw)) = dataset.fill_value()
        && raw.len() == datatype.stored_size()
    {
        datatype.decode(raw, &mut fill);
    }
    fill
}

fn unclosed_warning(file: &Path) -> String {
    format!(
        "{} was not closed by its writer, so it is still being written or its writer was stopped. Only what it holds now is \
         read: check that no frames are to come",
        file.display()
    )
}

impl Dataset {
    /// Checks a dataset that the library has opened. `name` is the path by which it was asked for, `target` is where
    /// that led, and `depth` counts the virtual datasets on the way.
    pub(super) fn new(inner: H5Dataset, name: &str, target: Target, depth: usize) -> Result<Self> {
        let inner = Arc::new(inner);
        let file = target.file.input().clone();
        let refuse = |problem: String| target.trail[0].error(format_args!("{name} {problem}"));
        let (mut shape, datatype) = shape_and_type(&inner, &file, name, &refuse)?;
        let filters = guarded(file.name(), name, || inner.filters())?;
        check_filters(&filters).map_err(refuse)?;

        let mut files = target.trail.clone();
        let mut opening_warnings = target.warnings.clone();
        let mut is_filtered = !filters.is_empty();
        let unwritten = UnwrittenChunks::new(&format!("{}::{name}", target.trail[0].name().display()));
        let segments = guarded(file.name(), name, || inner.external_files())?;
        let stored_bytes = (shape.iter().product::<usize>() * datatype.stored_size()) as u64;
        let layout = guarded(file.name(), name, || inner.storage_layout())?;
        let is_unallocated =
            layout == StorageLayout::Contiguous && segments.is_empty() && stored_bytes > file.bytes();
        files.extend(raw_files(&file, segments, stored_bytes).map_err(refuse)?);
        opening_warnings.extend(target.file.is_unclosed().then(|| unclosed_warning(file.name())));
        let values = if layout == StorageLayout::Virtual {
            let mappings = guarded(file.name(), name, || inner.virtual_mappings())?;
            shape = VirtualDataset::whole_shape(&target, shape, &mappings)?;
            let virtual_dataset =
                VirtualDataset::new(&file, &shape, mappings, depth, unwritten.clone(), &refuse)?;
            files.extend(virtual_dataset.files.iter().cloned());
            opening_warnings.extend(virtual_dataset.opening_warnings.iter().cloned());
            opening_warnings.extend(virtual_dataset.gap_warning(&shape).map(|gap| refuse(gap).to_string()));
            is_filtered |= virtual_dataset.is_filtered;
            Values::Virtual(virtual_dataset)
        } else {
            Values::Stored(Box::new(Stored::new(inner.clone(), &target, datatype)?))
        };
        let fill = fill_bytes(&inner, datatype);
        let dtype = datatype.dtype;
        Ok(Self {
            inner,
            file,
            name: name.to_owned(),
            shape,
            dtype,
            files,
            is_filtered,
            opening_warnings,
            unwritten,
            is_unallocated,
            fill,
            values,
        })
    }

    fn as_virtual(&self) -> Option<&VirtualDataset> {
        if let Values::Virtual(virtual_dataset) = &self.values { Some(virtual_dataset) } else { None }
    }

    /// What is amiss with the dataset, as far as it has been read.
    pub fn warnings(&self) -> Vec<String> {
        self.opening_warnings.iter().cloned().chain(self.unwritten.warning()).collect()
    }

    /// Makes this source of a virtual dataset share that dataset's list of unwritten chunks.
    pub(super) fn report_unwritten_to(&mut self, unwritten: UnwrittenChunks) {
        if let Values::Virtual(virtual_dataset) = &mut self.values {
            virtual_dataset.report_unwritten_to(unwritten.clone());
        }
        self.unwritten = unwritten;
    }

    /// Whether nothing is stored at the start, in the middle or at the end of the first axis.
    pub fn is_unwritten(&self) -> bool {
        let Values::Stored(stored) = &self.values else { return false };
        let Some(chunk) = self.chunk() else { return false };
        let Some(last) = self.shape.first().and_then(|length| length.checked_sub(1)) else { return false };
        [0, last / 2, last].into_iter().all(|step| {
            let mut place: Vec<_> =
                self.shape.iter().zip(&chunk).map(|(length, side)| length / 2 / side).collect();
            place[0] = step / chunk[0];
            stored.lacks_chunk(&place)
        })
    }

    /// Whether this is a virtual dataset in which part of each frame has no source.
    pub fn has_gaps(&self) -> bool {
        self.as_virtual().is_some_and(|virtual_dataset| virtual_dataset.has_gaps(&self.shape))
    }

    /// Reads all values, and refuses a dataset that has more than `most`.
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

    /// Reads a box as `dtype`. Unlike [`Dataset::read_box`], it also casts values to another type of integer.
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
        with_dtype!(dtype, T => {
            for (to, from) in bytemuck::cast_slice_mut::<u8, T>(out).iter_mut().zip(values) {
                *to = from as T;
            }
        });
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
        if let Some(virtual_dataset) = self.as_virtual() {
            return virtual_dataset.chunk.clone();
        }
        Some(self.inner.chunk_dims()?.into_iter().map(|length| length as usize).collect())
    }

    /// How many steps along the first axis one thread reads at once. They are whole chunks, so that no two threads
    /// decode the same chunk.
    pub fn steps_a_task(&self, step_bytes: usize) -> usize {
        // A task is large enough for its read to cost more than its set-up, and small enough to share the work among
        // threads.
        const BYTES_A_TASK: usize = 1 << 20;
        let length = self.shape[0].max(1);
        let chunk_steps = self.chunk().and_then(|chunk| chunk.first().copied()).unwrap_or(1);
        let steps = (BYTES_A_TASK / step_bytes.max(1)).max(1);
        steps.next_multiple_of(chunk_steps.clamp(1, length)).min(length)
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
            Values::Virtual(virtual_dataset) => {
                match &self.fill[..] {
                    [first, rest @ ..] if rest.iter().all(|byte| byte == first) => out.fill(*first),
                    fill => out.chunks_mut(fill.len()).for_each(|value| value.copy_from_slice(fill)),
                }
                virtual_dataset.read(start, count, self.dtype, out)
            }
            Values::Stored(stored) => {
                stored.read(start, count, out)?;
                if let Some(chunk) = self.chunk().filter(|_| !out.is_empty()) {
                    let wanted: Vec<_> =
                        start.iter().zip(count).map(|(&start, count)| start..start + count).collect();
                    stored.find_unwritten(&wanted, out, &chunk, &self.fill, &self.unwritten);
                } else if self.is_unallocated && out.chunks(self.fill.len()).all(|value| value == self.fill) {
                    self.unwritten.add(vec![0; self.shape.len()]);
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
        let has_holes = self.as_virtual().is_some() || self.inner.is_chunked();
        (has_holes && !self.dtype.is_complex()).then(|| self.dtype.number_in(&self.fill))
    }
}
