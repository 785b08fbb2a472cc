//! Waygate (GE phoenix): `NAME.pca`, with TIFF frames that the scanner has corrected.

use std::path::Path;

use super::description::{Description, Key, MILLIMETRE, Naming, PixelKey, folder_of, stem_of};
use crate::Result;
use crate::ini::Ini;
use crate::scan::{Notes, Places};

/// The sections that switch on a mode which is not a plain circle, each with the mode's name.
const OTHER_MODES: [(&str, &str); 3] = [
    ("Helixscan", "a helical scan"),
    ("SectorScan", "a sector scan"),
    ("Trajectory", "a scan on a free trajectory"),
];

pub(super) fn is_part_of_stack(file: &Path) -> bool {
    matches!(Ini::read(file).and_then(|ini| ini.section("Multiscan").is_on("Active")), Ok(true))
}

pub(super) fn places(file: &Path, notes: &mut Notes) -> Result<Places> {
    let ini = Ini::read(file)?;
    let key = |section, name| Key::of(ini.section(section), name);
    for (section, mode) in OTHER_MODES {
        if ini.section(section).is_on("Active")? {
            return Err(key(section, "Active").refusal(mode));
        }
    }
    if ini.section("VSensor").number_or_zero("NumTiles")? > 1.0 {
        return Err(key("VSensor", "NumTiles").refusal("a scan of several detector tiles"));
    }
    let count = key("CT", "NumberImages");
    let naming = Naming {
        folders: vec![folder_of(file)],
        prefixes: vec![stem_of(file), format!("{}_", stem_of(file))],
        prefix_key: Key::of(ini.all_sections(), "the name of the file"),
        digits: Some(5),
        first_number: 1,
    };
    let mut scan = Description::new("Waygate", &naming, count, 1, notes)?;
    scan.check_size(ini.section("Image"), [&["DimY"], &["DimX"]])?;
    scan.set_white_level(key("Image", "FreeRay"));
    let sector = key("CT", "RotationSector");
    let even = || {
        scan.even_angles(
            0.0,
            sector.section.required(sector.name)? / count.section.count(count.name)? as f64,
            sector,
        )
    };
    scan.set_angles(even(), "[CT] NumberImages and RotationSector");

    // The size of the detector's pixels leaves out the binning.
    let voxel = PixelKey::AtAxis(key("Geometry", "VoxelSizeX"), MILLIMETRE);
    scan.set_cone([key("Geometry", "FOD"), key("Geometry", "FDD")], MILLIMETRE, voxel);
    let geometry = ini.section("Geometry");
    if let Some((width, height)) =
        geometry.number("VoxelSizeX").ok().flatten().zip(geometry.number("VoxelSizeY")?)
    {
        scan.note_aspect(height / width, key("Geometry", "VoxelSizeY"));
    }
    if let Some(row) = geometry.number("cy")? {
        scan.set_center_row(row, key("Geometry", "cy"));
    }
    let central_column = geometry.number("cx")?.unwrap_or(scan.middle()[1]);
    scan.set_axis(
        central_column,
        0.0,
        geometry.number_or_zero("CalibValue")?,
        "[Geometry] cx and CalibValue",
    );
    scan.set_tilt(geometry.number_or_zero("DetectorRot")?, &geometry.label("DetectorRot"));
    scan.check_lean(key("Geometry", "Tilt"))?;
    if ini.section("Multiscan").is_on("Active")? {
        scan.notes.found.push((
            "stacked scan",
            "this is one part of a multiscan, each with a file of its own. Give the folder of them all to have them joined".into(),
        ));
    }
    scan.offer_unknown_hardening(key("BHC_Values", "BHC_Param"));
    Ok(scan.finish())
}
