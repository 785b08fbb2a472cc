//! Which part of a crystal scatters, which reflections it has, and which of them are listed as peaks.

use std::f64::consts::PI;

use glam::DVec3;

use super::super::{illumination::lit_share, water};
use super::*;

fn sum(pattern: &[f32]) -> f64 {
    pattern.iter().map(|&value| f64::from(value)).sum()
}

fn shot(inputs: &Inputs, cells: [u32; 3], quaternion: [f64; 4]) -> Shot {
    let simulator = inputs.simulator(&cpu(), &SimulatorOptions::default().cells(cells)).unwrap();
    simulator.shot(0, Some(&Orientation::from_quaternion(quaternion).unwrap())).unwrap()
}

#[test]
fn only_what_the_beam_lights_scatters() {
    let mut inputs = Inputs::new(GEOMETRY);
    for cells in [[40, 30, 50], [400, 2, 3], [1, 200, 300]] {
        let shot = shot(&inputs, cells, QUATERNION);
        let all = (0..cells[0])
            .flat_map(|a| (0..cells[1]).flat_map(move |b| (0..cells[2]).map(move |c| [a, b, c])));
        let middle = |cell: [u32; 3]| {
            shot.crystal(0).cell * (DVec3::from(cell.map(f64::from)) + 0.5 - shot.crystal(0).counts() / 2.0)
        };
        let lit = all.filter(|&cell| middle(cell).truncate().length() < 80e-9).count() as f64;
        let share = lit_share(shot.crystal(0), 80e-9);
        assert!(
            (share * shot.crystal(0).counts().element_product() / lit - 1.0).abs() < 0.01,
            "{cells:?}: {share}"
        );
    }

    inputs.cell = Cell::new([5e-9; 3], [PI / 2.0; 3]).unwrap();
    let upright = [1.0, 0.0, 0.0, 0.0];
    let share = lit_share(shot(&inputs, [1000; 3], upright).crystal(0), 0.5e-6);
    assert!((share * 25.0 / (PI * 0.25) - 1.0).abs() < 0.002, "{share}");
    // All photons of a narrower beam cross the same thickness.
    let [wide, narrow] = [20e-9, 5e-9].map(|radius| {
        let options = SimulatorOptions::default().cells([10; 3]).beam_radius(radius).oversample(1);
        sum(&inputs.pattern(&cpu(), &options, upright).0)
    });
    assert!((wide / narrow - 1.0).abs() < 1e-4, "{wide} and {narrow}");
}

#[test]
fn a_centred_cell_gives_the_pattern_of_a_list_without_its_forbidden_reflections() {
    let cryst1 = |gamma: f64, group: &str| {
        format!("CRYST1   41.000   41.000   32.000  90.00  90.00 {gamma:6.2} {group}\n")
    };
    let keys = "CrystFEL unit cell file version 1.0\ncentering = I\na = 41 A\nb = 41 A\nc = 32 A\nal = 90 deg\nbe = 90 deg\nga = 90 deg\n";
    // Each cell with the points that its lattice has beside the corners, in sixths of the edges.
    let cases = [
        (cryst1(90.0, "C 2 2 21"), vec![[3, 3, 0]]),
        (cryst1(90.0, "F 2 2 2"), vec![[3, 3, 0], [0, 3, 3], [3, 0, 3]]),
        (cryst1(120.0, "R 3"), vec![[4, 2, 2]]),
        (cryst1(90.0, "R 3"), vec![]),
        (keys.into(), vec![[3, 3, 3]]),
    ];
    let options = SimulatorOptions::default().cells([6; 3]).oversample(2);
    for (text, points) in cases {
        let mut inputs = Inputs::new(GEOMETRY);
        inputs.cell = Cell::open(inputs.file("a.cell", &text)).unwrap();
        let is_allowed =
            |[h, k, l]: [i32; 3]| points.iter().all(|[a, b, c]| (h * a + k * b + l * c) % 6 == 0);
        let (centred, shot) = inputs.pattern(&cpu(), &options, QUATERNION);
        let peaks = inputs.simulator(&cpu(), &options).unwrap().peaks(&shot).unwrap();
        assert!(!peaks.is_empty() && peaks.iter().all(|peak| is_allowed(peak.indices)), "{text}");

        inputs.cell = Cell::new(inputs.cell.lengths(), inputs.cell.angles()).unwrap();
        let all = (-12..=12).flat_map(|h| (-12..=12).flat_map(move |k| (-12..=12).map(move |l| [h, k, l])));
        let rows: String =
            all.filter(|&at| is_allowed(at)).map(|[h, k, l]| format!("{h} {k} {l} 100 0 1 1\n")).collect();
        inputs.list = Some(Reflections::open(inputs.file("a.hkl", list_text("1", &rows)), None).unwrap());
        let listed = inputs.pattern(&cpu(), &options, QUATERNION).0;
        assert!(distance(&centred, &listed) < 1e-4, "{text}");
    }
}

