//! Geometries whose rays cross slices.

use std::ops::Range;

use glam::DVec3;

use super::Geometry;
use crate::ops::volumetric::{Pose, Rig};

/// What they have beyond the others.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Space {
    pub is_cone: bool,
    pub vectors: Vec<[f64; 12]>,
    pub lamino: f64,
    pub center_row: Option<f64>,
    pub tilts: [f64; 3],
    pub slices: Option<usize>,
    pub voxel_depth: Option<f64>,
    pub offset: Option<f64>,
}

impl Geometry {
    /// A cone on a circular orbit, onto a flat detector with square pixels. Both distances are from the source.
    pub fn cone(angles: &[f64], detector: [usize; 2], source_axis: f64, source_detector: f64) -> Self {
        Self::fan(angles, detector, source_axis, source_detector).in_space(|space| space.is_cone = true)
    }

    /// Parallel beam on any path, in the order of ASTRA's `parallel3d_vec`. Each view has the x, y and z of the rays' direction,
    /// of the detector's middle, of the step to the next column, and of that to the next row.
    pub fn parallel_vectors_3d(vectors: &[[f64; 12]], detector: [usize; 2]) -> Self {
        Self::parallel(&[], detector).in_space(|space| space.vectors = vectors.to_vec())
    }

    /// The same for a cone, as ASTRA's `cone_vec`: the source takes the place of the direction.
    pub fn cone_vectors(vectors: &[[f64; 12]], detector: [usize; 2]) -> Self {
        Self { is_fan: true, ..Self::parallel_vectors_3d(vectors, detector) }
            .in_space(|space| space.is_cone = true)
    }

    /// Sets the angle by which the central ray climbs towards +z, in radians. For parallel beam or a cone, at angles.
    pub fn lamino(self, angle: f64) -> Self {
        self.in_space(|space| space.lamino = angle)
    }

    /// Sets the detector row of the central ray, which meets the axis at z = 0. The default is the middle.
    pub fn center_row(self, row: f64) -> Self {
        self.in_space(|space| space.center_row = Some(row))
    }

    /// Turns the detector, in radians. With a positive `tilt`, the axis's column grows with the row, and the centre is that
    /// of the middle row. With a positive `pitch` later rows are farther from the source, and with a positive `yaw` later columns.
    pub fn detector_tilts(self, tilt: f64, pitch: f64, yaw: f64) -> Self {
        self.in_space(|space| space.tilts = [tilt, pitch, yaw])
    }

    /// Sets the number of slices. The default covers the detector's rows at the axis, and for vectors is their number.
    pub fn slices(self, count: usize) -> Self {
        self.in_space(|space| space.slices = Some(count))
    }

    /// Sets a voxel's side along z. The default is that along x.
    pub fn voxel_size_z(self, side: f64) -> Self {
        self.in_space(|space| space.voxel_depth = Some(side))
    }

    /// Sets the z of the volume's middle. The default is that of the detector's middle row at the axis, and 0 for vectors.
    pub fn offset_z(self, z: f64) -> Self {
        self.in_space(|space| space.offset = Some(z))
    }

    fn in_space(mut self, change: impl FnOnce(&mut Space)) -> Self {
        change(self.space.get_or_insert_default());
        self
    }

    pub(crate) fn is_volumetric(&self) -> bool {
        self.space.is_some()
    }

    pub(crate) fn lamino_angle(&self) -> f64 {
        self.space.as_ref().map_or(0.0, |space| space.lamino)
    }

    /// Whether no view has the rays of another, as opposite ones do in tomography.
    pub(crate) fn is_laminar(&self) -> bool {
        self.lamino_angle().abs() > 1e-9
    }

    /// Whether each slice is seen in a band of rows around its own.
    pub(crate) fn is_level(&self) -> bool {
        self.has_angles() && !self.is_laminar()
    }

    pub(crate) fn voxel_depth(&self) -> f64 {
        self.space.as_ref().map_or(self.pixel_at_axis(), |space| space.voxel_depth.unwrap_or(self.voxel()[0]))
    }

