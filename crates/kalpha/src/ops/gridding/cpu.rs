//! A task spreads samples onto a *strip* of the grid's columns and transforms those at once, so the grid as
//! a whole is never in memory. A *cell* is a value for each slice.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use kalpha_fft::Fft;
use rayon::prelude::*;

use super::Grid;
use super::window::{self, RADIUS, WIDTH};
use crate::device::{Cpu, Device, Footprint, with_lanes};
use crate::fft_lines::cpu::Lines;
use crate::ops::{Dimensions, cut, parts};
use crate::{Array, Result};

const STRIP: usize = 16;
/// Cells beyond each end of a column, which are folded back afterwards.
const APRON: usize = WIDTH / 2 + 1;
/// The window is interpolated linearly between this many positions in a cell, to within 3e-6.
const POSITIONS: usize = 256;
/// All views pile up near frequency zero, where one long sum would lose their small parts. Further out they thin.
const VIEWS_A_SUM: usize = 256;
const ROWS_A_TASK: usize = 8;
/// How far ahead of their use samples and strips are asked for from memory.
const VIEWS_AHEAD: usize = 2;
const MOST_SAMPLES_AHEAD: usize = 64;
const STRIPS_AHEAD: usize = 6;

/// For each position: the weights of the cells, and their change up to the next position.
pub(super) struct Windows(Box<[[[f32; 8]; 2]; POSITIONS]>);

impl Windows {
    fn new() -> Self {
        let weight = |position: usize, cell: usize| {
            window::weight(cell as f64 + position as f64 / POSITIONS as f64 - RADIUS)
        };
        Self(Box::new(std::array::from_fn(|at| {
            [
                std::array::from_fn(|cell| weight(at, cell) as f32),
                std::array::from_fn(|cell| (weight(at + 1, cell) - weight(at, cell)) as f32),
            ]
        })))
    }

    /// Along one axis, the first cell under the window of sample `k`, and the weights from there on. Sample 0 is at `middle`.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, k: isize, step: f64, middle: f64) -> (isize, [f32; 8]) {
        // Positions are in fixed point, where a cell, a place in the table and the rest are just bits.
        const ONE: i64 = 1 << 40;
        const REST: i64 = ONE / POSITIONS as i64;
        // The negative of where the window starts: its floor is minus the first cell.
        let before = ((RADIUS - middle) * ONE as f64) as i64 - k as i64 * (step * ONE as f64) as i64;
        let [level, rise] = &self.0[((before & (ONE - 1)) / REST) as usize];
        let rest = (before & (REST - 1)) as f32 / REST as f32;
        (
            -(before >> ONE.ilog2()) as isize,
            f32x8::load_array_ref(simd, rise).mul_add(rest, f32x8::load_array_ref(simd, level)).to_array(),
        )
    }
}

pub(super) struct Gridder {
    fft: Arc<dyn Fft<f32>>,
    pub windows: Windows,
    /// The transformed columns, `[strip, i, column]`.
    pub half_way: Array<f32>,
    /// For each thread a strip and a partial sum of it, `[column, y]`. They are zero between tasks.
    strips: Vec<Array<f32>>,
}

/// It is odd, so that the columns fall into different cache sets.
fn column_cells(side: usize) -> usize {
    side + 2 * APRON + 1
}

pub(super) fn footprint(cpu: &Cpu, Dimensions { size, batch, .. }: Dimensions, side: usize) -> Footprint {
    Footprint::on_device(&[side, size, batch, 4])
        + Footprint::on_host(&[cpu.threads().min(side / STRIP), 2 * STRIP + 2, column_cells(side), batch, 4])
}

impl Gridder {
    pub fn new(device: &Device, grid: &Grid) -> Result<Self> {
        let Dimensions { size, batch, .. } = grid.dimensions;
        let strip = |_| Array::zeros(device, &[2, STRIP, column_cells(grid.side), batch]);
        Ok(Self {
            fft: kalpha_fft::inverse(grid.side),
            windows: Windows::new(),
            half_way: Array::zeros(device, &[grid.side, size, batch])?,
            strips: (0..device.cpu().threads().min(grid.side / STRIP)).map(strip).collect::<Result<_>>()?,
        })
    }

