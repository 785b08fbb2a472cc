//! The `.info` file in a folder of the ESRF's EDF frames.

use std::path::{Path, PathBuf};

use super::metadata::{DISTANCE, ENERGY, Kind, PIXEL};
use super::{Notes, Quantities, Quantity};
use crate::paths::entries;
use crate::{Table, read_text};

/// An `.info` file, which has lines of `Key= value`.
pub(super) struct Info {
    pub path: PathBuf,
    text: String,
}

impl Info {
    /// The file in `folder` whose name, without `.info` and in lower case, `is_own` accepts.
    pub fn find(folder: &Path, is_own: impl Fn(&str) -> bool) -> Option<Self> {
        let is_named = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            name.strip_suffix(".info").is_some_and(&is_own)
        };
        let [path] =
            <[_; 1]>::try_from(Vec::from_iter(entries(folder).ok()?.into_iter().filter(is_named))).ok()?;
        Some(Self { text: read_text(&path, 1).ok()?, path })
    }

    fn number(&self, key: &str) -> Option<f64> {
        let mut pairs = self.text.split(['\n', '\r']).filter_map(|line| line.split_once('='));
        let (_, value) = pairs.find(|(own, _)| own.trim().eq_ignore_ascii_case(key))?;
        value
            .trim()
            .replace('−', "-")
            .replace(',', ".")
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    }

    fn count(&self, key: &str) -> Option<u32> {
        self.number(key)
            .filter(|count| (1.0..1e7).contains(count) && count.fract() == 0.0)
            .map(|count| count as u32)
    }

    /// The planned angles of the views. Any further frames are return views.
    pub fn angles(&self) -> Option<Table> {
        let count = self.count("TOMO_N")?;
        let range = self.number("ScanRange")?;
        Some(Table::of_degrees((0..count).map(|view| range * f64::from(view) / f64::from(count)).collect()))
    }

    /// How many exposures `darkend0000.edf` is the sum of.
    pub fn summed_darks(&self) -> Option<u32> {
        self.count("DARK_N")
    }

    /// The quantities that the file states. It has the pixel size in micrometres, the distance in millimetres, and the
    /// energy in keV.
    pub fn quantities(&self, notes: &mut Notes) -> Quantities {
        let mut quantity = |what, key, kind: &Kind, unit_size: f64| {
            // A quantity that was not set is written as 0.
            let value = unit_size * self.number(key).filter(|&value| value != 0.0)?;
            if !kind.is_possible(value) {
                let path = self.path.display();
                notes.warnings.push(format!("{key} in {path} makes no sense as the {what}, and is ignored"));
                return None;
            }
            notes.found.push((what, format!("{}, from {}", kind.shown(value), self.path.display())));
            Some(Quantity { value, assumed: None })
        };
        Quantities {
            pixel_size: quantity("pixel size", "PixelSize", &PIXEL, 1.0),
            distance: quantity("distance", "Distance", &DISTANCE, 1e3),
            energy: quantity("energy", "Energy", &ENERGY, 1.0),
        }
    }
}
