//! A *cell* is a value for each slice of the batch, and is one vector.

use std::ops::Range;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::rays::{FRACTION_BITS, ONE, Ray, Rays, View};
use super::{Packing, Purpose, Sizes};
use crate::device::{Cpu, with_lanes};
use crate::ops::{Subset, parts};
use crate::{Array, Result};

/// The side of a tile of voxels, and the lines that a bundle of rays crosses at a time.
const TILE: usize = 16;
/// A bundle is this many columns of up to this many views. They share most of their voxels.
const COLUMNS: usize = 32;
const VIEWS: usize = 8;
const MOST_BATCH: usize = 16;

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
    let (batch, Packing { subset, lines, length, border, pitch, .. }) = (cells.shape()[1], packing);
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
    let (Sizes { columns, batch, .. }, height) = (sizes, projections.shape()[1]);
    let mut frames: Vec<_> = projections
        .host_mut()?
        .chunks_mut(height * columns)
        .enumerate()
        .skip(subset.first)
        .step_by(subset.stride)
        .collect();
    let project = |frames: &mut [(usize, &mut [f32])]| {
        for left in (0..columns).step_by(COLUMNS) {
            let (count, mut sums) = (COLUMNS.min(columns - left), [0.0; VIEWS * COLUMNS * MOST_BATCH]);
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
    for first in (0..sizes.height.max(sizes.width)).step_by(TILE) {
        for (ray, sum) in bundle.iter().zip(sums.chunks_exact_mut(V::LEN)) {
            let (lines, length, line_pitch, pitch) = match ray.length > 0.0 {
                true => (sizes.height, sizes.width, sizes.pitch(), 1),
                false => (sizes.width, sizes.height, 1, sizes.pitch()),
            };
            let (mut position, mut levels, mut rises) =
                (ray.start + first as i64 * i64::from(ray.slope), V::splat(simd, 0.0), V::splat(simd, 0.0));
            if !(-(TILE as i64)..=(length + TILE) as i64).contains(&(position >> FRACTION_BITS)) {
                continue;
            }
            for line in first..lines.min(first + TILE) {
                let (before, fraction) = (
                    (position >> FRACTION_BITS) as usize,
                    (position & (ONE - 1)) as i32 as f32 * (1.0 / ONE as f32),
                );
                if before <= length {
                    let (low, high) = (
                        cell((line + 1) * line_pitch + before * pitch),
                        cell((line + 1) * line_pitch + (before + 1) * pitch),
                    );
                    (levels, rises) = (levels + low, (high - low).mul_add(V::splat(simd, fraction), rises));
                }
                position += i64::from(ray.slope);
            }
            (V::from_slice(simd, sum) + (levels + rises)).store_slice(sum);
        }
    }
}

pub(super) fn backward(
    cpu: &Cpu,
    sizes: Sizes,
    rays: &Rays,
    (cells, purpose): (&[f32], Purpose),
    (slices, subset): (Range<usize>, Subset),
    volume: &mut Array<f32>,
) -> Result<()> {
    let Sizes { height, width, batch, .. } = sizes;
    let images = volume.host_mut()?.chunks_mut(height * width).skip(slices.start).take(slices.len());
    let sum_band = |(band, mut parts): (usize, Vec<&mut [f32]>)| {
        for left in (0..width).step_by(TILE) {
            let (tile, mut sums) =
                (Tile { sizes, rays, purpose, top: band * TILE, left }, [0.0; TILE * TILE * MOST_BATCH]);
            with_lanes!(cpu.level, batch, gather(&tile, subset, cells, &mut sums));
            for (slice, part) in parts.iter_mut().enumerate() {
                for (row, sums) in part.chunks_mut(width).zip(sums.chunks(TILE * batch)) {
                    row[left..]
                        .iter_mut()
                        .zip(sums.chunks(batch))
                        .for_each(|(voxel, sum)| *voxel = sum[slice]);
                }
            }
        }
    };
    cpu.pool.install(|| parts(images, TILE * width).into_par_iter().enumerate().for_each(sum_band));
    Ok(())
}

struct Tile<'a> {
    sizes: Sizes,
    rays: &'a Rays,
    purpose: Purpose,
    top: usize,
    left: usize,
}

/// For each voxel of a tile's row, a cell of one view and its weight. The loops that fill these are vectorised.
#[derive(Default)]
struct Taps {
    columns: [u32; TILE],
    weights: [f32; TILE],
}

/// Adding this leaves a whole number below 2^22 in a float's low bits, which is far quicker than a cast.
const ROUNDER: f32 = (1 << 23) as f32;

#[inline(always)]
fn whole(value: f32) -> u32 {
    (value + ROUNDER).to_bits() & ((1 << 23) - 1)
}

