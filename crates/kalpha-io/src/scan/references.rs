//! Opening the flats, the darks and the map of dead pixels.

use std::path::Path;

use super::esrf::Info;
use super::place::Place;
use super::views::{DARK, FLAT, FlatRun, VIEW, read_keys};
use super::{Notes, Overrides, Reference, When, nexus};
use crate::hdf5::{Reader, is_hdf5};
use crate::{Error, Frames, InputFile, Result, Subject, split_name};

/// Which of a scan's references some frames are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Flats,
    Darks,
}

impl Role {
    pub fn name(self) -> &'static str {
        if self == Self::Flats { "flats" } else { "darks" }
    }
}

/// Opens frames that must have the size of the `views`. `flag` is the one that gives others, without its dashes.
pub(super) fn open_like(place: &Place, views: &Frames, overrides: &Overrides, flag: &str) -> Result<Frames> {
    let source =
        place.open_unordered().map_err(|cause| Error::Input(format!("{cause}. Or give --{flag}")))?;
    let [_, rows, columns] = views.shape();
    let name = source.name();
    let shape = source.shape().to_vec();
    let has_rows_first = overrides.sinograms && !shape.ends_with(&[rows, columns]);
    let or_order = if overrides.sinograms { ", or leave out --sinograms" } else { "" };
    match Frames::new(source, has_rows_first, overrides.memory)? {
        frames if frames.shape()[1..] == [rows, columns] => Ok(frames),
        _ => Err(Error::Input(format!(
            "{name} has the shape {shape:?}, but the views are {rows} x {columns}. Give --{flag} that were taken with the same \
             detector region and binning{or_order}"
        ))),
    }
}

/// Opens flats or darks. Where the user names a whole scan, or frames with image keys, only those of the `role` are taken.
pub(super) fn open(
    place: &Place,
    role: Role,
    views: &Frames,
    overrides: &Overrides,
    notes: &mut Notes,
) -> Result<Frames> {
    let open = |place: &Place| open_like(place, views, overrides, role.name());
    let frames = match hdf5_named_by(place) {
        Some((file, dataset)) => of_other_scan(&file, dataset, role, &open, notes)?,
        None => None,
    };
    let frames = frames.map_or_else(|| open(place), Ok)?;
    Ok(if role == Role::Darks { mean_of_summed_darks(frames, notes) } else { frames })
}

fn hdf5_named_by(place: &Place) -> Option<(Reader, Option<&str>)> {
    let Place::Named(name) = place else { return None };
    let (path, dataset) = split_name(name);
    let input = InputFile::new(path);
    is_hdf5(&input).ok()?.then(|| Reader::open(&input).ok()).flatten().map(|file| (file, dataset))
}

/// The flats or darks of another scan's file. Gives `None` if the file does not tell them from its other frames.
fn of_other_scan(
    file: &Reader,
    dataset: Option<&str>,
    role: Role,
    open: &dyn Fn(&Place) -> Result<Frames>,
    notes: &mut Notes,
) -> Result<Option<Frames>> {
    let own_dataset = if role == Role::Flats { "/exchange/data_white" } else { "/exchange/data_dark" };
    let has_frames = |name: &str| {
        file.dataset(name).is_ok_and(|found| found.is_some_and(|found| !found.shape.contains(&0)))
    };
    if dataset.is_none() && has_frames(own_dataset) {
        let frames = open(&Place::dataset(file, own_dataset))?;
        if !is_blank(&frames)? {
            notes.readings.push(format!("{} of another scan", role.name()));
            return Ok(Some(frames));
        }
    }
    let Some(dataset) = dataset.map(String::from).or_else(|| nexus::only_frames(file)) else {
        return Ok(None);
    };
    let Some(keys) = nexus::keys_beside(file, &dataset) else { return Ok(None) };
    let stack = open(&Place::dataset(file, &dataset))?;
    let (keys, _) = read_keys(&keys.place, &stack, false, notes)?;
    let wanted = if role == Role::Flats { FLAT } else { DARK };
    // Flats or darks that were taken as a scan of their own have the key of views.
    if keys.iter().all(|&key| key == VIEW) || keys.iter().all(|&key| key == wanted) {
        return Ok(Some(stack));
    } else if !keys.contains(&wanted) {
        let name = stack.name();
        let what = role.name();
        return Err(Error::Input(format!(
            "{name} has no frame with the image key {wanted} of {what}. Give other --{what}"
        )));
    }
    notes.readings.push(format!("{} of another scan", role.name()));
    Ok(Some(stack.choose((0..keys.len()).filter(|&frame| keys[frame] == wanted))))
}

