//! How much each view and ray counts in filtered backprojection.
//!
//! A view is weighted by the angle that it covers. A ray is weighted further in a fan, on an offset detector, and
//! in a short scan, so that every line through the slice counts equally however often it was measured.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::Geometry;
use super::coverage::Coverage;
use crate::Result;
use crate::array::zeroed_vec;

/// The arc that the source of a fan has travelled, where that is not the whole circle. In radians.
pub(super) struct ShortScan {
    start: f64,
    pub length: f64,
}

impl ShortScan {
    /// Parker's weight of a ray, with which the two rays along one line sum to 1.
    fn parker_weight(&self, view_angle: f64, fan_angle: f64) -> f64 {
        let rise = |along: f64, length: f64| {
            if along >= length { 1.0 } else { (FRAC_PI_2 * along / length).sin().powi(2) }
        };
        let along = (view_angle - self.start).rem_euclid(TAU);
        let excess = self.length - PI;
        rise(along, excess + 2.0 * fan_angle) * rise(self.length - along, excess - 2.0 * fan_angle)
    }
}

/// A view's place on the circle, and its weight from [`Coverage::of_turn`].
struct WeightedView {
    angle: f64,
    weight: f64,
}

impl Geometry {
    /// The weight of each view, in radians. A full turn sees each line twice, and so weighs half.
    pub(super) fn view_weights(&self) -> Vec<f64> {
        let short_scan_factor = if self.short_scan().is_some() { 2.0 } else { 1.0 };
        let scale = self.voxel()[0] / self.pixel_at_axis() * short_scan_factor;
        let opposites_differ = if self.is_laminar() { self.is_full_turn() } else { self.has_ray_weights() };
        let coverage =
            if opposites_differ { Coverage::of_turn(self.angles()) } else { Coverage::of(self.angles()) };
        coverage.weights.into_iter().map(|weight| weight * scale).collect()
    }

    /// The arc of the source, if this is a fan or a level cone whose views leave out a part of the turn.
    pub(super) fn short_scan(&self) -> Option<ShortScan> {
        if !self.is_fan() || self.is_laminar() {
            return None;
        }
        let turn = Coverage::of_turn(self.angles());
        let weights = (turn.missing > 0.0).then_some(turn.weights)?;
        let mut views: Vec<_> = std::iter::zip(self.angles(), weights)
            .map(|(angle, weight)| WeightedView { angle: angle.rem_euclid(TAU), weight })
            .collect();
        views.sort_by(|a, b| a.angle.total_cmp(&b.angle));

        // The arc ends at the widest gap between neighbours, and starts after it.
        let gap = |from: &WeightedView, to: &WeightedView| (to.angle - from.angle).rem_euclid(TAU);
        let neighbours = views.iter().zip(views.iter().cycle().skip(1));
        let (last, first) = neighbours.max_by(|a, b| gap(a.0, a.1).total_cmp(&gap(b.0, b.1)))?;
        // Each end reaches half a step further, and a halved weight is half a step.
        Some(ShortScan {
            start: first.angle - first.weight,
            length: TAU - gap(last, first) + first.weight + last.weight,
        })
    }

    /// The angle from the central ray to the ray of a column.
    pub(super) fn fan_angle(&self, column: f64) -> f64 {
        match self.source_axis() {
            Some(distance) => ((column - self.axis_column()) * self.pixel_at_axis() / distance).atan(),
            None => 0.0,
        }
    }

    /// Whether the rays of one view differ in weight.
    pub(super) fn has_ray_weights(&self) -> bool {
        self.is_fan() || self.overlap().is_some()
    }

    /// The weight of each ray, `[view, column]`, or an empty list if all are alike.
    ///
    /// It is the product of the weight of an offset detector, `fan_factor` of the ray's angle in the fan, and in a
    /// short scan Parker's weight.
    pub(super) fn ray_weights(&self, fan_factor: fn(f64) -> f64) -> Result<Vec<f32>> {
        if !self.has_ray_weights() {
            return Ok(Vec::new());
        }
        let overlap = self.overlap();
        let mut weights = zeroed_vec(self.views() * self.columns)?;
        let short_scan = self.short_scan();
        let fan_angles: Vec<_> = (0..self.columns).map(|column| self.fan_angle(column as f64)).collect();
        let column_weight = |column: usize| {
            overlap.map_or(1.0, |overlap| overlap.weight(column)) * fan_factor(fan_angles[column])
        };
        let column_weights: Vec<_> = (0..self.columns).map(column_weight).collect();
        for (view_weights, &angle) in weights.chunks_mut(self.columns).zip(self.angles()) {
            for (column, weight) in view_weights.iter_mut().enumerate() {
                let parker =
                    short_scan.as_ref().map_or(1.0, |arc| arc.parker_weight(angle, fan_angles[column]));
                *weight = (column_weights[column] * parker) as f32;
            }
        }
        Ok(weights)
    }
}
