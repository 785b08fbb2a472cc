//! From a scan on disk to slices, one slab of rows at a time.
//!
//! `budget` chooses how large and how many the slabs' buffers are. `stages` passes them around threads that
//! read, upload, compute, download and write, all at once. `source` does the reading.

mod budget;
mod options;
mod report;
mod source;
mod staged;
mod stages;

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use kalpha_io::{Contents, Destination, Dtype};

use self::budget::Slabs;
pub use self::options::{Output, ReconOptions};
use self::report::Tally;
pub use self::report::{Progress, Report};
use crate::array::zeroed_vec;
use crate::error::{Result, error};
use crate::{Algorithm, Device, ParallelBeam, Scan};

/// The version of the settings that are stored with a volume.
const PROVENANCE_FORMAT: u32 = 1;

/// Reconstructs a scan into memory, as `[z, y, x]`. The volume does not count towards the memory budget.
pub fn reconstruct(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<(Vec<f32>, Report)> {
    let job = Job::new(scan, options, device)?;
    let mut volume = zeroed_vec(job.shape().iter().fold(1, |count, &length| length.saturating_mul(count)))?;
    let mut filled = 0;
    let append = |slices: &[f32]| {
        volume[filled..][..slices.len()].copy_from_slice(slices);
        filled += slices.len();
        Ok(())
    };
    let tally = stages::run(&job, append, |_| ControlFlow::Continue(()))?;
    Ok((volume, job.report(&tally)))
}

/// Reconstructs a scan into files, in memory that does not grow with its rows.
///
/// `progress` is called on this thread about ten times a second, and can stop the work. After a failure or a
/// stop nothing of the new output is left, and an older one is still whole.
pub fn reconstruct_to(
    scan: &Scan,
    options: &ReconOptions,
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Report> {
    let destination = Destination::new(&output.path, output.replace, &[scan.path()])?;
    let job = Job::new(scan, options, device)?;
    let (shape, first_index) = (job.shape().to_vec(), job.rows.start);
    let mut sink = destination.create(Contents {
        shape,
        dtype: Dtype::F32,
        first_index,
        provenance: job.provenance(),
    })?;
    let tally = stages::run(&job, |slices| Ok(sink.append(bytemuck::cast_slice(slices))?), progress)?;
    device.cpu().pool.install(|| sink.finish())?;
    Ok(job.report(&tally))
}

/// A reconstruction that has been checked, and fits its budgets.
struct Job<'a> {
    scan: &'a Scan,
    device: &'a Device,
    algorithm: Algorithm,
    rows: Range<usize>,
    /// The geometry of all of `rows`.
    beam: ParallelBeam,
    slabs: Slabs,
    started: Instant,
}

impl<'a> Job<'a> {
    fn new(scan: &'a Scan, options: &ReconOptions, device: &'a Device) -> Result<Self> {
        let started = Instant::now();
        let [_, height, columns] = scan.shape();
        let center = options.center.ok_or_else(|| {
            error!(
                Argument,
                "the centre is needed: give the detector column of the rotation axis with --center. The middle of \
                 this detector is {}",
                (columns - 1) as f64 / 2.0
            )
        })?;
        let rows = options.rows.clone().unwrap_or(0..height);
        if rows.is_empty() || rows.end > height {
            let Range { start, end } = rows;
            return Err(error!(
                Argument,
                "--rows {start}:{end} must be one or more of this scan's rows, 0:{height}"
            ));
        }
        let beam = ParallelBeam::new(scan.angles(), [rows.len(), columns])
            .center(center)
            .size(options.size.unwrap_or(columns));
        beam.check()?;
        let slabs = Slabs::choose(scan, &beam, options, device)?;
        Ok(Self { scan, device, algorithm: options.algorithm, rows, beam, slabs, started })
    }

    fn shape(&self) -> [usize; 3] {
        self.beam.volume_shape()
    }

    fn provenance(&self) -> String {
        let Algorithm { method, filter, padding } = self.algorithm;
        let settings = serde_json::json!({
            "kalpha_format": PROVENANCE_FORMAT,
            "center": self.beam.center,
            "rows": [self.rows.start, self.rows.end],
            "method": method.name(),
            "filter": filter.name(),
            "pad": padding.name(),
            "units": "per-voxel",
        });
        settings.to_string()
    }

    fn report(&self, tally: &Tally) -> Report {
        let [views, rows, columns] = self.beam.projections_shape();
        let about_pixels = tally.warnings(views * rows * columns);
        Report {
            shape: self.shape(),
            rows: self.rows.clone(),
            center: self.beam.center,
            slab_rows: self.slabs.rows,
            repaired_pixels: tally.repaired_pixels([views, columns]),
            warnings: [self.device.warnings(), &self.scan.warnings, &self.beam.warnings(), &about_pixels]
                .concat(),
            elapsed: self.started.elapsed(),
            stages: tally.stages.clone(),
        }
    }
}
