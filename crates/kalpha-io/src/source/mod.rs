//! Reading an array piece by piece, whatever its format.

mod container;
mod decoder;
mod edf;
mod fits;
mod float16;
mod hdf5;
pub(crate) mod joined;
mod memory;
pub(crate) mod mrc;
pub(crate) mod names;
mod npy;
pub(crate) mod npz;
pub(crate) mod nrrd;
pub(crate) mod numbering;
mod plain;
mod png;
pub(crate) mod raw;
mod series;
mod settings;
mod tiff;
pub(crate) mod xradia;
pub(crate) mod zarr;

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

pub use self::decoder::RowCost;
use self::decoder::{Decoder, Found, read_rows_of_steps};
use self::float16::Float16;
pub use self::memory::InMemory;
pub use self::names::is_frame_name;
pub use self::tiff::is_own_tiff;
use crate::hdf5::{Dataset, Reader, is_hdf5};
use crate::{Dtype, Error, InputFile, Result, read_text, split_name, start_threads, with_dtype};

const LARGEST_JSON_MEBIBYTES: u64 = 256;

fn starts_as_tiff(start: &[u8]) -> bool {
    [b"II*\0", b"II+\0", b"MM\0*", b"MM\0+"].iter().any(|magic| start.starts_with(*magic))
}

pub(crate) fn first_bytes(input: &InputFile) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    input.read_with(|file| file.take(8).read_to_end(&mut start))?;
    Ok(start)
}

/// Reads a JSON file. Gives null if there is no such file.
fn json_in(path: &Path) -> Result<Value> {
    if !path.is_file() {
        return Ok(Value::Null);
    }
    serde_json::from_str(&read_text(path, LARGEST_JSON_MEBIBYTES)?)
        .map_err(|cause| Error::input(path, format_args!("is damaged: {cause}. Copy it again")))
}

/// An array in a file.
pub struct Source {
    file: InputFile,
    found: Found,
}

/// What the parts of an array that were never written read as.
#[derive(Clone, Copy)]
pub(crate) struct Fill {
    pub value: f64,
    /// The fewest columns that such a part has.
    pub least_columns: usize,
}

/// In which units to read a volume that kalpha has reconstructed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ValueUnits {
    /// The units that the volume was made in.
    AsMade,
    /// Attenuation per voxel.
    PerVoxel,
}

impl Source {
    /// Opens a file in any format that is read, `file.h5::/dataset`, Zarr, or a folder or glob of frames. The contents decide
    /// the format, but for files that have no header.
    pub fn open(name: &Path) -> Result<Self> {
        start_threads()?;
        if let Some((files, dataset)) = joined::hdf5_files_in(name)? {
            let files = numbering::in_order(name, files)?.without_gaps("Restore them")?;
            return Self::of_hdf5_files(InputFile::new(name), &files, dataset);
        }
        match names::frames_in(name)? {
            Some(files) => {
                let files = numbering::in_order(name, files)?.without_gaps("Restore them")?;
                Self::of_files(InputFile::new(name), &files)
            }
            None if zarr::is_store(name) => Ok(Self { file: InputFile::new(name), found: zarr::open(name)? }),
            None => Self::of_file(name, false),
        }
    }

    /// The frames of all `files`, in that order. `whole` is their folder, or names them together.
    pub(crate) fn of_files(whole: InputFile, files: &[PathBuf]) -> Result<Self> {
        Ok(Self { file: whole, found: series::open(files)? })
    }

    /// A dataset of a file that is open, or else its main one.
    pub(crate) fn of_dataset(file: &Reader, dataset: Option<&str>) -> Result<Self> {
        Ok(Self { file: file.input().clone(), found: hdf5::open(file, dataset)? })
    }

    pub(crate) fn of_xradia(stack: &xradia::Stack) -> Result<Self> {
        Ok(Self { file: stack.file.input.clone(), found: stack.open()? })
    }

    fn of_file(name: &Path, is_in_series: bool) -> Result<Self> {
        let (path, dataset) = split_name(name);
        let file = InputFile::new(path);
        let foreign = || {
            file.error("not an HDF5, .npy, .npz, TIFF, EDF, MRC, PNG, FITS, NRRD, raw or Xradia file. Give one of those")
        };
        if !std::fs::metadata(path).map_err(|cause| Error::reading(path, &cause))?.is_file() {
            return Err(foreign());
        }
        let start = first_bytes(&file)?;
        let found = match dataset {
            Some(layout) if raw::layout_of(name).is_some() && !is_hdf5(&file)? => raw::open(&file, layout)?,
            None if raw::is_named(path) && path.with_extension("vgi").is_file() => {
                raw::open_described(&file)?
            }
            _ if start.starts_with(npz::MAGIC) => npz::open(&file, dataset)?,
            None if start.starts_with(png::MAGIC) => png::open(&file)?,
            None if start.starts_with(fits::MAGIC) => fits::open(&file)?,
            None if start.starts_with(nrrd::MAGIC) => nrrd::open(&file)?,
            None if start.starts_with(xradia::MAGIC) => xradia::Xradia::open(&file)?.images()?.open()?,
            None if start.starts_with(npy::MAGIC) => npy::open(&file)?,
            None if starts_as_tiff(&start) => tiff::open(&file, is_in_series)?,
            None if edf::may_start(path, &start) => edf::open(&file)?,
            _ if is_hdf5(&file)? => return Self::of_dataset(&Reader::open(&file)?, dataset),
            None if mrc::is_named(path) => mrc::open(&file)?,
            None if raw::is_named(path) => raw::open_described(&file)?,
            Some(dataset) => {
                return Err(file.error(format_args!("not HDF5, so it has no `::{dataset}`. Leave that out")));
            }
            None => return Err(foreign()),
        };
        Ok(Self { file, found })
    }

