//! The whole command, from the start of a process to its end.

use std::path::Path;
use std::process::Command;

use kalpha::Simulation;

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
    let (scan, slices) = (folder.path().join("scan.h5"), folder.path().join("slices"));
    simulation
        .write(&scan)
        .map_err(|error| Failure::new(format!("{error}. --scratch chooses the folder")))?;

    let [_, rows, columns] = simulation.geometry().projections_shape();
    let program = std::env::current_exe()
        .map_err(|cause| Failure::new(format!("cannot find this program: {cause}")))?;
    let mut command = Command::new(&program);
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
        let ended = command.output().map_err(Failure::at(&program))?;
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
    for row in checked_rows(rows) {
        error = error.max(check::compare(
            simulation,
            row,
            &check::read_slice(&slices, row)?,
            if extra == Extra::Corrections { check::Projections::Blurred } else { check::Projections::Noisy },
        )?);
    }
    let clear = || std::fs::remove_dir_all(&slices).map_err(Failure::at(&slices));
    Ok(Measurement { seconds: setup.time(clear, run)?, error })
}
