//! Finding the stripes of a sinogram in the few numbers that were measured of each column.
//!
//! The published filters act on every view, and so also take whatever of the sample is briefly at rest, as an edge is
//! where it turns back. Here a stripe must last through most of the scan, which is what spares the sample.

use std::f32::consts::PI;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::Rings;
use super::smoothing::{Line, combined, convolved, outstanding, running_median, trimmed_mean};
use crate::device::Footprint;
use crate::ops::stripes::{BANDS, Bands, Profile, Remedy, Stripes};
use crate::rank::median;
use crate::{Array, Device, Result};

/// A column is dead if its roughness is outside these times that of its neighbours.
const ALIVE: [f32; 2] = [0.25, 2.0];
/// Roughness below this is rounding.
const LEAST_ROUGHNESS: f32 = 1e-4;
const DEAD_REACH: usize = 8;
/// If more than one column in so many seems dead, the roughness is the sample's own, as without noise, and none is.
const LEAST_COLUMNS_PER_DEAD: usize = 8;
/// A narrow stripe must last through half of the bands within this reach.
const LASTING_REACH: usize = 7;
/// The shares of its height that a wide stripe gains within a few columns: to count at all, and to count in full.
const SHARP: [f32; 2] = [0.45, 0.65];
const B_SPLINE: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

pub(crate) struct RingFilter {
    method: Rings,
    width: usize,
    stripes: Stripes,
}

impl RingFilter {
    pub fn footprint(slab: [usize; 2]) -> Footprint {
        Stripes::footprint(slab) + Footprint::on_host(&[8, slab[0], slab[1], size_of::<Bands>()])
    }

    /// For stripes of up to `width` columns, in slabs of up to `[rows, columns]`.
    pub fn new(
        device: &Device,
        method: Rings,
        width: usize,
        angles: &[f64],
        slab: [usize; 2],
    ) -> Result<Self> {
        Ok(Self {
            method,
            width: width.max(2),
            stripes: Stripes::new(device, angles, slab, method == Rings::Vo)?,
        })
    }

    /// Cleans the first `rows` of attenuation, `[view, row, column]`.
    pub fn run(&mut self, sinograms: &mut Array<f32>, rows: usize) -> Result<()> {
        let profiles = self.stripes.measure(sinograms, rows)?;
        let cpu = sinograms.device().cpu();
        let method = self.method;
        let width = self.width;
        let each_row = profiles.par_chunks(sinograms.shape()[2]);
        let of_rows: Vec<_> = cpu.pool.install(|| {
            each_row.map(|row| dispatch!(cpu.level, _ => remedies(method, width, row))).collect()
        });
        self.stripes.subtract(sinograms, &of_rows.concat())
    }
}

#[inline(always)]
fn remedies(method: Rings, width: usize, profiles: &[Profile]) -> Vec<Remedy> {
    if method == Rings::Vo {
        return by_sorting(width, profiles);
    }
    let bands: Line<BANDS> = profiles.iter().map(|profile| profile.bands).collect();
    let wide = wide_stripes(width, &bands);
    let rest = combined(&bands, &wide, |value, wide| value - wide);
    let narrow = if method == Rings::Wavelet { by_wavelets(width, rest) } else { by_means(width, &rest) };
    let tables = combined(&wide, &narrow, |wide, narrow| wide + narrow);
    (0..)
        .zip(tables)
        .map(|(column, table)| Remedy { table, origin: 0.0, scale: 0.0, sources: [column as f32; 2] })
        .collect()
}

/// The method `mean`, which gives one offset for each column.
#[inline(always)]
fn wide_stripes(width: usize, bands: &[Bands]) -> Line<BANDS> {
    let offsets = outstanding(bands, width, width / 7)
        .into_iter()
        .map(|excess| [trimmed_mean(excess, 2 * BANDS / 5)])
        .collect();
    without_swells(offsets, width).into_iter().map(|[offset]| [offset; BANDS]).collect()
}

#[inline(always)]
fn by_means(width: usize, bands: &[Bands]) -> Line<BANDS> {
    outstanding(bands, width.div_ceil(10), 1)
        .into_iter()
        .map(|excess| [trimmed_mean(excess, BANDS / 8); BANDS])
        .collect()
}

