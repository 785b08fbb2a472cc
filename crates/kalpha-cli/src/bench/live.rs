//! A scan that arrives in HDF5 parts at the pace of a fast detector, and the commands that follow it.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use kalpha::internal::write_data_exchange;
use kalpha::{ArrayFile, Simulation};
use serde_json::{Map, Value, json};

use super::command::{Run, unwritable};
use super::view::Viewer;
use super::{Measurement, Setup};
use crate::check::{Projections, compare};
use crate::failure::{Failure, Result};

const BYTES_A_SECOND: f64 = 2e9;
const VIEWS_A_PART: usize = 16;

/// The parts of a scan. They are written ahead under hidden names, and arrive by getting their own.
struct Parts {
    folder: PathBuf,
    count: usize,
    interval: Duration,
    /// A command is started this long before its scan, so that it has opened its device.
    head_start: Duration,
    /// The options that describe the scan.
    settings: Map<String, Value>,
}

impl Parts {
    fn write(setup: &Setup, run: &Run, simulation: &Simulation) -> Result<Self> {
        let [views, rows, columns] = simulation.geometry().projections_shape();
        simulation.write(run.scan()).map_err(unwritable)?;
        let dataset = |name: &str| format!("{}::/exchange/{name}", run.scan().display());
        let settings = [
            ("flats", dataset("data_white")),
            ("darks", dataset("data_dark")),
            ("angles", format!("0:180:{}", 180.0 / views as f64)),
        ];
        let parts = Self {
            folder: run.scan().with_file_name(""),
            count: views.div_ceil(VIEWS_A_PART),
            interval: Duration::from_secs_f64((2 * VIEWS_A_PART * rows * columns) as f64 / BYTES_A_SECOND),
            head_start: Duration::from_millis(setup.on_cpu_or_gpu(100, 1500)),
            settings: settings.into_iter().map(|(key, word)| (key.into(), word.into())).collect(),
        };
        let all_views = ArrayFile::open(dataset("data"))?;
        let frame = rows * columns;
        let unused = vec![0; frame];
        for part in 0..parts.count {
            let numbers = part * VIEWS_A_PART..views.min((part + 1) * VIEWS_A_PART);
            let mut counts = vec![0u16; numbers.len() * frame];
            all_views.read(numbers.clone(), &mut counts)?;
            let expose = |view: usize, out: &mut [u16]| out.copy_from_slice(&counts[view * frame..][..frame]);
            write_data_exchange(
                &parts.name(part, false),
                [rows, columns],
                &vec![0.0; numbers.len()],
                [&unused; 2],
                false,
                expose,
            )
            .map_err(unwritable)?;
        }
        Ok(parts)
    }

    fn name(&self, part: usize, has_arrived: bool) -> PathBuf {
        self.folder.join(format!("{}_{part:05}.h5", if has_arrived { "part" } else { "hidden" }))
    }

    fn input(&self) -> PathBuf {
        self.folder.join("part_*.h5::/exchange/data")
    }

    fn flags(&self) -> Vec<String> {
        let flags =
            self.settings.iter().map(|(key, word)| format!("--{key}={}", word.as_str().unwrap_or_default()));
        flags.chain(["--follow".into(), "--timeout=30".into()]).collect()
    }

    fn rename(&self, part: usize, arrives: bool) -> Result<()> {
        std::fs::rename(self.name(part, !arrives), self.name(part, arrives))
            .map_err(Failure::at(&self.folder))
    }

    /// Lets all parts arrive at their pace. It returns with the last.
    fn arrive(&self) -> Result<()> {
        let started = Instant::now() + self.head_start;
        (0..self.count).try_for_each(|part| {
            std::thread::sleep(
                (started + self.interval * part as u32).saturating_duration_since(Instant::now()),
            );
            self.rename(part, true)
        })
    }

    fn hide(&self) -> Result<()> {
        (0..self.count).try_for_each(|part| self.rename(part, false))
    }
}

/// The seconds from the last part to the summary of `recon --follow`, and that summary.
fn follow_once(setup: &Setup, run: &Run, parts: &Parts) -> Result<(f64, Value)> {
    let failed = |cause: std::io::Error| Failure::new(format!("the timed command failed: {cause}"));
    run.clear()?;
    let mut command = setup.subcommand("recon");
    command
        .arg(parts.input())
        .args(parts.flags())
        .arg("--output")
        .arg(run.output())
        .args(["--json", if setup.common.verbose { "--verbose" } else { "--quiet" }]);
    let mut process = command.stdout(Stdio::piped()).spawn().map_err(failed)?;
    parts.arrive()?;
    let arrived = Instant::now();
    let mut line = String::new();
    process
        .stdout
        .as_mut()
        .map_or(Ok(0), |output| BufReader::new(output).read_line(&mut line))
        .map_err(failed)?;
    let seconds = arrived.elapsed().as_secs_f64();
    let status = process.wait().map_err(failed)?;
    parts.hide()?;
    setup.console.check_interrupt()?;
    let summary = serde_json::from_str(&line).ok().filter(|_| status.success());
    Ok((seconds, summary.ok_or_else(|| failed(std::io::Error::other(line)))?))
}

/// The seconds from each vertical plane of `view --follow` to the next, while the parts arrive. A slice is fetched between them.
fn view_once(setup: &Setup, parts: &Parts) -> Result<Vec<f64>> {
    let mut viewer = Viewer::start(setup, &parts.input(), &parts.flags())?;
    let settings = Value::Object(parts.settings.clone());
    let mut look = || {
        let mut seconds = Vec::new();
        loop {
            let started = Instant::now();
            let arrival = viewer.ask(json!({ "request": "arrival" }), &settings)?["arrival"].take();
            let has_ended = arrival["has_ended"] == true;
            if arrival["has_pictures"] == true && (!has_ended || seconds.is_empty()) {
                for axis in [0, 1] {
                    viewer.ask(
                        json!({ "request": "look", "target": { "kind": "plane", "axis": axis } }),
                        &settings,
                    )?;
                }
                seconds.push(started.elapsed().as_secs_f64());
            }
            if has_ended {
                return Result::Ok(seconds);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let seconds = std::thread::scope(|scope| {
        let arriving = scope.spawn(|| parts.arrive());
        let seconds = look();
        arriving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(seconds)
    })?;
    parts.hide().map(|()| seconds)
}

/// The first measurement is of `recon --follow`, and the second of `view --follow`.
pub(super) fn run(setup: &Setup, simulation: &Simulation) -> Result<[Measurement; 2]> {
    let run = Run::new(setup, "", Vec::new())?;
    let parts = Parts::write(setup, &run, simulation)?;
    let row = simulation.geometry().projections_shape()[1] / 2;
    let (_, summary) = follow_once(setup, &run, &parts)?;
    let error = compare(simulation, row, &run.read_slice(&summary, row)?, Projections::Noisy)?;
    let of_recon =
        (0..setup.repeats).map(|_| Ok(follow_once(setup, &run, &parts)?.0)).collect::<Result<Vec<_>>>()?;
    // The first viewer fills the kernel cache.
    view_once(setup, &parts)?;
    let of_view = (0..setup.repeats).map(|_| view_once(setup, &parts)).collect::<Result<Vec<_>>>()?.concat();
    Ok([of_recon, of_view].map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        Measurement { seconds, error }
    }))
}
