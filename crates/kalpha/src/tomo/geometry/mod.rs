//! The geometry of a scan: where its rays go, and where the voxels of its volume are.
//!
//! This file has what all geometries share, and the rays within one slice. `kind` lists the kinds of geometry,
//! `space` adds the third dimension, `orbit` recognises a circle in vectors and `helix` a helix, `field` says what vectors see, `turned` adds copies of views,
//! `parameters` gives the settings back, and `check` refuses what cannot be used.

mod check;
mod field;
mod helix;
mod kind;
mod orbit;
mod parameters;
mod space;
mod turned;

use std::ops::Range;

use glam::DVec3;

pub(crate) use self::check::MOST_VIEWS;
pub(crate) use self::helix::Helix;
use self::kind::{CircleBeam, Distances, Kind, Rays};
use self::space::Space;
pub(super) use self::turned::TurnedView;
use super::Beam;
use crate::ops::joseph::{Scene, Sight};
use crate::ops::volumetric::{Pose, Rig};
use crate::units::degrees;

/// The views of a scan, its detector and its slices. In parallel and fan beam, slice z is detector row z.
///
/// In a slice of H x W voxels, voxel `[i, j]` is at x = j - (W - 1) / 2, y = (H - 1) / 2 - i, times the voxel's
/// size, plus the offset. At the angle θ the detector's columns run along (cos θ, sin θ), and the source of a fan is
/// at (R sin θ, -R cos θ). So in parallel beam a voxel as large as a pixel is seen at column
/// `center` + x cos θ + y sin θ.
///
/// In a cone, in laminography and with vectors in 3D, rays cross slices. Slice k of D is then at z = k - (D - 1) / 2, times the
/// voxel's size, plus the offset, and z grows with the detector's row. Any setter for z or for the rows makes parallel beam such
/// a geometry too.
///
/// All lengths have one unit, by convention the metre. Values are attenuation per width of a voxel.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Geometry {
    kind: Kind,
    /// The detector's rows.
    pub(crate) rows: usize,
    /// The detector's columns.
    pub(crate) columns: usize,
    /// The detector column of the rotation axis.
    center: Option<f64>,
    /// The angle at the source from the central ray to the ray through the axis, towards later columns. The angles and the
    /// distances of the `kind` are those of the latter ray, to which the detector is yawed by this angle.
    axis_bearing: f64,
    pixel_size: Option<f64>,
    /// The height and width of a slice, in voxels.
    slice_shape: Option<[usize; 2]>,
    /// A voxel's sides along x and y.
    voxel_sides: Option<[f64; 2]>,
    /// The x and y of the middle of a slice.
    offset: [f64; 2],
    /// The settings for the third dimension, which a geometry has exactly if its rays cross slices.
    space: Option<Space>,
}

impl Geometry {
    fn new(kind: Kind, [rows, columns]: [usize; 2]) -> Self {
        let space = kind.is_always_volumetric().then(Space::default);
        Self {
            kind,
            rows,
            columns,
            center: None,
            axis_bearing: 0.0,
            pixel_size: None,
            slice_shape: None,
            voxel_sides: None,
            offset: [0.0; 2],
            space,
        }
    }

    /// Parallel beam. `angles` are in radians, in any order and at any spacing.
    pub fn parallel(angles: &[f64], [rows, columns]: [usize; 2]) -> Self {
        Self::new(Kind::Circle { angles: angles.to_vec(), beam: CircleBeam::Parallel }, [rows, columns])
    }

    /// A fan in the plane of each row, onto a flat detector. Both distances are from the source.
    pub fn fan(angles: &[f64], detector: [usize; 2], source_axis: f64, source_detector: f64) -> Self {
        let beam = CircleBeam::Fan(Distances { source_axis, source_detector });
        Self::new(Kind::Circle { angles: angles.to_vec(), beam }, detector)
    }

    /// Parallel beam, with the rows of ASTRA's `parallel_vec` as they are. Each view has the x and y of the rays'
    /// direction, of the detector's middle, and of the step from one column to the next.
    pub fn parallel_vectors(vectors: &[[f64; 6]], detector: [usize; 2]) -> Self {
        Self::new(Kind::PlaneVectors { vectors: vectors.to_vec(), rays: Rays::Parallel }, detector)
    }

