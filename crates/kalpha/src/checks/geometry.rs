//! The checks of a scan's geometry in its sinograms, and the words for what they find.

use std::f64::consts::{PI, TAU};

use super::advice::{self, AngleAdvice};
use super::binned::Binned;
use super::neighbours::Abrupt;
use super::outline::{CUT_ROWS, Outline};
use super::sinograms::Sinograms;
use super::verdict::{Comparison, Evidence, Fault, Verdict, judge, root_mean_square};
use super::{Change, Check, Finding};
use crate::rank::finite_quantile;
use crate::{BeamOptions, Geometry, Scan};

/// A given centre is wrong if it is this many raw pixels from the measured one, and this share of a column that was judged.
pub(super) const WRONG_CENTER: f64 = 1.5;
const WRONG_CENTER_IN_BINS: f64 = 0.75;

/// The circle on which a scan's views are said to be.
pub(super) struct Orbit {
    pub angles: Vec<f64>,
    /// The distance from the source to the detector in raw pixels, in a fan or a cone.
    pub source_detector: Option<f64>,
    pub is_laminar: bool,
    /// The raw column of the axis, if vectors state it.
    pub center_of_vectors: Option<f64>,
}

impl Orbit {
    /// It is nothing for a helix, or for vectors that are on no circle.
    pub fn of(scan: &Scan, beam: &BeamOptions) -> Option<Self> {
        if beam.feed.is_some() {
            return None;
        }
        if scan.vectors.is_empty() {
            let source_detector = beam.fan().map(|[_, source_detector]| source_detector);
            return Some(Self {
                angles: scan.angles().to_vec(),
                source_detector,
                is_laminar: beam.lamino != 0.0,
                center_of_vectors: None,
            });
        }
        let [_, rows, columns] = scan.shape();
        let circle = beam.geometry_of_vectors(&scan.vectors, [rows, columns]).ok()?.orbit()?;
        let mut angles = circle.angles().to_vec();
        for view in 1..angles.len() {
            angles[view] = angles[view - 1] + (angles[view] - angles[view - 1] + PI).rem_euclid(TAU) - PI;
        }
        Some(Self {
            angles,
            source_detector: circle.distances().map(|[source_axis, _]| source_axis / circle.pixel_at_axis()),
            is_laminar: circle.is_laminar(),
            center_of_vectors: Some(circle.axis_column()),
        })
    }
}

/// Some sinograms, with where the sample is in them.
pub(super) struct Rows {
    pub sinograms: Sinograms,
    pub outline: Outline,
    /// The raw pixels in one of their columns.
    bin: f64,
    /// Whether they are true sinograms. Those of a tilted axis, or of laminography, are only nearly so.
    pub is_exact: bool,
}

impl Rows {
    pub fn new(sinograms: Sinograms, bin: usize, is_exact: bool) -> Self {
        Self { outline: Outline::new(&sinograms), sinograms, bin: bin as f64, is_exact }
    }

    /// Judges an orbit. `center` is the raw column that the user gave.
    pub fn judge(&self, orbit: &Orbit, center: Option<f64>) -> Verdict {
        self.weigh(orbit, center, judge)
    }

    /// What `conclude` makes of the evidence of these rows for an orbit.
    pub fn weigh<T>(&self, orbit: &Orbit, center: Option<f64>, conclude: impl FnOnce(&Evidence) -> T) -> T {
        let first_raw = (self.sinograms.columns.start as f64 + 0.5) * self.bin - 0.5;
        let binned = Binned::new(
            &self.sinograms.rows,
            &self.outline.shadow,
            self.sinograms.width(),
            [first_raw, self.bin],
            orbit.source_detector,
        );
        let numbers = &self.sinograms.views;
        let angles: Vec<_> = numbers.iter().map(|&view| orbit.angles[view]).collect();
        let unevenness = self.outline.unevenness.into();
        conclude(&Evidence {
            binned: &binned,
            angles: &angles,
            numbers,
            center,
            is_exact: self.is_exact,
            unevenness,
        })
    }

