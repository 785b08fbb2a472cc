//! All devices at work on a job. Each has a thread, and takes its next task from one queue.

use std::ops::{ControlFlow, Range};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::device_run::{Delivery, ask_to_go_on};
use super::slices::PlanCache;
use super::{DeviceRun, Encoding, Job, JobHints, SlabSource, StageTimes};
use crate::error::{ErrorKind, Result, error};
use crate::locking::locked;
use crate::recon::correct::SpillFile;
use crate::recon::report::Counts;
use crate::recon::schedule::{Halo, Plan};
use crate::recon::setup::Setup;
use crate::stream::Watcher;
use crate::{Device, Iteration, Progress};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

/// Where slices go. It is shared by all devices.
pub(in crate::recon) trait SliceSink: Sync {
    /// What a device keeps from the first slices of a task to its end.
    type TaskState: Default + Send;

    /// The form in which it takes slices.
    fn encoding(&self) -> Encoding;

    /// Takes the `bytes` of the slices with these `numbers`. They are aligned for their type.
    fn put(&self, state: &mut Self::TaskState, numbers: Range<usize>, bytes: &[u8]) -> Result<()>;

    /// Is called once all slices of a task have been put.
    fn end_task(&self, state: &mut Self::TaskState, task: Range<usize>, counts: Counts) -> Result<()>;
}

/// The tasks that are to be done in one shard.
pub(in crate::recon) struct TaskGroup {
    /// All slices of the shard. A spill file holds the rows of them all, however few tasks are left.
    pub slices: Range<usize>,
    pub tasks: Vec<Range<usize>>,
}

impl TaskGroup {
    /// All tasks of a job.
    pub fn of_job(job: &Job) -> Self {
        let slices = job.setup.all_slices();
        Self { tasks: job.setup.tasks_of(slices.clone(), Plan::task_slices_of(job)).collect(), slices }
    }

    /// All `slices`, in tasks of `task_slices` each.
    pub fn whole(slices: Range<usize>, task_slices: usize) -> Self {
        Self { tasks: crate::ops::cut(slices.clone(), task_slices).collect(), slices }
    }
}

/// Some devices, each with the plan that it last used.
pub(in crate::recon) struct Workers {
    devices: Vec<Device>,
    plans: Vec<PlanCache>,
}

impl Workers {
    pub fn new(device: &Device) -> Self {
        Self { devices: vec![device.clone()], plans: vec![PlanCache::default()] }
    }

    pub fn add(&mut self, device: &Device) {
        self.devices.push(device.clone());
        self.plans.push(PlanCache::default());
    }

    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// The cached plan of the first device.
    pub fn first_plan(&mut self) -> &mut PlanCache {
        &mut self.plans[0]
    }

    pub fn free_plans(&mut self) {
        self.plans.fill_with(PlanCache::default);
    }

    /// Makes a job for these devices. The plans of the last job are freed if the new one does not fit beside them.
    pub fn prepare(&mut self, setup: &Setup, hints: JobHints, progress: Watcher) -> Result<Job> {
        let is_repeat =
            |(number, device): (usize, &Device)| self.devices[..number].iter().any(|other| other.is(device));
        if self.devices.iter().enumerate().any(is_repeat) {
            return Err(error!(Argument, "one Device is given twice. Open it twice instead"));
        }
        match Job::new(setup, &self.devices, &hints, progress) {
            Err(error)
                if error.kind() == ErrorKind::Memory && !self.plans.iter().all(PlanCache::is_empty) =>
            {
                self.free_plans();
                Job::new(setup, &self.devices, &hints, progress)
            }
            job => job,
        }
    }

    /// Does the tasks of some groups. The progress counts their slices alone.
    pub fn run(
        &mut self,
        job: &Job,
        groups: Vec<TaskGroup>,
        sink: &impl SliceSink,
        progress: Watcher,
    ) -> Result<StageTimes> {
        let total = groups.iter().flat_map(|group| &group.tasks).map(Range::len).sum();
        let done = AtomicUsize::new(0);
        let mut watch =
            |iteration| progress(Progress { done: done.load(Ordering::Relaxed), total, iteration });
        let Halo::Spilled { frames } = job.slabs.halo else {
            let tasks = groups.into_iter().flat_map(|group| group.tasks).collect();
            return Shared::new(SlabSource { job, spill: None }, tasks, sink, &done)
                .run(&mut self.plans, &mut watch);
        };
        let mut times = StageTimes::default();
        for TaskGroup { slices, tasks } in groups.into_iter().filter(|group| !group.tasks.is_empty()) {
            // Filling the file counts on the memory that the plans take.
            self.free_plans();
            let spill =
                times.measure("frames", || SpillFile::fill(job, slices, frames, &mut |_| watch(None)))?;
            let source = SlabSource { job, spill: Some(&spill) };
            times.add_all(Shared::new(source, tasks, sink, &done).run(&mut self.plans, &mut watch)?);
        }
        Ok(times)
    }
}

/// What the threads of all devices share.
struct Shared<'a, S> {
    source: SlabSource<'a>,
    queue: Mutex<std::vec::IntoIter<Range<usize>>>,
    sink: &'a S,
    done_slices: &'a AtomicUsize,
    latest_iteration: Mutex<Option<Iteration>>,
    is_stopped: AtomicBool,
}

/// Is told of a solver's latest iteration on the calling thread, and can stop the work.
type Watch<'a> = &'a mut dyn FnMut(Option<Iteration>) -> ControlFlow<()>;

