//! Arrays of 16-bit floats, which are given as 32-bit ones.

use std::ops::Range;

use super::{Decoder, Found, RowCost};
use crate::dtype::{widen_float16, with_aligned};
use crate::{Dtype, Result};

/// Widens what another decoder gives as two bytes a value.
pub(super) struct Float16<D>(D);

impl<D: Decoder + 'static> Float16<D> {
    pub fn found(shape: Vec<usize>, stored: D) -> Found {
        Found::new(shape, Dtype::F32, Self(stored))
    }
}

fn widened(out: &mut [u8], read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
    with_aligned(out.len() / 2, |stored| read(stored).map(|()| widen_float16(stored, out)))
}

impl<D: Decoder> Decoder for Float16<D> {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        widened(out, |stored| self.0.read(steps, stored))
    }

    fn read_rows(
        &self,
        shape: &[usize],
        steps: Range<usize>,
        rows: Range<usize>,
        out: &mut [u8],
    ) -> Result<()> {
        widened(out, |stored| self.0.read_rows(shape, steps, rows, stored))
    }

    fn row_cost(&self) -> RowCost {
        self.0.row_cost()
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        self.0.chunk()
    }

    fn decodes_whole_chunks(&self) -> bool {
        self.0.decodes_whole_chunks()
    }

    fn fill(&self) -> Option<f64> {
        self.0.fill()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }
}
