//! `kalpha bench`. Each workload's answer is checked before it is timed.

mod calc;
mod command;
mod cone;
mod diffract;
mod fft;
mod inputs;
mod kernels;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Args, ValueEnum, value_parser};
use kalpha::{Device, DeviceKind, Method, ProjectorKind, Simulation};
use serde_json::{Value, json};

use self::command::Extra;
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};

#[derive(Args)]
pub struct Bench {
    /// The workloads to time [default: all]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<Workload>,
    /// The detector's width, and the side of a slice [default: 2048]
    #[arg(long = "detector-columns", value_name = "N", value_parser = value_parser!(u32).range(128..))]
    columns: Option<u32>,
    /// The number of views over 180 degrees, at least a third of the columns [default: as many as the columns]
    #[arg(long = "view-count", value_name = "N")]
    views: Option<u32>,
    /// The number of slices [default: on a GPU 512 for the command and else 64, on the CPU 32 and 16]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    slices: Option<u32>,
    /// The number of timed runs, of which the median is shown
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    repeats: u32,
    /// Where the files of `command` and `diffract` go [default: /dev/shm, or else the temporary folder]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// All of `kalpha recon` in a new process, from 16-bit HDF5 to TIFF slices
    Command,
    /// As `command`, with the search for the centre
    CommandAuto,
    /// As `command`, from frames with bitshuffle and LZ4
    CommandCompressed,
    /// As `command`, with zingers, Vo's ring removal and phase retrieval
    CommandCorrected,
    /// The Fourier method with its filter, on arrays in the device's memory
    Fourier,
    /// Direct backprojection with its filter, on arrays in the device's memory
    Fbp,
    /// One iteration of CGLS with the direct projector
    Cgls,
    /// One iteration of CGLS with the Fourier projector
    CglsFourier,
    /// FDK, and a projection with its transpose, in a cone: 1024 views of 1024 x 1024 on a GPU, and 128 of each on the CPU
    Cone,
    /// Complex transforms of fixed shapes: twelve on a GPU, and one on the CPU
    Fft,
    /// Flat field and logarithm as a one-liner, on frames of 2048 x 2048: 64 on a GPU, and 16 on the CPU
    Calc,
    /// Noisy patterns of a 500 nm crystal on 1440 x 1440 pixels, to the host and to files
    Diffract,
}

impl Workload {
    fn is_command(&self) -> bool {
        matches!(self, Self::Command | Self::CommandAuto | Self::CommandCompressed | Self::CommandCorrected)
    }
}

/// What the workloads share.
struct Setup<'a> {
    device: Device,
    console: &'a Console,
    repeats: u32,
    launcher: &'a [OsString],
    /// The environment from before the device was opened, since one OpenCL loader cuts its list of drivers short as it reads it.
    environment: Vec<(OsString, OsString)>,
}

struct Measurement {
    /// The time of each run, in rising order.
    seconds: Vec<f64>,
    /// The distance from the right answer, in relative L2.
    error: f64,
}

impl Measurement {
    fn median(&self) -> f64 {
        (self.seconds[(self.seconds.len() - 1) / 2] + self.seconds[self.seconds.len() / 2]) / 2.0
    }

    fn to_json(&self, workload: &str, shape: &[usize]) -> Value {
        json!({ "workload": workload, "shape": shape, "seconds": self.median(), "all_seconds": self.seconds, "error": self.error })
    }
}