impl<'a, S: SliceSink> Shared<'a, S> {
    fn new(
        source: SlabSource<'a>,
        tasks: Vec<Range<usize>>,
        sink: &'a S,
        done_slices: &'a AtomicUsize,
    ) -> Self {
        let queue = Mutex::new(tasks.into_iter());
        Self {
            source,
            queue,
            sink,
            done_slices,
            latest_iteration: Mutex::default(),
            is_stopped: AtomicBool::new(false),
        }
    }

    /// Runs each device on a thread of its own. Gives the times of the stages as means over the devices.
    fn run(&self, plans: &mut [PlanCache], watch: Watch) -> Result<StageTimes> {
        let devices = &self.source.job.devices;
        // Each device is sure of one task, however far another reads ahead.
        let first_tasks: Vec<_> = locked(&self.queue).by_ref().take(devices.len()).collect();
        let busy_devices = first_tasks.len() as u32;
        let mut outcomes = std::thread::scope(|scope| {
            let (to_caller, ended) = channel();
            for ((device, plan), first_task) in devices.iter().zip(plans).zip(first_tasks) {
                let from_thread = to_caller.clone();
                let work = move || from_thread.send(self.run_device(device, plan, first_task));
                if let Err(cause) = std::thread::Builder::new().spawn_scoped(scope, work) {
                    let _ = to_caller
                        .send(Err(error!(Device, "cannot start a thread: {cause}. Set a lower --threads")));
                }
            }
            drop(to_caller);
            self.wait_for_all(&ended, watch)
        });
        // The devices that were stopped for another's failure have only been interrupted, so that failure comes first.
        outcomes.sort_by_key(|outcome| {
            outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted)
        });
        let mut times = StageTimes::default();
        for outcome in outcomes {
            outcome?.0.into_iter().for_each(|(name, busy)| times.add(name, busy / busy_devices));
        }
        Ok(times)
    }

    /// Reports progress until every thread has ended. The first failure stops the others.
    fn wait_for_all(&self, ended: &Receiver<Result<StageTimes>>, watch: Watch) -> Vec<Result<StageTimes>> {
        let mut outcomes: Vec<Result<_>> = Vec::new();
        loop {
            let iteration = *locked(&self.latest_iteration);
            let has_failed = outcomes.iter().any(Result::is_err);
            if has_failed || !self.is_stopped.load(Ordering::Relaxed) && watch(iteration).is_break() {
                self.is_stopped.store(true, Ordering::Relaxed);
            }
            match ended.recv_timeout(PROGRESS_INTERVAL) {
                Ok(outcome) => outcomes.push(outcome),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return outcomes,
            }
        }
    }

    fn run_device(
        &self,
        device: &Device,
        plan: &mut PlanCache,
        first_task: Range<usize>,
    ) -> Result<StageTimes> {
        let later_tasks = std::iter::from_fn(|| locked(&self.queue).next());
        let tasks = std::iter::once(first_task).chain(later_tasks);
        let job = self.source.job;
        // The volumes of a time series flow through one run, unless each is solved as a whole.
        let is_series_of_wholes = job.setup.series.is_some() && job.slabs.are_joined(&job.setup);
        if job.setup.windowed_helix().is_none() && !is_series_of_wholes {
            return self.run_tasks(self.source, 0, device, plan, tasks);
        }
        let own = job.number_of(device);
        let tell = &mut || ask_to_go_on(&|iteration| self.listen(iteration), None);
        let mut times = StageTimes::default();
        for task in tasks {
            // The last window's plan must be gone before this one's frames are cached.
            *plan = PlanCache::default();
            let (time, slices) = job.setup.time_and_slices(&task);
            let window = if is_series_of_wholes {
                job.at_time(time, own, tell)?
            } else {
                job.of_block(task, own, tell)?
            };
            let source = SlabSource { job: &window, spill: None };
            times.add_all(self.run_tasks(source, time, device, plan, std::iter::once(slices))?);
        }
        Ok(times)
    }

    /// `first_time` is the time of the first volume that the `source` has.
    fn run_tasks(
        &self,
        source: SlabSource,
        first_time: usize,
        device: &Device,
        plan: &mut PlanCache,
        tasks: impl Iterator<Item = Range<usize>> + Send,
    ) -> Result<StageTimes> {
        let mut times = StageTimes::default();
        let mut run = times.measure("plan", || DeviceRun::new(source, device, plan))?;
        let mut state = S::TaskState::default();
        let receive = &mut |delivery: Delivery, bytes: &[u8]| {
            self.deliver(&mut state, Delivery { time: first_time + delivery.time, ..delivery }, bytes)
        };
        let listener = &|iteration| self.listen(iteration);
        times.add_all(if source.job.slabs.are_joined(&source.job.setup) {
            run.solve_joined(self.sink.encoding(), receive, listener)?
        } else {
            run.stream(tasks, self.sink.encoding(), receive, listener)?
        });
        Ok(times)
    }

    fn deliver(&self, state: &mut S::TaskState, delivery: Delivery, bytes: &[u8]) -> Result<()> {
        let numbered = |slices| self.source.job.setup.numbers_at_time(delivery.time, slices);
        self.sink.put(state, numbered(&delivery.slices), bytes)?;
        if let Some((task, mut counts)) = delivery.ended_task {
            counts.repairs.add(self.source.spilled_repairs(&task));
            self.sink.end_task(state, numbered(&task), counts)?;
        }
        self.done_slices.fetch_add(delivery.slices.len(), Ordering::Relaxed);
        Ok(())
    }

    fn listen(&self, iteration: Option<Iteration>) -> ControlFlow<()> {
        if iteration.is_some() {
            *locked(&self.latest_iteration) = iteration;
        }
        if self.is_stopped.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
