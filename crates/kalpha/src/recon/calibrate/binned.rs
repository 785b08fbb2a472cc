//! Reading the attenuation of whole binned frames on the host, a few rows at a time.

use std::ops::Range;

use super::center::lit_rows;
use super::contrast::rows_with_sample;
use crate::device::Footprint;
use crate::ops::cut;
use crate::recon::correct::SlabCorrector;
use crate::recon::read::{FrameReader, RawSlab};
use crate::recon::setup::Setup;
use crate::{Array, Device, Result, Scan};

/// About this many raw rows are corrected at once.
const RAW_ROWS_AT_ONCE: usize = 16;

/// All raw rows that have beam, around those that hold the sample.
pub(super) fn all_lit_rows(reader: &FrameReader, host: &Device) -> Result<Range<usize>> {
    let scan: &Scan = &reader.scan;
    host.cpu().pool.install(|| lit_rows(reader, &rows_with_sample(scan)?, scan.shape()[1]))
}

/// Some rows of all views.
pub(super) struct BinnedSlab<'a> {
    /// They count from the first row that is read.
    pub rows: Range<usize>,
    values: &'a [f32],
    columns: usize,
    /// The rows that each view has room for.
    capacity: usize,
}

impl BinnedSlab<'_> {
    /// The rows of one view, `[row, column]`.
    pub fn of_view(&self, view: usize) -> &[f32] {
        &self.values[view * self.capacity * self.columns..][..self.rows.len() * self.columns]
    }
}

/// Reads the rows of a setup, with its binning and its corrections up to those of the sinograms.
pub(super) struct BinnedFrames<'a> {
    setup: &'a Setup,
    host: &'a Device,
    rows_at_once: usize,
}

impl<'a> BinnedFrames<'a> {
    /// Takes as many rows at once as fit beside the `result`.
    pub fn new(setup: &'a Setup, host: &'a Device, result: Footprint, remedy: &str) -> Result<Self> {
        let of_rows = |rows_at_once| Self { setup, host, rows_at_once };
        let choices = crate::tomo::halvings(RAW_ROWS_AT_ONCE.div_ceil(setup.binning.side), 1).map(of_rows);
        host.first_that_fits(choices, |frames| result + frames.footprint(), remedy)
    }

    fn footprint(&self) -> Footprint {
        let Self { setup, host, rows_at_once } = *self;
        let [views, _, columns] = setup.scan.shape();
        Footprint::on_host(&[
            views,
            setup.raw_slab_rows(rows_at_once),
            columns,
            setup.scan.views.dtype().size(),
        ]) + Footprint::on_host(&[views, rows_at_once, setup.geometry.columns, 4])
            + SlabCorrector::footprint(setup, host, rows_at_once)
    }

    /// Gives each slab to `take`, on the host's threads. `besides` is the memory that the caller holds meanwhile.
    pub fn for_each_slab(
        &self,
        besides: Footprint,
        interruption: crate::align::Interruption,
        mut take: impl FnMut(&BinnedSlab) + Send,
    ) -> Result<()> {
        let Self { setup, host, rows_at_once } = *self;
        let all_rows = &setup.slices;
        let columns = setup.geometry.columns;
        let mut reader = FrameReader::new(setup.scan.clone());
        let raw_rows = (0..setup.scan.shape()[1]).collect();
        reader.cache(
            raw_rows,
            host,
            besides + self.footprint(),
            setup.options.scratch.as_deref(),
            interruption,
        )?;
        let mut slab = RawSlab::new(&setup.scan, host, setup.raw_slab_rows(rows_at_once))?;
        let mut corrector = SlabCorrector::new(setup, host, rows_at_once)?;
        let mut attenuation = Array::zeros(host, &[setup.geometry.views(), rows_at_once, columns])?;
        for rows in cut(all_rows.clone(), rows_at_once) {
            interruption()?;
            host.cpu().pool.install(|| {
                slab.read(&reader, setup.binning.raw_rows(&rows), setup.raw_halo())?;
                corrector.run_uncounted(&slab, &mut attenuation)?;
                let rows = rows.start - all_rows.start..rows.end - all_rows.start;
                take(&BinnedSlab { rows, values: attenuation.host()?, columns, capacity: rows_at_once });
                Result::Ok(())
            })?;
        }
        Ok(())
    }
}
