//! What an output may take the place of.
//!
//! With `--force`, the file that the user has named is replaced. Anything else that goes with it, such as the slices in a
//! folder, goes only if kalpha can show that it wrote it. An input never goes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Workplace, disk, folder, nexus};
use crate::{Error, InputFile, Result, read_text, split_name};

/// The system's own limit on links in a row.
const MOST_LINKS: usize = 40;

/// The absolute path that an output's name leads to. A symbolic link is followed, even to a file that is yet to be made.
pub fn follow_links(name: &Path) -> Result<PathBuf> {
    if let (file, Some(dataset)) = split_name(name)
        && file.extension().is_some()
    {
        return Err(Error::Name(format!(
            "{}: an output is a whole file, and cannot be the dataset {dataset} of one. Give just {}",
            name.display(),
            file.display()
        )));
    }
    let mut path = std::path::absolute(name).map_err(|cause| Error::writing(name, &cause))?;
    for _ in 0..MOST_LINKS {
        // Without the slash that may end a folder's name, the link itself is looked at.
        path = path.components().collect();
        match path.read_link() {
            Ok(target) => path = path.parent().unwrap_or(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(Error::output(name, "is a link that leads in a circle. Choose another name"))
}

fn exists(path: &Path) -> Error {
    Error::output(path, "already exists. Add --force to replace it, or choose another name")
}

fn not_ours(folder: &Path, entry: &Path) -> Error {
    let problem = format!("holds {}, which kalpha did not write, and --force would remove", entry.display());
    Error::output(folder, format_args!("{problem}. Move that, or choose another name"))
}

/// Checks that one file can be written: an older one is refused unless `replace` is set, and one of the `inputs` always.
pub fn check_file(name: &Path, replace: bool, inputs: &[InputFile]) -> Result<()> {
    let path = follow_links(name)?;
    if path.exists() && !path.is_file() {
        return Err(Error::output(name, "exists, and is not a file. Choose another name"));
    }
    check_not_inputs([&name.to_owned(), &Workplace::beside(&path)], inputs)?;
    if path.exists() && !replace { Err(exists(name)) } else { Ok(()) }
}

/// Checks that a folder of slices can be written: older slices are refused unless `replace` is set, and `inputs`
/// always.
pub(super) fn check_slices(path: &Path, replace: bool, inputs: &[InputFile]) -> Result<()> {
    if path.exists() && !path.is_dir() {
        return Err(Error::output(
            path,
            "is a file, so it cannot be a folder of slices. Choose another name",
        ));
    }
    let older = folder::slices_in(path).map_err(|cause| Error::writing(path, &cause))?;
    check_not_inputs(&older, inputs)?;
    if !older.is_empty() && !replace {
        let problem = format!("already holds {} slice(s). Add --force to replace them", older.len());
        return Err(Error::output(path, format_args!("{problem}, or choose another name")));
    }
    Ok(())
}

/// Refuses a folder in which another program's file has the name of one of the new slices.
pub(super) fn check_slice_names(path: &Path, numbers: std::ops::Range<usize>) -> Result<()> {
    folder::foreign_slice(path, numbers).map_or(Ok(()), |slice| Err(not_ours(path, &slice)))
}

/// Checks that the folder of parts behind a virtual dataset can be written. That folder goes with the file at `path`.
pub(super) fn check_parts(path: &Path, replace: bool, inputs: &[InputFile]) -> Result<()> {
    let parts = nexus::parts_beside(path);
    check_not_inputs([&parts], inputs)?;
    if parts.exists() && !parts.is_dir() {
        return Err(Error::output(
            &parts,
            "is a file, where the output may keep a folder. Move it, or choose another name",
        ));
    } else if parts.exists() && !replace && !path.exists() {
        return Err(Error::output(
            &parts,
            "holds the parts of an older output. Add --force to replace them, or choose another name",
        ));
    }
    let foreign = disk::names_in(&parts).into_iter().filter(|name| replace && !nexus::is_part(name)).min();
    foreign.map_or(Ok(()), |entry| Err(not_ours(&parts, entry.as_ref())))
}

/// Checks that a Zarr store can be written. Replacing a folder removes all that is in it, so all of that must be
/// kalpha's.
pub(super) fn check_store(path: &Path, replace: bool, inputs: &[InputFile]) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    check_not_inputs([&path.to_owned()], inputs)?;
    match crate::source::zarr::is_store(path) {
        true if replace => foreign_in_store(path).map_or(Ok(()), |entry| Err(not_ours(path, &entry))),
        true => Err(exists(path)),
        false if path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) => Ok(()),
        false => Err(Error::output(path, "exists, and is not Zarr. Choose another name")),
    }
}

/// The first entry of a store that kalpha did not write, such as the labels that a viewer has added, or notes among the
/// chunks.
fn foreign_in_store(store: &Path) -> Option<PathBuf> {
    match has_own_settings(&store.join("zarr.json")) {
        true => foreign_within(store, Path::new("")),
        false => disk::names_in(store).into_iter().min().map(PathBuf::from),
    }
}

/// The first entry under `folder` that kalpha would not have written. A store has `zarr.json` and numbered levels. A
/// level has `zarr.json` and `c`, under which all names are numbers.
fn foreign_within(store: &Path, folder: &Path) -> Option<PathBuf> {
    let depth = folder.components().count();
    let mut names = disk::names_in(&store.join(folder));
    names.sort();
    names.into_iter().find_map(|name| {
        let entry = folder.join(&name);
        let is_own = match (depth, &name[..]) {
            (0 | 1, "zarr.json") | (1, "c") => true,
            (1, _) => false,
            _ => name.parse::<u64>().is_ok(),
        };
        // A level is a folder, so a file with its number is not one.
        let is_misplaced =
            depth == 0 && name != "zarr.json" && !store.join(&entry).join("zarr.json").is_file();
        if is_own && !is_misplaced { foreign_within(store, &entry) } else { Some(entry) }
    })
}

/// Whether a JSON file has the settings of an output of kalpha's.
pub(super) fn has_own_settings(path: &Path) -> bool {
    read_text(path, 256).is_ok_and(|text| text.contains("\"kalpha_format\""))
}

/// Refuses any of the `files` that is one of the `inputs`, or is a folder that holds one.
pub(super) fn check_not_inputs<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
    inputs: &[InputFile],
) -> Result<()> {
    let existing: Vec<_> =
        files.into_iter().filter_map(|file| Some((file, file.canonicalize().ok()?))).collect();
    if existing.is_empty() {
        return Ok(());
    }
    let kept: HashSet<_> = inputs.iter().flat_map(|input| input.path().ancestors()).collect();
    match existing.iter().find(|(_, real)| kept.contains(&**real)).map(|&(file, _)| file) {
        Some(folder) if folder.is_dir() => Err(Error::output(
            folder,
            "is an input, or holds one, and is never replaced. Choose another output",
        )),
        Some(input) => Err(Error::output(input, "is an input, and is never replaced. Choose another output")),
        None => Ok(()),
    }
}
