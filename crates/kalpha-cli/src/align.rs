//! `kalpha align`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::internal::parameters::Group;
use kalpha::{Alignment, AngleUnit, Output};
use serde_json::Value;

use crate::center::found_tilt;
use crate::common::Common;
use crate::console::Console;
use crate::failure::Result;
use crate::flags::{Flags, Inputs, Takes};
use crate::recon::config::ConfigFlags;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  kalpha align scan.h5 -o shifts.csv\n  kalpha align series.mrc --data attenuation --tilt auto"
)]
#[command(mut_arg("center", |flag| flag.help("The detector column that the shifts bring the rotation axis to [default: its mean place]")))]
#[command(mut_arg("shifts", |flag| flag.value_name("FILE").help("A table of shifts to start from, with a line for each view")))]
#[command(mut_arg("bin", |flag| flag.help("Match views that are binned by at least N, which is faster and less exact")))]
pub struct Align {
    #[command(flatten)]
    scan: Inputs,
    /// Write the shifts to this .csv or .txt file, which --shifts takes
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file
    #[arg(long, requires = "output")]
    force: bool,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Takes for Align {
    const GROUPS: &[Group] = &[
        Group::Center,
        Group::Tilt,
        Group::Sources,
        Group::Angles,
        Group::Beam,
        Group::Checks,
        Group::Corrections,
        Group::OneLiners,
    ];
}

impl Align {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let scan = common.open_scan(&self.scan.inputs, &self.flags)?;
        let options = self.config.without_post(self.flags.recon_options(&scan)?);
        let device = common.open_device()?;
        let found = console.with_progress("aligning", |bar| match &self.output {
            Some(path) => {
                kalpha::align_to(&scan, &options, &device, &Output::new(path).force(self.force), bar)
            }
            None => kalpha::align(&scan, &options, &device, bar),
        })?;
        console.warn(&found.warnings);
        let axis = [Some(format!("centre {}", found.center)), found_tilt(found.tilt, found.tilt_uncertainty)];
        console.print(format_args!(
            "{}, {}",
            describe(&found),
            axis.into_iter().flatten().collect::<Vec<_>>().join(", ")
        ));
        if let Some(path) = &self.output {
            console.say(format_args!("Wrote {} shifts to {}", found.shifts.len(), path.display()));
        }
        let mut summary = found.to_json(AngleUnit::Degrees);
        summary["input"] = scan.path().to_string_lossy().into();
        summary["output"] = self.output.as_ref().map(|path| path.to_string_lossy()).into();
        summary["device"] = device.id().to_string().into();
        summary["seconds"] = started.elapsed().as_secs_f64().into();
        Ok(summary)
    }
}

/// Words the size of the shifts, and what they did to the misfit.
pub fn describe(found: &Alignment) -> String {
    let [before, after] = [found.misfit_before, found.misfit_after].map(|share| 100.0 * share);
    let [rows, columns] = found.rms;
    if found.has_moved {
        format!(
            "shifts of {rows:.2} rows and {columns:.2} columns RMS, misfit {before:.2}% before and {after:.2}% after"
        )
    } else if found.rms != [0.0; 2] {
        format!("no shifts found beyond the known ones, misfit {before:.2}%")
    } else {
        format!("no shifts found, misfit {before:.2}%")
    }
}
