//! Warnings about a geometry that can be reconstructed, but whose slices will have artefacts or wrong values.

use std::f64::consts::PI;

use super::coverage::Coverage;
use super::overlap::Overlap;
use super::{Geometry, Helical};

/// Rays that climb by more than this many degrees lose over 1% of a value.
const STEEP_DEGREES: f64 = 8.0;
/// An axis within this share of the detector from an edge shows that a wide field was meant, even in half a turn.
const VERY_NEAR_EDGE: f64 = 0.2;

impl Geometry {
    /// The warnings for a solver if `is_solved`, and else for filtered backprojection.
    pub(crate) fn warnings(&self, is_solved: bool) -> Vec<String> {
        if let Some(helical) = Helical::of(self) {
            return helical.warnings(is_solved);
        }
        let orbit = if self.has_angles() && self.feed_per_turn().is_none() {
            Some(self.clone())
        } else {
            self.orbit()
        };
        let Some(orbit) = orbit else { return Vec::new() };
        if orbit.is_laminar() {
            return orbit.laminography_warnings(is_solved);
        }
        let overlap = if self.is_volumetric() { self.narrowest_overlap(&orbit) } else { self.overlap() };
        orbit.tomography_warnings(overlap, is_solved)
    }

    fn tomography_warnings(&self, overlap: Option<Overlap>, is_solved: bool) -> Vec<String> {
        let turn = Coverage::of_turn(self.angles());
        let mut warnings = Vec::new();
        warnings.extend(self.missing_angles_warning(is_solved));
        warnings.extend(overlap.and_then(|overlap| overlap.warning()));
        if !is_solved {
            warnings.extend(self.steep_rays_warning());
        }
        warnings.extend(self.outer_lines_warning(&turn, is_solved));
        warnings
    }

    /// Warns of directions in which no ray was measured, among the lines that both halves of a turn can see.
    fn missing_angles_warning(&self, is_solved: bool) -> Option<String> {
        let needed = PI + 2.0 * self.half_fan();
        let turn = self.incomplete_turn();
        let missing = match self.short_scan() {
            _ if self.angles().len() == 1 => needed,
            Some(arc) => {
                (needed - arc.length).max(turn.as_ref().map_or(0.0, |turn| turn.unmeasured(self.half_fan())))
            }
            None if self.is_fan() => 0.0,
            None => Coverage::of(self.angles()).missing,
        };
        (missing > 1e-3).then(|| {
            let missing = missing.to_degrees();
            let needed = (10.0 * needed.to_degrees()).round() / 10.0;
            let harm = match is_solved {
                true => "edges in those directions are a solver's guess",
                false if turn.is_some() => "edges in those directions are blurred; --method tv does better",
                false => "slices have streaks and their values are too low; --method tv does better",
            };
            format!(
                "the views leave {missing:.1} of {needed} degrees uncovered, so {harm}. If the scan did cover them, \
                 check --angles and --angle-unit"
            )
        })
    }

    /// Warns if even the detector row that is nearest to the central ray is far from it.
    fn steep_rays_warning(&self) -> Option<String> {
        let rows_off_detector = (-0.5 - self.central_row()).max(self.central_row() + 0.5 - self.rows as f64);
        // Pixels are square, so some rows span the same angle as that many columns.
        let climb = self.fan_angle_at(rows_off_detector).to_degrees();
        (climb > STEEP_DEGREES).then(|| {
            format!(
                "the central ray misses the detector, and all rays climb by over {climb:.0} degrees, so values are too low. Check --center-row"
            )
        })
    }

    /// Warns if the detector is offset for a wide field, but the turn has gaps. The lines beyond the overlap are then
    /// unmeasured in the directions of those gaps.
    fn outer_lines_warning(&self, turn: &Coverage, is_solved: bool) -> Option<String> {
        let radius = self.near_reach();
        let overlap = self.overlap();
        let is_wide_field_meant = match overlap {
            Some(overlap) => overlap.is_near_edge(),
            None => radius < VERY_NEAR_EDGE * self.columns as f64,
        };
        (turn.missing > 0.0 && is_wide_field_meant).then(|| {
            let missing = 2.0 * turn.missing.to_degrees();
            let harm = match overlap {
                _ if is_solved => "edges along those lines are a solver's guess",
                Some(_) => "those lines are copied from the nearest views, which blurs and distorts it",
                None => "the slices are wrong, since too much is missing to join the halves",
            };
            format!(
                "the axis is far from the middle of the detector, and the views lack {missing:.1} of 360 degrees. In those \
                 directions, no line over {radius:.0} pixels from the axis was measured. If the sample reaches that far, {harm}"
            )
        })
    }

    fn laminography_warnings(&self, is_solved: bool) -> Vec<String> {
        let mut warnings = Vec::new();
        let missing = 2.0 * Coverage::of_turn(self.angles()).missing.to_degrees();
        if missing > 0.1 {
            warnings.push(format!(
                "laminography needs a full turn, and the views lack {missing:.1} degrees of it, so slices have streaks. If the scan did cover them, check --angles"
            ));
        }
        let radius = self.near_reach();
        if !is_solved && radius < 0.4 * self.columns as f64 {
            warnings.push(format!(
                "the axis is far from the middle of the detector, and laminography has no halves to join. So slices are right only within {radius:.0} pixels of the axis; a solver does better"
            ));
        }
        warnings
    }
}
