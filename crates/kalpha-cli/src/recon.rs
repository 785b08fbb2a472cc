//! `kalpha recon`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use kalpha::{Device, Method, Output, ReconOptions, Report, Scan, Start};
use serde_json::{Value, json};

use crate::calc::LineFlags;
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::method::MethodFlags;
use crate::scan::ScanFlags;
use crate::values::{Span, parse_center};

#[derive(Args)]
#[command(after_help = "Examples:
  kalpha recon scan.h5 -o slices
  kalpha recon frames/ --angles 0:180:inclusive --center 1023.5 -o volume.h5
  kalpha recon scan.h5 --center 1023.5 --method tv --projector fourier --start fbp -o slices
  kalpha recon fan.npy --data attenuation --sinograms --angles 0:360 --center 279.5 \\
    --beam fan --source-axis 410mm --source-detector 550mm --pixel-size 200um -o slice.tif")]
pub struct Recon {
    /// A folder of TIFF slices (no extension), or a .h5, .nx, .npy or .tif file
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    /// The detector column of the rotation axis, counted from 0
    #[arg(long, value_name = "COLUMN|auto", default_value = "auto", allow_hyphen_values = true, alias = "centre", value_parser = parse_auto)]
    center: std::option::Option<f64>,
    /// The detector rows to reconstruct, without STOP [default: all]
    #[arg(long, value_name = "START:STOP", allow_hyphen_values = true, value_parser = Span::parse)]
    rows: Option<Span>,
    /// The side of a slice, which crops or widens the field [default: as wide as the detector]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// A line, as for `kalpha calc`, to run on the transmission of each view before its logarithm
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    pre: Option<String>,
    /// A line to run on each slice
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    post: Option<String>,
    /// Where frames that are compressed whole are copied, if they do not fit in memory [default: beside the output]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
    #[command(flatten)]
    lines: LineFlags,
    #[command(flatten)]
    scan: ScanFlags,
    #[command(flatten)]
    method: MethodFlags,
}

impl Recon {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let scan = self.scan.open(&self.output)?;
        let [views, height, columns] = scan.shape();
        console.detail(format_args!(
            "{}: {views} views of {height} rows x {columns} columns",
            scan.path().display()
        ));

        let mut options = ReconOptions::default()
            .algorithm(self.method.algorithm(&self.output)?)
            .beam(self.scan.beam.options())
            .line_options(self.lines.options());
        options = self.pre.iter().fold(options, ReconOptions::pre);
        options = self.post.iter().fold(options, ReconOptions::post);
        options = self.scratch.iter().fold(options, ReconOptions::scratch);
        if let Some(center) = self.center {
            options = options.center(center);
        }
        if let Some(size) = self.size {
            options = options.size(size);
        }
        if let Some(span) = self.rows {
            let too_far =
                || Failure::usage(format!("--rows counts back further than this scan's {height} rows"));
            options = options.rows(span.within(height).ok_or_else(too_far)?);
        }

        console.warn(&options.check(&scan)?);

        let device = common.open_device()?;
        console.detail(format_args!(
            "opened the scan and {device:?} in {:.3} s",
            started.elapsed().as_secs_f64()
        ));
        let output = Output::new(&self.output).force(self.force);
        let report = console
            .with_progress("slices", |bar| kalpha::reconstruct_to(&scan, &options, &device, &output, bar))?;
        let mut summary = conclude(console, &scan, &device, &self.output, &report, started);
        let is_solver = !matches!(report.method, Method::Fourier | Method::Fbp);
        if !is_solver || self.method.start == Some(Start::Fbp) {
            summary["filter"] = self.method.filter.unwrap_or_default().name().into();
            summary["pad"] = self.method.pad.unwrap_or_default().name().into();
        }
        if is_solver {
            summary["projector"] = self.method.projector.unwrap_or_default().name().into();
            (summary["iterations"], summary["residuals"]) =
                (report.residuals.len().into(), report.residuals.into());
            summary["tv_weight"] = report.tv_weight.into();
        }
        (summary["data"], summary["beam"]) =
            (self.scan.data().name().into(), self.scan.beam.beam.name().into());
        (summary["pre"], summary["post"]) = (self.pre.into(), self.post.into());
        Ok(summary)
    }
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
    device: &Device,
    output: &Path,
    report: &Report,
    started: Instant,
) -> Value {
    let seconds = started.elapsed().as_secs_f64();
    let [slices, size, _] = report.shape;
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
    let weighted = report.tv_weight.map(|weight| format!(", --tv-weight {weight:.3e}"));
    console.warn(&report.warnings);
    console.say(format_args!(
        "Wrote {slices} slice{} of {size} x {size} to {} in {seconds:.2} s ({:.1} a second) on {device:?}, centre {}{}",
        if slices == 1 { "" } else { "s" },
        output.display(),
        slices as f64 / seconds,
        report.found_center.as_ref().map_or(report.center.to_string(), |found| format!("{} ± {}", found.center, found.uncertainty)),
 solved.into_iter().chain(weighted).collect::<String>()
    ));
    json!({
           "input": scan.path().to_string_lossy(),
           "input_shape": scan.shape(),
           "output": output.to_string_lossy(),
           "shape": report.shape,
           "rows": [report.rows.start, report.rows.end],
           "center": report.center,
           "center_uncertainty": report.found_center.as_ref().map(|found| found.uncertainty),
    "center_estimates": estimates,
           "method": report.method.name(),
           "device": device.id().to_string(),
           "device_name": device.name(),
           "slab_rows": report.slab_rows,
           "repaired_pixels": report.repaired_pixels,
           "warnings": report.warnings,
           "seconds": seconds,
           "stage_seconds": stages,
       })
}
