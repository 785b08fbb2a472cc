//! `kalpha center`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use kalpha::internal::degrees;
use kalpha::internal::parameters::Group;
use kalpha::{Algorithm, AngleUnit, Center, DeviceId, Output, Scan};
use serde_json::Value;

use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::flags::{Flags, Inputs, Takes};
use crate::recon::config::ConfigFlags;
use crate::sweep::{conclude, parse_steps};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  kalpha center scan.h5\n  kalpha center scan.h5 --sweep 1020:1028:0.5 -o trials\n  kalpha center chip.h5 --center 1023.5 --sweep-lamino 28:32:0.25 -o trials"
)]
#[command(mut_arg("center", |flag| flag.requires("sweep_lamino").conflicts_with("sweep").help("The detector column of the rotation axis in the trials of --sweep-lamino [default: auto]")))]
#[command(mut_arg("box", |flag| flag.requires("swept")))]
#[command(mut_arg("size", |flag| flag.requires("swept")))]
pub struct FindCenter {
    #[command(flatten)]
    scan: Inputs,
    /// Reconstruct one row at each of these centres, without STOP, and draw them on one sheet
    #[arg(long, value_name = "START:STOP:STEP", value_parser = parse_steps, requires = "output", group = "swept")]
    sweep: Option<std::vec::Vec<f64>>,
    /// Reconstruct one slice at each of these angles of laminography, in degrees, and draw them on one sheet
    #[arg(long, value_name = "START:STOP:STEP", allow_hyphen_values = true, value_parser = parse_steps, requires = "output", group = "swept", conflicts_with = "lamino")]
    sweep_lamino: Option<std::vec::Vec<f64>>,
    /// Where a sweep goes: a folder for the trials and sheet.png; or a .h5, .nx, .npy, .tif, .mrc, .nrrd, .raw or .zarr file, with the sheet beside it
    #[arg(long, short, value_name = "PATH", requires = "swept")]
    output: Option<PathBuf>,
    /// Replace finished trials
    #[arg(long, requires = "swept")]
    force: bool,
    /// The detector row of the trials [default: one that holds the sample, or where rays cross slices the middle one]
    #[arg(long, value_name = "ROW", requires = "swept")]
    row: Option<u32>,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Takes for FindCenter {
    const GROUPS: &[Group] = &[
        Group::Center,
        Group::Tilt,
        Group::Size,
        Group::Sources,
        Group::Angles,
        Group::Beam,
        Group::Checks,
        Group::Method,
    ];
}

impl FindCenter {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let scan = common.open_scan(&self.scan.inputs, &self.flags)?;
        let mut summary = match self.sweep.as_ref().or(self.sweep_lamino.as_ref()).zip(self.output.as_ref()) {
            Some((values, path)) => self.draw(&scan, values, path, common, console)?,
            None => self.find(&scan, common, console)?,
        };
        summary["input"] = scan.path().to_string_lossy().into();
        summary["seconds"] = started.elapsed().as_secs_f64().into();
        Ok(summary)
    }

    fn find(&self, scan: &Scan, common: &Common, console: &Console) -> Result<Value> {
        if self.flags.algorithm()? != Algorithm::default() {
            return Err(Failure::usage(
                "the flags of the method are for the trials of --sweep. Leave them out",
            ));
        }
        let found =
            kalpha::find_center(scan, &self.flags.recon_options(scan)?, &common.open(DeviceId::Cpu)?)?;
        console.warn(&found.warnings);
        show_estimates(&found, console);
        let tilt = found_tilt(found.tilt, found.tilt_uncertainty).map(|tilt| format!(", {tilt}"));
        console.print(format_args!("{} ± {}{}", found.center, found.uncertainty, tilt.unwrap_or_default()));
        Ok(found.to_json(AngleUnit::Degrees))
    }

    /// Reconstructs a trial for each of the swept `values`.
    fn draw(
        &self,
        scan: &Scan,
        values: &[f64],
        path: &Path,
        common: &Common,
        console: &Console,
    ) -> Result<Value> {
        let mut options = self.flags.recon_options(scan)?;
        if let Some(row) = self.row {
            options = options.rows(row as usize..row as usize + 1);
        }
        let device = common.open_device()?;
        let output = Output::new(path).force(self.force);
        let report = console.with_progress("trials", |bar| {
            if self.sweep.is_some() {
                return kalpha::sweep_center(scan, &options, values, &device, &output, bar);
            }
            let angles: Vec<_> = values.iter().map(|degrees| degrees.to_radians()).collect();
            kalpha::sweep_lamino(scan, &options, &angles, &device, &output, bar)
        })?;
        let mut summary = conclude(console, &report, values.len(), &output, &device);
        summary[if self.sweep.is_some() { "centers" } else { "laminos" }] = values.into();
        Ok(summary)
    }
}

/// Words a tilt in degrees, if it was found and so has an uncertainty.
pub fn found_tilt(tilt: f64, uncertainty: Option<f64>) -> Option<String> {
    uncertainty.map(|doubt| format!("tilt {} ± {} degrees", degrees(tilt), degrees(doubt)))
}

/// Shows each method's centre, with `--verbose`.
pub fn show_estimates(found: &Center, console: &Console) {
    let shown: Vec<_> = found
        .estimates
        .iter()
        .map(|one| format!("{} {} ± {}", one.method, one.center, one.uncertainty))
        .collect();
    console.detail(format_args!("the centre in rows {:?}: {}", found.rows, shown.join(", ")));
}
