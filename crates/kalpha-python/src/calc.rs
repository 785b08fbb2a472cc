//! One-liners.

use std::path::PathBuf;
use std::sync::Mutex;

use kalpha::calc::{FileOptions, Input, LinePlan, apply_to_files_with};
use kalpha::internal::locked;
use kalpha::internal::parameters::{Given, Group};
use kalpha::{Array, ArrayFile, Output, Real};
use pyo3::prelude::*;

use crate::arrays::{Foreign, with_real};
use crate::calls::{Result, Watcher, released, wrong};
use crate::devices::{Device, Unforked};
use crate::keywords::Keywords;
use crate::messages::all_in_keywords;

/// An array of any real type.
trait Pixels {
    fn input(&self) -> Input<'_>;
}

impl<T: Real> Pixels for Array<T> {
    fn input(&self) -> Input<'_> {
        self.into()
    }
}

#[pyclass(frozen)]
pub struct Line {
    line: kalpha::calc::Line,
    plan: Unforked<Mutex<LinePlan>>,
    device: Device,
}

#[pymethods]
impl Line {
    #[new]
    fn new(device: Device, text: &str, keywords: &str) -> Result<Self> {
        let arguments = Keywords::parse(keywords)?.into_arguments(&[Group::OneLiners])?;
        let line = kalpha::calc::Line::with(text, arguments.line_options())?;
        Ok(Self { plan: Mutex::new(LinePlan::new(device.get()?, &line)).into(), line, device })
    }

    /// The lines that compute the result from real arrays, or its two parts, where some inputs `are_complex`.
    fn parts_for(&self, are_complex: Vec<bool>) -> Result<Vec<Self>> {
        let device = self.device.get()?;
        let planned = |line| Self {
            plan: Mutex::new(LinePlan::new(device, &line)).into(),
            line,
            device: self.device.clone(),
        };
        Ok(self.line.parts_for(&are_complex)?.into_iter().map(planned).collect())
    }

    /// Gives the warnings.
    fn run(&self, py: Python, inputs: Vec<Bound<PyAny>>, target: Bound<PyAny>) -> Result<Vec<String>> {
        let device = self.device.get()?;
        let inputs = inputs.iter().map(|input| Foreign::new(input, device)).collect::<Result<Vec<_>>>()?;
        let target = Foreign::new(&target, device)?;
        released(py, || {
            let bring = |input: &Foreign| {
                Ok(with_real!(input.dtype, T => Box::new(input.on::<T>(device)?) as Box<dyn Pixels>))
            };
            let arrays = inputs.iter().map(bring).collect::<Result<Vec<_>>>()?;
            let inputs: Vec<_> = arrays.iter().map(|array| array.input()).collect();
            target
                .fill(device, false, |out| Ok(locked(&self.plan).run(&inputs, out)?))
                .map(|()| all_in_keywords(&self.line.warnings(&target.shape)))
        })
    }

    /// Likewise.
    fn run_on_files(
        &self,
        py: Python,
        inputs: Vec<PathBuf>,
        output: PathBuf,
        keywords: &str,
        progress: Option<Py<PyAny>>,
    ) -> Result<Vec<String>> {
        let watcher = Watcher::new(progress);
        let mut given = Keywords::parse(keywords)?;
        let output = Output::new(output).force(given.flag("force")?);
        let mut options = FileOptions::default();
        for key in FileOptions::KEYS {
            if let Some(value) = given.take(key)? {
                options = options
                    .with(key, Given::Keyword(&value))
                    .map_err(|remedy| wrong(format!("{key}: {remedy}")))?;
            }
        }
        released(py, || {
            let inputs = inputs.iter().map(ArrayFile::open).collect::<kalpha::Result<Vec<_>>>()?;
            watcher
                .outcome(apply_to_files_with(
                    &self.line,
                    &inputs,
                    &options,
                    self.device.get()?,
                    &output,
                    |progress| watcher.hear(progress),
                ))
                .map(|report| all_in_keywords(&report.warnings))
        })
    }
}
