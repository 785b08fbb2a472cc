//! `kalpha recon`.

pub mod config;
mod several;
mod summary;

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::internal::parameters::Group;
use kalpha::internal::{find_center_ahead, missing_shards};
use kalpha::{Device, DeviceId, Finding, Output, Reconstructor, Share};
use serde_json::Value;

use self::config::{ConfigFlags, Saved};
pub use self::summary::conclude;
use crate::cluster::{ClusterFlags, Invocation};
use crate::common::Common;
use crate::console::Console;
use crate::ending::FileJob;
use crate::failure::{Failure, INTERRUPTED, Result};
use crate::flags::{Flags, Inputs, Takes};

#[derive(Args)]
#[command(after_help = "Examples:
  kalpha recon scan.h5 -o slices
  kalpha recon scan.xtekct -o volume.tif
  kalpha recon scan.h5 --zingers --rings vo --delta-beta 100 --bits 16 -o volume.zarr --report scan.html
  kalpha recon scans/*.h5 --config settings.toml -o 'volumes/{name}.h5'
  kalpha recon frames/ --angles 0:180:inclusive --center 1023.5 -o volume.h5
  kalpha recon scan.h5 --center 1023.5 --method tv -o slices
  kalpha recon fan.npy --data attenuation --sinograms --angles 0:360 --center 279.5 \\
    --beam fan --source-axis 410mm --source-detector 550mm --pixel-size 200um -o slice.tif
  kalpha recon cone.h5 --beam cone --source-axis 100mm --source-detector 600mm --pixel-size 100um -o slices
  kalpha recon chip.h5 --lamino 30 --center 1023.5 --slices 200 -o slices")]
pub struct Recon {
    #[command(flatten)]
    scan: Inputs,
    /// Where the volume goes: a folder of TIFF slices (no extension), or a .h5, .nx, .npy, .tif, .mrc, .nrrd, .raw, .vgi or .zarr file. {name} becomes the name of each scan
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    config: ConfigFlags,
    /// Write the options of this run to a settings file, for --config
    #[arg(long, value_name = "FILE.toml", conflicts_with = "shard")]
    save_config: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags<Self>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Takes for Recon {
    const GROUPS: &[Group] = Group::ALL;
}

/// One command's work on its scans.
struct Batch<'a> {
    recon: &'a Recon,
    invocation: Invocation<'a>,
    common: &'a Common,
    console: &'a Console,
    /// The devices, once a scan has needed them. They are never closed, since the system does that faster than a GPU's driver
    /// when the process ends.
    opened: ManuallyDrop<Option<(Vec<Device>, Reconstructor)>>,
}

impl Recon {
    pub fn run(self, invocation: Invocation, common: &Common, console: &Console) -> Result<Value> {
        let mut outputs = vec![("-o", &*self.output)];
        outputs.extend(self.flags.report().map(|path| ("--report", path)));
        let inputs: Vec<_> = self.scan.inputs.iter().flat_map(|input| several::expanded(input)).collect();
        let scans = several::scans(&inputs, &outputs)?;
        let saved =
            self.save_config.as_deref().map(|path| Saved::new(invocation, path, self.force)).transpose()?;
        console.stop_promptly();
        let mut batch = Batch { recon: &self, invocation, common, console, opened: ManuallyDrop::new(None) };
        let [scan] = scans[..] else { return batch.reconstruct_all(&scans, saved) };
        let summary = batch.reconstruct(scan)?;
        let remark = summary["center_uncertainty"]
            .is_number()
            .then(|| format!("In this scan, the centre was found at {}", summary["center"]));
        saved.map_or(Ok(()), |saved| saved.write(remark)).map(|()| summary)
    }
}

impl Batch<'_> {
    /// Goes on after a scan that fails, and fails at the end.
    fn reconstruct_all(&mut self, scans: &[&[PathBuf]], saved: Option<Saved>) -> Result<Value> {
        let mut statuses = Vec::new();
        let mut failed = Vec::new();
        for (number, scan) in scans.iter().enumerate() {
            self.console.check_interrupt()?;
            self.console.begin(scan[0].display(), [number + 1, scans.len()]);
            let outcome = match self.reconstruct(scan) {
                Err(failure) if failure.status == INTERRUPTED => return Err(failure),
                outcome => outcome.map_err(Failure::of_scan),
            };
            if let Some(status) = self.console.end(outcome) {
                statuses.push(status);
                failed.push(scan[0].display().to_string());
            }
        }
        let has_success = failed.len() < scans.len();
        saved.filter(|_| has_success).map_or(Ok(()), |saved| saved.write(None))?;
        let Some(&least_status) = statuses.iter().min() else { return Ok(Value::Null) };
        let message = format!("{} of {} scans failed: {}", failed.len(), scans.len(), failed.join(", "));
        Err(Failure {
            status: if has_success { 1 } else { least_status },
            is_result: false,
            ..Failure::new(message)
        })
    }

    /// Reconstructs the scan in the files `inputs`, or submits its shards to Slurm.
    fn reconstruct(&mut self, inputs: &[PathBuf]) -> Result<Value> {
        let Self { recon, common, console, .. } = *self;
        let started = Instant::now();
        let scan = common.open_scan(inputs, &recon.flags)?;
        let [views, rows, columns] = scan.shape();
        console.detail(format_args!(
            "{}: {views} views of {rows} rows x {columns} columns",
            scan.path().display()
        ));
        let html_path = recon.flags.report().map(|pattern| several::named(pattern, inputs));
        let mut options = recon.flags.recon_options(&scan)?;
        if let Some(path) = &html_path {
            options = options.report(Output::new(path).force(recon.force));
        }
        // A GPU takes long to open, so the checks and the search for the centre are made
        // meanwhile. Under --memory the search comes later, since each of the two may take the whole budget.
        let checked = std::thread::scope(|scope| {
            let opening = (self.opened.is_none() && recon.cluster.shards().is_none()).then(|| {
                std::thread::Builder::new().spawn_scoped(scope, || open_devices(recon, common)).ok()
            });
            // A search that fails is made again by the reconstruction, which reports that in its turn.
            let search = || common.open(DeviceId::Cpu).map(|cpu| find_center_ahead(&scan, &options, &cpu));
            if opening.is_some() && recon.cluster.share() == Share::All && common.memory.is_none() {
                let _ = std::thread::Builder::new().spawn_scoped(scope, search);
            }
            let checked = options.check(&scan);
            // A device that does not open is tried again below, after the errors that come before that.
            if let Some(opening) = opening.flatten() {
                *self.opened = opening.join().ok().and_then(Result::ok);
            }
            checked
        });
        console.warn(&checked?);

        let path = several::named(&recon.output, inputs);
        let output = Output::new(&path)
            .force(recon.force)
            .share(recon.cluster.share())
            .skip_finished(several::has_name(&recon.output));
        if let Some(shards) = recon.cluster.shards() {
            let missing = missing_shards(&scan, &options, &output, shards)?;
            let mut summary = recon.cluster.submit(self.invocation, inputs, &missing, console)?;
            summary["findings"] = Finding::list_to_json(&options.findings(&scan)?);
            summary["input"] = scan.path().to_string_lossy().into();
            summary["output"] = path.to_string_lossy().into();
            return Ok(summary);
        }

        let opened = self.opened.take().map_or_else(|| open_devices(recon, common), Ok)?;
        let (devices, reconstructor) = self.opened.insert(opened);
        console.detail(format_args!(
            "opened the scan and {devices:?} in {:.3} s",
            started.elapsed().as_secs_f64()
        ));
        let report = console
            .with_progress("slices", |bar| reconstructor.reconstruct_to(&scan, &options, &output, bar))?;
        let job = FileJob { started, devices, output: &path, warnings: &report.warnings };
        let mut summary = conclude(console, &scan, &job, &report);
        let html_name = html_path.filter(|_| report.is_finished).map(|path| path.display().to_string());
        if let Some(name) = html_name.as_ref().filter(|_| !report.is_skipped) {
            console.say(format_args!("Wrote the report to {name}"));
        }
        summary["report"] = html_name.into();
        Ok(summary)
    }
}

fn open_devices(recon: &Recon, common: &Common) -> Result<(Vec<Device>, Reconstructor)> {
    let ids = if recon.cluster.needs_no_gpu() { vec![DeviceId::Cpu] } else { common.device_ids()? };
    let devices = ids.into_iter().map(|id| common.open(id)).collect::<Result<Vec<_>>>()?;
    let reconstructor = devices[1..].iter().fold(Reconstructor::new(&devices[0]), Reconstructor::with_device);
    Ok((devices, reconstructor))
}
