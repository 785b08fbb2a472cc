//! The way back, a tile of voxels at a time. The geometry of a tile's row is one vector, and so is a cell.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};
use rayon::prelude::*;

use super::cpu::MOST_BATCH;
use super::rays::{FRACTION_BITS, ONE, Rays, View};
use super::{Purpose, Sizes};
use crate::device::{Cpu, with_lanes};
use crate::ops::{Subset, parts};
use crate::{Array, Result};

const TILE: usize = 16;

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
            let tile = Tile { sizes, rays, purpose, top: band * TILE, left };
            let mut sums = [0.0; TILE * TILE * MOST_BATCH];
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

/// A row of a tile in one view.
struct Seen<S: Simd> {
    row: i32x16<S>,
    columns: i32x16<S>,
    /// For each voxel: the detector's column, its relative distance, and how many columns its shadow reaches.
    at: f32x16<S>,
    distance: f32x16<S>,
    reach: f32x16<S>,
}

/// For each voxel of a row, a cell of the view and its weight.
type Taps = ([i32; TILE], [f32; TILE]);

impl Tile<'_> {
    /// The voxels past the slice's edge repeat the last one.
    #[inline(always)]
    fn see<S: Simd>(&self, simd: S, view: &View, row: usize) -> Seen<S> {
        let Sizes { height, width, is_fan, .. } = self.sizes;
        let all = |value: f32| f32x16::splat(simd, value);
        let own =
            (f32x16::from_fn(simd, |place| place as f32) + self.left as f32).min(all((width - 1) as f32));
        let j = own - (width - 1) as f32 / 2.0;
        let i = row as f32 - (height - 1) as f32 / 2.0;
        let row = i32x16::splat(simd, row as i32);
        let columns = own.to_int();
        let at = j.mul_add(view.numerator[1], all(view.numerator[2] * i + view.numerator[0]));
        if !is_fan {
            return Seen {
                row,
                columns,
                at,
                distance: all(1.0),
                reach: all(view.spread[0].abs().max(view.spread[1].abs()) + view.slack),
            };
        }
        let distance = j.mul_add(view.denominator[0], all(view.denominator[1] * i + 1.0));
        let spread = j
            .mul_add(view.growth, all(view.spread[0]))
            .abs()
            .max(all((view.spread[1] + view.growth * i).abs()));
        Seen {
            row,
            columns,
            at: at / distance,
            distance,
            reach: spread / (distance * (distance - view.nearness)) + view.slack,
        }
    }

    /// The rays of some columns of a view. Those from `ends` on weigh nothing.
    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, view: usize, seen: &Seen<S>, bins: f32x16<S>, ends: f32x16<S>) -> Taps {
        let View { ray, step, .. } = self.rays.views[view];
        let zeros = f32x16::splat(simd, 0.0);
        let within: i32x16<S> = bins.min(f32x16::splat(simd, (self.sizes.columns - 1) as f32)).to_int();
        let (starts, slopes, lengths) = if self.sizes.is_fan {
            let mut starts = [0; TILE];
            let mut slopes = [0; TILE];
            let mut lengths = [0.0; TILE];
            for (place, bin) in within.to_array().into_iter().enumerate() {
                let ray = self.rays.table[view * self.sizes.columns + bin as usize];
                (starts[place], slopes[place], lengths[place]) = (ray.start as i32, ray.slope, ray.length);
            }
            (
                i32x16::load_array_ref(simd, &starts),
                i32x16::load_array_ref(simd, &slopes),
                f32x16::load_array_ref(simd, &lengths),
            )
        } else {
            (
                within * step as i32 + ray.start as i32,
                i32x16::splat(simd, ray.slope),
                f32x16::splat(simd, ray.length),
            )
        };
        let is_steep = lengths.simd_gt(zeros);
        let along = is_steep.select(seen.row, seen.columns);
        let across = is_steep.select(seen.columns, seen.row);
        let distances: f32x16<S> = (((across + 1) << FRACTION_BITS) - starts - slopes * along).to_float();
        let weights = distances.abs().mul_add(-1.0 / ONE as f32, zeros + 1.0).max(zeros) * lengths.abs();
        (within.to_array(), bins.simd_lt(ends).select(weights, zeros).to_array())
    }

    /// A padded row is periodic, and counts as zero more than half its padding beyond the detector.
    #[inline(always)]
    fn interpolate<S: Simd>(&self, simd: S, seen: &Seen<S>, padded: usize) -> [Taps; 2] {
        let margin = ((padded - self.sizes.columns) / 2) as f32;
        let zeros = f32x16::splat(simd, 0.0);
        let within = seen.at.max(zeros - margin).min(zeros + (padded as f32 - margin - 1.0));
        let before = within.floor();
        let scale = within.simd_eq(seen.at).select((zeros + 1.0) / (seen.distance * seen.distance), zeros);
        let after = before + 1.0;
        let first = before.simd_lt(zeros).select(before + padded as f32, before).to_int::<i32x16<S>>();
        let second = after.simd_lt(zeros).select(after + padded as f32, after).to_int::<i32x16<S>>();
        [
            (first.to_array(), ((after - within) * scale).to_array()),
            (second.to_array(), ((within - before) * scale).to_array()),
        ]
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
    let zeros = f32x16::splat(simd, 0.0);
    let beyond = f32x16::splat(simd, tile.sizes.columns as f32);
    for view in subset.of(tile.sizes.views) {
        let cells = &cells[view * length * V::LEN..][..length * V::LEN];
        for (row, sums) in
            (tile.top..tile.sizes.height.min(tile.top + TILE)).zip(sums.chunks_exact_mut(TILE * V::LEN))
        {
            let seen = tile.see(simd, &tile.rays.views[view], row);
            if let Purpose::Filtered(padded) = tile.purpose {
                add::<S, V>(simd, &tile.interpolate(simd, &seen, padded), cells, sums);
                continue;
            }
            let mut bins = (seen.at - seen.reach).ceil().max(zeros);
            let ends = (seen.at + seen.reach).min(beyond);
            while bins.simd_lt(ends).any_true() {
                let taps = [
                    tile.weigh(simd, view, &seen, bins, ends),
                    tile.weigh(simd, view, &seen, bins + 1.0, ends),
                ];
                add::<S, V>(simd, &taps, cells, sums);
                bins += 2.0;
            }
        }
    }
}

#[inline(always)]
fn add<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, taps: &[Taps; 2], cells: &[f32], sums: &mut [f32]) {
    for (place, sum) in (0..TILE).zip(sums.chunks_exact_mut(V::LEN)) {
        let mut total = V::from_slice(simd, sum);
        for (bins, weights) in taps {
            let first = bins[place] as u32 as usize * V::LEN;
            total = V::from_slice(simd, &cells[first..first + V::LEN])
                .mul_add(V::splat(simd, weights[place]), total);
        }
        total.store_slice(sum);
    }
}
