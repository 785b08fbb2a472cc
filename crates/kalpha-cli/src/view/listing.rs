//! What a folder has to offer: files that may be scans or volumes, and other folders.

use std::path::Path;

use kalpha::internal::{has_ending, is_frame_name};
use serde_json::{Value, json};

use super::folders::Folders;
use crate::failure::{Failure, Result};
use crate::watch::search::{SCAN_ENDINGS, holds_frames};

/// The endings of the files that the viewer opens, besides those of scans.
const OTHER_ENDINGS: [&str; 5] = ["ali", "rec", "nrrd", "vgi", "txm"];
const MOST_ENTRIES: usize = 1000;

/// Each entry says whether it opens as an input, or is a folder to list in turn.
pub fn of(folder: &Path, folders: &Folders) -> Result<Value> {
    folders.check(folder)?;
    let folder = &folder.canonicalize().map_err(Failure::at(folder))?;
    let skips_frames = holds_frames(folder);
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_offered = |path: &Path| match path.is_dir() {
        true => !has_ending(path, &["partial", "parts", "files"]),
        false => {
            (has_ending(path, &SCAN_ENDINGS) || has_ending(path, &OTHER_ENDINGS))
                && !(skips_frames && is_frame_name(path))
        }
    };
    let all = folder.read_dir().map_err(Failure::at(folder))?.flatten().map(|entry| entry.path());
    let mut paths: Vec<_> =
        all.filter(|path| !is_hidden(path) && is_offered(path) && folders.allows(path)).collect();
    paths.sort();
    // A scan has the name by which the command line would give it.
    let working = Path::new(".").canonicalize().unwrap_or_default();
    let entry = |path: &Path| {
        let opens = !path.is_dir() || has_ending(path, &["zarr"]) || holds_frames(path);
        let short = path.strip_prefix(&working).ok().filter(|short| *short != Path::new("")).unwrap_or(path);
        Some(json!({ "name": path.file_name()?.to_str()?, "path": short.to_str()?, "opens": opens }))
    };
    let own = skips_frames.then(|| entry(folder)).flatten();
    let entries = own.into_iter().chain(paths.iter().take(MOST_ENTRIES).filter_map(|path| entry(path)));
    Ok(json!({
        "folder": folder.to_string_lossy(),
        "parent": folder.parent().filter(|parent| folders.allows(parent)).map(Path::to_string_lossy),
        "entries": Value::from_iter(entries),
        "left_out": paths.len().saturating_sub(MOST_ENTRIES),
    }))
}
