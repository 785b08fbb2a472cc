//! An HDF5 file whose datasets have any paths.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::{PartialFile, disk};
use crate::hdf5::{Group, Series, Writer};
use crate::{Dtype, Error, Result};

/// An HDF5 file that is being written. It gets its name in [`Tree::finish`], and is removed if it is dropped before.
/// Paths start with `/`, values must be aligned for their type, and an empty unit is not stored.
pub struct Tree {
    series: Vec<Series>,
    groups: HashMap<String, Group>,
    datasets: HashSet<String>,
    writer: Writer,
    /// A second handle, since the library does not report a failure to close its own.
    file: File,
    partial: PartialFile,
    path: PathBuf,
}

/// A compressed dataset of a [`Tree`], which grows along its first axis.
#[derive(Clone, Copy)]
pub struct SeriesId(usize);

impl Tree {
    /// Starts a file, unless another process is writing it.
    pub fn create(path: &Path) -> Result<Self> {
        let partial = PartialFile::create(path)?;
        let failed = |cause| Error::writing(path, &cause);
        let writer = Writer::create(partial.path()).map_err(failed)?;
        let file = File::options().write(true).open(partial.path()).map_err(failed)?;
        Ok(Self {
            series: Vec::new(),
            groups: HashMap::new(),
            datasets: HashSet::new(),
            writer,
            file,
            partial,
            path: path.to_owned(),
        })
    }

    /// Whether this dataset has been written.
    pub fn has(&self, path: &str) -> bool {
        self.datasets.contains(path)
    }

    /// Writes an array of at least one axis.
    pub fn array(
        &mut self,
        path: &str,
        shape: &[usize],
        dtype: Dtype,
        values: &[u8],
        unit: &str,
    ) -> Result<()> {
        self.add(path, |group, name| {
            let mut dataset = group.dataset(name, shape, dtype)?.with("units", unit)?;
            if values.is_empty() { Ok(()) } else { dataset.append(values) }
        })
    }

    /// Writes an array of one value throughout, which takes no room.
    pub fn uniform(&mut self, path: &str, shape: &[usize], dtype: Dtype, value: &[u8]) -> Result<()> {
        self.add(path, |group, name| group.uniform(name, shape, dtype, value))
    }

    /// Writes a string.
    pub fn text(&mut self, path: &str, text: &str) -> Result<()> {
        self.add(path, |group, name| group.text(name, text))
    }

    /// Starts a series whose steps have the shape `step`.
    pub fn series(&mut self, path: &str, step: &[usize], dtype: Dtype, unit: &str) -> Result<SeriesId> {
        let series = self.add(path, |group, name| Series::create(group, name, step, dtype, unit))?;
        self.series.push(series);
        Ok(SeriesId(self.series.len() - 1))
    }

    /// Appends the whole steps of each of `parts`, on the current thread pool.
    pub fn append(&mut self, series: SeriesId, parts: &[&[u8]]) -> Result<()> {
        self.series[series.0].append(parts).map_err(|cause| Error::writing(&self.path, &cause))
    }

    /// Appends one step from the pieces that [`Packing`](crate::Packing) made of it.
    pub fn append_packed(&mut self, series: SeriesId, pieces: &[&[u8]]) -> Result<()> {
        self.series[series.0].append_packed(pieces).map_err(|cause| Error::writing(&self.path, &cause))
    }

    /// Gives the file its name, in place of any older one.
    pub fn finish(mut self) -> Result<()> {
        let closed = self.series.into_iter().try_for_each(Series::finish).and_then(|()| self.writer.close());
        closed.and_then(|()| disk::close(self.file)).map_err(|cause| Error::writing(&self.path, &cause))?;
        self.partial.publish()
    }

    /// Makes the groups along `path`, and lets `create` make the dataset, given its group and its name there.
    fn add<R>(&mut self, path: &str, create: impl FnOnce(&Group, &str) -> io::Result<R>) -> Result<R> {
        let failed = |cause| Error::writing(&self.path, &cause);
        let parents = path.match_indices('/').skip(1).map(|(end, _)| &path[..end]);
        let taken = parents.clone().chain([path]).find(|&place| self.datasets.contains(place));
        if let Some(taken) = taken.or(self.groups.contains_key(path).then_some(path)) {
            let problem =
                format!("needs {taken} for two things. Give one of them another path in the geometry");
            return Err(Error::output(&self.path, problem));
        }
        let mut parent = "";
        for place in parents {
            if !self.groups.contains_key(place) {
                let group =
                    self.groups.get(parent).unwrap_or(self.writer.root()).group(&place[parent.len() + 1..]);
                self.groups.insert(place.to_owned(), group.map_err(failed)?);
            }
            parent = place;
        }
        self.datasets.insert(path.to_owned());
        create(self.groups.get(parent).unwrap_or(self.writer.root()), &path[parent.len() + 1..])
            .map_err(failed)
    }
}
