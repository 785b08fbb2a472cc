//! The `kalpha` command, as the binary and the Python package run it. Nothing here is stable.
//!
//! Each subcommand has a file, which turns its flags into calls of the library.

mod align;
mod batch;
mod bench;
mod calc;
mod center;
mod check;
mod cluster;
mod common;
mod completions;
mod console;
mod correct;
mod demo;
mod devices;
mod diffract;
mod ending;
mod failure;
mod fft;
mod flags;
mod help;
mod info;
mod patience;
mod project;
mod recon;
mod settings;
mod signals;
mod stitch;
mod sweep;
mod values;
mod view;
mod watch;

use std::ffi::OsString;
use std::io::Write;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::common::Common;
use crate::console::Console;
use crate::failure::Failure;

/// Fast X-ray tomography on CPU, CUDA and OpenCL: raw detector frames in, reconstructed volume out.
#[derive(Parser)]
#[command(name = "kalpha", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Reconstruct a scan into slices
    Recon(Box<recon::Recon>),
    /// Look at a scan or a volume in the browser, and tune it there
    View(Box<view::View>),
    /// Reconstruct each new scan of a folder once it is whole
    Watch(Box<watch::Watch>),
    /// Show what a scan holds, what was assumed, and what looks wrong
    Info(Box<info::Info>),
    /// Find the rotation axis, or draw trial slices
    #[command(alias = "centre")]
    Center(Box<center::FindCenter>),
    /// Compare slices at several values of one or two options
    Sweep(Box<sweep::SweepCommand>),
    /// Find how the views have moved
    Align(Box<align::Align>),
    /// Write the corrected views of a scan
    Correct(Box<correct::Correct>),
    /// Join volumes that overlap along z
    Stitch(Box<stitch::Stitch>),
    /// Compute the line integrals of a volume
    Project(Box<project::Project>),
    /// Run a line of per-pixel code on any number of image streams
    Calc(Box<calc::Calc>),
    /// Fourier transform an array, or each frame of a stack
    Fft(fft::Fft),
    /// Simulate the diffraction patterns of nanocrystals
    Diffract(Box<diffract::Diffract>),
    /// List the devices, and say why any cannot be used
    Devices,
    /// Simulate a scan, write it, reconstruct it and report on it
    Demo(demo::Demo),
    /// Time this machine on generated scans, and check the answers
    Bench(bench::Bench),
    /// Print a script that lets a shell complete commands and flags
    Completions(completions::Completions),
}

/// Gives the exit status. `launcher` are the words that start another process of this command.
pub fn run(launcher: Vec<OsString>, words: Vec<OsString>) -> u8 {
    let given = |word: &str| words.iter().any(|argument| argument == word);
    let program = help::arranged(with_choices_in_any_case(Cli::command()), given("-h"));
    let arguments = recon::config::expand(&program, words.clone());
    let arguments =
        arguments.map_err(|failure| clap::Error::raw(ErrorKind::InvalidValue, failure.message + "\n"));
    let matches = arguments.and_then(|arguments| program.clone().try_get_matches_from(arguments));
    let parsed = matches.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (Cli { command, common }, matches) = parsed.unwrap_or_else(|error| {
        if error.use_stderr() && given("--json") {
            console::print_error(error.render().to_string().trim_start_matches("error: ").trim_end());
        }
        if error.kind() == ErrorKind::MissingRequiredArgument && given("calc") && given("-v") {
            let _ = writeln!(
                std::io::stderr(),
                "note: -v is the flag --verbose. To negate the pixels, write '-(v)'"
            );
        }
        // The help and the version are results, on standard output.
        if !error.use_stderr() {
            std::process::exit(
                error.print().map_or_else(|cause| console::lost_output(&cause).into(), |()| 0),
            );
        }
        error.exit()
    });
    let console = Console::new(&common);
    let (name, given) = matches.subcommand().unwrap_or(("", &matches));
    let invocation = cluster::Invocation { launcher: &launcher, program: &program, name, given };
    if let Err(cause) = kalpha::internal::start_threads() {
        return console.finish(Err(Failure::new(cause.to_string())));
    }
    let outcome = match command {
        Command::Recon(recon) => recon.run(invocation, &common, &console).map_err(Failure::of_scan),
        Command::Watch(watch) => watch.run(&common, &console),
        Command::Info(info) => info.run(&common, &console).map_err(Failure::of_scan),
        Command::Center(center) => center.run(&common, &console).map_err(Failure::of_scan),
        Command::View(view) => view.run(invocation, &common, &console),
        Command::Sweep(sweep) => sweep.run(&common, &console).map_err(Failure::of_scan),
        Command::Align(align) => align.run(&common, &console).map_err(Failure::of_scan),
        Command::Correct(correct) => correct.run(&common, &console).map_err(Failure::of_scan),
        Command::Stitch(stitch) => stitch.run(&common, &console),
        Command::Project(project) => project.run(&common, &console),
        Command::Calc(calc) => calc.run(&common, &console),
        Command::Fft(fft) => fft.run(&common, &console),
        Command::Diffract(diffract) => diffract.run(invocation, &common, &console),
        Command::Devices => devices::run(&common, &console),
        Command::Demo(demo) => demo.run(&common, &console),
        Command::Bench(bench) => bench.run(&launcher, &common, &console),
        Command::Completions(completions) => Ok(completions.run(program.clone(), &console)),
    };
    console.finish(outcome)
}

/// Lets every flag that takes one of some words take it in any letter case.
fn with_choices_in_any_case(command: clap::Command) -> clap::Command {
    let in_any_case = |flag: clap::Arg| {
        let takes_values = flag.get_action().takes_values();
        flag.ignore_case(takes_values)
    };
    command.mut_args(in_any_case).mut_subcommands(with_choices_in_any_case)
}
