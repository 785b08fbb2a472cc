//! The scans of an HDF5 file, and the choice among them.

use std::path::Path;

use super::bliss::{self, Sequence};
use super::{Notes, Place, Places, exchange, fxi, nexus};
use crate::hdf5::Reader;
use crate::{Error, InputFile, Result};

/// The scans of a file, by their layout.
struct Entries {
    of_exchange: Vec<String>,
    of_nexus: Vec<String>,
    of_bliss: Vec<Sequence>,
}

impl Entries {
    fn of(file: &Reader) -> Self {
        Self {
            of_exchange: exchange::entries(file),
            of_nexus: nexus::entries(file),
            of_bliss: bliss::sequences(file),
        }
    }

    fn names(&self) -> Vec<&str> {
        let of_bliss = self.of_bliss.iter().map(|sequence| &sequence.name);
        self.of_exchange.iter().chain(&self.of_nexus).chain(of_bliss).map(String::as_str).collect()
    }
}

/// The name by which `--entry` chooses each scan of an HDF5 file. Any other input has none.
pub fn entries_of(input: &Path) -> Vec<String> {
    let Ok(file) = Reader::open(&InputFile::growing_if(true, input)) else { return Vec::new() };
    Entries::of(&file).names().into_iter().map(|name| name.trim_start_matches('/').to_owned()).collect()
}

/// The places of the scan `entry` in an HDF5 file, or else of the file's only or usual scan.
pub(super) fn in_hdf5(file: &Reader, entry: Option<&str>, notes: &mut Notes) -> Result<Places> {
    let entries = Entries::of(file);
    let all = entries.names();
    let refuse = |problem: String| {
        Err(Error::input(file.path(), format_args!("{problem}. Choose one with --entry: {}", all.join(", "))))
    };
    let chosen = match (entry.map(|entry| format!("/{}", entry.trim_matches('/'))), &all[..]) {
        (None, []) if fxi::is_scan(file) => return Ok(fxi::places(file, notes)),
        (None, []) => return Ok(Places::new("an array", Place::Named(file.path().to_owned()))),
        (Some(entry), []) => {
            return Err(Error::input(file.path(), format_args!("has no scan {entry}. {}", file.listing())));
        }
        (None, [only]) => *only,
        (None, ["/exchange", others @ ..]) => {
            notes
                .assumed
                .push(format!("the scan is /exchange. --entry chooses another: {}", others.join(", ")));
            all[0]
        }
        (None, _) => return refuse(format!("has {} scans", all.len())),
        (Some(entry), _) => {
            let within: Vec<_> = all.iter().filter(|own| own.starts_with(&format!("{entry}/"))).collect();
            match (all.iter().find(|own| **own == entry), &within[..]) {
                (Some(own), _) | (None, &[own]) => *own,
                _ => return refuse(format!("has no scan {entry}")),
            }
        }
    };
    if let Some(sequence) = entries.of_bliss.iter().find(|sequence| sequence.name == chosen) {
        sequence.places(file, notes)
    } else if entries.of_exchange.iter().any(|own| own == chosen) {
        exchange::places(file, chosen, notes)
    } else {
        nexus::places(file, chosen, notes)
    }
}
