//! The checks of a scan's geometry in its sinograms, and the words for what they find.

use std::f64::consts::{PI, TAU};

use super::binned::Binned;
use super::neighbours::Abrupt;
use super::outline::Outline;
use super::sinograms::Sinograms;
use super::verdict::{Comparison, Evidence, Fault, Verdict, judge, root_mean_square};
use super::{Check, Finding};
use crate::rank::finite_quantile;
use crate::{BeamOptions, Geometry, Scan};

/// A span that is within this share of half a turn or a whole one is taken to be that.
const NEARLY: f64 = 0.025;
/// The sample is called wider than the view if it reaches an edge in this share of the rows that were checked.
const CUT_ROWS: f64 = 0.4;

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
    /// It is nothing for vectors that are on no circle.
    pub fn of(scan: &Scan, beam: &BeamOptions) -> Option<Self> {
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
    is_exact: bool,
}

impl Rows {
    pub fn new(sinograms: Sinograms, bin: usize, is_exact: bool) -> Self {
        Self { outline: Outline::new(&sinograms), sinograms, bin: bin as f64, is_exact }
    }

    /// Judges an orbit. `center` is the raw column that the user gave.
    pub fn judge(&self, orbit: &Orbit, center: Option<f64>) -> Verdict {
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
        judge(&Evidence { binned: &binned, angles: &angles, numbers, center, is_exact: self.is_exact })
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
            "the misfit is then {}, against {}",
            percent(rival.misfit),
            percent(verdict.misfit.unwrap_or(1.0))
        ),
    }
}

/// The words for even angles that have `span` radians from the first view to the last, and the flag that gives them.
fn other_angles(orbit: &Orbit, span: f64) -> [String; 2] {
    let first = (1e3 * orbit.angles[0].to_degrees()).round() / 1e3 + 0.0;
    let sign = super::verdict::sense_of(&orbit.angles);
    let degrees = span.to_degrees();
    let step = degrees / orbit.angles.len() as f64;
    match [180.0, 360.0].into_iter().find(|usual| (degrees + step / 2.0 - usual).abs() < NEARLY * usual + step / 2.0) {
        Some(usual) => {
            let last = (1e3 * (first + sign * usual)).round() / 1e3;
            [format!("{usual} degrees"), format!("Give --angles {first}:{last}, with :inclusive if the last view is at {last}")]
        }
        None if degrees < 180.0 => {
            ["less than 180 degrees".into(), "The scan may have been stopped, or still be running, unless the sample changed greatly. Give its true angles with --angles START:STOP:STEP".into()]
        }
        None => [format!("about {degrees:.0} degrees"), format!("Give the true ones with --angles, which are near {first}:{:.0}:inclusive", first + sign * degrees)],
    }
}

/// The finding for the fault of a verdict. `views` are the numbers of the views that were judged.
pub(super) fn finding(verdict: &Verdict, orbit: &Orbit, views: &[usize]) -> Option<Finding> {
    let has_vectors = orbit.center_of_vectors.is_some();
    let or_vectors = |remedy: String| if has_vectors { "Check --vectors".into() } else { remedy };
    let motion = |what: String| {
        let message = format!(
            "{what}, which blurs the slices or doubles their edges. If the sample's path is known, give it with --vectors"
        );
        // Vectors may state that very motion.
        (!has_vectors).then(|| Finding::warning(Check::Motion, message))
    };
    match verdict.fault.as_ref()? {
        Fault::Sense { rival } => {
            let remedy = or_vectors("Add --reverse, or leave it out if it is given".into());
            let message = format!(
                "the sample turns the other way than the angles say: {}. Edges would be doubled. {remedy}",
                compared(verdict, rival)
            );
            Some(Finding::stop(Check::RotationSense, message))
        }
        Fault::Span { span, rival } => {
            let [turn, remedy] = other_angles(orbit, *span);
            let [least, most] = [f64::min, f64::max]
                .map(|pick| orbit.angles.iter().copied().fold(orbit.angles[0], pick).to_degrees());
            let message = format!(
                "the views fit an even turn of {turn} clearly better than their angles, which run from {least:.1} to {most:.1} degrees: {}. \
                 The slices would be distorted. {}",
                compared(verdict, rival),
                or_vectors(remedy)
            );
            Some(Finding::stop(Check::Angles, message))
        }
        Fault::Unmatched { difference } => {
            let message = format!(
                "rays that are opposite by the angles differ by {} of what unrelated rays do, about any centre. So the scan covers less than \
                 its angles say, or the sample changed, and slices may be distorted. Check --angles, and --beam with its distances",
                percent(*difference)
            );
            Some(Finding::warning(Check::Angles, message))
        }
        Fault::Abrupt(Abrupt::Jitter { deviation }) => {
            motion(format!("the views jitter across the axis by {deviation:.1} pixels"))
        }
        Fault::Abrupt(Abrupt::Jump { view, size }) => motion(format!(
            "the sample jumps across the axis by about {size:.0} pixels near view {}",
            views[*view]
        )),
        Fault::Drift { shifts, share_left } => motion(format!(
            "the sample moves across the axis: shifts of {:.1} pixels, as a root mean square, take away {:.0}% of the misfit",
            root_mean_square(shifts),
            100.0 * (1.0 - share_left)
        )),
    }
}
