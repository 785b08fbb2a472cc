//! What must stay the same for work to go on.

use kalpha_io::{InputFile, Stamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MOST_CHANGES: usize = 4;
/// The change that is reported where only this version takes account of something that the scan's files state.
pub(super) const READ_OTHERWISE: &str = "an earlier kalpha read the scan's files otherwise";
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    settings: Value,
    /// Each input's name, size, and time of change in microseconds.
    files: Vec<(String, u64, u64)>,
    /// The checksum of some of their contents, since a copy may keep a time.
    checksum: u32,
}

impl Identity {
    pub fn new(settings: Value, files: &[InputFile], sample: &[u8]) -> Self {
        let describe = |file: &InputFile| {
            let Stamp { bytes, changed } = Stamp::at(file.path()).unwrap_or_default();
            let name = file.name().file_name().unwrap_or_default().to_string_lossy().into_owned();
            (name, bytes, (changed / 1000) as u64)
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

    /// A hash of it all, which a finished output keeps.
    pub fn fingerprint(&self) -> String {
        format!("{:032x}", twox_hash::XxHash3_128::oneshot(&serde_json::to_vec(self).unwrap_or_default()))
    }

    /// What differs `now`, in words. A setting that only `now` has is one that a later version has added, and counts only if it is in use.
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
        (Value::Null, Value::Array(_)) if name == "readings" => {
            changes.push(format!("{READ_OTHERWISE} (now {})", shown(now)))
        }
        _ if before == now => {}
        _ => changes.push(format!("{name} was {}, and is {}", shown(before), shown(now))),
    }
}
