//! Scans that are files of frames, whose parts are told apart by their names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::esrf::Info;
use super::roles::{Role, role};
use super::{Angles, Notes, Place, Places, When};
use crate::paths::entries;
use crate::source::names::{self, grouped, pattern, stem};
use crate::{Error, Result};

/// The digits that number the frames in an ESRF folder.
const ESRF_DIGITS: usize = 4;
/// Folders that hold only the views, so the rest of the scan is beside them.
const VIEW_FOLDERS: [&str; 12] = [
    "tiffs",
    "tiff",
    "tif",
    "tomo",
    "radios",
    "projections",
    "projs",
    "proj",
    "raw",
    "data",
    "images",
    "edf",
];

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// What the names of a series start with, without the number that counts them.
fn sample_of(views: &[PathBuf]) -> String {
    let [first, last] = [&views[0], &views[views.len() - 1]].map(|file| stem(file).unwrap_or_default());
    let shared: String = first
        .chars()
        .zip(last.chars())
        .take_while(|(one, other)| one == other)
        .map(|(letter, _)| letter)
        .collect();
    shared
        .trim_end_matches(|letter: char| letter.is_ascii_digit())
        .trim_end_matches(['_', '-', ' ', '.'])
        .to_owned()
}

/// A file in `folder` or in `home`, that of the views, goes by its own name. Any other goes by its folder's.
fn role_of(file: &Path, [folder, home]: [&Path; 2], sample: &str) -> Option<Role> {
    let name = if [folder, home].contains(&folder_of(file)) { stem(file)? } else { name_of(folder_of(file)) };
    role(&name, sample).filter(|&role| role != Role::Angles)
}

/// The series in a folder and in those within it, but for our own outputs.
fn series_in(folder: &Path) -> Result<Vec<Vec<PathBuf>>> {
    let listed = entries(folder)?;
    let inner = listed
        .iter()
        .filter(|entry| stem(entry).is_none() && entry.is_dir())
        .flat_map(|inner| entries(inner).unwrap_or_default());
    let files: Vec<_> = listed.iter().cloned().chain(inner).filter(|file| stem(file).is_some()).collect();
    let mut groups = grouped(files);
    let is_output =
        |group: &Vec<PathBuf>| ["slice_#", "center_#", "center_#.#"].contains(&pattern(&group[0]).0.as_str());
    if !groups.iter().all(is_output) {
        groups.retain(|group| !is_output(group));
    }
    Ok(groups)
}

/// The views are the largest series that is not named as flats or darks.
pub(super) fn in_folder(folder: &Path, notes: &mut Notes) -> Result<Places> {
    names::check_finished(folder)?;
    let mut groups = series_in(folder)?;
    groups.retain(|group| {
        role_of(&group[0], [folder; 2], "").is_none()
            && role_of(&group[0], [folder_of(&group[0]); 2], "").is_none()
    });
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let Some((views, others)) = groups.split_first() else {
        return Err(Error::input(
            folder,
            "has no TIFF or EDF files of views. Give a folder of frames, or an HDF5 file",
        ));
    };
    let (home, sample) = (folder_of(&views[0]), sample_of(views));
    match others
        .iter()
        .find(|other| 4 * other.len() > views.len() && role_of(&other[0], [folder, home], &sample).is_none())
    {
        Some(other) => Err(Error::input(
            folder,
            format_args!(
                "the views may be those like {} or {}. Choose with a quoted glob, such as 'tomo_*.tif'",
                views[0].display(),
                other[0].display()
            ),
        )),
        None if home == folder => around(views.clone(), notes),
        None => within(folder, views.clone(), notes),
    }
}

/// Looks for the rest of a scan near its views.
pub(super) fn around(views: Vec<PathBuf>, notes: &mut Notes) -> Result<Places> {
    let own = folder_of(&views[0]).to_owned();
    let is_inner =
        VIEW_FOLDERS.contains(&name_of(&std::path::absolute(own.join(".")).unwrap_or_default()).as_str());
    let (mut own_notes, outer) =
        (notes.clone(), if own.file_name().is_some() { folder_of(&own).to_owned() } else { own.join("..") });
    match within(&own, views.clone(), &mut own_notes)? {
        places if places.flats.is_empty() && is_inner => within(&outer, views, notes),
        places => {
            *notes = own_notes;
            Ok(places)
        }
    }
}

