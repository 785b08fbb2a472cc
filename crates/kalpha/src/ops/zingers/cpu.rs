use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{DEVIATIONS, FEWEST_WITNESSES, MOST_NOISE, REACH};
use crate::device::Cpu;

/// Pixels that are looked at together, for any that needs a closer look.
const RUN: usize = 64;

pub(super) struct Slab<'a> {
    pub values: &'a [f32],
    pub order: &'a [u32],
    pub ranks: &'a [u32],
    pub held: usize,
    pub columns: usize,
    pub threshold: f32,
}

/// `step` beyond `at`, or else as far before it.
fn beside(at: usize, step: isize, length: usize) -> Option<usize> {
    [step, -step].into_iter().find_map(|step| at.checked_add_signed(step).filter(|&place| place < length))
}

fn median(witnesses: &[f32]) -> Option<f32> {
    let mut known: Vec<_> = witnesses.iter().copied().filter(|value| !value.is_nan()).collect();
    known.sort_by(f32::total_cmp);
    (known.len() >= FEWEST_WITNESSES).then(|| 0.5 * (known[(known.len() - 1) / 2] + known[known.len() / 2]))
}

#[inline(always)]
fn noise(line: &[f32]) -> f32 {
    let mut sums = [0.0; RUN];
    let [own, after] = [REACH, 2 * REACH].map(|start| line.get(start..).unwrap_or_default().chunks(RUN));
    for (before, (own, after)) in line.chunks(RUN).zip(own.zip(after)) {
        for ((sum, before), (own, after)) in sums.iter_mut().zip(before).zip(own.iter().zip(after)) {
            let bend = (own - 0.5 * (before + after)).abs();
            *sum += if bend.is_nan() { 0.0 } else { bend.min(MOST_NOISE) };
        }
    }
    sums.iter().sum::<f32>() / line.len() as f32
}

/// How many of the witnesses in the frame are nearly as bright as the value, and how many nearly as dark.
#[inline(always)]
fn agreeing([a, b, c, d]: [f32; 4], value: f32, bound: f32) -> [u32; 2] {
    let bright = |other: f32| u32::from(other >= value - bound);
    let dark = |other: f32| u32::from(other <= value + bound);
    [bright(a) + bright(b) + bright(c) + bright(d), dark(a) + dark(b) + dark(c) + dark(d)]
}

impl Slab<'_> {
    pub fn clean(&self, cpu: &Cpu, rows: Range<usize>, target: &mut [f32]) -> Vec<u32> {
        let columns = self.columns;
        let missing = vec![f32::NAN; self.columns];
        let lines = target.par_chunks_mut(columns).take(self.order.len() * rows.len()).enumerate();
        let clean = |padded: &mut Vec<f32>, (number, out): (usize, &mut [f32])| {
            let place = [number / rows.len(), rows.start + number % rows.len()];
            dispatch!(cpu.level, _ => self.clean_line(place, padded, &missing, out))
        };
        let counts: Vec<_> =
            cpu.pool.install(|| lines.map_init(|| vec![0.0; columns + 2 * REACH], clean).collect());
        (0..rows.len()).map(|row| counts.iter().skip(row).step_by(rows.len()).sum()).collect()
    }

    fn line(&self, view: usize, row: usize) -> &[f32] {
        &self.values[(view * self.held + row) * self.columns..][..self.columns]
    }

    #[inline(always)]
    fn clean_line(
        &self,
        [view, row]: [usize; 2],
        padded: &mut [f32],
        missing: &[f32],
        out: &mut [f32],
    ) -> u32 {
        let line = self.line(view, row);
        let columns = self.columns;
        let views = self.order.len();
        let rank = self.ranks[view] as usize;
        let bound = self.threshold + DEVIATIONS * noise(line);
        let reach = REACH as isize;
        out.copy_from_slice(line);
        padded[REACH..][..columns].copy_from_slice(line);
        for edge in 0..REACH.min(columns) {
            let witness = |column, step| beside(column, step, columns).map_or(f32::NAN, |other| line[other]);
            padded[edge] = witness(edge, -reach);
            padded[columns - 1 - edge + 2 * REACH] = witness(columns - 1 - edge, reach);
        }
        let [above, below] = [-reach, reach]
            .map(|step| beside(row, step, self.held).map_or(missing, |row| self.line(view, row)));
        let at_rank = |rank: usize| self.line(self.order[rank % views] as usize, row);
        let [before, after] = [-1, 1].map(|step| beside(rank, step, views).map_or(missing, at_rank));
        let left = &padded[..columns];
        let right = &padded[2 * REACH..];
        let mut replaced = 0;
        for run in crate::ops::cut(0..columns, RUN) {
            let own = &line[run.clone()];
            let l = &left[run.clone()];
            let r = &right[run.clone()];
            let a = &above[run.clone()];
            let b = &below[run.clone()];
            let mut any_odd = false;
            for at in 0..own.len() {
                let [as_bright, as_dark] = agreeing([l[at], r[at], a[at], b[at]], own[at], bound);
                any_odd |= (as_bright <= 1) | (as_dark == 0);
            }
            for at in run.filter(|_| any_odd) {
                let value = line[at];
                let framed = [left[at], right[at], above[at], below[at]];
                let [as_bright, as_dark] = agreeing(framed, value, bound);
                let lasting = u32::from(before[at] >= value - bound) + u32::from(after[at] >= value - bound);
                let is_same =
                    |thirds: usize| (at_rank(rank + thirds * views / 3)[at] - value).abs() <= self.threshold;
                let better = if value.is_finite() && as_bright + lasting <= 1 {
                    median(&[&framed[..], &[before[at], after[at]]].concat())
                } else if (as_bright == 0 || as_dark == 0) && is_same(1) && is_same(2) {
                    median(&framed)
                } else {
                    None
                };
                if let Some(better) = better.filter(|better| !better.is_nan()) {
                    (out[at], replaced) = (better, replaced + 1);
                }
            }
        }
        replaced
    }
}
