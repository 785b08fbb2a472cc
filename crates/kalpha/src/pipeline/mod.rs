//! From a scan on disk to slices, one slab of rows at a time.
//!
//! A `Request` is what the options mean for one scan. A `Job` adds the axis and the sizes of buffers. Its `Plan` is what must
//! outlive a stop. The `crew` gives each device a `Run`, which takes slabs from the `Supply`, through `Correction` and
//! `Coupling`, to slices in `files` or in `memory`. Where rays cross slices, a `Field` says which rows a slice needs, and an
//! `Assembly` collects them.

mod account;
mod air;
mod assembly;
mod axis;
mod binning;
mod center;
mod correction;
mod coupling;
mod crew;
mod editing;
mod field;
mod files;
mod finished;
mod greys;
mod job;
mod lines;
mod memory;
mod options;
mod page;
mod plan;
mod reader;
mod reference;
mod repairs;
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
use std::time::Instant;

pub use self::center::find_center;
pub use self::files::missing_shards;
use self::job::{Job, Known};
pub use self::options::ReconOptions;
use self::page::Page;
use self::plan::Plan;
pub use self::report::Report;
use self::run::Kept;
pub use self::sweep::{SweepReport, sweep_center, sweep_lamino};
pub use self::values::Units;
use crate::error::{ErrorKind, Result, error};
use crate::stream::Watcher;
use crate::{Array, Device, Output, Progress, Scan};

