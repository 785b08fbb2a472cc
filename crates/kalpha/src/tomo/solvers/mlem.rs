//! Expectation maximisation: x *= C A' ((p + b) / (Ax + b)), where C is one over each voxel's weight.
//!
//! The small background b keeps the ratio finite where both are near zero, and does not move the solution. Data below
//! -b count as -b. The step is computed from the ratio's excess over 1, so it stands still at a fit whatever C is.

use super::Slab;
use super::problem::{Problem, active_factors};
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::{Array, Result};

/// The background b, as a share of the data's RMS.
const BACKGROUND: f64 = 1e-5;
/// The background for the Fourier projector, whose ringing it must outweigh.
const FOURIER_BACKGROUND: f64 = 0.05;
/// A voxel at zero would stay there, so a start is raised by this share of a typical value.
const LIFT: f64 = 0.01;

pub(super) struct Mlem {
    /// The weights C of the voxels.
    voxel_weights: Array<f32>,
    /// The length of the longest ray within the mask, in voxels, and at least 1.
    longest_ray: f64,
    /// Each slice's background b, as the factors of an update.
    backgrounds: Vec<[f32; 2]>,
}

impl Mlem {
    pub fn new(problem: &mut Problem) -> Result<Self> {
        let longest_ray = problem.ray_sums()?.to_vec()?.into_iter().fold(1.0, f32::max).into();
        let sums = problem.voxel_sums(1)?;
        Ok(Self {
            voxel_weights: problem.inverted(sums, Part::Volume(problem.weighted_slices()))?,
            longest_ray,
            backgrounds: Vec::new(),
        })
    }

    /// Sets each slice's background, and makes the start positive within the mask.
    pub fn begin(
        &mut self,
        problem: &Problem,
        slab: &mut Slab,
        data_squares: &[f64],
        is_started: bool,
    ) -> Result<()> {
        let rays = problem.ray_count() as f64;
        let share_of_rms = |share: f64| -> Vec<[f32; 2]> {
            data_squares.iter().map(|squares| [(share * (squares / rays).sqrt()) as f32, 1.0]).collect()
        };
        self.backgrounds =
            share_of_rms(if problem.has_negative_weights { FOURIER_BACKGROUND } else { BACKGROUND });
        let lift = if is_started { LIFT } else { 1.0 };
        let lifts = share_of_rms(lift / self.longest_ray);
        let volume = Part::Volume(slab.slices);
        // Negative voxels become 0, and then all within the mask are lifted.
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

    /// One iteration, from the residual of the last. Returns each slice's squared residual after it.
    pub fn step(&self, problem: &mut Problem, slab: &mut Slab, is_active: &[bool]) -> Result<Vec<f64>> {
        problem.arithmetic.update(
            Part::Projections(slab.slices, Subset::ALL),
            &mut problem.residual,
            Rule::Excess,
            Factors::Each(&self.backgrounds),
            [Some(slab.data), Some(&problem.rays)],
        )?;
        problem.backproject(slab.slices, Subset::ALL)?;
        problem.arithmetic.update(
            Part::Volume(slab.slices),
            slab.volume,
            Rule::Grow,
            Factors::Each(&active_factors(is_active)),
            [Some(&problem.gradient), Some(&self.voxel_weights)],
        )?;
        problem.measure(slab)
    }
}
