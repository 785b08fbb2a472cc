//! The output is `[view, position, slice]` in both domains.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;
use rustfft::{Fft, FftPlanner};

use super::{Domain, Settings, View};
use crate::Padding;
use crate::device::Cpu;
use crate::fft_lines::cpu::Lines;
use crate::ops::Dimensions;

pub(super) struct Filter {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
}

impl Filter {
    pub fn new(settings: &Settings) -> Self {
        let (mut planner, length) = (FftPlanner::new(), settings.dimensions.padded);
        Self { forward: planner.plan_fft_forward(length), inverse: planner.plan_fft_inverse(length) }
    }

    pub fn run(
        &self,
        cpu: &Cpu,
        settings: &Settings,
        (projections, height): (&[f32], usize),
        rows: Range<usize>,
        output: &mut [f32],
    ) {
        let Dimensions { columns, padded, batch, .. } = settings.dimensions;
        let filter_view = |(lines, factors): &mut (Lines, Vec<Complex32>),
                           (cells, view): (&mut [f32], &View)| {
            let frame = &projections[view.source as usize * height * columns..];
            let pairs = frame[rows.start * columns..rows.end * columns].chunks(2 * columns);
            for (line, pair) in lines.iter_mut().zip(pairs.clone()) {
                pad(line, pair.split_at(columns), settings.padding);
            }
            fill_factors(factors, &settings.response, view);
            for line in 0..pairs.len() {
                let spectrum = lines.transform(&*self.forward, line);
                dispatch!(cpu.level, _ => multiply(spectrum, factors));
                if settings.domain == Domain::Rows {
                    lines.transform(&*self.inverse, line);
                }
            }
            lines.store(0, cells, 1);
        };
        let scratch = || (Lines::new(batch / 2, padded), vec![Complex32::ZERO; padded]);
        let views = output.par_chunks_mut(padded * batch).zip(&settings.views);
        cpu.pool.install(|| views.with_min_len(8).for_each_init(scratch, filter_view));
    }
}

/// `second` is empty where an odd last row has no partner.
fn pad(line: &mut [Complex32], (first, second): (&[f32], &[f32]), padding: Padding) {
    let (row, rest) = line.split_at_mut(first.len());
    if second.is_empty() {
        row.iter_mut().zip(first).for_each(|(value, &re)| *value = re.into());
    }
    row.iter_mut()
        .zip(first.iter().zip(second))
        .for_each(|(value, (&re, &im))| *value = Complex32::new(re, im));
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

#[inline(always)]
fn multiply(spectrum: &mut [Complex32], factors: &[Complex32]) {
    for (value, factor) in spectrum.iter_mut().zip(factors) {
        *value *= factor;
    }
}
