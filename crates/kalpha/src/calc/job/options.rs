//! What is done with the results of a line on files.

use kalpha_io::Dtype;

use crate::choices::named_choices;
use crate::error::{Result, error};
use crate::scan::Span;

named_choices! {
    /// How the frames of a result become one. Each is as NumPy's function of that name along the first axis.
    Reduction, "reduction" {
        /// The mean.
        #[default]
        Mean = "mean",
        /// The middle value, or the mean of the two in the middle.
        Median = "median",
        /// The least value.
        Min = "min",
        /// The greatest value.
        Max = "max",
        /// The sum.
        Sum = "sum",
        /// The standard deviation, with the number of frames as its divisor.
        Std = "std",
    }
}

named_choices! {
    /// The type in which results are stored.
    #[allow(missing_docs)]
    NumberType, "number type" {
        U8 = "uint8",
        I8 = "int8",
        U16 = "uint16",
        I16 = "int16",
        U32 = "uint32",
        I32 = "int32",
        #[default]
        F32 = "float32",
        F64 = "float64",
        C64 = "complex64",
    }
}

impl NumberType {
    pub(super) fn dtype(self) -> Dtype {
        match self {
            Self::U8 => Dtype::U8,
            Self::I8 => Dtype::I8,
            Self::U16 => Dtype::U16,
            Self::I16 => Dtype::I16,
            Self::U32 => Dtype::U32,
            Self::I32 => Dtype::I32,
            Self::F32 => Dtype::F32,
            Self::F64 => Dtype::F64,
            Self::C64 => Dtype::C64,
        }
    }
}

/// Which results of a line are kept, and how they are stored.
///
/// A choice of frames, rows or columns changes no value: the line still sees the whole inputs, with their own coordinates.
/// Each is given as a Python slice is, so a negative end counts back from the last.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct FileOptions {
    pub(super) frames: Option<(Span, usize)>,
    pub(super) rows: Option<Span>,
    pub(super) columns: Option<Span>,
    pub(super) reduction: Option<Reduction>,
    pub(super) number_type: Option<NumberType>,
    pub(super) range: Option<[f64; 2]>,
    pub(super) percentiles: Option<[f64; 2]>,
}

impl FileOptions {
    /// Keeps every `step`th frame from `start` to before `stop`. They count along the first axis.
    pub fn frames(self, start: Option<isize>, stop: Option<isize>, step: usize) -> Self {
        Self { frames: Some((Span { start, stop }, step)), ..self }
    }

    /// Keeps the rows from `start` to before `stop`.
    pub fn rows(self, start: Option<isize>, stop: Option<isize>) -> Self {
        Self { rows: Some(Span { start, stop }), ..self }
    }

    /// Keeps the columns from `start` to before `stop`.
    pub fn columns(self, start: Option<isize>, stop: Option<isize>) -> Self {
        Self { columns: Some(Span { start, stop }), ..self }
    }

    /// Reduces the frames to one, along the first axis.
    pub fn reduce(self, reduction: Reduction) -> Self {
        Self { reduction: Some(reduction), ..self }
    }

    /// The type that is stored. Integers are rounded and clipped. The default is `float32`, or `complex64` for a complex result.
    pub fn dtype(self, number_type: NumberType) -> Self {
        Self { number_type: Some(number_type), ..self }
    }

    /// The results that are stored as 0 and as the greatest `uint8` or `uint16`.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some([low, high]), ..self }
    }

    /// Takes these percentiles of all finite results as the [range](Self::range).
    pub fn percentiles(self, low: f64, high: f64) -> Self {
        Self { percentiles: Some([low, high]), ..self }
    }

    /// The type that a result is stored in. It refuses options that do not go together, or not with that result.
    pub(super) fn checked_dtype(&self, is_complex: bool) -> Result<Dtype> {
        let dtype =
            self.number_type.map_or(if is_complex { Dtype::C64 } else { Dtype::F32 }, NumberType::dtype);
        let is_scaled = self.range.or(self.percentiles).is_some();
        if self.range.and(self.percentiles).is_some() {
            Err(error!(Argument, "--percentiles finds the range that --range gives. Leave one out"))
        } else if is_scaled && ![Dtype::U8, Dtype::U16].contains(&dtype) {
            Err(error!(
                Argument,
                "--range and --percentiles spread the results over integers. Add --dtype uint8 or --dtype uint16"
            ))
        } else if self.range.is_some_and(|[low, high]| !(low < high && (high - low).is_finite())) {
            Err(error!(Argument, "--range must have LOW below HIGH, and both finite"))
        } else if self.percentiles.is_some_and(|[low, high]| !(0.0 <= low && low < high && high <= 100.0)) {
            Err(error!(Argument, "--percentiles must rise, and lie from 0 to 100, as in 0.1:99.9"))
        } else if is_complex && !dtype.is_complex() {
            Err(error!(
                Argument,
                "the line's result is complex, and --dtype {} is not. Take creal(), cimag(), cabs() or carg() of it",
                dtype.name()
            ))
        } else if let Some(reduction) =
            self.reduction.filter(|own| is_complex && ![Reduction::Mean, Reduction::Sum].contains(own))
        {
            Err(error!(
                Argument,
                "complex results have a mean and a sum, but no {reduction}. Take cabs() of the result"
            ))
        } else {
            Ok(dtype)
        }
    }
}
