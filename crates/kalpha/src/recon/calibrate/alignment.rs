//! The shifts that projection matching has found: as a record keeps them, and as the caller is told of them.

use std::fmt::Write;
use std::ops::ControlFlow;

use kalpha_io::PartialFile;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Calibration;
use super::matching::{Matched, Purpose, match_projections};
use crate::align::Interruption;
use crate::error::{Result, error};
use crate::recon::ReconOptions;
use crate::recon::setup::Setup;
use crate::stream::{Watcher, tell};
use crate::{AngleUnit, Device, Finding, Output, Progress, Scan};

/// Shifts whose standard deviation is above this many raw pixels are warned of.
const MOST_DOUBT: f64 = 0.5;
/// Whole views that still differ from their projections by this share do not fit their geometry, or are mostly noise.
const WORST_MISFIT: f64 = 0.25;
const DIRECTIONS: [&str; 2] = ["along", "across"];

/// How the views of a scan have moved. Each pair is of rows and columns, in raw pixels.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Alignment {
    /// How far the image of each view lies from where it should, as [`ScanOptions::shifts`](crate::ScanOptions::shifts) takes
    /// it. Shifts that were known are included. A view that is left out has zeros.
    pub shifts: Vec<[f64; 2]>,
    /// The root mean square of the shifts of the views that are used.
    pub rms: [f64; 2],
    /// The standard deviation of one view's shift, as far as noise causes it. There is none where the views cannot show a shift.
    pub uncertainty: [Option<f64>; 2],
    /// Whether the search has found any shifts. A sound scan has none.
    pub has_moved: bool,
    /// The share of the binned views that no volume explains, without the shifts that were found.
    pub misfit_before: f64,
    /// The same with them.
    pub misfit_after: f64,
    /// The detector column of the rotation axis, once the views have been moved back.
    pub center: f64,
    /// The tilt of the axis in radians, as it was given or found.
    pub tilt: f64,
    /// The uncertainty of the tilt, if it was found.
    pub tilt_uncertainty: Option<f64>,
    /// Reasons for doubt. Show these to the user.
    pub warnings: Vec<String>,
    /// What the checks of the scan against itself have found. A [`Report`](crate::Report) has those itself.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::recon) struct FoundShifts {
    /// The shifts of the views that are used. There are none if those that were known need no change.
    pub shifts: Option<Vec<[f64; 2]>>,
    uncertainty: [Option<f64>; 2],
    /// Before and after.
    misfits: [f64; 2],
    pub warnings: Vec<String>,
}

/// A given centre that is within this many pixels of the axis stays as it is, in a scan that has not moved.
const WRONG_CENTER: f64 = 0.5;

fn thousandths(pixels: f64) -> f64 {
    (1e3 * pixels).round() / 1e3 + 0.0
}

/// Finds the shifts of a setup's views, with the tilt if that is asked for.
///
/// If the centre is given, the shifts bring the axis there. If not, the centre of views that have moved is found with their shifts.
/// The usual search finds the centre of a wide scan, and that of a scan which has not moved, so that the alignment changes none of its slices.
pub(in crate::recon) fn find_shifts(
    setup: &Setup,
    device: &Device,
    interruption: Interruption,
) -> Result<Calibration> {
    let matched = match_projections(setup, Purpose::Shifts, device, interruption)?;
    let verdict = &matched.verdict;
    let mut placement = verdict.placement.clone();
    if setup.axis.center.is_some() {
        placement.move_across(verdict.center_offset);
    }
    let is_off_center = setup.axis.center.is_some()
        && verdict.center_offset.abs() > WRONG_CENTER.max(matched.found_center().uncertainty);
    let shifts = FoundShifts {
        shifts: (verdict.has_moved || is_off_center)
            .then(|| placement.shifts.iter().map(|shift| shift.map(thousandths)).collect()),
        uncertainty: verdict.doubt.shifts.map(|doubt| doubt.is_finite().then(|| thousandths(doubt))),
        misfits: verdict.misfits,
        warnings: warnings(&matched),
    };
    Ok(Calibration {
        tilt: setup.options.finds_tilt().then(|| matched.tilt()).transpose()?,
        center: (verdict.has_moved && setup.axis.center.is_none() && !matched.is_center_rough)
            .then(|| matched.found_center().into()),
        shifts: Some(shifts),
        ..Calibration::default()
    })
}

