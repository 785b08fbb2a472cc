//! The projector pairs.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::testing::{devices, distance, noise, skipped};

pub(super) struct Pair<'a> {
    device: &'a Device,
    geometry: &'a Geometry,
    projector: Projector,
}

impl<'a> Pair<'a> {
    pub fn new(device: &'a Device, geometry: &'a Geometry, kind: ProjectorKind) -> Self {
        Self { device, geometry, projector: Projector::new(device, geometry, kind).unwrap() }
    }

    pub fn forward(&mut self, volume: &[f32]) -> Vec<f32> {
        let mut projections = poisoned(self.device, &self.geometry.projections_shape());
        self.projector
            .forward(
                &Array::from_slice(self.device, &self.geometry.volume_shape(), volume).unwrap(),
                &mut projections,
            )
            .unwrap();
        projections.to_vec().unwrap()
    }

    pub fn adjoint(&mut self, projections: &[f32]) -> Vec<f32> {
        let mut volume = poisoned(self.device, &self.geometry.volume_shape());
        self.projector
            .adjoint(
                &Array::from_slice(self.device, &self.geometry.projections_shape(), projections).unwrap(),
                &mut volume,
            )
            .unwrap();
        volume.to_vec().unwrap()
    }
}

/// Of any kind for the direct projector, and plain for the Fourier one. Its sizes are up to `largest`.
fn random_geometry(seed: u64, kind: ProjectorKind, largest: usize, rows: usize) -> Geometry {
    let mut random = SmallRng::seed_from_u64(seed);
    let [views, columns, height, width] = [(); 4].map(|()| random.random_range(largest / 3..=largest));
    let mut between = |low: f64, high: f64| random.random_range(low..high);
    // Rays along the axes and the diagonals are the awkward ones.
    let angles: Vec<_> = (0..views)
        .map(|view| if view % 3 == 0 { view as f64 * PI / 4.0 } else { between(-7.0, 7.0) })
        .collect();
    let center = between(0.3, 0.7) * columns as f64;
    let radius = between(3.0, 9.0) * largest as f64;
    if kind == ProjectorKind::Fourier {
        return Geometry::parallel(&angles, [rows, columns]).center(center).size(width);
    }
    let vector = |angle: &f64| {
        let (sin, cos) = angle.sin_cos();
        let tilted = angle + between(-0.4, 0.4);
        let pitch = between(0.6, 2.5);
        [
            radius * sin,
            -radius * cos,
            between(-2.0, 2.0) - 9.0 * sin,
            9.0 * cos,
            pitch * tilted.cos(),
            pitch * tilted.sin(),
        ]
    };
    let vectors: Vec<_> = angles.iter().map(vector).collect();
    let geometry = match seed % 5 {
        0 => return Geometry::parallel(&angles, [rows, columns]).slice_shape([height, width]),
        1 => Geometry::parallel(&angles, [rows, columns]).center(center),
        2 => Geometry::fan(&angles, [rows, columns], radius, 1.5 * radius).center(center),
        3 => Geometry::parallel_vectors(&vectors, [rows, columns]),
        _ => Geometry::fan_vectors(&vectors, [rows, columns]),
    };
    geometry
        .slice_shape([height, width])
        .voxel_size_xy(between(0.2, 3.0), between(0.2, 3.0))
        .offset_xy(between(-2.0, 2.0), between(-2.0, 2.0))
}

