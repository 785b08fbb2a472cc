//! Tescan (XRE): a text file of settings, with TIFF frames of raw counts, flats before and after them, and a dark.

use std::path::{Path, PathBuf};

use super::description::{Description, Key, MICROMETRE, MILLIMETRE, Naming, PixelKey, folder_of, stem_of};
use crate::Result;
use crate::ini::{Ini, Section};
use crate::paths::has_ending;
use crate::scan::{Notes, Place, Places, When};

/// The names of the files of settings, with the one that says most first.
const NAMES: [&str; 4] =
    ["acquisition settings xre", "dataset settings xre", "data settings xre", "scan settings"];

/// The place of a file's name among those of the files of settings.
pub(super) fn rank_of(file: &Path) -> Option<usize> {
    let name = stem_of(file).to_lowercase();
    let rank = NAMES.iter().position(|known| *known == name).filter(|_| has_ending(file, &["txt"]))?;
    // The last name is one that anybody might give to their notes.
    let has_distance =
        || Ini::read(file).is_ok_and(|ini| !matches!(ini.all_sections().text("SOD"), Ok(None)));
    (name.ends_with("xre") || has_distance()).then_some(rank)
}

pub(super) fn places(file: &Path, notes: &mut Notes) -> Result<Places> {
    let mut ini = Ini::read(file)?;
    // Each point of interest repeats the keys with other values.
    ini.end_at("POIs");
    let has_sections = ini.section("CT-parameters IN").exists();
    let section = |name| if has_sections { ini.section(name) } else { ini.all_sections() };
    let geometry = section("CT-parameters IN");
    let acquisition = section("Acquisition settings");
    let key = |name| Key::of(geometry, name);
    let basename = ini.all_sections().text("basename").ok().flatten();
    let naming = Naming {
        folders: vec![folder_of(file)],
        prefixes: basename.into_iter().chain(["scan_"]).map(String::from).collect(),
        prefix_key: Key::of(ini.all_sections(), "basename"),
        digits: Some(6),
        first_number: 0,
    };
    let count = first_present(acquisition, &["total projections", "Number of projections"]);
    let mut scan = Description::new("Tescan", &naming, count, 0, notes)?;
    if has_sections {
        scan.check_size(ini.section("Camera settings"), [&["Rows"], &["Columns"]])?;
    }
    set_references(&mut scan.places, file);

    let [start, stop] = [["CT start angle", "Start angle"], ["CT stop angle", "Last angle"]]
        .map(|names| first_present(acquisition, &names));
    // Tescan's angles grow against kalpha's, and the last view is at the last angle.
    let even = || {
        let [first, last] = [acquisition.required(start.name)?, acquisition.required(stop.name)?];
        scan.even_angles(-first, (first - last) / (acquisition.count(count.name)? - 1) as f64, stop)
    };
    scan.set_angles(even(), &format!("{}, {} and {}", count.name, start.name, stop.name));

    let pixel = match geometry.text("Voxel size")? {
        None if geometry.text("Pixel size")?.is_some() => PixelKey::OnDetector(key("Pixel size"), MILLIMETRE),
        _ => PixelKey::AtAxis(key("Voxel size"), if has_sections { MILLIMETRE } else { MICROMETRE }),
    };
    scan.set_cone([key("SOD"), key("SDD")], MILLIMETRE, pixel);
    if let Some(row) = geometry.number("VC")? {
        scan.set_center_row(row, key("VC"));
    }
    if let Some((central, of_axis)) = geometry.number("HC")?.zip(geometry.number("COR")?) {
        scan.set_axis(central, 0.0, of_axis - central, "HC and COR");
    }
    scan.set_tilt(geometry.number_or_zero("Tilt")?, &geometry.label("Tilt"));
    Ok(scan.finish())
}

/// The first of some keys that a section has, or else the first of all.
fn first_present<'a>(section: Section<'a>, names: &[&'a str]) -> Key<'a> {
    let is_present = |name: &&&str| !matches!(section.text(name), Ok(None));
    Key::of(section, names.iter().find(is_present).unwrap_or(&names[0]))
}

fn set_references(places: &mut Places, file: &Path) {
    let beside = |name: &str| {
        Some(file.with_file_name(name))
            .filter(|file: &PathBuf| file.is_file())
            .map(|file| Place::Files(vec![file]))
    };
    let flats = [(0, "io000000.tif"), (usize::MAX, "io000001.tif")];
    places.flats = flats
        .into_iter()
        .filter_map(|(views, name)| Some((When::AfterViews(views), beside(name)?)))
        .collect();
    places.darks = beside("di000000.tif");
}
