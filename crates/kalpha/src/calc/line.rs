//! A line that has been checked, with the values of its defines.

use std::fmt;
use std::sync::Arc;

use kalpha_expr::{MOST_INPUTS, Part, Program, Settings};
use serde_json::Value;

use super::stack::Stack;
use crate::choices::named_choices;
use crate::error::{Error, ErrorKind, Result, error};
use crate::ops::one_liner::{MOST_PIXELS, Window};

named_choices! {
    /// What a line finds beyond the edges of an image. All but `Flat` are rules for each axis.
    Border, "border" {
        /// Past a side, the neighbouring row. Outside the whole frame, an error.
        #[default]
        Flat = "flat",
        /// Nothing: to read there is an error.
        Error = "error",
        /// Zeros.
        Zero = "zero",
        /// The nearest pixel.
        Clamp = "clamp",
        /// The image again.
        Wrap = "wrap",
    }
}

/// What a line depends on besides its text.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LineOptions {
    names: Vec<String>,
    values: Vec<f64>,
    border: Border,
    /// Whether they have been checked against all their lines, of which only some may now be run.
    is_checked: bool,
}

impl LineOptions {
    /// Names a number. Its value is no part of the compiled code.
    ///
    /// It is real, except where only an integer can stand, as in an index or with `%`.
    pub fn define(mut self, name: impl Into<String>, value: f64) -> Self {
        self.names.push(name.into());
        self.values.push(value);
        self
    }

    /// What lies outside an image.
    pub fn border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// These options for work that leaves out some of the lines which they have been checked against.
    pub(crate) fn for_fewer_lines(&self) -> Self {
        Self { is_checked: true, ..self.clone() }
    }

    /// Refuses an option that none of `lines` has a use for.
    pub(crate) fn check_used(&self, lines: &[&Line]) -> Result<()> {
        if self.is_checked {
            return Ok(());
        }
        let named = lines.iter().fold(0, |named, line| named | line.program.named_defines);
        let is_named =
            |number: usize| u32::try_from(number).is_ok_and(|number| named.unbounded_shr(number) & 1 == 1);
        if let Some((_, name)) = self.names.iter().enumerate().find(|(number, _)| !is_named(*number)) {
            return Err(error!(
                Argument,
                "--define: no line uses `{name}`. Check its spelling, or leave it out"
            ));
        }
        if self.border != Border::Flat && !lines.iter().any(|line| line.program.reads_other_pixels()) {
            return Err(error!(
                Argument,
                "--border does nothing, since no line reads any pixel but its own. Leave it out"
            ));
        }
        Ok(())
    }
}

/// Code for one pixel, parsed and type-checked. It belongs to no device.
#[derive(Clone)]
pub struct Line {
    pub(crate) program: Arc<Program>,
    options: LineOptions,
    /// Whether it is meant to compute only one part of a complex result.
    is_part: bool,
}

impl Line {
    /// Checks a line. An error points into `text`.
    pub fn new(text: &str) -> Result<Self> {
        Self::with(text, &LineOptions::default())
    }

    /// Checks a line with options, all of which it must have a use for.
    pub fn with(text: &str, options: &LineOptions) -> Result<Self> {
        let line = Self::compiled(text, options, Settings { part: Some(Part::Real), ..Settings::default() })?;
        options.check_used(&[&line]).map(|()| line)
    }

    /// A line that may read up to `reach` rows from its own, and may leave options to other lines.
    pub(crate) fn reaching(text: &str, options: &LineOptions, reach: Option<usize>) -> Result<Self> {
        Self::compiled(text, options, Settings { reach, ..Settings::default() })
    }

