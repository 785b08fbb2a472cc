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

use std::ops::ControlFlow;

use self::cgls::Cgls;
use self::mlem::Mlem;
pub(crate) use self::parked::Parked;
use self::problem::Problem;
use self::sart::Sart;
pub(crate) use self::tally::Tally;
pub use self::tally::{Iteration, Solution};
use self::tv::Tv;
use super::{Geometry, Mask, Method, Portion, Projector, ProjectorKind};
use crate::Array;
use crate::device::{Device, Footprint};
use crate::error::{Result, error};

/// A residual below this is rounding.
const LEAST_RESIDUAL: f64 = 1e-7;

/// The checked choices of a solver.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Solving {
    pub method: Method,
    pub projector: ProjectorKind,
    pub iterations: usize,
    pub subsets: usize,
    pub bounds: [f32; 2],
    pub tolerance: f64,
    pub tv_weight: Option<f64>,
    pub mask: Option<Mask>,
    pub ray_mask: Option<Mask>,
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

/// The plan of an iterative method, with its projector and scratch.
pub(super) struct Solver {
    solving: Solving,
    problem: Problem,
    state: MethodState,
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
                gradient_duals + one_data + boundary_slices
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
        let arrays = one_volume + one_data + method_arrays + weight_copies + planes.into_iter().sum();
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
        let state = match solving.method {
            Method::Cgls => MethodState::Cgls(Cgls::new(&problem)?),
            Method::Mlem => MethodState::Mlem(Mlem::new(&mut problem)?),
            Method::Tv => MethodState::Tv(Box::new(Tv::new(&mut problem)?)),
            Method::Sirt | Method::Sart => MethodState::Sart(Sart::new(&mut problem, solving.subsets)?),
            Method::Fourier | Method::Fbp => return Err(error!(Argument, "{} is no solver", solving.method)),
        };
        Ok(Self { solving: solving.clone(), problem, state })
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
        let Self { solving, problem, state } = self;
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
