use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::dispatch;
use kalpha_expr::log_of_normal;
use kalpha_io::with_dtype;
use rayon::prelude::*;

use super::{BRIGHT, Dtype, FURTHEST_VIEW, OPAQUE_PIXELS, OPAQUE_TRANSMISSION, RawRows, Repairs, Settings};
use crate::device::Cpu;
use crate::{Array, Result};

struct Slab<'a> {
    settings: &'a Settings,
    counts: &'a [u8],
    reference: &'a [f32],
    /// Its values for one row.
    pitch: usize,
    factors: Option<&'a [f32]>,
    rows: usize,
}

pub(super) fn divide(
    cpu: &Cpu,
    settings: &Settings,
    raw: &RawRows,
    transmission: &mut [f32],
    height: usize,
) -> Result<()> {
    let slab = Slab::new(settings, raw)?;
    let columns = settings.columns;
    let lines = transmission
        .par_chunks_mut(columns)
        .take(settings.order.len() * height)
        .enumerate()
        .filter(|(number, _)| number % height < raw.rows);
    cpu.pool.install(|| {
        lines.for_each(|(number, line)| dispatch!(cpu.level, _ => slab.transmission(number / height, number % height, 0..columns, line)))
    });
    Ok(())
}

pub(super) fn run(
    cpu: &Cpu,
    settings: &Settings,
    raw: &RawRows,
    attenuation: &mut Array<f32>,
) -> Result<Vec<Repairs>> {
    let slab = Slab::new(settings, raw)?;
    let columns = settings.columns;
    let frame = attenuation.shape()[1] * settings.columns;
    let attenuation = attenuation.host_mut()?;
    let convert = |(view, frame): (usize, &mut [f32])| {
        let unsound = frame.chunks_mut(columns).take(raw.rows).enumerate().filter_map(|(row, line)| {
            let all_sound = dispatch!(cpu.level, _ => {
                slab.transmission(view, row, 0..columns, line);
                take_logarithms(line)
            });
            (!all_sound).then(|| (view, row, slab.repair(view, row, line)))
        });
        unsound.collect::<Vec<_>>()
    };
    let unsound: Vec<_> =
        cpu.pool.install(|| attenuation.par_chunks_mut(frame).enumerate().flat_map_iter(convert).collect());

    let mut repairs = vec![Repairs::default(); raw.rows];
    let is_blank = |view: usize, row: usize| {
        let found = unsound.binary_search_by_key(&(view, row), |&(view, row, _)| (view, row));
        found.is_ok_and(|place| unsound[place].2.is_none())
    };
    for &(view, row, repaired) in &unsound {
        let line = |view: usize| view * frame + row * columns;
        if let Some(Repairs { interpolated, opaque, .. }) = repaired {
            repairs[row].interpolated += interpolated;
            repairs[row].opaque += opaque;
        } else if let Some(source) = slab.neighbours(view, FURTHEST_VIEW).find(|&other| !is_blank(other, row))
        {
            attenuation.copy_within(line(source)..line(source) + columns, line(view));
            repairs[row].copied_lines += 1;
        } else {
            repairs[row].lost_lines += 1;
        }
    }
    Ok(repairs)
}

impl<'a> Slab<'a> {
    fn new(settings: &'a Settings, raw: &RawRows<'a>) -> Result<Self> {
        let pitch = raw.reference.shape()[1] * settings.columns;
        let factors = raw.factors.map(Array::host).transpose()?;
        let reference = &raw.reference.host()?[raw.skipped * pitch..];
        Ok(Self { settings, counts: raw.values.host()?, reference, pitch, factors, rows: raw.rows })
    }

