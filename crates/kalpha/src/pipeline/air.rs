//! Normalising each line by the columns that see only air.

use kalpha_io::with_dtype;
use rayon::prelude::*;

use super::reference::Reference;
use crate::Scan;

/// The share by which the two halves of the air may come to differ, as smoothed over some views.
const UNEVEN: f32 = 0.1;
/// No beam decays by this factor.
const UNSTEADY: f32 = 10.0;
const SMOOTHED_VIEWS: usize = 8;

/// Fills `factors`, `[view, row]`, with one over the air's mean transmission, or NaN where it has none. Says for each
/// row whether those columns seem to see something else.
#[allow(clippy::unnecessary_cast)]
pub(super) fn factors(
    scan: &Scan,
    counts: &[u8],
    references: &[Reference],
    factors: &mut [f32],
) -> Vec<bool> {
    let ([views, _, columns], rows, dtype) = (scan.shape(), references.len(), scan.views.dtype());
    let width: usize = scan.air.iter().map(|range| range.len()).sum();
    let measure = |(line, (counts, factor)): (usize, (&[u8], &mut f32))| {
        let (Reference { dark, gain, .. }, place, mut halves) =
            (&references[line % rows], scan.among_flats[line / rows], [[0.0; 2]; 2]);
        for (rank, column) in scan.air.iter().cloned().flatten().enumerate() {
            let count = with_dtype!(dtype, T => Some(bytemuck::cast_slice::<u8, T>(counts)[column]).filter(|&count| size_of::<T>() < 4 || count != T::MAX).map_or(f32::NAN, |count| count as f32));
            let [before, after] =
                [place, place.ceil()].map(|series| gain[series as usize * columns + column].recip());
            let transmission = (count - dark[column]) / (before + place.fract() * (after - before));
            if transmission.is_normal() && transmission > 0.0 {
                let [sum, count] = &mut halves[2 * rank / width];
                (*sum, *count) = (*sum + transmission, *count + 1.0);
            }
        }
        let [[first, first_count], [second, second_count]] = halves;
        *factor = (first_count + second_count) / (first + second);
        (first / first_count - second / second_count) * *factor
    };
    let balances: Vec<f32> = counts
        .par_chunks(columns * dtype.size())
        .zip(&mut factors[..views * rows])
        .enumerate()
        .map(measure)
        .collect();
    let is_crossed = |row: usize| {
        let of_row: Vec<_> =
            balances.iter().skip(row).step_by(rows).copied().filter(|balance| balance.is_finite()).collect();
        let smoothed =
            of_row.chunks_exact(SMOOTHED_VIEWS).map(|run| run.iter().sum::<f32>() / SMOOTHED_VIEWS as f32);
        let levels = factors[..views * rows].iter().skip(row).step_by(rows).copied();
        smoothed.clone().fold(f32::MIN, f32::max) - smoothed.fold(f32::MAX, f32::min) > UNEVEN
            || levels.clone().fold(0.0, f32::max) > UNSTEADY * levels.fold(f32::MAX, f32::min)
    };
    (0..rows).map(is_crossed).collect()
}
