//! All devices at work on a job. Each has a thread, and takes its next unit from one queue.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::job::{Job, Stages, add_times, timed};
use super::report::Counts;
use super::run::{Kept, Run};
use super::slabs::Way;
use super::stash::Stash;
use super::supply::Supply;
use crate::error::{ErrorKind, Result, error};
use crate::stream::Watcher;
use crate::{Device, Progress};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

/// Where slices go. Each device has a `Hand` of its own, for the unit that it is at.
pub(super) trait Target: Sync {
    type Hand: Default + Send;

    /// Takes the slices of some lines.
    fn put(&self, hand: &mut Self::Hand, lines: Range<usize>, slices: &[f32]) -> Result<()>;

    /// All of a unit has been put.
    fn close(&self, hand: &mut Self::Hand, unit: Range<usize>, counts: Counts) -> Result<()>;
}

/// Some units, and the lines of the shard that they are part of.
pub(super) struct Stretch {
    pub lines: Range<usize>,
    pub units: Vec<Range<usize>>,
}

impl Stretch {
    /// The first line that must be read for its units, and the end of the last. A stash has all of a shard's.
    pub fn span(&self, is_stashed: bool) -> (usize, usize) {
        let ends = self.units.first().zip(self.units.last()).filter(|_| !is_stashed);
        ends.map_or((self.lines.start, self.lines.end), |(first, last)| (first.start, last.end))
    }
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `kept` has a place for each device. The progress counts the slices of these units.
pub(super) fn work(
    job: &Job,
    kept: &mut [Option<Kept>],
    stretches: Vec<Stretch>,
    target: &impl Target,
    progress: Watcher,
) -> Result<Stages> {
    let total = stretches.iter().flat_map(|stretch| &stretch.units).map(Range::len).sum();
    let (done, mut stages) = (AtomicUsize::new(0), Vec::new());
    let mut watch = |iteration| progress(Progress { done: done.load(Ordering::Relaxed), total, iteration });
    let Way::Scratch { frames } = job.slabs.way else {
        let units = stretches.into_iter().flat_map(|stretch| stretch.units).collect();
        return share(Supply { job, stash: None }, kept, units, (target, &done), &mut watch);
    };
    for Stretch { lines, units } in stretches.into_iter().filter(|stretch| !stretch.units.is_empty()) {
        // The passes through the file count on the memory of the plans.
        kept.fill_with(|| None);
        let stash = timed("frames", &mut stages, || Stash::fill(job, lines, frames, &mut |_| watch(None)))?;
        add_times(
            &mut stages,
            share(Supply { job, stash: Some(&stash) }, kept, units, (target, &done), &mut watch)?,
        );
    }
    Ok(stages)
}

/// Gives the times of the stages as means over the devices.
fn share<T: Target>(
    supply: Supply,
    kept: &mut [Option<Kept>],
    units: Vec<Range<usize>>,
    (target, done): (&T, &AtomicUsize),
    watch: &mut dyn FnMut(Option<crate::Iteration>) -> ControlFlow<()>,
) -> Result<Stages> {
    let (job, count) = (supply.job, supply.job.devices.len().min(units.len()));
    let (queue, latest, is_stopped) =
        (Mutex::new(units.into_iter()), Mutex::new(None), AtomicBool::new(false));
    let listener = |iteration: Option<_>| {
        if iteration.is_some() {
            *locked(&latest) = iteration;
        }
        if is_stopped.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    // Each device is sure of one unit, however far another reads ahead.
    let firsts: Vec<_> = locked(&queue).by_ref().take(count).collect();
    let work = |device: &Device, kept: &mut Option<Kept>, first: Range<usize>| {
        let (mut stages, mut hand) = (Vec::new(), T::Hand::default());
        let mut run = timed("plan", &mut stages, || Run::new(supply, device, kept))?;
        let mut receive = |lines: Range<usize>, slices: &[f32], ended: Option<(Range<usize>, Counts)>| {
            target.put(&mut hand, lines.clone(), slices)?;
            if let Some((unit, mut counts)) = ended {
                counts.repairs.add(supply.stash.map(|stash| stash.counts_with(&unit)).unwrap_or_default());
                target.close(&mut hand, unit, counts)?;
            }
            done.fetch_add(lines.len(), Ordering::Relaxed);
            Ok(())
        };
        stages.extend(match job.slabs.are_joined(&job.request) {
            true => run.join(&mut receive, &listener),
            false => run.stream(
                [first].into_iter().chain(std::iter::from_fn(|| locked(&queue).next())),
                &mut receive,
                &listener,
            ),
        }?);
        Result::Ok(stages)
    };
    let ((to_caller, ended), mut outcomes) = (channel(), Vec::new());
    std::thread::scope(|scope| {
        for ((device, kept), first) in job.devices.iter().zip(kept).zip(firsts) {
            let (work, to_caller) = (&work, to_caller.clone());
            if let Err(cause) = std::thread::Builder::new()
                .spawn_scoped(scope, move || to_caller.send(work(device, kept, first)))
            {
                outcomes.push(Err(error!(Device, "cannot start a thread: {cause}. Set a lower --threads")));
            }
        }
        drop(to_caller);
        loop {
            let iteration = *locked(&latest);
            if outcomes.iter().any(Result::is_err)
                || !is_stopped.load(Ordering::Relaxed) && watch(iteration).is_break()
            {
                is_stopped.store(true, Ordering::Relaxed);
            }
            match ended.recv_timeout(PROGRESS_INTERVAL) {
                Ok(outcome) => outcomes.push(outcome),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    // The devices that were stopped for another's failure have only been interrupted.
    outcomes
        .sort_by_key(|outcome| outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted));
    let mut stages = Vec::new();
    for outcome in outcomes {
        add_times(&mut stages, outcome?.into_iter().map(|(name, busy)| (name, busy / count as u32)));
    }
    Ok(stages)
}
