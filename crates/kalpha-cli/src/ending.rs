//! The ending of every command that writes an array to a file: its warnings, its closing line, and the same as JSON.

use std::fmt::Display;
use std::path::Path;
use std::time::Instant;

use kalpha::Device;
use serde_json::Value;

use crate::console::Console;

/// A job that has written its output.
pub struct FileJob<'a> {
    pub started: Instant,
    pub devices: &'a [Device],
    pub output: &'a Path,
    pub warnings: &'a [String],
}

impl FileJob<'_> {
    fn listed(&self, name: fn(&Device) -> String, joint: &str) -> String {
        self.devices.iter().map(name).collect::<Vec<_>>().join(joint)
    }

    /// Shows the warnings and the closing line, which starts with what was `done` and ends with any `remarks`.
    /// The pace is that of the `steps` that were made, if those are counted.
    pub fn say(&self, console: &Console, done: impl Display, steps: Option<usize>, remarks: &[String]) {
        let seconds = self.started.elapsed().as_secs_f64();
        let pace =
            steps.map(|steps| format!(" ({:.1} a second)", steps as f64 / seconds)).unwrap_or_default();
        let devices = self.listed(|device| format!("{device:?}"), " and ");
        let remarks: String = remarks.iter().map(|remark| format!(", {remark}")).collect();
        console.warn(self.warnings);
        console.say(format_args!(
            "{done} to {} in {seconds:.2} s{pace} on {devices}{remarks}",
            self.output.display()
        ));
    }

    /// Adds what all such jobs report to a command's own `summary`.
    pub fn summary(&self, mut summary: Value) -> Value {
        summary["output"] = self.output.to_string_lossy().into();
        summary["device"] = self.listed(|device| device.id().to_string(), ",").into();
        summary["device_name"] = self.listed(Device::name, ", ").into();
        summary["warnings"] = self.warnings.into();
        summary["seconds"] = self.started.elapsed().as_secs_f64().into();
        summary
    }
}
