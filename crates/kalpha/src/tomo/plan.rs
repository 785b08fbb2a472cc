//! The plan of a reconstruction by any method, for arrays on a device.
//!
//! A plan has a direct method, a solver, or both. With both, the solver starts from the direct method's result.

use std::fmt;
use std::ops::ControlFlow;

use super::algorithm::Settings;
use super::direct::{Direct, Filtering};
use super::fdk::Fdk;
use super::masking::Masking;
use super::solvers::{Iteration, Origin, Solution, Solver, Tally};
use super::transposed::Transposed;
use super::{Algorithm, Geometry, Portion};
use crate::Array;
use crate::device::{Device, Footprint};
use crate::error::{Result, error};

/// A reconstruction of arrays on a device. It holds its kernels, tables and scratch.
///
/// ```
/// use std::ops::ControlFlow;
///
/// use kalpha::{Algorithm, Array, Device, Method, ReconPlan, Simulation};
///
/// # fn main() -> kalpha::Result<()> {
/// let device = Device::auto()?;
/// let scan = Simulation::new([60, 2, 64])?;
/// let geometry = scan.geometry();
/// let projections = Array::from_slice(&device, &geometry.projections_shape(), &scan.line_integrals()?)?;
/// let mut volume = Array::zeros(&device, &geometry.volume_shape())?;
///
/// let mut plan = ReconPlan::new(&device, geometry, &Algorithm::default().method(Method::Cgls))?;
/// let solution = plan.solve(&projections, &mut volume, |_| ControlFlow::Continue(()))?;
/// assert!(solution.residuals[19] < 0.01);
/// # Ok(())
/// # }
/// ```
pub struct ReconPlan {
    /// The device that holds the arrays. It is the host if they are too large for the device that computes.
    device: Device,
    volume_shape: [usize; 3],
    projections_shape: [usize; 3],
    warnings: Vec<String>,
    direct: Option<DirectMethod>,
    masking: Option<Masking>,
    /// The transpose of the direct method, once it has been asked for.
    transposed: Option<Box<Transposed>>,
    /// Whether the user chose the solver's start, which rules out another.
    is_start_chosen: bool,
    pub(super) solver: Option<Solver>,
}

/// Filtered backprojection, in the form that the geometry needs.
enum DirectMethod {
    /// Each slice comes from one detector row.
    Slices(Box<Direct>),
    /// Rays cross slices.
    Volume(Box<Fdk>),
}

impl DirectMethod {
    fn footprint(device: &Device, geometry: &Geometry, filtering: Filtering, portion: Portion) -> Footprint {
        if geometry.is_volumetric() {
            Fdk::footprint(device, geometry, filtering, portion)
        } else {
            Direct::footprint(device, geometry, filtering, portion.batch)
        }
    }

    fn new(
        device: &Device,
        geometry: &Geometry,
        filtering: Filtering,
        portion: Portion,
        earlier: Option<Direct>,
    ) -> Result<Self> {
        Ok(if geometry.is_volumetric() {
            drop(earlier);
            Self::Volume(Box::new(Fdk::new(device, geometry, filtering, portion)?))
        } else {
            Self::Slices(Box::new(Direct::new(device, geometry, filtering, portion.batch, earlier)?))
        })
    }
}

impl ReconPlan {
    /// Checks the geometry and the algorithm, and compiles and allocates all that a run needs.
    pub fn new(device: &Device, geometry: &Geometry, algorithm: &Algorithm) -> Result<Self> {
        let settings = algorithm.settings(geometry)?;
        settings.check_whole(geometry.volume_shape(), geometry.projections_shape())?;
        let footprint = |&portion: &Portion| Self::footprint(device, geometry, &settings, portion);
        let portions = if settings.has_tiles(geometry) {
            Portion::resident_in_tiles(device, geometry)
        } else {
            Portion::resident(device, geometry)
        };
        let portion = device.first_that_fits(portions, footprint, "use fewer or smaller slices")?;
        Self::in_portions(device, geometry, &settings, portion)
    }

