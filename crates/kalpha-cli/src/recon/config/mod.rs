//! Settings files. Their keys are the flags of `recon`, and they are read by turning them back into flags.

mod loading;
mod saving;

use std::path::Path;

use clap::{Arg, Command};

pub use self::loading::expand;
pub use self::saving::Saved;

const VERSION_KEY: &str = "kalpha-config";
const VERSION: i64 = 1;
/// They say how a command behaves, and not what it makes.
const NOT_SETTINGS: [&str; 12] = [
    "shard",
    "finish",
    "slurm",
    "sbatch",
    "config",
    "save-config",
    "unset",
    "force",
    "json",
    "quiet",
    "verbose",
    "help",
];
/// Their values are files, unless they are one of the words.
const FILES: [&str; 13] = [
    "input",
    "output",
    "report",
    "scratch",
    "flats",
    "darks",
    "keys",
    "monitor",
    "dead-pixels",
    "angles",
    "vectors",
    "mask",
    "ray-mask",
];
const WORDS: [(&str, &str); 3] = [("monitor", "auto"), ("mask", "disc"), ("mask", "disk")];

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn key(flag: &Arg) -> &str {
    flag.get_long().unwrap_or("input")
}

fn settings(recon: &Command) -> impl Iterator<Item = &Arg> {
    recon.get_arguments().filter(|flag| !NOT_SETTINGS.contains(&key(flag)))
}

fn is_file(key: &str, text: &str) -> bool {
    let is_sweep = key == "angles"
        && !matches!(crate::values::Angles::parse(text.into()), Ok(crate::values::Angles::File(_)));
    FILES.contains(&key) && !WORDS.contains(&(key, &text.to_lowercase())) && !is_sweep && !text.is_empty()
}
