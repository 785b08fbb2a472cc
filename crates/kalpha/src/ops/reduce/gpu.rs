use super::{NO_EXTREMES, join_extremes};
use crate::device::{Gpu, arguments, defines};
use crate::{Array, Real, Result};

const THREADS: usize = 256;
/// Enough to fill a large GPU. The host joins their results.
const MOST_GROUPS: usize = 1024;

/// Runs a kernel that leaves a pair of numbers for each group, and folds those.
fn run<T: Real, R>(
    gpu: &Gpu,
    name: &'static str,
    [values, other]: [&Array<T>; 2],
    [scale, other_scale]: [f64; 2],
    (start, fold): (R, impl Fn(R, [f64; 2]) -> R),
) -> Result<R> {
    let real = gpu.real(T::NEEDS_DOUBLE)?;
    let code = || defines!(VALUE = T::PART, real = real, THREADS = THREADS) + include_str!("kernel.cl");
    let kernel = gpu.kernel(name, T::PART, code)?;
    let groups = values.count().div_ceil(8 * THREADS).min(MOST_GROUPS);
    let [scale, other_scale] = [scale, other_scale].map(|scale| Gpu::real_argument(T::NEEDS_DOUBLE, scale));
    gpu.with_scratch(|results| {
        let all =
            arguments![values.buffer()?, other.buffer()?, results, values.count() as u64, scale, other_scale];
        gpu.launch(&kernel, groups, THREADS, &all)?;
        let mut wide = [[0f64; 2]; MOST_GROUPS];
        let mut narrow = [[0f32; 2]; MOST_GROUPS];
        if T::NEEDS_DOUBLE {
            gpu.stream.download(results, bytemuck::cast_slice_mut(&mut wide[..groups]))?;
        } else {
            gpu.stream.download(results, bytemuck::cast_slice_mut(&mut narrow[..groups]))?;
            wide = narrow.map(|pair| pair.map(f64::from));
        }
        Ok(wide.into_iter().take(groups).fold(start, fold))
    })
}

pub(super) fn sum<T: Real>(
    gpu: &Gpu,
    values: &Array<T>,
    other: Option<&Array<T>>,
    scales: [f64; 2],
) -> Result<f64> {
    // Beside an infinite sum, the rounding error is NaN.
    let add = |total: f64, [sum, error]: [f64; 2]| total + if sum.is_finite() { sum + error } else { sum };
    let name = if other.is_some() { "sum_products" } else { "sum_values" };
    run(gpu, name, [values, other.unwrap_or(values)], scales, (0.0, add))
}

pub(super) fn extremes<T: Real>(gpu: &Gpu, values: &Array<T>) -> Result<[f64; 2]> {
    run(gpu, "find_extremes", [values, values], [1.0; 2], (NO_EXTREMES, join_extremes))
}
