//! From a scan on disk to slices, one slab of rows at a time.

mod air;
mod center;
mod correction;
mod job;
mod lines;
mod options;
mod reader;
mod reference;
mod report;
mod request;
mod slabs;
mod source;
mod sweep;

use std::ops::ControlFlow;

use kalpha_io::{Contents, Dtype};

pub use self::center::find_center;
use self::job::Job;
pub use self::options::ReconOptions;
pub use self::report::Report;
pub use self::sweep::{SweepReport, sweep_center};
use crate::array::zeroed_vec;
use crate::{Device, Output, Progress, Result, Scan};

/// Reconstructs a scan into memory, as `[z, y, x]`. The volume does not count towards the memory budget.
pub fn reconstruct(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<(Vec<f32>, Report)> {
    collect(&Job::new(scan, options, device, false, &mut |_| ControlFlow::Continue(()))?)
}

fn collect(job: &Job) -> Result<(Vec<f32>, Report)> {
    let mut volume = zeroed_vec(
        job.request.geometry.volume_shape().iter().fold(1, |count, &length| length.saturating_mul(count)),
    )?;
    let mut filled = 0;
    let mut append = |slices: &[f32]| {
        volume[filled..][..slices.len()].copy_from_slice(slices);
        filled += slices.len();
        Ok(())
    };
    let report = job.run(&mut append, &mut |_| ControlFlow::Continue(()))?;
    Ok((volume, report))
}

/// Reconstructs a scan into files, in memory that does not grow with its rows, unless the method is TV.
///
/// `progress` is called on this thread about ten times a second, and can stop the work. After a failure or a
/// stop nothing of the new output is left, and an older one is still whole.
pub fn reconstruct_to(
    scan: &Scan,
    options: &ReconOptions,
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Report> {
    let destination = output.check(&scan.files)?;
    let mut options = options.clone();
    options.scratch = options.scratch.or_else(|| {
        Some(std::path::absolute(output.path()).ok()?.ancestors().find(|place| place.is_dir())?.to_owned())
    });
    let job = Job::new(scan, &options, device, false, &mut progress)?;
    let (shape, first_index) = (job.request.geometry.volume_shape().to_vec(), job.request.rows.start);
    let mut sink = destination.create(Contents {
        shape,
        dtype: Dtype::F32,
        first_index,
        provenance: job.request.provenance(),
    })?;
    let report = job.run(&mut |slices| Ok(sink.append(bytemuck::cast_slice(slices))?), &mut progress)?;
    device.cpu().pool.install(|| sink.finish())?;
    Ok(Report { elapsed: job.started.elapsed(), ..report })
}
