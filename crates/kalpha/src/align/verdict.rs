//! Which of the shifts that were found are real, and how well they are known.

use glam::DVec2;

use super::comparison::{Evidence, FEWEST_ROWS};
use super::sample::Sample;
use super::{Grid, Placement, Problem};
use crate::Result;

/// The pixels of a level that share their noise, after the blur of moving.
const CORRELATED: f64 = 6.0;
/// The slopes of two views that hold only noise correlate by chance. Up to this many standard deviations of that count as no detail.
const CHANCE: f64 = 3.0;
/// Views have moved if the RMS of their shifts in either direction is this many times its uncertainty, and this many raw pixels.
const ABOVE_UNCERTAINTY: f64 = 2.0;
const LEAST_SHIFT: f64 = 0.15;
/// The shifts in the other direction are then taken too, if their RMS is this many times its uncertainty.
const ABOVE_UNCERTAINTY_IF_MOVED: f64 = 1.5;
/// Shifts are taken only if they leave less than this share of the misfit.
const SHIFTS_WIN: f64 = 0.99;

/// The standard deviations of the unknowns. One is infinite if the views have no detail that would show it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Doubt {
    /// Of one view's shift, in raw pixels along and across the axis.
    pub shifts: [f64; 2],
    /// Of the tilt, in radians.
    pub tilt: f64,
    /// Whether the frames have enough rows for a shift along the axis to be looked for.
    pub has_rows: bool,
    /// Why the views fix a slow drift across the axis only poorly, if they do.
    pub cause_of_hidden_drift: Option<&'static str>,
    /// Whether the misfit is that of whole views. That of their detail is always large, since it is mostly noise.
    pub is_matched_whole: bool,
}

impl Doubt {
    /// A least-squares step is Σ slope x residual over Σ slope². So its deviation is the root of the numerator's squared terms,
    /// over the denominator. That is taken from the products of neighbouring views' slopes, to which noise adds nothing.
    pub(super) fn new(all: &[Evidence], grid: Grid, sample: &Sample) -> Self {
        let mean = |of: &dyn Fn(&Evidence) -> f64| all.iter().map(of).sum::<f64>() / all.len() as f64;
        let by_chance = CHANCE * (CORRELATED / grid.pixels() as f64).sqrt();
        let [along, across, tilt] = [0, 1, 2].map(|unknown| {
            let curvature = mean(&|one| one.shared[unknown] - by_chance.min(0.5) * one.own[unknown]);
            let scatter = (CORRELATED * mean(&|one| one.scatter[unknown])).sqrt();
            if curvature > 0.0 { scatter / curvature } else { f64::INFINITY }
        });
        Self {
            shifts: [along, across],
            tilt,
            has_rows: grid.shape[0] >= FEWEST_ROWS,
            cause_of_hidden_drift: sample.cause_of_hidden_drift(),
            is_matched_whole: sample.is_matched_whole(),
        }
    }
}

/// The end of a search.
pub(crate) struct Verdict {
    /// The shifts that were known, plus those that were found and are real.
    pub placement: Placement,
    /// The raw columns by which the axis lies beyond the pivot. They are not part of the shifts.
    pub center_offset: f64,
    /// Whether any shifts were found and are real.
    pub has_moved: bool,
    pub doubt: Doubt,
    /// The misfit without the shifts that were found, and with them.
    pub misfits: [f64; 2],
}

impl Verdict {
    pub(super) fn new(
        problem: &Problem,
        start: &Placement,
        found: Placement,
        doubt: Doubt,
        misfit_of: &mut dyn FnMut(&Placement) -> Result<f64>,
    ) -> Result<Self> {
        let (change, center_offset) = found.change_from(start, problem);
        let unmoved = Placement { tilt: found.tilt, ..start.clone() };
        let mut verdict =
            Self { placement: unmoved.clone(), center_offset, has_moved: false, doubt, misfits: [0.0; 2] };
        if !problem.finds_shifts {
            return Ok(verdict);
        }
        let mut misfit_about_center = |placement: &Placement| {
            let mut placement = placement.clone();
            placement.move_across(center_offset);
            misfit_of(&placement)
        };
        let before = misfit_about_center(&unmoved)?;
        verdict.misfits = [before; 2];

        let turn = found.to_detector();
        let about_axis: Vec<_> = change.into_iter().map(|shift| turn.transpose() * shift).collect();
        let sizes = (about_axis.iter().map(|shift| shift * shift).sum::<DVec2>() / about_axis.len() as f64)
            .map(f64::sqrt);
        let deviations = DVec2::from(doubt.shifts);
        if !sizes.cmpgt((ABOVE_UNCERTAINTY * deviations).max(DVec2::splat(LEAST_SHIFT))).any() {
            return Ok(verdict);
        }
        let kept = DVec2::from(sizes.cmpgt(ABOVE_UNCERTAINTY_IF_MOVED * deviations));
        let real: Vec<_> = about_axis.into_iter().map(|shift| turn * (kept * shift)).collect();
        let placement = Placement { shifts: start.with_change(&real), tilt: found.tilt };
        let after = misfit_about_center(&placement)?;
        Ok(if after < SHIFTS_WIN * before {
            Self { placement, has_moved: true, misfits: [before, after], ..verdict }
        } else {
            verdict
        })
    }
}
