//! `kalpha bench`. Each workload's answer is checked before it is timed.

mod command;
mod kernels;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, ValueEnum, value_parser};
use kalpha::{Device, DeviceId, Method, Simulation};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};

#[derive(Args)]
pub struct Bench {
    /// [default: all]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<Workload>,
    /// The detector's width, and the side of a slice
    #[arg(long, value_name = "N", default_value_t = 2048, value_parser = value_parser!(u32).range(128..))]
    columns: u32,
    /// Views over 180 degrees, at least a third of the columns [default: as many as the columns]
    #[arg(long, value_name = "N")]
    views: Option<u32>,
    /// Slices [default: on a GPU 512 for the command and else 64, on the CPU 32 and 16]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    slices: Option<u32>,
    /// Timed runs, of which the median is shown
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    repeats: u32,
    /// Where the command's scan and slices go [default: /dev/shm, or else the temporary folder]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// All of `kalpha recon` in a new process, from 16-bit HDF5 to TIFF slices
    Command,
    /// The Fourier method with its filter, on arrays in the device's memory
    Fourier,
    /// Direct backprojection with its filter, likewise
    Fbp,
}

/// What the workloads share.
struct Setup<'a> {
    device: Device,
    console: &'a Console,
    repeats: u32,
    /// From before the device was opened: one OpenCL loader cuts its list of drivers short as it reads it.
    environment: Vec<(OsString, OsString)>,
}

struct Measurement {
    /// In rising order.
    seconds: Vec<f64>,
    /// From the right answer, in relative L2.
    error: f64,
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

/// The first, the last, and both of a pair in the middle.
fn checked_rows(rows: usize) -> [usize; 4] {
    [0, (rows / 2).saturating_sub(1), rows / 2, rows - 1]
}

impl Bench {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let (views, columns) = (self.views.unwrap_or(self.columns) as usize, self.columns as usize);
        if 3 * views < columns {
            return Err(Failure::usage(
                "--views must be at least a third of --columns, or the answer cannot be checked",
            ));
        }
        let workloads = if self.workloads.is_empty() { Workload::value_variants() } else { &self.workloads };
        let has_budget = common.memory.is_some() || common.device_memory.is_some();
        if (has_budget || self.scratch.is_some()) && !workloads.contains(&Workload::Command) {
            return Err(Failure::usage(
                "--memory, --device-memory and --scratch apply only to the workload `command`",
            ));
        }
        let environment = std::env::vars_os().collect();
        let setup = Setup { device: common.open_device()?, console, repeats: self.repeats, environment };
        console.warn(setup.device.warnings());
        console.print(format_args!("{views} views of {columns} columns on {:?}", setup.device));
        console.print(format_args!(
            "{:10}{:>8}{:>12}{:>20}{:>14}{:>9}",
            "workload", "slices", "median s", "range s", "ms a slice", "error"
        ));

        let mut results = Vec::new();
        for &workload in workloads {
            let usual = match (workload, setup.device.id()) {
                (Workload::Command, DeviceId::Cpu) => 32,
                (Workload::Command, _) => 512,
                (_, DeviceId::Cpu) => 16,
                _ => 64,
            };
            let slices = self.slices.unwrap_or(usual) as usize;
            let simulation = Simulation::new([views, slices, columns])?;
            let (name, Measurement { seconds, error }) = match workload {
                Workload::Command => {
                    ("command", command::measure(&setup, common, &simulation, self.scratch.as_deref())?)
                }
                Workload::Fourier => {
                    ("fourier", kernels::reconstruction(&setup, &simulation, Method::Fourier)?)
                }
                Workload::Fbp => ("fbp", kernels::reconstruction(&setup, &simulation, Method::Fbp)?),
            };
            let median = (seconds[(seconds.len() - 1) / 2] + seconds[seconds.len() / 2]) / 2.0;
            let (range, each) = (
                format!("{:.4} to {:.4}", seconds[0], seconds[seconds.len() - 1]),
                1e3 * median / slices as f64,
            );
            console.print(format_args!(
                "{name:10}{slices:>8}{median:>12.4}{range:>20}{each:>14.3}{error:>9.1e}"
            ));
            results.push(json!({
                "workload": name, "shape": [views, slices, columns], "seconds": median, "all_seconds": seconds,
                "ms_per_slice": each, "error": error,
            }));
        }
        let device = &setup.device;
        Ok(
            json!({ "device": device.id().to_string(), "device_name": device.name(), "results": results, "warnings": device.warnings() }),
        )
    }
}
