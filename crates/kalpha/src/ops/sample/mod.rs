//! Linear interpolation at given points, in full float precision: no texture unit is involved.

mod cpu;

use crate::Array;
use crate::device::{Backend, arguments, defines};
use crate::error::{Result, error};

const THREADS: usize = 256;
/// Beyond this, a float cannot name every pixel.
const LONGEST_AXIS: usize = 1 << 24;

/// What lies outside an array.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outside {
    /// Zeros, so values fade out over the pixel beyond the edge.
    Zero,
    /// The nearest value of the array.
    Clamp,
}

impl Array<f32> {
    /// Interpolates this array of one to three axes: linearly, bilinearly or trilinearly.
    ///
    /// The last axis of `points` holds one coordinate for each axis of this array, in the same order, with
    /// pixel centres on integers. `values` has the shape of its other axes. A NaN coordinate gives NaN.
    pub fn sample(&self, points: &Self, outside: Outside, values: &mut Self) -> Result<()> {
        let shape = self.shape();
        let axes = self.shape().len();
        if !(1..=3).contains(&axes) || shape.iter().any(|length| !(1..=LONGEST_AXIS).contains(length)) {
            return Err(error!(
                Argument,
                "only 1 to 3 axes of 1 to 2^24 values can be sampled, not the shape {shape:?}"
            ));
        }
        values.check_device("values", self.device())?;
        points.check("points", self.device(), &[values.shape(), &[axes]].concat())?;
        match self.device().backend() {
            Backend::Cpu(threads) => {
                cpu::sample(threads, (self.host()?, shape), points.host()?, outside, values.host_mut()?)
            }
            Backend::Gpu(gpu) => {
                let variant = ["1", "2", "3"][axes - 1];
                let kernel = gpu.kernel("sample", variant, || {
                    defines!(AXES = variant, THREADS = THREADS) + include_str!("kernel.cl")
                })?;
                let [first, second, third] =
                    std::array::from_fn(|axis| *shape.get(axis).unwrap_or(&1) as u32);
                let count = values.count();
                let clamped = u32::from(outside == Outside::Clamp);
                let all = arguments![
                    self.buffer()?,
                    points.buffer()?,
                    values.buffer()?,
                    count as u64,
                    first,
                    second,
                    third,
                    clamped
                ];
                gpu.launch(&kernel, count.div_ceil(THREADS), THREADS, &all)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use crate::testing::{devices, distance, noise};

    fn sample(device: &Device, shape: &[usize], image: &[f32], points: &[f32], outside: Outside) -> Vec<f32> {
        let count = points.len() / shape.len();
        let points = Array::from_slice(device, &[count, shape.len()], points).unwrap();
        let mut values = Array::zeros(device, &[count]).unwrap();
        Array::from_slice(device, shape, image).unwrap().sample(&points, outside, &mut values).unwrap();
        values.to_vec().unwrap()
    }

    #[test]
    fn a_function_that_is_linear_along_each_axis_is_restored() {
        let function = |point: &[f32]| {
            point.iter().zip([0.3, -0.11, 0.07]).map(|(at, slope)| 1.0 + at * slope).product::<f32>()
        };
        for shape in [&[9][..], &[5, 7], &[4, 5, 6]] {
            let pixel = |at: usize| {
                (0..shape.len())
                    .map(move |axis| (at / shape[axis + 1..].iter().product::<usize>() % shape[axis]) as f32)
            };
            let image: Vec<_> =
                (0..shape.iter().product()).map(|at| function(&pixel(at).collect::<Vec<_>>())).collect();
            let inside = |(unit, length): (&f32, &usize)| unit.abs() * (length - 1) as f32;
            let points: Vec<_> = noise(600, 6).iter().zip(shape.iter().cycle()).map(inside).collect();
            let expected: Vec<_> = points.chunks(shape.len()).map(function).collect();
            for device in devices() {
                assert!(
                    distance(&sample(&device, shape, &image, &points, Outside::Zero), &expected) < 3e-7,
                    "{device:?}"
                );
            }
        }
    }

    #[test]
    fn borders_fade_or_clamp_and_a_nan_stays_in_its_place() {
        let image = [1.0, 2.0, f32::NAN, 4.0, 8.0, 16.0];
        let points = [
            [-0.5, 0.0],
            [1.0, 2.25],
            [1.5, -0.5],
            [-1e30, 1.0],
            [1.0, f32::INFINITY],
            [0.0, 1.0],
            [f32::NAN, 0.0],
        ];
        for device in devices() {
            for (outside, expected) in [
                (Outside::Zero, [0.5, 12.0, 1.0, 0.0, 0.0, 2.0]),
                (Outside::Clamp, [1.0, 16.0, 4.0, 2.0, 16.0, 2.0]),
            ] {
                let values = sample(&device, &[2, 3], &image, points.as_flattened(), outside);
                assert_eq!(values[..6], expected, "{device:?}");
                assert!(values[6].is_nan());
            }
        }
    }
}
