use std::sync::Arc;

use fearless_simd::dispatch;
use kalpha_expr::{exponential, log_of_normal};
use kalpha_fft::Fft;
use num_complex::Complex32;
use rayon::prelude::*;

use super::{LEAST_TRANSMISSION, Sizes, Terms, Window};
use crate::Result;
use crate::array::zeroed_vec;
use crate::device::Cpu;
use crate::fft_lines::cpu::Lines;
use crate::ops::HeldRows;

/// Columns that are transformed together, so that whole cache lines are used. It divides every padded width.
const ABREAST: usize = 16;

pub(super) struct Filter {
    /// Forward and back, down the rows and along the columns.
    transforms: [[Arc<dyn Fft<f32>>; 2]; 2],
    terms: [Vec<Terms>; 2],
}

impl Filter {
    pub fn new(sizes: Sizes) -> Self {
        let both_ways = |side| [kalpha_fft::forward(side), kalpha_fft::inverse(side)];
        Self { transforms: sizes.padded().map(both_ways), terms: sizes.terms() }
    }

    pub fn run(
        &self,
        cpu: &Cpu,
        source: &HeldRows,
        views: usize,
        window: &Window,
        target: &mut HeldRows,
    ) -> Result<u64> {
        let [_, from, columns] = source.shape();
        let to = target.shape()[1];
        let width = self.terms[1].len();
        let pairs = source.array.host()?[..views * from * columns].par_chunks(2 * from * columns);
        let pairs =
            pairs.zip(target.array.host_mut()?[..views * to * columns].par_chunks_mut(2 * to * columns));
        let filter = |spectra: &mut Result<Vec<Complex32>>, (frames, out): (&[f32], &mut [f32])| {
            let spectra = spectra.as_mut().map_err(|error| error.clone())?;
            let [forward, back] = &self.transforms[1];
            let mut scratch =
                vec![Complex32::ZERO; forward.get_inplace_scratch_len().max(back.get_inplace_scratch_len())];
            // An odd last view is its own partner.
            let line = |part: usize, row: usize| {
                &frames[(part * from + row % from) * columns % frames.len()..][..columns]
            };
            for (row, spectrum) in window.held.clone().zip(spectra.chunks_mut(width)) {
                dispatch!(cpu.level, _ => load([line(0, row), line(1, row)], spectrum));
                forward.process_with_scratch(spectrum, &mut scratch);
            }
            dispatch!(cpu.level, _ => self.filter_columns(cpu, spectra, window));
            let mut kept = 0;
            for (row, spectrum) in window.rows.clone().zip(spectra.chunks_mut(width)) {
                back.process_with_scratch(spectrum, &mut scratch);
                for (part, frame) in out.chunks_mut(to * columns).enumerate() {
                    let out = &mut frame[row % to * columns..][..columns];
                    kept += u64::from(dispatch!(cpu.level, _ => store(spectrum, part, line(part, row), out)));
                }
            }
            Ok(kept)
        };
        let least = views.div_ceil(8 * cpu.threads());
        cpu.pool.install(|| {
            pairs.with_min_len(least).map_init(|| zeroed_vec(window.held.len() * width), filter).sum()
        })
    }

    /// Leaves the filtered rows at the start of `spectra`.
    #[inline(always)]
    fn filter_columns(&self, cpu: &Cpu, spectra: &mut [Complex32], Window { held, rows, lead }: &Window) {
        let [down, along] = &self.terms;
        let [forward, back] = &self.transforms[0];
        let mut lines = Lines::new(cpu.level, ABREAST, down.len());
        let scale = 1.0 / (down.len() as f32 * along.len() as f32);
        let sharpening = along[0].blur * down[0].blur;
        for first in (0..along.len()).step_by(ABREAST) {
            for (column, line) in (first..).zip(lines.iter_mut()) {
                let (before, rest) = line.split_at_mut(*lead);
                let (own, after) = rest.split_at_mut(held.len());
                own.iter_mut()
                    .zip(spectra[column..].iter().step_by(along.len()))
                    .for_each(|(to, from)| *to = *from);
                before.fill(own[0]);
                after.fill(own[own.len() - 1]);
            }
            for line in 0..ABREAST {
                let spectrum = lines.transform(&**forward, line);
                let Terms { damping, blur } = along[first + line];
                for (value, down) in spectrum.iter_mut().zip(down) {
                    let unsharp = 1.0 + (sharpening - blur * down.blur);
                    *value *= unsharp * scale / (1.0 + damping + down.damping);
                }
                lines.transform(&**back, line);
            }
            for (column, line) in (first..).zip(lines.iter_mut()) {
                let own = &line[lead + rows.start - held.start..][..rows.len()];
                spectra[column..].iter_mut().step_by(along.len()).zip(own).for_each(|(to, from)| *to = *from);
            }
        }
    }
}

#[inline(always)]
fn load([one, other]: [&[f32]; 2], line: &mut [Complex32]) {
    let (own, rest) = line.split_at_mut(one.len());
    for (to, (one, other)) in own.iter_mut().zip(one.iter().zip(other)) {
        *to = Complex32::new(exponential(-one) - 1.0, exponential(-other) - 1.0);
    }
    let (right, left) = rest.split_at_mut(rest.len() / 2);
    right.fill(own[own.len() - 1]);
    left.fill(own[0]);
}

#[inline(always)]
fn store(line: &[Complex32], part: usize, before: &[f32], out: &mut [f32]) -> u32 {
    let mut kept = 0;
    for (out, (value, before)) in out.iter_mut().zip(line.iter().zip(before)) {
        let transmission = 1.0 + if part == 0 { value.re } else { value.im };
        let is_sound = (transmission > LEAST_TRANSMISSION) & (transmission < f32::INFINITY);
        *out = if is_sound { -log_of_normal(transmission) } else { *before };
        kept += u32::from(!is_sound);
    }
    kept
}
