//! Direct methods in parallel beam, against sums in f64, and discs whose projections are known.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::*;
use crate::testing::{devices, distance, noise};

fn each_method(mut check: impl FnMut(&Device, Algorithm, String)) {
    for device in devices() {
        for method in [Method::Fourier, Method::Fbp] {
            check(&device, Algorithm::default().method(method), format!("{method} on {device:?}"));
        }
    }
}

/// Some voxels of every slice, by the definition of the method, for evenly spaced views and the ramp.
fn exact(
    beam: &Geometry,
    (method, padding): (Method, Padding),
    projections: &[f32],
    voxels: &[usize],
) -> Vec<f64> {
    let [_, rows, columns] = beam.projections_shape();
    let size = beam.shape()[0];
    let center = beam.axis_column();
    let length = crate::fft_lines::fast_length((2 * columns.max(size)).max(128));
    let ramp = |n: usize| if n == 0 { 0.25 } else { -((n % 2) as f64) / (PI * n as f64).powi(2) };
    let forward = kalpha_fft::forward(length);
    let inverse = kalpha_fft::inverse(length);
    let mut kernel: Vec<Complex64> = (0..length).map(|n| ramp(n.min(length - n)).into()).collect();
    forward.process(&mut kernel);
    let mut sums = vec![0.0; rows * voxels.len()];
    for (line, values) in projections.chunks(columns).enumerate() {
        let padded = |n: usize| match padding {
            _ if n < columns => values[n],
            Padding::Zero => 0.0,
            Padding::Edge => values[if n - columns < (length - columns) / 2 { columns - 1 } else { 0 }],
        };
        let mut spectrum: Vec<Complex64> = (0..length).map(|n| f64::from(padded(n)).into()).collect();
        forward.process(&mut spectrum);
        spectrum.iter_mut().zip(&kernel).for_each(|(value, kernel)| *value *= kernel / length as f64);
        let mut filtered = spectrum.clone();
        inverse.process(&mut filtered);
        let (sin, cos) = beam.angles()[line / rows].sin_cos();
        for (sum, voxel) in sums[line % rows * voxels.len()..].iter_mut().zip(voxels) {
            let middle = (size - 1) as f64 / 2.0;
            let column =
                center + ((voxel % size) as f64 - middle) * cos + (middle - (voxel / size) as f64) * sin;
            let wave = |k: usize| {
                let frequency = k as f64 / length as f64;
                (spectrum[k]
                    * Complex64::from_polar(
                        crate::fft_lines::sinc(frequency).powi(2),
                        TAU * frequency * column,
                    ))
                .re
            };
            let bin = |offset: f64| filtered[(column.floor() + offset).rem_euclid(length as f64) as usize].re;
            let value = match method {
                Method::Fourier => wave(0) + 2.0 * (1..length / 2).map(wave).sum::<f64>(),
                _ => bin(0.0) + (bin(1.0) - bin(0.0)) * (column - column.floor()),
            };
            *sum += value * PI / beam.angles().len() as f64;
        }
    }
    sums
}

fn check_against_exact_sums(beam: &Geometry, padding: Padding) {
    let area = beam.shape()[0].pow(2);
    let projections = noise(beam.projections_shape().iter().product(), 7);
    let corners = [0, beam.shape()[0] - 1, area - beam.shape()[0], area - 1];
    let voxels: Vec<_> = (0..40).map(|n| n * 7919 % area).chain(corners).collect();
    // The window's aliasing is 7.4e-4 along each axis at the corners, which are among the voxels.
    for (method, bound) in [(Method::Fourier, 1e-3), (Method::Fbp, 3e-5 + 3e-8 * beam.columns as f64)] {
        let algorithm = Algorithm::default().method(method).padding(padding);
        let expected = exact(beam, (method, padding), &projections, &voxels);
        let mut first = None;
        for device in devices() {
            let volume = reconstruct(&device, beam, &algorithm, &projections);
            let picked: Vec<_> =
                volume.chunks(area).flat_map(|slice| voxels.iter().map(|&at| slice[at])).collect();
            let error = distance(&picked, &expected);
            assert!(error < bound, "{method} on {device:?}, {:?}: {error}", beam.projections_shape());
            let difference = distance(&volume, first.get_or_insert_with(|| volume.clone()));
            assert!(
                difference < 1e-3,
                "{method} on {device:?}, {:?}: {difference}",
                beam.projections_shape()
            );
        }
    }
}

