//! The order of the levels in a search, from the first guesses to the verdict.

use super::rounds::Rounds;
use super::sample::Sample;
use super::{Grid, Interruption, Level, Placement, Problem, Verdict, neighbours};
use crate::device::Footprint;
use crate::{Device, Result};

/// The axis is first looked for on the finest level that has at most this many columns.
const COLUMNS_OF_AXIS: usize = 47;
/// An unknown centre is looked for within this share of the columns from the pivot, in steps of this many pixels of that level.
const CENTER_REACH: f64 = 0.25;
const CENTER_STEP: f64 = 0.75;
/// The two first guesses are compared on the finest level that has at most this many columns.
const COLUMNS_OF_GUESSES: usize = 95;
/// The guess from neighbouring views is taken if it leaves less than this share of the other guess's misfit.
const NEIGHBOURS_WIN: f64 = 0.98;
/// The misfits are measured on the finest level that has at most this many pixels.
const PIXELS_OF_MISFIT: usize = 1 << 23;

/// A problem with its views.
pub(crate) struct Search {
    pub problem: Problem,
    sample: Sample,
    /// From the coarsest to the finest.
    levels: Vec<Level>,
    device: Device,
}

impl Search {
    /// The memory that a search takes, with its `finest` level on this grid.
    pub fn footprint(problem: &Problem, finest: Grid, device: &Device) -> Result<Footprint> {
        let all_levels = Footprint::on_host(&[2, problem.angles.len(), finest.pixels(), 4]);
        Ok(all_levels + Rounds::footprint(problem, finest, device)?)
    }

    pub fn new(mut problem: Problem, mut finest: Level, device: &Device) -> Result<Self> {
        let pool = &device.cpu().pool;
        let sample = pool.install(|| Sample::of(&problem, &mut finest));
        let levels = pool.install(|| finest.with_coarser_ones(&problem));
        let sample = sample.with_signs_of(&levels[0]);
        if !problem.is_axis_near_pivot && problem.looks_wide(&sample, &levels[0]) {
            problem.pivot[1] = problem.center_of_wide_scan(levels.iter().rev(), &device.host()?)?;
            problem.is_axis_near_pivot = true;
        }
        Ok(Self { problem, sample, levels, device: device.clone() })
    }

    /// Whether the search leaves the centre where the pivot is.
    pub fn holds_center(&self) -> bool {
        self.problem.is_wide_turn(&self.levels[self.levels.len() - 1])
    }

    /// Improves a placement until the views match their projections.
    pub fn solve(&self, start: &Placement, interruption: Interruption) -> Result<Verdict> {
        let of_guesses = self.finest_level_that(|level| level.grid.measured_columns() <= COLUMNS_OF_GUESSES);
        let finest = self.levels.len() - 1;
        let mut placement = self.settle_until(of_guesses, start.clone(), interruption)?;
        if self.problem.finds_shifts {
            placement = self.better_guess(of_guesses, start, placement, interruption)?;
        }
        for level in of_guesses + 1..finest {
            self.rounds_on(level)?.converge(&mut placement, interruption)?;
        }
        let doubt = {
            let mut rounds = self.rounds_on(finest)?;
            rounds.converge(&mut placement, interruption)?;
            rounds.doubt()?
        };
        let mut rounds =
            self.rounds_on(self.finest_level_that(|level| level.values.len() <= PIXELS_OF_MISFIT))?;
        Verdict::new(&self.problem, start, placement, doubt, &mut |placement| rounds.misfit(placement))
    }

    /// The misfit of the finest level, once the unknowns have settled from a `placement` on.
    pub fn least_misfit(&self, placement: Placement, interruption: Interruption) -> Result<f64> {
        let finest = self.levels.len() - 1;
        let settled = self.settle_until(finest, placement, interruption)?;
        self.rounds_on(finest)?.misfit(&settled)
    }

    /// Improves a placement from the coarse levels on, up to the `last` one.
    fn settle_until(
        &self,
        last: usize,
        mut placement: Placement,
        interruption: Interruption,
    ) -> Result<Placement> {
        let of_axis = self.finest_level_that(|level| level.grid.measured_columns() <= COLUMNS_OF_AXIS);
        if !self.problem.is_axis_near_pivot {
            placement = self.with_best_center(of_axis, placement, interruption)?;
        }
        for level in if self.problem.finds_shifts { 0 } else { of_axis }..=last {
            self.rounds_on(level)?.converge(&mut placement, interruption)?;
        }
        Ok(placement)
    }

    /// Tries a placement about many centres on one level, and gives it about the one that fits best.
    fn with_best_center(
        &self,
        level: usize,
        placement: Placement,
        interruption: Interruption,
    ) -> Result<Placement> {
        let grid = self.levels[level].grid;
        let most_steps = (CENTER_REACH * grid.measured_columns() as f64 / CENTER_STEP) as i32;
        let mut rounds = self.rounds_on(level)?;
        let mut best = (f64::INFINITY, placement.clone());
        for step in -most_steps..=most_steps {
            interruption()?;
            let mut trial = placement.clone();
            trial.move_across(f64::from(step) * CENTER_STEP * grid.bin[1] as f64);
            let misfit = rounds.misfit(&trial)?;
            if misfit < best.0 {
                best = (misfit, trial);
            }
        }
        Ok(best.1)
    }

    /// The placement that has `settled` on a level, unless the guess from neighbouring views leads to a better one.
    fn better_guess(
        &self,
        level: usize,
        start: &Placement,
        settled: Placement,
        interruption: Interruption,
    ) -> Result<Placement> {
        let host = self.device.host()?;
        let mut rival =
            neighbours::guess(&self.problem, &self.sample, &self.levels[level], start, &settled, &host)?;
        let mut rounds = self.rounds_on(level)?;
        rounds.converge(&mut rival, interruption)?;
        Ok(if rounds.misfit(&rival)? < NEIGHBOURS_WIN * rounds.misfit(&settled)? { rival } else { settled })
    }

    fn rounds_on(&self, level: usize) -> Result<Rounds<'_>> {
        Rounds::new(&self.problem, &self.sample, &self.levels[level], self.holds_center(), &self.device)
    }

    /// The number of the finest level that is small enough, or else of the coarsest.
    fn finest_level_that(&self, is_small: impl Fn(&Level) -> bool) -> usize {
        self.levels.iter().rposition(is_small).unwrap_or(0)
    }
}
