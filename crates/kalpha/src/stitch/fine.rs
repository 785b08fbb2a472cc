//! Refining how two parts overlap, by least squares in a few *patches* that are rich in detail.
//!
//! The patches are read again at each halving of the bins, down to the voxels themselves. So the memory does not grow with the parts.

use glam::{DMat4, DVec2, DVec3, DVec4, Vec3Swizzles, Vec4Swizzles};
use rayon::prelude::*;

use super::block::{Block, REACH};
use super::coarse::{Binning, Overlap, shared_slices};
use super::part::Part;
use super::{Interruption, Pose, Reading};
use crate::Result;

/// The slices of the binned copy are divided into this many cells a side, and each of the best gives one patch.
const CELLS: usize = 6;
const MOST_PATCHES: usize = 16;
/// The most voxels of a patch along z, and along y and x.
const DEPTH: usize = 16;
const SIDE: usize = 24;
/// The voxels that are read around a patch, for the blur and for the patch to move in.
const MARGIN: usize = REACH + 3;
const MOST_STEPS: usize = 20;
/// The steps end when they move no patch by more than this many of its voxels.
const SETTLED: f64 = 0.002;
/// A greater turn between two parts is not looked for, in radians.
pub(super) const MOST_TURN: f64 = 0.035;

/// The middles of the patches as y and x, and their common z, in the voxels of the later part.
fn places_of_patches(overlap: &Overlap, binning: Binning) -> (f64, Vec<DVec2>) {
    let agreement = overlap.agreement();
    let [depth, rows, columns] = agreement.shape;
    let of_slice = |z: &usize| agreement.slices(z.saturating_sub(1)..depth.min(z + 2)).iter().sum::<f32>();
    let z = (depth / 4..depth - depth / 4)
        .max_by(|one, other| of_slice(one).total_cmp(&of_slice(other)))
        .unwrap_or(0);
    let near = z.saturating_sub(DEPTH / 2 / binning.along_z)..depth.min(z + DEPTH / 2 / binning.along_z + 1);
    let mut best = [(0.0, 0); CELLS * CELLS];
    for at in 0..rows * columns {
        let sum: f32 = agreement.slices(near.clone()).iter().skip(at).step_by(rows * columns).sum();
        let cell = &mut best[at / columns * CELLS / rows * CELLS + at % columns * CELLS / columns];
        if sum > cell.0 {
            *cell = (sum, at);
        }
    }
    best.sort_by(|one, other| other.0.total_cmp(&one.0));
    let middle = |index: usize, bin: usize| (index as f64 + 0.5) * bin as f64 - 0.5;
    let places = best.iter().take(MOST_PATCHES).filter(|(sum, _)| *sum > 0.0);
    let places = places.map(|&(_, at)| {
        DVec2::new(middle(at / columns, binning.across), middle(at % columns, binning.across))
    });
    (middle(overlap.slices.start + z, binning.along_z), places.collect())
}

/// One patch of both parts, with its margin.
struct Patch {
    /// Its middle, as y and x in the later part.
    middle: DVec2,
    /// The first voxel of each block in its part.
    earlier_corner: DVec3,
    later_corner: DVec3,
    earlier: Block,
    /// The later part's values without the margin, blurred.
    later: Block,
}

/// Reads blocks of one `shape` and binning. All `corners` have the same z.
fn read_blocks(
    part: &Part,
    corners: &[DVec3],
    shape: [usize; 3],
    binning: Binning,
    reading: Reading,
) -> Result<Vec<Block>> {
    let mut blocks = vec![Block::zeros(shape); corners.len()];
    let mut reader = part.reader(reading.at_once);
    for step in 0..shape[0] * binning.along_z {
        let z = ((corners[0].x + step as f64).max(0.0) as usize).min(part.shape[0] - 1);
        reader.hold(z..z + 1)?;
        let slice = (reader.slice(z), part.shape[2]);
        blocks.par_iter_mut().zip(corners).for_each(|(block, corner)| {
            block.add_binned(
                step / binning.along_z,
                slice,
                [corner.y as isize, corner.z as isize],
                binning.across,
                1.0 / binning.along_z as f32,
            );
        });
    }
    Ok(blocks)
}

