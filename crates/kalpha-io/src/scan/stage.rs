//! The positions of the sample stage that a file records.

use super::metadata::micrometres_in;
use super::views::VIEW;
use crate::hdf5::Reader;

const MOST_FRAMES: usize = 1 << 24;

/// The position of the stage along one axis.
pub struct Translation {
    /// The path of the dataset that has the positions.
    pub name: String,
    /// The position in each view.
    pub positions: Vec<f64>,
    /// The micrometres in one unit of `positions`, if the file names a unit that is known.
    pub micrometres: Option<f64>,
}

impl Translation {
    /// The translations along x, y and z that the group `sample` records, with a position for each frame.
    pub(super) fn all_in(file: &Reader, sample: &str) -> Vec<Self> {
        let along = |axis: char| {
            let name = format!("{sample}/{axis}_translation");
            let dataset = file.dataset(&name).ok()??;
            let micrometres = dataset.text_attribute("units").and_then(|unit| micrometres_in(&unit));
            Some(Self { positions: dataset.numbers(MOST_FRAMES).ok()?, name, micrometres })
        };
        ['x', 'y', 'z'].into_iter().filter_map(along).collect()
    }

    /// Keeps the positions of the views, since the sample is moved away for the flats. `keys` are those of all frames.
    pub(super) fn of_views(mut self, keys: &[i8]) -> Option<Self> {
        if self.positions.len() == keys.len() {
            let mut is_view = keys.iter().map(|&key| key == VIEW);
            self.positions.retain(|_| is_view.next() == Some(true));
        }
        (self.positions.len() == keys.iter().filter(|&&key| key == VIEW).count()).then_some(self)
    }
}
