//! `kalpha center`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use kalpha::internal::degrees;
use kalpha::{Center, DeviceId, Output, ReconOptions, Scan};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::method::MethodFlags;
use crate::scan::ScanFlags;
use crate::units::{DEGREES, quantity};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  kalpha center scan.h5\n  kalpha center scan.h5 --sweep 1020:1028:0.5 -o trials\n  kalpha center chip.h5 --center 1023.5 --sweep-lamino 28:32:0.25 -o trials"
)]
pub struct FindCenter {
    /// Reconstruct one row at each of these centres, without STOP, and draw them on one sheet
    #[arg(long, value_name = "START:STOP:STEP", value_parser = parse_sweep, requires = "output", group = "swept")]
    sweep: Option<std::vec::Vec<f64>>,
    /// The same at each of these angles of laminography, in degrees
    #[arg(long, value_name = "START:STOP:STEP", allow_hyphen_values = true, value_parser = parse_sweep, requires = "output", group = "swept", conflicts_with = "lamino")]
    sweep_lamino: Option<std::vec::Vec<f64>>,
    /// The centre for those [default: found]
    #[arg(long, value_name = "COLUMN", alias = "centre", requires = "sweep_lamino", conflicts_with = "sweep", value_parser = crate::values::parse_center)]
    center: Option<f64>,
    /// A folder for the trials and sheet.png; or a .h5, .nx, .npy, .tif or .zarr file, with the sheet beside it
    #[arg(long, short, value_name = "PATH", requires = "swept")]
    output: Option<PathBuf>,
    /// Replace finished trials
    #[arg(long, requires = "swept")]
    force: bool,
    /// The detector row of the trials [default: one that holds the sample, or where rays cross slices the middle one]
    #[arg(long, value_name = "ROW", requires = "swept")]
    row: Option<u32>,
    /// The side of a trial [default: as wide as the detector]
    #[arg(long, value_name = "N", requires = "swept")]
    size: Option<usize>,
    #[command(flatten)]
    tilt: TiltFlag,
    #[command(flatten)]
    scan: ScanFlags,
    #[command(flatten)]
    method: MethodFlags,
}

#[derive(Args)]
pub struct TiltFlag {
    /// The tilt of the axis: positive if its column grows with the row. The centre is then that of the middle row
    #[arg(long, value_name = "DEGREES|auto", default_value = "0", allow_hyphen_values = true, value_parser = parse_tilt)]
    tilt: std::option::Option<f64>,
}

impl TiltFlag {
    pub fn apply(&self, options: ReconOptions) -> ReconOptions {
        match self.tilt {
            Some(degrees) => options.tilt(degrees.to_radians()),
            None => options.find_tilt(),
        }
    }
}

fn parse_tilt(text: &str) -> std::result::Result<Option<f64>, String> {
    if text.eq_ignore_ascii_case("auto") {
        Ok(None)
    } else {
        quantity(DEGREES)(text).map(Some).map_err(|remedy| remedy + ", or auto")
    }
}

impl FindCenter {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let (started, output) = (Instant::now(), self.output.as_deref().unwrap_or(Path::new("")));
        let scan = self.scan.open(output, common)?;
        let mut summary = match self.sweep.as_ref().or(self.sweep_lamino.as_ref()) {
            Some(values) => self.draw(&scan, values, output, common, console)?,
            None if self.method.algorithm(output)? != kalpha::Algorithm::default() => {
                return Err(Failure::usage(
                    "the flags of the method are for the trials of --sweep. Leave them out",
                ));
            }
            None => {
                let options = self.tilt.apply(ReconOptions::default().beam(self.scan.beam.options()));
                let found = kalpha::find_center(&scan, &options, &common.open(DeviceId::Cpu)?)?;
                console.warn(&found.warnings);
                let estimates = describe(&found, console);
                let tilted = found
                    .tilt_uncertainty
                    .map(|doubt| format!(", tilt {} ± {}", degrees(found.tilt), degrees(doubt)));
                console.print(format_args!(
                    "{} ± {}{}",
                    found.center,
                    found.uncertainty,
                    tilted.unwrap_or_default()
                ));
                json!({
                    "center": found.center,
                    "uncertainty": found.uncertainty,
                    "tilt": degrees(found.tilt),
                    "tilt_uncertainty": found.tilt_uncertainty.map(degrees),
                    "rows": found.rows,
                    "estimates": estimates,
                    "warnings": found.warnings,
                })
            }
        };
        (summary["input"], summary["seconds"]) =
            (scan.path().to_string_lossy().into(), started.elapsed().as_secs_f64().into());
        Ok(summary)
    }

    fn draw(
        &self,
        scan: &Scan,
        values: &[f64],
        path: &Path,
        common: &Common,
        console: &Console,
    ) -> Result<Value> {
        let options =
            ReconOptions::default().algorithm(self.method.algorithm(path)?).beam(self.scan.beam.options());
        let options =
            self.row.map(|row| row as usize..row as usize + 1).into_iter().fold(options, ReconOptions::rows);
        let (options, device) =
            (self.size.into_iter().fold(self.tilt.apply(options), ReconOptions::size), common.open_device()?);
        let output = Output::new(path).force(self.force);
        let report = console.with_progress("trials", |bar| {
            if self.sweep.is_some() {
                return kalpha::sweep_center(scan, &options, values, &device, &output, bar);
            }
            let angles: Vec<_> = values.iter().map(|degrees| degrees.to_radians()).collect();
            kalpha::sweep_lamino(
                scan,
                &self.center.into_iter().fold(options, ReconOptions::center),
                &angles,
                &device,
                &output,
                bar,
            )
        })?;
        console.warn(&report.warnings);
        console.say(format_args!(
            "Wrote {} trial(s) of row {} to {}, and drew them in {}",
            values.len(),
            report.row,
            path.display(),
            report.sheet.display()
        ));
        Ok(json!({
            (if self.sweep.is_some() { "centers" } else { "laminos" }): values,
            "row": report.row,
            "output": path.to_string_lossy(),
            "sheet": report.sheet.to_string_lossy(),
            "device": device.id().to_string(),
            "warnings": report.warnings,
        }))
    }
}

/// Shows the evidence with `--verbose`, and gives it for `--json`.
pub fn describe(found: &Center, console: &Console) -> Value {
    let shown = found.estimates.iter().map(|of| format!("{} {} ± {}", of.method, of.center, of.uncertainty));
    console.detail(format_args!(
        "the centre in rows {:?}: {}",
        found.rows,
        shown.collect::<Vec<_>>().join(", ")
    ));
    found
        .estimates
        .iter()
        .map(|of| json!({ "method": of.method, "center": of.center, "uncertainty": of.uncertainty }))
        .collect()
}

/// Each centre is the very number that its label reads as.
fn parse_sweep(text: &str) -> std::result::Result<Vec<f64>, &'static str> {
    match text.split(':').map(|part| part.trim().parse::<f64>().ok()).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[start, stop, step]) if step >= 1e-3 && start < stop && (stop - start) / step < 1e5 => {
            let trials = 0..((stop - start) / step - 1e-9).ceil() as u32;
            Ok(trials.map(|trial| ((start + step * f64::from(trial)) * 1e6).round() / 1e6).collect())
        }
        _ => Err("give START:STOP:STEP, rising in steps of 0.001 or more, such as 1020:1028:0.5"),
    }
}
