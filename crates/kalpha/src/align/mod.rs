//! Finding the shifts of the views, and the tilt of the axis, by projection matching.
//!
//! The views are moved back by their present shifts, reconstructed, and projected again. Each view then takes a least-squares
//! step towards its own projection. That is one *round*. Rounds go from a coarse *level* of binning to ever finer ones, since
//! a step is good for only about one pixel of its level.
//!
//! | File | Job |
//! |---|---|
//! | `levels` | The binned copies of the views, and their geometry |
//! | `sample` | Whether the sample is wholly in view, and what follows from that |
//! | `placement` | The unknowns, and the part of them that only moves the sample |
//! | `neighbours` | A first guess, from the correlation of neighbouring views |
//! | `moving` | Moving one view back |
//! | `model` | The volume and its projections. It is the only part that runs on the device |
//! | `matching` | The sums that compare a view with its projection, and the step that follows from them |
//! | `anderson` | The extrapolation of those steps |
//! | `rounds` | The loop on one level |
//! | `verdict` | Which of the shifts that were found are real |

mod anderson;
mod levels;
mod matching;
mod model;
mod moving;
mod neighbours;
mod placement;
mod rounds;
mod sample;
mod verdict;

pub(crate) use self::levels::{Grid, Level, MARGIN};
pub(crate) use self::placement::Placement;
use self::rounds::Rounds;
use self::sample::Sample;
pub(crate) use self::verdict::Verdict;
use crate::device::Footprint;
use crate::{BeamOptions, Device, Result};

/// The two first guesses are compared on the finest level that has at most this many columns.
const COLUMNS_OF_GUESSES: usize = 95;
/// The misfits are measured on the finest level that has at most this many pixels.
const PIXELS_OF_MISFIT: usize = 1 << 23;
/// The guess from neighbouring views is taken if it leaves less than this share of the other guess's misfit.
const NEIGHBOURS_WIN: f64 = 0.98;

/// What is known of a scan, and what is to be found.
pub(crate) struct Problem<'a> {
    pub angles: &'a [f64],
    pub beam: BeamOptions,
    /// The raw row and column about which the frames are turned. The axis is seen there once the views have been moved back.
    pub pivot: [f64; 2],
    /// Whether each view has a shift of its own to be found. If not, all move together across the axis, as for another centre.
    pub finds_shifts: bool,
    pub finds_tilt: bool,
    /// Whether the checks of the scan have seen air on both sides of the sample.
    pub has_air_beside: bool,
}

/// Called between rounds. Its error stops the work.
pub(crate) type Interruption<'a> = &'a mut dyn FnMut() -> Result<()>;

impl Problem<'_> {
    /// The memory that the search takes, with its finest level on this grid.
    pub fn footprint(&self, finest: Grid, device: &Device) -> Result<Footprint> {
        let all_levels = Footprint::on_host(&[2, self.angles.len(), finest.pixels(), 4]);
        Ok(all_levels + Rounds::footprint(self, finest, device)?)
    }

    /// Improves a placement until the views of the `finest` level match their projections.
    pub fn solve(
        &self,
        mut finest: Level,
        start: &Placement,
        device: &Device,
        interruption: Interruption,
    ) -> Result<Verdict> {
        let pool = &device.cpu().pool;
        let sample = &pool.install(|| Sample::of(self, &mut finest));
        let levels = pool.install(|| finest.with_coarser_ones(self));
        let rounds_on = |level| Rounds::new(self, sample, level, device);
        let finest_that = |is_small: &dyn Fn(&Level) -> bool| levels.iter().rposition(is_small).unwrap_or(0);

        let of_guesses = finest_that(&|level| level.grid.measured_columns() <= COLUMNS_OF_GUESSES);
        let mut placement = start.clone();
        for level in &levels[..=of_guesses] {
            rounds_on(level)?.converge(&mut placement, interruption)?;
        }
        if self.finds_shifts {
            let level = &levels[of_guesses];
            let mut rival = neighbours::guess(self, sample, level, start, &placement, &device.host()?)?;
            let mut rounds = rounds_on(level)?;
            rounds.converge(&mut rival, interruption)?;
            if rounds.misfit(&rival)? < NEIGHBOURS_WIN * rounds.misfit(&placement)? {
                placement = rival;
            }
        }

        for level in levels[..levels.len() - 1].iter().skip(of_guesses + 1) {
            rounds_on(level)?.converge(&mut placement, interruption)?;
        }
        let mut rounds = rounds_on(&levels[levels.len() - 1])?;
        rounds.converge(&mut placement, interruption)?;
        let doubt = rounds.doubt()?;
        drop(rounds);

        let mut rounds = rounds_on(&levels[finest_that(&|level| level.values.len() <= PIXELS_OF_MISFIT)])?;
        Verdict::new(self, start, placement, doubt, &mut |placement| rounds.misfit(placement))
    }

    /// The views in order of their angles.
    fn views_by_angle(&self) -> Vec<usize> {
        let mut views = Vec::from_iter(0..self.angles.len());
        views.sort_by(|&one, &other| self.angles[one].total_cmp(&self.angles[other]));
        views
    }

    /// How many views half a turn would have, at the mean step of these.
    pub fn views_in_half_turn(&self) -> f64 {
        let first = self.angles.iter().copied().fold(f64::MAX, f64::min);
        let last = self.angles.iter().copied().fold(f64::MIN, f64::max);
        let half_turns = ((last - first) / std::f64::consts::PI).clamp(0.25, 2.0);
        self.angles.len() as f64 / half_turns
    }

    fn is_laminar(&self) -> bool {
        self.beam.lamino != 0.0
    }
}
