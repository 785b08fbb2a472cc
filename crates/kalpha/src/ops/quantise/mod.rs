//! Rounds values to unsigned integers that run evenly through a range, and finds their extremes on the way.
//!
//! The integer of a value v is ⌊(v - low) scale + ½⌋, within the integers' own range. NaN becomes 0. The arithmetic is in
//! double precision where the device has that, so that devices agree.

mod cpu;

use crate::device::{Backend, Gpu, arguments, defines};
use crate::{Array, Result};

const THREADS: usize = 256;
const MOST_GROUPS: usize = 2048;

#[derive(Clone, Copy)]
pub(crate) struct Levels {
    /// The size of an integer: 1 or 2.
    pub integer_bytes: usize,
    /// The value of the integer 0.
    pub low: f64,
    /// The integers in one unit of the values.
    pub scale: f64,
}

impl Levels {
    /// One more than the greatest integer.
    #[inline(always)]
    fn end(self) -> f64 {
        f64::from(1 << (8 * self.integer_bytes))
    }
}

/// What was seen of some values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Summary {
    /// The finite values that lay beyond the integers.
    pub clipped: u64,
    pub not_finite: u64,
    /// The least finite value. Without any, it is above `most`.
    pub least: f32,
    pub most: f32,
}

impl Default for Summary {
    fn default() -> Self {
        Self { clipped: 0, not_finite: 0, least: f32::MAX, most: f32::MIN }
    }
}

impl Summary {
    fn joined(self, other: Self) -> Self {
        Self {
            clipped: self.clipped + other.clipped,
            not_finite: self.not_finite + other.not_finite,
            least: self.least.min(other.least),
            most: self.most.max(other.most),
        }
    }
}

/// Looks at the first `count` values, and waits for the device.
pub(crate) fn summarise(values: &Array<f32>, count: usize) -> Result<Summary> {
    match values.device().backend() {
        Backend::Cpu(threads) => Ok(cpu::summarise(threads, &values.host()?[..count])),
        Backend::Gpu(gpu) => {
            let no_integers = Levels { integer_bytes: 0, low: 0.0, scale: 0.0 };
            launch(gpu, values, count, no_integers, values)
        }
    }
}

/// Stores the integers of the first `count` values in the first bytes of `words`, and waits for the device.
pub(crate) fn quantise(
    values: &Array<f32>,
    count: usize,
    levels: Levels,
    words: &mut Array<f32>,
) -> Result<Summary> {
    assert!(count <= values.count() && count * levels.integer_bytes <= 4 * words.count());
    match values.device().backend() {
        Backend::Cpu(threads) => {
            let bytes = bytemuck::cast_slice_mut(words.host_mut()?);
            Ok(cpu::quantise(threads, &values.host()?[..count], levels, bytes))
        }
        Backend::Gpu(gpu) => launch(gpu, values, count, levels, words),
    }
}

fn launch(
    gpu: &Gpu,
    values: &Array<f32>,
    count: usize,
    levels: Levels,
    words: &Array<f32>,
) -> Result<Summary> {
    let has_doubles = gpu.properties().double_support;
    let real = gpu.real(has_doubles)?;
    let source = || defines!(real = real, THREADS = THREADS) + include_str!("kernel.cl");
    let kernel = gpu.kernel("quantise", real, source)?;
    let groups = count.div_ceil(THREADS).clamp(1, MOST_GROUPS);
    let [low, scale, end] =
        [levels.low, levels.scale, levels.end()].map(|value| Gpu::real_argument(has_doubles, value));
    let mut summaries = vec![[0u32; 4]; groups];
    gpu.with_scratch(|scratch| {
        let integer_bytes = levels.integer_bytes as u32;
        let all = arguments![
            values.buffer()?,
            words.buffer()?,
            scratch,
            count as u64,
            integer_bytes,
            low,
            scale,
            end
        ];
        gpu.launch(&kernel, groups, THREADS, &all)?;
        Ok(gpu.stream.download(scratch, bytemuck::cast_slice_mut(&mut summaries))?)
    })?;
    let of_group = |[clipped, not_finite, least, most]: [u32; 4]| Summary {
        clipped: clipped.into(),
        not_finite: not_finite.into(),
        least: f32::from_bits(least),
        most: f32::from_bits(most),
    };
    Ok(summaries.into_iter().map(of_group).fold(Summary::default(), Summary::joined))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{devices, noise};

    #[test]
    fn every_device_rounds_to_the_nearest_level_and_counts_what_it_clips() {
        let mut values = noise(70_001, 5);
        values[..4].copy_from_slice(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -3.0]);
        values.extend([7.0, 99.0]);
        let count = values.len() - 1;
        for device in devices() {
            let array = Array::from_slice(&device, &[values.len()], &values).unwrap();
            for (integer_bytes, greatest) in [(1, 255.0), (2, 65535.0)] {
                let levels = Levels { integer_bytes, low: -0.75, scale: greatest / 1.5 };
                let mut words = Array::zeros(&device, &[count]).unwrap();
                let summary = quantise(&array, count, levels, &mut words).unwrap();
                let words = words.to_vec().unwrap();
                let integers = bytemuck::cast_slice::<_, u8>(&words).chunks(integer_bytes);
                let mut clipped = 0;
                for (value, bytes) in values[..count].iter().zip(integers) {
                    let nearest = ((f64::from(*value) + 0.75) * levels.scale).round();
                    let integer = bytes.iter().rev().fold(0, |high, &byte| 256 * high + u32::from(byte));
                    assert_eq!(integer, nearest.clamp(0.0, greatest) as u32, "{device:?}: {value}");
                    clipped += u64::from(value.is_finite() && !(0.0..=greatest).contains(&nearest));
                }
                assert_eq!(summary, Summary { clipped, not_finite: 3, least: -3.0, most: 7.0 }, "{device:?}");
                assert_eq!(summarise(&array, count).unwrap(), Summary { clipped: 0, ..summary });
            }
        }
    }
}