/// Takes from a block its mean, and its mean slope along z. A cone shades the ends of a part in that way.
fn levelled(mut block: Block) -> Block {
    let length = block.slice_length();
    let height = |z: usize| z as f32 - (block.shape[0] - 1) as f32 / 2.0;
    let means: Vec<_> =
        block.values.chunks(length).map(|slice| slice.iter().sum::<f32>() / length as f32).collect();
    let mean = means.iter().sum::<f32>() / means.len() as f32;
    let squares = (0..means.len()).map(|z| height(z).powi(2)).sum::<f32>().max(1.0);
    let slope = means.iter().enumerate().map(|(z, own)| height(z) * own).sum::<f32>() / squares;
    for (z, slice) in block.values.chunks_mut(length).enumerate() {
        slice.iter_mut().for_each(|value| *value -= mean + slope * height(z));
    }
    block
}

impl Patch {
    /// The normal equations of a step of the pose: z, y and x in voxels, and the turn in voxels at the `radius`. `factor` brings
    /// the later part's values to the earlier's.
    fn equations(
        &self,
        pose: Pose,
        binning: Binning,
        (center, radius): (DVec2, f64),
        factor: f64,
    ) -> (DMat4, DVec4) {
        let moved = self.later_corner + pose.shift_at(self.middle, center) - self.earlier_corner;
        let earlier = levelled(
            self.earlier.resampled((moved / binning.sides() + MARGIN as f64).into(), self.later.shape),
        );
        let [_, rows, columns] = self.later.shape;
        let first = self.later_corner.yz() + (MARGIN as f64 + 0.5) * binning.across as f64 - 0.5;
        let place_of = |at: usize| {
            first + binning.across as f64 * DVec2::new((at / columns % rows) as f64, (at % columns) as f64)
        };
        let [earlier_slopes, later_slopes] =
            [&earlier, &self.later].map(|block| [0, 1, 2].map(|axis| block.slopes(axis)));
        let terms = |slopes: &[Block; 3], at: usize| {
            let slope =
                DVec3::from(slopes.each_ref().map(|along| f64::from(along.values[at]))) / binning.sides();
            slope.extend((place_of(at) - center).perp_dot(slope.yz()) / radius)
        };
        let mut normal = DMat4::ZERO;
        let mut pull = DVec4::ZERO;
        // The voxels at the sides of a patch lack one of their slopes.
        let is_inner = |at: &usize| {
            (1..rows - 1).contains(&(at / columns % rows)) && (1..columns - 1).contains(&(at % columns))
        };
        for at in (0..earlier.values.len()).filter(is_inner) {
            let one = terms(&earlier_slopes, at);
            let other = factor * terms(&later_slopes, at);
            // The product of the two parts' slopes has none of their noise in it, which would shorten the step.
            normal += DMat4::from_cols(one * other.x, one * other.y, one * other.z, one * other.w);
            let both = 0.5 * (one + other);
            // The earlier block was only moved. Its slopes give what the turn does within the patch.
            let of_turn = pose.turn * (place_of(at) - self.middle).perp_dot(both.yz());
            pull +=
                both * (factor * f64::from(self.later.values[at]) - f64::from(earlier.values[at]) - of_turn);
        }
        (0.5 * (normal + normal.transpose()), pull)
    }
}

