//! The raw files of BLISS, which runs the beamlines of the ESRF.
//!
//! The entries are numbered `1.1`, `2.1` and so on. A *sequence* starts with an entry that has its settings. Each entry after that
//! has one series of darks, flats or views.

use super::metadata::{self, DISTANCE, ENERGY, PIXEL, number};
use super::views::{DARK, FLAT, RETURN_VIEW, VIEW};
use super::{Angles, Notes, Place, Places, Quantities};
use crate::frames::{Flips, MOST_FRAMES};
use crate::hdf5::Reader;
use crate::{Error, Result, Table};

/// How the title of a sequence's first entry starts.
const SEQUENCE_TITLES: [&str; 5] = ["tomo:", "sequence_of_scans", "holotomo", "multitomo", "pcotomo"];
/// How the title of a series starts, in a file that is too old to have image keys.
const SERIES_TITLES: [(&str, i8); 5] =
    [("dark", DARK), ("flat", FLAT), ("ref", FLAT), ("projections", VIEW), ("static images", RETURN_VIEW)];
/// The names of the beamlines' rotation motors, for a file that does not say which is its own.
const ROTATION_MOTORS: [&str; 10] =
    ["rotm", "mhsrot", "hsrot", "mrsrot", "hrsrot", "srot", "srot_eh2", "diffrz", "hrrz_trig", "rot"];
const MOST_NAMES: u64 = 64;

/// One scan of a file.
pub(super) struct Sequence {
    /// The path by which `--entry` chooses it.
    pub name: String,
    /// The path of the entry that has its settings.
    settings: String,
    series: Vec<Series>,
}

struct Series {
    entry: String,
    /// The image key of all its frames.
    key: i8,
}

/// The scans of a file. A sequence at several heights gives one for each.
pub(super) fn sequences(file: &Reader) -> Vec<Sequence> {
    let mut entries: Vec<_> = file
        .members("/")
        .into_iter()
        .filter_map(|entry| Some((entry[1..].strip_suffix(".1")?.parse::<u64>().ok()?, entry)))
        .collect();
    entries.sort();
    let mut sequences = Vec::<Sequence>::new();
    for (_, entry) in entries {
        let title = file.text(&format!("{entry}/title")).unwrap_or_default().to_lowercase();
        let stated_key = number(file, &format!("{entry}/technique/image_key")).map(|key| key as i8);
        let starts_sequence = file.has(&format!("{entry}/technique/scan_category"))
            || SEQUENCE_TITLES.iter().any(|start| title.starts_with(start));
        if starts_sequence && stated_key.is_none() {
            sequences.push(Sequence { name: entry.clone(), settings: entry, series: Vec::new() });
            continue;
        }
        let key = stated_key
            .or(SERIES_TITLES.iter().find(|(start, _)| title.starts_with(start)).map(|&(_, key)| key));
        if let Some((key, sequence)) =
            key.filter(|key| (RETURN_VIEW..=DARK).contains(key)).zip(sequences.last_mut())
        {
            sequence.series.push(Series { entry, key });
        }
    }
    let scans = sequences.into_iter().flat_map(|sequence| sequence.by_height(file));
    scans.filter(|scan| scan.series.iter().any(|series| series.key == VIEW)).collect()
}

impl Sequence {
    fn by_height(self, file: &Reader) -> Vec<Self> {
        if !file.text(&self.setting("title")).is_some_and(|title| title.starts_with("tomo:zseries")) {
            return vec![self];
        }
        let motors = [self.names(file, "technique/tomoconfig/translation_z"), vec!["sz".into()]].concat();
        let mut scans = Vec::<Self>::new();
        let mut last_height = None;
        for series in self.series {
            let height = positions(file, &series.entry, &motors).next().map(|heights| heights[0]);
            if scans.is_empty() || height != last_height {
                scans.push(Self {
                    name: series.entry.clone(),
                    settings: self.settings.clone(),
                    series: Vec::new(),
                });
            }
            last_height = height;
            scans.last_mut().into_iter().zip([series]).for_each(|(scan, series)| scan.series.push(series));
        }
        if let [only] = &mut scans[..] {
            only.name = self.name;
        }
        scans
    }

    fn setting(&self, name: &str) -> String {
        format!("{}/{name}", self.settings)
    }

    /// The strings of a setting. There are none if the file lacks it.
    fn names(&self, file: &Reader, name: &str) -> Vec<String> {
        file.texts(&self.setting(name), MOST_NAMES).unwrap_or_default()
    }

    /// The name of the camera: the one that the settings name, or else the only instrument with frames.
    fn camera(&self, file: &Reader) -> Result<String> {
        let first_views =
            self.series.iter().find(|series| series.key == VIEW).map_or(&self.name, |series| &series.entry);
        let instruments = format!("{first_views}/instrument");
        let mut named = self.names(file, "technique/tomoconfig/detector").into_iter();
        if let Some(camera) = named.find(|name| file.has(&format!("{instruments}/{name}/data"))) {
            return Ok(camera);
        }
        // A camera whose files are missing counts, so that the error names those.
        let has_frames = |instrument: &String| {
            file.dataset(&format!("{instrument}/data"))
                .map_or(true, |data| data.is_some_and(|data| data.shape.len() == 3))
        };
        match &file.members(&instruments).into_iter().filter(has_frames).collect::<Vec<_>>()[..] {
            [only] => Ok(only[instruments.len() + 1..].to_owned()),
            all => Err(Error::input(
                file.path(),
                format_args!(
                    "has {} cameras in {instruments}. Name the frames, as FILE::/DATASET",
                    all.len()
                ),
            )),
        }
    }

