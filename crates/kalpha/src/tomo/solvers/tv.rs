//! The least of ½|Ax - p|² + λ TV(x), by the primal-dual method of Chambolle and Pock.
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

use super::problem::Problem;
use super::{Slab, Solving, Tally};
use crate::ops::slicewise::{Factors, Part, Rule};
use crate::ops::{Subset, variation};
use crate::{Array, Iteration, Layout, Result};

// These were chosen on simulated scans, for the least error after the fewest iterations. None is critical to a factor of 2.
const RAY_STEP: f64 = 2.0;
/// The part of the longest stable step that goes to the field.
const FIELD_SHARE: f64 = 0.3;
const WEIGHT_PER_NOISE: f64 = 1.5;
/// What counts as noise in data that have none, as a share of their RMS: no grid of voxels fits them exactly.
const LEAST_NOISE: f64 = 0.004;
/// The rows whose noise sets the default weight.
const SAMPLED_ROWS: usize = 8;

pub(super) struct Tv {
    pub ray_duals: Array<f32>,
    pub field: Array<f32>,
    /// The first slice of the next slab.
    pub next: Array<f32>,
    /// The field along z in a slab's last slice, before and after its step: of the previous slab, and of this one.
    seams: [[Array<f32>; 2]; 2],
    /// σ, ρ and τ.
    steps: [f32; 3],
    /// A typical weight of all rays in one voxel.
    voxel_sum: f64,
    /// The noise of each sampled row that has any, and the number of rays of all rows.
    noises: Vec<f64>,
    rays: f64,
}

impl Tv {
    pub fn new(problem: &mut Problem) -> Result<Self> {
        // The largest value of A'A1 bounds the square of A's norm.
        let mut lengths = problem.ray_sums()?;
        problem.arithmetic.update(
            Part::Projections(1, Subset::ALL),
            &mut lengths,
            Rule::Weigh,
            Factors::Same([1.0; 2]),
            [None, Some(&problem.rays)],
        )?;
        let most = |values: Vec<f32>| f64::from(values.into_iter().fold(1e-6, f32::max));
        let (norm, voxel_sum) =
            (most(problem.backprojected(Some(&lengths), Subset::ALL)?), most(problem.voxel_sums(1)?));
        drop(lengths);
        // Fine detail weighs about a voxel's sum in A'A. This σ balances that against the norm.
        let ray_step = RAY_STEP * (voxel_sum / norm).sqrt();
        // Together the steps must keep τ (σ |A|² + 12 ρ) below 1.
        let (step, field_step) = (
            0.99 * (1.0 - FIELD_SHARE) / (ray_step * norm),
            FIELD_SHARE / (1.0 - FIELD_SHARE) * ray_step * norm / 12.0,
        );

        let (device, &[slices, height, width]) = (&problem.device, problem.gradient.shape()) else {
            unreachable!("a volume has three axes")
        };
        let plane = || Array::zeros(device, &[height, width]);
        Ok(Self {
            ray_duals: Array::zeros(device, problem.residual.shape())?,
            field: Array::zeros(device, &[slices, 3, height, width])?,
            next: plane()?,
            seams: [[plane()?, plane()?], [plane()?, plane()?]],
            steps: [ray_step, field_step, step].map(|step| step as f32),
            voxel_sum,
            noises: Vec::new(),
            rays: 0.0,
        })
    }

    /// Clears the duals of a slab, which is `rows` of `all_rows`, and notes the noise of those that are sampled
    /// for the default weight.
    pub fn begin(
        &mut self,
        problem: &Problem,
        solving: &Solving,
        data: &Array<f32>,
        rows: Range<usize>,
        all_rows: usize,
    ) -> Result<()> {
        self.ray_duals.zero()?;
        self.field.zero()?;
        if rows.start == 0 {
            (self.noises, self.rays) = (Vec::new(), (all_rows * problem.rays.count()) as f64);
        }
        let count = if solving.tv_weight.is_some() { 0 } else { SAMPLED_ROWS.min(all_rows) };
        let sampled = (0..count).map(|number| (2 * number + 1) * all_rows / (2 * count));
        let sampled: Vec<_> = sampled.filter(|row| rows.contains(row)).collect();
        if sampled.is_empty() {
            return Ok(());
        }
        let (shape, is_used) = (problem.rays.shape(), problem.rays.to_vec()?);
        for row in sampled {
            let (mut values, row) = (crate::array::zeroed_vec::<f32>(is_used.len())?, row - rows.start);
            data.download_part(
                &data.layout().slice(1, row..row + 1)?,
                &mut values,
                &Layout::contiguous(shape),
            )?;
            self.noises.extend(noise(&values, &is_used, shape[2]));
        }
        Ok(())
    }

