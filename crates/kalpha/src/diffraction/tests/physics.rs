//! Patterns against sums that are written out here, in double precision.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::{PI, TAU};

use glam::{DMat3, DQuat, DVec3};
use num_complex::Complex64;

use super::*;

const WAVENUMBER: f64 = 9000.0 / 1.239_841_984e-6;

/// A pixel of [`GEOMETRY`]: its gain times its solid angle, and the directions of a grid on it.
fn pixel(place: usize, side: usize) -> Option<(f64, Vec<DVec3>)> {
    let column = (place % 48) as f64;
    let row = (place / 48) as f64;
    let (corner, fast, slow, row, gain) = match row {
        ..40.0 => ([3.5, -11.25, 240.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], row, 1.0),
        42.0.. => ([-8.0, -20.0, 256.0], [-0.1, 0.995, 0.0], [-0.93, -0.1, -0.35], row - 42.0, 2.5),
        _ => return None,
    };
    let [corner, fast, slow] = [corner, fast, slow].map(DVec3::from);
    let at = |across: f64, down: f64| corner + (column + across) * fast + (row + down) * slow;
    let step = |point: usize| (point as f64 + 0.5) / side as f64;
    let directions = (0..side * side).map(|point| at(step(point % side), step(point / side)).normalize());
    Some((
        gain * at(0.5, 0.5).dot(fast.cross(slow)).abs() / at(0.5, 0.5).length().powi(3),
        directions.collect(),
    ))
}

/// `electrons` gives the squared scattering of the crystal into a direction.
fn expected(side: usize, electrons: impl Fn(DVec3) -> f64) -> Vec<f64> {
    let scale = 1e12 / (PI * 1e-12) * 2.817_94e-15f64.powi(2) / (side * side) as f64;
    let value = |(weight, directions): (f64, Vec<DVec3>)| {
        scale * weight * directions.into_iter().map(&electrons).sum::<f64>()
    };
    (0..82 * 48).map(|place| pixel(place, side).map_or(0.0, value)).collect()
}

fn turned(cell: &Cell) -> DMat3 {
    let [w, x, y, z] = QUATERNION;
    DMat3::from_quat(DQuat::from_xyzw(x, y, z, w)).transpose() * cell.vectors
}

/// Every cell's wave is added up.
fn direct_sum(cell: DMat3, [a, b, c]: [u32; 3], q: DVec3) -> f64 {
    let places = (0..a * b * c)
        .map(|number| cell * DVec3::from([number % a, number / a % b, number / a / b].map(f64::from)));
    places.map(|place| Complex64::cis(TAU * q.dot(place))).sum::<Complex64>().norm_sqr()
}

fn assert_everywhere(inputs: &Inputs, options: &SimulatorOptions, expected: &[f64], bound: f64) {
    for device in devices() {
        let error = distance(&inputs.pattern(&device, options, QUATERNION).0, expected);
        assert!(error < bound, "{error:e} on {device:?} with {options:?}");
    }
}

#[test]
fn a_cell_has_its_lengths_and_angles_and_turns_as_crystfel_says() {
    let cell = Inputs::new(GEOMETRY).cell;
    assert!(distance(&cell.lengths(), &[4.1e-9, 5.3e-9, 3.2e-9]) < 1e-14);
    assert!(distance(&cell.angles().map(f64::to_degrees), &[81.0, 104.0, 95.0]) < 1e-7);
    assert!(cell.vectors.x_axis.y == 0.0 && cell.vectors.y_axis.z == 0.0 && cell.vectors.z_axis.z > 0.0);
    let (lying, _) =
        Orientation::from_quaternion([0.15f64.cos(), 0.0, 0.0, 0.15f64.sin()]).unwrap().apply(cell.vectors);
    assert!(lying.x_axis.normalize().distance(DVec3::new(0.3f64.cos(), -0.3f64.sin(), 0.0)) < 1e-14);
    let reciprocal = turned(&cell).inverse().transpose().to_cols_array_2d();
    let (_, quaternion) = Orientation::from_reciprocal(reciprocal).unwrap().apply(DMat3::ZERO);
    assert!(distance(&quaternion.map(|part| part * quaternion[0].signum()), &QUATERNION) < 1e-12);
}

#[test]
fn a_tiny_crystal_is_the_direct_sum_over_its_cells() {
    let inputs = Inputs::new(GEOMETRY);
    for cells in [[3, 5, 4], [1, 2, 7]] {
        let at = |direction: DVec3, shift: f64| {
            direct_sum(turned(&inputs.cell), cells, WAVENUMBER * (1.0 + shift) * (direction - DVec3::Z))
        };
        let expected = expected(2, |direction| 100.0 * (at(direction, -0.001) + at(direction, 0.001)) / 2.0);
        assert_everywhere(
            &inputs,
            &SimulatorOptions::default().cells(cells).wavelengths(2).oversample(2),
            &expected,
            3e-5,
        );
    }
}

