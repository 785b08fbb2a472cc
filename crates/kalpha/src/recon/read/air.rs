//! Normalising each row of each view by the columns that see only air.

use kalpha_io::with_dtype;
use rayon::prelude::*;

use super::reference::RowReference;
use crate::Scan;

/// The two halves of the air may come to differ by this share through a scan, as smoothed over `SMOOTHED_VIEWS`.
const MOST_IMBALANCE: f32 = 0.1;
const SMOOTHED_VIEWS: usize = 8;
/// No beam changes by this factor through a scan.
const MOST_CHANGE: f32 = 10.0;

/// The transmission in one half of the air's columns.
#[derive(Clone, Copy, Default)]
struct Half {
    sum: f32,
    count: f32,
}

/// Fills `factors`, `[view, row]`, with one over the air's mean transmission, or NaN where it has none.
///
/// Says for each row whether those columns seem to see something other than air.
pub(super) fn fill_factors(
    scan: &Scan,
    counts: &[u8],
    references: &[RowReference],
    factors: &mut [f32],
) -> Vec<bool> {
    let [views, _, columns] = scan.shape();
    let rows = references.len();
    let factors = &mut factors[..views * rows];
    let measure = |(number, (counts, factor)): (usize, (&[u8], &mut f32))| {
        let [first, second] =
            measure_halves(scan, counts, &references[number % rows], scan.among_flats[number / rows]);
        *factor = (first.count + second.count) / (first.sum + second.sum);
        (first.sum / first.count - second.sum / second.count) * *factor
    };
    let row_counts = counts.par_chunks(columns * scan.views.dtype().size());
    let imbalances: Vec<f32> = row_counts.zip(&mut *factors).enumerate().map(measure).collect();
    let of_row =
        |values: &[f32], row: usize| values.iter().skip(row).step_by(rows).copied().collect::<Vec<_>>();
    (0..rows).map(|row| is_doubtful(of_row(&imbalances, row), &of_row(factors, row))).collect()
}

/// Sums the transmission of the air in one row of one view, which is at `among_flats` among the series of flats.
#[allow(clippy::unnecessary_cast)]
fn measure_halves(scan: &Scan, counts: &[u8], reference: &RowReference, among_flats: f32) -> [Half; 2] {
    let columns = scan.shape()[2];
    let width: usize = scan.air.iter().map(|range| range.len()).sum();
    let mut halves = [Half::default(); 2];
    for (rank, column) in scan.air.iter().cloned().flatten().enumerate() {
        let count = with_dtype!(scan.views.dtype(), T => {
            let count = bytemuck::cast_slice::<u8, T>(counts)[column];
            let is_masked = size_of::<T>() >= 4 && count == T::MAX;
            if is_masked { f32::NAN } else { count as f32 }
        });
        let beam_of = |series: f32| reference.gain[series as usize * columns + column].recip();
        let [before, after] = [among_flats, among_flats.ceil()].map(beam_of);
        let transmission =
            (count - reference.dark[column]) / (before + among_flats.fract() * (after - before));
        if transmission.is_normal() && transmission > 0.0 {
            let half = &mut halves[2 * rank / width];
            half.sum += transmission;
            half.count += 1.0;
        }
    }
    halves
}

/// Whether the air of one row changes more through the views than a beam does.
fn is_doubtful(mut imbalances: Vec<f32>, factors: &[f32]) -> bool {
    imbalances.retain(|imbalance| imbalance.is_finite());
    let smoothed =
        imbalances.chunks_exact(SMOOTHED_VIEWS).map(|run| run.iter().sum::<f32>() / SMOOTHED_VIEWS as f32);
    let swing = smoothed.clone().fold(f32::MIN, f32::max) - smoothed.fold(f32::MAX, f32::min);
    let factors = factors.iter().copied();
    swing > MOST_IMBALANCE
        || factors.clone().fold(0.0, f32::max) > MOST_CHANGE * factors.fold(f32::MAX, f32::min)
}
