//! `kalpha diffract`, which takes the flags of CrystFEL's pattern_sim.

mod device;
mod inputs;
mod physics;
mod training;

use std::io::{BufReader, IsTerminal, stdin};
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::diffraction::{Cell, Orientations, PatternFiles, Reflections};
use serde_json::{Value, json};

use self::device::GpuFlags;
use self::inputs::InputFlags;
use self::physics::{BeamFlags, CrystalFlags, SamplingFlags};
use self::training::{ReadoutFlags, VariationFlags};
use crate::cluster::{ClusterFlags, Invocation};
use crate::common::Common;
use crate::console::Console;
use crate::failure::Result;

#[derive(Args)]
#[command(
    args_override_self = true,
    allow_negative_numbers = true,
    after_help = "Examples:
  kalpha diffract -g det.geom -p cell.pdb -i list.hkl -r --min-size 200 --max-size 500 --preview sim.png
  kalpha diffract -g det.geom -p model.cif --from-atoms -r --cells 40,40,80 --preview sim.png
  kalpha diffract -g det.geom -p cell.pdb -i list.hkl -r -n 10000 --cells 40,40,80 --water 2um --stack -o run.h5
  echo 1 0 0 0 | kalpha diffract -g det.geom -p cell.pdb --no-noise"
)]
pub struct Diffract {
    #[command(flatten)]
    inputs: InputFlags,
    /// The number of patterns. 0 goes on until the orientations end, or Ctrl-C
    #[arg(long, short, value_name = "N", default_value_t = 1)]
    number: usize,
    /// Turn each crystal at random [default: read `w x y z` from standard input for each]
    #[arg(long, short)]
    random_orientation: bool,
    /// Take the orientations from the first crystal of each chunk of a CrystFEL stream
    #[arg(long, value_name = "STREAM", conflicts_with = "random_orientation")]
    template: Option<PathBuf>,
    /// The seed of all random numbers. Pattern k depends only on the seed and on k [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Draw a random seed, and record it
    #[arg(long, conflicts_with = "seed")]
    really_random: bool,
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    crystal: CrystalFlags,
    #[command(flatten)]
    beam: BeamFlags,
    #[command(flatten)]
    variation: VariationFlags,
    #[command(flatten)]
    readout: ReadoutFlags,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    gpu: GpuFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct FileFlags {
    /// An HDF5 file, or for several patterns the prefix of PREFIX-1.h5 and on [default: sim.h5, or sim]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Write all patterns and their truth to one compressed file, with a .geom beside it
    #[arg(long, conflicts_with = "no_images")]
    stack: bool,
    /// Write the sum of all patterns too
    #[arg(long, value_name = "FILE")]
    powder: Option<PathBuf>,
    /// Write no single patterns
    #[arg(long)]
    no_images: bool,
    /// Write each pixel's scattering angle too
    #[arg(long)]
    two_theta: bool,
    /// Draw the first pattern, or the powder, on the assembled detector
    #[arg(long, value_name = "FILE.png")]
    preview: Option<PathBuf>,
    /// Replace finished outputs
    #[arg(long)]
    force: bool,
}

impl FileFlags {
    fn resolve(&self, number: usize) -> PatternFiles {
        let files = PatternFiles::default();
        let name = |usual: &str| self.output.clone().unwrap_or(usual.into());
        let files = match number {
            _ if self.no_images => files,
            _ if self.stack => files.stack(name("sim.h5")),
            1 => files.single(name("sim.h5")),
            _ => files.numbered(name("sim")),
        };
        let files = self.powder.iter().fold(files, PatternFiles::powder);
        self.preview.iter().fold(files, PatternFiles::preview).two_theta(self.two_theta).force(self.force)
    }
}

impl Diffract {
    pub fn run(self, invocation: Invocation, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let options = self.sampling.apply(self.beam.apply(self.crystal.options())?);
        let options = self.readout.apply(self.variation.apply(options));
        let options =
            if self.really_random { options.any_seed() } else { options.seed(self.seed.unwrap_or(0)) };
        self.inputs.check()?;
        let mut warnings = self.idle_flags();
        warnings.extend(self.warning_about_prefix());
        // The files are read while the device opens.
        let (device, inputs) = std::thread::scope(|scope| {
            let reading = std::thread::Builder::new().spawn_scoped(scope, || self.inputs.read());
            let device = if self.cluster.needs_no_gpu() {
                common.open(kalpha::DeviceId::Cpu)
            } else {
                self.gpu.open(common, &mut warnings)
            };
            (
                device,
                reading.ok().and_then(|reading| reading.join().ok()).unwrap_or_else(|| self.inputs.read()),
            )
        });
        let inputs = inputs?;
        let detector = &inputs.detector;
        let device = device?;
        show_cell(inputs.cell(), console);
        let mut simulator = inputs.simulator(&device, &options)?;
        if let Some(column) = simulator.reflections().and_then(Reflections::column) {
            console.say(format_args!("The intensities come from the column {column}"));
        }
        console.warn(&[&warnings, simulator.warnings()].concat());

        let orientations = self.orientations(console)?;
        let files = self.files.resolve(self.number).share(self.cluster.share());
        let count = Some(self.number).filter(|&number| number > 0);
        if let Some(shards) = self.cluster.shards() {
            return self.cluster.submit(
                invocation,
                None,
                &simulator.missing_shards(orientations, count, &files, shards)?,
                console,
            );
        } else if count.is_some() {
            console.stop_promptly();
        }
        let report =
            console.with_progress("patterns", |bar| simulator.write(orientations, count, &files, bar))?;
        console.warn(&report.warnings);
        warnings.extend(report.warnings);

        let seconds = started.elapsed().as_secs_f64();
        let stages = console.stages("", &report.stages);
        let names: Vec<_> = report.files.iter().map(|path| path.to_string_lossy()).collect();
        let simulated = report.patterns - report.kept_patterns;
        let panels = detector.panel_count();
        let setting = format!("{:.4} keV and {:.2} mm", detector.photon_energy(), 1e3 * detector.distance());
        let seed = report.seed;
        console.say(format_args!("Simulated {simulated} pattern(s) of {panels} panel(s) at {setting} in {seconds:.2} s on {device:?}, seed {seed}"));
        let written = self.what_was_written(&names.join(", "), report.patterns, report.is_finished);
        console.say(format_args!("Wrote {written}"));
        Ok(json!({
            "patterns": report.patterns,
            "files": names,
            "shape": detector.shape(),
            "panels": detector.panel_count(),
            "pixels": detector.pixel_count(),
            "bad_regions": detector.bad_region_count(),
            "photon_energy_eV": 1e3 * detector.photon_energy(),
            "distance_m": detector.distance(),
            "symmetry": simulator.reflections().map(Reflections::symmetry),
            "column": simulator.reflections().and_then(Reflections::column),
            "seed": report.seed,
            "kept_patterns": report.kept_patterns,
            "finished": report.is_finished,
            "device": device.id().to_string(),
            "device_name": device.name(),
            "warnings": warnings,
            "seconds": seconds,
            "stage_seconds": stages,
        }))
    }

