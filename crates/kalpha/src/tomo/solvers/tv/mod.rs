//! Total variation: minimises ½ Σ w (Ax - p)² + λ TV(x), by the primal-dual method of Chambolle and Pock.
//!
//! TV is the sum over the voxels of the length of their gradient in 3D. With the duals y of the rays and q of the
//! gradient, an iteration is:
//!
//! ```text
//! y' = y + a filtered step towards w (Ax - p)      q' = q + σ ∇x, shortened to λ
//! x' = x - τ (A'(2y' - y) + ∇'(2q' - q)), within the bounds
//! ```
//!
//! All three then move somewhat beyond y', q' and x'. `steps` has the sizes, and `noise` the default λ and weights.
//!
//! An iteration needs of the neighbouring slabs only one slice each. So it can *sweep* through the slabs in order, and
//! gives what it would for the whole volume at once.

mod noise;
mod steps;

use std::ops::{ControlFlow, Range};

use self::noise::NoiseSample;
use self::steps::{Conditioning, RELAXATION, Schedule, StepSizes};
use super::problem::Problem;
use super::{Slab, Solving, Tally};
use crate::array::zeroed_vec;
use crate::ops::Subset;
use crate::ops::ray_duals::{self, PhotonNoise, RayDuals, Rays};
use crate::ops::slicewise::Part;
use crate::ops::variation::{self, Ascent, Descent};
use crate::{Array, Geometry, Iteration, Layout, Result};

/// The scale of the default λ, against the noise of the data.
const WEIGHT_PER_NOISE: f64 = 1.5;
/// The share of that λ which is enough where all noise is that of photons, since the noisiest rays then count less.
const SHARE_WITH_PHOTONS: f64 = 0.75;
/// The number of rows whose noise sets the default weight.
const SAMPLED_ROWS: usize = 8;

pub(super) struct Tv {
    /// The duals of the rays, as `ray_duals` keeps them.
    pub ray_duals: Array<f32>,
    /// The duals q of the gradient: `[slice, 3, y, x]`.
    pub gradient_duals: Array<f32>,
    /// The first slice of the next slab.
    pub next_slice: Array<f32>,
    previous_boundary: Boundary,
    own_boundary: Boundary,
    stepper: RayDuals,
    conditioning: Conditioning,
    noise_sample: NoiseSample,
    /// The number of rays in all slabs.
    ray_count: f64,
    /// The number of voxels in all slabs.
    voxel_count: f64,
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

/// What is the same for all slabs in one iteration.
pub(super) struct Step {
    sizes: StepSizes,
    /// λ, against the problem's own weights of the rays.
    weight: f32,
    photons: PhotonNoise,
}

/// The sums of squares that a sweep finds.
#[derive(Default)]
pub(super) struct Swept {
    /// That of the residual before the step.
    pub residual: f64,
    /// That of the voxels' change in the step.
    pub change: f64,
}

impl Tv {
    pub fn new(problem: &mut Problem, geometry: &Geometry, solving: &Solving) -> Result<Self> {
        let device = problem.device.clone();
        let stepper = RayDuals::new(&device, geometry.columns)?;
        let mut ray_duals = Array::zeros(&device, problem.residual.shape())?;
        let has_ramp = !solving.has_uneven_rays();
        let conditioning = Conditioning::measure(problem, geometry, has_ramp, &stepper, &mut ray_duals)?;
        let [slices, height, width] = geometry.volume_shape();
        let plane = || Array::zeros(&device, &[height, width]);
        Ok(Self {
            ray_duals,
            gradient_duals: Array::zeros(&device, &[slices, 3, height, width])?,
            next_slice: plane()?,
            previous_boundary: Boundary { before_step: plane()?, after_step: plane()? },
            own_boundary: Boundary { before_step: plane()?, after_step: plane()? },
            stepper,
            conditioning,
            noise_sample: NoiseSample::default(),
            ray_count: 0.0,
            voxel_count: 0.0,
        })
    }

    /// Clears the duals of a slab, which is `rows` of `all_rows`, and samples its noise.
    pub fn begin(
        &mut self,
        problem: &Problem,
        data: &Array<f32>,
        rows: Range<usize>,
        all_rows: usize,
    ) -> Result<()> {
        self.ray_duals.zero()?;
        self.gradient_duals.zero()?;
        let &[views, _, columns] = data.shape() else { unreachable!("projections have three axes") };
        if rows.start == 0 {
            let slices = if problem.is_joint { problem.gradient.shape()[0] } else { all_rows };
            self.noise_sample = NoiseSample::default();
            self.ray_count = (all_rows * views * columns) as f64;
            self.voxel_count = (slices * self.next_slice.count()) as f64;
        }
        let sinogram = |array: &Array<f32>, row: usize| -> Result<Vec<f32>> {
            let row = row.min(array.shape()[1] - 1);
            let mut values = zeroed_vec(views * columns)?;
            let target = Layout::contiguous(&[views, 1, columns]);
            array.download_part(&array.layout().slice(1, row..row + 1)?, &mut values, &target)?;
            Ok(values)
        };
        // The samples are spread evenly over all rows.
        let count = SAMPLED_ROWS.min(all_rows);
        let sampled = (0..count).map(|number| (2 * number + 1) * all_rows / (2 * count));
        for row in sampled.filter(|row| rows.contains(row)).map(|row| row - rows.start) {
            self.noise_sample.add(&sinogram(data, row)?, &sinogram(&problem.rays, row)?, columns);
        }
        Ok(())
    }

