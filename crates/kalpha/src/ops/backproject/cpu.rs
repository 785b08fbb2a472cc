//! A task sums a block of voxels. For a few views at a time it copies the bins under the block, and then goes
//! through the block in tiles whose bins stay in the first-level cache. A *cell* is a value for each slice.

use std::sync::{Mutex, PoisonError};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};
use rayon::prelude::*;

use crate::device::{Cpu, with_lanes};
use crate::ops::{Dimensions, SHORTEST_ROW, parts};

const BLOCK: usize = 64;
const TILE: usize = 16;
/// Views that are summed in registers. Their geometry is computed as one vector.
const VIEWS: usize = 16;
/// More than a block's diagonal, and odd so that the views fall into different cache sets.
const BINS: usize = 95;
/// Indices are masked to this, which lets the compiler drop their bounds checks.
const WINDOW_CELLS: usize = (VIEWS * BINS).next_power_of_two();
pub(super) const SCRATCH_CELLS: usize = BLOCK * BLOCK + WINDOW_CELLS + 1;
const _: () = assert!(BINS <= SHORTEST_ROW);

pub(super) struct Backprojector {
    pub slopes: Vec<[f32; 2]>,
    pub center: f64,
}

/// Where a few views see a block: voxel `[i, j]` is at `first + j along_j + i along_i` in its view's window.
#[derive(Default)]
struct Rays {
    first: [f32; VIEWS],
    along_j: [f32; VIEWS],
    along_i: [f32; VIEWS],
}

/// A cache line, which keeps cells from straddling two.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; 16]);

impl Backprojector {
    pub fn run(&self, cpu: &Cpu, dimensions: Dimensions, filtered: &[f32], images: &mut [f32]) {
        let Dimensions { size, batch, .. } = dimensions;
        let bands: Vec<_> =
            parts(images.chunks_mut(size * size), BLOCK * size).into_iter().map(Mutex::new).collect();
        let sum_block = |scratch: &mut Vec<CacheLine>, block: usize| {
            let top = block / bands.len() * BLOCK;
            let left = block % bands.len() * BLOCK;
            let (sums, window) =
                bytemuck::cast_slice_mut::<_, f32>(scratch).split_at_mut(BLOCK * BLOCK * batch);
            let extent = [top, left].map(|start| BLOCK.min(size - start));
            sums.fill(0.0);
            for (slopes, rows) in
                self.slopes.chunks(VIEWS).zip(filtered.chunks(VIEWS * dimensions.padded * batch))
            {
                let rays = self.stage(dimensions, [top, left], slopes, rows, window);
                with_lanes!(cpu.level, batch, accumulate(&rays, window, extent, sums));
            }
            let mut band = bands[top / BLOCK].lock().unwrap_or_else(PoisonError::into_inner);
            for (slice, part) in band.iter_mut().enumerate() {
                for (row, cells) in part.chunks_mut(size).zip(sums.chunks(BLOCK * batch)) {
                    row[left..]
                        .iter_mut()
                        .zip(cells.chunks(batch))
                        .for_each(|(voxel, cell)| *voxel = cell[slice]);
                }
            }
        };
        let scratch = || vec![CacheLine([0.0; 16]); (SCRATCH_CELLS * batch).div_ceil(16)];
        cpu.pool.install(|| (0..bands.len().pow(2)).into_par_iter().for_each_init(scratch, sum_block));
    }

    /// Copies the bins under a block into `window`, with zeros for the views that a last group lacks.
    fn stage(
        &self,
        Dimensions { padded, size, batch, .. }: Dimensions,
        corner: [usize; 2],
        slopes: &[[f32; 2]],
        rows: &[f32],
        window: &mut [f32],
    ) -> Rays {
        let [i, j] = corner.map(|start| start as f64 - (size - 1) as f64 / 2.0);
        let mut rays = Rays::default();
        for (view, (&[along_j, along_i], row)) in slopes.iter().zip(rows.chunks(padded * batch)).enumerate() {
            let column = self.center + j * f64::from(along_j) + i * f64::from(along_i);
            let lowest = column + f64::from(along_j.min(0.0) + along_i.min(0.0)) * (BLOCK - 1) as f64;
            // One bin to spare, against rounding.
            let first_bin = lowest.floor() - 1.0;
            let start = first_bin.rem_euclid(padded as f64) as usize;
            let bins = &mut window[view * BINS * batch..][..BINS * batch];
            let (before_wrap, after_wrap) = bins.split_at_mut(BINS.min(padded - start) * batch);
            before_wrap.copy_from_slice(&row[start * batch..][..before_wrap.len()]);
            after_wrap.copy_from_slice(&row[..after_wrap.len()]);
            (rays.first[view], rays.along_j[view], rays.along_i[view]) =
                ((column - first_bin) as f32, along_j, along_i);
        }
        window[slopes.len() * BINS * batch..VIEWS * BINS * batch].fill(0.0);
        rays
    }
}

#[inline(always)]
fn accumulate<S: Simd, V: SimdFloat<S, Element = f32>>(
    simd: S,
    rays: &Rays,
    window: &[f32],
    [height, width]: [usize; 2],
    sums: &mut [f32],
) {
    let window = &window[..(WINDOW_CELLS + 1) * V::LEN];
    let [first, along_j, along_i] =
        [&rays.first, &rays.along_j, &rays.along_i].map(|v| f32x16::load_array_ref(simd, v));
    let own_window = f32x16::from_fn(simd, |view| (view * BINS) as f32);
    let mut offsets = [[0u32; VIEWS]; TILE];
    let mut weights = [[0f32; VIEWS]; TILE];
    for left in (0..width).step_by(TILE) {
        for i in 0..height {
            let row = along_i.mul_add(i as f32, first);
            for j in 0..TILE {
                let column = along_j.mul_add((left + j) as f32, row);
                let bin = column.floor();
                (column - bin).store_array(&mut weights[j]);
                ((bin + own_window) * V::LEN as f32).to_int::<u32x16<S>>().store_array(&mut offsets[j]);
            }
            let cells = sums[(i * BLOCK + left) * V::LEN..][..TILE * V::LEN].chunks_exact_mut(2 * V::LEN);
            // Two voxels with two sums each hide the latency of an addition.
            for ((cells, offsets), weights) in
                cells.zip(offsets.as_chunks::<2>().0).zip(weights.as_chunks::<2>().0)
            {
                let (one, other) = cells.split_at_mut(V::LEN);
                let mut levels = [V::from_slice(simd, one), V::from_slice(simd, other)];
                let mut rises = [V::splat(simd, 0.0); 2];
                for view in 0..VIEWS {
                    for voxel in 0..2 {
                        let at = offsets[voxel][view] as usize & ((WINDOW_CELLS - 1) * V::LEN);
                        let low = V::from_slice(simd, &window[at..at + V::LEN]);
                        let high = V::from_slice(simd, &window[at + V::LEN..at + 2 * V::LEN]);
                        levels[voxel] += low;
                        rises[voxel] =
                            (high - low).mul_add(V::splat(simd, weights[voxel][view]), rises[voxel]);
                    }
                }
                (levels[0] + rises[0]).store_slice(one);
                (levels[1] + rises[1]).store_slice(other);
            }
        }
    }
}
