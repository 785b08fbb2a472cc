//! Searching for evenly growing angles that suit the views better than the stated ones.

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;

use super::fit::Resolution::{Coarse, Fine};
use super::fit::{Fit, Fitter};
use super::opposites::{Match, Opposites};

/// The shortest and the longest span that is tried, in radians.
const SHORTEST: f64 = PI / 2.0;
const LONGEST: f64 = 2.05 * TAU;
/// Each span that is tried is this factor longer than the last: when opposite rays are compared, and when an object is fitted.
const FACTOR_FOR_OPPOSITES: f64 = 1.025;
const FACTOR_FOR_FITS: f64 = 1.1;
/// Each of these rounds halves the distance between the spans that are tried.
const REFINEMENTS: i32 = 3;

/// A span in radians, and how well its angles do.
#[derive(Clone)]
pub(super) struct Rival<T> {
    pub span: f64,
    pub result: T,
}

/// The angles of a scan that turns evenly.
pub(super) struct EvenTurn {
    /// How far each sampled view is through the scan, from 0 to 1. It is negative if the scan turns backwards.
    pub progress: Vec<f64>,
}

impl EvenTurn {
    /// The angles if the last view is `span` from the first.
    pub fn angles(&self, span: f64) -> Vec<f64> {
        self.progress.iter().map(|share| span * share).collect()
    }

    /// The span of half a turn or more whose opposite rays agree best. `center` is where the axis is, if that is known.
    pub fn by_opposites(
        &self,
        opposites: &Opposites,
        center: impl Fn(&[f64]) -> Option<f64> + Sync,
    ) -> Option<Rival<Match>> {
        let trial = |span: f64, start: Option<&Match>| {
            let angles = self.angles(span);
            match start.map(|start| start.center).or_else(|| center(&angles)) {
                Some(center) => opposites.near(&angles, center),
                None => opposites.best(&angles),
            }
        };
        let cost = |found: &Match| found.mismatch;
        let rough = best(spans(0.99 * PI, FACTOR_FOR_OPPOSITES), |span| trial(span, None), cost)?;
        Some(refined(rough, FACTOR_FOR_OPPOSITES, |span, start| trial(span, Some(start)), cost))
    }

    /// The span that an object explains best. The sample must be wholly in view.
    pub fn by_fit(&self, fitter: &Fitter) -> Option<Rival<Fit>> {
        let coarse = |span: f64| {
            let angles = self.angles(span);
            Some(fitter.fit(Coarse, &angles, fitter.center_of_centroid(&angles)?))
        };
        let fine = |span: f64, start: &Fit| Some(fitter.fit(Fine, &self.angles(span), start.center));
        let cost = |fit: &Fit| fit.score;
        let rough = best(spans(SHORTEST, FACTOR_FOR_FITS), coarse, cost)?;
        let start = Rival { result: fine(rough.span, &rough.result)?, ..rough };
        Some(refined(start, FACTOR_FOR_FITS * FACTOR_FOR_FITS, fine, cost))
    }
}

fn spans(shortest: f64, factor: f64) -> Vec<f64> {
    std::iter::successors(Some(shortest), |span| Some(span * factor))
        .take_while(|&span| span < LONGEST)
        .collect()
}

fn best<T: Send>(
    spans: Vec<f64>,
    trial: impl Fn(f64) -> Option<T> + Sync,
    cost: fn(&T) -> f64,
) -> Option<Rival<T>> {
    let rivals: Vec<_> =
        spans.into_par_iter().filter_map(|span| Some(Rival { span, result: trial(span)? })).collect();
    let scored = rivals.into_iter().filter(|rival| cost(&rival.result).is_finite());
    scored.min_by(|one, other| cost(&one.result).total_cmp(&cost(&other.result)))
}

/// The best span within a `factor` of that of a rival. Each trial is told the best result so far.
fn refined<T: Send + Sync>(
    mut rival: Rival<T>,
    factor: f64,
    trial: impl Fn(f64, &T) -> Option<T> + Sync,
    cost: fn(&T) -> f64,
) -> Rival<T> {
    for round in 1..=REFINEMENTS {
        let step = factor.powf(0.5f64.powi(round));
        let nearby =
            best(vec![rival.span / step, rival.span * step], |span| trial(span, &rival.result), cost);
        if let Some(better) = nearby.filter(|nearby| cost(&nearby.result) < cost(&rival.result)) {
            rival = better;
        }
    }
    rival
}
