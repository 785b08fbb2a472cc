//! What all solvers share: the projector, the masks, and room for a residual and its backprojection.

use super::{Slab, Solving, Tally};
use crate::error::{Result, error};
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule, Slicewise};
use crate::tomo::{Geometry, Mask, Projector, ProjectorKind};
use crate::{Array, Device};

pub(super) struct Problem {
    pub device: Device,
    pub projector: Projector,
    pub has_negative_weights: bool,
    pub arithmetic: Slicewise,
    pub bounds: [f32; 2],
    tolerance: f64,
    /// 1 or 0, as one slice of a volume.
    pub voxels: Array<f32>,
    /// As one row of projections: the weight of each ray's square. It is 1 or 0, unless the detector is offset.
    pub rays: Array<f32>,
    /// Weights that pick the rays at the slice's rim.
    edges: Array<f32>,
    pub residual: Array<f32>,
    pub gradient: Array<f32>,
}

impl Problem {
    pub fn new(device: &Device, geometry: &Geometry, solving: &Solving, batch: usize) -> Result<Self> {
        let ([views, rows, columns], [height, width]) = (geometry.projections_shape(), geometry.shape());
        let voxels = Array::from_slice(
            device,
            &[1, height, width],
            &Mask::weights(solving.mask.as_ref(), [height, width])?,
        )?;
        let mut weights = Mask::weights(solving.ray_mask.as_ref(), [views, columns])?;
        if let Some(overlap) = geometry.overlap() {
            let shares: Vec<_> = (0..columns).map(|column| overlap.weight(column) as f32).collect();
            weights.iter_mut().zip(shares.iter().cycle()).for_each(|(weight, share)| *weight *= share);
        }
        let rays = Array::from_slice(device, &[views, 1, columns], &weights)?;
        keep_rim(&mut weights, geometry);
        Ok(Self {
            device: device.clone(),
            projector: Projector::with_batch(device, geometry, solving.projector, batch)?,
            has_negative_weights: solving.projector == ProjectorKind::Fourier,
            arithmetic: Slicewise::new(device, rows)?,
            bounds: solving.bounds,
            tolerance: solving.tolerance,
            voxels,
            rays,
            edges: Array::from_slice(device, &[views, 1, columns], &weights)?,
            residual: Array::zeros(device, &geometry.projections_shape())?,
            gradient: Array::zeros(device, &geometry.volume_shape())?,
        })
    }

    /// Checks the data, and puts the start within the mask and the bounds. Gives each slice's squared data.
    pub fn begin(&self, slab: &mut Slab, is_started: bool, tally: &mut Tally) -> Result<Vec<f64>> {
        let (all, volume) = (Part::Projections(slab.slices, Subset::ALL), Part::Volume(slab.slices));
        let squares = self.arithmetic.dot(all, [slab.data; 2], &self.rays)?;
        let start = if is_started {
            self.arithmetic.dot(volume, [slab.volume; 2], &self.voxels)?
        } else {
            Vec::new()
        };
        for (name, squares) in [("the projections", &squares), ("the start", &start)] {
            if let Some(slice) = squares.iter().position(|sum| !sum.is_finite()) {
                return Err(error!(
                    Input,
                    "in slice {slice} of {name}, a value is NaN or infinite. Replace it first, even under a mask"
                ));
            }
        }
        tally.tolerance = self.tolerance;
        tally.data += squares.iter().sum::<f64>();
        tally.edges += self.arithmetic.dot(all, [slab.data; 2], &self.edges)?.iter().sum::<f64>();
        let kept = Factors::Same([0.0, u8::from(is_started).into()]);
        self.arithmetic.update(volume, slab.volume, Rule::Mix(self.bounds), kept, [None; 2])?;
        self.arithmetic.update(volume, slab.volume, Rule::Weigh, kept, [None, Some(&self.voxels)])?;
        Ok(squares)
    }