#[test]
fn each_gradient_method_and_profile_is_its_formula() {
    let inputs = Inputs::new(GEOMETRY).with_list();
    let cells = [3, 4, 5];
    let cell = turned(&inputs.cell);
    for (&gradients, &profile) in
        Gradients::ALL.iter().flat_map(|kind| Profile::ALL.iter().map(move |profile| (kind, profile)))
    {
        let expected = expected(1, |direction| {
            let q = WAVENUMBER * (direction - DVec3::Z);
            let hkl = cell.transpose() * q;
            let corners = (0..8)
                .map(|corner| hkl.floor() + DVec3::from([1, 2, 4].map(|bit| f64::from(corner & bit != 0))));
            let terms = corners.map(|point| {
                let [intensity, phase] = listed(point.as_ivec3().into());
                Complex64::from_polar(
                    intensity * (1.0 - (hkl - point).abs()).element_product(),
                    phase.to_radians(),
                )
            });
            let intensity = match gradients {
                Gradients::Mosaic => listed(hkl.round().as_ivec3().into())[0],
                Gradients::Interpolate => terms.map(Complex64::norm).sum(),
                Gradients::Phased => terms.sum::<Complex64>().norm(),
            };
            let is_in_lobe =
                ((hkl - hkl.round()).abs() * DVec3::from(cells.map(f64::from))).max_element() <= 1.0;
            match (profile, is_in_lobe) {
                (Profile::Full, _) | (Profile::NoFringes, true) => intensity * direct_sum(cell, cells, q),
                (Profile::Flat, true) => intensity * 3600.0,
                _ => 0.0,
            }
        });
        let options = SimulatorOptions::default()
            .cells(cells)
            .wavelengths(1)
            .oversample(1)
            .gradients(gradients)
            .profile(profile);
        assert_everywhere(&inputs, &options, &expected, 3e-5);
    }
}

#[test]
fn domains_directions_and_polarisation_are_as_the_truth_says() {
    let inputs = Inputs::new(GEOMETRY);
    let cells = [4, 3, 5];
    let options = SimulatorOptions::default()
        .cells(cells)
        .wavelengths(1)
        .oversample(1)
        .mosaic(0.05, 3)
        .divergence(0.02, 4)
        .polarisation(0.9);
    let simulator = inputs.simulator(&cpu(), &options).unwrap();
    let domains = simulator.shot(0, None).unwrap().crystal(0).domains.clone();
    let rays = &simulator.experiment.directions;
    let expected = expected(1, |direction| {
        let turned = domains.iter().map(|&turn| {
            DMat3::from_axis_angle(turn.normalize_or(DVec3::X), turn.length()) * turned(&inputs.cell)
        });
        let sums = turned.flat_map(|cell| {
            rays.iter().map(move |&ray| direct_sum(cell, cells, WAVENUMBER * (direction - ray)))
        });
        let across = |field: DVec3| field.cross(direction).length_squared();
        100.0 * sums.sum::<f64>() / 12.0 * (0.9 * across(DVec3::X) + 0.1 * across(DVec3::Y))
    });
    assert_everywhere(&inputs, &options, &expected, 3e-5);
}

#[test]
fn water_has_its_ring_and_the_compressibility_of_water_at_the_beam() {
    let inputs = Inputs::new(&GEOMETRY.replace("clen = 60 mm", "clen = 20 mm"));
    let options = SimulatorOptions::default().beam_radius(0.1).cells([1; 3]).water(2e-6).background(0.5);
    let pattern = inputs.pattern(&cpu(), &options, QUATERNION).0;
    // Along a row of the upright panel: the resolution, and the cross-section in each centimetre.
    let row = (0..48).map(|column| {
        let position = DVec3::new(4.0 + column as f64, 0.25, 80.0);
        let solid_angle = 80.0 / position.length().powi(3);
        (
            1e10 / (WAVENUMBER * (position.normalize() - DVec3::Z).length()),
            (f64::from(pattern[11 * 48 + column]) - 0.5) / (1e12 * 2e-4 * solid_angle),
        )
    });
    let (spacing, _) = row.clone().max_by(|one, other| one.1.total_cmp(&other.1)).unwrap();
    assert!((3.0..3.25).contains(&spacing), "{spacing}");
    assert!((row.clone().next().unwrap().1 / 0.0164 - 1.0).abs() < 0.02);
    assert_eq!(pattern[41 * 48], 0.0);
}

