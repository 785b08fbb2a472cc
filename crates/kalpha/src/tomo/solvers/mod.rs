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

/// The choices of a solver.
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
    data: &'a Array<f32>,
    volume: &'a mut Array<f32>,
    slices: usize,
}

enum Steps {
    Sart(Sart),
    Cgls(Cgls),
    Mlem(Mlem),
    Tv(Box<Tv>),
}

pub(super) struct Solver {
    solving: Solving,
    problem: Problem,
    steps: Steps,
}

impl Solver {
    pub fn footprint(device: &Device, geometry: &Geometry, solving: &Solving, portion: Portion) -> Footprint {
        let [volume, data] =
            [geometry.volume_shape(), geometry.projections_shape()].map(|shape| [&shape[..], &[4]].concat());
        let [one_volume, one_data] = [&volume, &data].map(|shape| Footprint::on_device(shape));
        let own = match solving.method {
            Method::Cgls => one_volume + one_data,
            Method::Tv => {
                Footprint::on_device(&[&volume[..], &[3]].concat())
                    + one_data
                    + Footprint::on_device(&volume[1..]).times(5)
            }
            // These weights then differ from slice to slice.
            Method::Mlem if geometry.is_volumetric() => one_volume,
            _ if geometry.is_volumetric() => one_volume + one_data,
            _ => Footprint::default(),
        };
        // The masks and the weights, and their copies while those are made.
        let planes = [&volume[1..], &[data[0], data[2], 4]]
            .map(|plane| Footprint::on_device(plane).times(4) + Footprint::on_host(plane).times(2));
        let copies = match solving.method {
            _ if !geometry.is_volumetric() => Footprint::default(),
            Method::Cgls => Footprint::default(),
            // They are gone before the data and the volume come.
            _ if portion.blocks.is_parked => one_volume,
            _ => one_volume.times(2).max(one_data).parked(),
        };
        let state = one_volume + one_data + own + copies + planes.into_iter().sum();
        Projector::footprint(device, geometry, solving.projector, portion)
            + if portion.blocks.is_parked { state.parked() } else { state }
    }

    /// The first device projects, and the second has the arrays.
    pub fn new(
        devices: [&Device; 2],
        geometry: &Geometry,
        solving: &Solving,
        portion: Portion,
    ) -> Result<Self> {
        let mut problem = Problem::new(devices, geometry, solving, portion)?;
        let steps = match solving.method {
            Method::Cgls => Steps::Cgls(Cgls::new(&problem)?),
            Method::Mlem => Steps::Mlem(Mlem::new(&mut problem)?),
            Method::Tv => Steps::Tv(Box::new(Tv::new(&mut problem)?)),
            Method::Sirt | Method::Sart => Steps::Sart(Sart::new(&mut problem, solving.subsets)?),
            Method::Fourier | Method::Fbp => return Err(error!(Argument, "{} is no solver", solving.method)),
        };
        Ok(Self { solving: solving.clone(), problem, steps })
    }

    /// Solves the first `slices`, from what `volume` holds if it `is_started`. Where rays cross slices, all are solved, and count
    /// as one.
    pub fn solve(
        &mut self,
        data: &Array<f32>,
        volume: &mut Array<f32>,
        (slices, is_started): (usize, bool),
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<Tally> {
        let slices = if self.problem.is_joint { 1 } else { slices };
        let (Self { solving, problem, steps }, slab) = (self, &mut Slab { data, volume, slices });
        let mut tally = Tally::default();
        let data_squares = problem.begin(slab, is_started, &mut tally)?;
        let mut squares = match steps {
            Steps::Tv(tv) => return tv.solve(problem, solving, slab, tally, progress),
            Steps::Mlem(mlem) => {
                mlem.begin(problem, slab, &data_squares, is_started).and_then(|()| problem.measure(slab))?
            }
            Steps::Cgls(cgls) => cgls.begin(problem, slab)?,
            Steps::Sart(_) => problem.measure(slab)?,
        };
        let least = solving.tolerance.max(LEAST_RESIDUAL).powi(2);
        for _ in 0..solving.iterations {
            // A slice that is done stands still, so that it does not depend on its neighbours.
            let is_active: Vec<_> =
                squares.iter().zip(&data_squares).map(|(squares, data)| *squares > least * data).collect();
            if !is_active.contains(&true) && tally.has_iterations() {
                break;
            }
            squares = match steps {
                Steps::Sart(sart) => sart.step(problem, slab, &is_active)?,
                Steps::Cgls(cgls) => cgls.step(problem, slab, &is_active)?,
                Steps::Mlem(mlem) => mlem.step(problem, slab, &is_active)?,
                Steps::Tv(_) => unreachable!("it has a loop of its own, over all slices at once"),
            };
            tally.record(squares.iter().sum(), solving.iterations, progress)?;
        }
        Ok(tally)
    }
}
