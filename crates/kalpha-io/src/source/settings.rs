//! The settings that kalpha stores with an output of its own, and what they say of its values.

use serde_json::Value;

use crate::{Dtype, InputFile, read_text};

const LARGEST_SIDECAR_MEBIBYTES: u64 = 256;

/// The settings in the JSON file beside an array of this `shape`, for the formats that have no room for them.
pub(super) fn beside(input: &InputFile, shape: &[usize]) -> Option<Value> {
    let text = read_text(&input.path().with_added_extension("json"), LARGEST_SIDECAR_MEBIBYTES).ok()?;
    // The array may have been saved anew by another program, which leaves the settings of the older one beside it.
    parse(&text).filter(|settings| width_by(settings) == shape.last().map(|&width| width as u64))
}

/// The width of the slices of a volume with these settings.
fn width_by(settings: &Value) -> Option<u64> {
    let [left, right] = [0, 1].map(|end| settings["box"][1][end].as_u64());
    right.zip(left).map_or(settings["size"].as_u64(), |(right, left)| right.checked_sub(left))
}

/// The settings in a JSON text, if kalpha wrote them.
pub(super) fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().and_then(own)
}

/// `settings`, if kalpha wrote them.
pub(super) fn own(settings: Value) -> Option<Value> {
    settings.get("kalpha_format").is_some().then_some(settings)
}

/// How the stored numbers of a reconstructed volume give attenuation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Scale {
    /// A stored number stands for `offset + step * number`, in the volume's units.
    pub offset: f64,
    pub step: f64,
    /// The factor from the volume's units to attenuation per voxel.
    pub to_per_voxel: f64,
}

impl Scale {
    /// The scale that leaves values as they are stored.
    pub const NONE: Self = Self { offset: 0.0, step: 1.0, to_per_voxel: 1.0 };

    /// The scale of an array with these settings. Settings that describe another type are left over from another array.
    pub fn of(settings: &Value, dtype: Dtype) -> Self {
        let ends = settings["range"][0].as_f64().zip(settings["range"][1].as_f64());
        let (offset, step) = match (settings["bits"].as_u64(), dtype, ends) {
            (Some(8), Dtype::U8, Some((low, high))) => (low, (high - low) / f64::from(u8::MAX)),
            (Some(16), Dtype::U16, Some((low, high))) => (low, (high - low) / f64::from(u16::MAX)),
            (Some(32), Dtype::F32, _) => (0.0, 1.0),
            _ => return Self::NONE,
        };
        let metres = match settings["units"].as_str() {
            Some("per-mm") => Some(1e-3),
            Some("per-cm") => Some(1e-2),
            _ => None,
        };
        let voxel_width = settings["voxel_size"][2].as_f64();
        Self { offset, step, to_per_voxel: voxel_width.zip(metres).map_or(1.0, |(width, unit)| width / unit) }
    }

    pub fn has_levels(self) -> bool {
        self.offset != 0.0 || self.step != 1.0
    }
}
