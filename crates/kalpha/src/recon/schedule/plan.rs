//! All that is chosen or found for a volume, and must hold for every part of it. It is stored with unfinished work.

use serde::{Deserialize, Serialize};

use super::{Halo, Slabs};
use crate::recon::calibrate::Calibration;
use crate::recon::output::Quantisation;
use crate::recon::run::Job;
use crate::recon::setup::{REVISION, Setup};

/// A task whose rows need their neighbours is this many times their halo, so that few rows are read twice.
const HALOS_IN_TASK: usize = 12;

/// The renamed fields keep the keys that records have.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::recon) struct Plan {
    #[serde(rename = "axis")]
    pub calibration: Calibration,
    pub slabs: Slabs,
    /// The slices of each task but the last.
    #[serde(rename = "unit")]
    pub task_slices: usize,
    #[serde(rename = "greys")]
    pub quantisation: Option<Quantisation>,
    /// Whether the range of the integers holds all values, since those have been seen.
    pub is_range_exact: bool,
    /// The model of each device.
    pub devices: Vec<String>,
    pub warnings: Vec<String>,
    /// What the output's settings say of the scan, with the paths that the first run had. The first format lacks it.
    #[serde(default)]
    pub scan: serde_json::Value,
    /// The [revision](REVISION) of the algorithms that the work was begun with.
    #[serde(default)]
    pub revision: u32,
}

impl Plan {
    pub fn of(job: &Job, quantisation: Option<Quantisation>) -> Self {
        Self {
            calibration: job.calibration.clone(),
            slabs: job.slabs,
            task_slices: Self::task_slices_of(job),
            quantisation,
            is_range_exact: false,
            devices: device_models(job),
            warnings: job.warnings(),
            scan: job.setup.scan.provenance.clone(),
            revision: REVISION,
        }
    }

    /// Why this version would make other slices of the `asked` setup than the one that began the work, if it would.
    pub fn change_of_algorithm(&self, asked: &Setup) -> Option<&'static str> {
        match self.revision {
            REVISION => None,
            // An axis that does not suit the setup is reported when the work goes on.
            earlier @ ..REVISION => self.calibration.apply(asked).ok()?.change_since(earlier),
            _ => Some("that one is newer than this one"),
        }
    }

    /// The slices of each of a job's tasks but the last.
    pub fn task_slices_of(Job { setup, slabs, .. }: &Job) -> usize {
        match slabs.halo {
            _ if setup.reason_to_join_slices().is_some() => setup.slices.len(),
            _ if setup.row_map.is_some() => slabs.blocks.slices,
            Halo::Window { .. } => (HALOS_IN_TASK * setup.frame_halo()).next_multiple_of(slabs.rows),
            Halo::None | Halo::Spilled { .. } => slabs.rows,
        }
    }

    /// Whether a job gives the very bits that the work began with. The number of buffers changes none.
    pub fn is_kept_by(&self, job: &Job) -> bool {
        Slabs { buffers: self.slabs.buffers, ..job.slabs } == self.slabs && device_models(job) == self.devices
    }
}

fn device_models(job: &Job) -> Vec<String> {
    let mut models: Vec<_> = job.devices.iter().map(|device| device.model()).collect();
    models.sort();
    models.dedup();
    models
}
