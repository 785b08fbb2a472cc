//! The coherent scattering of liquid water.

use super::ELECTRON_RADIUS;

/// In a cubic metre, at 20 °C.
const MOLECULES: f64 = 3.337e28;
/// sin θ/λ in Å⁻¹, and the form factor of a molecule in the liquid, in electrons. Measured by D. E. Peplow and
/// K. Verghese, Phys. Med. Biol. 43 (1998), 2431, as EGSnrc tabulates it. That table is flat up to 0.10, so the rise through
/// 0.07 and 0.12 is the one that nanoBragg gives for water. The value at the beam follows from the compressibility.
#[rustfmt::skip]
const FORM_FACTOR: [[f64; 2]; 30] = [
    [0.00, 2.49], [0.0365, 2.49], [0.07, 2.80], [0.12, 5.00], [0.13, 5.51], [0.14, 6.66], [0.15, 7.64], [0.16, 7.96],
    [0.17, 7.81], [0.18, 7.46], [0.19, 7.08], [0.20, 6.79], [0.22, 6.62], [0.24, 6.16], [0.26, 4.95], [0.28, 3.98],
    [0.30, 3.69], [0.34, 3.64], [0.38, 3.40], [0.42, 2.84], [0.48, 2.22], [0.55, 2.19], [0.65, 1.83], [0.80, 1.61],
    [1.00, 1.38], [1.50, 1.00], [2.00, 0.67], [3.00, 0.29], [5.00, 0.07], [10.0, 0.0],
];

/// The share of a beam that a metre of water scatters into a steradian, at the scattering vector `q`, which is 1/d.
pub(super) fn scattering(q: f64) -> f64 {
    let at = q * 0.5e-10;
    let Some([low, high]) = FORM_FACTOR.array_windows().find(|[_, high]| at <= high[0]) else { return 0.0 };
    let electrons = low[1] + (high[1] - low[1]) * (at - low[0]) / (high[0] - low[0]);
    MOLECULES * (ELECTRON_RADIUS * electrons).powi(2)
}
