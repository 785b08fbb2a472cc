//! One device at work on a job: from slabs of attenuation to slices.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc::channel;
use std::time::Instant;

use super::assembly::Assembly;
use super::job::{Job, Stages};
use super::lines::Post;
use super::report::Counts;
use super::schedule::Turn;
use super::supply::{Parcel, Preparation, Supply};
use crate::error::{Result, error};
use crate::ops::cut;
use crate::ops::polynomial::Polynomial;
use crate::stream::{Copier, Flow, Staged};
use crate::tomo::{Parked, Portion, Settings};
use crate::{Array, Device, Geometry, Iteration, ReconPlan};

/// Takes the slices of some lines. With the last of a unit come the unit and what was counted in it.
pub(super) type Receiver<'a> =
    &'a mut (dyn FnMut(Range<usize>, &[f32], Option<(Range<usize>, Counts)>) -> Result<()> + Send);
/// Hears of a solver's iterations, and at other times of nothing. It may be called on any thread, and can stop the work.
pub(super) type Listener<'a> = &'a (dyn Fn(Option<Iteration>) -> ControlFlow<()> + Sync);

/// A plan that serves again for the same geometry, settings and portion.
pub(super) struct Kept((Geometry, Settings, Portion), ReconPlan);

pub(super) struct Run<'a> {
    supply: Supply<'a>,
    device: &'a Device,
    preparation: Preparation,
    plan: &'a mut ReconPlan,
    assembly: Option<Assembly>,
    finish: Finish,
}

/// What is done to slices.
struct Finish {
    units: Option<Polynomial>,
    post: Option<Post>,
}

impl Finish {
    fn run(&mut self, slices: &mut Array<f32>, numbers: Range<usize>) -> Result<()> {
        if let Some(units) = &self.units {
            units.run(slices)?;
        }
        self.post.as_mut().map_or(Ok(()), |post| post.run(slices, numbers))
    }
}

fn check(listener: Listener, iteration: Option<Iteration>) -> Result<()> {
    listener(iteration).continue_value().ok_or_else(|| error!(Interrupted, "interrupted; no output was kept"))
}

impl<'a> Run<'a> {
    pub fn new(supply: Supply<'a>, device: &'a Device, kept: &'a mut Option<Kept>) -> Result<Self> {
        let job @ Job { request, slabs, .. } = supply.job;
        let domain = request.domain(&job.usable);
        let key = (slabs.geometry(request, domain.as_ref()), request.settings.clone(), slabs.portion());
        let fitting = kept.take().filter(|kept| kept.0 == key);
        let mut plan = fitting
            .map_or_else(|| ReconPlan::in_portions(device, &key.0, &key.1, key.2), |kept| Ok(kept.1))?;
        let finish = Finish {
            units: request.values.scale.map(|scale| Polynomial::new(device, &[scale])).transpose()?,
            post: Post::new(device, &request.lines, slabs.rows)?,
        };
        Ok(Self {
            supply,
            device,
            preparation: Preparation::new(job, device)?,
            assembly: domain.map(|domain| Assembly::new(&mut plan, domain, key.2)).transpose()?,
            plan: &mut kept.insert(Kept(key, plan)).1,
            finish,
        })
    }

    /// One turn, which leaves the slices that it makes at the start of `slices`.
    pub fn compute(
        &mut self,
        parcel: &mut Parcel,
        slices: &mut Array<f32>,
        counts: &mut Counts,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<()> {
        self.preparation.take(parcel, &mut counts.repairs)?;
        let (turn @ Turn { made, .. }, attenuation) = (&parcel.turn, &self.preparation.attenuation);
        match &mut self.assembly {
            Some(assembly) => assembly.run(self.plan, turn, (attenuation, slices), counts, progress)?,
            None if made.is_empty() => {}
            None => counts.solver.add(self.plan.run_rows(attenuation, slices, made.len(), progress)?),
        }
        if made.is_empty() { Ok(()) } else { self.finish.run(slices, made.clone()) }
    }

    /// Each slab by itself, with the stages overlapped. A unit is taken when there is room for it.
    pub fn stream(
        &mut self,
        units: impl Iterator<Item = Range<usize>> + Send,
        receive: Receiver,
        listener: Listener,
    ) -> Result<Stages> {
        let (supply, device, mut counts) = (self.supply, self.device, Counts::default());
        let ((to_reader, begun), (to_writer, computed)) = (channel(), channel());
        let batches = units.flat_map(move |unit| supply.turns(unit)).map(move |turn: Turn| {
            let made = turn.made.clone();
            to_reader.send(turn).map_or(0..0, |()| made)
        });
        let compute = move |parcel: &mut Parcel, slices: &mut Array<f32>| {
            self.compute(parcel, slices, &mut counts, &mut |iteration| listener(Some(iteration)))?;
            let turn @ Turn { made, unit, .. } = &parcel.turn;
            if !made.is_empty() {
                let _ = to_writer.send((
                    made.clone(),
                    turn.is_last().then(|| (unit.clone(), std::mem::take(&mut counts))),
                ));
            }
            Ok(())
        };
        let Job { slabs, request, .. } = supply.job;
        let flow = Flow {
            device,
            steps: request.slices.clone(),
            batch: slabs.rows,
            buffers: slabs.buffers,
            output_shape: &supply.job.slab_shape(),
        };
        let read = move |parcel: &mut Parcel, _| supply.read(parcel, begun.recv().unwrap_or_default());
        let write = move |slices: &[f32]| {
            computed.recv().map_or(Ok(()), |(lines, ended)| receive(lines, slices, ended))
        };
        flow.run_batches(batches, || supply.new_parcel(device), read, compute, write, |_| listener(None))
    }

    /// All slabs together. Reading and writing are too short beside the iterations to be worth overlapping.
    pub fn join(&mut self, receive: Receiver, listener: Listener) -> Result<Stages> {
        let (Self { supply, device, preparation, plan, finish, .. }, mut counts) = (self, Counts::default());
        let (Job { request, slabs, .. }, pool, copier) =
            (supply.job, &device.cpu().pool, Copier::new(device)?);
        let (all, mut parcel, mut slices) = (
            &request.slices,
            supply.new_parcel(device)?,
            Staged::<f32>::new(device, &supply.job.slab_shape())?,
        );
        let (mut parked, reading) = (Parked::new(all.len()), Instant::now());
        for turn in supply.turns(all.clone()) {
            check(listener, None)?;
            supply.bring(&mut parcel, turn, device)?;
            preparation.take(&mut parcel, &mut counts.repairs)?;
            device.synchronize()?;
            if !parcel.turn.given.is_empty() {
                parked.add(plan, &preparation.attenuation, &mut slices.array, parcel.turn.given.len())?;
            }
        }
        let solving = Instant::now();
        counts.solver =
            parked.solve(plan, &mut preparation.attenuation, &mut slices.array, &mut |iteration| {
                check(listener, iteration)
            })?;
        let writing = Instant::now();
        for (number, lines) in cut(all.clone(), slabs.rows).enumerate() {
            slices.array.upload(parked.volume(number))?;
            finish.run(&mut slices.array, lines.clone())?;
            device.synchronize()?;
            let (values, ended) = (
                slices.array.count() / slabs.rows * lines.len(),
                (lines.end == all.end).then(|| (all.clone(), std::mem::take(&mut counts))),
            );
            copier.download(&mut slices, values)?;
            let results = &slices.host()?[..values];
            pool.install(|| receive(lines, results, ended))?;
            check(listener, None)?;
        }
        Ok(vec![("read", solving - reading), ("compute", writing - solving), ("write", writing.elapsed())])
    }
}
