//! Conjugate gradients for least squares, each slice with its own steps.
//!
//! A step's length comes from an exact search along its direction. That equals the textbook's in exact arithmetic, and
//! keeps rounding from ever raising the residual.

use super::Slab;
use super::problem::{Problem, multiply};
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::{Array, Result};

pub(super) struct Cgls {
    /// The search direction d, as a volume.
    direction: Array<f32>,
    /// The projections Ad of the search direction.
    projected: Array<f32>,
    /// 1 for each ray that has a weight, and else 0. The residual is kept multiplied by the rays' weights, so a sum
    /// that is linear in it needs no further weight.
    used_rays: Array<f32>,
    /// One over each ray's weight, or 0 if it has none. The sum of the weighted residual's squares needs it.
    inverse_ray_weights: Array<f32>,
    /// Each slice's squared gradient in the previous iteration.
    gradient_squares: Vec<f64>,
}

fn quotient_or_zero(numerator: f64, denominator: f64) -> f32 {
    if denominator > 0.0 { (numerator / denominator) as f32 } else { 0.0 }
}

impl Cgls {
    pub fn new(problem: &Problem) -> Result<Self> {
        let zeros_like = |array: &Array<f32>| Array::zeros(&problem.device, array.shape());
        let weights = problem.rays.to_vec()?;
        let weights_to_power = |power: i32| {
            let raised: Vec<_> =
                weights.iter().map(|&weight| if weight > 1e-20 { weight.powi(power) } else { 0.0 }).collect();
            Array::from_slice(&problem.device, problem.rays.shape(), &raised)
        };
        Ok(Self {
            used_rays: weights_to_power(0)?,
            inverse_ray_weights: weights_to_power(-1)?,
            direction: zeros_like(&problem.gradient)?,
            projected: zeros_like(&problem.residual)?,
            gradient_squares: Vec::new(),
        })
    }

    /// Computes the weighted residual of the start. Returns each slice's squared residual.
    pub fn begin(&mut self, problem: &mut Problem, slab: &Slab) -> Result<Vec<f64>> {
        self.gradient_squares = vec![0.0; slab.slices];
        let squares = problem.measure(slab)?;
        let views = Part::Projections(slab.slices, Subset::ALL);
        multiply(&problem.arithmetic, views, &mut problem.residual, &problem.rays)?;
        Ok(squares)
    }

    /// One iteration. Returns each slice's squared residual after it.
    pub fn step(&mut self, problem: &mut Problem, slab: &mut Slab, is_active: &[bool]) -> Result<Vec<f64>> {
        self.update_direction(problem, slab.slices)?;
        let lengths = self.step_lengths(problem, slab.slices, is_active)?;
        let factors =
            |sign: f32| -> Vec<[f32; 2]> { lengths.iter().map(|length| [sign * length, 1.0]).collect() };
        let views = Part::Projections(slab.slices, Subset::ALL);
        let Problem { arithmetic, rays, residual, .. } = problem;
        // The volume moves along d, and so the residual moves against Ad.
        arithmetic.update(
            Part::Volume(slab.slices),
            slab.volume,
            Rule::MIX,
            Factors::Each(&factors(1.0)),
            [Some(&self.direction), None],
        )?;
        arithmetic.update(
            views,
            residual,
            Rule::MIX,
            Factors::Each(&factors(-1.0)),
            [Some(&self.projected), Some(rays)],
        )?;
        arithmetic.dot(views, [residual; 2], &self.inverse_ray_weights)
    }

    /// Sets the direction to the gradient, plus the share of the previous direction that makes the two conjugate.
    fn update_direction(&mut self, problem: &mut Problem, slices: usize) -> Result<()> {
        problem.backproject(slices, Subset::ALL)?;
        let Problem { arithmetic, voxels, gradient, .. } = problem;
        let volume = Part::Volume(slices);
        let squares = arithmetic.dot(volume, [gradient; 2], voxels)?;
        let factors: Vec<_> = std::iter::zip(&squares, &self.gradient_squares)
            .map(|(&now, &before)| [1.0, quotient_or_zero(now, before)])
            .collect();
        arithmetic.update(
            volume,
            &mut self.direction,
            Rule::MIX,
            Factors::Each(&factors),
            [Some(gradient), Some(voxels)],
        )?;
        self.gradient_squares = squares;
        Ok(())
    }

    /// Projects the direction, and returns for each slice the step along it that leaves the least residual. The
    /// step is 0 for a slice that has converged.
    fn step_lengths(&mut self, problem: &mut Problem, slices: usize, is_active: &[bool]) -> Result<Vec<f32>> {
        let Problem { projector, arithmetic, rays, residual, .. } = problem;
        let views = Part::Projections(slices, Subset::ALL);
        projector.forward_part(&self.direction, slices, Subset::ALL, &mut self.projected)?;
        let products = arithmetic.dot(views, [residual, &self.projected], &self.used_rays)?;
        let squares = arithmetic.dot(views, [&self.projected; 2], rays)?;
        let length = |slice: usize| {
            if is_active[slice] { quotient_or_zero(products[slice], squares[slice]) } else { 0.0 }
        };
        Ok((0..slices).map(length).collect())
    }
}
