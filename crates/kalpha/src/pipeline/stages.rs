//! Five threads that pass slabs along, in two rings of buffers that are allocated once.
//!
//! ```text
//! read -> upload -> compute -> download -> write
//!   ^---------------'     ^-----------------'
//! ```
//!
//! A stage ends when nothing more can reach it. So when one fails and drops its channels, all others follow.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::report::Tally;
use super::source::RawSlab;
use super::staged::{Copier, Staged};
use super::{Job, Progress};
use crate::device::thread_pool;
use crate::error::{Result, error};
use crate::ops::flat_field::FlatField;
use crate::{Array, ReconPlan};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// The buffer of one slab on its way out.
struct Slices {
    voxels: Staged<f32>,
    count: usize,
}

/// Reconstructs the job's rows, and gives their slices to `write` in order.
pub(super) fn run(
    job: &Job,
    mut write: impl FnMut(&[f32]) -> Result<()> + Send,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Tally> {
    let Job { scan, device, slabs, .. } = *job;
    let ([views, _, columns], size) = (scan.shape(), job.beam.size);
    let preparing = Instant::now();
    let mut attenuation = Array::zeros(device, &[views, slabs.rows, columns])?;
    let flat_field =
        FlatField::new(device, scan.file.projections.dtype(), scan.angles(), [slabs.rows, columns])?;
    let mut plan = ReconPlan::with_batch(device, &job.beam, job.algorithm, slabs.batch)?;
    let (to_read, empty_slabs) = filled(slabs.buffers, || RawSlab::new(scan, device, slabs.rows))?;
    let (to_reuse, empty_slices) = filled(slabs.buffers, || {
        Ok(Slices { voxels: Staged::new(device, &[slabs.rows, size, size])?, count: 0 })
    })?;
    let (uploader, downloader) = (Copier::new(device)?, Copier::new(device)?);
    // Threads that wait for a disk must not hold up those that compute.
    let files = thread_pool(device.cpu().threads())?;
    let mut tally = Tally::default();
    let mut times = vec![("prepare", preparing.elapsed())];

    let (to_upload, read_slabs) = channel();
    let (to_compute, uploaded_slabs) = channel();
    let (to_download, computed_slices) = channel();
    let (to_write, downloaded_slices) = channel();
    let (to_report, written_counts) = channel();
    let stop = AtomicBool::new(false);
    let done = std::thread::scope(|scope| {
        let (stop, files, tally) = (&stop, &files, &mut tally);
        // Borrowed, since freeing device memory waits for the copies of other stages.
        let (flat_field, plan, attenuation) = (&flat_field, &mut plan, &mut attenuation);
        let starts = job.rows.clone().step_by(slabs.rows);
        let stages = [
            start(
                scope,
                "read",
                stop,
                starts.zip(empty_slabs),
                move |(first, mut slab): (usize, RawSlab)| {
                    files.install(|| slab.read(scan, first..job.rows.end.min(first + slabs.rows)))?;
                    pass(&to_upload, slab)
                },
            ),
            start(scope, "upload", stop, read_slabs, move |mut slab: RawSlab| {
                slab.upload(&uploader)?;
                pass(&to_compute, slab)
            }),
            start(scope, "compute", stop, uploaded_slabs.into_iter().zip(empty_slices), move |pair| {
                let (slab, mut slices): (RawSlab, Slices) = pair;
                let repairs = flat_field.run(&slab.on_device(), attenuation)?;
                tally.dead_rows.extend(&slab.dead_rows);
                slab.rows.clone().zip(repairs).try_for_each(|(row, repairs)| tally.add(row, repairs))?;
                slices.count = slab.rows.len();
                pass(&to_read, slab)?;
                plan.run_rows(attenuation, &mut slices.voxels.array, 0..slices.count)?;
                device.synchronize()?;
                pass(&to_download, slices)
            }),
            start(scope, "download", stop, computed_slices, move |mut slices: Slices| {
                downloader.download(&mut slices.voxels, slices.count * size * size)?;
                pass(&to_write, slices)
            }),
            start(scope, "write", stop, downloaded_slices, move |mut slices: Slices| {
                let voxels = &slices.voxels.host()?[..slices.count * size * size];
                files.install(|| write(voxels))?;
                pass(&to_report, slices.count)?;
                pass(&to_reuse, slices)
            }),
        ];
        let done = watch(written_counts, job.rows.len(), stop, &mut progress);
        let ended: Vec<_> = stages.into_iter().map(finish).collect();
        times.extend(ended.into_iter().collect::<Result<Vec<_>>>()?);
        Result::Ok(done)
    })?;
    if stop.into_inner() {
        return Err(error!(
            Interrupted,
            "interrupted after {done} of {} slices; no output was kept",
            job.rows.len()
        ));
    }
    tally.stages = times;
    Ok(tally)
}

fn filled<T>(count: usize, make: impl Fn() -> Result<T>) -> Result<(Sender<T>, Receiver<T>)> {
    let (sender, receiver) = channel();
    (0..count).try_for_each(|_| pass(&sender, make()?))?;
    Ok((sender, receiver))
}

/// That the next stage has ended is not this one's failure.
fn pass<T>(next: &Sender<T>, item: T) -> Result<()> {
    let _ = next.send(item);
    Ok(())
}

type Stage<'scope> = (&'static str, std::io::Result<ScopedJoinHandle<'scope, Result<Duration>>>);

/// Starts a thread that works on each item until there are no more, and gives the time that it was busy.
fn start<'scope, T>(
    scope: &'scope Scope<'scope, '_>,
    name: &'static str,
    stop: &'scope AtomicBool,
    items: impl IntoIterator<Item = T> + Send + 'scope,
    mut work: impl FnMut(T) -> Result<()> + Send + 'scope,
) -> Stage<'scope> {
    let run = move || {
        let mut busy = Duration::ZERO;
        for item in items.into_iter().take_while(|_| !stop.load(Ordering::Relaxed)) {
            let started = Instant::now();
            work(item).inspect_err(|_| stop.store(true, Ordering::Relaxed))?;
            busy += started.elapsed();
        }
        Ok(busy)
    };
    (name, Builder::new().name(name.to_owned()).spawn_scoped(scope, run))
}

fn finish((name, thread): Stage) -> Result<(&'static str, Duration)> {
    let thread =
        thread.map_err(|cause| error!(Device, "cannot start a thread: {cause}. Set a lower --threads"))?;
    Ok((name, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
}

/// Reports progress until the writer has ended, and gives the number of slices that it wrote.
fn watch(
    written: Receiver<usize>,
    total: usize,
    stop: &AtomicBool,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> usize {
    let mut done = 0;
    loop {
        if !stop.load(Ordering::Relaxed) && progress(Progress { done, total }).is_break() {
            stop.store(true, Ordering::Relaxed);
        }
        match written.recv_timeout(PROGRESS_INTERVAL) {
            Ok(count) => done += count,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return done,
        }
    }
}
