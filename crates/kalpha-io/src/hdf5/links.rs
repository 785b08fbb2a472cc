//! The other files that a dataset's values come from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rust_hdf5::{H5File, H5Group, LinkClass, StorageLayout};

/// Follows links and virtual datasets from one dataset.
#[derive(Default)]
pub(super) struct Trail {
    pub files: Vec<PathBuf>,
    visited: HashSet<(PathBuf, String)>,
}

/// HDF5's own limit on links in a row.
const DEEPEST: usize = 16;
/// Groups can hold themselves.
const DEEPEST_GROUP: usize = 8;

impl Trail {
    /// Fails with the name of a source that is missing or short, which would read as zeros.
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
        let mut unplaced =
            dataset.total_elements().unwrap_or(0).saturating_mul(dataset.element_size() as u64);
        for raw in dataset.external_files().unwrap_or_default() {
            // The library looks for these from the working folder, and pads a short one with zeros.
            let (place, share) = (PathBuf::from(&raw.name), raw.size.min(unplaced));
            if share > 0 && place.metadata().map_or(0, |file| file.len()) < raw.offset.saturating_add(share) {
                return Err(format!("the raw file {}", raw.name));
            }
            unplaced -= share;
            self.files.push(place);
        }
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

/// The paths of the links to other files under `group`, whose own path is `prefix`.
pub(super) fn external_links(group: &H5Group, prefix: &str, depth: usize) -> Vec<String> {
    let under = |name: String| match group.link_class(&name) {
        Ok(LinkClass::External { .. }) => vec![format!("{prefix}/{name}")],
        Ok(LinkClass::Hard) if depth < DEEPEST_GROUP => group
            .group(&name)
            .map_or(Vec::new(), |inner| external_links(&inner, &format!("{prefix}/{name}"), depth + 1)),
        _ => Vec::new(),
    };
    group.link_names().unwrap_or_default().into_iter().flat_map(under).collect()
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
