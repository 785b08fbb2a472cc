//! A transform from one file to another, streamed along the first axis where that is not transformed.

use std::ops::{ControlFlow, Range};

use kalpha_io::{Contents, Destination, Dtype, ValueUnits};
use num_complex::Complex;

use super::{FftOptions, FftPlan, RealFftPlan, plan, power, shift, unshift};
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::stream::{Batches, Flow, Staged, count};
use crate::{Array, ArrayFile, Device, Element, Float, Output, Progress};

/// How to transform a file. The default is a complex forward transform of each frame: the last two axes.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct FileOptions {
    fft: FftOptions,
    inverse: bool,
    real: bool,
    length: Option<usize>,
    shift: bool,
    power: bool,
}

impl FileOptions {
    /// The axes and the normalisation.
    pub fn fft(self, fft: FftOptions) -> Self {
        Self { fft, ..self }
    }

    /// Whether the input is a spectrum, to be transformed back.
    pub fn inverse(self, inverse: bool) -> Self {
        Self { inverse, ..self }
    }

    /// Whether the values are real, so that the spectrum keeps half of the last transformed axis.
    pub fn real(self, real: bool) -> Self {
        Self { real, ..self }
    }

    /// The length of that axis after a real inverse. The default is the even one of the two that fit.
    pub fn length(self, length: usize) -> Self {
        Self { length: Some(length), ..self }
    }

    /// Whether the spectrum, be it output or input, has frequency zero in the middle. A halved axis never has.
    pub fn shift(self, shift: bool) -> Self {
        Self { shift, ..self }
    }

    /// Whether to write the squared magnitude.
    pub fn power(self, power: bool) -> Self {
        Self { power, ..self }
    }
}

/// What a transform of a file did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileReport {
    /// The output's shape.
    pub shape: Vec<usize>,
    /// NumPy's name for the output's type.
    pub dtype: String,
    /// The axes that were transformed.
    pub axes: Vec<usize>,
    /// All that makes the result less than right. Show these to the user.
    pub warnings: Vec<String>,
}

/// Transforms an array in a file, in double precision if `f32` cannot hold its type's values.
///
/// `progress` counts steps along the first axis, and works as for [`reconstruct_to`](crate::reconstruct_to).
pub fn transform_file(
    input: &ArrayFile,
    options: &FileOptions,
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<FileReport> {
    let destination = output.check(&input.0.files())?;
    let job = Job::new(input, options, device, destination)?;
    match input.0.dtype() {
        Dtype::U8 | Dtype::I8 | Dtype::U16 | Dtype::I16 | Dtype::F32 | Dtype::C64 => {
            job.run::<f32>(&mut progress)
        }
        _ => job.run::<f64>(&mut progress),
    }
}

/// The length that the `halved` axis had before a real transform, if kalpha made the spectrum and stored its settings with it.
fn stored_length(spectrum: &ArrayFile, halved: usize) -> Option<usize> {
    let settings =
        spectrum.0.settings().filter(|settings| settings["command"] == "fft" && settings["real"] == true)?;
    let length = settings["input_shape"][halved].as_u64()? as usize;
    let was_halved = settings["axes"].as_array()?.last()? == halved;
    (was_halved && length / 2 + 1 == spectrum.shape()[halved]).then_some(length)
}

struct Job<'a> {
    input: &'a ArrayFile,
    options: &'a FileOptions,
    device: &'a Device,
    destination: Destination,
    axes: Vec<usize>,
    /// The shapes of the values and of their spectrum.
    shapes: [Vec<usize>; 2],
}

