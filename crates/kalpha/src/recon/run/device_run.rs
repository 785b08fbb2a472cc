//! One device at work on a job: from the slabs that are read to finished slices.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc::channel;
use std::time::Instant;

use super::encoding::{Encoder, Encoding};
use super::slices::PlanCache;
use super::source::InputSlab;
use super::{Job, RowCorrector, SlabSource, SliceMaker, StageTimes};
use crate::error::{Result, error};
use crate::ops::cut;
use crate::recon::report::Counts;
use crate::stream::{Copier, Flow, Staged};
use crate::tomo::Parked;
use crate::{Array, Device, Iteration};

/// What comes with the bytes of some slices.
pub(super) struct Delivery {
    /// The volume that the slices belong to, among those of the run's own job.
    pub time: usize,
    pub slices: Range<usize>,
    /// The task that ends with these slices, and what was counted in it.
    pub ended_task: Option<(Range<usize>, Counts)>,
}

impl Delivery {
    /// Gives the receiver the bytes of these slices, with which `words` start.
    fn hand_over(self, job: &Job, encoding: Encoding, words: &[f32], receive: Receiver) -> Result<()> {
        let [_, height, width] = job.slices_shape();
        let length = self.slices.len() * height * width * encoding.value_bytes();
        receive(self, &bytemuck::cast_slice(words)[..length])
    }
}

pub(super) type Receiver<'a> = &'a mut (dyn FnMut(Delivery, &[u8]) -> Result<()> + Send);
/// Hears of a solver's iterations, and at other times of nothing. It may be called on any thread, and can stop the work.
pub(super) type Listener<'a> = &'a (dyn Fn(Option<Iteration>) -> ControlFlow<()> + Sync);

pub(in crate::recon) struct DeviceRun<'a> {
    source: SlabSource<'a>,
    device: &'a Device,
    corrector: RowCorrector,
    maker: SliceMaker<'a>,
}

pub(super) fn ask_to_go_on(listener: Listener, iteration: Option<Iteration>) -> Result<()> {
    listener(iteration).continue_value().ok_or_else(|| error!(Interrupted, "interrupted; no output was kept"))
}

impl<'a> DeviceRun<'a> {
    pub fn new(source: SlabSource<'a>, device: &'a Device, cache: &'a mut PlanCache) -> Result<Self> {
        let maker = SliceMaker::new(source.job, device, cache)?;
        Ok(Self { source, device, corrector: RowCorrector::new(source.job, device)?, maker })
    }

    /// The same run for the `job` of another volume of its time series. Its memory is freed before more is taken.
    fn for_volume(self, job: &Job) -> Result<Self> {
        let Self { source, device, corrector, maker } = self;
        let spare = corrector.into_attenuation();
        let maker = SliceMaker::new(job, device, maker.into_cache())?;
        Ok(Self { source, device, corrector: RowCorrector::reusing(Some(spare), job, device)?, maker })
    }