#[test]
fn noise_matches_exact_sums_for_any_size_and_centre() {
    for (views, columns, size, center, padding) in [
        (1, 1, 1, 0.0, Padding::Zero),
        (7, 2, 5, 0.3, Padding::Edge),
        (300, 21, 21, 10.0, Padding::Zero),
        (45, 64, 64, -0.5, Padding::Edge),
        (45, 64, 17, 63.5, Padding::Edge),
        (33, 40, 63, 25.7, Padding::Zero),
        (1100, 30, 35, 14.2, Padding::Edge),
    ] {
        let beam = Geometry::parallel(&half_turn(views), [3, columns]).size(size).center(center);
        check_against_exact_sums(&beam, padding);
    }
}

#[test]
fn noise_matches_exact_sums_in_full_and_partial_batches() {
    for rows in [7, 20, 67] {
        check_against_exact_sums(&Geometry::parallel(&half_turn(20), [rows, 50]).center(23.4), Padding::Edge);
    }
}

#[test]
fn rows_longer_than_local_memory_match_exact_sums() {
    check_against_exact_sums(
        &Geometry::parallel(&half_turn(5), [2, 8193]).size(40).center(4001.5),
        Padding::Edge,
    );
}

/// A disc that is off the axis, and differs in each row.
struct Disc {
    x: f64,
    y: f64,
    radius: f64,
    value: f64,
}

impl Disc {
    fn in_row(row: usize, width: usize) -> Self {
        let row = row as f64;
        let width = width as f64;
        Self {
            x: (0.171 - 0.13 * row) * width,
            y: -0.113 * width,
            radius: 0.15 * width,
            value: 0.01 * (1.0 + row),
        }
    }

    /// The line integral, averaged over a pixel.
    fn project(&self, angle: f64, from_axis: f64) -> f32 {
        let area_below = |offset: f64| {
            let u = ((from_axis + offset - self.x * angle.cos() - self.y * angle.sin()) / self.radius)
                .clamp(-1.0, 1.0);
            self.radius.powi(2) * (u * (1.0 - u * u).sqrt() + u.asin())
        };
        (self.value * (area_below(0.5) - area_below(-0.5))) as f32
    }

    fn check(&self, slice: &[f32], what: &str) {
        let size = slice.len().isqrt();
        let middle = (size - 1) as f64 / 2.0;
        let within = |radius: f64| {
            let place =
                |at: usize| ((at % size) as f64 - middle - self.x, middle - (at / size) as f64 - self.y);
            (0..slice.len())
                .map(move |at| (place(at), f64::from(slice[at])))
                .filter(move |((x, y), _)| x.hypot(*y) < radius)
        };
        let mean = within(self.radius - 3.0).map(|(_, value)| value).sum::<f64>()
            / within(self.radius - 3.0).count() as f64;
        assert!((mean / self.value - 1.0).abs() < 0.003, "{what}: the value is {mean}, not {}", self.value);
        let [mass, x, y] = within(self.radius + 4.0)
            .fold([0.0; 3], |[mass, sx, sy], ((x, y), value)| [mass + value, sx + x * value, sy + y * value]);
        assert!((x / mass).hypot(y / mass) < 0.03, "{what}: off by {}, {}", x / mass, y / mass);
    }
}

fn project_discs(beam: &Geometry) -> Vec<f32> {
    let line = |angle: f64, row: usize| {
        (0..beam.columns).map(move |column| {
            Disc::in_row(row, beam.columns).project(angle, column as f64 - beam.axis_column())
        })
    };
    beam.angles().iter().flat_map(|&angle| (0..beam.rows).flat_map(move |row| line(angle, row))).collect()
}

fn check_discs(beam: &Geometry, filter: Filter) {
    let projections = project_discs(beam);
    each_method(|device, algorithm, what| {
        let volume = reconstruct(device, beam, &algorithm.filter(filter), &projections);
        for (row, slice) in volume.chunks(beam.shape()[0].pow(2)).enumerate() {
            Disc::in_row(row, beam.columns).check(slice, &format!("{what}, {:?}", beam.projections_shape()));
        }
    });
}

#[test]
fn discs_have_their_value_and_place_at_odd_prime_and_power_of_two_widths() {
    for (columns, rows, center) in [(125, 1, 62.0), (127, 2, 70.3), (128, 3, 55.75), (64, 2, 31.5)] {
        check_discs(&Geometry::parallel(&half_turn(200), [rows, columns]).center(center), Filter::Ramp);
    }
}

#[test]
fn every_filter_keeps_the_value_and_the_place() {
    for &filter in Filter::ALL {
        check_discs(&Geometry::parallel(&half_turn(200), [1, 128]), filter);
    }
}