    /// The lines of real numbers that stand for this one, where some inputs `are_complex`: one for a real result, and else one for
    /// each of its parts. They take the real part in each input's place, and then the imaginary parts as further inputs.
    #[doc(hidden)]
    pub fn parts_for(&self, are_complex: &[bool]) -> Result<Vec<Self>> {
        let mut further = are_complex.len()..MOST_INPUTS;
        let number_of = |&is_complex: &bool| if is_complex { further.next().map(Some) } else { Some(None) };
        let imaginary_inputs =
            &are_complex.iter().map(number_of).collect::<Option<Vec<_>>>().ok_or_else(|| {
                error!(Argument, "there may be {MOST_INPUTS} inputs, and a complex one counts as two")
            })?;
        let of_part = |part| {
            Self::compiled(
                self.program.text(),
                &self.options,
                Settings { imaginary_inputs, part: Some(part), ..Settings::default() },
            )
        };
        let real = of_part(Part::Real)?;
        let imaginary = real.program.has_complex_result.then(|| of_part(Part::Imaginary)).transpose()?;
        Ok([real].into_iter().chain(imaginary).map(|line| Self { is_part: true, ..line }).collect())
    }

    /// Whether its result is complex, even for real inputs.
    pub(super) fn is_complex(&self) -> bool {
        self.program.has_complex_result && !self.is_part
    }

    /// The `settings` need neither the defines nor the border.
    fn compiled(text: &str, options: &LineOptions, settings: Settings) -> Result<Self> {
        let border = match options.border {
            Border::Flat => kalpha_expr::Border::Flat,
            Border::Error => kalpha_expr::Border::Error,
            Border::Zero => kalpha_expr::Border::Zero,
            Border::Clamp => kalpha_expr::Border::Clamp,
            Border::Wrap => kalpha_expr::Border::Wrap,
        };
        let program = kalpha_expr::compile(text, Settings { defines: &options.names, border, ..settings });
        let program = Arc::new(program.map_err(|message| Error::new(ErrorKind::Argument, message))?);
        let mut line = Self { program, options: options.clone(), is_part: false };
        options.names.iter().zip(&options.values).try_for_each(|(name, &value)| line.define(name, value))?;
        Ok(line)
    }

    /// How many inputs it needs: one more than the highest that it names.
    pub fn input_count(&self) -> usize {
        (u64::BITS - self.program.named_inputs.leading_zeros()) as usize
    }

    /// What is likely to be a mistake in it, for an output of this shape. Show these to the user.
    pub fn warnings(&self, shape: &[usize]) -> Vec<String> {
        let stack = Stack::of(shape);
        self.warnings_within(&Window::whole(
            0..stack.frames(),
            stack.frame.map(|length| length.min(MOST_PIXELS)),
        ))
    }

    pub(crate) fn warnings_within(&self, window: &Window) -> Vec<String> {
        self.program.warnings(window.shape, [window.frames.clone(), window.rows.clone()], self.values())
    }

    pub(crate) fn names_input(&self, input: usize) -> bool {
        input < MOST_INPUTS && self.program.named_inputs >> input & 1 == 1
    }

    pub(crate) fn values(&self) -> &[f64] {
        &self.options.values
    }

    pub(super) fn define(&mut self, name: &str, value: f64) -> Result<()> {
        const EXACT_IN_DOUBLE: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let number = self.options.names.iter().position(|known| known == name);
        let number = number
            .ok_or_else(|| error!(Argument, "the line has no define `{name}`. Name it in its LineOptions"))?;
        if self.program.integer_defines >> number & 1 == 1
            && !(value.fract() == 0.0 && value.abs() < EXACT_IN_DOUBLE)
        {
            return Err(error!(
                Argument,
                "--define: the line uses `{name}` where an integer is needed, as in an index or with %, so it cannot be \
                 {value}. Give a whole number below 2^53, or cast that use with (int)"
            ));
        }
        self.options.values[number] = value;
        Ok(())
    }

    /// What is stored with an output.
    pub(crate) fn provenance(&self) -> Value {
        let LineOptions { names, values, border, .. } = &self.options;
        // JSON has no number for NaN or infinity.
        let values = values
            .iter()
            .map(|&value| if value.is_finite() { value.into() } else { Value::from(value.to_string()) });
        let defines = Value::from_iter(names.iter().cloned().zip(values));
        serde_json::json!({ "text": self.program.text(), "define": defines, "border": border.name() })
    }
}

impl fmt::Debug for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Line({:?})", self.program.text())
    }
}
