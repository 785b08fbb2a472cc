//! A task owns some lines of voxels along x in all slices, and sums them with z innermost.

use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::ops::volumetric::gather::Frames;
use crate::ops::volumetric::rig::{Packed, Rig, half};
use crate::ops::{cut, parts};
use crate::{Array, Result};

/// The side of a tile, whose shadow stays in the first-level cache.
const SIDE: usize = 8;

const LANES: usize = 16;
/// Its sum with a whole number has that in its low bits.
const WHOLE: f32 = 8_388_608.0;

/// One view of the band.
struct Frame<'a> {
    values: &'a [f32],
    pitch: usize,
    /// The band's rows, and those to which others are moved, all from its first.
    rows: i32,
    repeated: [i32; 2],
    /// What turns a column or row from the detector's middle into one of the band.
    origin: [f32; 2],
}

pub(super) fn backproject(
    (rig, poses): (&Rig, &[Packed]),
    frames: &Frames,
    (volume, slices): (&mut Array<f32>, Range<usize>),
    is_added: bool,
) -> Result<()> {
    let (cpu, band, stored, [_, height, width]) =
        (frames.values.device().cpu(), frames.values.host()?, frames.values.shape(), rig.shape);
    let (middle, first, is_upright) =
        (rig.shape.map(|side| half(side) as f32), frames.rows.start as i32, rig.is_upright());
    let frame = |values| Frame {
        values,
        pitch: stored[2],
        rows: frames.rows.len() as i32,
        repeated: frames
            .repeated
            .as_ref()
            .map_or([i32::MIN, i32::MAX], |rows| [rows.start as i32 - first, rows.end as i32 - 1 - first]),
        origin: [
            half(rig.detector[1]) as f32 - frames.first_column as f32,
            half(rig.detector[0]) as f32 - first as f32,
        ],
    };
    let heights: Vec<_> = slices.clone().map(|slice| slice as f32 - middle[0]).collect();
    let strips = parts(volume.host_mut()?.chunks_mut(height * width).take(slices.len()), SIDE * width);
    let fill_strip = |(number, mut strip): (usize, Vec<&mut [f32]>)| {
        let (mut sums, mut line) = (vec![0.0; SIDE * SIDE * heights.len()], Vec::new());
        for columns in cut(0..width, SIDE) {
            let places: Vec<_> =
                (0..strip[0].len() / width).flat_map(|i| columns.clone().map(move |j| [i, j])).collect();
            sums.fill(0.0);
            for (pose, frame) in poses.iter().zip(band.chunks(stored[1] * stored[2]).map(frame)) {
                dispatch!(cpu.level, _ => for (&[i, j], sums) in places.iter().zip(sums.chunks_mut(heights.len())) {
                    let (x, y) = (j as f32 - middle[2], (number * SIDE + i) as f32 - middle[1]);
                    let seen = pose.matrix.map(|of| [of[0] * x + of[1] * y + of[3], of[2]]);
                    if is_upright { frame.add_upright(seen, &heights, sums, &mut line) } else { frame.add(seen, &heights, sums) }
                });
            }
            for (&[i, j], sums) in places.iter().zip(sums.chunks(heights.len())) {
                for (slice, sum) in strip.iter_mut().zip(sums) {
                    slice[i * width + j] = sum + if is_added { slice[i * width + j] } else { 0.0 };
                }
            }
        }
    };
    cpu.pool.install(|| strips.into_par_iter().enumerate().for_each(fill_strip));
    Ok(())
}

/// The pixel before a place, and the way from it. Adding the origin last keeps that the same in every band.
#[inline(always)]
fn split(place: f32, origin: f32) -> (i32, f32) {
    let pixel = (place + origin).floor();
    (pixel as i32, place - (pixel - origin))
}

impl Frame<'_> {
    #[inline(always)]
    fn column(&self, column: i32) -> &[f32] {
        let start = usize::try_from(column).map_or(usize::MAX, |column| column * self.pitch);
        self.values.get(start..).and_then(|rest| rest.get(..self.rows as usize)).unwrap_or_default()
    }

    #[inline(always)]
    fn between(&self, [one, next]: [&[f32]; 2], share: f32, row: i32) -> f32 {
        let row = row.clamp(self.repeated[0], self.repeated[1]) as usize;
        one.get(row).map_or(0.0, |value| (1.0 - share) * value)
            + next.get(row).map_or(0.0, |value| share * value)
    }

    /// `seen` has the column, row and depth of a vertical line, each at z = 0 and for a step along it.
    #[inline(always)]
    fn add(&self, seen: [[f32; 2]; 3], heights: &[f32], sums: &mut [f32]) {
        for (sum, z) in sums.iter_mut().zip(heights) {
            let [column, row, depth] = seen.map(|[start, step]| start + step * z);
            let ((column, right), (row, lower)) =
                (split(column / depth, self.origin[0]), split(row / depth, self.origin[1]));
            let columns = [self.column(column), self.column(column + 1)];
            let [above, below] = [row, row + 1].map(|row| self.between(columns, right, row));
            *sum += (above + lower * (below - above)) / (depth * depth);
        }
    }

    /// The same where the column and the depth do not change, so that columns are mixed once, into `line`.
    #[inline(always)]
    fn add_upright(
        &self,
        [[column, _], row, [depth, _]]: [[f32; 2]; 3],
        heights: &[f32],
        sums: &mut [f32],
        line: &mut Vec<f32>,
    ) {
        let (scale, (column, right)) = (1.0 / depth, split(column / depth, self.origin[0]));
        let (columns, [start, step]) =
            ([self.column(column), self.column(column + 1)], row.map(|term| term * scale));
        let ends =
            [heights[0], heights[heights.len() - 1]].map(|z| split(start + step * z, self.origin[1]).0);
        let rows = ends[0].min(ends[1])..ends[0].max(ends[1]) + 2;
        let [top, bottom] =
            [rows.start, rows.end - 1].map(|row| row.clamp(self.repeated[0], self.repeated[1]));
        if bottom < 0 || top >= self.rows {
            return;
        }
        line.clear();
        match columns.map(|column| column.get(rows.start as usize..rows.end as usize)) {
            [Some(one), Some(next)] => {
                line.extend(one.iter().zip(next).map(|(one, next)| (1.0 - right) * one + right * next))
            }
            _ => line.extend(rows.clone().map(|row| self.between(columns, right, row))),
        }
        let (origin, last) = (self.origin[1] - rows.start as f32, line.len() - 2);
        for (sums, heights) in sums.chunks_mut(LANES).zip(heights.chunks(LANES)) {
            let (mut places, mut shares, mut pairs) = ([0; LANES], [0.0; LANES], [[0.0; 2]; LANES]);
            for ((place, share), z) in places.iter_mut().zip(&mut shares).zip(heights) {
                let row = start + step * z;
                let pixel = (row + origin).floor().max(0.0).min(last as f32);
                (*place, *share) = ((pixel + WHOLE).to_bits() & 0x7f_ffff, row - (pixel - origin));
            }
            for (pair, place) in pairs.iter_mut().zip(places) {
                pair.copy_from_slice(&line[(place as usize).min(last)..][..2]);
            }
            for ((sum, [above, below]), share) in sums.iter_mut().zip(pairs).zip(shares) {
                *sum += scale * scale * (above + share * (below - above));
            }
        }
    }
}
