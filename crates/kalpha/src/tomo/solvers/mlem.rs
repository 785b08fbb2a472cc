//! Expectation maximisation: x *= C A' ((p + b) / (Ax + b)), where C is one over each voxel's weight.
//!
//! The small background b keeps the ratio finite where both are near zero, and does not move the solution. Data below
//! -b count as -b. The step is computed from the ratio's excess over 1, so it stands still at a fit whatever C is.

use super::Slab;
use super::problem::{Problem, switches};
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::{Array, Result};

/// As shares of the data's RMS. The second must outweigh the ringing of the Fourier projector.
const BACKGROUND: [f64; 2] = [1e-5, 0.05];
/// A voxel at zero would stay there, so a start is raised by this share of a typical value.
const LIFT: f64 = 0.01;

pub(super) struct Mlem {
    voxel_weights: Array<f32>,
    longest_ray: f64,
    /// For each slice.
    backgrounds: Vec<[f32; 2]>,
}

impl Mlem {
    pub fn new(problem: &mut Problem) -> Result<Self> {
        let longest_ray = problem.ray_sums()?.to_vec()?.into_iter().fold(1.0, f32::max).into();
        let sums = problem.voxel_sums(1)?;
        Ok(Self {
            voxel_weights: problem.inverted(sums, Part::Volume(1))?,
            longest_ray,
            backgrounds: Vec::new(),
        })
    }

    pub fn begin(
        &mut self,
        problem: &Problem,
        slab: &mut Slab,
        data_squares: &[f64],
        is_started: bool,
    ) -> Result<()> {
        let scaled = |share: f64| {
            let factors = data_squares
                .iter()
                .map(|squares| [(share * (squares / problem.ray_count() as f64).sqrt()) as f32, 1.0]);
            factors.collect::<Vec<_>>()
        };
        self.backgrounds = scaled(BACKGROUND[usize::from(problem.has_negative_weights)]);
        let (volume, lifts) =
            (Part::Volume(slab.slices), scaled(if is_started { LIFT } else { 1.0 } / self.longest_ray));
        problem.arithmetic.update(
            volume,
            slab.volume,
            Rule::Mix([0.0, f32::INFINITY]),
            Factors::Same([0.0, 1.0]),
            [None; 2],
        )?;
        problem.arithmetic.update(
            volume,
            slab.volume,
            Rule::MIX,
            Factors::Each(&lifts),
            [None, Some(&problem.voxels)],
        )
    }

    pub fn step(&self, problem: &mut Problem, slab: &mut Slab, is_active: &[bool]) -> Result<Vec<f64>> {
        let (views, data) =
            (Part::Projections(slab.slices, Subset::ALL), [Some(slab.data), Some(&problem.rays)]);
        problem.arithmetic.update(
            views,
            &mut problem.residual,
            Rule::Excess,
            Factors::Each(&self.backgrounds),
            data,
        )?;
        problem.backproject(slab.slices, Subset::ALL)?;
        let step = [Some(&problem.gradient), Some(&self.voxel_weights)];
        problem.arithmetic.update(
            Part::Volume(slab.slices),
            slab.volume,
            Rule::Grow,
            Factors::Each(&switches(is_active)),
            step,
        )?;
        problem.measure(slab)
    }
}
