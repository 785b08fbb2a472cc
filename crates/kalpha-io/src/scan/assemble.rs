//! Opening the places of a scan, and checking that they fit one another.

use super::views::{self, Sorted, series_name};
use super::{Angles, Given, Notes, Numbering, Overrides, Parts, Place, Places, Reference, When, monitor};
use crate::source::{names, split_name};
use crate::{Error, Frames, Result, Source, StoredAngles};

pub(super) fn open(mut places: Places, overrides: &Overrides, notes: &mut Notes) -> Result<Parts> {
    notes.found.insert(0, ("layout", places.layout.clone()));
    if let Some(keys) = &overrides.keys {
        (places.keys, places.has_control_keys) = (Some(keys.clone()), true);
    }
    let Sorted { views, mut flats, mut darks, mut numberings, keys } =
        views::sort(&places, overrides, notes)?;
    let [count, rows, columns] = views.shape();
    notes.found.insert(
        1,
        (
            "views",
            format!("{count} of {rows} x {columns} {}, from {}", views.stored_dtype().name(), views.name()),
        ),
    );
    notes.found.extend(places.keys.iter().map(|keys| ("keys", keys.display().to_string())));
    let mut files: Vec<_> = places.keys.iter().map(|keys| split_name(keys).0.to_owned()).collect();
    let angles = match &places.angles {
        Angles::In(name) => {
            files.extend(Source::open(name).map_or(vec![name.clone()], |source| source.files()));
            StoredAngles::read(name)
                .map(|angles| (angles, name.display().to_string()))
                .map_err(|cause| Error::Input(format!("{cause}. Or give --angles")))
        }
        Angles::Stated(angles, origin) => Ok((angles.clone(), origin.clone())),
        Angles::Missing(place) => Err(Error::Input(format!(
            "{} has no angles{}. Give them in degrees, as --angles 0:180, or as --angles 0:180:inclusive if the last view is at 180",
            views.name(),
            if place.is_empty() { String::new() } else { format!(" ({place})") }
        ))),
    };
    if let (Some(triggers), Ok((stored, _))) =
        (places.triggers.take().filter(|triggers| triggers.len() == count), &angles)
    {
        // If none is missing within the series, the lost ones may have been at either end.
        if stored.values.len() > count && triggers[count - 1] + 1 == stored.values.len() {
            notes.warnings.push(format!(
                "{} frame(s) were dropped by the camera, and their angles are left out",
                stored.values.len() - count
            ));
            numberings.insert(0, Numbering { places: triggers, count: stored.values.len() });
        }
    }

    let named = |given: &Option<Given>| {
        given.clone().map(|given| match given {
            Given::Named(name) => Place::Named(name),
            Given::Memory(array) => Place::Memory(array),
        })
    };
    if overrides.is_corrected {
        (flats, darks, places.flats, places.darks, places.constants) = Default::default();
    }
    let monitor = match overrides.monitor.as_ref().map(|given| given.as_ref().or(places.monitor.as_ref())) {
        Some(Some(name)) => {
            files.push(split_name(name).0.to_owned());
            let has_own_flats = !flats.is_empty() && places.flats.is_empty() && overrides.flats.is_none();
            Some(monitor::read((name, overrides.readings.clone()), &keys, has_own_flats, notes)?)
        }
        Some(None) => {
            return Err(Error::Input(format!(
                "{} has no monitor in the usual place. Give its values, as --monitor FILE or --monitor file.h5::/dataset",
                views.name()
            )));
        }
        None => {
            let unused = places
                .monitor
                .iter()
                .map(|name| ("monitor", format!("{}, for --monitor auto", name.display())));
            notes.found.extend(unused);
            None
        }
    };
    if let Some(place) = named(&overrides.flats) {
        (flats, places.flats, places.constants[0]) = (Vec::new(), vec![(When::AfterViews(0), place)], None);
    }
    if let Some(place) =
        named(&overrides.darks).inspect(|_| places.constants[1] = None).or(places.darks.take())
    {
        darks = Some(open_like(&place, &views, overrides, "darks")?);
    }
    for (when, place) in &places.flats {
        let view_angles =
            angles.as_ref().ok().map(|(stored, _)| &stored.values[..]).filter(|values| values.len() == count);
        flats.extend(in_series(
            open_like(place, &views, overrides, "flats")?,
            when,
            view_angles,
            count,
            notes,
        ));
    }
    flats.sort_by_key(|&(before, _)| before);
    let runs = flats.chunk_by(|one, next| one.0 == next.0);
    let mut series: Vec<_> =
        runs.map(|run| (run.iter().map(|(_, frames)| frames.shape()[0]).sum(), run[0].0)).collect();
    let flats = reference(
        "flats",
        flats.into_iter().map(|(_, frames)| frames).reduce(Frames::chain),
        places.constants[0],
        places.flips,
        notes,
    )?;
    if !matches!(flats, Some(Reference::Frames(_))) {
        series.clear();
    } else if series.len() > 1 {
        let listed: Vec<_> = series.iter().map(|(count, before)| format!("{count} after {before}")).collect();
        notes.found.push(("flat series", format!("{} views, and interpolated between", listed.join(", "))));
    }
    let darks = reference("darks", darks, places.constants[1], places.flips, notes)?;
    for frames in [&flats, &darks].into_iter().flatten() {
        files.extend(if let Reference::Frames(frames) = frames { frames.files() } else { Vec::new() });
    }
    let dead_pixels = named(&overrides.dead_pixels)
        .map(|place| open_like(&place, &views, overrides, "dead-pixels"))
        .transpose()?;
    files.extend(dead_pixels.iter().chain([&views]).flat_map(Frames::files));
    let may_return = places.keys.is_some() && !places.has_control_keys;
    Ok(Parts {
        views: views.flipped(places.flips),
        flats,
        series,
        darks,
        angles,
        numberings,
        may_return,
        monitor,
        dead_pixels: dead_pixels.map(|map| map.flipped(places.flips)),
        quantities: places.quantities,
        files,
    })
}

