//! Running all checks on one scan, in the order in which their findings explain one another.

use super::excerpt::{Excerpt, Pixels, sample_of, spread};
use super::frames::TiltVerdict;
use super::geometry::{self, Orbit, Rows};
use super::neighbours::Abrupt;
use super::overview::Overview;
use super::sinograms::Sinograms;
use super::verdict::{Fault, Verdict, root_mean_square};
use super::{Change, Check, Finding, HelixFit, SAMPLED_ROWS, SAMPLED_VIEWS, fit_of_helix, frames, levels};
use crate::rank::finite_mean;
use crate::{Beam, BeamOptions, Result, Scan};

/// A row of a cone counts as a fan if its rays climb by less than this many radians.
const MOST_CLIMB: f64 = 0.03;
/// In a cone, the rows are taken from the nearest one in this many to the plane of the orbit.
const LEVEL_SHARE: usize = 50;

/// Where no object explains the views, any centre is in doubt by at least this many raw pixels.
const DOUBT_OF_A_MISFIT: f64 = 2.0;
/// A beam whose profile has changed by less than this attenuation is steady.
const STEADY_BEAM: f32 = 0.02;
/// Views with a greater share of saturated pixels are no line integrals, so their geometry is not judged.
const MOST_SATURATED: f64 = 0.25;

/// What the user says of a scan beyond how it is opened.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Conditions {
    pub beam: BeamOptions,
    /// The raw column of the axis, if it is given.
    pub center: Option<f64>,
    /// The tilt in radians, unless it is to be found.
    pub tilt: Option<f64>,
    /// Whether that tilt is only the one of a scanner's file, so that it is searched for if it is wrong.
    pub mends_tilt: bool,
    /// Whether the shifts of the views are to be found or follow from the stage, so that motion is no fault.
    pub expects_motion: bool,
    /// Whether a one-liner changes the transmission, whose levels then say nothing.
    pub is_changed: bool,
    /// Whether the user goes on in spite of wrong values, so that the geometry is still to be judged.
    pub ignores_levels: bool,
}

/// A picture for the report.
pub(crate) struct Image {
    pub caption: String,
    /// `[row, column]`, with NaN where there is nothing to show.
    pub values: Vec<f32>,
    pub width: usize,
}

/// The findings of all checks, and the evidence for them.
#[derive(Default)]
pub(crate) struct Examination {
    /// Those that stop the work come first.
    pub findings: Vec<Finding>,
    /// Why the checks could not all be made, if they could not.
    pub failure: Option<String>,
    /// A view, a flat and a sinogram.
    pub images: Vec<Image>,
    /// The number of each sampled view, with the transmission of the air in it.
    pub air: Vec<(usize, f64)>,
    /// The number of each sampled view, with its shift across the axis in raw pixels, if the sample drifts.
    pub shifts: Vec<(usize, f64)>,
    /// The name of each thing that was measured, and its value in words.
    pub measures: Vec<(&'static str, String)>,
    /// The centre that suits a helical scan.
    pub helix: Option<HelixFit>,
    /// Whether the frames have been seen to have the tilt of the conditions.
    pub is_tilt_confirmed: bool,
    /// The raw pixels by which any centre is in doubt, since the views disagree with one another.
    center_doubt: f64,
    /// The centre that suits a geometry which fits better than the stated one.
    rival_center: Option<f64>,
}

impl Examination {
    pub(super) fn new(scan: &Scan, conditions: &Conditions) -> Self {
        let mut examination = Self { findings: scan.findings.clone(), ..Self::default() };
        // A frame that cannot be read matters only if it is reconstructed, and is then an error of its own.
        let failure = examination.check_all(scan, conditions).err();
        examination.failure = failure.map(|cause| format!("the scan could not be checked in full: {cause}"));
        if scan.follower.is_some() {
            // Until the last view has come, the views span too little to judge the geometry by.
            let is_of_geometry = |check| {
                matches!(
                    check,
                    Check::Angles | Check::RotationSense | Check::Center | Check::Tilt | Check::AxisDirection
                )
            };
            examination.findings.retain(|finding| !is_of_geometry(finding.check));
        }
        examination.findings.sort_by_key(|finding| !finding.stops);
        examination
    }

    /// The findings' messages, and why any checks were not made.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        super::messages(&self.findings).chain(self.failure.clone())
    }

