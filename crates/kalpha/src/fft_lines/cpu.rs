//! One thread's lines for RustFFT, and their exchange with arrays that keep the slices innermost.

use num_complex::Complex32;
use rustfft::Fft;

/// Keeps the lines from all falling into the same cache sets.
const GAP: usize = 8;

/// One line for each pair of slices in a batch.
pub(crate) struct Lines {
    values: Vec<Complex32>,
    scratch: Vec<Complex32>,
    length: usize,
    count: usize,
}

impl Lines {
    pub fn new(count: usize, length: usize) -> Self {
        Self { values: vec![Complex32::ZERO; count * (length + GAP)], scratch: Vec::new(), length, count }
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
        let (lines, pitch) = (&mut self.values[first..], self.length + GAP);
        match self.count {
            2 => load::<2>(lines, pitch, bytemuck::cast_slice(cells)),
            4 => load::<4>(lines, pitch, bytemuck::cast_slice(cells)),
            _ => load::<8>(lines, pitch, bytemuck::cast_slice(cells)),
        }
    }

    /// Copies the lines from position `first` on into every `step`th cell of `cells`.
    pub fn store(&self, first: usize, cells: &mut [f32], step: usize) {
        let (lines, pitch) = (&self.values[first..], self.length + GAP);
        match self.count {
            2 => store::<2>(lines, pitch, bytemuck::cast_slice_mut(cells), step),
            4 => store::<4>(lines, pitch, bytemuck::cast_slice_mut(cells), step),
            _ => store::<8>(lines, pitch, bytemuck::cast_slice_mut(cells), step),
        }
    }
}

fn load<const COUNT: usize>(lines: &mut [Complex32], pitch: usize, cells: &[[Complex32; COUNT]]) {
    let mut lines = lines.chunks_mut(pitch).map(|line| &mut line[..cells.len()]);
    let mut lines: [&mut [Complex32]; COUNT] = std::array::from_fn(|_| lines.next().unwrap_or_default());
    for (position, cell) in cells.iter().enumerate() {
        for (line, value) in lines.iter_mut().zip(cell) {
            line[position] = *value;
        }
    }
}

fn store<const COUNT: usize>(
    lines: &[Complex32],
    pitch: usize,
    cells: &mut [[Complex32; COUNT]],
    step: usize,
) {
    let count = cells.len().div_ceil(step);
    let lines: [&[Complex32]; COUNT] = std::array::from_fn(|line| &lines[line * pitch..][..count]);
    for position in 0..count {
        cells[position * step] = std::array::from_fn(|line| lines[line][position]);
    }
}
