//! A line from files to a file, streamed along their first axis.

use std::ops::{ControlFlow, Range};

use kalpha_io::{Contents, Dtype, ValueUnits, Volume};
use rayon::prelude::*;

use super::plan::check_count;
use super::stack::Stack;
use super::{Line, LinePlan};
use crate::device::Footprint;
use crate::error::{Error, ErrorKind, Result, error};
use crate::files::{finish_file, in_micrometres, provenance};
use crate::ops::one_liner::{self, Frames, Window};
use crate::stream::{Batches, Copier, Flow, Incoming, Staged};
use crate::{Array, ArrayFile, Device, Output, Progress};

/// From here on, a `float` cannot hold every integer.
const EXACT_IN_FLOAT: f32 = (1 << f32::MANTISSA_DIGITS) as f32;

/// What a line did to files.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileReport {
    /// The output's shape. Its type is `float32`.
    pub shape: Vec<usize>,
    /// Results that are NaN or infinite.
    pub not_finite: u64,
    /// All that makes the result less than right. Show these to the user.
    pub warnings: Vec<String>,
}

/// Narrow integers cross the bus as they are, unless they stand for other values. Nothing else is smaller than the `float` that the line sees.
fn device_dtype(file: &ArrayFile) -> Dtype {
    Some(file.0.dtype()).filter(|dtype| dtype.size() < 4 && !file.0.has_levels()).unwrap_or(Dtype::F32)
}

impl Line {
    /// The kernel that a GPU runs for these files. An input that is not given counts as `float32`.
    ///
    /// The text is for reading, and changes between releases.
    pub fn source(&self, inputs: &[ArrayFile]) -> String {
        let dtypes = (0..self.input_count()).map(|input| inputs.get(input).map_or(Dtype::F32, device_dtype));
        one_liner::source(&self.program, &dtypes.collect::<Vec<_>>())
    }
}

/// Runs a line on arrays in files, in memory that does not grow with their first axis.
///
/// `progress` counts steps along that axis, and works as for [`reconstruct_to`](crate::reconstruct_to).
pub fn apply_to_files(
    line: &Line,
    inputs: &[ArrayFile],
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<FileReport> {
    let destination = output.check(&inputs.iter().flat_map(|input| input.0.files()).collect::<Vec<_>>())?;
    let job = Job::new(line, inputs, device)?;
    let batches = job.batches()?;
    let shape = job.whole.shape.to_vec();
    let mut plan = LinePlan::new(device, line);
    plan.compile(&inputs.iter().map(device_dtype).collect::<Vec<_>>())?;
    let mut sink = destination.create(job.contents())?;

    let mut rounded = vec![false; inputs.len()];
    let singles = device.cpu().pool.install(|| job.read_singles(&mut rounded))?;
    let read = |batch: &mut Batch, steps: Range<usize>| {
        batch.steps = steps.clone();
        let streams = batch.streams.par_iter_mut().zip(&mut rounded).enumerate();
        streams.filter(|(input, _)| job.is_streamed(*input)).try_for_each(|(input, (staged, rounded))| {
            read_steps(&inputs[input], steps.clone(), staged).map(|is_rounded| *rounded |= is_rounded)
        })
    };
    let compute = |batch: &mut Batch, out: &mut Array<f32>| {
        let frames = (0..inputs.len()).map(|input| match job.is_streamed(input) {
            true => Frames { bytes: batch.streams[input].array.bytes(), is_single: false },
            false => Frames { bytes: singles[input].bytes(), is_single: true },
        });
        let numbers = batch.steps.start * job.step_frames..batch.steps.end * job.step_frames;
        plan.run_window(&frames.collect::<Vec<_>>(), &Window::whole(numbers, job.whole.frame), out, |input| {
            name(inputs, input)
        })
    };
    let mut not_finite = 0;
    let write = |values: &[f32]| {
        not_finite += crate::stream::count(values, |value| !value.is_finite());
        Ok(sink.append(bytemuck::cast_slice(values))?)
    };
    let output_shape = &[batches.steps, job.step_pixels()];
    let flow =
        Flow { device, steps: 0..job.steps, batch: batches.steps, buffers: batches.buffers, output_shape };
    flow.run(|| job.new_batch(batches.steps), read, compute, write, progress)?;

    let about_results = (not_finite > 0).then(|| format!("{not_finite} result(s) are NaN or infinite"));
    let about_inputs = (0..inputs.len()).filter_map(|input| job.warning(input, rounded[input], batches));
    let own = line.warnings(&shape).into_iter().chain(about_inputs).chain(about_results);
    Ok(FileReport { warnings: finish_file(sink, device, inputs, own)?, shape, not_finite })
}

fn name(inputs: &[ArrayFile], input: usize) -> String {
    format!("in_{input} ({})", inputs[input].name())
}

/// Says whether integers were too large for a `float`.
fn read_steps(file: &ArrayFile, steps: Range<usize>, staged: &mut Staged<u8>) -> Result<bool> {
    let stored = file.0.dtype();
    let dtype = device_dtype(file);
    let bytes =
        &mut staged.host()?[..steps.len() * file.shape()[1..].iter().product::<usize>() * dtype.size()];
    file.0.read_values(steps, ValueUnits::AsMade, dtype, bytes)?;
    let is_converted = stored != dtype && stored != Dtype::F64 && !file.0.has_levels();
    Ok(is_converted
        && crate::stream::count(bytemuck::cast_slice(bytes), |value: f32| value.abs() >= EXACT_IN_FLOAT) > 0)
}

/// Some steps of each input. Those that are not streamed are empty.
struct Batch {
    steps: Range<usize>,
    streams: Vec<Staged<u8>>,
}

impl Incoming for Batch {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        self.streams.iter_mut().try_for_each(|staged| staged.upload(copier))
    }
}