impl<'a> Job<'a> {
    fn new(
        input: &'a ArrayFile,
        options: &'a FileOptions,
        device: &'a Device,
        destination: Destination,
    ) -> Result<Self> {
        let name = input.name();
        let shape = input.shape();
        if shape.is_empty() || shape.contains(&0) {
            return Err(error!(
                Input,
                "{name}: the array of shape {shape:?} is empty or a single number, and has no transform"
            ));
        }
        let frame: Vec<_> = (shape.len().saturating_sub(2)..shape.len()).collect();
        let axes = FftOptions::default().axes(options.fft.axes.as_ref().unwrap_or(&frame)).axes_of(shape)?;
        let halved = axes[axes.len() - 1];
        let mut shapes = [shape.to_vec(), shape.to_vec()];
        match (options.real, options.inverse, options.length) {
            (true, true, _) if options.power => {
                return Err(error!(Argument, "--power needs a complex result, and a real inverse has none"));
            }
            (true, true, length) => {
                let even = 2 * (shape[halved] - 1);
                shapes[0][halved] = length.or(stored_length(input, halved)).unwrap_or(even.max(1));
                if shapes[0][halved] == 0 || shapes[0][halved] / 2 + 1 != shape[halved] {
                    let lengths = if even == 0 { "1".into() } else { format!("{even} or {}", even + 1) };
                    return Err(error!(
                        Argument,
                        "--length must be {lengths} for a spectrum {} long", shape[halved]
                    ));
                }
            }
            (_, _, Some(_)) => {
                return Err(error!(Argument, "--length applies only with both --real and --inverse"));
            }
            (true, false, None) if input.0.dtype().is_complex() => {
                return Err(error!(
                    Argument,
                    "{name} is complex, so --real would drop its imaginary part. Leave it out, or add --inverse"
                ));
            }
            (true, false, None) => shapes[1][halved] = shape[halved] / 2 + 1,
            (false, _, None) => {}
        }
        if options.shift && options.real && axes.len() == 1 {
            return Err(error!(
                Argument,
                "--shift does nothing here: the one axis of a real transform has no negative frequencies"
            ));
        }
        Ok(Self { input, options, device, destination, axes, shapes })
    }

    fn run<T: Float>(&self, progress: &mut dyn FnMut(Progress) -> ControlFlow<()>) -> Result<FileReport> {
        let FileOptions { inverse, real, .. } = *self.options;
        let batches = self.batches(size_of::<Complex<T>>())?;
        let [values_shape, spectrum_shape] =
            self.shapes.each_ref().map(|shape| self.batch_shape(shape, batches));
        let options = self.options.fft.clone().axes(&self.axes);
        let spare = |needed: bool| {
            Array::<Complex<T>>::zeros(self.device, if needed { &spectrum_shape } else { &[0] })
        };

        let mut shifted = spare(self.options.shift)?;
        let shifted_axes = &self.axes[..self.axes.len() - usize::from(real)];
        // Shifts a spectrum that comes in if `is_input`, and else one that goes out.
        let mut reorder = |spectrum: &mut Array<Complex<T>>, is_input: bool| -> Result<()> {
            if self.options.shift && is_input == inverse {
                (if inverse { unshift } else { shift })(spectrum, shifted_axes, &mut shifted)?;
                std::mem::swap(spectrum, &mut shifted);
            }
            Ok(())
        };
        if !real {
            let mut plan = FftPlan::<T>::new(self.device, &values_shape, &options)?;
            let mut transform = |values: &mut Array<Complex<T>>| {
                reorder(values, true)?;
                plan.run(None, values, inverse)?;
                reorder(values, false)
            };
            return match self.options.power {
                true => self.stream::<T, _, _>(batches, progress, |from, to| {
                    transform(from).and_then(|()| power(from, to))
                }),
                false => self.stream::<T, _, _>(batches, progress, |from, to| {
                    transform(from).map(|()| std::mem::swap(from, to))
                }),
            };
        }
        let mut plan = RealFftPlan::<T>::new(self.device, &values_shape, &options)?;
        if inverse {
            return self.stream::<T, _, _>(batches, progress, |from, to| {
                reorder(from, true).and_then(|()| plan.inverse(from, to))
            });
        }
        let mut transform =
            |from: &mut Array<T>, to: &mut _| plan.forward(from, to).and_then(|()| reorder(to, false));
        if !self.options.power {
            return self.stream::<T, _, _>(batches, progress, transform);
        }
        let mut spectrum = spare(true)?;
        self.stream::<T, _, _>(batches, progress, |from, to| {
            transform(from, &mut spectrum).and_then(|()| power(&spectrum, to))
        })
    }

    fn is_streamed(&self) -> bool {
        !self.axes.contains(&0) && (self.shapes[0].len() > 2 || !self.destination.takes_whole_images())
    }

    fn batch_shape(&self, shape: &[usize], batches: Batches) -> Vec<usize> {
        [&[if self.is_streamed() { batches.steps } else { shape[0] }], &shape[1..]].concat()
    }

    /// What the options and the batches leave to be desired.
    fn warnings(&self, batches: Batches) -> Vec<String> {
        let FileOptions { real, inverse, length, .. } = *self.options;
        let halved = self.axes[self.axes.len() - 1];
        let assumed = self.shapes[0][halved];
        let length = length.or(stored_length(self.input, halved));
        let even = (real && inverse && length.is_none() && assumed > 1).then(|| {
            format!(
                "the halved axis is taken to have been {assumed} long. If it was odd, add --length {}",
                assumed + 1
            )
        });
        batches.warning(self.input).into_iter().chain(even).collect()
    }

