//! Iterative methods, written once over a projector and the arithmetic of `slicewise`.
//!
//! Each finds a volume x whose projections Ax fit the data p. Every iteration ends by measuring the residual
//! p - Ax, which the next one starts from. Nothing but a few sums for each slice comes to the host.

mod cgls;
mod mlem;
mod parked;
mod problem;
mod sart;
mod tally;
mod tv;
mod weights;

use std::ops::ControlFlow;

use self::cgls::Cgls;
use self::mlem::Mlem;
pub(crate) use self::parked::Parked;
use self::problem::Problem;
use self::sart::Sart;
pub(crate) use self::tally::Tally;
pub use self::tally::{Iteration, Solution};
use self::tv::Tv;
pub(crate) use self::weights::Origin;
use super::mask::Elements;
use super::{Geometry, Mask, Method, Portion, Projector, ProjectorKind, RayWeights};
use crate::Array;
use crate::device::{Device, Footprint};
use crate::error::{Result, error};
use crate::ops::ray_duals::RayDuals;

/// A residual below this is rounding.
const LEAST_RESIDUAL: f64 = 1e-7;

/// The checked choices of a solver.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Solving {
    pub method: Method,
    pub projector: ProjectorKind,
    pub iterations: usize,
    /// Whether TV may stop before the last iteration, once the volume hardly changes.
    pub stops_when_converged: bool,
    pub subsets: usize,
    pub bounds: [f32; 2],
    pub tolerance: f64,
    pub tv_weight: Option<f64>,
    pub mask: Option<Mask>,
    pub ray_mask: Option<Mask>,
    pub ray_weights: Option<RayWeights>,
}

impl Solving {
    fn has_3d_voxels(&self) -> bool {
        self.mask.as_ref().is_some_and(Mask::is_3d)
    }

    fn has_3d_rays(&self) -> bool {
        self.ray_mask.as_ref().is_some_and(Mask::is_3d)
            || self.ray_weights.as_ref().is_some_and(RayWeights::is_3d)
    }

    /// Whether a mask or the weights differ from slice to slice.
    fn has_3d_weights(&self) -> bool {
        self.has_3d_voxels() || self.has_3d_rays()
    }

    /// Whether a ray's weight may be far from its neighbour's.
    pub(super) fn has_uneven_rays(&self) -> bool {
        self.ray_mask.is_some()
            || self.ray_weights.as_ref().is_some_and(|weights| !weights.statistics().is_even)
    }

    /// Refuses masks and weights that do not suit a `volume` and its `projections`. Their slices and rows are counted only
    /// if those shapes are of the whole.
    pub fn check_weights(&self, volume: [usize; 3], projections: [usize; 3], is_whole: bool) -> Result<()> {
        if let Some(mask) = &self.mask {
            mask.check("--mask", Elements::Voxels, volume, is_whole)?;
        }
        if let Some(mask) = &self.ray_mask {
            mask.check("--ray-mask", Elements::Rays, projections, is_whole)?;
        }
        self.ray_weights.as_ref().map_or(Ok(()), |weights| weights.check(projections, is_whole))
    }
}

/// Some slices that are being solved.
struct Slab<'a> {
    /// The measured projections, p.
    data: &'a Array<f32>,
    /// The current estimate, x.
    volume: &'a mut Array<f32>,
    /// How many of the arrays' slices are solved. It is 1 where rays cross slices, since all then count as one.
    slices: usize,
}

/// The state of the chosen method.
enum MethodState {
    Sart(Sart),
    Cgls(Cgls),
    Mlem(Mlem),
    Tv(Box<Tv>),
}

impl MethodState {
    /// The state of a method that derives its own weights from those of the problem.
    fn for_weights(problem: &mut Problem, solving: &Solving) -> Result<Self> {
        Ok(match solving.method {
            Method::Cgls => Self::Cgls(Cgls::new(problem)?),
            Method::Mlem => Self::Mlem(Mlem::new(problem)?),
            Method::Sirt | Method::Sart => Self::Sart(Sart::new(problem, solving.subsets)?),
            Method::Fourier | Method::Fbp | Method::Tv => {
                unreachable!("{} derives no weights", solving.method)
            }
        })
    }
}

/// The plan of an iterative method, with its projector and scratch.
pub(super) struct Solver {
    solving: Solving,
    geometry: Geometry,
    problem: Problem,
    /// Where the slab lies whose weights the problem has.
    origin: Origin,
    /// It is missing only while it is made anew for other weights.
    state: Option<MethodState>,
}

