//! Solvers on samples that are wider than the slice that is wanted.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::*;
use crate::testing::devices;
use crate::{Algorithm, Array, Beam, BeamOptions, Data, Device, DeviceId, Mask, Method, Scan, ScanOptions};

const VIEWS: usize = 90;
const COLUMNS: usize = 64;
const CENTER: f64 = 31.5;
/// The attenuation per voxel of the cylinder.
const DENSITY: f64 = 0.005;

fn cpu() -> Device {
    Device::open(DeviceId::Cpu).unwrap()
}

/// A full turn about a uniform cylinder. `source` is the distance from a fan's source to the axis, in pixels there.
fn scan_of_cylinder(radius: f64, rows: usize, source: f64) -> Scan {
    scan_of(rows, |_, column| {
        let along = column - CENTER;
        DENSITY * chord(radius, along * (along / source).atan().cos())
    })
}

/// The length within a cylinder of a ray that passes its axis at the distance `miss`.
fn chord(radius: f64, miss: f64) -> f64 {
    2.0 * (radius * radius - miss * miss).max(0.0).sqrt()
}

/// A full turn whose views all have this `integral` at each row and column.
fn scan_of(rows: usize, integral: impl Fn(usize, f64) -> f64) -> Scan {
    let value = |at: usize| integral(at / COLUMNS % rows, (at % COLUMNS) as f64) as f32;
    let values: Vec<_> = (0..VIEWS * rows * COLUMNS).map(value).collect();
    let views = Array::from_slice(&cpu(), &[VIEWS, rows, COLUMNS], &values).unwrap();
    let options = ScanOptions::default().data(Data::Attenuation).angle_range(0.0, TAU, false);
    Scan::of_array(Arc::new(views), &options).unwrap()
}

fn by(method: Method) -> ReconOptions {
    ReconOptions::default().center(CENTER).algorithm(Algorithm::default().method(method))
}

fn diverging(beam: Beam, source: f64) -> BeamOptions {
    BeamOptions::default()
        .beam(beam)
        .pixel_size(2e-6)
        .source_axis(1e-6 * source)
        .source_detector(2e-6 * source)
}

/// The greatest error within nine tenths of the middle slice's disc, as a share of the cylinder's density.
fn worst_error(volume: &[f32], [depth, height, width]: [usize; 3]) -> f64 {
    let slice = volume.chunks(height * width).nth(depth / 2).unwrap();
    let from_middle = |place: usize| place as f64 - (width - 1) as f64 / 2.0;
    let is_within = |at: usize| from_middle(at / width).hypot(from_middle(at % width)) < 0.45 * width as f64;
    let errors = slice.iter().enumerate().filter(|&(at, _)| is_within(at));
    errors.map(|(_, &value)| (f64::from(value) / DENSITY - 1.0).abs()).fold(0.0, f64::max)
}

#[test]
fn a_cylinder_that_is_wider_than_the_view_keeps_its_value() {
    for radius in [38.0, 48.0] {
        let scan = scan_of_cylinder(radius, 2, f64::INFINITY);
        for method in [Method::Cgls, Method::Tv] {
            let (volume, report) = reconstruct(&scan, &by(method), &cpu()).unwrap();
            assert_eq!(report.shape, [2, COLUMNS, COLUMNS]);
            let error = worst_error(&volume, report.shape);
            assert!(error < 0.15, "{method}, radius {radius}: {error}");
            assert!(!report.warnings.concat().contains("--size"), "{:?}", report.warnings);
        }
    }
}

#[test]
fn room_for_a_cylinder_twice_as_wide_as_the_view_removes_most_of_the_error() {
    let scan = scan_of_cylinder(62.0, 1, f64::INFINITY);
    let error_by = |algorithm: Algorithm| {
        let options = ReconOptions::default().center(CENTER).algorithm(algorithm.method(Method::Cgls));
        let (volume, report) = reconstruct(&scan, &options, &cpu()).unwrap();
        worst_error(&volume, report.shape)
    };
    let whole_slice = Mask::new([COLUMNS; 2], &[true; COLUMNS * COLUMNS]);
    let without_room = error_by(Algorithm::default().mask(whole_slice));
    let with_room = error_by(Algorithm::default());
    assert!(with_room < without_room / 4.0, "{with_room} against {without_room}");
}