    pub(crate) fn footprint(
        device: &Device,
        geometry: &Geometry,
        settings: &Settings,
        portion: Portion,
    ) -> Footprint {
        let direct =
            settings.filtering.map(|filtering| DirectMethod::footprint(device, geometry, filtering, portion));
        let solver =
            settings.solving.as_ref().map(|solving| Solver::footprint(device, geometry, solving, portion));
        let masking = settings.direct_mask.as_ref().map(|_| Masking::footprint(geometry));
        direct.into_iter().chain(solver).chain(masking).sum()
    }

    /// A plan that works in portions of a given size. `settings` must have been made for `geometry`.
    pub(crate) fn in_portions(
        device: &Device,
        geometry: &Geometry,
        settings: &Settings,
        portion: Portion,
    ) -> Result<Self> {
        Self::replacing(None, device, geometry, settings, portion)
    }

    /// As [`Self::in_portions`]. What still serves of an `earlier` plan on this device is kept, and the rest is freed first.
    pub(crate) fn replacing(
        earlier: Option<Self>,
        device: &Device,
        geometry: &Geometry,
        settings: &Settings,
        portion: Portion,
    ) -> Result<Self> {
        let earlier = match earlier.and_then(|plan| plan.direct).filter(|_| settings.filtering.is_some()) {
            Some(DirectMethod::Slices(direct)) => Some(*direct),
            _ => None,
        };
        let home = if portion.blocks.is_parked { device.host()? } else { device.clone() };
        let warnings = geometry.warnings(settings.solving.is_some());
        let direct = match settings.filtering {
            Some(filtering) => Some(DirectMethod::new(device, geometry, filtering, portion, earlier)?),
            None => None,
        };
        let solver = match &settings.solving {
            Some(solving) => Some(Solver::new(device, &home, geometry, solving, portion)?),
            None => None,
        };
        let masking =
            settings.direct_mask.as_ref().map(|mask| Masking::new(&home, geometry, mask)).transpose()?;
        Ok(Self {
            device: home,
            volume_shape: geometry.volume_shape(),
            projections_shape: geometry.projections_shape(),
            warnings,
            direct,
            masking,
            transposed: None,
            is_start_chosen: settings.is_start_chosen,
            solver,
        })
    }

    /// The device that must hold the projections and the volume.
    pub(crate) fn home(&self) -> &Device {
        &self.device
    }

    /// The direct method, if it can take its rows in parts: its rays cross slices, and no solver follows it.
    pub(crate) fn streamed(&mut self) -> Option<&mut Fdk> {
        match &mut self.direct {
            Some(DirectMethod::Volume(fdk)) if self.solver.is_none() => Some(fdk),
            _ => None,
        }
    }

    /// Reconstructs line integrals, `[view, row, column]`, into attenuation per voxel, `[z, y, x]`.
    ///
    /// A solver refuses values that are not finite. A direct method does not wait for the device to look at them:
    /// such a value makes NaN of the slices that its row reaches, and of the neighbour that is computed with them.
    pub fn run(&mut self, projections: &Array<f32>, volume: &mut Array<f32>) -> Result<()> {
        self.solve(projections, volume, |_| ControlFlow::Continue(())).map(drop)
    }

