//! Small boxes of voxels in the host's memory.

use std::ops::Range;

/// The deviation of the Gaussian that blocks are resampled with, in voxels. Unlike a cubic, it leaves the same noise at every shift.
const BLUR: f64 = 1.0;
/// The voxels on each side that it takes.
pub(super) const REACH: usize = 3;

#[derive(Clone)]
pub(super) struct Block {
    /// `[z, y, x]`.
    pub shape: [usize; 3],
    pub values: Vec<f32>,
}

impl Block {
    pub fn zeros(shape: [usize; 3]) -> Self {
        Self { shape, values: vec![0.0; shape.iter().product()] }
    }

    pub fn slice_length(&self) -> usize {
        self.shape[1] * self.shape[2]
    }

    pub fn slices(&self, range: Range<usize>) -> &[f32] {
        &self.values[range.start * self.slice_length()..range.end * self.slice_length()]
    }

    /// Adds the means of squares of `bin` x `bin` voxels of a `slice` to layer `z`, times a `share`. The first square starts at
    /// `corner`. Beyond the slice, its edge is repeated. A value that is not finite counts as 0.
    pub fn add_binned(
        &mut self,
        z: usize,
        (slice, width): (&[f32], usize),
        corner: [isize; 2],
        bin: usize,
        share: f32,
    ) {
        let [_, rows, columns] = self.shape;
        let within = |start: isize, step: usize, length: usize| {
            (start + step as isize).clamp(0, length as isize - 1) as usize
        };
        let factor = share / (bin * bin) as f32;
        for row in 0..rows * bin {
            let line = &slice[within(corner[0], row, slice.len() / width) * width..][..width];
            let means = &mut self.values[(z * rows + row / bin) * columns..][..columns];
            for (column, mean) in means.iter_mut().enumerate() {
                let square =
                    (column * bin..(column + 1) * bin).map(|step| line[within(corner[1], step, width)]);
                *mean += factor * square.filter(|value| value.is_finite()).sum::<f32>();
            }
        }
    }

    /// A blurred block of this `shape`, whose first voxel is at the place `first` of this one. The edges are repeated.
    pub fn resampled(&self, first: [f64; 3], shape: [usize; 3]) -> Self {
        let along_z = self.resampled_along(0, first[0], shape[0]);
        along_z.resampled_along(1, first[1], shape[1]).resampled_along(2, first[2], shape[2])
    }

    fn resampled_along(&self, axis: usize, first: f64, count: usize) -> Self {
        let whole = first.floor();
        let taps = -(REACH as isize)..=REACH as isize + 1;
        let weights: Vec<_> =
            taps.clone().map(|tap| (-0.5 * ((tap as f64 - (first - whole)) / BLUR).powi(2)).exp()).collect();
        let total: f64 = weights.iter().sum();
        let length = self.shape[axis];
        let inner: usize = self.shape[axis + 1..].iter().product();
        let mut shape = self.shape;
        shape[axis] = count;
        let mut out = Self::zeros(shape);
        for (from, to) in self.values.chunks(length * inner).zip(out.values.chunks_mut(count * inner)) {
            for (tap, weight) in taps.clone().zip(&weights) {
                let weight = (weight / total) as f32;
                for (step, to) in to.chunks_mut(inner).enumerate() {
                    let source =
                        (whole as isize + tap + step as isize).clamp(0, length as isize - 1) as usize;
                    to.iter_mut().zip(&from[source * inner..]).for_each(|(to, from)| *to += weight * from);
                }
            }
        }
        out
    }

    /// The slope along an `axis` at each voxel. It is 0 at the two ends.
    pub fn slopes(&self, axis: usize) -> Self {
        let length = self.shape[axis];
        let inner: usize = self.shape[axis + 1..].iter().product();
        let slope = |at: usize| match at / inner % length {
            place if place == 0 || place + 1 == length => 0.0,
            _ => 0.5 * (self.values[at + inner] - self.values[at - inner]),
        };
        Self { shape: self.shape, values: (0..self.values.len()).map(slope).collect() }
    }
}
