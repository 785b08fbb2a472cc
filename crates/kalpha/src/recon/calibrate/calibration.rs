//! What was found of the rotation axis, of the shifts and of beam hardening, in the form in which a record keeps it.

use serde::{Deserialize, Serialize};

use super::alignment::FoundShifts;
use super::hardening::fit_hardening;
use super::stage::{FollowedStage, follow_stage};
use super::{Alignment, CenterSearch, corrected_tilt, find_shifts, find_tilt};
use crate::Check;
use crate::align::Interruption;
use crate::center::SEEMS_TILTED;
use crate::center::{MATCHING, METHODS, TWIN_LINES};
use crate::checks::Examination;
use crate::recon::setup::{Axis, Setup};
use crate::{Center, Device, Estimate, Hardening, Result};

/// A part that was given, and not searched for, is left out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::recon) struct Calibration {
    pub tilt: Option<FoundTilt>,
    pub center: Option<FoundCenter>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shifts: Option<FoundShifts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<FollowedStage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hardening: Option<Hardening>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::recon) struct FoundTilt {
    /// In radians, as is the uncertainty.
    pub angle: f64,
    pub uncertainty: f64,
    pub warning: Option<String>,
}

impl FoundTilt {
    /// `longer_side` is that of the frames in which it was found, in raw pixels.
    pub fn new([angle, uncertainty]: [f64; 2], longer_side: usize) -> Self {
        let pixels_at_edge = uncertainty * longer_side as f64 / 2.0;
        let warning = (pixels_at_edge > 1.0).then(|| {
            let degrees = uncertainty.to_degrees();
            format!("the tilt is only known to ± {degrees:.3} degrees, which is {pixels_at_edge:.1} pixels at the frame's edge. More rows with the sample would fix it better")
        });
        Self { angle, uncertainty, warning }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::recon) struct FoundCenter {
    center: f64,
    uncertainty: f64,
    rows: Vec<usize>,
    /// Each method's name, centre and uncertainty.
    estimates: Vec<(String, f64, f64)>,
    warnings: Vec<String>,
}

impl From<Center> for FoundCenter {
    fn from(Center { center, uncertainty, rows, estimates, warnings, .. }: Center) -> Self {
        let stored = |estimate: &Estimate| (estimate.method.into(), estimate.center, estimate.uncertainty);
        Self { center, uncertainty, rows, estimates: estimates.iter().map(stored).collect(), warnings }
    }
}

impl Calibration {
    /// Finds what a setup asks for and needs whole frames: the shifts and the tilt.
    pub fn of_frames(asked: &Setup, device: &Device, interruption: Interruption) -> Result<Self> {
        let stage =
            (!asked.scan.stage.is_empty()).then(|| follow_stage(asked, device, interruption)).transpose()?;
        let of_stage = Self { stage, ..Self::default() };
        let setup = of_stage.apply(asked)?;
        if asked.scan.finds_shifts {
            return Ok(Self { stage: of_stage.stage, ..find_shifts(&setup, device, interruption)? });
        }
        let tilt = match asked.doubts_tilt() {
            true => corrected_tilt(&setup, device, interruption)?,
            false => {
                asked.options.finds_tilt().then(|| find_tilt(&setup, device, interruption)).transpose()?
            }
        };
        Ok(Self { tilt, ..of_stage })
    }

    /// Finds the centre, unless it was given or has been found.
    pub fn complete(&mut self, asked: &Setup, device: &Device) -> Result<()> {
        let setup = self.apply(asked)?;
        if setup.axis.center.is_none() {
            self.center = Some(CenterSearch::new(&setup, device)?.run_alone(&setup, device)?.into());
        }
        Ok(())
    }

    /// Fits the beam hardening, if that is asked for and has not been done. The centre must be known.
    pub fn add_hardening(
        &mut self,
        asked: &Setup,
        device: &Device,
        interruption: Interruption,
    ) -> Result<()> {
        if asked.options.late.finds_hardening && self.hardening.is_none() {
            self.hardening = Some(fit_hardening(&self.apply(asked)?, device, interruption)?);
        }
        Ok(())
    }

    /// A setup with the axis, the shifts and the hardening that were found.
    pub fn apply(&self, setup: &Setup) -> Result<Setup> {
        let found = self.shifts.as_ref().and_then(|found| found.shifts.as_ref());
        let shifts = found.or(self.stage.as_ref().map(|stage| &stage.shifts));
        let setup = match shifts {
            Some(shifts) => &setup.with_shifts(shifts)?,
            None => setup,
        };
        let setup = setup.with_axis(Axis {
            center: self.center.as_ref().map(|found| found.center).or(setup.axis.center),
            tilt: self.tilt.as_ref().map_or(setup.axis.tilt, |found| found.angle),
        })?;
        match &self.hardening {
            Some(found) if !found.coefficients.is_empty() => setup.with_hardening(&found.coefficients),
            _ => Ok(setup),
        }
    }

    pub fn tilt_uncertainty(&self) -> Option<f64> {
        self.tilt.as_ref().map(|found| found.uncertainty)
    }

    /// The shifts as the caller is told of them, if they were looked for. This must have been applied to `setup`.
    pub fn alignment(&self, setup: &Setup) -> Option<Alignment> {
        self.shifts.as_ref().map(|found| found.told(setup, self.tilt_uncertainty()))
    }

    /// The centre as the caller is told of it, if it was found. `tilt` is that which was used.
    pub fn found_center(&self, tilt: f64) -> Option<Center> {
        let FoundCenter { center, uncertainty, rows, estimates, warnings } = self.center.clone()?;
        let of_known_method = |(name, center, uncertainty): (String, f64, f64)| {
            let method = METHODS.into_iter().chain([MATCHING, TWIN_LINES]).find(|&method| method == name)?;
            Some(Estimate { method, center, uncertainty })
        };
        let estimates = estimates.into_iter().filter_map(of_known_method).collect();
        Some(Center {
            center,
            uncertainty,
            tilt,
            tilt_uncertainty: self.tilt_uncertainty(),
            rows,
            estimates,
            warnings,
            findings: Vec::new(),
        })
    }

    pub fn warnings(&self, examination: &Examination) -> Vec<String> {
        let about_tilt = self.tilt.iter().flat_map(|found| found.warning.clone());
        let about_stage = self.stage.iter().flat_map(|stage| stage.warnings.clone());
        let about_shifts = self.shifts.iter().flat_map(|found| found.warnings.clone());
        let knows_tilt = examination.findings.iter().any(|finding| finding.check == Check::Tilt);
        let about_center = self.center.iter().flat_map(|found| found.warnings.clone());
        let about_center = about_center.filter(|warning| !(knows_tilt && warning.starts_with(SEEMS_TILTED)));
        let about_hardening = self.hardening.iter().flat_map(|found| found.warnings.clone());
        about_stage.chain(about_shifts).chain(about_tilt).chain(about_center).chain(about_hardening).collect()
    }

    /// Its warnings after those of the scan, for a caller that reconstructs nothing.
    pub fn all_warnings(&self, Setup { scan, examination, .. }: &Setup) -> Vec<String> {
        [
            scan.warnings.clone(),
            examination.warnings().collect(),
            scan.reading_warnings(),
            self.warnings(examination),
        ]
        .concat()
    }
}