    /// The uncertainty of a centre that a search has found, where the search itself states an `uncertainty`.
    pub fn honest_uncertainty(&self, center: f64, uncertainty: f64) -> f64 {
        let doubt = self.rival_center.map_or(0.0, |rival| (rival - center).abs()) + self.center_doubt;
        if doubt > 0.0 { (100.0 * (uncertainty + doubt)).ceil() / 100.0 } else { uncertainty }
    }

    /// Whether the beam drifts, and the air shows by how much.
    pub fn is_drifting(&self) -> bool {
        self.air.len() > 1 && self.findings.iter().any(|finding| finding.check == Check::BeamDrift)
    }

    /// The attenuation of the air in one view of a scan that [is drifting](Self::is_drifting).
    pub fn air_at(&self, view: usize) -> f32 {
        let next = self.air.partition_point(|&(sampled, _)| sampled < view).clamp(1, self.air.len() - 1);
        let [(first, before), (second, after)] = [self.air[next - 1], self.air[next]];
        let share = ((view as f64 - first as f64) / (second - first) as f64).clamp(0.0, 1.0);
        -(before + share * (after - before)).ln() as f32
    }

    fn check_all(&mut self, scan: &Scan, conditions: &Conditions) -> Result<()> {
        let overview = scan.overview()?;
        self.images.extend(pictures_of(&overview));
        let (raw_rows, are_fans) = rows_to_check(scan, &overview, &conditions.beam);
        let views = sample_of(scan.shape()[0], SAMPLED_VIEWS);
        self.measures.push((
            "Checked",
            format!("rows {raw_rows:?} of {} views, and {} whole views", views.len(), overview.images.len()),
        ));
        let excerpt = Excerpt::read(scan, views, Pixels::of_rows(scan, raw_rows))?;
        let (saturation, saturated_share) = levels::saturation(scan, &excerpt).unzip();
        self.findings.extend(saturation);
        let [height, width] = excerpt.pixels.shape;
        let sinograms =
            Sinograms::of_rows(&excerpt.views, &excerpt.attenuation(scan), width, &Vec::from_iter(0..height));
        if let Some(sinograms) = &sinograms {
            let caption = format!(
                "The attenuation of row {} in {} views",
                excerpt.pixels.raw_row(height / 2),
                sinograms.views.len()
            );
            self.images.push(Image {
                caption,
                values: sinograms.rows[sinograms.rows.len() / 2].clone(),
                width: sinograms.width(),
            });
        }

        let in_sinograms = |check: fn(&Scan, &Sinograms) -> Option<Finding>| check(scan, sinograms.as_ref()?);
        let wrong_values = levels::kind_of_data(scan, &excerpt)
            .or_else(|| in_sinograms(levels::unlogged_views))
            .or_else(|| levels::bright_darks(scan, &excerpt))
            .or_else(|| in_sinograms(levels::sample_in_flats));
        // Wrong values may mislead every other check.
        let wrong_values = wrong_values.filter(|_| !conditions.is_changed);
        let are_values_right = wrong_values.is_none();
        let stops = wrong_values.as_ref().is_some_and(|finding| finding.stops);
        self.findings.extend(wrong_values);
        if stops && !conditions.ignores_levels {
            return Ok(());
        }
        let Some(sinograms) = sinograms.filter(|_| saturated_share.unwrap_or(0.0) < MOST_SATURATED) else {
            return Ok(());
        };
        let is_exact = are_fans && conditions.tilt == Some(0.0) && scan.vectors.is_empty();
        let rows = Rows::new(sinograms, 1, is_exact);
        self.air = rows
            .sinograms
            .views
            .iter()
            .zip(&rows.outline.air)
            .map(|(&view, air)| (view, f64::from(-air).exp()))
            .collect();

        if conditions.beam.feed.is_some() {
            let (fit, finding) =
                fit_of_helix(scan, &conditions.beam, conditions.tilt.unwrap_or(0.0), conditions.center)?
                    .unzip();
            self.helix = fit;
            self.findings.extend(finding.flatten());
        }
        let orbit = Orbit::of(scan, &conditions.beam);
        let center = orbit
            .as_ref()
            .map(|orbit| self.check_geometry(scan, conditions, orbit, &rows, are_values_right))
            .transpose()?
            .flatten();
        if are_values_right && !self.findings.iter().any(|finding| finding.check == Check::AxisDirection) {
            // With wrong angles, nothing tells whether the other half of the turn saw what lies beyond an edge.
            self.findings.extend(rows.truncation(scan, orbit.as_ref(), center.or(self.rival_center)));
            self.findings.extend(levels::air(scan, &rows.outline).filter(|_| !conditions.is_changed));
        }
        Ok(())
    }

