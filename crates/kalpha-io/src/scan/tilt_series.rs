//! A tilt series of electron tomography: one MRC stack, with its angles in a text file beside it or in its extended header.

use std::path::Path;

use super::metadata::PIXEL;
use super::{Angles, Notes, Place, Places, Quantities, Quantity};
use crate::source::mrc;
use crate::{InputFile, Result, Table};

/// The endings of the files of angles. Those that an alignment has refined come first.
const ANGLE_ENDINGS: [&str; 2] = ["tlt", "rawtlt"];

pub(super) fn places(path: &Path, notes: &mut Notes) -> Result<Places> {
    let is_zipped = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    let unzipped = if is_zipped { path.with_extension("") } else { path.to_owned() };
    let beside =
        ANGLE_ENDINGS.iter().map(|ending| unzipped.with_extension(ending)).find(|file| file.is_file());
    let stated = mrc::statements(&InputFile::new(path))?;
    let angles = match beside {
        Some(file) => Angles::In(Place::Named(file)),
        None => match stated.angles {
            Some(degrees) => Angles::Stated(Table::of_degrees(degrees), "the extended header".into()),
            None => Angles::Missing(
                "its extended header has none, and no .tlt or .rawtlt file has its name".into(),
            ),
        },
    };
    notes.found.extend(
        stated.pixel_size.map(|size| ("pixel size", format!("{}, from the header", PIXEL.shown(size)))),
    );
    let pixel_size = stated.pixel_size.map(|value| Quantity { value, assumed: None });
    let quantities = Quantities { pixel_size, ..Quantities::default() };
    Ok(Places { angles, quantities, ..Places::new("an MRC stack", Place::Named(path.to_owned())) })
}