impl Setup<'_> {
    /// `prepare` runs before each repeat, and is not timed.
    fn time(
        &self,
        mut prepare: impl FnMut() -> Result<()>,
        mut run: impl FnMut() -> Result<()>,
    ) -> Result<Vec<f64>> {
        let mut seconds = Vec::new();
        for _ in 0..self.repeats {
            self.console.check_interrupt()?;
            prepare()?;
            let started = Instant::now();
            run()?;
            seconds.push(started.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        Ok(seconds)
    }
}

fn scratch_folder(scratch: Option<&Path>) -> Result<tempfile::TempDir> {
    let temporary = std::env::temp_dir();
    let scratch = scratch.or(Some(Path::new("/dev/shm")).filter(|disk| disk.is_dir())).unwrap_or(&temporary);
    tempfile::Builder::new().prefix("kalpha-bench").tempdir_in(scratch).map_err(Failure::at(scratch))
}

/// The slices to check: the first, the last, and both of a pair in the middle.
fn checked_rows(rows: usize) -> [usize; 4] {
    [0, (rows / 2).saturating_sub(1), rows / 2, rows - 1]
}

impl Bench {
    pub fn run(self, launcher: &[OsString], common: &Common, console: &Console) -> Result<Value> {
        let chosen = |workload| self.workloads.is_empty() || self.workloads.contains(&workload);
        let scans: Vec<_> = [
            Workload::Command,
            Workload::CommandAuto,
            Workload::CommandCompressed,
            Workload::CommandCorrected,
            Workload::Fourier,
            Workload::Fbp,
            Workload::Cgls,
            Workload::CglsFourier,
        ]
        .into_iter()
        .filter(|&w| chosen(w))
        .collect();
        if scans.is_empty()
            && !chosen(Workload::Cone)
            && [self.columns, self.views, self.slices].iter().any(Option::is_some)
        {
            return Err(Failure::usage(
                "--detector-columns, --view-count and --slices do not apply to the workloads `fft`, `calc` and `diffract`",
            ));
        }
        if scans.is_empty()
            && !chosen(Workload::Diffract)
            && !chosen(Workload::Cone)
            && (common.memory.is_some() || common.device_memory.is_some())
        {
            return Err(Failure::usage(
                "--memory and --device-memory do not apply to the workloads `fft` and `calc`",
            ));
        }
        if self.scratch.is_some() && !scans.iter().any(Workload::is_command) && !chosen(Workload::Diffract) {
            return Err(Failure::usage("--scratch applies only to the workloads `command` and `diffract`"));
        }
        let environment = std::env::vars_os().collect();
        let setup =
            Setup { device: common.open_device()?, console, repeats: self.repeats, environment, launcher };
        let device = &setup.device;
        console.warn(device.warnings());
        console.print(format_args!("{device:?}"));
        let mut results = if scans.is_empty() { Vec::new() } else { self.run_scans(&setup, common, &scans)? };
        if chosen(Workload::Cone) {
            results.extend(cone::run(&setup, [self.views, self.slices, self.columns])?);
        }
        if chosen(Workload::Fft) {
            results.extend(fft::run(&setup)?);
        }
        if chosen(Workload::Calc) {
            results.push(calc::run(&setup)?);
        }
        if chosen(Workload::Diffract) {
            results.extend(diffract::run(&setup, self.scratch.as_deref())?);
        }
        Ok(
            json!({ "device": device.id().to_string(), "device_name": device.name(), "results": results, "warnings": device.warnings() }),
        )
    }

    fn run_scans(&self, setup: &Setup, common: &Common, workloads: &[Workload]) -> Result<Vec<Value>> {
        let columns = self.columns.unwrap_or(2048) as usize;
        let views = self.views.map_or(columns, |views| views as usize);
        if 3 * views < columns {
            return Err(Failure::usage(
                "--view-count must be at least a third of --detector-columns, or the answer cannot be checked",
            ));
        }
        let title = format!("{views} views of {columns} columns");
        setup.console.print(format_args!(
            "\n{title:32}{:>12}{:>9}{:>9}{:>12}",
            "median ms", "slices", "error", "ms a slice"
        ));
        let is_gpu = setup.device.properties().kind == DeviceKind::Gpu;
        let whole = |simulation: &Simulation, extra| {
            command::measure(setup, common, simulation, self.scratch.as_deref(), extra)
        };
        let measure = |&workload: &Workload| {
            let usual = if workload.is_command() { [32, 512] } else { [16, 64] }[usize::from(is_gpu)];
            let slices = self.slices.unwrap_or(usual) as usize;
            let simulation = Simulation::new([views, slices, columns])?;
            let (name, measurement) = match workload {
                Workload::Command => ("command", whole(&simulation, Extra::Nothing)?),
                Workload::CommandAuto => ("command-auto", whole(&simulation, Extra::Center)?),
                Workload::CommandCompressed => {
                    ("command-compressed", whole(&simulation.compressed(true), Extra::Nothing)?)
                }
                Workload::CommandCorrected => {
                    ("command-corrected", whole(&simulation.flawed(true), Extra::Corrections)?)
                }
                Workload::Fbp => ("fbp", kernels::reconstruction(setup, &simulation, Method::Fbp)?),
                Workload::Cgls => ("cgls", kernels::iterations(setup, &simulation, ProjectorKind::Direct)?),
                Workload::CglsFourier => {
                    ("cgls-fourier", kernels::iterations(setup, &simulation, ProjectorKind::Fourier)?)
                }
                _ => ("fourier", kernels::reconstruction(setup, &simulation, Method::Fourier)?),
            };
            let ms = 1e3 * measurement.median();
            let error = measurement.error;
            setup.console.print(format_args!(
                "{name:32}{ms:>12.1}{slices:>9}{error:>9.1e}{:>12.3}",
                ms / slices as f64
            ));
            let mut result = measurement.to_json(name, &[views, slices, columns]);
            result["ms_per_slice"] = (ms / slices as f64).into();
            Ok(result)
        };
        workloads.iter().map(measure).collect()
    }
}
