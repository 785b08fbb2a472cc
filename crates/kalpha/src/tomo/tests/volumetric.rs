//! Cones, laminography and vectors in 3D.

use glam::{DQuat, DVec3};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::projector::{Pair, check_adjoint};
use super::*;
use crate::testing::{devices, distance, noise};

const DIRECT: ProjectorKind = ProjectorKind::Direct;
/// The middle, the deviation or radius, and the value of each, in voxels.
const BODIES: [([f64; 3], f64, f64); 2] = [([11.3, -7.6, 14.2], 6.0, 1.0), ([-13.1, 8.4, -9.7], 7.0, 0.5)];

/// Vectors as the documentation defines them, apart from [`Geometry`]'s own arithmetic. The magnification is 2.
pub(super) fn path(
    angles: &[f64],
    source: Option<f64>,
    lamino: f64,
    [right, up]: [f64; 2],
) -> Vec<[f64; 12]> {
    let view = |&angle: &f64| {
        let turn = DQuat::from_rotation_z(angle) * DQuat::from_rotation_x(lamino);
        let (scale, distance) = source.map_or((1.0, 0.0), |distance| (2.0, distance));
        let first = source.map_or(DVec3::Y, |distance| -distance * DVec3::Y);
        let vectors =
            [first, DVec3::new(scale * right, distance, scale * up), scale * DVec3::X, scale * DVec3::Z];
        std::array::from_fn(|at| (turn * vectors[at / 3])[at % 3])
    };
    angles.iter().map(view).collect()
}

pub(super) fn integrals(
    vectors: &[[f64; 12]],
    is_cone: bool,
    detector: [usize; 2],
    integral: fn(f64, f64) -> f64,
) -> Vec<f32> {
    integrals_of(&BODIES, vectors, is_cone, detector, integral)
}

/// `integral` takes the square of a ray's distance from a body's middle, and its size.
fn integrals_of(
    bodies: &[([f64; 3], f64, f64)],
    vectors: &[[f64; 12]],
    is_cone: bool,
    [rows, columns]: [usize; 2],
    integral: fn(f64, f64) -> f64,
) -> Vec<f32> {
    let of_pixel = |at: usize| {
        let [source, middle, across, down] =
            [0, 3, 6, 9].map(|first| DVec3::from_slice(&vectors[at / columns / rows][first..]));
        let off = |at: usize, count: usize| (at % count) as f64 - (count - 1) as f64 / 2.0;
        let pixel = middle + across * off(at, columns) + down * off(at / columns, rows);
        let ray = if is_cone { pixel - source } else { source };
        let of_body = |(middle, size, value): ([f64; 3], f64, f64)| {
            value * integral((DVec3::from(middle) - pixel).reject_from(ray).length_squared(), size)
        };
        bodies.iter().copied().map(of_body).sum::<f64>() as f32
    };
    (0..vectors.len() * rows * columns).map(of_pixel).collect()
}

pub(super) fn chord(square: f64, radius: f64) -> f64 {
    2.0 * (radius * radius - square).max(0.0).sqrt()
}

pub(super) fn through_gaussian(square: f64, size: f64) -> f64 {
    PI.sqrt() * size * (-square / (size * size)).exp()
}

fn places([depth, height, width]: [usize; 3], middle_z: f64) -> impl Iterator<Item = DVec3> + Clone {
    let off = |at: usize, count: usize| (at % count) as f64 - (count - 1) as f64 / 2.0;
    (0..depth * height * width).map(move |at| {
        DVec3::new(off(at, width), -off(at / width, height), off(at / width / height, depth) + middle_z)
    })
}

fn gaussians(shape: [usize; 3], middle_z: f64) -> Vec<f32> {
    let at = |place: DVec3| {
        BODIES.map(|(middle, size, value)| {
            value * (-place.distance_squared(middle.into()) / (size * size)).exp()
        })
    };
    places(shape, middle_z).map(|place| at(place).iter().sum::<f64>() as f32).collect()
}

