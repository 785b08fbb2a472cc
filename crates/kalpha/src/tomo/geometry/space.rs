//! The third dimension of a geometry, for rays that cross slices: cones, laminography and vectors in 3D.

use std::ops::Range;

use glam::DVec3;

use super::Geometry;
use super::helix::Feed;
use super::kind::{CircleBeam, Distances, Kind, Rays};
use crate::ops::shear::ViewShear;
use crate::ops::volumetric::{Pose, Rig};

/// The settings that a geometry has only if its rays cross slices. Angles are in radians.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Space {
    /// The angle by which the central ray climbs towards +z.
    pub lamino: f64,
    /// The detector row of the central ray.
    pub center_row: Option<f64>,
    /// The detector's tilt in its own plane, its pitch and its yaw.
    pub tilts: [f64; 3],
    /// The number of slices.
    pub slices: Option<usize>,
    /// A voxel's side along z.
    pub voxel_depth: Option<f64>,
    /// The z of the volume's middle.
    pub offset: Option<f64>,
    pub feed: Option<Feed>,
}

/// Rotates two perpendicular axes in their plane, the first towards the second.
fn rotate([first, second]: [DVec3; 2], angle: f64) -> [DVec3; 2] {
    [first * angle.cos() + second * angle.sin(), second * angle.cos() - first * angle.sin()]
}

/// The four vectors of a view, as the 12 numbers that [`Geometry::cone_vectors`] takes.
pub(super) fn flattened(vectors: [DVec3; 4]) -> [f64; 12] {
    std::array::from_fn(|at| vectors[at / 3][at % 3])
}

impl Geometry {
    /// A cone on a circular orbit, onto a flat detector with square pixels. Both distances are from the source.
    pub fn cone(angles: &[f64], detector: [usize; 2], source_axis: f64, source_detector: f64) -> Self {
        let beam = CircleBeam::Cone(Distances { source_axis, source_detector });
        Self::new(Kind::Circle { angles: angles.to_vec(), beam }, detector)
    }

    /// Parallel beam on any path, in the order of ASTRA's `parallel3d_vec`. Each view has the x, y and z of the rays' direction,
    /// of the detector's middle, of the step to the next column, and of the step to the next row.
    pub fn parallel_vectors_3d(vectors: &[[f64; 12]], detector: [usize; 2]) -> Self {
        Self::new(Kind::SpaceVectors { vectors: vectors.to_vec(), rays: Rays::Parallel }, detector)
    }

