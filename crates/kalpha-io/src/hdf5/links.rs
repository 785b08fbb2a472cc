//! The other files that a dataset's values come from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rust_hdf5::{H5File, LinkClass, StorageLayout};

/// Follows links and virtual datasets from one dataset.
#[derive(Default)]
pub(super) struct Trail {
    pub files: Vec<PathBuf>,
    visited: HashSet<(PathBuf, String)>,
}

/// HDF5's own limit on links in a row.
const DEEPEST: usize = 16;

impl Trail {
    /// Fails with the dataset and file of a virtual source that is missing, which would read as zeros.
    pub fn follow(&mut self, file: &H5File, path: &Path, name: &str, depth: usize) -> Result<(), String> {
        if depth > DEEPEST || !self.visited.insert((path.to_owned(), name.to_owned())) {
            return Ok(());
        }
        self.files.push(path.to_owned());
        let parts: Vec<_> = name.split('/').filter(|part| !part.is_empty()).collect();
        let mut group = Some(file.root_group());
        for (place, part) in parts.iter().enumerate() {
            let onward = |start: &str| [&[start], &parts[place + 1..]].concat().join("/");
            match group.as_ref().and_then(|group| group.link_class(part).ok()) {
                Some(LinkClass::External { file, path: start }) => {
                    return self.cross(path, &file, &onward(&start), depth);
                }
                Some(LinkClass::Soft { path: start }) => {
                    let within =
                        if start.starts_with('/') { String::new() } else { parts[..place].join("/") };
                    return self.follow(file, path, &onward(&format!("{within}/{start}")), depth + 1);
                }
                _ => group = group.and_then(|group| group.group(part).ok()),
            }
        }
        let Ok(dataset) = file.dataset(name) else { return Ok(()) };
        let raw_files = dataset.external_files().unwrap_or_default();
        self.files.extend(raw_files.iter().flat_map(|raw| places(path, &raw.name)));
        if dataset.storage_layout().is_ok_and(|layout| layout == StorageLayout::Virtual) {
            for mapping in dataset.virtual_mappings().map_err(|error| error.to_string())? {
                self.cross(path, &mapping.source_file_name, &mapping.source_dset_name, depth)?;
            }
        }
        Ok(())
    }

    fn cross(&mut self, from: &Path, file_name: &str, name: &str, depth: usize) -> Result<(), String> {
        let open =
            |place: PathBuf| H5File::options().no_locking().open(&place).ok().map(|file| (file, place));
        match places(from, file_name).into_iter().find_map(open) {
            Some((file, place)) if file.dataset(name).is_ok() => self.follow(&file, &place, name, depth + 1),
            _ => Err(format!("{name} in {file_name}")),
        }
    }
}

/// Where a file that `holder` names may be, in the order that the library tries.
fn places(holder: &Path, file_name: &str) -> Vec<PathBuf> {
    let (folder, file) = (holder.parent().unwrap_or(Path::new("")), Path::new(file_name));
    match file_name {
        "." => vec![holder.to_owned()],
        _ if file.is_absolute() => vec![file.to_owned(), folder.join(file.file_name().unwrap_or_default())],
        _ => vec![folder.join(file), file.to_owned()],
    }
}
