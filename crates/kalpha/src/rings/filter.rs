//! The ring filter: it measures the columns of each row, works out their remedies on the host, and subtracts those.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::Rings;
use super::dead::sound_neighbours;
use super::estimates::{by_means, by_sorting, by_wavelets, wide_stripes};
use super::evidence::Evidence;
use super::limits::{limit_narrow, limit_wide, verified_offsets};
use super::smoothing::{Line, combined};
use crate::device::Footprint;
use crate::ops::stripes::{BANDS, Bands, Profile, Remedy, Stripes};
use crate::{Array, Device, Result};

/// The most lines of bands that the work on one row holds at once.
const LINES_HELD: usize = 12;

pub(crate) struct RingFilter {
    remedies: RemedyFinder,
    stripes: Stripes,
}

/// The host's work on a row, which depends on no other row.
#[derive(Clone, Copy)]
struct RemedyFinder {
    method: Rings,
    /// The widest stripe, in columns.
    width: usize,
    views: usize,
}

impl RingFilter {
    pub fn footprint(slab: [usize; 2]) -> Footprint {
        Stripes::footprint(slab) + Footprint::on_host(&[LINES_HELD, slab[0], slab[1], size_of::<Bands>()])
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
            remedies: RemedyFinder { method, width: width.max(2), views: angles.len() },
            stripes: Stripes::new(device, angles, slab, method == Rings::Vo)?,
        })
    }

    /// Cleans the first rows of attenuation, `[view, row, column]`. `axes` has an entry for each of those rows: the column
    /// in which the rotation axis crosses it, if that is known.
    pub fn run(&mut self, sinograms: &mut Array<f32>, axes: &[Option<f64>]) -> Result<()> {
        let profiles = self.stripes.measure(sinograms, axes.len())?;
        let cpu = sinograms.device().cpu();
        let remedies = self.remedies;
        let each_row = profiles.par_chunks(sinograms.shape()[2]).zip(axes);
        let of_rows: Vec<_> = cpu.pool.install(|| {
            each_row.map(|(row, &axis)| dispatch!(cpu.level, _ => remedies.of_row(row, axis))).collect()
        });
        self.stripes.subtract(sinograms, &of_rows.concat())
    }
}

impl RemedyFinder {
    #[inline(always)]
    fn of_row(self, profiles: &[Profile], axis: Option<f64>) -> Vec<Remedy> {
        if profiles.len() == 1 {
            return vec![by_angle([0.0; BANDS], 0)];
        }
        let evidence = Evidence::new(profiles, axis);
        let offsets = verified_offsets(&evidence, self.width);
        let measured: Line<BANDS> = profiles.iter().map(|profile| profile.bands).collect();
        let mut bands = combined(&measured, &offsets, |value, offset| value - offset);
        let sources = (self.method == Rings::Vo).then(|| sound_neighbours(profiles, &evidence, self.views));
        if let Some(sources) = &sources {
            interpolate_dead_columns(&mut bands, sources);
        }
        let estimated = self.estimated_stripes(&bands, &evidence);
        let excesses = combined(&offsets, &estimated, |offset, estimated| offset + estimated);
        let remedy = |column: usize| match &sources {
            Some(sources) => by_value(&measured[column], &excesses[column], sources[column]),
            None => by_angle(excesses[column], column),
        };
        (0..profiles.len()).map(remedy).collect()
    }

    /// The wide stripes and then the narrow ones, each as far as the evidence allows.
    #[inline(always)]
    fn estimated_stripes(self, bands: &[Bands], evidence: &Evidence) -> Line<BANDS> {
        let wide = limit_wide(&wide_stripes(self.width, bands), evidence);
        let rest = combined(bands, &wide, |value, wide| value - wide);
        let narrow = match self.method {
            Rings::Vo => by_sorting(self.width, &rest),
            Rings::Wavelet => by_wavelets(self.width, rest),
            Rings::Mean | Rings::None => by_means(self.width, &rest),
        };
        combined(&wide, &limit_narrow(&narrow, evidence), |wide, narrow| wide + narrow)
    }
}

/// Replaces the bands of each dead column by those between its `sources`, which are sound.
#[inline(always)]
fn interpolate_dead_columns(bands: &mut [Bands], sources: &[[usize; 2]]) {
    for (column, &[left, right]) in sources.iter().enumerate() {
        let share = column.saturating_sub(left) as f32 / (right - left).max(1) as f32;
        bands[column] =
            std::array::from_fn(|band| bands[left][band] * (1.0 - share) + bands[right][band] * share);
    }
}

/// The remedy of a sound column whose `table` has an excess for each band of angles.
fn by_angle(table: Bands, column: usize) -> Remedy {
    Remedy { table, origin: 0.0, scale: 0.0, sources: [column as f32; 2] }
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
