//! What was found of the rotation axis, as it is kept in a record.

use serde::{Deserialize, Serialize};

use super::{ReconOptions, tilt};
use crate::center::METHODS;
use crate::{Center, Estimate};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Axis {
    pub tilt: Option<tilt::Found>,
    center: Option<Found>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Found {
    center: f64,
    uncertainty: f64,
    rows: Vec<usize>,
    estimates: Vec<(String, f64, f64)>,
    warnings: Vec<String>,
}

impl Axis {
    pub fn with_center(self, Center { center, uncertainty, rows, estimates, warnings, .. }: Center) -> Self {
        let estimates = estimates.iter().map(|of| (of.method.into(), of.center, of.uncertainty)).collect();
        Self { center: Some(Found { center, uncertainty, rows, estimates, warnings }), ..self }
    }

    /// With these as if they had been given.
    pub fn apply(&self, options: &ReconOptions) -> ReconOptions {
        let options = self.tilt.iter().fold(options.clone(), |options, found| options.tilt(found.angle));
        self.center.iter().fold(options, |options, found| options.center(found.center))
    }

    /// `tilt` is that which was used.
    pub fn center(&self, tilt: f64) -> Option<Center> {
        let Found { center, uncertainty, rows, estimates, warnings } = self.center.clone()?;
        let known = |(name, center, uncertainty): (String, f64, f64)| {
            Some(Estimate {
                method: METHODS.into_iter().find(|&method| method == name)?,
                center,
                uncertainty,
            })
        };
        let (estimates, tilt_uncertainty) = (
            estimates.into_iter().filter_map(known).collect(),
            self.tilt.as_ref().map(|found| found.uncertainty),
        );
        Some(Center { center, uncertainty, tilt, tilt_uncertainty, rows, estimates, warnings })
    }

    pub fn warnings(&self) -> Vec<String> {
        self.tilt
            .iter()
            .flat_map(|found| found.warning.clone())
            .chain(self.center.iter().flat_map(|found| found.warnings.clone()))
            .collect()
    }
}
