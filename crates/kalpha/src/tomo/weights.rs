//! How much each view and ray counts in filtered backprojection.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::Geometry;
use super::coverage::Coverage;
use super::overlap::Overlap;
use crate::Result;
use crate::array::zeroed_vec;

/// In degrees. Rays that climb by more lose over 1% of a value.
const STEEP: f64 = 8.0;

/// The arc that the source of a fan has travelled, where that is not the whole circle.
struct Sweep {
    start: f64,
    length: f64,
}

impl Geometry {
    /// In radians, for each view. A full turn sees each line twice, and so weighs half.
    pub(super) fn view_weights(&self) -> Vec<f64> {
        let scale = self.voxel()[0] / self.pixel_at_axis() * if self.arc().is_some() { 2.0 } else { 1.0 };
        let tells_opposites = if self.is_laminar() { self.is_full_turn() } else { self.has_ray_weights() };
        let coverage =
            if tells_opposites { Coverage::of_turn(&self.angles) } else { Coverage::of(&self.angles) };
        coverage.weights.into_iter().map(|weight| weight * scale).collect()
    }

    fn arc(&self) -> Option<Sweep> {
        let weights = (self.is_fan() && !self.is_laminar())
            .then(|| Coverage::of_turn(&self.angles))
            .filter(|turn| turn.missing > 0.0)?
            .weights;
        let mut views: Vec<_> = self.angles.iter().map(|angle| angle.rem_euclid(TAU)).zip(weights).collect();
        views.sort_by(|a, b| a.0.total_cmp(&b.0));
        let neighbours = views.iter().zip(views.iter().cycle().skip(1));
        let gap = |(last, first): &(&(f64, f64), &(f64, f64))| (first.0 - last.0).rem_euclid(TAU);
        let widest = neighbours.max_by(|a, b| gap(a).total_cmp(&gap(b)))?;
        // Each end reaches half a step further, and a halved weight is half a step.
        let (last, first) = widest;
        Some(Sweep { start: first.0 - first.1, length: TAU - gap(&widest) + first.1 + last.1 })
    }

    /// The angle from the central ray to a column's.
    fn fan_angle(&self, column: f64) -> f64 {
        self.distances
            .map_or(0.0, |[axis, _]| ((column - self.axis_column()) * self.pixel_at_axis() / axis).atan())
    }

    pub(super) fn has_ray_weights(&self) -> bool {
        self.is_fan() || self.overlap().is_some()
    }

    /// `[view, column]`: a `factor` of each ray's angle in a fan, the weight of an offset detector, and in a short scan Parker's
    /// weight, with which the two rays along one line sum to 1.
    pub(super) fn ray_weights(&self, factor: fn(f64) -> f64) -> Result<Vec<f32>> {
        if !self.has_ray_weights() {
            return Ok(Vec::new());
        }
        let overlap = self.overlap();
        let (mut weights, arc) = (zeroed_vec(self.views() * self.columns)?, self.arc());
        let fan_angles: Vec<_> = (0..self.columns)
            .map(|column| {
                (self.fan_angle(column as f64), overlap.map_or(1.0, |overlap| overlap.weight(column)))
            })
            .map(|(angle, weight)| (angle, weight * factor(angle)))
            .collect();
        let rise = |along: f64, length: f64| {
            if along >= length { 1.0 } else { (FRAC_PI_2 * along / length).sin().powi(2) }
        };
        for (weights, angle) in weights.chunks_mut(self.columns).zip(&self.angles) {
            for (weight, &(fan, own)) in weights.iter_mut().zip(&fan_angles) {
                let parker = arc.as_ref().map_or(1.0, |Sweep { start, length }| {
                    let (along, excess) = ((angle - start).rem_euclid(TAU), length - PI);
                    rise(along, excess + 2.0 * fan) * rise(length - along, excess - 2.0 * fan)
                });
                *weight = (own * parker) as f32;
            }
        }
        Ok(weights)
    }

    /// What makes the slices of a solver, or else of filtered backprojection, less than right here.
    pub(crate) fn warnings(&self, is_solved: bool) -> Vec<String> {
        let orbit = if self.has_angles() { Some(self.clone()) } else { self.orbit() };
        orbit.map_or(Vec::new(), |orbit| match (orbit.is_laminar(), self.is_volumetric()) {
            (true, _) => orbit.laminar_warnings(is_solved),
            (_, true) => {
                let overlap = self.narrowest_overlap(&orbit);
                let about_roll =
                    overlap.filter(|_| !is_solved).and_then(|wide| wide.roll_warning(self.roll()));
                orbit.level_warnings(overlap, is_solved).into_iter().chain(about_roll).collect()
            }
            (_, false) => orbit.level_warnings(self.overlap(), is_solved),
        })
    }

    fn level_warnings(&self, overlap: Option<Overlap>, is_solved: bool) -> Vec<String> {
        let (mut warnings, turn, center) = (Vec::new(), Coverage::of_turn(&self.angles), self.axis_column());
        let radius = self.near_reach();
        let needed = PI + 2.0 * self.fan_angle(center + radius);
        let missing = match self.arc() {
            _ if self.angles.len() == 1 => needed,
            Some(arc) => (needed - arc.length).max(0.0) + (2.0 * turn.missing - (TAU - arc.length)),
            None if self.is_fan() => 0.0,
            None => Coverage::of(&self.angles).missing,
        };
        if missing > 1e-3 {
            let (missing, needed) = (missing.to_degrees(), (10.0 * needed.to_degrees()).round() / 10.0);
            let harm = match is_solved {
                true => "edges in those directions are a solver's guess",
                false => "slices have streaks and their values are too low; --method tv does better",
            };
            warnings.push(format!(
                "the views leave {missing:.1} of {needed} degrees uncovered, so {harm}. If the scan did cover them, \
                 check --angles and --angle-unit"
            ));
        }
        warnings.extend(overlap.and_then(|overlap| overlap.warning()));
        let beyond = (-0.5 - self.central_row()).max(self.central_row() + 0.5 - self.rows as f64);
        let climb = self.fan_angle(center + beyond).to_degrees();
        if !is_solved && climb > STEEP {
            warnings.push(format!(
                "the central ray misses the detector, and all rays climb by over {climb:.0} degrees, so values are too low. Check --center-row"
            ));
        }
        // Much more than half a turn, or an axis that is very near the edge, shows that the wide field was meant.
        if turn.missing > 0.0
            && radius < self.columns as f64 * if 2.0 * turn.missing < 0.75 * PI { 0.4 } else { 0.2 }
        {
            warnings.push(format!(
                "the axis is far from the middle of the detector, but the views lack {:.1} of 360 degrees. So the halves are not \
                 joined, and slices are right only for a sample within {radius:.0} pixels of the axis",
                2.0 * turn.missing.to_degrees()
            ));
        }
        warnings
    }

    fn laminar_warnings(&self, is_solved: bool) -> Vec<String> {
        let (missing, radius) =
            (2.0 * Coverage::of_turn(&self.angles).missing.to_degrees(), self.near_reach());
        let about_turn = (missing > 0.1).then(|| {
            format!("laminography needs a full turn, and the views lack {missing:.1} degrees of it, so slices have streaks. If the scan did cover them, check --angles")
        });
        let about_axis = (!is_solved && radius < 0.4 * self.columns as f64).then(|| {
            format!("the axis is far from the middle of the detector, and laminography has no halves to join. So slices are right only within {radius:.0} pixels of the axis; a solver does better")
        });
        about_turn.into_iter().chain(about_axis).collect()
    }
}