/// Improves the pose of a `later` part in an `earlier`, from that of their binned copies' `overlap`.
pub(super) fn refine(
    [earlier, later]: [&Part; 2],
    overlap: &Overlap,
    coarsest: Binning,
    reading: Reading,
    interruption: Interruption,
) -> Result<Pose> {
    let mut pose = Pose { offset: overlap.offset * coarsest.sides(), turn: 0.0 };
    let (z, middles) = places_of_patches(overlap, coarsest);
    let [factor, _] = overlap.greys();
    let center = Pose::center_of(later.shape);
    let radius = center.max_element().max(1.0);
    let halved = |&Binning { along_z, across }: &Binning| {
        let across = (along_z.max(across) > 1).then_some(across.div_ceil(2))?;
        Some(Binning { along_z: if across < along_z { along_z.div_ceil(2) } else { along_z }, across })
    };
    for binning in std::iter::successors(Some(coarsest), halved).filter(|_| !middles.is_empty()) {
        interruption(None)?;
        // The blur must not reach far beyond the end of either part.
        let shared = shared_slices(pose.offset.x, [earlier.shape[0], later.shape[0]]);
        let outer = (shared.len() / 8)
            .max(2 * binning.along_z)
            .min(shared.len().saturating_sub(3 * binning.along_z) / 2);
        let depth = ((shared.len() - 2 * outer) / binning.along_z).clamp(1, DEPTH);
        let thickness = (depth * binning.along_z) as f64;
        let top = (z - thickness / 2.0)
            .min((shared.end - outer) as f64 - thickness)
            .max((shared.start + outer) as f64);
        let shape = [depth, SIDE, SIDE];
        let with_margin = shape.map(|side| side + 2 * MARGIN);
        let corner_of = |middle: &DVec2| {
            let [y, x] = (middle - (SIDE * binning.across) as f64 / 2.0).into();
            (DVec3::new(top, y, x) - MARGIN as f64 * binning.sides()).round()
        };
        let later_corners: Vec<_> = middles.iter().map(corner_of).collect();
        let earlier_corners: Vec<_> = later_corners
            .iter()
            .zip(&middles)
            .map(|(corner, &middle)| (corner + pose.shift_at(middle, center)).round())
            .collect();
        pose = reading.host.cpu().pool.install(|| {
            let earlier_blocks = read_blocks(earlier, &earlier_corners, with_margin, binning, reading)?;
            let later_blocks = read_blocks(later, &later_corners, with_margin, binning, reading)?;
            let patch = |(number, (earlier, later)): (usize, (Block, Block))| Patch {
                middle: middles[number],
                earlier_corner: earlier_corners[number],
                later_corner: later_corners[number],
                earlier,
                later: levelled(later.resampled([MARGIN as f64; 3], shape)),
            };
            let patches: Vec<_> =
                earlier_blocks.into_par_iter().zip(later_blocks).enumerate().map(patch).collect();
            Result::Ok(settle(pose, &patches, binning, (center, radius), factor))
        })?;
    }
    Ok(pose)
}

/// Takes Gauss-Newton steps on one binning. No step is longer than half a bin, and the patches stay within their margins.
fn settle(
    start: Pose,
    patches: &[Patch],
    binning: Binning,
    field @ (_, radius): (DVec2, f64),
    factor: f64,
) -> Pose {
    let bins = binning.sides().extend(binning.across as f64);
    let most_change = (MARGIN - REACH - 1) as f64 * bins;
    let mut change = DVec4::ZERO;
    let changed = |change: DVec4| Pose {
        offset: start.offset + change.truncate(),
        turn: (start.turn + change.w / radius).clamp(-MOST_TURN, MOST_TURN),
    };
    for _ in 0..MOST_STEPS {
        let of_patches: Vec<_> = patches
            .par_iter()
            .map(|patch| patch.equations(changed(change), binning, field, factor))
            .collect();
        let normal: DMat4 = of_patches.iter().map(|(normal, _)| *normal).sum();
        let pull: DVec4 = of_patches.iter().map(|(_, pull)| *pull).sum();
        // The ridge keeps an unknown that the patches do not show where it is.
        let ridge = 1e-3 * normal.diagonal().max_element();
        let step = (normal + DMat4::from_diagonal(DVec4::splat(ridge))).inverse() * pull;
        if !step.is_finite() || ridge <= 0.0 {
            break;
        }
        change = (change + step.clamp(-0.5 * bins, 0.5 * bins)).clamp(-most_change, most_change);
        if (step / bins).abs().max_element() < SETTLED {
            break;
        }
    }
    changed(change)
}
