//! Deciding whether an even turn of another span does clearly better than the stated angles.

use std::f64::consts::PI;

use super::judge::{Judge, TOLERATED, Trial};
use super::opposites::Match;
use super::verdict::Fault;

/// Other angles win below this share of the stated ones' misfit.
const WINS: f64 = 0.55;
/// This share is enough if opposite rays speak for the rival too, or against the stated angles.
const WINS_IF_SUPPORTED: f64 = 0.8;
/// A rival's opposite rays agree far better if the stated angles' mismatch is this many times as large.
const FAR_BETTER: f64 = 4.0;
/// Where the stated angles have no opposite rays, a rival's must have less than this mismatch, and little beyond that of noise.
const WORST_LONE_MATCH: f64 = 0.05;
const BEYOND_NOISE: f64 = 0.005;
/// Below this mismatch, opposite rays show one sample, though it may have changed or moved between them.
const ALIKE: f64 = 0.4;
/// A span that is this many times the stated one does more than close a small gap.
const FAR_LONGER: f64 = 1.25;
/// Angles are another span only if they differ from the stated ones by this share of it somewhere.
const LEAST_DIFFERENCE: f64 = 0.015;
/// Views that are half a turn apart in one span are also opposite in these multiples of it.
const ODD_MULTIPLES: [f64; 2] = [3.0, 5.0];
/// No rival wins by the fit if the stated angles leave less unexplained than this share of the change in the beam's profile.
const SHARE_OF_UNEVENNESS: f64 = 0.4;
/// The spans that count as half a turn.
const HALF_TURN: std::ops::Range<f64> = 0.9 * PI..1.1 * PI;
/// A longer span counts as a full turn, or more.
const FULL_TURN: f64 = 1.5 * PI;

/// What a rival span must beat.
pub(super) struct Contest<'a> {
    pub judge: &'a Judge<'a>,
    pub stated: &'a Trial,
    /// The stated angles in whichever sense of rotation does better.
    pub best: &'a Trial,
    /// The misfit that the stated angles leave if the sample may move.
    pub misfit_if_moved: f64,
}

