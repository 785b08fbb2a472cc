//! Transforms against direct sums in f64, which share no code with them.

use std::f64::consts::TAU;
use std::sync::atomic::{AtomicUsize, Ordering};

use num_complex::{Complex, Complex64};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::testing::{devices, distance, gpus, noise};
use crate::{Array, Device, DeviceId, Float};

fn cpu() -> Device {
    Device::open(DeviceId::Cpu).unwrap()
}

fn cpu_and_gpus() -> Vec<Device> {
    [vec![cpu()], gpus()].concat()
}

fn bound<T: Float>() -> f64 {
    if T::NEEDS_DOUBLE { 5e-15 } else { 2e-6 }
}

fn complex_noise(count: usize) -> Vec<Complex64> {
    noise(2 * count, count as u64)
        .chunks(2)
        .map(|parts| Complex64::new(parts[0].into(), parts[1].into()))
        .collect()
}

fn upload<T: Float>(device: &Device, shape: &[usize], values: &[Complex64]) -> Array<Complex<T>> {
    let values: Vec<_> =
        values.iter().map(|value| Complex::new(T::narrow(value.re), T::narrow(value.im))).collect();
    Array::from_slice(device, shape, &values).unwrap()
}

fn download<T: Float>(array: &Array<Complex<T>>) -> Vec<Complex64> {
    array.to_vec().unwrap().iter().map(|value| Complex64::new(value.re.widen(), value.im.widen())).collect()
}

fn assert_close<T: Float>(values: &[Complex64], expected: &[Complex64], what: impl std::fmt::Debug) -> f64 {
    let error = distance::<f64, f64>(bytemuck::cast_slice(values), bytemuck::cast_slice(expected));
    assert!(error < bound::<T>(), "{what:?} in {}: {error:e}", T::PART);
    error
}

/// Some bins of the forward transform of a line, with compensated sums.
fn direct(line: &[Complex64], bins: &[usize]) -> Vec<Complex64> {
    let length = line.len();
    // Angles within half a turn of zero round least.
    let turn = |step: usize| {
        Complex64::cis(
            -TAU * (step as f64 - if 2 * step > length { length as f64 } else { 0.0 }) / length as f64,
        )
    };
    let turns: Vec<_> = (0..length).map(turn).collect();
    let bin = |&k: &usize| {
        let mut sum = Complex64::ZERO;
        let mut lost = Complex64::ZERO;
        let mut step = 0;
        for value in line {
            let term = value * turns[step] - lost;
            (sum, lost) = (sum + term, (sum + term - sum) - term);
            step = if step + k < length { step + k } else { step + k - length };
        }
        sum
    };
    bins.iter().map(bin).collect()
}

fn direct_over(values: &[Complex64], shape: &[usize], axes: &[usize]) -> Vec<Complex64> {
    let mut values = values.to_vec();
    for &axis in axes {
        let length = shape[axis];
        let inner = shape[axis + 1..].iter().product::<usize>();
        for block in values.chunks_mut(length * inner) {
            for first in 0..inner {
                let line: Vec<_> = block[first..].iter().step_by(inner).copied().collect();
                let spectrum = direct(&line, &(0..length).collect::<Vec<_>>());
                block[first..].iter_mut().step_by(inner).zip(spectrum).for_each(|(to, from)| *to = from);
            }
        }
    }
    values
}

/// Checks a sample of bins directly, and all of them by the way back. Gives the larger error.
fn check_length<T: Float>(device: &Device, length: usize, lines: usize) -> f64 {
    let shape = [lines, length];
    let values = complex_noise(lines * length);
    let mut plan = FftPlan::<T>::new(device, &shape, &FftOptions::default().axes(&[1])).unwrap();
    let mut spectra = Array::zeros(device, &shape).unwrap();
    plan.forward(&upload(device, &shape, &values), &mut spectra).unwrap();
    let mut random = SmallRng::seed_from_u64(length as u64);
    let bins: Vec<_> =
        (0..24).map(|_| random.random_range(0..length)).chain([0, length / 2, length - 1]).collect();
    let last = (lines - 1) * length;
    let got = download(&spectra);
    let got: Vec<_> = bins.iter().map(|bin| got[last + bin]).collect();
    let forward = assert_close::<T>(&got, &direct(&values[last..], &bins), (device, length));
    plan.inverse_in_place(&mut spectra).unwrap();
    forward.max(assert_close::<T>(&download(&spectra), &values, (device, length, "back")))
}

fn check_every_length(device: &Device) {
    let threads = std::thread::available_parallelism().unwrap().get();
    let worse = |a: [f64; 2], b: [f64; 2]| [a[0].max(b[0]), a[1].max(b[1])];
    let next = AtomicUsize::new(1);
    let share = || {
        let lengths = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&length| length <= 4096);
        lengths
            .map(|length| [check_length::<f32>(device, length, 2), check_length::<f64>(device, length, 2)])
            .fold([0.0; 2], worse)
    };
    let [single, double] = std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(share)).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).fold([0.0; 2], worse)
    });
    println!("{device:?}: the largest errors are {single:.1e} and {double:.1e}");
}

