//! Transforms over several axes, one axis after another.

use std::fmt;

use num_complex::Complex;

use crate::array::{check_axes, check_size};
use crate::choices::named_choices;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::fft_axis::{AxisFft, Kind, Lines, Pass};
use crate::{Array, Device, Float};

const LONGEST: usize = 1 << 28;

named_choices! {
    /// Which direction is divided by the number n of values in one transform.
    Norm, "norm" {
        /// The inverse.
        #[default]
        Backward = "backward",
        /// Both, by the root of n.
        Ortho = "ortho",
        /// The forward transform.
        Forward = "forward",
    }
}

/// Which axes to transform, and how to scale.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct FftOptions {
    pub(super) axes: Option<Vec<usize>>,
    pub(super) norm: Norm,
}

impl FftOptions {
    /// The axes to transform; the others are a batch. The default is all. A real transform halves the last
    /// that is named.
    pub fn axes(self, axes: &[usize]) -> Self {
        Self { axes: Some(axes.to_vec()), ..self }
    }

    /// The normalisation.
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// The axes, checked against a shape.
    pub(super) fn axes_of(&self, shape: &[usize]) -> Result<Vec<usize>> {
        let axes = self.axes.clone().unwrap_or_else(|| (0..shape.len()).collect());
        check_axes(&axes, shape)?;
        if shape.contains(&0) {
            return Err(error!(Argument, "an empty array, of shape {shape:?}, has no transform"));
        }
        if axes.is_empty() {
            return Err(error!(Argument, "a transform needs at least one axis of the shape {shape:?}"));
        }
        check_size(shape, 16)?;
        match axes.iter().find(|&&axis| shape[axis] > LONGEST) {
            Some(axis) => Err(error!(Argument, "axis {axis} of {shape:?} is longer than the limit of 2^28")),
            None => Ok(axes),
        }
    }

    /// The passes of the forward and the inverse transform that carry the scale.
    fn scaled(&self, shape: &[usize], axes: &[usize]) -> [Pass; 2] {
        let count: f64 = axes.iter().map(|&axis| shape[axis] as f64).product();
        let [forward, inverse] = match self.norm {
            Norm::Backward => [1.0, count],
            Norm::Ortho => [count.sqrt(); 2],
            Norm::Forward => [count, 1.0],
        };
        [Pass { inverse: false, scale: 1.0 / forward }, Pass { inverse: true, scale: 1.0 / inverse }]
    }
}

/// What the tables and scratch of a plan take. A real one has two transforms along its last axis.
pub(super) fn footprint(
    device: &Device,
    shape: &[usize],
    axes: &[usize],
    double: bool,
    real: bool,
) -> Footprint {
    let transforms = axes.iter().chain(axes.last().filter(|_| real));
    let each = transforms.map(|&axis| Lines::along(axis, shape, Kind::Complex).footprint(device, double));
    each.sum()
}

/// The tables are plain vectors, whose allocation would abort the process if it failed.
fn check_memory<T: Float>(device: &Device, shape: &[usize], axes: &[usize], real: bool) -> Result<()> {
    device.first_that_fits(
        [()],
        |()| footprint(device, shape, axes, T::NEEDS_DOUBLE, real),
        "use shorter axes",
    )
}

/// Complex transforms along some axes, from the last to the first, so that the first pass reads in order.
struct Axes<T: Float>(Vec<AxisFft<T>>);

impl<T: Float> Axes<T> {
    fn new(device: &Device, shape: &[usize], axes: &[usize]) -> Result<Self> {
        let axes = (0..shape.len()).rev().filter(|axis| axes.contains(axis));
        axes.map(|axis| AxisFft::new(device, Lines::along(axis, shape, Kind::Complex)))
            .collect::<Result<_>>()
            .map(Self)
    }

    fn run(
        &mut self,
        mut source: Option<&Array<Complex<T>>>,
        target: &mut Array<Complex<T>>,
        mut pass: Pass,
    ) -> Result<()> {
        for axis in &mut self.0 {
            axis.run(source.take(), target, pass)?;
            pass.scale = 1.0;
        }
        Ok(())
    }
}

/// A complex transform and its inverse, for arrays of one shape on one device.
pub struct FftPlan<T: Float> {
    device: Device,
    shape: Vec<usize>,
    axes: Axes<T>,
    passes: [Pass; 2],
}

impl<T: Float> FftPlan<T> {
    /// Checks the axes, and compiles and allocates all that a run needs.
    pub fn new(device: &Device, shape: &[usize], options: &FftOptions) -> Result<Self> {
        let axes = options.axes_of(shape)?;
        check_memory::<T>(device, shape, &axes, false)?;
        let passes = options.scaled(shape, &axes);
        Ok(Self {
            device: device.clone(),
            shape: shape.to_vec(),
            axes: Axes::new(device, shape, &axes)?,
            passes,
        })
    }

    /// The sums of `input[j] exp(-2 pi i j k / n)`.
    pub fn forward(&mut self, input: &Array<Complex<T>>, output: &mut Array<Complex<T>>) -> Result<()> {
        self.run(Some(input), output, false)
    }

    /// The sums of `input[k] exp(2 pi i j k / n)`.
    pub fn inverse(&mut self, input: &Array<Complex<T>>, output: &mut Array<Complex<T>>) -> Result<()> {
        self.run(Some(input), output, true)
    }

