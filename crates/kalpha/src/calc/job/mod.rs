//! A line from files to a file.

mod options;
mod percentiles;
mod plane;
mod reduce;
mod storage;
mod streaming;

use std::ops::ControlFlow;

use kalpha_io::{Contents, Dtype, Volume};
use serde_json::{Value, json};

pub use self::options::{FileOptions, NumberType, Reduction};
use self::percentiles::Taker;
use self::plane::Plane;
use self::reduce::reduce;
use self::storage::Storage;
use self::streaming::Job;
use super::Line;
use super::stack::Stack;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::files::{finish_file, in_micrometres, provenance};
use crate::ops::one_liner;
use crate::{ArrayFile, Device, Output, Progress};

/// What a line did to files.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileReport {
    /// The output's shape.
    pub shape: Vec<usize>,
    /// NumPy's name for the output's type, such as `float32`.
    pub dtype: String,
    /// The results that the least and the greatest integer stand for, if they were spread over a range.
    pub range: Option<[f64; 2]>,
    /// Results that are NaN or infinite.
    pub not_finite: u64,
    /// All that makes the result less than right. Show these to the user.
    pub warnings: Vec<String>,
}

impl Line {
    /// The kernel that a GPU runs for these files, or the two kernels of a complex result. An input that is not given counts as `float32`.
    ///
    /// The text is for reading, and changes between releases.
    pub fn source(&self, inputs: &[ArrayFile]) -> String {
        let frame = inputs.iter().map(|file| Stack::of(file.shape()).frame).max().unwrap_or([1; 2]);
        let planes = Plane::all_of(inputs, frame);
        let parts = self
            .parts_for(&Vec::from_iter(inputs.iter().map(|file| file.0.dtype().is_complex())))
            .unwrap_or_else(|_| vec![self.clone()]);
        let of_part = |part: &Self| {
            let dtypes = (0..part.input_count())
                .map(|plane| planes.get(plane).map_or(Dtype::F32, |plane| plane.dtype(&(0..frame[0]))));
            one_liner::source(&part.program, &dtypes.collect::<Vec<_>>())
        };
        parts.iter().map(of_part).collect()
    }
}

