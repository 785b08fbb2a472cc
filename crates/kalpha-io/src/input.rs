//! The identity of an input file.
//!
//! A name is resolved once, when the input is opened. Every later read goes to that file, whatever the working folder or
//! a symbolic link has become, and fails if the file has changed.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rayon::prelude::*;

use crate::{Error, Result};

/// The most folders within one another that hold the chunks of a Zarr array.
const DEEPEST_FOLDER: usize = 8;

/// A file or folder that is read, as it was when it was opened.
#[derive(Debug, Clone)]
pub struct InputFile(Arc<Opened>);

#[derive(Debug)]
struct Opened {
    name: PathBuf,
    /// The name from the root, with its symbolic links left as they are.
    absolute: PathBuf,
    resolved: PathBuf,
    /// A name that stands for something else, such as a glob, has no stamp. Nor has a folder that only holds inputs.
    stamp: Option<Stamp>,
    /// Whether it is read while it is written, so that a change is no error.
    may_grow: bool,
}

/// What tells one state of a file, or of a tree of files, from another.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Stamp {
    /// The size in bytes.
    pub bytes: u64,
    /// The time of the last change, in nanoseconds since 1970.
    pub changed: u128,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        let changed = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { bytes: metadata.len(), changed: changed.map_or(0, |since| since.as_nanos()) }
    }

    /// The stamp of a file or folder. A Zarr store's stamp has the sum of all sizes in the store, and the latest time.
    pub fn at(path: &Path) -> Option<Self> {
        Self::of_tree(path, if crate::source::zarr::is_store(path) { DEEPEST_FOLDER } else { 0 })
    }

    /// The stamp of a file, or of a folder with its files and those of the folders directly within it.
    pub(crate) fn of_scan_folder(path: &Path) -> Option<Self> {
        Self::of_tree(path, 2)
    }

    /// The stamp of two things together.
    pub fn joined(self, other: Self) -> Self {
        Self { bytes: self.bytes.wrapping_add(other.bytes), changed: self.changed.max(other.changed) }
    }

    fn of_tree(path: &Path, depth: usize) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let mut stamp = Self::of(&metadata);
        if depth > 0 && metadata.is_dir() {
            let entries = path.read_dir().into_iter().flatten().flatten();
            for inner in entries.filter_map(|entry| Self::of_tree(&entry.path(), depth - 1)) {
                stamp = stamp.joined(inner);
            }
        }
        Some(stamp)
    }
}

impl InputFile {
    /// Resolves `name` against the working folder. There need be no such file.
    pub fn new(name: &Path) -> Self {
        Self::growing_if(false, name)
    }

    /// A file that this one links to. It may grow if this one may.
    pub(crate) fn linked(&self, name: &Path) -> Self {
        Self::growing_if(self.0.may_grow, name)
    }

    /// As [`InputFile::new`]. If the file `may_grow`, reading it does not fail for a change.
    pub(crate) fn growing_if(may_grow: bool, name: &Path) -> Self {
        let mut opened = Opened { may_grow, ..Opened::unstamped(name) };
        opened.stamp = opened.resolved.metadata().ok().filter(Metadata::is_file).as_ref().map(Stamp::of);
        Self(Arc::new(opened))
    }

    /// Stands for an input that is no file, such as an array in memory or a series of files.
    pub(crate) fn unnamed(description: &Path) -> Self {
        let name = description.to_owned();
        Self(Arc::new(Opened {
            name,
            absolute: PathBuf::new(),
            resolved: PathBuf::new(),
            stamp: None,
            may_grow: false,
        }))
    }

    /// Resolves the folder of a Zarr array, all of whose files are the input.
    pub(crate) fn tree(name: &Path) -> Self {
        let mut opened = Opened::unstamped(name);
        opened.stamp = Stamp::at(&opened.resolved);
        Self(Arc::new(opened))
    }

    /// The name as it was given, for messages.
    pub fn name(&self) -> &Path {
        &self.0.name
    }

    /// The absolute path, free of symbolic links.
    pub fn path(&self) -> &Path {
        &self.0.resolved
    }

