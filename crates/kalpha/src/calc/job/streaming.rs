//! Streaming the inputs of a line through a device, along their first axis.

use std::ops::Range;

use rayon::prelude::*;

use super::plane::Plane;
use crate::calc::plan::check_count;
use crate::calc::stack::Stack;
use crate::calc::{FileOptions, Line, LinePlan};
use crate::device::Footprint;
use crate::error::{Error, ErrorKind, Result, error};
use crate::ops::one_liner::{Frames, Window};
use crate::scan::Span;
use crate::stream::{Batches, Copier, Flow, Incoming, Staged, Watcher};
use crate::{Array, ArrayFile, Device, Layout};

/// Some rows and some columns of every frame.
#[derive(Clone)]
pub(super) struct Region {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Region {
    pub fn pixels(&self) -> usize {
        self.rows.len() * self.columns.len()
    }
}

/// Some steps of each plane. Those that are not streamed are empty.
struct Batch {
    steps: Range<usize>,
    streams: Vec<Staged<u8>>,
}

impl Incoming for Batch {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        self.streams.iter_mut().try_for_each(|staged| staged.upload(copier))
    }
}

/// Inputs that fit a line and one another, and the part of the result that is wanted.
pub(super) struct Job<'a> {
    pub line: &'a Line,
    pub inputs: &'a [ArrayFile],
    pub device: &'a Device,
    /// The line for a real result, or those for the parts of a complex one.
    parts: Vec<Line>,
    planes: Vec<Plane<'a>>,
    /// The shape of the whole result.
    pub whole_shape: Vec<usize>,
    /// The steps along the first axis from which the wanted ones are taken, and the distance between those.
    steps: Range<usize>,
    pub stride: usize,
    pub region: Region,
    /// For each plane, whether its integers were too large for a `float`.
    rounded: Vec<bool>,
    last_batches: Option<Batches>,
    /// Whether the host copies each batch of results.
    has_copies: bool,
}

fn chosen(flag: &str, span: Option<Span>, length: usize) -> Result<Range<usize>> {
    let Some(span) = span else { return Ok(0..length) };
    span.part_of(length).ok_or_else(|| {
        error!(
            Argument,
            "--{flag} {span} must be one or more of the {length} {flag} of the result, 0:{length}"
        )
    })
}

impl<'a> Job<'a> {
    pub fn new(
        line: &'a Line,
        inputs: &'a [ArrayFile],
        options: &FileOptions,
        device: &'a Device,
    ) -> Result<Self> {
        check_count(line, inputs.len())?;
        if inputs.is_empty() {
            return Err(error!(Argument, "an input is needed, to give the output its shape"));
        }
        if let Some(input) =
            inputs.iter().position(|file| file.shape().is_empty() || file.shape().contains(&0))
        {
            return Err(error!(
                Input,
                "{} has the shape {:?}, and so no frames. For a single number, use --define",
                name(inputs, input),
                inputs[input].shape()
            ));
        }
        let shapes = Stack::broadcast(&Vec::from_iter(inputs.iter().map(ArrayFile::shape)));
        let whole =
            Stack::common(&Vec::from_iter(shapes.iter().map(Vec::as_slice)), |input| name(inputs, input))
                .map_err(|message| Error::new(ErrorKind::Input, message))?;
        if whole.leading.is_empty() && (options.frames.is_some() || options.reduction.is_some()) {
            return Err(error!(
                Argument,
                "--frames and --reduce need a stack, and the result is one frame of the shape {:?}. Leave them out",
                whole.shape
            ));
        }
        let stride = options.frames.map_or(1, |(_, stride)| stride);
        if stride == 0 {
            return Err(error!(Argument, "the step of --frames must be 1 or more"));
        }
        let planes = Plane::all_of(inputs, whole.frame);
        Ok(Self {
            line,
            inputs,
            device,
            parts: line.parts_for(&Vec::from_iter(inputs.iter().map(|file| file.0.dtype().is_complex())))?,
            steps: chosen(
                "frames",
                options.frames.map(|(span, _)| span),
                whole.leading.first().copied().unwrap_or(1),
            )?,
            stride,
            region: Region {
                rows: chosen("rows", options.rows, whole.frame[0])?,
                columns: chosen("columns", options.columns, whole.frame[1])?,
            },
            whole_shape: whole.shape.to_vec(),
            rounded: vec![false; planes.len()],
            planes,
            last_batches: None,
            has_copies: options.columns.is_some()
                || options.number_type.is_some()
                || options.reduction.is_some(),
        })
    }

