//! SART with ordered subsets: for each subset in turn, x += C A' R (p - Ax). SIRT is SART with one subset.
//!
//! R is one over each ray's length. C is one over the weight of a voxel in the subset in which it weighs most, so that
//! one plane of weights serves all subsets.

use super::Slab;
use super::problem::{Problem, active_factors, multiply};
use crate::ops::Subset;
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::{Array, Result};

pub(super) struct Sart {
    /// The subsets, in the order in which an iteration takes them.
    order: Vec<Subset>,
    /// The weights R of the rays.
    ray_weights: Array<f32>,
    /// The weights C of the voxels.
    voxel_weights: Array<f32>,
}

impl Sart {
    pub fn new(problem: &mut Problem, subsets: usize) -> Result<Self> {
        // By the golden ratio, each subset is far in angle from those just before it.
        let golden_rank = |subset: &Subset| (subset.first as f64 * (5f64.sqrt() - 1.0) / 2.0).fract();
        let mut order: Vec<_> = (0..subsets).map(|first| Subset { first, stride: subsets }).collect();
        order.sort_by(|a, b| golden_rank(a).total_cmp(&golden_rank(b)));
        let ray_sums = problem.ray_sums()?.to_vec()?;
        let ray_weights =
            problem.inverted(ray_sums, Part::Projections(problem.weighted_slices(), Subset::ALL))?;
        let voxel_sums = problem.voxel_sums(subsets)?;
        let voxel_weights = problem.inverted(voxel_sums, Part::Volume(problem.weighted_slices()))?;
        Ok(Self { order, ray_weights, voxel_weights })
    }

    /// One iteration over all subsets. Returns each slice's squared residual after it.
    pub fn step(&self, problem: &mut Problem, slab: &mut Slab, is_active: &[bool]) -> Result<Vec<f64>> {
        let factors = active_factors(is_active);
        let slices = slab.slices;
        for (number, &subset) in self.order.iter().enumerate() {
            // The first subset's residual is left from the last measurement.
            if number > 0 {
                problem.compute_residual(slab, subset)?;
            }
            let views = Part::Projections(slices, subset);
            multiply(&problem.arithmetic, views, &mut problem.residual, &self.ray_weights)?;
            problem.backproject(slices, subset)?;
            problem.arithmetic.update(
                Part::Volume(slices),
                slab.volume,
                Rule::Mix(problem.bounds),
                Factors::Each(&factors),
                [Some(&problem.gradient), Some(&self.voxel_weights)],
            )?;
        }
        problem.measure(slab)
    }
}
