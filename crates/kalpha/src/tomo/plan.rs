//! Any method, on arrays of a device.

use std::fmt;
use std::ops::ControlFlow;

use super::algorithm::Settings;
use super::direct::Direct;
use super::fdk::Fdk;
use super::solvers::{Iteration, Solution, Solver, Tally};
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
/// let (device, scan) = (Device::auto()?, Simulation::new([60, 2, 64])?);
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
    /// That of the arrays.
    device: Device,
    /// Of a volume, and of projections.
    shapes: [[usize; 3]; 2],
    warnings: Vec<String>,
    direct: Option<Filtered>,
    pub(super) solver: Option<Solver>,
}

enum Filtered {
    Slices(Box<Direct>),
    Volume(Box<Fdk>),
}

impl ReconPlan {
    /// Checks the geometry and the algorithm, and compiles and allocates all that a run needs.
    pub fn new(device: &Device, geometry: &Geometry, algorithm: &Algorithm) -> Result<Self> {
        let settings = algorithm.settings(geometry)?;
        let footprint = |&portion: &Portion| Self::footprint(device, geometry, &settings, portion);
        let portion = device.first_that_fits(
            Portion::resident(device, geometry),
            footprint,
            "use fewer or smaller slices",
        )?;
        Self::in_portions(device, geometry, &settings, portion)
    }

    pub(crate) fn footprint(
        device: &Device,
        geometry: &Geometry,
        settings: &Settings,
        portion: Portion,
    ) -> Footprint {
        let direct = settings.filtering.map(|filtering| match geometry.is_volumetric() {
            true => Fdk::footprint(device, geometry, portion),
            false => Direct::footprint(device, geometry, filtering, portion.batch),
        });
        direct
            .into_iter()
            .chain(
                settings
                    .solving
                    .as_ref()
                    .map(|solving| Solver::footprint(device, geometry, solving, portion)),
            )
            .sum()
    }

    pub(crate) fn in_portions(
        device: &Device,
        geometry: &Geometry,
        settings: &Settings,
        portion: Portion,
    ) -> Result<Self> {
        let home = if portion.blocks.is_parked { device.host()? } else { device.clone() };
        let filtered = |filtering| match geometry.is_volumetric() {
            true => Fdk::new(device, geometry, filtering, portion).map(Box::new).map(Filtered::Volume),
            false => {
                Direct::new(device, geometry, filtering, portion.batch).map(Box::new).map(Filtered::Slices)
            }
        };
        Ok(Self {
            shapes: [geometry.volume_shape(), geometry.projections_shape()],
            warnings: geometry.warnings(settings.solving.is_some()),
            direct: settings.filtering.map(filtered).transpose()?,
            solver: settings
                .solving
                .as_ref()
                .map(|solving| Solver::new([device, &home], geometry, solving, portion))
                .transpose()?,
            device: home,
        })
    }

    pub(crate) fn home(&self) -> &Device {
        &self.device
    }

    /// The method, if it is direct and its rays cross slices.
    pub(crate) fn streamed(&mut self) -> Option<&mut Fdk> {
        if let (Some(Filtered::Volume(fdk)), None) = (&mut self.direct, &self.solver) {
            Some(fdk)
        } else {
            None
        }
    }

    /// Reconstructs line integrals, `[view, row, column]`, into attenuation per voxel, `[z, y, x]`.
    ///
    /// A solver refuses values that are not finite. A direct method does not wait for the device to look at them:
    /// each makes NaN of what its row reaches, and the neighbour that is computed with that.
    pub fn run(&mut self, projections: &Array<f32>, volume: &mut Array<f32>) -> Result<()> {
        self.solve(projections, volume, |_| ControlFlow::Continue(())).map(drop)
    }

    /// The same, with the course of a solver. `progress` hears of each iteration. If it stops the work, that is an
    /// error, and `volume` holds that iteration or the next.
    pub fn solve(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        mut progress: impl FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<Solution> {
        self.check(projections, volume)?;
        self.run_rows(projections, volume, self.shapes[0][0], &mut progress).map(|tally| self.solution(tally))
    }

    /// The same, but the solver starts from what `volume` holds.
    pub fn refine(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        mut progress: impl FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<Solution> {
        self.check(projections, volume)?;
        match (&mut self.solver, &self.direct) {
            (Some(solver), None) => solver
                .solve(projections, volume, (self.shapes[0][0], true), &mut progress)
                .map(|tally| self.solution(tally)),
            _ => Err(error!(Argument, "only a solver can refine a volume, and it must have no other start")),
        }
    }

    fn solution(&self, tally: Tally) -> Solution {
        let mut solution = Solution::from(tally);
        solution.warnings.extend_from_slice(&self.warnings);
        solution
    }

    /// Runs the direct method, and says whether there is one.
    pub(super) fn start(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        rows: usize,
    ) -> Result<bool> {
        match &mut self.direct {
            Some(Filtered::Slices(direct)) => direct.run(projections, volume, 0..rows).map(|()| true),
            Some(Filtered::Volume(fdk)) => fdk.run(projections, volume).map(|()| true),
            None => Ok(false),
        }
    }

    fn check(&self, projections: &Array<f32>, volume: &Array<f32>) -> Result<()> {
        projections.check("projections", &self.device, &self.shapes[1])?;
        volume.check("volume", &self.device, &self.shapes[0])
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
        self.solver.as_mut().map_or(Ok(Tally::default()), |solver| {
            solver.solve(projections, volume, (rows, is_started), progress)
        })
    }
}

impl fmt::Debug for ReconPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "ReconPlan from {:?} to {:?} on {}", self.shapes[1], self.shapes[0], self.device.id())
    }
}
