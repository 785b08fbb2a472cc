//! Scans that are files of frames, whose parts are told apart by their names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::esrf::Info;
use super::roles::{Role, role};
use super::{Angles, Notes, Place, Places, When};
use crate::paths::entries;
use crate::source::names::{self, FORMATS, grouped, pattern, stem};
use crate::source::raw;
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

/// The folders of a scan that is files of frames.
#[derive(Clone, Copy)]
struct Folders<'a> {
    /// The folder that is searched for the scan's parts, together with the folders directly within it.
    scan: &'a Path,
    /// The folder that has the views. It may be the scan's folder itself.
    views: &'a Path,
}

impl<'a> Folders<'a> {
    fn single(folder: &'a Path) -> Self {
        Self { scan: folder, views: folder }
    }

    /// Whether a file is directly in either folder.
    fn hold(self, file: &Path) -> bool {
        [self.scan, self.views].contains(&folder_of(file))
    }
}

/// A file of flats or darks.
struct ReferenceFile {
    path: PathBuf,
    /// Whether its name or its folder's says that it was taken after the views.
    is_later: bool,
}

/// The files of a scan's flats and darks.
#[derive(Default)]
struct ReferenceFiles {
    flats: Vec<ReferenceFile>,
    darks: Vec<ReferenceFile>,
}

/// Whether a file has flats or darks. A file directly in one of the `folders` goes by its own name, and any other by its
/// folder's name.
fn role_of(file: &Path, folders: Folders, sample: &str) -> Option<Role> {
    let name = if folders.hold(file) { stem(file)? } else { name_of(folder_of(file)) };
    role(&name, sample).filter(|&role| role != Role::Angles)
}

/// The series of frames in a folder and in the folders directly within it. Outputs of kalpha count only if there is
/// nothing else. `layout` is that of any files without a header.
fn series_in(folder: &Path, layout: Option<&str>) -> Result<Vec<Vec<PathBuf>>> {
    let listed = entries(folder)?;
    let inner = listed
        .iter()
        .filter(|entry| stem(entry).is_none() && entry.is_dir())
        .flat_map(|inner| entries(inner).unwrap_or_default());
    let mut groups = grouped(names::frames_among(listed.iter().cloned().chain(inner), layout));
    let is_output =
        |group: &Vec<PathBuf>| ["slice_#", "center_#", "center_#.#"].contains(&pattern(&group[0]).0.as_str());
    if !groups.iter().all(is_output) {
        groups.retain(|group| !is_output(group));
    }
    Ok(groups)
}

/// Whether a folder is named as one that holds a part of a scan: its views, its flats or its darks.
pub fn is_named_as_part(folder: &Path) -> bool {
    let name = name_of(folder);
    VIEW_FOLDERS.contains(&name.as_str()) || role(&name, "").is_some()
}

/// Finds the scan in a folder. Its views are the largest series that is not named as flats or darks.
pub(super) fn in_folder(folder: &Path, layout: Option<&str>, notes: &mut Notes) -> Result<Places> {
    names::check_finished(folder)?;
    let mut groups = series_in(folder, layout)?;
    groups.retain(|group| {
        role_of(&group[0], Folders::single(folder), "").is_none()
            && role_of(&group[0], Folders::single(folder_of(&group[0])), "").is_none()
    });
    names::keep_likeliest_format(&mut groups, |group| &group[0]);
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let Some((views, others)) = groups.split_first() else {
        return Err(Error::input(
            folder,
            format_args!(
                "has no {FORMATS} files of views. Give a folder of frames, a scanner's file, or an HDF5 file"
            ),
        ));
    };
    let folders = Folders { scan: folder, views: folder_of(&views[0]) };
    let sample = sample_of(views);
    let may_be_views = |other: &&Vec<PathBuf>| {
        4 * other.len() > views.len() && role_of(&other[0], folders, &sample).is_none()
    };
    match others.iter().find(may_be_views) {
        Some(other) => Err(Error::input(
            folder,
            format_args!(
                "the views may be those like {} or {}. Choose with a quoted glob, such as 'tomo_*.tif'",
                views[0].display(),
                other[0].display()
            ),
        )),
        None if folders.views == folder => around(views.clone(), notes),
        None => within(folder, views.clone(), notes),
    }
}

/// Looks for the rest of a scan near its views: in their folder, or around it if it has no flats and a name like `raw`.
pub(super) fn around(views: Vec<PathBuf>, notes: &mut Notes) -> Result<Places> {
    let view_folder = folder_of(&views[0]).to_owned();
    let folder_name = name_of(&std::path::absolute(view_folder.join(".")).unwrap_or_default());
    let mut trial_notes = notes.clone();
    let places = within(&view_folder, views.clone(), &mut trial_notes)?;
    if places.flats.is_empty() && VIEW_FOLDERS.contains(&folder_name.as_str()) {
        let outer = match view_folder.file_name() {
            Some(_) => folder_of(&view_folder).to_owned(),
            None => view_folder.join(".."),
        };
        return within(&outer, views, notes);
    }
    *notes = trial_notes;
    Ok(places)
}

/// Finds the flats, the darks, the quantities and the angles that go with the `views`, within `folder`.
fn within(folder: &Path, views: Vec<PathBuf>, notes: &mut Notes) -> Result<Places> {
    let folders = Folders { scan: folder, views: folder_of(&views[0]) };
    let sample = sample_of(&views);
    let ReferenceFiles { mut flats, mut darks } = find_references(folders, &views, &sample, notes)?;
    keep_likeliest(&mut flats, folders);
    keep_likeliest(&mut darks, folders);

    let mut places = Places::new("files of frames", Place::Files(views.clone()));
    places.flats = flat_series(flats, notes);
    places.darks = (!darks.is_empty()).then(|| place_of(&darks));
    let info = find_info(folders, &views[0], &sample);
    places.quantities = info.as_ref().map(|info| info.quantities(notes)).unwrap_or_default();
    places.angles = choose_angles(&angle_lists(folders, &sample)?, info, &views);
    if let Angles::Stated(planned, _) = &places.angles {
        places.most_views = Some(planned.values.len());
    }
    Ok(places)
}

