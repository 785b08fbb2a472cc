//! Reconstructing, or only correcting, into memory.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::Report;
use super::crew::{Stretch, Target, locked, work};
use super::job::{Job, timed};
use super::plan::Plan;
use super::report::Counts;
use super::run::{Kept, Run};
use super::slabs::Way;
use super::stash::Stash;
use super::supply::{Preparation, Supply};
use crate::array::zeroed_vec;
use crate::ops::cut;
use crate::stream::{Watcher, tell};
use crate::{Array, Progress, Result};

/// Values that one thread copies, which is also how it first touches their pages.
const RUN: usize = 1 << 19;

struct Volume<'a> {
    job: &'a Job<'a>,
    /// Each slice, until it is taken to be filled.
    slices: Mutex<Vec<&'a mut [f32]>>,
    units: Mutex<Vec<(usize, Counts)>>,
}

impl Target for Volume<'_> {
    type Hand = u64;

    fn put(&self, not_finite: &mut u64, lines: Range<usize>, slices: &[f32]) -> Result<()> {
        *not_finite += self.job.request.not_finite(slices);
        let places: Vec<_> = locked(&self.slices)[lines.start - self.job.request.slices.start..]
            [..lines.len()]
            .iter_mut()
            .map(std::mem::take)
            .collect();
        places.into_par_iter().zip(slices.par_chunks(slices.len() / lines.len())).for_each(
            |(place, slice)| {
                place
                    .par_chunks_mut(RUN)
                    .zip(slice.par_chunks(RUN))
                    .for_each(|(to, from)| to.copy_from_slice(from));
            },
        );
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
    let mut values = zeroed_vec(
        job.request.geometry.volume_shape().iter().fold(1, |count, &length| length.saturating_mul(count)),
    )?;
    on_host(job, kept, &mut values, progress).map(|report| (values, report))
}

fn on_host(job: &Job, kept: &mut [Option<Kept>], values: &mut [f32], progress: Watcher) -> Result<Report> {
    let (plan, lines) = (Plan::of(job, None), job.request.slices.clone());
    let volume = Volume {
        job,
        slices: Mutex::new(values.chunks_mut(job.request.geometry.shape().iter().product()).collect()),
        units: Mutex::default(),
    };
    let stages = work(
        job,
        kept,
        vec![Stretch { units: cut(lines.clone(), plan.unit).collect(), lines }],
        &volume,
        progress,
    )?;
    let mut units = std::mem::take(&mut *locked(&volume.units));
    units.sort_by_key(|unit| unit.0);
    let mut report = Report::new(&job.request, &plan, units.into_iter().map(|unit| unit.1));
    report.add_run(job, stages);
    Ok(report)
}

/// On the job's own GPU, slices never leave that.
pub(super) fn reconstruct_into(
    job: &Job,
    kept: &mut [Option<Kept>],
    volume: &mut Array<f32>,
    progress: Watcher,
) -> Result<Report> {
    let (Job { request, slabs, .. }, device) = (job, &job.devices[0]);
    if let Some(values) = volume.as_mut_slice() {
        return on_host(job, kept, values, progress);
    } else if !volume.device().is(device)
        || job.devices.len() > 1
        || slabs.are_joined(request)
        || request.may_be_not_finite()
    {
        return reconstruct(job, kept, progress)
            .and_then(|(values, report)| volume.upload(&values).map(|()| report));
    }
    in_turn(job, progress, |supply, counts, progress| {
        let (mut run, mut slices) =
            (Run::new(supply, device, &mut kept[0])?, Array::zeros(device, &job.slab_shape())?);
        let mut parcel = supply.new_parcel(device)?;
        for turn in cut(request.slices.clone(), Plan::of(job, None).unit).flat_map(|unit| supply.turns(unit))
        {
            let (done, total) =
                (turn.made.start.max(turn.block.start) - request.slices.start, request.slices.len());
            tell(progress, [done, total], None)?;
            supply.bring(&mut parcel, turn, device)?;
            run.compute(&mut parcel, &mut slices, counts, &mut |iteration| {
                progress(Progress { done, total, iteration: Some(iteration) })
            })?;
            let count = parcel.turn.made.len();
            volume.copy_part(
                &volume.layout().slice(0, done..done + count)?,
                &slices,
                &slices.layout().slice(0, 0..count)?,
            )?;
            device.synchronize()?;
        }
        Ok(())
    })
}

/// Fills `attenuation`, which is `[view, line, column]`, on the host or on the job's first device.
pub(super) fn correct_into(job: &Job, attenuation: &mut Array<f32>, progress: Watcher) -> Result<Report> {
    let (all, device) = (&job.request.slices, &job.devices[0]);
    in_turn(job, progress, |supply, counts, progress| {
        let (mut preparation, mut parcel) = (Preparation::new(job, device)?, supply.new_parcel(device)?);
        for turn in supply.turns(all.clone()) {
            let (done, count) = (turn.given.start.saturating_sub(all.start), turn.given.len());
            tell(progress, [done, all.len()], None)?;
            supply.bring(&mut parcel, turn, device)?;
            preparation.take(&mut parcel, &mut counts.repairs)?;
            let (slab, to) = (&preparation.attenuation, attenuation.layout().slice(1, done..done + count)?);
            match attenuation.as_mut_slice() {
                Some(values) => slab.download_part(&slab.layout().slice(1, 0..count)?, values, &to)?,
                None => attenuation.copy_part(&to, slab, &slab.layout().slice(1, 0..count)?)?,
            }
            device.synchronize()?;
        }
        Ok(())
    })
}

/// For work that takes one slab after another, with nothing overlapped.
fn in_turn(
    job: &Job,
    progress: Watcher,
    work: impl FnOnce(Supply, &mut Counts, Watcher) -> Result<()>,
) -> Result<Report> {
    let (all, mut stages) = (&job.request.slices, Vec::new());
    let stash = if let Way::Scratch { frames } = job.slabs.way {
        Some(timed("frames", &mut stages, || Stash::fill(job, all.clone(), frames, progress))?)
    } else {
        None
    };
    let mut counts = Counts {
        repairs: stash.as_ref().map(|stash| stash.counts_with(all)).unwrap_or_default(),
        ..Counts::default()
    };
    timed("compute", &mut stages, || work(Supply { job, stash: stash.as_ref() }, &mut counts, progress))?;
    let mut report = Report::new(&job.request, &Plan::of(job, None), [counts]);
    report.add_run(job, stages);
    Ok(report)
}
