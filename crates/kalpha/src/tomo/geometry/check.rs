//! What makes a geometry impossible.

use super::{Geometry, Space};
use crate::error::{Result, error};
use crate::ops::joseph::Scene;
use crate::ops::volumetric::Rig;

/// Beyond this, a float no longer holds a position to a hundredth of a pixel.
const WIDEST: usize = 1 << 16;
pub(crate) const MOST_VIEWS: usize = 1 << 24;
/// A voxel's shadow may be this many times as wide as a pixel, or as narrow.
const MOST_RATIO: f64 = 256.0;
/// Columns between the detector and the shadow of the slice's middle.
const FURTHEST: f64 = 1e6;
/// In degrees.
const MOST_LAMINO: f64 = 85.0;
const MOST_TILT: f64 = 60.0;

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
        match &self.space {
            Some(space) => self.check_space(space).and_then(|()| check_rig(&self.rig())),
            None if self.is_plain() => Ok(()),
            None => check_scene(&self.scene()),
        }
    }

    /// Whether any ray meets some slices of a checked volume.
    pub(crate) fn is_met(&self) -> bool {
        is_met(&self.rig())
    }

    fn check_space(&self, space: &Space) -> Result<()> {
        let [depth, side] = [self.voxel_depth(), self.voxel()[0]];
        let is_placed = space.lamino != 0.0 || space.center_row.is_some() || space.tilts != [0.0; 3];
        let problem = if !self.vectors.is_empty() || self.is_fan && !space.is_cone {
            "each row of a fan, or of vectors in 2D, is a slice of its own. For --lamino, --center-row, --slices or a tilted detector, use --beam cone"
        } else if is_placed && !self.has_angles() {
            "vectors place the detector themselves. Leave out --lamino, --center-row and the tilts"
        } else if !(-MOST_LAMINO..=MOST_LAMINO).contains(&space.lamino.to_degrees()) {
            "--lamino is the rays' angle to the slices, and must be within 85 degrees. 0 is ordinary tomography"
        } else if !space.tilts.iter().all(|tilt| tilt.to_degrees().abs() <= MOST_TILT) {
            "the detector's tilts must be within 60 degrees"
        } else if !(self.central_row().abs() < FURTHEST && space.offset.unwrap_or(0.0).is_finite()) {
            "--center-row must be a detector row, on the detector or near it, and the volume's offset finite"
        } else if !(1.0 / MOST_RATIO..=MOST_RATIO).contains(&(depth / side)) {
            "a voxel's sides may differ by 256 times. Check that all have one unit"
        } else if self.depth() == 0 || self.depth().max(self.rows) > WIDEST {
            "the volume and the detector must be from 1 to 65536 high. Check --slices and --voxel-size"
        } else {
            return Ok(());
        };
        Err(error!(Argument, "{problem}"))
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
        } else if !self.has_angles() && (self.center.is_some() || self.pixel_size.is_some()) {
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
    is_met.then_some(()).ok_or_else(no_ray)
}

fn check_rig(rig: &Rig) -> Result<()> {
    let corners = rig.corners(&rig.all_slices(), 0.5);
    for (view, pose) in rig.poses.iter().enumerate() {
        let [least, most] = rig.shadow(view..view + 1, &corners);
        let reaches = pose.slopes(glam::DVec3::ZERO).map(|slopes| slopes.length());
        let problem = if !reaches.iter().all(|reach| reach.is_normal()) {
            "it is degenerate: a vector is zero or not finite, the rays run along the detector, or the volume is behind the \
             source. Check the order and signs of the vectors"
        } else if corners.iter().any(|&corner| pose.depth(corner) < 4.0 * pose.nearness() + 1e-3) {
            "its source is inside the volume, or beside it. Check the distances and the pixel size, or set a smaller --size"
        } else if !reaches.iter().all(|reach| (1.0 / MOST_RATIO..=MOST_RATIO).contains(reach)) {
            "a voxel and a pixel differ in size by more than 256 times. Check that all lengths have one unit"
        } else if least.abs().max(most.abs()).max_element() > FURTHEST {
            "the volume is far off the detector. Check that all lengths have one unit"
        } else {
            continue;
        };
        return Err(error!(Argument, "view {view} cannot be used: {problem}"));
    }
    is_met(rig).then_some(()).ok_or_else(no_ray)
}

fn is_met(rig: &Rig) -> bool {
    let (corners, [rows, columns]) =
        (rig.corners(&rig.all_slices(), 0.5), rig.detector.map(|count| count as f64 - 0.5));
    (0..rig.poses.len())
        .map(|view| rig.shadow(view..view + 1, &corners))
        .any(|[least, most]| most.min_element() > -0.5 && least.x < columns && least.y < rows)
}

fn no_ray() -> crate::Error {
    error!(Argument, "no ray meets the volume. Check its offset, and where the detector is")
}
