//! Finds the views that measured the opposite of a ray, which is the same line in the other direction.

use std::f64::consts::{PI, TAU};

use super::Geometry;
use crate::ops::mirror::Opposite;

/// An opposite is interpolated only if a view is within this angle of it, in radians.
const FARTHEST_VIEW: f64 = 10f64.to_radians();

/// A view's place on the circle, from 0 to 2π.
#[derive(Clone, Copy)]
struct PlacedView {
    view: u32,
    angle: f64,
}

impl Geometry {
    /// The opposite of the ray to each of these `columns`, which may be off the detector, as `[view, column]`. An
    /// opposite that is deep within a gap of the turn has the weights 0.
    pub(crate) fn opposites(&self, columns: &[f64]) -> Vec<Opposite> {
        let placed = |(view, angle): (u32, &f64)| PlacedView { view, angle: angle.rem_euclid(TAU) };
        let mut circle: Vec<_> = (0..).zip(self.angles()).map(placed).collect();
        circle.sort_by(|a, b| a.angle.total_cmp(&b.angle));
        let turns: Vec<_> = columns.iter().map(|&column| PI - 2.0 * self.fan_angle(column)).collect();
        let angles = self.angles().iter().flat_map(|angle| turns.iter().map(move |turn| angle + turn));
        angles.map(|angle| views_around(&circle, angle.rem_euclid(TAU))).collect()
    }
}

/// The neighbours of an angle among the views of a sorted `circle`, with the weights of linear interpolation.
fn views_around(circle: &[PlacedView], angle: f64) -> Opposite {
    let next = circle.partition_point(|placed| placed.angle <= angle);
    let before = circle[(next + circle.len() - 1) % circle.len()];
    let after = circle[next % circle.len()];
    let from_before = (angle - before.angle).rem_euclid(TAU);
    let to_after = (after.angle - angle).rem_euclid(TAU);
    if from_before.min(to_after) > FARTHEST_VIEW {
        return Opposite::default();
    }
    let share = (from_before / (from_before + to_after).max(f64::MIN_POSITIVE)) as f32;
    Opposite { views: [before.view, after.view], weights: [1.0 - share, share] }
}
