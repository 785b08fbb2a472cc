//! NXtomo, and Diamond's NeXus files that only have a detector with image keys.

use super::metadata::{self, DISTANCE, ENERGY, PIXEL};
use super::{Angles, Exposures, Notes, Place, Places, Quantities, Translation, flips};
use crate::hdf5::Reader;
use crate::{Error, Result};

/// Whether a group's definition is NXtomo.
pub(super) fn is_tomo(file: &Reader, group: &str) -> bool {
    let definition =
        file.text(&format!("{group}/definition")).or_else(|| file.group_attribute(group, "definition"));
    definition.is_some_and(|name| name.eq_ignore_ascii_case("NXtomo"))
}

/// The paths of the file's scans.
pub(super) fn entries(file: &Reader) -> Vec<String> {
    file.members("/").into_iter().flat_map(|entry| scans_in(file, entry)).collect()
}

/// The entry itself if it is NXtomo, or else its NXtomo subentries, or else its detectors.
fn scans_in(file: &Reader, entry: String) -> Vec<String> {
    if is_tomo(file, &entry) {
        return vec![entry];
    }
    let subentries: Vec<_> = file.members(&entry).into_iter().filter(|group| is_tomo(file, group)).collect();
    if subentries.is_empty() { detectors_in(file, &entry) } else { subentries }
}

/// The detectors of an entry that have image keys and frames.
fn detectors_in(file: &Reader, entry: &str) -> Vec<String> {
    let has_keys = |detector: &str| {
        file.has(&format!("{detector}/image_key"))
            || file.has(&format!("{entry}/instrument/image_key/image_key"))
    };
    let mut detectors = file.members(&format!("{entry}/instrument"));
    detectors.retain(|detector| has_keys(detector) && file.has(&format!("{detector}/data")));
    // Links that lead nowhere are usual. They matter only if no detector has frames.
    let any_has_frames = detectors.iter().any(|detector| has_frames(file, detector).unwrap_or(false));
    detectors.retain(|detector| has_frames(file, detector).unwrap_or(!any_has_frames));
    detectors
}

/// Whether a detector's data are images of more than one pixel.
fn has_frames(file: &Reader, detector: &str) -> Result<bool> {
    let data = file.dataset(&format!("{detector}/data"))?;
    Ok(data.is_some_and(|data| data.shape.len() >= 3 && data.shape[1..].iter().product::<usize>() > 1))
}

/// The path of the frames, if the file has just one scan.
pub(super) fn only_frames(file: &Reader) -> Option<String> {
    let [scan] = &entries(file)[..] else { return None };
    let within = if is_tomo(file, scan) { &["instrument/detector/data", "data/data"][..] } else { &["data"] };
    within.iter().map(|name| format!("{scan}/{name}")).find(|name| file.has(name))
}

/// A dataset of image keys.
pub(super) struct ImageKeys {
    pub place: Place,
    /// Whether the keys tell return views from projections.
    pub are_control_keys: bool,
}

/// The image keys that belong to a dataset called `data`.
pub(super) fn keys_beside(file: &Reader, dataset: &str) -> Option<ImageKeys> {
    let group = dataset.strip_suffix("data")?.strip_suffix('/')?;
    let (parent, own) = group.rsplit_once('/').unwrap_or_default();
    // NXtomo's `data` group shows the detector's frames. Diamond keeps the keys in a group beside the detector's.
    let detector = if own == "data" { format!("{parent}/instrument/detector") } else { group.to_owned() };
    let named =
        |name: &str| [group, &detector].into_iter().find_map(|group| Place::first_in(file, group, &[name]));
    if let Some(place) = named("image_key_control") {
        return Some(ImageKeys { place, are_control_keys: true });
    }
    let place = named("image_key").or_else(|| Place::first_in(file, parent, &["image_key/image_key"]))?;
    Some(ImageKeys { place, are_control_keys: false })
}

/// Where the parts of a scan are. `scan` is an NXtomo entry, or the detector of another NeXus entry.
pub(super) fn places(file: &Reader, scan: &str, notes: &mut Notes) -> Result<Places> {
    let plain_entry =
        scan.rsplit_once("/instrument/").map(|(entry, _)| entry).filter(|_| !is_tomo(file, scan));
    let layout = if plain_entry.is_some() { "NeXus" } else { "NXtomo" };
    let entry = plain_entry.unwrap_or(scan);
    let detector =
        if plain_entry.is_some() { scan.to_owned() } else { format!("{scan}/instrument/detector") };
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
        None => angles_of_motor(file, entry, &detector, notes),
    };
    places.flips = flips::of_detector(file, entry, &detector, notes);
    places.translations = Translation::all_in(file, entry);
    places.monitor = Place::first_in(file, entry, &["control/data"]);
    places.exposures = of_detector("count_time").map(|times| Exposures { times, of_flats: None });
    places.quantities = quantities(file, entry, &detector, notes);
    Ok(places)
}

fn quantities(file: &Reader, entry: &str, detector: &str, notes: &mut Notes) -> Quantities {
    let widths = [format!("{entry}/sample/x_pixel_size"), format!("{detector}/x_pixel_size")];
    let heights = [format!("{entry}/sample/y_pixel_size"), format!("{detector}/y_pixel_size")];
    let distances = [format!("{entry}/sample/propagation_distance"), format!("{detector}/distance")];
    let energies =
        [format!("{entry}/instrument/beam/incident_energy"), format!("{entry}/beam/incident_energy")];

    let pixel_size = metadata::note(file, "pixel size", &widths, &PIXEL, "m", notes);
    metadata::check_square(file, pixel_size.as_ref(), &heights, "m", notes);
    let distance = metadata::note(file, "distance", &distances, &DISTANCE, "m", notes);
    let energy = metadata::note(file, "energy", &energies, &ENERGY, "keV", notes);
    Quantities { pixel_size, distance, energy }
}

/// Finds the angles as Diamond stores them: named after their motor, in a group that is named after the detector.
fn angles_of_motor(file: &Reader, entry: &str, detector: &str, notes: &mut Notes) -> Angles {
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
