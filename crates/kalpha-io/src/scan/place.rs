//! Where one array of a scan is, before it is opened.

use std::fmt;
use std::path::PathBuf;

use super::Given;
use crate::hdf5::Reader;
use crate::source::xradia::Stack;
use crate::source::{joined, names};
use crate::{InMemory, InputFile, Result, Source, Subject, Table};

#[derive(Clone)]
pub(super) enum Place {
    Memory(InMemory),
    /// A name as the user wrote it.
    Named(PathBuf),
    /// A dataset in a file that is open already, so that it cannot be taken from another file.
    Dataset(Reader, String),
    /// Files of frames, in this order.
    Files(Vec<PathBuf>),
    /// One dataset of several HDF5 files, in this order.
    Hdf5Files(Vec<PathBuf>, String),
    /// Several stacks of frames, one after another, with a name for them all.
    Joined(String, Vec<Place>),
    /// Images in a file of Zeiss's that is open already.
    Xradia(Stack),
}

impl Place {
    pub fn dataset(file: &Reader, name: &str) -> Self {
        Self::Dataset(file.clone(), name.to_owned())
    }

    /// The first of `names` under `group` that is in the file.
    pub fn first_in(file: &Reader, group: &str, names: &[&str]) -> Option<Self> {
        let mut paths = names.iter().map(|name| format!("{group}/{name}"));
        paths.find(|path| file.has(path)).map(|path| Self::dataset(file, &path))
    }

    pub fn open(&self) -> Result<Source> {
        match self {
            Self::Memory(array) => Ok(array.source()),
            Self::Named(name) => Source::open(name),
            Self::Xradia(stack) => Source::of_xradia(stack),
            Self::Dataset(file, name) => Source::of_dataset(file, Some(name)),
            Self::Hdf5Files(files, dataset) => {
                Source::of_hdf5_files(InputFile::unnamed(self.to_string().as_ref()), files, dataset)
            }
            Self::Joined(name, stacks) => Source::joined(
                InputFile::unnamed(name.as_ref()),
                stacks.iter().map(Self::open).collect::<Result<_>>()?,
            ),
            Self::Files(files) => {
                let whole = match &files[..] {
                    [only] => InputFile::new(only),
                    _ => InputFile::unnamed(self.to_string().as_ref()),
                };
                Source::of_files(whole, files)
            }
        }
    }

    /// Opens flats or darks, whose files may lack some numbers, and be of several series.
    pub fn open_unordered(&self) -> Result<Source> {
        if let Self::Named(name) = self
            && joined::hdf5_files_in(name)?.is_none()
            && let Some(files) = names::frames_in(name)?
        {
            return Source::of_files(InputFile::new(name), &files);
        }
        self.open()
    }

    pub fn table(&self, subject: Subject) -> Result<Table> {
        match self {
            Self::Named(name) => Table::read(name, subject),
            _ => Table::of_array(&self.open()?, subject),
        }
    }
}

impl From<Given> for Place {
    fn from(given: Given) -> Self {
        match given {
            Given::Named(name) => Self::Named(name),
            Given::Memory(array) => Self::Memory(array),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Memory(array) => out.write_str(array.name),
            Self::Named(name) => name.display().fmt(out),
            Self::Xradia(stack) => stack.file.input.name().display().fmt(out),
            Self::Dataset(file, name) => write!(out, "{}::{name}", file.path().display()),
            Self::Hdf5Files(files, dataset) => write!(out, "{}::{dataset}", Self::Files(files.clone())),
            Self::Joined(name, _) => out.write_str(name),
            Self::Files(files) => match &files[..] {
                [first, .., last] => {
                    write!(out, "{} to {}", first.display(), last.file_name().unwrap_or_default().display())
                }
                _ => files[0].display().fmt(out),
            },
        }
    }
}
