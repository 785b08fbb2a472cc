//! The jobs of a helical scan's blocks, and of the volumes of a time series.
//!
//! Each of those is made from only a *window* of consecutive views. So each is a job of its own, on a scan of only those views, and
//! the memory does not grow with the length of the scan.

use std::ops::Range;
use std::sync::Arc;

use kalpha_io::RowCost;

use super::{Job, StageTimes};
use crate::Result;
use crate::device::Footprint;
use crate::recon::read::FrameReader;
use crate::recon::setup::Setup;

impl Job {
    /// The job that makes one `block` of a helix's slices on device number `own`. `tell` is called now and then, and can stop the work.
    pub(super) fn of_block(
        &self,
        block: Range<usize>,
        own: usize,
        tell: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        self.of_window(self.setup.of_window(block)?, own, tell)
    }

    /// The job that makes the volume of one `time` on device number `own`.
    pub(super) fn at_time(
        &self,
        time: usize,
        own: usize,
        tell: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        self.of_window(self.setup.at_time(time)?, own, tell)
    }

    fn of_window(&self, setup: Setup, own: usize, tell: &mut dyn FnMut() -> Result<()>) -> Result<Self> {
        let mut reader = FrameReader::new(setup.scan.clone());
        if setup.scan.views.row_cost() == RowCost::Decoding {
            // All devices may hold a window's frames at once, and this one cannot count theirs. So several take a scratch file.
            let mut besides = self.slabs.footprint_among(&setup, &self.devices, own);
            besides.host = if self.devices.len() > 1 { f64::MAX } else { besides.host };
            let [views, _, columns] = setup.scan.shape();
            let rows = setup.raw_rows_for(&setup.slices);
            if self.setup.series.is_some() {
                // The last volume is still being computed while this one is read.
                besides = besides
                    + Footprint::on_host(&[views, rows.len(), columns, setup.scan.views.dtype().size()]);
            }
            reader.cache(
                rows.collect(),
                &self.devices[own],
                besides,
                setup.options.scratch.as_deref(),
                tell,
            )?;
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
