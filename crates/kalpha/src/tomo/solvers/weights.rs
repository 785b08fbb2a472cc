//! The weights of the voxels and of the rays in one slab, from the masks and weights that the user gave.

use super::Solving;
use crate::Result;
use crate::array::zeroed_vec;
use crate::tomo::Geometry;
use crate::tomo::mask::{Elements, Mask, Part};

/// Where a slab lies in the arrays of 3D masks and weights.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Origin {
    /// The number of its first slice. Slices before the volume's first have negative numbers.
    pub slice: isize,
    /// The number of its first detector row.
    pub row: usize,
}

impl Origin {
    /// The origin of a slab in which each slice has a row of its own.
    pub fn at(slice: usize) -> Self {
        Self { slice: slice as isize, row: slice }
    }
}

/// The shape of the voxels' mask. One slice stands for all, unless the mask is in 3D.
pub(super) fn voxel_shape(geometry: &Geometry, solving: &Solving) -> [usize; 3] {
    let [depth, height, width] = geometry.volume_shape();
    [if solving.has_3d_voxels() { depth } else { 1 }, height, width]
}

/// The shape of the rays' weights. One row stands for all, unless a mask or the weights are in 3D.
pub(super) fn ray_shape(geometry: &Geometry, solving: &Solving) -> [usize; 3] {
    let [views, rows, columns] = geometry.projections_shape();
    [views, if solving.has_3d_rays() { rows } else { 1 }, columns]
}

/// 1 for each voxel that is solved for, and else 0. Without an `origin`, this is a bound that holds for every slab.
pub(super) fn of_voxels(geometry: &Geometry, solving: &Solving, origin: Option<Origin>) -> Result<Vec<f32>> {
    let shape = voxel_shape(geometry, solving);
    let part = Part { elements: Elements::Voxels, shape, first: origin.unwrap_or_default().slice };
    masked(solving.mask.as_ref(), part, origin)
}

/// The weight of each ray's square: the mask, the user's weights, and those of an offset detector in a full turn. Without an
/// `origin`, the user's weights and a mask in 3D are left out, so that the result holds for every slab.
pub(super) fn of_rays(geometry: &Geometry, solving: &Solving, origin: Option<Origin>) -> Result<Vec<f32>> {
    let shape = ray_shape(geometry, solving);
    let part = Part { elements: Elements::Rays, shape, first: origin.unwrap_or_default().row as isize };
    let mut weights = masked(solving.ray_mask.as_ref(), part, origin)?;
    if let Some(given) = solving.ray_weights.as_ref().filter(|_| origin.is_some()) {
        given.weigh(&mut weights, part);
    }
    if let Some(overlap) = geometry.overlap().filter(|_| geometry.is_full_turn()) {
        let shares: Vec<_> = (0..geometry.columns).map(|column| overlap.weight(column) as f32).collect();
        for (weight, share) in weights.iter_mut().zip(shares.iter().cycle()) {
            *weight *= share;
        }
    }
    Ok(weights)
}

fn masked(mask: Option<&Mask>, part: Part, origin: Option<Origin>) -> Result<Vec<f32>> {
    let mut weights = zeroed_vec(part.shape.iter().product())?;
    weights.fill(1.0);
    if let Some(mask) = mask.filter(|mask| origin.is_some() || !mask.is_3d()) {
        mask.weigh(&mut weights, part);
    }
    Ok(weights)
}

/// Weights of `[view, column]` that pick the rays at the rim, and scale these to stand for all rays.
///
/// The rim's rays graze the slice's disc, or else meet the detector's ends. A slice that is much wider than the
/// detector has room for a sample that is too, and so has no rays at its rim.
pub(super) fn of_rim(geometry: &Geometry) -> Vec<f32> {
    let columns = geometry.columns;
    let center = geometry.axis_column();
    let radius = geometry.shape()[1] as f64 * geometry.voxel()[0] / geometry.pixel_at_axis() / 2.0;
    let rim =
        [center - radius, center + radius].map(|column| column.round().clamp(0.0, (columns - 1) as f64));
    let weight = |column: f64| {
        let is_at_rim =
            geometry.has_angles() && rim.contains(&column) && (column - center).abs() > radius / 1.9;
        if is_at_rim { columns as f32 / 2.0 } else { 0.0 }
    };
    (0..columns).map(|column| weight(column as f64)).collect::<Vec<_>>().repeat(geometry.views())
}
