//! Recognises a circle about the z axis in vectors, so that filtered backprojection can treat them.
//!
//! Each view is measured as if it were on a circle. If the measures of all views stay near their means, those
//! means describe the *orbit*: a geometry at angles whose rays have the same weights.

use std::f64::consts::{PI, TAU};

use glam::DVec3;

use super::Geometry;
use crate::ops::shear::ViewShear;
use crate::ops::volumetric::Pose;

/// How far a source may stray from its circle, as a share of the radius. It also bounds, in radians, how far the
/// elevation of a parallel beam may vary.
const MOST_STRAY: f64 = 0.01;
/// The share of the detector's height and width by which the image of the axis may move.
const MOST_DRIFT: f64 = 0.05;
/// The sine of the largest allowed angle between the rows and the orbit. The rows of a centred detector are filtered as
/// if it were 0.
const MOST_ROLL: f64 = 0.04;

/// The measures of one view, as if it were on a circle. Parallel beam counts as coming from a source one unit
/// before the origin.
struct CircleView {
    /// The direction in which the source moves along the circle.
    angle: f64,
    /// The distance from the z axis to the source.
    radius: f64,
    /// The z of the source.
    height: f64,
    /// The angle by which the ray to the detector's middle climbs.
    elevation: f64,
    /// The column in which the axis is seen, counted from the detector's middle.
    column: f64,
    /// The row in which the source's own height is seen, counted from the detector's middle.
    level_row: f64,
    /// The columns in a unit of length along the orbit, at the axis.
    density: f64,
    /// The sine of the angle between the rows and the orbit.
    roll: f64,
    /// The rows that a line along the orbit crosses from one column to the next.
    slope: f64,
    /// The row in which the axis is seen in that `column`, counted from the detector's middle.
    row: f64,
    /// The columns that the image of the axis crosses from one row to the next.
    axis_lean: f64,
}

impl CircleView {
    fn new(is_cone: bool, vectors: [DVec3; 4]) -> Self {
        let [source, middle, across, down] = vectors;
        let pose = Pose::new(is_cone, vectors);
        let ray = if is_cone { middle - source } else { source }.normalize();
        let source = if is_cone { source } else { -ray };
        let tangent = DVec3::Z.cross(source).normalize();
        // The point of the axis that the ray passes, seen from above.
        let on_axis = DVec3::Z
            * (source.z - ray.z * source.truncate().dot(ray.truncate()) / ray.truncate().length_squared());
        let across_orbit = tangent.cross(on_axis - source).normalize();
        Self {
            angle: tangent.y.atan2(tangent.x),
            radius: source.truncate().length(),
            height: source.z,
            elevation: ray.z.asin(),
            column: pose.pixel(on_axis).x,
            level_row: pose.pixel(DVec3::Z * source.z).y,
            density: pose.slopes(on_axis)[0].dot(tangent),
            roll: across.normalize().dot(across_orbit),
            slope: -across.dot(across_orbit) / down.dot(across_orbit),
            row: pose.pixel(on_axis).y,
            axis_lean: pose.slopes(on_axis)[0].z / pose.slopes(on_axis)[1].z,
        }
    }
}

/// The mean of one measure over all views.
fn mean(views: &[CircleView], measure: fn(&CircleView) -> f64) -> f64 {
    views.iter().map(measure).sum::<f64>() / views.len() as f64
}

/// Whether one measure is within `tolerance` of its mean in all views.
fn is_steady(views: &[CircleView], measure: fn(&CircleView) -> f64, tolerance: f64) -> bool {
    let mean = mean(views, measure);
    views.iter().all(|view| (measure(view) - mean).abs() <= tolerance)
}

impl Geometry {
    /// The sine of the largest angle between the rows and the orbit. It is 0 unless rays cross slices.
    fn roll(&self) -> f64 {
        if self.has_volumetric_vectors() {
            self.circle_views().map(|view| view.roll.abs()).fold(0.0, f64::max)
        } else {
            self.space.as_ref().map_or(0.0, |space| space.tilts[0].sin().abs())
        }
    }

