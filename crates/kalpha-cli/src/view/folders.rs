//! The folders in which the page may read and write.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use kalpha::internal::{expand_glob, follow_links, is_glob, split_name};

use crate::failure::{Failure, Result};

pub struct Folders {
    /// Paths without links. The first is where the page starts.
    roots: Vec<PathBuf>,
    /// The files that the command's own input links to, wherever they are.
    linked: HashSet<PathBuf>,
}

/// Whether an input is a glob, or names something that is there.
pub fn may_exist(input: &Path) -> bool {
    is_glob(input) || split_name(input).0.exists()
}

/// The path without links at which a file is, or would be made. It is nothing if that cannot be told.
fn resolved(name: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(follow_links(split_name(name).0).ok()?).ok()?;
    let existing = absolute.ancestors().find(|place| place.symlink_metadata().is_ok())?;
    let rest = absolute.strip_prefix(existing).ok()?;
    let is_plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
    Some(existing.canonicalize().ok()?.join(rest)).filter(|_| is_plain)
}

impl Folders {
    /// The `given` folders, or else the working one, and the folder of each of some `files`.
    pub fn new(given: &[PathBuf], files: impl Iterator<Item = PathBuf>) -> Result<Self> {
        let working = [PathBuf::from(".")];
        let root = |folder: &PathBuf| match folder.canonicalize().map_err(Failure::at(folder))? {
            root if root.is_dir() => Ok(root),
            _ => Err(Failure::at(folder)("is no folder. Give --folder one")),
        };
        let mut roots =
            if given.is_empty() { &working } else { given }.iter().map(root).collect::<Result<Vec<_>>>()?;
        for file in files.filter_map(|file| resolved(&file)) {
            let folder = match is_glob(&file) {
                true => file.ancestors().find(|place| place.is_dir()),
                false if file.is_dir() => Some(&*file),
                false => file.parent(),
            };
            roots.extend(
                folder
                    .filter(|folder| !roots.iter().any(|root| folder.starts_with(root)))
                    .map(Path::to_owned),
            );
        }
        Ok(Self { roots, linked: HashSet::new() })
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    pub fn add_root(&mut self, folder: &Path) {
        self.roots.extend(resolved(folder));
    }

    /// Allows reading `files`, whose paths have no links.
    pub fn add_linked(&mut self, files: &[PathBuf]) {
        self.linked.extend(files.iter().cloned());
    }

    fn holds(&self, real: &Path) -> bool {
        self.roots.iter().any(|root| real.starts_with(root))
    }

    pub fn allows(&self, name: &Path) -> bool {
        resolved(name).is_some_and(|real| self.holds(&real))
    }

    /// Refuses a name that leads out of the folders. It may be a glob, or have a dataset.
    pub fn check(&self, name: &Path) -> Result<()> {
        if !self.allows(name) {
            return Err(refusal(name));
        }
        let matches =
            if is_glob(name) { expand_glob(split_name(name).0).unwrap_or_default() } else { Vec::new() };
        if matches.iter().all(|found| self.allows(found)) { Ok(()) } else { Err(refusal(name)) }
    }

    /// Refuses an input whose `files`, which it may have by links, lie outside the folders.
    pub fn check_read(&self, files: &[PathBuf]) -> Result<()> {
        let outside = files.iter().find(|file| !self.holds(file) && !self.linked.contains(*file));
        outside.map_or(Ok(()), |file| Err(refusal(file)))
    }
}

fn refusal(name: &Path) -> Failure {
    Failure::at(name)("is outside the folders that the viewer was given. Start it again with --folder")
}
