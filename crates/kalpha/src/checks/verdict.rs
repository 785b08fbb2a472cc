//! Judging the stated angles against their rivals: the other sense of rotation, another span, and a sample that moves.
//!
//! A rival wins only if it does clearly better, since noise and beam hardening keep even the right geometry from fitting.

use std::f64::consts::TAU;

use super::binned::Binned;
use super::fit::Fitter;
use super::judge::{Judge, TOLERATED, Trial};
use super::neighbours::{Abrupt, Neighbours};
use super::opposites::Opposites;
use super::rivals::EvenTurn;
use super::spans::Contest;
use super::stillness::is_still;

/// Fewer views, or fewer binned columns, are not judged.
const FEWEST_VIEWS: usize = 10;
const FEWEST_COLUMNS: usize = 24;
/// Above this floor of the mismatch, neighbouring views are too unlike for any rival to be weighed.
const NOISIEST: f64 = 0.6;
/// The other sense wins below this share of the stated sense's misfit. Both leave the object the same freedom.
const SENSE_WINS: f64 = 0.85;
/// Shifts of the views are motion if they leave less than this share of the misfit.
const SHIFTS_WIN: f64 = 0.45;
/// Motion of fewer raw pixels than this, as a root mean square, is not reported.
const LEAST_MOTION: f64 = 0.7;
/// No sound scan of a whole sample has this misfit, if what is unexplained is also this share of its greatest attenuation.
const WORST_MISFIT: f64 = 0.3;
const LEAST_UNEXPLAINED: f64 = 0.015;
/// Motion is no explanation if its shifts leave more than this misfit.
const WORST_MISFIT_IF_MOVED: f64 = 0.15;

/// The beam may have changed its profile by this attenuation without that being seen.
const UNSEEN_UNEVENNESS: f64 = 0.02;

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
    /// By how much the beam seems to have changed its profile since the flats, as an attenuation.
    pub unevenness: f64,
}

impl Evidence<'_> {
    /// The attenuation by which rays may differ because of the beam alone.
    fn uneven_beam(&self) -> f64 {
        UNSEEN_UNEVENNESS + self.unevenness
    }
}

/// Columns and shifts are in raw pixels.
#[derive(Debug, Clone, Default)]
pub(super) struct Verdict {
    /// The centre that suits the stated angles, if one does.
    pub center: Option<f64>,
    /// Whether both the opposite rays and the fit speak for the stated angles about that centre.
    pub is_confirmed: bool,
    /// The misfit of the stated angles, if they were fitted.
    pub misfit: Option<f64>,
    /// The root of the mismatch of their opposite rays, if they have any.
    pub difference: Option<f64>,
    /// The move of the centre that would make rays that agree differ as much.
    pub displacement: f64,
    /// The width of the columns that were judged.
    pub bin: f64,
    pub fault: Option<Fault>,
}

