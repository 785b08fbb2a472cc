//! Where the rays of a scan go.

mod check;
mod orbit;
mod space;

pub(crate) use self::check::MOST_VIEWS;
use self::space::Space;
use crate::ops::joseph::{Scene, Sight};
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
    /// Either of these is empty.
    pub(crate) angles: Vec<f64>,
    vectors: Vec<[f64; 6]>,
    is_fan: bool,
    /// From the source to the axis and to the detector, for a fan on a circle.
    pub(crate) distances: Option<[f64; 2]>,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    center: Option<f64>,
    pixel_size: Option<f64>,
    slice_shape: Option<[usize; 2]>,
    voxel_sides: Option<[f64; 2]>,
    offset: [f64; 2],
    space: Option<Space>,
}

impl Geometry {
    /// Parallel beam. `angles` are in radians, in any order and at any spacing.
    pub fn parallel(angles: &[f64], [rows, columns]: [usize; 2]) -> Self {
        let (center, pixel_size, slice_shape, voxel_sides, offset) = Default::default();
        Self {
            angles: angles.to_vec(),
            vectors: Vec::new(),
            is_fan: false,
            distances: None,
            rows,
            columns,
            center,
            pixel_size,
            slice_shape,
            voxel_sides,
            offset,
            space: None,
        }
    }

    /// A fan in the plane of each row, onto a flat detector. Both distances are from the source.
    pub fn fan(angles: &[f64], detector: [usize; 2], source_axis: f64, source_detector: f64) -> Self {
        Self {
            is_fan: true,
            distances: Some([source_axis, source_detector]),
            ..Self::parallel(angles, detector)
        }
    }

    /// Parallel beam, with the rows of ASTRA's `parallel_vec` as they are. Each view has the x and y of the rays'
    /// direction, of the detector's middle, and of the step from one column to the next.
    pub fn parallel_vectors(vectors: &[[f64; 6]], detector: [usize; 2]) -> Self {
        Self { vectors: vectors.to_vec(), ..Self::parallel(&[], detector) }
    }

    /// The same for a fan, as ASTRA's `fanflat_vec`: the source takes the place of the direction.
    pub fn fan_vectors(vectors: &[[f64; 6]], detector: [usize; 2]) -> Self {
        Self { is_fan: true, ..Self::parallel_vectors(vectors, detector) }
    }

    /// Sets the detector column of the rotation axis. The default is the middle. Vectors take none.
    pub fn center(self, center: f64) -> Self {
        Self { center: Some(center), ..self }
    }

    /// Sets the width of a pixel on the detector. The default is 1. Vectors take none.
    pub fn pixel_size(self, size: f64) -> Self {
        Self { pixel_size: Some(size), ..self }
    }

    /// Sets the side of a square slice, which crops or widens the field. The default covers the detector, and for vectors in
    /// 3D is its columns.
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

    /// `[view, row, column]`.
    pub fn projections_shape(&self) -> [usize; 3] {
        [self.views(), self.rows, self.columns]
    }

    /// `[z, y, x]`.
    pub fn volume_shape(&self) -> [usize; 3] {
        let [height, width] = self.shape();
        [self.depth(), height, width]
    }

    pub(crate) fn views(&self) -> usize {
        self.angles.len() + self.vectors.len() + self.space.as_ref().map_or(0, |space| space.vectors.len())
    }

    pub(crate) fn shape(&self) -> [usize; 2] {
        let covered =
            |side: f64| ((self.columns as f64 * self.pixel_at_axis() / side).round() as usize).max(1);
        let [width, height] = if self.is_volumetric() && !self.has_angles() {
            [self.columns; 2]
        } else {
            self.voxel().map(covered)
        };
        self.slice_shape.unwrap_or([height, width])
    }

    pub(crate) fn axis_column(&self) -> f64 {
        self.center.unwrap_or((self.columns as f64 - 1.0) / 2.0)
    }

    /// The width of a pixel, as the sample sees it.
    pub(crate) fn pixel_at_axis(&self) -> f64 {
        self.pixel_size.unwrap_or(1.0) * self.distances.map_or(1.0, |[axis, detector]| axis / detector)
    }

    /// Its sides along x and y.
    pub(crate) fn voxel(&self) -> [f64; 2] {
        self.voxel_sides.unwrap_or([self.pixel_at_axis(); 2])
    }

