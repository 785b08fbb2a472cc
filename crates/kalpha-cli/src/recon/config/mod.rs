//! Settings files. Their keys are the flags of `recon`, and they are read by turning them back into flags.

mod loading;
mod saving;

use std::path::{Path, PathBuf};

use clap::{Arg, Args, Command};
use kalpha::ReconOptions;
use kalpha::internal::parameters;

pub use self::loading::{expand, word_in};
pub use self::saving::Saved;

const VERSION_KEY: &str = "kalpha-config";
const VERSION: i64 = 1;
/// The flags that say how the command behaves, and not what it makes.
const NOT_SETTINGS: [&str; 18] = [
    "table",
    "index",
    "stitch",
    "follow",
    "settle",
    "timeout",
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

/// The flags that name a settings file. [`expand`] acts on them before the command line is parsed.
#[derive(Args)]
pub struct ConfigFlags {
    /// Take the options that are not given here from a settings file
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// Leave out a key of the settings file
    #[arg(long, value_name = "KEY", requires = "config")]
    unset: Vec<String>,
}

impl ConfigFlags {
    /// The `options` of a command that has no `--post`. A settings file may define names that only its own `post` uses.
    pub fn without_post(&self, options: ReconOptions) -> ReconOptions {
        if self.config.is_some() { options.for_fewer_lines() } else { options }
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn key(flag: &Arg) -> &str {
    flag.get_long().unwrap_or("input")
}

fn settings(recon: &Command) -> impl Iterator<Item = &Arg> {
    recon.get_arguments().filter(|flag| !NOT_SETTINGS.contains(&key(flag)))
}

/// Whether a key's value is the name of a file or folder.
fn is_file(key: &str, text: &str) -> bool {
    let names_file = parameters::find(key).is_some_and(|parameter| parameter.syntax.names_file(text));
    !text.is_empty() && (names_file || ["input", "output"].contains(&key))
}