    /// Whether a file is .npy, TIFF or HDF5.
    pub(crate) fn knows(file: &InputFile) -> Result<bool> {
        let start = first_bytes(file)?;
        Ok(start.starts_with(npy::MAGIC) || starts_as_tiff(&start) || is_hdf5(file)?)
    }

    /// How this array was made, if one run of kalpha made it.
    pub fn settings(&self) -> Option<&Value> {
        self.found.settings.as_ref()
    }

    /// What is amiss with the array, as far as it has been read. Ask again after reading, which finds unwritten chunks.
    pub fn warnings(&self) -> Vec<String> {
        self.found.decoder.warnings()
    }

    /// Whether the array is an HDF5 dataset that was declared, and seems never to have been written.
    pub(crate) fn is_unwritten(&self) -> bool {
        self.found.decoder.dataset().is_some_and(Dataset::is_unwritten)
    }

    /// Whether the array is a Zarr array in which the file of any chunk is absent or cut short.
    pub(crate) fn lacks_chunk_files(&self) -> bool {
        self.found.decoder.lacks_chunk_files()
    }

    /// The bytes of a chunk, if each is decoded whole however little of it is read.
    pub(crate) fn decoded_chunk_bytes(&self) -> Option<usize> {
        let chunk = self.chunk().filter(|_| self.found.decoder.decodes_whole_chunks())?;
        Some(chunk.iter().product::<usize>() * self.dtype().size())
    }

    /// A text attribute that is not empty.
    pub(crate) fn attribute(&self, name: &str) -> Option<String> {
        self.found.decoder.dataset()?.text_attribute(name).filter(|text| !text.is_empty())
    }

    /// How to recognise the parts that were never written, unless they read as 0.
    pub(crate) fn fill(&self) -> Option<Fill> {
        let fill = self.found.decoder.fill().filter(|&fill| fill != 0.0)?;
        // A run of a few pixels could hold the fill value by chance.
        let width = self.chunk().and_then(|chunk| chunk.last().copied()).filter(|&width| width >= 16);
        let has_gaps = self.found.decoder.dataset().is_some_and(Dataset::has_gaps);
        let least_columns = if has_gaps { 1 } else { width.or(self.shape().last().copied())? };
        Some(Fill { value: fill, least_columns })
    }

    pub(crate) fn row_cost(&self) -> RowCost {
        self.found.decoder.row_cost()
    }

    /// Reads `rows` of some frames as a real `dtype`. Neither range may be empty, and the array must be real. An array
    /// of two axes is one frame.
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
    pub fn files(&self) -> Vec<InputFile> {
        [&self.file].into_iter().chain(&self.found.linked).cloned().collect()
    }

    /// The file and, in HDF5, the dataset that was taken.
    pub fn name(&self) -> String {
        let dataset = self.found.dataset.as_ref().map_or(String::new(), |dataset| format!("::{dataset}"));
        format!("{}{dataset}", self.file.name().display())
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
            return Err(self.file.error(format_args!(
                "holds {}, which cannot be read as {}",
                stored.name(),
                dtype.name()
            )));
        }
        if out.is_empty() {
            return Ok(());
        }
        stored.read_as(dtype, out, |bytes| decoder.read(steps, bytes))
    }

    /// Whether the array is a volume whose integers stand for the values of a range.
    pub fn has_levels(&self) -> bool {
        self.found.scales.iter().any(|scale| scale.has_levels())
    }

    /// Reads like [`Source::read`], but gives the values that the numbers of a volume of kalpha's stand for. If the
    /// volume [has levels](Source::has_levels), `dtype` must be floating or complex.
    pub fn read_values(
        &self,
        steps: Range<usize>,
        units: ValueUnits,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        self.read(steps.clone(), dtype, out).map(|()| self.scale(steps, units, dtype, out))
    }

    /// Reads like [`Source::read_values`], but only a `part` along the second axis of each step. Neither range may be empty, and the
    /// array must be real and have three axes or more.
    pub fn read_part_of_values(
        &self,
        steps: Range<usize>,
        part: Range<usize>,
        units: ValueUnits,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        self.read_rows(steps.clone(), part, dtype, out).map(|()| self.scale(steps, units, dtype, out))
    }

    /// Turns the stored numbers of some `steps` into the values that they stand for.
    #[allow(clippy::unnecessary_cast)]
    fn scale(&self, steps: Range<usize>, units: ValueUnits, dtype: Dtype, out: &mut [u8]) {
        let scales = &self.found.scales;
        if scales.is_empty() || out.is_empty() {
            return;
        }
        out.par_chunks_mut(out.len() / steps.len()).zip(steps).for_each(|(bytes, step)| {
            let scale = scales[step.min(scales.len() - 1)];
            let factor = if units == ValueUnits::PerVoxel { scale.to_per_voxel } else { 1.0 };
            if scale.has_levels() || factor != 1.0 {
                with_dtype!(dtype, T => {
                    let real_parts = bytemuck::cast_slice_mut::<u8, T>(bytes).iter_mut().step_by(dtype.size() / dtype.part_size());
                    real_parts.for_each(|value| *value = (factor * (scale.offset + scale.step * *value as f64)) as T);
                });
            }
        });
    }
}

/// Whether a shape that a header claims could be that of any array.
pub(crate) fn is_possible(shape: impl IntoIterator<Item = u64>) -> bool {
    let bytes = shape.into_iter().try_fold(16, |bytes: u64, length| bytes.checked_mul(length.max(1)));
    bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok())
}
