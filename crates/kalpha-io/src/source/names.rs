//! The names of files of frames: which are such files, and which belong together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::raw;
use crate::paths::{entries, expand_glob, has_ending, is_glob, split_name};
use crate::sink::{UNFINISHED_MARKER, is_slice_name};
use crate::{Error, Result};

/// The endings of the usual files of frames.
const USUAL_ENDINGS: [&str; 4] = [".tif", ".tiff", ".edf", ".edf.gz"];
/// Files with these endings are often previews or volumes, so they are frames only where there are no usual ones.
const OTHER_ENDINGS: [&str; 6] = [".png", ".fits", ".fit", ".fts", ".raw", ".xrm"];
pub(crate) const FORMATS: &str = "TIFF, EDF, PNG, FITS or raw";

/// A run of digits in a name.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub value: i128,
    /// Whether the digits stand before or after a decimal point, as in the angle `12.50`.
    pub is_beside_point: bool,
}

/// Whether a file's name has the ending of a file of frames, and is not hidden.
pub fn is_frame_name(file: &Path) -> bool {
    stem(file).is_some()
}

/// The name of a file of frames, in lower case and without its ending. Other files and hidden files give `None`.
pub(crate) fn stem(file: &Path) -> Option<String> {
    let name = match raw::layout_of(file) {
        Some(_) => split_name(file).0.file_stem()?.to_string_lossy().to_lowercase(),
        None => without_ending(file, &USUAL_ENDINGS).or_else(|| without_ending(file, &OTHER_ENDINGS))?,
    };
    Some(name).filter(|name| !name.starts_with('.'))
}

fn without_ending(file: &Path, endings: &[&str]) -> Option<String> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    endings.iter().find_map(|ending| name.strip_suffix(ending)).map(String::from)
}

/// Whether a file is TIFF or EDF, by its name.
pub(crate) fn is_usual(file: &Path) -> bool {
    without_ending(file, &USUAL_ENDINGS).is_some()
}

/// The files of frames among those of a folder. Each that has no header gets the `layout`, if there is one.
pub(crate) fn frames_among(files: impl IntoIterator<Item = PathBuf>, layout: Option<&str>) -> Vec<PathBuf> {
    let with_layout = |file: PathBuf| match layout {
        Some(layout) if has_ending(&file, &["raw", "bin"]) => raw::with_layout(file, layout),
        _ => file,
    };
    files.into_iter().map(with_layout).filter(|file| stem(file).is_some()).collect()
}

/// Keeps only those of some `items` whose file is of the likeliest format: one with a layout, or else a usual one.
pub(crate) fn keep_likeliest_format<T>(items: &mut Vec<T>, file_of: impl Fn(&T) -> &Path) {
    let rank = |item: &T| (raw::layout_of(file_of(item)).is_some(), is_usual(file_of(item)));
    let best = items.iter().map(rank).max();
    items.retain(|item| Some(rank(item)) == best);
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
    let layout = raw::layout_of(name);
    let place = if layout.is_some() { split_name(name).0 } else { name };
    let mut files = if super::zarr::is_store(name) {
        return Ok(None);
    } else if place.is_dir() {
        frames_among(entries(place)?, layout)
    } else if is_glob(name) {
        // A glob with a layout names its files itself, whatever their ending is.
        let with_layout = |file| layout.into_iter().fold(file, raw::with_layout);
        frames_among(expand_glob(place)?.into_iter().map(with_layout), None)
    } else {
        return Ok(None);
    };
    keep_likeliest_format(&mut files, |file| file);
    if files.is_empty() {
        name.parent().map_or(Ok(()), check_finished)?;
        return Err(Error::input(name, format_args!("has no {FORMATS} files. Check the path")));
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
