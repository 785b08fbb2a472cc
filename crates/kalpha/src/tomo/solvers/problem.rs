//! What all solvers share: the projector, the masks, and room for a residual and its backprojection.

use super::{Slab, Solving, Tally};
use crate::error::{Result, error};
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule, Slicewise};
use crate::tomo::{Geometry, Mask, Portion, Projector, ProjectorKind};
use crate::{Array, Device};

pub(super) struct Problem {
    pub device: Device,
    pub projector: Projector,
    pub has_negative_weights: bool,
    /// Whether rays cross slices. Sums and weights are then those of the whole.
    pub is_joint: bool,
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
    pub fn new(
        [projecting, device]: [&Device; 2],
        geometry: &Geometry,
        solving: &Solving,
        portion: Portion,
    ) -> Result<Self> {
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
            projector: Projector::in_portions(projecting, geometry, solving.projector, portion)?,
            is_joint: geometry.is_volumetric(),
            has_negative_weights: solving.projector == ProjectorKind::Fourier,
            arithmetic: Slicewise::new(
                device,
                rows.max(geometry.volume_shape()[0]),
                geometry.is_volumetric(),
            )?,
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
                let place = if self.is_joint { name.into() } else { format!("slice {slice} of {name}") };
                return Err(error!(
                    Input,
                    "in {place}, a value is NaN or infinite. Replace it first, even under a mask"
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

    /// The shapes of the weights of voxels, and of rays: those of one slice, unless they differ from slice to slice.
    fn weight_shapes(&self) -> [&[usize]; 2] {
        if self.is_joint { [&self.gradient, &self.residual] } else { [&self.voxels, &self.rays] }
            .map(Array::shape)
    }

    /// Those that one of a slab's sums has.
    pub fn ray_count(&self) -> usize {
        self.weight_shapes()[1].iter().product()
    }

    /// The length of each ray within the mask.
    pub fn ray_sums(&mut self) -> Result<Array<f32>> {
        let (mut sums, only) =
            (Array::zeros(&self.device, self.weight_shapes()[1])?, Factors::Same([1.0, 0.0]));
        self.arithmetic.update(
            Part::Volume(1),
            &mut self.gradient,
            Rule::MIX,
            only,
            [None, Some(&self.voxels)],
        )?;
        self.projector.forward_part(&self.gradient, 1, Subset::ALL, &mut sums).map(|()| sums)
    }

    /// Backprojects weights of rays, which unasked are in `residual`.
    pub fn backprojected(&mut self, weights: Option<&Array<f32>>, subset: Subset) -> Result<Vec<f32>> {
        let mut sums = crate::array::zeroed_vec(self.weight_shapes()[0].iter().product())?;
        self.projector.adjoint_part(weights.unwrap_or(&self.residual), 1, subset, &mut self.gradient)?;
        self.gradient.download_start(&mut sums).map(|()| sums)
    }

    /// For each voxel, the most that the rays of any one of `subsets` subsets weigh in it.
    pub fn voxel_sums(&mut self, subsets: usize) -> Result<Vec<f32>> {
        let (all, only) = (Part::Projections(1, Subset::ALL), Factors::Same([1.0, 0.0]));
        self.arithmetic.update(all, &mut self.residual, Rule::MIX, only, [None, Some(&self.rays)])?;
        let mut most = self.backprojected(None, Subset { first: 0, stride: subsets })?;
        for first in 1..subsets {
            let sums = self.backprojected(None, Subset { first, stride: subsets })?;
            most.iter_mut().zip(sums).for_each(|(most, sum)| *most = most.max(sum));
        }
        Ok(most)
    }

    /// One over each of the `sums` of voxels or of rays, times their mask.
    pub fn inverted(&self, mut sums: Vec<f32>, part: Part) -> Result<Array<f32>> {
        // Where weights of both signs cancel, a small sum says nothing of their sizes.
        let least = sums.iter().fold(f32::MIN_POSITIVE, |most, &sum| most.max(sum))
            * if self.has_negative_weights { 0.05 } else { 1e-6 };
        sums.iter_mut().for_each(|sum| *sum = sum.max(least).max(f32::MIN_POSITIVE).recip());
        let kind = usize::from(!matches!(part, Part::Volume(_)));
        let (mut weights, mask) = (
            Array::from_slice(&self.device, self.weight_shapes()[kind], &sums)?,
            [&self.voxels, &self.rays][kind],
        );
        self.arithmetic
            .update(part, &mut weights, Rule::Weigh, Factors::Same([1.0; 2]), [None, Some(mask)])
            .map(|()| weights)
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
            geometry.has_angles() && rim.contains(&column) && (column - center).abs() > radius / 1.9;
        *weight *= if is_at_rim { columns as f32 / 2.0 } else { 0.0 };
    }
}