#[test]
fn the_list_of_peaks_is_what_the_pattern_shows() {
    let inputs = Inputs::new(
        &GEOMETRY.replace("res = 4000", "res = 3000").replace("bandwidth = 0.004", "bandwidth = 0.03"),
    )
    .with_list();
    let options = SimulatorOptions::default()
        .cells([16, 12, 20])
        .wavelengths(5)
        .profile(Profile::NoFringes)
        .polarisation(1.0)
        .oversample(16);
    for options in [options.clone(), options.mosaic(0.01, 4).divergence(0.003, 4)] {
        let (mut pattern, shot) = inputs.pattern(&cpu(), &options, QUATERNION);
        let peaks = inputs.simulator(&cpu(), &options).unwrap().peaks(&shot).unwrap();
        let whole = pattern.iter().map(|&value| f64::from(value)).sum::<f64>();
        let mut checked = 0;
        let is_inside =
            |[column, row]: [f64; 2]| (2.0..45.0).contains(&column) && (2.0..37.0).contains(&(row % 42.0));
        for &Peak { position: [column, row], photons, panel, .. } in &peaks {
            let is_near = |other: &&Peak| (other.position[0] - column).hypot(other.position[1] - row) < 4.0;
            let mut moments = DVec3::ZERO;
            for (place, value) in pattern.iter_mut().enumerate() {
                let at = DVec3::new((place % 48) as f64, (place / 48) as f64, 1.0);
                if (at.x - column).hypot(at.y - row) < 2.3 {
                    moments += at * f64::from(std::mem::take(value)) / [1.0, 2.5][panel];
                }
            }
            if is_inside([column, row]) && peaks.iter().filter(is_near).count() == 1 {
                assert!(
                    (moments.z / photons - 1.0).abs() < 0.05,
                    "{} for {photons} of {whole} at {column}, {row}",
                    moments.z
                );
                assert!((moments.x / moments.z - column).hypot(moments.y / moments.z - row) < 0.4);
                checked += 1;
            }
        }
        let unlisted = pattern
            .iter()
            .enumerate()
            .filter(|(place, _)| is_inside([(place % 48) as f64, (place / 48) as f64]));
        assert!(
            checked >= 5 && unlisted.map(|(_, &value)| f64::from(value)).sum::<f64>() < 0.005 * whole,
            "{checked}"
        );
    }
}

#[test]
fn indices_far_beyond_a_byte_are_looked_up() {
    let mut inputs = Inputs::new(GEOMETRY);
    inputs.cell = Cell::new([3e-7, 2e-10, 2e-10], [PI / 2.0; 3]).unwrap();
    let rows: String = (0..500).map(|h| format!("{h} 0 0 {} - 1 1\n", 1 + h)).collect();
    inputs.list = Some(
        Reflections::open(
            inputs.file("a.hkl", list_text("-1", &(rows + "1000000000 -1000000000 5 1 - 1 1\n"))),
            None,
        )
        .unwrap(),
    );
    let expected = expected(1, |direction| 1.0 + (3e-7 * WAVENUMBER * direction.x).round().abs());
    for device in devices() {
        let options = SimulatorOptions::default().cells([1; 3]).wavelengths(1).oversample(1);
        assert!(
            distance(&inputs.pattern(&device, &options, [1.0, 0.0, 0.0, 0.0]).0, &expected) < 1e-4,
            "{device:?}"
        );
    }
}

#[test]
fn all_point_groups_have_crystfels_mates_on_every_device() {
    let Some(folder) = std::env::var_os("KALPHA_TEST_DATA") else {
        return crate::testing::skipped("KALPHA_TEST_DATA is not set");
    };
    let text = std::fs::read_to_string(PathBuf::from(folder).join("diffraction/point_groups.json")).unwrap();
    let groups: BTreeMap<String, Vec<[i32; 3]>> = serde_json::from_str(&text).unwrap();
    assert_eq!(groups.len(), 129);
    let mut inputs = Inputs::new(GEOMETRY);
    let options = SimulatorOptions::default().cells([1; 3]).wavelengths(1).oversample(1);
    let devices = devices();
    for (name, mut mates) in groups {
        let group = symmetry::PointGroup::named(&name).unwrap();
        let mut own: Vec<_> = group.mates([1, 10, 100]).collect();
        own.sort();
        mates.sort();
        assert_eq!(own, mates, "{name}");

        let listed: BTreeSet<_> =
            (0..125).map(|n| group.representative([n % 5 - 2, n / 5 % 5 - 2, n / 25 - 2])).collect();
        let row = |[h, k, l]: [i32; 3], intensity: usize| format!("{h} {k} {l} {intensity} - 1 1\n");
        let short: String =
            listed.iter().zip(1..).map(|(&indices, intensity)| row(indices, intensity)).collect();
        let long: String = listed
            .iter()
            .zip(1..)
            .flat_map(|(&indices, intensity)| group.mates(indices).map(move |mate| row(mate, intensity)))
            .collect();
        let mut pattern = |text: String, device: &Device| {
            inputs.list = Some(Reflections::open(inputs.file("a.hkl", text), None).unwrap());
            inputs.pattern(device, &options.clone().gradients(Gradients::Interpolate), QUATERNION).0
        };
        let expected = pattern(list_text("1", &long), &devices[0]);
        for device in &devices {
            assert!(
                distance(&pattern(list_text(&name, &short), device), &expected) < 1e-4,
                "{name} on {device:?}"
            );
        }
    }
}
