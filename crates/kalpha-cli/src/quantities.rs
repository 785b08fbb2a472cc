//! Quantities whose text must have a unit, in the units of the library.

use crate::units::{DEGREES, ELECTRON_VOLTS, with_unit};
pub use crate::values::{parse_bytes as bytes, parse_length as length};

/// In keV.
pub fn energy(text: &str) -> Result<f64, String> {
    let energy = with_unit(text, ELECTRON_VOLTS).filter(|&energy| energy > 0.0);
    energy
        .map(|energy| energy / 1e3)
        .ok_or("give an energy above 0 with its unit: keV or eV, as in 20keV".into())
}

/// In radians.
pub fn angle(text: &str) -> Result<f64, String> {
    with_unit(text, DEGREES)
        .map(f64::to_radians)
        .ok_or("give an angle with its unit: deg, rad, mrad or urad".into())
}
