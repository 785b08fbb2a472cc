//! Five threads that pass batches along, in two rings of buffers that are allocated once.
//!
//! ```text
//! read -> upload -> compute -> download -> write
//!   ^---------------'     ^-----------------'
//! ```
//!
//! A stage ends when nothing more can reach it. So when one fails and drops its channels, all others follow.

mod batches;
mod progress;
mod staged;

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use rayon::prelude::*;

pub(crate) use self::batches::Batches;
pub use self::progress::Progress;
pub(crate) use self::progress::{Watcher, tell};
pub(crate) use self::staged::{Copier, Incoming, Staged};
use crate::device::thread_pool;
use crate::error::{Result, error};
use crate::ops::cut;
use crate::{Array, Device, Element};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Work that goes through `steps`, such as rows or frames, a `batch` at a time.
pub(crate) struct Flow<'a> {
    pub device: &'a Device,
    pub steps: Range<usize>,
    pub batch: usize,
    /// Batches that can be on their way in, and as many on their way out.
    pub buffers: usize,
    /// The result of a full batch. Of a shorter one, the same share of it is written.
    pub output_shape: &'a [usize],
}

impl Flow<'_> {
    /// Gives the name of each stage and the time that it was busy. `read` and `write` run on a thread pool.
    pub fn run<I: Incoming, T: Element>(
        &self,
        new_input: impl Fn() -> Result<I> + Send,
        read: impl FnMut(&mut I, Range<usize>) -> Result<()> + Send,
        compute: impl FnMut(&mut I, &mut Array<T>) -> Result<()> + Send,
        write: impl FnMut(&[T]) -> Result<()> + Send,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Vec<(&'static str, Duration)>> {
        self.run_batches(cut(self.steps.clone(), self.batch), new_input, read, compute, write, progress)
    }

    /// The same for any `batches` of those steps. One that is empty is read and computed, but has no result.
    pub fn run_batches<I: Incoming, T: Element>(
        &self,
        mut batches: impl Iterator<Item = Range<usize>> + Send,
        new_input: impl Fn() -> Result<I> + Send,
        mut read: impl FnMut(&mut I, Range<usize>) -> Result<()> + Send,
        mut compute: impl FnMut(&mut I, &mut Array<T>) -> Result<()> + Send,
        mut write: impl FnMut(&[T]) -> Result<()> + Send,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Vec<(&'static str, Duration)>> {
        let Self { device, batch, .. } = *self;
        let (to_read, mut empty_inputs) = ring(self.buffers, new_input);
        let (to_reuse, empty_outputs) = ring(self.buffers, || Staged::<T>::new(device, self.output_shape));
        let uploader = Copier::new(device)?;
        let downloader = Copier::new(device)?;
        // Threads that wait for a disk must not hold up those that compute.
        let files = &thread_pool(device.cpu().threads())?;

        let (to_upload, read_inputs) = channel();
        let (to_compute, uploaded_inputs) = channel();
        let (to_download, computed_outputs) = channel();
        let (to_write, downloaded_outputs) = channel();
        let (to_report, written_counts) = channel();
        let full_count: usize = self.output_shape.iter().product();
        let values = move |steps: usize| if steps == batch { full_count } else { full_count / batch * steps };
        let stop = &AtomicBool::new(false);
        let has_run_out = &AtomicBool::new(false);
        // A batch is taken only when there is room for it, since others may share its source.
        let batches = std::iter::from_fn(move || {
            (!has_run_out.load(Ordering::Relaxed)).then(|| Some((empty_inputs.next()?, batches.next()?)))?
        });
        std::thread::scope(|scope| {
            let stages = [
                start(scope, "read", stop, batches, move |(input, steps): (Result<I>, Range<usize>)| {
                    let mut input = input?;
                    files.install(|| read(&mut input, steps.clone()))?;
                    let count = input.steps(steps.len());
                    has_run_out.store(count < steps.len(), Ordering::Relaxed);
                    if count == 0 && !steps.is_empty() { Ok(()) } else { pass(&to_upload, (input, count)) }
                }),
                start(scope, "upload", stop, read_inputs, move |(mut input, steps): (I, usize)| {
                    input.upload(&uploader)?;
                    pass(&to_compute, (input, steps))
                }),
                start(scope, "compute", stop, empty_outputs.zip(uploaded_inputs), move |pair| {
                    let (output, (mut input, steps)): (Result<Staged<T>>, (I, usize)) = pair;
                    let mut output = output?;
                    compute(&mut input, &mut output.array)?;
                    device.synchronize()?;
                    pass(&to_read, input)?;
                    pass(&to_download, (output, steps))
                }),
                start(
                    scope,
                    "download",
                    stop,
                    computed_outputs,
                    move |(mut output, steps): (Staged<T>, usize)| {
                        downloader.download(&mut output, values(steps))?;
                        pass(&to_write, (output, steps))
                    },
                ),
                start(
                    scope,
                    "write",
                    stop,
                    downloaded_outputs,
                    move |(mut output, steps): (Staged<T>, usize)| {
                        let results = &output.host()?[..values(steps)];
                        if steps > 0 {
                            files.install(|| write(results))?;
                        }
                        pass(&to_report, steps)?;
                        pass(&to_reuse, output)
                    },
                ),
            ];
            let done = watch(written_counts, self.steps.len(), stop, progress);
            let times = stages.map(finish).into_iter().collect::<Result<_>>()?;
            match stop.load(Ordering::Relaxed) {
                true => Err(error!(
                    Interrupted,
                    "interrupted after {done} of {}; no output was kept",
                    self.steps.len()
                )),
                false => Ok(times),
            }
        })
    }
}

/// How many of a batch's values pass a test, found on the current thread pool.
pub(crate) fn count<T: Copy + Sync>(values: &[T], test: impl Fn(T) -> bool + Sync) -> u64 {
    let of_part = |part: &[T]| part.iter().map(|&value| u32::from(test(value))).sum::<u32>();
    values.par_chunks(1 << 18).map(|part| u64::from(of_part(part))).sum()
}

pub(crate) fn first_not_finite(values: &[f32]) -> Option<usize> {
    (count(values, |value| !value.is_finite()) > 0)
        .then(|| values.iter().take_while(|value| value.is_finite()).count())
}

/// Empty buffers, and where they go back to. Each is made by the stage that first needs it, while the others work.
fn ring<T>(count: usize, make: impl Fn() -> Result<T>) -> (Sender<T>, impl Iterator<Item = Result<T>>) {
    let (sender, receiver) = channel();
    (sender, (0..count).map(move |_| make()).chain(receiver.into_iter().map(Ok)))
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
        if !stop.load(Ordering::Relaxed) && progress(Progress { done, total, iteration: None }).is_break() {
            stop.store(true, Ordering::Relaxed);
        }
        match written.recv_timeout(PROGRESS_INTERVAL) {
            Ok(count) => done += count,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return done,
        }
    }
}