    /// A fan, with the rows of ASTRA's `fanflat_vec` as they are. Each view has the x and y of the source, of the
    /// detector's middle, and of the step from one column to the next.
    pub fn fan_vectors(vectors: &[[f64; 6]], detector: [usize; 2]) -> Self {
        Self::new(Kind::PlaneVectors { vectors: vectors.to_vec(), rays: Rays::Divergent }, detector)
    }

    /// Sets the detector column of the rotation axis. The default is the middle.
    /// A geometry of vectors refuses this setting.
    pub fn center(self, center: f64) -> Self {
        Self { center: Some(center), ..self }
    }

    /// Sets the distance from the central ray of a fan or a cone to the rotation axis, towards later columns. The central ray
    /// is square to the detector, and both distances from the source are along it. The centre is still the column in which the
    /// axis is seen. A geometry of any other kind refuses this setting.
    pub fn axis_offset(mut self, offset: f64) -> Self {
        let Kind::Circle { angles, beam: CircleBeam::Fan(distances) | CircleBeam::Cone(distances) } =
            &mut self.kind
        else {
            return Self { axis_bearing: offset.atan(), ..self };
        };
        let earlier = self.axis_bearing;
        let bearing = offset.atan2(distances.source_axis * earlier.cos());
        angles.iter_mut().for_each(|angle| *angle += earlier - bearing);
        distances.source_axis *= earlier.cos() / bearing.cos();
        distances.source_detector *= earlier.cos() / bearing.cos();
        Self { axis_bearing: bearing, ..self }
    }

    /// Sets the width of a pixel on the detector. The default is 1.
    /// A geometry of vectors refuses this setting.
    pub fn pixel_size(self, size: f64) -> Self {
        Self { pixel_size: Some(size), ..self }
    }

    /// Sets the side of a square slice, which crops or widens the field. The default covers the detector.
    /// For vectors in 3D, the default is the number of the detector's columns.
    pub fn size(self, size: usize) -> Self {
        self.slice_shape([size; 2])
    }

    /// Sets the rows and columns of a slice.
    pub fn slice_shape(self, shape: [usize; 2]) -> Self {
        Self { slice_shape: Some(shape), ..self }
    }

    /// Sets the side of a square voxel. The default is a pixel over the magnification, and 1 for vectors.
    pub fn voxel_size(self, size: f64) -> Self {
        self.voxel_size_xy(size, size)
    }

    /// Sets a voxel's sides along x and y.
    pub fn voxel_size_xy(self, x: f64, y: f64) -> Self {
        Self { voxel_sides: Some([x, y]), ..self }
    }

    /// Sets the x and y of the middle of a slice. The default is the axis.
    pub fn offset_xy(self, x: f64, y: f64) -> Self {
        Self { offset: [x, y], ..self }
    }

    /// The shape of the projections: `[view, row, column]`.
    pub fn projections_shape(&self) -> [usize; 3] {
        [self.views(), self.rows, self.columns]
    }

    /// The shape of the volume: `[z, y, x]`.
    pub fn volume_shape(&self) -> [usize; 3] {
        let [height, width] = self.shape();
        [self.depth(), height, width]
    }

    pub(crate) fn views(&self) -> usize {
        self.kind.views()
    }

    /// The angle of each view, in radians. The list is empty if the views are given by vectors.
    pub(crate) fn angles(&self) -> &[f64] {
        match &self.kind {
            Kind::Circle { angles, .. } => angles,
            Kind::PlaneVectors { .. } | Kind::SpaceVectors { .. } => &[],
        }
    }

    /// The distances from the source to the axis and to the detector, for a fan or a cone on a circle.
    pub(crate) fn distances(&self) -> Option<[f64; 2]> {
        match &self.kind {
            Kind::Circle { beam: CircleBeam::Fan(distances) | CircleBeam::Cone(distances), .. } => {
                Some([distances.source_axis, distances.source_detector])
            }
            _ => None,
        }
    }

    /// The distance from the source to the axis, for a fan or a cone on a circle.
    pub(super) fn source_axis(&self) -> Option<f64> {
        self.distances().map(|[source_axis, _]| source_axis)
    }

