//! Making a few slices from corrected rows that stay on the device, for as long as no correction changes.

use std::ops::Range;

use rayon::prelude::*;

use super::fingerprint;
use crate::device::Footprint;
use crate::recon::Report;
use crate::recon::correct::RepairCounts;
use crate::recon::report::Counts;
use crate::recon::run::{Job, RowCorrector, SlabSource, SliceMaker, StageTimes, TaskGroup, Workers};
use crate::recon::schedule::passes_of;
use crate::stream::{Watcher, tell};
use crate::{Array, Layout, Progress, Result};

const VALUES_A_TASK: usize = 1 << 19;

pub(super) struct CorrectedRows {
    /// The fingerprint of all that the rows depend on.
    inputs: u64,
    /// `[view, row, column]`, for each pass that makes rows ready.
    slabs: Vec<Array<f32>>,
    /// The array on the device that the last slices were made in.
    made: Option<Array<f32>>,
    repairs: RepairCounts,
    pub footprint: Footprint,
}

fn ready_rows(job: &Job) -> Vec<Range<usize>> {
    passes_of(job, TaskGroup::of_job(job).tasks.into_iter())
        .map(|pass| pass.ready)
        .filter(|rows| !rows.is_empty())
        .collect()
}

impl CorrectedRows {
    /// Whether a job has one plain run of passes, which can be made again from kept rows.
    pub fn suit(job: &Job) -> bool {
        !job.slabs.is_spilled() && !job.slabs.are_joined(&job.setup) && job.setup.windowed_helix().is_none()
    }

    pub fn footprint_of(job: &Job) -> Footprint {
        let [views, _, columns] = job.setup.geometry.projections_shape();
        Footprint::on_device(&[ready_rows(job).len(), views, job.slabs.rows, columns, 4])
    }

    fn inputs_of(job: &Job) -> u64 {
        let setup = &job.setup;
        // The filter of rings spares what lies about the axis, and a tilt turns the frames about it.
        let placement = (setup.corrections.depend_on_axis() || setup.is_continued())
            .then(|| (setup.axis, setup.options.beam, setup.options.size, &setup.scan.shifts));
        let steps = (
            setup.corrections.records_of_views(),
            &setup.options.line_options,
            setup.options.beam.pixel_size,
        );
        let rows = (setup.binning, ready_rows(job), job.slabs.rows, &job.usable_rows);
        fingerprint(&(placement, steps, rows))
    }

    pub fn serve(&self, job: &Job) -> bool {
        self.inputs == Self::inputs_of(job)
    }

    /// Reads and corrects all rows of a job.
    pub fn of(job: &Job, progress: Watcher) -> Result<Self> {
        let device = job.first_device();
        let source = SlabSource { job, spill: None };
        let mut corrector = RowCorrector::new(job, device)?;
        let mut repairs = RepairCounts::default();
        let mut slabs = Vec::new();
        let count = ready_rows(job).len();
        source.for_each_slab(TaskGroup::of_job(job).tasks, device, |slab| {
            tell(progress, [slabs.len(), count], None)?;
            corrector.run(slab, &mut repairs)?;
            if !slab.pass.ready.is_empty() {
                let rows = &corrector.attenuation;
                let mut kept = Array::zeros(device, rows.shape())?;
                kept.copy_part(&rows.layout(), rows, &rows.layout())?;
                slabs.push(kept);
            }
            Ok(())
        })?;
        Ok(Self {
            inputs: Self::inputs_of(job),
            slabs,
            made: None,
            repairs,
            footprint: Self::footprint_of(job),
        })
    }

    /// Makes the slices of a job that these rows [serve](Self::serve).
    pub fn reconstruct(
        &mut self,
        job: &Job,
        workers: &mut Workers,
        progress: Watcher,
    ) -> Result<(Vec<f32>, Report)> {
        let device = job.first_device();
        let all = &job.setup.slices;
        let mut maker = SliceMaker::new(job, device, workers.first_plan())?;
        let spare = self.made.take().filter(|made| made.shape() == job.slices_shape());
        let made = self.made.insert(spare.map_or_else(|| Array::zeros(device, &job.slices_shape()), Ok)?);
        let mut values = crate::array::zeroed_vec(job.setup.volume_shape().iter().product())?;
        // One thread would take longer to touch this fresh memory than a GPU takes to make the slice.
        device.cpu().pool.install(|| {
            values
                .par_chunks_mut(VALUES_A_TASK)
                .for_each(|part: &mut [f32]| std::hint::black_box(part).fill(0.0))
        });
        let mut counts = Counts { repairs: self.repairs.clone(), ..Counts::default() };
        let mut kept = self.slabs.iter();
        let mut attenuation = &self.slabs[0];
        for pass in passes_of(job, TaskGroup::of_job(job).tasks.into_iter()) {
            let done = pass.slices.start.max(pass.block.start) - all.start;
            tell(progress, [done, all.len()], None)?;
            if !pass.ready.is_empty() {
                attenuation = kept.next().unwrap_or(attenuation);
            }
            let tell_iteration =
                &mut |iteration| progress(Progress { done, total: all.len(), iteration: Some(iteration) });
            maker.run(&pass, attenuation, made, &mut counts, tell_iteration)?;
            if !pass.slices.is_empty() {
                let from = made.layout().slice(0, 0..pass.slices.len())?;
                let to =
                    Layout::contiguous(&job.setup.volume_shape()).slice(0, done..done + pass.slices.len())?;
                made.download_part(&from, &mut values, &to)?;
            }
        }
        counts.not_finite = job.setup.count_not_finite(&values);
        Ok((values, Report::of_run(job, counts, StageTimes::default())))
    }
}
