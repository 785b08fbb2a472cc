//! Planned Fourier transforms.

use std::sync::Mutex;

use kalpha::Float;
use kalpha::fft::{FftOptions, FftPlan, RealFftPlan};
use kalpha::internal::locked;
use pyo3::prelude::*;

use crate::arrays::Foreign;
use crate::calls::{Result, released};
use crate::devices::{Device, Unforked};

/// Takes whether it is the inverse, the source and the target.
type Transform = Box<dyn FnMut(bool, &Foreign, &Foreign) -> Result<()> + Send>;

fn plan<T: Float>(
    device: &kalpha::Device,
    shape: &[usize],
    options: &FftOptions,
    is_real: bool,
) -> Result<Transform> {
    let device = device.clone();
    if is_real {
        let mut plan = RealFftPlan::<T>::new(&device, shape, options)?;
        return Ok(Box::new(move |is_inverse, source, target| match is_inverse {
            true => source
                .on(&device)
                .and_then(|source| target.fill(&device, false, |target| Ok(plan.inverse(&source, target)?))),
            false => source
                .on(&device)
                .and_then(|source| target.fill(&device, false, |target| Ok(plan.forward(&source, target)?))),
        }));
    }
    let mut plan = FftPlan::<T>::new(&device, shape, options)?;
    Ok(Box::new(move |is_inverse, source, target| {
        let direction = if is_inverse { FftPlan::inverse } else { FftPlan::forward };
        let source = source.on(&device)?;
        target.fill(&device, false, |target| Ok(direction(&mut plan, &source, target)?))
    }))
}

#[pyclass(frozen)]
pub struct Fft(Unforked<Mutex<Transform>>, Device);

#[pymethods]
impl Fft {
    /// That of a real transform is the real array's `shape`.
    #[new]
    fn new(
        py: Python,
        device: Device,
        shape: Vec<usize>,
        axes: Vec<usize>,
        norm: &str,
        is_real: bool,
        is_double: bool,
    ) -> Result<Self> {
        let options = FftOptions::default().axes(&axes).norm(norm.parse()?);
        let plan = if is_double { plan::<f64> } else { plan::<f32> };
        released(py, || plan(device.get()?, &shape, &options, is_real))
            .map(|plan| Self(Mutex::new(plan).into(), device))
    }

    fn run(&self, py: Python, is_inverse: bool, source: Bound<PyAny>, target: Bound<PyAny>) -> Result<()> {
        let source = Foreign::new(&source, self.1.get()?)?;
        let target = Foreign::new(&target, self.1.get()?)?;
        released(py, || locked(&self.0)(is_inverse, &source, &target))
    }
}

#[pyfunction]
pub fn next_fast_length(least: usize) -> Option<usize> {
    kalpha::fft::next_fast_length(least)
}
