//! The integers in which values may be stored, and their range.

use kalpha_io::Dtype;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::array::zeroed_vec;

/// Values that a task takes.
const RUN: usize = 1 << 16;

/// The least and the most of the finite values so far.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Extremes([f32; 2]);

impl Default for Extremes {
    fn default() -> Self {
        Self::NONE
    }
}

impl Extremes {
    const NONE: Self = Self([f32::MAX, f32::MIN]);

    pub fn with(self, values: &[f32]) -> Self {
        values.par_chunks(RUN).map(Self::of).reduce(|| self, Self::joined)
    }

    fn of(values: &[f32]) -> Self {
        let mut lanes = Self::NONE.0.map(|end| [end; 16]);
        for run in values.chunks(16) {
            let [least, most] = &mut lanes;
            for ((least, most), &value) in least.iter_mut().zip(most).zip(run) {
                *least = if value < *least && value > f32::NEG_INFINITY { value } else { *least };
                *most = if value > *most && value < f32::INFINITY { value } else { *most };
            }
        }
        (0..16).map(|lane| Self(lanes.map(|ends| ends[lane]))).fold(Self::NONE, Self::joined)
    }

    pub fn joined(self, other: Self) -> Self {
        Self([self.0[0].min(other.0[0]), self.0[1].max(other.0[1])])
    }

    /// Round numbers that hold these with `room`, as a share of their span, on each side.
    pub fn range(self, room: f64) -> [f64; 2] {
        let [least, most] = if self.0[0] <= self.0[1] { self.0.map(f64::from) } else { [0.0; 2] };
        let span = Some(most - least).filter(|&span| span > 1e-30).unwrap_or(most.abs().max(1e-3));
        let power = span.log10().floor() - 2.0;
        let steps = [
            ((least - room * span) / 10f64.powf(power)).floor(),
            ((most + room * span) / 10f64.powf(power)).floor() + 1.0,
        ];
        steps.map(|steps| format!("{steps}e{power}").parse().unwrap_or(0.0))
    }
}

/// Integers that run evenly through a range.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Greys {
    pub bits: u32,
    pub range: [f64; 2],
}

impl Greys {
    pub fn dtype(self) -> Dtype {
        if self.bits == 8 { Dtype::U8 } else { Dtype::U16 }
    }

    /// The value of 0, and what each 1 adds.
    pub fn levels(self) -> [f64; 2] {
        [self.range[0], (self.range[1] - self.range[0]) / f64::from((1 << self.bits) - 1)]
    }
}

/// The voxels that were outside the range of integers, and the values of all.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Clipping {
    pub count: u64,
    pub seen: Extremes,
}

impl Clipping {
    pub fn joined(self, other: Self) -> Self {
        Self { count: self.count + other.count, seen: self.seen.joined(other.seen) }
    }

    pub fn warning(self, greys: Greys, shape: [usize; 3]) -> Option<String> {
        let ([low, high], [least, most], count) = (greys.range, self.seen.range(0.0), self.count);
        let percent = 100.0 * count as f64 / shape.map(|side| side as f64).iter().product::<f64>();
        (count > 0).then(|| format!("{count} voxel(s) ({percent:.2}%) are outside {low}:{high}, and were clipped. --range {least}:{most} holds them all"))
    }
}

#[derive(Default)]
pub(super) struct Quantiser {
    words: Vec<u16>,
    pub clipping: Clipping,
}

impl Quantiser {
    /// NaN becomes 0.
    pub fn bytes(&mut self, greys: Greys, values: &[f32]) -> Result<&[u8]> {
        if self.words.len() < values.len() {
            self.words = zeroed_vec(values.len())?;
        }
        let ([low, step], top, size) =
            (greys.levels(), f64::from((1 << greys.bits) - 1), greys.dtype().size());
        let (bytes, scale) =
            (&mut bytemuck::cast_slice_mut(&mut self.words)[..values.len() * size], step.recip());
        let convert = |(values, out): (&[f32], &mut [u8])| {
            let levels = values.iter().map(|&value| (f64::from(value) - low) * scale + 0.5);
            match size {
                1 => out.iter_mut().zip(levels.clone()).for_each(|(out, level)| *out = level as u8),
                _ => bytemuck::cast_slice_mut(out)
                    .iter_mut()
                    .zip(levels.clone())
                    .for_each(|(out, level): (&mut u16, _)| *out = level as u16),
            }
            Clipping {
                count: levels
                    .map(|level| u64::from(((level < 0.0) | (level >= top + 1.0)) & level.is_finite()))
                    .sum(),
                seen: Extremes::of(values),
            }
        };
        let found = values
            .par_chunks(RUN)
            .zip(bytes.par_chunks_mut(RUN * size))
            .map(convert)
            .reduce(Clipping::default, Clipping::joined);
        self.clipping = self.clipping.joined(found);
        Ok(bytes)
    }
}
