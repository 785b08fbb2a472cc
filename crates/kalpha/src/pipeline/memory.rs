//! Reconstructing into memory.

use std::ops::Range;
use std::sync::Mutex;

use super::Report;
use super::crew::{Stretch, Target, locked, work};
use super::job::{Job, Watcher};
use super::plan::Plan;
use super::report::Counts;
use super::run::Kept;
use crate::Result;
use crate::array::zeroed_vec;
use crate::ops::cut;

struct Volume<'a> {
    job: &'a Job<'a>,
    values: Mutex<Vec<f32>>,
    units: Mutex<Vec<(usize, Counts)>>,
}

impl Target for Volume<'_> {
    type Hand = u64;

    fn put(&self, not_finite: &mut u64, lines: Range<usize>, slices: &[f32]) -> Result<()> {
        *not_finite += self.job.request.not_finite(slices);
        let first = (lines.start - self.job.request.slices.start) * (slices.len() / lines.len());
        locked(&self.values)[first..][..slices.len()].copy_from_slice(slices);
        Ok(())
    }

    fn close(&self, not_finite: &mut u64, unit: Range<usize>, counts: Counts) -> Result<()> {
        locked(&self.units).push((unit.start, Counts { not_finite: std::mem::take(not_finite), ..counts }));
        Ok(())
    }
}

pub(super) fn reconstruct(
    job: &Job,
    kept: &mut [Option<Kept>],
    progress: Watcher,
) -> Result<(Vec<f32>, Report)> {
    let (Job { request, .. }, plan) = (job, Plan::of(job, None));
    let values = zeroed_vec(
        request.geometry.volume_shape().iter().fold(1, |count, &length| length.saturating_mul(count)),
    )?;
    let (volume, lines) =
        (Volume { job, values: Mutex::new(values), units: Mutex::default() }, request.slices.clone());
    let stages = work(
        job,
        kept,
        vec![Stretch { units: cut(lines.clone(), plan.unit).collect(), lines }],
        &volume,
        progress,
    )?;
    let mut units = std::mem::take(&mut *locked(&volume.units));
    units.sort_by_key(|unit| unit.0);
    let mut report = Report::new(request, &plan, units.into_iter().map(|unit| unit.1));
    report.add_run(job, stages);
    Ok((std::mem::take(&mut *locked(&volume.values)), report))
}
