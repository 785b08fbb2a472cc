//! The reconstruction of one scan after another, on devices that stay open.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::time::Instant;

use kalpha::internal::parameters::Arguments;
use kalpha::internal::{Destination, TIME, find_center_ahead, missing_shards, parts_of_stack};
use kalpha::{AngleUnit, Device, DeviceId, Finding, Output, ReconOptions, Reconstructor, Scan, Share};
use serde_json::Value;

use super::conclude;
use crate::batch::{BatchFlags, Index, Item, Record, names};
use crate::cluster::{ClusterFlags, Invocation};
use crate::common::Common;
use crate::console::Console;
use crate::ending::FileJob;
use crate::failure::{Failure, INTERRUPTED, Result};

/// Where the volume and the report of one item go.
#[derive(Clone)]
pub struct Target {
    pub path: PathBuf,
    pub report: Option<PathBuf>,
    /// Whether a finished volume, or another command's unfinished one, is replaced.
    pub replaces_volume: bool,
    pub replaces_report: bool,
    /// Whether a volume that is finished already, from the same input and settings, is taken as done.
    skips_finished: bool,
}

impl Target {
    pub fn new(flags: &BatchFlags, item: &Item) -> Self {
        Self {
            path: names::filled(&flags.output, item),
            report: item.report(),
            replaces_volume: flags.force,
            replaces_report: flags.force,
            skips_finished: flags.is_batch(),
        }
    }

    pub fn replacing_volume(self) -> Self {
        Self { replaces_volume: true, ..self }
    }

    /// Whether any file of the volume is there.
    pub fn exists(&self) -> bool {
        !Destination::files_at(&self.path).is_empty()
    }

    pub fn output(&self) -> Output {
        Output::new(&self.path).force(self.replaces_volume).skip_finished(self.skips_finished)
    }

    /// The options for reconstructing a `scan`, with the report.
    fn options(&self, arguments: &Arguments, scan: &Scan) -> Result<ReconOptions> {
        if self.report.as_ref().is_some_and(|report| report.to_string_lossy().contains(TIME)) {
            return Err(Failure::usage(format!(
                "--report is one page for a whole time series. Leave {TIME} out of its name"
            )));
        }
        let report = self.report.iter().map(|path| Output::new(path).force(self.replaces_report));
        Ok(report.fold(arguments.recon_options(scan)?, ReconOptions::report))
    }
}

/// How a command shares each output with other processes.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub flags: &'a ClusterFlags,
    pub invocation: Invocation<'a>,
}

pub struct Worker<'a> {
    pub common: &'a Common,
    pub console: &'a Console,
    cluster: Option<Cluster<'a>>,
    /// The devices, once a scan has needed them. They are never closed, since the system does that faster than a GPU's driver
    /// when the process ends.
    opened: ManuallyDrop<Option<(Vec<Device>, Reconstructor)>>,
}

impl<'a> Worker<'a> {
    pub fn new(common: &'a Common, console: &'a Console, cluster: Option<Cluster<'a>>) -> Self {
        Self { common, console, cluster, opened: ManuallyDrop::new(None) }
    }

    fn share(&self) -> Share {
        self.cluster.map_or(Share::All, |cluster| cluster.flags.share())
    }

    /// The cluster and the number of shards, if those are to be submitted to Slurm.
    fn submission(&self) -> Option<(Cluster<'a>, usize)> {
        self.cluster.and_then(|cluster| Some((cluster, cluster.flags.shards()?)))
    }

    fn needs_no_gpu(&self) -> bool {
        self.cluster.is_some_and(|cluster| cluster.flags.needs_no_gpu())
    }

    /// The devices and their reconstructor. The first call opens them.
    pub fn devices(&mut self) -> Result<&mut (Vec<Device>, Reconstructor)> {
        let opened = self.opened.take().map_or_else(|| open_devices(self.common, self.needs_no_gpu()), Ok)?;
        Ok(self.opened.insert(opened))
    }

    /// Makes the next scan open the devices anew, since a failure may have left them unusable.
    pub fn close_devices(&mut self) {
        *self.opened = None;
    }

    /// Reconstructs an item, or submits its shards to Slurm. The parts of a scanner's stacked scan are joined.
    pub fn reconstruct(&mut self, item: &Item, target: &Target) -> Result<Value> {
        let started = Instant::now();
        let files_of_parts =
            if let [folder] = &item.inputs[..] { parts_of_stack(folder) } else { Vec::new() };
        if !files_of_parts.is_empty() {
            let part = |file| Item { inputs: vec![file], ..item.clone() };
            return self.reconstruct_stack(&Vec::from_iter(files_of_parts.into_iter().map(part)), target);
        }
        let scan = self.common.open_scan(&item.inputs, &item.settings.arguments()?)?;
        self.reconstruct_opened(&scan, item, target, started)
    }

