//! The positions of the sample stage that a file records.

use super::metadata::micrometres_in;
use super::views::VIEW;
use crate::hdf5::Reader;

const MOST_FRAMES: usize = 1 << 24;

/// How the image moves for a step along the beam, upwards, and to the left.
const DOWNSTREAM: [f64; 2] = [0.0, 0.0];
const UP: [f64; 2] = [-1.0, 0.0];
const LEFT: [f64; 2] = [0.0, -1.0];

/// The position of the stage along one axis.
#[derive(Clone)]
pub struct Translation {
    /// The path of the dataset that has the positions.
    pub name: String,
    /// The position in each view.
    pub positions: Vec<f64>,
    /// The micrometres in one unit of `positions`, if the file names a unit that is known.
    pub micrometres: Option<f64>,
    /// The rows and columns by which the image moves for a step of one pixel, by the file's frame of coordinates. The image is
    /// taken to have its first row at the top, and to be seen from the source.
    pub usual_direction: [f64; 2],
}

impl Translation {
    /// The translations along x, y and z that the sample of an `entry` records, with a position for each frame.
    pub(super) fn all_in(file: &Reader, entry: &str) -> Vec<Self> {
        // Entries that name their frame of coordinates have that of McStas. The others have the ESRF's.
        let is_mcstas = file.group_attribute(entry, "NeXus_Coordinate_System").is_some();
        let directions = if is_mcstas { [LEFT, UP, DOWNSTREAM] } else { [DOWNSTREAM, LEFT, UP] };
        let along = |(axis, usual_direction): (char, [f64; 2])| {
            let name = format!("{entry}/sample/{axis}_translation");
            let dataset = file.dataset(&name).ok()??;
            let micrometres = dataset.text_attribute("units").and_then(|unit| micrometres_in(&unit));
            Some(Self { positions: dataset.numbers(MOST_FRAMES).ok()?, name, micrometres, usual_direction })
        };
        ['x', 'y', 'z'].into_iter().zip(directions).filter_map(along).collect()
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
