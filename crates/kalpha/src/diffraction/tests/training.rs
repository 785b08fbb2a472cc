//! Blanks, several crystals, jitter, and the flaws of a detector.

use super::*;

/// The first `count` patterns, in random orientations.
pub(super) fn patterns(simulator: &mut Simulator, count: u64) -> Vec<Vec<f32>> {
    let mut pattern = Array::zeros(&simulator.device, &simulator.experiment.detector.shape()).unwrap();
    let render = |number| {
        simulator.render(&simulator.shot(number, None).unwrap(), &mut pattern).unwrap();
        pattern.to_vec().unwrap()
    };
    (0..count).map(render).collect()
}

/// The mean and the standard deviation.
fn moments(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let values: Vec<_> = values.collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    [mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt()]
}

fn with_jitter(options: SimulatorOptions) -> SimulatorOptions {
    options.pulse_jitter(0.3).wavelength_jitter(0.02).distance_jitter(2e-3).center_jitter(1e-3)
}

#[test]
fn shots_vary_as_much_as_was_asked() {
    let options = with_jitter(SimulatorOptions::default()).hit_rate(0.6).crystals(1..=3);
    let simulator = Inputs::new(GEOMETRY).simulator(&cpu(), &options).unwrap();
    let shots: Vec<_> = (0..20_000).map(|number| simulator.shot(number, None).unwrap()).collect();
    let check = |of: &dyn Fn(&Shot) -> f64, mean: f64, deviation: f64| {
        let [found_mean, found_deviation] = moments(shots.iter().map(of));
        assert!(
            (found_mean - mean).abs() < 0.03 * deviation && (found_deviation / deviation - 1.0).abs() < 0.03,
            "{mean}"
        );
    };
    check(&Shot::photons, 1e12, 3e11);
    check(&|shot| shot.wavelength() * simulator.experiment.detector.wavenumber(), 1.0, 0.02);
    for (axis, deviation) in [1e-3, 1e-3, 2e-3].into_iter().enumerate() {
        check(&|shot| shot.detector_shift()[axis], 0.0, deviation);
    }
    for (count, share) in [0.4, 0.2, 0.2, 0.2f64].into_iter().enumerate() {
        check(&|shot| f64::from(shot.crystals().len() == count), share, (share * (1.0 - share)).sqrt());
    }
}

#[test]
fn a_jittered_shot_is_the_plain_shot_of_the_geometry_that_its_truth_states() {
    let plain = SimulatorOptions::default().cells([14, 11, 17]).water(3e-6).polarisation(0.9).oversample(3);
    let inputs = Inputs::new(GEOMETRY).with_list();
    for device in devices() {
        let jittered = with_jitter(plain.clone()).background(0.5);
        let (found, shot) = inputs.pattern(&device, &jittered, QUATERNION);
        let [x, y, z] = shot.detector_shift();
        let geometry = GEOMETRY
            .replace("photon_energy = 9000 eV", &format!("wavelength = {} m", shot.wavelength()))
            .replace(
                "clen = 60 mm",
                &format!("clen = {}\ndetector_shift_x = {x}\ndetector_shift_y = {y}", 0.06 + z),
            );
        let moved = Inputs::new(&geometry).with_list();
        let stated = plain.clone().photons(shot.photons()).background(0.5 * shot.photons() / 1e12);
        let (expected, plain_shot) = moved.pattern(&device, &stated, QUATERNION);
        assert!(distance(&found, &expected) < 1e-4, "{device:?}");
        assert!(distance(&found, &inputs.pattern(&device, &stated, QUATERNION).0) > 0.1);

        let peaks = inputs.simulator(&device, &jittered).unwrap().peaks(&shot).unwrap();
        let expected = moved.simulator(&device, &stated).unwrap().peaks(&plain_shot).unwrap();
        assert!(peaks.len() > 5 && peaks.len() == expected.len());
        for (peak, expected) in peaks.iter().zip(expected) {
            assert!(
                (peak.position[0] - expected.position[0]).hypot(peak.position[1] - expected.position[1])
                    < 1e-6
            );
        }
    }
}

