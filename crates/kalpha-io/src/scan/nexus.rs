//! NXtomo, and Diamond's NeXus files that only have a detector with image keys.

use super::metadata::{self, DISTANCE, ENERGY, PIXEL, number};
use super::{Angles, Notes, Place, Places, Translation};
use crate::hdf5::Reader;
use crate::{Error, Result};

fn is_tomo(file: &Reader, group: &str) -> bool {
    let definition =
        file.text(&format!("{group}/definition")).or_else(|| file.group_attribute(group, "definition"));
    definition.is_some_and(|name| name.eq_ignore_ascii_case("NXtomo"))
}

/// Entries and subentries of NXtomo, or else detectors.
pub(super) fn entries(file: &Reader) -> Vec<String> {
    let scans_in = |entry: String| {
        if is_tomo(file, &entry) {
            return vec![entry];
        }
        let subentries: Vec<_> =
            file.members(&entry).into_iter().filter(|group| is_tomo(file, group)).collect();
        let has_keys = |detector: &str| {
            file.has(&format!("{detector}/image_key"))
                || file.has(&format!("{entry}/instrument/image_key/image_key"))
        };
        if !subentries.is_empty() {
            return subentries;
        }
        let mut detectors = file.members(&format!("{entry}/instrument"));
        detectors.retain(|detector| has_keys(detector) && file.has(&format!("{detector}/data")));
        let frames = |detector: &String| {
            file.dataset(&format!("{detector}/data")).map(|found| {
                found.is_some_and(|found| {
                    found.shape.len() >= 3 && found.shape[1..].iter().product::<usize>() > 1
                })
            })
        };
        // Links that lead nowhere are usual. They matter only if no detector has frames.
        let has_frames = detectors.iter().any(|detector| frames(detector).unwrap_or(false));
        detectors.retain(|detector| frames(detector).unwrap_or(!has_frames));
        detectors
    };
    file.members("/").into_iter().flat_map(scans_in).collect()
}

/// The path of the frames, if the file has just one scan.
pub(super) fn only_frames(file: &Reader) -> Option<String> {
    let [scan] = &entries(file)[..] else { return None };
    let within = if is_tomo(file, scan) { &["instrument/detector/data", "data/data"][..] } else { &["data"] };
    within.iter().map(|name| format!("{scan}/{name}")).find(|name| file.has(name))
}

/// The image keys that belong to a dataset called `data`, and whether they tell return views from projections.
pub(super) fn keys_beside(file: &Reader, dataset: &str) -> Option<(Place, bool)> {
    let group = dataset.strip_suffix("data")?.strip_suffix('/')?;
    let (parent, own) = group.rsplit_once('/').unwrap_or_default();
    // NXtomo's `data` group shows the detector's frames. Diamond keeps the keys in a group beside the detector's.
    let detector = if own == "data" { format!("{parent}/instrument/detector") } else { group.to_owned() };
    let named =
        |name: &str| [group, &detector].into_iter().find_map(|group| Place::first_in(file, group, &[name]));
    let plain = || named("image_key").or_else(|| Place::first_in(file, parent, &["image_key/image_key"]));
    named("image_key_control").map(|keys| (keys, true)).or_else(|| Some((plain()?, false)))
}

pub(super) fn places(file: &Reader, scan: &str, notes: &mut Notes) -> Result<Places> {
    let (layout, entry, detector) = match scan.rsplit_once("/instrument/").filter(|_| !is_tomo(file, scan)) {
        Some((entry, _)) => ("NeXus", entry, scan.to_owned()),
        None => ("NXtomo", scan, format!("{scan}/instrument/detector")),
    };
    let of_detector = |name: &str| {
        Place::first_in(file, &detector, &[name])
            .or_else(|| Place::first_in(file, entry, &[&format!("data/{name}")]))
    };
    let stack = of_detector("data").ok_or_else(|| {
        Error::input(file.path(), format_args!("has no {detector}/data. Name the frames, as FILE::/DATASET"))
    })?;
    let mut places = Places::new(format!("{layout}, {scan}"), stack);
    places.keys = of_detector("image_key_control");
    places.has_control_keys = places.keys.is_some();
    places.keys = places
        .keys
        .or_else(|| of_detector("image_key"))
        .or_else(|| Place::first_in(file, entry, &["instrument/image_key/image_key"]));
    notes.warnings.extend(places.keys.is_none().then(|| {
        format!("{detector} has no image_key, so every frame is taken as a view, unless --keys is given")
    }));
    places.angles = match Place::first_in(file, entry, &["sample/rotation_angle", "data/rotation_angle"]) {
        Some(angles) => Angles::In(angles),
        None => motor(file, entry, &detector, notes),
    };
    places.flips = flips(file, Frame::of(file, entry, &detector), &detector, notes);
    places.translations = Translation::all_in(file, &format!("{entry}/sample"));
    places.monitor = Place::first_in(file, entry, &["control/data"]);

    let at =
        |group: &str, names: &[&str]| names.iter().map(|name| format!("{group}/{name}")).collect::<Vec<_>>();
    places.quantities.pixel_size = metadata::note(
        file,
        "pixel size",
        &[at(entry, &["sample/x_pixel_size"]), at(&detector, &["x_pixel_size"])].concat(),
        (&PIXEL, "m"),
        notes,
    );
    let heights = [at(entry, &["sample/y_pixel_size"]), at(&detector, &["y_pixel_size"])].concat();
    metadata::check_square(file, &places.quantities, (&heights, "m"), notes);
    places.quantities.distance = metadata::note(
        file,
        "distance",
        &[at(entry, &["sample/propagation_distance"]), at(&detector, &["distance"])].concat(),
        (&DISTANCE, "m"),
        notes,
    );
    places.quantities.energy = metadata::note(
        file,
        "energy",
        &at(entry, &["instrument/beam/incident_energy", "beam/incident_energy"]),
        (&ENERGY, "keV"),
        notes,
    );
    Ok(places)
}

