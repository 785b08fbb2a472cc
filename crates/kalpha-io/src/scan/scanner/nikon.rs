//! Nikon (X-Tek): `NAME.xtekct`, with TIFF frames that the scanner has corrected.

use std::path::Path;

use super::description::{Description, Key, MICROMETRE, Naming, PixelKey, folder_of, span_within, stem_of};
use crate::ini::{Ini, Section};
use crate::paths::has_ending;
use crate::scan::metadata::micrometres_in;
use crate::scan::{Notes, Places};
use crate::{Error, InputFile, Result, read_text};

const USUAL_DIGITS: usize = 4;

pub(super) fn places(file: &Path, notes: &mut Notes) -> Result<Places> {
    let ini = Ini::read(file)?;
    let main = ini.section("XTekCT");
    let key = |name| Key::of(main, name);
    if has_ending(file, &["xtekhelixct"]) || ini.section("XTekHelixCT").exists() {
        return Err(Key::of(ini.all_sections(), "[XTekHelixCT]").refusal("a helical scan"));
    }
    let mut scan = Description::new("Nikon", &naming(file, main)?, key("Projections"), 1, notes)?;
    scan.check_size(main, [&["DetectorPixelsY", "RegionPixelsY"], &["DetectorPixelsX", "RegionPixelsX"]])?;
    scan.set_white_level(key("WhiteLevel"));
    set_angles(&mut scan, file, &ini)?;

    let unit = micrometres_in(main.word("Units")?.unwrap_or("mm"))
        .ok_or_else(|| main.error("Units", "is no unit of length that is known. Correct it"))?;
    let unit = unit * MICROMETRE;
    scan.set_cone(
        [key("SrcToObject"), key("SrcToDetector")],
        unit,
        PixelKey::OnDetector(key("DetectorPixelSizeX"), unit),
    );
    scan.check_lean(key("ObjectTilt"))?;
    if let Some((pixel, voxel)) = scan.pixel_size().zip(scan.voxel_size()) {
        let [pixel, voxel] = [pixel, voxel].map(|metres| metres / unit);
        scan.note_aspect(
            main.number("DetectorPixelSizeY")?.map_or(1.0, |height| height / pixel),
            key("DetectorPixelSizeY"),
        );
        set_axis(&mut scan, main, pixel, voxel)?;
        offer_box(&mut scan, main, voxel);
    }
    offer_hardening(&mut scan, main);
    Ok(scan.finish())
}

fn naming<'a>(file: &Path, main: Section<'a>) -> Result<Naming<'a>> {
    let separator = main.text("InputSeparator")?.unwrap_or("_");
    let own_name = stem_of(file);
    let names = [main.text("InputName")?, main.text("Name")?, Some(&own_name[..])];
    let prefixes =
        names.into_iter().flatten().flat_map(|name| [format!("{name}{separator}"), name.to_owned()]);
    let folder = folder_of(file);
    let inner = main
        .text("InputFolderName")?
        .and_then(|name| name.trim_end_matches(['\\', '/']).rsplit(['\\', '/']).next());
    let digits = main.number("InputDigits")?.map_or(USUAL_DIGITS, |digits| digits as usize);
    // Numbers outgrow their digits in a long scan.
    let has_long_numbers = main.number_or_zero("Projections")?.log10() >= digits as f64 - 1e-3;
    Ok(Naming {
        folders: inner.map(|name| folder.join(name)).into_iter().chain([folder]).collect(),
        prefixes: prefixes.collect(),
        prefix_key: Key::of(main, "Name"),
        digits: (!has_long_numbers).then_some(digits),
        first_number: 1,
    })
}

/// Nikon's angles grow against kalpha's. Those in a table of their own count only if the scanner's software would use them too.
fn set_angles(scan: &mut Description, file: &Path, ini: &Ini) -> Result<()> {
    let main = ini.section("XTekCT");
    let uses_table = ini.section("CTPro").is_on("AngleFile_Use")?;
    let tables = [(file.with_extension("ang"), 1), (file.with_file_name("_ctdata.txt"), 3)];
    match tables.into_iter().find(|(table, _)| uses_table && table.is_file()) {
        Some((table, title_lines)) => {
            let count = scan.places.most_views.unwrap_or(0);
            scan.set_angles(
                angles_in(&table, title_lines, count),
                &format!("Projections, and {}", table.display()),
            );
            scan.places.other_files.push(InputFile::new(&table));
        }
        None => {
            let even = || {
                scan.even_angles(
                    -main.number_or_zero("InitialAngle")?,
                    -main.required("AngularStep")?,
                    Key::of(main, "AngularStep"),
                )
            };
            scan.set_angles(even(), "Projections, InitialAngle and AngularStep");
        }
    }
    Ok(())
}

