//! The whole command, from the start of a process to its end.

use std::path::{Path, PathBuf};

use kalpha::internal::write_data_exchange;
use kalpha::{ArrayFile, BeamOptions, Device, DeviceId, ReconOptions, Rings, Scan, Simulation};
use serde_json::Value;

use super::ball::{BallScan, MOST_ERROR};
use super::{Measurement, Setup, checked_rows, scratch_folder};
use crate::check;
use crate::failure::{Failure, Result};

const CORRECTIONS: [&str; 6] =
    ["--zingers", "--rings=vo", "--delta-beta=100", "--energy=20keV", "--distance=50mm", "--pixel-size=1um"];
/// The counts of a flat in a scan of a ball.
const BEAM: f32 = 60_000.0;

/// How a command on a scan in parallel beam differs from the plainest.
#[derive(Clone, Copy, Default)]
pub(super) struct Variant {
    /// The output's extension. A folder of TIFF slices has none.
    pub extension: &'static str,
    pub flags: &'static [&'static str],
    pub finds_center: bool,
    pub has_compressed_frames: bool,
    pub corrects: bool,
}

/// A run of `kalpha recon` in a folder of its own.
pub(super) struct Run<'a> {
    setup: &'a Setup<'a>,
    folder: tempfile::TempDir,
    extension: &'static str,
    flags: Vec<String>,
}

impl<'a> Run<'a> {
    pub fn new(setup: &'a Setup, extension: &'static str, flags: Vec<String>) -> Result<Self> {
        Ok(Self { setup, folder: scratch_folder(setup.scratch)?, extension, flags })
    }

    pub fn scan(&self) -> PathBuf {
        self.folder.path().join("scan.h5")
    }

    /// The folder that the command writes to.
    fn results(&self) -> PathBuf {
        self.folder.path().join("results")
    }

    pub fn output(&self) -> PathBuf {
        self.results().join("volume").with_extension(self.extension)
    }

    pub fn clear(&self) -> Result<()> {
        let results = self.results();
        let removed = if results.exists() { std::fs::remove_dir_all(&results) } else { Ok(()) };
        removed.and_then(|()| std::fs::create_dir(&results)).map_err(Failure::at(&results))
    }

    /// Runs the command, and gives its summary.
    fn once(&self) -> Result<Value> {
        let Setup { launcher, console, .. } = self.setup;
        let program = Path::new(&launcher[0]);
        let mut command = self.setup.subcommand("recon");
        command.arg(self.scan()).arg("--output").arg(self.output()).args(["--verbose", "--json"]);
        for flag in &self.flags {
            command.arg(flag);
            command.args((flag == "--report").then(|| self.results().join("report.html")));
        }
        let ended = command.output().map_err(Failure::at(program))?;
        console.check_interrupt()?;
        let messages = String::from_utf8_lossy(&ended.stderr);
        let summary = serde_json::from_slice(&ended.stdout).ok().filter(|_| ended.status.success());
        console.detail(messages.trim_end());
        summary.ok_or_else(|| Failure::new(format!("the timed command failed:\n{}", messages.trim_end())))
    }

    /// Reads one slice of the output, as attenuation. `summary` is that of the run.
    pub fn read_slice(&self, summary: &Value, row: usize) -> Result<Vec<f32>> {
        let file = ArrayFile::open(self.output())?;
        let mut slice = vec![0.0; file.shape().iter().rev().take(2).product()];
        let steps = if file.shape().len() == 3 { row..row + 1 } else { 0..file.shape()[0] };
        file.read(steps, &mut slice)?;
        // The workloads write integers only in 16 bits.
        if let Ok([low, high]) = serde_json::from_value::<[f32; 2]>(summary["range"].clone()) {
            slice.iter_mut().for_each(|value| *value = low + (high - low) * *value / f32::from(u16::MAX));
        }
        Ok(slice)
    }