/// The slowest and the fastest of the CPU's paths, and the GPUs.
pub(super) fn few_devices() -> Vec<Device> {
    let mut all = devices();
    let cpus = all.iter().filter(|device| device.gpu().is_err()).count();
    all.drain(1..cpus.max(2) - 1);
    all
}

pub(super) fn fbp() -> Algorithm {
    Algorithm::default().method(Method::Fbp)
}

fn check_balls(geometry: &Geometry, vectors: &[[f64; 12]], middle_z: f64) {
    check_balls_by(&fbp(), geometry, vectors, middle_z);
}

pub(super) fn check_balls_by(
    algorithm: &Algorithm,
    geometry: &Geometry,
    vectors: &[[f64; 12]],
    middle_z: f64,
) {
    let projections = integrals(vectors, geometry.is_fan(), [geometry.rows, geometry.columns], chord);
    for device in few_devices() {
        let volume = reconstruct(&device, geometry, algorithm, &projections);
        for (middle, radius, value) in BODIES {
            // A ball lacks the frequencies within the rays' elevation of the axis.
            let [x, y, z, ..] = vectors[0];
            let share = DVec3::new(x, y, z - if geometry.is_fan() { middle[2] } else { 0.0 })
                .normalize()
                .truncate()
                .length();
            let share = if z == 0.0 { 1.0 } else { share };
            let within = |reach: f64| {
                places(geometry.volume_shape(), middle_z)
                    .zip(&volume)
                    .filter(move |(place, _)| place.distance(middle.into()) < reach)
            };
            let mean = within(radius / 2.0).map(|(_, &value)| f64::from(value)).sum::<f64>()
                / within(radius / 2.0).count() as f64;
            // Leaving out what is faint leaves out the streaks.
            let weight = |own: f32| (f64::from(own) - 0.3 * value).max(0.0);
            let found = within(radius + 2.0).map(|(place, &own)| place * weight(own)).sum::<DVec3>()
                / within(radius + 2.0).map(|(_, &own)| weight(own)).sum::<f64>();
            assert!((mean / value / share - 1.0).abs() < 0.02, "{device:?}: {mean} for {value}");
            assert!(found.distance(middle.into()) < 0.15, "{device:?}: {found} for {middle:?}");
        }
    }
}

/// The half-angle is 7 degrees.
const SOURCE: f64 = 260.0;

fn cone(angles: &[f64], detector: [usize; 2]) -> Geometry {
    Geometry::cone(angles, detector, SOURCE, 2.0 * SOURCE).pixel_size(2.0)
}

#[test]
fn balls_in_a_cone_have_their_value_and_place() {
    let (full, short): (_, Vec<_>) =
        (full_turn(90), half_turn(60).iter().map(|angle| 1.0 - 1.1 * angle).collect());
    check_balls(&cone(&full, [64, 64]), &path(&full, Some(SOURCE), 0.0, [0.0; 2]), 0.0);
    check_balls(
        &cone(&short, [61, 64]).center(30.2).center_row(27.0),
        &path(&short, Some(SOURCE), 0.0, [1.3, 3.0]),
        3.0,
    );
    let offset = cone(&full, [64, 40]).center(8.7).size(56);
    check_balls(&offset, &path(&full, Some(SOURCE), 0.0, [10.8, 0.0]), 0.0);
}

