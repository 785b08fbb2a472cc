//! A helical scan, a block of slices at a time.
//!
//! A block is seen by only a *window* of consecutive views. So each block is a job of its own, on a scan of only those views, and
//! the memory does not grow with the length of the helix.

use std::ops::Range;
use std::sync::Arc;

use kalpha_io::RowCost;

use super::{Job, StageTimes};
use crate::Result;
use crate::recon::read::FrameReader;

impl Job {
    /// The job that makes one `block` of the slices on device number `own`. `tell` is called now and then, and can stop the work.
    pub(super) fn of_window(
        &self,
        block: Range<usize>,
        own: usize,
        tell: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let setup = self.setup.of_window(block)?;
        let mut reader = FrameReader::new(setup.scan.clone());
        if setup.scan.views.row_cost() == RowCost::Decoding {
            // All devices may hold a window's frames at once, and this one cannot count theirs. So several take a scratch file.
            let mut besides = self.slabs.footprint_among(&setup, &self.devices, own);
            besides.host = if self.devices.len() > 1 { f64::MAX } else { besides.host };
            let all_rows = (0..setup.scan.shape()[1]).collect();
            reader.cache(all_rows, &self.devices[own], besides, setup.options.scratch.as_deref(), tell)?;
        }
        Ok(Self {
            setup,
            devices: self.devices.clone(),
            slabs: self.slabs,
            usable_rows: self.usable_rows.clone(),
            calibration: self.calibration.clone(),
            times: StageTimes::default(),
            reader: Arc::new(reader),
        })
    }
}