    /// Runs once, which fills the kernel cache, and takes the `error_of` that run from its summary. Then times the command.
    pub fn measure(&self, error_of: impl FnOnce(&Value) -> Result<f64>) -> Result<Measurement> {
        self.clear()?;
        let error = error_of(&self.once()?)?;
        Ok(Measurement { seconds: self.setup.time(|| self.clear(), || self.once().map(drop))?, error })
    }
}

pub(super) fn unwritable(error: impl std::fmt::Display) -> Failure {
    Failure::new(format!("{error}. --scratch chooses the folder"))
}

pub(super) fn in_parallel_beam(
    setup: &Setup,
    simulation: Simulation,
    variant: Variant,
) -> Result<Measurement> {
    let simulation = simulation.compressed(variant.has_compressed_frames).flawed(variant.corrects);
    let [_, rows, columns] = simulation.geometry().projections_shape();
    let corrections = CORRECTIONS.iter().filter(|_| variant.corrects);
    let mut flags: Vec<_> = variant.flags.iter().chain(corrections).map(|flag| flag.to_string()).collect();
    flags.extend((!variant.finds_center).then(|| format!("--center={}", (columns - 1) as f64 / 2.0)));
    let run = Run::new(setup, variant.extension, flags)?;
    simulation.write(run.scan()).map_err(unwritable)?;
    run.measure(|summary| {
        if variant.corrects {
            return distance_from_cpu(&run.scan(), &run.read_slice(summary, rows / 2)?, [rows, columns]);
        }
        checked_rows(rows).into_iter().try_fold(0f64, |error, row| {
            let slice = run.read_slice(summary, row)?;
            Ok(error.max(check::compare(&simulation, row, &slice, check::Projections::Noisy)?))
        })
    })
}

/// Times the command on a scan of a ball, with some more `flags`.
pub(super) fn of_ball(setup: &Setup, scan: &BallScan, flags: &[&str]) -> Result<Measurement> {
    let [_, rows, columns] = scan.shape;
    let run = Run::new(setup, "", flags.iter().map(|flag| flag.to_string()).chain(scan.flags()).collect())?;
    // The ball lets 1/e of the beam through its middle.
    let diameter = scan.diameter() as f32;
    let view: Vec<_> =
        scan.view().iter().map(|chord| (BEAM * (-chord / diameter).exp()).round() as u16).collect();
    let degrees: Vec<_> = scan.angles().into_iter().map(f64::to_degrees).collect();
    let flat = vec![BEAM as u16; view.len()];
    let dark = vec![0; view.len()];
    let expose = |_, counts: &mut [u16]| counts.copy_from_slice(&view);
    write_data_exchange(&run.scan(), [rows, columns], &degrees, [&flat, &dark], false, expose)
        .map_err(unwritable)?;
    run.measure(|summary| {
        let slice: Vec<_> =
            run.read_slice(summary, scan.middle_slice())?.iter().map(|value| value * diameter).collect();
        Some(scan.error_of(&slice)).filter(|&error| error < MOST_ERROR).ok_or_else(|| {
            Failure::new("the slices do not show the ball. Use more views and slices, or another --device")
        })
    })
}

/// Phase retrieval blurs a phantom that has no fringes, so the middle `slice` is compared with what the CPU makes of it alone.
fn distance_from_cpu(scan: &Path, slice: &[f32], [rows, columns]: [usize; 2]) -> Result<f64> {
    let options = ReconOptions::default()
        .center((columns - 1) as f64 / 2.0)
        .rows(rows / 2..rows / 2 + 1)
        .zingers(true)
        .rings(Rings::Vo);
    let options =
        options.delta_beta(100.0).energy(20.0).distance(0.05).beam(BeamOptions::default().pixel_size(1e-6));
    let (expected, _) = kalpha::reconstruct(&Scan::open(scan)?, &options, &Device::open(DeviceId::Cpu)?)?;
    Some(check::distance(slice, &expected)).filter(|&error| error <= 1e-3).ok_or_else(|| {
        Failure::new("the slices differ from the CPU's. Try another --device, and report this")
    })
}
