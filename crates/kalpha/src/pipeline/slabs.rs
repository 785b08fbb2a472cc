//! How large and how many the buffers of slabs are.

use kalpha_io::Frames;

use super::request::Request;
use crate::device::Footprint;
use crate::ops::batches_for;
use crate::scan::recorded;
use crate::stream::Staged;
use crate::tomo::Parked;
use crate::{Device, Method, ReconPlan, Result};

/// Larger slabs compute hardly faster, and take longer to fill and drain the pipeline.
const MOST_ROWS: usize = 16;
/// A solver takes so long over a slab that only the speed of computing counts.
const MOST_SOLVED_ROWS: usize = 64;

#[derive(Debug, Clone, Copy)]
pub(super) struct Slabs {
    /// Rows in each slab but the last.
    pub rows: usize,
    /// The batch of the primitives that work on them.
    pub batch: usize,
    /// Slabs that can be on their way in, and as many on their way out.
    pub buffers: usize,
}

impl Slabs {
    /// The fastest slabs that fit, or an error with the least memory that would do.
    pub fn choose(request: &Request, device: &Device) -> Result<Self> {
        let (all, method) = (request.rows.len(), request.settings.method);
        let slabs = |batch: usize, buffers: usize| {
            let rows = batch.min(all);
            Self { rows, batch, buffers: buffers.min(all.div_ceil(rows)) }
        };
        let most = match method {
            // Touching fresh memory takes as long as this method's pass through it, so a short scan takes less.
            Method::Fourier if all < 4 * MOST_ROWS => MOST_ROWS / 2,
            Method::Fourier | Method::Fbp => MOST_ROWS,
            _ => MOST_SOLVED_ROWS,
        };
        let (batches, footprint) =
            (batches_for(device, all.min(most)), |slabs: &Self| slabs.footprint(request, device));
        if method == Method::Tv {
            let whole = batches.clone().map(|batch| Self { rows: all, batch, buffers: 1 });
            return device.first_that_fits(
                whole.chain(batches.map(|batch| slabs(batch, 1))),
                footprint,
                "take fewer --rows or a smaller --size",
            );
        }
        // One buffer to fill, one to work on, and one to copy if there is a bus to cross.
        let buffers =
            if device.shares_host_memory() || request.settings.solving.is_some() { 2..=2 } else { 2..=3 };
        let overlapped =
            batches.clone().flat_map(|batch| buffers.clone().rev().map(move |count| slabs(batch, count)));
        let least = slabs(batches.last().unwrap_or_default(), 1);
        device.first_that_fits(overlapped.chain([least]), footprint, "set a smaller --size")
    }

    /// Whether there are several, and the method needs all of them at once.
    pub fn are_joined(self, request: &Request) -> bool {
        request.settings.method == Method::Tv && self.rows < request.rows.len()
    }

    pub fn footprint(self, request: &Request, device: &Device) -> Footprint {
        let Request { scan, geometry, settings, lines, rows } = request;
        let ([views, _, columns], [height, width]) = (scan.shape(), geometry.shape());
        let (held, threads, slab) =
            (lines.held_rows(self.rows), device.cpu().threads(), geometry.part(0..views, self.rows));
        let staged = |factors: &[usize]| Staged::<u8>::footprint(device, factors).times(self.buffers);
        let on_host = |host: f64| Footprint { host, ..Footprint::default() };
        let averaging = |frames: &Frames| {
            on_host(frames.reading_bytes(held, threads))
                + Footprint::on_host(&[frames.shape()[0], held, columns, 4 + frames.dtype().size()])
        };
        let references = [&scan.flats, &scan.darks].into_iter().filter_map(recorded);
        staged(&[views, held, columns, scan.views.dtype().size()])
            + staged(&[held, scan.planes() * columns + views, 4])
            + staged(&[self.rows, height, width, 4])
            + on_host(scan.views.reading_bytes(held, threads))
            + references.map(averaging).sum::<Footprint>()
            + Footprint::on_device(&[views, self.rows, columns, 4])
            + lines.footprint(views, self.rows)
            + ReconPlan::footprint(device, &slab, settings, self.batch)
            + Parked::footprint(&slab, rows.len()).times(self.are_joined(request).into())
    }
}
