//! Estimating how much each column of a sinogram exceeds its neighbours, by each of the three methods.
//!
//! The published filters act on every view, and so also take whatever of the sample is briefly at rest, as an edge is
//! where it turns back. These act on bands, so a stripe must last through most of the scan. They still take a part of the
//! sample that stays near one column for a stripe, which is why `limits` bounds them.

use std::f32::consts::PI;

use super::smoothing::{
    Line, combined, convolved, inner_mean, mirrored, outstanding, running_median, sorted,
};
use crate::ops::stripes::{BANDS, Bands};

/// A narrow stripe must last through half of the bands within this reach.
const LASTING_REACH: usize = 7;
/// The shares of its height that a wide stripe gains within a few columns: to count at all, and to count in full.
const SHARP: [f32; 2] = [0.45, 0.65];
const B_SPLINE: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

/// The stripes of up to `width` columns, as one offset for each column. All three methods start with these.
#[inline(always)]
pub(super) fn wide_stripes(width: usize, bands: &[Bands]) -> Line<BANDS> {
    let offsets = sorted(&outstanding(bands, width, width / 7))
        .iter()
        .map(|excess| [inner_mean(excess, 2 * BANDS / 5)])
        .collect();
    without_swells(offsets, width).into_iter().map(|[offset]| [offset; BANDS]).collect()
}

/// A wide stripe has two sharp edges. What stands out without them is a hill or a valley of the sample.
fn without_swells(mut offsets: Line<1>, width: usize) -> Line<1> {
    let broad = running_median(&offsets, width.div_ceil(6)).into_flattened();
    let edge = (width / 10).max(3);
    let mut first = 0;
    for run in broad.chunk_by(|one, next| one * next > 0.0) {
        let steps = (first..first + run.len() + edge)
            .map(|column| broad[column.min(broad.len() - 1)] - broad[column.saturating_sub(edge)]);
        let rise = steps.clone().fold(0.0, f32::max);
        let fall = -steps.fold(0.0, f32::min);
        let sharpness =
            rise.min(fall) / run.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let doubt = ((SHARP[1] - sharpness) / (SHARP[1] - SHARP[0])).clamp(0.0, 1.0);
        offsets[first..].iter_mut().zip(run).for_each(|([offset], broad)| *offset -= doubt * broad);
        first += run.len();
    }
    offsets
}

/// The method `mean`, which gives one offset for each column.
#[inline(always)]
pub(super) fn by_means(width: usize, bands: &[Bands]) -> Line<BANDS> {
    sorted(&outstanding(bands, width.div_ceil(10), 1))
        .iter()
        .map(|excess| [inner_mean(excess, BANDS / 8); BANDS])
        .collect()
}

/// The method `wavelet`. Each level is twice as coarse. The last counts in part, so that the width acts smoothly.
#[inline(always)]
pub(super) fn by_wavelets(width: usize, mut bands: Line<BANDS>) -> Line<BANDS> {
    let levels = (width as f32 / 7.5).log2().max(1.0);
    let mut tables = vec![[0.0; BANDS]; bands.len()];
    for level in 0..levels.ceil() as usize {
        let coarser = convolved(&bands, &B_SPLINE, 1 << level);
        let share = (levels - level as f32).min(1.0);
        let slow = low_pass(0.5f32.powf(level as f32 / 2.0));
        let details = combined(&bands, &coarser, |fine, coarse| fine - coarse);
        let steadies: Line<BANDS> =
            sorted(&details).iter().map(|detail| [inner_mean(detail, BANDS / 4); BANDS]).collect();
        let deviations = sorted(&combined(&details, &steadies, |value, steady| (value - steady).abs()));
        for (column, (table, detail)) in tables.iter_mut().zip(&details).enumerate() {
            // An edge that passes is far larger than a stripe's drift, so it is clipped before it is smoothed.
            let steady = steadies[column][0];
            let bound = 2.0 * deviations[column][BANDS / 2];
            let mut drift = [0.0; BANDS];
            for (value, weights) in detail.iter().zip(&slow) {
                let clipped = (value - steady).max(-bound).min(bound);
                drift.iter_mut().zip(weights).for_each(|(drift, weight)| *drift += weight * clipped);
            }
            table.iter_mut().zip(drift).for_each(|(entry, drift)| *entry += share * (steady + drift));
        }
        bands = coarser;
    }
    tables
}

/// The matrix that weighs the bands' cosine series by a Gaussian, whose deviation is in cycles a scan.
fn low_pass(cycles: f32) -> [Bands; BANDS] {
    let wave = |order: usize, band: usize| (PI * order as f32 * (band as f32 + 0.5) / BANDS as f32).cos();
    let term = |order: usize, [from, to]: [usize; 2]| {
        2.0 * (-0.5 * (order as f32 / 2.0 / cycles).powi(2)).exp() * wave(order, from) * wave(order, to)
    };
    std::array::from_fn(|from| {
        std::array::from_fn(|to| {
            (1.0 + (1..8).map(|order| term(order, [from, to])).sum::<f32>()) / BANDS as f32
        })
    })
}

/// The method `vo`. Its bands are sorted, so the stripes that it finds may depend on the value.
#[inline(always)]
pub(super) fn by_sorting(width: usize, quantiles: &[Bands]) -> Line<BANDS> {
    let mut narrow = outstanding(quantiles, width.div_ceil(6), 1);
    for columns in narrow.chunks_mut(BANDS) {
        let across: Line<BANDS> = mirrored(BANDS, LASTING_REACH)
            .map(|band| std::array::from_fn(|column| columns[column % columns.len()][band]))
            .collect();
        for (band, lasting) in
            running_median(&across, LASTING_REACH)[LASTING_REACH..][..BANDS].iter().enumerate()
        {
            columns.iter_mut().zip(lasting).for_each(|(column, lasting)| column[band] = *lasting);
        }
    }
    narrow
}
