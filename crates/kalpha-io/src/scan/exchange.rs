//! The Data Exchange layout of the Advanced Photon Source.

use super::metadata::{self, DISTANCE, ENERGY, PIXEL, number};
use super::{Angles, Exposures, Notes, Place, Places, Quantities, When};
use crate::frames::MOST_FRAMES;
use crate::hdf5::Reader;
use crate::{Result, Table};

const ACQUISITION: &str = "/process/acquisition";

/// Whether a dataset's path is that of the views of a Data Exchange scan.
pub(super) fn is_views(dataset: &str) -> bool {
    dataset.trim_start_matches('/').strip_suffix("/data").is_some_and(is_entry)
}

fn is_entry(name: &str) -> bool {
    name.strip_prefix("exchange")
        .is_some_and(|rest| rest.chars().all(|letter| letter.is_ascii_digit() || letter == '_'))
}

/// The paths of the file's Data Exchange scans.
pub(super) fn entries(file: &Reader) -> Vec<String> {
    file.members("/")
        .into_iter()
        .filter(|name| is_entry(&name[1..]) && file.has(&format!("{name}/data")))
        .collect()
}

/// Where the parts of the scan `entry` are.
pub(super) fn places(file: &Reader, entry: &str, notes: &mut Notes) -> Result<Places> {
    let views = format!("{entry}/data");
    let mut places = Places::new(format!("Data Exchange, {entry}"), Place::dataset(file, &views));
    let is_empty = |name: &str| {
        file.dataset(&format!("{entry}/{name}"))
            .is_ok_and(|found| found.is_some_and(|found| found.shape.contains(&0)))
    };
    let frames = |name: &str| Place::first_in(file, entry, &[name]).filter(|_| !is_empty(name));
    let mode_name = setting(file, "flat_fields", "flat_field_mode", "mode");
    let is_at_both_ends = file.text(&mode_name).is_some_and(|mode| mode.eq_ignore_ascii_case("both"));
    let when = match Place::first_in(file, entry, &["theta_white"]) {
        _ if is_at_both_ends => When::BothEnds,
        Some(angles) => When::AtAngles(angles),
        None => When::AfterViews(0),
    };
    notes
        .readings
        .extend((is_at_both_ends && mode_name.ends_with("/mode")).then(|| "flats at both ends".into()));
    places.flats.extend(frames("data_white").map(|flats| (when, flats)));
    places.darks = frames("data_dark");
    places.flat_constant = constant(file, "flat", &format!("{entry}/data_white"), notes);
    places.dark_constant = constant(file, "dark", &format!("{entry}/data_dark"), notes);
    places.angles = Place::first_in(file, entry, &["theta"])
        .map(Angles::In)
        .or_else(|| planned_angles(file))
        .unwrap_or(Angles::Missing(format!("{entry}/theta")));
    places.triggers = triggers(file, &views);
    places.exposures = exposures(file);
    places.quantities = quantities(file, notes);
    Ok(places)
}

/// The value that the file records for all pixels of a flat or a dark. `kind` says which, and `frames` is their dataset.
fn constant(file: &Reader, kind: &str, frames: &str, notes: &mut Notes) -> Option<f64> {
    let name = setting(file, &format!("{kind}_fields"), &format!("{kind}_field_value"), "value");
    let value = number(file, &name)?;
    let recorded = file.dataset(frames).ok().flatten();
    let has_several_frames =
        recorded.is_some_and(|frames| matches!(frames.shape[..], [count, _, _] if count > 1));
    if !has_several_frames && name.ends_with("/value") {
        notes.readings.push(format!("the {kind} level {value}"));
    }
    Some(value)
}

/// The exposure times. The flats have one of their own only if the file says that it is different.
fn exposures(file: &Reader) -> Option<Exposures> {
    let times = Place::first_in(file, "/measurement/instrument/detector", &["exposure_time"])?;
    let is_different = file
        .text(&setting(file, "flat_fields", "different_flat_exposure", "different_exposure"))
        .is_some_and(|answer| answer.eq_ignore_ascii_case("different"));
    let of_flats = number(file, &setting(file, "flat_fields", "flat_exposure_time", "exposure_time"));
    Some(Exposures { times, of_flats: of_flats.filter(|_| is_different) })
}

fn quantities(file: &Reader, notes: &mut Notes) -> Quantities {
    let under = |names: &[&str]| {
        names.iter().map(|name| format!("/measurement/instrument/{name}")).collect::<Vec<_>>()
    };
    let widths = under(&[
        "detection_system/objective/resolution",
        "objective/resolution",
        "detector/actual_pixel_size_x",
    ]);
    let heights = under(&["detector/actual_pixel_size_y"]);
    let camera_pixels = under(&["detector/pixel_size_x", "detector/pixel_size"]);
    let energies = under(&["monochromator/energy"]);
    let distances = under(&["detector_motor_stack/setup/z", "camera_motor_stack/setup/camera_distance"]);

    let pixel_size = metadata::note(file, "pixel size", &widths, &PIXEL, "um", notes);
    metadata::check_square(file, pixel_size.as_ref(), &heights, "um", notes);
    metadata::note(file, "camera pixel", &camera_pixels, &PIXEL, "um", notes);
    let energy = metadata::note(file, "energy", &energies, &ENERGY, "keV", notes);
    let distance = metadata::note(file, "distance", &distances, &DISTANCE, "mm", notes);
    Quantities { pixel_size, distance, energy }
}

/// The path of a setting of the acquisition, under its older name if the file has that, and else under today's.
fn setting(file: &Reader, group: &str, older_name: &str, current_name: &str) -> String {
    let [older, current] = [older_name, current_name].map(|name| format!("{ACQUISITION}/{group}/{name}"));
    if file.has(&older) { older } else { current }
}

/// The angles that follow from the start, the step and the count in the settings of the acquisition.
fn planned_angles(file: &Reader) -> Option<Angles> {
    let start = number(file, &setting(file, "rotation", "rotation_start", "start"))?;
    let step = number(file, &setting(file, "rotation", "rotation_step", "step"))?;
    let group = format!("{ACQUISITION}/rotation");
    let count = number(file, &format!("{group}/num_angles"))
        .filter(|count| (1.0..=MOST_FRAMES as f64).contains(count))?;
    let values = (0..count as usize).map(|view| start + step * view as f64).collect();
    Some(Angles::Stated(Table::of_degrees(values), Place::dataset(file, &group).to_string()))
}

/// The camera's number of each view, counted from the first. The camera numbers every frame that it takes, so dropped
/// frames leave gaps.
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
