//! Scans that are files of frames, whose parts are told apart by their names.

use std::path::{Path, PathBuf};

use super::{Angles, Notes, Place, Places, When};
use crate::source::names::{self, entries, grouped, pattern, stem};
use crate::{Error, Result, StoredAngles};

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

#[derive(PartialEq, Clone, Copy)]
enum Role {
    Flat,
    Dark,
    Other,
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn role_of(name: &str) -> Role {
    let has = |parts: &[&str], words: &[&str]| {
        parts.iter().any(|part| name.contains(part))
            || name.split(|letter: char| !letter.is_alphabetic()).any(|word| words.contains(&word))
    };
    if has(&["dark", "drk"], &["df", "dc", "di"]) {
        Role::Dark
    } else if has(
        &["flat", "white", "bak#", "bak_", "openbeam", "open_beam"],
        &["bg", "ff", "ob", "io", "ref", "refs", "refhst"],
    ) {
        Role::Flat
    } else {
        Role::Other
    }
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
    let is_other = |group: &Vec<PathBuf>| {
        let within = folder_of(&group[0]).strip_prefix(folder).map(name_of).unwrap_or_default();
        role_of(&format!("{within}/{}", pattern(&group[0]).0)) == Role::Other
    };
    if groups.iter().any(is_other) {
        groups.retain(is_other);
    } else {
        // The sample itself may be a flatworm.
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        groups.truncate(1);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    match &groups[..] {
        [] => Err(Error::input(folder, "has no TIFF or EDF files. Give a folder of frames, or an HDF5 file")),
        [one, other, ..] if 4 * other.len() > one.len() => Err(Error::input(
            folder,
            format_args!(
                "the views may be those like {} or {}. Choose with a quoted glob, such as 'tomo_*.tif'",
                one[0].display(),
                other[0].display()
            ),
        )),
        [views, ..] if folder_of(&views[0]) == folder => around(views.clone(), notes),
        [views, ..] => within(folder, views.clone(), notes),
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
    let (home, own) = (folder_of(&views[0]).to_owned(), pattern(&views[0]).0);
    let sample = own.split('#').next().unwrap_or_default().trim_end_matches(['_', '-', ' ']).to_owned();
    let (mut flats, mut darks) = (Vec::new(), Vec::new());
    for group in series_in(folder)?
        .into_iter()
        .filter(|group| folder_of(&group[0]) != home || pattern(&group[0]).0 != own)
    {
        let (name, inner) = (
            pattern(&group[0]).0,
            folder_of(&group[0]).strip_prefix(folder).map(name_of).unwrap_or_default(),
        );
        // Frames in a neighbour's folder are that scan's own.
        let is_own_folder = inner.is_empty() || folder_of(&group[0]) == home;
        let (label, by_name) = (format!("{inner}/{name}"), name.strip_prefix(&sample).unwrap_or(&name));
        match role_of(if is_own_folder { by_name } else { &inner }) {
            Role::Flat => flats.push((label, group)),
            Role::Dark => darks.push((label, group)),
            Role::Other if is_own_folder => notes.assumed.push(format!(
                "{} file(s) like {} are no part of the scan",
                group.len(),
                group[0].display()
            )),
            Role::Other => {}
        }
    }
    // Several scans may share a folder, and the ESRF keeps reduced frames beside raw ones and sums.
    for (groups, reduced) in [(&mut flats, "/refhst#"), (&mut darks, "/dark")] {
        for is_better in
            [&|label: &str| !sample.is_empty() && label.contains(&format!("/{sample}")), &|label: &str| {
                label == reduced
            }] as [&dyn Fn(&str) -> bool; 2]
        {
            if groups.iter().any(|(label, _)| is_better(label)) {
                groups.retain(|(label, _)| is_better(label));
            }
        }
    }
    notes.warnings.extend(darks.iter().filter(|(label, _)| label.contains("darkend")).map(|(_, files)| {
        format!("{} may be a sum of darks, and is taken as a mean. If so, give --darks", files[0].display())
    }));
    let mut places = Places::new("files of frames", Place::Files(views));
    for (label, files) in flats {
        let is_after = ["after", "post", "end", "flats2", "flat2"]
            .iter()
            .any(|word| label.replacen(&sample, "", 1).contains(word));
        if label.ends_with("/refhst#") {
            let numbered = |file: PathBuf| {
                (When::AfterViews(pattern(&file).1[0].min(1 << 40) as usize), Place::Named(file))
            };
            places.flats.extend(files.into_iter().map(numbered));
        } else {
            places.flats.push((When::AfterViews(if is_after { usize::MAX } else { 0 }), Place::Files(files)));
        }
    }
    places.darks = Some(darks.into_iter().flat_map(|(_, files)| files).collect::<Vec<_>>())
        .filter(|files| !files.is_empty())
        .map(Place::Files);
    find_angles(&mut places, [folder, &home], &sample)?;
    Ok(places)
}

fn find_angles(places: &mut Places, [folder, home]: [&Path; 2], sample: &str) -> Result<()> {
    let listed = [entries(folder)?, if home == folder { Vec::new() } else { entries(home)? }].concat();
    let is_list = |file: &&PathBuf| {
        let name = name_of(file);
        ["angle", "theta"].iter().any(|word| name.contains(word))
            && [".txt", ".csv", ".dat", ".npy"].iter().any(|ending| name.ends_with(ending))
    };
    places.angles = match &listed.iter().filter(is_list).collect::<Vec<_>>()[..] {
        [only] => Angles::In((*only).clone()),
        [] => Angles::Missing("a file named like angles.txt".into()),
        [one, other, ..] => {
            Angles::Missing(format!("they may be in {} or {}", one.display(), other.display()))
        }
    };
    let info = listed.iter().find(|file| {
        name_of(file).ends_with(".info")
            && name_of(file).starts_with(sample)
            && file.metadata().is_ok_and(|file| file.len() < 1 << 20)
    });
    let text = info
        .and_then(|file| std::fs::read(file).ok())
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .unwrap_or_default();
    let value = |key: &str| {
        text.lines()
            .filter_map(|line| line.split_once('='))
            .find(|(own, _)| own.trim() == key)?
            .1
            .trim()
            .parse::<f64>()
            .ok()
    };
    if let (Some(info), Some(count @ 1.0..1e7), Some(range)) = (info, value("TOMO_N"), value("ScanRange")) {
        places.most_views = Some(count as usize);
        let values = (0..count as usize).map(|view| range * view as f64 / count).collect();
        places.angles =
            Angles::Stated(StoredAngles { values, unit: Some("degrees".into()) }, info.display().to_string());
    }
    Ok(())
}