/// Runs a line on arrays in files, in memory that does not grow with their first axis. An input may be complex. If its frames
/// have one row or one column, that serves for all.
///
/// `progress` counts steps along that axis, and works as for [`reconstruct_to`](crate::reconstruct_to).
pub fn apply_to_files(
    line: &Line,
    inputs: &[ArrayFile],
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<FileReport> {
    apply_to_files_with(line, inputs, &FileOptions::default(), device, output, progress)
}

/// As [`apply_to_files`], and chooses, reduces and converts the results.
pub fn apply_to_files_with(
    line: &Line,
    inputs: &[ArrayFile],
    options: &FileOptions,
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<FileReport> {
    let destination = output.check(&inputs.iter().flat_map(|input| input.0.files()).collect::<Vec<_>>())?;
    let mut job = Job::new(line, inputs, options, device)?;
    let is_complex = job.floats_a_value() == 2;
    let dtype = options.checked_dtype(is_complex)?;
    let region = job.region.clone();
    let nothing = Footprint::default();
    if options.reduction.is_none() {
        job.batches(&region, nothing)?;
    }
    // An output that cannot hold the result is refused before any pass.
    let mut sink =
        destination.create(contents(&job, options, &Storage::new(dtype, is_complex, options.range)))?;

    let reduced =
        options.reduction.map(|reduction| reduce(&mut job, reduction, &mut progress)).transpose()?;
    let mut range = options.range;
    if let Some(percentiles) = options.percentiles {
        let pass = |take: Taker| match &reduced {
            Some(values) => {
                device.cpu().pool.install(|| take(&Vec::from_iter(values.iter().map(|&value| value as f32))))
            }
            None => job.run(&region, nothing, take, &mut progress),
        };
        let [low, high] = percentiles::find(percentiles, pass)?;
        if low == high {
            return Err(error!(
                Input,
                "both --percentiles are {low}, which spans no range. Give wider ones, or --range"
            ));
        }
        range = Some([low, high]);
        drop(sink);
        sink = destination.create(contents(&job, options, &Storage::new(dtype, is_complex, range)))?;
    }
    let mut storage = Storage::new(dtype, is_complex, range);
    match &reduced {
        Some(values) => device.cpu().pool.install(|| storage.append(values, &mut sink))?,
        None => job.run(&region, nothing, |values| storage.append(values, &mut sink), &mut progress)?,
    }

    let own = job.warnings().chain(warnings_about(&storage, options));
    let warnings = finish_file(sink, device, inputs, own)?;
    Ok(FileReport {
        shape: shape_of(&job, options),
        dtype: dtype.name(),
        range,
        not_finite: storage.not_finite,
        warnings,
    })
}

fn warnings_about(storage: &Storage, options: &FileOptions) -> impl Iterator<Item = String> {
    let Storage { not_finite, clipped, .. } = *storage;
    let fate = if storage.limits().is_some() { ". Each NaN was stored as 0" } else { "" };
    let about_not_finite =
        (not_finite > 0).then(|| format!("{not_finite} result(s) are NaN or infinite{fate}"));
    // Percentiles are meant to clip.
    let held = options.range.or(storage.limits()).filter(|_| clipped > 0 && options.percentiles.is_none());
    let about_clipping =
        held.map(|[low, high]| format!("{clipped} result(s) are outside {low}:{high}, and were clipped"));
    about_not_finite.into_iter().chain(about_clipping)
}

fn shape_of(job: &Job, options: &FileOptions) -> Vec<usize> {
    job.shape().split_off(usize::from(options.reduction.is_some()))
}

/// The settings and the voxel size of the first input that is a reconstructed volume as large as the whole result.
fn volume_among<'a>(job: &Job<'a>) -> Option<(&'a Value, [f64; 3])> {
    let as_large =
        job.inputs.iter().filter(|input| input.shape() == job.whole_shape && input.shape().len() == 3);
    as_large
        .filter_map(|input| input.0.settings())
        .find_map(|stored| Some((stored, serde_json::from_value(stored["voxel_size"].clone()).ok()?)))
}

/// The result keeps the voxel size of a reconstructed volume. It states no unit, since a line may compute anything.
fn contents(job: &Job, options: &FileOptions, storage: &Storage) -> Contents {
    let shape = shape_of(job, options);
    let input_shapes: Vec<_> = job.inputs.iter().map(ArrayFile::shape).collect();
    let mut settings = json!({ "command": "calc", "line": job.line.provenance(), "input_shapes": input_shapes, "size": shape.last() });
    let chosen = [
        ("frames", options.frames.map(|(span, step)| format!("{span}:{step}"))),
        ("rows", options.rows.map(|span| span.to_string())),
        ("columns", options.columns.map(|span| span.to_string())),
        ("reduce", options.reduction.map(|reduction| reduction.to_string())),
    ];
    for (key, value) in chosen.into_iter().filter(|(_, value)| value.is_some()) {
        settings[key] = value.into();
    }
    if let Some(integers) = storage.quantisation {
        settings["bits"] = integers.bits.into();
        settings["range"] = integers.range.into();
    }
    let mut micrometres = None;
    if let Some((stored, [depth, height, width])) = volume_among(job).filter(|_| shape.len() == 3) {
        let voxel_size = [depth * job.stride as f64, height, width];
        settings["voxel_size"] = voxel_size.into();
        settings["input_units"] = stored.get("units").unwrap_or(&stored["input_units"]).clone();
        micrometres = Some(voxel_size.map(in_micrometres));
    }
    let levels = storage.quantisation.map(|integers| integers.levels());
    let volume = Volume {
        times: Vec::new(),
        micrometres,
        first_height: 0.0,
        unit: None,
        levels,
        is_described_to_imagej: true,
        is_compressed: false,
    };
    let is_volume =
        shape.len() == 3 && !storage.dtype.is_complex() && (micrometres.is_some() || levels.is_some());
    Contents {
        volume: is_volume.then_some(volume),
        shape,
        dtype: storage.dtype,
        first_index: 0,
        provenance: provenance(settings),
    }
}
