//! The step sizes of each iteration, and when the iterations have converged.
//!
//! The volume's step τ, the step σ of the gradient's duals, and the step Σ of the rays' duals must keep
//! τ (σ ∇'∇ + A'ΣA) below 1. If Σ is a ramp filter, A'ΣA is nearly the same at all frequencies, so that coarse and fine detail
//! converge together. That is what makes this solver fast.
//!
//! The constants were chosen on simulated scans from low dose to no noise, for the least error after the fewest iterations.

use std::f64::consts::PI;

use super::super::problem::{COPY_WEIGHTS, Problem, multiply};
use crate::ops::Subset;
use crate::ops::ray_duals::{MOST_OCTAVES, PhotonNoise, RayDuals, Rays, Step};
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::random::Draws;
use crate::{Array, Geometry, Result};

/// Every step is this many times as long as the plain method's, which saves iterations.
pub(super) const RELAXATION: f32 = 1.6;
/// The greatest eigenvalue of ∇'∇ in three dimensions.
const GRADIENT_NORM: f64 = 12.0;
/// The shares of the longest stable step that go to the gradient and to the rays. With a ramp the two peak at other
/// frequencies, so their sum may exceed 1.
const SHARES_WITH_RAMP: [f64; 2] = [0.9, 0.15];
const SHARES_WITHOUT_RAMP: [f64; 2] = [0.3, 0.69];
/// The first τ, times the weight of all rays in a voxel, for a sample whose values are as large as λ over that weight.
const FIRST_STEP: f64 = 0.26;
/// The least and the greatest that it can be for other samples.
const FIRST_STEP_RANGE: [f64; 2] = [0.1, 0.7];
/// τ falls as one over the iteration's number, to half in this many iterations.
const HALVING_ITERATIONS: f64 = 2.0;
/// The share of the first τ at which it stops falling.
const LAST_STEP_SHARE: f64 = 0.05;
/// Without a ramp τ is constant. This is its scale.
const STEP_WITHOUT_RAMP: f64 = 0.35;
/// The voxels' distance from the solution is about the RMS of their last step, times the number of iterations so far. The solver
/// has converged when that is below both these shares: of λ over the weight of all rays in a voxel, and of the sample's values.
const CONVERGED_SHARES: [f64; 2] = [0.04, 0.06];
/// Without a ramp steps are shorter, so convergence asks for this share of that.
const STRICTER_WITHOUT_RAMP: f64 = 0.1;
/// A distance below this share of the sample's values is rounding.
const NEGLIGIBLE_DISTANCE: f64 = 2e-5;
/// The frequency of the highest octave of the filter, in cycles per pixel.
const HIGHEST_OCTAVE: f64 = 0.35;
/// The projections and backprojections that estimate the norm of A'ΣA.
const POWER_ITERATIONS: usize = 5;

/// What the steps need to know of the projector. It is measured once for a plan.
pub(super) struct Conditioning {
    /// A typical weight of all rays in one voxel.
    pub voxel_sum: f64,
    /// The length of the longest ray, in voxels.
    longest_ray: f64,
    /// The gain of each octave of a Σ for which the norm of A'ΣA is 1. Without a ramp there is only one.
    unit_gains: Vec<f64>,
}

impl Conditioning {
    /// A ramp needs weights that change slowly along the rows. `duals` must be zero.
    pub fn measure(
        problem: &mut Problem,
        geometry: &Geometry,
        has_ramp: bool,
        stepper: &RayDuals,
        duals: &mut Array<f32>,
    ) -> Result<Self> {
        let largest = |values: Vec<f32>| f64::from(values.into_iter().fold(1e-6, f32::max));
        let voxel_sum = largest(problem.voxel_sums(1)?);
        let mut lengths = problem.ray_sums()?;
        let longest_ray = lengths.max()?.max(1.0);
        let mut gains = if has_ramp { ramp(geometry) } else { vec![1.0] };
        let norm = if gains.len() > 1 {
            drop(lengths);
            filtered_norm(problem, &gains, stepper, duals)?
        } else {
            // The largest value of A'A1 bounds the square of A's norm.
            let views = Part::Projections(problem.weighted_slices(), Subset::ALL);
            multiply(&problem.arithmetic, views, &mut lengths, &problem.rays)?;
            gains[0] * largest(problem.backprojected(Some(&lengths), Subset::ALL)?)
        };
        gains.iter_mut().for_each(|gain| *gain /= norm);
        Ok(Self { voxel_sum, longest_ray, unit_gains: gains })
    }