impl Tile<'_> {
    /// The voxels past the slice's edge repeat the last one.
    #[inline(always)]
    fn column(&self, place: usize) -> i32 {
        (self.left as i32 + place as i32).min(self.sizes.width as i32 - 1)
    }

    /// The column at which a voxel is seen, its relative distance, and how many columns its shadow reaches.
    #[inline(always)]
    fn see(&self, view: &View, row: usize, place: usize) -> [f32; 3] {
        let (j, i) = (
            self.column(place) as f32 - (self.sizes.width - 1) as f32 / 2.0,
            row as f32 - (self.sizes.height - 1) as f32 / 2.0,
        );
        let numerator = view.numerator[1] * j + (view.numerator[2] * i + view.numerator[0]);
        if !self.sizes.is_fan {
            return [numerator, 1.0, view.spread[0].abs().max(view.spread[1].abs()) + view.slack];
        }
        let distance = view.denominator[0] * j + (view.denominator[1] * i + 1.0);
        let spread = (view.spread[0] + view.growth * j).abs().max((view.spread[1] + view.growth * i).abs());
        [numerator / distance, distance, spread / (distance * (distance - view.nearness)) + view.slack]
    }

    /// The first column whose ray may reach each voxel, and the one after the last.
    #[inline(always)]
    fn shadows(&self, view: &View, row: usize) -> [[u32; TILE]; 2] {
        let (mut firsts, mut ends, beyond) = ([0; TILE], [0; TILE], self.sizes.columns as f32);
        for place in 0..TILE {
            let [column, _, reach] = self.see(view, row, place);
            firsts[place] = whole((column - reach).ceil().max(0.0).min(beyond));
            ends[place] = whole((column + reach).ceil().max(0.0).min(beyond));
        }
        [firsts, ends]
    }

    #[inline(always)]
    fn weigh(&self, view: usize, row: usize, [firsts, ends]: &[[u32; TILE]; 2], further: u32) -> Taps {
        let (mut taps, View { ray: first_ray, step, .. }) = (Taps::default(), self.rays.views[view]);
        let weight = |place: usize, start: i32, ray: Ray| {
            let (along, across) = if ray.length > 0.0 {
                (row as i32, self.column(place))
            } else {
                (self.column(place), row as i32)
            };
            let distance = ((across + 1) << FRACTION_BITS)
                .wrapping_sub(start)
                .wrapping_sub(ray.slope.wrapping_mul(along));
            let weight = (ONE as i32).wrapping_sub(distance.wrapping_abs()).max(0) as f32
                * (ray.length.abs() * (1.0 / ONE as f32));
            if firsts[place] + further < ends[place] { weight } else { 0.0 }
        };
        taps.columns = firsts.map(|first| (first + further).min(self.sizes.columns as u32 - 1));
        if self.sizes.is_fan {
            let rays = &self.rays.table[view * self.sizes.columns..];
            for place in 0..TILE {
                let ray = rays[taps.columns[place] as usize];
                taps.weights[place] = weight(place, ray.start as i32, ray);
            }
        } else {
            for place in 0..TILE {
                let start = (first_ray.start as i32)
                    .wrapping_add((step as i32).wrapping_mul(taps.columns[place] as i32));
                taps.weights[place] = weight(place, start, first_ray);
            }
        }
        taps
    }

    /// A padded row is periodic, and counts as zero more than half its padding beyond the detector.
    #[inline(always)]
    fn interpolate(&self, view: &View, row: usize, padded: usize) -> [Taps; 2] {
        let (mut taps, margin) =
            ([Taps::default(), Taps::default()], ((padded - self.sizes.columns) / 2) as f32);
        for place in 0..TILE {
            let [column, distance, _] = self.see(view, row, place);
            let within = column.max(-margin).min(padded as f32 - margin - 1.0);
            let (before, scale) =
                (within.floor(), if within == column { 1.0 / (distance * distance) } else { 0.0 });
            for (taps, (bin, share)) in
                taps.iter_mut().zip([(before, before + 1.0 - within), (before + 1.0, within - before)])
            {
                taps.columns[place] = whole(if bin < 0.0 { bin + padded as f32 } else { bin });
                taps.weights[place] = share * scale;
            }
        }
        taps
    }
}

#[inline(always)]
fn gather<S: Simd, V: SimdFloat<S, Element = f32>>(
    simd: S,
    tile: &Tile,
    subset: Subset,
    cells: &[f32],
    sums: &mut [f32],
) {
    let length = if let Purpose::Filtered(padded) = tile.purpose { padded } else { tile.sizes.columns };
    for number in subset.of(tile.sizes.views) {
        let (view, cells) = (&tile.rays.views[number], &cells[number * length * V::LEN..][..length * V::LEN]);
        for (row, sums) in
            (tile.top..tile.sizes.height.min(tile.top + TILE)).zip(sums.chunks_exact_mut(TILE * V::LEN))
        {
            if let Purpose::Filtered(padded) = tile.purpose {
                add::<S, V>(simd, &tile.interpolate(view, row, padded), cells, sums);
                continue;
            }
            let shadows = tile.shadows(view, row);
            let widest = shadows[1].iter().zip(&shadows[0]).map(|(end, first)| end - first).fold(0, u32::max);
            for further in (0..widest).step_by(2) {
                add::<S, V>(
                    simd,
                    &[
                        tile.weigh(number, row, &shadows, further),
                        tile.weigh(number, row, &shadows, further + 1),
                    ],
                    cells,
                    sums,
                );
            }
        }
    }
}

#[inline(always)]
fn add<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, taps: &[Taps; 2], cells: &[f32], sums: &mut [f32]) {
    for (place, sum) in (0..TILE).zip(sums.chunks_exact_mut(V::LEN)) {
        let mut total = V::from_slice(simd, sum);
        for taps in taps {
            let cell = V::from_slice(simd, &cells[taps.columns[place] as usize * V::LEN..][..V::LEN]);
            total = cell.mul_add(V::splat(simd, taps.weights[place]), total);
        }
        total.store_slice(sum);
    }
}
