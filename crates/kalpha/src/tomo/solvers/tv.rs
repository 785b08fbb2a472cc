//! Total variation: minimises ½|Ax - p|² + λ TV(x), by the primal-dual method of Chambolle and Pock.
//!
//! TV is the sum over the voxels of the length of their gradient in 3D. With the duals y of the rays and q of the
//! gradient, an iteration is:
//!
//! ```text
//! y' = (y + σ (Ax - p)) / (1 + σ)      q' = q + ρ ∇x, shortened to λ
//! x' = x - τ (A'(2y' - y) + ∇'(2q' - q)), within the bounds
//! ```
//!
//! It needs of the neighbouring slabs only one slice each. So an iteration can *sweep* through the slabs in order, and
//! gives what it would for the whole volume at once.

use std::ops::{ControlFlow, Range};

use super::problem::{Problem, multiply};
use super::{Slab, Solving, Tally};
use crate::array::zeroed_vec;
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::ops::{Subset, variation};
use crate::{Array, Iteration, Layout, Result};

// The constants below were chosen on simulated scans, for the least error after the fewest iterations. None is
// critical to a factor of 2.

/// The scale of σ, the step of the rays' duals.
const RAY_STEP: f64 = 2.0;
/// The share of the longest stable step that goes to the gradient's duals.
const GRADIENT_SHARE: f64 = 0.3;
/// The scale of the default λ, against the noise of the data.
const WEIGHT_PER_NOISE: f64 = 1.5;
/// What counts as noise in data that have none, as a share of their RMS: no grid of voxels fits them exactly.
const LEAST_NOISE: f64 = 0.004;
/// The number of rows whose noise sets the default weight.
const SAMPLED_ROWS: usize = 8;

pub(super) struct Tv {
    /// The duals y of the rays.
    pub ray_duals: Array<f32>,
    /// The duals q of the gradient: `[slice, 3, y, x]`.
    pub gradient_duals: Array<f32>,
    /// The first slice of the next slab.
    pub next_slice: Array<f32>,
    previous_boundary: Boundary,
    own_boundary: Boundary,
    step_sizes: StepSizes,
    /// A typical weight of all rays in one voxel.
    voxel_sum: f64,
    /// The noise of each sampled row that has any.
    noises: Vec<f64>,
    /// The number of rays in all rows of all slabs.
    ray_count: f64,
}

/// The z component of q in a slab's last slice, which the next slab needs.
struct Boundary {
    before_step: Array<f32>,
    after_step: Array<f32>,
}

/// Which neighbours a slab has.
#[derive(Clone, Copy)]
pub(super) struct Neighbours {
    pub has_previous: bool,
    pub has_next: bool,
}

#[derive(Clone, Copy)]
struct StepSizes {
    /// σ, the step of the rays' duals.
    rays: f32,
    /// ρ, the step of the gradient's duals.
    gradient: f32,
    /// τ, the step of the volume.
    volume: f32,
}

impl StepSizes {
    /// The steps for a bound on |A|², and for the weight of all rays in one voxel.
    fn new(squared_norm: f64, voxel_sum: f64) -> Self {
        // Fine detail weighs about a voxel's sum in A'A. This σ balances that against the norm.
        let rays = RAY_STEP * (voxel_sum / squared_norm).sqrt();
        // Together the steps must keep τ (σ |A|² + 12 ρ) below 1.
        let volume = 0.99 * (1.0 - GRADIENT_SHARE) / (rays * squared_norm);
        let gradient = GRADIENT_SHARE / (1.0 - GRADIENT_SHARE) * rays * squared_norm / 12.0;
        Self { rays: rays as f32, gradient: gradient as f32, volume: volume as f32 }
    }
}

impl Tv {
    pub fn new(problem: &mut Problem) -> Result<Self> {
        let largest = |values: Vec<f32>| f64::from(values.into_iter().fold(1e-6, f32::max));
        // The largest value of A'A1 bounds the square of A's norm.
        let mut lengths = problem.ray_sums()?;
        multiply(&problem.arithmetic, Part::Projections(1, Subset::ALL), &mut lengths, &problem.rays)?;
        let squared_norm = largest(problem.backprojected(Some(&lengths), Subset::ALL)?);
        let voxel_sum = largest(problem.voxel_sums(1)?);
        drop(lengths);

        let device = &problem.device;
        let &[slices, height, width] = problem.gradient.shape() else {
            unreachable!("a volume has three axes")
        };
        let plane = || Array::zeros(device, &[height, width]);
        Ok(Self {
            ray_duals: Array::zeros(device, problem.residual.shape())?,
            gradient_duals: Array::zeros(device, &[slices, 3, height, width])?,
            next_slice: plane()?,
            previous_boundary: Boundary { before_step: plane()?, after_step: plane()? },
            own_boundary: Boundary { before_step: plane()?, after_step: plane()? },
            step_sizes: StepSizes::new(squared_norm, voxel_sum),
            voxel_sum,
            noises: Vec::new(),
            ray_count: 0.0,
        })
    }

