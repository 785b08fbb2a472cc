//! One thread's lines for RustFFT, and their exchange with arrays that keep the slices innermost.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;
use kalpha_fft::Fft;
use num_complex::Complex32;

use super::transpose;

/// Keeps the lines from all falling into the same cache sets.
const GAP: usize = 8;

/// One line for each pair of slices in a batch.
pub(crate) struct Lines {
    values: Vec<Complex32>,
    scratch: Vec<Complex32>,
    length: usize,
    count: usize,
    level: Level,
}

impl Lines {
    pub fn new(level: Level, count: usize, length: usize) -> Self {
        Self {
            values: vec![Complex32::ZERO; count * (length + GAP)],
            scratch: Vec::new(),
            length,
            count,
            level,
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [Complex32]> {
        let length = self.length;
        self.values.chunks_exact_mut(length + GAP).map(move |line| &mut line[..length])
    }

    /// Transforms one line.
    pub fn transform(&mut self, fft: &dyn Fft<f32>, line: usize) -> &mut [Complex32] {
        if self.scratch.len() < fft.get_inplace_scratch_len() {
            self.scratch.resize(fft.get_inplace_scratch_len(), Complex32::ZERO);
        }
        let line = &mut self.values[line * (self.length + GAP)..][..self.length];
        fft.process_with_scratch(line, &mut self.scratch);
        line
    }

    /// Fills the lines from position `first` on with `cells`, each of which has one value for every line.
    pub fn load(&mut self, first: usize, cells: &[f32]) {
        let lines = &mut self.values[first..];
        let shape = [cells.len() / 2 / self.count, self.count];
        transpose(self.level, (cast_slice(cells), self.count), (lines, self.length + GAP), shape);
    }

    /// Copies the lines from position `first` on into every `step`th cell of `cells`.
    pub fn store(&self, first: usize, cells: &mut [f32], step: usize) {
        let lines = &self.values[first..];
        let pitch = step * self.count;
        let shape = [self.count, (cells.len() / 2).div_ceil(pitch)];
        transpose(self.level, (lines, self.length + GAP), (cast_slice_mut(cells), pitch), shape);
    }
}

#[inline(always)]
pub(crate) fn multiply(spectrum: &mut [Complex32], factors: &[Complex32]) {
    for (value, factor) in spectrum.iter_mut().zip(factors) {
        *value *= factor;
    }
}
