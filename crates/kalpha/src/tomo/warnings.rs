//! Warnings about a geometry that can be reconstructed, but whose slices will have artefacts or wrong values.

use std::f64::consts::{PI, TAU};

use super::Geometry;
use super::coverage::Coverage;
use super::overlap::Overlap;

/// Rays that climb by more than this many degrees lose over 1% of a value.
const STEEP_DEGREES: f64 = 8.0;

impl Geometry {
    /// The warnings for a solver if `is_solved`, and else for filtered backprojection.
    pub(crate) fn warnings(&self, is_solved: bool) -> Vec<String> {
        let orbit = if self.has_angles() { Some(self.clone()) } else { self.orbit() };
        let Some(orbit) = orbit else { return Vec::new() };
        if orbit.is_laminar() {
            return orbit.laminography_warnings(is_solved);
        }
        if !self.is_volumetric() {
            return orbit.tomography_warnings(self.overlap(), is_solved);
        }
        let overlap = self.narrowest_overlap(&orbit);
        let mut warnings = orbit.tomography_warnings(overlap, is_solved);
        if !is_solved {
            warnings.extend(overlap.and_then(|overlap| overlap.roll_warning(self.roll())));
        }
        warnings
    }

    fn tomography_warnings(&self, overlap: Option<Overlap>, is_solved: bool) -> Vec<String> {
        let turn = Coverage::of_turn(self.angles());
        let mut warnings = Vec::new();
        warnings.extend(self.missing_angles_warning(&turn, is_solved));
        warnings.extend(overlap.and_then(|overlap| overlap.warning()));
        if !is_solved {
            warnings.extend(self.steep_rays_warning());
        }
        warnings.extend(self.unjoined_halves_warning(&turn));
        warnings
    }

    /// Warns if the views cover less than half a turn plus the fan's angle.
    fn missing_angles_warning(&self, turn: &Coverage, is_solved: bool) -> Option<String> {
        let needed = PI + 2.0 * self.fan_angle(self.axis_column() + self.near_reach());
        let missing = match self.short_scan() {
            _ if self.angles().len() == 1 => needed,
            Some(arc) => {
                let missing_within_arc = 2.0 * turn.missing - (TAU - arc.length);
                (needed - arc.length).max(0.0) + missing_within_arc
            }
            None if self.is_fan() => 0.0,
            None => Coverage::of(self.angles()).missing,
        };
        (missing > 1e-3).then(|| {
            let missing = missing.to_degrees();
            let needed = (10.0 * needed.to_degrees()).round() / 10.0;
            let harm = match is_solved {
                true => "edges in those directions are a solver's guess",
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
        let climb = self.fan_angle(self.axis_column() + rows_off_detector).to_degrees();
        (climb > STEEP_DEGREES).then(|| {
            format!(
                "the central ray misses the detector, and all rays climb by over {climb:.0} degrees, so values are too low. Check --center-row"
            )
        })
    }

    /// Warns if the detector is offset for a wide field, but the views are not the full turn that this needs.
    fn unjoined_halves_warning(&self, turn: &Coverage) -> Option<String> {
        let radius = self.near_reach();
        // Much more than half a turn, or an axis that is very near the edge, shows that the wide field was meant.
        let edge_share = if 2.0 * turn.missing < 0.75 * PI { 0.4 } else { 0.2 };
        (turn.missing > 0.0 && radius < self.columns as f64 * edge_share).then(|| {
            format!(
                "the axis is far from the middle of the detector, but the views lack {:.1} of 360 degrees. So the halves are not \
                 joined, and slices are right only for a sample within {radius:.0} pixels of the axis",
                2.0 * turn.missing.to_degrees()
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
