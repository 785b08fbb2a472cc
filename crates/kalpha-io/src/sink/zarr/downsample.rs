//! Making the values of a coarser level from those of a finer one.

use rayon::prelude::*;

use crate::{Dtype, with_dtype};

/// The values of a box of voxels, in memory that is aligned for their type.
pub(super) struct Block {
    pub shape: [usize; 3],
    words: Vec<u64>,
    /// How many bytes of `words` the values take.
    length: usize,
}

impl Block {
    pub fn zeroed(shape: [usize; 3], dtype: Dtype) -> Self {
        let length = shape.iter().product::<usize>() * dtype.size();
        Self { shape, words: vec![0; length.div_ceil(8)], length }
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.length]
    }
}

/// The part of an array that is averaged.
pub(super) struct Fine<'a> {
    /// The array's values, aligned for their type.
    pub bytes: &'a [u8],
    pub dtype: Dtype,
    /// The array's height and width.
    pub image: [usize; 2],
    /// The part's shape. It starts with the array's first voxel.
    pub filled: [usize; 3],
}

/// Averages `fine` in blocks of two voxels a side, or of one at an odd end. The means go into `coarse`, from the voxel
/// `origin` on. It works on the current thread pool.
#[allow(clippy::unnecessary_cast)]
pub(super) fn halve(fine: &Fine, coarse: &mut Block, origin: [usize; 3]) {
    let [depth, height, width] = fine.filled;
    let [fine_height, fine_width] = fine.image;
    let [_, coarse_height, coarse_width] = coarse.shape;
    let is_integer = fine.dtype.family() != 'f';
    with_dtype!(fine.dtype, T => {
        let values = bytemuck::cast_slice::<u8, T>(fine.bytes);
        let of_sum = |sum: f64| {
            let mean = sum / 8.0;
            (if is_integer { (mean + ROUNDER.copysign(mean)) - ROUNDER.copysign(mean) } else { mean }) as T
        };
        let fill_line = |(number, line): (usize, &mut [T])| {
            let z = (number / coarse_height).wrapping_sub(origin[0]);
            let y = (number % coarse_height).wrapping_sub(origin[1]);
            if z >= depth.div_ceil(2) || y >= height.div_ceil(2) {
                return;
            }
            let rows = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[behind, below]| {
                let fine_z = (2 * z + behind).min(depth - 1);
                let fine_y = (2 * y + below).min(height - 1);
                &values[(fine_z * fine_height + fine_y) * fine_width..][..width]
            });
            let line = &mut line[origin[2]..][..width.div_ceil(2)];
            let pair = |&[left, right]: &[T; 2]| left as f64 + right as f64;
            let [a, b, c, d] = rows.map(|row| row.as_chunks::<2>().0);
            for (out, (((a, b), c), d)) in line.iter_mut().zip(a.iter().zip(b).zip(c).zip(d)) {
                *out = of_sum(pair(a) + pair(b) + pair(c) + pair(d));
            }
            if width % 2 == 1 {
                line[width / 2] = of_sum(rows.iter().map(|row| 2.0 * row[width - 1] as f64).sum());
            }
        };
        let lines = bytemuck::cast_slice_mut::<u8, T>(coarse.bytes_mut()).par_chunks_mut(coarse_width);
        lines.enumerate().with_min_len(16).for_each(fill_line);
    })
}

/// Adding this and taking it away again rounds to the nearest even integer. Unlike the library's function, that is
/// vectorised on every processor.
const ROUNDER: f64 = (1u64 << 52) as f64;