    /// [`FftPlan::forward`] within one array.
    pub fn forward_in_place(&mut self, values: &mut Array<Complex<T>>) -> Result<()> {
        self.run(None, values, false)
    }

    /// [`FftPlan::inverse`] within one array.
    pub fn inverse_in_place(&mut self, values: &mut Array<Complex<T>>) -> Result<()> {
        self.run(None, values, true)
    }

    pub(super) fn run(
        &mut self,
        input: Option<&Array<Complex<T>>>,
        output: &mut Array<Complex<T>>,
        inverse: bool,
    ) -> Result<()> {
        input.iter().try_for_each(|input| input.check("input", &self.device, &self.shape))?;
        output.check(if input.is_some() { "output" } else { "values" }, &self.device, &self.shape)?;
        self.axes.run(input, output, self.passes[usize::from(inverse)])
    }
}

/// A transform of real values and its inverse. The spectrum keeps `n / 2 + 1` values of the last axis that is
/// transformed, since the others are their conjugates.
pub struct RealFftPlan<T: Float> {
    device: Device,
    shape: Vec<usize>,
    spectrum_shape: Vec<usize>,
    halved_axis: usize,
    from_real: AxisFft<T>,
    to_real: AxisFft<T>,
    others: Axes<T>,
    passes: [Pass; 2],
    scratch: Option<Array<Complex<T>>>,
}

impl<T: Float> RealFftPlan<T> {
    /// Plans for real arrays of `shape`.
    pub fn new(device: &Device, shape: &[usize], options: &FftOptions) -> Result<Self> {
        let axes = options.axes_of(shape)?;
        check_memory::<T>(device, shape, &axes, true)?;
        let others = &axes[..axes.len() - 1];
        let halved_axis = axes[axes.len() - 1];
        let mut spectrum_shape = shape.to_vec();
        spectrum_shape[halved_axis] = shape[halved_axis] / 2 + 1;
        Ok(Self {
            from_real: AxisFft::new(device, Lines::along(halved_axis, shape, Kind::FromReal))?,
            to_real: AxisFft::new(device, Lines::along(halved_axis, shape, Kind::ToReal))?,
            others: Axes::new(device, &spectrum_shape, others)?,
            passes: options.scaled(shape, &axes),
            device: device.clone(),
            shape: shape.to_vec(),
            spectrum_shape,
            halved_axis,
            scratch: None,
        })
    }

    /// The shape of the complex array.
    pub fn spectrum_shape(&self) -> &[usize] {
        &self.spectrum_shape
    }

    /// NumPy's `rfftn`.
    pub fn forward(&mut self, values: &Array<T>, spectrum: &mut Array<Complex<T>>) -> Result<()> {
        values.check("values", &self.device, &self.shape)?;
        self.run_forward(Some(values), spectrum)
    }

    /// NumPy's `irfftn`. Over several axes, its first call allocates one more spectrum, to leave the input whole.
    pub fn inverse(&mut self, spectrum: &Array<Complex<T>>, values: &mut Array<T>) -> Result<()> {
        spectrum.check("spectrum", &self.device, &self.spectrum_shape)?;
        values.check("values", &self.device, &self.shape)?;
        if self.others.0.is_empty() {
            return self.to_real.run(Some(spectrum), values, self.passes[1]);
        }
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            empty => empty.insert(Array::zeros(&self.device, &self.spectrum_shape)?),
        };
        self.others.run(Some(spectrum), scratch, Pass { inverse: true, scale: 1.0 })?;
        self.to_real.run(Some(scratch), values, self.passes[1])
    }

    /// [`RealFftPlan::forward`] within one array of the spectrum's shape, each of whose rows starts with a real
    /// row, two values to a complex number. The halved axis must be the array's last.
    pub fn forward_in_place(&mut self, padded: &mut Array<Complex<T>>) -> Result<()> {
        self.check_in_place()?;
        self.run_forward(None, padded)
    }

    /// Undoes [`RealFftPlan::forward_in_place`]. What follows each real row is not defined.
    pub fn inverse_in_place(&mut self, padded: &mut Array<Complex<T>>) -> Result<()> {
        self.check_in_place()?;
        padded.check("spectrum", &self.device, &self.spectrum_shape)?;
        self.others.run(None, padded, Pass { inverse: true, scale: 1.0 })?;
        self.to_real.run(None::<&Array<T>>, padded, self.passes[1])
    }

    fn run_forward(&mut self, values: Option<&Array<T>>, spectrum: &mut Array<Complex<T>>) -> Result<()> {
        spectrum.check("spectrum", &self.device, &self.spectrum_shape)?;
        self.from_real.run(values, spectrum, self.passes[0])?;
        self.others.run(None, spectrum, Pass { inverse: false, scale: 1.0 })
    }

    fn check_in_place(&self) -> Result<()> {
        if self.halved_axis + 1 == self.shape.len() {
            return Ok(());
        }
        Err(error!(
            Argument,
            "a real transform in place must halve the array's last axis, not axis {}", self.halved_axis
        ))
    }
}

impl<T: Float> fmt::Debug for FftPlan<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "FftPlan for {:?} on {}", self.shape, self.device.id())
    }
}

impl<T: Float> fmt::Debug for RealFftPlan<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "RealFftPlan for {:?} on {}", self.shape, self.device.id())
    }
}
