//! A line on the arrays of one device.

use std::fmt;

use kalpha_expr::MOST_INPUTS;
use kalpha_io::Dtype;

use super::Line;
use super::stack::Stack;
use crate::array::Bytes;
use crate::error::{Error, ErrorKind, Result, error};
use crate::ops::one_liner::{Frames, OneLiner, Window};
use crate::{Array, Device, Real};

/// An array of any real type, as an input of a line: `(&array).into()`.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    bytes: Bytes<'a>,
    dtype: Dtype,
    shape: &'a [usize],
    device: &'a Device,
}

impl<'a, T: Real> From<&'a Array<T>> for Input<'a> {
    fn from(array: &'a Array<T>) -> Self {
        Self { bytes: array.bytes(), dtype: T::DTYPE, shape: array.shape(), device: array.device() }
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Input of {} and shape {:?} on {}", self.dtype.name(), self.shape, self.device.id())
    }
}

/// A line on a device. It is compiled at its first run, and again only for inputs of other types.
pub struct LinePlan {
    device: Device,
    line: Line,
    first_frame: usize,
    compiled: Option<OneLiner>,
}

impl LinePlan {
    /// Pairs a line with a device.
    pub fn new(device: &Device, line: &Line) -> Self {
        Self { device: device.clone(), line: line.clone(), first_frame: 0, compiled: None }
    }

    /// Gives a define another value.
    pub fn define(&mut self, name: &str, value: f64) -> Result<()> {
        self.line.define(name, value)
    }

    /// Sets where `frame` starts in the next runs, for a stream that comes in parts.
    pub fn first_frame(&mut self, frame: u32) {
        self.first_frame = frame as usize;
    }

    /// Computes `out`. Each input has its shape, or is one frame of it.
    ///
    /// After an error, such as a read outside an image, `out` holds no useful values.
    pub fn run(&mut self, inputs: &[Input], out: &mut Array<f32>) -> Result<()> {
        out.check_device("out", &self.device)?;
        check_count(&self.line, inputs.len())?;
        if self.line.is_complex() {
            return Err(error!(
                Argument,
                "the line's result is complex, and `out` is real. Take creal(), cimag(), cabs() or carg() of it"
            ));
        }
        if let Some(stray) = inputs.iter().position(|input| !input.device.is(&self.device)) {
            return Err(error!(
                Argument,
                "in_{stray} is on another Device than the plan. Make all with clones of one Device"
            ));
        }
        let name =
            |input: usize| if input < inputs.len() { format!("in_{input}") } else { "`out`".to_owned() };
        let shapes: Vec<_> = inputs.iter().map(|input| input.shape).chain([out.shape()]).collect();
        let whole =
            Stack::common(&shapes, name).map_err(|message| Error::new(ErrorKind::Argument, message))?;
        if Stack::of(out.shape()).frames() != whole.frames() {
            out.check("out", &self.device, whole.shape)?;
        }
        let window = Window::whole(self.first_frame..self.first_frame + whole.frames(), whole.frame);
        let frames = inputs
            .iter()
            .map(|input| Frames { bytes: input.bytes, is_single: Stack::of(input.shape).frames() == 1 });
        self.compile(&inputs.iter().map(|input| input.dtype).collect::<Vec<_>>())?;
        self.run_window(&frames.collect::<Vec<_>>(), &window, out, name)
    }

    pub(crate) fn compile(&mut self, dtypes: &[Dtype]) -> Result<()> {
        if self.compiled.as_ref().is_none_or(|compiled| compiled.dtypes != dtypes) {
            self.compiled = Some(OneLiner::new(&self.device, &self.line.program, dtypes)?);
        }
        Ok(())
    }

    /// Runs what was compiled last. `name` gives an input's, for errors.
    pub(crate) fn run_window(
        &self,
        inputs: &[Frames],
        window: &Window,
        out: &mut Array<f32>,
        name: impl Fn(usize) -> String,
    ) -> Result<()> {
        let compiled =
            self.compiled.as_ref().ok_or_else(|| error!(Argument, "the line has not been compiled"))?;
        let Some((frame, fault)) = compiled.run(inputs, self.line.values(), window, out)? else {
            return Ok(());
        };
        let place = format!(
            "in frame {frame}, at pixel x={}, y={}",
            fault.pixel % window.shape[1],
            fault.pixel / window.shape[1]
        );
        Err(Error::new(ErrorKind::Input, self.line.program.explain(fault.site, &place, name)))
    }
}

impl fmt::Debug for LinePlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "LinePlan of {:?} on {}", self.line, self.device.id())
    }
}

pub(super) fn check_count(line: &Line, given: usize) -> Result<()> {
    match line.input_count() {
        _ if given > MOST_INPUTS => Err(error!(
            Argument,
            "there may be {MOST_INPUTS} inputs, not {given}. Put the frames of one stream in one file"
        )),
        needed if given < needed => Err(error!(
            Argument,
            "the line reads in_{}, so it needs {needed} input(s), not {given}. They count from in_0",
            needed - 1
        )),
        _ => Ok(()),
    }
}
