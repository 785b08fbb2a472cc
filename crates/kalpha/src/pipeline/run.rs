//! A job at work: from its slabs of attenuation to slices.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::Report;
use super::job::{Job, Stages, Watcher, tell};
use super::lines::Post;
use super::slabs::Way;
use super::supply::{self, Parcel, Preparation, Supply};
use super::values::{Extremes, Greys};
use crate::ops::cut;
use crate::ops::polynomial::Polynomial;
use crate::stream::{Copier, Flow, Incoming, Staged, count};
use crate::tomo::{Parked, Settings, Tally};
use crate::{Array, Geometry, ReconPlan, Result, Solution};

/// The range of integers comes from all slices if they are this few. Else it comes from some short runs of them, and
/// has room on each side for the others.
const FEW_SLICES: usize = 32;
const SAMPLED_RUNS: usize = 8;
const ROOM: f64 = 0.1;

type Writer<'a> = &'a mut (dyn FnMut(&[f32]) -> Result<()> + Send);

/// A plan that serves again for the same geometry, settings and batch.
pub(super) struct Kept((Geometry, Settings, usize), ReconPlan);

pub(super) struct Run<'a> {
    job: &'a Job<'a>,
    supply: Supply<'a>,
    preparation: Preparation,
    plan: &'a mut ReconPlan,
    finish: Finish,
    stages: Stages,
}

/// What is done to slices.
struct Finish {
    units: Option<Polynomial>,
    post: Option<Post>,
}

impl Finish {
    fn run(&mut self, slices: &mut Array<f32>, numbers: Range<usize>) -> Result<()> {
        self.units.iter().try_for_each(|units| units.run(slices))?;
        self.post.iter_mut().try_for_each(|post| post.run(slices, numbers.clone()))
    }
}

impl<'a> Run<'a> {
    pub fn new(job: &'a Job<'a>, kept: &'a mut Option<Kept>, progress: Watcher) -> Result<Self> {
        let (Job { request, device, slabs, .. }, planning) = (job, Instant::now());
        let key = (
            request.geometry.part(0..request.geometry.views(), slabs.rows),
            request.settings.clone(),
            slabs.batch,
        );
        // The passes through a scratch file count on its memory.
        let fitting = kept.take().filter(|kept| kept.0 == key && !matches!(slabs.way, Way::Scratch { .. }));
        let (supply, preparation, mut stages) = supply::open(job, progress)?;
        let plan = fitting
            .map_or_else(|| ReconPlan::with_batch(device, &key.0, &key.1, slabs.batch), |kept| Ok(kept.1))?;
        let finish = Finish {
            units: request.values.scale.map(|scale| Polynomial::new(device, &[scale])).transpose()?,
            post: Post::new(device, &request.lines, slabs.rows)?,
        };
        stages.push(("plan", planning.elapsed().saturating_sub(stages.iter().map(|stage| stage.1).sum())));
        Ok(Self { job, supply, preparation, plan: &mut kept.insert(Kept(key, plan)).1, finish, stages })
    }

    /// The integers that are asked for. Without a range, some slices are reconstructed to find one.
    pub fn greys(&mut self, progress: Watcher) -> Result<Option<Greys>> {
        let (request, started) = (&self.job.request, Instant::now());
        let (Some(bits), all) = (request.values.bits, &request.slices) else { return Ok(None) };
        if let Some(range) = request.values.range {
            return Ok(Some(Greys { bits, range }));
        }
        // Each run brings the lines that it needs, so fewer are taken where those are many.
        let runs = (all.len() / (4 * request.reach()).max(1)).clamp(3, SAMPLED_RUNS);
        let middles = (0..runs).map(|run| all.start + (2 * run + 1) * all.len() / (2 * runs));
        let (sampled, room): (Vec<_>, _) = if all.len() <= FEW_SLICES {
            (vec![all.clone()], 0.0)
        } else {
            (middles.map(|middle| middle - 2..middle + 2).collect(), ROOM)
        };
        let (mut parcel, mut slices, mut seen) = (
            self.supply.new_parcel()?,
            Staged::new(self.job.device, &self.job.slab_shape())?,
            Extremes::NONE,
        );
        for lines in sampled {
            for turn in self.supply.begin(lines, &mut self.preparation).turns() {
                tell(progress, [0, all.len()], None)?;
                let Some(lines) = self.prepare(&mut parcel, turn)? else { continue };
                let mut watch = |iteration| {
                    progress(crate::Progress { done: 0, total: all.len(), iteration: Some(iteration) })
                };
                self.plan.run_rows(
                    &self.preparation.attenuation,
                    &mut slices.array,
                    lines.len(),
                    &mut watch,
                )?;
                self.deliver(&mut slices, lines, &mut |values| {
                    seen = seen.with(values);
                    Ok(())
                })?;
            }
        }
        self.preparation.forget();
        self.stages.push(("range", started.elapsed()));
        // Parts of a volume are not quite what total variation makes of all of it.
        Ok(Some(Greys {
            bits,
            range: seen.range(if self.job.slabs.are_joined(request) { ROOM } else { room }),
        }))
    }

