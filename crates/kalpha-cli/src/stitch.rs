//! `kalpha stitch`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::internal::degrees;
use kalpha::internal::parameters::Group;
use kalpha::{AngleUnit, DeviceId, Output, StitchOptions, StitchReport};
use serde_json::Value;

use crate::batch::expanded;
use crate::common::Common;
use crate::console::Console;
use crate::ending::FileJob;
use crate::failure::Result;
use crate::flags::{Flags, Takes};

#[derive(Args)]
#[command(after_help = "Examples:
  kalpha stitch top.h5 middle.h5 bottom.h5 -o whole.zarr
  kalpha stitch part_1 part_2 --overlap 200 --bits 16 -o whole")]
#[command(mut_arg("bits", |flag| flag.help("Write unsigned integers of 8 or 16 bits over one --range, or floats of 32 bits [default: as the parts]")))]
#[command(mut_arg("range", |flag| flag.help("The values that are stored as 0 and as 255 or 65535 [default: the least and the greatest]")))]
pub struct Stitch {
    /// The volumes in their order along z, from either end
    #[arg(required = true, value_name = "VOLUME")]
    inputs: Vec<PathBuf>,
    /// Where the whole goes: a folder of TIFF slices (no extension), or a .h5, .nx, .npy, .tif, .mrc, .nrrd, .raw, .vgi or .zarr file
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    /// About how many of its last slices each volume shares with the next, as the motors say [default: found from the volumes alone]
    #[arg(long, value_name = "SLICES")]
    overlap: Option<usize>,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Takes for Stitch {
    const GROUPS: &[Group] = &[Group::Storage];
}

impl Stitch {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let parts: Vec<_> = self.inputs.iter().flat_map(|input| expanded(input)).collect();
        let options = self.overlap.into_iter().fold(self.flags.stitch_options(), StitchOptions::overlap);
        let device = common.open(DeviceId::Cpu)?;
        let output = Output::new(&self.output).force(self.force);
        let report =
            console.with_progress("steps", |bar| kalpha::stitch(&parts, &options, &device, &output, bar))?;
        let job = FileJob { started, devices: &[device], output: &self.output, warnings: &report.warnings };
        Ok(conclude(console, &parts, &job, &report))
    }
}

/// Shows where each of the `parts` lies, the warnings and the closing line, and gives the same as JSON.
pub fn conclude(console: &Console, parts: &[PathBuf], job: &FileJob, report: &StitchReport) -> Value {
    for (number, part) in parts.iter().enumerate().skip(1) {
        let [z, y, x] = report.offsets[number];
        let [factor, constant] = report.greys[number];
        console.say(format_args!(
            "{} lies at z {z:.2}, y {y:.2}, x {x:.2}, turned by {:.2} degrees. It shares {} slices, with a correlation of {}. Its values v become {factor:.4} v {constant:+.2e}",
            part.display(),
            degrees(report.turns[number]),
            report.overlaps[number - 1],
            report.correlations[number - 1],
        ));
    }
    let [slices, height, width] = report.shape;
    job.say(console, format_args!("Wrote {slices} slices of {height} x {width}"), Some(slices), &[]);
    let mut summary = report.to_json(AngleUnit::Degrees);
    summary["inputs"] = parts.iter().map(|part| part.to_string_lossy()).collect();
    job.summary(summary)
}
