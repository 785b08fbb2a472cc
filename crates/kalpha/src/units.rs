//! Conversions between units.

/// Planck's constant times the speed of light, in eV m.
pub(crate) const PLANCK_TIMES_LIGHT: f64 = 6.626_070_15e-34 * 299_792_458.0 / 1.602_176_634e-19;

/// Without the noise of the conversion.
pub fn degrees(radians: f64) -> f64 {
    (1e9 * radians.to_degrees()).round() / 1e9
}