    /// The height and width of a slice, in voxels.
    pub(crate) fn shape(&self) -> [usize; 2] {
        if let Some(shape) = self.slice_shape {
            return shape;
        }
        if self.has_volumetric_vectors() {
            return [self.columns; 2];
        }
        let field_width = self.columns as f64 * self.pixel_at_axis();
        let [width, height] = self.voxel().map(|side| ((field_width / side).round() as usize).max(1));
        [height, width]
    }

    /// The detector column of the rotation axis.
    pub(crate) fn axis_column(&self) -> f64 {
        self.center.unwrap_or((self.columns as f64 - 1.0) / 2.0)
    }

    /// The width of a pixel at the rotation axis: its width on the detector over the magnification.
    pub(crate) fn pixel_at_axis(&self) -> f64 {
        let reduction = self.distances().map_or(1.0, |[axis, detector]| axis / detector);
        self.pixel_size.unwrap_or(1.0) * reduction
    }

    /// A voxel's sides along x and y.
    pub(crate) fn voxel(&self) -> [f64; 2] {
        self.voxel_sides.unwrap_or([self.pixel_at_axis(); 2])
    }

    /// The angle by which later columns of the detector are farther from the source, seen along the ray through the axis.
    pub(super) fn yaw(&self) -> f64 {
        self.axis_bearing + self.space.as_ref().map_or(0.0, |space| space.tilts[2])
    }

    /// The divisor of a fan's view at an `angle` in a backprojection that counts depths from the middle of a slice, and
    /// along the detector's normal. The fan-beam formula counts them from the axis.
    pub(super) fn depth_divisor(&self, angle: f64) -> f64 {
        let Some(source_axis) = self.source_axis() else { return 1.0 };
        let (sin, cos) = (angle + self.yaw()).sin_cos();
        let beyond_axis = self.offset[1] * cos - self.offset[0] * sin;
        (1.0 + beyond_axis / (source_axis * self.yaw().cos())).powi(2) * self.yaw().cos()
    }

    pub(crate) fn has_pixel_size(&self) -> bool {
        self.pixel_size.is_some()
    }

    /// Whether lengths have a physical scale. A pixel size gives one, and for vectors a voxel size does too.
    pub(crate) fn has_scale(&self) -> bool {
        self.has_pixel_size() || (!self.has_angles() && self.voxel_sides.is_some())
    }

    /// Whether the rays come from a point, as in a fan or a cone.
    pub(crate) fn is_fan(&self) -> bool {
        self.kind.beam() != Beam::Parallel
    }

    /// Whether the views are at angles about an axis. That also holds for an empty list of vectors.
    pub(crate) fn has_angles(&self) -> bool {
        matches!(self.kind, Kind::Circle { .. }) || self.views() == 0
    }

    /// Whether this is parallel beam about the middle of square slices, whose voxels are as large as pixels.
    pub(crate) fn is_plain(&self) -> bool {
        let [height, width] = self.shape();
        self.has_angles()
            && !self.is_fan()
            && !self.is_volumetric()
            && height == width
            && self.offset == [0.0; 2]
            && self.are_voxels_like_pixels()
    }

    /// Whether this is laminography in parallel beam, with an untilted detector and voxels as wide as its pixels.
    pub(crate) fn is_plain_laminography(&self) -> bool {
        self.has_angles()
            && !self.is_fan()
            && self.is_laminar()
            && self.feed_per_turn().is_none()
            && self.space.as_ref().is_some_and(|space| space.tilts == [0.0; 3])
            && self.are_voxels_like_pixels()
    }

    fn are_voxels_like_pixels(&self) -> bool {
        self.voxel().iter().all(|side| (side / self.pixel_at_axis() - 1.0).abs() < 1e-9)
    }

    /// This geometry with only a range of its views, and a detector of `rows` rows. Vectors in 3D keep all views.
    pub(crate) fn part(&self, views: Range<usize>, rows: usize) -> Self {
        let mut part = self.clone();
        part.rows = rows;
        match &mut part.kind {
            Kind::Circle { angles, .. } => *angles = angles.get(views).unwrap_or_default().to_vec(),
            Kind::PlaneVectors { vectors, .. } => *vectors = vectors.get(views).unwrap_or_default().to_vec(),
            Kind::SpaceVectors { .. } => {}
        }
        part
    }

