//! From a scan on disk to slices, one slab of rows at a time.
//!
//! A `Request` is what the options mean for one scan. A `Job` adds the axis and the sizes of buffers. Its `Plan` is what must
//! outlive a stop. The `crew` gives each device a `Run`, which takes slabs from the `Supply`, through `Correction` and
//! `Coupling`, to slices in `files` or in `memory`.

mod account;
mod air;
mod axis;
mod binning;
mod center;
mod correction;
mod coupling;
mod crew;
mod editing;
mod files;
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
use self::job::{Job, Known, Watcher};
pub use self::options::ReconOptions;
use self::page::Page;
use self::plan::Plan;
pub use self::report::Report;
use self::run::Kept;
pub use self::sweep::{SweepReport, sweep_center};
pub use self::values::Units;
use crate::error::{ErrorKind, Result, error};
use crate::{Device, Output, Progress, Scan};

/// Reconstructs a scan into memory, as `[z, y, x]`. The volume does not count towards the memory budget.
pub fn reconstruct(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<(Vec<f32>, Report)> {
    Reconstructor::new(device).reconstruct(scan, options, |_| ControlFlow::Continue(()))
}

/// Reconstructs a scan into files, in memory that does not grow with its rows, unless the method is TV.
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
    pub fn and(mut self, device: &Device) -> Self {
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
        if options.bits.is_some_and(|bits| bits != 32) {
            return Err(error!(
                Argument,
                "integers are for files, and a volume in memory has floats. Leave out the bits"
            ));
        }
        Page::check_name(scan, options, false)?;
        let (devices, page, started) = (self.devices.clone(), Page::open(options)?, Instant::now());
        let job = self.job(scan, options, &devices, Known::default, &mut progress)?;
        let (volume, mut report) = memory::reconstruct(&job, &mut self.kept, &mut progress)?;
        report.elapsed = started.elapsed();
        if let Some(page) = page {
            page.add(&job.request, 0, &volume);
            page.publish(&job.request, &Plan::of(&job, None), &report)?;
        }
        Ok((volume, report))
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

impl fmt::Debug for Reconstructor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Reconstructor on {:?}", self.devices)
    }
}