    /// The angle of each of the `count` views in an `entry`, in degrees.
    fn angles_in(&self, file: &Reader, entry: &str, count: usize) -> Option<Vec<f64>> {
        let of_series = |name: &str| {
            file.texts(&format!("{entry}/technique/{name}/motor"), MOST_NAMES).unwrap_or_default()
        };
        let usual = ROTATION_MOTORS.map(String::from).to_vec();
        let motors =
            [self.names(file, "technique/tomoconfig/rotation"), of_series("scan"), of_series("proj"), usual]
                .concat();
        // An encoder may also be read at the end of the last view.
        let mut angles = positions(file, entry, &motors)
            .find(|angles| angles.len() == count || angles.len() == count + 1)?;
        angles.truncate(count);
        if file.is_true(&self.setting("technique/tomoconfig/rotation_is_clockwise")) {
            angles.iter_mut().for_each(|angle| *angle = -*angle);
        }
        Some(angles)
    }

    fn flips(&self, file: &Reader, camera: &str) -> Flips {
        let optics = self
            .names(file, "technique/active_tomo_config")
            .into_iter()
            .flat_map(|config| self.names(file, &format!("instrument/{config}/tomo_detector")));
        if let Some([rows, columns]) = optics
            .map(|optic| self.names(file, &format!("instrument/{optic}/data_axes")))
            .find_map(|axes| <[_; 2]>::try_from(axes).ok())
        {
            return Flips { rows: rows == "z", columns: columns == "-y" };
        }
        let stated = [&format!("{camera}/"), ""].into_iter().find_map(|group| {
            file.dataset(&self.setting(&format!("technique/detector/{group}flipping"))).ok()??.numbers(2).ok()
        });
        match stated.as_deref() {
            Some(&[left_right, up_down]) => Flips { rows: up_down != 0.0, columns: left_right != 0.0 },
            _ => Flips::default(),
        }
    }

    fn quantities(&self, file: &Reader, notes: &mut Notes) -> Quantities {
        let under = |names: &[&str]| {
            Vec::from_iter(names.iter().map(|name| self.setting(&format!("technique/{name}"))))
        };
        let distances = under(&[
            "scan/effective_propagation_distance",
            "scan/propagation_distance",
            "scan/sample_detector_distance",
        ]);
        Quantities {
            pixel_size: metadata::note(
                file,
                "pixel size",
                &under(&["optic/sample_pixel_size"]),
                &PIXEL,
                "um",
                notes,
            ),
            distance: metadata::note(file, "distance", &distances, &DISTANCE, "mm", notes),
            energy: metadata::note(file, "energy", &under(&["scan/energy"]), &ENERGY, "keV", notes),
        }
    }

    pub fn places(&self, file: &Reader, notes: &mut Notes) -> Result<Places> {
        let camera = self.camera(file)?;
        let mut stacks = Vec::new();
        let mut keys = Vec::new();
        let mut angles = Ok(Vec::new());
        for Series { entry, key } in &self.series {
            let stack = Place::dataset(file, &format!("{entry}/instrument/{camera}/data"));
            let count = stack.open()?.shape().first().map_or(0, |&count| count.min(MOST_FRAMES));
            if *key == VIEW {
                let own = self
                    .angles_in(file, entry, count)
                    .ok_or_else(|| format!("a rotation motor with {count} positions in {entry}"));
                angles = angles.and_then(|earlier| Ok([earlier, own?].concat()));
            }
            keys.resize((keys.len() + count).min(MOST_FRAMES), *key);
            stacks.push(stack);
        }
        let origin = format!("{}::{}", file.path().display(), self.name);
        let mut places =
            Places::new(format!("ESRF BLISS, {}", self.name), Place::Joined(origin.clone(), stacks));
        places.stated_keys = Some(Ok((keys, origin.clone())));
        places.has_control_keys = true;
        places.angles =
            angles.map_or_else(Angles::Missing, |angles| Angles::Stated(Table::of_degrees(angles), origin));
        places.flips = self.flips(file, &camera);
        notes.found.extend(places.flips.described(&self.settings));
        places.quantities = self.quantities(file, notes);
        places.is_unfinished = !file.has(&self.setting("end_time"));
        if places.is_unfinished {
            notes.warnings.push(format!("{} has no end_time, so its sequence is still running or was aborted. Check that no frames are to come", self.settings));
        }
        Ok(places)
    }
}

/// Each record that an `entry` has of the positions of one of these `motors`. None is empty.
fn positions<'a>(
    file: &'a Reader,
    entry: &'a str,
    motors: &'a [String],
) -> impl Iterator<Item = Vec<f64>> + 'a {
    let records = move |motor: &String| {
        [
            format!("instrument/positioners/{motor}"),
            format!("measurement/{motor}"),
            format!("instrument/{motor}/value"),
            format!("instrument/{motor}/data"),
        ]
    };
    let read =
        move |record: String| file.dataset(&format!("{entry}/{record}")).ok()??.numbers(MOST_FRAMES).ok();
    motors.iter().flat_map(records).filter_map(read).filter(|positions| !positions.is_empty())
}
