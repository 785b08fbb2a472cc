//! Making the chunks of a coarser level from those of a finer one.

use crate::{Dtype, with_dtype};

/// The values of one chunk, in memory that is aligned for their type.
pub(super) struct Chunk {
    pub shape: [usize; 3],
    dtype: Dtype,
    words: Vec<u64>,
    /// How many bytes of `words` the values take.
    length: usize,
}

impl Chunk {
    pub fn zeroed(shape: [usize; 3], dtype: Dtype) -> Self {
        let length = shape.iter().product::<usize>() * dtype.size();
        Self { shape, dtype, words: vec![0; length.div_ceil(8)], length }
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.length]
    }
}

/// Averages the `filled` part of `fine` in blocks of two voxels a side, or of one at an odd end. The means go into
/// `coarse`, from the voxel `origin` on.
#[allow(clippy::unnecessary_cast)]
pub(super) fn halve(fine: &Chunk, filled: [usize; 3], coarse: &mut Chunk, origin: [usize; 3]) {
    let [depth, height, width] = filled;
    let [_, fine_height, fine_width] = fine.shape;
    let [_, coarse_height, coarse_width] = coarse.shape;
    let is_integer = fine.dtype.family() != 'f';
    with_dtype!(fine.dtype, T => {
        let fine = bytemuck::cast_slice::<u8, T>(fine.bytes());
        let coarse = bytemuck::cast_slice_mut::<u8, T>(coarse.bytes_mut());
        for z in 0..depth.div_ceil(2) {
            for y in 0..height.div_ceil(2) {
                let rows = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[behind, below]| {
                    let fine_z = (2 * z + behind).min(depth - 1);
                    let fine_y = (2 * y + below).min(height - 1);
                    &fine[(fine_z * fine_height + fine_y) * fine_width..][..width]
                });
                let first = ((origin[0] + z) * coarse_height + origin[1] + y) * coarse_width + origin[2];
                for (x, out) in coarse[first..][..width.div_ceil(2)].iter_mut().enumerate() {
                    let left = 2 * x;
                    let right = (left + 1).min(width - 1);
                    let mean = rows.iter().map(|row| row[left] as f64 + row[right] as f64).sum::<f64>() / 8.0;
                    *out = if is_integer { mean.round_ties_even() } else { mean } as T;
                }
            }
        }
    })
}
