//! The names of a batch's outputs, which are made from a pattern and from each scan's own names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kalpha::internal::{TIME, entries_of, is_glob, replace_in_path, split_name};

use super::Item;

const NAME: &str = "{name}";
const PARENT: &str = "{parent}";
const ENTRY: &str = "{entry}";

fn has(pattern: &Path, placeholder: &str) -> bool {
    pattern.to_string_lossy().contains(placeholder)
}

/// Whether an output's name depends on the scan, as those of a batch do.
pub fn has_placeholder(pattern: &Path) -> bool {
    [NAME, PARENT, ENTRY].iter().any(|placeholder| has(pattern, placeholder))
}

/// The innermost folder that all outputs of a pattern are in. It is empty for the working folder.
pub fn fixed_folder(pattern: &Path) -> &Path {
    pattern
        .ancestors()
        .skip(1)
        .find(|folder| !has_placeholder(folder) && !has(folder, TIME))
        .unwrap_or(Path::new(""))
}

/// The file or folder that a scan is named after, as an absolute path. That of several frames is their folder.
pub fn home_of(inputs: &[PathBuf]) -> PathBuf {
    let path = split_name(&inputs[0]).0;
    let path = if path.ends_with("..") { path.canonicalize() } else { std::path::absolute(path) }
        .unwrap_or(path.to_owned());
    let is_of_frames = inputs.len() > 1 || is_glob(&inputs[0]);
    path.parent().filter(|_| is_of_frames).unwrap_or(&path).to_owned()
}

/// A file's name without its extension, or the whole name of a folder.
pub fn name_of(home: &Path) -> OsString {
    let is_folder = home.is_dir() && home.extension().is_none_or(|extension| extension != "zarr");
    if is_folder { home.file_name() } else { home.file_stem() }.unwrap_or("scan".as_ref()).to_owned()
}

/// The entry that was chosen, or else the file's first. A scan in any other kind of file has the word `scan`.
fn entry_of(item: &Item) -> OsString {
    let entry = item.entry().or_else(|| entries_of(&item.inputs[0]).into_iter().next());
    entry.map_or("scan".into(), |entry| entry.trim_matches('/').replace(['/', '\\', ':'], "_").into())
}

/// Fills in the placeholders for one item. A dot in one of its names does not turn a folder of slices into a file.
pub fn filled(pattern: &Path, item: &Item) -> PathBuf {
    let home = home_of(&item.inputs);
    let mut path = pattern.to_owned();
    for placeholder in [ENTRY, PARENT, NAME].into_iter().filter(|placeholder| has(pattern, placeholder)) {
        let name = match placeholder {
            ENTRY => entry_of(item),
            PARENT => home.parent().and_then(Path::file_name).unwrap_or("root".as_ref()).to_owned(),
            _ => name_of(&home),
        };
        path = replace_in_path(&path, placeholder, &name);
    }
    if pattern.extension().is_none() && path.extension().is_some() {
        // An empty last part is a closing slash.
        path.push("");
    }
    path
}
