//! RustFFT and RealFFT transform one contiguous line. Lines along another axis than the last are gathered a few
//! abreast, so that whole cache lines move.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::Level;
use kalpha_expr::prefetch;
use kalpha_fft::{ComplexToReal, RealToComplex};
use num_complex::Complex;
use rayon::prelude::*;

use super::{Kind, Lines, Pass};
use crate::Float;
use crate::device::{Cpu, Footprint};
use crate::fft_lines::{smooth_length, transpose};

const ABREAST: usize = 32;
const TILE_ROWS: usize = 32;
/// Rows lie too far apart for the processor to see a stream, so each is requested this many early.
const AHEAD: usize = 8;
/// Bytes that keep gathered lines from all falling into the same cache sets.
const GAP: usize = 64;
const VALUES_A_TASK: usize = 1 << 15;

pub(super) enum Fft<T: Float> {
    /// Forward and inverse.
    Complex([Arc<dyn kalpha_fft::Fft<T>>; 2]),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

pub(super) fn footprint(cpu: &Cpu, Lines { outer, length, inner, .. }: Lines, double: bool) -> Footprint {
    // In lines. For a large prime factor, RustFFT's tables and scratch are those of a longer convolution.
    let (tables, scratch) =
        if smooth_length(length, &[11, 7, 5, 3]) == Some(length) { (2, 1) } else { (14, 5) };
    let gathered = if inner > 1 { ABREAST.min(inner) + 3 } else { 1 };
    let threads = cpu.threads().min(outer * inner.div_ceil(ABREAST));
    Footprint::on_host(&[tables + threads * (scratch + gathered), length, if double { 16 } else { 8 }])
}

impl<T: Float> Fft<T> {
    pub fn new(Lines { kind, length, .. }: Lines) -> Self {
        match kind {
            Kind::Complex => Self::Complex([kalpha_fft::forward(length), kalpha_fft::inverse(length)]),
            Kind::FromReal => Self::FromReal(T::plan_from_real(length)),
            Kind::ToReal => Self::ToReal(T::plan_to_real(length)),
        }
    }