    /// As [`Worker::reconstruct`], for the item's `scan`, whose opening was `started` at some time.
    pub fn reconstruct_opened(
        &mut self,
        scan: &Scan,
        item: &Item,
        target: &Target,
        started: Instant,
    ) -> Result<Value> {
        let console = self.console;
        let [views, rows, columns] = scan.shape();
        console.detail(format_args!(
            "{}: {views} views of {rows} rows x {columns} columns",
            scan.path().display()
        ));
        let options = target.options(&item.settings.arguments()?, scan)?;
        console.warn(&self.check(scan, &options)?);

        let output = target.output().share(self.share());
        if let Some((cluster, shards)) = self.submission() {
            let missing = missing_shards(scan, &options, &output, shards)?;
            let mut summary = cluster.flags.submit(cluster.invocation, Some(item), &missing, console)?;
            summary["findings"] = Finding::list_to_json(&options.findings(scan)?);
            summary["input"] = scan.path().to_string_lossy().into();
            summary["output"] = target.path.to_string_lossy().into();
            return Ok(summary);
        }

        let (devices, reconstructor) = self.devices()?;
        console.detail(format_args!(
            "opened the scan and {devices:?} in {:.3} s",
            started.elapsed().as_secs_f64()
        ));
        let report = console
            .with_progress("slices", |bar| reconstructor.reconstruct_to(scan, &options, &output, bar))?;
        let job = FileJob { started, devices, output: &target.path, warnings: &report.warnings };
        let mut summary = conclude(console, scan, &job, &report);
        let html_name =
            target.report.as_ref().filter(|_| report.is_finished).map(|path| path.display().to_string());
        if let Some(name) = html_name.as_ref().filter(|_| !report.is_skipped) {
            console.say(format_args!("Wrote the report to {name}"));
        }
        summary["report"] = html_name.into();
        summary["entry"] = item.entry().into();
        Ok(summary)
    }

    /// Checks a scan, and gives the warnings. Meanwhile the centre is searched for, and the devices are opened, which takes long for a GPU.
    /// Under --memory the search comes later, since it and the checks may each take the whole budget.
    fn check(&mut self, scan: &Scan, options: &ReconOptions) -> Result<Vec<String>> {
        let common = self.common;
        let needs_no_gpu = self.needs_no_gpu();
        let checked = std::thread::scope(|scope| {
            let opening = (self.opened.is_none() && self.submission().is_none()).then(|| {
                std::thread::Builder::new().spawn_scoped(scope, || open_devices(common, needs_no_gpu)).ok()
            });
            // A search that fails is made again by the reconstruction, which reports that in its turn.
            let search = || common.open(DeviceId::Cpu).map(|cpu| find_center_ahead(scan, options, &cpu));
            if self.submission().is_none() && self.share() == Share::All && common.memory.is_none() {
                let _ = std::thread::Builder::new().spawn_scoped(scope, search);
            }
            let checked = options.check(scan);
            // A device that does not open is tried again later, after the errors that come before that.
            if let Some(opening) = opening.flatten() {
                *self.opened = opening.join().ok().and_then(Result::ok);
            }
            checked
        });
        Ok(checked?)
    }

    /// Reconstructs the `parts` of a tall sample, and joins their volumes.
    pub fn reconstruct_stack(&mut self, parts: &[Item], target: &Target) -> Result<Value> {
        let started = Instant::now();
        let console = self.console;
        if self.share() != Share::All || self.submission().is_some() {
            return Err(Failure::usage(
                "a stacked scan is not made in shards. Reconstruct each part by itself, and join them with kalpha stitch",
            ));
        }
        let open = |part: &Item| {
            let arguments = part.settings.arguments()?;
            let scan = self.common.open_scan(&part.inputs, &arguments)?;
            target.options(&arguments, &scan).map(|options| (scan, options))
        };
        let scans = parts.iter().map(open).collect::<Result<Vec<_>>>()?;
        let (devices, reconstructor) = self.devices()?;
        let (of_parts, whole) = console.with_progress("steps", |bar| {
            reconstructor.reconstruct_stack_to(&scans, &target.output(), bar)
        })?;

        let mut warnings = Vec::new();
        for (part, report) in parts.iter().zip(&of_parts) {
            warnings.extend(report.warnings.iter().map(|warning| format!("{part}: {warning}")));
            if let Some(center) = report.center {
                console.say(format_args!("{part} has its centre at {center}"));
            }
        }
        warnings.extend(whole.warnings.clone());
        let job = FileJob { started, devices, output: &target.path, warnings: &warnings };
        let mut summary = crate::stitch::conclude(
            console,
            &Vec::from_iter(parts.iter().map(|part| part.to_string().into())),
            &job,
            &whole,
        );
        summary["parts"] = of_parts.iter().map(|report| report.to_json(AngleUnit::Degrees)).collect();
        Ok(summary)
    }

    /// Puts the `outcome` of some work into an index, unless the user has stopped it. An index that cannot be written stops nothing.
    pub fn list(&self, index: &Index, output: &Path, started: Record, outcome: &Result<Value>) {
        if outcome.as_ref().is_err_and(|failure| failure.status == INTERRUPTED) {
            return;
        }
        let host = self.common.open(DeviceId::Cpu).ok();
        if let Err(failure) =
            index.conclude(output, started, outcome, host.as_ref()).and_then(|()| index.write_page())
        {
            self.console.warn(&[format!("the index was not written: {}", failure.message)]);
        }
    }
}

fn open_devices(common: &Common, needs_no_gpu: bool) -> Result<(Vec<Device>, Reconstructor)> {
    let ids = if needs_no_gpu { vec![DeviceId::Cpu] } else { common.device_ids()? };
    let devices = ids.into_iter().map(|id| common.open(id)).collect::<Result<Vec<_>>>()?;
    let reconstructor = devices[1..].iter().fold(Reconstructor::new(&devices[0]), Reconstructor::with_device);
    Ok((devices, reconstructor))
}