    /// Gives the raw column of the axis, if that is known.
    fn check_geometry(
        &mut self,
        scan: &Scan,
        conditions: &Conditions,
        orbit: &Orbit,
        rows: &Rows,
        are_values_right: bool,
    ) -> Result<Option<f64>> {
        let overview = scan.overview()?;
        let given = conditions.center.or(orbit.center_of_vectors);
        let summed = if orbit.is_laminar { summed_rows(scan, &overview)? } else { None };
        let Some(rows) = summed.as_ref().or((!orbit.is_laminar).then_some(rows)) else { return Ok(given) };
        let mut verdict = rows.judge(orbit, given);
        self.measures.extend(verdict.misfit.map(|misfit| {
            (
                "Unexplained",
                format!("{:.1}% of what changes from view to view fits no object", 100.0 * misfit),
            )
        }));
        self.measures.extend(verdict.difference.map(|difference| {
            ("Opposite rays", format!("differ by {:.1}% of what unrelated rays do", 100.0 * difference))
        }));
        if let Some(finding) = frames::axis_direction(scan, &overview, orbit, &verdict)? {
            self.findings.push(finding);
            self.center_doubt = scan.shape()[2] as f64 / 2.0;
            return Ok(given);
        }

        // The checks read the views as they were recorded. The rest of them would take known shifts for a fault.
        if !scan.shifts.is_empty() {
            self.findings.extend(super::sense::wrong_sense_of_shifted(scan, &conditions.beam));
            self.measures.push((
                "Not checked",
                "the span of the angles, the tilt and motion, since the views have shifts".into(),
            ));
            return Ok(given);
        }

        if conditions.expects_motion {
            // The contest of the rivals allows for motion. No other check of the geometry does.
            verdict.fault.take_if(|fault| !matches!(fault, Fault::Sense { .. } | Fault::Span { .. }));
            self.findings.extend(geometry::finding(scan, &verdict, orbit, &rows.sinograms.views));
            return Ok(given);
        }

        let tilt = match conditions.tilt.filter(|_| scan.vectors.is_empty()).zip(verdict.center.or(given)) {
            Some((tilt, center)) => {
                frames::tilt(scan, &overview, orbit, center, tilt, conditions.mends_tilt)?
            }
            None => TiltVerdict::Unmeasured,
        };
        self.is_tilt_confirmed = matches!(tilt, TiltVerdict::Confirmed);
        let tilt = if let TiltVerdict::Wrong(finding) = tilt { Some(finding) } else { None };
        // Frames that are mirror images about a leaning line have the right angles, and their rows are no true sinograms.
        verdict
            .fault
            .take_if(|fault| tilt.is_some() && !matches!(fault, Fault::Sense { .. } | Fault::Abrupt(_)));
        let keeps_rows = orbit.source_detector.is_none()
            && !orbit.is_laminar
            && conditions.tilt == Some(0.0)
            && tilt.is_none();
        // A pattern that moves through the beam changes the sums of the rows too.
        let shows_rise = rows.outline.shadow.is_cut == [false; 2] && rows.outline.unevenness < STEADY_BEAM;
        let rise =
            (keeps_rows && shows_rise && scan.vectors.is_empty()).then(|| frames::rise(&overview)).flatten();
        verdict.fault.take_if(|fault| {
            (rise.is_some() || !are_values_right)
                && matches!(fault, Fault::Unmatched { .. } | Fault::Unexplained { .. })
        });

        self.findings.extend(geometry::finding(scan, &verdict, orbit, &rows.sinograms.views));
        let center = conditions.center.filter(|_| rows.is_exact && tilt.is_none());
        self.findings.extend(center.and_then(|given| geometry::wrong_center(scan, &verdict, given)));
        self.findings.extend(tilt);
        self.findings.extend(rise.map(|pixels| {
            let message = format!(
                "the sample moves along the axis by {pixels:.1} pixels, which mixes neighbouring slices. Add --shifts auto"
            );
            Finding::warning(Check::Motion, message).mended_by([Change::set("shifts", "auto")])
        }));
        self.note_doubt(&verdict, &rows.sinograms.views);
        Ok(given.or(verdict.center))
    }