#[test]
fn every_length_to_4096_on_the_cpu() {
    check_every_length(&cpu());
}

#[test]
#[ignore = "compiles 2000 kernels"]
fn every_length_to_4096_on_a_gpu() {
    check_every_length(&Device::auto().inspect(|device| assert_ne!(device.id(), DeviceId::Cpu)).unwrap());
}

#[test]
fn a_seeded_sample_of_lengths_on_each_gpu() {
    let mut random = SmallRng::seed_from_u64(4096);
    let lengths: Vec<usize> =
        (0..4).map(|_| random.random_range(1..=4096)).chain([2, 37, 2448, 2039]).collect();
    for device in gpus() {
        for pair in lengths.chunks(2) {
            check_length::<f32>(&device, pair[0], 3);
            check_length::<f64>(&device, pair[1], 3);
        }
    }
}

#[test]
fn lengths_beyond_local_memory() {
    for device in cpu_and_gpus() {
        check_length::<f32>(&device, 1 << 21, 1);
        check_length::<f64>(&device, 65_537, 9);
    }
}

#[test]
#[ignore = "compiles many long transforms"]
fn more_long_lengths() {
    for device in cpu_and_gpus() {
        for length in [5003, 8192, 12_288, 16_384, 31 * 29 * 23, 100_000, 3usize.pow(12), 1_000_003, 1 << 24]
        {
            check_length::<f32>(&device, length, 2);
            check_length::<f64>(&device, length, 2);
        }
    }
}

/// Complex and real, forward and inverse, out of place and in place.
fn check_axes<T: Float>(device: &Device, shape: &[usize], axes: &[usize], norm: Norm) {
    let what = (device, shape, axes, norm);
    let count = axes.iter().map(|&axis| shape[axis] as f64).product::<f64>();
    let scale = [1.0, count.sqrt(), count][Norm::ALL.iter().position(|&known| known == norm).unwrap()];
    let expected = |values: &[Complex64]| {
        direct_over(values, shape, axes).iter().map(|value| value / scale).collect::<Vec<_>>()
    };
    let options = FftOptions::default().axes(axes).norm(norm);
    let values = complex_noise(shape.iter().product());

    let mut plan = FftPlan::<T>::new(device, shape, &options).unwrap();
    let mut first = upload(device, shape, &values);
    let mut second = Array::zeros(device, shape).unwrap();
    plan.forward_in_place(&mut first).unwrap();
    plan.inverse(&first, &mut second).unwrap();
    assert_close::<T>(&download(&first), &expected(&values), what);
    assert_close::<T>(&download(&second), &values, what);

    let values: Vec<Complex64> = values.iter().map(|value| value.re.into()).collect();
    let reals: Vec<T> = values.iter().map(|value| T::narrow(value.re)).collect();
    let widened = |reals: &[T]| reals.iter().map(|value| value.widen().into()).collect::<Vec<Complex64>>();
    let halved = axes[axes.len() - 1];
    let length = shape[halved];
    let inner = shape[halved + 1..].iter().product::<usize>();
    let half: Vec<_> = expected(&values)
        .chunks(length * inner)
        .flat_map(|block| block[..(length / 2 + 1) * inner].to_vec())
        .collect();
    let mut plan = RealFftPlan::<T>::new(device, shape, &options).unwrap();
    let mut spectrum = Array::zeros(device, plan.spectrum_shape()).unwrap();
    let mut back = Array::zeros(device, shape).unwrap();
    plan.forward(&Array::from_slice(device, shape, &reals).unwrap(), &mut spectrum).unwrap();
    plan.inverse(&spectrum, &mut back).unwrap();
    assert_close::<T>(&download(&spectrum), &half, what);
    assert_close::<T>(&widened(&back.to_vec().unwrap()), &values, what);

    let pitch = 2 * (length / 2 + 1);
    if halved + 1 < shape.len() {
        return assert!(plan.forward_in_place(&mut spectrum).is_err());
    }
    let padded: Vec<T> = reals
        .chunks(length)
        .flat_map(|row| [row, &[T::narrow(f64::NAN); 2][..pitch - length]].concat())
        .collect();
    spectrum.upload(bytemuck::cast_slice(&padded)).unwrap();
    plan.forward_in_place(&mut spectrum).unwrap();
    assert_close::<T>(&download(&spectrum), &half, what);
    plan.inverse_in_place(&mut spectrum).unwrap();
    let rows: Vec<T> = bytemuck::cast_slice(&spectrum.to_vec().unwrap())
        .chunks(pitch)
        .flat_map(|row: &[T]| row[..length].to_vec())
        .collect();
    assert_close::<T>(&widened(&rows), &values, what);
}

