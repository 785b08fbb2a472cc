//! The two lengths of help. `--help` lists every flag, with the common ones first. `-h` lists only those, and fits a screen.

use clap::builder::Resettable;
use clap::{Arg, Command};

/// The long name of a flag or the value name of an argument, and its one line in `-h`.
type Brief = (&'static str, &'static str);

const SCAN: Brief = ("INPUT", "The scan: a file, a folder or a glob");
const ANGLES: Brief = ("angles", "The angles in degrees, such as 0:180");
const RINGS: Brief = ("rings", "Remove rings by vo, wavelet or mean");
const FORCE: Brief = ("force", "Replace a finished output");
const CONFIG: Brief = ("config", "Take the other options from a settings file");
const DATA: Brief = ("data", "counts, transmission or attenuation");
const TILT: Brief = ("tilt", "The tilt of the rotation axis");
const OUTPUT: Brief = ("output", "A folder of TIFFs, or .h5, .zarr and others");
const CENTER: Brief = ("center", "The detector column of the rotation axis");

/// The flags that most users of each command need, in the order in which they are shown. Other commands have few enough to show all.
const COMMON_FLAGS: &[(&str, &[Brief])] = &[
    (
        "recon",
        &[
            SCAN,
            OUTPUT,
            CENTER,
            ("rows", "The detector rows to reconstruct"),
            ANGLES,
            RINGS,
            ("method", "fourier, fbp, tv, sirt, sart, cgls or mlem"),
            ("bits", "Write integers of 8 or 16 bits"),
            ("report", "Write a web page about the result"),
            FORCE,
        ],
    ),
    (
        "view",
        &[
            ("INPUT", "A scan, a finished volume, or a folder of those"),
            ("port", "The port to listen on"),
            ("no-open", "Only print the address of the page"),
            ("follow", "Show the volume grow while the frames arrive"),
            CONFIG,
            ANGLES,
        ],
    ),
    (
        "watch",
        &[
            ("FOLDER", "The folder in which the scans appear"),
            ("output", "Where each volume goes, with {name} in it"),
            CONFIG,
            ("table", "Take options for each scan from a table"),
            ("settle", "How long a whole scan has not changed"),
        ],
    ),
    (
        "info",
        &[
            SCAN,
            ANGLES,
            ("flats", "Flat fields in place of the scan's own"),
            ("darks", "Dark fields in place of the scan's own"),
            DATA,
            ("entry", "The scan to take from a file with several"),
        ],
    ),
    (
        "center",
        &[
            SCAN,
            ("sweep", "Draw a slice at each of these centres"),
            ("output", "The folder for those slices"),
            ("row", "The detector row of those slices"),
            TILT,
            ANGLES,
        ],
    ),
    (
        "sweep",
        &[
            SCAN,
            ("vary", "An option of recon, and its values"),
            ("output", "The folder for the trials and their sheet"),
            ("rows", "The detector rows of each trial"),
            CENTER,
            FORCE,
        ],
    ),
    (
        "align",
        &[
            SCAN,
            ("output", "A .csv file for the shifts"),
            TILT,
            ("bin", "Match binned views, which is faster"),
            DATA,
            ANGLES,
        ],
    ),
    (
        "correct",
        &[
            SCAN,
            OUTPUT,
            ("rows", "The detector rows to write"),
            ("zingers", "Replace zingers and stuck pixels"),
            RINGS,
            ("delta-beta", "Retrieve the phase of a sample with this δ/β"),
            ("bin", "Average N x N pixels"),
            FORCE,
        ],
    ),
    (
        "stitch",
        &[
            ("VOLUME", "The volumes in their order along z"),
            OUTPUT,
            ("overlap", "About how many slices two volumes share"),
            FORCE,
        ],
    ),
    (
        "project",
        &[
            ("VOLUME", "The attenuation to project, as [z, y, x]"),
            OUTPUT,
            ANGLES,
            ("view-count", "How many views a range of angles has"),
            ("beam", "parallel, fan or cone"),
            FORCE,
        ],
    ),
    (
        "calc",
        &[
            ("LINE", "The code for one pixel, in single quotes"),
            ("INPUT", "The images that the line reads as in_0, in_1 and on"),
            ("output", "A folder of TIFFs, or .h5, .npy and others"),
            ("define", "Name a number that the line uses"),
            ("reduce", "mean, median, min, max, sum or std"),
            ("dtype", "The type to store, such as uint16"),
            ("frames", "Keep only these frames"),
            FORCE,
        ],
    ),
    (
        "fft",
        &[
            ("INPUT", "The array to transform"),
            ("output", "A .npy or .h5 file"),
            ("axes", "The axes to transform"),
            ("inverse", "Transform a spectrum back"),
            ("real", "Keep half of the spectrum of real values"),
            ("shift", "Put frequency zero in the middle"),
            ("power", "Write the squared magnitude"),
        ],
    ),
    (
        "diffract",
        &[
            ("geometry", "A CrystFEL geometry file"),
            ("pdb", "The unit cell, as a PDB, mmCIF or CrystFEL file"),
            ("intensities", "A CrystFEL reflection list, or an MTZ file"),
            ("from-atoms", "Compute the intensities from the atoms in --pdb"),
            ("random-orientation", "Turn each crystal at random"),
            ("number", "The number of patterns"),
            ("cells", "The number of unit cells along a, b and c"),
            ("output", "An HDF5 file, or the prefix of several"),
            ("stack", "Write all patterns to one file"),
            ("preview", "Draw the first pattern"),
        ],
    ),
    ("bench", &[("WORKLOAD", "The workloads to time"), ("repeats", "The number of timed runs")]),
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
    program.mut_args(|flag| flag.hide(true)).disable_help_subcommand(true).help_template(
        "{about}\n\n{usage-heading} {usage}\n\n{subcommands}\n\n`kalpha COMMAND -h` shows the common flags of a command, and --help shows all.",
    )
}

