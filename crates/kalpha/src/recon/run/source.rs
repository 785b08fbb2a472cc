//! Where a device's slabs come from: the scan's files, or a spill file of rows that are corrected already.

use std::ops::Range;

use super::Job;
use crate::recon::correct::{RepairCounts, SpillFile};
use crate::recon::read::RawSlab;
use crate::recon::schedule::{Pass, passes_of};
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
    pub(super) rows: InputRows,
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
        Ok(InputSlab { pass: Pass::default(), rows })
    }

    pub(super) fn read(self, slab: &mut InputSlab, pass: Pass) -> Result<()> {
        slab.pass = pass;
        let rows = &slab.pass.read;
        match (&mut slab.rows, self.spill) {
            _ if rows.is_empty() => Ok(()),
            (InputRows::Raw(raw), _) => self.job.read(raw, rows),
            (InputRows::Corrected(staged), Some(spill)) => {
                spill.read(0..self.job.setup.geometry.views(), rows, staged.host()?, self.job.slabs.rows)
            }
            (InputRows::Corrected(_), None) => {
                unreachable!("a slab of corrected rows is made only for a spill file")
            }
        }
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