    /// A warning if `-o` looks like one file's name, but is the prefix of numbered files.
    fn warning_about_prefix(&self) -> Option<String> {
        let is_numbered = self.number != 1 && !self.files.stack && !self.files.no_images;
        let prefix = self.files.output.as_ref().filter(|_| is_numbered)?.to_string_lossy();
        (prefix.ends_with(".h5") || prefix.ends_with('/')).then(|| {
            format!("-o is a prefix, so the files are {prefix}-1.h5 and on. --stack writes one file")
        })
    }

    /// The end of the closing line. `names` lists the files, with only the first and the last of any numbered ones.
    fn what_was_written(&self, names: &str, patterns: usize, is_finished: bool) -> String {
        match names {
            _ if !is_finished => {
                "this shard. When all have ended, run the command with --finish for --shard".into()
            }
            "" => "nothing".into(),
            _ if patterns > 2 && !self.files.stack && !self.files.no_images => {
                names.replacen(", ", " to ", 1)
            }
            _ => names.into(),
        }
    }

    fn orientations(&self, console: &Console) -> Result<Orientations> {
        if self.random_orientation {
            return Ok(Orientations::random());
        } else if let Some(stream) = &self.template {
            return Ok(Orientations::stream(stream)?);
        } else if stdin().is_terminal() {
            console.say("Type a quaternion, w x y z, for each pattern. Or end with Ctrl-D, and use -r for random ones");
        }
        Ok(Orientations::quaternions("standard input", BufReader::new(stdin())))
    }

    /// pattern_sim ran such lines, so they are warned of, and not refused.
    fn idle_flags(&self) -> Vec<String> {
        let is_random = self.random_orientation
            || !self.sampling.no_noise
            || self.crystal.is_random()
            || self.beam.is_random()
            || self.variation.is_random()
            || self.readout.is_random();
        let idle = [
            (
                self.inputs.symmetry.is_some() && self.inputs.intensities.is_none(),
                "--symmetry",
                "without --intensities",
            ),
            (self.files.output.is_some() && self.files.no_images, "--output", "with --no-images"),
            (
                self.files.no_images && self.files.powder.is_none() && self.files.preview.is_none(),
                "the run",
                "with --no-images, and neither --powder nor --preview",
            ),
            (
                (self.seed.is_some() || self.really_random) && !is_random,
                "the seed",
                "where nothing is random",
            ),
        ];
        let idle = idle.into_iter().chain(self.crystal.idle_flags()).chain(self.beam.idle_flags());
        idle.filter(|&(is_idle, ..)| is_idle)
            .map(|(_, flag, case)| format!("{flag} has no effect {case}"))
            .collect()
    }
}

/// Shows the unit cell, with `--verbose`.
fn show_cell(cell: &Cell, console: &Console) {
    let [a, b, c] = cell.lengths().map(|length| length * 1e10);
    let [alpha, beta, gamma] = cell.angles().map(f64::to_degrees);
    console.detail(format_args!(
        "cell of {a:.3}, {b:.3}, {c:.3} Å and {alpha:.2}, {beta:.2}, {gamma:.2} degrees"
    ));
}