    /// Warns if the sample reaches an edge beyond which no view measures it. `center` is the axis's raw column, if it is known.
    pub fn truncation(&self, scan: &Scan, orbit: Option<&Orbit>, center: Option<f64>) -> Option<Finding> {
        let mut is_cut = self.outline.cut_shares.map(|share| share >= CUT_ROWS);
        if let Some(orbit) = orbit.filter(|orbit| !orbit.is_laminar) {
            // Without a centre, the axis is taken to be near the only edge that the sample reaches.
            let last_column = (scan.shape()[2] - 1) as f64;
            let center =
                center.unwrap_or(last_column * (0.5 + 0.25 * (f64::from(is_cut[1]) - f64::from(is_cut[0]))));
            let are_halves_joined =
                Geometry::parallel(&orbit.angles, [1, scan.shape()[2]]).center(center).overlap().is_some();
            is_cut[usize::from(2.0 * center > last_column)] &= !are_halves_joined;
        }
        let edges = match is_cut {
            [false, false] => return None,
            [true, false] => "first column",
            [false, true] => "last column",
            [true, true] => "first and last columns",
        };
        let darkest =
            (0..2).filter(|&side| is_cut[side]).map(|side| self.outline.edges[side]).fold(f32::MIN, f32::max);
        let attenuation = darkest - finite_quantile(&self.outline.air, 0.5);
        let message = format!(
            "the sample is wider than the view: it reaches the detector's {edges}, with an attenuation of {attenuation:.2}. Some rays \
             through it were not measured, so values are not quantitative, and are worst at the rim. No flag mends that, but a full \
             turn with the axis near one edge sees twice as far"
        );
        Some(Finding::warning(Check::Truncated, message))
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// What was measured of the stated geometry and of its rival.
fn compared(verdict: &Verdict, rival: &Comparison) -> String {
    match rival.differences {
        Some((Some(stated), own)) => {
            format!("opposite rays then differ by {}, against {}", percent(own), percent(stated))
        }
        Some((None, own)) => format!("opposite rays are then found, and differ by only {}", percent(own)),
        None => format!(
            "{} of the change from view to view is then unexplained, against {}",
            percent(rival.misfit),
            percent(verdict.misfit.unwrap_or(1.0))
        ),
    }
}

/// Warns if the views of a sound scan clearly have another centre than the `given` one.
pub(super) fn wrong_center(scan: &Scan, verdict: &Verdict, given: f64) -> Option<Finding> {
    let found = verdict.center.filter(|_| verdict.is_confirmed && verdict.fault.is_none())?;
    let allowed = WRONG_CENTER.max(WRONG_CENTER_IN_BINS * verdict.bin) + 2.0 * verdict.displacement;
    ((found - given).abs() > allowed).then(|| {
        let [found, given] = [found, given].map(|raw| (100.0 * (raw + scan.first_column as f64)).round() / 100.0);
        let message = format!(
            "opposite rays agree about a centre near {found:.0}, and not about the given {given}, so edges become arcs or are doubled. \
             Leave out --center to have it found"
        );
        Finding::warning(Check::Center, message).mended_by([Change::Unset { key: "center" }])
    })
}

/// The finding for the fault of a verdict. `views` are the numbers of the views that were judged.
pub(super) fn finding(scan: &Scan, verdict: &Verdict, orbit: &Orbit, views: &[usize]) -> Option<Finding> {
    let has_vectors = orbit.center_of_vectors.is_some();
    let or_vectors = |remedy: String| if has_vectors { "Check --vectors".into() } else { remedy };
    let motion = |what: String| {
        let message = format!("{what}, which blurs the slices or doubles their edges. Add --shifts auto");
        // Vectors may state that very motion.
        (!has_vectors)
            .then(|| Finding::warning(Check::Motion, message).mended_by([Change::set("shifts", "auto")]))
    };
    match verdict.fault.as_ref()? {
        Fault::Sense { rival } => {
            let remedy = or_vectors(advice::other_sense(&scan.stated).into());
            let message = format!(
                "the sample turns the other way than the angles say: {}. Edges would be doubled. {remedy}",
                compared(verdict, rival)
            );
            Some(
                Finding::stop(Check::RotationSense, message)
                    .mended_by((!has_vectors).then(|| advice::change_of_sense(&scan.stated))),
            )
        }
        Fault::Span { span, rival } => {
            let AngleAdvice { turn, remedy, changes } =
                advice::other_angles(&scan.stated, &orbit.angles, *span);
            let [least, most] = [f64::min, f64::max]
                .map(|pick| orbit.angles.iter().copied().fold(orbit.angles[0], pick).to_degrees());
            let message = format!(
                "the views fit an even turn of {turn} clearly better than their angles, which run from {least:.1} to {most:.1} degrees: {}. \
                 The slices would be distorted. {}",
                compared(verdict, rival),
                or_vectors(remedy)
            );
            Some(
                Finding::stop(Check::Angles, message).mended_by(changes.into_iter().filter(|_| !has_vectors)),
            )
        }
        Fault::Unmatched { difference } => {
            let message = format!(
                "opposite rays differ by {} about their best centre, where unrelated rays differ by about 100%. So the angles are wrong, \
                 or the sample changed, and slices may be distorted. Check --angles, and --beam with its distances",
                percent(*difference)
            );
            Some(Finding::warning(Check::Angles, message))
        }
        Fault::Unexplained { misfit, .. } => {
            let message = format!(
                "at these angles, no object explains {} of the change from view to view, so the slices are distorted. The views may be in \
                 another order than their angles, as in an interlaced scan, or the sample changed. Check --angles",
                percent(*misfit)
            );
            Some(Finding::warning(Check::Angles, message))
        }
        Fault::Still => {
            let message = "all views are alike, though the sample is not symmetric about any axis. So the stage seems not to have turned, \
                           and the slices show only rings. Scan again";
            Some(Finding::warning(Check::Angles, message.into()))
        }
        Fault::Abrupt(Abrupt::Jitter { deviation }) => {
            motion(format!("the views jitter across the axis by {deviation:.1} pixels"))
        }
        Fault::Abrupt(Abrupt::Jump { view, size }) => motion(format!(
            "the sample jumps across the axis by about {size:.0} pixels near view {}",
            views[*view]
        )),
        Fault::Drift { shifts, share_left } => motion(format!(
            "the sample moves across the axis: shifts of {:.1} pixels, as a root mean square, explain {:.0}% of how the views contradict one another",
            root_mean_square(shifts),
            100.0 * (1.0 - share_left)
        )),
    }
}
