//! The `.info` file in a folder of the ESRF's EDF frames.

use std::path::{Path, PathBuf};

use super::metadata::{self, DISTANCE, ENERGY, Kind, PIXEL, number_and_unit};
use super::{Notes, Quantities};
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

    /// The text that `key` is set to, without a comment that ends the line.
    fn value(&self, key: &str) -> Option<&str> {
        let mut pairs = self.text.split(['\n', '\r']).filter_map(|line| line.split_once('='));
        let (_, value) = pairs.find(|(own, _)| own.trim().eq_ignore_ascii_case(key))?;
        Some(value.split(['#', ';']).next()?.trim()).filter(|value| !value.is_empty())
    }

    /// The number that `key` is set to, if it is followed by nothing or by one of the `units`.
    fn number(&self, key: &str, units: &[&str]) -> Option<f64> {
        let (number, unit) = number_and_unit(self.value(key)?)?;
        (unit.is_empty() || units.contains(&unit.to_lowercase().as_str())).then_some(number)
    }

    fn count(&self, key: &str) -> Option<u32> {
        self.number(key, &[])
            .filter(|count| (1.0..1e7).contains(count) && count.fract() == 0.0)
            .map(|count| count as u32)
    }

    /// The planned angles of the views. Any further frames are return views.
    pub fn angles(&self) -> Option<Table> {
        let count = self.count("TOMO_N")?;
        let range = self.number("ScanRange", &["deg", "degree", "degrees", "°"])?;
        Some(Table::of_degrees((0..count).map(|view| range * f64::from(view) / f64::from(count)).collect()))
    }

    /// How many exposures `darkend0000.edf` is the sum of.
    pub fn summed_darks(&self) -> Option<u32> {
        self.count("DARK_N")
    }

    /// The quantities that the file states. Unless it names their units, it has the pixel size in micrometres, the
    /// distance in millimetres, and the energy in keV.
    pub fn quantities(&self, notes: &mut Notes) -> Quantities {
        let mut quantity = |what, key: &str, kind: &Kind, usual| {
            metadata::note_text(
                what,
                self.value(key)?,
                &format!("{key} in {}", self.path.display()),
                kind,
                usual,
                notes,
            )
        };
        Quantities {
            pixel_size: quantity("pixel size", "PixelSize", &PIXEL, "um"),
            distance: quantity("distance", "Distance", &DISTANCE, "mm"),
            energy: quantity("energy", "Energy", &ENERGY, "keV"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn info(text: &str) -> Info {
        Info { path: "scan.info".into(), text: text.into() }
    }

    #[test]
    fn a_value_may_have_a_unit_and_a_comment() {
        let info = info(
            "DARK_N= 20 # darks\nPixelSize= 0.65 um\nDistance= 0,5m ; 2 stages\nEnergy= 2e4 [eV]\n\
             TOMO_N= 2#views\nScanRange= 180 deg",
        );
        assert_eq!(info.summed_darks(), Some(20));
        assert_eq!(info.angles().unwrap().values, [0.0, 90.0]);
        let Quantities { pixel_size, distance, energy } = info.quantities(&mut Notes::default());
        assert_eq!([pixel_size, distance, energy].map(|stated| stated.unwrap().value), [0.65, 5e5, 20.0]);
    }

    #[test]
    fn a_quantity_that_cannot_be_read_is_ignored_with_a_warning() {
        let mut notes = Notes::default();
        let quantities = info("PixelSize= 0.65 keV\nDistance= far\nEnergy= 0").quantities(&mut notes);
        assert!(quantities.pixel_size.is_none() && quantities.distance.is_none());
        assert_eq!(notes.warnings.len(), 2);
    }
}
