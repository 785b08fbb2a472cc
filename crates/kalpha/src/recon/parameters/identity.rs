//! The settings that must stay the same for unfinished work to go on.
//!
//! They are the settings that are stored with the output, but as they were asked for: nothing that is found is among them.

use std::path::is_separator;

use serde_json::Value;

use crate::recon::setup::Setup;

/// The part that an option has in those settings.
#[derive(Clone, Copy)]
pub(super) enum InIdentity {
    /// The scan, the geometry, the method or a correction must record it as it is used. A test checks that one does.
    AsUsed,
    /// What is used may be found or derived, so this key gets the value that was asked for, if the function gives one.
    AsAsked(&'static str, fn(&Setup) -> Option<Value>),
    /// The scan records a file's path under the option's own name, and only the last part of that counts.
    FileName,
    /// It does not change the volume.
    Absent,
}

pub(in crate::recon) fn settings_as_asked(asked: &Setup) -> Value {
    let mut settings = asked.provenance(None);
    for key in ["input", "last_input"] {
        keep_file_name(&mut settings["scan"][key]);
    }
    for parameter in super::all() {
        match parameter.in_identity {
            InIdentity::AsAsked(key, value_in) => {
                value_in(asked).into_iter().for_each(|value| settings[key] = value)
            }
            InIdentity::FileName => keep_file_name(&mut settings["scan"][parameter.keyword()]),
            InIdentity::AsUsed | InIdentity::Absent => {}
        }
    }
    settings
}

/// Drops the folders from a path, since a scan may be moved, or staged on each node. A dataset's name stays.
fn keep_file_name(path: &mut Value) {
    if let Some(name) = path.as_str() {
        let file = name.split("::").next().unwrap_or(name).trim_end_matches(is_separator);
        *path = name[file.rfind(is_separator).map_or(0, |at| at + 1)..].into();
    }
}
