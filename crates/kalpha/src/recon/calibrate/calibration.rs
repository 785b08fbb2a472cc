//! What was found of the rotation axis, in the form in which a record keeps it.

use serde::{Deserialize, Serialize};

use crate::center::METHODS;
use crate::recon::setup::{Axis, Setup};
use crate::{Center, Estimate, Result};

/// A part that was given, and not searched for, is left out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::recon) struct Calibration {
    pub tilt: Option<FoundTilt>,
    pub center: Option<FoundCenter>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::recon) struct FoundTilt {
    /// In radians, as is the uncertainty.
    pub angle: f64,
    pub uncertainty: f64,
    pub warning: Option<String>,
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
    /// A setup about the axis that was found.
    pub fn apply(&self, setup: &Setup) -> Result<Setup> {
        setup.with_axis(Axis {
            center: self.center.as_ref().map(|found| found.center).or(setup.axis.center),
            tilt: self.tilt.as_ref().map_or(setup.axis.tilt, |found| found.angle),
        })
    }

    pub fn tilt_uncertainty(&self) -> Option<f64> {
        self.tilt.as_ref().map(|found| found.uncertainty)
    }

    /// The centre as the caller is told of it, if it was found. `tilt` is that which was used.
    pub fn found_center(&self, tilt: f64) -> Option<Center> {
        let FoundCenter { center, uncertainty, rows, estimates, warnings } = self.center.clone()?;
        let of_known_method = |(name, center, uncertainty): (String, f64, f64)| {
            let method = METHODS.into_iter().find(|&method| method == name)?;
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

    pub fn warnings(&self) -> Vec<String> {
        let about_tilt = self.tilt.iter().flat_map(|found| found.warning.clone());
        about_tilt.chain(self.center.iter().flat_map(|found| found.warnings.clone())).collect()
    }
}
