//! The course of a solver.

use std::ops::ControlFlow;

use crate::error::{Result, error};

/// Rays at the rim that are this strong, against all rays, have passed through the sample.
const STRONG_EDGES: f64 = 0.3;

/// Noise seldom leaves more.
const POOR_FIT: f64 = 0.25;

/// One iteration that has ended.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Iteration {
    /// Counted from 1.
    pub number: usize,
    /// The most that there will be.
    pub total: usize,
    /// |Ax - p| / |p|, of the slices that are being solved.
    pub residual: f64,
}

/// How a solver has fared. A direct method has only warnings.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Solution {
    /// |Ax - p| / |p| after each iteration, over all slices. Masked rays do not count.
    pub residuals: Vec<f64>,
    /// The weight that TV used.
    pub tv_weight: Option<f64>,
    /// All that makes the slices less than right. Show these to the user.
    pub warnings: Vec<String>,
}

/// Sums of squares, which add up over slabs.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Tally {
    pub(super) data: f64,
    /// Of the rays at the slice's rim, scaled as if all rays were such.
    pub(super) edges: f64,
    pub(super) tv_weight: Option<f64>,
    pub(super) tolerance: f64,
    residuals: Vec<f64>,
}

impl Tally {
    pub(super) fn has_iterations(&self) -> bool {
        !self.residuals.is_empty()
    }

    pub(super) fn relative(&self, squares: f64) -> f64 {
        if self.data > 0.0 { (squares / self.data).sqrt() } else { 0.0 }
    }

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

    /// A slab that stopped early keeps its last residual.
    pub fn add(&mut self, other: Self) {
        let at = |residuals: &[f64], number: usize| {
            residuals.get(number).or(residuals.last()).copied().unwrap_or(0.0)
        };
        let numbers = 0..self.residuals.len().max(other.residuals.len());
        self.residuals =
            numbers.map(|number| at(&self.residuals, number) + at(&other.residuals, number)).collect();
        (self.data, self.edges) = (self.data + other.data, self.edges + other.edges);
        (self.tv_weight, self.tolerance) = (other.tv_weight, other.tolerance);
    }
}

impl From<Tally> for Solution {
    fn from(tally: Tally) -> Self {
        let cut_off = (tally.relative(tally.edges) > STRONG_EDGES).then(|| {
            "the rays at the slice's edge are not in air, so the sample may be wider than the slice. A solver piles what lies \
             outside onto the slice's rim, and its values come out too high. Set --size to the sample's width, or to twice the detector's"
                .to_owned()
        });
        let residuals: Vec<_> = tally.residuals.iter().map(|&squares| tally.relative(squares)).collect();
        let (last, least) = (
            residuals.last().copied().unwrap_or(0.0),
            residuals.iter().copied().fold(f64::INFINITY, f64::min),
        );
        // That of TV dips below its final value on the way.
        let doubt = if last > 2.0 * least && last > 0.01 && tally.tv_weight.is_none() {
            Some("and has risen, so the solver is unstable here. Use another method, or --projector direct")
        } else if last > POOR_FIT {
            Some(
                "so the slices do not fit the data. Unless that is noise, add --iterations, or check the centre, bounds \
                 and mask, and that the volume holds the sample (--size, and --slices where rays cross them)",
            )
        } else {
            (tally.tolerance > 0.0 && last > tally.tolerance)
                .then_some("which is above --tolerance. More --iterations may reach that")
        };
        let about_fit = doubt.map(|doubt| format!("the residual ends at {:.2}%, {doubt}", 100.0 * last));
        Self {
            residuals,
            tv_weight: tally.tv_weight,
            warnings: cut_off.into_iter().chain(about_fit).collect(),
        }
    }
}
