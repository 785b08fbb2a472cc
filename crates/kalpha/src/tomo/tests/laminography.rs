//! Laminography by the Fourier method.

use super::volumetric::{
    check_balls_by, chord, fbp, few_devices, in_blocks, integrals, path, through_gaussian,
};
use super::*;
use crate::testing::{distance, noise};

fn fourier() -> Algorithm {
    Algorithm::default().method(Method::Fourier)
}

/// The volume after a Gaussian blur whose deviation is one voxel. Each axis loses three voxels at both ends.
fn blurred(volume: &[f32], mut shape: [usize; 3]) -> Vec<f32> {
    let weights = [-3.0f32, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0].map(|at| (-at * at / 2.0).exp());
    let mut values = volume.to_vec();
    // Each round blurs along the last axis, and makes that the first.
    for _ in 0..3 {
        let width = shape[2];
        let blurred_at = |line: &[f32]| line.iter().zip(weights).map(|(value, weight)| value * weight).sum();
        let of_place = |place: usize| values.chunks(width).map(move |line| blurred_at(&line[place..]));
        values = (0..width - 6).flat_map(of_place).collect();
        shape = [width - 6, shape[0], shape[1]];
    }
    values
}

#[test]
fn balls_have_their_value_and_place() {
    let angles = full_turn(91);
    let lamino = 20f64.to_radians();
    let geometry = Geometry::parallel(&angles, [64, 64]).lamino(lamino);
    check_balls_by(&fourier(), &geometry, &path(&angles, None, lamino, [0.0; 2]), 0.0);
}

#[test]
fn smooth_bodies_are_what_the_direct_method_makes_of_them() {
    let angles = full_turn(60);
    for degrees in [-30f64, 61.0] {
        let lamino = degrees.to_radians();
        let geometry = Geometry::parallel(&angles, [64, 64]).lamino(lamino);
        let projections =
            integrals(&path(&angles, None, lamino, [0.0; 2]), false, [64, 64], through_gaussian);
        for device in few_devices() {
            let [found, expected] =
                [fourier(), fbp()].map(|method| reconstruct(&device, &geometry, &method, &projections));
            let error = distance(&found, &expected);
            assert!(error < 3e-3, "{device:?} at {degrees}: {error}");
        }
    }
}

#[test]
fn sharp_balls_and_speckle_are_within_two_percent_of_the_direct_methods_after_a_blur_of_one_voxel() {
    let uneven: Vec<_> =
        noise(40, 5).iter().zip(full_turn(40)).map(|(&off, angle)| angle + 0.05 * f64::from(off)).collect();
    let backwards: Vec<_> = full_turn(40).iter().map(|angle| 1.0 - angle).collect();
    let of = |angles: &[f64]| Geometry::parallel(angles, [50, 64]).lamino(0.5);
    let cases = [
        (of(&uneven).center(30.2).center_row(20.7), Padding::Edge),
        (
            of(&backwards).slice_shape([37, 61]).offset_xy(3.3, -5.1).slices(21).voxel_size_z(1.7),
            Padding::Zero,
        ),
        // The detector is offset, and the volume has two layers of tiles.
        (of(&full_turn(40)).center(9.3).size(62).slices(257), Padding::Edge),
    ];
    // The speckle fills the frames to their edges. White noise would not do, since the direct method aliases a tenth of it.
    let speckle = blurred(&noise(46 * 56 * 70, 1), [46, 56, 70]);
    let balls = integrals(&path(&full_turn(40), None, 0.5, [0.0; 2]), false, [50, 64], chord);
    let projections: Vec<_> = speckle.iter().zip(balls).map(|(speckle, ball)| speckle + ball).collect();
    for (case, (geometry, padding)) in cases.iter().enumerate() {
        let devices = few_devices();
        let make = |device, method: Algorithm| {
            reconstruct(device, geometry, &method.padding(*padding), &projections)
        };
        let first = make(&devices[0], fourier());
        let [found, expected] =
            [&first, &make(&devices[0], fbp())].map(|volume| blurred(volume, geometry.volume_shape()));
        assert!(distance(&found, &expected) < 0.02, "case {case}: {}", distance(&found, &expected));
        for device in &devices[1..] {
            let error = distance(&make(device, fourier()), &first);
            assert!(error < 2e-5, "case {case} on {device:?}: {error}");
        }
    }
}

#[test]
fn blocks_bands_and_less_scratch_give_what_the_whole_does() {
    let geometry = Geometry::parallel(&full_turn(12), [41, 24]).lamino(0.9);
    let projections = noise(12 * 41 * 24, 3);
    let whole = Blocks::resident(&geometry).next().unwrap();
    for device in few_devices() {
        let make = |blocks| in_blocks(&device, &geometry, &fourier(), blocks, &projections).0;
        let expected = make(whole);
        for blocks in [
            Blocks { scratch_halvings: 3, ..whole },
            Blocks { slices: 15, band: 12, is_parked: true, ..whole },
        ] {
            let error = distance(&make(blocks), &expected);
            assert!(error < 1e-5, "{device:?}, {blocks:?}: {error}");
        }
    }
}

#[test]
fn it_is_the_default_where_it_applies_and_is_the_faster() {
    let plain = Geometry::parallel(&full_turn(12), [300, 400]).lamino(0.5);
    let usual = |geometry: &Geometry| Algorithm::default().settings(geometry).unwrap().method;
    assert_eq!(usual(&plain), Method::Fourier);
    assert_eq!(usual(&plain.clone().slices(8)), Method::Fbp);
    let of_slices = |slices| Algorithm::default().settings_for_slices(&plain, &slices).unwrap().method;
    assert_eq!(of_slices(90..150), Method::Fourier);
    // These slices lie in two layers of tiles.
    assert_eq!(of_slices(120..180), Method::Fbp);
    let others = [
        plain.clone().voxel_size(2.0),
        plain.clone().detector_tilts(0.0, 0.01, 0.0),
        Geometry::cone(&full_turn(12), [300, 400], 2000.0, 4000.0).lamino(0.5),
    ];
    for geometry in &others {
        assert_eq!(usual(geometry), Method::Fbp);
        assert!(fourier().settings(geometry).unwrap_err().to_string().contains("Use --method fbp"));
    }
}
