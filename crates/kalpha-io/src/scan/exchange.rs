//! The Data Exchange layout of the Advanced Photon Source.

use super::metadata::{self, DISTANCE, ENERGY, PIXEL, number};
use super::{Angles, Notes, Place, Places, When, first_in, named};
use crate::hdf5::Reader;
use crate::{Result, StoredAngles};

const ACQUISITION: &str = "/process/acquisition";
const MOST_FRAMES: usize = 1 << 24;

pub(super) fn is_views(dataset: &str) -> bool {
    dataset.trim_start_matches('/').strip_suffix("/data").is_some_and(is_entry)
}

fn is_entry(name: &str) -> bool {
    name.strip_prefix("exchange")
        .is_some_and(|rest| rest.chars().all(|letter| letter.is_ascii_digit() || letter == '_'))
}

pub(super) fn entries(file: &Reader) -> Vec<String> {
    file.members("/")
        .into_iter()
        .filter(|name| is_entry(&name[1..]) && file.has(&format!("{name}/data")))
        .collect()
}

pub(super) fn places(file: &Reader, entry: &str, notes: &mut Notes) -> Result<Places> {
    let views = format!("{entry}/data");
    let mut places = Places::new(format!("Data Exchange, {entry}"), Place::Named(named(file.path(), &views)));
    let is_empty = |name: &str| {
        file.dataset(&format!("{entry}/{name}"))
            .is_ok_and(|found| found.is_some_and(|found| found.shape.contains(&0)))
    };
    let frames = |name: &str| first_in(file, entry, &[name]).filter(|_| !is_empty(name)).map(Place::Named);
    let mode = file.text(&format!("{ACQUISITION}/flat_fields/flat_field_mode"));
    let when = match first_in(file, entry, &["theta_white"]) {
        _ if mode.is_some_and(|mode| mode.eq_ignore_ascii_case("both")) => When::BothEnds,
        Some(angles) => When::AtAngles(angles),
        None => When::AfterViews(0),
    };
    places.flats.extend(frames("data_white").map(|flats| (when, flats)));
    places.darks = frames("data_dark");
    places.constants =
        ["flat", "dark"].map(|kind| number(file, &format!("{ACQUISITION}/{kind}_fields/{kind}_field_value")));
    places.angles = first_in(file, entry, &["theta"])
        .map(Angles::In)
        .or_else(|| planned_angles(file))
        .unwrap_or(Angles::Missing(format!("{entry}/theta")));
    places.triggers = triggers(file, &views);

    let under = |names: &[&str]| {
        names.iter().map(|name| format!("/measurement/instrument/{name}")).collect::<Vec<_>>()
    };
    let at_sample = under(&[
        "detection_system/objective/resolution",
        "objective/resolution",
        "detector/actual_pixel_size_x",
    ]);
    places.quantities.pixel_size = metadata::note(file, "pixel size", &at_sample, (&PIXEL, "um"), notes);
    metadata::check_square(
        file,
        &places.quantities,
        (&under(&["detector/actual_pixel_size_y"]), "um"),
        notes,
    );
    metadata::note(
        file,
        "camera pixel",
        &under(&["detector/pixel_size_x", "detector/pixel_size"]),
        (&PIXEL, "um"),
        notes,
    );
    places.quantities.energy =
        metadata::note(file, "energy", &under(&["monochromator/energy"]), (&ENERGY, "keV"), notes);
    let distances = under(&["detector_motor_stack/setup/z", "camera_motor_stack/setup/camera_distance"]);
    places.quantities.distance = metadata::note(file, "distance", &distances, (&DISTANCE, "mm"), notes);
    Ok(places)
}

fn planned_angles(file: &Reader) -> Option<Angles> {
    let group = format!("{ACQUISITION}/rotation");
    let [start, step, count] = ["rotation_start", "rotation_step", "num_angles"]
        .map(|name| number(file, &format!("{group}/{name}")));
    let (start, step, count) =
        (start?, step?, count.filter(|count| (1.0..=MOST_FRAMES as f64).contains(count))?);
    let values = (0..count as usize).map(|view| start + step * view as f64).collect();
    Some(Angles::Stated(
        StoredAngles { values, unit: Some("degrees".into()) },
        named(file.path(), &group).display().to_string(),
    ))
}

/// The camera numbers every frame that it takes, so those that it dropped leave gaps.
fn triggers(file: &Reader, views: &str) -> Option<Vec<usize>> {
    let numbers = file.dataset("/defaults/NDArrayUniqueId").ok()??.numbers(MOST_FRAMES).ok()?;
    let own: Vec<_> = match file.texts("/defaults/HDF5FrameLocation", MOST_FRAMES as u64) {
        Some(places) => numbers
            .into_iter()
            .zip(places)
            .filter(|(_, place)| place == views)
            .map(|(number, _)| number)
            .collect(),
        None => numbers,
    };
    own.windows(2)
        .all(|pair| pair[1] >= pair[0] + 1.0)
        .then(|| own.iter().map(|number| (number - own[0]) as usize).collect())
}
