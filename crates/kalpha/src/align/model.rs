//! The volume that the moved views are explained by, and its projections.
//!
//! Each update adds the filtered backprojection of what the projections still lack. So the volume comes to explain views that
//! one reconstruction does not, as with a missing wedge or in a cone.

use super::sample::{MOST_WIDENING, Sample};
use super::{Grid, Problem};
use crate::device::Footprint;
use crate::ops::slicewise::{Factors, Part, Rule, Slicewise};
use crate::stream::{Copier, Incoming, Staged};
use crate::tomo::Portion;
use crate::{Algorithm, Array, Device, Geometry, Mask, Method, Projector, ProjectorKind, ReconPlan, Result};

/// An update overshoots, and must be damped, if a slice has more than this many voxels across for each view of half a turn.
const VOXELS_FOR_EACH_VIEW: f64 = 2.0;

pub(super) struct Model {
    /// The residual on its way to the device, and the projections on their way back.
    views: Staged<f32>,
    copier: Copier,
    plan: ReconPlan,
    projector: Projector,
    volume: Array<f32>,
    update: Array<f32>,
    arithmetic: Slicewise,
    /// The share of each update that is added.
    relaxation: f32,
    /// Whether each update clears the voxels that it leaves negative.
    pub is_never_negative: bool,
}

fn algorithm(geometry: &Geometry) -> Algorithm {
    Algorithm::default()
        .method(if geometry.is_plain() { Method::Fourier } else { Method::Fbp })
        .mask(Mask::disc())
}

fn fastest_projector(geometry: &Geometry) -> ProjectorKind {
    if geometry.is_plain() { ProjectorKind::Fourier } else { ProjectorKind::Direct }
}

impl Model {
    pub fn footprint(problem: &Problem, grid: Grid, device: &Device) -> Result<Footprint> {
        let geometry = problem.geometry(grid, MOST_WIDENING)?;
        let [depth, height, width] = geometry.volume_shape();
        let settings = algorithm(&geometry).settings(&geometry)?;
        // Each plan takes the fastest portion that fits the budget by itself, so the largest is counted.
        let portion = Portion::resident(device, &geometry)[0];
        Ok(Staged::<f32>::footprint(device, &[geometry.views(), grid.pixels(), 4])
            + Footprint::on_device(&[depth, height, width, 4]).times(2)
            + ReconPlan::footprint(device, &geometry, &settings, portion)
            + Projector::footprint(device, &geometry, fastest_projector(&geometry), portion))
    }

    pub fn new(problem: &Problem, sample: &Sample, grid: Grid, device: &Device) -> Result<Self> {
        let geometry = problem.geometry(grid, sample.widening())?;
        let shape = geometry.volume_shape();
        let relaxation = VOXELS_FOR_EACH_VIEW * problem.views_in_half_turn() / shape[2] as f64;
        Ok(Self {
            views: Staged::new(device, &geometry.projections_shape())?,
            copier: Copier::new(device)?,
            plan: ReconPlan::new(device, &geometry, &algorithm(&geometry))?,
            projector: Projector::new(device, &geometry, fastest_projector(&geometry))?,
            volume: Array::zeros(device, &shape)?,
            update: Array::zeros(device, &shape)?,
            arithmetic: Slicewise::new(device, shape[0], false)?,
            relaxation: relaxation.min(1.0) as f32,
            is_never_negative: false,
        })
    }

    /// Starts again from an empty volume.
    pub fn clear(&mut self) -> Result<()> {
        self.volume.zero()?;
        self.volume.device().synchronize()
    }

    /// The projections of the last update, `[view, row, column]`. The caller replaces them by the residual for the next one.
    pub fn views(&mut self) -> Result<&mut [f32]> {
        self.views.host()
    }

    pub fn update(&mut self) -> Result<()> {
        self.views.upload(&self.copier)?;
        self.plan.run(&self.views.array, &mut self.update)?;
        // The volume gains its share of the update. The first rule also clamps each voxel to its two bounds.
        self.arithmetic.update(
            Part::Volume(self.volume.shape()[0]),
            &mut self.volume,
            if self.is_never_negative { Rule::Mix([0.0, f32::INFINITY]) } else { Rule::MIX },
            Factors::Same([self.relaxation, 1.0]),
            [Some(&self.update), None],
        )?;
        self.projector.forward(&self.volume, &mut self.views.array)?;
        self.volume.device().synchronize()?;
        let count = self.views.array.count();
        self.copier.download(&mut self.views, count)
    }
}