    /// One iteration of a slab whose residual has just been measured. Returns the sum of the squares of the voxels' change.
    pub fn step(
        &mut self,
        problem: &mut Problem,
        slab: &mut Slab,
        step: &Step,
        neighbours: Neighbours,
    ) -> Result<f64> {
        let rows = if problem.is_joint { slab.data.shape()[1] } else { slab.slices };
        let slices = if problem.is_joint { slab.volume.shape()[0] } else { slab.slices };
        let rays = Rays {
            duals: &mut self.ray_duals,
            residual: &mut problem.residual,
            data: Some(slab.data),
            weights: &problem.rays,
            rows,
        };
        let ray_step =
            ray_duals::Step { gains: &step.sizes.rays, relaxation: RELAXATION, photons: step.photons };
        self.stepper.step(rays, &ray_step)?;
        problem.backproject(slices, Subset::ALL)?;
        self.step_gradient_duals(&mut problem.gradient, slab.volume, slices, step, neighbours)?;

        let descent = Descent { step: step.sizes.volume, relaxation: RELAXATION, bounds: problem.bounds };
        variation::descend((slab.volume, slices), &mut problem.gradient, &problem.voxels, descent)?;
        let changes =
            problem.arithmetic.dot(Part::Volume(slices), [&problem.gradient; 2], &problem.voxels)?;
        Ok(changes.iter().sum())
    }

    /// Steps q, and adds ∇'(2q' - q) to `descent`. Slabs must come in order.
    fn step_gradient_duals(
        &mut self,
        descent: &mut Array<f32>,
        volume: &Array<f32>,
        slices: usize,
        step: &Step,
        Neighbours { has_previous, has_next }: Neighbours,
    ) -> Result<()> {
        std::mem::swap(&mut self.previous_boundary, &mut self.own_boundary);
        let duals = &mut self.gradient_duals;
        let boundary = duals.layout().slice(0, slices - 1..slices)?.slice(1, 0..1)?;
        let plane = Layout::contiguous(boundary.shape());
        // q moves beyond q', so 2q' - q has this share of where q ends.
        let share_after = 2.0 / RELAXATION;

        let previous = has_previous.then_some(&self.previous_boundary.before_step);
        variation::add_transposed((descent, slices), duals, previous, 1.0 - share_after)?;
        if has_next {
            self.own_boundary.before_step.copy_part(&plane, duals, &boundary)?;
        }

        let next_slice = has_next.then_some(&self.next_slice);
        let ascent = Ascent { step: step.sizes.gradient, radius: step.weight, relaxation: RELAXATION };
        variation::ascend(duals, (volume, slices), next_slice, ascent)?;

        let previous = has_previous.then_some(&self.previous_boundary.after_step);
        variation::add_transposed((descent, slices), duals, previous, share_after)?;
        if has_next {
            self.own_boundary.after_step.copy_part(&plane, duals, &boundary)?;
        }
        Ok(())
    }

    /// Runs the iterations. `sweep` must measure the residual of each slab, and step that slab if it is given a step.
    pub fn iterate(
        &mut self,
        solving: &Solving,
        mut tally: Tally,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
        mut sweep: impl FnMut(&mut Self, Option<&Step>) -> Result<Swept>,
    ) -> Result<Tally> {
        let given = solving.ray_weights.as_ref().map(|weights| weights.statistics()).unwrap_or_default();
        // The tally's sum is weighted, and the user's weights may be largest where the data are least.
        let sampled_rms = self.noise_sample.rms().filter(|_| solving.ray_weights.is_some());
        let rms = sampled_rms.unwrap_or((tally.data / self.ray_count).sqrt());
        let noise = self.noise_sample.noise(rms, solving.ray_weights.is_none() && solving.ray_mask.is_none());
        let share = 1.0 - (1.0 - SHARE_WITH_PHOTONS) * f64::from(noise.photons.share);
        // The noise was measured at the median weight, and weights are taken to be one over the variance.
        let weighted_noise = noise.deviation * (given.median * given.typical).sqrt();
        // The default λ grows with the root of the number of views, as the backprojection of noise does.
        let usual = share * WEIGHT_PER_NOISE * weighted_noise * self.conditioning.voxel_sum.sqrt();
        // Rounding to few digits lets a user who passes the reported weight get the same result.
        let reported = solving.tv_weight.unwrap_or_else(|| format!("{usual:.3e}").parse().unwrap_or(usual));
        tally.tv_weight = Some(reported);
        tally.has_photon_weights = noise.photons.share > 0.0;

        let weight = reported / given.typical;
        let mut schedule = Schedule::new(&self.conditioning, weight, rms);
        let mut step_all = |tv: &mut Self, done: usize, is_last: bool| {
            let sizes = schedule.sizes(&tv.conditioning, done);
            let step = Step { sizes, weight: weight as f32, photons: noise.photons };
            let swept = sweep(tv, (!is_last).then_some(&step))?;
            let has_converged = schedule.note(done, (swept.change / tv.voxel_count).sqrt());
            Result::Ok((swept.residual, has_converged))
        };
        let (mut squares, mut has_converged) = step_all(self, 0, false)?;
        for number in 1..=solving.iterations {
            let is_last = number == solving.iterations
                || (solving.tolerance > 0.0 && tally.relative(squares) <= solving.tolerance)
                || (solving.stops_when_converged && has_converged);
            tally.is_unconverged = solving.stops_when_converged && !has_converged;
            (squares, has_converged) = step_all(self, number, is_last)?;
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
        self.begin(problem, slab.data, 0..rows, rows)?;
        self.iterate(solving, tally, progress, |tv, step| {
            let residual = problem.measure(slab)?.iter().sum();
            let alone = Neighbours { has_previous: false, has_next: false };
            let change = step.map_or(Ok(0.0), |step| tv.step(problem, slab, step, alone))?;
            Ok(Swept { residual, change })
        })
    }
}
