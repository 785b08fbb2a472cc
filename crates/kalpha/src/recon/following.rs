//! What is done for a scan while it is still being written: it is checked, and the devices are made ready for it.

use std::sync::Arc;
use std::time::Instant;

use super::calibrate::Calibration;
use super::output::make_and_drop;
use super::read::FrameReader;
use super::run::Job;
use super::schedule::Slabs;
use super::setup::Setup;
use super::{ReconOptions, Reconstructor};
use crate::{Arrival, Check, Finding, Result, Scan};

/// The checks wait for this many views.
const FEWEST_VIEWS: usize = 16;
/// They are made again when the views have grown by this factor, or after this many seconds with any new view.
const GROWTH: f64 = 1.25;
const LONGEST_PAUSE: f64 = 10.0;
/// They take at most this share of the time, so that the reading keeps up.
const MOST_SHARE_OF_TIME: f64 = 0.2;
/// They are not started after this share of the views, since the end of the scan must not wait for them.
const LAST_SHARE: f64 = 0.9;

/// Checks a growing scan now and then, and tells of each kind of finding once.
#[derive(Default)]
pub struct EarlyChecks {
    told: Vec<Check>,
    last_round: Option<Round>,
}

struct Round {
    views: usize,
    ended: Instant,
    seconds: f64,
}

impl EarlyChecks {
    fn are_due(&self, arrival: &Arrival) -> bool {
        let views = arrival.views;
        let is_near_end = arrival.planned.is_some_and(|planned| views as f64 > LAST_SHARE * planned as f64);
        let is_long_after = |last: &Round| {
            let pause = last.ended.elapsed().as_secs_f64();
            let has_grown =
                views as f64 >= GROWTH * last.views as f64 || views > last.views && pause > LONGEST_PAUSE;
            has_grown && last.seconds < MOST_SHARE_OF_TIME * (pause + last.seconds)
        };
        views >= FEWEST_VIEWS && !is_near_end && self.last_round.as_ref().is_none_or(is_long_after)
    }

    /// The findings that are new in the views so far, if it is time to look. `options_for` gives the options of their reconstruction.
    pub fn new_findings(
        &mut self,
        arrival: &Arrival,
        options_for: impl FnOnce(&Scan) -> Result<ReconOptions>,
    ) -> Vec<Finding> {
        if !self.are_due(arrival) {
            return Vec::new();
        }
        let started = Instant::now();
        // What is wrong with the options is said when the scan is whole, or earlier by the rehearsal.
        let check = |scan: Scan| {
            let setup =
                Setup::new(&scan, &ReconOptions { window: None, stride: None, ..options_for(&scan)? })?
                    .examined();
            let is_heeded = |finding: &&Finding| !setup.options.policy.ignored.contains(&finding.check);
            Ok(setup.examination.findings.iter().filter(is_heeded).cloned().collect())
        };
        let mut findings: Vec<Finding> = arrival.scan_so_far().and_then(check).unwrap_or_default();
        findings.retain(|finding| !self.told.contains(&finding.check));
        self.told.extend(findings.iter().map(|finding| finding.check));
        self.last_round = Some(Round {
            views: arrival.views,
            ended: Instant::now(),
            seconds: started.elapsed().as_secs_f64(),
        });
        findings
    }
}

impl Reconstructor {
    /// Makes a few slices of a `scan` that stands in for one to come, and drops them. The kernels are then compiled, and the plan is made.
    #[doc(hidden)]
    pub fn rehearse(&mut self, scan: &Scan, options: &ReconOptions) -> Result<()> {
        let setup = Setup::new(scan, options)?.at_time(0)?;
        // One task of these would take as long as a large part of the volume.
        if setup.is_iterative() || setup.row_map.is_some() || scan.has_unknown_shifts() {
            return Ok(());
        }
        let devices = self.workers.devices().to_vec();
        let slabs = Slabs::choose(&setup, &devices, None)?;
        if slabs.is_spilled() {
            return Ok(());
        }
        let reader = Arc::new(FrameReader::new(setup.scan.clone()));
        let first_slab = setup.slices_at(0..slabs.rows.min(setup.slices.len()));
        let job = Job::of_calibrated(setup, &Calibration::default(), &devices, slabs, reader)?;
        make_and_drop(&job, first_slab, &mut self.workers)
    }
}
