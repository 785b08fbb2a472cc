//! Judging the stated angles against their rivals: the other sense of rotation, another span, and a sample that moves.
//!
//! Two kinds of evidence are weighed. Opposite rays must agree (`opposites`), and some object must explain all views (`fit`).
//! A rival wins only if it does clearly better, since noise and beam hardening keep even the right geometry from fitting.

use std::f64::consts::{PI, TAU};

use super::binned::Binned;
use super::fit::Resolution::Fine;
use super::fit::{Fit, Fitter};
use super::neighbours::{Abrupt, Neighbours};
use super::opposites::{Match, Opposites};
use super::rivals::EvenTurn;

/// Fewer views, or fewer binned columns, are not judged.
const FEWEST_VIEWS: usize = 10;
const FEWEST_COLUMNS: usize = 24;
/// Above this floor of the mismatch, the views differ by little but noise.
const NOISIEST: f64 = 0.6;
/// The other sense wins below this share of the stated sense's misfit. Both leave the object the same freedom.
const SENSE_WINS: f64 = 0.85;
/// Other angles win below this share of the stated ones' misfit.
const ANGLES_WIN: f64 = 0.55;
/// This share is enough if opposite rays speak for the rival too, or against the stated angles.
const ANGLES_WIN_IF_SUPPORTED: f64 = 0.8;
/// Angles whose opposite rays agree far better win, unless their misfit is more than this many times the stated ones'.
const TOLERATED: f64 = 1.2;
/// Shifts of the views are motion if they leave less than this share of the misfit.
const SHIFTS_WIN: f64 = 0.45;
/// Motion of fewer raw pixels than this, as a root mean square, is not reported.
const LEAST_MOTION: f64 = 0.7;
/// Opposite rays may differ by this attenuation just because the beam has changed its profile since the flats.
const UNEVEN_BEAM: f64 = 0.02;
/// Angles are another span only if they differ from the stated ones by this share of it somewhere.
const LEAST_DIFFERENCE: f64 = 0.015;

/// Below this mismatch, opposite rays show one sample, though it may have changed or moved between them.
const ALIKE: f64 = 0.4;

/// What is judged.
pub(super) struct Evidence<'a> {
    pub binned: &'a Binned,
    /// The stated angle of each sampled view.
    pub angles: &'a [f64],
    /// The number of each sampled view, in rising order.
    pub numbers: &'a [usize],
    /// The raw column that the user gave as the centre.
    pub center: Option<f64>,
    /// Whether the rows are true sinograms. Those of a tilted axis, or of laminography, are only nearly so.
    pub is_exact: bool,
}

/// Columns and shifts are in raw pixels.
#[derive(Debug, Clone, Default)]
pub(super) struct Verdict {
    /// The centre that suits the stated angles, if one does.
    pub center: Option<f64>,
    /// The misfit of the stated angles, if they were fitted.
    pub misfit: Option<f64>,
    /// The root of the mismatch of their opposite rays, if they have any.
    pub difference: Option<f64>,
    /// The move of the centre that would make rays that agree differ as much.
    pub displacement: f64,
    pub fault: Option<Fault>,
}

impl Verdict {
    /// The misfit of the best explanation of the views, if they were fitted.
    pub fn least_misfit(&self) -> Option<f64> {
        match &self.fault {
            Some(Fault::Sense { rival } | Fault::Span { rival, .. }) => Some(rival.misfit),
            Some(Fault::Drift { share_left, .. }) => self.misfit.map(|misfit| share_left * misfit),
            _ => self.misfit,
        }
    }
}

#[derive(Debug, Clone)]
pub(super) enum Fault {
    Sense {
        rival: Comparison,
    },
    /// `span` runs from the first view to the last, in the stated sense.
    Span {
        span: f64,
        rival: Comparison,
    },
    /// Rays that are opposite by the stated angles differ by this share of what unrelated views do, and no rival explains it.
    Unmatched {
        difference: f64,
    },
    Abrupt(Abrupt),
    Drift {
        shifts: Vec<f64>,
        share_left: f64,
    },
}

