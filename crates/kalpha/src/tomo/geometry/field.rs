//! What a path of vectors sees.

use glam::DVec3;

use super::Geometry;
use crate::ops::volumetric::Pose;

/// A path that strays by less than this share of its field is taken to stand still.
const STEADY: f64 = 0.05;
/// A volume that lacks less than this share of a side is not enlarged.
const NEGLIGIBLE: f64 = 0.01;

/// What one view sees about the z axis. Lengths are in the geometry's unit.
struct Field {
    /// A pixel's width and height there.
    pixel: [f64; 2],
    /// The distance from the z axis to the ray of the detector's middle.
    aside: f64,
    /// The z at which that ray passes the axis.
    height: f64,
}

impl Geometry {
    fn field_of(&self, view: usize) -> Field {
        let vectors = self.vectors_of(view);
        let [source, middle, ..] = vectors;
        let ray = if self.is_fan() { middle - source } else { source }.normalize();
        let level = ray.truncate();
        // A ray along the axis passes it at every height.
        let nearest = match level.length_squared() {
            square if square > STEADY => middle - ray * middle.truncate().dot(level) / square,
            _ => middle - ray * middle.z / ray.z,
        };
        let slopes = Pose::new(self.is_fan(), vectors).slopes(DVec3::Z * nearest.z);
        Field {
            pixel: slopes.map(|slope| slope.length().recip()),
            aside: nearest.truncate().length(),
            height: nearest.z,
        }
    }

    /// The mean width of a pixel at the z axis, on a path of vectors in 3D.
    pub(crate) fn mean_pixel_at_axis(&self) -> f64 {
        (0..self.views()).map(|view| self.field_of(view).pixel[0]).sum::<f64>() / self.views() as f64
    }

    /// The number of slices and the side of a slice that hold what a path of vectors in 3D sees about the z axis.
    /// Neither is less than it is now, and the voxels keep their places.
    pub(crate) fn extent_of_path(&self) -> [usize; 2] {
        let fields: Vec<_> = (0..self.views()).map(|view| self.field_of(view)).collect();
        let mean =
            |axis: usize| fields.iter().map(|field| field.pixel[axis]).sum::<f64>() / fields.len() as f64;
        let most = |part: fn(&Field) -> f64| fields.iter().map(|field| part(field).abs()).fold(0.0, f64::max);
        let holding = |now: usize, field: f64, reach: f64, voxel: f64| {
            let needed = (field + if reach > STEADY * field { 2.0 * reach } else { 0.0 }) / voxel;
            let lacking = needed - now as f64;
            let margin = if lacking.is_finite() && lacking > NEGLIGIBLE * needed {
                // The tolerance keeps the vectors' rounding from adding a voxel.
                (lacking / 2.0 - 1e-3).ceil()
            } else {
                0.0
            };
            (now as f64 + 2.0 * margin) as usize
        };
        // On a circle, only a wide scan gives more than the middle of its field.
        let aside = if self.orbit().is_some_and(|orbit| !orbit.is_wide_turn()) {
            0.0
        } else {
            most(|field| field.aside)
        };
        [
            holding(self.depth(), self.rows as f64 * mean(1), most(|field| field.height), self.voxel_depth()),
            holding(self.shape()[1], self.columns as f64 * mean(0), aside, self.voxel()[0]),
        ]
    }
}