#[test]
fn a_tilted_detector_and_vectors_on_a_circle_are_reconstructed() {
    let angles = full_turn(90);
    let [tilt, pitch, yaw] = [0.02, 0.15, -0.2];
    let mut vectors = path(&angles, Some(SOURCE), 0.0, [0.0; 2]);
    for (view, &angle) in vectors.iter_mut().zip(&angles) {
        let turn = DQuat::from_rotation_z(angle + yaw)
            * DQuat::from_rotation_x(-pitch)
            * DQuat::from_rotation_y(-tilt);
        view[6..].copy_from_slice(&[DVec3::X, DVec3::Z].map(|step| (turn * step * 2.0).to_array()).concat());
    }
    check_balls(&cone(&angles, [64, 64]).detector_tilts(tilt, pitch, yaw), &vectors, 0.0);
    // A short scan, whose columns and rows both run the other way.
    let mut vectors = path(&angles[..52], Some(SOURCE), 0.0, [2.0, 0.0]);
    vectors.iter_mut().for_each(|view| view[6..].iter_mut().for_each(|step| *step = -*step));
    check_balls(&Geometry::cone_vectors(&vectors, [64, 64]), &vectors, 0.0);
}

#[test]
fn the_halves_of_an_offset_detector_join_where_the_axis_leans_or_wobbles() {
    let angles = full_turn(120);
    let detector = [48, 64];
    let radius = 22.0;
    let offset = |tilt, pitch, yaw| cone(&angles, detector).center(12.0).detector_tilts(tilt, pitch, yaw);
    let vectors_of = |geometry: &Geometry| -> Vec<[f64; 12]> {
        (0..angles.len())
            .map(|view| std::array::from_fn(|at| geometry.vectors_of(view)[at / 3][at % 3]))
            .collect()
    };
    let mut wobbling = vectors_of(&offset(0.0, 0.0, 0.0));
    for (view, angle) in wobbling.iter_mut().zip(&angles) {
        (3..6).for_each(|at| view[at] += 0.9 * (2.0 * angle).sin() * view[at + 3]);
        (6..9).for_each(|at| view[at] = -view[at]);
    }
    for geometry in
        [offset(0.008, 0.0, 0.0), offset(0.0, 0.17, 0.17), Geometry::cone_vectors(&wobbling, detector)]
    {
        assert_eq!(geometry.warnings(false), [""; 0]);
        let ball = [([0.0; 3], radius, 1.0)];
        let projections = integrals_of(&ball, &vectors_of(&geometry), true, detector, chord);
        let geometry = geometry.size(20).slices(28).offset_xy(2.0, -1.0);
        for device in few_devices() {
            let volume = reconstruct(&device, &geometry, &fbp(), &projections);
            let inside =
                places(geometry.volume_shape(), 0.0).zip(volume).filter(|(place, _)| place.length() < 14.0);
            let worst = inside.map(|(_, value)| (value - 1.0).abs()).fold(0.0, f32::max);
            assert!(worst < 0.02, "{device:?}: {worst}");
        }
    }
    let refusal = ReconPlan::new(&few_devices()[0], &offset(0.4, 0.0, 0.0), &fbp()).err().unwrap();
    assert!(refusal.to_string().contains("within 2 degrees"));
    assert!(offset(0.03, 0.0, 0.0).center(3.8).warnings(false)[0].contains("overlap by only 7"));
    assert!(cone(&angles, detector).center_row(200.0).warnings(false)[0].contains("--center-row"));
}

#[test]
fn a_tilt_does_not_shade_the_slices_of_an_offset_detector() {
    let detector = [56, 40];
    let size = 12.0;
    let body = [([0.0; 3], size, 1.0)];
    let far_cone = |angles: &[f64]| Geometry::cone(angles, detector, 900.0, 900.0);
    let vectors_of = |geometry: &Geometry| -> Vec<[f64; 12]> {
        let of_view = |view| std::array::from_fn(|at| geometry.vectors_of(view)[at / 3][at % 3]);
        (0..geometry.views()).map(of_view).collect()
    };
    let turn = full_turn(90);
    for (upright, degrees) in [
        (far_cone(&turn).center(8.3), 2.0),
        (Geometry::parallel(&turn, detector).center(32.6), -2.0),
        // The body is within the overlap of this incomplete turn.
        (Geometry::cone(&turn[..70], [56, 64], 900.0, 900.0).center(26.0), 2.0),
    ] {
        let tilted = upright.detector_tilts(f64::to_radians(degrees), 0.0, 0.0).size(30).slices(34);
        assert_eq!(tilted.warnings(false), [""; 0]);
        let shape = [tilted.rows, tilted.columns];
        let projections = integrals_of(&body, &vectors_of(&tilted), tilted.is_fan(), shape, through_gaussian);
        for device in few_devices() {
            let volume = reconstruct(&device, &tilted, &fbp(), &projections);
            let error = |(place, value): (DVec3, f32)| {
                f64::from(value) - (-place.length_squared() / (size * size)).exp()
            };
            let worst =
                places(tilted.volume_shape(), 0.0).zip(volume).map(error).map(f64::abs).fold(0.0, f64::max);
            assert!(worst < 0.01, "{device:?}, centre {}: {worst}", tilted.axis_column());
        }
    }
}

