//! Running the steps for which a row needs many others of its frame: phase retrieval, and the tilt with the shifts.
//!
//! Rows come in as they are corrected, and wait on the device in a window that moves down the frames. A row goes out once
//! all of its halo has come, so no row is read twice.

use std::ops::Range;

use super::{FrameFilter, Operator, Resampler, SlabSize, Stage, wrong_operator};
use crate::device::Footprint;
use crate::ops::HeldRows;
use crate::recon::setup::{Setup, widened};
use crate::{Array, Device, Result};

pub(in crate::recon) struct HaloWindow {
    filtering: Option<Filtering>,
    /// The rows that have been through the filter, or that need none.
    filtered: HeldRows,
    resampler: Option<Box<dyn Resampler>>,
    resampling_halo: usize,
    /// The rows that the filter makes at once.
    block: usize,
    /// The rows that are still to be filtered.
    pending: Range<usize>,
}

/// A frame filter, with the rows that wait for it.
struct Filtering {
    filter: Box<dyn FrameFilter>,
    unfiltered: HeldRows,
}

/// The shape of a buffer for the rows that wait for steps with this much `halo`.
fn window_shape(setup: &Setup, size: SlabSize, halo: usize) -> [usize; 3] {
    let all_needed = setup.source_rows.len() + 2 * halo;
    let in_hand = 2 * halo + size.filtered_rows + 2 * size.rows;
    [size.views, all_needed.min(in_hand).min(setup.binning.frame()[0]), setup.frame_columns()]
}

impl HaloWindow {
    pub fn footprint(setup: &Setup, device: &Device, size: SlabSize) -> Footprint {
        let window =
            |halo: usize| Footprint::on_device(&[&window_shape(setup, size, halo)[..], &[4]].concat());
        let has_filter = setup.corrections.has_step_at(Stage::FrameFilter);
        window(setup.corrections.halo(Stage::Resampling))
            + if has_filter { window(setup.frame_halo()) } else { Footprint::default() }
            + super::footprint(setup, Stage::FrameFilter, device, size)
            + super::footprint(setup, Stage::Resampling, device, size)
    }

    /// `usable` are the rows that there are to read.
    pub fn new(setup: &Setup, device: &Device, size: SlabSize, usable: &Range<usize>) -> Result<Self> {
        let window = |halo: usize| {
            let array = Array::zeros(device, &window_shape(setup, size, halo))?;
            Result::Ok(HeldRows { array, extent: usable.clone() })
        };
        let mut filtering = None;
        let mut resampler = None;
        for step in
            [Stage::FrameFilter, Stage::Resampling].into_iter().flat_map(|stage| setup.corrections.at(stage))
        {
            match step.build(setup, device, size)? {
                Operator::FrameFilter(filter) if filtering.is_none() => {
                    filtering = Some(Filtering { filter, unfiltered: window(setup.frame_halo())? });
                }
                Operator::Resampling(operator) if resampler.is_none() => resampler = Some(operator),
                _ => wrong_operator(step),
            }
        }
        let resampling_halo = setup.corrections.halo(Stage::Resampling);
        let filtered = window(resampling_halo)?;
        Ok(Self { filtering, filtered, resampler, resampling_halo, block: size.filtered_rows, pending: 0..0 })
    }

    /// Starts on a new run of `rows` that are to go out.
    pub fn begin(&mut self, rows: &Range<usize>) {
        self.pending = widened(rows, self.resampling_halo, &self.filtered.extent);
    }

    /// Takes the next `rows` from the start of `source`.
    pub fn put(&mut self, source: &Array<f32>, rows: Range<usize>) -> Result<()> {
        match &mut self.filtering {
            Some(filtering) => filtering.unfiltered.put(source, rows),
            None => self.filtered.put(source, rows),
        }
    }

    /// Gives the next `rows` of the `views` that it holds to the start of `target`. Counts the pixels that the filter left as they were.
    pub fn take(&mut self, views: Range<usize>, rows: Range<usize>, target: &mut Array<f32>) -> Result<u64> {
        let mut left_unfiltered = 0;
        if let Some(Filtering { filter, unfiltered }) = &self.filtering {
            while self.pending.start < self.pending.end.min(rows.end + self.resampling_halo) {
                let block = self.pending.start..self.pending.end.min(self.pending.start + self.block);
                self.pending.start = block.end;
                left_unfiltered += filter.run(unfiltered, views.len(), block, &mut self.filtered)?;
            }
        }
        match &self.resampler {
            Some(resampler) => resampler.run(&self.filtered, views, rows, target)?,
            None => self.filtered.get(rows, target)?,
        }
        Ok(left_unfiltered)
    }
}
