//! The rounds of projection matching on one level.

use glam::DVec2;
use rayon::prelude::*;

use super::anderson::Anderson;
use super::comparison::{Comparison, Products, step_of_tilt};
use super::model::Model;
use super::moving::{Move, remove_coarse_part};
use super::sample::Sample;
use super::verdict::Doubt;
use super::{Grid, Interruption, Level, Placement, Problem};
use crate::array::zeroed_vec;
use crate::center::tilt::MOST_TILT;
use crate::device::Footprint;
use crate::{Device, Result};

/// The updates of the volume before the first step, and before a misfit is measured.
const FIRST_UPDATES: usize = 4;
/// The effort on a level, by the most pixels that all its views have. The small ones settle the slow drifts, which need a
/// volume that fits well. The large ones only refine each view.
const EFFORTS: [(usize, Effort); 4] = [
    (1 << 18, Effort { rounds: 24, updates: 3 }),
    (1 << 20, Effort { rounds: 20, updates: 2 }),
    (1 << 23, Effort { rounds: 12, updates: 1 }),
    (usize::MAX, Effort { rounds: 8, updates: 1 }),
];
/// The rounds end when two in a row move the views by less than this RMS, in pixels of the level.
const SETTLED: f64 = 0.002;
/// What is coarser than a Gaussian of this deviation is no detail. It is in pixels of the level.
const DETAIL: f64 = 1.2;
/// A volume fits nearly as well as another if it leaves less than this many times the misfit.
const NEARLY_AS_WELL: f64 = 1.4;
/// A row's weight is the share of the views that have it, to this power.
const DISTRUST: i32 = 4;

pub(super) struct Rounds<'a> {
    problem: &'a Problem,
    sample: &'a Sample,
    level: &'a Level,
    /// Whether the views may not all move across the axis together.
    holds_center: bool,
    device: &'a Device,
    model: Model,
    /// The move of each view in the last update.
    moves: Vec<Move>,
    /// The views after those moves, `[view, row, column]`.
    moved: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Effort {
    /// The most rounds.
    rounds: usize,
    /// The updates of the volume in each.
    updates: usize,
}

/// A step of all unknowns.
struct Step {
    /// For each view, in raw pixels along and across the axis.
    shifts: Vec<DVec2>,
    tilt: f64,
}

impl<'a> Rounds<'a> {
    pub fn footprint(problem: &Problem, grid: Grid, device: &Device) -> Result<Footprint> {
        Ok(Footprint::on_host(&[problem.angles.len(), grid.pixels(), 4])
            + Model::footprint(problem, grid, device)?)
    }

    pub fn new(
        problem: &'a Problem,
        sample: &'a Sample,
        level: &'a Level,
        holds_center: bool,
        device: &'a Device,
    ) -> Result<Self> {
        let model = Model::new(problem, sample, level.grid, device)?;
        Ok(Self {
            problem,
            sample,
            level,
            holds_center,
            device,
            model,
            moves: Vec::new(),
            moved: zeroed_vec(level.values.len())?,
        })
    }

    /// Improves a placement until it has settled.
    pub fn converge(&mut self, placement: &mut Placement, interruption: Interruption) -> Result<()> {
        let is_enough = |(most_pixels, effort)| (self.moved.len() <= most_pixels).then_some(effort);
        let effort = EFFORTS.into_iter().find_map(is_enough).unwrap_or_default();
        let mut histories = [Anderson::default(), Anderson::default()];
        let mut was_settled = false;
        self.start_rounds(placement)?;
        for round in 0..effort.rounds {
            interruption()?;
            if round > 0 {
                self.move_views(placement)?;
                (0..effort.updates).try_for_each(|_| self.update(false))?;
            }
            let step = self.step()?;
            let is_settled = self.take(step, placement, &mut histories) < SETTLED;
            if is_settled && was_settled {
                break;
            }
            was_settled = is_settled;
        }
        Ok(())
    }

    /// The share of the views that a new volume does not explain, as an RMS.
    pub fn misfit(&mut self, placement: &Placement) -> Result<f64> {
        self.start(placement, false)?;
        self.present_misfit()
    }

    fn present_misfit(&mut self) -> Result<f64> {
        let squares: DVec2 = self.compare(|_, _, comparison| comparison.squares())?.into_iter().sum();
        Ok(if squares.y > 0.0 { (squares.x / squares.y).sqrt() } else { 0.0 })
    }

    /// How well the last round has fixed the unknowns.
    pub fn doubt(&mut self) -> Result<Doubt> {
        let order = self.problem.views_by_angle();
        let mut neighbours = vec![order[order.len() - 2]; order.len()];
        order.windows(2).for_each(|pair| neighbours[pair[0]] = pair[1]);
        let pixels = self.level.grid.pixels();
        let evidence = self.compare(|view, moved, comparison| {
            comparison.evidence(&moved[neighbours[view] * pixels..][..pixels])
        })?;
        Ok(Doubt::new(&evidence, self.level.grid, self.sample))
    }

    /// Makes the volume for the first round. Within a missing wedge, slow drifts are fixed far better by a volume that is never
    /// negative. But such a volume would drive the views of a sample with negative values apart, so it must fit nearly as well.
    fn start_rounds(&mut self, placement: &Placement) -> Result<()> {
        let free_misfit = (self.problem.has_missing_wedge() && self.sample.is_matched_whole())
            .then(|| self.misfit(placement));
        if let Some(free_misfit) = free_misfit.transpose()? {
            self.start(placement, true)?;
            if self.present_misfit()? < NEARLY_AS_WELL * free_misfit {
                return Ok(());
            }
        }
        self.start(placement, false)
    }

