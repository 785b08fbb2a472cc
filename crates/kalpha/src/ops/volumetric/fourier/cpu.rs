//! A task transforms the windows of one view, or sums the images along one row of a tile.

use std::f32::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use kalpha_fft::Fft;
use num_complex::Complex32;
use rayon::prelude::*;

use super::{Part, Sizes, Target, Tiling, Window};
use crate::device::Footprint;
use crate::fft_lines::cpu::{Lines, multiply};
use crate::fft_lines::signed_index;
use crate::ops::volumetric::band::Frames;
use crate::ops::{cut, parts};
use crate::{Array, Result};

const LANES: usize = 16;
/// The pairs of columns that are transformed and then transposed together. They divide a window's.
const PAIRS_AT_ONCE: usize = 8;
/// The slices that are summed at once. Their sums fit the registers of AVX2.
const LEVELS: usize = 6;

pub(super) struct Transforms {
    along_columns: Arc<dyn Fft<f32>>,
    along_rows: Arc<dyn Fft<f32>>,
}

/// What one thread needs to transform the windows of a view.
struct Scratch {
    /// Each line has two neighbouring columns, as its real and imaginary part.
    column_pairs: Lines,
    /// `[tile, frequency, pair of columns]`.
    half_way: Vec<Complex32>,
    /// `[tile, frequency along the rows]`: the response, and the phase that moves a tile's middle to the origin.
    factors: Vec<Complex32>,
    /// One line for each tile.
    rows: Lines,
}

pub(super) fn footprint(sizes: Sizes, threads: usize) -> Footprint {
    let Tiling { side, window_rows, window_columns, .. } = sizes.tiling;
    let of_transforms = Footprint::on_host(&[sizes.tiles, window_rows + 4, window_columns, 4]);
    let of_sums = Footprint::on_host(&[2 * sizes.planes, side + LANES, 4]);
    let parts = Footprint::on_host(&[sizes.planes, sizes.views, size_of::<&mut [f32]>()]);
    of_transforms.max(of_sums).times(threads) + parts
}

impl Transforms {
    pub fn new(tiling: &Tiling) -> Self {
        Self {
            along_columns: kalpha_fft::forward(tiling.window_rows),
            along_rows: kalpha_fft::forward(tiling.window_columns),
        }
    }

    pub fn make_spectra(
        &self,
        sizes: Sizes,
        frames: &Frames,
        part: &Part,
        response: &Array<f32>,
        spectra: &mut Array<f32>,
    ) -> Result<()> {
        let cpu = response.device().cpu();
        let Tiling { window_rows, window_columns, .. } = sizes.tiling;
        let window_length = window_rows * window_columns / 2;
        let band = frames.values.host()?;
        let response = response.host()?;
        let new_scratch = || Scratch {
            column_pairs: Lines::new(cpu.level, PAIRS_AT_ONCE, window_rows),
            half_way: vec![Complex32::ZERO; sizes.tiles * window_length],
            factors: vec![Complex32::ZERO; sizes.tiles * window_columns],
            rows: Lines::new(cpu.level, sizes.tiles, window_columns),
        };
        let transform_view = |scratch: &mut Scratch, (planes, windows): (Vec<&mut [f32]>, &[Window])| {
            let Scratch { column_pairs, half_way, factors, rows } = scratch;
            for (window, half_way) in windows.iter().zip(half_way.chunks_mut(window_length)) {
                self.transform_columns((frames, band), window, column_pairs, half_way);
            }
            for (window, factors) in windows.iter().zip(factors.chunks_mut(window_columns)) {
                for (bin, (factor, &response)) in factors.iter_mut().zip(response).enumerate() {
                    let angle = TAU * window.right * signed_index(bin, window_columns) as f32;
                    *factor = Complex32::from_polar(response, angle);
                }
            }
            for (plane, cells) in part.planes.clone().zip(planes) {
                for ((row, window), half_way) in
                    rows.iter_mut().zip(windows).zip(half_way.chunks(window_length))
                {
                    let at =
                        |frequency: usize| &half_way[frequency * window_columns / 2..][..window_columns / 2];
                    let turn = Complex32::from_polar(0.5, TAU * window.down * plane as f32);
                    let negative = at((window_rows - plane) % window_rows);
                    dispatch!(cpu.level, _ => part_columns(at(plane), negative, turn, row));
                }
                for (tile, factors) in factors.chunks(window_columns).enumerate() {
                    let spectrum = rows.transform(&*self.along_rows, tile);
                    dispatch!(cpu.level, _ => multiply(spectrum, factors));
                }
                rows.store(0, cells, 1);
            }
        };
        let view_length = window_columns * 2 * sizes.tiles;
        let planes = spectra.host_mut()?.chunks_mut(sizes.views * view_length).take(part.planes.len());
        let views = parts(planes, view_length).into_par_iter().zip(part.windows.par_chunks(sizes.tiles));
        let views = views.with_min_len(sizes.views.div_ceil(4 * cpu.threads()));
        cpu.pool.install(|| views.for_each_init(new_scratch, transform_view));
        Ok(())
    }

