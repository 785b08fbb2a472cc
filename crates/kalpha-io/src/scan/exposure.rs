//! The exposure times that a file states for its views and its flats.

use super::Notes;
use super::monitor::{self, Monitor};
use super::place::Place;
use super::views::Sorted;
use crate::Subject;

/// Where a layout has its exposure times.
pub(super) struct Exposures {
    /// One time for each frame or for each view, or one for all views.
    pub times: Place,
    /// The time of the flats, if they are not among the frames and have a time of their own.
    pub of_flats: Option<f64>,
}

impl Exposures {
    /// The times as the readings of a monitor, unless they cannot be matched with the frames.
    ///
    /// `has_own_flats` says that the flats are among the frames, and `series` is the number of their series.
    pub fn read(&self, sorted: &Sorted, has_own_flats: bool, series: usize) -> Option<Monitor> {
        let mut times = self.times.table(Subject::Monitor).ok()?;
        if let [time] = times.values[..] {
            times.values = vec![time; sorted.views.shape()[0]];
        }
        let name = self.times.to_string();
        let mut sorted =
            monitor::sort(name, times, &sorted.keys, has_own_flats, &mut Notes::default()).ok()?;
        if let Some(time) = self.of_flats {
            sorted.series = Some(vec![time; series]);
        }
        Some(sorted)
    }
}
