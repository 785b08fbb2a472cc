//! `kalpha demo`.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use kalpha::{Output, ReconOptions, Scan, Simulation};
use serde_json::Value;

use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::{check, recon};

const SHAPE: [usize; 3] = [600, 96, 384];
const CENTER: f64 = 197.25;
const DRAWN_ROWS: [usize; 3] = [26, 48, 70];

#[derive(Args)]
pub struct Demo {
    /// The folder for the scan, the slices and the picture
    #[arg(long, short, value_name = "FOLDER", default_value = "kalpha-demo")]
    output: PathBuf,
    /// Replace an earlier demo
    #[arg(long)]
    force: bool,
}

impl Demo {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let [scan_path, folder, picture] =
            ["scan.h5", "slices", "slices.png"].map(|name| self.output.join(name));
        if let Some(taken) =
            [&scan_path, &folder, &picture].into_iter().find(|path| path.exists() && !self.force)
        {
            return Err(Failure::at(taken)(
                "already exists. Add --force to replace it, or choose another folder with -o",
            ));
        }
        let device = common.open_device()?;
        let simulation = Simulation::new(SHAPE)?.center(CENTER);
        simulation.write(&scan_path)?;
        let [views, rows, columns] = SHAPE;
        console.say(format_args!(
            "Simulated {views} noisy views of {rows} x {columns} pixels in {}",
            scan_path.display()
        ));

        let started = Instant::now();
        let (scan, options) = (Scan::open(&scan_path)?, ReconOptions::default().center(CENTER));
        let output = Output::new(&folder).force(self.force);
        let report = console
            .with_progress("slices", |bar| kalpha::reconstruct_to(&scan, &options, &device, &output, bar))?;
        let mut summary = recon::conclude(console, &scan, &device, &folder, &report, started);

        let slices =
            DRAWN_ROWS.iter().map(|&row| check::read_slice(&folder, row)).collect::<Result<Vec<_>>>()?;
        let mut error = 0f64;
        for (slice, row) in slices.iter().zip(DRAWN_ROWS) {
            error = error.max(check::compare(&simulation, row, slice, check::Projections::Noisy)?);
        }
        draw(&picture, &slices, columns)?;
        console.say(format_args!(
            "Drew three slices in {}. They are within {:.1}% of the phantom",
            picture.display(),
            100.0 * error
        ));
        console.say(format_args!(
            "Now try: kalpha recon {} --center {CENTER} --filter hann -o volume.h5",
            scan_path.display()
        ));
        summary["picture"] = picture.to_string_lossy().into();
        summary["distance_from_phantom"] = error.into();
        Ok(summary)
    }
}

/// Side by side, from black for air to white for the largest value.
fn draw(path: &Path, slices: &[Vec<f32>], size: usize) -> Result<()> {
    let white = slices.iter().flatten().fold(f32::MIN_POSITIVE, |most, &value| most.max(value));
    let rows = (0..size).flat_map(|row| slices.iter().flat_map(move |slice| &slice[row * size..][..size]));
    let greys: Vec<u8> = rows.map(|value| (255.0 * value / white).round() as u8).collect();
    let file = BufWriter::new(File::create(path).map_err(Failure::at(path))?);
    let write = || {
        let mut writer = png::Encoder::new(file, (slices.len() * size) as u32, size as u32).write_header()?;
        writer.write_image_data(&greys)?;
        writer.finish()
    };
    write().map_err(Failure::at(path)).inspect_err(|_| _ = std::fs::remove_file(path))
}
