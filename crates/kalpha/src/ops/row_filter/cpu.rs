//! The output is `[view, position, slice]` in every domain.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;
use kalpha_fft::Fft;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use super::{Domain, Padding, Settings, View};
use crate::device::Cpu;
use crate::fft_lines::cpu::{Lines, multiply};
use crate::ops::{Dimensions, Subset};
use crate::{Array, Result};

pub(super) struct Filter {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
}

impl Filter {
    pub fn new(settings: &Settings) -> Self {
        let length = settings.dimensions.padded;
        Self { forward: kalpha_fft::forward(length), inverse: kalpha_fft::inverse(length) }
    }

    pub fn run(
        &self,
        cpu: &Cpu,
        settings: &Settings,
        (projections, height): (&[f32], usize),
        (rows, subset): (Range<usize>, Subset),
        output: &mut [f32],
    ) {
        let Dimensions { columns, padded, batch, .. } = settings.dimensions;
        let filter_view = |(lines, factors): &mut (Lines, Vec<Complex32>),
                           (cells, view): (&mut [f32], &View)| {
            if !subset.contains(view.source as usize) {
                return cells.fill(0.0);
            }
            let weights = settings.ray_weights.get(view.number as usize * columns..).unwrap_or_default();
            let frame = &projections[view.source as usize * height * columns..];
            let pairs = frame[rows.start * columns..rows.end * columns].chunks(2 * columns);
            for (line, pair) in lines.iter_mut().zip(pairs.clone()) {
                pad(line, pair.split_at(columns), weights, settings.padding);
            }
            fill_factors(factors, &settings.response, view);
            for line in 0..pairs.len() {
                let spectrum = lines.transform(&*self.forward, line);
                dispatch!(cpu.level, _ => multiply(spectrum, factors));
                if settings.domain != Domain::Spectra {
                    lines.transform(&*self.inverse, line);
                }
            }
            lines.store(0, cells, 1);
        };
        let scratch = || (Lines::new(cpu.level, batch / 2, padded), vec![Complex32::ZERO; padded]);
        let views = output.par_chunks_mut(padded * batch).zip(&settings.views);
        cpu.pool.install(|| views.with_min_len(8).for_each_init(scratch, filter_view));
    }

    pub fn run_transposed(
        &self,
        cpu: &Cpu,
        settings: &Settings,
        spectra: &[f32],
        rows: Range<usize>,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        let Dimensions { columns, padded, batch, .. } = settings.dimensions;
        let height = projections.shape()[1];
        let mut views: Vec<_> = settings.views.iter().zip(spectra.chunks(padded * batch)).collect();
        views.sort_by_key(|(view, _)| view.source);
        let make_view = |(lines, factors): &mut (Lines, Vec<Complex32>),
                         (frame, (view, cells)): (&mut [f32], (&View, &[f32]))| {
            lines.load(0, cells);
            fill_factors(factors, &settings.response, view);
            factors.iter_mut().for_each(|factor| *factor = factor.conj());
            lines
                .iter_mut()
                .take(rows.len().div_ceil(2))
                .for_each(|spectrum| dispatch!(cpu.level, _ => multiply(spectrum, factors)));
            for (line, pair) in
                frame[rows.start * columns..rows.end * columns].chunks_mut(2 * columns).enumerate()
            {
                let values = lines.transform(&*self.inverse, line);
                let (first, second) = pair.split_at_mut(columns);
                first.iter_mut().zip(&*values).for_each(|(to, value)| *to = value.re);
                second.iter_mut().zip(&*values).for_each(|(to, value)| *to = value.im);
            }
        };
        let frames = projections.host_mut()?.par_chunks_mut(height * columns).zip(views).with_min_len(8);
        cpu.pool.install(|| {
            frames.for_each_init(
                || (Lines::new(cpu.level, batch / 2, padded), vec![Complex32::ZERO; padded]),
                make_view,
            )
        });
        Ok(())
    }
}

/// `second` is empty where an odd last row has no partner.
fn pad(line: &mut [Complex32], (first, second): (&[f32], &[f32]), weights: &[f32], padding: Padding) {
    let (row, rest) = line.split_at_mut(first.len());
    if second.is_empty() {
        row.iter_mut().zip(first).for_each(|(value, &re)| *value = re.into());
    }
    row.iter_mut()
        .zip(first.iter().zip(second))
        .for_each(|(value, (&re, &im))| *value = Complex32::new(re, im));
    row.iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
    let (right, left) = rest.split_at_mut(rest.len() / 2);
    let edge = |value: Complex32| if padding == Padding::Edge { value } else { Complex32::ZERO };
    right.fill(edge(row[row.len() - 1]));
    left.fill(edge(row[0]));
}

fn fill_factors(factors: &mut [Complex32], response: &[Complex32], view: &View) {
    let length = factors.len();
    let step = Complex64::cis(TAU * f64::from(view.shift) / length as f64);
    let mut turn = Complex64::from(f64::from(view.weight));
    for k in 0..=length / 2 {
        let factor = response[k] * Complex32::new(turn.re as f32, turn.im as f32);
        (factors[k], factors[if k == 0 { 0 } else { length - k }]) = (factor, factor.conj());
        turn *= step;
    }
}
