//! Running phase retrieval and the tilt through a scratch file, where their halo of all views does not fit in memory.
//!
//! A first pass corrects all rows, slab by slab, into the file, as `[view, row, column]`. A second pass treats a few whole
//! frames at a time, and writes them back. Slabs are then read from the file, ready to be reconstructed.

use std::ops::Range;

use rayon::prelude::*;

use super::{HaloWindow, RepairCounts, SlabCorrector, SlabSize, Stage};
use crate::device::Footprint;
use crate::recon::read::{RawSlab, Scratch};
use crate::recon::run::Job;
use crate::recon::setup::{Setup, widened};
use crate::stream::{Copier, Flow, Incoming, Staged, Watcher};
use crate::{Array, Device, Result};

/// The batches of frames that can be on their way in, and on their way out.
const BUFFERS: usize = 2;

pub(in crate::recon) struct SpillFile {
    scratch: Scratch,
    /// The rows that the file has of each view.
    rows: Range<usize>,
    columns: usize,
    /// The first of the slices that it serves.
    first_slice: usize,
    counts: RepairCounts,
}

/// A batch of whole frames on its way to the device.
struct FrameBatch {
    frames: Staged<f32>,
    /// The views that the frames start with.
    views: Range<usize>,
}

impl Incoming for FrameBatch {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        self.frames.upload(copier)
    }
}

/// The size in which the second pass makes `rows` rows of `views` frames at once.
fn whole_frames(setup: &Setup, rows: usize, views: usize) -> SlabSize {
    let with_halo = |halo: usize| (rows + 2 * halo).min(setup.binning.frame()[0]);
    SlabSize {
        views,
        rows: with_halo(setup.frame_halo()),
        filtered_rows: with_halo(setup.corrections.halo(Stage::Resampling)),
    }
}

impl SpillFile {
    /// The memory of the second pass, which treats so many `frames` at once.
    pub fn footprint(setup: &Setup, device: &Device, frames: usize) -> Footprint {
        let size = whole_frames(setup, setup.source_rows.len(), frames);
        HaloWindow::footprint(setup, device, size)
            + Staged::<u8>::footprint(device, &[frames, size.rows, setup.frame_columns(), 4])
                .times(2 * BUFFERS)
    }

    /// Makes the rows that these `slices` need, on the job's first device, with so many `frames` at once in the second pass.
    pub fn fill(job: &Job, slices: Range<usize>, frames: usize, progress: Watcher) -> Result<Self> {
        let views = job.setup.geometry.views();
        let columns = job.setup.frame_columns();
        let needed = job.rows_for(&slices);
        let rows = widened(&needed.all, job.setup.frame_halo(), &job.usable_rows);
        let reason = "the rows that phase retrieval, the tilt or the shifts need do not fit in memory";
        let scratch = Scratch::new(
            job.setup.options.scratch.as_deref(),
            4 * (views * rows.len() * columns) as u64,
            reason,
        )?;
        let mut file =
            Self { scratch, rows, columns, first_slice: slices.start, counts: RepairCounts::default() };
        file.counts = file.store_corrected_slabs(job, &needed.new, progress)?;
        file.counts.unfiltered += file.treat_whole_frames(job, &needed.all, frames, progress)?;
        Ok(file)
    }

    /// The first pass. Gives what was repaired in the `counted` rows.
    fn store_corrected_slabs(
        &self,
        job: &Job,
        counted: &Range<usize>,
        progress: Watcher,
    ) -> Result<RepairCounts> {
        let device = job.first_device();
        let slab_rows = job.slabs.rows;
        let mut corrector = SlabCorrector::new(&job.setup, device, slab_rows)?;
        let mut counts = RepairCounts::default();
        // A short last slab has the pitch of the others, so each slab is one step of the flow.
        let flow = Flow {
            device,
            steps: 0..self.rows.len().div_ceil(slab_rows),
            batch: 1,
            buffers: job.slabs.buffers,
            output_shape: &[job.setup.geometry.views(), slab_rows, self.columns],
        };
        let slab_from = |first: usize| first..self.rows.end.min(first + slab_rows);
        let mut next_row = self.rows.start;
        flow.run(
            || job.new_raw_slab(device),
            |slab: &mut RawSlab, step| job.read(slab, &slab_from(self.rows.start + step.start * slab_rows)),
            |slab, attenuation| corrector.run(slab, attenuation, counted, &mut counts),
            |values: &[f32]| {
                let rows = slab_from(next_row);
                next_row = rows.end;
                self.write(0, &rows, values, slab_rows)
            },
            progress,
        )?;
        Ok(counts)
    }

    /// The second pass, which replaces the `wanted` rows. Counts the pixels that the filter left as they were.
    fn treat_whole_frames(
        &self,
        job: &Job,
        wanted: &Range<usize>,
        frames: usize,
        progress: Watcher,
    ) -> Result<u64> {
        let device = job.first_device();
        let size = whole_frames(&job.setup, wanted.len(), frames);
        let mut window = HaloWindow::new(&job.setup, device, size, &job.usable_rows)?;
        let flow = Flow {
            device,
            steps: 0..job.setup.geometry.views(),
            batch: frames,
            buffers: BUFFERS,
            output_shape: &[frames, wanted.len(), self.columns],
        };
        let mut unfiltered = 0;
        let mut next_view = 0;
        flow.run(
            || {
                Ok(FrameBatch {
                    frames: Staged::new(device, &[frames, self.rows.len(), self.columns])?,
                    views: 0..0,
                })
            },
            |batch: &mut FrameBatch, views| {
                batch.views = views.clone();
                self.read(views, &self.rows, batch.frames.host()?, self.rows.len())
            },
            |batch, treated: &mut Array<f32>| {
                window.begin(wanted);
                window.put(&batch.frames.array, self.rows.clone())?;
                unfiltered += window.take(batch.views.clone(), wanted.clone(), treated)?;
                Ok(())
            },
            |values| {
                next_view += frames;
                self.write(next_view - frames, wanted, values, wanted.len())
            },
            progress,
        )?;
        Ok(unfiltered)
    }

    /// The repairs that count with a task. All that the file has needed count with its first.
    pub fn counts_of(&self, task: &Range<usize>) -> RepairCounts {
        if task.start == self.first_slice { self.counts.clone() } else { RepairCounts::default() }
    }

    /// The byte at which a row of a view starts.
    fn place(&self, view: usize, row: usize) -> usize {
        4 * (view * self.rows.len() + row - self.rows.start) * self.columns
    }

    /// Reads `rows` of some views to the start of `frames`, which have `height` rows each.
    pub fn read(
        &self,
        views: Range<usize>,
        rows: &Range<usize>,
        frames: &mut [f32],
        height: usize,
    ) -> Result<()> {
        frames.par_chunks_mut(height * self.columns).zip(views).try_for_each(|(frame, view)| {
            self.scratch.read(
                self.place(view, rows.start),
                bytemuck::cast_slice_mut(&mut frame[..rows.len() * self.columns]),
            )
        })
    }

    /// Writes `rows` of the views from `first_view` on, from the start of `frames`, which have `height` rows each.
    fn write(&self, first_view: usize, rows: &Range<usize>, frames: &[f32], height: usize) -> Result<()> {
        frames.par_chunks(height * self.columns).enumerate().try_for_each(|(number, frame)| {
            self.scratch.write(
                self.place(first_view + number, rows.start),
                bytemuck::cast_slice(&frame[..rows.len() * self.columns]),
            )
        })
    }
}