impl Solver {
    pub fn footprint(device: &Device, geometry: &Geometry, solving: &Solving, portion: Portion) -> Footprint {
        let [depth, height, width] = geometry.volume_shape();
        let [views, rows, columns] = geometry.projections_shape();
        let one_volume = Footprint::on_device(&[depth, height, width, 4]);
        let one_data = Footprint::on_device(&[views, rows, columns, 4]);
        let method_arrays = match solving.method {
            Method::Cgls => one_volume + one_data,
            Method::Tv => {
                let gradient_duals = Footprint::on_device(&[depth, height, width, 4, 3]);
                let boundary_slices = Footprint::on_device(&[height, width, 4]).times(5);
                gradient_duals + one_data + boundary_slices + RayDuals::footprint(columns)
            }
            // Where rays cross slices, the weights of MLEM, SIRT and SART differ from slice to slice.
            Method::Mlem if geometry.is_volumetric() => one_volume,
            _ if geometry.is_volumetric() => one_volume + one_data,
            _ => Footprint::default(),
        };
        // The masks and weights of one slice and of one sinogram, and their copies while they are made.
        let planes = [[height, width, 4], [views, columns, 4]]
            .map(|plane| Footprint::on_device(&plane).times(4) + Footprint::on_host(&plane).times(2));
        // Weights that differ from slice to slice are computed in copies on the host.
        let weight_copies = match solving.method {
            _ if !geometry.is_volumetric() => Footprint::default(),
            Method::Cgls => Footprint::default(),
            // The copies are freed before the parked data and volume are allocated.
            _ if portion.blocks.is_parked => one_volume,
            _ => one_volume.times(2).max(one_data).parked(),
        };
        // Masks and weights in 3D: the given ones, those of a slab, those that a method derives, and copies of them.
        let masks = solving.mask.iter().chain(&solving.ray_mask).map(Mask::bytes);
        let given =
            Footprint::on_host(&[masks.chain(solving.ray_weights.iter().map(RayWeights::bytes)).sum()]);
        let of_slab = one_volume.times(2) + one_data.times(3) + (one_volume + one_data).times(2).parked();
        let own_weights = (given + of_slab).times(solving.has_3d_weights().into());
        let arrays =
            one_volume + one_data + method_arrays + own_weights + weight_copies + planes.into_iter().sum();
        Projector::footprint(device, geometry, solving.projector, portion)
            + if portion.blocks.is_parked { arrays.parked() } else { arrays }
    }

    /// A solver that projects on `projector_device`, and keeps its arrays on `array_device`.
    pub fn new(
        projector_device: &Device,
        array_device: &Device,
        geometry: &Geometry,
        solving: &Solving,
        portion: Portion,
    ) -> Result<Self> {
        let mut problem = Problem::new(projector_device, array_device, geometry, solving, portion)?;
        // The steps of TV must suit every slab, so they are found before the problem has the weights of one.
        let tv =
            (solving.method == Method::Tv).then(|| Tv::new(&mut problem, geometry, solving)).transpose()?;
        let origin = Origin::default();
        if solving.has_3d_weights() || solving.ray_weights.is_some() {
            problem.place(geometry, solving, origin)?;
        }
        let state = match tv {
            Some(tv) => MethodState::Tv(Box::new(tv)),
            None => MethodState::for_weights(&mut problem, solving)?,
        };
        Ok(Self { solving: solving.clone(), geometry: geometry.clone(), problem, origin, state: Some(state) })
    }

    /// Takes the masks and weights of the slab at this `origin`.
    pub fn place(&mut self, origin: Origin) -> Result<()> {
        if !self.solving.has_3d_weights() || (origin == self.origin && self.state.is_some()) {
            return Ok(());
        }
        self.state.take_if(|state| !matches!(state, MethodState::Tv(_)));
        self.problem.place(&self.geometry, &self.solving, origin)?;
        self.origin = origin;
        if self.state.is_none() {
            self.state = Some(MethodState::for_weights(&mut self.problem, &self.solving)?);
        }
        Ok(())
    }

    /// Solves the first `slices`, from what `volume` holds if it `is_started`. Where rays cross slices, all are solved, and count
    /// as one.
    pub fn solve(
        &mut self,
        data: &Array<f32>,
        volume: &mut Array<f32>,
        slices: usize,
        is_started: bool,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<Tally> {
        let slices = if self.problem.is_joint { 1 } else { slices };
        let Self { solving, problem, state: Some(state), .. } = self else {
            return Err(error!(Memory, "this plan lost its weights when memory ran out. Make it anew"));
        };
        let slab = &mut Slab { data, volume, slices };
        let mut tally = Tally::default();
        let data_squares = problem.begin(slab, is_started, &mut tally)?;
        let mut residual_squares = match state {
            MethodState::Tv(tv) => return tv.solve(problem, solving, slab, tally, progress),
            MethodState::Mlem(mlem) => {
                mlem.begin(problem, slab, &data_squares, is_started)?;
                problem.measure(slab)?
            }
            MethodState::Cgls(cgls) => cgls.begin(problem, slab)?,
            MethodState::Sart(_) => problem.measure(slab)?,
        };
        let squared_tolerance = solving.tolerance.max(LEAST_RESIDUAL).powi(2);
        for _ in 0..solving.iterations {
            // A slice that has converged is left unchanged, so that it does not depend on its neighbours.
            let is_active: Vec<_> = residual_squares
                .iter()
                .zip(&data_squares)
                .map(|(squares, data)| *squares > squared_tolerance * data)
                .collect();
            if !is_active.contains(&true) && tally.has_iterations() {
                break;
            }
            residual_squares = match state {
                MethodState::Sart(sart) => sart.step(problem, slab, &is_active)?,
                MethodState::Cgls(cgls) => cgls.step(problem, slab, &is_active)?,
                MethodState::Mlem(mlem) => mlem.step(problem, slab, &is_active)?,
                MethodState::Tv(_) => unreachable!("it has a loop of its own, over all slices at once"),
            };
            tally.record(residual_squares.iter().sum(), solving.iterations, progress)?;
        }
        Ok(tally)
    }
}