/// The first `count` angles of a table whose lines start with a frame's number and its angle.
fn angles_in(table: &Path, title_lines: usize, count: usize) -> Result<Vec<f64>> {
    let text = read_text(table, 64)?;
    let angle_of = |line: &str| {
        let mut cells = line.split([':', '\t', ' ']).filter(|cell| !cell.is_empty());
        cells
            .nth(1)?
            .replace(',', ".")
            .parse()
            .ok()
            .filter(|angle: &f64| angle.is_finite())
            .map(|angle| -angle)
    };
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).skip(title_lines);
    let angles: Vec<_> = lines.map_while(angle_of).take(count).collect();
    if angles.len() < count {
        return Err(Error::input(
            table,
            format_args!("has {} angles, but Projections is {count}. Restore it", angles.len()),
        ));
    }
    Ok(angles)
}

/// `pixel` and `voxel` are the widths of a pixel on the detector and at the axis, in the file's unit.
fn set_axis(scan: &mut Description, main: Section, pixel: f64, voxel: f64) -> Result<()> {
    let [middle_row, middle_column] = scan.middle();
    let rise = main.number_or_zero("DetectorOffsetY")?;
    if rise != 0.0 {
        scan.set_center_row(middle_row + rise / pixel, Key::of(main, "DetectorOffsetY"));
    }
    let shift = -main.number_or_zero("DetectorOffsetX")? / pixel;
    let top = main.number_or_zero("CentreOfRotationTop")? / pixel;
    let bottom = main.number_or_zero("CentreOfRotationBottom")? / pixel;
    if top != 0.0 || bottom != 0.0 {
        let origin = "CentreOfRotationTop and CentreOfRotationBottom";
        scan.set_axis(middle_column + shift, shift, top.midpoint(bottom), origin);
        scan.set_tilt(((bottom - top) / scan.size[0] as f64).atan().to_degrees(), origin);
    } else {
        let columns = main.number_or_zero("ObjectOffsetX")? / voxel;
        scan.set_axis(middle_column + shift, shift, columns, "DetectorOffsetX and ObjectOffsetX");
        scan.set_tilt(main.number_or_zero("ObjectRoll")?, &main.label("ObjectRoll"));
    }
    Ok(())
}

/// The operator's box has its middle at the offsets, with y and z upwards.
fn offer_box(scan: &mut Description, main: Section, voxel: f64) -> Option<()> {
    let [rows, columns] = scan.size.map(|side| side as f64);
    let number = |key: &str, axis: char| main.number(&format!("{key}{axis}")).ok().flatten();
    let ends = |axis: char, origin: f64, sign: f64| {
        let half = number("Voxels", axis)? * number("VoxelSize", axis)? / voxel / 2.0;
        let middle = origin + sign * number("Offset", axis).unwrap_or(0.0) / voxel;
        Some([middle - half, middle + half])
    };
    let central_row = scan.scanner.center_row.map_or(rows / 2.0, |row| row + 0.5);
    let slices =
        span_within(ends('Z', central_row, -1.0)?, scan.size[0]).filter(|span| *span != format!("0:{rows}"));
    let of_slice = scan.box_flag([ends('Y', columns / 2.0, -1.0)?, ends('X', columns / 2.0, 1.0)?]);
    let flags: Vec<_> = of_slice.into_iter().chain(slices.map(|span| format!("--rows {span}"))).collect();
    let setting = format!(
        "{} x {} x {} voxels",
        number("Voxels", 'X')?,
        number("Voxels", 'Y')?,
        number("Voxels", 'Z')?
    );
    (!flags.is_empty()).then(|| scan.offer("box", &setting, &flags.join(" ")))
}

fn offer_hardening(scan: &mut Description, main: Section) -> Option<()> {
    let scale = main.number("Scale").ok()?.unwrap_or(1.0);
    let coefficient =
        |power: usize| Some((scale * main.number_or_zero(&format!("CoefX{power}")).ok()?) as f32);
    let mut coefficients: Vec<_> = (1..=4).map(coefficient).collect::<Option<_>>()?;
    while coefficients.pop_if(|last| *last == 0.0).is_some() {}
    let words: Vec<_> = coefficients.iter().map(f32::to_string).collect();
    (words.len() > 1).then(|| {
        scan.offer(
            "hardening",
            "a polynomial in CoefX1 to CoefX4 and Scale",
            &format!("--hardening {}", words.join(",")),
        )
    })
}
