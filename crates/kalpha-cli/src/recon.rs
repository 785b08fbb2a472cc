//! `kalpha recon`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use kalpha::{Data, Device, Method, Output, ReconOptions, Report, Scan, ScanOptions, Start};
use serde_json::{Value, json};

use crate::beam::{BeamFlags, Radians};
use crate::calc::LineFlags;
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::method::MethodFlags;
use crate::values::{Span, Sweep, one_of, parse_center};

#[derive(Args)]
#[command(after_help = "Examples:
  kalpha recon scan.h5 --center 1023.5 -o slices
  kalpha recon scan.h5 --center 1023.5 --method tv --projector fourier --start fbp -o slices
  kalpha recon fan.npy --data attenuation --sinograms --angles 0:360 --center 279.5 \\
    --beam fan --source-axis 410mm --source-detector 550mm --pixel-size 200um -o slice.tif")]
pub struct Recon {
    /// A scan in Data Exchange HDF5; or, with --data, a .npy file, a TIFF or file.h5[::/dataset]
    input: PathBuf,
    /// A folder of TIFF slices (no extension), or a .h5, .nx, .npy or .tif file
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    /// The detector column of the rotation axis, counted from 0 (required)
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true, alias = "centre", value_parser = parse_center)]
    center: Option<f64>,
    /// The detector rows to reconstruct, without STOP [default: all]
    #[arg(long, value_name = "START:STOP", allow_hyphen_values = true, value_parser = Span::parse)]
    rows: Option<Span>,
    /// The side of a slice, which crops or widens the field [default: as wide as the detector]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// What the values are. Counts need the flat fields of a Data Exchange file
    #[arg(long, default_value_t, value_parser = one_of!(Data))]
    data: Data,
    /// The array is [row, view, column], or one [view, column]
    #[arg(long)]
    sinograms: bool,
    /// A line, as for `kalpha calc`, to run on the transmission of each view before its logarithm
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    pre: Option<String>,
    /// A line to run on each slice
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    post: Option<String>,
    #[command(flatten)]
    lines: LineFlags,
    #[command(flatten)]
    beam: BeamFlags,
    #[command(flatten)]
    method: MethodFlags,
}

impl Recon {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let scan = Scan::open_with(&self.input, &self.scan_options()?)?;
        let [views, height, columns] = scan.shape();
        console.detail(format_args!(
            "{}: {views} views of {height} rows x {columns} columns",
            self.input.display()
        ));

        let mut options = ReconOptions::default()
            .algorithm(self.method.algorithm(&self.output)?)
            .beam(self.beam.options())
            .line_options(self.lines.options());
        options = self.pre.iter().fold(options, ReconOptions::pre);
        options = self.post.iter().fold(options, ReconOptions::post);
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
        (summary["data"], summary["beam"]) = (self.data.name().into(), self.beam.beam.name().into());
        (summary["pre"], summary["post"]) = (self.pre.into(), self.post.into());
        Ok(summary)
    }

    fn scan_options(&self) -> Result<ScanOptions> {
        let options = ScanOptions::default().data(self.data).sinograms(self.sinograms);
        Ok(match self.beam.angles(&self.output)? {
            Some(Radians::Sweep(Sweep { start, stop, inclusive })) => {
                options.angle_range(start, stop, inclusive)
            }
            Some(Radians::List(angles)) => options.angles(&angles),
            None => self.beam.unit().into_iter().fold(options, ScanOptions::angle_unit),
        })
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
        report.center,
 solved.into_iter().chain(weighted).collect::<String>()
    ));
    json!({
        "input": scan.path().to_string_lossy(),
        "input_shape": scan.shape(),
        "output": output.to_string_lossy(),
        "shape": report.shape,
        "rows": [report.rows.start, report.rows.end],
        "center": report.center,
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