fn dot(one: &[f32], other: &[f32]) -> f64 {
    one.iter().zip(other).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

pub(super) fn check_adjoint(geometry: &Geometry, kind: ProjectorKind) {
    let [x, random] = [geometry.volume_shape(), geometry.projections_shape()]
        .map(|shape| noise(shape.iter().product(), shape[0] as u64));
    let mut first = None;
    for device in devices() {
        let mut pair = Pair::new(&device, geometry, kind);
        let projected = pair.forward(&x);
        for y in [&random, &projected] {
            let gap = (dot(&projected, y) - dot(&x, &pair.adjoint(y))).abs()
                / (dot(&projected, &projected) * dot(y, y)).sqrt();
            assert!(gap <= 1e-6, "{kind} on {device:?}, {:?}: {gap}", geometry.projections_shape());
        }
        assert!(projected == pair.forward(&x), "{device:?} does not repeat to the bit");
        let difference = distance(&projected, first.get_or_insert_with(|| projected.clone()));
        assert!(difference < 1e-4, "{kind} on {device:?}: {difference}");
    }
}

#[test]
fn each_adjoint_is_exact_on_random_geometries() {
    for seed in 0..20 {
        check_adjoint(
            &random_geometry(seed, ProjectorKind::Direct, 90, [3, 1, 67, 13][seed as usize / 5]),
            ProjectorKind::Direct,
        );
    }
    for (seed, rows) in [(0, 1), (1, 67), (2, 7)] {
        check_adjoint(&random_geometry(seed, ProjectorKind::Fourier, 90, rows), ProjectorKind::Fourier);
    }
}

/// Views so close together that the matrix units take both directions.
#[test]
fn the_adjoint_is_exact_for_dense_views_in_every_batch() {
    let uneven: Vec<_> = noise(900, 3).iter().map(|&angle| 7.0 * f64::from(angle)).collect();
    for (angles, rows, shape, voxel) in [
        (half_turn(300), 67, [45, 70], 1.0),
        (uneven, 3, [150, 61], 1.0),
        (full_turn(700), 7, [40, 40], 0.7),
        (half_turn(2000), 13, [9, 300], 1.04),
        (half_turn(256), 30, [33, 33], 1.0),
    ] {
        let geometry =
            Geometry::parallel(&angles, [rows, 57]).center(31.3).slice_shape(shape).voxel_size(voxel);
        check_adjoint(&geometry, ProjectorKind::Direct);
    }
}

#[test]
fn a_slice_is_the_same_in_any_batch_and_beside_any_magnitudes() {
    let angles = half_turn(256);
    let rows = 40;
    let side = 24;
    let scale = |row: usize| 2f32.powi(row as i32 % 5 * 40 - 80);
    let alone = [noise(side * side, 1), noise(angles.len() * side, 2)];
    // Of each run of `length` values, a copy for every row.
    let stacked = |values: &[f32], length: usize| -> Vec<f32> {
        let copies = values.chunks(length).flat_map(|run| (0..rows).map(move |row| (run, row)));
        copies.flat_map(|(run, row)| run.iter().map(move |value| value * scale(row))).collect()
    };
    let unscaled = |values: Vec<f32>, length: usize| -> Vec<f32> {
        values.iter().enumerate().map(|(at, value)| value / scale(at / length % rows)).collect()
    };
    let geometries = [1, rows].map(|rows| Geometry::parallel(&angles, [rows, side]));
    for device in devices() {
        let [mut one, mut all] =
            geometries.each_ref().map(|geometry| Pair::new(&device, geometry, ProjectorKind::Direct));
        for (own, expected, length) in [
            (all.forward(&stacked(&alone[0], side * side)), one.forward(&alone[0]), side),
            (all.adjoint(&stacked(&alone[1], side)), one.adjoint(&alone[1]), side * side),
        ] {
            let difference = distance(&unscaled(own, length), &unscaled(stacked(&expected, length), length));
            assert!(difference < 1e-6, "{device:?}: {difference}");
        }
    }
}

#[test]
fn very_many_views_and_very_wide_detectors_work() {
    for &kind in ProjectorKind::ALL {
        check_adjoint(&Geometry::parallel(&half_turn(65_537), [1, 9]).size(12), kind);
        check_adjoint(&Geometry::parallel(&half_turn(5), [2, 8_201]).size(40), kind);
    }
    let ribbon = Geometry::fan(&[0.1, 1.5, 3.0], [1, 9_000], 3e4, 4e4).slice_shape([9, 9_001]);
    check_adjoint(&ribbon, ProjectorKind::Direct);
}

#[test]
fn the_explicit_matrices_are_transposes() {
    // Each slice of the batch takes one unit vector.
    const UNITS: usize = 100;
    for (kind, seeds) in [(ProjectorKind::Direct, 0..10), (ProjectorKind::Fourier, 0..3)] {
        for geometry in seeds.map(|seed| random_geometry(seed, kind, 10, UNITS)) {
            let [views, _, columns] = geometry.projections_shape();
            let area = geometry.shape().iter().product::<usize>();
            let place = |ray: usize, slice: usize| (ray / columns * UNITS + slice) * columns + ray % columns;
            let mut voxels = vec![0.0; UNITS * area];
            let mut rays = vec![0.0; UNITS * views * columns];
            (0..area).for_each(|voxel| voxels[voxel * area + voxel] = 1.0);
            (0..views * columns).for_each(|ray| rays[place(ray, ray)] = 1.0);
            for device in devices() {
                let mut pair = Pair::new(&device, &geometry, kind);
                let matrix = pair.forward(&voxels);
                let transpose = pair.adjoint(&rays);
                let largest = matrix.iter().fold(0f32, |most, entry| most.max(entry.abs()));
                for (ray, voxel) in
                    (0..views * columns).flat_map(|ray| (0..area).map(move |voxel| (ray, voxel)))
                {
                    let gap = (matrix[place(ray, voxel)] - transpose[ray * area + voxel]).abs();
                    assert!(gap <= 1e-5 * largest, "{kind} on {device:?}: {gap} of {largest}");
                }
            }
        }
    }
}

#[test]
fn projections_of_a_smooth_phantom_are_its_integrals() {
    let parallel = Bench::new(half_turn(24), 160, None);
    let fan = Bench::new(full_turn(24), 161, Some([2.5, 6.0]));
    let odd = Bench::new(half_turn(24), 161, None);
    let direct = [parallel.clone(), odd.clone().skewed(), fan.clone(), fan.skewed()]
        .map(|bench| (bench, ProjectorKind::Direct));
    for (bench, kind) in
        direct.into_iter().chain([parallel, odd].map(|bench| (bench, ProjectorKind::Fourier)))
    {
        for device in devices() {
            let error = distance(
                &Pair::new(&device, &bench.geometry(), kind).forward(&bench.volume()),
                &bench.projections(),
            );
            assert!(error < 0.005, "{kind} on {device:?}: {error}");
        }
    }
}

#[test]
fn astras_vectors_give_what_its_linear_projectors_give() {
    let script = "
import astra, json, numpy as np
y, x = np.mgrid[-1:1:70j, -1:1:90j]
image = (np.exp(-((x - 0.2) ** 2 + (y + 0.3) ** 2) / 0.05) + np.exp(-((x + 0.4) ** 2 + y**2) / 0.02)).astype('f4')
angles, cases = np.linspace(0, 6, 31), []
for kind, more, name in [('parallel', (), 'linear'), ('fanflat', (400, 100), 'line_fanflat')]:
    views = astra.geom_postalignment(astra.create_proj_geom(kind, 1.25, 140, angles, *more), 3.5)
    projector = astra.create_projector(name, views, astra.create_vol_geom(70, 90, -60, 75, -56.5, 48.5))
    cases.append([views['Vectors'].tolist(), image.ravel().tolist(), astra.create_sino(image, projector)[1].ravel().tolist()])
print(json.dumps(cases))";
    let Some(ended) = std::process::Command::new("python3")
        .args(["-c", script])
        .output()
        .ok()
        .filter(|ended| ended.status.success())
    else {
        return skipped("python3 lacks astra-toolbox");
    };
    let cases: [(Vec<_>, Vec<f32>, Vec<f32>); 2] = serde_json::from_slice(&ended.stdout).unwrap();
    for ((vectors, image, expected), new) in
        cases.iter().zip([Geometry::parallel_vectors, Geometry::fan_vectors])
    {
        let geometry = new(vectors, [1, 140]).slice_shape([70, 90]).voxel_size(1.5).offset_xy(7.5, -4.0);
        for device in devices() {
            // ASTRA's values are per unit of length.
            let got: Vec<_> = Pair::new(&device, &geometry, ProjectorKind::Direct)
                .forward(image)
                .iter()
                .map(|value| 1.5 * value)
                .collect();
            assert!(distance(&got, expected) < 0.01, "{device:?}: {}", distance(&got, expected));
        }
    }
}

#[test]
fn impossible_geometries_are_refused_by_name() {
    let angles = half_turn(9);
    let device = &devices()[0];
    let fan = |axis, detector| Geometry::fan(&angles, [1, 20], axis, detector);
    let view = |vector| Geometry::fan_vectors(&[vector], [1, 20]);
    for (geometry, expected) in [
        (fan(5.0, 5.0), "source is inside"),
        (fan(13.0, 13.0), "source is inside"),
        (fan(90.0, 50.0), "may be swapped"),
        (fan(f64::NAN, 50.0), "above 0 and finite"),
        (fan(90.0, 100.0).voxel_size(0.0), "--voxel-size"),
        (fan(90.0, 100.0).voxel_size(1e-4).size(9), "256 times"),
        (Geometry::parallel(&[0.0], [1, 20]).offset_xy(99.0, 0.0), "no ray meets"),
        (Geometry::parallel_vectors(&[[1.0, 0.0, 0.0, 0.0, 2.0, 0.0]], [1, 20]), "degenerate"),
        (view([0.0, -99.0, 0.0, 9.0, 0.0, 0.0]), "degenerate"),
        (view([0.0, -99.0, f64::INFINITY, 9.0, 1.0, 0.0]), "degenerate"),
        (view([0.0, -99.0, 0.0, -200.0, 1.0, 0.0]), "behind its source"),
        (view([0.0, -99.0, 0.0, 9.0, 1.0, 0.0]).center(3.0), "Leave out the centre"),
    ] {
        let error = Projector::new(device, &geometry, ProjectorKind::Direct).unwrap_err().to_string();
        assert!(error.contains(expected), "{expected}: {error}");
    }
    assert!(
        Projector::new(device, &fan(90.0, 100.0), ProjectorKind::Fourier)
            .unwrap_err()
            .to_string()
            .contains("needs parallel")
    );
}
