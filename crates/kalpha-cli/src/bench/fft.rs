//! Forward complex transforms, out of place, on arrays in the device's memory, with the plan made.

use std::f64::consts::TAU;

use kalpha::fft::{FftOptions, FftPlan};
use kalpha::{Array, Complex, DeviceKind, Float, Layout};
use serde_json::{Value, json};

use super::inputs::{PERIOD, periodic, random_values};
use super::{Measurement, Setup};
use crate::failure::{Failure, Result};

/// A batch of transforms over all axes but the first.
struct Case {
    shape: &'static [usize],
    /// cuFFT's milliseconds on an H100 80GB HBM3, in single and double precision, as recorded.
    /// `bench/fft_peers.py` measures it afresh.
    cufft_on_h100: [f64; 2],
}

const GPU_CASES: [Case; 6] = [
    Case { shape: &[32768, 4096], cufft_on_h100: [0.723, 1.436] },
    Case { shape: &[49152, 2560], cufft_on_h100: [0.682, 1.343] },
    Case { shape: &[49152, 2448], cufft_on_h100: [0.651, 1.285] },
    Case { shape: &[65536, 2039], cufft_on_h100: [1.977, 5.391] },
    Case { shape: &[32, 2048, 2048], cufft_on_h100: [1.654, 3.218] },
    Case { shape: &[1, 512, 512, 512], cufft_on_h100: [2.435, 4.442] },
];
const CPU_SHAPE: &[usize] = &[8, 2048, 2048];

pub(super) fn run(setup: &Setup) -> Result<Vec<Value>> {
    let properties = setup.device.properties();
    setup.console.print(format_args!("\n{:32}{:>12}{:>9}{:>9}", "fft", "median ms", "GB/s", "error"));
    if properties.kind != DeviceKind::Gpu {
        return Ok(vec![measure::<f32>(setup, CPU_SHAPE, |value| value as f32, None)?]);
    }
    // Another card's time would be no comparison.
    let peer = |case: &Case, double: usize| {
        (properties.name == "NVIDIA H100 80GB HBM3").then_some(case.cufft_on_h100[double])
    };
    let single =
        GPU_CASES.iter().map(|case| measure::<f32>(setup, case.shape, |value| value as f32, peer(case, 0)));
    let double = GPU_CASES
        .iter()
        .filter(|_| properties.double_support)
        .map(|case| measure::<f64>(setup, case.shape, |value| value, peer(case, 1)));
    let results = single.chain(double).collect::<Result<Vec<_>>>()?;
    let logarithms: Option<f64> =
        results.iter().map(|result| result["speed_against_recorded_cufft"].as_f64().map(f64::ln)).sum();
    if let Some(sum) = logarithms {
        setup.console.print(format_args!(
            "geometric mean: {:.2} times cuFFT's recorded speed",
            (sum / results.len() as f64).exp()
        ));
    }
    Ok(results)
}

fn measure<T: Float + Into<f64>>(
    setup: &Setup,
    shape: &[usize],
    narrow: fn(f64) -> T,
    peer_ms: Option<f64>,
) -> Result<Value> {
    let device = &setup.device;
    let count = shape.iter().product::<usize>();
    let parts: Vec<_> = random_values().take(2 * PERIOD).map(narrow).collect();
    let period: Vec<_> = parts.chunks(2).map(|pair| Complex::new(pair[0], pair[1])).collect();
    let input = periodic(device, shape, &period)?;
    let mut output = Array::zeros(device, shape)?;
    let axes: Vec<_> = (1..shape.len()).collect();
    let mut plan = FftPlan::<T>::new(device, shape, &FftOptions::default().axes(&axes))?;
    plan.forward(&input, &mut output)?;
    let error = check_last_transform(&period, &output)?;

    let run = || Ok(plan.forward(&input, &mut output).and_then(|()| device.synchronize())?);
    let measurement = Measurement { seconds: setup.time(|| Ok(()), run)?, error };
    let ms = 1e3 * measurement.median();
    let bytes = 2 * size_of::<T>();
    let name = format!(
        "complex{} {}",
        8 * bytes,
        shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
    );
    let beside = peer_ms.map_or(String::new(), |peer| format!("   cuFFT, recorded: {peer:.3} ms"));
    // Each axis reads and writes the array once.
    let rate = (2 * axes.len() * count * bytes) as f64 / ms / 1e6;
    setup.console.print(format_args!("{name:32}{ms:>12.3}{rate:>9.0}{error:>9.1e}{beside}"));
    let mut result = measurement.to_json("fft", shape);
    result["dtype"] = format!("complex{}", 8 * bytes).into();
    result["speed_against_recorded_cufft"] = json!(peer_ms.map(|peer| peer / ms));
    Ok(result)
}

/// Compares a few values with direct sums, relative to the size that the spectrum's values have on average.
fn check_last_transform<T: Float + Into<f64>>(
    period: &[Complex<T>],
    output: &Array<Complex<T>>,
) -> Result<f64> {
    let widen = |value: Complex<T>| Complex::<f64>::new(value.re.into(), value.im.into());
    let shape = &output.shape()[1..];
    let count: usize = shape.iter().product();
    let first = (output.shape()[0] - 1) * count;
    let mut squares = 0.0;
    let places = [count / 3, count / 7 * 5 + 1];
    for place in places {
        let turns = |(axis, &length): (usize, &usize)| {
            let k = place / shape[axis + 1..].iter().product::<usize>() % length;
            (0..length)
                .map(|j| Complex::cis(-TAU * (j * k % length) as f64 / length as f64))
                .collect::<Vec<_>>()
        };
        let turns: Vec<_> = shape.iter().enumerate().map(turns).collect();
        let mut inputs = period.iter().cycle().skip(first % PERIOD).map(|&value| widen(value));
        let mut got = [period[0]];
        output.download_part(
            &Layout::strided(first + place, &[1], &[1])?,
            &mut got,
            &Layout::contiguous(&[1]),
        )?;
        squares += (widen(got[0]) - direct_sum(&turns, &mut inputs)).norm_sqr();
    }
    let error = (squares / (places.len() * count) as f64 * 1.5).sqrt();
    // The direct sums round too.
    if error < if size_of::<T>() == 4 { 2e-6 } else { 2e-14 } {
        return Ok(error);
    }
    Err(Failure::new(format!(
        "the transform of {shape:?} is off by {error:.1e}. Try another --device, and report this"
    )))
}

fn direct_sum(turns: &[Vec<Complex<f64>>], inputs: &mut impl Iterator<Item = Complex<f64>>) -> Complex<f64> {
    match turns {
        [] => Complex::ZERO,
        [last] => last.iter().zip(inputs).map(|(turn, value)| turn * value).sum(),
        [first, rest @ ..] => first.iter().map(|turn| turn * direct_sum(rest, inputs)).sum(),
    }
}
