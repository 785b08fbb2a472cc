//! The way of phase retrieval and the tilt where the lines that they need of all views do not fit in memory. All lines
//! are corrected into a scratch file, `[view, line, column]`, in which whole frames are then treated.

use std::ops::Range;

use rayon::prelude::*;

use super::correction::Correction;
use super::coupling::{Coupling, Portion};
use super::job::{Job, Stages, Watcher};
use super::report::Tally;
use super::request::Request;
use super::scratch::Scratch;
use super::source::RawSlab;
use crate::device::Footprint;
use crate::stream::{Flow, Incoming, Staged};
use crate::{Array, Device, Progress, Result};

/// Batches of frames that can be on their way in, and as many on their way out.
const BUFFERS: usize = 2;

pub(super) struct Stash {
    scratch: Scratch,
    lines: Range<usize>,
    columns: usize,
}

/// Some frames, and how many of them are in use.
struct Frames(Staged<f32>, usize);

impl Incoming for Frames {
    fn upload(&mut self, copier: &crate::stream::Copier) -> Result<()> {
        self.0.upload(copier)
    }
}

fn whole_frames(request: &Request, views: usize) -> Portion {
    let lines = |reach: usize| (request.slices.len() + 2 * reach).min(request.binning.frame()[0]);
    Portion { views, slab: lines(request.reach()), block: lines(request.reaches()[1]) }
}

impl Stash {
    /// Of treating so many frames at once.
    pub fn footprint(device: &Device, request: &Request, frames: usize) -> Footprint {
        let portion = whole_frames(request, frames);
        Coupling::footprint(device, request, portion)
            + Staged::<u8>::footprint(device, &[frames, portion.slab, request.geometry.columns, 4])
                .times(2 * BUFFERS)
    }

    pub fn fill(job: &Job, frames: usize, progress: Watcher) -> Result<(Self, Tally, Stages)> {
        let (Job { request, device, slabs, usable, .. }, [views, _, columns]) =
            (job, job.request.geometry.projections_shape());
        let reason = "the rows that phase retrieval or the tilt needs do not fit in memory";
        let scratch =
            Scratch::new(job.scratch.as_deref(), 4 * (views * usable.len() * columns) as u64, reason)?;
        let (stash, started) = (Self { scratch, lines: usable.clone(), columns }, std::time::Instant::now());
        let mut tell = |_| progress(Progress { done: 0, total: request.slices.len(), iteration: None });

        let (mut correction, mut next) = (Correction::new(device, request, slabs.rows)?, usable.start);
        // A last slab has the pitch of the others, so each counts as one step.
        let flow = Flow {
            device,
            steps: 0..usable.len().div_ceil(slabs.rows),
            batch: 1,
            buffers: slabs.buffers,
            delay: 0,
            output_shape: &[views, slabs.rows, columns],
        };
        let slab_from = |first: usize| first..usable.end.min(first + slabs.rows);
        flow.run(
            || job.new_slab(),
            |slab: &mut RawSlab, step| job.read(slab, &slab_from(usable.start + step.start * slabs.rows)),
            |slab, attenuation| correction.run(slab, attenuation),
            |values: &[f32]| {
                let lines = slab_from(next);
                next = lines.end;
                stash.write(0, &lines, values, slabs.rows)
            },
            &mut tell,
        )?;
        let (mut tally, corrected) = (correction.into_tally(), started.elapsed());

        let (mut coupling, slices, mut next) =
            (Coupling::new(device, request, whole_frames(request, frames), usable)?, &request.slices, 0);
        let flow = Flow {
            device,
            steps: 0..views,
            batch: frames,
            buffers: BUFFERS,
            delay: 0,
            output_shape: &[frames, slices.len(), columns],
        };
        flow.run(
            || Ok(Frames(Staged::new(device, &[frames, usable.len(), columns])?, 0)),
            |Frames(staged, count), views| {
                *count = views.len();
                stash.read(views, usable, staged.host()?, usable.len())
            },
            |Frames(staged, count), treated: &mut Array<f32>| {
                coupling.begin(slices);
                coupling.put(&staged.array, usable.clone())?;
                coupling.give(*count, slices.clone(), treated)
            },
            |values| {
                next += frames;
                stash.write(next - frames, slices, values, slices.len())
            },
            &mut tell,
        )?;
        tally.unfiltered = coupling.unfiltered;
        Ok((stash, tally, vec![("correct", corrected), ("frames", started.elapsed() - corrected)]))
    }

    fn place(&self, view: usize, line: usize) -> usize {
        4 * (view * self.lines.len() + line - self.lines.start) * self.columns
    }

    /// To the start of frames that have `height` lines.
    pub fn read(
        &self,
        views: Range<usize>,
        lines: &Range<usize>,
        frames: &mut [f32],
        height: usize,
    ) -> Result<()> {
        frames.par_chunks_mut(height * self.columns).zip(views).try_for_each(|(frame, view)| {
            self.scratch.read(
                self.place(view, lines.start),
                bytemuck::cast_slice_mut(&mut frame[..lines.len() * self.columns]),
            )
        })
    }

    fn write(&self, first_view: usize, lines: &Range<usize>, frames: &[f32], height: usize) -> Result<()> {
        frames.par_chunks(height * self.columns).enumerate().try_for_each(|(number, frame)| {
            self.scratch.write(
                self.place(first_view + number, lines.start),
                bytemuck::cast_slice(&frame[..lines.len() * self.columns]),
            )
        })
    }
}
