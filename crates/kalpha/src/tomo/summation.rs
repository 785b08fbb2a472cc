//! Sums bands of filtered rows into a block of slices, where rays cross slices.

use std::ops::Range;

use super::direct::Filtering;
use super::{Blocks, SummedViews};
use crate::device::{Device, Footprint};
use crate::ops::volumetric::{Feldkamp, FourierSum, Frames, HelicalSum, Tiling};
use crate::{Array, Result};

pub(super) struct Summation {
    backprojector: Backprojector,
    /// The slices of the block.
    slices: Range<usize>,
    /// The parts of the block that the present band has still to be summed into. The Fourier method's parts are its tiles.
    /// The other methods have one.
    parts_left: Range<usize>,
    /// Whether an earlier band has been summed into the block, so that the present one must add to it.
    is_added: bool,
}

enum Backprojector {
    Direct(Box<Feldkamp>),
    Fourier(Box<FourierSum>),
    Helical(Box<HelicalSum>),
}

impl Summation {
    pub fn footprint(
        device: &Device,
        summed: &SummedViews,
        filtering: Filtering,
        blocks: Blocks,
    ) -> Footprint {
        let rig = &summed.rig;
        if summed.helical.is_some() {
            HelicalSum::footprint(device, rig.poses.len())
        } else if filtering.is_fourier {
            FourierSum::footprint(device, rig, blocks.scratch_halvings)
        } else {
            Feldkamp::footprint(device, rig.poses.len())
        }
    }

    pub fn new(device: &Device, summed: &SummedViews, filtering: Filtering, blocks: Blocks) -> Result<Self> {
        let rig = summed.rig.clone();
        let backprojector = if let Some(helical) = &summed.helical {
            Backprojector::Helical(Box::new(HelicalSum::new(device, helical.rig())?))
        } else if filtering.is_fourier {
            Backprojector::Fourier(Box::new(FourierSum::new(device, rig, blocks.scratch_halvings)?))
        } else {
            Backprojector::Direct(Box::new(Feldkamp::new(device, rig)?))
        };
        Ok(Self { backprojector, slices: 0..0, parts_left: 0..0, is_added: false })
    }

    pub fn tiling(&self) -> Option<&Tiling> {
        match &self.backprojector {
            Backprojector::Direct(_) | Backprojector::Helical(_) => None,
            Backprojector::Fourier(sum) => Some(sum.tiling()),
        }
    }

    fn all_parts(&self) -> Range<usize> {
        self.tiling().map_or(0..1, |tiling| tiling.tiles_of(&self.slices))
    }

    /// Starts on a block of slices. They will be at the start of the volume that is passed later.
    pub fn begin(&mut self, slices: Range<usize>) {
        self.slices = slices;
        self.parts_left = self.all_parts();
        self.is_added = false;
    }

    /// Sums a band into all slices, so that the next band can take its place.
    pub fn add_whole_band(&mut self, band: &Frames, volume: &mut Array<f32>) -> Result<()> {
        self.add_band_until(band, self.slices.end, volume)?;
        self.parts_left = self.all_parts();
        self.is_added = true;
        Ok(())
    }

    /// Sums the present band at least into the slices before `end`, unless that has been done.
    pub fn add_band_until(&mut self, band: &Frames, end: usize, volume: &mut Array<f32>) -> Result<()> {
        if self.parts_left.is_empty() {
            return Ok(());
        }
        let volume = (volume, self.slices.clone());
        match &mut self.backprojector {
            Backprojector::Direct(feldkamp) => {
                self.parts_left = 0..0;
                feldkamp.run(band, volume, self.is_added)
            }
            Backprojector::Helical(sum) => {
                self.parts_left = 0..0;
                sum.run(band, volume, self.is_added)
            }
            Backprojector::Fourier(sum) => {
                let first = self.parts_left.start;
                let due = sum.tiling().tiles_due_by(end).saturating_sub(first);
                self.parts_left.start =
                    (first + due.next_multiple_of(sum.batch_tiles())).min(self.parts_left.end);
                sum.run(band, first..self.parts_left.start, volume, self.is_added)
            }
        }
    }
}