#[test]
fn uneven_repeated_shuffled_and_full_turn_angles_are_right() {
    let uneven = half_turn(300).into_iter().map(|angle| angle + 0.4 * (2.0 * angle).sin()).collect();
    let repeated = [half_turn(200), half_turn(200)[..70].to_vec(), vec![PI; 30]].concat();
    let golden = (0..300).map(|view| f64::from(view) * PI * (3.0 - 5f64.sqrt())).collect();
    let backwards_full_turn = (0..=400).map(|view| 1.0 - f64::from(view) * TAU / 400.0).collect();
    let three_quarters = (0..333).map(|view| f64::from(view) * 1.5 * PI / 333.0).collect();
    for angles in [uneven, repeated, golden, backwards_full_turn, three_quarters] as [Vec<f64>; 5] {
        let beam = Geometry::parallel(&angles, [1, 128]).center(61.2);
        assert_eq!(beam.warnings(false), [""; 0]);
        check_discs(&beam, Filter::Ramp);
    }
}

#[test]
fn an_empty_slice_beside_a_full_one_stays_empty() {
    let beam = Geometry::parallel(&half_turn(90), [4, 64]).center(30.3);
    let mut projections = noise(90 * 4 * 64, 2);
    projections.chunks_mut(4 * 64).for_each(|frame| frame[64..3 * 64].fill(0.0));
    each_method(|device, algorithm, what| {
        let volume = reconstruct(device, &beam, &algorithm, &projections);
        let peaks: Vec<_> = volume
            .chunks(64 * 64)
            .map(|slice| slice.iter().fold(0f32, |peak, v| peak.max(v.abs())))
            .collect();
        assert!(peaks[1] < 1e-4 * peaks[0] && peaks[2] < 1e-4 * peaks[3], "{what}: {peaks:?}");
    });
}

#[test]
fn both_methods_have_the_same_noise() {
    let beam = Geometry::parallel(&half_turn(200), [2, 128]).center(63.2);
    let [fourier, direct] = [Method::Fourier, Method::Fbp].map(|method| {
        let algorithm = Algorithm::default().method(method).padding(Padding::Zero);
        let volume = reconstruct(&devices()[0], &beam, &algorithm, &noise(200 * 2 * 128, 5));
        volume.iter().map(|value| value * value).sum::<f32>().sqrt()
    });
    // Linear interpolation also aliases, which adds a little noise.
    assert!((0.9..1.0).contains(&(fourier / direct)), "{}", fourier / direct);
}

#[test]
fn nonsense_is_refused_by_name() {
    let device = &devices()[0];
    let good = Geometry::parallel(&half_turn(9), [2, 20]);
    for (beam, expected) in [
        (good.clone().center(20.0), "off the detector"),
        (good.clone().center(f64::NAN), "off the detector"),
        (good.clone().size(0), "--size"),
        (good.clone().size(usize::MAX), "--size"),
        (Geometry::parallel(&[], [2, 20]), "at least one view"),
        (Geometry::parallel(&[0.0, f64::NAN], [2, 20]), "view 1 is NaN"),
        (Geometry::parallel(&[0.0; 9], [2, 20]), "same direction"),
    ] {
        let error = ReconPlan::new(device, &beam, &Algorithm::default()).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let mut plan = ReconPlan::new(device, &good, &Algorithm::default()).unwrap();
    let mut volume = Array::zeros(device, &[2, 20, 20]).unwrap();
    let mut run =
        |device, shape| plan.run(&Array::zeros(device, shape).unwrap(), &mut volume).unwrap_err().to_string();
    assert!(run(device, &[2, 9, 20]).contains("needs [9, 2, 20]"));
    assert!(run(&devices()[0], &[9, 2, 20]).contains("another Device"));
}

#[test]
fn a_missing_wedge_and_an_offset_axis_are_warned_of() {
    let wedge = Geometry::parallel(&half_turn(180)[..120], [1, 100]);
    assert!(wedge.warnings(false)[0].contains("60.0 of 180 degrees"));
    let full_turn: Vec<_> = half_turn(100).iter().map(|angle| 2.0 * angle).collect();
    let warnings = |views: usize, center| {
        Geometry::parallel(&full_turn[..views], [1, 100]).center(center).warnings(false).concat()
    };
    assert!(
        warnings(90, 9.5).contains("no line over 10 pixels")
            && warnings(100, 2.0).contains("only 5.0 columns")
    );
    assert_eq!(warnings(100, 9.5), "");
}
