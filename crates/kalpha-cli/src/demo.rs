//! `kalpha demo`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::{Output, ReconOptions, Rings, Scan, Simulation};
use serde_json::Value;

use crate::common::Common;
use crate::console::Console;
use crate::ending::FileJob;
use crate::failure::{Failure, Result};
use crate::{check, recon};

const SHAPE: [usize; 3] = [600, 96, 384];
const CENTER: f64 = 197.25;
const CHECKED_ROWS: [usize; 3] = [26, 48, 70];

#[derive(Args)]
pub struct Demo {
    /// The folder for the scan, the slices and the report
    #[arg(long, short, value_name = "FOLDER", default_value = "kalpha-demo")]
    output: PathBuf,
    /// Replace an earlier demo
    #[arg(long)]
    force: bool,
}

/// The scan of the demo.
pub fn simulation() -> Result<Simulation> {
    Ok(Simulation::new(SHAPE)?.center(CENTER).flawed(true))
}

impl Demo {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let [scan_path, folder, page] =
            ["scan.h5", "slices", "report.html"].map(|name| self.output.join(name));
        if let Some(taken) =
            [&scan_path, &folder, &page].into_iter().find(|path| path.exists() && !self.force)
        {
            return Err(Failure::at(taken)(
                "already exists. Add --force to replace it, or choose another folder with -o",
            ));
        }
        let device = common.open_device()?;
        let simulation = simulation()?;
        simulation.write(&scan_path)?;
        let [views, rows, columns] = SHAPE;
        console.say(format_args!(
            "Simulated {views} noisy views of {rows} x {columns} pixels, with stripes, zingers and an axis off the middle, in {}",
            scan_path.display()
        ));

        let started = Instant::now();
        let options = ReconOptions::default()
            .zingers(true)
            .rings(Rings::Vo)
            .ring_width(4)
            .report(Output::new(&page).force(self.force));
        let scan = Scan::open(&scan_path)?;
        let output = Output::new(&folder).force(self.force);
        let report = console
            .with_progress("slices", |bar| kalpha::reconstruct_to(&scan, &options, &device, &output, bar))?;
        let job = FileJob {
            started,
            devices: std::slice::from_ref(&device),
            output: &folder,
            warnings: &report.warnings,
        };
        let mut summary = recon::conclude(console, &scan, &job, &report);

        let mut error = 0f64;
        for row in CHECKED_ROWS {
            error = error.max(check::compare(
                &simulation,
                row,
                &check::read_slice(&folder, row)?,
                check::Projections::Noisy,
            )?);
        }
        console.say(format_args!(
            "The true centre is {CENTER}, and the slices are within {:.1}% of the phantom",
            100.0 * error
        ));
        console.say(format_args!(
            "To see the rings and tune their removal, try: kalpha view {}",
            scan_path.display()
        ));
        console.say(format_args!("Open {} in a browser", page.display()));
        summary["report"] = page.to_string_lossy().into();
        summary["distance_from_phantom"] = error.into();
        Ok(summary)
    }
}
