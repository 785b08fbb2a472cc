//! What all solvers share: the projector, the masks, and room for a residual and its backprojection.

use super::weights::{self, Origin};
use super::{Slab, Solving, Tally};
use crate::array::zeroed_vec;
use crate::error::{Result, error};
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule, Slicewise};
use crate::tomo::{Geometry, Portion, Projector, ProjectorKind};
use crate::{Array, Device};

/// The factors with which [`Rule::MIX`] replaces values by their weights.
pub(super) const COPY_WEIGHTS: Factors = Factors::Same([1.0, 0.0]);

/// The system Ax = p of one slab, with the operations that the solvers' steps are made of.
pub(super) struct Problem {
    /// The device that holds the arrays.
    pub device: Device,
    pub projector: Projector,
    /// Whether A has negative elements, as the Fourier projector has.
    pub has_negative_weights: bool,
    /// Whether rays cross slices. Sums and weights then belong to the whole volume, and not to each slice.
    pub is_joint: bool,
    /// Whether the weights differ from slice to slice, as they do where rays cross slices or a mask is in 3D.
    has_own_weights: bool,
    pub arithmetic: Slicewise,
    pub bounds: [f32; 2],
    tolerance: f64,
    /// The mask of the voxels: 1 where a voxel is solved for, and else 0. One slice may stand for all.
    pub voxels: Array<f32>,
    /// The weight of each ray's square. One row may stand for all.
    pub rays: Array<f32>,
    /// Weights that pick the rays at the slice's rim.
    rim_rays: Array<f32>,
    /// Scratch in the shape of the projections, which `measure` fills with p - Ax.
    pub residual: Array<f32>,
    /// Scratch in the shape of the volume, which `backproject` fills.
    pub gradient: Array<f32>,
}

impl Problem {
    /// Until it has been [placed](Self::place), it has only the masks and weights that hold for every slab.
    pub fn new(
        projector_device: &Device,
        device: &Device,
        geometry: &Geometry,
        solving: &Solving,
        portion: Portion,
    ) -> Result<Self> {
        let [views, rows, columns] = geometry.projections_shape();
        let depth = geometry.volume_shape()[0];
        let voxel_shape = weights::voxel_shape(geometry, solving);
        let voxels = Array::from_slice(device, &voxel_shape, &weights::of_voxels(geometry, solving, None)?)?;
        let ray_shape = weights::ray_shape(geometry, solving);
        let rays = Array::from_slice(device, &ray_shape, &weights::of_rays(geometry, solving, None)?)?;
        Ok(Self {
            device: device.clone(),
            projector: Projector::in_portions(projector_device, geometry, solving.projector, portion)?,
            is_joint: geometry.is_volumetric(),
            has_own_weights: geometry.is_volumetric() || solving.has_3d_weights(),
            has_negative_weights: solving.projector == ProjectorKind::Fourier,
            arithmetic: Slicewise::new(device, rows.max(depth), geometry.is_volumetric())?,
            bounds: solving.bounds,
            tolerance: solving.tolerance,
            voxels,
            rays,
            rim_rays: Array::from_slice(device, &[views, 1, columns], &weights::of_rim(geometry))?,
            residual: Array::zeros(device, &geometry.projections_shape())?,
            gradient: Array::zeros(device, &geometry.volume_shape())?,
        })
    }

    /// Takes the weights of the slab at this `origin`.
    pub fn place(&mut self, geometry: &Geometry, solving: &Solving, origin: Origin) -> Result<()> {
        self.voxels.upload(&weights::of_voxels(geometry, solving, Some(origin))?)?;
        self.rays.upload(&weights::of_rays(geometry, solving, Some(origin))?)
    }

    /// Checks the data, and puts the start within the mask and the bounds. Returns each slice's squared data.
    pub fn begin(&mut self, slab: &mut Slab, is_started: bool, tally: &mut Tally) -> Result<Vec<f64>> {
        let views = Part::Projections(slab.slices, Subset::ALL);
        let volume = Part::Volume(slab.slices);
        let data_squares = self.arithmetic.dot(views, [slab.data; 2], &self.rays)?;
        let start_squares = if is_started {
            self.arithmetic.dot(volume, [slab.volume; 2], &self.voxels)?
        } else {
            Vec::new()
        };
        self.check_finite("the projections", &data_squares)?;
        self.check_finite("the start", &start_squares)?;

        tally.tolerance = self.tolerance;
        tally.data += data_squares.iter().sum::<f64>();
        self.arithmetic.update(
            views,
            &mut self.residual,
            Rule::MIX,
            COPY_WEIGHTS,
            [Some(slab.data), Some(&self.rays)],
        )?;
        tally.edges +=
            self.arithmetic.dot(views, [&self.residual, slab.data], &self.rim_rays)?.iter().sum::<f64>();

        // The volume is kept if it holds a start, and else cleared.
        let keep_start = Factors::Same([0.0, u8::from(is_started).into()]);
        self.arithmetic.update(volume, slab.volume, Rule::Mix(self.bounds), keep_start, [None; 2])?;
        self.arithmetic.update(volume, slab.volume, Rule::Weigh, keep_start, [None, Some(&self.voxels)])?;
        Ok(data_squares)
    }

    /// Refuses an array, called `name`, if the sum of squares of any of its slices is not finite.
    fn check_finite(&self, name: &str, squares: &[f64]) -> Result<()> {
        let Some(slice) = squares.iter().position(|sum| !sum.is_finite()) else { return Ok(()) };
        let place = if self.is_joint { name.into() } else { format!("slice {slice} of {name}") };
        Err(error!(Input, "in {place}, a value is NaN or infinite. Replace it first, even under a mask"))
    }

