//! Phase retrieval and the tilt, for which a line needs many others. Lines come in as they are corrected, and go out
//! once all that they need has come. So none is read twice.

use std::ops::Range;

use super::binning::widened;
use super::request::Request;
use crate::device::Footprint;
use crate::ops::HeldRows;
use crate::ops::paganin::{Paganin, Sizes};
use crate::ops::tilt::Tilt;
use crate::{Array, Device, Result};

/// How much is in hand at once.
#[derive(Clone, Copy)]
pub(super) struct Portion {
    pub views: usize,
    /// The most lines that come in or go out in one step.
    pub slab: usize,
    /// The lines whose phase is retrieved together.
    pub block: usize,
}

pub(super) struct Coupling {
    phase: Option<(Paganin, HeldRows)>,
    /// What the tilt reads.
    ready: HeldRows,
    tilt: Option<Tilt>,
    tilt_reach: usize,
    block: usize,
    /// The lines that are still to be filtered.
    pending: Range<usize>,
}

impl Portion {
    /// The lines that may wait for the filter, and for the tilt.
    fn capacities(self, request: &Request) -> [usize; 2] {
        let [phase, tilt] = request.reaches();
        let capacity = |reach: usize| {
            (request.seen.len() + 2 * reach)
                .min(2 * reach + self.block + 2 * self.slab)
                .min(request.binning.frame()[0])
        };
        [capacity(phase + tilt), capacity(tilt)]
    }

    fn sizes(self, request: &Request) -> Option<Sizes> {
        let (block, columns) = (self.block, request.geometry.columns);
        let held = (block + 2 * request.reaches()[0]).min(request.binning.frame()[0]);
        request.corrections.phase.as_ref().map(|phase| Sizes { length: phase.length, block, held, columns })
    }
}

impl Coupling {
    pub fn footprint(device: &Device, request: &Request, portion: Portion) -> Footprint {
        let [waiting, ready] = portion
            .capacities(request)
            .map(|lines| Footprint::on_device(&[portion.views, lines, request.geometry.columns, 4]));
        ready
            + portion
                .sizes(request)
                .map(|sizes| waiting + Paganin::footprint(device, sizes))
                .unwrap_or_default()
    }

    /// `usable` are the lines that there are to read.
    pub fn new(device: &Device, request: &Request, portion: Portion, usable: &Range<usize>) -> Result<Self> {
        let [waiting, ready] = portion.capacities(request);
        let held = |lines: usize| {
            Result::Ok(HeldRows {
                array: Array::zeros(device, &[portion.views, lines, request.geometry.columns])?,
                extent: usable.clone(),
            })
        };
        Ok(Self {
            phase: portion
                .sizes(request)
                .map(|sizes| Result::Ok((Paganin::new(device, sizes)?, held(waiting)?)))
                .transpose()?,
            ready: held(ready)?,
            tilt: request.tilt,
            tilt_reach: request.reaches()[1],
            block: portion.block,
            pending: 0..0,
        })
    }

    /// Starts on these slices.
    pub fn begin(&mut self, slices: &Range<usize>) {
        self.pending = widened(slices, self.tilt_reach, &self.ready.extent);
    }

    /// Takes the next `lines` from the start of `source`.
    pub fn put(&mut self, source: &Array<f32>, lines: Range<usize>) -> Result<()> {
        self.phase.as_mut().map_or(&mut self.ready, |(_, waiting)| waiting).put(source, lines)
    }

    /// Gives the next `lines` of the first `views` to the start of `target`, and counts the pixels that the filter
    /// has left as they were.
    pub fn give(&mut self, views: usize, lines: Range<usize>, target: &mut Array<f32>) -> Result<u64> {
        let mut unfiltered = 0;
        while let Some((filter, waiting)) = self
            .phase
            .as_ref()
            .filter(|_| self.pending.start < self.pending.end.min(lines.end + self.tilt_reach))
        {
            let block = self.pending.start..self.pending.end.min(self.pending.start + self.block);
            self.pending.start = block.end;
            unfiltered += filter.run(waiting, views, block, &mut self.ready)?;
        }
        match self.tilt {
            Some(tilt) => tilt.run(&self.ready, views, lines, target),
            None => self.ready.get(lines, target),
        }
        .map(|()| unfiltered)
    }
}
