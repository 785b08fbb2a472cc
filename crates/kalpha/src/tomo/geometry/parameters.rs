//! A geometry's parameters with every default filled in, and its views as vectors.

use glam::DVec3;
use serde_json::{Value, json};

use super::Geometry;
use super::space::flattened;

impl Geometry {
    /// Each view as the numbers that [`Geometry::fan_vectors`] or [`Geometry::parallel_vectors`] takes, or where rays cross slices
    /// as those that [`Geometry::cone_vectors`] or [`Geometry::parallel_vectors_3d`] takes. The geometry must have been checked.
    #[doc(hidden)]
    pub fn vectors(&self) -> Vec<Vec<f64>> {
        // Within the library, the detector of a circle stands at the axis.
        let magnification = self.distances().map_or(1.0, |[axis, detector]| detector / axis);
        let at_detector = |[source, middle, across, down]: [DVec3; 4]| match self.distances() {
            Some(_) => [
                source,
                source + (middle - source) * magnification,
                across * magnification,
                down * magnification,
            ],
            None => [source, middle, across, down],
        };
        let of_view = |view: usize| {
            if self.is_volumetric() {
                return flattened(at_detector(self.vectors_of(view))).to_vec();
            }
            let numbers = self.plane_vectors_of(view);
            let [source, middle, across] =
                [0, 2, 4].map(|first| DVec3::new(numbers[first], numbers[first + 1], 0.0));

            at_detector([source, middle, across, DVec3::ZERO])[..3]
                .iter()
                .flat_map(|vector| [vector.x, vector.y])
                .collect()
        };
        (0..self.views()).map(of_view).collect()
    }

    /// The angle of each view in degrees, as a user states it.
    pub(crate) fn stated_degrees(&self) -> Vec<f64> {
        self.angles().iter().map(|angle| crate::units::degrees(angle + self.axis_bearing)).collect()
    }

    /// The keywords with which the Python package makes this geometry. Those that it does not have are null.
    #[doc(hidden)]
    pub fn parameters(&self) -> Value {
        let [voxel_width, voxel_height] = self.voxel();
        let middle = self.volume_middle();
        let first_axis = usize::from(!self.is_volumetric());
        let mut parameters = json!({
            "columns": self.columns,
            "rows": self.rows,
            "size": self.shape(),
            "slices": self.is_volumetric().then(|| self.depth()),
            "voxel_size": &[self.voxel_depth(), voxel_height, voxel_width][first_axis..],
            "offset": &[middle.z, middle.y, middle.x][first_axis..],
        });
        if !self.has_angles() {
            parameters["angles"] = self.vectors().into();
            return parameters;
        }
        parameters["angles"] = self.angles().iter().map(|angle| angle + self.axis_bearing).collect();
        parameters["angle_unit"] = "rad".into();
        parameters["center"] = self.axis_column().into();
        parameters["pixel_size"] = self.pixel_size.unwrap_or(1.0).into();
        if let Some([source_axis, source_detector]) = self.distances() {
            let (sin, cos) = self.axis_bearing.sin_cos();
            parameters["source_axis"] = (source_axis * cos).into();
            parameters["source_detector"] = (source_detector * cos).into();
            parameters["axis_offset"] = (source_axis * sin).into();
        }
        if let Some(space) = &self.space {
            parameters["center_row"] = self.central_row().into();
            parameters["lamino"] = space.lamino.into();
            parameters["feed"] = self.feed_per_turn().into();
            let names = ["tilt", "detector_pitch", "detector_yaw"];
            for (name, angle) in names.into_iter().zip(space.tilts).take(if self.is_fan() { 3 } else { 1 }) {
                parameters[name] = angle.into();
            }
        }
        parameters
    }
}
