//! Many scans in one command, as `recon` and `watch` take them.
//!
//! ```text
//! the `scans` > an item for each entry, with the settings of the `table` > the `names` of its outputs > its line in the `index`
//! ```

mod index;
pub mod names;
mod page;
mod scans;
mod table;

use std::fmt;
use std::path::{Path, PathBuf};

use clap::Args;
use kalpha::internal::parameters::{self, Group};
use kalpha::internal::{Stamp, entries_of};

pub use self::index::{Index, Record, State, milliseconds_now};
pub use self::scans::{check_outputs, expanded, is_stack, scans, shared_output};
pub use self::table::Table;
use crate::failure::{Failure, Result};
use crate::flags::{Flags, Takes};
use crate::recon::config::ConfigFlags;
use crate::settings::Settings;

/// The value of `--entry` that stands for every scan of a file.
const ALL_ENTRIES: &str = "all";

/// The flags that say what is made of each scan.
#[derive(Args)]
pub struct BatchFlags {
    /// Where the volume goes: a folder of TIFF slices (no extension), or a .h5, .nx, .npy, .tif, .mrc, .nrrd, .raw, .vgi or .zarr file. {name} becomes the name of each scan, {parent} that of its folder, {entry} that of its entry, and {time} the number of each volume of a time series
    #[arg(long, short, value_name = "PATH")]
    pub output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    config: ConfigFlags,
    /// Take options for each scan from a table, whose columns are `scan` and any flags. They override those given here
    #[arg(long, value_name = "FILE.csv")]
    table: Option<PathBuf>,
    /// The web page that lists the scans of a batch [default: index.html in the folder of the outputs]
    #[arg(long, value_name = "FILE.html")]
    index: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Takes for BatchFlags {
    const GROUPS: &[Group] = Group::ALL;
}

/// One scan of a batch, with all of its settings.
#[derive(Clone)]
pub struct Item {
    pub inputs: Vec<PathBuf>,
    pub settings: Settings,
}

impl Item {
    pub fn entry(&self) -> Option<String> {
        self.settings.word("entry").map(|entry| entry.to_string_lossy().into_owned())
    }

    /// The name of its HTML report, if it has one.
    pub fn report(&self) -> Option<PathBuf> {
        self.settings.word("report").map(|pattern| names::filled(pattern.as_ref(), self))
    }
}

impl fmt::Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.inputs[0].display())?;
        self.entry().map_or(Ok(()), |entry| write!(out, " ({entry})"))
    }
}

impl BatchFlags {
    /// Whether the output's name depends on the scan.
    pub fn is_batch(&self) -> bool {
        names::has_placeholder(&self.output)
    }

    /// The settings of the command itself.
    pub fn settings(&self) -> &Settings {
        self.flags.settings()
    }

    pub fn takes_all_entries(&self) -> bool {
        self.settings().word("entry").is_some_and(|entry| entry.eq_ignore_ascii_case(ALL_ENTRIES))
    }

    /// The state of the table's file.
    pub fn table_stamp(&self) -> Option<Stamp> {
        Stamp::at(self.table.as_deref()?)
    }

    pub fn read_table(&self) -> Result<Option<Table>> {
        self.table.as_deref().map(Table::read).transpose()
    }

    /// The items of the scan in these files: one for each of its entries that is asked for.
    pub fn items_of(&self, inputs: &[PathBuf], table: Option<&Table>) -> Result<Vec<Item>> {
        let entries = match self.settings().word("entry") {
            Some(_) if self.takes_all_entries() => entries_of(&inputs[0]),
            Some(entry) => vec![entry.to_string_lossy().into_owned()],
            None => table.map(|table| table.entries_for(inputs)).unwrap_or_default(),
        };
        let item = |entry: Option<&str>| {
            let mut settings = self.settings().clone();
            settings.replace(parameters::find("entry").expect("--entry is an option"), entry.map(Into::into));
            table.map_or(Ok(()), |table| table.apply(inputs, entry, &mut settings))?;
            Ok(Item { inputs: inputs.to_vec(), settings })
        };
        if entries.is_empty() {
            Ok(vec![item(None)?])
        } else {
            entries.iter().map(|entry| item(Some(entry))).collect()
        }
    }

    /// The index of a batch. A command that is no batch has one only if it names one.
    pub fn index(&self) -> Result<Option<Index>> {
        let usual = || self.is_batch().then(|| Index::usual_in(names::fixed_folder(&self.output)));
        let named = |page: &Path| match names::has_placeholder(page) {
            true => Err(Failure::usage(
                "--index is one page for all scans. Leave out {name}, {parent} and {entry}",
            )),
            false => Index::at(page),
        };
        Ok(self.index.as_deref().map(named).transpose()?.or_else(usual))
    }
}