    /// Makes a new volume for a placement.
    fn start(&mut self, placement: &Placement, is_never_negative: bool) -> Result<()> {
        self.model.is_never_negative = is_never_negative;
        self.model.clear()?;
        self.move_views(placement)?;
        (0..FIRST_UPDATES).try_for_each(|update| self.update(update == 0))
    }

    fn move_views(&mut self, placement: &Placement) -> Result<()> {
        let Self { problem, sample, level, .. } = *self;
        let grid = level.grid;
        self.moves =
            (0..problem.angles.len()).map(|view| Move::new(problem, sample, grid, placement, view)).collect();
        let views = self.moved.par_chunks_mut(grid.pixels()).zip(&self.moves).enumerate();
        self.device.cpu().pool.install(|| {
            views.for_each(|(view, (moved, movement))| {
                moved.copy_from_slice(&movement.of(level.view(view)));
                remove_coarse_part(moved, grid.shape, DETAIL, sample.loses_coarse_part());
            });
        });
        Ok(())
    }

    /// Adds to the volume what its projections lack. Pixels that have come from beyond the frame count only at first.
    fn update(&mut self, is_first: bool) -> Result<()> {
        let [rows, columns] = self.level.grid.shape;
        let lines =
            self.model.views()?.par_chunks_mut(columns).zip(self.moved.par_chunks(columns)).enumerate();
        let moves = &self.moves;
        self.device.cpu().pool.install(|| {
            lines.for_each(|(line, (projection, moved))| {
                if is_first {
                    return projection.copy_from_slice(moved);
                }
                let pixels = projection.iter_mut().zip(moved).zip(moves[line / rows].weights(line % rows));
                pixels.for_each(|((value, moved), weight)| *value = weight * (moved - *value));
            });
        });
        self.model.update()
    }

    /// What `measure` gives for each view, from its number, all moved views, and its comparison.
    fn compare<T: Send>(
        &mut self,
        measure: impl Fn(usize, &[f32], &Comparison) -> T + Sync,
    ) -> Result<Vec<T>> {
        let Self { problem, level, .. } = *self;
        let grid = level.grid;
        let Self { moves, moved, model, device, .. } = self;
        let moved = &moved[..];
        let share_with =
            |row: usize| moves.iter().map(|one| one.weight_of_row(row)).sum::<f32>() / moves.len() as f32;
        let trust = &Vec::from_iter((0..grid.shape[0]).map(|row| share_with(row).powi(DISTRUST)));
        let pairs = moved.par_chunks(grid.pixels()).zip(model.views()?.par_chunks(grid.pixels()));
        let of_view = |(number, (view, projection))| {
            let movement = moves[number];
            measure(number, moved, &Comparison { problem, grid, movement, trust, view, projection })
        };
        Ok(device.cpu().pool.install(|| pairs.enumerate().map(of_view).collect()))
    }

    /// The least-squares step, which moves no view by more than a pixel of the level.
    fn step(&mut self) -> Result<Step> {
        let products = self.compare(|_, _, comparison| comparison.products())?;
        let pooled: Products = products.iter().copied().sum();
        let pixel = DVec2::from(self.level.grid.bin.map(|bin| bin as f64));
        let limited = |step: DVec2| step.clamp(-pixel, pixel);
        if !self.problem.finds_shifts {
            let pooled = pooled.without_shifts([true, self.holds_center]);
            let tilt = step_of_tilt(&[pooled]);
            return Ok(Step { shifts: vec![limited(pooled.step_of_shifts(tilt)); products.len()], tilt });
        }
        let tilt = step_of_tilt(&products);
        let mut shifts: Vec<_> = products.iter().map(|one| limited(one.step_of_shifts(tilt))).collect();
        self.problem.keep_sample_in_place(&mut shifts, pooled.curvatures(), self.holds_center);
        Ok(Step { shifts, tilt })
    }

    /// Extrapolates a step, and takes it. Gives the larger RMS of its two directions, in pixels of the level.
    fn take(&self, step: Step, placement: &mut Placement, histories: &mut [Anderson; 2]) -> f64 {
        let Grid { shape, bin, .. } = self.level.grid;
        let views = placement.shifts.len();
        // The tilt is extrapolated together with the columns, so it needs their scale. One radian moves a frame's rows sideways by an
        // RMS of their height over √12, and does so in every view.
        let lever = (shape[0] * bin[0]) as f64 * (views as f64 / 12.0).sqrt();
        let turn = placement.to_detector();
        let mut largest: f64 = 0.0;
        for (axis, history) in histories.iter_mut().enumerate() {
            let mut values: Vec<_> = placement.shifts.iter().map(|shift| shift[axis]).collect();
            let mut steps: Vec<_> = step.shifts.iter().map(|&shift| (turn * shift)[axis]).collect();
            if axis == 1 {
                values.push(lever * placement.tilt);
                steps.push(lever * step.tilt);
            }
            let changes = history.change(&values, steps);
            let pixel = bin[axis] as f64;
            for (shift, change) in placement.shifts.iter_mut().zip(&changes) {
                shift[axis] += change.clamp(-pixel, pixel);
            }
            if let Some(change) = changes.get(views).filter(|_| self.problem.finds_tilt) {
                let most = pixel * (views as f64).sqrt();
                placement.tilt =
                    (placement.tilt + change.clamp(-most, most) / lever).clamp(-MOST_TILT, MOST_TILT);
            }
            largest = largest.max(
                (changes.iter().map(|change| change * change).sum::<f64>() / views as f64).sqrt() / pixel,
            );
        }
        largest
    }
}
