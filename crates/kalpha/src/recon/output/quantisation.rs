//! Storing values as integers that run evenly through a range.

use kalpha_io::Dtype;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::array::zeroed_vec;

/// The values that one thread takes at a time.
const CHUNK: usize = 1 << 16;
/// Extremes are kept in this many lanes, so that the loop is vectorised.
const LANES: usize = 16;

/// The least and the greatest of the finite values so far.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::recon) struct Extremes([f32; 2]);

impl Default for Extremes {
    fn default() -> Self {
        Self([f32::MAX, f32::MIN])
    }
}

impl Extremes {
    /// Works on the current thread pool.
    pub fn of_many(values: &[f32]) -> Self {
        values.par_chunks(CHUNK).map(Self::of).reduce(Self::default, Self::joined)
    }

    fn of(values: &[f32]) -> Self {
        let mut least = [f32::MAX; LANES];
        let mut most = [f32::MIN; LANES];
        for run in values.chunks(LANES) {
            for ((least, most), &value) in least.iter_mut().zip(&mut most).zip(run) {
                *least = if value < *least && value > f32::NEG_INFINITY { value } else { *least };
                *most = if value > *most && value < f32::INFINITY { value } else { *most };
            }
        }
        (0..LANES).map(|lane| Self([least[lane], most[lane]])).fold(Self::default(), Self::joined)
    }

    pub fn joined(self, other: Self) -> Self {
        Self([self.0[0].min(other.0[0]), self.0[1].max(other.0[1])])
    }

    /// A range of round numbers that holds these extremes, with `headroom` on each side as a share of their span.
    pub fn range(self, headroom: f64) -> [f64; 2] {
        let [least, most] = if self.0[0] <= self.0[1] { self.0.map(f64::from) } else { [0.0; 2] };
        let span = Some(most - least).filter(|&span| span > 1e-30).unwrap_or(most.abs().max(1e-3));
        let power = span.log10().floor() - 2.0;
        let low_steps = ((least - headroom * span) / 10f64.powf(power)).floor();
        let high_steps = ((most + headroom * span) / 10f64.powf(power)).floor() + 1.0;
        // Going through text gives the very numbers that a user would type.
        [low_steps, high_steps].map(|steps| format!("{steps}e{power}").parse().unwrap_or(0.0))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::recon) struct Quantisation {
    pub bits: u32,
    /// The values of the least and the greatest integer.
    pub range: [f64; 2],
}

impl Quantisation {
    pub fn dtype(self) -> Dtype {
        if self.bits == 8 { Dtype::U8 } else { Dtype::U16 }
    }

    fn greatest_integer(self) -> f64 {
        f64::from((1 << self.bits) - 1)
    }

    /// The value of the integer 0, and the value that each further 1 adds.
    pub fn levels(self) -> [f64; 2] {
        let [low, high] = self.range;
        [low, (high - low) / self.greatest_integer()]
    }
}

/// How many voxels were outside the range of the integers, and the extremes of all voxels.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(in crate::recon) struct Clipping {
    pub count: u64,
    pub seen: Extremes,
}

impl Clipping {
    pub fn joined(self, other: Self) -> Self {
        Self { count: self.count + other.count, seen: self.seen.joined(other.seen) }
    }

    /// The share of a volume's voxels that were clipped.
    pub fn share_of(self, shape: [usize; 3]) -> f64 {
        self.count as f64 / shape.iter().map(|&side| side as f64).product::<f64>()
    }

    pub fn warning(self, quantisation: Quantisation, shape: [usize; 3]) -> Option<String> {
        let [low, high] = quantisation.range;
        let [least, most] = self.seen.range(0.0);
        let count = self.count;
        let percent = 100.0 * self.share_of(shape);
        (count > 0).then(|| {
            format!("{count} voxel(s) ({percent:.2}%) are outside {low}:{high}, and were clipped. --range {least}:{most} holds them all")
        })
    }
}

/// Converts slices to integers, and counts what it clips.
#[derive(Default)]
pub(super) struct Quantiser {
    buffer: Vec<u16>,
    pub clipping: Clipping,
}

impl Quantiser {
    /// The bytes of the integers for some values. NaN becomes 0.
    pub fn bytes(&mut self, quantisation: Quantisation, values: &[f32]) -> Result<&[u8]> {
        if self.buffer.len() < values.len() {
            self.buffer = zeroed_vec(values.len())?;
        }
        let size = quantisation.dtype().size();
        let bytes = &mut bytemuck::cast_slice_mut(&mut self.buffer)[..values.len() * size];
        let chunks = values.par_chunks(CHUNK).zip(bytes.par_chunks_mut(CHUNK * size));
        let clipped = chunks.map(|(values, bytes)| convert(quantisation, values, bytes));
        self.clipping = self.clipping.joined(clipped.reduce(Clipping::default, Clipping::joined));
        Ok(bytes)
    }
}

fn convert(quantisation: Quantisation, values: &[f32], bytes: &mut [u8]) -> Clipping {
    let [low, step] = quantisation.levels();
    let scale = step.recip();
    // The casts below cut the fraction off and saturate, so adding a half rounds.
    let levels = values.iter().map(|&value| (f64::from(value) - low) * scale + 0.5);
    if quantisation.bits == 8 {
        bytes.iter_mut().zip(levels.clone()).for_each(|(integer, level)| *integer = level as u8);
    } else {
        let integers: &mut [u16] = bytemuck::cast_slice_mut(bytes);
        integers.iter_mut().zip(levels.clone()).for_each(|(integer, level)| *integer = level as u16);
    }
    let end = quantisation.greatest_integer() + 1.0;
    let count = levels.map(|level| u64::from(((level < 0.0) | (level >= end)) & level.is_finite())).sum();
    Clipping { count, seen: Extremes::of(values) }
}
