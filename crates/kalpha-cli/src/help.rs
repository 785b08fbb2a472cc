//! The two lengths of help. `--help` lists every flag, with the common ones first. `-h` lists only those, and fits a screen.

use clap::builder::Resettable;
use clap::{Arg, Command};

/// The flags that most users of each command need, in the order in which they are shown. Other commands have few enough to show all.
const COMMON_FLAGS: &[(&str, &[&str])] = &[
    ("recon", &["output", "center", "rows", "angles", "rings", "method", "bits", "report", "force"]),
    ("view", &["port", "no-open", "follow", "config", "angles"]),
    ("watch", &["output", "config", "table", "settle"]),
    ("info", &["angles", "flats", "darks", "data", "entry"]),
    ("center", &["sweep", "output", "row", "tilt", "angles"]),
    ("sweep", &["vary", "output", "rows", "center", "force"]),
    ("align", &["output", "tilt", "bin", "data", "angles"]),
    ("correct", &["output", "rows", "zingers", "rings", "delta-beta", "bin", "force"]),
    ("stitch", &["output", "overlap", "force"]),
    ("project", &["output", "angles", "view-count", "beam", "force"]),
    ("calc", &["output", "define", "reduce", "dtype", "frames", "force"]),
    ("fft", &["output", "axes", "inverse", "real", "shift", "power"]),
    (
        "diffract",
        &[
            "geometry",
            "pdb",
            "intensities",
            "from-atoms",
            "random-orientation",
            "number",
            "cells",
            "output",
            "stack",
            "preview",
        ],
    ),
    ("bench", &["repeats"]),
];

/// Arranges the help of `program` and of its subcommands, for `-h` if it `is_brief`.
pub fn arranged(program: Command, is_brief: bool) -> Command {
    let program = program.mut_subcommands(|command| {
        let common =
            COMMON_FLAGS.iter().find(|(name, _)| *name == command.get_name()).map(|(_, flags)| *flags);
        match common {
            Some(common) if is_brief => briefly(with_common_first(command, common), common),
            Some(common) => with_common_first(command, common),
            None => command,
        }
    });
    if !is_brief {
        return program;
    }
    let note = "`kalpha COMMAND -h` shows a command's common flags, and `kalpha COMMAND --help` shows all.";
    program.mut_args(|flag| flag.hide(true)).disable_help_subcommand(true).after_help(note)
}

fn place_among(common: &[&str], flag: &Arg) -> Option<usize> {
    common.iter().position(|&name| flag.get_long() == Some(name))
}

fn with_common_first(command: Command, common: &[&str]) -> Command {
    command.mut_args(|flag| match place_among(common, &flag) {
        Some(place) => flag.help_heading(Resettable::Reset).display_order(place),
        None if flag.get_help_heading().is_none() && !flag.is_positional() => {
            flag.help_heading("More options")
        }
        None => flag,
    })
}

/// The command with only its `common` flags, the start of each explanation, and its first example.
fn briefly(command: Command, common: &[&str]) -> Command {
    let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let example =
        after.lines().find(|line| line.starts_with("  kalpha ")).map(|line| format!("Example:{line}\n"));
    let note = format!(
        "{}`kalpha {} --help` shows all flags in full.",
        example.unwrap_or_default(),
        command.get_name()
    );
    command.after_help(note).mut_args(|flag| {
        if place_among(common, &flag).is_none() && !flag.is_positional() {
            return flag.hide(true);
        }
        let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
        let end =
            [". ", "; ", " [default"].iter().filter_map(|mark| help.find(mark)).min().unwrap_or(help.len());
        let hides_values = flag.is_positional() && flag.get_action().takes_values();
        flag.help(help[..end].to_owned()).hide_possible_values(hides_values)
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_brief_help_fits_a_screen_and_has_each_common_flag() {
        let mut program = arranged(crate::Cli::command(), true).term_width(100);
        program.build();
        for command in program.get_subcommands().chain([&program]) {
            let help = command.clone().render_help().to_string();
            assert!(help.lines().count() <= 30, "{help}");
            let common = COMMON_FLAGS.iter().filter(|(name, _)| *name == command.get_name());
            assert!(
                common.flat_map(|(_, flags)| *flags).all(|flag| help.contains(&format!("--{flag} "))),
                "{help}"
            );
        }
    }
}