    /// Does one pass, and leaves the slices that it makes at the start of `slices`.
    pub fn compute(
        &mut self,
        slab: &mut InputSlab,
        slices: &mut Array<f32>,
        counts: &mut Counts,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<()> {
        self.corrector.run(slab, &mut counts.repairs)?;
        self.maker.run(&slab.pass, &self.corrector.attenuation, slices, counts, progress)
    }

    /// Does tasks slab by slab, with reading, computing and writing overlapped. A task is taken when there is room for it.
    pub(super) fn stream(
        self,
        tasks: impl Iterator<Item = Range<usize>> + Send,
        encoding: Encoding,
        receive: Receiver,
        listener: Listener,
    ) -> Result<StageTimes> {
        let Self { source, device, .. } = self;
        let job = source.job;
        // The flow knows only ranges of slices, so passes and deliveries travel beside it, in the same order.
        let (to_reader, passes) = channel();
        let (to_writer, deliveries) = channel();
        let batches =
            source.passes(tasks, job.number_of(device), || ask_to_go_on(listener, None)).map(move |next| {
                let slices = next.as_ref().map_or(0..0, |(pass, _)| pass.slices.clone());
                to_reader.send(next).map_or(0..0, |()| slices)
            });
        let read = move |slab: &mut InputSlab, _| {
            let pass;
            (pass, slab.volume) = passes.recv().unwrap_or(Ok(Default::default()))?;
            source.read(slab, pass)
        };
        let mut run = Some(self);
        let mut time = 0;
        let mut counts = Counts::default();
        let mut encoder = Encoder::new(device, encoding, job.slices_shape())?;
        let compute = move |slab: &mut InputSlab, buffer: &mut Array<f32>| {
            if let Some(volume) = slab.volume.take().filter(|volume| volume.time != time) {
                time = volume.time;
                run = run.take().map(|run| run.for_volume(&volume.job)).transpose()?;
            }
            let run = run.as_mut().expect("no slab is computed after a failure");
            run.compute(slab, encoder.slices(buffer), &mut counts, &mut |iteration| {
                listener(Some(iteration))
            })?;
            let pass = &slab.pass;
            if !pass.slices.is_empty() {
                encoder.encode(buffer, pass.slices.len(), &mut counts)?;
                let ended_task = pass.ends_task().then(|| (pass.task.clone(), std::mem::take(&mut counts)));
                // A writer that has ended reports its own failure.
                let _ = to_writer.send(Delivery { time, slices: pass.slices.clone(), ended_task });
            }
            Ok(())
        };
        let write = move |words: &[f32]| {
            deliveries.recv().map_or(Ok(()), |delivery| delivery.hand_over(job, encoding, words, receive))
        };
        let flow = Flow {
            device,
            steps: job.setup.slices.clone(),
            batch: job.slabs.rows,
            buffers: job.slabs.buffers,
            output_shape: &encoding.buffer_shape(job.slices_shape()),
        };
        flow.run_batches(batches, || source.new_slab(device), read, compute, write, |_| listener(None))
            .map(StageTimes)
    }

    /// Solves for all slabs together. Reading and writing are too short beside the iterations to be worth overlapping.
    pub(super) fn solve_joined(
        &mut self,
        encoding: Encoding,
        receive: Receiver,
        listener: Listener,
    ) -> Result<StageTimes> {
        let Self { source, device, corrector, maker: SliceMaker { cache, cutter, slice_steps, .. } } = self;
        let plan = cache.plan();
        let all = &source.job.setup.slices;
        let slab_rows = source.job.slabs.rows;
        let mut buffer = Staged::<f32>::new(device, &encoding.buffer_shape(source.job.slices_shape()))?;
        let mut encoder = Encoder::new(device, encoding, source.job.slices_shape())?;
        let slices = cutter.target(encoder.slices(&mut buffer.array));
        let mut parked = Parked::new(all.clone());
        let mut counts = Counts::default();
        let mut times = StageTimes::default();

        let park = |slab: &mut InputSlab| {
            ask_to_go_on(listener, None)?;
            corrector.run(slab, &mut counts.repairs)?;
            device.synchronize()?;
            match slab.pass.ready.len() {
                0 => Ok(()),
                rows => parked.add(plan, &corrector.attenuation, slices, rows),
            }
        };
        times.measure("read", || source.for_each_slab([all.clone()], device, park))?;

        let tell = &mut |iteration| ask_to_go_on(listener, iteration);
        counts.solver =
            times.measure("compute", || parked.solve(plan, &mut corrector.attenuation, slices, tell))?;

        let writing = Instant::now();
        let copier = Copier::new(device)?;
        for (slab_number, numbers) in cut(all.clone(), slab_rows).enumerate() {
            let slices = encoder.slices(&mut buffer.array);
            cutter.target(slices).upload(parked.volume(slab_number))?;
            cutter.run(slices)?;
            slice_steps.run(slices, numbers.clone())?;
            encoder.encode(&mut buffer.array, numbers.len(), &mut counts)?;
            device.synchronize()?;
            let count = buffer.array.count() / slab_rows * numbers.len();
            copier.download(&mut buffer, count)?;
            let words = buffer.host()?;
            let ended_task = (numbers.end == all.end).then(|| (all.clone(), std::mem::take(&mut counts)));
            let delivery = Delivery { time: 0, slices: numbers, ended_task };
            device.cpu().pool.install(|| delivery.hand_over(source.job, encoding, words, receive))?;
            ask_to_go_on(listener, None)?;
        }
        times.add("write", writing.elapsed());
        Ok(times)
    }
}