/// Diamond names the angles after their motor, in a group that is named after the detector.
fn motor(file: &Reader, entry: &str, detector: &str, notes: &mut Notes) -> Angles {
    let group = format!("{entry}/{}", detector.rsplit('/').next().unwrap_or_default());
    let is_angle = |name: &String| {
        ["theta", "rot", "angle"].iter().any(|word| name[group.len()..].to_lowercase().contains(word))
    };
    let mut motors: Vec<_> = file
        .members(&group)
        .into_iter()
        .filter(is_angle)
        .filter(|name| file.dataset(name).is_ok_and(|found| found.is_some()))
        .collect();
    // Where the motor was is better than where it was sent.
    if motors.iter().any(|name| !name.ends_with("_set")) {
        motors.retain(|name| !name.ends_with("_set"));
    }
    match &motors[..] {
        [only] => {
            notes.assumed.push(format!("the angles are {only}, by its name"));
            Angles::In(Place::dataset(file, only))
        }
        [] => Angles::Missing(format!("{entry}/sample/rotation_angle, or a motor in {group}")),
        _ => Angles::Missing(format!("they may be any of {}", motors.join(", "))),
    }
}

/// The coordinate system in which a file states how its detector is turned.
#[derive(Clone, Copy, PartialEq)]
enum Frame {
    /// That of NeXus, and of NXtomo from version 2.0: z is along the beam, and y is up.
    McStas,
    /// That of earlier NXtomo: x is along the beam, and z is up.
    Esrf,
}

impl Frame {
    fn of(file: &Reader, entry: &str, detector: &str) -> Self {
        let gravity = file.dataset(&format!("{detector}/transformations/gravity")).ok().flatten();
        let falls_along_y = gravity
            .and_then(|gravity| gravity.number_attribute("vector"))
            .is_some_and(|vector| matches!(vector[..], [_, y, _] if y != 0.0));
        let version = file
            .group_number(entry, "version")
            .or_else(|| file.group_attribute(entry, "version")?.parse().ok());
        let is_stated = file.group_attribute(entry, "NeXus_Coordinate_System").is_some();
        let is_mcstas = is_stated
            || falls_along_y
            || version.is_some_and(|version| version >= 2.0)
            || !is_tomo(file, entry);
        if is_mcstas { Self::McStas } else { Self::Esrf }
    }

    /// Whether half a turn about x, y or z reverses the rows, and whether it reverses the columns.
    fn flips_by_half_turn(self, [x, y, z]: [bool; 3]) -> [bool; 2] {
        let [about_beam, about_vertical, about_horizontal] =
            if self == Self::McStas { [z, y, x] } else { [x, z, y] };
        [about_beam || about_horizontal, about_beam || about_vertical]
    }
}

/// Whether the rows, and the columns, are stored in reverse.
fn flips(file: &Reader, frame: Frame, detector: &str, notes: &mut Notes) -> [bool; 2] {
    let transformations = file.members(&format!("{detector}/transformations"));
    let mut flips = [false; 2];
    let mut has_turns = false;
    for name in &transformations {
        let Some(turn) = file
            .dataset(name)
            .ok()
            .flatten()
            .filter(|found| found.text_attribute("transformation_type").as_deref() == Some("rotation"))
        else {
            continue;
        };
        has_turns = true;
        let is_radians = turn.text_attribute("units").is_some_and(|unit| unit.starts_with("rad"));
        let degrees = number(file, name)
            .map(|angle| if is_radians { angle.to_degrees() } else { angle })
            .unwrap_or(f64::NAN);
        let along = turn
            .number_attribute("vector")
            .unwrap_or_default()
            .iter()
            .map(|&part| part != 0.0)
            .collect::<Vec<_>>();
        match ((degrees / 180.0).round().rem_euclid(2.0) == 1.0, &along[..]) {
            (false, _) if (degrees / 180.0 - (degrees / 180.0).round()).abs() < 1e-5 => {}
            (true, &[x, y, z])
                if (degrees.abs() % 360.0 - 180.0).abs() < 1e-3
                    && [x, y, z].iter().filter(|&&is| is).count() == 1 =>
            {
                let [rows, columns] = frame.flips_by_half_turn([x, y, z]);
                flips = [flips[0] ^ rows, flips[1] ^ columns];
                notes.readings.extend((frame == Frame::Esrf).then(|| "a flip in the ESRF's frame".into()));
            }
            _ => notes.warnings.push(format!(
                "{name} turns the detector by {degrees} degrees, which is no flip, and is ignored"
            )),
        }
    }
    if !has_turns {
        flips = ["y_flipped", "x_flipped"].map(|name| file.is_true(&format!("{detector}/{name}")));
    }
    let flipped: Vec<_> =
        flips.iter().zip(["rows", "columns"]).filter(|(is, _)| **is).map(|(_, axis)| axis).collect();
    if !flipped.is_empty() {
        notes.found.push((
            "flips",
            format!("{} are reversed, as {detector} says, and counted after that", flipped.join(" and ")),
        ));
    }
    flips
}
