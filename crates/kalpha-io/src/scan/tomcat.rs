//! The beamline TOMCAT of the Swiss Light Source: one series of TIFF files, with the darks, the flats, the views and the flats
//! again. `NAME.log` has their counts, in lines of `Key [unit] : value`.

use std::path::{Path, PathBuf};

use super::metadata::{self, ENERGY, Kind, PIXEL};
use super::views::{DARK, FLAT, VIEW};
use super::{Angles, Notes, Place, Places, Quantities};
use crate::frames::MOST_FRAMES;
use crate::paths::{entries, has_ending};
use crate::source::names;
use crate::{Error, InputFile, Result, Table, read_text};

const VIEW_COUNT: &str = "Number of projections";
const DARK_COUNT: &str = "Number of darks";
/// The folder in which the beamline keeps a scan's frames.
const FRAME_FOLDER: &str = "tif";

pub(super) struct Log {
    pub path: PathBuf,
    text: String,
}

impl Log {
    /// Gives `None` for any other file than such a log.
    pub fn of(file: &Path) -> Option<Self> {
        let text = has_ending(file, &["log"]).then(|| read_text(file, 16).ok())??;
        Some(Self { path: file.to_owned(), text })
            .filter(|log| [VIEW_COUNT, DARK_COUNT].iter().all(|key| log.value(key).is_some()))
    }

    /// The only log in a scan's folder, or in its folder of frames, that has frames.
    pub fn in_folder(folder: &Path) -> Option<Self> {
        [folder.join(FRAME_FOLDER), folder.to_owned()].iter().find_map(|folder| {
            let logs = entries(folder).ok()?.into_iter().filter_map(|file| Self::of(&file));
            let [only] =
                <[_; 1]>::try_from(Vec::from_iter(logs.filter(|log| !log.frames().is_empty()))).ok()?;
            Some(only)
        })
    }

    /// The value of the first key that is `name`, or starts with it as a phrase.
    fn value(&self, name: &str) -> Option<&str> {
        let is_named = |key: &str| {
            let mut words = key.split_whitespace();
            name.split(' ').all(|word| words.next().is_some_and(|own| own.eq_ignore_ascii_case(word)))
        };
        let mut pairs = self.text.split(['\n', '\r']).filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| is_named(key)).map(|(_, value)| value.trim())
    }

    fn number(&self, name: &str) -> Result<f64> {
        let text = self
            .value(name)
            .ok_or_else(|| Error::input(&self.path, format_args!("lacks `{name}`. Add it")))?;
        let number = text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| {
            Error::input(&self.path, format_args!("has no number in `{name}`. Mend that line"))
        })
    }

    fn count(&self, name: &str) -> Result<usize> {
        let count = self.number(name)?;
        if count.fract() != 0.0 || !(0.0..=(MOST_FRAMES / 4) as f64).contains(&count) {
            return Err(Error::input(
                &self.path,
                format_args!("has {count} as `{name}`, which is no count of frames. Mend that line"),
            ));
        }
        Ok(count as usize)
    }

    /// The files that are named by the scan's prefix and a number.
    fn frames(&self) -> Vec<PathBuf> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let own_name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let with_prefix = |files: &[PathBuf], prefix: &str| {
            let is_numbered = |file: &&PathBuf| {
                let stem = names::stem(file).filter(|_| names::is_usual(file)).unwrap_or_default();
                stem.strip_prefix(&prefix.to_lowercase())
                    .is_some_and(|number| number.trim_start_matches('_').parse::<u32>().is_ok())
            };
            files.iter().filter(is_numbered).cloned().collect::<Vec<_>>()
        };
        let of_folder = |folder: &PathBuf| {
            let files = entries(folder).ok()?;
            let prefixes = self.value("File Prefix").into_iter().chain([&own_name[..]]);
            prefixes.map(|prefix| with_prefix(&files, prefix)).find(|frames| !frames.is_empty())
        };
        [folder.to_owned(), folder.join(FRAME_FOLDER)].iter().find_map(of_folder).unwrap_or_default()
    }

    /// The image key of each frame that was planned.
    fn planned_keys(&self) -> Result<Vec<i8>> {
        let is_set = |name: &&str| self.number(name).is_ok_and(|number| number > 0.0);
        if ["Number of inter-flats", "Flat frequency"].iter().all(is_set) {
            return Err(Error::input(
                &self.path,
                "has flats between the views (`Number of inter-flats`), whose places it does not state. Give --keys",
            ));
        }
        let flats = vec![FLAT; self.count("Number of flats")?];
        Ok([&vec![DARK; self.count(DARK_COUNT)?][..], &flats, &vec![VIEW; self.count(VIEW_COUNT)?], &flats]
            .concat())
    }

    fn angles(&self) -> Result<Table> {
        let count = self.count(VIEW_COUNT)?;
        let first = self.number("Rot Y min")?;
        let span = self.number("Rot Y max")? - first;
        // The stated step is rounded, so it only tells whether the last view is at the end of the span.
        let [with_end, without_end] =
            [count.saturating_sub(1), count].map(|steps| span / steps.max(1) as f64);
        let stated = self.number("Angular step").map_or(with_end, |step| step.copysign(span));
        let is_without_end = (stated - without_end).abs() < 0.1 * (stated - with_end).abs();
        let step = if is_without_end { without_end } else { with_end };
        Ok(Table::of_degrees((0..count).map(|view| first + step * view as f64).collect()))
    }

    pub fn places(&self, notes: &mut Notes) -> Result<Places> {
        let frames = self.frames();
        let numbers = frames.iter().filter_map(|file| names::pattern(file).1.last().map(|field| field.value));
        // The prefix may end in a digit, which runs into the four of the number.
        match numbers.min().map(|number| number % 10_000) {
            Some(0 | 1) => {}
            Some(first) => {
                return Err(Error::input(
                    &self.path,
                    format_args!(
                        "counts from frame 1, but the first TIFF file beside it has the number {first}. Restore the others"
                    ),
                ));
            }
            None => {
                return Err(Error::input(
                    &self.path,
                    "has no TIFF files of its name beside it. If the scan has an HDF5 file, give that",
                ));
            }
        }
        let origin = self.path.display().to_string();
        let mut places = Places::new("SLS TOMCAT", Place::Files(frames));
        places.stated_keys = Some(self.planned_keys().map(|keys| (keys, origin.clone())));
        places.has_control_keys = true;
        places.angles =
            self.angles().map_or_else(Angles::Unreadable, |angles| Angles::Stated(angles, origin.clone()));
        let mut quantity = |what, key: &str, kind: &Kind, unit| {
            metadata::note_text(what, self.value(key)?, &format!("`{key}` in {origin}"), kind, unit, notes)
        };
        places.quantities = Quantities {
            pixel_size: quantity("pixel size", "Actual pixel size", &PIXEL, "um"),
            energy: quantity("energy", "Beam energy", &ENERGY, "keV"),
            distance: None,
        };
        places.other_files.push(InputFile::new(&self.path));
        Ok(places)
    }
}