/// Inputs that fit a line and one another.
struct Job<'a> {
    line: &'a Line,
    inputs: &'a [ArrayFile],
    device: &'a Device,
    whole: Stack<'a>,
    /// The length of the first axis, if that counts frames, and the frames in each of its steps.
    steps: usize,
    step_frames: usize,
}

impl<'a> Job<'a> {
    fn new(line: &'a Line, inputs: &'a [ArrayFile], device: &'a Device) -> Result<Self> {
        check_count(line, inputs.len())?;
        if inputs.is_empty() {
            return Err(error!(Argument, "an input is needed, to give the output its shape"));
        }
        for (input, file) in inputs.iter().enumerate() {
            let name = name(inputs, input);
            let shape = file.shape();
            if shape.is_empty() || shape.contains(&0) {
                return Err(error!(
                    Input,
                    "{name} has the shape {shape:?}, and so no frames. For a single number, use --define"
                ));
            } else if file.0.dtype().is_complex() {
                return Err(error!(
                    Input,
                    "{name} is complex, and a line takes real pixels. Save its two parts as two inputs"
                ));
            }
        }
        let shapes: Vec<_> = inputs.iter().map(ArrayFile::shape).collect();
        let whole = Stack::common(&shapes, |input| name(inputs, input))
            .map_err(|message| Error::new(ErrorKind::Input, message))?;
        let steps = whole.leading.first().copied().unwrap_or(1);
        Ok(Self { line, inputs, device, whole, steps, step_frames: whole.frames() / steps })
    }

    fn is_streamed(&self, input: usize) -> bool {
        self.line.names_input(input) && Stack::of(self.inputs[input].shape()).frames() > 1
    }

    fn step_pixels(&self) -> usize {
        self.step_frames * self.whole.frame[0] * self.whole.frame[1]
    }

    /// The bytes on the device of one step of a stream, and of a single frame. One or both are zero.
    fn bytes(&self, input: usize) -> [usize; 2] {
        let step = self.step_pixels()
            * device_dtype(&self.inputs[input]).size()
            * usize::from(self.line.names_input(input));
        if self.is_streamed(input) { [step, 0] } else { [0, step / self.step_frames] }
    }

