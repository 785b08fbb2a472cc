//! Both directions walk the rays. In the transpose a task owns some slices, and walks what crosses them.

use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::Views;
use crate::ops::volumetric::rig::{Packed, Rig, half};
use crate::{Array, Result};

/// Some slices, along x, y and z.
#[derive(Clone, Copy)]
struct Block {
    firsts: [f32; 3],
    counts: [usize; 3],
    strides: [usize; 3],
    middle: [f32; 3],
    aspects: [f32; 3],
}

impl Block {
    fn new(rig: &Rig, slices: &Range<usize>) -> Self {
        let [depth, height, width] = rig.shape;
        Self {
            firsts: [0.0, 0.0, slices.start as f32],
            counts: [width, height, slices.len()],
            strides: [1, width, height * width],
            middle: [width, height, depth].map(|side| half(side) as f32),
            aspects: rig.aspects.as_vec3().to_array(),
        }
    }

    /// The length of a ray from one plane to the next.
    #[inline(always)]
    fn step_length(&self, direction: [f32; 3]) -> f32 {
        let [x, y, z] = direction.map(f32::abs);
        (x * x + (y * self.aspects[1]).powi(2) + (z * self.aspects[2]).powi(2)).sqrt() / x.max(y).max(z)
    }

    /// Gives each voxel that a ray touches, with its weight.
    #[inline(always)]
    fn walk(&self, [point, direction]: [[f32; 3]; 2], mut visit: impl FnMut(usize, f32)) {
        let [x, y, z] = direction.map(f32::abs);
        let [lead, one, other] = if z > x.max(y) {
            [2, 1, 0]
        } else if x > y {
            [0, 1, 2]
        } else {
            [1, 0, 2]
        };
        let (mut first, mut end) = (self.firsts[lead], self.firsts[lead] + self.counts[lead] as f32);
        // Each place is a slope times the plane's number, plus a start. No block changes them.
        let lines = [one, other].map(|axis| {
            let slope = direction[axis] / direction[lead];
            let start = point[axis] + self.middle[axis] - slope * (point[lead] + self.middle[lead]);
            let [low, high] = [-1.01, self.counts[axis] as f32 + 0.01]
                .map(|edge| (edge + self.firsts[axis] - start) / slope);
            (first, end) = (first.max(low.min(high).floor()), end.min(low.max(high).ceil() + 1.0));
            (slope, start, self.firsts[axis])
        });
        let ([along, down], [wide, high]) =
            ([one, other].map(|axis| self.strides[axis]), [one, other].map(|axis| self.counts[axis]));
        for plane in first as u32..end as u32 {
            let [(column, right), (row, lower)] = lines.map(|(slope, start, first)| {
                let place = slope * plane as f32 + start;
                ((place.floor() - first) as i32 as usize, place - place.floor())
            });
            let at = (plane as usize - self.firsts[lead] as usize) * self.strides[lead];
            for (row, share) in [(row, 1.0 - lower), (row.wrapping_add(1), lower)] {
                for (column, weight) in [(column, 1.0 - right), (column.wrapping_add(1), right)] {
                    if row < high && column < wide {
                        visit(at + row * down + column * along, share * weight);
                    }
                }
            }
        }
    }
}

fn ray(rig: &Rig, pose: &Packed, [row, column]: [usize; 2]) -> [[f32; 3]; 2] {
    pose.ray((column as f64 - half(rig.detector[1])) as f32, (row as f64 - half(rig.detector[0])) as f32)
}

pub(super) fn forward(
    (rig, poses): (&Rig, &[Packed]),
    (volume, slices): (&Array<f32>, Range<usize>),
    (projections, views): (&mut Array<f32>, &Views),
    is_added: bool,
) -> Result<()> {
    let (cpu, voxels, block, [rows, columns]) =
        (volume.device().cpu(), volume.host()?, Block::new(rig, &slices), rig.detector);
    let trace_row = |(number, pixels): (usize, &mut [f32])| {
        let view = views.held.start + number / rows;
        if views.subset.contains(view) {
            dispatch!(cpu.level, _ => for (column, pixel) in pixels.iter_mut().enumerate() {
                let (ray, mut sum) = (ray(rig, &poses[view], [number % rows, column]), 0.0);
                block.walk(ray, #[inline(always)] |at, weight| sum += weight * voxels[at]);
                *pixel = sum * block.step_length(ray[1]) + if is_added { *pixel } else { 0.0 };
            });
        }
    };
    let lines = projections.host_mut()?.par_chunks_mut(columns).take(views.held.len() * rows);
    cpu.pool.install(|| lines.enumerate().for_each(trace_row));
    Ok(())
}

pub(super) fn adjoint(
    (rig, poses): (&Rig, &[Packed]),
    (projections, views): (&Array<f32>, &Views),
    (volume, slices): (&mut Array<f32>, Range<usize>),
    is_added: bool,
) -> Result<()> {
    let (cpu, pixels, [rows, columns]) = (projections.device().cpu(), projections.host()?, rig.detector);
    let (area, depth) = (rig.shape[1] * rig.shape[2], slices.len().div_ceil(2 * cpu.threads()));
    let fill_block = |(number, voxels): (usize, &mut [f32])| {
        let first = slices.start + number * depth;
        let (block, own) = (
            Block::new(rig, &(first..first + voxels.len() / area)),
            first as isize..(first + voxels.len() / area) as isize,
        );
        if !is_added {
            voxels.fill(0.0);
        }
        for view in views.traced().of(views.held.end) {
            let seen = rig.rows(view..view + 1, &own);
            for row in seen.start.max(0) as usize..seen.end.clamp(0, rows as isize) as usize {
                let line = &pixels[((view - views.held.start) * rows + row) * columns..][..columns];
                dispatch!(cpu.level, _ => for (column, pixel) in line.iter().enumerate() {
                    let ray = ray(rig, &poses[view], [row, column]);
                    let value = pixel * block.step_length(ray[1]);
                    block.walk(ray, #[inline(always)] |at, weight| voxels[at] += weight * value);
                });
            }
        }
    };
    let blocks = volume.host_mut()?[..slices.len() * area].par_chunks_mut(depth * area);
    cpu.pool.install(|| blocks.enumerate().for_each(fill_block));
    Ok(())
}