    /// Clears the duals of a slab, which is `rows` of `all_rows`. If λ is not given, it also samples the slab's noise.
    pub fn begin(
        &mut self,
        problem: &Problem,
        solving: &Solving,
        data: &Array<f32>,
        rows: Range<usize>,
        all_rows: usize,
    ) -> Result<()> {
        self.ray_duals.zero()?;
        self.gradient_duals.zero()?;
        if rows.start == 0 {
            self.noises = Vec::new();
            self.ray_count = (all_rows * problem.rays.count()) as f64;
        }
        if solving.tv_weight.is_none() {
            self.sample_noise(problem, data, rows, all_rows)?;
        }
        Ok(())
    }

    /// Notes the noise of the sampled rows that are in this slab. The samples are spread evenly over `all_rows`.
    fn sample_noise(
        &mut self,
        problem: &Problem,
        data: &Array<f32>,
        rows: Range<usize>,
        all_rows: usize,
    ) -> Result<()> {
        let count = SAMPLED_ROWS.min(all_rows);
        let sampled = (0..count).map(|number| (2 * number + 1) * all_rows / (2 * count));
        let sampled: Vec<_> = sampled.filter(|row| rows.contains(row)).collect();
        if sampled.is_empty() {
            return Ok(());
        }
        let shape = problem.rays.shape();
        let ray_weights = problem.rays.to_vec()?;
        for row in sampled {
            let mut sinogram = zeroed_vec::<f32>(ray_weights.len())?;
            let row_in_slab = row - rows.start;
            let source = data.layout().slice(1, row_in_slab..row_in_slab + 1)?;
            data.download_part(&source, &mut sinogram, &Layout::contiguous(shape))?;
            self.noises.extend(noise(&sinogram, &ray_weights, shape[2]));
        }
        Ok(())
    }

    /// The default λ. It grows with the root of the number of views, as the backprojection of noise does.
    fn default_weight(&self, data_squares: f64) -> f64 {
        let noise = self.noises.iter().sum::<f64>() / self.noises.len().max(1) as f64;
        let rms = (data_squares / self.ray_count).sqrt();
        let weight = WEIGHT_PER_NOISE * noise.hypot(LEAST_NOISE * rms) * self.voxel_sum.sqrt();
        // Rounding to few digits lets a user who passes the reported weight get the same result.
        format!("{weight:.3e}").parse().unwrap_or(weight)
    }

    /// One iteration of a slab whose residual has just been measured. `weight` is λ.
    pub fn step(
        &mut self,
        problem: &mut Problem,
        slab: &mut Slab,
        weight: f64,
        neighbours: Neighbours,
    ) -> Result<()> {
        let slices = if problem.is_joint { slab.volume.shape()[0] } else { slab.slices };
        self.step_ray_duals(problem, slices)?;
        problem.backproject(slices, Subset::ALL)?;
        self.step_gradient_duals(&mut problem.gradient, slab.volume, slices, weight, neighbours)?;
        problem.arithmetic.update(
            Part::Volume(slices),
            slab.volume,
            Rule::Mix(problem.bounds),
            Factors::Same([-self.step_sizes.volume, 1.0]),
            [Some(&problem.gradient), Some(&problem.voxels)],
        )
    }

    /// Steps y to y', and replaces the residual p - Ax by 2y' - y.
    fn step_ray_duals(&mut self, problem: &mut Problem, slices: usize) -> Result<()> {
        let Problem { arithmetic, residual, rays, .. } = problem;
        let views = Part::Projections(slices, Subset::ALL);
        let share = self.step_sizes.rays / (1.0 + self.step_sizes.rays);
        let add = Factors::Same([1.0; 2]);
        multiply(arithmetic, views, residual, rays)?;
        // The residual becomes y' - y. Adding that to y gives y', and adding y' to it gives 2y' - y.
        arithmetic.update(
            views,
            residual,
            Rule::MIX,
            Factors::Same([-share; 2]),
            [Some(&self.ray_duals), None],
        )?;
        arithmetic.update(views, &mut self.ray_duals, Rule::MIX, add, [Some(residual), None])?;
        arithmetic.update(views, residual, Rule::MIX, add, [Some(&self.ray_duals), None])
    }

