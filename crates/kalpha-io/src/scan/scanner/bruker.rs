//! Bruker (SkyScan): `PREFIX.log`, with TIFF frames that the scanner has corrected.

use std::path::{Path, PathBuf};

use super::description::{Description, Key, MICROMETRE, MILLIMETRE, Naming, PixelKey, folder_of, stem_of};
use crate::ini::{Ini, Section};
use crate::scan::{Notes, Places, Translation};
use crate::{InputFile, Result, read_text};

/// Whether a `.log` file is a SkyScan's. Other programs write such files too.
pub(super) fn is_log(file: &Path) -> bool {
    Ini::read(file).is_ok_and(|ini| {
        let has = |key| !matches!(ini.section("Acquisition").text(key), Ok(None));
        ["Object to Source (mm)", "Rotation Step (deg)"].into_iter().any(has)
    })
}

pub(super) fn is_part_of_stack(file: &Path) -> bool {
    let parts = Ini::read(file)
        .and_then(|ini| ini.section("Acquisition").number_or_zero("Number of connected scans"));
    parts.is_ok_and(|parts| parts > 1.0)
}

/// Drops the log of a whole stacked scan, where the logs of its parts are among the `files`. Those end in `~00` and so on.
pub(super) fn without_logs_of_wholes(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let has_parts = |whole: &PathBuf| {
        let start = format!("{}~", stem_of(whole).trim_end_matches(['_', '~']));
        files.iter().any(|part| part != whole && stem_of(part).replace("_~", "~").starts_with(&start))
    };
    files.iter().filter(|file| !has_parts(file)).cloned().collect()
}

pub(super) fn places(file: &Path, notes: &mut Notes) -> Result<Places> {
    let ini = Ini::read(file)?;
    let main = ini.section("Acquisition");
    let key = |name| Key::of(main, name);
    if let Some(path) = main.word("Scanning Trajectory")?.filter(|path| !path.eq_ignore_ascii_case("round")) {
        return Err(key("Scanning Trajectory").refusal(&format!("a {} scan", path.to_lowercase())));
    } else if main.number_or_zero("Number Of Horizontal Offset Positions")? > 1.0 {
        return Err(
            key("Number Of Horizontal Offset Positions").refusal("a wide scan of several camera positions")
        );
    }
    let naming = Naming {
        folders: vec![folder_of(file)],
        prefixes: main
            .text("Filename Prefix")?
            .map(String::from)
            .into_iter()
            .chain([stem_of(file)])
            .collect(),
        prefix_key: key("Filename Prefix"),
        digits: main.number("Filename Index Length")?.map(|digits| digits as usize),
        first_number: 0,
    };
    let mut scan = Description::new("Bruker SkyScan", &naming, key("Number of Files"), 0, notes)?;
    scan.check_size(main, [&["Number of Rows"], &["Number of Columns"]])?;
    // Without the scanner's own correction, its reference level says nothing of each pixel's beam.
    if main.word("Flat Field Correction")?.is_none() || main.is_on("Flat Field Correction")? {
        scan.set_white_level(key("Reference Intensity"));
    } else {
        scan.places.flat_level = Some(Err(
            key("Flat Field Correction").error("is off, so the frames need flat fields. Give --flats")
        ));
    }
    let step = key("Rotation Step (deg)");
    let angles = main.required(step.name).and_then(|degrees| scan.even_angles(0.0, degrees, step));
    scan.set_angles(angles, "Number of Files and Rotation Step");

    // The size of the camera's pixels leaves out the binning, and on some models a lens.
    let voxel = PixelKey::AtAxis(key("Image Pixel Size (um)"), MICROMETRE);
    scan.set_cone([key("Object to Source (mm)"), key("Camera to Source (mm)")], MILLIMETRE, voxel);
    let ratio = Key::of(ini.section("System"), "Camera X/Y Ratio");
    scan.note_aspect(ratio.section.number(ratio.name)?.unwrap_or(1.0), ratio);
    if let Some(line) = main.number("Optical Axis (line)")?.filter(|&line| line != 0.0) {
        // Lines count from the bottom.
        scan.set_center_row((scan.size[0] - 1) as f64 - line, key("Optical Axis (line)"));
    }
    if let parts @ 2.0.. = main.number_or_zero("Number of connected scans")? {
        let part = main.number("Current scan number")?.map_or("one".into(), |part| format!("number {part}"));
        scan.notes.found.push((
            "stacked scan",
            format!("this is {part} of {parts} parts, each with a log of its own. Give their folder to have them joined"),
        ));
    }
    follow_drift(&mut scan, file, main);
    let settings = ini.section("Reconstruction");
    scan.offer_unknown_hardening(Key::of(settings, "Beam Hardening Correction (%)"));
    offer_box(&mut scan, settings);
    Ok(scan.finish())
}

/// Takes the thermal drift from `PREFIX_TS.csv`. After its titles, each line has a frame's name, and its x and y in unbinned pixels.
fn follow_drift(scan: &mut Description, file: &Path, main: Section) -> Option<()> {
    let table = file.with_file_name(format!("{}_TS.csv", stem_of(file).trim_end_matches('_')));
    let text = read_text(&table, 64).ok()?;
    let of_line = |line: &str| {
        let mut numbers = line.split(',').skip(1).map(|cell| cell.trim().parse::<f64>().ok());
        Some([numbers.next()??, numbers.next()??])
    };
    let drifts: Vec<_> = text.split(['\n', '\r']).filter_map(of_line).collect();
    if drifts.len() < scan.places.most_views? {
        let problem = format!(
            "{} has the drift of only {} frames, and is not used. Add --shifts auto",
            table.display(),
            drifts.len()
        );
        scan.notes.warnings.push(problem);
        return None;
    }
    let binning =
        main.word("Camera binning").ok()?.and_then(|word| word.split(['x', 'X']).next()?.trim().parse().ok());
    let micrometres = scan.voxel_size()? / MICROMETRE / binning.unwrap_or(1.0);
    for (axis, (name, usual_direction)) in [("x", [0.0, -1.0]), ("y", [-1.0, 0.0])].into_iter().enumerate() {
        scan.places.translations.push(Translation {
            name: format!("the {name} of {}", table.file_name()?.display()),
            positions: drifts.iter().take(scan.places.most_views?).map(|drift| drift[axis]).collect(),
            micrometres: Some(micrometres),
            usual_direction,
        });
    }
    scan.places.other_files.push(InputFile::new(&table));
    Some(())
}

/// The operator's region counts from the bottom left of a slice.
fn offer_box(scan: &mut Description, settings: Section) -> Option<()> {
    let number = |key: &str| settings.number(key).ok().flatten();
    let side = scan.size[1] as f64;
    let scale = side / number("ROI reference length").unwrap_or(side);
    let [top, bottom, left, right] =
        ["Top", "Bottom", "Left", "Right"].map(|edge| Some(scale * number(&format!("ROI {edge} (pixels)"))?));
    let flag = scan
        .box_flag([[side - top?, side - bottom?], [left?, right?]])
        .filter(|_| matches!(settings.is_on("Reconstruction from ROI"), Ok(true)))?;
    let setting = match number("CS Static Rotation (deg)") {
        None | Some(0.0) => "a region of each slice".into(),
        Some(degrees) => {
            format!("a region of slices that were turned by {degrees} degrees, as kalpha's are not")
        }
    };
    scan.offer("box", &setting, &flag);
    Some(())
}