fn warnings(Matched { verdict, bin, wanted_bin, odd_views, .. }: &Matched) -> Vec<String> {
    let doubt = verdict.doubt;
    let mut warnings = Vec::new();
    if !odd_views.is_empty() {
        let numbers: Vec<_> = odd_views.iter().map(usize::to_string).collect();
        let numbers = numbers.join(",");
        warnings.push(format!("some views are far darker or brighter than their neighbours, and were not aligned. Add --skip-views {numbers}"));
    }
    for (direction, deviation) in DIRECTIONS.into_iter().zip(doubt.shifts).skip(usize::from(!doubt.has_rows))
    {
        if deviation.is_infinite() {
            warnings.push(format!(
                "the views cannot show shifts {direction} the axis, since they have too little detail in that direction. None were taken"
            ));
        } else if deviation > MOST_DOUBT {
            warnings.push(format!(
                "the views fix their shifts {direction} the axis only to ± {deviation:.1} pixels, since they are few, noisy or poor in detail"
            ));
        }
    }
    if let Some(cause) = doubt.cause_of_hidden_drift {
        warnings.push(format!("{cause}, so the views show a slow drift across the axis only poorly. Jitter and jumps are still found"));
    }
    let misfit = verdict.misfits[1];
    if doubt.is_matched_whole && misfit > WORST_MISFIT {
        warnings.push(format!(
            "{:.0}% of the views still fits no volume after the alignment. Unless they are very noisy, the angles are wrong or the sample has changed",
            100.0 * misfit
        ));
    }
    if bin > wanted_bin {
        warnings.push(format!(
            "to fit the memory, the shifts were found in views binned by {bin}. With more, they would be binned by {wanted_bin}, which is more exact"
        ));
    }
    warnings
}

impl FoundShifts {
    /// What the caller is told. `setup` has these shifts, and its axis.
    pub fn told(&self, setup: &Setup, tilt_uncertainty: Option<f64>) -> Alignment {
        let scan = &setup.scan;
        let mut shifts = vec![[0.0; 2]; scan.stated.all_views];
        scan.numbers.iter().zip(&scan.shifts).for_each(|(&view, &shift)| shifts[view] = shift);
        let squares = |axis: usize| scan.shifts.iter().map(|shift| shift[axis].powi(2)).sum::<f64>();
        Alignment {
            shifts,
            rms: [0, 1].map(|axis| thousandths((squares(axis) / scan.shape()[0] as f64).sqrt())),
            uncertainty: self.uncertainty,
            has_moved: self.shifts.is_some(),
            misfit_before: self.misfits[0],
            misfit_after: self.misfits[1],
            center: setup.axis.detector_column(scan),
            tilt: setup.axis.tilt,
            tilt_uncertainty,
            warnings: self.warnings.clone(),
            findings: Vec::new(),
        }
    }
}

/// Finds how the views of a scan have moved, by matching each with the projection of their reconstruction. Any shifts that the
/// scan has are the first guess.
///
/// Of the `options`, the beam, the centre, the tilt, those of the checks, and the corrections up to the rings count.
/// `progress` is called between the rounds of the search, and can stop it.
pub fn align(
    scan: &Scan,
    options: &ReconOptions,
    device: &Device,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Alignment> {
    if options.late != Default::default() {
        return Err(error!(
            Argument,
            "the alignment comes before the corrections that follow the ring filter, such as --delta-beta and --hardening. Leave them out"
        ));
    }
    let asked = Setup::new(&scan.with_shifts_to_find(), options)?.checked()?;
    alignment_of(&asked, device, &mut progress).map_err(asked.explain())
}

/// As [`align`], and writes the shifts to a `.csv` or `.txt` file with the columns `rows,columns`.
pub fn align_to(
    scan: &Scan,
    options: &ReconOptions,
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Alignment> {
    let path = output.path();
    let extension = path.extension().unwrap_or_default();
    if !["csv", "txt"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return Err(error!(
            Argument,
            "{}: the shifts are written as text, so the name must end in .csv or .txt",
            path.display()
        ));
    }
    output.check_file(&Setup::new(scan, options)?.inputs())?;
    let file = PartialFile::create(path)?;
    let alignment = align(scan, options, device, progress)?;
    let mut table = String::from("rows,columns\n");
    for [rows, columns] in &alignment.shifts {
        let _ = writeln!(table, "{rows:.3},{columns:.3}");
    }
    file.publish_with(table.as_bytes())?;
    Ok(alignment)
}

fn alignment_of(asked: &Setup, device: &Device, progress: Watcher) -> Result<Alignment> {
    let mut calibration = Calibration::of_frames(asked, device, &mut || tell(progress, [0, 0], None))?;
    calibration.complete(asked, device)?;
    asked.scan.check_unchanged()?;
    let setup = calibration.apply(asked)?;
    let alignment =
        calibration.alignment(&setup).ok_or_else(|| error!(Argument, "no shifts were looked for"))?;
    Ok(Alignment {
        warnings: calibration.all_warnings(asked),
        findings: asked.examination.findings.clone(),
        ..alignment
    })
}

impl Alignment {
    /// All but the shifts themselves, as the command prints it and as Python reads it, with the tilt in `unit`.
    #[doc(hidden)]
    pub fn to_json(&self, unit: AngleUnit) -> Value {
        json!({
            "center": self.center,
            "tilt": unit.of_radians(self.tilt),
            "tilt_uncertainty": self.tilt_uncertainty.map(|angle| unit.of_radians(angle)),
            "rms": self.rms,
            "uncertainty": self.uncertainty,
            "moved": self.has_moved,
            "misfit_before": self.misfit_before,
            "misfit_after": self.misfit_after,
            "warnings": self.warnings,
            "findings": Finding::list_to_json(&self.findings),
        })
    }
}