    /// Transforms a window along its columns, into `[frequency, pair of columns]`.
    fn transform_columns(
        &self,
        (frames, band): (&Frames, &[f32]),
        window: &Window,
        lines: &mut Lines,
        half_way: &mut [Complex32],
    ) {
        let window_rows = self.along_columns.len();
        let window_columns = self.along_rows.len();
        let first_rows = [window.row as isize, window.row as isize - window_rows as isize / 2];
        for pairs in cut(0..window_columns / 2, PAIRS_AT_ONCE) {
            for (pair, line) in pairs.clone().zip(lines.iter_mut()) {
                let left = window.column as isize + signed_index(2 * pair, window_columns);
                let columns =
                    [left, left + 1].map(|column| frames.column_on_cpu(band, window.view as usize, column));
                for (half, first_row) in line.chunks_mut(window_rows / 2).zip(first_rows) {
                    fill_from_columns(frames, columns, first_row, half);
                }
            }
            (0..PAIRS_AT_ONCE).for_each(|line| _ = lines.transform(&*self.along_columns, line));
            let cells = bytemuck::cast_slice_mut(&mut half_way[pairs.start..]);
            lines.store(0, cells, window_columns / 2 / PAIRS_AT_ONCE);
        }
    }
}

/// Fills `line` with the rows of two `columns` of the band, from the detector's `first_row` on.
fn fill_from_columns(frames: &Frames, columns: [&[f32]; 2], first_row: isize, line: &mut [Complex32]) {
    let [top, bottom] = frames.row_limits().map(|row| row as isize);
    let value_at = |row: isize| {
        let held = (row.clamp(top, bottom) - frames.rows.start as isize) as usize;
        let [re, im] = columns.map(|column| column.get(held).copied().unwrap_or(0.0));
        Complex32::new(re, im)
    };
    // Only the places between these have a row of the band to themselves.
    let [start, end] = [frames.rows.start, frames.rows.end]
        .map(|row| (row as isize - first_row).clamp(0, line.len() as isize) as usize);
    line[..start].fill(value_at(frames.rows.start as isize - 1));
    line[end..].fill(value_at(frames.rows.end as isize));
    let first_held = (first_row + start as isize - frames.rows.start as isize) as usize;
    match columns.map(|column| column.get(first_held..).unwrap_or_default()) {
        [[], _] | [_, []] => (start..end).for_each(|at| line[at] = value_at(first_row + at as isize)),
        [left, right] => {
            for (value, (&re, &im)) in line[start..end].iter_mut().zip(left.iter().zip(right)) {
                *value = Complex32::new(re, im);
            }
        }
    }
}