    /// How far beyond the axis the middle of a slice is, along the rays at an angle.
    pub(crate) fn depth_of_middle(&self, angle: f64) -> f64 {
        self.offset[1] * angle.cos() - self.offset[0] * angle.sin()
    }

    pub(crate) fn has_pixel_size(&self) -> bool {
        self.pixel_size.is_some()
    }

    /// The same, or for vectors a voxel's size.
    pub(crate) fn has_scale(&self) -> bool {
        self.has_pixel_size() || !self.has_angles() && self.voxel_sides.is_some()
    }

    /// Whether the rays come from a point.
    pub(crate) fn is_fan(&self) -> bool {
        self.is_fan
    }

    /// Whether the views are at angles about an axis.
    pub(crate) fn has_angles(&self) -> bool {
        self.views() == self.angles.len()
    }

    /// Whether it is parallel beam about the middle of square slices, whose voxels are as large as pixels.
    pub(crate) fn is_plain(&self) -> bool {
        let ([height, width], is_like_pixel) =
            (self.shape(), |side: &f64| (side / self.pixel_at_axis() - 1.0).abs() < 1e-9);
        self.has_angles()
            && !self.is_fan
            && !self.is_volumetric()
            && height == width
            && self.offset == [0.0; 2]
            && self.voxel().iter().all(is_like_pixel)
    }

    /// The same with only some rows, or with only some views.
    pub(crate) fn part(&self, views: std::ops::Range<usize>, rows: usize) -> Self {
        let (angles, vectors) =
            (self.angles.get(views.clone()).unwrap_or_default(), self.vectors.get(views).unwrap_or_default());
        Self { angles: angles.to_vec(), vectors: vectors.to_vec(), rows, ..self.clone() }
    }

    /// What is stored with an output. Lengths are left out where none was given.
    pub(crate) fn provenance(&self) -> serde_json::Value {
        let mut all = serde_json::json!({
            "beam": if self.is_fan { "fan" } else { "parallel" },
            "source_axis": self.distances.map(|[axis, _]| axis),
            "source_detector": self.distances.map(|[_, detector]| detector),
            "pixel_size": self.pixel_size,
            "voxel_size_xy": self.has_scale().then(|| self.voxel()),
        });
        if let Some(space) = &self.space {
            all["beam"] = if space.is_cone { "cone" } else { "parallel" }.into();
            all["center_row"] = self.has_angles().then(|| self.central_row()).into();
            (all["lamino_degrees"], all["detector_tilts_degrees"]) =
                (degrees(space.lamino).into(), space.tilts.map(degrees).into());
            let checksum = kalpha_io::checksum(bytemuck::cast_slice(&space.vectors));
            all["vectors"] = (!self.has_angles())
                .then(|| format!("{} views, checksum {checksum:08x}", self.views()))
                .into();
        }
        all
    }

    fn vector(&self, view: usize) -> [f64; 6] {
        let Some(angle) = self.angles.get(view) else { return self.vectors[view] };
        // The detector is moved to the axis, which changes no ray.
        let ((sin, cos), pixel) = (angle.sin_cos(), self.pixel_at_axis());
        let (source, middle) = (
            self.distances.map_or(1.0, |[axis, _]| axis),
            ((self.columns - 1) as f64 / 2.0 - self.axis_column()) * pixel,
        );
        [source * sin, -source * cos, middle * cos, middle * sin, pixel * cos, pixel * sin]
    }

    pub(crate) fn scene(&self) -> Scene {
        let ([width, height], half) = (self.voxel(), (self.columns - 1) as f64 / 2.0);
        let step = |x: f64, y: f64| [x / width, -y / height];
        let point = |x: f64, y: f64| step(x - self.offset[0], y - self.offset[1]);
        let sight = |[x, y, middle_x, middle_y, step_x, step_y]: [f64; 6]| Sight {
            source: if self.is_fan { point(x, y) } else { step(x, y) },
            first_pixel: point(middle_x - half * step_x, middle_y - half * step_y),
            step: step(step_x, step_y),
        };
        let sights = (0..self.views()).map(|view| sight(self.vector(view))).collect();
        Scene {
            is_fan: self.is_fan,
            sights,
            columns: self.columns,
            shape: self.shape(),
            aspect: height / width,
        }
    }
}