impl Contest<'_> {
    pub fn winner(&self) -> Option<Fault> {
        let evidence = self.judge.evidence;
        let is_too_inexact = !evidence.is_exact && !evidence.binned.is_whole();
        if is_too_inexact || self.judge.is_confirmed(self.stated) && !self.is_uneven() {
            return None;
        }
        self.winner_by_opposites().or_else(|| self.winner_by_fit())
    }

    fn stated_span(&self) -> f64 {
        let angles = self.judge.evidence.angles.iter().copied();
        angles.clone().fold(f64::MIN, f64::max) - angles.fold(f64::MAX, f64::min)
    }

    /// Whether the stated angles grow unevenly.
    fn is_uneven(&self) -> bool {
        self.differs(self.stated_span())
    }

    /// Whether an even turn by `span` has other angles than the stated ones.
    fn differs(&self, span: f64) -> bool {
        let angles = self.judge.evidence.angles;
        let is_far =
            |(even, stated): (f64, &f64)| (even - (stated - angles[0])).abs() > LEAST_DIFFERENCE * span;
        self.judge.turn.angles(span).into_iter().zip(angles).any(is_far)
    }

    fn trial(&self, span: f64, known: Option<Match>) -> Trial {
        self.judge.trial(&self.judge.turn.angles(span), known)
    }

    /// Whether a rival leaves less than a `share` of the best misfit. Against a sample that moves, half that lead is enough.
    fn fits_better(&self, rival: &Trial, share: f64) -> bool {
        let unexplained = self.best.fit.misfit * self.judge.fitter.change();
        unexplained > SHARE_OF_UNEVENNESS * self.judge.evidence.unevenness
            && rival.fit.beats(&self.best.fit, share)
            && rival.fit.misfit < share.midpoint(1.0) * self.misfit_if_moved
            && !self.judge.disagrees(rival.matched)
    }

    fn matches_better(&self, found: Match) -> bool {
        match self.best.matched {
            Some(own) => self.judge.disagrees(Some(own)) && own.mismatch > FAR_BETTER * found.mismatch,
            // The ends of a nearly symmetric sample are alike by chance, so they must agree as well as noise allows.
            None => found.mismatch < (1.5 * self.judge.noise_of(found) + BEYOND_NOISE).min(WORST_LONE_MATCH),
        }
    }

    /// The span whose opposite rays agree best, with its trial.
    fn best_matched_span(&self) -> Option<(f64, Trial)> {
        let Judge { turn, opposites, fitter, evidence, .. } = self.judge;
        let found = turn.by_opposites(opposites, |angles| fitter.center_of_centroid(angles))?;
        if !self.judge.agrees(Some(found.result)) || evidence.binned.is_near_cut_edge(found.result.center) {
            return None;
        }
        let trial = self.trial(found.span, Some(found.result));
        let multiples = ODD_MULTIPLES.into_iter().filter(|_| !self.judge.is_confirmed(&trial));
        let longer = multiples
            .map(|multiple| (multiple * found.span, self.trial(multiple * found.span, None)))
            .find(|(_, longer)| self.judge.is_confirmed(longer) && longer.fit.beats(&trial.fit, WINS));
        Some(longer.unwrap_or((found.span, trial)))
    }

    fn winner_by_opposites(&self) -> Option<Fault> {
        let (span, rival) = self.best_matched_span().filter(|(span, _)| self.differs(*span))?;
        let found = rival.matched?;
        // A shorter span leaves the object more freedom, so it must lower the misfit too. So must one that only closes a
        // small gap, since the ends of a scan of nearly half a turn are nearly opposite anyway.
        let least_factor = if self.best.matched.is_some() { 1.0 } else { FAR_LONGER };
        let tolerated = if span > least_factor * self.stated_span() { TOLERATED } else { WINS_IF_SUPPORTED };
        let least_misfit = self.best.fit.misfit.min(TOLERATED * self.misfit_if_moved);
        if self.matches_better(found) && rival.fit.misfit < tolerated * least_misfit {
            let differences = (self.stated.matched.map(|own| own.mismatch.sqrt()), found.mismatch.sqrt());
            return Some(Fault::Span { span, rival: self.judge.compared(&rival, Some(differences)) });
        }
        self.fits_better(&rival, if self.is_uneven() { WINS_IF_SUPPORTED } else { WINS })
            .then(|| Fault::Span { span, rival: self.judge.compared(&rival, None) })
    }

    fn winner_by_fit(&self) -> Option<Fault> {
        let Judge { turn, fitter, evidence, .. } = self.judge;
        let span = match evidence.binned.is_whole() {
            true => turn.by_fit(fitter)?.span,
            false => self.is_uneven().then(|| self.stated_span())?,
        };
        // The freedom of a shorter span also takes up what keeps some rows from being true sinograms.
        if !self.differs(span) || span < self.stated_span() && !evidence.is_exact {
            return None;
        }
        let rival = self.trial(span, None);
        // Without opposite rays, even the views of a sample that changes fit some object. So such a span counts only against
        // a half turn whose ends are unrelated.
        let are_ends_alike = self.stated.matched.is_some_and(|found| found.mismatch < ALIKE);
        let lacks_opposites = span < HALF_TURN.end && !self.judge.agrees(rival.matched);
        if span < HALF_TURN.start && are_ends_alike || lacks_opposites && self.stated_span() > FULL_TURN {
            return None;
        }
        self.fits_better(
            &rival,
            if self.judge.disagrees(self.best.matched) { WINS_IF_SUPPORTED } else { WINS },
        )
        .then(|| Fault::Span { span, rival: self.judge.compared(&rival, None) })
    }
}