    #[inline(always)]
    fn gains(&self, view: usize, row: usize) -> Cow<'_, [f32]> {
        let columns = self.settings.columns;
        let place = self.settings.among_flats[view];
        let of =
            |series: f32| &self.reference[row * self.pitch + (1 + series as usize) * columns..][..columns];
        let share = place.fract();
        let factor = self.factors.map(|factors| factors[view * self.rows + row]);
        if share == 0.0 && factor.is_none() {
            return of(place).into();
        }
        let between = |(&before, &after): (&f32, &f32)| {
            factor.unwrap_or(1.0) * before / (1.0 + share * (before / after - 1.0))
        };
        of(place).iter().zip(of(place.ceil())).map(between).collect()
    }

    #[inline(always)]
    #[allow(clippy::unnecessary_cast)]
    fn transmission(&self, view: usize, row: usize, range: Range<usize>, out: &mut [f32]) {
        let columns = self.settings.columns;
        let dark = &self.reference[row * self.pitch..];
        let gain = self.gains(view, row);
        with_dtype!(self.settings.dtype, T => {
            let line = &self.counts[(view * self.rows + row) * columns * size_of::<T>()..][..columns * size_of::<T>()];
            let counts = &bytemuck::cast_slice::<u8, T>(line)[range.clone()];
            for (((out, &count), dark), gain) in out.iter_mut().zip(counts).zip(&dark[range.clone()]).zip(&gain[range]) {
                let is_masked = self.settings.dtype == Dtype::U32 && count == T::MAX;
                let divided = if self.settings.is_divided { count as f32 } else { (count as f32 - dark) * gain };
                *out = if is_masked { f32::NAN } else { divided };
            }
        })
    }

    /// The views up to `furthest` places away in angle, the nearest first.
    fn neighbours(&self, view: usize, furthest: usize) -> impl Iterator<Item = usize> {
        let rank = self.settings.ranks[view] as usize;
        let ranks = (1..=furthest).flat_map(move |away| [rank.wrapping_sub(away), rank + away]);
        ranks.filter_map(|rank| self.settings.order.get(rank).map(|&view| view as usize))
    }

    fn transmissions(&self, view: usize, row: usize, range: Range<usize>) -> Vec<f32> {
        let mut values = vec![0.0; range.len()];
        self.transmission(view, row, range, &mut values);
        values
    }

    fn is_opaque(&self, view: usize, row: usize, run: Range<usize>) -> bool {
        let Settings { drift, columns, axis, ref order, ref ranks, .. } = *self.settings;
        let starved = |view, range| {
            self.transmissions(view, row, range).into_iter().map(is_starved).collect::<Vec<_>>()
        };
        let has_run = |view, range| {
            starved(view, range).windows(OPAQUE_PIXELS).any(|pixels| pixels.iter().all(|&starved| starved))
        };
        let widened = |by: usize| run.start.saturating_sub(by)..columns.min(run.end + by);
        if run.len() < OPAQUE_PIXELS
            || !has_run(view, run.clone())
            || !self.neighbours(view, 1).any(|other| has_run(other, widened(drift)))
        {
            return false;
        }
        let far = [1, 2]
            .map(|thirds| order[(ranks[view] as usize + thirds * order.len() / 3) % order.len()] as usize);
        let is_fixed = far.iter().all(|&other| starved(other, widened(1)) == starved(view, widened(1)));
        let dark = self.reference[row * self.pitch + run.start];
        let gain = self.gains(view, row)[run.start];
        let reads_zero =
            dark > 0.0 && self.transmissions(view, row, run.start..run.start + 1)[0] <= -dark * gain;
        (!is_fixed || run.contains(&axis))
            && (!reads_zero || far.iter().all(|&other| has_run(other, 0..columns)))
    }

    /// `line` is NaN where it is not sound.
    fn is_blank(&self, view: usize, row: usize, line: &[f32]) -> bool {
        let columns = line.len();
        let gains = self.gains(view, row);
        let sound = line.iter().filter(|value| !value.is_nan()).count();
        let lit = line.iter().zip(&*gains).filter(|(value, gain)| !value.is_nan() || !gain.is_nan()).count();
        // Both kinds of blank line have more unsound pixels than this. A dead column brings every line here.
        if 8 * (lit - sound) <= lit {
            return false;
        }
        let values = self.transmissions(view, row, 0..columns);
        let count = |test: fn(f32) -> bool| values.iter().filter(|&&value| test(value)).count();
        4 * count(f32::is_finite) < lit
            || (8 * count(is_starved) > lit && count(|value| value > BRIGHT && value.is_finite()) == 0)
    }

    /// Fills the runs of NaN in a line, unless it is blank.
    fn repair(&self, view: usize, row: usize, line: &mut [f32]) -> Option<Repairs> {
        if self.is_blank(view, row, line) {
            return None;
        }
        let columns = line.len();
        let gains = self.gains(view, row);
        let mut repairs = Repairs::default();
        let mut end = 0;
        while let Some(start) = (end..columns).find(|&column| line[column].is_nan()) {
            end = (start..columns).find(|&column| !line[column].is_nan()).unwrap_or(columns);
            let before = start.checked_sub(1).map(|column| line[column]);
            let after = line.get(end).copied();
            let (before, after) = (before.or(after)?, after.or(before)?);
            let opaque = self.is_opaque(view, row, start..end);
            for column in start..end {
                line[column] =
                    before + (after - before) * (column + 1 - start) as f32 / (end + 1 - start) as f32;
                if opaque {
                    let [least, most] = OPAQUE_TRANSMISSION;
                    line[column] = line[column].max(-(0.5 * gains[column]).min(most).max(least).ln());
                }
            }
            *(if opaque { &mut repairs.opaque } else { &mut repairs.interpolated }) += (end - start) as u32;
        }
        Some(repairs)
    }
}

fn is_starved(transmission: f32) -> bool {
    transmission < f32::MIN_POSITIVE && transmission.is_finite()
}

/// Turns transmission into attenuation, or into NaN where there is none. Says whether all was sound.
#[inline(always)]
fn take_logarithms(line: &mut [f32]) -> bool {
    let mut all_sound = true;
    for value in line {
        let sound = (*value >= f32::MIN_POSITIVE) & (*value < f32::INFINITY);
        *value = if sound { -log_of_normal(*value) } else { f32::NAN };
        all_sound &= sound;
    }
    all_sound
}
