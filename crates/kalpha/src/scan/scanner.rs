//! The geometry that a laboratory scanner's file states. No vendor's signs are proved, so the views settle them.

use kalpha_io::scan::{AxisPlace, Notes, Scanner};

use super::motion::oriented;
use super::{Orient, Remedy, Scan, ScanOptions};
use crate::checks::{Learnt, sense_in_views};
use crate::{Beam, BeamOptions, Result};

/// What a scanner's file says, for the frames as `--orient` leaves them. `size` is that of those frames.
pub(super) fn reoriented(mut scanner: Scanner, changes: &[Orient], size: [usize; 2]) -> Scanner {
    let [last_row, last_column] = size.map(|side| (side - 1) as f64);
    for change in changes {
        scanner.shifts.iter_mut().for_each(|shift| *shift = oriented(*shift, change));
        scanner.tilt = 0.0 - scanner.tilt;
        match change {
            Orient::FlipRows => scanner.center_row = scanner.center_row.map(|row| last_row - row),
            Orient::FlipColumns => {
                let mirrored = |place: &AxisPlace| AxisPlace {
                    column: last_column - place.column,
                    offset: -place.offset,
                };
                scanner.axis_places = scanner.axis_places.iter().map(mirrored).collect();
            }
            // The file's places are those of an axis along the columns.
            Orient::Transpose => {
                scanner.center_row = None;
                scanner.axis_places.clear();
            }
        }
    }
    scanner
}

impl Scan {
    /// The `given` beam, with what it leaves open taken from the scanner's file, or from the settings that kalpha stored with the views.
    pub(crate) fn completed(&self, given: BeamOptions) -> Result<BeamOptions> {
        if let Some(stored) = self.stored_beam {
            let shape_alone = BeamOptions::default().beam(stored.shape());
            return Ok(given.or_stored(if self.vectors.is_empty() { stored } else { shape_alone }));
        }
        let Some(scanner) = self.scanner.as_ref().filter(|_| self.vectors.is_empty()) else {
            return Ok(given);
        };
        if let Some(refusal) = scanner.need_of_lamino.as_ref().filter(|_| given.lamino == 0.0) {
            return Err(refusal.clone().into());
        }
        let Some(cone) = scanner.cone.clone().filter(|_| given.beam != Some(Beam::Parallel)) else {
            return Ok(given);
        };
        let or_stated =
            |given: Option<f64>, stated: kalpha_io::Result<f64>| given.map_or(stated, Ok).map(Some);
        let beam = given.beam.unwrap_or(Beam::Cone);
        let offset = scanner.axis_places.first().filter(|_| given.lamino == 0.0).map(|place| place.offset);
        Ok(BeamOptions {
            beam: Some(beam),
            source_axis: or_stated(given.source_axis, cone.source_axis)?,
            source_detector: or_stated(given.source_detector, cone.source_detector)?,
            pixel_size: or_stated(given.pixel_size, cone.pixel_size)?,
            center_row: given.center_row.or(scanner.center_row.filter(|_| beam == Beam::Cone)),
            axis_offset: given.axis_offset.or(offset),
            ..given
        })
    }

    /// This scan for options that have been completed. Setups that are derived from those state their own geometry.
    pub(crate) fn without_scanner(&self) -> Self {
        Self { scanner: None, stored_beam: None, ..self.clone() }
    }

    /// The tilt of the axis that the scanner's file states, if the scan has such a file.
    pub(crate) fn stated_tilt(&self) -> Option<f64> {
        self.scanner.as_ref().filter(|_| self.vectors.is_empty()).map(|scanner| scanner.tilt)
    }

    /// The cone of the scanner's file, with a usual one in place of what the file lacks. The sense of rotation shows in a rough cone too.
    fn rough_cone(&self) -> Option<BeamOptions> {
        /// The distance from the source to the detector, in widths of the detector.
        const USUAL_DISTANCE: f64 = 4.0;
        let scanner = self.scanner.as_ref().filter(|_| self.vectors.is_empty())?;
        let cone = scanner.cone.clone()?;
        let columns = self.shape()[2] as f64;
        let (source_detector, pixel_size) = cone
            .source_detector
            .ok()
            .zip(cone.pixel_size.ok())
            .unwrap_or((1.0, (USUAL_DISTANCE * columns).recip()));
        Some(BeamOptions {
            beam: Some(Beam::Cone),
            source_axis: Some(cone.source_axis.map_or(source_detector, |own| own.min(source_detector))),
            source_detector: Some(source_detector),
            pixel_size: Some(pixel_size),
            center_row: scanner.center_row,
            ..BeamOptions::default()
        })
    }

    /// Keeps the offset of the stage that suits the `center` which the views show, in detector columns.
    fn settle_offset(&mut self, center: f64, beam: &BeamOptions, notes: &mut Notes) {
        let least_contradiction = 4.0 + 0.02 * self.shape()[2] as f64;
        let Some(places) = self.scanner.as_mut().map(|scanner| &mut scanner.axis_places) else { return };
        places.sort_by(|one, other| (one.column - center).abs().total_cmp(&(other.column - center).abs()));
        let Some(nearest) = places.first_mut() else { return };
        let stated = (1e3 * nearest.offset) as f32;
        let lengths = beam.pixel_size.zip(beam.source_axis).zip(beam.source_detector);
        match lengths.filter(|_| (nearest.column - center).abs() > least_contradiction) {
            Some(((pixel, source_axis), source_detector)) => {
                nearest.offset += (center.round() - nearest.column) * pixel * source_axis / source_detector;
                notes.warnings.push(format!(
                    "the views show the axis near column {center:.0}, which suits neither side of the stage's offset of {} mm in the scanner's file. \
                     An offset of {:.2} mm is taken in its place. If it was the detector that moved, give --axis-offset",
                    stated.abs(),
                    1e3 * nearest.offset
                ));
                self.warnings.extend(notes.warnings.last().cloned());
            }
            None => {
                notes.found.push(("axis offset", format!("{stated} mm, on the side that the views show")))
            }
        }
    }

    /// Takes the sense of rotation from the views, and the side to which the stage was moved.
    pub(super) fn settle_signs(&mut self, options: &ScanOptions, notes: &mut Notes) {
        let Some(beam) = self.rough_cone() else { return };
        let Some(sense) = sense_in_views(self, &beam) else { return };
        self.settle_offset(self.first_column as f64 + sense.center, &beam, notes);
        let is_left_open = options.angles.is_none()
            && !options.is_reversed
            && !options.unused_remedies.contains(&Remedy::RotationSense);
        if !is_left_open {
            return;
        }
        match sense.reversal {
            Some(finding) => {
                self.angles.iter_mut().for_each(|angle| *angle = 0.0 - *angle);
                self.stated.first_angle = 0.0 - self.stated.first_angle;
                self.findings.push(finding);
                self.learnt = Learnt::default();
                self.provenance["is_reversed_by_views"] = true.into();
            }
            None if sense.is_shown => notes
                .found
                .push(("rotation sense", format!("as is usual for this scanner: {}", sense.evidence))),
            None => notes.assumed.push(format!(
                "the sample turns as is usual for this scanner, which the views cannot show: {}",
                sense.evidence
            )),
        }
    }
}
