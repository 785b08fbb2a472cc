//! The way back, from slices to spectra. A sample needs columns from two strips, so here the whole grid is kept.

use std::sync::Arc;

use fearless_simd::prelude::*;
use kalpha_fft::Fft;
use num_complex::Complex32;
use rayon::prelude::*;

use super::Grid;
use super::cpu::Windows;
use super::window::WIDTH;
use crate::device::{Cpu, Device, Footprint, with_lanes};
use crate::fft_lines::cpu::Lines;
use crate::ops::Dimensions;
use crate::{Array, Result};

/// A task takes this many views, a stretch of samples at a time, since they share most of their cells.
const VIEWS: usize = 8;
const STRETCH: usize = 16;

pub(super) struct Sampler {
    fft: Arc<dyn Fft<f32>>,
    /// `[x, y]`, with frequency zero in the middle of a column, and its ends repeated beyond it.
    cells: Array<f32>,
}

fn column_cells(side: usize) -> usize {
    side + 2 * WIDTH + 1
}

pub(super) fn footprint(dimensions: Dimensions, side: usize) -> Footprint {
    Footprint::on_device(&[side, column_cells(side), dimensions.batch, 4])
}

impl Sampler {
    pub fn new(device: &Device, grid: &Grid) -> Result<Self> {
        let cells = Array::zeros(device, &[grid.side, column_cells(grid.side), grid.dimensions.batch])?;
        Ok(Self { fft: kalpha_fft::forward(grid.side), cells })
    }

    /// `half_way` is scratch for a transformed row of each row of the slices.
    pub fn run(
        &mut self,
        cpu: &Cpu,
        (grid, windows): (&Grid, &Windows),
        images: &[f32],
        half_way: &mut [f32],
        spectra: &mut [f32],
    ) -> Result<()> {
        let Dimensions { size, batch, padded, .. } = grid.dimensions;
        let side = grid.side;
        let pairs = (images.len() / (size * size)).div_ceil(2);
        let new_lines = || Lines::new(cpu.level, batch / 2, side);
        let wrapped = |at: usize| if at < size / 2 { at + side - size / 2 } else { at - size / 2 };
        let transform_row = |lines: &mut Lines, (i, cells): (usize, &mut [f32])| {
            for (line, pair) in lines.iter_mut().zip(images.chunks(2 * size * size)) {
                line.fill(Complex32::ZERO);
                for (j, correction) in grid.correction.iter().enumerate() {
                    let second = pair.get((size + i) * size + j).copied().unwrap_or_default();
                    line[wrapped(j)] =
                        Complex32::new(pair[i * size + j], second) * (correction * grid.correction[i]);
                }
            }
            (0..pairs).for_each(|pair| _ = lines.transform(&*self.fft, pair));
            lines.store(0, cells, 1);
        };
        cpu.pool.install(|| {
            half_way.par_chunks_mut(side * batch).enumerate().for_each_init(new_lines, transform_row)
        });

        let transform_column = |(lines, kept): &mut (Lines, Vec<f32>), (x, cells): (usize, &mut [f32])| {
            kept.clear();
            half_way.chunks(side * batch).for_each(|row| kept.extend_from_slice(&row[x * batch..][..batch]));
            lines.iter_mut().for_each(|line| line.fill(Complex32::ZERO));
            lines.load(side - size / 2, &kept[..size / 2 * batch]);
            lines.load(0, &kept[size / 2 * batch..]);
            (0..pairs).for_each(|pair| _ = lines.transform(&*self.fft, pair));
            let (negative, positive) =
                cells[..(side + 2 * WIDTH) * batch].split_at_mut((side / 2 + WIDTH) * batch);
            lines.store(side / 2 - WIDTH, negative, 1);
            lines.store(0, positive, 1);
        };
        let cells = self.cells.host_mut()?;
        let columns = cells.par_chunks_mut(column_cells(side) * batch).enumerate().with_min_len(8);
        cpu.pool.install(|| columns.for_each_init(|| (new_lines(), Vec::new()), transform_column));

        let tasks = spectra.par_chunks_mut(VIEWS * padded * batch).zip(grid.steps.par_chunks(VIEWS));
        cpu.pool.install(|| {
            tasks.for_each(|(spectra, steps)| {
                with_lanes!(cpu.level, batch, interpolate(grid, windows, steps, cells, spectra))
            })
        });
        Ok(())
    }
}

#[inline(always)]
fn interpolate<S: Simd, V: SimdFloat<S, Element = f32>>(
    simd: S,
    grid: &Grid,
    windows: &Windows,
    steps: &[[f64; 2]],
    cells: &[f32],
    spectra: &mut [f32],
) {
    let padded = grid.dimensions.padded;
    let side = grid.side as isize;
    for first in (0..padded).step_by(STRETCH) {
        for (step, spectrum) in steps.iter().zip(spectra.chunks_exact_mut(padded * V::LEN)) {
            for (at, sample) in
                (first..first + STRETCH).zip(spectrum[first * V::LEN..].chunks_exact_mut(V::LEN))
            {
                let k = at as isize - if at < padded / 2 { 0 } else { padded as isize };
                let (left, across) = windows.at(simd, k, step[0], 0.0);
                let (top, down) = windows.at(simd, k, step[1], 0.0);
                let mut sum = V::splat(simd, 0.0);
                for (x, &weight) in (left..).zip(&across[..WIDTH]) {
                    let first_cell = (if x < 0 { x + side } else { x }) as usize * column_cells(grid.side)
                        + (top + side / 2 + WIDTH as isize) as usize;
                    let mut of_column = V::splat(simd, 0.0);
                    for (cell, &weight) in
                        cells[first_cell * V::LEN..][..WIDTH * V::LEN].chunks_exact(V::LEN).zip(&down)
                    {
                        of_column = V::from_slice(simd, cell).mul_add(V::splat(simd, weight), of_column);
                    }
                    sum = of_column.mul_add(V::splat(simd, weight), sum);
                }
                sum.store_slice(sample);
            }
        }
    }
}
