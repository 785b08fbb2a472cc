//! The whole command, from the start of a process to its end.

use std::path::Path;
use std::process::Command;

use kalpha::{BeamOptions, Device, DeviceId, ReconOptions, Rings, Scan, Simulation};

use super::{Measurement, Setup, checked_rows, scratch_folder};
use crate::check;
use crate::common::Common;
use crate::failure::{Failure, Result};

const CORRECTIONS: [&str; 6] =
    ["--zingers", "--rings=vo", "--delta-beta=100", "--energy=20keV", "--distance=50mm", "--pixel-size=1um"];

/// What the command does besides reconstructing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extra {
    Nothing,
    Center,
    Corrections,
}

pub(super) fn measure(
    setup: &Setup,
    common: &Common,
    simulation: &Simulation,
    scratch: Option<&Path>,
    extra: Extra,
) -> Result<Measurement> {
    let folder = scratch_folder(scratch)?;
    let scan = folder.path().join("scan.h5");
    let slices = folder.path().join("slices");
    simulation
        .write(&scan)
        .map_err(|error| Failure::new(format!("{error}. --scratch chooses the folder")))?;

    let [_, rows, columns] = simulation.geometry().projections_shape();
    let program = Path::new(&setup.launcher[0]);
    let mut command = Command::new(program);
    command.args(&setup.launcher[1..]);
    command.envs(setup.environment.iter().cloned());
    command.arg("recon").arg(&scan).arg("--output").arg(&slices).arg("--verbose");
    command
        .args((extra != Extra::Center).then(|| format!("--center={}", (columns - 1) as f64 / 2.0)))
        .arg(format!("--device={}", setup.device.id()));
    command.args(CORRECTIONS.iter().filter(|_| extra == Extra::Corrections));
    command.args(common.threads.map(|threads| format!("--threads={threads}")));
    command.args(common.memory.map(|bytes| format!("--memory={bytes}B")));
    command.args(common.device_memory.map(|bytes| format!("--device-memory={bytes}B")));
    let mut run = || {
        let ended = command.output().map_err(Failure::at(program))?;
        setup.console.check_interrupt()?;
        let messages = String::from_utf8_lossy(&ended.stderr);
        if !ended.status.success() {
            return Err(Failure::new(format!("the timed command failed:\n{}", messages.trim_end())));
        }
        setup.console.detail(messages.trim_end());
        Ok(())
    };

    // This run also fills the kernel cache.
    run()?;
    let mut error = 0f64;
    if extra == Extra::Corrections {
        error = distance_from_cpu(&scan, &slices, [rows, columns])?;
    }
    for row in checked_rows(rows).into_iter().filter(|_| extra != Extra::Corrections) {
        error = error.max(check::compare(
            simulation,
            row,
            &check::read_slice(&slices, row)?,
            check::Projections::Noisy,
        )?);
    }
    let clear = || std::fs::remove_dir_all(&slices).map_err(Failure::at(&slices));
    Ok(Measurement { seconds: setup.time(clear, run)?, error })
}

/// Phase retrieval blurs a phantom that has no fringes, so the middle slice is compared with what the CPU makes of it alone.
fn distance_from_cpu(scan: &Path, slices: &Path, [rows, columns]: [usize; 2]) -> Result<f64> {
    let options = ReconOptions::default()
        .center((columns - 1) as f64 / 2.0)
        .rows(rows / 2..rows / 2 + 1)
        .zingers(true)
        .rings(Rings::Vo);
    let options =
        options.delta_beta(100.0).energy(20.0).distance(0.05).beam(BeamOptions::default().pixel_size(1e-6));
    let (expected, _) = kalpha::reconstruct(&Scan::open(scan)?, &options, &Device::open(DeviceId::Cpu)?)?;
    let pairs = check::read_slice(slices, rows / 2)?
        .into_iter()
        .zip(expected)
        .map(|(got, expected)| [got - expected, expected].map(f64::from));
    let [wrong, all] =
        pairs.fold([0.0; 2], |sums, [wrong, value]| [sums[0] + wrong * wrong, sums[1] + value * value]);
    Some((wrong / all).sqrt()).filter(|&error| error <= 1e-3).ok_or_else(|| {
        Failure::new("the slices differ from the CPU's. Try another --device, and report this")
    })
}
