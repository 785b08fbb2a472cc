//! SART with ordered subsets: for each subset in turn, x += C A' R (p - Ax). SIRT is SART with one subset.
//!
//! R is one over each ray's length. C is one over the weight of a voxel in the subset in which it weighs most, so that
//! one plane of weights serves all subsets.

use super::Slab;
use super::problem::{Problem, switches};
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::{Array, Result};

pub(super) struct Sart {
    order: Vec<Subset>,
    ray_weights: Array<f32>,
    voxel_weights: Array<f32>,
}

impl Sart {
    pub fn new(problem: &mut Problem, subsets: usize) -> Result<Self> {
        // By the golden ratio, each subset is far in angle from those just before it.
        let turn = |subset: &Subset| (subset.first as f64 * (5f64.sqrt() - 1.0) / 2.0).fract();
        let mut order: Vec<_> = (0..subsets).map(|first| Subset { first, stride: subsets }).collect();
        order.sort_by(|a, b| turn(a).total_cmp(&turn(b)));
        let sums = problem.ray_sums()?.to_vec()?;
        let ray_weights = problem.inverted(sums, Part::Projections(1, Subset::ALL))?;
        let sums = problem.voxel_sums(subsets)?;
        Ok(Self { order, ray_weights, voxel_weights: problem.inverted(sums, Part::Volume(1))? })
    }

    pub fn step(&self, problem: &mut Problem, slab: &mut Slab, is_active: &[bool]) -> Result<Vec<f64>> {
        let (factors, slices) = (switches(is_active), slab.slices);
        for (number, &subset) in self.order.iter().enumerate() {
            if number > 0 {
                problem.subtract(slab, subset)?;
            }
            problem.arithmetic.update(
                Part::Projections(slices, subset),
                &mut problem.residual,
                Rule::Weigh,
                Factors::Same([1.0; 2]),
                [None, Some(&self.ray_weights)],
            )?;
            problem.backproject(slices, subset)?;
            let step = [Some(&problem.gradient), Some(&self.voxel_weights)];
            problem.arithmetic.update(
                Part::Volume(slices),
                slab.volume,
                Rule::Mix(problem.bounds),
                Factors::Each(&factors),
                step,
            )?;
        }
        problem.measure(slab)
    }
}
