//! Automatic oversampling against a grid so fine that it has converged.

use super::*;
use crate::testing::gpus;

const UPRIGHT: [f64; 4] = [1.0, 0.0, 0.0, 0.0];

fn error_of_auto(
    inputs: &Inputs,
    options: &SimulatorOptions,
    quaternion: [f64; 4],
    sides: &[usize],
    devices: &[Device],
) -> f64 {
    let on_grid =
        |&side: &usize| inputs.pattern(&devices[0], &options.clone().oversample(side), quaternion).0;
    let grids: Vec<_> = sides.iter().map(on_grid).collect();
    let converged: Vec<_> = (0..grids[0].len())
        .map(|at| grids.iter().map(|grid| grid[at]).sum::<f32>() / sides.len() as f32)
        .collect();
    let patterns: Vec<_> =
        devices.iter().map(|device| inputs.pattern(device, options, quaternion).0).collect();
    for (pattern, device) in patterns.iter().zip(devices) {
        assert!(distance(pattern, &patterns[0]) < 1e-3, "{device:?} with {options:?}");
    }
    patterns.iter().map(|pattern| distance(pattern, &converged)).fold(0.0, f64::max)
}

#[test]
fn auto_is_within_two_percent_where_four_by_four_is_not() {
    let inputs = Inputs::new(GEOMETRY).with_list();
    let devices = devices();
    let usual = SimulatorOptions::default().wavelengths(1);
    let large = usual.clone().sizes(500e-9, 500e-9);
    let cases = [
        usual.clone().cells([1, 1, 1]),
        usual.clone().cells([2, 30, 1]),
        usual.clone(),
        usual.clone().profile(Profile::Flat),
        usual.clone().cells([30, 25, 40]).gradients(Gradients::Phased).mosaic(0.01, 2),
        large.clone(),
        large.clone().photons(1.0),
        large.clone().profile(Profile::NoFringes),
    ];
    for (options, quaternion) in cases.iter().flat_map(|options| [(options, QUATERNION), (options, UPRIGHT)])
    {
        let error = error_of_auto(&inputs, options, quaternion, &[128], &devices);
        assert!(error < 0.02, "{error} with {options:?}");
    }
    let [coarse, fine] =
        [4, 128].map(|side| inputs.pattern(&cpu(), &large.clone().oversample(side), QUATERNION).0);
    assert!(distance(&coarse, &fine) > 0.1);
}

#[test]
fn auto_holds_where_peaks_are_saturated_or_miss_the_detector() {
    let options = SimulatorOptions::default().wavelengths(1).cells([90, 70, 110]).photons(1e6);
    for geometry in [format!("max_adu = 1e-6\n{GEOMETRY}"), GEOMETRY.replace("res = 4000", "res = 40000")] {
        assert!(
            error_of_auto(&Inputs::new(&geometry), &options, QUATERNION, &[128], &[cpu()]) < 0.02,
            "{geometry}"
        );
    }
}

#[test]
#[ignore = "takes many minutes without a GPU"]
fn auto_is_within_two_percent_in_many_random_cases() {
    let inputs = Inputs::new(GEOMETRY).with_list();
    let devices = [gpus().swap_remove(0)];
    let mut worst = [0f64; 3];
    for seed in 0..900 {
        let random: Vec<_> = noise(9, seed).into_iter().map(f64::from).collect();
        let cells = [0, 1, 2]
            .map(|axis| 10f64.powf(1.1 + random[3] * 0.9 + random[axis] * 0.3).round().max(1.0) as u32);
        let turn = glam::DVec4::from_slice(&random[4..8]).normalize().to_array();
        let profile = Profile::ALL[seed as usize % 3];
        let options = SimulatorOptions::default()
            .wavelengths(1)
            .cells(cells)
            .profile(profile)
            .photons(10f64.powf(9.0 + 6.0 * random[8]));
        let quaternion = if seed % 5 == 0 { UPRIGHT } else { turn };
        // No one grid has converged on the sliver of a box.
        let sides: &[usize] = if profile == Profile::Flat { &[1021, 937, 853] } else { &[256] };
        if inputs.pattern(&devices[0], &options, quaternion).0.iter().any(|&value| value > 0.0) {
            let error = error_of_auto(&inputs, &options, quaternion, sides, &devices);
            assert!(error < 0.02, "{error} for seed {seed}, {cells:?}, {profile}");
            worst[profile as usize] = worst[profile as usize].max(error);
        }
    }
    println!("the largest errors of {:?} are {worst:?}", Profile::ALL);
}