#[test]
fn any_axes_of_any_shape_in_every_norm() {
    for device in cpu_and_gpus() {
        check_axes::<f32>(&device, &[6, 37, 10], &[0, 1, 2], Norm::Backward);
        check_axes::<f32>(&device, &[3, 10, 37], &[1, 2], Norm::Ortho);
        check_axes::<f64>(&device, &[2, 9, 3, 6, 5], &[3, 1], Norm::Forward);
        check_axes::<f64>(&device, &[1], &[0], Norm::Backward);
    }
    let mut random = SmallRng::seed_from_u64(3);
    for case in 0..200 {
        let shape: Vec<usize> = (0..random.random_range(1..=3)).map(|_| random.random_range(1..40)).collect();
        let mut axes: Vec<_> = (0..shape.len()).collect();
        rand::seq::SliceRandom::shuffle(&mut axes[..], &mut random);
        check_axes::<f64>(&cpu(), &shape, &axes[..random.random_range(1..=shape.len())], Norm::ALL[case % 3]);
    }
}

#[test]
fn a_real_inverse_ignores_imaginary_parts_that_no_real_line_has() {
    for device in cpu_and_gpus() {
        let spectrum = upload::<f32>(
            &device,
            &[6],
            &[
                Complex64::new(10.0, 1e9),
                0.0.into(),
                0.0.into(),
                0.0.into(),
                0.0.into(),
                Complex64::new(20.0, -1e9),
            ],
        );
        let mut values = Array::zeros(&device, &[10]).unwrap();
        RealFftPlan::new(&device, &[10], &FftOptions::default())
            .unwrap()
            .inverse(&spectrum, &mut values)
            .unwrap();
        assert!(distance(&values.to_vec().unwrap(), &[3.0, -1.0].repeat(5)) < 1e-6, "{device:?}");
    }
}

#[test]
fn shift_and_power_are_numpys() {
    for device in devices() {
        let values = Array::from_slice(&device, &[2, 5], &[0, 1, 2, -2, -1, 10, 11, 12, 8, 9]).unwrap();
        let [mut shifted, mut back] = [0; 2].map(|_| Array::zeros(&device, &[2, 5]).unwrap());
        shift(&values, &[1, 0], &mut shifted).unwrap();
        assert_eq!(shifted.to_vec().unwrap(), [8, 9, 10, 11, 12, -2, -1, 0, 1, 2]);
        unshift(&shifted, &[1], &mut back).unwrap();
        assert_eq!(back.to_vec().unwrap(), [10, 11, 12, 8, 9, 0, 1, 2, -2, -1]);
        let mut squares = Array::zeros(&device, &[2]).unwrap();
        power(&upload::<f64>(&device, &[2], &[Complex64::new(3.0, -4.0), Complex64::I]), &mut squares)
            .unwrap();
        assert_eq!(squares.to_vec().unwrap(), [25.0, 1.0]);
    }
}

#[test]
fn the_next_fast_length_is_the_least_smooth_one() {
    let is_smooth = |length: &usize| {
        (11..=*length).all(|factor| !length.is_multiple_of(factor) || (2..8).any(|small| factor % small == 0))
    };
    for least in 0..1500 {
        assert_eq!(next_fast_length(least), (least.max(1)..).find(is_smooth));
    }
    assert_eq!(next_fast_length(usize::MAX), None);
}

#[test]
fn plans_without_sense_are_refused() {
    let refusal = |shape: &[usize], axes: &[usize]| {
        FftPlan::<f32>::new(&cpu(), shape, &FftOptions::default().axes(axes)).unwrap_err().to_string()
    };
    assert!(refusal(&[4, 0], &[0]).contains("empty"));
    assert!(refusal(&[4, 4], &[1, 1]).contains("axis 1 is repeated"));
    assert!(refusal(&[4, 4], &[2]).contains("no axis 2"));
    assert!(refusal(&[4, 4], &[]).contains("at least one axis"));
    assert!(refusal(&[1 << 29], &[0]).contains("limit"));
    assert!(refusal(&[1 << 40, 1 << 40, 4], &[2]).contains("larger than any memory"));
    let device = cpu();
    let mut plan = FftPlan::<f32>::new(&device, &[4], &FftOptions::default()).unwrap();
    assert!(
        plan.forward_in_place(&mut Array::zeros(&device, &[5]).unwrap())
            .unwrap_err()
            .to_string()
            .contains("needs [4]")
    );
    for device in gpus() {
        assert_eq!(
            Array::<Complex<f32>>::zeros(&device, &[1 << 40]).unwrap_err().kind(),
            crate::ErrorKind::Memory
        );
    }
}