/// Flats or darks may lack some numbers, and be of several series.
fn open_like(place: &Place, views: &Frames, overrides: &Overrides, what: &str) -> Result<Frames> {
    let source = match place {
        Place::Named(name) => match names::frames_in(name)? {
            Some(files) => Source::of_files(name, &files),
            None => Source::open(name),
        },
        Place::Memory(array) => Ok(array.source()),
        Place::Files(files) => Source::of_files(&series_name(files), files),
    };
    let source = source.map_err(|cause| Error::Input(format!("{cause}. Or give --{what}")))?;
    let [_, rows, columns] = views.shape();
    let (name, shape) = (source.name(), source.shape().to_vec());
    let has_rows_first = overrides.sinograms && !shape.ends_with(&[rows, columns]);
    let or_order = if overrides.sinograms { ", or leave out --sinograms" } else { "" };
    match Frames::new(source, has_rows_first)? {
        frames if frames.shape()[1..] == [rows, columns] => Ok(frames),
        _ => Err(Error::Input(format!(
            "{name} has the shape {shape:?}, but the views are {rows} x {columns}. Give --{what} that were taken with the same \
             detector region and binning{or_order}"
        ))),
    }
}

/// With the number of views before each.
fn in_series(
    flats: Frames,
    when: &When,
    angles: Option<&[f64]>,
    views: usize,
    notes: &mut Notes,
) -> Vec<(usize, Frames)> {
    let count = flats.shape()[0];
    let before: Option<Vec<_>> = match when {
        When::AfterViews(before) => return vec![(views.min(*before), flats)],
        When::BothEnds => (count.is_multiple_of(2))
            .then(|| (0..count).map(|flat| if 2 * flat < count { 0 } else { views }).collect()),
        When::AtAngles(name) => {
            StoredAngles::read(name).ok().filter(|own| own.values.len() == count).zip(angles).map(
                |(own, angles)| {
                    let sign = (angles[views - 1] - angles[0]).signum();
                    let before = |at: &f64| {
                        if sign * at >= sign * angles[views - 1] {
                            views
                        } else {
                            angles.iter().take_while(|&view| sign * view < sign * at).count()
                        }
                    };
                    own.values.iter().map(before).collect()
                },
            )
        }
    };
    let Some(before) = before else {
        notes.warnings.push(format!(
            "it is not clear when each of the flats in {} was taken, so all are averaged",
            flats.name()
        ));
        return vec![(0, flats)];
    };
    before.into_iter().enumerate().map(|(flat, before)| (before, flats.choose([flat]))).collect()
}

/// A constant stands in for frames that are missing, or that are one of zeros.
fn reference(
    what: &'static str,
    frames: Option<Frames>,
    constant: Option<f64>,
    flips: [bool; 2],
    notes: &mut Notes,
) -> Result<Option<Reference>> {
    let is_blank = |frames: &Frames| {
        Ok(frames.shape()[0] == 1
            && frames.floats(0, 0..frames.shape()[1])?.iter().all(|&value| value == 0.0))
    };
    Ok(match (frames, constant) {
        (Some(frames), _) if constant.is_none() || !(is_blank(&frames) as Result<bool>)? => {
            notes.found.push((
                what,
                format!("{} {}, from {}", frames.shape()[0], frames.stored_dtype().name(), frames.name()),
            ));
            Some(Reference::Frames(frames.flipped(flips)))
        }
        (_, Some(value)) => {
            notes.warnings.push(format!(
                "the scan has no {what}, so the value {value} that it records is used for all pixels"
            ));
            Some(Reference::Constant(value))
        }
        _ => None,
    })
}
