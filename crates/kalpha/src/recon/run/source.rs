//! Where a device's slabs come from: the scan's files, or a spill file of rows that are corrected already.

use std::ops::Range;
use std::sync::Arc;

use super::Job;
use crate::recon::correct::{RepairCounts, SpillFile};
use crate::recon::read::RawSlab;
use crate::recon::schedule::{Pass, passes_of, passes_of_task};
use crate::stream::{Copier, Incoming, Staged};
use crate::{Device, Result};

#[derive(Clone, Copy)]
pub(in crate::recon) struct SlabSource<'a> {
    pub job: &'a Job,
    /// The file that holds the corrected rows, if the job's halo is spilled.
    pub spill: Option<&'a SpillFile>,
}

/// What one pass reads.
pub(in crate::recon) struct InputSlab {
    pub pass: Pass,
    /// The volume that the pass belongs to, in a time series.
    pub(super) volume: Option<Arc<VolumeJob>>,
    pub(super) rows: InputRows,
}

/// The job of one volume of a time series.
pub(super) struct VolumeJob {
    pub time: usize,
    pub job: Job,
}

pub(super) enum InputRows {
    Raw(Box<RawSlab>),
    Corrected(Staged<f32>),
}

impl SlabSource<'_> {
    pub(super) fn new_slab(self, device: &Device) -> Result<InputSlab> {
        let setup = &self.job.setup;
        let shape = [setup.geometry.views(), self.job.slabs.rows, setup.frame_columns()];
        let rows = match self.spill {
            Some(_) => InputRows::Corrected(Staged::new(device, &shape)?),
            None => InputRows::Raw(Box::new(self.job.new_raw_slab(device)?)),
        };
        Ok(InputSlab { pass: Pass::default(), volume: None, rows })
    }

    pub(super) fn read(self, slab: &mut InputSlab, pass: Pass) -> Result<()> {
        slab.pass = pass;
        let rows = &slab.pass.read;
        match (&mut slab.rows, self.spill) {
            _ if rows.is_empty() => Ok(()),
            (InputRows::Raw(raw), _) => {
                slab.volume.as_ref().map_or(self.job, |volume| &volume.job).read(raw, rows)
            }
            (InputRows::Corrected(staged), Some(spill)) => {
                spill.read(0..self.job.setup.geometry.views(), rows, staged.host()?, self.job.slabs.rows)
            }
            (InputRows::Corrected(_), None) => {
                unreachable!("a slab of corrected rows is made only for a spill file")
            }
        }
    }

    /// The passes of some tasks on device number `own`. In a time series, each comes with the job of its volume, which is made
    /// when its first pass is taken. `tell` is called meanwhile, and can stop the work.
    pub(super) fn passes(
        self,
        tasks: impl Iterator<Item = Range<usize>>,
        own: usize,
        mut tell: impl FnMut() -> Result<()>,
    ) -> impl Iterator<Item = Result<(Pass, Option<Arc<VolumeJob>>)>> {
        let mut volume: Option<Arc<VolumeJob>> = None;
        let mut kept_rows = 0..0;
        tasks.flat_map(move |task| {
            let (time, slices) = self.job.setup.time_and_slices(&task);
            if self.job.setup.series.is_some() && volume.as_ref().is_none_or(|volume| volume.time != time) {
                kept_rows = 0..0;
                volume = None;
                match self.job.at_time(time, own, &mut tell) {
                    Ok(job) => volume = Some(Arc::new(VolumeJob { time, job })),
                    Err(error) => return vec![Err(error)],
                }
            }
            let job = volume.as_ref().map_or(self.job, |volume| &volume.job);
            passes_of_task(job, slices, &mut kept_rows)
                .into_iter()
                .map(|pass| Ok((pass, volume.clone())))
                .collect()
        })
    }

    /// The loop for work that overlaps nothing: it reads and uploads each slab of some tasks, and waits for `work` on it.
    pub fn for_each_slab(
        self,
        tasks: impl IntoIterator<Item = Range<usize>>,
        device: &Device,
        mut work: impl FnMut(&mut InputSlab) -> Result<()>,
    ) -> Result<()> {
        let copier = Copier::new(device)?;
        let mut slab = self.new_slab(device)?;
        for pass in passes_of(self.job, tasks.into_iter()) {
            device.cpu().pool.install(|| self.read(&mut slab, pass))?;
            slab.upload(&copier)?;
            work(&mut slab)?;
            device.synchronize()?;
        }
        Ok(())
    }

    /// The repairs that were made while the spill file was filled, and that count with a task.
    pub fn spilled_repairs(self, task: &Range<usize>) -> RepairCounts {
        self.spill.map(|spill| spill.counts_of(task)).unwrap_or_default()
    }
}

impl Incoming for InputSlab {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        match &mut self.rows {
            _ if self.pass.read.is_empty() => Ok(()),
            InputRows::Raw(raw) => raw.upload(copier),
            InputRows::Corrected(staged) => staged.upload(copier),
        }
    }
}
