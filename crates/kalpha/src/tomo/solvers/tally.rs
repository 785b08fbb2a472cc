//! Records a solver's residuals, adds them up over slabs, and turns them into a [`Solution`] with its warnings.

use std::ops::ControlFlow;

use crate::error::{Result, error};

/// Rays at the rim that are this strong, against all rays, have passed through the sample.
const STRONG_EDGES: f64 = 0.3;

/// A relative residual above this is a poor fit, since noise seldom leaves so much.
const POOR_FIT: f64 = 0.25;

/// One iteration that has ended.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Iteration {
    /// The iteration's number, counted from 1.
    pub number: usize,
    /// The most iterations that there will be.
    pub total: usize,
    /// |Ax - p| / |p|, of the slices that are being solved.
    pub residual: f64,
}

/// The residuals and warnings of a reconstruction. A direct method has only warnings.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Solution {
    /// |Ax - p| / |p| after each iteration, over all slices. Masked rays do not count.
    pub residuals: Vec<f64>,
    /// The weight that TV used.
    pub tv_weight: Option<f64>,
    /// Whether TV weighed the rays by their photons.
    pub has_photon_weights: bool,
    /// Whether TV was to stop when it had converged, and ran out of iterations before that.
    pub is_unconverged: bool,
    /// All that makes the slices less than right. Show these to the user.
    pub warnings: Vec<String>,
}

/// A solver's sums of squares, which add up over slabs.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Tally {
    /// The sum of the squared data.
    pub(super) data: f64,
    /// The sum of the squared data at the slice's rim, scaled as if all rays were such.
    pub(super) edges: f64,
    pub(super) tv_weight: Option<f64>,
    pub(super) has_photon_weights: bool,
    pub(super) is_unconverged: bool,
    pub(super) tolerance: f64,
    /// The sum of the squared residual after each iteration.
    residuals: Vec<f64>,
}

impl Tally {
    pub(super) fn has_iterations(&self) -> bool {
        !self.residuals.is_empty()
    }

    /// The norm that has this sum of squares, over the norm of the data.
    pub(super) fn relative(&self, squares: f64) -> f64 {
        if self.data > 0.0 { (squares / self.data).sqrt() } else { 0.0 }
    }

    /// Records an iteration's squared residual, and reports it to `progress`. It is an error if the residual has
    /// overflowed, or if `progress` stops the work.
    pub(super) fn record(
        &mut self,
        squares: f64,
        total: usize,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<()> {
        self.residuals.push(squares);
        let iteration = Iteration { number: self.residuals.len(), total, residual: self.relative(squares) };
        if !squares.is_finite() {
            return Err(error!(
                Input,
                "the solver overflowed in iteration {}. Scale the data, the start or the bounds down",
                iteration.number
            ));
        }
        if progress(iteration).is_break() {
            Err(error!(Interrupted, "interrupted after {} iteration(s)", iteration.number))
        } else {
            Ok(())
        }
    }

    /// Adds another slab's tally. A slab that stopped early keeps its last residual.
    pub fn add(&mut self, other: Self) {
        let at = |residuals: &[f64], number: usize| {
            residuals.get(number).or(residuals.last()).copied().unwrap_or(0.0)
        };
        let numbers = 0..self.residuals.len().max(other.residuals.len());
        self.residuals =
            numbers.map(|number| at(&self.residuals, number) + at(&other.residuals, number)).collect();
        self.data += other.data;
        self.edges += other.edges;
        self.tv_weight = other.tv_weight;
        self.has_photon_weights = other.has_photon_weights;
        self.is_unconverged |= other.is_unconverged;
        self.tolerance = other.tolerance;
    }

    /// This tally without the warning about the rim, for slices that were widened to the sample's estimated width.
    pub fn without_rim(self) -> Self {
        Self { edges: 0.0, ..self }
    }

    /// Warns if the rays at the slice's rim have passed through the sample.
    fn truncation_warning(&self) -> Option<String> {
        (self.relative(self.edges) > STRONG_EDGES).then(|| {
            "the rays at the slice's edge are not in air, so the sample may be wider than the slice. A solver piles what lies \
             outside onto the slice's rim, and its values come out too high. Set --size to the sample's width, or to twice the detector's"
                .to_owned()
        })
    }

    /// Warns if the last of the relative `residuals` has risen, is large, or is above the tolerance.
    fn fit_warning(&self, residuals: &[f64]) -> Option<String> {
        let last = residuals.last().copied().unwrap_or(0.0);
        let least = residuals.iter().copied().fold(f64::INFINITY, f64::min);
        // The residual of TV dips below its final value on the way, so its rise is no sign of instability.
        let doubt = if last > 2.0 * least && last > 0.01 && self.tv_weight.is_none() {
            "and has risen, so the solver is unstable here. Use another method, or --projector direct"
        } else if last > POOR_FIT {
            "so the slices do not fit the data. Unless that is noise, add --iterations, or check the centre, bounds \
             and mask, and that the volume holds the sample (--size, and --slices where rays cross them)"
        } else if self.tolerance > 0.0 && last > self.tolerance {
            "which is above --tolerance. More --iterations may reach that"
        } else {
            return None;
        };
        Some(format!("the residual ends at {:.2}%, {doubt}", 100.0 * last))
    }
}

impl From<Tally> for Solution {
    fn from(tally: Tally) -> Self {
        let residuals: Vec<_> = tally.residuals.iter().map(|&squares| tally.relative(squares)).collect();
        let mut warnings = Vec::new();
        warnings.extend(tally.truncation_warning());
        warnings.extend(tally.fit_warning(&residuals));
        Self {
            residuals,
            tv_weight: tally.tv_weight,
            has_photon_weights: tally.has_photon_weights,
            is_unconverged: tally.is_unconverged,
            warnings,
        }
    }
}