    pub fn run(&self, cpu: &Cpu, lines: Lines, source: Option<&[T]>, target: &mut [T], pass: Pass) {
        let length = lines.length;
        let scale = T::narrow(pass.scale);
        let rescale = |values: &mut [T]| {
            if pass.scale != 1.0 {
                values.iter_mut().for_each(|value| *value = *value * scale);
            }
        };
        // RealFFT fails only for wrong lengths, or for imaginary parts that no real line has, which it ignores.
        cpu.pool.install(|| match self {
            Self::Complex(both) => {
                let fft = &both[usize::from(pass.inverse)];
                map_lines(
                    cpu.level,
                    lines,
                    source,
                    target,
                    fft.get_outofplace_scratch_len(),
                    |from, to, scratch| {
                        fft.process_outofplace_with_scratch(from, to, scratch);
                        rescale(cast_slice_mut(to));
                    },
                );
            }
            Self::FromReal(fft) => map_lines(
                cpu.level,
                lines,
                source,
                target,
                fft.get_scratch_len(),
                |from: &mut [T], to, scratch| {
                    let _ = fft.process_with_scratch(&mut from[..length], to, scratch);
                    rescale(cast_slice_mut(to));
                },
            ),
            Self::ToReal(fft) => map_lines(
                cpu.level,
                lines,
                source,
                target,
                fft.get_scratch_len(),
                |from, to: &mut [T], scratch| {
                    let _ = fft.process_with_scratch(from, &mut to[..length], scratch);
                    rescale(&mut to[..length]);
                },
            ),
        });
    }
}

/// Calls `work` with a copy of each line of the source, which it may spoil, and the line to be made of it.
fn map_lines<T: Float, A: Pod + Sync + Send, B: Pod + Sync + Send>(
    level: Level,
    lines: Lines,
    source: Option<&[T]>,
    target: &mut [T],
    scratch_length: usize,
    work: impl Fn(&mut [A], &mut [B], &mut [Complex<T>]) + Sync,
) {
    let [from_length, to_length] = lines.pitches(source.is_none());
    let inner = lines.inner;
    let (source, target): (Option<&[A]>, &mut [B]) = (source.map(cast_slice), cast_slice_mut(target));
    let lines_a_task = VALUES_A_TASK.div_ceil(lines.length);
    if inner == 1 {
        let buffers = || (bytemuck::zeroed_vec(from_length), bytemuck::zeroed_vec(scratch_length));
        let all = target.par_chunks_mut(to_length).enumerate().with_min_len(lines_a_task);
        return all.for_each_init(buffers, |(from, scratch), (line, to)| {
            from.copy_from_slice(
                source.map_or_else(|| cast_slice(to), |source| &source[line * from_length..][..from_length]),
            );
            work(from, to, scratch);
        });
    }

    // A task takes a band of columns of one block. Few blocks are cut into more bands, to keep all threads busy.
    let bands = (4 * rayon::current_num_threads()).div_ceil(lines.outer);
    let width = inner.div_ceil(bands).next_multiple_of(ABREAST).min(inner);
    let blocks =
        target.par_chunks_mut(to_length * inner).enumerate().with_min_len(lines_a_task.div_ceil(inner));
    let tasks = blocks.flat_map(|(block, values)| {
        let bands = crate::ops::parts(values.chunks_mut(inner), width).into_par_iter().enumerate();
        bands.map(move |(band, rows)| (block * from_length * inner + band * width, rows))
    });
    // Line l is gathered into slot l + 1 and transformed into slot l, so that one set of lines fills the cache.
    let slot_bytes =
        (from_length * size_of::<A>()).max(to_length * size_of::<B>()).next_multiple_of(128) + GAP;
    let from_pitch = slot_bytes / size_of::<A>();
    let to_pitch = slot_bytes / size_of::<B>();
    let slots = (ABREAST.min(inner) + 1) * slot_bytes / size_of::<T>();
    let buffers = || (bytemuck::zeroed_vec::<T>(slots), bytemuck::zeroed_vec(scratch_length));
    tasks.for_each_init(buffers, |(slots, scratch), (start, mut rows)| {
        for first in (0..rows[0].len()).step_by(ABREAST) {
            let count = ABREAST.min(rows[0].len() - first);
            let row = |at: usize| {
                source.map_or_else(
                    || cast_slice(&rows[at][first..]),
                    |source| &source[start + at * inner + first..],
                )
            };
            gather(level, row, from_length, count, &mut cast_slice_mut(slots)[from_pitch..], from_pitch);
            for line in 0..count {
                let (to, from) =
                    slots[line * slot_bytes / size_of::<T>()..].split_at_mut(slot_bytes / size_of::<T>());
                work(&mut cast_slice_mut(from)[..from_length], &mut cast_slice_mut(to)[..to_length], scratch);
            }
            scatter(level, cast_slice(slots), to_pitch, &mut rows, first, count);
        }
    });
}

/// Rows are first copied whole into a tile, so that many of their cache misses are under way at once.
fn gather<'a, A: Pod>(
    level: Level,
    row: impl Fn(usize) -> &'a [A],
    length: usize,
    count: usize,
    lines: &mut [A],
    pitch: usize,
) {
    let mut tile = [[A::zeroed(); ABREAST]; TILE_ROWS];
    for first in (0..length).step_by(TILE_ROWS) {
        let height = TILE_ROWS.min(length - first);
        for (at, values) in (first..length).zip(&mut tile) {
            prefetch(level, &row((at + AHEAD).min(length - 1))[..count]);
            copy_abreast(row(at), values, count);
        }
        transpose(level, (tile.as_flattened(), ABREAST), (&mut lines[first..], pitch), [height, count]);
    }
}

fn scatter<B: Pod>(
    level: Level,
    lines: &[B],
    pitch: usize,
    rows: &mut [&mut [B]],
    column: usize,
    count: usize,
) {
    let mut tile = [[B::zeroed(); ABREAST]; TILE_ROWS];
    let length = rows.len();
    for first in (0..length).step_by(TILE_ROWS) {
        let height = TILE_ROWS.min(length - first);
        transpose(level, (&lines[first..], pitch), (tile.as_flattened_mut(), ABREAST), [count, height]);
        for (at, values) in (first..length).zip(&tile) {
            prefetch(level, &rows[(at + AHEAD).min(length - 1)][column..][..count]);
            copy_abreast(values, &mut rows[at][column..], count);
        }
    }
}

/// A copy of a known length is a few instructions, and any other a call.
#[inline(always)]
fn copy_abreast<A: Copy>(from: &[A], to: &mut [A], count: usize) {
    match count {
        ABREAST => to[..ABREAST].copy_from_slice(&from[..ABREAST]),
        _ => to[..count].copy_from_slice(&from[..count]),
    }
}