    fn batches(&self) -> Result<Batches> {
        let device = self.device;
        let all = 0..self.inputs.len();
        let streams =
            || all.clone().filter(|&input| self.is_streamed(input)).map(|input| &self.inputs[input]);
        let input_bytes = all.clone().fold(0usize, |sum, input| sum.saturating_add(self.bytes(input)[0]));
        let deep = streams().map(ArrayFile::chunk_steps).max().unwrap_or(1);
        let footprint = |batches: &Batches| {
            let staged =
                |step: usize| Staged::<u8>::footprint(device, &[batches.steps, step]).times(batches.buffers);
            let of_input = |input: usize| {
                let [step, single] = self.bytes(input);
                let file = &self.inputs[input];
                let steps = if step > 0 { batches.steps } else { file.shape()[0] * usize::from(single > 0) };
                staged(step)
                    + Staged::<u8>::footprint(device, &[single])
                    + file.reading_footprint(steps, device)
            };
            staged(4 * self.step_pixels()) + all.clone().map(of_input).sum::<Footprint>()
        };
        let step_bytes = input_bytes.max(4 * self.step_pixels());
        device.first_that_fits(
            Batches::choices(self.steps, step_bytes, deep),
            footprint,
            if self.step_frames > 1 {
                "store the frames along one axis"
            } else {
                "store the values as more and smaller frames"
            },
        )
    }

    fn new_batch(&self, steps: usize) -> Result<Batch> {
        let streams =
            (0..self.inputs.len()).map(|input| Staged::new(self.device, &[steps, self.bytes(input)[0]]));
        Ok(Batch { steps: 0..0, streams: streams.collect::<Result<_>>()? })
    }

    /// Brings the single frames to the device, once. The other arrays are empty.
    fn read_singles(&self, rounded: &mut [bool]) -> Result<Vec<Array<u8>>> {
        let copier = Copier::new(self.device)?;
        let read = |(input, file): (usize, &ArrayFile)| {
            let mut staged = Staged::new(self.device, &[self.bytes(input)[1]])?;
            if staged.array.count() > 0 {
                rounded[input] = read_steps(file, 0..file.shape()[0], &mut staged)?;
                staged.upload(&copier)?;
            }
            Ok(staged.array)
        };
        self.inputs.iter().enumerate().map(read).collect()
    }

    fn warning(&self, input: usize, is_rounded: bool, batches: Batches) -> Option<String> {
        let name = name(self.inputs, input);
        let file = &self.inputs[input];
        if !self.line.names_input(input) {
            // The first may be there to give a pattern its shape.
            (self.inputs.len() > 1).then(|| format!("the line does not use {name}"))
        } else if file.0.dtype() == Dtype::F64 {
            Some(format!("{name} holds float64, which a line sees as float32, with 7 digits"))
        } else if is_rounded {
            Some(format!(
                "{name} holds integers of 2^24 or more, which a line sees as float32, with 7 digits"
            ))
        } else {
            batches.warning(file).filter(|_| self.is_streamed(input))
        }
    }

    /// The result keeps the voxel size of a reconstructed volume. It states no unit, since a line may compute anything.
    fn contents(&self) -> Contents {
        let shapes: Vec<_> = self.inputs.iter().map(ArrayFile::shape).collect();
        let mut settings =
            serde_json::json!({ "command": "calc", "line": self.line.provenance(), "input_shapes": shapes });
        let as_large =
            self.inputs.iter().filter(|input| input.shape() == self.whole.shape && input.shape().len() == 3);
        let mut of_volumes = as_large.filter_map(|input| input.0.settings());
        let sized = of_volumes.find_map(|stored| {
            Some((stored, serde_json::from_value::<[f64; 3]>(stored["voxel_size"].clone()).ok()?))
        });
        let mut volume = None;
        if let Some((stored, voxel_size)) = sized {
            settings["voxel_size"] = voxel_size.into();
            settings["input_units"] = stored.get("units").unwrap_or(&stored["input_units"]).clone();
            let micrometres = Some(voxel_size.map(in_micrometres));
            volume = Some(Volume {
                times: Vec::new(),
                micrometres,
                first_height: 0.0,
                unit: None,
                levels: None,
                is_described_to_imagej: true,
                is_compressed: false,
            });
        }
        Contents {
            volume,
            shape: self.whole.shape.to_vec(),
            dtype: Dtype::F32,
            first_index: 0,
            provenance: provenance(settings),
        }
    }
}
