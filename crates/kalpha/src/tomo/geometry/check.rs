//! Refuses a geometry that cannot be used, with a message that says what to change.
//!
//! The lengths, sizes and angles are checked first, and then the rays of each view.

use super::{Beam, Geometry, Kind, Space};
use crate::error::{Result, error};
use crate::ops::joseph::Scene;
use crate::ops::volumetric::Rig;

/// The most pixels or voxels along a side. Beyond this, a float no longer holds a position to a hundredth of a pixel.
const WIDEST: usize = 1 << 16;
pub(crate) const MOST_VIEWS: usize = 1 << 24;
/// A voxel's shadow may be this many times as wide as a pixel, or as narrow.
const MOST_RATIO: f64 = 256.0;
/// The most columns between the detector and the shadow of the slice's middle.
const FURTHEST: f64 = 1e6;
/// The steepest angle of laminography, in degrees.
const MOST_LAMINO: f64 = 85.0;
/// The largest tilt of the detector about any of its axes, in degrees.
const MOST_TILT: f64 = 60.0;

impl Geometry {
    /// Refuses a geometry that no projector or reconstruction could use.
    pub fn check(&self) -> Result<()> {
        self.check_lengths()?;
        self.check_sizes()?;
        Self::check_center_among(self.axis_column(), 0..self.columns)?;
        self.check_axis_offset()?;
        self.check_angles()?;
        match &self.space {
            Some(space) => {
                self.check_space(space)?;
                check_rig(&self.rig())
            }
            None if self.is_plain() => Ok(()),
            None => check_scene(&self.scene()),
        }
    }

    fn check_sizes(&self) -> Result<()> {
        let shape = self.projections_shape();
        let [views, _, columns] = shape;
        if shape.contains(&0) || columns > WIDEST || views > MOST_VIEWS || views * columns > u32::MAX as usize
        {
            return Err(error!(
                Argument,
                "projections of shape {shape:?} cannot be used. They need at least one view, row and column, and at most \
                 {MOST_VIEWS} views, {WIDEST} columns and 2^32 pixels in a sinogram"
            ));
        }
        if let Some(size) = self.shape().iter().find(|size| !(1..=WIDEST).contains(size)) {
            return Err(error!(
                Argument,
                "a slice's side must be from 1 to {WIDEST} voxels, not {size}. Set --size"
            ));
        }
        Ok(())
    }

    /// Refuses a `center` that is off a detector with these `columns`.
    pub(crate) fn check_center_among(center: f64, columns: std::ops::Range<usize>) -> Result<()> {
        if !(columns.start as f64 - 0.5..=columns.end as f64 - 0.5).contains(&center) {
            return Err(error!(
                Argument,
                "--center {center} is off the detector, whose columns run from {} to {}. Give the column of the rotation \
                 axis, in pixels from the left",
                columns.start,
                columns.end - 1
            ));
        }
        Ok(())
    }

    fn check_axis_offset(&self) -> Result<()> {
        let problem = match self.axis_bearing {
            0.0 => return Ok(()),
            _ if self.distances().is_none() => {
                "--axis-offset is for a fan or a cone at angles. In parallel beam, the centre says the same"
            }
            _ if self.is_laminar() => {
                "--axis-offset is not for laminography. Describe that scan with --vectors"
            }
            bearing if bearing.abs() <= std::f64::consts::FRAC_PI_4 => return Ok(()),
            _ => "--axis-offset must be less than --source-axis. Check that both have their units",
        };
        Err(error!(Argument, "{problem}"))
    }

    fn check_angles(&self) -> Result<()> {
        if let Some(view) = self.angles().iter().position(|angle| !angle.is_finite()) {
            return Err(error!(
                Input,
                "the angle of view {view} is {}. Give the right ones with --angles",
                self.angles()[view]
            ));
        }
        Ok(())
    }

    /// Whether any ray meets the volume. This is for a geometry that was cropped after its check.
    pub(crate) fn is_met(&self) -> bool {
        is_met(&self.rig())
    }

