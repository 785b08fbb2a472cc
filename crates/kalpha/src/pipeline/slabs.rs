//! How large and how many the buffers of slabs are.

use kalpha_io::Frames;

use super::lines::Lines;
use crate::device::Footprint;
use crate::stream::Staged;
use crate::{Device, Method, ParallelBeam, ReconPlan, Result, Scan};

/// Larger slabs compute hardly faster, and take longer to fill and drain the pipeline.
const MOST_ROWS: usize = 16;

#[derive(Debug, Clone, Copy)]
pub(super) struct Slabs {
    /// Rows in each slab but the last.
    pub rows: usize,
    /// The batch of the primitives that holds them.
    pub batch: usize,
    /// Slabs that can be on their way in, and as many on their way out.
    pub buffers: usize,
}

impl Slabs {
    /// The fastest slabs that fit, or an error with the least memory that would do.
    pub fn choose(
        scan: &Scan,
        beam: &ParallelBeam,
        method: Method,
        lines: &Lines,
        device: &Device,
    ) -> Result<Self> {
        let slabs = |batch: usize, buffers: usize| {
            let rows = batch.min(beam.rows);
            Self { rows, batch, buffers: buffers.min(beam.rows.div_ceil(rows)) }
        };
        // Touching fresh memory takes as long as the Fourier method's pass through it, so a short scan takes less.
        let is_short = method == Method::Fourier && beam.rows < 4 * MOST_ROWS;
        let batches =
            ReconPlan::batches(device, beam.rows.min(if is_short { MOST_ROWS / 2 } else { MOST_ROWS }));
        // One buffer to fill, one to work on, and one to copy if there is a bus to cross.
        let buffers = if device.shares_host_memory() { 2..=2 } else { 2..=3 };
        let overlapped =
            batches.clone().flat_map(|batch| buffers.clone().rev().map(move |count| slabs(batch, count)));
        let least = slabs(batches.last().unwrap_or_default(), 1);
        let footprint = |slabs: &Self| slabs.footprint(scan, beam, method, lines, device);
        device.first_that_fits(overlapped.chain([least]), footprint, "set a smaller --size")
    }

    fn footprint(
        self,
        scan: &Scan,
        beam: &ParallelBeam,
        method: Method,
        lines: &Lines,
        device: &Device,
    ) -> Footprint {
        let held = lines.held_rows(self.rows);
        let ([views, _, columns], frames) = (scan.shape(), &scan.file.projections);
        let staged = |factors: &[usize]| Staged::<u8>::footprint(device, factors).times(self.buffers);
        let reading = |frames: &Frames| Footprint {
            host: frames.reading_bytes(held, device.cpu().threads()),
            ..Footprint::default()
        };
        let references = [&scan.file.flats].into_iter().chain(&scan.file.darks);
        let references = references
            .map(|frames| reading(frames) + Footprint::on_host(&[frames.shape()[0], held, columns, 4]));
        staged(&[views, held, columns, frames.dtype().size()])
            + staged(&[held, 2, columns, 4])
            + staged(&[self.rows, beam.size, beam.size, 4])
            + reading(frames)
            + references.sum::<Footprint>()
            + Footprint::on_device(&[views, self.rows, columns, 4])
            + lines.footprint(views, self.rows)
            + ReconPlan::footprint(device, beam, method, self.batch)
    }
}