    /// The description of this geometry that is stored with an output. Lengths that were not given are null.
    pub(crate) fn provenance(&self) -> serde_json::Value {
        let beam = match (self.kind.beam(), self.is_volumetric()) {
            (Beam::Cone, _) => "cone",
            (Beam::Fan, false) => "fan",
            _ => "parallel",
        };
        let mut record = serde_json::json!({
            "beam": beam,
            "source_axis": self.source_axis(),
            "source_detector": self.distances().map(|[_, detector]| detector),
            "pixel_size": self.pixel_size,
            "voxel_size_xy": self.has_scale().then(|| self.voxel()),
        });
        if self.axis_bearing != 0.0 {
            record["axis_bearing_degrees"] = self.axis_bearing.to_degrees().into();
        }
        if let Some(space) = &self.space {
            record["center_row"] = self.has_angles().then(|| self.central_row()).into();
            record["lamino_degrees"] = degrees(space.lamino).into();
            record["detector_tilts_degrees"] = space.tilts.map(degrees).into();
            if let Some(feed) = self.feed_per_turn() {
                record["feed"] = feed.into();
            }
            record["vectors"] = (!self.has_angles()).then(|| self.describe_vectors()).into();
        }
        record
    }

    /// The number of views, and a checksum of their vectors in 3D.
    fn describe_vectors(&self) -> String {
        let checksum = kalpha_io::checksum(bytemuck::cast_slice(self.space_vectors()));
        format!("{} views, checksum {checksum:08x}", self.views())
    }

    /// One view in the plane of a slice, in the order of [`Self::fan_vectors`] and [`Self::parallel_vectors`].
    fn plane_vectors_of(&self, view: usize) -> [f64; 6] {
        let angle = match &self.kind {
            Kind::Circle { angles, .. } => angles[view],
            Kind::PlaneVectors { vectors, .. } => return vectors[view],
            Kind::SpaceVectors { .. } => unreachable!("vectors in 3D do not lie in the plane of a slice"),
        };
        // The detector is moved to the axis, which changes no ray.
        let (sin, cos) = angle.sin_cos();
        let pixel = self.pixel_at_axis();
        let source = self.source_axis().unwrap_or(1.0);
        let middle = ((self.columns - 1) as f64 / 2.0 - self.axis_column()) * pixel;
        let (along_y, along_x) = (angle + self.axis_bearing).sin_cos();
        [source * sin, -source * cos, middle * along_x, middle * along_y, pixel * along_x, pixel * along_y]
    }

    /// The rays of separate slices as the 3D primitives take them. Each slice is seen as the middle one is.
    pub(crate) fn rig_of_slices(&self) -> Rig {
        let scene = self.scene();
        let pose = |sight: &Sight| {
            let [source, first_pixel, step] =
                [sight.source, sight.first_pixel, sight.step].map(|[j, i]| DVec3::new(j, i, 0.0));
            Pose::new(
                scene.is_fan,
                [source, first_pixel + step * (self.columns - 1) as f64 / 2.0, step, DVec3::Z],
            )
        };
        Rig {
            poses: scene.sights.iter().map(pose).collect(),
            detector: [self.rows, self.columns],
            shape: self.volume_shape(),
            aspects: DVec3::new(1.0, scene.aspect, 1.0),
        }
    }

    /// The rays of one slice as the 2D projector takes them: in voxels, counted from the middle of the slice.
    pub(crate) fn scene(&self) -> Scene {
        let [voxel_width, voxel_height] = self.voxel();
        let half_detector = (self.columns - 1) as f64 / 2.0;
        let step_in_voxels = |x: f64, y: f64| [x / voxel_width, -y / voxel_height];
        let point_in_voxels = |x: f64, y: f64| step_in_voxels(x - self.offset[0], y - self.offset[1]);
        let sight = |view: usize| {
            let [x, y, middle_x, middle_y, step_x, step_y] = self.plane_vectors_of(view);
            Sight {
                source: if self.is_fan() { point_in_voxels(x, y) } else { step_in_voxels(x, y) },
                first_pixel: point_in_voxels(
                    middle_x - half_detector * step_x,
                    middle_y - half_detector * step_y,
                ),
                step: step_in_voxels(step_x, step_y),
            }
        };
        Scene {
            is_fan: self.is_fan(),
            sights: (0..self.views()).map(sight).collect(),
            columns: self.columns,
            shape: self.shape(),
            aspect: voxel_height / voxel_width,
        }
    }
}