/// Parts the transforms of columns that were transformed in pairs, by their values at a frequency and at its `negative`.
/// They come out twice as large, and multiplied by `turn`.
#[inline(always)]
fn part_columns(own: &[Complex32], negative: &[Complex32], turn: Complex32, row: &mut [Complex32]) {
    let odd_turn = turn * -Complex32::I;
    for (pair, (own, negative)) in row.chunks_exact_mut(2).zip(own.iter().zip(negative)) {
        pair[0] = (own + negative.conj()) * turn;
        pair[1] = (own - negative.conj()) * odd_turn;
    }
}

pub(super) fn sum_images(
    sizes: Sizes,
    part: &Part,
    images: &Array<f32>,
    phases: &Array<f32>,
    target: &mut Target,
) -> Result<()> {
    let cpu = images.device().cpu();
    let Tiling { side, depth, .. } = sizes.tiling;
    let height = target.values.shape()[1];
    let width = target.values.shape()[2];
    let terms = 2 * part.planes.len();
    let phase_pitch = phases.shape()[2];
    let phases = &phases.host()?[2 * part.planes.start * phase_pitch..][..terms * phase_pitch];
    let images = images.host()?;
    let is_added = target.is_added;
    for (tile, &[first_slice, top, left]) in part.corners.iter().enumerate() {
        let slices = first_slice.max(target.slices.start)..(first_slice + depth).min(target.slices.end);
        let columns = left..(left + side).min(width);
        // The row is copied to `[run of lanes, term, lane]`, since the images lie too far apart for the caches.
        let sum_row = |packed: &mut Vec<f32>, (row, mut lines): (usize, Vec<&mut [f32]>)| {
            for term in 0..terms {
                let image = term / 2 * 2 * sizes.tiles + 2 * tile + term % 2;
                for (run, values) in images[(image * side + row) * side..][..side].chunks(LANES).enumerate() {
                    packed[(run * terms + term) * LANES..][..values.len()].copy_from_slice(values);
                }
            }
            for (lines, level) in lines.chunks_mut(LEVELS).zip((slices.start - first_slice..).step_by(LEVELS))
            {
                for (values, columns) in packed.chunks(terms * LANES).zip(cut(columns.clone(), LANES)) {
                    let sums =
                        dispatch!(cpu.level, simd => sum_terms(simd, values, phases, phase_pitch, level));
                    store(&sums, lines, columns, is_added);
                }
            }
        };
        let all_slices = target.values.host_mut()?.chunks_mut(height * width);
        let own_slices = all_slices.skip(slices.start - target.slices.start).take(slices.len());
        let own_rows = own_slices.map(|slice| &mut slice[top * width..(top + side).min(height) * width]);
        let rows = parts(own_rows, width).into_par_iter().enumerate().with_min_len(4);
        cpu.pool.install(|| rows.for_each_init(|| vec![0.0; terms * side.next_multiple_of(LANES)], sum_row));
    }
    Ok(())
}

/// The sums of some `values`, `[term, lane]`, in the slices of a tile from `first_level` on.
#[inline(always)]
fn sum_terms<S: Simd>(
    simd: S,
    values: &[f32],
    phases: &[f32],
    phase_pitch: usize,
    first_level: usize,
) -> [[f32; LANES]; LEVELS] {
    let mut sums = [f32x16::splat(simd, 0.0); LEVELS];
    for (values, phases) in values.chunks_exact(LANES).zip(phases.chunks_exact(phase_pitch)) {
        let values = f32x16::from_slice(simd, values);
        for (sum, &phase) in sums.iter_mut().zip(&phases[first_level..][..LEVELS]) {
            *sum = values.mul_add(phase, *sum);
        }
    }
    sums.map(|sum| sum.to_array())
}

/// Stores the sums of each slice in these `columns` of its line, or adds them there.
fn store(sums: &[[f32; LANES]], lines: &mut [&mut [f32]], columns: Range<usize>, is_added: bool) {
    for (line, sums) in lines.iter_mut().zip(sums) {
        for (voxel, sum) in line[columns.clone()].iter_mut().zip(sums) {
            *voxel = sum + if is_added { *voxel } else { 0.0 };
        }
    }
}
