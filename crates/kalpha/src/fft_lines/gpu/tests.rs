use num_complex::Complex64;

use super::*;
use crate::testing::{gpus, noise};

const TEMPLATE: &str = "FFT_KERNEL void transform(FFT_PARAMETERS, __global cplx* data) {
    FFT_BEGIN
    __global cplx* own = data + (ulong)line * FFT_LENGTH;
#define LOAD(i) own[i]
#define BETWEEN(i, value) (value * (real)(i % 7))
#define STORE(i, value) own[i] = value
    FFT_RUN
}";

fn expected(transform: Transform, values: &[f64]) -> Vec<f64> {
    let mut values: Vec<Complex64> = bytemuck::cast_slice(values).to_vec();
    if transform.course != Course::Inverse {
        kalpha_fft::forward(transform.length).process(&mut values);
    }
    if transform.course == Course::RoundTrip {
        values.iter_mut().enumerate().for_each(|(i, value)| *value *= (i % transform.length % 7) as f64);
    }
    if transform.course != Course::Forward {
        kalpha_fft::inverse(transform.length).process(&mut values);
    }
    bytemuck::cast_slice(&values).to_vec()
}

/// Runs three lines, which fills no group evenly, and gives the number of stages.
fn check(gpu: &Gpu, limits: Limits, transform: Transform) -> usize {
    let single = noise(3 * 2 * transform.length, 1);
    let mut values: Vec<f64> = single.iter().map(|&value| f64::from(value)).collect();
    let expected = expected(transform, &values);
    let data = if transform.double { gpu.table(&values) } else { gpu.table(&single) }.unwrap();
    let mut fft = LineFft::within(gpu, limits, transform, TEMPLATE).unwrap();
    fft.chunk_lines = fft.chunk_lines.min(2);
    fft.run(gpu, 3, &arguments![&data]).unwrap();
    if transform.double {
        gpu.stream.download(&data, bytemuck::cast_slice_mut(&mut values)).unwrap();
    } else {
        let mut single = single;
        gpu.stream.download(&data, bytemuck::cast_slice_mut(&mut single)).unwrap();
        values = single.into_iter().map(f64::from).collect();
    }
    let error = crate::testing::distance(&values, &expected);
    assert!(error < if transform.double { 2e-15 } else { 5e-7 }, "{transform:?}: {error}");
    fft.stages.len()
}

#[test]
fn lines_that_fit_a_group_match_a_reference() {
    use Course::*;
    for device in gpus() {
        let gpu = device.gpu().unwrap();
        for (length, course, double, abreast) in [
            (1, Forward, false, 1),
            (31, Inverse, false, 1),
            (18 * 20, RoundTrip, false, 4),
            (7 * 11 * 13, Forward, true, 1),
            (3072, Inverse, false, 2),
            (8192, Forward, false, 1),
        ] {
            let limits = Limits::of(gpu.properties());
            check(gpu, limits, Transform { length, course, double, abreast });
        }
    }
}

#[test]
fn longer_lines_take_several_stages() {
    for device in gpus() {
        let gpu = device.gpu().unwrap();
        let limits = Limits::of(gpu.properties());
        assert_eq!(check(gpu, limits, Transform::single(17_280, Course::RoundTrip)), 3);
        let tiny = Limits { threads: 32, local_bytes: 2048 };
        assert_eq!(check(gpu, tiny, Transform::single(5 * 4096, Course::Inverse)), 3);
    }
}

#[test]
fn every_fast_length_can_be_planned_on_the_smallest_devices() {
    let mut length = 16;
    while length < 1 << 20 {
        for limits in
            [Limits { threads: 256, local_bytes: 32_000 }, Limits { threads: 1024, local_bytes: 49_000 }]
        {
            let transform = Transform { abreast: 2, ..Transform::single(length, Course::Forward) };
            let stages = shape::stages(&transform, limits).unwrap_or_else(|| panic!("length {length}"));
            assert_eq!(
                stages.iter().map(|stage| stage.group.radices.iter().product::<usize>()).product::<usize>(),
                length
            );
            assert!(stages.len() == 1 || transform.footprint().device > 0.0);
        }
        length = crate::fft_lines::fast_length(length + 1);
    }
}
