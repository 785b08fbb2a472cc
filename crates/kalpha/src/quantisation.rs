//! Storing values as integers that run evenly through a range.

use kalpha_io::Dtype;
use serde::{Deserialize, Serialize};

use crate::ops::quantise::{Levels, Summary};

/// The least and the greatest of the finite values so far.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Extremes([f32; 2]);

impl Default for Extremes {
    fn default() -> Self {
        Self([f32::MAX, f32::MIN])
    }
}

impl Extremes {
    pub fn of(least_and_most: [f32; 2]) -> Self {
        Self(least_and_most)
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
pub(crate) struct Quantisation {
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

    /// How a device rounds values to these integers.
    pub fn rounding(self) -> Levels {
        let [low, step] = self.levels();
        Levels { integer_bytes: self.dtype().size(), low, scale: step.recip() }
    }

    /// The value of the integer 0, and the value that each further 1 adds.
    pub fn levels(self) -> [f64; 2] {
        let [low, high] = self.range;
        [low, (high - low) / self.greatest_integer()]
    }
}

/// How many voxels were outside the range of the integers, and the extremes of all voxels.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Clipping {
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

impl From<Summary> for Clipping {
    fn from(summary: Summary) -> Self {
        Self { count: summary.clipped, seen: Extremes([summary.least, summary.most]) }
    }
}
