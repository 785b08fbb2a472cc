//! `kalpha bench`. Each workload's answer is checked before it is timed.

mod align;
mod ball;
mod calc;
mod command;
mod cone;
mod diffract;
mod fft;
mod helix;
mod inputs;
mod kernels;
mod live;
mod series;
mod view;
mod workloads;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::{Args, ValueEnum, value_parser};
use kalpha::{Device, DeviceKind, Simulation};
use serde_json::{Value, json};

use self::ball::BallScan;
use self::workloads::{Kind, OfPhantom, Workload};
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};

#[derive(Args)]
pub struct Bench {
    /// The workloads to time [default: all]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<Workload>,
    /// The detector's width, and the side of a slice [default: 2048, unless a workload says otherwise]
    #[arg(long = "detector-columns", value_name = "N", value_parser = value_parser!(u32).range(128..))]
    columns: Option<u32>,
    /// The number of views, at least a third of the columns [default: as many as the columns, unless a workload says otherwise]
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

/// What the workloads share.
struct Setup<'a> {
    device: Device,
    common: &'a Common,
    console: &'a Console,
    scratch: Option<&'a Path>,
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
    /// A subcommand for a new process, with this one's device and budgets.
    fn subcommand(&self, name: &str) -> Command {
        let Self { launcher, environment, device, common, .. } = self;
        let mut command = Command::new(&launcher[0]);
        command.args(&launcher[1..]).envs(environment.iter().cloned());
        command.arg(name).arg(format!("--device={}", device.id()));
        command.args(common.threads.map(|threads| format!("--threads={threads}")));
        command.args(common.memory.map(|bytes| format!("--memory={bytes}B")));
        command.args(common.device_memory.map(|bytes| format!("--device-memory={bytes}B")));
        command
    }

    /// One of two defaults, by the kind of device.
    fn on_cpu_or_gpu<T>(&self, on_cpu: T, on_gpu: T) -> T {
        if self.device.properties().kind == DeviceKind::Gpu { on_gpu } else { on_cpu }
    }