    pub(super) fn depth(&self) -> usize {
        let covered =
            ((self.rows as f64 * self.pixel_at_axis() / self.voxel_depth()).round() as usize).max(1);
        let usual = if self.has_angles() { covered } else { self.rows };
        self.space.as_ref().map_or(self.rows, |space| space.slices.unwrap_or(usual))
    }

    fn middle_row(&self) -> f64 {
        (self.rows as f64 - 1.0) / 2.0
    }

    pub(crate) fn central_row(&self) -> f64 {
        self.space.as_ref().and_then(|space| space.center_row).unwrap_or(self.middle_row())
    }

    /// How far along the axis's image the middle row is from the central ray.
    fn height_of_middle(&self, space: &Space) -> f64 {
        (self.middle_row() - self.central_row()) * self.pixel_at_axis() / space.tilts[0].cos()
    }

    pub(crate) fn volume_middle(&self) -> DVec3 {
        let height = |space: &Space| space.offset.unwrap_or(self.height_of_middle(space));
        DVec3::new(self.offset[0], self.offset[1], self.space.as_ref().map_or(0.0, height))
    }

    /// A step of one voxel along each axis of the array, from the last to the first.
    pub(crate) fn voxel_steps(&self) -> DVec3 {
        DVec3::new(self.voxel()[0], -self.voxel()[1], self.voxel_depth())
    }

    /// As the four of `cone_vectors`.
    pub(crate) fn vectors_of(&self, view: usize) -> [DVec3; 4] {
        let Some(space) = &self.space else { return [DVec3::NAN; 4] };
        let Some(angle) = self.angles.get(view) else {
            return [0, 3, 6, 9].map(|first| DVec3::from_slice(&space.vectors[view][first..]));
        };
        let turn = |[one, other]: [DVec3; 2], angle: f64| {
            [one * angle.cos() + other * angle.sin(), other * angle.cos() - one * angle.sin()]
        };
        let ([across, level], [tilt, pitch, yaw]) = (turn([DVec3::X, DVec3::Y], *angle), space.tilts);
        let [ray, down] = turn([level, DVec3::Z], space.lamino);
        let [across, normal] = turn([across, ray], yaw);
        let [axis, _] = turn([down, normal], pitch);
        // The detector is moved to the axis, which changes no ray.
        let [across, down] = turn([across, axis], tilt).map(|step| step * self.pixel_at_axis());
        let middle = across * ((self.columns as f64 - 1.0) / 2.0 - self.axis_column())
            + axis * self.height_of_middle(space);
        [self.distances.map_or(ray, |[source, _]| -source * ray), middle, across, down]
    }

    /// With the volume's middle at the origin.
    pub(crate) fn centered_vectors(&self, view: usize) -> [DVec3; 4] {
        let ([source, middle, across, down], origin) = (self.vectors_of(view), self.volume_middle());
        [if self.is_fan { source - origin } else { source }, middle - origin, across, down]
    }

    pub(crate) fn rig(&self) -> Rig {
        let steps = self.voxel_steps();
        let pose =
            |view: usize| Pose::new(self.is_fan, self.centered_vectors(view).map(|vector| vector / steps));
        Rig {
            poses: (0..self.views()).map(pose).collect(),
            detector: [self.rows, self.columns],
            shape: self.volume_shape(),
            aspects: steps.abs() / steps.x,
        }
    }

    /// Some slices, which may be beyond its ends, and some rows of a detector that has no tilt in its plane.
    pub(crate) fn cropped(&self, slices: &Range<isize>, rows: &Range<usize>) -> Self {
        if !self.is_volumetric() {
            return self.part(0..self.views(), rows.len());
        }
        let rise = ((slices.start + slices.end) as f64 - self.depth() as f64) / 2.0 * self.voxel_depth();
        let mut cropped = self.clone().slices(slices.len()).offset_z(self.volume_middle().z + rise);
        cropped.rows = rows.len();
        if self.has_angles() {
            return cropped.center_row(self.central_row() - rows.start as f64);
        }
        let lower = ((rows.start + rows.end) as f64 - self.rows as f64) / 2.0;
        cropped.in_space(|space| {
            space.vectors.iter_mut().for_each(|of| (3..6).for_each(|at| of[at] += lower * of[at + 6]))
        })
    }
}