/// How a rival geometry does beside the stated one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Comparison {
    pub center: f64,
    pub misfit: f64,
    /// The root of the mismatch of the stated geometry and of the rival, if that is what decided. The stated one may have none.
    pub differences: Option<(Option<f64>, f64)>,
}

/// Some angles, with both kinds of evidence.
struct Trial {
    matched: Option<Match>,
    fit: Fit,
}

struct Judge<'a> {
    evidence: &'a Evidence<'a>,
    fitter: Fitter<'a>,
    opposites: Opposites<'a>,
    turn: EvenTurn,
    /// The mismatch that even views that agree would have.
    floor: f64,
}

pub(super) fn judge(evidence: &Evidence) -> Verdict {
    let Evidence { binned, angles, numbers, .. } = *evidence;
    if angles.len() < FEWEST_VIEWS || binned.columns < FEWEST_COLUMNS {
        return Verdict::default();
    }
    let sense = sense_of(angles);
    let last = numbers[numbers.len() - 1] as f64;
    let turn = EvenTurn { progress: numbers.iter().map(|&number| sense * number as f64 / last).collect() };
    let by_time = Neighbours::new(binned, &turn.progress);
    let by_angle =
        Neighbours::new(binned, &angles.iter().map(|angle| angle.rem_euclid(TAU)).collect::<Vec<_>>());
    let neighbours = if by_angle.floor < 0.5 * by_time.floor { by_angle } else { by_time };

    let in_raw_pixels = |motion| match motion {
        Abrupt::Jitter { deviation } => Some(deviation * binned.bin)
            .filter(|&raw| raw > LEAST_MOTION)
            .map(|deviation| Abrupt::Jitter { deviation }),
        Abrupt::Jump { view, size } => Some(size * binned.bin)
            .filter(|&raw| raw > 2.0 * LEAST_MOTION)
            .map(|size| Abrupt::Jump { view, size }),
    };
    let abrupt = neighbours.motion().and_then(in_raw_pixels).map(Fault::Abrupt);
    if neighbours.floor.is_nan() || neighbours.floor > NOISIEST {
        return Verdict { fault: abrupt, ..Verdict::default() };
    }
    let judge = Judge {
        evidence,
        fitter: Fitter::new(binned),
        opposites: Opposites::new(binned),
        turn,
        floor: neighbours.floor,
    };
    let stated = judge.trial(angles, None);
    Verdict {
        center: judge.center_of(&stated).map(|center| binned.raw_column(center)),
        misfit: Some(stated.fit.misfit),
        difference: stated.matched.map(|found| found.mismatch.sqrt()),
        displacement: stated.matched.map_or(0.0, |found| found.displacement * binned.bin),
        fault: judge.fault(&stated, abrupt),
    }
}