fn within(folder: &Path, views: Vec<PathBuf>, notes: &mut Notes) -> Result<Places> {
    let (home, sample) = (folder_of(&views[0]).to_owned(), sample_of(&views));
    let (own, mut flats, mut darks): (HashSet<_>, Vec<_>, Vec<_>) =
        (views.iter().collect(), Vec::new(), Vec::new());
    for group in series_in(folder)? {
        let mut strays = Vec::new();
        for file in group.into_iter().filter(|file| !own.contains(file)) {
            match role_of(&file, [folder, &home], &sample) {
                Some(Role::Flats { are_later }) => flats.push((file, are_later)),
                Some(_) => darks.push((file, false)),
                None => strays.extend([folder, &home].contains(&folder_of(&file)).then_some(file)),
            }
        }
        notes.assumed.extend(strays.first().map(|first| {
            format!("{} file(s) like {} are no part of the scan", strays.len(), first.display())
        }));
    }
    // The nearest win, then those with the sample's name, and then the ESRF's reduced frames.
    let is_named = |file: &Path| role_of(file, [folder, &home], "").is_none();
    let is_reduced = |file: &Path| {
        ["refhst#", "dark"].contains(&pattern(file).0.as_str()) && name_of(file).contains(".edf")
    };
    for files in [&mut flats, &mut darks] {
        for is_better in
            [&|file: &Path| folder_of(file) == home, &is_named, &is_reduced] as [&dyn Fn(&Path) -> bool; 3]
        {
            if files.iter().any(|(file, _)| is_better(file)) {
                files.retain(|(file, _)| is_better(file));
            }
        }
    }
    let mut places = Places::new("files of frames", Place::Files(views.clone()));
    let series =
        |files: &[(PathBuf, bool)]| Place::Files(files.iter().map(|(file, _)| file.clone()).collect());
    flats.sort_by_key(views_before);
    let is_timed = |flat: &(PathBuf, bool)| is_numbered_by_view(&flat.0) && views_before(flat) > 0;
    notes
        .readings
        .extend(flats.iter().any(is_timed).then(|| "flats named for the view that follows them".into()));
    let runs = flats.chunk_by(|one, next| views_before(one) == views_before(next));
    places.flats = runs.map(|run| (When::AfterViews(views_before(&run[0])), series(run))).collect();
    places.darks = (!darks.is_empty()).then(|| series(&darks));

    // The name of an `.info` file is the start of its frames' names, which often ends in `_`.
    let is_own_info = |name: &str| name.trim_end_matches(['_', '-', ' ', '.']) == sample;
    let is_named_as_frames = |name: &str| {
        let number = stem(&views[0]).and_then(|first| Some(first.strip_prefix(name)?.len()));
        is_own_info(name) || number == Some(ESRF_DIGITS)
    };
    let info = [&home, folder].into_iter().find_map(|folder| Info::find(folder, is_named_as_frames));
    places.quantities = info.as_ref().map(|info| info.quantities(notes)).unwrap_or_default();
    let listed = [entries(folder)?, if home == folder { Vec::new() } else { entries(&home)? }].concat();
    let is_list = |file: &&PathBuf| {
        let name = name_of(file);
        name.rsplit_once('.').is_some_and(|(name, ending)| {
            ["txt", "csv", "dat", "npy"].contains(&ending) && role(name, &sample) == Some(Role::Angles)
        })
    };
    let planned = info.and_then(|info| Some((info.angles()?, info.path.display().to_string())));
    let starts_at_zero = views.iter().any(|file| is_first_of_esrf(file));
    places.angles = match (&listed.iter().filter(is_list).collect::<Vec<_>>()[..], planned) {
        ([only], _) => Angles::In(Place::Named((*only).clone())),
        ([one, other, ..], _) => {
            Angles::Missing(format!("they may be in {} or {}", one.display(), other.display()))
        }
        ([], Some((angles, origin))) if starts_at_zero => {
            places.most_views = Some(angles.values.len());
            Angles::Stated(angles, origin)
        }
        ([], Some((_, origin))) => {
            Angles::Missing(format!("{origin} counts from a view 0, which is missing"))
        }
        ([], None) => Angles::Missing("a file named like angles.txt".into()),
    };
    Ok(places)
}

/// Whether a frame has the number 0. The sample's name may end in a digit, which runs into that number.
fn is_first_of_esrf(file: &Path) -> bool {
    pattern(file).1.last().is_some_and(|field| field.value % 10i128.pow(ESRF_DIGITS as u32) == 0)
}

/// Whether a flat is named as the ESRF and the ALS do it: `refAAAA_BBBB.edf` or `NAMEbak_AAAA_BBBB.tif` is flat A before view B.
fn is_numbered_by_view(flat: &Path) -> bool {
    let (text, _) = pattern(flat);
    text == "ref#_#" && name_of(flat).contains(".edf") || text.ends_with("bak_#_#")
}

/// How many views come before a flat, given its file and whether its name or folder calls it a later one.
fn views_before((file, is_later): &(PathBuf, bool)) -> usize {
    let (text, fields) = pattern(file);
    match fields.last() {
        Some(view) if text == "refhst#" || is_numbered_by_view(file) => view.value.clamp(0, 1 << 40) as usize,
        _ if *is_later => usize::MAX,
        _ => 0,
    }
}
