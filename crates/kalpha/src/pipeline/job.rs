//! A reconstruction that has been checked, and fits its budgets.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::correction::Correction;
use super::lines::Post;
use super::reader::Reader;
use super::request::Request;
use super::slabs::Slabs;
use super::source::{self, RawSlab};
use super::{ReconOptions, Report, center};
use crate::error::{Result, error};
use crate::ops::cut;
use crate::stream::{Copier, Flow, Incoming, Staged, count};
use crate::tomo::{Parked, Tally};
use crate::{Array, Center, Device, Progress, ReconPlan, Scan, Solution};

pub(super) struct Job<'a> {
    pub request: Request<'a>,
    device: &'a Device,
    slabs: Slabs,
    reader: Arc<Reader<'a>>,
    found: Option<Center>,
    /// Those before the run.
    stages: Stages,
    pub started: Instant,
}

/// The steps between reading and writing, for one slab.
struct Steps {
    correction: Correction,
    attenuation: Array<f32>,
    plan: ReconPlan,
    post: Option<Post>,
}

type Stages = Vec<(&'static str, Duration)>;
type Watcher<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;
type Writer<'a> = &'a mut (dyn FnMut(&[f32]) -> Result<()> + Send);

impl<'a> Job<'a> {
    /// Reads what can only be read once, and finds the centre if there is none.
    pub fn new(
        scan: &'a Scan,
        options: &ReconOptions,
        device: &'a Device,
        is_repeated: bool,
        progress: Watcher,
    ) -> Result<Self> {
        let (started, request) = (Instant::now(), Request::new(scan, options)?);
        let (slabs, pool, mut reader) =
            (Slabs::choose(&request, device)?, &device.cpu().pool, Reader::new(scan));
        pool.install(|| source::check_last_row(&reader, request.rows.end - 1, slabs.rows))?;
        let searched =
            options.center.is_none().then(|| pool.install(|| center::rows_with_sample(scan))).transpose()?;
        let (margin, all) = (request.lines.margin(), request.rows.clone());
        let mut tell = || match progress(Progress { done: 0, total: all.len(), iteration: None }) {
            ControlFlow::Break(()) => Err(error!(Interrupted, "interrupted; no output was kept")),
            ControlFlow::Continue(()) => Ok(()),
        };
        let mut stages = Vec::new();
        if is_repeated || slabs.rows < all.len() || searched.is_some() {
            let held = all.start.saturating_sub(margin)..scan.shape()[1].min(all.end + margin);
            let (rows, besides) =
                (held.chain(searched.iter().flatten().copied()), slabs.footprint(&request, device));
            let is_held =
                reader.hold(rows.collect(), device, besides, options.scratch.as_deref(), &mut tell)?;
            stages.extend(is_held.then(|| ("transpose", started.elapsed())));
        }
        let searching = Instant::now();
        let found = searched.map(|rows| center::find(&reader, &rows, &options.beam, device)).transpose()?;
        stages.extend(found.iter().map(|_| ("center", searching.elapsed())));
        let request = found
            .iter()
            .try_fold(request, |_, found| Request::new(scan, &options.clone().center(found.center)))?;
        Ok(Self { request, reader: Arc::new(reader), found, device, slabs, started, stages })
    }

    /// The same with another centre.
    pub fn at(&self, options: &ReconOptions) -> Result<Self> {
        let request = Request::new(self.request.scan, options)?;
        Ok(Self { request, reader: self.reader.clone(), found: None, stages: Vec::new(), ..*self })
    }

    /// Reconstructs the rows, and gives their slices to `write` in order.
    pub fn run(&self, write: Writer, progress: Watcher) -> Result<Report> {
        let (Self { request, device, slabs, .. }, [views, rows, columns]) =
            (self, self.request.geometry.projections_shape());
        let mut steps = Steps {
            correction: Correction::new(device, request, slabs.rows)?,
            attenuation: Array::zeros(device, &[views, slabs.rows, columns])?,
            plan: ReconPlan::with_batch(
                device,
                &request.geometry.part(0..views, slabs.rows),
                &request.settings,
                slabs.batch,
            )?,
            post: Post::new(device, &request.lines, slabs.rows)?,
        };
        let (planned, mut not_finite) = (
            ("plan", self.started.elapsed().saturating_sub(self.stages.iter().map(|stage| stage.1).sum())),
            0,
        );
        let write = &mut |slices: &[f32]| {
            if request.lines.post.is_some() {
                not_finite += count(slices, |value| !value.is_finite());
            }
            write(slices)
        };
        let (tally, stages) = if slabs.are_joined(request) {
            self.join(&mut steps, write, progress)
        } else {
            self.stream(&mut steps, write, progress)
        }?;

        let (Solution { residuals, tv_weight, warnings }, repairs) = (tally.into(), steps.correction.tally);
        let about_results = Vec::from_iter(
            (not_finite > 0).then(|| format!("--post: {not_finite} result(s) are NaN or infinite")),
        );
        Ok(Report {
            shape: request.geometry.volume_shape(),
            rows: request.rows.clone(),
            center: request.geometry.axis_column(),
            found_center: self.found.clone(),
            method: request.settings.method,
            residuals,
            tv_weight,
            slab_rows: slabs.rows,
            repaired_pixels: repairs.repaired_pixels([views, columns]),
            warnings: [
                device.warnings().to_vec(),
                request.warnings(),
                self.found.iter().flat_map(|found| found.warnings.clone()).collect(),
                repairs.warnings(views * rows * columns),
                warnings,
                about_results,
            ]
            .concat(),
            elapsed: self.started.elapsed(),
            stages: [self.stages.clone(), vec![planned], stages].concat(),
        })
    }

    fn new_slab(&self) -> Result<RawSlab> {
        RawSlab::new(self.request.scan, self.device, self.request.lines.held_rows(self.slabs.rows))
    }

    fn read(&self, slab: &mut RawSlab, rows: Range<usize>) -> Result<()> {
        slab.read(&self.reader, rows, self.request.lines.margin())
    }

    fn slab_shape(&self) -> [usize; 3] {
        let [_, height, width] = self.request.geometry.volume_shape();
        [self.slabs.rows, height, width]
    }

    /// Each slab by itself, with the stages overlapped.
    fn stream(&self, steps: &mut Steps, write: Writer, progress: Watcher) -> Result<(Tally, Stages)> {
        // A solver runs on another thread than the caller's.
        let (latest, is_stopped, mut tally) = (Mutex::new(None), AtomicBool::new(false), Tally::default());
        let latest = || latest.lock().unwrap_or_else(PoisonError::into_inner);
        let watch = |written: Progress| {
            let iteration = *latest();
            let answer = progress(Progress { iteration, ..written });
            is_stopped.fetch_or(answer.is_break(), Ordering::Relaxed);
            answer
        };
        let compute = |slab: &mut RawSlab, slices: &mut Array<f32>| {
            steps.correction.run(slab, &mut steps.attenuation)?;
            tally.add(steps.plan.run_rows(
                &steps.attenuation,
                slices,
                slab.rows.len(),
                &mut |iteration| {
                    *latest() = Some(iteration);
                    if is_stopped.load(Ordering::Relaxed) {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                },
            )?);
            steps.post.iter_mut().try_for_each(|post| post.run(slices, slab.rows.clone()))
        };
        let Slabs { rows: batch, buffers, .. } = self.slabs;
        let flow = Flow {
            device: self.device,
            steps: self.request.rows.clone(),
            batch,
            buffers,
            output_shape: &self.slab_shape(),
        };
        let stages =
            flow.run(|| self.new_slab(), |slab, rows| self.read(slab, rows), compute, write, watch)?;
        Ok((tally, stages))
    }

    /// All slabs together. Reading and writing are too short beside the iterations to be worth overlapping.
    fn join(&self, steps: &mut Steps, write: Writer, progress: Watcher) -> Result<(Tally, Stages)> {
        let (Self { device, slabs, .. }, all) = (self, &self.request.rows);
        let (copier, pool, mut raw) = (Copier::new(device)?, &device.cpu().pool, self.new_slab()?);
        let mut slices = Staged::<f32>::new(device, &self.slab_shape())?;
        let each_slab = || cut(all.clone(), slabs.rows);
        let mut tell = |done: usize, iteration| match progress(Progress { done, total: all.len(), iteration })
        {
            ControlFlow::Break(()) => Err(error!(Interrupted, "interrupted; no output was kept")),
            ControlFlow::Continue(()) => Ok(()),
        };

        let (mut parked, reading) = (Parked::new(all.len()), Instant::now());
        for rows in each_slab() {
            tell(0, None)?;
            pool.install(|| self.read(&mut raw, rows.clone()))?;
            raw.upload(&copier)?;
            steps.correction.run(&raw, &mut steps.attenuation)?;
            parked.add(&mut steps.plan, &steps.attenuation, &mut slices.array, rows.len())?;
        }
        let solving = Instant::now();
        let tally =
            parked.solve(&mut steps.plan, &mut steps.attenuation, &mut slices.array, &mut |iteration| {
                tell(0, iteration)
            })?;
        let writing = Instant::now();
        for (number, rows) in each_slab().enumerate() {
            slices.array.upload(parked.volume(number))?;
            steps.post.iter_mut().try_for_each(|post| post.run(&mut slices.array, rows.clone()))?;
            device.synchronize()?;
            let values = slices.array.count() / slabs.rows * rows.len();
            copier.download(&mut slices, values)?;
            let results = &slices.host()?[..values];
            pool.install(|| write(results))?;
            tell(rows.end - all.start, None)?;
        }
        Ok((
            tally,
            vec![("read", solving - reading), ("compute", writing - solving), ("write", writing.elapsed())],
        ))
    }
}
