//! Cutting the part that is wanted from a method's larger slices.

use std::ops::Range;

use crate::device::Footprint;
use crate::recon::setup::Setup;
use crate::{Array, Device, Result};

/// It cuts nothing if the method makes the very slices that are wanted.
pub(in crate::recon) struct Cutter(Option<WholeSlices>);

struct WholeSlices {
    slices: Array<f32>,
    /// The rows and the columns that are wanted.
    ranges: [Range<usize>; 2],
}

impl Cutter {
    pub fn footprint(setup: &Setup, slices: usize) -> Footprint {
        let [height, width] = setup.geometry.shape();
        setup.cut_ranges().map(|_| Footprint::on_device(&[slices, height, width, 4])).unwrap_or_default()
    }

    /// For up to this many `slices` at once.
    pub fn new(setup: &Setup, device: &Device, slices: usize) -> Result<Self> {
        let Some(ranges) = setup.cut_ranges() else { return Ok(Self(None)) };
        let [height, width] = setup.geometry.shape();
        let slices = Array::zeros(device, &[slices, height, width])?;
        Ok(Self(Some(WholeSlices { slices, ranges })))
    }

    /// The array for the method to fill, so that [`Self::run`] leaves its result in `wanted`.
    pub fn target<'a>(&'a mut self, wanted: &'a mut Array<f32>) -> &'a mut Array<f32> {
        self.0.as_mut().map_or(wanted, |whole| &mut whole.slices)
    }

    pub fn run(&self, wanted: &mut Array<f32>) -> Result<()> {
        let Some(WholeSlices { slices, ranges: [rows, columns] }) = &self.0 else { return Ok(()) };
        wanted.copy_part(
            &wanted.layout(),
            slices,
            &slices.layout().slice(1, rows.clone())?.slice(2, columns.clone())?,
        )
    }
}