    /// The backprojection of noise grows with the root of the number of views, and so does this.
    fn default_weight(&self, data_squares: f64) -> f64 {
        let (noise, rms) = (
            self.noises.iter().sum::<f64>() / self.noises.len().max(1) as f64,
            (data_squares / self.rays).sqrt(),
        );
        let weight = WEIGHT_PER_NOISE * noise.hypot(LEAST_NOISE * rms) * self.voxel_sum.sqrt();
        // With few digits, the weight that is shown gives the same result.
        format!("{weight:.3e}").parse().unwrap_or(weight)
    }

    /// One iteration of a slab whose residual has just been measured. `[has_previous, has_next]` say which neighbours
    /// it has.
    pub fn step(
        &mut self,
        problem: &mut Problem,
        slab: &mut Slab,
        weight: f64,
        [has_previous, has_next]: [bool; 2],
    ) -> Result<()> {
        let slices = if problem.is_joint { slab.volume.shape()[0] } else { slab.slices };
        let [ray_step, field_step, step] = self.steps;
        let (views, share) = (Part::Projections(slices, Subset::ALL), ray_step / (1.0 + ray_step));
        let Problem { arithmetic, residual, rays, .. } = problem;
        // The residual is p - Ax. It becomes y' - y, and then 2y' - y.
        let ones = Factors::Same([1.0; 2]);
        arithmetic.update(views, residual, Rule::Weigh, ones, [None, Some(rays)])?;
        arithmetic.update(
            views,
            residual,
            Rule::MIX,
            Factors::Same([-share; 2]),
            [Some(&self.ray_duals), None],
        )?;
        arithmetic.update(views, &mut self.ray_duals, Rule::MIX, ones, [Some(residual), None])?;
        arithmetic.update(views, residual, Rule::MIX, ones, [Some(&self.ray_duals), None])?;
        problem.backproject(slices, Subset::ALL)?;

        self.seams.swap(0, 1);
        let ([previous, own], last) =
            (&mut self.seams, self.field.layout().slice(0, slices - 1..slices)?.slice(1, 0..1)?);
        for (stage, factor) in [-1.0, 2.0].into_iter().enumerate() {
            if stage == 1 {
                variation::ascend(
                    &mut self.field,
                    (slab.volume, slices),
                    has_next.then_some(&self.next),
                    field_step,
                    weight as f32,
                )?;
            }
            variation::add_transposed(
                (&mut problem.gradient, slices),
                &self.field,
                has_previous.then_some(&previous[stage]),
                factor,
            )?;
            if has_next {
                own[stage].copy_part(&Layout::contiguous(last.shape()), &self.field, &last)?;
            }
        }
        let descent = [Some(&problem.gradient), Some(&problem.voxels)];
        problem.arithmetic.update(
            Part::Volume(slices),
            slab.volume,
            Rule::Mix(problem.bounds),
            Factors::Same([-step, 1.0]),
            descent,
        )
    }

    /// Runs the iterations. `sweep` gives the squared residual that it finds in all slabs, and then steps if it is
    /// given a weight.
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

    /// For a volume that is one slab.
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
        self.iterate(solving, tally, progress, |this, weight| {
            let squares = problem.measure(slab)?.iter().sum();
            weight
                .into_iter()
                .try_for_each(|weight| this.step(problem, slab, weight, [false; 2]))
                .map(|()| squares)
        })
    }
}

/// The noise comes from the median of the second differences along the rows, which edges do not move. What has
/// been padded, masked or clipped has no noise, and is left out.
fn noise(values: &[f32], is_used: &[f32], columns: usize) -> Option<f64> {
    // That median, for Gaussian noise of deviation 1.
    const MEDIAN: f64 = 0.6745 * 2.4495;
    let triples = values
        .chunks(columns)
        .zip(is_used.chunks(columns))
        .flat_map(|(values, is_used)| values.windows(3).zip(is_used.windows(3)));
    let mut bends: Vec<_> = triples
        .filter(|(three, is_used)| !is_used.contains(&0.0) && !three.contains(&0.0) && three[0] != three[1])
        .map(|(three, _)| (three[0] - 2.0 * three[1] + three[2]).abs())
        .collect();
    (!bends.is_empty()).then(|| f64::from(crate::rank::median(&mut bends)) / MEDIAN)
}
