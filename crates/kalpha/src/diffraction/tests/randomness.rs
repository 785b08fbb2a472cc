//! What is drawn for each shot.

use std::f64::consts::PI;

use glam::{DMat3, DQuat, DVec3};

use super::*;

const COUNT: usize = 20_000;

fn shots(options: &SimulatorOptions, count: usize) -> Vec<Shot> {
    let simulator = Inputs::new(GEOMETRY).simulator(&cpu(), options).unwrap();
    (0..count as u64).map(|number| simulator.shot(number, None).unwrap()).collect()
}

/// Kolmogorov and Smirnov's test, at the level of 0.1%.
fn is_uniform(values: impl Iterator<Item = f64>) -> bool {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let count = values.len() as f64;
    values
        .iter()
        .enumerate()
        .all(|(rank, value)| (value - (rank as f64 + 0.5) / count).abs() < 1.95 / count.sqrt())
}

#[test]
fn orientations_are_uniform_over_all_rotations() {
    let turns: Vec<_> = shots(&SimulatorOptions::default(), COUNT)
        .iter()
        .map(|shot| DQuat::from_array(shot.quaternion()))
        .collect();
    // Seen from any one rotation, the angles to the others have the density (1 - cos)/π.
    for origin in [DQuat::IDENTITY, DQuat::from_array(QUATERNION), DQuat::from_rotation_y(PI)] {
        assert!(is_uniform(
            turns
                .iter()
                .map(|turn| 2.0 * turn.dot(origin).abs().acos())
                .map(|angle| (angle - angle.sin()) / PI)
        ));
    }
    for entry in 0..9 {
        assert!(is_uniform(
            turns.iter().map(|&turn| (DMat3::from_quat(turn).to_cols_array()[entry] + 1.0) / 2.0)
        ));
    }
    assert!(is_uniform(
        turns.array_windows().map(|[one, next]| ((*one * DVec3::X).dot(*next * DVec3::X) + 1.0) / 2.0)
    ));
}

#[test]
fn sizes_are_even_from_the_least_up_to_but_without_the_most() {
    let mut seen = [[0.0; 16]; 3];
    for shot in shots(&SimulatorOptions::default().sizes(16e-9, 41e-9), COUNT) {
        (0..3).for_each(|axis| seen[axis][shot.cells()[axis] as usize] += 1.0);
    }
    for (seen, range) in seen.iter().zip([3..10, 3..7, 5..12]) {
        let even: Vec<_> =
            (0..16).map(|cells| f64::from(range.contains(&cells)) * (COUNT / range.len()) as f64).collect();
        assert!(distance(seen, &even) < 0.03 && seen[range.start - 1] + seen[range.end] == 0.0, "{seen:?}");
    }
    assert_eq!(shots(&SimulatorOptions::default().sizes(41e-9, 41e-9), 1)[0].cells(), [10, 7, 12]);
}

#[test]
fn domains_and_directions_have_their_widths() {
    let options = SimulatorOptions::default().wavelengths(1).mosaic(0.01, 4001).divergence(0.004, 5);
    let simulator = Inputs::new(GEOMETRY).simulator(&cpu(), &options).unwrap();
    let moments = |all: &[DVec3]| {
        [1.0, 2.0].map(|power| all.iter().map(|one| one.powf(power)).sum::<DVec3>() / all.len() as f64)
    };
    let [mean, variance] = moments(&simulator.shot(3, None).unwrap().crystal(0).domains);
    assert!(mean.length() < 1e-15 && (variance.sqrt() / (0.01 / 2.3548) - 1.0).abs().max_element() < 0.05);
    let [mean, variance] = moments(&simulator.experiment.directions).map(DVec3::truncate);
    assert!(
        mean.length() < 1e-15 && (variance.sqrt() / 0.001 - 1.0).abs().max_element() < 0.02,
        "{variance}"
    );
}

#[test]
fn each_spectrum_has_its_middle_and_its_width() {
    let inputs = Inputs::new(GEOMETRY);
    let usual = SimulatorOptions::default().wavelengths(60);
    let middle = inputs.detector.wavenumber();
    let width = 0.004 * inputs.detector.wavenumber();
    let triangle = inputs.file("a.txt", "# energy/keV current/A\n1 0\n8.964 0\n9.036 0\n9 3.5\n");
    for (options, variance) in [
        (usual.clone(), width * width / 12.0),
        (usual.clone().spectrum(Spectrum::Gaussian), width * width),
        (usual.clone().spectrum(Spectrum::TwoColour).colour_separation(1e8), width * width + 2.5e15),
        (usual.clone().spectrum(Spectrum::Sase).spike_width(5e6), width * width / 12.0 + 2.5e13),
        (usual.clone().spectrum_file(triangle), width * width / 6.0),
    ] {
        let shots = shots(&options, 1500);
        let moment = |power| {
            let of_all = shots
                .iter()
                .flat_map(Shot::spectrum)
                .map(|[wavelength, weight]| weight * (1.0 / wavelength - middle).powi(power));
            of_all.sum::<f64>() / shots.len() as f64
        };
        assert!(
            (moment(0) - 1.0).abs() < 1e-12 && moment(1).abs() < 0.03 * variance.sqrt(),
            "{}",
            options.spectrum
        );
        assert!((moment(2) / variance - 1.0).abs() < 0.02, "{}", options.spectrum);
        assert_eq!(shots[0].pulse.colours != shots[1].pulse.colours, options.spectrum == Spectrum::Sase);
        let density = &shots[0].pulse.density;
        let [low, high] = shots[0].pulse.density.span();
        assert!(
            (density.grid(1000).map(|at| density.at(at)).sum::<f64>() * (high - low) / 1000.0 - 1.0).abs()
                < 1e-3
        );
    }
}

#[test]
fn two_sharp_colours_are_not_lost_between_the_samples() {
    let inputs = Inputs::new(&GEOMETRY.replace("bandwidth = 0.004\n", ""));
    let shot = inputs
        .simulator(&cpu(), &SimulatorOptions::default().spectrum(Spectrum::TwoColour))
        .unwrap()
        .shot(0, None)
        .unwrap();
    let offsets: Vec<_> = shot
        .pulse
        .colours
        .iter()
        .flat_map(|[at, weight]| [(at - inputs.detector.wavenumber()) / 4e6, *weight])
        .collect();
    assert!(distance(&offsets, &[-1.0, 0.5, 1.0, 0.5]) < 1e-6);
}
