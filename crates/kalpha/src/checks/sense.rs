//! The sense of rotation that the views show, for a scan whose file cannot be trusted to state it.

use super::examination::rows_to_check;
use super::excerpt::{Excerpt, Pixels, sample_of};
use super::geometry::{Orbit, Rows};
use super::sinograms::Sinograms;
use super::verdict::{Evidence, judge_of};
use super::{Check, Finding, SAMPLED_VIEWS, advice};
use crate::{BeamOptions, Scan};

/// The other sense is taken if it leaves less than this share of the misfit. Nothing but a guess speaks for the stated one.
const OTHER_SENSE_WINS: f64 = 0.95;
/// Angles that the user has given are contradicted only if the other sense leaves less than this share.
const OTHER_SENSE_WINS_CLEARLY: f64 = 0.6;

pub(crate) struct Sense {
    /// The finding that the sample turns against its angles, if it does.
    pub reversal: Option<Finding>,
    /// Whether the other sense fits so much better that no stated one can be right.
    is_clearly_reversed: bool,
    /// What was measured, in words.
    pub evidence: String,
    /// Whether either sense fits better than the other.
    pub is_shown: bool,
    /// The raw column of the axis, roughly.
    pub center: f64,
}

/// It is nothing if the views cannot be read, or are too few. The `beam` must be a fan or a cone.
pub(crate) fn sense_in_views(scan: &Scan, beam: &BeamOptions) -> Option<Sense> {
    let (raw_rows, are_fans) = rows_to_check(scan, &*scan.overview().ok()?, beam);
    let rows = Rows::new(moved_back(scan, &raw_rows)?, 1, are_fans);
    let [stated, other] = rows.weigh(&Orbit::of(scan, beam)?, None, |evidence: &Evidence| {
        let (judge, _) = judge_of(evidence)?;
        let reversed: Vec<_> = evidence.angles.iter().map(|angle| -angle).collect();
        Some([evidence.angles, &reversed].map(|angles| judge.compared(&judge.trial(angles, None), None)))
    })?;
    let is_reversed = other.misfit < OTHER_SENSE_WINS * stated.misfit;
    let [taken, rejected] = if is_reversed { [other, stated] } else { [stated, other] };
    let evidence = format!(
        "{:.1}% of the change from view to view is unexplained, against {:.1}% the other way round",
        100.0 * taken.misfit,
        100.0 * rejected.misfit
    );
    let message = format!(
        "the sample turns the other way than is usual for this scanner, so the angles were negated. Then {evidence}"
    );
    Some(Sense {
        reversal: is_reversed.then(|| Finding::warning(Check::RotationSense, message)),
        is_clearly_reversed: other.misfit < OTHER_SENSE_WINS_CLEARLY * stated.misfit,
        is_shown: taken.misfit < OTHER_SENSE_WINS * rejected.misfit,
        center: taken.center,
        evidence,
    })
}

/// Stops a fan or a cone that turns against its angles, once its views have been moved back by their shifts.
pub(super) fn wrong_sense_of_shifted(scan: &Scan, beam: &BeamOptions) -> Option<Finding> {
    let is_judged = beam.fan().is_some() && beam.lamino == 0.0 && scan.vectors.is_empty();
    let sense = is_judged.then(|| sense_in_views(scan, beam))?.filter(|sense| sense.is_clearly_reversed)?;
    let message = format!(
        "the sample turns the other way than the angles say: with negated angles, {}. Edges would be doubled. {}",
        sense.evidence,
        advice::other_sense(&scan.stated)
    );
    Some(Finding::stop(Check::RotationSense, message).mended_by([advice::change_of_sense(&scan.stated)]))
}

/// The sinograms of some rows, which are in order, once the views have been moved back by any shifts.
fn moved_back(scan: &Scan, raw_rows: &[usize]) -> Option<Sinograms> {
    let [all_views, height, width] = scan.shape();
    let views = sample_of(all_views, SAMPLED_VIEWS);
    let shifts: Vec<_> =
        views.iter().map(|&view| scan.shifts.get(view).copied().unwrap_or_default()).collect();
    // The two pixels beside a place on a line of some length, and the share of the second.
    let beside = |place: f64, length: usize| {
        let place = place.clamp(0.0, (length - 1) as f64);
        ([place.floor() as usize, place.ceil() as usize], place.fract() as f32)
    };
    let source_rows = |row: usize, view: usize| beside(raw_rows[row] as f64 + shifts[view][0], height);
    let pairs = (0..raw_rows.len()).flat_map(|row| (0..views.len()).map(move |view| (row, view)));
    let mut needed: Vec<_> = pairs.flat_map(|(row, view)| source_rows(row, view).0).collect();
    needed.sort_unstable();
    needed.dedup();
    let images =
        Excerpt::read(scan, views.clone(), Pixels::of_rows(scan, needed.clone())).ok()?.attenuation(scan);
    Sinograms::new(&views, raw_rows.len(), |row, view| {
        let (rows, lower) = source_rows(row, view);
        let lines = rows.map(|row| &images[view][needed.partition_point(|&other| other < row) * width..]);
        let pixel = |column: usize| {
            let ([left, right], later) = beside(column as f64 + shifts[view][1], width);
            let [above, below] = lines.map(|line| line[left] + later * (line[right] - line[left]));
            above + lower * (below - above)
        };
        (0..width).map(pixel).collect()
    })
}
