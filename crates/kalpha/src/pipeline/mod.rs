//! From a scan on disk to slices, one slab of rows at a time.
//!
//! A `Request` is what the options mean for one scan. A `Job` adds the axis and the sizes of buffers. A `Run` takes the
//! job's slabs from its `Supply`, through `Correction` and `Coupling`, to slices.

mod account;
mod air;
mod binning;
mod center;
mod correction;
mod coupling;
mod editing;
mod job;
mod lines;
mod options;
mod page;
mod reader;
mod reference;
mod report;
mod request;
mod run;
mod schedule;
mod scratch;
mod slabs;
mod source;
mod stash;
mod supply;
mod sweep;
#[cfg(test)]
mod tests;
mod tilt;
mod values;

use std::fmt;
use std::ops::ControlFlow;

use kalpha_io::{Contents, Dtype, Volume};

pub use self::center::find_center;
use self::job::{Job, Watcher};
pub use self::options::ReconOptions;
use self::page::Page;
pub use self::report::Report;
use self::run::{Kept, Run};
pub use self::sweep::{SweepReport, sweep_center};
pub use self::values::Units;
use self::values::{Greys, Quantiser};
use crate::array::zeroed_vec;
use crate::error::{ErrorKind, Result, error};
use crate::files::provenance;
use crate::{Device, Output, Progress, Scan};

/// Reconstructs a scan into memory, as `[z, y, x]`. The volume does not count towards the memory budget.
pub fn reconstruct(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<(Vec<f32>, Report)> {
    Reconstructor::new(device).reconstruct(scan, options, |_| ControlFlow::Continue(()))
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
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Report> {
    Reconstructor::new(device).reconstruct_to(scan, options, output, progress)
}

/// Reconstructs one scan after another. It keeps its plan for the next scan with the same geometry and method.
pub struct Reconstructor {
    device: Device,
    kept: Option<Kept>,
}

impl Reconstructor {
    /// It holds nothing yet.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), kept: None }
    }

    /// As [`reconstruct`], with `progress` as in [`reconstruct_to`].
    pub fn reconstruct(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Vec<f32>, Report)> {
        if options.bits.is_some_and(|bits| bits != 32) {
            return Err(error!(
                Argument,
                "integers are for files, and a volume in memory has floats. Leave out the bits"
            ));
        }
        let (device, mut page) = (self.device.clone(), Page::open(scan, options)?);
        let job = self.job(scan, options, &device, &mut progress)?;
        let (volume, report) = collect(&job, &mut self.kept, &mut progress)?;
        page.iter_mut().for_each(|page| page.add(&job, &volume));
        page.map_or(Ok(()), |page| page.publish(&job, &report, None)).map(|()| (volume, report))
    }

    /// As [`reconstruct_to`].
    pub fn reconstruct_to(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        output: &Output,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Report> {
        let (destination, device, mut options) =
            (output.check(&scan.files)?, self.device.clone(), options.clone());
        options.scratch = options.scratch.or_else(|| {
            Some(
                std::path::absolute(output.path()).ok()?.ancestors().find(|place| place.is_dir())?.to_owned(),
            )
        });
        let mut page = Page::open(scan, &options)?;
        let job = self.job(scan, &options, &device, &mut progress)?;
        let mut run = Run::new(&job, &mut self.kept, &mut progress)?;
        let greys = run.greys(&mut progress)?;
        let mut quantiser =
            greys.map(|greys| Quantiser::new(greys, job.slab_shape().iter().product())).transpose()?;
        let mut sink = destination.create(contents(&job, greys))?;
        let mut write = |slices: &[f32]| {
            page.iter_mut().for_each(|page| page.add(&job, slices));
            Ok(sink.append(
                quantiser.as_mut().map_or(bytemuck::cast_slice(slices), |quantiser| quantiser.bytes(slices)),
            )?)
        };
        let mut report = run.finish(greys, &mut write, &mut progress)?;
        device.cpu().pool.install(|| sink.finish())?;
        report.warnings.extend(quantiser.and_then(|quantiser| quantiser.warning()));
        report.elapsed = job.started.elapsed();
        page.map_or(Ok(()), |page| page.publish(&job, &report, greys)).map(|()| report)
    }

    fn job<'a>(
        &mut self,
        scan: &'a Scan,
        options: &ReconOptions,
        device: &'a Device,
        progress: Watcher,
    ) -> Result<Job<'a>> {
        match Job::new(scan, options, device, false, progress) {
            Err(error) if error.kind() == ErrorKind::Memory && self.kept.take().is_some() => {
                Job::new(scan, options, device, false, progress)
            }
            job => job,
        }
    }
}

impl fmt::Debug for Reconstructor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Reconstructor on {:?}", self.device)
    }
}

fn collect(job: &Job, kept: &mut Option<Kept>, progress: Watcher) -> Result<(Vec<f32>, Report)> {
    let mut volume = zeroed_vec(
        job.request.geometry.volume_shape().iter().fold(1, |count, &length| length.saturating_mul(count)),
    )?;
    let mut filled = 0;
    let mut append = |slices: &[f32]| {
        volume[filled..][..slices.len()].copy_from_slice(slices);
        filled += slices.len();
        Ok(())
    };
    let report = Run::new(job, kept, progress)?.finish(None, &mut append, progress)?;
    Ok((volume, report))
}

fn contents(job: &Job, greys: Option<Greys>) -> Contents {
    let request = &job.request;
    // Nine digits drop the noise of the conversion.
    let micrometres = request
        .voxel()
        .map(|sides| sides.map(|side| format!("{:.8e}", 1e6 * side).parse().unwrap_or(1e6 * side)));
    Contents {
        shape: request.geometry.volume_shape().to_vec(),
        dtype: greys.map_or(Dtype::F32, Greys::dtype),
        first_index: request.slices.start,
        provenance: provenance(request.provenance(greys)),
        volume: Some(Volume { micrometres, unit: request.values.unit(), levels: greys.map(Greys::levels) }),
    }
}
