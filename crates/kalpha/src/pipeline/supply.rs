//! Slabs of attenuation that are ready to be reconstructed, in two halves that run on different threads: a [`Supply`]
//! reads parcels, and a [`Preparation`] works on them on the device.

use std::ops::Range;

use super::correction::Correction;
use super::coupling::{Coupling, Portion};
use super::job::{Job, Stages, Watcher};
use super::report::Tally;
use super::schedule::{Schedule, Turn};
use super::slabs::Way;
use super::source::RawSlab;
use super::stash::Stash;
use crate::ops::polynomial::Polynomial;
use crate::stream::{Copier, Incoming, Staged};
use crate::{Array, Result};

pub(super) struct Supply<'a> {
    job: &'a Job<'a>,
    stash: Option<Stash>,
}

/// The buffers of one turn.
pub(super) struct Parcel {
    pub turn: Turn,
    contents: Contents,
}

enum Contents {
    Raw(Box<RawSlab>),
    Stashed(Staged<f32>),
}

pub(super) struct Preparation {
    /// Neither is needed for what has been stashed.
    correction: Option<Correction>,
    coupling: Option<Coupling>,
    stashed: Option<Tally>,
    hardening: Option<Polynomial>,
    pub attenuation: Array<f32>,
}

/// Where lines go through a scratch file, this does all that is done on their way in.
pub(super) fn open<'a>(job: &'a Job<'a>, progress: Watcher) -> Result<(Supply<'a>, Preparation, Stages)> {
    let (Job { request, device, slabs, .. }, [views, _, columns]) =
        (job, job.request.geometry.projections_shape());
    let (stash, stashed, stages) = match slabs.way {
        Way::Scratch { frames } => Stash::fill(job, frames, progress)
            .map(|(stash, tally, stages)| (Some(stash), Some(tally), stages))?,
        _ => Default::default(),
    };
    let coupling = match slabs.way {
        Way::Window { block } => {
            Some(Coupling::new(device, request, Portion { views, slab: slabs.rows, block }, &job.usable)?)
        }
        _ => None,
    };
    let preparation = Preparation {
        correction: stash.is_none().then(|| Correction::new(device, request, slabs.rows)).transpose()?,
        coupling,
        stashed,
        hardening: request
            .corrections
            .hardening
            .as_ref()
            .map(|terms| Polynomial::new(device, terms))
            .transpose()?,
        attenuation: Array::zeros(device, &[views, slabs.rows, columns])?,
    };
    Ok((Supply { job, stash }, preparation, stages))
}

impl Supply<'_> {
    /// Makes `preparation` ready for these slices, and says how they are had.
    pub fn begin(&self, slices: Range<usize>, preparation: &mut Preparation) -> Schedule {
        let Job { request, slabs, usable, .. } = self.job;
        preparation.coupling.iter_mut().for_each(|coupling| coupling.begin(&slices));
        match slabs.way {
            Way::Window { block } => Schedule::coupled(slices, slabs.rows, [request.reach(), block], usable),
            _ => Schedule::direct(slices, slabs.rows),
        }
    }

    pub fn new_parcel(&self) -> Result<Parcel> {
        let [views, _, columns] = self.job.request.geometry.projections_shape();
        let contents = match self.stash {
            Some(_) => {
                Contents::Stashed(Staged::new(self.job.device, &[views, self.job.slabs.rows, columns])?)
            }
            None => Contents::Raw(Box::new(self.job.new_slab()?)),
        };
        Ok(Parcel { turn: Turn::default(), contents })
    }

    pub fn read(&self, parcel: &mut Parcel, turn: Turn) -> Result<()> {
        parcel.turn = turn;
        match (&mut parcel.contents, &self.stash, &parcel.turn.read) {
            (Contents::Raw(slab), _, lines) if !lines.is_empty() => self.job.read(slab, lines),
            (Contents::Stashed(staged), Some(stash), lines) => {
                stash.read(0..self.job.request.geometry.views(), lines, staged.host()?, self.job.slabs.rows)
            }
            _ => Ok(()),
        }
    }
}

impl Incoming for Parcel {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        match &mut self.contents {
            _ if self.turn.read.is_empty() => Ok(()),
            Contents::Raw(slab) => slab.upload(copier),
            Contents::Stashed(staged) => staged.upload(copier),
        }
    }
}

impl Preparation {
    /// Leaves the lines that this turn gives at the start of `attenuation`.
    pub fn take(&mut self, parcel: &mut Parcel) -> Result<()> {
        let (Turn { read, given }, attenuation) = (parcel.turn.clone(), &mut self.attenuation);
        match (&mut parcel.contents, &mut self.correction) {
            (Contents::Raw(slab), Some(correction)) if !read.is_empty() => {
                correction.run(slab, attenuation)?;
                self.coupling.iter_mut().try_for_each(|coupling| coupling.put(attenuation, read.clone()))?;
            }
            (Contents::Stashed(staged), _) => std::mem::swap(&mut staged.array, attenuation),
            _ => {}
        }
        if given.is_empty() {
            return Ok(());
        }
        self.coupling
            .iter_mut()
            .try_for_each(|coupling| coupling.give(attenuation.shape()[0], given.clone(), attenuation))?;
        self.hardening.iter().try_for_each(|hardening| hardening.run(attenuation))
    }

    /// Clears what has been counted of the slabs so far.
    pub fn forget(&mut self) {
        self.correction.iter_mut().for_each(|correction| correction.tally.clear());
        self.coupling.iter_mut().for_each(|coupling| coupling.unfiltered = 0);
    }

    pub fn into_tally(self) -> Tally {
        let mut tally = self.correction.map(Correction::into_tally).or(self.stashed).unwrap_or_default();
        tally.unfiltered += self.coupling.map_or(0, |coupling| coupling.unfiltered);
        tally
    }
}