    pub fn run(
        &mut self,
        cpu: &Cpu,
        grid: &Grid,
        (spectra, plane): (&[f32], usize),
        images: &mut [f32],
    ) -> Result<()> {
        let Dimensions { views, size, batch, .. } = grid.dimensions;
        let side = grid.side;
        let pairs = (images.len() / (size * size)).div_ceil(2);
        let half_way = self.half_way.host_mut()?;

        // The strips around frequency zero, at both ends, have the most samples, so they go first.
        let mut tasks: Vec<_> = half_way.chunks_mut(size * STRIP * batch).enumerate().collect();
        tasks.sort_by_key(|&(strip, _)| strip.min(side / STRIP - 1 - strip));
        let tasks = Mutex::new(tasks.into_iter());
        let next_task = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |cells: &mut Array<f32>| -> Result<()> {
            let (cells, partial) = cells.host_mut()?.split_at_mut(STRIP * column_cells(side) * batch);
            let mut lines = Lines::new(cpu.level, batch / 2, side);
            while let Some((strip, output)) = next_task() {
                // The strips at the grid's edge also get the samples that wrap around it.
                for left in [strip * STRIP, (strip * STRIP).wrapping_sub(side)].map(|left| left as isize) {
                    if (left + STRIP as isize / 2).unsigned_abs() < side / 2 + STRIP {
                        let distance = if left < 0 { -left - STRIP as isize } else { left } as usize;
                        let at_once = VIEWS_A_SUM * (1 + distance / 4);
                        for (number, views) in cut(0..views, at_once).enumerate() {
                            let sums = if number == 0 { &mut *cells } else { &mut *partial };
                            let samples = Samples { spectra, views, plane };
                            with_lanes!(cpu.level, batch, spread(grid, &self.windows, samples, left, sums));
                            if number > 0 {
                                cells
                                    .iter_mut()
                                    .zip(&mut *partial)
                                    .for_each(|(cell, part)| *cell += std::mem::take(part));
                            }
                        }
                    }
                }
                for (column, cells) in cells.chunks_mut(column_cells(side) * batch).enumerate() {
                    take_column(cells, side, batch, &mut lines);
                    (0..pairs).for_each(|pair| _ = lines.transform(&*self.fft, pair));
                    let (above, below) = output.split_at_mut(size / 2 * STRIP * batch);
                    lines.store(side - size / 2, above.get_mut(column * batch..).unwrap_or_default(), STRIP);
                    lines.store(0, &mut below[column * batch..], STRIP);
                }
            }
            Ok(())
        };
        cpu.pool.install(|| self.strips.par_iter_mut().with_max_len(1).try_for_each(work))?;

        let transform_rows = |lines: &mut Lines, (band, mut parts): (usize, Vec<&mut [f32]>)| {
            for (row, i) in (band * ROWS_A_TASK..size).take(ROWS_A_TASK).enumerate() {
                for (strip, cells) in half_way.chunks(size * STRIP * batch).enumerate() {
                    // The strips lie too far apart for the processor to see a stream.
                    let ahead = half_way.chunks(STRIP * batch).nth((strip + STRIPS_AHEAD) * size + i);
                    kalpha_expr::prefetch(cpu.level, ahead.unwrap_or_default());
                    lines.load(strip * STRIP, &cells[i * STRIP * batch..][..STRIP * batch]);
                }
                for (pair, parts) in parts.chunks_mut(2).enumerate() {
                    let line = bytemuck::cast_slice(lines.transform(&*self.fft, pair));
                    for (which, part) in parts.iter_mut().enumerate() {
                        crop(&line[which..], grid, grid.correction[i], &mut part[row * size..][..size]);
                    }
                }
            }
        };
        let bands = parts(images.chunks_mut(size * size), ROWS_A_TASK * size).into_par_iter().enumerate();
        cpu.pool.install(|| bands.for_each_init(|| Lines::new(cpu.level, batch / 2, side), transform_rows));
        Ok(())
    }
}

