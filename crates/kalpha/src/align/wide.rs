//! A full turn whose axis is near one edge of the detector.
//!
//! Only the few columns that both halves see fix the centre of such a scan, and matching would let it wander. So the centre
//! is held still, and is found by the mirror images of those columns.

use super::levels::MARGIN;
use super::sample::Sample;
use super::{Level, Problem};
use crate::center::{Sinograms, estimate};
use crate::error::{ErrorKind, Result, error};
use crate::{Device, Geometry};

impl Problem {
    /// Whether the pivot is near an edge of a full turn, on a `level`.
    pub(super) fn is_wide_turn(&self, level: &Level) -> bool {
        let column = level.grid.place(1, self.pivot[1]) - MARGIN as f64;
        self.turn(level).center(column).is_wide_turn()
    }

    /// Whether the views are of a full turn in which the sample is cut off by the same one edge.
    pub(super) fn looks_wide(&self, sample: &Sample, level: &Level) -> bool {
        let share_in_air = |edge: usize| {
            sample.edges_in_air.iter().filter(|edges| edges[edge]).count() as f64 / self.angles.len() as f64
        };
        let turn = self.turn(level);
        turn.is_full_turn() && turn.can_join_halves() && (share_in_air(0) - share_in_air(1)).abs() > 0.9
    }

    fn turn(&self, level: &Level) -> Geometry {
        Geometry::parallel(&self.angles, [1, level.grid.measured_columns()]).lamino(self.beam.lamino)
    }

    /// The raw column of the axis in the mean of all rows, on the first of some `levels` that shows one. Motion matters less there
    /// than in the raw rows.
    pub(super) fn center_of_wide_scan<'a>(
        &self,
        levels: impl Iterator<Item = &'a Level>,
        host: &Device,
    ) -> Result<f64> {
        for level in levels {
            let [rows, all_columns] = level.grid.shape;
            let columns = level.grid.measured_columns();
            let bin = level.grid.bin[1] as f64;
            let mean = |at: usize| {
                let of_column = level.view(at / columns)[MARGIN + at % columns..].iter().step_by(all_columns);
                of_column.sum::<f32>() / rows as f32
            };
            let sinograms = Sinograms {
                rows: vec![(0, (0..self.angles.len() * columns).map(mean).collect())],
                angles: self.angles.clone(),
                fan: self.beam.fan().map(|distances| distances.map(|pixels| pixels / bin)),
                columns,
            };
            match host.cpu().pool.install(|| estimate(sinograms, 0, host)) {
                Ok(found) => return Ok((found.center + 0.5) * bin - 0.5),
                Err(error) if error.kind() == ErrorKind::Input => {}
                Err(error) => return Err(error),
            }
        }
        Err(error!(
            Input,
            "the axis seems to be near an edge of the detector, but the views have moved too much to show where. Give --center, to within a few pixels"
        ))
    }
}