    /// Leaves p - Ax in `residual`, for a subset of the views.
    pub fn subtract(&mut self, slab: &Slab, subset: Subset) -> Result<()> {
        self.projector.forward_part(slab.volume, slab.slices, subset, &mut self.residual)?;
        let part = Part::Projections(slab.slices, subset);
        self.arithmetic.update(
            part,
            &mut self.residual,
            Rule::MIX,
            Factors::Same([1.0, -1.0]),
            [Some(slab.data), None],
        )
    }

    /// The same for all views. Gives each slice's squared residual.
    pub fn measure(&mut self, slab: &Slab) -> Result<Vec<f64>> {
        self.subtract(slab, Subset::ALL)?;
        self.arithmetic.dot(Part::Projections(slab.slices, Subset::ALL), [&self.residual; 2], &self.rays)
    }

    /// Backprojects `residual` into `gradient`.
    pub fn backproject(&mut self, slices: usize, subset: Subset) -> Result<()> {
        self.projector.adjoint_part(&self.residual, slices, subset, &mut self.gradient)
    }

    /// The length of each ray within the mask.
    pub fn ray_sums(&mut self) -> Result<Array<f32>> {
        let mut sums = Array::zeros(&self.device, self.rays.shape())?;
        self.projector.forward_part(&self.voxels, 1, Subset::ALL, &mut sums).map(|()| sums)
    }

    /// For each voxel, the most that the rays of any one of `subsets` subsets weigh in it.
    pub fn voxel_sums(&mut self, subsets: usize) -> Result<Vec<f32>> {
        let (mut sums, mut most) = (
            Array::zeros(&self.device, self.voxels.shape())?,
            crate::array::zeroed_vec::<f32>(self.voxels.count())?,
        );
        for first in 0..subsets {
            self.projector.adjoint_part(&self.rays, 1, Subset { first, stride: subsets }, &mut sums)?;
            most.iter_mut().zip(sums.to_vec()?).for_each(|(most, sum)| *most = most.max(sum));
        }
        Ok(most)
    }

    /// One over each of `sums` within `mask`, and 0 outside.
    pub fn inverted(&self, mut sums: Vec<f32>, mask: &Array<f32>) -> Result<Array<f32>> {
        // Where weights of both signs cancel, a small sum says nothing of their sizes.
        let least = sums.iter().fold(f32::MIN_POSITIVE, |most, &sum| most.max(sum))
            * if self.has_negative_weights { 0.05 } else { 1e-6 };
        sums.iter_mut()
            .zip(mask.to_vec()?)
            .for_each(|(sum, mask)| *sum = mask / sum.max(least).max(f32::MIN_POSITIVE));
        Array::from_slice(&self.device, mask.shape(), &sums)
    }
}

/// `[1, 1]` for the slices that go on, and `[0, 1]` for those that are done.
pub(super) fn switches(is_active: &[bool]) -> Vec<[f32; 2]> {
    is_active.iter().map(|&is_active| [u8::from(is_active).into(), 1.0]).collect()
}

/// Keeps of the rays' weights those that graze the slice's disc, or else the detector's ends, scaled to stand for all.
/// A slice that is much wider than the view has room for a sample that is too, and so has none.
fn keep_rim(weights: &mut [f32], geometry: &Geometry) {
    let (columns, center) = (geometry.columns, geometry.axis_column());
    let radius = geometry.shape()[1] as f64 * geometry.voxel()[0] / geometry.pixel_at_axis() / 2.0;
    let rim =
        [center - radius, center + radius].map(|column| column.round().clamp(0.0, (columns - 1) as f64));
    for (at, weight) in weights.iter_mut().enumerate() {
        let column = (at % columns) as f64;
        let is_at_rim =
            geometry.is_orbit() && rim.contains(&column) && (column - center).abs() > radius / 1.9;
        *weight *= if is_at_rim { columns as f32 / 2.0 } else { 0.0 };
    }
}
