//! Storing the results of a line in the type that was asked for.

use kalpha_io::{Dtype, Sink, with_dtype};
use rayon::prelude::*;

use crate::Result;
use crate::quantisation::Quantisation;
use crate::stream::count;

pub(super) struct Storage {
    pub dtype: Dtype,
    pub quantisation: Option<Quantisation>,
    /// Whether results are real, and are stored as complex.
    adds_imaginary_parts: bool,
    pub not_finite: u64,
    /// The results that were beyond the integers.
    pub clipped: u64,
}

impl Storage {
    /// `range` are the results that the least and the greatest integer stand for.
    pub fn new(dtype: Dtype, has_complex_results: bool, range: Option<[f64; 2]>) -> Self {
        let quantisation = range.map(|range| Quantisation { bits: 8 * dtype.size() as u32, range });
        Self {
            dtype,
            quantisation,
            adds_imaginary_parts: dtype.is_complex() && !has_complex_results,
            not_finite: 0,
            clipped: 0,
        }
    }

    /// The least and the greatest integer, if integers are stored.
    pub fn limits(&self) -> Option<[f64; 2]> {
        let is_integer = ![Dtype::F32, Dtype::F64, Dtype::C64].contains(&self.dtype);
        #[allow(clippy::unnecessary_cast)] // The cast is needed for every type but one.
        is_integer.then(|| with_dtype!(self.dtype, T => [T::MIN as f64, T::MAX as f64]))
    }

    /// Appends some whole steps, on the current thread pool.
    #[allow(clippy::unnecessary_cast)]
    pub fn append<R: Copy + Sync + Into<f64> + bytemuck::Pod>(
        &mut self,
        results: &[R],
        sink: &mut Sink,
    ) -> Result<()> {
        self.not_finite += count(results, |result| !result.into().is_finite());
        if self.adds_imaginary_parts {
            let pairs: Vec<_> = results.par_iter().map(|&result| [result.into() as f32, 0.0]).collect();
            return Ok(sink.append(bytemuck::cast_slice(&pairs))?);
        } else if size_of::<R>() == 4 && [Dtype::F32, Dtype::C64].contains(&self.dtype) {
            return Ok(sink.append(bytemuck::cast_slice(results))?);
        }
        let [low, step] = self.quantisation.map_or([0.0, 1.0], Quantisation::levels);
        let limits = self.limits();
        let stored = |result: R| {
            if limits.is_some() { ((result.into() - low) / step).round_ties_even() } else { result.into() }
        };
        if let Some([least, most]) = limits {
            self.clipped += count(results, |result| stored(result) < least || stored(result) > most);
        }
        // A conversion to an integer clips, and makes 0 of NaN.
        with_dtype!(self.dtype, T => {
            let values: Vec<T> = results.par_iter().map(|&result| stored(result) as T).collect();
            Ok(sink.append(bytemuck::cast_slice(&values))?)
        })
    }
}
