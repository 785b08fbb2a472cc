//! The public ways to reconstruct a scan.

use std::fmt;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::output::{self, HtmlReport};
use super::run::{Job, JobHints, Workers};
use super::schedule::Plan;
use super::setup::Setup;
use super::{ReconOptions, Report};
use crate::error::{Result, error};
use crate::stream::Watcher;
use crate::{Array, Device, Output, Progress, Scan};

/// Reconstructs a scan into memory, as `[z, y, x]`, or a time series as `[t, z, y, x]`. The volume does not count towards the memory budget.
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
    pub(super) workers: Workers,
}

impl Reconstructor {
    /// Makes a reconstructor for one device. It allocates nothing until its first scan.
    pub fn new(device: &Device) -> Self {
        Self { workers: Workers::new(device) }
    }

    /// Shares the slabs with one more device, which must have been opened by itself. All devices count towards each one's
    /// budget of host memory.
    #[must_use]
    pub fn with_device(mut self, device: &Device) -> Self {
        self.workers.add(device);
        self
    }

    /// The device that does what is done only once.
    pub(super) fn first_device(&self) -> &Device {
        &self.workers.devices()[0]
    }

    /// As [`reconstruct`], with `progress` as in [`reconstruct_to`].
    pub fn reconstruct(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Vec<f32>, Report)> {
        let setup = Setup::new(scan, options)?.checked()?;
        self.in_memory(setup, JobHints::default(), &mut progress, |job, workers, html, progress| {
            let (volume, report) = output::to_vec(job, workers, progress)?;
            if let Some(html) = html {
                html.add(0, &volume);
            }
            Ok((volume, report))
        })
    }

    /// Reconstructs into an array on any device, which `allocate` makes once its shape is known. Giving none stops the work.
    /// With a [scan on the same GPU](Scan::of_array), views and slices pass through the host only where it must look at them.
    #[doc(hidden)]
    pub fn reconstruct_into(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        allocate: impl FnOnce([usize; 3]) -> Option<Array<f32>>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Array<f32>, Report)> {
        let setup = Setup::new(scan, options)?.checked()?;
        self.in_memory(setup, JobHints::default(), &mut progress, |job, workers, html, progress| {
            let mut volume = allocated(allocate, job.setup.stack_shape())?;
            let report = output::to_array(job, workers, &mut volume, progress)?;
            match (html, volume.as_mut_slice()) {
                (Some(html), Some(values)) => html.add(0, values),
                (Some(html), None) => html.add(0, &volume.to_vec()?),
                (None, _) => {}
            }
            Ok((volume, report))
        })
    }

    /// As [`reconstruct_to`].
    pub fn reconstruct_to(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        output: &Output,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Report> {
        let setup = Setup::new(scan, &with_scratch_beside(output, options))?.checked()?;
        let explain = setup.explain();
        output::to_files(setup, &mut self.workers, output, &mut progress).map_err(explain)
    }

    /// Prepares a job whose result stays in memory, lets `work` run it, and writes the HTML report if one is asked for.
    pub(super) fn in_memory<T>(
        &mut self,
        setup: Setup,
        hints: JobHints,
        progress: Watcher,
        work: impl FnOnce(&Job, &mut Workers, Option<&HtmlReport>, Watcher) -> Result<(T, Report)>,
    ) -> Result<(T, Report)> {
        let scan = &setup.scan;
        if setup.options.bits.is_some_and(|bits| bits != 32) {
            return Err(error!(
                Argument,
                "integers are for files, and a volume in memory has floats. Leave out --bits"
            ));
        }
        if setup.options.compress {
            return Err(error!(
                Argument,
                "--compress is for files, and not for a volume in memory. Leave it out"
            ));
        }
        let started = Instant::now();
        HtmlReport::check_name(&setup, false)?;
        let mut html = HtmlReport::open(&setup)?;
        scan.check_unchanged()?;
        let job = self.workers.prepare(&setup, hints, progress).map_err(setup.explain())?;
        if let Some(html) = &mut html {
            html.begin(&job.setup);
        }
        let (result, mut report) =
            work(&job, &mut self.workers, html.as_ref(), progress).map_err(setup.explain())?;
        scan.check_unchanged()?;
        report.elapsed = started.elapsed();
        if let Some(html) = html {
            html.publish(&job.setup, &Plan::of(&job, None), &report)?;
        }
        Ok((result, report))
    }
}

/// The same options, whose scratch folder is that of the `output` unless they have one.
pub(super) fn with_scratch_beside(output: &Output, options: &ReconOptions) -> ReconOptions {
    ReconOptions {
        scratch: options.scratch.clone().or_else(|| nearest_folder(output.path())),
        ..options.clone()
    }
}

/// The innermost folder that exists, among `path` and those that would hold it.
fn nearest_folder(path: &Path) -> Option<PathBuf> {
    Some(std::path::absolute(path).ok()?.ancestors().find(|place| place.is_dir())?.to_owned())
}

pub(super) fn allocated(
    allocate: impl FnOnce([usize; 3]) -> Option<Array<f32>>,
    shape: [usize; 3],
) -> Result<Array<f32>> {
    let array = allocate(shape)
        .ok_or_else(|| error!(Interrupted, "no array of shape {shape:?} was given for the result"))?;
    array.check("the result", array.device(), &shape).map(|()| array)
}

impl fmt::Debug for Reconstructor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Reconstructor on {:?}", self.workers.devices())
    }
}
