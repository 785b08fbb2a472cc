//! Finding a stage that never turned. Views that do not change are right only for a sample that is symmetric about the axis.

use super::binned::{Binned, noise_of};
use super::fit::centred;
use super::verdict::root_mean_square;

/// The sample is lopsided if it differs from its mirror image by this share of its greatest attenuation, and by this many
/// times as much as the views change and as the stripes stand out.
const LEAST_ASYMMETRY: f64 = 0.04;
const ABOVE_CHANGE: f64 = 3.0;

/// Whether the views of a whole sample are all alike, though it is lopsided by more than an `uneven_beam` could make it.
pub(super) fn is_still(binned: &Binned, uneven_beam: f64) -> bool {
    let width = binned.columns;
    let is_still_row = |row: &&Vec<f64>| {
        let mean = |column: usize| row[column..].iter().step_by(width).sum::<f64>() / binned.views() as f64;
        let profile: Vec<_> = (0..width).map(mean).collect();
        let about = |sum: usize| {
            let mirrored = |column: usize| profile[sum.saturating_sub(column).min(width - 1)];
            root_mean_square(&(0..width).map(|column| profile[column] - mirrored(column)).collect::<Vec<_>>())
        };
        let asymmetry = (0..2 * width).map(about).fold(f64::MAX, f64::min);
        let change = root_mean_square(&centred(row, width)).max(noise_of(&profile));
        asymmetry > (LEAST_ASYMMETRY * binned.height()).max(ABOVE_CHANGE * change).max(uneven_beam)
    };
    binned.is_whole() && 2 * binned.blurred().iter().filter(is_still_row).count() > binned.rows.len()
}