    /// A cone on any path, in the order of ASTRA's `cone_vec`. Each view has the x, y and z of the source, of the
    /// detector's middle, of the step to the next column, and of the step to the next row.
    pub fn cone_vectors(vectors: &[[f64; 12]], detector: [usize; 2]) -> Self {
        Self::new(Kind::SpaceVectors { vectors: vectors.to_vec(), rays: Rays::Divergent }, detector)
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

    /// Sets the number of slices. The default covers the detector's rows at the axis, all along a helix, and for vectors is their number.
    pub fn slices(self, count: usize) -> Self {
        self.in_space(|space| space.slices = Some(count))
    }

    /// Sets a voxel's side along z. The default is its side along x.
    pub fn voxel_size_z(self, side: f64) -> Self {
        self.in_space(|space| space.voxel_depth = Some(side))
    }

    /// Sets the z of the volume's middle. The default is the z of the detector's middle row at the axis, and 0 for vectors.
    pub fn offset_z(self, z: f64) -> Self {
        self.in_space(|space| space.offset = Some(z))
    }

    /// Changes a setting for the third dimension, which makes the geometry volumetric.
    pub(super) fn in_space(mut self, change: impl FnOnce(&mut Space)) -> Self {
        change(self.space.get_or_insert_default());
        self
    }

    /// Whether rays cross slices, so that a slice cannot be reconstructed from one detector row.
    pub(crate) fn is_volumetric(&self) -> bool {
        self.space.is_some()
    }

    /// Whether the views are given by vectors, and their rays cross slices.
    pub(super) fn has_volumetric_vectors(&self) -> bool {
        self.is_volumetric() && !self.has_angles()
    }

    /// The vectors in 3D of each view. The list is empty if the views are given in another way.
    pub(super) fn space_vectors(&self) -> &[[f64; 12]] {
        match &self.kind {
            Kind::SpaceVectors { vectors, .. } => vectors,
            Kind::Circle { .. } | Kind::PlaneVectors { .. } => &[],
        }
    }

    /// The angle by which the central ray climbs towards +z, in radians.
    pub(crate) fn lamino_angle(&self) -> f64 {
        self.space.as_ref().map_or(0.0, |space| space.lamino)
    }

    /// Whether this is laminography, in which opposite views do not share their rays as they do in tomography.
    pub(crate) fn is_laminar(&self) -> bool {
        self.lamino_angle().abs() > 1e-9
    }

    /// Whether each slice is seen in a band of rows around its own.
    pub(crate) fn is_level(&self) -> bool {
        self.has_angles() && !self.is_laminar() && self.feed_per_turn().is_none()
    }

    /// A voxel's side along z.
    pub(crate) fn voxel_depth(&self) -> f64 {
        match &self.space {
            Some(space) => space.voxel_depth.unwrap_or(self.voxel()[0]),
            None => self.pixel_at_axis(),
        }
    }

    /// The number of slices.
    pub(super) fn depth(&self) -> usize {
        match &self.space {
            Some(Space { slices: Some(slices), .. }) => *slices,
            Some(_) if self.has_angles() => {
                let [first, last] = [self.angles().first(), self.angles().last()]
                    .map(|angle| angle.map_or(0.0, |&angle| self.height_at(angle)));
                let field_height = self.rows as f64 * self.pixel_at_axis() + (last - first).abs();
                ((field_height / self.voxel_depth()).round() as usize).max(1)
            }
            _ => self.rows,
        }
    }

    fn middle_row(&self) -> f64 {
        (self.rows as f64 - 1.0) / 2.0
    }

    /// The detector row of the central ray.
    pub(crate) fn central_row(&self) -> f64 {
        self.space.as_ref().and_then(|space| space.center_row).unwrap_or(self.middle_row())
    }

    /// The distance from the central ray to the detector's middle row, along the image of the axis.
    fn height_of_middle(&self, space: &Space) -> f64 {
        let [tilt, _, _] = space.tilts;
        (self.middle_row() - self.central_row()) * self.pixel_at_axis() / tilt.cos()
    }

    /// The position of the volume's middle.
    pub(crate) fn volume_middle(&self) -> DVec3 {
        let [x, y] = self.offset;
        let z = match &self.space {
            Some(space) => space.offset.unwrap_or(self.height_of_middle(space)),
            None => 0.0,
        };
        DVec3::new(x, y, z)
    }

    /// A step of one voxel along each axis of the array, from the last to the first.
    pub(crate) fn voxel_steps(&self) -> DVec3 {
        let [width, height] = self.voxel();
        DVec3::new(width, -height, self.voxel_depth())
    }

    /// A view's source or direction, the detector's middle, and the steps to the next column and row, as
    /// [`Self::cone_vectors`] takes them. All are NaN unless rays cross slices.
    pub(crate) fn vectors_of(&self, view: usize) -> [DVec3; 4] {
        let Some(space) = &self.space else { return [DVec3::NAN; 4] };
        match &self.kind {
            Kind::Circle { angles, .. } => self.vectors_at_angle(angles[view], space),
            Kind::SpaceVectors { vectors, .. } => {
                [0, 3, 6, 9].map(|first| DVec3::from_slice(&vectors[view][first..]))
            }
            Kind::PlaneVectors { .. } => unreachable!("the check refuses vectors in 2D that cross slices"),
        }
    }

    /// The four vectors of a view on a circle.
    fn vectors_at_angle(&self, angle: f64, space: &Space) -> [DVec3; 4] {
        let [tilt, pitch, _] = space.tilts;
        let [across, level_ray] = rotate([DVec3::X, DVec3::Y], angle);
        let [ray, down] = rotate([level_ray, DVec3::Z], space.lamino);
        let [across, normal] = rotate([across, ray], self.yaw());
        let [axis_image, _] = rotate([down, normal], pitch);
        // The detector is moved to the axis, which changes no ray.
        let [across, down] = rotate([across, axis_image], tilt).map(|step| step * self.pixel_at_axis());
        let columns_to_middle = (self.columns as f64 - 1.0) / 2.0 - self.axis_column();
        let middle = across * columns_to_middle + axis_image * self.height_of_middle(space);
        let rise = DVec3::Z * self.height_at(angle);
        let source = self.source_axis().map_or(ray, |distance| rise - distance * ray);
        [source, middle + rise, across, down]
    }

    /// The four vectors of a view, with the volume's middle as the origin.
    pub(crate) fn centered_vectors(&self, view: usize) -> [DVec3; 4] {
        let [source, middle, across, down] = self.vectors_of(view);
        let origin = self.volume_middle();
        // Parallel beam has a direction in place of a source, and a direction has no origin.
        let source = if self.is_fan() { source - origin } else { source };
        [source, middle - origin, across, down]
    }

    /// The views as the 3D projector takes them: in voxels, counted from the middle of the volume.
    pub(crate) fn rig(&self) -> Rig {
        let steps = self.voxel_steps();
        let pose =
            |view: usize| Pose::new(self.is_fan(), self.centered_vectors(view).map(|vector| vector / steps));
        Rig {
            poses: (0..self.views()).map(pose).collect(),
            detector: [self.rows, self.columns],
            shape: self.volume_shape(),
            aspects: steps.abs() / steps.x,
        }
    }

    /// The geometry of the frames after these `shears` about the column `pivot`. It has the same volume.
    pub(crate) fn sheared(&self, shears: &[ViewShear], pivot: f64) -> Self {
        let pivot_to_middle = (self.columns as f64 - 1.0) / 2.0 - pivot;
        let sheared_view = |(view, shear): (usize, &ViewShear)| {
            let [source, middle, across, down] = self.vectors_of(view);
            let [slope, lean, first_shift] = [shear.slope, shear.lean, shear.first_shift].map(f64::from);
            let across = across + slope * down;
            let middle =
                middle + slope * pivot_to_middle * down + (first_shift + lean * self.middle_row()) * across;
            flattened([source, middle, across, down + lean * across])
        };
        let vectors = shears.iter().enumerate().map(sheared_view).collect();
        let rays = if self.is_fan() { Rays::Divergent } else { Rays::Parallel };
        let [voxel_width, voxel_height] = self.voxel();
        let middle = self.volume_middle();
        Self::new(Kind::SpaceVectors { vectors, rays }, [self.rows, self.columns])
            .slice_shape(self.shape())
            .slices(self.depth())
            .voxel_size_xy(voxel_width, voxel_height)
            .voxel_size_z(self.voxel_depth())
            .offset_xy(middle.x, middle.y)
            .offset_z(middle.z)
    }

    /// This geometry with only a range of slices and a range of detector rows. The slices may lie beyond the
    /// volume's ends. The detector must have no tilt in its own plane.
    pub(crate) fn cropped(&self, slices: &Range<isize>, rows: &Range<usize>) -> Self {
        if !self.is_volumetric() {
            return self.part(0..self.views(), rows.len());
        }
        let z_shift = ((slices.start + slices.end) as f64 - self.depth() as f64) / 2.0 * self.voxel_depth();
        let mut cropped = self.clone().slices(slices.len()).offset_z(self.volume_middle().z + z_shift);
        cropped.rows = rows.len();
        if self.has_angles() {
            return cropped.center_row(self.central_row() - rows.start as f64);
        }
        if let Kind::SpaceVectors { vectors, .. } = &mut cropped.kind {
            let row_shift = ((rows.start + rows.end) as f64 - self.rows as f64) / 2.0;
            for view in vectors {
                // The detector's middle moves along the step to the next row.
                for axis in 0..3 {
                    view[3 + axis] += row_shift * view[9 + axis];
                }
            }
        }
        cropped
    }
}