fn place_among(common: &[Brief], flag: &Arg) -> Option<usize> {
    let name = flag.get_long().or_else(|| Some(flag.get_value_names()?.first()?.as_str()))?;
    common.iter().position(|&(own, _)| own == name)
}

fn with_common_first(command: Command, common: &[Brief]) -> Command {
    command.mut_args(|flag| match place_among(common, &flag) {
        _ if flag.is_positional() => flag,
        Some(place) => flag.help_heading(Resettable::Reset).display_order(place),
        None if flag.get_help_heading().is_none() => flag.help_heading("More options"),
        None => flag,
    })
}

/// The command with only its `common` flags, a line for each, and its first example.
fn briefly(command: Command, common: &[Brief]) -> Command {
    let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let example =
        after.lines().find(|line| line.starts_with("  kalpha ")).map(|line| format!("Example:{line}\n"));
    let note = format!(
        "{}`kalpha {} --help` shows all flags in full.",
        example.unwrap_or_default(),
        command.get_name()
    );
    command.after_help(note).mut_args(|flag| match place_among(common, &flag) {
        Some(place) => {
            let takes_values = flag.get_action().takes_values();
            flag.help(common[place].1).hide_possible_values(takes_values).hide_default_value(takes_values)
        }
        None => flag.hide(true),
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_brief_help_fits_a_screen_and_has_each_common_flag() {
        let mut program = arranged(crate::Cli::command(), true).term_width(80);
        program.build();
        for command in program.get_subcommands().chain([&program]) {
            let help = command.clone().render_help().to_string();
            assert!(help.lines().count() <= 24, "{help}");
            let common = COMMON_FLAGS.iter().filter(|(name, _)| *name == command.get_name());
            assert!(common.flat_map(|(_, flags)| *flags).all(|(_, line)| help.contains(line)), "{help}");
        }
    }
}