#[test]
fn an_absent_friedel_mate_takes_the_listed_intensity() {
    let rows = "1 2 3 50 10 1 1\n2 0 1 7 - 1 1\n-2 0 -1 9 - 1 1\n";
    let list = Reflections::open(Inputs::new(GEOMETRY).file("a.hkl", list_text("2", rows)), None).unwrap();
    let wanted = [[-1, -2, -3], [1, 2, -3], [2, 0, 1], [-2, 0, -1], [1, -2, 3]];
    assert_eq!(wanted.map(|indices| list.intensity(indices)), [50.0, 50.0, 7.0, 9.0, 0.0]);
}

/// For each spot on the first panel with a pixel above `least`, its listed photons over those of its nine pixels. Each must be listed.
fn listed_shares(inputs: &Inputs, quaternion: [f64; 4], least: f32) -> Vec<f64> {
    let options = SimulatorOptions::default().cells([40, 30, 50]).wavelengths(1).photons(3e13).oversample(32);
    let (pattern, shot) = inputs.pattern(&cpu(), &options, quaternion);
    let peaks = inputs.simulator(&cpu(), &options).unwrap().peaks(&shot).unwrap();
    let around =
        |column: usize, row: usize| (0..9).map(move |at| (row + at / 3 - 1) * 48 + column + at % 3 - 1);
    let mut ratios = Vec::new();
    let mut spots = 0;
    for (column, row) in (2..38).flat_map(|row| (2..46).map(move |column| (column, row))) {
        let value = pattern[row * 48 + column];
        if value > least && around(column, row).all(|at| pattern[at] <= value) {
            spots += 1;
            let is_near =
                |peak: &&Peak| (peak.position[0] - column as f64).hypot(peak.position[1] - row as f64) < 1.5;
            let photons: f64 = around(column, row).map(|at| f64::from(pattern[at])).sum();
            ratios.extend(peaks.iter().find(is_near).map(|peak| peak.photons / photons));
        }
    }
    assert!(spots >= 5 && ratios.len() == spots, "{} of {spots}", ratios.len());
    ratios
}

#[test]
fn the_spots_of_side_lobes_are_listed_with_their_photons() {
    let mut inputs = Inputs::new(&GEOMETRY.replace("bandwidth = 0.004", "bandwidth = 0.0001")).with_list();
    listed_shares(&inputs, QUATERNION, 300.0);
    // With c along the beam, the sphere cuts only one row of side lobes. The main lobes of the other two axes hold 82% of a spot.
    inputs.cell = Cell::new(inputs.cell.lengths(), [PI / 2.0; 3]).unwrap();
    let shares = listed_shares(&inputs, [1.0, 0.0, 0.0, 0.0], 10.0);
    assert!(shares.iter().all(|share| (0.7..1.0).contains(share)), "{shares:?}");
}

#[test]
fn water_rises_towards_its_ring() {
    let at = |spacing: f64| water::scattering(1e10 / spacing) / water::scattering(0.0);
    assert!((1.8..2.4).contains(&at(5.4)) && at(10.0) < 1.2, "{} and {}", at(5.4), at(10.0));
}
