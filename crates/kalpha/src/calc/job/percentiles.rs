//! Exact percentiles of more values than fit in memory, from two passes. The first counts the upper halves of the values' bits, and the
//! second the lower halves of those values that are near a percentile.

use rayon::prelude::*;

use crate::error::{Result, error};

const BINS: usize = 1 << 16;
const VALUES_A_TASK: usize = 1 << 20;

/// Is given all values in some parts.
pub(super) type Taker<'a> = &'a mut (dyn FnMut(&[f32]) -> Result<()> + Send);

/// An integer that rises with the value.
fn key_of(value: f32) -> u32 {
    if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | 1 << 31 }
}

fn value_of(key: u32) -> f32 {
    f32::from_bits(if key >> 31 == 1 { key & !(1 << 31) } else { !key })
}

/// Counts in its bin each finite value whose key has one.
fn count_into(counts: &mut [u64], values: &[f32], bin_of: impl Fn(u32) -> Option<usize> + Sync) {
    let length = counts.len();
    let of_part = |part: &[f32]| {
        let mut own = vec![0u32; length];
        part.iter()
            .filter(|value| value.is_finite())
            .filter_map(|&value| bin_of(key_of(value)))
            .for_each(|bin| own[bin] += 1);
        own
    };
    for own in values.par_chunks(VALUES_A_TASK).map(of_part).collect::<Vec<_>>() {
        counts.iter_mut().zip(own).for_each(|(count, own)| *count += u64::from(own));
    }
}

/// The bin of the value that has this `rank`, and its rank within that bin.
fn place_of(counts: &[u64], mut rank: u64) -> (usize, u64) {
    for (bin, &count) in counts.iter().enumerate() {
        if rank < count {
            return (bin, rank);
        }
        rank -= count;
    }
    (counts.len() - 1, 0)
}

/// The finite values that are nearest to two `percentiles`. Each call of `pass` must give the same values.
pub(super) fn find(percentiles: [f64; 2], mut pass: impl FnMut(Taker) -> Result<()>) -> Result<[f64; 2]> {
    let mut upper = vec![0; BINS];
    pass(&mut |values| {
        count_into(&mut upper, values, |key| Some((key >> 16) as usize));
        Ok(())
    })?;
    let last_rank =
        upper.iter().sum::<u64>().checked_sub(1).ok_or_else(|| {
            error!(Input, "no result is finite, so there are no --percentiles. Check the line")
        })?;
    let places =
        percentiles.map(|percent| place_of(&upper, (percent / 100.0 * last_rank as f64).round() as u64));

    // Where both are in one bin, the first half of the counts serves both.
    let half_of = |upper_bin: usize| places.iter().position(|&(bin, _)| bin == upper_bin);
    let mut lower = vec![0; 2 * BINS];
    pass(&mut |values| {
        count_into(&mut lower, values, |key| {
            Some(half_of((key >> 16) as usize)? * BINS + key as usize % BINS)
        });
        Ok(())
    })?;
    Ok(places.map(|(bin, rank)| {
        let counts = &lower[half_of(bin).unwrap_or(0) * BINS..][..BINS];
        value_of((bin * BINS + place_of(counts, rank).0) as u32).into()
    }))
}
