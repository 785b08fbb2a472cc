//! Packing and projection. A *cell* is a value for each slice of the batch, and is one vector.

use std::ops::Range;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::rays::{FRACTION_BITS, ONE, Ray, Rays, View};
use super::{Packing, Sizes};
use crate::device::{Cpu, with_lanes};
use crate::ops::Subset;
use crate::{Array, Result};

/// The lines that a bundle of rays crosses at a time.
const LINES: usize = 16;
/// A bundle is this many columns of up to this many views. They share most of their voxels.
const COLUMNS: usize = 32;
const VIEWS: usize = 8;
pub(super) const MOST_BATCH: usize = 16;

impl Rays {
    #[inline(always)]
    fn at(&self, sizes: Sizes, view: usize, column: usize) -> Ray {
        let View { ray, step, .. } = self.views[view];
        if sizes.is_fan {
            self.table[view * sizes.columns + column]
        } else {
            Ray { start: ray.start + column as i64 * step, ..ray }
        }
    }
}

pub(super) fn pack(
    cpu: &Cpu,
    source: &[f32],
    slices: Range<usize>,
    packing: Packing,
    cells: &mut Array<f32>,
) -> Result<()> {
    let batch = cells.shape()[1];
    let Packing { subset, lines, length, border, pitch, .. } = packing;
    let fill = |(number, cells): (usize, &mut [f32])| {
        cells.fill(0.0);
        let Some(line) = number.checked_sub(border).filter(|&line| line < lines) else { return };
        for (place, slice) in slices.clone().enumerate() {
            let values = &source[slice * packing.slice_pitch + line * packing.line_pitch..][..length];
            cells[border * batch..]
                .chunks_exact_mut(batch)
                .zip(values)
                .for_each(|(cell, &value)| cell[place] = value);
        }
    };
    let all = cells.host_mut()?.par_chunks_mut(pitch * batch).take(lines + 2 * border).enumerate();
    cpu.pool.install(|| all.skip(subset.first).step_by(subset.stride).for_each(fill));
    Ok(())
}

pub(super) fn forward(
    cpu: &Cpu,
    sizes: Sizes,
    rays: &Rays,
    cells: &[f32],
    (rows, subset): (Range<usize>, Subset),
    projections: &mut Array<f32>,
) -> Result<()> {
    let Sizes { columns, batch, .. } = sizes;
    let height = projections.shape()[1];
    let mut frames: Vec<_> = projections
        .host_mut()?
        .chunks_mut(height * columns)
        .enumerate()
        .skip(subset.first)
        .step_by(subset.stride)
        .collect();
    let project = |frames: &mut [(usize, &mut [f32])]| {
        for left in (0..columns).step_by(COLUMNS) {
            let count = COLUMNS.min(columns - left);
            let mut sums = [0.0; VIEWS * COLUMNS * MOST_BATCH];
            let bundle: Vec<_> = frames
                .iter()
                .flat_map(|&(view, _)| (left..left + count).map(move |column| rays.at(sizes, view, column)))
                .collect();
            with_lanes!(cpu.level, batch, trace(sizes, &bundle, cells, &mut sums));
            for (number, (ray, sums)) in bundle.iter().zip(sums.chunks(batch)).enumerate() {
                let values = frames[number / count].1[rows.start * columns + left + number % count..]
                    .iter_mut()
                    .step_by(columns);
                values.zip(&sums[..rows.len()]).for_each(|(value, sum)| *value = sum * ray.length.abs());
            }
        }
    };
    let at_once = (frames.len() / (2 * cpu.threads())).clamp(1, VIEWS);
    cpu.pool.install(|| frames.par_chunks_mut(at_once).for_each(project));
    Ok(())
}

#[inline(always)]
fn trace<S: Simd, V: SimdFloat<S, Element = f32>>(
    simd: S,
    sizes: Sizes,
    bundle: &[Ray],
    cells: &[f32],
    sums: &mut [f32],
) {
    let cell = |number: usize| V::from_slice(simd, &cells[number * V::LEN..][..V::LEN]);
    for first in (0..sizes.height.max(sizes.width)).step_by(LINES) {
        for (ray, sum) in bundle.iter().zip(sums.chunks_exact_mut(V::LEN)) {
            let (lines, length, line_pitch, pitch) = match ray.length > 0.0 {
                true => (sizes.height, sizes.width, sizes.pitch(), 1),
                false => (sizes.width, sizes.height, 1, sizes.pitch()),
            };
            let mut position = ray.start + first as i64 * i64::from(ray.slope);
            let mut levels = V::splat(simd, 0.0);
            let mut rises = V::splat(simd, 0.0);
            if !(-(LINES as i64)..=(length + LINES) as i64).contains(&(position >> FRACTION_BITS)) {
                continue;
            }
            for line in first..lines.min(first + LINES) {
                let before = (position >> FRACTION_BITS) as usize;
                let fraction = (position & (ONE - 1)) as i32 as f32 * (1.0 / ONE as f32);
                if before <= length {
                    let low = cell((line + 1) * line_pitch + before * pitch);
                    let high = cell((line + 1) * line_pitch + (before + 1) * pitch);
                    (levels, rises) = (levels + low, (high - low).mul_add(V::splat(simd, fraction), rises));
                }
                position += i64::from(ray.slope);
            }
            (V::from_slice(simd, sum) + (levels + rises)).store_slice(sum);
        }
    }
}
