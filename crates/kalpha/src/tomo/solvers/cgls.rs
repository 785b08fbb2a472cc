//! Conjugate gradients for least squares, each slice with its own steps.
//!
//! A step's length comes from an exact search along its direction. That equals the textbook's in exact arithmetic, and
//! keeps rounding from ever raising the residual.

use super::Slab;
use super::problem::Problem;
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::{Array, Result};

pub(super) struct Cgls {
    direction: Array<f32>,
    projected: Array<f32>,
    /// The residual is kept weighted, so its sums need the rays' weights to the powers 0 and -1.
    unweighing: [Array<f32>; 2],
    /// For each slice, the squared gradient of the iteration before.
    squares: Vec<f64>,
}

fn quotient(above: f64, below: f64) -> f32 {
    if below > 0.0 { (above / below) as f32 } else { 0.0 }
}

impl Cgls {
    pub fn new(problem: &Problem) -> Result<Self> {
        let like = |array: &Array<f32>| Array::zeros(&problem.device, array.shape());
        let weights = problem.rays.to_vec()?;
        let raised = |power: i32| {
            let raised: Vec<_> =
                weights.iter().map(|&weight| if weight > 1e-20 { weight.powi(power) } else { 0.0 }).collect();
            Array::from_slice(&problem.device, problem.rays.shape(), &raised)
        };
        Ok(Self {
            unweighing: [raised(0)?, raised(-1)?],
            direction: like(&problem.gradient)?,
            projected: like(&problem.residual)?,
            squares: Vec::new(),
        })
    }

    pub fn begin(&mut self, problem: &mut Problem, slab: &Slab) -> Result<Vec<f64>> {
        self.squares = vec![0.0; slab.slices];
        let (squares, all) = (problem.measure(slab)?, Part::Projections(slab.slices, Subset::ALL));
        problem.arithmetic.update(
            all,
            &mut problem.residual,
            Rule::Weigh,
            Factors::Same([1.0; 2]),
            [None, Some(&problem.rays)],
        )?;
        Ok(squares)
    }

    pub fn step(&mut self, problem: &mut Problem, slab: &mut Slab, is_active: &[bool]) -> Result<Vec<f64>> {
        let (volume, views) = (Part::Volume(slab.slices), Part::Projections(slab.slices, Subset::ALL));
        problem.backproject(slab.slices, Subset::ALL)?;
        let Problem { projector, arithmetic, voxels, rays, residual, gradient, .. } = problem;
        let squares = arithmetic.dot(volume, [gradient; 2], voxels)?;
        let turns: Vec<_> =
            squares.iter().zip(&self.squares).map(|(&now, &before)| [1.0, quotient(now, before)]).collect();
        arithmetic.update(
            volume,
            &mut self.direction,
            Rule::MIX,
            Factors::Each(&turns),
            [Some(gradient), Some(voxels)],
        )?;
        self.squares = squares;

        projector.forward_part(&self.direction, slab.slices, Subset::ALL, &mut self.projected)?;
        let (along, squares) = (
            arithmetic.dot(views, [residual, &self.projected], &self.unweighing[0])?,
            arithmetic.dot(views, [&self.projected; 2], rays)?,
        );
        let length =
            |slice: usize| if is_active[slice] { quotient(along[slice], squares[slice]) } else { 0.0 };
        let [forwards, backwards] = [1.0, -1.0]
            .map(|sign| (0..slab.slices).map(|slice| [sign * length(slice), 1.0]).collect::<Vec<_>>());
        arithmetic.update(
            volume,
            slab.volume,
            Rule::MIX,
            Factors::Each(&forwards),
            [Some(&self.direction), None],
        )?;
        arithmetic.update(
            views,
            residual,
            Rule::MIX,
            Factors::Each(&backwards),
            [Some(&self.projected), Some(rays)],
        )?;
        arithmetic.dot(views, [residual; 2], &self.unweighing[1])
    }
}
