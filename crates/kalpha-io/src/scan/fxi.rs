//! The HDF5 files that the beamline FXI of NSLS-II exports.

use super::metadata::{self, ENERGY, PIXEL};
use super::{Angles, Notes, Place, Places, Quantities, When};
use crate::hdf5::Reader;

const VIEWS: &str = "/img_tomo";

pub(super) fn is_scan(file: &Reader) -> bool {
    file.has(VIEWS)
}

pub(super) fn places(file: &Reader, notes: &mut Notes) -> Places {
    let first_of = |names: &[&str]| Place::first_in(file, "", names);
    let mut places = Places::new("NSLS-II FXI", Place::dataset(file, VIEWS));
    places.flats.extend(first_of(&["img_bkg", "img_bkg_avg"]).map(|flats| (When::AfterViews(0), flats)));
    places.darks = first_of(&["img_dark", "img_dark_avg"]);
    places.angles = first_of(&["angle"]).map_or(Angles::Missing("/angle".into()), Angles::In);
    // The pixel size is text, such as `21.3nm`.
    let pixel_size = file.text("/Pixel Size");
    places.quantities = Quantities {
        pixel_size: pixel_size
            .and_then(|text| metadata::note_text("pixel size", &text, "/Pixel Size", &PIXEL, "nm", notes)),
        energy: metadata::note(file, "energy", &["/X_eng".into()], &ENERGY, "keV", notes),
        distance: None,
    };
    places
}
