//! Slabs of attenuation that are ready to be reconstructed, in two halves that run on different threads: a [`Supply`]
//! reads parcels, and a [`Preparation`] works on them on a device.

use std::ops::Range;

use super::correction::Correction;
use super::coupling::{Coupling, Portion};
use super::job::Job;
use super::repairs::RepairCounts;
use super::schedule::{Turn, turns};
use super::slabs::Way;
use super::source::RawSlab;
use super::stash::Stash;
use crate::ops::cut;
use crate::ops::polynomial::Polynomial;
use crate::stream::{Copier, Incoming, Staged};
use crate::{Array, Device, Result};

#[derive(Clone, Copy)]
pub(super) struct Supply<'a> {
    pub job: &'a Job<'a>,
    /// There if the job's way is through a scratch file.
    pub stash: Option<&'a Stash>,
}

/// The buffers of one turn.
pub(super) struct Parcel {
    pub turn: Turn,
    load: Load,
}

enum Load {
    Raw(Box<RawSlab>),
    Stashed(Staged<f32>),
}

pub(super) struct Preparation {
    /// Neither is needed for what has been stashed.
    correction: Option<Correction>,
    coupling: Option<Coupling>,
    hardening: Option<Polynomial>,
    pub attenuation: Array<f32>,
}

impl Supply<'_> {
    pub fn turns(self, unit: Range<usize>) -> Vec<Turn> {
        let Job { request, slabs, usable, .. } = self.job;
        let reach = if let Way::Window { block } = slabs.way { [request.reach(), block] } else { [0, 1] };
        if request.field.is_none() {
            return turns(unit, slabs.rows, reach, usable).collect();
        }
        let of_block = |block: Range<usize>| {
            let [lines, counted] = self.job.lines_for(&block);
            let idle = Turn {
                unit: unit.clone(),
                block: block.clone(),
                lines: lines.clone(),
                counted,
                ..Turn::default()
            };
            let taking = turns(lines, slabs.rows, reach, usable)
                .map(|Turn { read, given, is_first, .. }| Turn { read, given, is_first, ..idle.clone() });
            taking.chain(cut(block, slabs.rows).map(|made| Turn { made, ..idle.clone() })).collect::<Vec<_>>()
        };
        cut(unit.clone(), if request.joint().is_some() { unit.len() } else { slabs.blocks.slices })
            .flat_map(of_block)
            .collect()
    }

    pub fn new_parcel(self, device: &Device) -> Result<Parcel> {
        let [views, _, columns] = self.job.request.geometry.projections_shape();
        let load = match self.stash {
            Some(_) => Load::Stashed(Staged::new(device, &[views, self.job.slabs.rows, columns])?),
            None => Load::Raw(Box::new(self.job.new_slab(device)?)),
        };
        Ok(Parcel { turn: Turn::default(), load })
    }

    /// Reads and uploads, for work that overlaps nothing.
    pub fn bring(self, parcel: &mut Parcel, turn: Turn, device: &Device) -> Result<()> {
        device.cpu().pool.install(|| self.read(parcel, turn))?;
        parcel.upload(&Copier::new(device)?)
    }

    pub fn read(self, parcel: &mut Parcel, turn: Turn) -> Result<()> {
        parcel.turn = turn;
        match (&mut parcel.load, self.stash, &parcel.turn.read) {
            (Load::Raw(slab), _, lines) if !lines.is_empty() => self.job.read(slab, lines),
            (Load::Stashed(staged), Some(stash), lines) if !lines.is_empty() => {
                stash.read(0..self.job.request.geometry.views(), lines, staged.host()?, self.job.slabs.rows)
            }
            _ => Ok(()),
        }
    }
}

impl Incoming for Parcel {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        match &mut self.load {
            _ if self.turn.read.is_empty() => Ok(()),
            Load::Raw(slab) => slab.upload(copier),
            Load::Stashed(staged) => staged.upload(copier),
        }
    }
}

impl Preparation {
    pub fn new(job: &Job, device: &Device) -> Result<Self> {
        let (Job { request, slabs, usable, .. }, [views, _, columns]) =
            (job, job.request.geometry.projections_shape());
        let coupling = match slabs.way {
            Way::Window { block } => {
                Some(Coupling::new(device, request, Portion { views, slab: slabs.rows, block }, usable)?)
            }
            _ => None,
        };
        Ok(Self {
            correction: (!slabs.is_stashed())
                .then(|| Correction::new(device, request, slabs.rows))
                .transpose()?,
            coupling,
            hardening: request
                .corrections
                .hardening
                .as_ref()
                .map(|terms| Polynomial::new(device, terms))
                .transpose()?,
            attenuation: Array::zeros(device, &[views, slabs.rows, columns])?,
        })
    }

    /// Leaves the lines that this turn gives at the start of `attenuation`. Adds what was repaired to `counts`.
    pub fn take(&mut self, parcel: &mut Parcel, counts: &mut RepairCounts) -> Result<()> {
        let (Turn { read, given, lines, counted, is_first, .. }, attenuation) =
            (parcel.turn.clone(), &mut self.attenuation);
        match (&mut parcel.load, &mut self.correction) {
            (Load::Raw(slab), Some(correction)) if !read.is_empty() => {
                correction.run(slab, attenuation, (&counted, counts))?
            }
            (Load::Stashed(staged), _) => std::mem::swap(&mut staged.array, attenuation),
            _ => {}
        }
        if let Some(coupling) = self.coupling.as_mut().filter(|_| !(read.is_empty() && given.is_empty())) {
            if is_first {
                coupling.begin(&lines);
            }
            coupling.put(attenuation, read)?;
            if !given.is_empty() {
                counts.unfiltered += coupling.give(attenuation.shape()[0], given.clone(), attenuation)?;
            }
        }
        match &self.hardening {
            Some(hardening) if !given.is_empty() => hardening.run(attenuation),
            _ => Ok(()),
        }
    }
}