    /// Keeps what a verdict means for the centre, and its shifts. `views` are the numbers of the views that were judged.
    fn note_doubt(&mut self, verdict: &Verdict, views: &[usize]) {
        self.center_doubt = match &verdict.fault {
            None => 0.0,
            Some(Fault::Abrupt(Abrupt::Jitter { deviation })) => *deviation,
            Some(Fault::Abrupt(Abrupt::Jump { size, .. })) => size / 2.0,
            Some(Fault::Drift { shifts, .. }) => root_mean_square(shifts),
            Some(Fault::Sense { .. } | Fault::Span { .. } | Fault::Unmatched { .. }) => verdict.displacement,
            Some(Fault::Unexplained { .. } | Fault::Still) => verdict.displacement.max(DOUBT_OF_A_MISFIT),
        };
        match &verdict.fault {
            Some(Fault::Sense { rival } | Fault::Span { rival, .. }) => {
                self.rival_center = Some(rival.center)
            }
            Some(Fault::Drift { shifts, .. }) => {
                self.shifts = views.iter().copied().zip(shifts.iter().copied()).collect()
            }
            _ => {}
        }
    }
}

/// Some raw rows that hold the sample, and whether each is a plane of rays across the axis.
pub(super) fn rows_to_check(scan: &Scan, overview: &Overview, beam: &BeamOptions) -> (Vec<usize>, bool) {
    let mut rows = overview.raw_rows_with_sample();
    let is_upright = beam.lamino == 0.0 && beam.slants == [0.0; 2] && !beam.is_yawed();
    if beam.shape() == Beam::Parallel {
        return (spread(&rows, SAMPLED_ROWS), is_upright);
    }
    // The rows of a fan are often those of a cone, so they are chosen alike.
    let height = scan.shape()[1];
    let level = beam.center_row.unwrap_or((height - 1) as f64 / 2.0);
    let distance = |row: &usize| (*row as f64 - level).abs();
    rows.sort_by(|one, other| distance(one).total_cmp(&distance(other)));
    rows.truncate(SAMPLED_ROWS.max(height / LEVEL_SHARE));
    let climb =
        beam.fan().map_or(0.0, |[_, source_detector]| distance(&rows[rows.len() - 1]) / source_detector);
    rows.sort_unstable();
    (spread(&rows, SAMPLED_ROWS), is_upright && climb < MOST_CLIMB)
}

/// In laminography no row is a sinogram, but the sum of all rows is one, while the sample stays between the top and the bottom.
fn summed_rows(scan: &Scan, overview: &Overview) -> Result<Option<Rows>> {
    let pixels = overview.excerpt.pixels.clone();
    let [height, width] = pixels.shape;
    let with_sample = &overview.rows_with_sample;
    if with_sample[0] == 0 || with_sample[with_sample.len() - 1] == height - 1 {
        return Ok(None);
    }
    let excerpt = Excerpt::read(scan, sample_of(scan.shape()[0], SAMPLED_VIEWS / 2), pixels)?;
    let images = excerpt.attenuation(scan);
    let mean = |view: usize, column: usize| {
        finite_mean(&images[view].iter().skip(column).step_by(width).copied().collect::<Vec<_>>())
    };
    let sinograms =
        Sinograms::new(&excerpt.views, 1, |_, view| (0..width).map(|column| mean(view, column)).collect());
    Ok(sinograms.map(|sinograms| Rows::new(sinograms, excerpt.pixels.bin[1], false)))
}

/// The first view and the first flat of an overview.
fn pictures_of(Overview { excerpt, .. }: &Overview) -> Vec<Image> {
    let image = |caption: &str, values: &Vec<f32>| Image {
        caption: caption.into(),
        values: values.clone(),
        width: excerpt.pixels.shape[1],
    };
    let flat = excerpt.flats.iter().find(|flat| !flat.is_empty());
    [
        Some(image("The first view, as it is stored", &excerpt.values[0])),
        flat.map(|flat| image("The flat", flat)),
    ]
    .into_iter()
    .flatten()
    .collect()
}
