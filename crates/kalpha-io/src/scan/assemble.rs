//! Opening the places of a scan, and checking that they fit one another.

use super::monitor::{self, Monitor};
use super::place::Place;
use super::references::{self, Role};
use super::views::{self, Sorted};
use super::{Angles, Notes, Numbering, Overrides, Parts, Places, Reference, When};
use crate::hdf5::writer_of;
use crate::{Error, Frames, InputFile, Result, Subject, Table};

/// Opens all parts of a scan, with the user's `overrides` in place of the scan's own.
pub(super) fn open(mut places: Places, overrides: &Overrides, notes: &mut Notes) -> Result<Parts> {
    notes.found.insert(0, ("layout", places.layout.clone()));
    if let Some(keys) = &overrides.keys {
        places.keys = Some(Place::Named(keys.clone()));
        places.has_control_keys = true;
    }
    let mut sorted = views::sort(&places, overrides, notes)?;
    let views = sorted.views.clone();
    let [count, rows, columns] = views.shape();
    let described =
        format!("{count} of {rows} x {columns} {}, from {}", views.stored_dtype().name(), views.name());
    notes.found.insert(1, ("views", described));
    notes.found.extend(places.keys.iter().map(|keys| ("keys", keys.to_string())));
    let angles = read_angles(&places.angles, &views);
    if let Some(triggers) = places.triggers.take()
        && let Ok((stored, _)) = &angles
    {
        sorted.numberings.splice(0..0, around_dropped_frames(triggers, stored, count, notes));
    }

    apply_overrides(&mut places, &mut sorted, overrides);
    let has_own_flats = !sorted.flats.is_empty() && places.flats.is_empty();
    let monitor = read_monitor(&places, &sorted, has_own_flats, overrides, notes)?;
    let own_monitor = places.monitor.as_ref().filter(|_| monitor.is_none()).and_then(|place| {
        let readings = place.table(Subject::Monitor).ok()?;
        monitor::sort(place.to_string(), readings, &sorted.keys, has_own_flats, &mut Notes::default()).ok()
    });
    let mut darks = sorted.darks.take();
    if let Some(place) = &places.darks {
        darks = Some(references::open(place, Role::Darks, &views, overrides, notes)?);
    }
    let view_angles =
        angles.as_ref().ok().map(|(stored, _)| &stored.values[..]).filter(|values| values.len() == count);
    let (flats, series) = open_flats(&places, &mut sorted, view_angles, overrides, notes)?;
    let exposures =
        places.exposures.as_ref().and_then(|times| times.read(&sorted, has_own_flats, series.len()));
    let upright = |frames: Frames| frames.flipped(places.flips).oriented(&overrides.orient);
    let darks = darks.map(upright);
    let darks = references::or_constant(Role::Darks, darks, places.dark_constant, notes)?;
    let darks = darks.or(places.dark_level.map(Reference::Constant));
    let flats = flats.or(places.flat_level.transpose()?.map(Reference::Constant));
    let open_map = |map| references::open_like(&Place::from(map), &views, overrides, "dead-pixels");
    let dead_pixels = overrides.dead_pixels.clone().map(open_map).transpose()?;

    let mut files = sorted.key_files;
    files.extend(angle_files(&places.angles, angles.as_ref().ok().map(|(table, _)| table)));
    files.extend(places.scanner.iter().map(|scanner| scanner.file.clone()).chain(places.other_files));
    files.extend(monitor.iter().flat_map(|monitor| monitor.files.iter().cloned()));
    let recorded = [&flats, &darks].into_iter().flatten().filter_map(Reference::frames);
    for frames in [&views].into_iter().chain(recorded).chain(&dead_pixels) {
        files.extend(frames.files());
        notes.warn_once(frames.warnings());
    }
    let stack_files = if matches!(places.stack, Place::Files(_)) { Vec::new() } else { views.files() };
    Ok(Parts {
        writer: stack_files.iter().filter(|file| file.is_file()).find_map(writer_of),
        is_unfinished: places.is_unfinished || sorted.lacks_frames,
        has_planned_angles: !matches!(places.angles, Angles::In(Place::Dataset(..))),
        has_frame_files: matches!(places.stack, Place::Files(_) | Place::Hdf5Files(..)),
        views: upright(views),
        flats,
        series,
        darks,
        angles,
        numberings: sorted.numberings,
        may_return: places.keys.is_some() && !places.has_control_keys,
        monitor,
        own_monitor,
        exposures,
        dead_pixels: dead_pixels.map(upright),
        quantities: places.quantities,
        translations: places
            .translations
            .into_iter()
            .filter_map(|axis| axis.of_views(&sorted.keys))
            .collect(),
        scanner: places.scanner,
        files,
    })
}

/// The files of the scan's own angles. `table` is what was read from them, if they could be read.
fn angle_files(angles: &Angles, table: Option<&Table>) -> Vec<InputFile> {
    match (table, angles) {
        (Some(table), _) => table.files.clone(),
        // Angles that cannot be read may be replaced by the user's, and their file is still an input.
        (None, Angles::In(Place::Named(name))) => vec![InputFile::new(name)],
        (None, _) => Vec::new(),
    }
}