    fn has_ramp(&self) -> bool {
        self.unit_gains.len() > 1
    }
}

/// The ramp's gain in each octave. It levels off where the views are too few to overlap in Fourier space.
fn ramp(geometry: &Geometry) -> Vec<f64> {
    let columns = geometry.columns;
    let highest = geometry.views() as f64 / (PI * columns as f64);
    let octaves = (columns.ilog2() as usize).clamp(1, MOST_OCTAVES);
    (0..octaves).map(|octave| (HIGHEST_OCTAVE / f64::from(1 << octave)).min(highest)).collect()
}

/// The norm of A'ΣA for a Σ with these `gains`, by the power method. Where slices do not share rays, one of them is enough.
fn filtered_norm(
    problem: &mut Problem,
    gains: &[f64],
    stepper: &RayDuals,
    duals: &mut Array<f32>,
) -> Result<f64> {
    let &[views, _, columns] = duals.shape() else { unreachable!("projections have three axes") };
    let rows = if problem.is_joint { duals.shape()[1] } else { 1 };
    let mut random = Draws::new(0, 0, 0);
    let start: Vec<_> = (0..views * columns).map(|_| (random.uniform() - 0.45) as f32).collect();
    let start = Array::from_slice(&problem.device, &[views, 1, columns], &start)?;
    let all_rays = Part::Projections(1, Subset::ALL);
    problem.arithmetic.update(
        all_rays,
        &mut problem.residual,
        Rule::MIX,
        COPY_WEIGHTS,
        [None, Some(&start)],
    )?;

    let gains: Vec<_> = gains.iter().map(|&gain| gain as f32).collect();
    // With duals of zero that stay so, a step multiplies the residual by -2Σ.
    let step = Step { gains: &gains, relaxation: 0.0, photons: PhotonNoise::default() };
    let mut norm = 0.0;
    for iteration in 0..=POWER_ITERATIONS {
        let Problem { arithmetic, projector, residual, gradient, voxels, .. } = problem;
        if iteration > 0 {
            let normalise = Factors::Same([0.0, (1.0 / (2.0 * norm)) as f32]);
            arithmetic.update(Part::Volume(1), gradient, Rule::MIX, normalise, [None; 2])?;
            multiply(arithmetic, Part::Volume(1), gradient, voxels)?;
            projector.forward_part(gradient, 1, Subset::ALL, residual)?;
        }
        stepper.step(Rays { duals, residual, data: None, weights: &problem.rays, rows }, &step)?;
        projector.adjoint_part(residual, 1, Subset::ALL, gradient)?;
        norm = (arithmetic.dot(Part::Volume(1), [gradient; 2], voxels)?[0].sqrt() / 2.0).max(1e-12);
    }
    Ok(norm)
}

/// The steps of one iteration.
pub(super) struct StepSizes {
    /// τ, the step of the volume.
    pub volume: f32,
    /// σ, the step of the gradient's duals.
    pub gradient: f32,
    /// The gains of Σ / (1 + Σ), which steps the rays' duals.
    pub rays: Vec<f32>,
}

/// The steps of all iterations of one solution.
pub(super) struct Schedule {
    first_step: f64,
    /// The voxels' distance from the solution at which the solver has converged.
    converged_distance: f64,
    /// The RMS of the voxels' step in each iteration so far.
    changes: Vec<f64>,
    /// That RMS when the rays' step was last shortened.
    last_alarming_change: f64,
    /// The factor on the rays' step. It falls if the iterations begin to diverge.
    caution: f64,
}

