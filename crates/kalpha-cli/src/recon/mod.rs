//! `kalpha recon`.

pub mod config;
mod corrections;
mod several;

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use kalpha::internal::{degrees, missing_shards};
use kalpha::{Device, Method, Output, ReconOptions, Reconstructor, Report, Scan, Start, Units};
use serde_json::{Value, json};

use self::config::Saved;
use self::corrections::CorrectionFlags;
use crate::center::TiltFlag;
use crate::cluster::{ClusterFlags, Invocation};
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, INTERRUPTED, Result};
use crate::method::MethodFlags;
use crate::scan::ScanFlags;
use crate::values::{Span, one_of, parse_center};

#[derive(Args)]
#[command(after_help = "Examples:
  kalpha recon scan.h5 -o slices
  kalpha recon scan.h5 --zingers --rings vo --delta-beta 100 --bits 16 -o volume.zarr --report scan.html
  kalpha recon scans/*.h5 --config settings.toml -o 'volumes/{name}.h5'
  kalpha recon frames/ --angles 0:180:inclusive --center 1023.5 -o volume.h5
  kalpha recon scan.h5 --center 1023.5 --method tv --projector fourier --start fbp -o slices
  kalpha recon fan.npy --data attenuation --sinograms --angles 0:360 --center 279.5 \\
    --beam fan --source-axis 410mm --source-detector 550mm --pixel-size 200um -o slice.tif
  kalpha recon cone.h5 --beam cone --source-axis 100mm --source-detector 600mm --pixel-size 100um -o slices
  kalpha recon chip.h5 --lamino 30 --center 1023.5 --slices 200 -o slices")]
pub struct Recon {
    /// A folder of TIFF slices (no extension), or .h5, .nx, .npy, .tif or .zarr. {name} becomes that of each scan
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    /// The detector column of the rotation axis, counted from 0
    #[arg(long, value_name = "COLUMN|auto", default_value = "auto", allow_hyphen_values = true, alias = "centre", value_parser = parse_auto)]
    center: std::option::Option<f64>,
    #[command(flatten)]
    tilt: TiltFlag,
    /// The detector rows to reconstruct, without STOP; where rays cross slices, those slices [default: all]
    #[arg(long, value_name = "START:STOP", allow_hyphen_values = true, value_parser = Span::parse)]
    rows: Option<Span>,
    /// The side of a slice in voxels, which crops or widens the field [default: all that the detector sees]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// The slices of the whole volume, in a cone, in laminography or with vectors [default: one for each row]
    #[arg(long, value_name = "N")]
    slices: Option<usize>,
    /// Where frames that are needed whole are kept, if they do not fit in memory [default: beside the output]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
    /// Take what is not given here from a settings file
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// Leave out a key of that file
    #[arg(long, value_name = "KEY", requires = "config")]
    unset: Vec<String>,
    /// Write the settings of this run, for --config
    #[arg(long, value_name = "FILE.toml", conflicts_with = "shard")]
    save_config: Option<PathBuf>,
    #[command(flatten)]
    scan: ScanFlags,
    #[command(flatten)]
    corrections: CorrectionFlags,
    #[command(flatten)]
    method: MethodFlags,
    #[command(flatten)]
    values: OutputFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct OutputFlags {
    /// Attenuation per voxel or per length, which needs a pixel size
    #[arg(long, default_value_t, value_parser = one_of!(Units))]
    units: Units,
    /// Unsigned integers over one --range, or floats
    #[arg(long, value_name = "8|16|32", default_value_t = 32)]
    bits: u32,
    /// The values of the least and the greatest integer, in --units [default: from some of the slices]
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true, value_parser = parse_range)]
    range: Option<(f64, f64)>,
    /// Write a web page with slices, the centre's evidence, warnings, settings and times
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

/// The devices, once a scan has needed them.
type Opened = Option<(Vec<Device>, Reconstructor)>;

impl Recon {
    pub fn run(self, invocation: Invocation, common: &Common, console: &Console) -> Result<Value> {
        let outputs: Vec<_> = [("-o", &*self.output)]
            .into_iter()
            .chain(self.values.report.as_deref().map(|path| ("--report", path)))
            .collect();
        let scans = several::scans(&self.scan.inputs, &outputs)?;
        // The process ends after this, and the system closes a GPU faster than its driver does.
        let mut opened = std::mem::ManuallyDrop::new(None);
        let saved =
            self.save_config.as_deref().map(|path| Saved::new(invocation, path, self.force)).transpose()?;
        console.stop_promptly();
        if let [scan] = scans[..] {
            let summary = self.reconstruct(scan, &mut opened, invocation, common, console)?;
            let remark = (self.center.is_none() && summary["center"].is_number())
                .then(|| format!("In this scan, the centre was found at {}", summary["center"]));
            return saved.map_or(Ok(()), |saved| saved.write(remark)).map(|()| summary);
        }
        let mut failures = Vec::new();
        for (number, scan) in scans.iter().enumerate() {
            console.check_interrupt()?;
            console.begin(scan[0].display(), [number + 1, scans.len()]);
            match self.reconstruct(scan, &mut opened, invocation, common, console) {
                Err(failure) if failure.status == INTERRUPTED => return Err(failure),
                outcome => failures
                    .extend(console.end(outcome).map(|status| (status, scan[0].display().to_string()))),
            }
        }
        saved.filter(|_| failures.len() < scans.len()).map_or(Ok(()), |saved| saved.write(None))?;
        let (statuses, names): (Vec<_>, Vec<_>) = failures.into_iter().unzip();
        let Some(&least) = statuses.iter().min() else { return Ok(Value::Null) };
        let message = format!("{} of {} scans failed: {}", names.len(), scans.len(), names.join(", "));
        Err(Failure { status: if names.len() < scans.len() { 1 } else { least }, is_result: false, message })
    }

    fn options(&self, scan: &Scan, inputs: &[PathBuf], output: &Path) -> Result<ReconOptions> {
        let OutputFlags { units, bits, range, report } = &self.values;
        let mut options =
            ReconOptions::default().algorithm(self.method.algorithm(output)?).beam(self.scan.beam.options());
        options = self.tilt.apply(self.corrections.apply(options)).units(*units).bits(*bits);
        options = range.iter().fold(options, |options, &(low, high)| options.range(low, high));
        options = report
            .iter()
            .map(|path| Output::new(several::named(path, inputs)).force(self.force))
            .fold(options, ReconOptions::report);
        options = self.scratch.iter().fold(options, ReconOptions::scratch);
        options = self.center.into_iter().fold(options, ReconOptions::center);
        options = self.size.into_iter().fold(options, ReconOptions::size);
        options = self.slices.into_iter().fold(options, ReconOptions::slices);
        let height = options.height(scan)?;
        let too_far = || Failure::usage(format!("--rows counts back further than this scan's {height} rows"));
        let rows = self.rows.map(|span| span.within(height).ok_or_else(too_far)).transpose()?;
        Ok(rows.into_iter().fold(options, ReconOptions::rows))
    }

    fn reconstruct(
        &self,
        inputs: &[PathBuf],
        opened: &mut Opened,
        invocation: Invocation,
        common: &Common,
        console: &Console,
    ) -> Result<Value> {
        let (started, path) = (Instant::now(), several::named(&self.output, inputs));
        let scan = Scan::open_files(inputs, &self.scan.options(&path, common)?)?;
        let [views, height, columns] = scan.shape();
        console.detail(format_args!(
            "{}: {views} views of {height} rows x {columns} columns",
            scan.path().display()
        ));
        let options = self.options(&scan, inputs, &path)?;
        console.warn(&options.check(&scan)?);

        let output = Output::new(&path)
            .force(self.force)
            .share(self.cluster.share())
            .skip_finished(several::has_name(&self.output));
        if let Some(shards) = self.cluster.shards() {
            let mut summary = self.cluster.submit(
                invocation,
                inputs,
                &missing_shards(&scan, &options, &output, shards)?,
                console,
            )?;
            (summary["input"], summary["output"]) =
                (scan.path().to_string_lossy().into(), path.to_string_lossy().into());
            return Ok(summary);
        }
        let (devices, reconstructor) = match opened {
            Some(opened) => opened,
            None => {
                let ids = if self.cluster.is_clerical() {
                    vec![kalpha::DeviceId::Cpu]
                } else {
                    common.device_ids()?
                };
                let devices = ids.into_iter().map(|id| common.open(id)).collect::<Result<Vec<_>>>()?;
                let reconstructor =
                    devices[1..].iter().fold(Reconstructor::new(&devices[0]), Reconstructor::with_device);
                opened.insert((devices, reconstructor))
            }
        };
        console.detail(format_args!(
            "opened the scan and {devices:?} in {:.3} s",
            started.elapsed().as_secs_f64()
        ));
        let report = console
            .with_progress("slices", |bar| reconstructor.reconstruct_to(&scan, &options, &output, bar))?;
        let mut summary = conclude(console, &scan, devices, &path, &report, started);
        let is_solver = !matches!(report.method, Method::Fourier | Method::Fbp);
        if !is_solver || self.method.start == Some(Start::Fbp) {
            summary["filter"] = self.method.filter.unwrap_or_default().name().into();
            summary["pad"] = self.method.pad.unwrap_or_default().name().into();
        }
        if is_solver {
            summary["projector"] = self.method.projector.unwrap_or_default().name().into();
            (summary["iterations"], summary["residuals"]) =
                (report.residuals.len().into(), report.residuals.clone().into());
            summary["tv_weight"] = report.tv_weight.into();
        }
        (summary["data"], summary["beam"]) =
            (self.scan.data().name().into(), self.scan.beam.beam.name().into());
        summary["lamino"] = self.scan.beam.lamino.unwrap_or(0.0).into();
        (summary["pre"], summary["post"]) =
            (self.corrections.pre.clone().into(), self.corrections.post.clone().into());
        (summary["units"], summary["bits"]) = (self.values.units.name().into(), self.values.bits.into());
        let page = self
            .values
            .report
            .as_ref()
            .filter(|_| summary["finished"] == true)
            .map(|page| several::named(page, inputs).display().to_string());
        page.iter()
            .filter(|_| !report.is_skipped)
            .for_each(|page| console.say(format_args!("Wrote the report to {page}")));
        summary["report"] = page.into();
        Ok(summary)
    }
}

fn parse_range(text: &str) -> std::result::Result<(f64, f64), &'static str> {
    let ends =
        text.split_once(':').and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
    ends.ok_or("give LOW:HIGH, the values of the least and the greatest integer, as in -0.001:0.005")
}

fn parse_auto(text: &str) -> std::result::Result<Option<f64>, String> {
    if text.eq_ignore_ascii_case("auto") {
        Ok(None)
    } else {
        parse_center(text).map(Some).map_err(|remedy| remedy + ", or auto")
    }
}

/// Shows the warnings and the closing line of a reconstruction, and gives the same as JSON.
pub fn conclude(
    console: &Console,
    scan: &Scan,
    devices: &[Device],
    output: &Path,
    report: &Report,
    started: Instant,
) -> Value {
    let seconds = started.elapsed().as_secs_f64();
    let (slices, size) = (report.made_slices, report.shape[1]);
    let listed =
        |name: fn(&Device) -> String, joint: &str| devices.iter().map(name).collect::<Vec<_>>().join(joint);
    let stages = console.stages(&format!("slabs of {} rows; ", report.slab_rows), &report.stages);
    let estimates = report.found_center.as_ref().map(|found| crate::center::describe(found, console));
    let percent = |residual: &f64| format!("{:.3}%", 100.0 * residual);
    if !report.residuals.is_empty() {
        console.detail(format_args!(
            "residuals: {}",
            report.residuals.iter().map(percent).collect::<Vec<_>>().join(" ")
        ));
    }
    let solved = report
        .residuals
        .last()
        .map(|last| format!(", residual {} after {} iteration(s)", percent(last), report.residuals.len()));
    let tilted =
        report.tilt_uncertainty.map(|doubt| format!(", tilt {} ± {}", degrees(report.tilt), degrees(doubt)));
    let doubt = report.found_center.as_ref().map(|found| format!(" ± {}", found.uncertainty));
    let center = report.center.map(|center| format!(", centre {center}{}", doubt.unwrap_or_default()));
    let weighted = report.tv_weight.map(|weight| format!(", --tv-weight {weight:.3e}"));
    console.warn(&report.warnings);
    if report.is_skipped {
        console.say(format_args!(
            "Skipped: {} is finished already, from the same input and settings",
            output.display()
        ));
    } else {
        console.say(format_args!("Steps: {}", report.steps.join(" > ")));
        console.say(format_args!(
            "Wrote {slices} slice{} of {size} x {size} to {} in {seconds:.2} s ({:.1} a second) on {}{}{}",
            if slices == 1 { "" } else { "s" },
            output.display(),
            slices as f64 / seconds,
            listed(|device| format!("{device:?}"), " and "),
            center.unwrap_or_default(),
            tilted.into_iter().chain(solved).chain(weighted).collect::<String>()
        ));
    }
    if report.kept_slices > 0 {
        console.say(format_args!("{} slice(s) were there already", report.kept_slices));
    }
    if !report.is_finished {
        console.say("When all shards have ended, run the command with --finish for --shard");
    }
    json!({
        "input": scan.path().to_string_lossy(),
        "input_shape": scan.shape(),
        "output": output.to_string_lossy(),
        "shape": report.shape,
        "rows": [report.rows.start, report.rows.end],
        "center": report.center,
        "center_uncertainty": report.found_center.as_ref().map(|found| found.uncertainty),
        "center_estimates": estimates,
        "tilt": degrees(report.tilt),
        "tilt_uncertainty": report.tilt_uncertainty.map(degrees),
        "steps": report.steps,
        "method": report.method.name(),
        "voxel_size": report.voxel_size,
        "range": report.range,
        "device": listed(|device| device.id().to_string(), ","),
        "device_name": listed(Device::name, ", "),
        "kept_slices": report.kept_slices,
        "made_slices": report.made_slices,
        "finished": report.is_finished,
    "skipped": report.is_skipped,
        "slab_rows": report.slab_rows,
        "repaired_pixels": report.repaired_pixels,
        "zingers": report.zingers,
        "warnings": report.warnings,
        "seconds": seconds,
        "stage_seconds": stages,
    })
}
