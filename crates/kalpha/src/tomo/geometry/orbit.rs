//! Recognising a circle about the z axis in vectors, which filtered backprojection can then treat.

use std::f64::consts::{PI, TAU};

use glam::DVec3;

use super::Geometry;
use crate::ops::volumetric::Pose;

/// How far a source may stray from its circle, as a share of the radius; and a parallel beam's elevation, in radians.
const STRAY: f64 = 0.01;
/// The share of the detector's height and width by which the image of the axis may move.
const DRIFT: f64 = 0.05;
/// Rows are filtered as if they ran along the orbit. This is the sine of the most that they may be off.
const ROLL: f64 = 0.04;

/// One view, as if it were on a circle.
struct Station {
    angle: f64,
    /// For parallel beam, those of the point one unit before the origin.
    radius: f64,
    height: f64,
    elevation: f64,
    /// Where the axis is seen, and the row in which the source's own height is.
    column: f64,
    level_row: f64,
    /// The columns in a unit of length along the orbit, at the axis.
    density: f64,
    roll: f64,
}

impl Station {
    fn new(is_cone: bool, vectors @ [source, middle, across, _]: [DVec3; 4]) -> Self {
        let (ray, pose) =
            (if is_cone { middle - source } else { source }.normalize(), Pose::new(is_cone, vectors));
        let source = if is_cone { source } else { -ray };
        let along = DVec3::Z.cross(source).normalize();
        let on_axis = DVec3::Z
            * (source.z - ray.z * source.truncate().dot(ray.truncate()) / ray.truncate().length_squared());
        Self {
            angle: along.y.atan2(along.x),
            radius: source.truncate().length(),
            height: source.z,
            elevation: ray.z.asin(),
            column: pose.pixel(on_axis).x,
            level_row: pose.pixel(DVec3::Z * source.z).y,
            density: pose.slopes(on_axis)[0].dot(along),
            roll: across.normalize().dot(along.cross(on_axis - source).normalize()),
        }
    }
}

impl Geometry {
    /// The sine of the largest angle between the rows and the orbit, where rays cross slices.
    pub(crate) fn roll(&self) -> f64 {
        if self.has_angles() || !self.is_volumetric() {
            return self.space.as_ref().map_or(0.0, |space| space.tilts[0].sin().abs());
        }
        let roll = |view| Station::new(self.is_fan, self.vectors_of(view)).roll.abs();
        (0..self.views()).map(roll).fold(0.0, f64::max)
    }

    /// Itself if it is at angles with its rows along them, or else the geometry at angles whose rays have the same weights, if there is one.
    pub(crate) fn orbit(&self) -> Option<Self> {
        if self.has_angles() || !self.is_volumetric() {
            return (self.has_angles() && self.roll() <= ROLL).then(|| self.clone());
        }
        let stations: Vec<_> =
            (0..self.views()).map(|view| Station::new(self.is_fan, self.vectors_of(view))).collect();
        let mean = |of: fn(&Station) -> f64| stations.iter().map(of).sum::<f64>() / stations.len() as f64;
        let keeps = |of: fn(&Station) -> f64, within: f64| {
            let mean = mean(of);
            stations.iter().all(|station| (of(station) - mean).abs() <= within)
        };
        let (radius, density, [rows, columns]) = (
            mean(|at| at.radius),
            mean(|at| at.density),
            [self.rows, self.columns].map(|count| count as f64),
        );
        let rise = if self.is_fan { (DRIFT * rows / density.abs()).min(STRAY * radius) } else { STRAY };
        let is_circle = keeps(|at| at.radius, STRAY * radius)
            && keeps(|at| at.height, rise)
            && keeps(|at| at.column, DRIFT * columns)
            && keeps(|at| at.density, 0.5 * density.abs())
            && stations.iter().all(|station| station.roll.abs() <= ROLL);
        // Columns that run against the orbit are those of its mirror image.
        let angles: Vec<_> =
            stations.iter().map(|station| (station.angle * density.signum() + PI).rem_euclid(TAU)).collect();
        let (detector, elevation) = ([self.rows, self.columns], mean(|at| at.elevation));
        let is_level = if self.is_fan {
            mean(|at| at.level_row).abs() <= rows / 2.0 + 1.0
        } else {
            elevation.abs() < 1e-6
        };
        let orbit = if self.is_fan {
            Self::cone(&angles, detector, radius, radius)
        } else {
            Self::parallel(&angles, detector)
        }
        .lamino(if is_level { 0.0 } else { elevation })
        .center((mean(|at| at.column) * 1e6).round() / 1e6 + (columns - 1.0) / 2.0)
        .pixel_size(density.abs().recip())
        .slice_shape(self.shape())
        .voxel_size_xy(self.voxel()[0], self.voxel()[1]);
        (is_circle && (-0.5..=columns - 0.5).contains(&orbit.axis_column())).then_some(orbit)
    }
}