/// Drops the flats and darks that the user replaces or does not need, so that they are never opened.
fn apply_overrides(places: &mut Places, sorted: &mut Sorted, overrides: &Overrides) {
    if overrides.is_corrected || overrides.flats.is_some() || overrides.flat_level.is_some() {
        sorted.flats.clear();
        places.flats =
            Vec::from_iter(overrides.flats.clone().map(|flats| (When::AfterViews(0), flats.into())));
        places.flat_constant = None;
        places.flat_level = overrides.flat_level.map(Ok);
        places.exposures.iter_mut().for_each(|exposures| exposures.of_flats = None);
    }
    if overrides.is_corrected || overrides.darks.is_some() || overrides.dark_level.is_some() {
        sorted.darks = None;
        places.darks = overrides.darks.clone().map(Place::from);
        places.dark_constant = None;
        places.dark_level = overrides.dark_level;
    }
}

/// The scan's own angles, and where they are.
fn read_angles(angles: &Angles, views: &Frames) -> Result<(Table, String)> {
    match angles {
        Angles::In(place) => match place.table(Subject::Angles) {
            Ok(table) => Ok((table, place.to_string())),
            Err(cause) => Err(Error::Input(format!("{cause}. Or give --angles"))),
        },
        Angles::Stated(table, origin) => Ok((table.clone(), origin.clone())),
        Angles::Unreadable(cause) => Err(Error::Input(format!("{cause}, or give --angles"))),
        Angles::Missing(_) if let Some(degrees) = views.stored_degrees() => {
            Ok((Table::of_degrees(degrees), format!("the settings of {}", views.name())))
        }
        Angles::Missing(place) => Err(Error::Input(format!(
            "{} has no angles{}. Give them in degrees, as --angles 0:180, or as --angles 0:180:inclusive if the last view is at 180",
            views.name(),
            if place.is_empty() { String::new() } else { format!(" ({place})") }
        ))),
    }
}

/// Each view's place among the `angles`, if the camera's `triggers` show which frames it dropped.
fn around_dropped_frames(
    triggers: Vec<usize>,
    angles: &Table,
    views: usize,
    notes: &mut Notes,
) -> Option<Numbering> {
    let count = angles.values.len();
    // Unless the triggers span all angles, frames may have been lost at either end, and the views cannot be placed.
    if triggers.len() != views || count <= views || triggers[views - 1] + 1 != count {
        return None;
    }
    notes.found.push(("dropped frames", format!("{}, whose angles are left out", count - views)));
    Some(Numbering { places: triggers, count })
}

fn read_monitor(
    places: &Places,
    sorted: &Sorted,
    has_own_flats: bool,
    overrides: &Overrides,
    notes: &mut Notes,
) -> Result<Option<Monitor>> {
    let place = match (&overrides.monitor, &places.monitor) {
        (Some(Some(name)), _) => Place::Named(name.clone()),
        (Some(None), Some(own)) => own.clone(),
        (Some(None), None) => {
            return Err(Error::Input(format!(
                "{} has no monitor in the usual place. Give its values, as --monitor FILE or --monitor file.h5::/dataset",
                sorted.views.name()
            )));
        }
        (None, unused) => {
            notes.found.extend(unused.iter().map(|place| {
                ("monitor", format!("{place}, which is used if the air confirms it, or with --monitor auto"))
            }));
            return Ok(None);
        }
    };
    let readings = match overrides.readings.clone() {
        Some(values) => Table { values, ..Table::default() },
        None => {
            place.table(Subject::Monitor).map_err(|cause| Error::Input(format!("the monitor: {cause}")))?
        }
    };
    monitor::sort(place.to_string(), readings, &sorted.keys, has_own_flats, notes).map(Some)
}

/// For each series of flats, how many it has, and how many views come before it.
type Series = Vec<(usize, usize)>;

/// The flats of all series, one series after another.
fn open_flats(
    places: &Places,
    sorted: &mut Sorted,
    view_angles: Option<&[f64]>,
    overrides: &Overrides,
    notes: &mut Notes,
) -> Result<(Option<Reference>, Series)> {
    let mut flats = std::mem::take(&mut sorted.flats);
    for (when, place) in &places.flats {
        let frames = references::open(place, Role::Flats, &sorted.views, overrides, notes)?;
        flats.extend(references::in_series(frames, when, view_angles, sorted.views.shape()[0], notes));
    }
    flats.sort_by_key(|run| run.views_before);
    let mut series = Series::new();
    for runs in flats.chunk_by(|one, next| one.views_before == next.views_before) {
        let count = runs.iter().map(|run| run.frames.shape()[0]).sum();
        series.push((count, runs[0].views_before));
    }
    let frames = flats.into_iter().map(|run| run.frames).reduce(Frames::chain);
    let frames = frames.map(|frames| frames.flipped(places.flips).oriented(&overrides.orient));
    let flats = references::or_constant(Role::Flats, frames, places.flat_constant, notes)?;
    if !matches!(flats, Some(Reference::Frames(_))) {
        series.clear();
    } else if series.len() > 1 {
        let listed: Vec<_> = series.iter().map(|(count, before)| format!("{count} after {before}")).collect();
        notes.found.push(("flat series", format!("{} views, and interpolated between", listed.join(", "))));
    }
    Ok((flats, series))
}