    /// For each view, the shears about the column `pivot` after which the rows run along the orbit, and the axis is seen
    /// in that column. Rays must cross slices.
    pub(crate) fn levelling_shears(&self, pivot: f64) -> Vec<ViewShear> {
        let [middle_row, middle_column] = [self.rows, self.columns].map(|count| (count as f64 - 1.0) / 2.0);
        let of_view = |view: CircleView| {
            let from_pivot = middle_column + view.column - pivot;
            let level_row = middle_row + view.row - view.slope * from_pivot;
            let lean = view.axis_lean / (1.0 - view.slope * view.axis_lean);
            let first_shift = from_pivot - lean * level_row;
            ViewShear { slope: view.slope as f32, lean: lean as f32, first_shift: first_shift as f32 }
        };
        self.circle_views().map(of_view).collect()
    }

    /// The geometry at angles whose rays have the same weights in filtered backprojection, if there is one.
    /// A geometry at angles is its own orbit, provided that it has no feed and its rows run along the circle.
    pub(crate) fn orbit(&self) -> Option<Self> {
        if !self.has_volumetric_vectors() {
            return (self.has_angles() && self.feed_per_turn().is_none() && self.roll() <= MOST_ROLL)
                .then(|| self.clone());
        }
        let views: Vec<_> = self.circle_views().collect();
        let orbit = self.mean_circle(&views);
        let is_axis_on_detector = (-0.5..=self.columns as f64 - 0.5).contains(&orbit.axis_column());
        (self.is_circle(&views) && is_axis_on_detector).then_some(orbit)
    }

    /// 1 if the orbit's angles grow as the views turn about z, and -1 if the orbit is their mirror image.
    pub(super) fn orbit_sense(&self) -> f64 {
        self.circle_views().map(|view| view.density).sum::<f64>().signum()
    }

    fn circle_views(&self) -> impl Iterator<Item = CircleView> {
        (0..self.views()).map(|view| CircleView::new(self.is_fan(), self.vectors_of(view)))
    }

    /// Whether all views are close enough to one circle, with their rows along it.
    fn is_circle(&self, views: &[CircleView]) -> bool {
        let radius = mean(views, |view| view.radius);
        let density = mean(views, |view| view.density);
        let most_rise = if self.is_fan() {
            (MOST_DRIFT * self.rows as f64 / density.abs()).min(MOST_STRAY * radius)
        } else {
            MOST_STRAY
        };
        is_steady(views, |view| view.radius, MOST_STRAY * radius)
            && is_steady(views, |view| view.height, most_rise)
            && is_steady(views, |view| view.column, MOST_DRIFT * self.columns as f64)
            && is_steady(views, |view| view.density, 0.5 * density.abs())
            && views.iter().all(|view| view.roll.abs() <= MOST_ROLL)
    }

    /// The geometry at angles that has the mean measures of the views.
    fn mean_circle(&self, views: &[CircleView]) -> Self {
        let radius = mean(views, |view| view.radius);
        let density = mean(views, |view| view.density);
        let elevation = mean(views, |view| view.elevation);
        // Columns that run against the orbit are those of its mirror image.
        let angles: Vec<_> =
            views.iter().map(|view| (view.angle * density.signum() + PI).rem_euclid(TAU)).collect();
        let detector = [self.rows, self.columns];
        let circle = if self.is_fan() {
            Self::cone(&angles, detector, radius, radius)
        } else {
            Self::parallel(&angles, detector)
        };
        let is_level = if self.is_fan() {
            mean(views, |view| view.level_row).abs() <= self.rows as f64 / 2.0 + 1.0
        } else {
            elevation.abs() < 1e-6
        };
        let axis_from_middle = (mean(views, |view| view.column) * 1e6).round() / 1e6;
        let [voxel_width, voxel_height] = self.voxel();
        circle
            .lamino(if is_level { 0.0 } else { elevation })
            .center(axis_from_middle + (self.columns as f64 - 1.0) / 2.0)
            .pixel_size(density.abs().recip())
            .slice_shape(self.shape())
            .voxel_size_xy(voxel_width, voxel_height)
    }
}
