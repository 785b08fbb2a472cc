//! How much each view and ray counts in filtered backprojection.
//!
//! A view is weighted by the angle that it covers. A ray is weighted further in a fan, on an offset detector, and
//! in a turn with gaps, so that every line through the slice counts equally however often it was measured.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::Geometry;
use super::coverage::Coverage;
use super::incomplete_turn::{IncompleteTurn, RayColumn};
use crate::Result;
use crate::array::zeroed_vec;

/// A smooth step, which is 0 up to a `share` of 0 and is 1 from a `share` of 1.
pub(super) fn rise(share: f64) -> f64 {
    if share >= 1.0 { 1.0 } else { (FRAC_PI_2 * share.max(0.0)).sin().powi(2) }
}

/// The arc that the source of a fan has travelled, where that is not the whole circle. In radians.
pub(super) struct ShortScan {
    start: f64,
    pub length: f64,
}

impl ShortScan {
    /// Parker's weight of a ray, with which the two rays along one line sum to 1.
    fn parker_weight(&self, view_angle: f64, fan_angle: f64) -> f64 {
        let rise_over = |along: f64, length: f64| {
            if along >= length { 1.0 } else { rise(along / length) }
        };
        let along = (view_angle - self.start).rem_euclid(TAU);
        let excess = self.length - PI;
        rise_over(along, excess + 2.0 * fan_angle) * rise_over(self.length - along, excess - 2.0 * fan_angle)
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

    /// Whether some directions are seen by no view, nor by its opposite.
    pub(crate) fn has_missing_wedge(&self) -> bool {
        Coverage::of(self.angles()).missing > 0.0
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

    /// The columns from the axis to the ray of a `column`, on a detector without yaw.
    pub(crate) fn square_columns(&self, column: f64) -> f64 {
        let from_axis = column - self.axis_column();
        let Some(distance) = self.source_axis() else { return from_axis };
        let (sin, cos) = self.yaw().sin_cos();
        from_axis * cos / (1.0 + from_axis * self.pixel_at_axis() * sin / distance)
    }

    /// The angle from the ray through the axis to the ray of a column.
    pub(super) fn fan_angle(&self, column: f64) -> f64 {
        self.fan_angle_at(self.square_columns(column))
    }

    /// The same for a ray that is this many [square columns](Self::square_columns) from the axis.
    pub(super) fn fan_angle_at(&self, columns: f64) -> f64 {
        self.source_axis().map_or(0.0, |distance| (columns * self.pixel_at_axis() / distance).atan())
    }

    /// The largest fan angle of a ray whose opposite meets the detector too.
    pub(super) fn half_fan(&self) -> f64 {
        self.fan_angle_at(self.near_reach())
    }

    /// Whether the rays of one view differ in weight.
    pub(super) fn has_ray_weights(&self) -> bool {
        self.is_fan() || self.overlap().is_some()
    }

    /// The weight of each ray, `[view, column]`, or an empty list if all are alike.
    ///
    /// It is `fan_factor` of the ray's angle in the fan, times the weight with which the ray and its opposite count
    /// once: that of an incomplete turn, or else that of an offset detector or Parker's. If there is a
    /// `turn`, this geometry must have been [completed](Self::completed) with it.
    pub(super) fn ray_weights(
        &self,
        turn: Option<&IncompleteTurn>,
        fan_factor: fn(f64) -> f64,
    ) -> Result<Vec<f32>> {
        if !self.has_ray_weights() {
            return Ok(Vec::new());
        }
        let overlap = self.overlap();
        let ray_column = |column: usize| RayColumn {
            fan_angle: self.fan_angle(column as f64),
            full_turn_weight: overlap
                .map_or(1.0, |overlap| overlap.weight_at(self.square_columns(column as f64))),
            redundancy: overlap.map_or(1.0, |overlap| overlap.redundancy(self.square_columns(column as f64))),
        };
        let columns: Vec<_> = (0..self.columns).map(ray_column).collect();
        let fan_factors: Vec<_> = columns.iter().map(|column| fan_factor(column.fan_angle)).collect();
        let short_scan = self.short_scan();
        let mut weights = zeroed_vec(self.views() * self.columns)?;
        for (view, of_view) in weights.chunks_mut(self.columns).enumerate() {
            if let Some(turn) = turn {
                turn.fill_ray_weights(view, &columns, of_view);
                of_view.iter_mut().zip(&fan_factors).for_each(|(weight, &factor)| *weight *= factor as f32);
                continue;
            }
            let angle = self.angles()[view];
            for ((weight, column), factor) in of_view.iter_mut().zip(&columns).zip(&fan_factors) {
                let parker =
                    short_scan.as_ref().map_or(1.0, |arc| arc.parker_weight(angle, column.fan_angle));
                *weight = (column.full_turn_weight * factor * parker) as f32;
            }
        }
        Ok(weights)
    }
}