    /// Reconstructs the slices, and gives them to `write` in order.
    pub fn finish(mut self, greys: Option<Greys>, write: Writer, progress: Watcher) -> Result<Report> {
        let (job @ Job { request, slabs, .. }, mut not_finite) = (self.job, 0);
        let write = &mut |slices: &[f32]| {
            if request.lines.post.is_some() || request.corrections.hardening.is_some() {
                not_finite += count(slices, |value| !value.is_finite());
            }
            write(slices)
        };
        let (tally, stages) = if slabs.are_joined(request) {
            self.join(write, progress)
        } else {
            self.stream(write, progress)
        }?;
        let (Solution { residuals, tv_weight, warnings }, repairs, [views, _, columns]) =
            (tally.into(), self.preparation.into_tally(), request.scan.shape());
        let flag = if request.lines.post.is_some() { "--post" } else { "--hardening" };
        let about_results = Vec::from_iter(
            (not_finite > 0).then(|| format!("{flag}: {not_finite} result(s) are NaN or infinite")),
        );
        Ok(Report {
            shape: request.geometry.volume_shape(),
            rows: request.rows(),
            center: request.center,
            found_center: job.found_center.clone(),
            tilt: request.tilt.map_or(0.0, |tilt| tilt.angle),
            tilt_uncertainty: job.found_tilt.as_ref().map(|found| found.uncertainty),
            steps: request.steps(greys),
            method: request.settings.method,
            residuals,
            tv_weight,
            voxel_size: request.voxel(),
            range: greys.map(|greys| greys.range),
            slab_rows: slabs.rows,
            repaired_pixels: repairs.repaired_pixels([views, columns]),
            zingers: repairs.zingers,
            warnings: [
                job.warnings(),
                repairs.warnings(views * request.binning.rows(&job.usable).len() * columns),
                warnings,
                about_results,
            ]
            .concat(),
            elapsed: job.started.elapsed(),
            stages: [job.stages.clone(), self.stages, stages].concat(),
        })
    }

    /// Each slab by itself, with the stages overlapped.
    fn stream(&mut self, write: Writer, progress: Watcher) -> Result<(Tally, Stages)> {
        let Self { job, supply, preparation, plan, finish, .. } = self;
        let schedule = supply.begin(job.request.slices.clone(), preparation);
        // A solver runs on another thread than the caller's.
        let (latest, is_stopped, mut tally) = (Mutex::new(None), AtomicBool::new(false), Tally::default());
        let latest = || latest.lock().unwrap_or_else(PoisonError::into_inner);
        let watch = |written: crate::Progress| {
            let iteration = *latest();
            let answer = progress(crate::Progress { iteration, ..written });
            is_stopped.fetch_or(answer.is_break(), Ordering::Relaxed);
            answer
        };
        let compute = |parcel: &mut Parcel, slices: &mut Array<f32>| {
            preparation.take(parcel)?;
            let Some(lines) = Some(parcel.turn.given.clone()).filter(|lines| !lines.is_empty()) else {
                return Ok(());
            };
            tally.add(plan.run_rows(&preparation.attenuation, slices, lines.len(), &mut |iteration| {
                *latest() = Some(iteration);
                if is_stopped.load(Ordering::Relaxed) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?);
            finish.run(slices, lines)
        };
        let (mut turns, steps) = (schedule.turns(), schedule.given.clone());
        let flow = Flow {
            device: job.device,
            steps,
            batch: job.slabs.rows,
            buffers: job.slabs.buffers,
            delay: schedule.delay,
            output_shape: &job.slab_shape(),
        };
        let read = |parcel: &mut Parcel, _| supply.read(parcel, turns.next().unwrap_or_default());
        let stages = flow.run(|| supply.new_parcel(), read, compute, write, watch)?;
        Ok((tally, stages))
    }

    /// All slabs together. Reading and writing are too short beside the iterations to be worth overlapping.
    fn join(&mut self, write: Writer, progress: Watcher) -> Result<(Tally, Stages)> {
        let (all, mut parcel) = (&self.job.request.slices, self.supply.new_parcel()?);
        let mut slices = Staged::<f32>::new(self.job.device, &self.job.slab_shape())?;
        let (mut parked, reading) = (Parked::new(all.len()), Instant::now());
        for turn in self.supply.begin(all.clone(), &mut self.preparation).turns() {
            tell(progress, [0, all.len()], None)?;
            if let Some(lines) = self.prepare(&mut parcel, turn)? {
                parked.add(self.plan, &self.preparation.attenuation, &mut slices.array, lines.len())?;
            }
        }
        let solving = Instant::now();
        let tally = parked.solve(
            self.plan,
            &mut self.preparation.attenuation,
            &mut slices.array,
            &mut |iteration| tell(progress, [0, all.len()], iteration),
        )?;
        let writing = Instant::now();
        for (number, lines) in cut(all.clone(), self.job.slabs.rows).enumerate() {
            slices.array.upload(parked.volume(number))?;
            self.deliver(&mut slices, lines.clone(), write)?;
            tell(progress, [lines.end - all.start, all.len()], None)?;
        }
        Ok((
            tally,
            vec![("read", solving - reading), ("compute", writing - solving), ("write", writing.elapsed())],
        ))
    }

    /// One turn, with nothing overlapped. Gives the lines that are then ready, if any are.
    fn prepare(&mut self, parcel: &mut Parcel, turn: super::schedule::Turn) -> Result<Option<Range<usize>>> {
        let (device, supply) = (self.job.device, &self.supply);
        device.cpu().pool.install(|| supply.read(parcel, turn))?;
        parcel.upload(&Copier::new(device)?)?;
        self.preparation.take(parcel)?;
        device.synchronize().map(|()| Some(parcel.turn.given.clone()).filter(|lines| !lines.is_empty()))
    }

    /// Likewise, from reconstructed slices to the writer.
    fn deliver(&mut self, slices: &mut Staged<f32>, lines: Range<usize>, write: Writer) -> Result<()> {
        let (device, values) = (self.job.device, slices.array.count() / self.job.slabs.rows * lines.len());
        self.finish.run(&mut slices.array, lines)?;
        device.synchronize()?;
        Copier::new(device)?.download(slices, values)?;
        let results = &slices.host()?[..values];
        device.cpu().pool.install(|| write(results))
    }
}