    /// The folder in which the file really is, and then the one in which it was named. They differ for a symbolic link.
    pub(crate) fn folders(&self) -> [&Path; 2] {
        let named = &self.0.absolute;
        [self.real_folder(), named.parent().unwrap_or(named)]
    }

    /// The folder in which the file is, once symbolic links are followed.
    pub(crate) fn real_folder(&self) -> &Path {
        self.path().parent().unwrap_or(self.path())
    }

    /// The size in bytes that the file had when it was opened.
    pub(crate) fn bytes(&self) -> u64 {
        self.0.stamp.map_or(0, |stamp| stamp.bytes)
    }

    /// Whether it is a file or a Zarr array, and not only a name for several.
    pub(crate) fn is_file(&self) -> bool {
        self.0.stamp.is_some()
    }

    /// Whether a file that was opened `later` is this one, with no change but any growth that it may have had.
    pub(crate) fn has_become(&self, later: &Self) -> bool {
        self.path() == later.path() && (self.0.may_grow || self.0.stamp == later.0.stamp)
    }

    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::input(self.name(), problem)
    }

    pub(crate) fn open(&self) -> Result<File> {
        File::open(self.path()).map_err(|cause| Error::reading(self.name(), &cause))
    }

    /// Opens the file for `read`, whose result counts only if the file is still as it was.
    pub(crate) fn read_with<T>(&self, read: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let file = self.open()?;
        let outcome = read(&file);
        self.check_stamp(file.metadata().ok().as_ref().map(Stamp::of))?;
        outcome.map_err(|cause| Error::reading(self.name(), &cause))
    }

    /// Fails if a file within this tree was written after the tree was opened.
    pub(crate) fn check_member(&self, member: &Metadata) -> Result<()> {
        match self.0.stamp {
            Some(tree) if Stamp::of(member).changed > tree.changed => Err(self.changed()),
            _ => Ok(()),
        }
    }

    /// Fails if the file has changed or gone since it was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        if self.0.stamp.is_none() { Ok(()) } else { self.check_stamp(Stamp::at(self.path())) }
    }

    fn check_stamp(&self, now: Option<Stamp>) -> Result<()> {
        match now {
            None => Err(self.error("was moved or removed after it was opened. Give its present name")),
            Some(_) if now != self.0.stamp && !self.0.may_grow => Err(self.changed()),
            Some(_) => Ok(()),
        }
    }

    fn changed(&self) -> Error {
        self.error(
            "has changed since it was opened, so it may still be being written. Start again once it is whole",
        )
    }
}

impl Opened {
    fn unstamped(name: &Path) -> Self {
        let absolute = std::path::absolute(name).unwrap_or_else(|_| name.to_owned());
        let resolved = absolute.canonicalize().unwrap_or_else(|_| absolute.clone());
        Self { name: name.to_owned(), absolute, resolved, stamp: None, may_grow: false }
    }
}

/// The paths, without links, of those inputs that are files or folders.
pub fn paths_of(inputs: &[InputFile]) -> Vec<PathBuf> {
    inputs.iter().map(|input| input.path().to_owned()).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// Fails if any of the files has changed or gone since it was opened.
pub fn check_unchanged(files: &[InputFile]) -> Result<()> {
    files.par_iter().with_min_len(64).try_for_each(InputFile::check_unchanged)
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::io::read_to_string;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_that_is_turned_elsewhere_does_not_change_the_input_and_a_rewrite_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second, link] = ["first", "second", "latest"].map(|name| folder.path().join(name));
        fs::write(&first, "one").unwrap();
        fs::write(&second, "two").unwrap();
        symlink(&first, &link).unwrap();
        let input = InputFile::new(&link);
        fs::remove_file(&link).unwrap();
        symlink(&second, &link).unwrap();
        let read = || input.read_with(|file| read_to_string(file));
        assert_eq!(read().unwrap(), "one");
        fs::write(&first, "other").unwrap();
        assert!(read().unwrap_err().to_string().contains("has changed"));
        fs::remove_file(&first).unwrap();
        assert!(input.check_unchanged().unwrap_err().to_string().contains("moved or removed"));
    }
}