#[test]
fn in_laminography_a_ball_lacks_only_the_missing_cone() {
    let angles = full_turn(91);
    let lamino = 20f64.to_radians();
    let vectors = path(&angles, None, lamino, [0.0; 2]);
    check_balls(&Geometry::parallel(&angles, [64, 64]).lamino(lamino), &vectors, 0.0);
    check_balls(&Geometry::parallel_vectors_3d(&vectors, [64, 64]), &vectors, 0.0);
    check_balls(&cone(&angles, [64, 64]).lamino(lamino), &path(&angles, Some(SOURCE), lamino, [0.0; 2]), 0.0);
}

#[test]
fn the_middle_slice_is_a_fans_and_laminography_at_0_is_tomography() {
    let angles = full_turn(30);
    let half = half_turn(30);
    let fan = |rows| Geometry::fan(&angles, [rows, 40], SOURCE, 2.0 * SOURCE).pixel_size(2.0);
    let cases = [
        (cone(&angles, [5, 40]).center(19.2), fan(5).center(19.2)),
        (cone(&angles, [5, 40]).center(7.3), fan(5).center(7.3)),
        (Geometry::parallel(&half, [5, 40]).lamino(0.0), Geometry::parallel(&half, [5, 40])),
    ];
    let projections = noise(30 * 5 * 40, 1);
    let voxels = noise(5 * 40 * 40, 2);
    for ((whole, flat), device) in
        cases.iter().flat_map(|case| few_devices().into_iter().map(move |device| (case, device)))
    {
        let [one, other] = [whole, flat].map(|geometry| reconstruct(&device, geometry, &fbp(), &projections));
        let same = if whole.is_fan() { 2 * 1600..3 * 1600 } else { 0..5 * 1600 };
        assert!(distance(&one[same.clone()], &other[same]) < 1e-4, "{device:?}, {}", whole.axis_column());
        let [one, other] = [whole, flat].map(|geometry| {
            Pair::new(&device, geometry, DIRECT)
                .forward(&voxels)
                .chunks(40)
                .skip(2)
                .step_by(5)
                .flatten()
                .copied()
                .collect::<Vec<_>>()
        });
        assert!(distance(&one, &other) < 1e-4, "{device:?}");
    }
}

fn helix(views: usize) -> Vec<[f64; 12]> {
    let mut vectors = path(
        &full_turn(views).iter().map(|angle| 3.0 * angle).collect::<Vec<_>>(),
        Some(SOURCE),
        0.0,
        [0.0; 2],
    );
    (0..).zip(&mut vectors).for_each(|(view, of)| {
        [2, 5].into_iter().for_each(|at| of[at] += 66.0 * (f64::from(view) / views as f64 - 0.5))
    });
    vectors
}