    /// Checks the settings for the third dimension.
    fn check_space(&self, space: &Space) -> Result<()> {
        let voxel_aspect = self.voxel_depth() / self.voxel()[0];
        let is_planar = matches!(self.kind, Kind::PlaneVectors { .. }) || self.kind.beam() == Beam::Fan;
        let is_placed = space.lamino != 0.0
            || space.center_row.is_some()
            || space.tilts != [0.0; 3]
            || space.feed.is_some();
        let problem = if is_planar {
            "each row of a fan, or of vectors in 2D, is a slice of its own. For --lamino, --feed, --center-row, --slices or a tilted detector, use --beam cone"
        } else if is_placed && !self.has_angles() {
            "vectors place the detector themselves. Leave out --lamino, --feed, --center-row and the tilts"
        } else if space.feed.is_some_and(|feed| !feed.per_turn.is_normal()) {
            "--feed is how far a helix climbs in each turn, and must be finite and not 0. Leave it out for a circle"
        } else if !(-MOST_LAMINO..=MOST_LAMINO).contains(&space.lamino.to_degrees()) {
            "--lamino is the rays' angle to the slices, and must be within 85 degrees. 0 is ordinary tomography"
        } else if !space.tilts.iter().all(|tilt| tilt.to_degrees().abs() <= MOST_TILT) {
            "the detector's tilts must be within 60 degrees"
        } else if !(self.central_row().abs() < FURTHEST && space.offset.unwrap_or(0.0).is_finite()) {
            "--center-row must be a detector row, on the detector or near it, and the volume's offset finite"
        } else if !(1.0 / MOST_RATIO..=MOST_RATIO).contains(&voxel_aspect) {
            "a voxel's sides may differ by 256 times. Check that all have one unit"
        } else if self.depth() == 0 || self.depth().max(self.rows) > WIDEST {
            "the volume and the detector must be from 1 to 65536 high. Check --slices, --voxel-size and any --feed"
        } else {
            return Ok(());
        };
        Err(error!(Argument, "{problem}"))
    }

    fn check_lengths(&self) -> Result<()> {
        let named = [
            ("--pixel-size", self.pixel_size.map(|size| [size; 2])),
            ("--voxel-size", self.voxel_sides),
            ("the source's distances", self.distances()),
        ];
        for (name, lengths) in named {
            if let Some(wrong) =
                lengths.into_iter().flatten().find(|length| !(length.is_normal() && *length > 0.0))
            {
                return Err(error!(Argument, "{name} must be above 0 and finite, not {wrong}"));
            }
        }
        if self.distances().is_some_and(|[axis, detector]| detector < axis) {
            return Err(error!(
                Argument,
                "--source-detector is less than --source-axis. Both count from the source; they may be swapped"
            ));
        }
        if !self.has_angles() && (self.center.is_some() || self.pixel_size.is_some()) {
            return Err(error!(
                Argument,
                "vectors place the detector and its pixels themselves. Leave out the centre and the pixel size"
            ));
        }
        if !(1.0 / MOST_RATIO..=MOST_RATIO).contains(&(self.voxel()[0] / self.voxel()[1])) {
            return Err(error!(
                Argument,
                "a voxel's sides may differ by {MOST_RATIO} times. Check that both have one unit"
            ));
        }
        if !self.offset.iter().all(|offset| offset.is_finite()) {
            return Err(error!(Argument, "the slice's offset must be finite, not {:?}", self.offset));
        }
        Ok(())
    }
}

/// Checks the rays of each view, where they stay within a slice.
fn check_scene(scene: &Scene) -> Result<()> {
    let [height, width] = scene.shape;
    let corners = scene.corners();
    if (height + 2) * (width + 3) > u32::MAX as usize {
        return Err(error!(
            Argument,
            "a slice of {height} x {width} voxels is too large for this geometry. Set a smaller --size"
        ));
    }
    let mut is_met = false;
    for (view, sight) in scene.sights.iter().enumerate() {
        let seen = scene.perspective(sight);
        let [j, i] = sight.source;
        let is_source_inside =
            scene.is_fan && j.abs() <= width as f64 / 2.0 && i.abs() <= height as f64 / 2.0;
        let is_source_near =
            scene.is_fan && corners.iter().any(|&corner| seen.distance(corner) < 4.0 * seen.nearness + 1e-3);
        let problem = if is_source_inside || is_source_near {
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
    if is_met { Ok(()) } else { Err(no_ray()) }
}

/// Checks the rays of each view, where they cross slices.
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
    if is_met(rig) { Ok(()) } else { Err(no_ray()) }
}

/// Whether the volume's shadow falls on the detector in any view.
fn is_met(rig: &Rig) -> bool {
    let corners = rig.corners(&rig.all_slices(), 0.5);
    let [bottom_edge, right_edge] = rig.detector.map(|count| count as f64 - 0.5);
    (0..rig.poses.len())
        .map(|view| rig.shadow(view..view + 1, &corners))
        .any(|[least, most]| most.min_element() > -0.5 && least.x < right_edge && least.y < bottom_edge)
}

fn no_ray() -> crate::Error {
    error!(Argument, "no ray meets the volume. Check its offset, and where the detector is")
}