/// Reconstructs a scan into memory, as `[z, y, x]`. The volume does not count towards the memory budget.
pub fn reconstruct(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<(Vec<f32>, Report)> {
    Reconstructor::new(device).reconstruct(scan, options, |_| ControlFlow::Continue(()))
}

/// Reconstructs a scan into files, in memory that does not grow with its rows, unless the method joins all slices.
///
/// `progress` is called on this thread about ten times a second, and can stop the work. After a failure or a
/// stop an older output is still whole, and the same call goes on where this one ended.
pub fn reconstruct_to(
    scan: &Scan,
    options: &ReconOptions,
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Report> {
    Reconstructor::new(device).reconstruct_to(scan, options, output, progress)
}

/// Reconstructs one scan after another, on one device or several. It keeps its plans for the next scan with the same
/// geometry and method.
pub struct Reconstructor {
    devices: Vec<Device>,
    kept: Vec<Option<Kept>>,
}

impl Reconstructor {
    /// It holds nothing yet.
    pub fn new(device: &Device) -> Self {
        Self { devices: vec![device.clone()], kept: vec![None] }
    }

    /// Shares the slabs with one more device, which must have been opened by itself. All count towards each one's budget
    /// of host memory.
    #[must_use]
    pub fn with_device(mut self, device: &Device) -> Self {
        self.devices.push(device.clone());
        self.kept.push(None);
        self
    }

    /// As [`reconstruct`], with `progress` as in [`reconstruct_to`].
    pub fn reconstruct(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Vec<f32>, Report)> {
        let mut volume = Vec::new();
        let report = self.in_memory(scan, options, &mut progress, |job, kept, page, progress| {
            let report;
            (volume, report) = memory::reconstruct(job, kept, progress)?;
            page.inspect(|page| page.add(&job.request, 0, &volume));
            Ok(report)
        })?;
        Ok((volume, report))
    }

    /// The same into an array on any device, which `allocate` makes once its shape is known. Giving none stops the work. With
    /// a [scan on the same GPU](Scan::of_array), neither views nor slices pass through the host, unless that must look at them.
    #[doc(hidden)]
    pub fn reconstruct_into(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        allocate: impl FnOnce([usize; 3]) -> Option<Array<f32>>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Array<f32>, Report)> {
        let mut made = None;
        let report = self.in_memory(scan, options, &mut progress, |job, kept, page, progress| {
            let volume = made.insert(allocated(allocate, job.request.geometry.volume_shape())?);
            let report = memory::reconstruct_into(job, kept, volume, progress)?;
            match (page, volume.as_mut_slice()) {
                (Some(page), Some(values)) => page.add(&job.request, 0, values),
                (Some(page), None) => page.add(&job.request, 0, &volume.to_vec()?),
                (None, _) => {}
            }
            Ok(report)
        })?;
        Ok((made.expect("the work has made it"), report))
    }

    /// Only the corrections: it gives the line integrals that would be reconstructed, `[view, row, column]`, on the host or on
    /// the first device. Options for the steps after those have no effect. The centre is needed, and found, only for a tilt.
    #[doc(hidden)]
    pub fn correct_into(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        allocate: impl FnOnce([usize; 3]) -> Option<Array<f32>>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Array<f32>, Report)> {
        let middle = (options.tilt == 0.0 && !options.finds_tilt).then(|| (scan.shape()[2] - 1) as f64 / 2.0);
        let options = ReconOptions {
            center: options.center.or(middle),
            size: Some(1),
            slices: None,
            beam: options.beam.flattened(),
            algorithm: Default::default(),
            report: None,
            ..options.clone()
        };
        let mut scan = scan.clone();
        scan.vectors.clear();
        let mut made = None;
        let report = self.in_memory(&scan, &options, &mut progress, |job, _, _, progress| {
            let attenuation = made.insert(allocated(allocate, job.request.geometry.projections_shape())?);
            let (mut report, about_slices) =
                (memory::correct_into(job, attenuation, progress)?, job.request.geometry.warnings(false));
            report.warnings.retain(|warning| !about_slices.contains(warning));
            Ok(Report { shape: job.request.geometry.projections_shape(), ..report })
        })?;
        Ok((made.expect("the work has made it"), report))
    }

    fn in_memory(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        progress: Watcher,
        work: impl FnOnce(&Job, &mut [Option<Kept>], Option<&Page>, Watcher) -> Result<Report>,
    ) -> Result<Report> {
        if options.bits.is_some_and(|bits| bits != 32) {
            return Err(error!(
                Argument,
                "integers are for files, and a volume in memory has floats. Leave out --bits"
            ));
        }
        Page::check_name(scan, options, false)?;
        let (devices, page, started) = (self.devices.clone(), Page::open(options)?, Instant::now());
        scan.check_unchanged()?;
        let job = self.job(scan, options, &devices, Known::default, progress)?;
        let mut report = work(&job, &mut self.kept, page.as_ref(), progress)?;
        scan.check_unchanged()?;
        report.elapsed = started.elapsed();
        page.map_or(Ok(()), |page| page.publish(&job.request, &Plan::of(&job, None), &report))
            .map(|()| report)
    }

    /// As [`reconstruct_to`].
    pub fn reconstruct_to(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        output: &Output,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Report> {
        let beside = || {
            Some(
                std::path::absolute(output.path()).ok()?.ancestors().find(|place| place.is_dir())?.to_owned(),
            )
        };
        self.write(
            scan,
            &ReconOptions { scratch: options.scratch.clone().or_else(beside), ..options.clone() },
            output,
            &mut progress,
        )
    }

    fn job<'a>(
        &mut self,
        scan: &'a Scan,
        options: &ReconOptions,
        devices: &'a [Device],
        known: impl Fn() -> Known,
        progress: Watcher,
    ) -> Result<Job<'a>> {
        if devices
            .iter()
            .enumerate()
            .any(|(place, device)| devices[..place].iter().any(|other| other.is(device)))
        {
            return Err(error!(Argument, "one Device is given twice. Open it twice instead"));
        }
        match Job::new(scan, options, devices, known(), progress) {
            Err(error) if error.kind() == ErrorKind::Memory && self.kept.iter().any(Option::is_some) => {
                self.kept.fill_with(|| None);
                Job::new(scan, options, devices, known(), progress)
            }
            job => job,
        }
    }
}

fn allocated(
    allocate: impl FnOnce([usize; 3]) -> Option<Array<f32>>,
    shape: [usize; 3],
) -> Result<Array<f32>> {
    let array = allocate(shape)
        .ok_or_else(|| error!(Interrupted, "no array of shape {shape:?} was given for the result"))?;
    array.check("the result", array.device(), &shape).map(|()| array)
}

impl fmt::Debug for Reconstructor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Reconstructor on {:?}", self.devices)
    }
}