/// Makes summed darks read as their mean. The ESRF's `darkend0000.edf` is the sum of as many darks as the `.info`
/// beside it says.
fn mean_of_summed_darks(darks: Frames, notes: &mut Notes) -> Frames {
    let is_sum = |file: &&InputFile| {
        let name = file.name().file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.starts_with("darkend") && name.contains(".edf") && file.path().is_file()
    };
    let files = darks.files();
    let Some(sum) = files.iter().find(is_sum).map(InputFile::name) else { return darks };
    let folder = sum.parent().unwrap_or(Path::new(""));
    let folder_name = std::path::absolute(folder.join("."))
        .ok()
        .and_then(|whole| Some(whole.file_name()?.to_string_lossy().to_lowercase()));
    let info = Info::find(folder, |name| Some(name) == folder_name.as_deref())
        .or_else(|| Info::find(folder, |_| true));
    match info.and_then(|info| Some((info.summed_darks()?, info.path))) {
        Some((count, info)) => {
            notes.found.push((
                "summed darks",
                format!("{} is the sum of {count}, as {} says", sum.display(), info.display()),
            ));
            notes.readings.extend((count > 1).then(|| format!("a dark that is the sum of {count}")));
            darks.averaged(count)
        }
        None => {
            notes.warnings.push(format!(
                "{} may be a sum of darks, but no .info file gives DARK_N, so it is taken as a mean. If it is a sum, give --darks",
                sum.display()
            ));
            darks
        }
    }
}

/// Cuts flats into series, each with the number of views before it.
pub(super) fn in_series(
    flats: Frames,
    when: &When,
    angles: Option<&[f64]>,
    views: usize,
    notes: &mut Notes,
) -> Vec<FlatRun> {
    let count = flats.shape()[0];
    let before: Option<Vec<_>> = match when {
        When::AfterViews(before) => return vec![FlatRun { views_before: views.min(*before), frames: flats }],
        When::BothEnds => count
            .is_multiple_of(2)
            .then(|| (0..count).map(|flat| if 2 * flat < count { 0 } else { views }).collect()),
        When::Evenly => Some((0..count).map(|flat| flat * views / (count - 1).max(1)).collect()),
        When::AtAngles(place) => {
            let own = place.table(Subject::Angles).ok().filter(|own| own.values.len() == count);
            own.zip(angles)
                .map(|(own, angles)| own.values.iter().map(|&at| views_before(at, angles)).collect())
        }
    };
    let Some(before) = before else {
        let name = flats.name();
        notes
            .warnings
            .push(format!("it is not clear when each of the flats in {name} was taken, so all are averaged"));
        return vec![FlatRun { views_before: 0, frames: flats }];
    };
    let run_of_one = |(flat, views_before)| FlatRun { views_before, frames: flats.choose([flat]) };
    before.into_iter().enumerate().map(run_of_one).collect()
}

/// How many of the views at these `angles` come before the stage reaches `angle`.
fn views_before(angle: f64, angles: &[f64]) -> usize {
    let last = angles[angles.len() - 1];
    let sign = (last - angles[0]).signum();
    if sign * angle >= sign * last {
        angles.len()
    } else {
        angles.iter().take_while(|&view| sign * view < sign * angle).count()
    }
}

/// Whether the frames are a single frame of zeros, which Data Exchange files have in place of none.
fn is_blank(frames: &Frames) -> Result<bool> {
    Ok(frames.shape()[0] == 1 && frames.floats(0, 0..frames.shape()[1])?.iter().all(|&value| value == 0.0))
}

/// The frames, or the `constant` that stands in for frames that are missing or blank.
pub(super) fn or_constant(
    role: Role,
    frames: Option<Frames>,
    constant: Option<f64>,
    notes: &mut Notes,
) -> Result<Option<Reference>> {
    let what = role.name();
    Ok(match (frames, constant) {
        (Some(frames), _) if constant.is_none() || !is_blank(&frames)? => {
            notes.found.push((
                what,
                format!("{} {}, from {}", frames.shape()[0], frames.stored_dtype().name(), frames.name()),
            ));
            Some(Reference::Frames(frames))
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