#[test]
fn projections_of_a_smooth_phantom_are_its_integrals() {
    let angles = full_turn(7);
    let steep = 1.1;
    for (geometry, vectors) in [
        (cone(&angles, [70, 66]).center(30.5), path(&angles, Some(SOURCE), 0.0, [2.0, 0.0])),
        (Geometry::parallel(&angles, [70, 66]).lamino(0.5), path(&angles, None, 0.5, [0.0; 2])),
        (cone(&angles, [70, 66]).lamino(steep), path(&angles, Some(SOURCE), steep, [0.0; 2])),
        (Geometry::cone_vectors(&helix(7), [30, 66]).slices(70), helix(7)),
    ] {
        let expected =
            integrals(&vectors, geometry.is_fan(), [geometry.rows, geometry.columns], through_gaussian);
        for device in devices() {
            let error = distance(
                &Pair::new(&device, &geometry, DIRECT).forward(&gaussians(geometry.volume_shape(), 0.0)),
                &expected,
            );
            assert!(error < 0.01, "{device:?}: {error}");
        }
    }
}

/// Its sizes are up to `largest`.
fn random_geometry(seed: u64, largest: usize) -> Geometry {
    let mut random = SmallRng::seed_from_u64(seed);
    let [views, rows, columns, depth, height, width] =
        [(); 6].map(|()| random.random_range(largest / 3..=largest));
    let mut between = |low: f64, high: f64| random.random_range(low..high);
    // Rays along the axes and the diagonals are the awkward ones.
    let angles: Vec<_> = (0..views.min(12))
        .map(|view| if view % 3 == 0 { view as f64 * PI / 12.0 } else { between(-7.0, 7.0) })
        .collect();
    let radius = between(3.0, 9.0) * largest as f64;
    let detector = [rows, columns];
    let mut anywhere = |source: Option<f64>| {
        let mut vectors = path(&angles, source, 0.0, [1.0, -0.5]);
        for view in &mut vectors {
            let turn = DQuat::from_scaled_axis(DVec3::from([(); 3].map(|()| between(-2.0, 2.0))));
            let mut skewed = |at: usize| {
                turn * (DVec3::from_slice(&view[at..]) + DVec3::from([(); 3].map(|()| between(-0.2, 0.2))))
            };
            let turned = [0, 3, 6, 9].map(|at| skewed(at).to_array()).concat();
            view.copy_from_slice(&turned);
        }
        vectors
    };
    let geometry = match seed % 6 {
        0 => return Geometry::cone(&angles, detector, radius, radius).slices(depth),
        1 => Geometry::cone(&angles, detector, radius, 1.3 * radius)
            .center_row(1.3)
            .detector_tilts(0.0, 0.0, 0.2),
        2 => Geometry::parallel(&angles, detector).lamino(-0.3),
        3 => return Geometry::parallel(&angles, detector).lamino(PI / 4.0),
        4 => Geometry::parallel_vectors_3d(&anywhere(None), detector),
        _ => Geometry::cone_vectors(&anywhere(Some(radius)), detector),
    };
    let [x, y, z] = [(); 3].map(|()| between(0.6, 1.4));
    geometry.slice_shape([height, width]).slices(depth).voxel_size_xy(x, y).voxel_size_z(z).offset_xy(x, -y)
}

#[test]
fn the_adjoint_is_exact_on_random_geometries() {
    (0..12).for_each(|seed| check_adjoint(&random_geometry(seed, 50), DIRECT));
    check_adjoint(&cone(&full_turn(260), [131, 9]).slices(5), DIRECT);
    check_adjoint(&cone(&full_turn(3), [140, 20]).voxel_size(4.0), DIRECT);
}

#[test]
fn every_path_of_the_cpu_backprojects_a_tall_volume_as_the_others_do() {
    let angles = full_turn(7);
    let tall = || cone(&angles, [150, 40]);
    for geometry in [
        tall(),
        tall().detector_tilts(0.03, 0.1, 0.0),
        tall().voxel_size(2.6),
        tall().voxel_size(0.4).slices(150),
        Geometry::parallel(&angles, [150, 40]).lamino(0.5),
    ] {
        check_adjoint(&geometry, DIRECT);
        let projections = noise(7 * 150 * 40, 4);
        let volumes: Vec<_> =
            devices().iter().map(|device| reconstruct(device, &geometry, &fbp(), &projections)).collect();
        for volume in &volumes {
            assert!(distance(volume, &volumes[0]) < 1e-4, "{:?}", geometry.volume_shape());
        }
    }
}

