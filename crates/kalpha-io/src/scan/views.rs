//! Which frames of a stack are views, flats and darks.

use std::path::PathBuf;

use super::{Notes, Numbering, Overrides, Place, Places};
use crate::source::numbering::{self, Numbered};
use crate::{Error, Frames, InputFile, Result, Subject};

pub(super) const RETURN_VIEW: i8 = -1;
pub(super) const VIEW: i8 = 0;
pub(super) const FLAT: i8 = 1;
pub(super) const DARK: i8 = 2;
const INVALID: i8 = 3;

/// Flats that were taken with no view between them.
pub(super) struct FlatRun {
    pub views_before: usize,
    pub frames: Frames,
}

/// The frames of a stack, sorted by their image keys.
pub(super) struct Sorted {
    pub views: Frames,
    pub flats: Vec<FlatRun>,
    pub darks: Option<Frames>,
    pub numberings: Vec<Numbering>,
    /// The image key of each frame.
    pub keys: Vec<i8>,
    /// The files that the keys were read from.
    pub key_files: Vec<InputFile>,
    /// Whether the scan's settings plan more frames than the stack has.
    pub lacks_frames: bool,
}

pub(super) fn sort(places: &Places, overrides: &Overrides, notes: &mut Notes) -> Result<Sorted> {
    let (stack, mut slots) = open_stack(&places.stack, overrides, notes)?;
    let key_of =
        |&slot: &usize| if places.most_views.is_some_and(|most| slot >= most) { RETURN_VIEW } else { VIEW };
    let mut lacks_frames = false;
    let (keys, key_files) = match (&places.keys, &places.stated_keys) {
        (Some(keys), _) => read_keys(keys, &stack, overrides.growing.is_some(), notes)?,
        (None, Some(stated)) => {
            let (planned, origin) = stated.as_ref().map_err(Error::clone)?;
            lacks_frames = slots.len() < planned.len();
            let keys = slots.iter().map(|&slot| planned.get(slot).copied()).collect::<Option<_>>();
            let refusal = || {
                Error::Input(format!(
                    "{origin} plans {} frames, but {} has {}. Give --keys",
                    planned.len(),
                    stack.name(),
                    slots.len()
                ))
            };
            (keys.ok_or_else(refusal)?, Vec::new())
        }
        (None, None) => (slots.iter().map(key_of).collect(), Vec::new()),
    };
    let count = keys.len();
    slots.truncate(count);
    let with_key = |key: i8| (0..count).filter(|&frame| keys[frame] == key).collect::<Vec<_>>();
    let views = with_key(VIEW);
    if views.is_empty() {
        return Err(Error::Input(format!(
            "{}: no frame has the image key 0 of a projection. Give others with --keys",
            stack.name()
        )));
    }
    for (key, what) in [(RETURN_VIEW, "return views"), (INVALID, "invalid frames")] {
        let left_out = with_key(key).len();
        if left_out > 0 {
            notes.found.push((what, format!("{left_out}, which are left out")));
        }
    }
    let with_views_before: Vec<_> =
        with_key(FLAT).into_iter().map(|flat| (views.partition_point(|&view| view < flat), flat)).collect();
    let flats = with_views_before.chunk_by(|one, next| one.0 == next.0).map(|run| FlatRun {
        views_before: run[0].0,
        frames: stack.choose(run.iter().map(|&(_, flat)| flat)),
    });

    Ok(Sorted {
        views: stack.choose(views.iter().copied()),
        flats: flats.collect(),
        darks: Some(with_key(DARK)).filter(|darks| !darks.is_empty()).map(|darks| stack.choose(darks)),
        numberings: numberings(&views, &slots),
        keys,
        key_files,
        lacks_frames,
    })
}

/// The ways in which a list of angles may count: the views or all frames, with or without the frames that are missing.
/// `views` has the index of each view among the frames, and `slots` the slot of each frame.
fn numberings(views: &[usize], slots: &[usize]) -> Vec<Numbering> {
    let missing_before = |frame: usize| slots[frame] - frame;
    let view_slots: Vec<_> = views
        .iter()
        .enumerate()
        .map(|(rank, &view)| rank + missing_before(view) - missing_before(views[0]))
        .collect();
    let views_with_gaps = Numbering { count: view_slots[view_slots.len() - 1] + 1, places: view_slots };
    let frames_with_gaps = Numbering {
        places: views.iter().map(|&view| slots[view]).collect(),
        count: slots[slots.len() - 1] + 1,
    };
    let views_present = Numbering { places: (0..views.len()).collect(), count: views.len() };
    let frames_present = Numbering { places: views.to_vec(), count: slots.len() };
    vec![views_with_gaps, frames_with_gaps, views_present, frames_present]
}

