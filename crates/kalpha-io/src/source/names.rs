//! The names of files of frames: which are such files, and which belong together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::paths::{entries, expand_glob, is_glob};
use crate::sink::{UNFINISHED_MARKER, is_slice_name};
use crate::{Error, Result};

const ENDINGS: [&str; 4] = [".tif", ".tiff", ".edf", ".edf.gz"];

/// A run of digits in a name.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub value: i128,
    /// Whether the digits stand before or after a decimal point, as in the angle `12.50`.
    pub is_beside_point: bool,
}

/// Whether a file's name has the ending of a TIFF or EDF file, and is not hidden.
pub fn is_frame_name(file: &Path) -> bool {
    stem(file).is_some()
}

/// The name of a file of frames, in lower case and without its ending. Other files and hidden files give `None`.
pub(crate) fn stem(file: &Path) -> Option<String> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    Some(
        ENDINGS
            .iter()
            .find_map(|ending| name.strip_suffix(ending))
            .filter(|stem| !stem.starts_with('.'))?
            .to_owned(),
    )
}

/// A name with `#` in place of each run of digits, and those runs. A minus after `_` or a space is the number's sign.
pub(crate) fn pattern(file: &Path) -> (String, Vec<Field>) {
    let name =
        stem(file).unwrap_or_else(|| file.file_name().unwrap_or_default().to_string_lossy().to_lowercase());
    let mut text = String::new();
    let mut fields: Vec<Field> = Vec::new();
    let mut rest = &name[..];
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|letter: char| letter.is_ascii_digit() != first.is_ascii_digit());
        let (run, after_run) = rest.split_at(length.unwrap_or(rest.len()));
        rest = after_run;
        let Ok(digits) = run.parse::<u64>().map(i128::from) else {
            text += run;
            continue;
        };
        let is_negative = text == "-" || text.ends_with("_-") || text.ends_with(" -");
        text.truncate(text.len() - usize::from(is_negative));
        let is_beside_point = text.ends_with("#.");
        if let Some(before) = fields.last_mut() {
            before.is_beside_point |= is_beside_point;
        }
        fields.push(Field { value: if is_negative { -digits } else { digits }, is_beside_point });
        text.push('#');
    }
    (text, fields)
}

/// Refuses a folder of slices that is still being made, or whose older slices are being replaced.
pub(crate) fn check_finished(folder: &Path) -> Result<()> {
    match folder.join(UNFINISHED_MARKER).exists() {
        true => Err(Error::input(folder, "is an output that is not finished. Run its command again")),
        false => Ok(()),
    }
}

/// Refuses any of the `files` that is named as a slice and is in a folder that is not finished.
pub(crate) fn check_slices_finished(files: &[PathBuf]) -> Result<()> {
    let slices = files.iter().filter(|file| is_slice_name(file));
    slices.filter_map(|file| file.parent()).collect::<BTreeSet<_>>().into_iter().try_for_each(check_finished)
}

/// The files of frames in a folder or a glob. Any other name gives `None`.
pub(crate) fn frames_in(name: &Path) -> Result<Option<Vec<PathBuf>>> {
    check_finished(name)?;
    let mut files = if super::zarr::is_store(name) {
        return Ok(None);
    } else if name.is_dir() {
        entries(name)?
    } else if is_glob(name) {
        expand_glob(name)?
    } else {
        return Ok(None);
    };
    files.retain(|file| stem(file).is_some());
    if files.is_empty() {
        name.parent().map_or(Ok(()), check_finished)?;
        return Err(Error::input(name, "has no TIFF or EDF files. Check the path"));
    }
    Ok(Some(files))
}

/// Groups files into series, by their folders and the patterns of their names.
pub(crate) fn grouped(files: impl IntoIterator<Item = PathBuf>) -> Vec<Vec<PathBuf>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        let folder = file.parent().map(Path::to_owned);
        let (name_pattern, _) = pattern(&file);
        groups.entry((folder, name_pattern)).or_default().push(file);
    }
    groups.into_values().collect()
}