    /// Leaves p - Ax in `residual`, for a subset of the views.
    pub fn compute_residual(&mut self, slab: &Slab, subset: Subset) -> Result<()> {
        self.projector.forward_part(slab.volume, slab.slices, subset, &mut self.residual)?;
        self.arithmetic.update(
            Part::Projections(slab.slices, subset),
            &mut self.residual,
            Rule::MIX,
            Factors::Same([1.0, -1.0]),
            [Some(slab.data), None],
        )
    }

    /// Leaves p - Ax in `residual`, for all views. Returns each slice's squared residual.
    pub fn measure(&mut self, slab: &Slab) -> Result<Vec<f64>> {
        self.compute_residual(slab, Subset::ALL)?;
        self.arithmetic.dot(Part::Projections(slab.slices, Subset::ALL), [&self.residual; 2], &self.rays)
    }

    /// Backprojects `residual` into `gradient`.
    pub fn backproject(&mut self, slices: usize, subset: Subset) -> Result<()> {
        self.projector.adjoint_part(&self.residual, slices, subset, &mut self.gradient)
    }

    /// The slices for which weights are computed: one, unless they differ from slice to slice.
    pub fn weighted_slices(&self) -> usize {
        self.voxel_weights_shape()[0]
    }

    /// The shape of the voxels' weights: one slice, unless they differ from slice to slice.
    fn voxel_weights_shape(&self) -> &[usize] {
        if self.has_own_weights { self.gradient.shape() } else { self.voxels.shape() }
    }

    /// The shape of the rays' weights: one detector row, unless they differ from row to row.
    fn ray_weights_shape(&self) -> &[usize] {
        if self.has_own_weights { self.residual.shape() } else { self.rays.shape() }
    }

    /// The number of rays in each of a slab's sums of squares.
    pub fn ray_count(&self) -> usize {
        if self.is_joint { self.residual.count() } else { self.rim_rays.count() }
    }

    /// The length of each ray within the mask of the voxels.
    pub fn ray_sums(&mut self) -> Result<Array<f32>> {
        let mut sums = Array::zeros(&self.device, self.ray_weights_shape())?;
        let slices = self.weighted_slices();
        self.arithmetic.update(
            Part::Volume(slices),
            &mut self.gradient,
            Rule::MIX,
            COPY_WEIGHTS,
            [None, Some(&self.voxels)],
        )?;
        self.projector.forward_part(&self.gradient, slices, Subset::ALL, &mut sums)?;
        Ok(sums)
    }

    /// Backprojects weights of rays, and returns the result on the host. Without `weights`, it takes `residual`.
    pub fn backprojected(&mut self, weights: Option<&Array<f32>>, subset: Subset) -> Result<Vec<f32>> {
        let mut sums = zeroed_vec(self.voxel_weights_shape().iter().product())?;
        let slices = self.weighted_slices();
        self.projector.adjoint_part(weights.unwrap_or(&self.residual), slices, subset, &mut self.gradient)?;
        self.gradient.download_start(&mut sums)?;
        Ok(sums)
    }

    /// For each voxel, the most that the rays of any one of `subsets` subsets weigh in it.
    pub fn voxel_sums(&mut self, subsets: usize) -> Result<Vec<f32>> {
        let views = Part::Projections(self.weighted_slices(), Subset::ALL);
        self.arithmetic.update(
            views,
            &mut self.residual,
            Rule::MIX,
            COPY_WEIGHTS,
            [None, Some(&self.rays)],
        )?;
        let mut largest = self.backprojected(None, Subset { first: 0, stride: subsets })?;
        for first in 1..subsets {
            let sums = self.backprojected(None, Subset { first, stride: subsets })?;
            for (largest, sum) in largest.iter_mut().zip(sums) {
                *largest = largest.max(sum);
            }
        }
        Ok(largest)
    }

    /// One over each of the `sums`, times the mask. `part` says whether they are sums of voxels or of rays.
    pub fn inverted(&self, mut sums: Vec<f32>, part: Part) -> Result<Array<f32>> {
        let largest = sums.iter().fold(f32::MIN_POSITIVE, |largest, &sum| largest.max(sum));
        // Where weights of both signs cancel, a small sum says nothing of their sizes.
        let least = largest * if self.has_negative_weights { 0.05 } else { 1e-6 };
        for sum in &mut sums {
            *sum = sum.max(least).max(f32::MIN_POSITIVE).recip();
        }
        let (mask, shape) = match part {
            Part::Volume(_) => (&self.voxels, self.voxel_weights_shape()),
            Part::Projections(..) => (&self.rays, self.ray_weights_shape()),
        };
        let mut weights = Array::from_slice(&self.device, shape, &sums)?;
        multiply(&self.arithmetic, part, &mut weights, mask)?;
        Ok(weights)
    }
}

/// Multiplies a part of `values` by `weights`.
pub(super) fn multiply(
    arithmetic: &Slicewise,
    part: Part,
    values: &mut Array<f32>,
    weights: &Array<f32>,
) -> Result<()> {
    arithmetic.update(part, values, Rule::Weigh, Factors::Same([1.0; 2]), [None, Some(weights)])
}

/// The factors with which an update changes the active slices, and leaves the slices that have converged.
pub(super) fn active_factors(is_active: &[bool]) -> Vec<[f32; 2]> {
    is_active.iter().map(|&is_active| [u8::from(is_active).into(), 1.0]).collect()
}