impl Judge<'_> {
    /// The mismatch that noise and stripes would give to rays that agree.
    fn noise_of(&self, found: Match) -> f64 {
        self.floor * found.noise_gain + found.of_stripes
    }

    /// Whether opposite rays agree about as well as neighbouring views do.
    fn agrees(&self, matched: Option<Match>) -> bool {
        matched.is_some_and(|found| found.mismatch < (3.0 * self.noise_of(found) + 0.02).min(0.3))
    }

    /// Whether opposite rays differ far more than neighbouring views do.
    fn disagrees(&self, matched: Option<Match>) -> bool {
        matched.is_some_and(|found| found.mismatch > 5.0 * self.noise_of(found) + 0.05)
    }

    /// Whether both kinds of evidence speak for some angles. A few opposite rays may agree by chance.
    fn is_confirmed(&self, trial: &Trial) -> bool {
        self.agrees(trial.matched) && trial.fit.misfit.powi(2) < 3.0 * self.floor + 0.04
    }

    fn center_of(&self, trial: &Trial) -> Option<f64> {
        let by_opposites = trial.matched.filter(|_| !self.disagrees(trial.matched)).map(|found| found.center);
        by_opposites.or(self.evidence.binned.is_whole().then_some(trial.fit.center))
    }

    /// Tries some angles about their own best centre, which is `known` if their opposite rays have been matched already.
    fn trial(&self, angles: &[f64], known: Option<Match>) -> Trial {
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

    fn fault(&self, stated: &Trial, abrupt: Option<Fault>) -> Option<Fault> {
        let Evidence { binned, angles, is_exact, .. } = *self.evidence;
        let reversed = binned
            .source_detector
            .map(|_| self.trial(&angles.iter().map(|angle| -angle).collect::<Vec<_>>(), None));
        let reversed = reversed.filter(|reversed| {
            reversed.fit.beats(&stated.fit, SENSE_WINS) && !self.disagrees(reversed.matched)
        });
        let sense = reversed.as_ref().map(|reversed| Fault::Sense { rival: self.compared(reversed, None) });
        if reversed.as_ref().is_some_and(|reversed| self.is_confirmed(reversed)) {
            return sense;
        }
        let alignment = (binned.is_whole() || !self.is_confirmed(stated))
            .then(|| self.fitter.align(angles, stated.fit.center));
        let share_left = alignment.as_ref().map_or(1.0, |alignment| alignment.share_left.min(1.0));
        let best_so_far = reversed.as_ref().unwrap_or(stated);
        let span = self.other_span(stated, best_so_far, share_left * stated.fit.misfit);
        let sense = sense.filter(|_| best_so_far.fit.misfit < TOLERATED * share_left * stated.fit.misfit);

        let drift = alignment.filter(|_| is_exact && share_left < SHIFTS_WIN).and_then(|alignment| {
            let shifts: Vec<_> = alignment.shifts.iter().map(|shift| shift * binned.bin).collect();
            (root_mean_square(&shifts) > LEAST_MOTION).then_some(Fault::Drift { shifts, share_left })
        });
        let unmatched = stated
            .matched
            .filter(|found| is_exact && found.difference > UNEVEN_BEAM && self.disagrees(stated.matched));
        // Neighbouring views understate a jitter that is larger than the sample's details, and the fit does not.
        let abrupt = match (abrupt, &drift) {
            (Some(Fault::Abrupt(Abrupt::Jitter { deviation })), Some(Fault::Drift { shifts, .. })) => {
                Some(Fault::Abrupt(Abrupt::Jitter { deviation: deviation.max(root_mean_square(shifts)) }))
            }
            (abrupt, _) => abrupt,
        };
        span.or(sense)
            .or(abrupt)
            .or(drift)
            .or(unmatched.map(|found| Fault::Unmatched { difference: found.mismatch.sqrt() }))
    }

    fn compared(&self, rival: &Trial, differences: Option<(Option<f64>, f64)>) -> Comparison {
        let center = self.center_of(rival).unwrap_or(rival.fit.center);
        Comparison { center: self.evidence.binned.raw_column(center), misfit: rival.fit.misfit, differences }
    }

    /// Whether an even turn by `span` has other angles than the stated ones.
    fn differs(&self, span: f64) -> bool {
        let angles = self.evidence.angles;
        let is_far =
            |(even, stated): (f64, &f64)| (even - (stated - angles[0])).abs() > LEAST_DIFFERENCE * span;
        self.turn.angles(span).into_iter().zip(angles).any(is_far)
    }

    /// Even angles that do clearly better than the `stated` ones, than the `best` in either sense, and than a moving sample,
    /// which leaves the `misfit_if_moved`.
    fn other_span(&self, stated: &Trial, best: &Trial, misfit_if_moved: f64) -> Option<Fault> {
        let Evidence { binned, angles, .. } = *self.evidence;
        let stated_span =
            angles.iter().copied().fold(f64::MIN, f64::max) - angles.iter().copied().fold(f64::MAX, f64::min);
        let is_uneven = self.differs(stated_span);
        let is_too_inexact = !self.evidence.is_exact && !binned.is_whole();
        if is_too_inexact || self.is_confirmed(stated) && !is_uneven {
            return None;
        }
        let fits_better = |rival: &Trial, share: f64| {
            rival.fit.beats(&best.fit, share)
                && rival.fit.misfit < (0.5 + share / 2.0) * misfit_if_moved
                && !self.disagrees(rival.matched)
        };
        let center = |angles: &[f64]| self.fitter.center_of_centroid(angles);
        let by_opposites = self.turn.by_opposites(&self.opposites, center);
        if let Some(found) =
            by_opposites.filter(|found| self.agrees(Some(found.result)) && self.differs(found.span))
        {
            let rival = self.trial(&self.turn.angles(found.span), Some(found.result));
            let matches_better = match best.matched {
                Some(own) => self.disagrees(best.matched) && own.mismatch > 4.0 * found.result.mismatch,
                // The ends of a nearly symmetric sample are alike by chance, so they must agree as well as noise allows.
                None => found.result.mismatch < (1.5 * self.noise_of(found.result) + 0.005).min(0.05),
            };
            // A shorter span leaves the object more freedom, so it must lower the misfit too. So must one that only
            // closes a small gap, since the ends of a scan of nearly half a turn are nearly opposite anyway.
            let least_span = if best.matched.is_some() { stated_span } else { 1.25 * stated_span };
            let tolerated = if found.span > least_span { TOLERATED } else { ANGLES_WIN_IF_SUPPORTED };
            if matches_better && rival.fit.misfit < tolerated * best.fit.misfit.min(1.2 * misfit_if_moved) {
                let differences =
                    (stated.matched.map(|own| own.mismatch.sqrt()), found.result.mismatch.sqrt());
                return Some(Fault::Span {
                    span: found.span,
                    rival: self.compared(&rival, Some(differences)),
                });
            }
            if fits_better(&rival, if is_uneven { ANGLES_WIN_IF_SUPPORTED } else { ANGLES_WIN }) {
                return Some(Fault::Span { span: found.span, rival: self.compared(&rival, None) });
            }
        }
        let span = match binned.is_whole() {
            true => self.turn.by_fit(&self.fitter)?.span,
            false => is_uneven.then_some(stated_span)?,
        };
        // A shorter span leaves the object more freedom, which also takes up what keeps some rows from being true sinograms.
        if span < stated_span && !self.evidence.is_exact {
            return None;
        }
        let rival = self.differs(span).then(|| self.trial(&self.turn.angles(span), None))?;
        // Without opposite rays, even the views of a sample that changes fit some object. So such a span counts only against
        // a half turn whose ends are unrelated.
        let are_ends_alike = stated.matched.is_some_and(|found| found.mismatch < ALIKE);
        let lacks_opposites = span < 1.1 * PI && !self.agrees(rival.matched);
        if span < 0.9 * PI && are_ends_alike || lacks_opposites && stated_span > 1.5 * PI {
            return None;
        }
        let share = if self.disagrees(best.matched) { ANGLES_WIN_IF_SUPPORTED } else { ANGLES_WIN };
        fits_better(&rival, share).then(|| Fault::Span { span, rival: self.compared(&rival, None) })
    }
}

pub(super) fn root_mean_square(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}

/// 1 if most steps between some angles are forwards, and else -1.
pub(super) fn sense_of(angles: &[f64]) -> f64 {
    let steps = angles.windows(2).map(|pair| pair[1] - pair[0]);
    if steps.filter(|&step| step != 0.0).map(f64::signum).sum::<f64>() < 0.0 { -1.0 } else { 1.0 }
}