    /// The largest batches that fit the budgets. Every array is counted as complex.
    fn batches(&self, value_bytes: usize) -> Result<Batches> {
        let shape = &self.shapes[0];
        let length = self.input.shape()[0];
        let step_values: usize = shape[1..].iter().product();
        let choices: Vec<_> = match self.is_streamed() {
            true => Batches::choices(length, step_values * value_bytes, self.input.chunk_steps()).collect(),
            false => vec![Batches { steps: length, buffers: 1 }],
        };
        let footprint = |batches: &Batches| {
            let shape = self.batch_shape(shape, *batches);
            let FileOptions { real, inverse, shift, power, .. } = self.options;
            let values = shape.iter().product();
            let spares = usize::from(*shift) + usize::from(*real && (*inverse || *power));
            Staged::<u8>::footprint(self.device, &[values, value_bytes]).times(2 * batches.buffers)
                + Footprint::on_device(&[values, value_bytes]).times(spares)
                + self.input.reading_footprint(batches.steps, self.device)
                + plan::footprint(self.device, &shape, &self.axes, value_bytes == 16, *real)
        };
        let remedy = if self.axes == [0] && shape.len() == 1 {
            "use a shorter array"
        } else if self.axes.contains(&0) {
            "leave axis 0 out of --axes, so that the file is streamed"
        } else {
            "use smaller frames"
        };
        self.device.first_that_fits(choices, footprint, remedy)
    }

    /// Runs `transform` on each batch. What a short last batch leaves over is transformed too, but not written.
    fn stream<T: Float, A: Element, B: Element>(
        &self,
        batches: Batches,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
        mut transform: impl FnMut(&mut Array<A>, &mut Array<B>) -> Result<()> + Send,
    ) -> Result<FileReport> {
        let from_shape = self.input.shape();
        let shape = &self.shapes[usize::from(!self.options.inverse)];
        if B::DTYPE.is_complex() && self.destination.takes_whole_images() {
            return Err(error!(
                Argument,
                "this format cannot hold complex values. Write .npy or .h5, or add --power"
            ));
        }
        let contents = Contents {
            shape: shape.clone(),
            dtype: B::DTYPE,
            first_index: 0,
            provenance: self.provenance(),
            volume: None,
        };
        let mut sink = self.destination.create(contents)?;
        let mut not_finite = 0;
        let mut not_finite_results = 0;
        let count_not_finite = |values: &[T]| count(values, |value| !value.widen().is_finite());
        let [from_batch, batch] = [from_shape, shape].map(|shape| self.batch_shape(shape, batches));
        let flow = Flow {
            device: self.device,
            steps: 0..from_shape[0],
            batch: batches.steps,
            buffers: batches.buffers,
            output_shape: &batch,
        };
        let read = |staged: &mut Staged<A>, steps: Range<usize>| {
            let values = &mut staged.host()?[..steps.len() * from_shape[1..].iter().product::<usize>()];
            self.input.read_values(steps, ValueUnits::AsMade, values)?;
            not_finite += count_not_finite(bytemuck::cast_slice(values));
            Ok(())
        };
        let write = |values: &[B]| {
            not_finite_results += count_not_finite(bytemuck::cast_slice(values));
            Ok(sink.append(bytemuck::cast_slice(values))?)
        };
        flow.run(
            || Staged::new(self.device, &from_batch),
            read,
            |from, to| transform(&mut from.array, to),
            write,
            progress,
        )?;

        let warning = match (not_finite, not_finite_results) {
            (0, 0) => None,
            (0, count) => Some(format!(
                "{count} result(s) overflowed {}. Scale the input down, or use --norm",
                B::DTYPE.name()
            )),
            (count, _) => Some(format!(
                "{count} input value(s) are NaN or infinite, and each spoils its whole transform"
            )),
        };
        let own = self.warnings(batches).into_iter().chain(warning);
        let warnings = crate::files::finish_file(sink, self.device, [self.input], own)?;
        Ok(FileReport { shape: shape.clone(), dtype: B::DTYPE.name(), axes: self.axes.clone(), warnings })
    }

    fn provenance(&self) -> String {
        let FileOptions { inverse, real, shift, power, .. } = *self.options;
        crate::files::provenance(serde_json::json!({
            "command": "fft", "input_shape": self.input.shape(), "axes": self.axes, "norm": self.options.fft.norm.name(),
            "inverse": inverse, "real": real, "shift": shift, "power": power,
        }))
    }
}