/// The source is so near that a voxel is seen in 0.7 to 1.6 rows, and the GPU's kernels take runs of every length.
#[test]
fn dense_views_of_noise_are_traced_alike_on_every_device() {
    let angles: Vec<_> = (0..19).map(|view| 0.6 + 0.02 * f64::from(view)).collect();
    // The second detector's rows are not aligned, and its shadows are too large to be staged twice.
    for (columns, source) in [(68, 130.0), (67, 95.0)] {
        let geometry =
            Geometry::cone(&angles, [37, columns], source, source).slice_shape([61, 70]).slices(41);
        let voxels = noise(41 * 61 * 70, 1);
        let pixels = noise(19 * 37 * columns, 2);
        let trace = |device: &Device| {
            let mut pair = Pair::new(device, &geometry, DIRECT);
            [pair.forward(&voxels), pair.adjoint(&pixels), reconstruct(device, &geometry, &fbp(), &pixels)]
        };
        let devices = few_devices();
        let expected = trace(&devices[0]);
        for device in &devices[1..] {
            for (found, expected) in trace(device).iter().zip(&expected) {
                assert!(distance(found, expected) < 2e-5, "{device:?}: {}", distance(found, expected));
            }
        }
    }
}

#[test]
fn the_explicit_matrices_are_transposes() {
    for (geometry, device) in (0..6)
        .flat_map(|seed| few_devices().into_iter().map(move |device| (random_geometry(seed, 6), device)))
    {
        let [voxels, rays] = [geometry.volume_shape(), geometry.projections_shape()]
            .map(|shape| shape.iter().product::<usize>());
        let unit = |at: usize, count: usize| (0..count).map(|own| f32::from(own == at)).collect::<Vec<_>>();
        let mut pair = Pair::new(&device, &geometry, DIRECT);
        let columns: Vec<_> = (0..voxels).map(|voxel| pair.forward(&unit(voxel, voxels))).collect();
        let largest = columns.iter().flatten().fold(0f32, |most, entry| most.max(*entry));
        for ray in 0..rays {
            let gap = pair
                .adjoint(&unit(ray, rays))
                .iter()
                .zip(&columns)
                .fold(0f32, |most, (entry, column)| most.max((entry - column[ray]).abs()));
            assert!(gap < 1e-5 * largest, "{device:?}: {gap} of {largest}");
        }
    }
}

/// What a plan makes of `projections` in these blocks, and its last residual.
pub(super) fn in_blocks(
    device: &Device,
    geometry: &Geometry,
    algorithm: &Algorithm,
    blocks: Blocks,
    projections: &[f32],
) -> (Vec<f32>, f64) {
    let settings = algorithm.settings(geometry).unwrap();
    let mut plan = ReconPlan::in_portions(device, geometry, &settings, Portion { batch: 4, blocks }).unwrap();
    let data = Array::from_slice(plan.home(), &geometry.projections_shape(), projections).unwrap();
    let mut volume = poisoned(plan.home(), &geometry.volume_shape());
    let solution = plan.solve(&data, &mut volume, |_| std::ops::ControlFlow::Continue(())).unwrap();
    (volume.to_vec().unwrap(), solution.residuals.last().copied().unwrap_or(0.0))
}

