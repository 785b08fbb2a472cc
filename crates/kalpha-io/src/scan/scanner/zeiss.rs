//! Zeiss (Xradia): one `.txrm` file has the views, their flats, their shifts and the geometry.

use std::path::Path;

use super::description::{MICROMETRE, MILLIMETRE};
use super::{Cone, Scanner};
use crate::scan::{Angles, Notes, Place, Places, Quantity, When};
use crate::source::xradia::Xradia;
use crate::{InputFile, Result, Table};

const ANGLES: &str = "ImageInfo/Angles";
const PIXEL_SIZE: &str = "ImageInfo/PixelSize";
const DISTANCES: [&str; 2] = ["ImageInfo/StoRADistance", "ImageInfo/DtoRADistance"];
const SHIFTS: [&str; 2] = ["Alignment/Y-Shifts", "Alignment/X-Shifts"];
/// The number that `ImageInfo/XrayGeometry` has for a cone.
const CONE: u32 = 1;
/// The share by which a distance may change from view to view.
const MOST_CHANGE: f64 = 1e-3;

pub(super) fn places(path: &Path, notes: &mut Notes) -> Result<Places> {
    let input = InputFile::new(path);
    input.open()?;
    let file = Xradia::open(&input)?;
    for (stream, mode) in
        [("ImageInfo/MosiacMode", "a mosaic"), ("ImageInfo/AcquisitionMode", "no tomography")]
    {
        if let number @ 1.. = file.integer_or_zero(stream)? {
            return Err(file.error(
                stream,
                format_args!("is {number}, which says that this is {mode}. Give the file of a tomography"),
            ));
        }
    }
    let views = file.images()?;
    let count = views.count();
    let mut places =
        Places::new(format!("Zeiss Xradia, described by {}", path.display()), Place::Xradia(views));
    // Zeiss's angles grow against kalpha's.
    places.angles = match file.floats(ANGLES, count) {
        Ok(degrees) => Angles::Stated(
            Table::of_degrees(degrees.iter().map(|angle| -angle).collect()),
            format!("{} ({ANGLES})", path.display()),
        ),
        Err(cause) => Angles::Unreadable(cause),
    };
    if file.integer_or_zero("ImageInfo/OriginalDataRefCorrected")? == 0 {
        places.flats = Vec::from_iter(file.references().map(|flats| (When::Evenly, Place::Xradia(flats))));
    }
    // The camera subtracts its own dark.
    places.dark_level = Some(0.0);

    let voxel = file.floats(PIXEL_SIZE, 1).and_then(|size| match size[0] {
        micrometres @ 1e-6..1e6 => Ok(micrometres),
        other => {
            Err(file.error(PIXEL_SIZE, format_args!("is {other:?}, which is no size. Give --pixel-size")))
        }
    });
    if let Ok(micrometres) = voxel {
        notes.found.push(("voxel size", format!("{} um, from {PIXEL_SIZE}", micrometres as f32)));
        places.quantities.pixel_size = Some(Quantity { value: micrometres, assumed: None });
    }
    let mut scanner = Scanner::new(&input);
    if file.integer("ImageInfo/XrayGeometry")? == CONE {
        scanner.cone = Some(cone(&file, count, voxel, notes));
    }
    if SHIFTS.iter().any(|stream| file.has(stream)) {
        // The file has the moves that bring each image back.
        let [rows, columns] = SHIFTS.map(|stream| file.floats(stream, count));
        scanner.shifts = rows?.into_iter().zip(columns?).map(|(rows, columns)| [-rows, -columns]).collect();
    }
    if let Some(stream) =
        ["ReconSettings/CenterShift", "AutoRecon/CenterShift"].into_iter().find(|stream| file.has(stream))
    {
        let shifts = file.floats(stream, 1).unwrap_or_default();
        notes.found.extend(shifts.iter().map(|shift| {
            (
                "axis",
                format!(
                    "{:.2} columns from the middle, from {stream}; the centre is found in the views",
                    shift.abs()
                ),
            )
        }));
    }
    Ok(Places { scanner: Some(scanner), ..places })
}

/// `voxel` is in micrometres. The camera's own pixel size is of no use, since it is behind a lens.
fn cone(file: &Xradia, views: usize, voxel: Result<f64>, notes: &mut Notes) -> Cone {
    let [to_source, to_detector] = DISTANCES.map(|stream| {
        let distances = file.floats(stream, views)?;
        if distances.iter().any(|distance| (distance - distances[0]).abs() > MOST_CHANGE * distances[0].abs()) {
            return Err(file.error(stream, "changes during the scan, which kalpha cannot take from this file. Give the path with --vectors"));
        }
        Ok(distances[0].abs() * MILLIMETRE)
    });
    let source_axis = to_source.and_then(|metres| match metres {
        0.0 => Err(file.error(DISTANCES[0], "is 0. Give --source-axis, --source-detector and --pixel-size")),
        _ => Ok(metres),
    });
    let source_detector = source_axis.clone().and_then(|near| Ok(near + to_detector?));
    let pixel_size =
        voxel.and_then(|voxel| Ok(voxel * MICROMETRE * source_detector.clone()? / source_axis.clone()?));
    let lengths = [
        ("source to axis", &source_axis, DISTANCES[0]),
        ("to detector", &source_detector, "that and ImageInfo/DtoRADistance"),
        ("pixel size", &pixel_size, "the voxel size and the distances"),
    ];
    for (subject, metres, origin) in lengths {
        notes.found.extend(
            metres
                .iter()
                .map(|metres| (subject, format!("{} mm, from {origin}", (metres / MILLIMETRE) as f32))),
        );
    }
    Cone { source_axis, source_detector, pixel_size }
}
