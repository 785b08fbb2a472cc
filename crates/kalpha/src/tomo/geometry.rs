//! The geometry of a parallel-beam scan.

use std::f64::consts::TAU;

use super::coverage::Coverage;
use crate::error::{Result, error};

/// Beyond this, a float no longer holds a position to a hundredth of a pixel.
const WIDEST: usize = 1 << 16;
pub(crate) const MOST_VIEWS: usize = 1 << 24;

/// A parallel-beam scan and its slices. Slice z is detector row z.
///
/// In an N x N slice, voxel `[i, j]` is at x = j - (N - 1) / 2, y = (N - 1) / 2 - i. At the angle θ it is seen
/// at column `center` + x cos θ + y sin θ.
#[derive(Debug, Clone)]
pub struct ParallelBeam {
    pub(crate) angles: Vec<f64>,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) center: f64,
    pub(crate) size: usize,
}

impl ParallelBeam {
    /// `angles` are in radians, in any order and at any spacing. The axis is in the middle of the detector,
    /// and slices are as wide as the detector.
    pub fn new(angles: &[f64], [rows, columns]: [usize; 2]) -> Self {
        Self { angles: angles.to_vec(), rows, columns, center: (columns as f64 - 1.0) / 2.0, size: columns }
    }

    /// Sets the detector column of the rotation axis.
    pub fn center(self, center: f64) -> Self {
        Self { center, ..self }
    }

    /// Sets the side of a slice. A voxel stays as large as a pixel, so this crops or widens the field.
    pub fn size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    /// `[view, row, column]`.
    pub fn projections_shape(&self) -> [usize; 3] {
        [self.angles.len(), self.rows, self.columns]
    }

    /// `[z, y, x]`.
    pub fn volume_shape(&self) -> [usize; 3] {
        [self.rows, self.size, self.size]
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { columns, center, size, .. } = *self;
        let shape = self.projections_shape();
        if shape.contains(&0)
            || columns > WIDEST
            || shape[0] > MOST_VIEWS
            || shape[0] * columns > u32::MAX as usize
        {
            return Err(error!(
                Argument,
                "projections of shape {shape:?} cannot be reconstructed. They need at least one view, row and column, \
                 and at most {MOST_VIEWS} views, {WIDEST} columns and 2^32 pixels in a sinogram"
            ));
        }
        if !(1..=WIDEST).contains(&size) {
            return Err(error!(Argument, "--size must be from 1 to {WIDEST}, not {size}"));
        }
        if !(-0.5..=columns as f64 - 0.5).contains(&center) {
            return Err(error!(
                Argument,
                "--center {center} is off the detector, whose columns run from 0 to {}. Give the column of the \
                 rotation axis, in pixels from the left",
                columns - 1
            ));
        }
        match self.angles.iter().position(|angle| !angle.is_finite()) {
            Some(view) => Err(error!(
                Input,
                "the angle of view {view} is {}. Give the right ones with --angles", self.angles[view]
            )),
            None if shape[0] > 1 && Coverage::of(&self.angles).directions == 1 => Err(error!(
                Input,
                "all {} views have the same direction. Give the right angles with --angles", shape[0]
            )),
            None => Ok(()),
        }
    }

    /// What makes slices from this geometry less than right.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let missing = Coverage::of(&self.angles).missing.to_degrees();
        if missing > 0.0 {
            warnings.push(format!(
                "the views leave {missing:.1} of 180 degrees uncovered, so slices have streaks and their values are \
                 too low. If the scan did cover 180 degrees, check --angles and --angle-unit"
            ));
        }
        // Halved, the angles of a full turn cover a half turn.
        let halved: Vec<_> = self.angles.iter().map(|angle| angle.rem_euclid(TAU) / 2.0).collect();
        let radius = (self.center + 0.5).min(self.columns as f64 - 0.5 - self.center);
        if radius < 0.4 * self.columns as f64 && halved.len() > 8 && Coverage::of(&halved).missing == 0.0 {
            warnings.push(format!(
                "this 360-degree scan has its axis far from the middle of the detector. Its halves are not joined \
                 into a wider field, so slices are right only for a sample within {radius:.0} pixels of the axis"
            ));
        }
        warnings
    }
}