impl Verdict {
    /// The misfit of the best explanation of the views, if they were fitted.
    pub fn least_misfit(&self) -> Option<f64> {
        match &self.fault {
            Some(Fault::Sense { rival } | Fault::Span { rival, .. }) => Some(rival.misfit),
            Some(Fault::Drift { share_left, .. }) => self.misfit.map(|misfit| share_left * misfit),
            Some(Fault::Unexplained { misfit, misfit_if_moved })
                if *misfit_if_moved < SHIFTS_WIN * misfit =>
            {
                Some(*misfit_if_moved)
            }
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
    /// No object explains this share of what changes from view to view, and no rival does better.
    Unexplained {
        misfit: f64,
        misfit_if_moved: f64,
    },
    /// The views do not change, though the sample is not symmetric.
    Still,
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

/// The judge of some evidence, and what neighbouring views show. There is none for too few views or columns.
pub(super) fn judge_of<'a>(evidence: &'a Evidence) -> Option<(Judge<'a>, Neighbours)> {
    let Evidence { binned, angles, numbers, .. } = *evidence;
    if angles.len() < FEWEST_VIEWS || binned.columns < FEWEST_COLUMNS {
        return None;
    }
    let sense = sense_of(angles);
    let last = numbers[numbers.len() - 1] as f64;
    let turn = EvenTurn { progress: numbers.iter().map(|&number| sense * number as f64 / last).collect() };
    let by_time = Neighbours::new(binned, &turn.progress);
    let by_angle =
        Neighbours::new(binned, &angles.iter().map(|angle| angle.rem_euclid(TAU)).collect::<Vec<_>>());
    let neighbours = if by_angle.floor < 0.5 * by_time.floor { by_angle } else { by_time };
    let judge = Judge {
        evidence,
        fitter: Fitter::new(binned),
        opposites: Opposites::new(binned),
        turn,
        floor: neighbours.floor,
    };
    Some((judge, neighbours))
}

pub(super) fn judge(evidence: &Evidence) -> Verdict {
    let Evidence { binned, angles, .. } = *evidence;
    let Some((judge, neighbours)) = judge_of(evidence) else { return Verdict::default() };
    let in_raw_pixels = |motion| match motion {
        Abrupt::Jitter { deviation } => Some(deviation * binned.bin)
            .filter(|&raw| raw > LEAST_MOTION)
            .map(|deviation| Abrupt::Jitter { deviation }),
        Abrupt::Jump { view, size } => Some(size * binned.bin)
            .filter(|&raw| raw > 2.0 * LEAST_MOTION)
            .map(|size| Abrupt::Jump { view, size }),
    };
    let abrupt = neighbours.motion().and_then(in_raw_pixels).map(Fault::Abrupt);
    // The few rays that overlap near an edge are too few to judge by.
    if evidence.center.is_some_and(|raw| binned.is_near_cut_edge(binned.column_of_raw(raw))) {
        return Verdict { fault: abrupt, ..Verdict::default() };
    }
    // The ends of half a turn may also agree about a column that only mirrors air onto air, so a given centre is tried first.
    let near_given = evidence.center.and_then(|raw| judge.opposites.near(angles, binned.column_of_raw(raw)));
    let stated = judge.trial(angles, near_given.filter(|&found| judge.agrees(Some(found))));
    if neighbours.floor.is_nan() || neighbours.floor > NOISIEST {
        let still = || is_still(binned, evidence.uneven_beam()).then_some(Fault::Still);
        let fault = unexplained(&judge, &stated).or(abrupt).or_else(still);
        return Verdict { fault, ..Verdict::default() };
    }
    Verdict {
        center: judge.center_of(&stated).map(|center| binned.raw_column(center)),
        is_confirmed: judge.is_confirmed(&stated),
        misfit: Some(stated.fit.misfit),
        difference: stated.matched.map(|found| found.mismatch.sqrt()),
        displacement: stated.matched.map_or(0.0, |found| found.displacement * binned.bin),
        bin: binned.bin,
        fault: best_explanation(&judge, &stated, abrupt),
    }
}

/// The fault that explains best why the views do not suit the stated angles, if they do not.
fn best_explanation(judge: &Judge, stated: &Trial, abrupt: Option<Fault>) -> Option<Fault> {
    let Evidence { binned, angles, is_exact, .. } = *judge.evidence;
    let reversed = better_if_reversed(judge, stated);
    let sense = reversed.as_ref().map(|reversed| Fault::Sense { rival: judge.compared(reversed, None) });
    if reversed.as_ref().is_some_and(|reversed| judge.is_confirmed(reversed)) {
        return sense;
    }

    let alignment = (binned.is_whole() || !judge.is_confirmed(stated))
        .then(|| judge.fitter.align(angles, stated.fit.center));
    let share_left = alignment.as_ref().map_or(1.0, |alignment| alignment.share_left.min(1.0));
    let misfit_if_moved = share_left * stated.fit.misfit;
    let drift = alignment.filter(|_| is_exact && share_left < SHIFTS_WIN).and_then(|alignment| {
        let shifts: Vec<_> = alignment.shifts.iter().map(|shift| shift * binned.bin).collect();
        (root_mean_square(&shifts) > LEAST_MOTION).then_some(Fault::Drift { shifts, share_left })
    });

    let best = reversed.as_ref().unwrap_or(stated);
    Contest { judge, stated, best, misfit_if_moved }
        .winner()
        .or(sense.filter(|_| best.fit.misfit < TOLERATED * misfit_if_moved))
        .or_else(|| unexplained(judge, stated))
        .or(motion(abrupt, drift))
        .or_else(|| unmatched(judge, stated))
}

/// The trial of the other sense of rotation, if that does clearly better. In parallel beam both do equally well.
fn better_if_reversed(judge: &Judge, stated: &Trial) -> Option<Trial> {
    judge.evidence.binned.source_detector?;
    let reversed = judge.trial(&judge.evidence.angles.iter().map(|angle| -angle).collect::<Vec<_>>(), None);
    (reversed.fit.beats(&stated.fit, SENSE_WINS) && !judge.disagrees(reversed.matched)).then_some(reversed)
}

/// One fault for the motion that neighbouring views show, and that which the fit shows.
fn motion(abrupt: Option<Fault>, drift: Option<Fault>) -> Option<Fault> {
    match (abrupt, drift) {
        // Neighbouring views understate a jitter that is larger than the sample's details, and the fit does not.
        (Some(Fault::Abrupt(Abrupt::Jitter { deviation })), Some(Fault::Drift { shifts, .. })) => {
            Some(Fault::Abrupt(Abrupt::Jitter { deviation: deviation.max(root_mean_square(&shifts)) }))
        }
        (abrupt, drift) => abrupt.or(drift),
    }
}

fn unmatched(judge: &Judge, stated: &Trial) -> Option<Fault> {
    let Evidence { binned, center, is_exact, .. } = *judge.evidence;
    // The axis of a wide scan may be so near the edge that the true match was not tried.
    let may_overlap_little = center.is_none() && binned.is_cut[0] != binned.is_cut[1];
    let found = stated.matched.filter(|_| is_exact && !may_overlap_little)?;
    (found.difference > judge.evidence.uneven_beam() && judge.disagrees(Some(found)))
        .then(|| Fault::Unmatched { difference: found.mismatch.sqrt() })
}

fn unexplained(judge: &Judge, stated: &Trial) -> Option<Fault> {
    let Evidence { binned, angles, is_exact, .. } = *judge.evidence;
    let misfit = stated.fit.misfit;
    let least = (LEAST_UNEXPLAINED * binned.height()).max(binned.noise()).max(judge.evidence.uneven_beam());
    let is_over = |misfit: f64, most: f64| misfit > most && misfit * judge.fitter.change() > least;
    if !(is_exact && binned.is_whole() && is_over(misfit, WORST_MISFIT)) {
        return None;
    }
    let misfit_if_moved = misfit * judge.fitter.align(angles, stated.fit.center).share_left;
    is_over(misfit_if_moved, WORST_MISFIT_IF_MOVED).then_some(Fault::Unexplained { misfit, misfit_if_moved })
}

pub(super) fn root_mean_square(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}

/// 1 if most steps between some angles are forwards, and else -1.
pub(super) fn sense_of(angles: &[f64]) -> f64 {
    let steps = angles.windows(2).map(|pair| pair[1] - pair[0]);
    if steps.filter(|&step| step != 0.0).map(f64::signum).sum::<f64>() < 0.0 { -1.0 } else { 1.0 }
}