/// Sorts the frames that are not views into flats and darks, and notes those that are neither.
fn find_references(
    folders: Folders,
    views: &[PathBuf],
    sample: &str,
    notes: &mut Notes,
) -> Result<ReferenceFiles> {
    let mut groups = series_in(folders.scan, raw::layout_of(&views[0]))?;
    groups.retain(|group| names::is_usual(&group[0]) || !names::is_usual(&views[0]));
    let views: HashSet<_> = views.iter().collect();
    let mut found = ReferenceFiles::default();
    for group in groups {
        let mut unrelated = Vec::new();
        for path in group.into_iter().filter(|file| !views.contains(file)) {
            match role_of(&path, folders, sample) {
                Some(Role::Flats { are_later }) => {
                    found.flats.push(ReferenceFile { path, is_later: are_later })
                }
                Some(_) => found.darks.push(ReferenceFile { path, is_later: false }),
                None if folders.hold(&path) => unrelated.push(path),
                None => {}
            }
        }
        if let Some(first) = unrelated.first() {
            notes.assumed.push(format!(
                "{} file(s) like {} are no part of the scan",
                unrelated.len(),
                first.display()
            ));
        }
    }
    Ok(found)
}

/// Prefers the files beside the views, then those with the sample's name, and then the ESRF's reduced frames.
fn keep_likeliest(files: &mut Vec<ReferenceFile>, folders: Folders) {
    let is_beside_views = |file: &Path| folder_of(file) == folders.views;
    // A file whose role shows only once the sample's name is known has that name in its own.
    let has_sample_name = |file: &Path| role_of(file, folders, "").is_none();
    let is_reduced = |file: &Path| {
        ["refhst#", "dark"].contains(&pattern(file).0.as_str()) && name_of(file).contains(".edf")
    };
    let preferences: [&dyn Fn(&Path) -> bool; 3] = [&is_beside_views, &has_sample_name, &is_reduced];
    for is_preferred in preferences {
        if files.iter().any(|file| is_preferred(&file.path)) {
            files.retain(|file| is_preferred(&file.path));
        }
    }
}

fn place_of(files: &[ReferenceFile]) -> Place {
    Place::Files(files.iter().map(|file| file.path.clone()).collect())
}

/// Groups the flats into series, by how many views come before them.
fn flat_series(mut flats: Vec<ReferenceFile>, notes: &mut Notes) -> Vec<(When, Place)> {
    flats.sort_by_key(views_before);
    if flats.iter().any(|flat| is_numbered_by_view(&flat.path) && views_before(flat) > 0) {
        notes.readings.push("flats named for the view that follows them".into());
    }
    let runs = flats.chunk_by(|one, next| views_before(one) == views_before(next));
    runs.map(|run| (When::AfterViews(views_before(&run[0])), place_of(run))).collect()
}

/// The scan's `.info` file. Its name is the start of its frames' names, which often ends in `_`.
fn find_info(folders: Folders, first_view: &Path, sample: &str) -> Option<Info> {
    let is_named_as_frames = |name: &str| {
        let digits = stem(first_view).and_then(|first| Some(first.strip_prefix(name)?.len()));
        name.trim_end_matches(['_', '-', ' ', '.']) == sample || digits == Some(ESRF_DIGITS)
    };
    [folders.views, folders.scan].into_iter().find_map(|folder| Info::find(folder, is_named_as_frames))
}

/// The files that are named as lists of angles.
fn angle_lists(folders: Folders, sample: &str) -> Result<Vec<PathBuf>> {
    let mut files = entries(folders.scan)?;
    if folders.views != folders.scan {
        files.extend(entries(folders.views)?);
    }
    files.retain(|file| {
        name_of(file).rsplit_once('.').is_some_and(|(name, ending)| {
            ["txt", "csv", "dat", "npy"].contains(&ending) && role(name, sample) == Some(Role::Angles)
        })
    });
    Ok(files)
}

/// The angles are in the only one of the `lists`. Without any list, they are those that the `.info` file plans.
fn choose_angles(lists: &[PathBuf], info: Option<Info>, views: &[PathBuf]) -> Angles {
    let planned = info.and_then(|info| Some((info.angles()?, info.path.display().to_string())));
    let starts_at_zero = views.iter().any(|file| is_first_of_esrf(file));
    match (lists, planned) {
        ([only], _) => Angles::In(Place::Named(only.clone())),
        ([one, other, ..], _) => {
            Angles::Missing(format!("they may be in {} or {}", one.display(), other.display()))
        }
        ([], Some((angles, origin))) if starts_at_zero => Angles::Stated(angles, origin),
        ([], Some((_, origin))) => {
            Angles::Missing(format!("{origin} counts from a view 0, which is missing"))
        }
        ([], None) => Angles::Missing("a file named like angles.txt".into()),
    }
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

/// How many views come before a flat. `usize::MAX` stands for all of them.
fn views_before(ReferenceFile { path: file, is_later }: &ReferenceFile) -> usize {
    let (text, fields) = pattern(file);
    match fields.last() {
        Some(view) if text == "refhst#" || is_numbered_by_view(file) => view.value.clamp(0, 1 << 40) as usize,
        _ if *is_later => usize::MAX,
        _ => 0,
    }
}