    /// Reconstructs as [`ReconPlan::run`] does, and returns the residuals and warnings. `progress` is called after
    /// each iteration. If it stops the work, that is an error, and `volume` holds that iteration or the next.
    pub fn solve(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        mut progress: impl FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<Solution> {
        self.check(projections, volume)?;
        let tally = self.run_rows(projections, volume, self.volume_shape[0], &mut progress)?;
        Ok(self.solution(tally))
    }

    /// Reconstructs as [`ReconPlan::solve`] does, but the solver starts from what `volume` holds.
    pub fn refine(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        mut progress: impl FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<Solution> {
        self.check(projections, volume)?;
        let has_other_start = self.is_start_chosen && self.direct.is_some();
        let Some(solver) = self.solver.as_mut().filter(|_| !has_other_start) else {
            return Err(error!(
                Argument,
                "only a solver can refine a volume, and it must have no other start"
            ));
        };
        let is_started = true;
        let tally = solver.solve(projections, volume, self.volume_shape[0], is_started, &mut progress)?;
        Ok(self.solution(tally))
    }

    /// Applies the exact transpose of [`ReconPlan::run`], which takes the gradient of a function of the volume to its gradient by the
    /// projections. The first call allocates about twice the size of the projections.
    ///
    /// Only a direct method has a transpose, and not for a helix, a tilted offset detector, or Fourier laminography.
    pub fn adjoint(&mut self, volume: &Array<f32>, projections: &mut Array<f32>) -> Result<()> {
        self.check(projections, volume)?;
        let Some(direct) = self.direct.as_ref().filter(|_| self.solver.is_none()) else {
            return Err(error!(Argument, "a solver has no transpose. Use --method fbp"));
        };
        let transposed = match &mut self.transposed {
            Some(transposed) => transposed,
            absent => {
                let forward = match direct {
                    DirectMethod::Slices(direct) => direct.forward(self.projections_shape),
                    DirectMethod::Volume(fdk) => fdk.forward(self.projections_shape)?,
                };
                absent.insert(Box::new(Transposed::new(&self.device, forward)?))
            }
        };
        let cosines = if let DirectMethod::Volume(fdk) = direct { fdk.cosines() } else { None };
        let Some(masking) = &self.masking else { return transposed.run(volume, cosines, projections) };
        let mut masked = Array::zeros(&self.device, volume.shape())?;
        masked.copy_from(volume)?;
        masking.run(&mut masked, self.volume_shape[0])?;
        transposed.run(&masked, cosines, projections)
    }

    /// Whether the plan is a linear operator, as a direct method is and a solver is not.
    pub fn is_linear(&self) -> bool {
        self.solver.is_none()
    }

    fn solution(&self, tally: Tally) -> Solution {
        let mut solution = Solution::from(tally);
        solution.warnings.extend_from_slice(&self.warnings);
        solution
    }

    /// Tells a solver where the next slices lie in its masks and weights.
    pub(crate) fn place(&mut self, origin: Origin) -> Result<()> {
        self.solver.as_mut().map_or(Ok(()), |solver| solver.place(origin))
    }

    /// Runs the plan's direct method on the first `rows`. Returns whether the plan has a direct method.
    pub(super) fn start(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        rows: usize,
    ) -> Result<bool> {
        match &mut self.direct {
            Some(DirectMethod::Slices(direct)) => direct.run(projections, volume, 0..rows).map(|()| true),
            Some(DirectMethod::Volume(fdk)) => fdk.run(projections, volume).map(|()| true),
            None => Ok(false),
        }
    }

    fn check(&self, projections: &Array<f32>, volume: &Array<f32>) -> Result<()> {
        projections.check("projections", &self.device, &self.projections_shape)?;
        volume.check("volume", &self.device, &self.volume_shape)
    }

    /// Reconstructs the first `rows`.
    pub(crate) fn run_rows(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        rows: usize,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<Tally> {
        let is_started = self.start(projections, volume, rows)?;
        match &mut self.solver {
            Some(solver) => solver.solve(projections, volume, rows, is_started, progress),
            None => self.mask(volume, rows).map(|()| Tally::default()),
        }
    }

    /// Applies a direct method's mask, if it has one, to the first `slices` of a `volume`.
    pub(crate) fn mask(&self, volume: &mut Array<f32>, slices: usize) -> Result<()> {
        self.masking.as_ref().map_or(Ok(()), |masking| masking.run(volume, slices))
    }
}

impl fmt::Debug for ReconPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "ReconPlan from {:?} to {:?} on {}",
            self.projections_shape,
            self.volume_shape,
            self.device.id()
        )
    }
}
