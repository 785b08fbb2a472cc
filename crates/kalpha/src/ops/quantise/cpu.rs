use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{Levels, Summary};
use crate::device::Cpu;

/// The values that one thread takes at a time. They stay in the cache from one loop to the next.
const CHUNK: usize = 1 << 14;
/// Extremes are kept in this many lanes, so that the loop is vectorised.
const LANES: usize = 16;
/// The sum of this and a whole number has that number in its low bits.
const WHOLE: f64 = (1u64 << 52) as f64;

pub(super) fn summarise(cpu: &Cpu, values: &[f32]) -> Summary {
    let of_chunk = |values: &[f32]| dispatch!(cpu.level, _ => summary_of(values));
    cpu.pool.install(|| values.par_chunks(CHUNK).map(of_chunk).reduce(Summary::default, Summary::joined))
}

pub(super) fn quantise(cpu: &Cpu, values: &[f32], levels: Levels, bytes: &mut [u8]) -> Summary {
    let of_chunk = |(values, bytes): (&[f32], &mut [u8])| dispatch!(cpu.level, _ => Summary { clipped: convert(values, levels, bytes), ..summary_of(values) });
    let chunks = values.par_chunks(CHUNK).zip(bytes.par_chunks_mut(CHUNK * levels.integer_bytes));
    cpu.pool.install(|| chunks.map(of_chunk).reduce(Summary::default, Summary::joined))
}

#[inline(always)]
fn summary_of(values: &[f32]) -> Summary {
    let mut least = [f32::MAX; LANES];
    let mut most = [f32::MIN; LANES];
    let (runs, rest) = values.as_chunks::<LANES>();
    let mut last_run = [f32::NAN; LANES];
    last_run[..rest.len()].copy_from_slice(rest);
    for runs in [runs, &[last_run]] {
        for run in runs {
            for lane in 0..LANES {
                let value = run[lane];
                let is_finite = value.abs() < f32::INFINITY;
                least[lane] = if is_finite & (value < least[lane]) { value } else { least[lane] };
                most[lane] = if is_finite & (value > most[lane]) { value } else { most[lane] };
            }
        }
    }
    let mut not_finite = 0u32;
    for value in values {
        not_finite += u32::from(!value.is_finite());
    }
    Summary {
        clipped: 0,
        not_finite: not_finite.into(),
        least: least.into_iter().fold(f32::MAX, f32::min),
        most: most.into_iter().fold(f32::MIN, f32::max),
    }
}

/// Stores the integers, and gives how many values were clipped.
#[inline(always)]
fn convert(values: &[f32], levels: Levels, bytes: &mut [u8]) -> u64 {
    let mut clipped = 0u32;
    if levels.integer_bytes == 1 {
        for (integer, &value) in bytes.iter_mut().zip(values) {
            *integer = integer_of(value, levels, &mut clipped) as u8;
        }
    } else {
        for (integer, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
            *integer = (integer_of(value, levels, &mut clipped) as u16).to_ne_bytes();
        }
    }
    clipped.into()
}

/// A number whose low bits are a value's integer.
#[inline(always)]
fn integer_of(value: f32, levels: Levels, clipped: &mut u32) -> u64 {
    let end = levels.end();
    let level = (f64::from(value) - levels.low) * levels.scale + 0.5;
    *clipped += u32::from(((level < 0.0) | (level >= end)) & value.is_finite());
    let positive = if level > 0.0 { level } else { 0.0 };
    let within = if positive < end { positive } else { end - 1.0 };
    (within.floor() + WHOLE).to_bits()
}
