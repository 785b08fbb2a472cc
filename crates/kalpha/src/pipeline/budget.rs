//! Fitting the slabs into memory, before anything is allocated.

use super::ReconOptions;
use super::staged::Staged;
use crate::device::{Backend, Footprint, available_host_memory};
use crate::error::{Result, error};
use crate::{Device, Method, ParallelBeam, ReconPlan, Scan};

/// Larger slabs compute hardly faster, and take longer to fill and drain the pipeline.
const MOST_ROWS: usize = 16;
/// The share of the free memory that is taken unasked.
const DEFAULT_SHARE: f64 = 0.85;

#[derive(Debug, Clone, Copy)]
pub(super) struct Slabs {
    /// Rows in each slab but the last.
    pub rows: usize,
    /// The batch of the primitives that holds them.
    pub batch: usize,
    /// Slabs that can be on their way in, and as many on their way out.
    pub buffers: usize,
}

struct Limit {
    bytes: f64,
    /// Where it comes from, and how to lift it.
    origin: &'static str,
}

impl Limit {
    /// A budget cannot make memory that is not there.
    fn new(budget: Option<u64>, free: f64, origins: [&'static str; 2]) -> Self {
        match budget.map(|bytes| bytes as f64) {
            Some(bytes) if bytes <= free => Self { bytes, origin: origins[0] },
            Some(_) => Self { bytes: free, origin: origins[1] },
            None => Self { bytes: DEFAULT_SHARE * free, origin: origins[1] },
        }
    }

    fn check(&self, needed: f64, kind: &str) -> Result<()> {
        if needed <= self.bytes {
            return Ok(());
        }
        let [needed, limit] = [needed, self.bytes].map(|bytes| bytes / f64::from(1 << 20));
        Err(error!(
            Memory,
            "this needs at least {}MiB of {kind}, but only {}MiB {}",
            needed.ceil(),
            limit.floor(),
            self.origin
        ))
    }
}

impl Slabs {
    /// The fastest slabs that fit, or an error with the least memory that would do.
    pub fn choose(scan: &Scan, beam: &ParallelBeam, options: &ReconOptions, device: &Device) -> Result<Self> {
        let (free, largest, shares_host) = match device.backend() {
            Backend::Cpu(_) => (f64::INFINITY, f64::INFINITY, true),
            Backend::Gpu(gpu) => {
                let properties = gpu.properties();
                (
                    gpu.free_memory()? as f64,
                    properties.largest_allocation as f64,
                    properties.shares_host_memory,
                )
            }
        };
        let on_host = Limit::new(
            options.memory,
            available_host_memory().map_or(f64::INFINITY, |bytes| bytes as f64),
            ["is allowed. Raise --memory", "is free. Free some, or set a smaller --size"],
        );
        let on_device = Limit::new(
            options.device_memory,
            free,
            [
                "is allowed. Raise --device-memory",
                "is free. Free some, set a smaller --size, or use --device cpu",
            ],
        );
        let in_one_piece =
            Limit { bytes: largest, origin: "can be had. Set a smaller --size, or use another --device" };
        let check = |slabs: Self| {
            let needed = slabs.footprint(scan, beam, options, device);
            on_host.check(needed.host + if shares_host { needed.device } else { 0.0 }, "memory")?;
            on_device.check(needed.device, "device memory")?;
            in_one_piece.check(needed.largest, "device memory in one buffer").map(|()| slabs)
        };

        let slabs = |batch: usize, buffers: usize| {
            let rows = batch.min(beam.rows);
            Self { rows, batch, buffers: buffers.min(beam.rows.div_ceil(rows)) }
        };
        // Touching fresh memory takes as long as the Fourier method's pass through it, so a short scan takes less.
        let is_short = options.algorithm.method == Method::Fourier && beam.rows < 4 * MOST_ROWS;
        let batches =
            ReconPlan::batches(device, beam.rows.min(if is_short { MOST_ROWS / 2 } else { MOST_ROWS }));
        // One buffer to fill, one to work on, and one to copy if there is a bus to cross.
        let buffers = if shares_host { 2..=2 } else { 2..=3 };
        let overlapped =
            batches.clone().flat_map(|batch| buffers.clone().rev().map(move |count| slabs(batch, count)));
        let least = slabs(batches.last().unwrap_or_default(), 1);
        overlapped.filter_map(|slabs| check(slabs).ok()).next().map_or_else(|| check(least), Ok)
    }

    fn footprint(
        self,
        scan: &Scan,
        beam: &ParallelBeam,
        options: &ReconOptions,
        device: &Device,
    ) -> Footprint {
        let ([views, _, columns], frames) = (scan.shape(), &scan.file.projections);
        let staged = |factors: &[usize]| Staged::<u8>::footprint(device, factors).times(self.buffers);
        staged(&[views, self.rows, columns, frames.dtype().size()])
            + staged(&[self.rows, 2, columns, 4])
            + staged(&[self.rows, beam.size, beam.size, 4])
            + Footprint::on_host(&[device.cpu().threads().min(views), frames.bytes_a_reader(self.rows)])
            + Footprint::on_device(&[views, self.rows, columns, 4])
            + ReconPlan::footprint(device, beam, options.algorithm.method, self.batch)
    }
}
