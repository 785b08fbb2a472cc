//! The way of phase retrieval and the tilt where the lines that they need of all views do not fit in memory. All lines
//! are corrected into a scratch file, `[view, line, column]`, in which whole frames are then treated.

use std::ops::Range;

use rayon::prelude::*;

use super::binning::widened;
use super::correction::Correction;
use super::coupling::{Coupling, Portion};
use super::job::Job;
use super::repairs::RepairCounts;
use super::request::Request;
use super::scratch::Scratch;
use super::source::RawSlab;
use crate::device::Footprint;
use crate::stream::Watcher;
use crate::stream::{Flow, Incoming, Staged};
use crate::{Array, Device, Result};

/// Batches of frames that can be on their way in, and as many on their way out.
const BUFFERS: usize = 2;

pub(super) struct Stash {
    scratch: Scratch,
    lines: Range<usize>,
    columns: usize,
    first_slice: usize,
    counts: RepairCounts,
}

/// Some frames, and how many of them are in use.
struct Frames(Staged<f32>, usize);

impl Incoming for Frames {
    fn upload(&mut self, copier: &crate::stream::Copier) -> Result<()> {
        self.0.upload(copier)
    }
}

fn whole_frames(request: &Request, slices: usize, views: usize) -> Portion {
    let lines = |reach: usize| (slices + 2 * reach).min(request.binning.frame()[0]);
    Portion { views, slab: lines(request.reach()), block: lines(request.reaches()[1]) }
}

impl Stash {
    /// Of treating so many frames at once.
    pub fn footprint(device: &Device, request: &Request, frames: usize) -> Footprint {
        let portion = whole_frames(request, request.seen.len(), frames);
        Coupling::footprint(device, request, portion)
            + Staged::<u8>::footprint(device, &[frames, portion.slab, request.geometry.columns, 4])
                .times(2 * BUFFERS)
    }

    /// With all that these `slices` need, on the job's first device.
    pub fn fill(job: &Job, slices: Range<usize>, frames: usize, progress: Watcher) -> Result<Self> {
        let (Job { request, slabs, .. }, device, [views, _, columns]) =
            (job, &job.devices[0], job.request.geometry.projections_shape());
        let (first_slice, [slices, counted]) = (slices.start, job.lines_for(&slices));
        let (lines, reason) = (
            &widened(&slices, request.reach(), &job.usable),
            "the rows that phase retrieval or the tilt needs do not fit in memory",
        );
        let scratch =
            Scratch::new(job.options.scratch.as_deref(), 4 * (views * lines.len() * columns) as u64, reason)?;
        let (stash, mut counts) = (
            Self { scratch, lines: lines.clone(), columns, first_slice, counts: Default::default() },
            RepairCounts::default(),
        );

        let (mut correction, mut next) = (Correction::new(device, request, slabs.rows)?, lines.start);
        // A last slab has the pitch of the others, so each counts as one step.
        let flow = Flow {
            device,
            steps: 0..lines.len().div_ceil(slabs.rows),
            batch: 1,
            buffers: slabs.buffers,
            output_shape: &[views, slabs.rows, columns],
        };
        let slab_from = |first: usize| first..lines.end.min(first + slabs.rows);
        flow.run(
            || job.new_slab(device),
            |slab: &mut RawSlab, step| job.read(slab, &slab_from(lines.start + step.start * slabs.rows)),
            |slab, attenuation| correction.run(slab, attenuation, (&counted, &mut counts)),
            |values: &[f32]| {
                let own = slab_from(next);
                next = own.end;
                stash.write(0, &own, values, slabs.rows)
            },
            &mut *progress,
        )?;
        drop(correction);

        let (mut coupling, mut next) =
            (Coupling::new(device, request, whole_frames(request, slices.len(), frames), &job.usable)?, 0);
        let flow = Flow {
            device,
            steps: 0..views,
            batch: frames,
            buffers: BUFFERS,
            output_shape: &[frames, slices.len(), columns],
        };
        flow.run(
            || Ok(Frames(Staged::new(device, &[frames, lines.len(), columns])?, 0)),
            |Frames(staged, count), views| {
                *count = views.len();
                stash.read(views, lines, staged.host()?, lines.len())
            },
            |Frames(staged, count), treated: &mut Array<f32>| {
                coupling.begin(&slices);
                coupling.put(&staged.array, lines.clone())?;
                coupling
                    .give(*count, slices.clone(), treated)
                    .map(|unfiltered| counts.unfiltered += unfiltered)
            },
            |values| {
                next += frames;
                stash.write(next - frames, &slices, values, slices.len())
            },
            progress,
        )?;
        Ok(Self { counts, ..stash })
    }

    /// All of its repairs count with its first unit.
    pub fn counts_with(&self, unit: &Range<usize>) -> RepairCounts {
        if unit.start == self.first_slice { self.counts.clone() } else { RepairCounts::default() }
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
