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
//! | `search` | The order of the levels |
//! | `wide` | The centre of a scan whose axis is near an edge |
//! | `verdict` | Which of the shifts that were found are real |

mod anderson;
mod comparison;
mod levels;
mod model;
mod moving;
mod neighbours;
mod placement;
mod rounds;
mod sample;
mod search;
mod verdict;
mod wide;

pub(crate) use self::levels::{Grid, Level, MARGIN};
pub(crate) use self::placement::Placement;
pub(crate) use self::search::Search;
pub(crate) use self::verdict::Verdict;
use crate::{BeamOptions, Geometry, Result};

/// What is known of a scan, and what is to be found.
pub(crate) struct Problem {
    pub angles: Vec<f64>,
    pub beam: BeamOptions,
    /// The raw row and column about which the frames are turned. The axis is seen there once the views have been moved back.
    pub pivot: [f64; 2],
    /// Whether the axis is known to be seen near the pivot's column.
    pub is_axis_near_pivot: bool,
    /// Whether each view has a shift of its own to be found. If not, all move together across the axis, as for another centre.
    pub finds_shifts: bool,
    pub finds_tilt: bool,
    /// Whether the checks of the scan have seen air on both sides of the sample.
    pub has_air_beside: bool,
}

/// Called between rounds. Its error stops the work.
pub(crate) type Interruption<'a> = &'a mut dyn FnMut() -> Result<()>;

impl Problem {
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

    fn has_missing_wedge(&self) -> bool {
        Geometry::parallel(&self.angles, [1, 1]).has_missing_wedge()
    }

    fn is_laminar(&self) -> bool {
        self.beam.lamino != 0.0
    }
}
