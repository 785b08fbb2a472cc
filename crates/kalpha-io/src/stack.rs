//! The views of a scan in a plain array file, read in slabs of rows.

use std::ops::Range;

use rayon::prelude::*;

use crate::dtype::with_aligned;
use crate::{Dtype, Error, Result, Source};

/// Views as `[view, row, column]`, whichever way they are stored. They are read as floats, on the current thread pool.
pub struct Stack {
    /// The file.
    pub source: Source,
    shape: [usize; 3],
    has_rows_first: bool,
}

impl Stack {
    /// With `has_rows_first`, the array is `[row, view, column]` or one `[view, column]`.
    pub fn new(source: Source, has_rows_first: bool) -> Result<Self> {
        let refuse = |problem: &str| {
            Err(Error::Input(format!("{} has the shape {:?}{problem}", source.name(), source.shape())))
        };
        let shape = match (source.shape(), has_rows_first) {
            (shape, _) if shape.contains(&0) => return refuse(", and so is empty"),
            _ if source.dtype().is_complex() => return refuse(" and complex values, but views must be real"),
            (&[views, rows, columns], false) | (&[rows, views, columns], true) => [views, rows, columns],
            (&[views, columns], true) => [views, 1, columns],
            ([_, _], false) => return refuse(". If it is one sinogram, [view, column], add --sinograms"),
            _ => return refuse(", not [view, row, column]"),
        };
        Ok(Self { source, shape, has_rows_first })
    }

    /// The numbers of views, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// About the most memory that `threads` threads take for themselves while they read `rows` rows.
    pub fn reading_bytes(&self, rows: usize, threads: usize) -> f64 {
        let [views, height, columns] = self.shape.map(|length| length as f64);
        let chunk =
            self.source.chunk().map_or(0.0, |chunk| chunk.iter().map(|&length| length as f64).product());
        let whole_view = if self.has_rows_first { 0.0 } else { height * columns };
        (2.0 * views * rows as f64 * columns + 2.0 * (whole_view + chunk * threads as f64))
            * self.source.dtype().size().max(4) as f64
    }

    /// Reads `rows` of every view into `out`, as `[view, row, column]`.
    pub fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let ([views, _, columns], line) = (self.shape, 4 * self.shape[2]);
        if self.source.shape().len() == 2 {
            return self.source.read(0..views, Dtype::F32, out);
        } else if !self.has_rows_first {
            return self.source.read_rows(rows, Dtype::F32, out);
        }
        with_aligned(views * rows.len() * columns * 4, |sinograms| {
            self.source.read(rows.clone(), Dtype::F32, sinograms)?;
            out.par_chunks_mut(line).enumerate().for_each(|(number, out)| {
                out.copy_from_slice(
                    &sinograms[(number % rows.len() * views + number / rows.len()) * line..][..line],
                );
            });
            Ok(())
        })
    }
}