/// Moves a column, whose middle is frequency zero, into the lines, and leaves it zero.
fn take_column(cells: &mut [f32], side: usize, batch: usize, lines: &mut Lines) {
    let (before, rest) = cells.split_at_mut(APRON * batch);
    let (column, after) = rest.split_at_mut(side * batch);
    column.iter_mut().zip(&*after).for_each(|(value, wrapped)| *value += wrapped);
    column.iter_mut().rev().zip(before.iter().rev()).for_each(|(value, wrapped)| *value += wrapped);
    let (negative, positive) = column.split_at(side / 2 * batch);
    lines.load(0, positive);
    lines.load(side / 2, negative);
    cells.fill(0.0);
}

/// `line` has every second value of a transformed row.
fn crop(line: &[f32], grid: &Grid, row_correction: f32, voxels: &mut [f32]) {
    let middle = voxels.len() / 2;
    let (left, right) = voxels.split_at_mut(middle);
    for (voxels, start, first) in [(left, grid.side - middle, 0), (right, 0, middle)] {
        let values = line.get(2 * start..).unwrap_or_default();
        let corrections = &grid.correction[first..][..voxels.len()];
        for (j, (voxel, correction)) in voxels.iter_mut().zip(corrections).enumerate() {
            *voxel = values[2 * j] * correction * row_correction;
        }
    }
}

/// Some views of one plane.
struct Samples<'a> {
    /// Those of all views.
    spectra: &'a [f32],
    views: Range<usize>,
    plane: usize,
}

/// The samples of a view whose window reaches the strip that starts `left` cells after sample 0.
fn reaching(step: f64, left: f64, highest: f64) -> Range<isize> {
    let step = if step.abs() < 1e-12 { 1e-12 } else { step };
    let [one, other] = [left - RADIUS, left + (STRIP - 1) as f64 + RADIUS].map(|edge| edge / step);
    one.min(other).clamp(-highest, highest + 1.0).ceil() as isize
        ..one.max(other).min(highest).floor() as isize + 1
}

/// Where sample `k` is in a spectrum.
#[inline(always)]
fn place_of(k: isize, padded: usize) -> usize {
    (if k < 0 { k + padded as isize } else { k }) as usize
}

#[inline(always)]
fn spread<S: Simd, V: SimdFloat<S, Element = f32>>(
    simd: S,
    grid: &Grid,
    windows: &Windows,
    Samples { spectra, views, plane }: Samples,
    left: isize,
    cells: &mut [f32],
) {
    let padded = grid.dimensions.padded;
    let pitch = column_cells(grid.side) * V::LEN;
    let highest = grid.highest_sample(plane) as f64;
    for view in views {
        let spectrum = &spectra[view * padded * V::LEN..][..padded * V::LEN];
        let [step_x, step_y] = grid.steps[view];
        let [middle_x, middle_y] = grid.offsets[view].map(|offset| offset * plane as f64);
        let samples = reaching(step_x, left as f64 - middle_x, highest);
        // A strip takes a short run of each view, which the processor cannot foresee. That of a later view lies nearby.
        let ahead = ((view + VIEWS_AHEAD) * padded + place_of(samples.start, padded)) * V::LEN;
        let length = (samples.len() + 2).min(MOST_SAMPLES_AHEAD) * V::LEN;
        kalpha_expr::prefetch(
            simd.level(),
            spectra.get(ahead - V::LEN..ahead - V::LEN + length).unwrap_or_default(),
        );
        for k in samples {
            let (x, across) = windows.at(simd, k, step_x, middle_x);
            let (y, down) = windows.at(simd, k, step_y, middle_y);
            let first_column = x - left;
            let first_row = ((grid.side / 2 + APRON) as isize + y) as usize;
            let value = V::from_slice(simd, &spectrum[place_of(k, padded) * V::LEN..][..V::LEN]);
            let values: [V; WIDTH] = std::array::from_fn(|row| value * V::splat(simd, down[row]));
            for (column, &weight) in (first_column..).zip(&across[..WIDTH]) {
                if (0..STRIP as isize).contains(&column) {
                    let cells = &mut cells[column as usize * pitch + first_row * V::LEN..][..WIDTH * V::LEN];
                    for (cell, value) in cells.chunks_exact_mut(V::LEN).zip(values) {
                        value.mul_add(V::splat(simd, weight), V::from_slice(simd, cell)).store_slice(cell);
                    }
                }
            }
        }
    }
}
