//! What must stay the same for work to go on.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const MOST_CHANGES: usize = 4;
/// The folders within one another that hold a Zarr's chunks.
const DEEPEST: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    settings: Value,
    /// Each input's name, size, and time of change in microseconds.
    files: Vec<(String, u64, u64)>,
    /// Of some of their contents, since a copy may keep a time.
    checksum: u32,
}

impl Identity {
    pub fn new(settings: Value, files: &[PathBuf], sample: &[u8]) -> Self {
        let describe = |path: &PathBuf| {
            let is_zarr = ["zarr.json", ".zarray", ".zgroup"].iter().any(|name| path.join(name).exists());
            let (size, changed) = size_and_time(path, if is_zarr { DEEPEST } else { 0 });
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            (name, size, changed)
        };
        let mut files: Vec<_> = files.iter().map(describe).collect();
        files.sort();
        files.dedup();
        // Stored settings have been through text.
        Self {
            settings: serde_json::from_str(&settings.to_string()).unwrap_or(settings),
            files,
            checksum: kalpha_io::checksum(sample),
        }
    }

    /// In words. A setting that only `now` has is one that a later version has added, and counts only if it is in use.
    pub(super) fn changes(&self, now: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        differences("", &self.settings, &now.settings, &mut changes);
        if let Some((_, (name, ..))) = self
            .files
            .iter()
            .zip(&now.files)
            .find(|(before, now)| before != now)
            .filter(|_| changes.is_empty())
        {
            changes
                .push(format!("the input {name} has changed, in its name, size or time (cp -p keeps that)"));
        } else if changes.is_empty() && (self.files.len(), self.checksum) != (now.files.len(), now.checksum) {
            changes.push("the contents of the input have changed".into());
        }
        changes.truncate(MOST_CHANGES);
        changes
    }
}

/// With the sum of the sizes and the latest time of all that is within `depth` folders.
fn size_and_time(path: &Path, depth: usize) -> (u64, u64) {
    let Ok(about) = path.metadata() else { return (0, 0) };
    let changed = about.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let within =
        (depth > 0 && about.is_dir()).then(|| path.read_dir()).into_iter().flatten().flatten().flatten();
    within
        .map(|entry| size_and_time(&entry.path(), depth - 1))
        .fold((about.len(), changed.map_or(0, |since| since.as_micros() as u64)), |all, own| {
            (all.0 + own.0, all.1.max(own.1))
        })
}

fn differences(name: &str, before: &Value, now: &Value, changes: &mut Vec<String>) {
    let shown = |value: &Value| match value.to_string() {
        _ if value.is_null() => "unset".into(),
        text if text.len() > 100 => format!("{}...", text.chars().take(100).collect::<String>()),
        text => text,
    };
    match (before, now) {
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys().filter(|&key| !old.contains_key(key))) {
                differences(key, &before[key], &now[key], changes);
            }
        }
        (Value::Null, Value::Bool(false)) => {}
        _ if before == now => {}
        _ => changes.push(format!("{name} was {}, and is {}", shown(before), shown(now))),
    }
}