    fn whole(&self) -> Stack<'_> {
        Stack::of(&self.whole_shape)
    }

    /// The floats of one result: 2 if it is complex, and else 1.
    pub fn floats_a_value(&self) -> usize {
        self.parts.len()
    }

    /// The number of steps that are wanted.
    pub fn step_count(&self) -> usize {
        self.steps.len().div_ceil(self.stride)
    }

    /// The frames in each step along the first axis.
    pub fn step_frames(&self) -> usize {
        self.whole().leading.iter().skip(1).product()
    }

    /// The shape of the results that are wanted.
    pub fn shape(&self) -> Vec<usize> {
        let mut shape = self.whole_shape.clone();
        let lengths = [self.region.columns.len(), self.region.rows.len()];
        shape.iter_mut().rev().zip(lengths).for_each(|(own, length)| *own = length);
        if shape.len() > 2 {
            shape[0] = self.step_count();
        }
        shape
    }

    fn is_read(&self, plane: usize) -> bool {
        self.parts.iter().any(|part| part.names_input(plane))
    }

    fn is_streamed(&self, plane: usize) -> bool {
        self.is_read(plane) && !self.planes[plane].is_single()
    }

    /// The rows of the inputs that the results in a `region` need.
    fn held_rows(&self, region: &Region) -> Range<usize> {
        let reads_others = self.parts.iter().any(|part| part.program.reads_other_pixels());
        if reads_others { 0..self.whole().frame[0] } else { region.rows.clone() }
    }

    /// The bytes on the device of one step of a stream, and of a single frame. One or both are zero.
    fn bytes(&self, plane: usize, held: &Range<usize>) -> [usize; 2] {
        let frame = held.len()
            * self.whole().frame[1]
            * self.planes[plane].dtype(held).size()
            * usize::from(self.is_read(plane));
        if self.is_streamed(plane) { [self.step_frames() * frame, 0] } else { [0, frame] }
    }

    /// The floats that the device computes for one step, which has all columns.
    fn step_floats(&self, region: &Region) -> usize {
        self.step_frames() * region.rows.len() * self.whole().frame[1] * self.floats_a_value()
    }

    /// The fastest batches for a `region` that leave room for what is needed `besides`.
    pub fn batches(&self, region: &Region, besides: Footprint) -> Result<Batches> {
        let device = self.device;
        let held = &self.held_rows(region);
        let all = 0..self.planes.len();
        let input_bytes =
            all.clone().fold(0usize, |sum, plane| sum.saturating_add(self.bytes(plane, held)[0]));
        let deep = all
            .clone()
            .filter(|&plane| self.is_streamed(plane))
            .map(|plane| self.planes[plane].file.chunk_steps())
            .max()
            .unwrap_or(1);
        let result_bytes = 4 * self.step_floats(region);
        let footprint = |batches: &Batches| {
            let staged =
                |step: usize| Staged::<u8>::footprint(device, &[batches.steps, step]).times(batches.buffers);
            let of_plane = |number: usize| {
                let [step, single] = self.bytes(number, held);
                let plane = self.planes[number];
                let steps =
                    if step > 0 { batches.steps } else { plane.file.shape()[0] * usize::from(single > 0) };
                staged(step)
                    + Staged::<u8>::footprint(device, &[single])
                    + plane.reading_footprint(steps, held, device)
            };
            let of_one_part =
                Footprint::on_device(&[batches.steps, result_bytes / 2]).times(self.floats_a_value() - 1);
            // The results are cropped, and are then turned into a type of up to eight bytes.
            let of_copies =
                Footprint::on_host(&[batches.steps, result_bytes, 3]).times(usize::from(self.has_copies));
            staged(result_bytes)
                + of_one_part
                + of_copies
                + all.clone().map(of_plane).sum::<Footprint>()
                + besides
        };
        // The frames of one batch are consecutive.
        let choices = Batches::choices(self.step_count(), input_bytes.max(result_bytes), deep)
            .filter(|batches| self.stride == 1 || batches.steps == 1);
        let remedy = if self.step_frames() > 1 {
            "store the frames along one axis"
        } else {
            "store the values as more and smaller frames"
        };
        device.first_that_fits(choices, footprint, remedy)
    }

    /// Gives `take` the results of a `region`, some whole steps at a time. It runs on a thread pool.
    pub fn run(
        &mut self,
        region: &Region,
        besides: Footprint,
        mut take: impl FnMut(&[f32]) -> Result<()> + Send,
        progress: Watcher,
    ) -> Result<()> {
        let batches = self.batches(region, besides)?;
        self.last_batches = Some(batches);
        let mut rounded = std::mem::take(&mut self.rounded);
        let job = &*self;
        let held = &job.held_rows(region);
        let dtypes: Vec<_> = job.planes.iter().map(|plane| plane.dtype(held)).collect();
        let mut plans: Vec<_> = job.parts.iter().map(|part| LinePlan::new(job.device, part)).collect();
        plans.iter_mut().try_for_each(|plan| plan.compile(&dtypes))?;
        let singles = job.device.cpu().pool.install(|| job.read_singles(held, &mut rounded))?;

        let new_batch = || {
            let streams = (0..job.planes.len())
                .map(|plane| Staged::new(job.device, &[batches.steps, job.bytes(plane, held)[0]]));
            Ok(Batch { steps: 0..0, streams: streams.collect::<Result<_>>()? })
        };
        let read = |batch: &mut Batch, wanted: Range<usize>| {
            let first = job.steps.start + wanted.start * job.stride;
            let steps = first..first + wanted.len();
            batch.steps = steps.clone();
            let streams = batch.streams.par_iter_mut().zip(&mut rounded).enumerate();
            streams.filter(|(plane, _)| job.is_streamed(*plane)).try_for_each(|(plane, (staged, rounded))| {
                job.planes[plane]
                    .read(steps.clone(), held.clone(), staged.host()?)
                    .map(|is_rounded| *rounded |= is_rounded)
            })
        };
        let step_floats = job.step_floats(region);
        let mut one_part = Array::zeros(job.device, &[plans.len() - 1, batches.steps, step_floats / 2])?;
        let compute = |batch: &mut Batch, out: &mut Array<f32>| {
            let frames = Vec::from_iter((0..job.planes.len()).map(|plane| match job.is_streamed(plane) {
                true => Frames { bytes: batch.streams[plane].array.bytes(), is_single: false },
                false => Frames { bytes: singles[plane].bytes(), is_single: true },
            }));
            let numbers = batch.steps.start * job.step_frames()..batch.steps.end * job.step_frames();
            let window = Window {
                frames: numbers,
                shape: job.whole().frame,
                held: held.clone(),
                rows: region.rows.clone(),
            };
            let name_of = |plane: usize| name(job.inputs, job.planes[plane].input);
            if let [only] = &plans[..] {
                return only.run_window(&frames, &window, out, name_of);
            }
            let count = [batch.steps.len() * step_floats / 2];
            plans.iter().enumerate().try_for_each(|(part, plan)| {
                plan.run_window(&frames, &window, &mut one_part, name_of)?;
                out.copy_part(&Layout::strided(part, &count, &[2])?, &one_part, &Layout::contiguous(&count))
            })
        };
        let line_floats = job.whole().frame[1] * job.floats_a_value();
        let kept = region.columns.start * job.floats_a_value()..region.columns.end * job.floats_a_value();
        let write = |values: &[f32]| match kept.len() == line_floats {
            true => take(values),
            false => take(&Vec::from_iter(
                values.chunks(line_floats).flat_map(|line| &line[kept.clone()]).copied(),
            )),
        };
        let output_shape = &[batches.steps, step_floats];
        let flow = Flow {
            device: job.device,
            steps: 0..job.step_count(),
            batch: batches.steps,
            buffers: batches.buffers,
            output_shape,
        };
        flow.run(new_batch, read, compute, write, progress)?;
        self.rounded = rounded;
        Ok(())
    }

    /// Brings some `rows` of the single frames to the device. The other arrays are empty.
    fn read_singles(&self, rows: &Range<usize>, rounded: &mut [bool]) -> Result<Vec<Array<u8>>> {
        let copier = Copier::new(self.device)?;
        let read = |(number, plane): (usize, &Plane)| {
            let mut staged = Staged::new(self.device, &[self.bytes(number, rows)[1]])?;
            if staged.array.count() > 0 {
                rounded[number] |= plane.read(0..plane.file.shape()[0], rows.clone(), staged.host()?)?;
                staged.upload(&copier)?;
            }
            Ok(staged.array)
        };
        self.planes.iter().enumerate().map(read).collect()
    }

    /// What is amiss with the inputs, once the job has run.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let of_input = |(input, file): (usize, &ArrayFile)| {
            let name = name(self.inputs, input);
            let dtype = file.0.dtype();
            if !self.line.names_input(input) {
                // The first may be there to give a pattern its shape.
                (self.inputs.len() > 1).then(|| format!("the line does not use {name}"))
            } else if [kalpha_io::Dtype::F64, kalpha_io::Dtype::C128].contains(&dtype) {
                Some(format!("{name} holds {}, which a line sees as float32, with 7 digits", dtype.name()))
            } else if self.rounded[input] {
                Some(format!(
                    "{name} holds integers of 2^24 or more, which a line sees as float32, with 7 digits"
                ))
            } else {
                self.last_batches?.warning(file).filter(|_| self.is_streamed(input) && self.stride == 1)
            }
        };
        self.line
            .warnings(&self.whole_shape)
            .into_iter()
            .chain(self.inputs.iter().enumerate().filter_map(of_input))
    }
}

fn name(inputs: &[ArrayFile], input: usize) -> String {
    format!("in_{input} ({})", inputs[input].name())
}