    /// Steps q to q', and adds ∇'(2q' - q) to `descent`.
    fn step_gradient_duals(
        &mut self,
        descent: &mut Array<f32>,
        volume: &Array<f32>,
        slices: usize,
        weight: f64,
        Neighbours { has_previous, has_next }: Neighbours,
    ) -> Result<()> {
        std::mem::swap(&mut self.previous_boundary, &mut self.own_boundary);
        let duals = &mut self.gradient_duals;
        let boundary = duals.layout().slice(0, slices - 1..slices)?.slice(1, 0..1)?;
        let plane = Layout::contiguous(boundary.shape());

        let previous = has_previous.then_some(&self.previous_boundary.before_step);
        variation::add_transposed((descent, slices), duals, previous, -1.0)?;
        if has_next {
            self.own_boundary.before_step.copy_part(&plane, duals, &boundary)?;
        }

        let next_slice = has_next.then_some(&self.next_slice);
        variation::ascend(duals, (volume, slices), next_slice, self.step_sizes.gradient, weight as f32)?;

        let previous = has_previous.then_some(&self.previous_boundary.after_step);
        variation::add_transposed((descent, slices), duals, previous, 2.0)?;
        if has_next {
            self.own_boundary.after_step.copy_part(&plane, duals, &boundary)?;
        }
        Ok(())
    }

    /// Runs the iterations. `sweep` must measure the residual of each slab, step that slab if it is given a weight,
    /// and return the sum of the squared residuals.
    pub fn iterate(
        &mut self,
        solving: &Solving,
        mut tally: Tally,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
        mut sweep: impl FnMut(&mut Self, Option<f64>) -> Result<f64>,
    ) -> Result<Tally> {
        let weight = solving.tv_weight.unwrap_or_else(|| self.default_weight(tally.data));
        tally.tv_weight = Some(weight);
        let mut squares = sweep(self, Some(weight))?;
        for number in 1..=solving.iterations {
            let is_last = number == solving.iterations
                || (solving.tolerance > 0.0 && tally.relative(squares) <= solving.tolerance);
            squares = sweep(self, (!is_last).then_some(weight))?;
            tally.record(squares, solving.iterations, progress)?;
            if is_last {
                break;
            }
        }
        Ok(tally)
    }

    /// Runs all iterations on a volume that is one slab.
    pub fn solve(
        &mut self,
        problem: &mut Problem,
        solving: &Solving,
        slab: &mut Slab,
        tally: Tally,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<Tally> {
        let rows = if problem.is_joint { slab.data.shape()[1] } else { slab.slices };
        self.begin(problem, solving, slab.data, 0..rows, rows)?;
        self.iterate(solving, tally, progress, |tv, weight| {
            let squares = problem.measure(slab)?.iter().sum();
            if let Some(weight) = weight {
                tv.step(problem, slab, weight, Neighbours { has_previous: false, has_next: false })?;
            }
            Ok(squares)
        })
    }
}

/// The standard deviation of a sinogram's noise, from the median of the second differences along its rows, which
/// edges do not move. Values that were padded, masked or clipped have no noise, and are left out.
fn noise(sinogram: &[f32], ray_weights: &[f32], columns: usize) -> Option<f64> {
    /// The median size of the second differences of Gaussian noise of deviation 1.
    const MEDIAN: f64 = 0.6745 * 2.4495;
    let triples = sinogram
        .chunks(columns)
        .zip(ray_weights.chunks(columns))
        .flat_map(|(values, weights)| values.windows(3).zip(weights.windows(3)));
    let mut differences: Vec<_> = triples
        .filter(|(values, weights)| {
            !weights.contains(&0.0) && !values.contains(&0.0) && values[0] != values[1]
        })
        .map(|(values, _)| (values[0] - 2.0 * values[1] + values[2]).abs())
        .collect();
    (!differences.is_empty()).then(|| f64::from(crate::rank::median(&mut differences)) / MEDIAN)
}
