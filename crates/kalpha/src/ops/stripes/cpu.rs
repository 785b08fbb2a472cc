use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{BANDS, GROUPS, Profile, Remedy};
use crate::device::Cpu;
use crate::ops::parts;
use crate::{Array, Result};

/// Columns whose means stay in the cache while they are sorted.
const TILE: usize = 256;

pub(super) fn measure(
    cpu: &Cpu,
    sinograms: &Array<f32>,
    order: &[u32],
    is_sorted: bool,
    profiles: &mut [Profile],
) -> Result<()> {
    let values = sinograms.host()?;
    let height = sinograms.shape()[1];
    let columns = sinograms.shape()[2];
    let tiles = profiles.par_chunks_mut(columns).enumerate().flat_map(|(row, profiles)| {
        profiles
            .par_chunks_mut(TILE)
            .enumerate()
            .map(move |(tile, profiles)| (row * columns + tile * TILE, profiles))
    });
    let measure = |means: &mut Vec<[f32; TILE]>, (first, profiles): (usize, &mut [Profile])| dispatch!(cpu.level, _ => measure_tile((&values[first..], height * columns), order, is_sorted, means, profiles));
    cpu.pool.install(|| tiles.for_each_init(|| vec![[0.0; TILE]; GROUPS], measure));
    Ok(())
}

#[inline(always)]
fn measure_tile(
    (values, frame): (&[f32], usize),
    order: &[u32],
    is_sorted: bool,
    means: &mut [[f32; TILE]],
    profiles: &mut [Profile],
) {
    let views = order.len();
    let width = profiles.len();
    let mut travelled = [0.0; TILE];
    let line = |rank: usize| &values[order[rank] as usize * frame..][..width];
    for (group, means) in means.iter_mut().enumerate() {
        let first = group * views / GROUPS;
        let end = (group + 1) * views / GROUPS;
        means.fill(0.0);
        for rank in first..end.max(first + 1) {
            means.iter_mut().zip(line(rank)).for_each(|(sum, value)| *sum += value);
        }
        for rank in first.max(1)..end {
            let steps = line(rank).iter().zip(line(rank - 1));
            travelled.iter_mut().zip(steps).for_each(|(sum, (value, last))| *sum += (value - last).abs());
        }
        means.iter_mut().for_each(|sum| *sum /= (end - first).max(1) as f32);
    }
    for (column, profile) in profiles.iter_mut().enumerate() {
        profile.sectors = averaged(means, column);
        profile.roughness = travelled[column] / views as f32;
    }
    if is_sorted {
        sort(means);
    }
    for (column, profile) in profiles.iter_mut().enumerate() {
        profile.bands = averaged(means, column);
    }
}

/// Averages the means of one column of a tile in `RUNS` equal runs.
#[inline(always)]
fn averaged<const RUNS: usize>(means: &[[f32; TILE]], column: usize) -> [f32; RUNS] {
    let length = GROUPS / RUNS;
    std::array::from_fn(|run| {
        means[run * length..][..length].iter().map(|means| means[column]).sum::<f32>() / length as f32
    })
}

/// A bitonic network sorts all columns at once.
#[inline(always)]
fn sort(means: &mut [[f32; TILE]]) {
    for size in (1..=GROUPS.ilog2()).map(|power| 1usize << power) {
        for gap in (0..size.ilog2()).rev().map(|power| 1usize << power) {
            for low in (0..GROUPS).filter(|low| low & gap == 0) {
                let (lower, upper) = means.split_at_mut(low + gap);
                let (least, most) = if low & size == 0 {
                    (&mut lower[low], &mut upper[0])
                } else {
                    (&mut upper[0], &mut lower[low])
                };
                for (least, most) in least.iter_mut().zip(most) {
                    (*least, *most) = if *least < *most { (*least, *most) } else { (*most, *least) };
                }
            }
        }
    }
}

pub(super) fn subtract(
    cpu: &Cpu,
    sinograms: &mut Array<f32>,
    ranks: &[u32],
    is_sorted: bool,
    remedies: &[Remedy],
) -> Result<()> {
    let height = sinograms.shape()[1];
    let columns = sinograms.shape()[2];
    let rows = parts(sinograms.host_mut()?.chunks_mut(height * columns), columns);
    let correct = |(lines, remedies): (Vec<&mut [f32]>, &[Remedy])| {
        let dead: Vec<_> =
            (0..columns).filter(|&column| remedies[column].sources[0] != column as f32).collect();
        lines.into_par_iter().zip(ranks).with_min_len(64).for_each(|(line, &rank)| {
            let by_angle = (rank as f32 + 0.5) * BANDS as f32 / ranks.len() as f32 - 0.5;
            for (value, Remedy { table, origin, scale, .. }) in line.iter_mut().zip(remedies) {
                let place = if is_sorted { (*value - origin) * scale } else { by_angle }
                    .clamp(0.0, (BANDS - 1) as f32);
                let band = (place as u32).min(BANDS as u32 - 2) as usize;
                *value -= table[band] + (table[band + 1] - table[band]) * (place - band as f32);
            }
            for &column in &dead {
                let sources @ [left, right] = remedies[column].sources;
                let [before, after] = sources.map(|source| line[source as usize]);
                line[column] = before + (after - before) * (column as f32 - left) / (right - left).max(1.0);
            }
        });
    };
    cpu.pool.install(|| rows.into_par_iter().zip(remedies.par_chunks(columns)).for_each(correct));
    Ok(())
}