    /// Prints the row of a scan with this `shape` in the table, and gives it as JSON.
    fn show(
        &self,
        name: &str,
        shape @ [views, rows, columns]: [usize; 3],
        measurement: &Measurement,
    ) -> Value {
        let ms = 1e3 * measurement.median();
        let ms_per_slice = ms / rows as f64;
        let scan = format!("{views} x {rows} x {columns}");
        let error = measurement.error;
        self.console.print(format_args!("{name:24}{scan:>24}{ms:>12.1}{error:>9.1e}{ms_per_slice:>12.3}"));
        let mut result = measurement.to_json(name, &shape);
        result["ms_per_slice"] = ms_per_slice.into();
        result
    }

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
        let is_chosen = |workload: &Workload| self.workloads.is_empty() || self.workloads.contains(workload);
        let workloads: Vec<_> = Workload::value_variants().iter().copied().filter(is_chosen).collect();
        self.check_flags(&workloads, common)?;
        let environment = std::env::vars_os().collect();
        let setup = Setup {
            device: common.open_device()?,
            common,
            console,
            scratch: self.scratch.as_deref(),
            repeats: self.repeats,
            environment,
            launcher,
        };
        let device = &setup.device;
        console.warn(device.warnings());
        console.print(format_args!("{device:?}"));
        if workloads.iter().any(|workload| workload.kind().has_scan()) {
            let scan = "views x rows x columns";
            console.print(format_args!("\n{scan:>48}{:>12}{:>9}{:>12}", "median ms", "error", "ms a slice"));
        }
        let mut results = Vec::new();
        for workload in workloads {
            results.extend(self.measure(&setup, workload)?);
        }
        Ok(
            json!({ "device": device.id().to_string(), "device_name": device.name(), "results": results, "warnings": device.warnings() }),
        )
    }

    /// Refuses a flag that none of the `workloads` has a use for.
    fn check_flags(&self, workloads: &[Workload], common: &Common) -> Result<()> {
        let none = |applies: fn(Kind) -> bool| !workloads.iter().any(|workload| applies(workload.kind()));
        if none(Kind::has_scan) && self.columns.or(self.views).or(self.slices).is_some() {
            return Err(Failure::usage(
                "--detector-columns, --view-count and --slices do not apply to the workloads `fft`, `calc` and `diffract`",
            ));
        }
        if none(Kind::has_budgets) && common.memory.or(common.device_memory).is_some() {
            return Err(Failure::usage(
                "--memory and --device-memory do not apply to the workloads `fft` and `calc`",
            ));
        }
        if none(Kind::writes_files) && self.scratch.is_some() {
            return Err(Failure::usage(
                "--scratch applies only to the workloads that write files, such as `command` and `diffract`",
            ));
        }
        Ok(())
    }

    fn measure(&self, setup: &Setup, workload: Workload) -> Result<Vec<Value>> {
        let name = workload.name();
        match workload.kind() {
            Kind::Phantom(kind) => Ok(vec![self.of_phantom(setup, &name, kind)?]),
            Kind::BallKernels(path) => {
                let shape = self.shape_like(setup.on_cpu_or_gpu([256; 3], [1024; 3]));
                cone::run(setup, &name, &BallScan { path, shape })
            }
            Kind::BallCommand(path) => {
                let is_lamino = path == ball::Path::Lamino;
                let usual = if is_lamino {
                    setup.on_cpu_or_gpu([384, 128, 256], [1536, 1024, 2048])
                } else {
                    setup.on_cpu_or_gpu([256; 3], [1600, 2000, 2000])
                };
                let flags: &[&str] = if is_lamino { &[] } else { &["--bits=16"] };
                let scan = BallScan { path, shape: self.shape_like(usual) };
                Ok(vec![setup.show(&name, scan.shape, &command::of_ball(setup, &scan, flags)?)])
            }
            Kind::Helix => {
                let shape = self.shape_like(setup.on_cpu_or_gpu([256; 3], [1024; 3]));
                Ok(vec![setup.show(&name, shape, &helix::run(setup, shape)?)])
            }
            Kind::Align => {
                let shape = self.shape_like(setup.on_cpu_or_gpu([192, 32, 256], [768, 128, 1024]));
                Ok(vec![setup.show(&name, shape, &align::run(setup, shape)?)])
            }
            Kind::View => {
                let shape = self.shape_like([2048, 16, 2048]);
                let [first, new_center] = view::run(setup, &Simulation::new(shape)?)?;
                let of_one_slice = [shape[0], 1, shape[2]];
                Ok(vec![
                    setup.show("view-first", of_one_slice, &first),
                    setup.show(&name, of_one_slice, &new_center),
                ])
            }
            Kind::Follow => {
                let shape = self.shape_like([2048, setup.on_cpu_or_gpu(32, 512), 2048]);
                let [of_recon, of_view] = live::run(setup, &Simulation::new(shape)?)?;
                Ok(vec![setup.show(&name, shape, &of_recon), setup.show("follow-view", shape, &of_view)])
            }
            Kind::Series => {
                let shape @ [views, rows, columns] =
                    self.shape_like(setup.on_cpu_or_gpu([256, 16, 256], [1024, 16, 1024]));
                let [of_series, of_one_scan] = series::run(setup, shape)?;
                let of_all = [views, series::WINDOWS * rows, columns];
                Ok(vec![
                    setup.show(&name, of_all, &of_series),
                    setup.show("series-as-one-scan", of_all, &of_one_scan),
                ])
            }
            Kind::Fft => fft::run(setup),
            Kind::Calc => Ok(vec![calc::run(setup)?]),
            Kind::Diffract => diffract::run(setup, setup.scratch),
        }
    }

    /// The views, rows and columns that were asked for. Those that were not keep their `usual` proportion to the columns.
    fn shape_like(&self, usual: [usize; 3]) -> [usize; 3] {
        let columns = self.columns.map_or(usual[2], |columns| columns as usize);
        let side =
            |given: Option<u32>, own: usize| given.map_or(own * columns / usual[2], |given| given as usize);
        [side(self.views, usual[0]), side(self.slices, usual[1]), columns]
    }

    fn of_phantom(&self, setup: &Setup, name: &str, kind: OfPhantom) -> Result<Value> {
        let usual = match kind {
            OfPhantom::Command(_) => [2048, setup.on_cpu_or_gpu(32, 512), 2048],
            OfPhantom::LowDose => [768, setup.on_cpu_or_gpu(16, 64), 1024],
            OfPhantom::Direct(_) | OfPhantom::Cgls(_) => [2048, setup.on_cpu_or_gpu(16, 64), 2048],
        };
        let [views, _, columns] = self.shape_like(usual);
        if 3 * views < columns {
            return Err(Failure::usage(
                "--view-count must be at least a third of --detector-columns, or the answer cannot be checked",
            ));
        }
        let shape = [views, self.slices.map_or(usual[1], |slices| slices as usize), columns];
        let simulation = Simulation::new(shape)?;
        let measurement = match kind {
            OfPhantom::Command(variant) => command::in_parallel_beam(setup, simulation, variant),
            OfPhantom::Direct(method) => kernels::reconstruction(setup, &simulation, method),
            OfPhantom::Cgls(projector) => kernels::iterations(setup, &simulation, projector),
            OfPhantom::LowDose => kernels::low_dose(setup, &simulation),
        };
        Ok(setup.show(name, shape, &measurement?))
    }
}