impl Schedule {
    /// For the weight λ, and data with this `rms`.
    pub fn new(conditioning: &Conditioning, weight: f64, rms: f64) -> Self {
        let Conditioning { voxel_sum, longest_ray, .. } = *conditioning;
        // The scale of the noise that the total variation removes from a voxel, and the scale of the voxel's value.
        let smoothed = weight / voxel_sum;
        let value = rms / longest_ray;
        let converged_distance = (CONVERGED_SHARES[0] * smoothed).min(CONVERGED_SHARES[1] * value);
        let [first_step, strictness] = if conditioning.has_ramp() {
            let [least, most] = FIRST_STEP_RANGE;
            [(FIRST_STEP * (value / smoothed).sqrt()).max(least).min(most) / voxel_sum, 1.0]
        } else {
            [STEP_WITHOUT_RAMP * (conditioning.unit_gains[0] / voxel_sum).sqrt(), STRICTER_WITHOUT_RAMP]
        };
        let converged_distance = (strictness * converged_distance).max(NEGLIGIBLE_DISTANCE * value);
        Self { first_step, converged_distance, changes: Vec::new(), last_alarming_change: 0.0, caution: 1.0 }
    }

    /// The steps of the iteration that follows `done` others.
    pub fn sizes(&self, conditioning: &Conditioning, done: usize) -> StepSizes {
        let (volume, [gradient_share, ray_share]) = if conditioning.has_ramp() {
            let share = HALVING_ITERATIONS / (HALVING_ITERATIONS + done as f64);
            (self.first_step * share.max(LAST_STEP_SHARE), SHARES_WITH_RAMP)
        } else {
            (self.first_step, SHARES_WITHOUT_RAMP)
        };
        let ray_gain = |unit_gain: &f64| {
            let gain = self.caution * ray_share / volume * unit_gain;
            (gain / (1.0 + gain)) as f32
        };
        StepSizes {
            volume: volume as f32,
            gradient: (gradient_share / volume / GRADIENT_NORM) as f32,
            rays: conditioning.unit_gains.iter().map(ray_gain).collect(),
        }
    }

    /// Takes the RMS of the voxels' step in the iteration that followed `done` others. Tells whether the solver has converged.
    pub fn note(&mut self, done: usize, change: f64) -> bool {
        /// The duals start from zero, so the first steps grow or are short without any meaning.
        const WARMING_UP: usize = 5;
        self.changes.push(change);
        if done < WARMING_UP {
            return false;
        }
        let has_converged = change * (done + 1) as f64 <= self.converged_distance;
        // The power method may have missed the greatest eigenvalue. Its vector then grows until the steps show it.
        // Steps also rise and fall while the volume swings about the solution, and a shorter step would damp that less.
        // So a step is compared with the greatest of many earlier ones.
        let earlier =
            self.changes[done / 2..=3 * done / 4].iter().copied().fold(self.last_alarming_change, f64::max);
        if change > 2.0 * earlier && !has_converged {
            self.caution /= 2.0;
            self.last_alarming_change = change;
        }
        has_converged
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caution_after(change_in: impl Fn(f64) -> f64) -> f64 {
        let conditioning = Conditioning { voxel_sum: 100.0, longest_ray: 100.0, unit_gains: vec![1.0, 0.5] };
        let mut schedule = Schedule::new(&conditioning, 1e-9, 1e-9);
        for done in 0..200 {
            schedule.note(done, change_in(done as f64));
        }
        schedule.caution
    }

    #[test]
    fn the_rays_step_is_shortened_for_growth_and_not_for_a_swing() {
        let falling = |done: f64| 1.0 / (1.0 + done);
        assert_eq!(caution_after(|done| falling(done) * (0.01 + (done / 3.0).sin().abs())), 1.0);
        assert!(caution_after(|done| falling(done) + 1e-6 * 1.08f64.powf(done)) < 1.0);
    }
}