#[test]
fn blocks_give_what_the_whole_does() {
    let angles = full_turn(12);
    let geometries = [
        cone(&angles, [41, 24]),
        Geometry::parallel(&angles, [41, 24]).lamino(0.9),
        cone(&angles, [41, 24]).voxel_size(3.0).lamino(0.1),
    ];
    for (geometry, device) in
        geometries.iter().flat_map(|geometry| few_devices().into_iter().map(move |device| (geometry, device)))
    {
        let projections = noise(12 * 41 * 24, 3);
        let whole = Blocks::resident(geometry).next().unwrap();
        let sart = Algorithm::default().method(Method::Sart).subsets(5).iterations(1);
        for algorithm in [fbp(), fbp().padding(Padding::Zero), sart] {
            let expected = in_blocks(&device, geometry, &algorithm, whole, &projections).0;
            for is_parked in [false, true] {
                let found = in_blocks(
                    &device,
                    geometry,
                    &algorithm,
                    Blocks { slices: 9, views: 7, band: 6, is_parked, ..Blocks::default() },
                    &projections,
                )
                .0;
                assert!(
                    distance(&found, &expected) < 1e-5,
                    "{device:?}, {algorithm:?}: {}",
                    distance(&found, &expected)
                );
            }
        }
    }
}

#[test]
fn every_solver_recovers_a_helical_scan() {
    let mut vectors = helix(60);
    vectors.iter_mut().for_each(|view| view[6..].iter_mut().for_each(|step| *step *= 3.0));
    let geometry = Geometry::cone_vectors(&vectors, [10, 22]).voxel_size(3.0).size(20).slices(22);
    let truth: Vec<_> = gaussians([66, 60, 60], 0.0)
        .chunks(3600)
        .skip(1)
        .step_by(3)
        .flat_map(|slice| {
            slice
                .chunks(60)
                .skip(1)
                .step_by(3)
                .flat_map(|row| row.iter().skip(1).step_by(3).map(|value| 3.0 * value))
        })
        .collect();
    let projections = integrals(&vectors, true, [10, 22], through_gaussian);
    for (method, iterations) in
        [(Method::Cgls, 12), (Method::Sart, 5), (Method::Sirt, 80), (Method::Mlem, 30), (Method::Tv, 80)]
    {
        let algorithm = Algorithm::default().method(method).iterations(iterations);
        let mut first = None;
        for (device, is_parked) in
            few_devices().into_iter().filter(crate::testing::is_fast).zip([false, true].into_iter().cycle())
        {
            let (volume, residual) = in_blocks(
                &device,
                &geometry,
                &algorithm,
                Blocks { slices: 12, views: 33, is_parked, ..Blocks::default() },
                &projections,
            );
            assert!(
                distance(&volume, &truth) < 0.15,
                "{method} on {device:?}: {}",
                distance(&volume, &truth)
            );
            assert!((residual / *first.get_or_insert(residual) - 1.0).abs() < 0.01, "{method} on {device:?}");
        }
    }
}

#[test]
fn impossible_geometries_are_refused() {
    let angles = full_turn(9);
    let good = helix(9);
    let changed = |change: fn(&mut [f64; 12])| {
        Geometry::cone_vectors(
            &good
                .iter()
                .map(|&view| {
                    let mut view = view;
                    change(&mut view);
                    view
                })
                .collect::<Vec<_>>(),
            [16, 16],
        )
    };
    for (geometry, expected) in [
        (Geometry::cone(&angles, [64, 64], 30.0, 30.0), "inside the volume"),
        (Geometry::cone(&angles, [64, 64], 900.0, 300.0), "swapped"),
        (cone(&angles, [16, 16]).offset_z(500.0), "no ray meets"),
        (cone(&angles, [16, 16]).lamino(1.57), "85 degrees"),
        (cone(&angles, [16, 16]).slices(0), "--slices"),
        (cone(&angles, [16, 16]).center_row(f64::NAN), "--center-row"),
        (Geometry::fan(&angles, [16, 16], 99.0, 99.0).lamino(0.1), "--beam cone"),
        (changed(|view| view[9..].fill(0.0)), "degenerate"),
        (changed(|view| view[4] = f64::INFINITY), "degenerate"),
        (changed(|view| (3..6).for_each(|at| view[at] = 2.0 * view[at - 3])), "behind"),
        (changed(|view| view[6..].iter_mut().for_each(|step| *step *= 1e-4)), "256 times"),
    ] {
        let error = geometry.check().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
