//! Making the slices of the whole from those of the parts.

use std::ops::Range;

use glam::DVec2;
use rayon::prelude::*;

use super::part::{Part, SliceReader};
use super::{Placement, Pose};
use crate::Result;
use crate::ops::cubic::cubic;

/// So many neighbouring voxels of a line share their interpolation's weights, since a part is turned very little.
const RUN: usize = 16;

struct Source<'a> {
    part: &'a Part,
    placement: Placement,
    /// It is there only while the part's slices are needed.
    reader: Option<SliceReader<'a>>,
    /// The z over which its weight rises from 0 to 1, and over which it falls again. The parts at the ends lack one of them.
    ramps: [Option<Range<f64>>; 2],
}

impl Source<'_> {
    fn weight_at(&self, z: f64) -> f64 {
        let risen = |ramp: &Range<f64>| {
            let share = ((z - ramp.start) / (ramp.end - ramp.start)).clamp(0.0, 1.0);
            share * share * (3.0 - 2.0 * share)
        };
        let [rise, fall] = &self.ramps;
        rise.as_ref().map_or(1.0, risen) * (1.0 - fall.as_ref().map_or(0.0, risen))
    }
}

/// Gives the slices of the whole in their order. It works on the current thread pool.
pub(super) struct Blender<'a> {
    /// In the order of their z.
    sources: Vec<Source<'a>>,
    /// The z of the whole's slices, counted in those of the first part.
    pub heights: Range<isize>,
    at_once: usize,
    /// One part's slice at the z in hand.
    plane: Vec<f32>,
}

impl<'a> Blender<'a> {
    pub fn new(parts: &'a [Part], placements: &[Placement], at_once: usize) -> Self {
        let mut sources: Vec<_> = parts
            .iter()
            .zip(placements)
            .map(|(part, &placement)| Source { part, placement, reader: None, ramps: [None, None] })
            .collect();
        sources.sort_by(|one, other| one.placement.pose.offset.x.total_cmp(&other.placement.pose.offset.x));
        let ends = |source: &Source| {
            [0, source.part.shape[0] - 1].map(|slice| source.placement.pose.offset.x + slice as f64)
        };
        for upper in 1..sources.len() {
            // The outer quarters of an overlap have no weight, since each is at the end of a part, where a cone's slices are poor.
            let start = ends(&sources[upper])[0];
            let quarter = (ends(&sources[upper - 1])[1] - start) / 4.0;
            let ramp = start + quarter..start + 3.0 * quarter;
            sources[upper - 1].ramps[1] = Some(ramp.clone());
            sources[upper].ramps[0] = Some(ramp);
        }
        let heights =
            ends(&sources[0])[0].round() as isize..ends(&sources[sources.len() - 1])[1].round() as isize + 1;
        Self { sources, heights, at_once, plane: vec![0.0; parts[0].shape[1] * parts[0].shape[2]] }
    }

    /// The most parts that one slice is made from.
    pub fn most_parts_at_once(&self) -> usize {
        let count_at =
            |z: isize| self.sources.iter().filter(|source| source.weight_at(z as f64) > 0.0).count();
        self.heights.clone().map(count_at).max().unwrap_or(1)
    }

    /// Fills `out` with the slice at one of the [heights](Self::heights), which must be above the last one's.
    pub fn fill(&mut self, z: isize, out: &mut [f32]) -> Result<()> {
        let total: f64 = self.sources.iter().map(|source| source.weight_at(z as f64)).sum();
        out.fill(0.0);
        for source in &mut self.sources {
            let weight = source.weight_at(z as f64) / total;
            if weight == 0.0 {
                source.reader = None;
                continue;
            }
            let Placement { pose, greys } = source.placement;
            let reader = source.reader.get_or_insert_with(|| source.part.reader(self.at_once));
            interpolate_along_z(reader, source.part.shape[0], z as f64 - pose.offset.x, &mut self.plane)?;
            add_moved(&self.plane, source.part.shape, pose, greys.map(|term| (weight * term) as f32), out);
        }
        Ok(())
    }
}

/// The four samples around a `place` on a line of this `length`, whose ends are repeated, with their weights.
/// A sample without weight is left out, so that a place on a sample gives its very value.
fn taps(place: f64, length: usize) -> impl Iterator<Item = (usize, f32)> + Clone {
    let whole = place.floor();
    let tap = move |tap: usize| {
        (
            (whole as isize + tap as isize - 1).clamp(0, length as isize - 1) as usize,
            cubic(tap, (place - whole) as f32),
        )
    };
    (0..4).map(tap).filter(|&(_, weight)| weight != 0.0)
}

fn interpolate_along_z(reader: &mut SliceReader, depth: usize, z: f64, plane: &mut [f32]) -> Result<()> {
    const VALUES_A_TASK: usize = 1 << 15;
    let below = (z.floor().max(0.0) as usize).min(depth - 1);
    reader.hold(below.saturating_sub(1)..depth.min(below + 3))?;
    plane.par_chunks_mut(VALUES_A_TASK).enumerate().for_each(|(task, values)| {
        values.fill(0.0);
        for (slice, weight) in taps(z, depth) {
            values
                .iter_mut()
                .zip(&reader.slice(slice)[task * VALUES_A_TASK..])
                .for_each(|(value, own)| *value += weight * own);
        }
    });
    Ok(())
}

/// Adds a part's `plane` to a slice of the whole, in its place there, with a factor and a constant.
fn add_moved(
    plane: &[f32],
    shape @ [_, height, width]: [usize; 3],
    pose: Pose,
    [factor, constant]: [f32; 2],
    out: &mut [f32],
) {
    let center = Pose::center_of(shape);
    let back = pose.inverse();
    out.par_chunks_mut(width).enumerate().for_each(|(y, line)| {
        for (run, start) in line.chunks_mut(RUN).zip((0..).step_by(RUN)) {
            let shift =
                back.shift_at(DVec2::new(y as f64, start as f64 + (run.len() - 1) as f64 / 2.0), center);
            let first_column = start as isize + shift.z.floor() as isize - 1;
            let mut mixed = [0.0; RUN + 3];
            for (row, weight) in taps(y as f64 + shift.y, height) {
                let source = &plane[row * width..][..width];
                match usize::try_from(first_column)
                    .ok()
                    .and_then(|first| source.get(first..first + mixed.len()))
                {
                    Some(values) => {
                        mixed.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value)
                    }
                    None => mixed.iter_mut().zip(first_column..).for_each(|(sum, column)| {
                        *sum += weight * source[column.clamp(0, width as isize - 1) as usize]
                    }),
                }
            }
            run.iter_mut().for_each(|value| *value += constant);
            for (tap, weight) in taps(1.0 + shift.z - shift.z.floor(), 4) {
                run.iter_mut()
                    .zip(&mixed[tap..])
                    .for_each(|(value, mixed)| *value += factor * weight * mixed);
            }
        }
    });
}