#[test]
fn a_cylinder_that_is_wider_than_a_cone_keeps_its_value_on_every_device() {
    let scan = scan_of_cylinder(48.0, 4, 400.0);
    let options = by(Method::Cgls).beam(diverging(Beam::Cone, 400.0));
    for device in devices() {
        let (volume, report) = reconstruct(&scan, &options, &device).unwrap();
        let error = worst_error(&volume, report.shape);
        assert!(error < 0.15, "{device:?}: {error}");
    }
}

#[test]
fn a_smaller_size_or_a_box_crops_a_solvers_slices() {
    for radius in [26.0, 48.0] {
        let scan = scan_of_cylinder(radius, 1, f64::INFINITY);
        let (sized, report) = reconstruct(&scan, &by(Method::Cgls).size(24), &cpu()).unwrap();
        assert_eq!(report.shape, [1, 24, 24]);
        assert!(worst_error(&sized, report.shape) < 0.15, "{}", worst_error(&sized, report.shape));
        let (boxed, _) =
            reconstruct(&scan, &by(Method::Cgls).size(24).slice_box(2..5, 7..24), &cpu()).unwrap();
        assert_eq!(
            boxed,
            sized.chunks(24).skip(2).take(3).flat_map(|row| &row[7..]).copied().collect::<Vec<_>>()
        );
    }
}

#[test]
fn the_room_for_the_sample_ends_before_the_source_of_a_wide_fan() {
    let scan = scan_of_cylinder(65.0, 1, 70.0);
    let (_, report) = reconstruct(&scan, &by(Method::Cgls).beam(diverging(Beam::Fan, 70.0)), &cpu()).unwrap();
    assert!(report.steps.concat().contains("to hold the sample"), "{:?}", report.steps);
}

#[test]
fn no_room_is_added_for_a_sample_that_fits_or_beyond_a_mask() {
    let masked = by(Method::Cgls).algorithm(Algorithm::default().method(Method::Cgls).mask(Mask::disc()));
    for (radius, options) in [(31.0, by(Method::Cgls)), (16.0, by(Method::Cgls).size(40)), (48.0, masked)] {
        let (_, report) = reconstruct(&scan_of_cylinder(radius, 1, f64::INFINITY), &options, &cpu()).unwrap();
        assert!(report.steps.contains(&"cgls".to_owned()), "radius {radius}: {:?}", report.steps);
    }
}

#[test]
fn total_variation_settles_on_a_wide_scan_that_is_cut_off() {
    let scan = scan_of(1, |_, column| DENSITY * chord(74.0, column - 10.0));
    let options = ReconOptions::default().center(10.0);
    for algorithm in [Algorithm::default(), Algorithm::default().iterations(400)] {
        let (volume, report) =
            reconstruct(&scan, &options.clone().algorithm(algorithm.method(Method::Tv)), &cpu()).unwrap();
        let error = worst_error(&volume, report.shape);
        assert!(error < 0.15, "{error}");
    }
}

#[test]
fn a_dense_core_and_narrower_rows_do_not_hide_the_samples_width() {
    let solved_side = |scan: Scan, options: ReconOptions| {
        setup::Setup::new(&scan, &options).unwrap().geometry.shape()[1] as f64
    };
    let with_core = |radius: f64| {
        scan_of(1, move |_, column| {
            DENSITY * (chord(radius, column - CENTER) + 200.0 * chord(2.0, column - CENTER))
        })
    };
    let with_tip =
        scan_of(16, |row, column| DENSITY * chord(if row < 10 { 60.0 } else { 20.0 }, column - CENTER));
    for (side, expected) in [
        (solved_side(with_core(28.0), by(Method::Cgls).size(20)), 56.0),
        (solved_side(with_tip, by(Method::Cgls)), 120.0),
    ] {
        assert!((side / expected - 1.0).abs() < 0.1, "{side} for {expected}");
    }
}