/// The method `wavelet`. Each level is twice as coarse. The last counts in part, so that the width acts smoothly.
#[inline(always)]
fn by_wavelets(width: usize, mut bands: Line<BANDS>) -> Line<BANDS> {
    let levels = (width as f32 / 7.5).log2().max(1.0);
    let mut tables = vec![[0.0; BANDS]; bands.len()];
    for level in 0..levels.ceil() as usize {
        let coarser = convolved(&bands, &B_SPLINE, 1 << level);
        let share = (levels - level as f32).min(1.0);
        let slow = low_pass(0.5f32.powf(level as f32 / 2.0));
        for (table, detail) in tables.iter_mut().zip(combined(&bands, &coarser, |fine, coarse| fine - coarse))
        {
            // An edge that passes is far larger than a stripe's drift, so it is clipped before it is smoothed.
            let steady = trimmed_mean(detail, BANDS / 4);
            let bound = 2.0 * median(&mut detail.map(|value| (value - steady).abs()));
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

/// The method `vo`. It treats dead columns first, then wide stripes as one offset each, and then narrow ones, which may depend on the value.
#[inline(always)]
fn by_sorting(width: usize, profiles: &[Profile]) -> Vec<Remedy> {
    let sources = sound_neighbours(profiles);
    let between = |(column, &[left, right]): (usize, &[usize; 2])| {
        let share = column.saturating_sub(left) as f32 / (right - left).max(1) as f32;
        std::array::from_fn(|band| {
            profiles[left].bands[band] * (1.0 - share) + profiles[right].bands[band] * share
        })
    };
    let quantiles: Line<BANDS> = sources.iter().enumerate().map(between).collect();
    let wide = wide_stripes(width, &quantiles);
    let mut narrow =
        outstanding(&combined(&quantiles, &wide, |value, wide| value - wide), width.div_ceil(6), 1);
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
    let excesses = combined(&wide, &narrow, |wide, narrow| wide + narrow);
    (0..profiles.len())
        .map(|column| by_value(&quantiles[column], &excesses[column], sources[column]))
        .collect()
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

/// The places of a line, with `reach` more that are mirrored at each end.
fn mirrored(length: usize, reach: usize) -> impl Iterator<Item = usize> {
    (0..length + 2 * reach)
        .map(move |place| place.abs_diff(reach))
        .map(move |place| place.min((2 * length - 2).saturating_sub(place)))
}

/// For a dead column, the nearest sound ones on each side.
fn sound_neighbours(profiles: &[Profile]) -> Vec<[usize; 2]> {
    let roughness: Line<1> = mirrored(profiles.len(), DEAD_REACH)
        .map(|column| [profiles[column].roughness + LEAST_ROUGHNESS])
        .collect();
    let usual = running_median(&roughness, DEAD_REACH);
    let is_sound = |column: &usize| {
        (ALIVE[0]..=ALIVE[1]).contains(&(roughness[column + DEAD_REACH][0] / usual[column + DEAD_REACH][0]))
    };
    let is_credible = (0..profiles.len()).filter(|column| !is_sound(column)).count() * LEAST_COLUMNS_PER_DEAD
        <= profiles.len();
    let is_sound = |column: &usize| !is_credible || is_sound(column);
    let around = |column: usize| {
        let left = (0..=column).rfind(is_sound);
        let right = (column..profiles.len()).find(is_sound);
        [left.or(right), right.or(left)].map(|source| source.unwrap_or(column))
    };
    (0..profiles.len()).map(around).collect()
}

/// Puts the excess of each quantile on an even grid of values.
fn by_value(quantiles: &Bands, excess: &Bands, sources: [usize; 2]) -> Remedy {
    let origin = quantiles[0];
    let step = (quantiles[BANDS - 1] - quantiles[0]).max(1e-12) / (BANDS - 1) as f32;
    let mut band = 0;
    let table = std::array::from_fn(|entry| {
        let value = origin + step * entry as f32;
        while band + 2 < BANDS && quantiles[band + 1] < value {
            band += 1;
        }
        let share =
            ((value - quantiles[band]) / (quantiles[band + 1] - quantiles[band]).max(1e-12)).clamp(0.0, 1.0);
        excess[band] + (excess[band + 1] - excess[band]) * share
    });
    Remedy { table, origin, scale: step.recip(), sources: sources.map(|source| source as f32) }
}
