//! What makes a geometry impossible.

use super::Geometry;
use crate::error::{Result, error};
use crate::ops::joseph::Scene;

/// Beyond this, a float no longer holds a position to a hundredth of a pixel.
const WIDEST: usize = 1 << 16;
pub(crate) const MOST_VIEWS: usize = 1 << 24;
/// A voxel's shadow may be this many times as wide as a pixel, or as narrow.
const MOST_RATIO: f64 = 256.0;
/// Columns between the detector and the shadow of the slice's middle.
const FURTHEST: f64 = 1e6;

impl Geometry {
    /// Refuses what every plan would.
    pub fn check(&self) -> Result<()> {
        self.check_lengths()?;
        let (shape, [height, width], columns, center) =
            (self.projections_shape(), self.shape(), self.columns, self.axis_column());
        if shape.contains(&0)
            || columns > WIDEST
            || shape[0] > MOST_VIEWS
            || shape[0] * columns > u32::MAX as usize
        {
            return Err(error!(
                Argument,
                "projections of shape {shape:?} cannot be used. They need at least one view, row and column, and at most \
                 {MOST_VIEWS} views, {WIDEST} columns and 2^32 pixels in a sinogram"
            ));
        }
        if let Some(size) = [height, width].iter().find(|size| !(1..=WIDEST).contains(size)) {
            return Err(error!(
                Argument,
                "a slice's side must be from 1 to {WIDEST} voxels, not {size}. Set --size"
            ));
        }
        if !(-0.5..=columns as f64 - 0.5).contains(&center) {
            return Err(error!(
                Argument,
                "--center {center} is off the detector, whose columns run from 0 to {}. Give the column of the rotation \
                 axis, in pixels from the left",
                columns - 1
            ));
        }
        if let Some(view) = self.angles.iter().position(|angle| !angle.is_finite()) {
            return Err(error!(
                Input,
                "the angle of view {view} is {}. Give the right ones with --angles", self.angles[view]
            ));
        }
        if self.is_plain() { Ok(()) } else { check_scene(&self.scene()) }
    }

    fn check_lengths(&self) -> Result<()> {
        let named = [
            ("--pixel-size", self.pixel_size.map(|size| [size; 2])),
            ("--voxel-size", self.voxel_sides),
            ("the source's distances", self.distances),
        ];
        for (name, lengths) in named {
            if let Some(wrong) =
                lengths.into_iter().flatten().find(|length| !(length.is_normal() && *length > 0.0))
            {
                return Err(error!(Argument, "{name} must be above 0 and finite, not {wrong}"));
            }
        }
        if self.distances.is_some_and(|[axis, detector]| detector < axis) {
            return Err(error!(
                Argument,
                "--source-detector is less than --source-axis. Both count from the source; they may be swapped"
            ));
        } else if !self.is_orbit() && (self.center.is_some() || self.pixel_size.is_some()) {
            return Err(error!(
                Argument,
                "vectors place the detector and its pixels themselves. Leave out the centre and the pixel size"
            ));
        } else if !(1.0 / MOST_RATIO..=MOST_RATIO).contains(&(self.voxel()[0] / self.voxel()[1])) {
            return Err(error!(
                Argument,
                "a voxel's sides may differ by {MOST_RATIO} times. Check that both have one unit"
            ));
        } else if !self.offset.iter().all(|offset| offset.is_finite()) {
            return Err(error!(Argument, "the slice's offset must be finite, not {:?}", self.offset));
        }
        Ok(())
    }
}

fn check_scene(scene: &Scene) -> Result<()> {
    let ([height, width], corners, mut is_met) = (scene.shape, scene.corners(), false);
    if (height + 2) * (width + 3) > u32::MAX as usize {
        return Err(error!(
            Argument,
            "a slice of {height} x {width} voxels is too large for this geometry. Set a smaller --size"
        ));
    }
    for (view, sight) in scene.sights.iter().enumerate() {
        let (seen, [j, i]) = (scene.perspective(sight), sight.source);
        let is_near =
            scene.is_fan && corners.iter().any(|&corner| seen.distance(corner) < 4.0 * seen.nearness + 1e-3);
        let problem = if scene.is_fan && j.abs() <= width as f64 / 2.0 && i.abs() <= height as f64 / 2.0
            || is_near
        {
            "its source is inside the volume, or beside it. Check the distances and the pixel size, or set a smaller --size"
        } else if !seen.numerator.iter().all(|term| term.is_finite()) || !seen.reach().is_normal() {
            "it is degenerate: a vector is zero or not finite, or the rays run along the detector"
        } else if seen.nearness < 0.0 {
            "the volume is behind its source. Check the order and signs of the vectors"
        } else if !(1.0 / MOST_RATIO..=MOST_RATIO).contains(&seen.reach()) {
            "a voxel and a pixel differ in size by more than 256 times. Check that all lengths have one unit"
        } else if seen.numerator[0].abs() > FURTHEST {
            "the volume is far off the detector. Check that all lengths have one unit"
        } else {
            let columns = corners.map(|corner| seen.column(corner));
            is_met |= columns.iter().any(|&column| column > -seen.reach())
                && columns.iter().any(|&column| column < (scene.columns - 1) as f64 + seen.reach());
            continue;
        };
        return Err(error!(Argument, "view {view} cannot be used: {problem}"));
    }
    if is_met {
        Ok(())
    } else {
        Err(error!(Argument, "no ray meets the volume. Check its offset, and where the detector is"))
    }
}