/// Orders the files of a series. Of a growing one, it gives those that are whole, as far as the first that is not.
fn in_order(files: &[PathBuf], dataset: Option<&str>, overrides: &Overrides) -> Result<Numbered> {
    let Some(whole_files) = &overrides.growing else { return numbering::in_order(&files[0], files.to_vec()) };
    let whole = whole_files.among(files, dataset);
    if whole.is_empty() {
        return Err(Error::input(&files[0], "is not whole yet"));
    }
    let series = numbering::in_order(&files[0], whole)?;
    Ok(if overrides.allow_gaps { series } else { series.until_gap() })
}

/// Opens the frames, and gives each frame's slot: its place in the series as it would be without gaps.
fn open_stack(place: &Place, overrides: &Overrides, notes: &mut Notes) -> Result<(Frames, Vec<usize>)> {
    let (source, slots) = match place {
        Place::Memory(_) | Place::Named(_) | Place::Dataset(..) | Place::Joined(..) | Place::Xradia(_) => {
            (place.open()?, None)
        }
        Place::Hdf5Files(files, dataset) => {
            let files = in_order(files, Some(dataset), overrides)?.without_gaps("Restore them")?;
            (Place::Hdf5Files(files, dataset.clone()).open()?, None)
        }
        Place::Files(files) => {
            let series = in_order(files, None, overrides)?;
            let source = Place::Files(series.files.clone()).open()?;
            let can_bridge = !overrides.sinograms && source.shape()[0] == series.files.len();
            match series.gap() {
                Some(gap) if overrides.allow_gaps && can_bridge => notes.warnings.push(gap),
                Some(gap) if can_bridge => {
                    return Err(Error::Input(format!(
                        "{gap}. Restore them, or go on without them with --allow-gaps"
                    )));
                }
                Some(gap) => return Err(Error::Input(format!("{gap}. Restore them"))),
                None => {}
            }
            (source, can_bridge.then_some(series.places))
        }
    };
    let is_stored_as_sinograms = source
        .settings()
        .is_some_and(|settings| settings["command"] == "project" && settings["sinograms"] == true);
    if overrides.allow_gaps && slots.is_none() {
        return Err(Error::Name("--allow-gaps is for numbered files of one view each. Leave it out".into()));
    } else if source.shape().len() == 2 && !overrides.sinograms {
        let name = source.name();
        let shape = source.shape();
        return Err(Error::Input(format!(
            "{name} has the shape {shape:?}, but must be [view, row, column]. If it is one sinogram, add --sinograms"
        )));
    }
    let frames = Frames::new(source, overrides.sinograms || is_stored_as_sinograms, overrides.memory)?;
    let slots = slots.unwrap_or_else(|| (0..frames.shape()[0]).collect());
    Ok((frames, slots))
}

/// The image key of each frame of `stack`, and the files that hold them. While a scan `is_growing`, its keys and its frames are
/// stored at different times, and only the frames that have both count.
pub(super) fn read_keys(
    place: &Place,
    stack: &Frames,
    is_growing: bool,
    notes: &mut Notes,
) -> Result<(Vec<i8>, Vec<InputFile>)> {
    let table =
        place.table(Subject::Keys).map_err(|cause| Error::Input(format!("the image keys: {cause}")))?;
    notes.warn_once(table.warnings);
    let mut keys = table.values;
    let mut count = stack.shape()[0];
    if is_growing {
        count = count.min(keys.len());
        keys.truncate(count);
    }
    let refuse =
        |problem: String| Err(Error::Input(format!("{place}: {problem}. Give the right ones with --keys")));
    match keys.iter().position(|&key| key.fract() != 0.0 || !(-1.0..=3.0).contains(&key)) {
        _ if keys.len() != count => {
            refuse(format!("has {} image keys, but {} has {count} frames", keys.len(), stack.name()))
        }
        Some(frame) => refuse(format!(
            "frame {frame} has the image key {}, not 0 (view), 1 (flat), 2 (dark), 3 (invalid) or -1",
            keys[frame]
        )),
        None => Ok((keys.into_iter().map(|key| key as i8).collect(), table.files)),
    }
}
