//! Reconstructing, or only correcting, into memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use crate::array::zeroed_vec;
use crate::locking::locked;
use crate::recon::Report;
use crate::recon::correct::SpillFile;
use crate::recon::report::Counts;
use crate::recon::run::{
    DeviceRun, Encoding, Job, RowCorrector, SlabSource, SliceSink, StageTimes, TaskGroup, Workers,
};
use crate::recon::schedule::Halo;
use crate::recon::setup::Setup;
use crate::stream::{Watcher, tell};
use crate::{Array, Progress, Result};

/// The values that one thread copies at a time, which is also how it first touches their pages.
const CHUNK: usize = 1 << 19;

/// A volume in the host's memory.
struct HostVolume<'a> {
    setup: &'a Setup,
    /// The room for each slice, until it is taken to be filled.
    slices: Mutex<Vec<&'a mut [f32]>>,
    /// What was counted in each task, by its first slice.
    counts: Mutex<BTreeMap<usize, Counts>>,
}

impl SliceSink for HostVolume<'_> {
    /// How many values were NaN or infinite.
    type TaskState = u64;

    fn encoding(&self) -> Encoding {
        Encoding::Floats
    }

    fn put(&self, not_finite: &mut u64, numbers: Range<usize>, bytes: &[u8]) -> Result<()> {
        let values: &[f32] = bytemuck::cast_slice(bytes);
        *not_finite += self.setup.count_not_finite(values);
        let first = numbers.start - self.setup.slices.start;
        let rooms: Vec<_> =
            locked(&self.slices)[first..][..numbers.len()].iter_mut().map(std::mem::take).collect();
        rooms.into_par_iter().zip(values.par_chunks(values.len() / numbers.len())).for_each(
            |(room, slice)| {
                room.par_chunks_mut(CHUNK)
                    .zip(slice.par_chunks(CHUNK))
                    .for_each(|(to, from)| to.copy_from_slice(from));
            },
        );
        Ok(())
    }

    fn end_task(&self, not_finite: &mut u64, task: Range<usize>, counts: Counts) -> Result<()> {
        locked(&self.counts).insert(task.start, Counts { not_finite: std::mem::take(not_finite), ..counts });
        Ok(())
    }
}

pub(in crate::recon) fn to_vec(
    job: &Job,
    workers: &mut Workers,
    progress: Watcher,
) -> Result<(Vec<f32>, Report)> {
    let voxels = job.setup.stack_shape().into_iter().fold(1, usize::saturating_mul);
    let mut values = zeroed_vec(voxels)?;
    let report = to_host(job, workers, &mut values, progress)?;
    Ok((values, report))
}

fn to_host(job: &Job, workers: &mut Workers, values: &mut [f32], progress: Watcher) -> Result<Report> {
    let slices = values.chunks_mut(job.setup.slice_shape().iter().product()).collect();
    let volume = HostVolume { setup: &job.setup, slices: Mutex::new(slices), counts: Mutex::default() };
    let times = workers.run(job, vec![TaskGroup::of_job(job)], &volume, progress)?;
    let counts = Counts::sum(std::mem::take(&mut *locked(&volume.counts)).into_values());
    Ok(Report::of_run(job, counts, times))
}

/// Fills a volume on any device. On the job's own GPU, slices never leave it, unless the host must look at them.
pub(in crate::recon) fn to_array(
    job: &Job,
    workers: &mut Workers,
    volume: &mut Array<f32>,
    progress: Watcher,
) -> Result<Report> {
    if let Some(values) = volume.as_mut_slice() {
        return to_host(job, workers, values, progress);
    }
    let device = job.first_device();
    let needs_host = job.slabs.are_joined(&job.setup)
        || job.setup.corrections.flag_of_formula().is_some()
        || job.setup.has_windows();
    if needs_host || job.devices.len() > 1 || !volume.device().is(device) {
        let (values, report) = to_vec(job, workers, progress)?;
        return volume.upload(&values).map(|()| report);
    }
    let all = &job.setup.slices;
    without_overlap(job, progress, |source, counts, progress| {
        let mut run = DeviceRun::new(source, device, workers.first_plan())?;
        let mut slices = Array::zeros(device, &job.slices_shape())?;
        source.for_each_slab(TaskGroup::of_job(job).tasks, device, |slab| {
            let done = slab.pass.slices.start.max(slab.pass.block.start) - all.start;
            let count = slab.pass.slices.len();
            tell(progress, [done, all.len()], None)?;
            let tell_iteration =
                &mut |iteration| progress(Progress { done, total: all.len(), iteration: Some(iteration) });
            run.compute(slab, &mut slices, counts, tell_iteration)?;
            volume.copy_part(
                &volume.layout().slice(0, done..done + count)?,
                &slices,
                &slices.layout().slice(0, 0..count)?,
            )
        })
    })
}

/// Fills `attenuation`, which is `[view, row, column]`, on the host or on the job's first device.
pub(in crate::recon) fn corrected_views(
    job: &Job,
    attenuation: &mut Array<f32>,
    progress: Watcher,
) -> Result<Report> {
    for_each_corrected_slab(job, progress, |slab, rows| {
        let from = slab.layout().slice(1, 0..rows.len())?;
        let to = attenuation.layout().slice(1, rows)?;
        match attenuation.as_mut_slice() {
            Some(values) => slab.download_part(&from, values, &to),
            None => attenuation.copy_part(&to, slab, &from),
        }
    })
}

/// Gives `take` each slab of corrected rows on the job's first device, as `[view, row, column]`, with the rows that it starts with.
/// Those count from the job's first.
pub(super) fn for_each_corrected_slab(
    job: &Job,
    progress: Watcher,
    mut take: impl FnMut(&Array<f32>, Range<usize>) -> Result<()>,
) -> Result<Report> {
    let all = &job.setup.slices;
    let device = job.first_device();
    without_overlap(job, progress, |source, counts, progress| {
        let mut corrector = RowCorrector::new(job, device)?;
        source.for_each_slab([all.clone()], device, |slab| {
            let done = slab.pass.ready.start.saturating_sub(all.start);
            let count = slab.pass.ready.len();
            tell(progress, [done, all.len()], None)?;
            corrector.run(slab, &mut counts.repairs)?;
            if count == 0 { Ok(()) } else { take(&corrector.attenuation, done..done + count) }
        })
    })
}

/// Fills the spill file if there is one, runs `work` on the job's first device, and makes the report.
fn without_overlap(
    job: &Job,
    progress: Watcher,
    work: impl FnOnce(SlabSource, &mut Counts, Watcher) -> Result<()>,
) -> Result<Report> {
    let all = &job.setup.slices;
    let mut times = StageTimes::default();
    let spill = match job.slabs.halo {
        Halo::Spilled { frames } => {
            Some(times.measure("frames", || SpillFile::fill(job, all.clone(), frames, progress))?)
        }
        Halo::None | Halo::Window { .. } => None,
    };
    let source = SlabSource { job, spill: spill.as_ref() };
    let mut counts = Counts { repairs: source.spilled_repairs(all), ..Counts::default() };
    times.measure("compute", || work(source, &mut counts, progress))?;
    Ok(Report::of_run(job, counts, times))
}