#[test]
fn crystals_add_up_over_one_background_and_a_blank_has_only_that() {
    let inputs = Inputs::new(GEOMETRY).with_list();
    let plain = SimulatorOptions::default().cells([14, 11, 17]).oversample(2);
    for device in devices() {
        let wet = plain.clone().water(3e-6).noise(false);
        let mut simulator = inputs.simulator(&device, &wet.clone().crystals(1..=3).hit_rate(0.7)).unwrap();
        let water = inputs.pattern(&device, &wet.photons(1e12).hit_rate(0.0), QUATERNION).0;
        let mut counts_seen = [false; 4];
        for (number, found) in (0..).zip(patterns(&mut simulator, 16)) {
            let shot = simulator.shot(number, None).unwrap();
            let mut expected = water.clone();
            for crystal in shot.crystals() {
                let (own, _) = inputs.pattern(&device, &plain, crystal.quaternion());
                expected.iter_mut().zip(own).for_each(|(sum, value)| *sum += value);
            }
            assert!(distance(&found, &expected) < 1e-5, "{device:?}");
            let last_crystal = simulator.peaks(&shot).unwrap().last().map(|peak| peak.crystal);
            assert_eq!(last_crystal, shot.crystals().len().checked_sub(1));
            counts_seen[shot.crystals().len()] = true;
        }
        assert!(counts_seen == [true; 4] && water.iter().any(|&value| value > 0.0));
    }
}

#[test]
fn each_pixel_responds_as_its_flaws_say() {
    let inputs = Inputs::new(&format!("max_adu = 5000\n{GEOMETRY}"));
    let plain = SimulatorOptions::default().background(300.0).oversample(1);
    let flawed =
        plain.clone().gain_spread(0.1).dead_pixels(0.05).hot_pixels(0.1).beam_stop(4e-3).pedestal(20.0);
    for device in devices() {
        let flaws = inputs.simulator(&device, &flawed).unwrap().pixel_flaws().unwrap();
        let (ideal, _) = inputs.pattern(&device, &plain, QUATERNION);
        let (found, _) = inputs.pattern(&device, &flawed, QUATERNION);
        let pixels = || (0..ideal.len()).filter(|&place| ideal[place] > 0.0);
        for place in pixels().filter(|&place| ideal[place] < 3000.0) {
            let expected = match flaws.states[place] {
                PixelState::Good => ideal[place] * flaws.gains[place] + 20.0,
                PixelState::Dead => 0.0,
                PixelState::Hot => 5000.0,
                PixelState::Shadowed => 20.0,
            };
            assert!((found[place] - expected).abs() < 1e-2, "{device:?}");
        }
        let share = |state| moments(pixels().map(|place| f64::from(flaws.states[place] == state)))[0];
        assert!(
            (share(PixelState::Dead) - 0.05).abs() < 0.015 && (share(PixelState::Hot) - 0.1).abs() < 0.02
        );
        assert!((moments(pixels().map(|place| flaws.gains[place].into()))[1] - 0.1).abs() < 0.005);
        // The first panel's pixels in the row through the beam start 4 pixels from it, and the shadow ends at 16.
        let is_shadowed = |column: usize| flaws.states[11 * 48 + column] == PixelState::Shadowed;
        assert!((9..12).any(is_shadowed) && !(13..48).any(is_shadowed));
    }
}

#[test]
fn read_noise_is_gaussian_and_integers_are_rounded_and_clipped() {
    let inputs = Inputs::new(GEOMETRY);
    let noisy = SimulatorOptions::default().hit_rate(0.0).background(2.0).read_noise(3.0).pedestal(1.0);
    for device in devices() {
        let of_first_panel = |options: &SimulatorOptions| {
            let all = patterns(&mut inputs.simulator(&device, options).unwrap(), 50);
            all.iter()
                .flat_map(|pattern| &pattern[..40 * 48])
                .map(|&value| f64::from(value))
                .collect::<Vec<_>>()
        };
        let floats = of_first_panel(&noisy);
        let [mean, deviation] = moments(floats.iter().copied());
        assert!(
            (mean - 3.0).abs() < 0.04 && (deviation - 11f64.sqrt()).abs() < 0.03,
            "{device:?}: {mean} {deviation}"
        );
        let alone = of_first_panel(&noisy.clone().background(0.0).pedestal(0.0));
        assert!((moments(alone.iter().map(|value| (value / 3.0).powi(4)))[0] - 3.0).abs() < 0.12);

        let signed = of_first_panel(&noisy.clone().pixel_type(PixelType::I16));
        let unsigned = of_first_panel(&noisy.clone().pixel_type(PixelType::U16));
        assert!(floats.iter().zip(&signed).all(|(float, whole)| float.round_ties_even() == *whole));
        assert!(signed.iter().zip(unsigned).all(|(signed, unsigned)| signed.max(0.0) == unsigned));
        let bright = of_first_panel(&noisy.clone().background(1e5).pixel_type(PixelType::I16));
        assert!(bright.iter().all(|&value| value == 32767.0));
    }
}
