//! `kalpha recon`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Args, ValueEnum};
use kalpha::{
    Algorithm, AngleUnit, Device, Filter, Method, Output, Padding, ReconOptions, Report, Scan, ScanOptions,
};
use serde_json::{Value, json};

use crate::calc::LineFlags;
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::values::{Span, Sweep, one_of, parse_center};

#[derive(Args)]
#[command(after_help = "Example:\n  kalpha recon scan.h5 --center 1023.5 -o slices")]
pub struct Recon {
    /// A scan in Data Exchange HDF5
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
    /// The side of a slice, which crops or widens the field [default: the detector's width]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// Gridding in Fourier space, or direct backprojection, which is much slower
    #[arg(long, default_value_t, value_parser = one_of!(Method))]
    method: Method,
    /// From the sharpest to the least noisy
    #[arg(long, default_value_t, value_parser = one_of!(Filter))]
    filter: Filter,
    /// What lies beyond the ends of a detector row
    #[arg(long, default_value_t, value_parser = one_of!(Padding))]
    pad: Padding,
    /// Even angles in degrees, in place of the file's. Add :inclusive if the last view is at STOP
    #[arg(long, value_name = "START:STOP", allow_hyphen_values = true, value_parser = Sweep::parse)]
    angles: Option<Sweep>,
    /// The unit of the angles, whatever the file says
    #[arg(long, value_name = "UNIT")]
    angle_unit: Option<Unit>,
    /// A line, as for `kalpha calc`, to run on the transmission of each view before its logarithm
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    pre: Option<String>,
    /// A line to run on each slice
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    post: Option<String>,
    #[command(flatten)]
    lines: LineFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Unit {
    Deg,
    Rad,
}

impl Recon {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let scan = Scan::open_with(&self.input, &self.scan_options())?;
        let [views, height, columns] = scan.shape();
        console.detail(format_args!(
            "{}: {views} views of {height} rows x {columns} columns",
            self.input.display()
        ));

        let algorithm = Algorithm::default().method(self.method).filter(self.filter).padding(self.pad);
        let mut options = ReconOptions::default().algorithm(algorithm).line_options(self.lines.options());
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

        let device = common.open_device()?;
        console.detail(format_args!(
            "opened the scan and {device:?} in {:.3} s",
            started.elapsed().as_secs_f64()
        ));
        let output = Output::new(&self.output).force(self.force);
        let report = console
            .with_progress("slices", |bar| kalpha::reconstruct_to(&scan, &options, &device, &output, bar))?;
        let mut summary = conclude(console, &scan, &device, &self.output, &report, started);
        summary["method"] = self.method.name().into();
        summary["filter"] = self.filter.name().into();
        summary["pad"] = self.pad.name().into();
        (summary["pre"], summary["post"]) = (self.pre.into(), self.post.into());
        Ok(summary)
    }

    fn scan_options(&self) -> ScanOptions {
        let options = ScanOptions::default();
        match (self.angles, self.angle_unit) {
            (Some(Sweep { start, stop, inclusive }), Some(Unit::Rad)) => {
                options.angle_range(start, stop, inclusive)
            }
            (Some(Sweep { start, stop, inclusive }), _) => {
                options.angle_range(start.to_radians(), stop.to_radians(), inclusive)
            }
            (None, Some(Unit::Deg)) => options.angle_unit(AngleUnit::Degrees),
            (None, Some(Unit::Rad)) => options.angle_unit(AngleUnit::Radians),
            (None, None) => options,
        }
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
    let stages: Vec<_> = report.stages.iter().map(|(name, busy)| (*name, busy.as_secs_f64())).collect();
    let busy: Vec<_> = stages.iter().map(|(name, seconds)| format!("{name} {seconds:.3} s")).collect();
    console.detail(format_args!("slabs of {} rows; stages overlap: {}", report.slab_rows, busy.join(", ")));
    console.warn(&report.warnings);
    console.say(format_args!(
        "Wrote {slices} slice{} of {size} x {size} to {} in {seconds:.2} s ({:.1} a second) on {device:?}, centre {}",
        if slices == 1 { "" } else { "s" },
        output.display(),
        slices as f64 / seconds,
        report.center,
    ));
    json!({
        "input": scan.path().to_string_lossy(),
        "input_shape": scan.shape(),
        "output": output.to_string_lossy(),
        "shape": report.shape,
        "rows": [report.rows.start, report.rows.end],
        "center": report.center,
        "device": device.id().to_string(),
        "device_name": device.name(),
        "slab_rows": report.slab_rows,
        "repaired_pixels": report.repaired_pixels,
        "warnings": report.warnings,
        "seconds": seconds,
        "stage_seconds": Value::from_iter(stages),
    })
}
