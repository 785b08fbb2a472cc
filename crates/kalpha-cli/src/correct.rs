//! `kalpha correct`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::internal::parameters::Group;
use kalpha::{Finding, Output, Reconstructor};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::ending::FileJob;
use crate::failure::Result;
use crate::flags::{Flags, Inputs, Takes};
use crate::recon::config::ConfigFlags;

#[derive(Args)]
#[command(
    after_help = "The output holds the line integrals that recon would reconstruct, as [view, row, column].

Examples:
  kalpha correct scan.h5 -o views.h5
  kalpha correct scan.h5 --zingers --delta-beta 100 --unsharp 0.5,1 -o views"
)]
#[command(mut_arg("rows", |flag| flag.help("The detector rows to write, without STOP [default: all]")))]
pub struct Correct {
    #[command(flatten)]
    scan: Inputs,
    /// Where the views go: a folder of TIFF files (no extension), or a .h5, .nx, .npy, .tif, .mrc, .nrrd, .raw or .zarr file
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Takes for Correct {
    const GROUPS: &[Group] = &[
        Group::Center,
        Group::Tilt,
        Group::Rows,
        Group::Sources,
        Group::Angles,
        Group::Beam,
        Group::Checks,
        Group::Corrections,
        Group::LateCorrections,
        Group::OneLiners,
    ];
}

impl Correct {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let scan = common.open_scan(&self.scan.inputs, &self.flags)?;
        let options = self.config.without_post(self.flags.recon_options(&scan)?);
        let device = common.open_device()?;
        let output = Output::new(&self.output).force(self.force);
        let report = console.with_progress("steps", |bar| {
            Reconstructor::new(&device).correct_to(&scan, &options, &output, bar)
        })?;
        let [views, rows, columns] = report.shape;
        let job = FileJob { started, devices: &[device], output: &self.output, warnings: &report.warnings };
        console.warn(&report.warnings);
        if !report.steps.is_empty() {
            console.say(format_args!("Steps: {}", report.steps.join(" > ")));
        }
        job.say(console, format_args!("Wrote {views} views of {rows} x {columns}"), Some(views), &[]);
        Ok(job.summary(json!({
            "input": scan.path().to_string_lossy(),
            "input_shape": scan.shape(),
            "shape": report.shape,
            "center": report.center,
            "steps": report.steps,
            "findings": Finding::list_to_json(&report.findings),
        })))
    }
}
