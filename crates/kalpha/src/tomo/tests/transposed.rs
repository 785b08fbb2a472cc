//! The transposes of the direct methods.

use super::*;
use crate::testing::{devices, distance, noise};

/// The transposed method's result for a volume of noise, after checking it against the method itself.
fn checked_transpose(device: &Device, geometry: &Geometry, algorithm: &Algorithm) -> Vec<f32> {
    let random = |shape: [usize; 3], seed| noise(shape.iter().product(), seed);
    let gradient = random(geometry.volume_shape(), 1);
    let on_device = Array::from_slice(device, &geometry.volume_shape(), &gradient).unwrap();
    let mut plan = ReconPlan::new(device, geometry, algorithm).unwrap();
    let [transposed, repeated] = [(); 2].map(|()| {
        let mut projections = poisoned(device, &geometry.projections_shape());
        plan.adjoint(&on_device, &mut projections).unwrap();
        projections.to_vec().unwrap()
    });
    assert!(transposed == repeated, "{device:?} does not repeat to the bit");

    let dot = |one: &[f32], other: &[f32]| {
        one.iter().zip(other).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>()
    };
    // Against noise, any error of the transpose shows with its own norm.
    let projections = random(geometry.projections_shape(), 2);
    let forward = dot(&reconstruct(device, geometry, algorithm, &projections), &gradient);
    let typical =
        (dot(&transposed, &transposed) * dot(&projections, &projections) / projections.len() as f64).sqrt();
    let error = (forward - dot(&projections, &transposed)).abs() / typical;
    assert!(error < 2e-4, "{error} on {device:?} for {geometry:?} and {algorithm:?}");
    transposed
}

#[test]
fn the_adjoint_of_a_direct_method_is_its_transpose() {
    let fbp = Algorithm::default().method(Method::Fbp);
    let parallel = Geometry::parallel(&half_turn(23), [5, 30]).center(13.2);
    let with_gap = &full_turn(40)[..33];
    let short_turn = &full_turn(36)[..25];
    let cone = Geometry::cone(&full_turn(19), [18, 22], 50.0, 90.0);
    let cases = [
        (parallel.clone(), Algorithm::default()),
        (parallel.clone().size(41), Algorithm::default().padding(Padding::Zero).mask(Mask::disc())),
        (parallel.clone().size(70), fbp.clone().filter(Filter::Hann)),
        (parallel.slice_shape([17, 25]).voxel_size_xy(1.3, 0.8).offset_xy(40.0, -3.0), fbp.clone()),
        (Geometry::parallel(with_gap, [2, 30]).center(6.3), Algorithm::default()),
        (Geometry::parallel(with_gap, [2, 30]).center(6.3), fbp.clone()),
        (Geometry::parallel(&half_turn(23), [1, 64]).center(62.0), fbp.clone()),
        (Geometry::parallel(&half_turn(23), [1, 63]).center(0.5).offset_xy(30.0, 0.0), fbp.clone()),
        (Geometry::fan(short_turn, [3, 31], 40.0, 70.0).axis_offset(2.0).offset_xy(1.0, 2.0), fbp.clone()),
        (cone.clone(), fbp.clone()),
        (cone.clone().detector_tilts(0.02, 0.05, 0.03).slices(30), fbp.clone().padding(Padding::Zero)),
        (cone.clone().voxel_size(0.3).size(20).slices(45), fbp.clone()),
        (Geometry::cone(with_gap, [9, 24], 60.0, 90.0).center(5.3), fbp.clone()),
        (Geometry::parallel(&full_turn(17), [14, 20]).lamino(0.9), fbp),
    ];
    let devices = devices();
    for (geometry, algorithm) in &cases {
        let results: Vec<_> =
            devices.iter().map(|device| checked_transpose(device, geometry, algorithm)).collect();
        assert!(results.iter().all(|result| distance(result, &results[0]) < 1e-4), "{geometry:?}");
    }
}

#[test]
fn a_method_without_a_transpose_says_which_has_one() {
    let device = &devices()[0];
    let turn = full_turn(24);
    let cone = Geometry::cone(&turn, [16, 16], 99.0, 99.0);
    for (geometry, algorithm, expected) in [
        (cone.clone(), Algorithm::default().method(Method::Cgls).start(Start::Fbp), "a solver"),
        (cone.clone().feed(8.0), Algorithm::default(), "helix"),
        (cone.center(4.0).detector_tilts(0.02, 0.0, 0.0), Algorithm::default(), "tilted"),
        (
            Geometry::parallel(&turn, [16, 16]).lamino(0.5),
            Algorithm::default().method(Method::Fourier),
            "--method fbp",
        ),
    ] {
        let volume = Array::zeros(device, &geometry.volume_shape()).unwrap();
        let mut projections = Array::zeros(device, &geometry.projections_shape()).unwrap();
        let refusal = ReconPlan::new(device, &geometry, &algorithm)
            .unwrap()
            .adjoint(&volume, &mut projections)
            .unwrap_err();
        assert!(refusal.to_string().contains(expected), "{refusal}");
    }
}
