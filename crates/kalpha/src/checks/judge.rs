//! Trying some angles on the sinograms, and weighing the result.
//!
//! Two kinds of evidence are weighed. Opposite rays must agree (`opposites`), and some object must explain all views (`fit`).
//! Both are held against the *floor*, which is the mismatch that noise leaves even between neighbouring views.

use super::fit::Resolution::Fine;
use super::fit::{Fit, Fitter};
use super::opposites::{Match, Opposites};
use super::rivals::EvenTurn;
use super::verdict::{Comparison, Evidence};

/// A rival that other evidence speaks for may have this many times the misfit of the stated geometry.
pub(super) const TOLERATED: f64 = 1.2;

/// A bound on a mismatch, or on a squared misfit: so many times that of noise, and a constant for hardening and fringes.
struct Bound {
    times_noise: f64,
    constant: f64,
}

impl Bound {
    fn at(&self, noise: f64) -> f64 {
        self.times_noise * noise + self.constant
    }
}

const AGREEMENT: Bound = Bound { times_noise: 3.0, constant: 0.02 };
const DISAGREEMENT: Bound = Bound { times_noise: 5.0, constant: 0.05 };
const GOOD_FIT: Bound = Bound { times_noise: 3.0, constant: 0.04 };
/// However noisy they are, rays with a greater mismatch do not count as agreeing.
const WORST_AGREEMENT: f64 = 0.3;

/// Opposite rays agree by chance if their centre is over this many binned columns from that of the fit.
const NEAR_FIT: f64 = 4.0;

/// Some angles, with both kinds of evidence.
pub(super) struct Trial {
    pub matched: Option<Match>,
    pub fit: Fit,
}

pub(super) struct Judge<'a> {
    pub evidence: &'a Evidence<'a>,
    pub fitter: Fitter<'a>,
    pub opposites: Opposites<'a>,
    pub turn: EvenTurn,
    pub floor: f64,
}

impl Judge<'_> {
    /// The mismatch that noise and stripes would give to rays that agree.
    pub fn noise_of(&self, found: Match) -> f64 {
        self.floor * found.noise_gain + found.of_stripes
    }

    /// Whether opposite rays agree about as well as neighbouring views do.
    pub fn agrees(&self, matched: Option<Match>) -> bool {
        matched.is_some_and(|found| found.mismatch < AGREEMENT.at(self.noise_of(found)).min(WORST_AGREEMENT))
    }

    /// Whether opposite rays differ far more than neighbouring views do.
    pub fn disagrees(&self, matched: Option<Match>) -> bool {
        matched.is_some_and(|found| found.mismatch > DISAGREEMENT.at(self.noise_of(found)))
    }

    /// Whether both kinds of evidence speak for some angles. A few opposite rays may agree by chance.
    pub fn is_confirmed(&self, trial: &Trial) -> bool {
        self.agrees(trial.matched) && trial.fit.misfit.powi(2) < GOOD_FIT.at(self.floor)
    }

    /// The binned column of the axis, if a trial shows it.
    pub fn center_of(&self, trial: &Trial) -> Option<f64> {
        let by_opposites = trial.matched.filter(|_| !self.disagrees(trial.matched)).map(|found| found.center);
        let by_fit = self.evidence.binned.is_whole().then_some(trial.fit.center);
        let is_near_fit = |center: &f64| by_fit.is_none_or(|by_fit| (center - by_fit).abs() < NEAR_FIT);
        by_opposites.filter(is_near_fit).or(by_fit)
    }

    /// Tries some angles about their own best centre, which is `known` if their opposite rays have been matched already.
    pub fn trial(&self, angles: &[f64], known: Option<Match>) -> Trial {
        let binned = self.evidence.binned;
        let matched = known.or_else(|| self.opposites.best(angles));
        let by_opposites = matched.map(|found| found.center);
        let given = self.evidence.center.map(|raw| binned.column_of_raw(raw));
        let middle = binned.ends[0].midpoint(binned.ends[1]);
        let fit = match self.fitter.center_of_centroid(angles) {
            Some(center) => self.fitter.fit(Fine, angles, center),
            // An object that may go on beyond the view hardly fixes the centre, so that is not searched for.
            None if self.agrees(matched) => {
                self.fitter.fit_near(Fine, angles, by_opposites.unwrap_or(middle))
            }
            None => self.fitter.fit_near(Fine, angles, given.or(by_opposites).unwrap_or(middle)),
        };
        Trial { matched, fit }
    }

    pub fn compared(&self, rival: &Trial, differences: Option<(Option<f64>, f64)>) -> Comparison {
        let center = self.center_of(rival).unwrap_or(rival.fit.center);
        Comparison { center: self.evidence.binned.raw_column(center), misfit: rival.fit.misfit, differences }
    }
}
