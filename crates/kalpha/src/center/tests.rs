//! Simulated sinograms of discs, whose axis is known.

use std::f64::consts::{PI, TAU};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

use super::*;
use crate::DeviceId;

#[derive(Debug, Clone, Copy)]
struct Case {
    center: f64,
    columns: usize,
    views: usize,
    turn: f64,
    rows: usize,
    /// Of the sample.
    radius: f64,
    fan: Option<[f64; 2]>,
    /// Standard deviations of the attenuation, in each pixel and in each column.
    noise: f64,
    rings: f64,
    /// How far the sample moves sideways during the scan.
    drift: f64,
    /// Columns a row.
    tilt: f64,
}

const CLEAN: Case = Case {
    center: 131.3,
    columns: 256,
    views: 240,
    turn: PI,
    rows: 1,
    radius: 90.0,
    fan: None,
    noise: 0.0,
    rings: 0.0,
    drift: 0.0,
    tilt: 0.0,
};

impl Case {
    fn find(self, seed: u64) -> Result<Center> {
        let mut random = SmallRng::seed_from_u64(seed);
        let radius = self.radius;
        let angles: Vec<_> = (0..self.views)
            .map(|view| 0.3 * seed as f64 + self.turn * view as f64 / self.views as f64)
            .collect();
        let mut sinogram = |row: usize| {
            let mut disc = |number: usize| {
                let size = if number == 0 { 0.9 * radius } else { random.random_range(0.02..0.2) * radius };
                let (sine, cosine) = random.random_range(0.0..TAU).sin_cos();
                let away = random.random_range(0.0..radius - size);
                let density = if number == 0 { 1.0 } else { random.random_range(-0.5..1.0) };
                [away * cosine, away * sine, size, density / radius]
            };
            let discs: Vec<_> = (0..20).map(&mut disc).collect();
            let mut normal = || random.sample::<f64, _>(StandardNormal);
            let stripes: Vec<_> = (0..self.columns)
                .map(|_| self.rings * normal() * if normal() > 2.0 { 10.0 } else { 1.0 })
                .collect();
            let pixel = |place: usize| {
                let view = place / self.columns;
                let column = place % self.columns;
                let center = self.center
                    + self.tilt * row as f64
                    + self.drift * (view as f64 / self.views as f64 - 0.5);
                let ray = |part: f64| {
                    let along = column as f64 + part - center;
                    let (slant, offset) = self.fan.map_or((0.0, along), |[axis, depth]| {
                        ((along / depth).atan(), axis * (along / depth).atan().sin())
                    });
                    let (sine, cosine) = (angles[view] - slant).sin_cos();
                    discs
                        .iter()
                        .map(|[x, y, size, density]| {
                            density * (size * size - (x * cosine + y * sine - offset).powi(2)).max(0.0).sqrt()
                        })
                        .sum::<f64>()
                };
                let value = [-1.0 / 3.0, 0.0, 1.0 / 3.0].map(ray).iter().sum::<f64>() / 3.0;
                (value + stripes[column] + self.noise * (value / 2.0).exp() * normal()) as f32
            };
            (row, (0..self.views * self.columns).map(pixel).collect())
        };
        let rows = (0..self.rows).map(&mut sinogram).collect();
        estimate(
            Sinograms { rows, angles: angles.clone(), columns: self.columns, fan: self.fan },
            0,
            &Device::open(DeviceId::Cpu).unwrap(),
        )
    }
}

#[test]
fn a_clean_phantom_gives_its_axis_wherever_that_is() {
    let fan = Some([300.0, 450.0]);
    let kinds = [
        CLEAN,
        Case { turn: TAU, views: 301, ..CLEAN },
        Case { turn: -TAU, fan, ..CLEAN },
        Case { turn: PI + 0.62, fan, radius: 60.0, ..CLEAN },
    ];
    let cases = kinds.into_iter().flat_map(|kind| {
        [14.6, 40.25, 97.0, 127.5, 131.3, 188.8, 239.1].map(|center| Case { center, ..kind })
    });
    let wide = Case { columns: 1500, views: 900, center: 801.7, radius: 600.0, ..CLEAN };
    let limited = Case { turn: 2.4, ..CLEAN };
    for (seed, case) in (0..).zip(cases.chain([wide, limited])) {
        let found = case.find(seed).unwrap_or_else(|error| panic!("{case:?}: {error}"));
        assert!((found.center - case.center).abs() <= 0.15, "{case:?}: {found:?}");
    }
}

/// Each fault alone, and all together.
fn faulty(seed: u64) -> Case {
    let mut random = SmallRng::seed_from_u64(!seed);
    let usual = Case {
        center: random.random_range(95.0..160.0),
        noise: 0.01,
        rows: random.random_range(1..=3),
        ..CLEAN
    };
    let usual = if seed.is_multiple_of(7) { Case { turn: TAU, ..usual } } else { usual };
    let drift = random.random_range(-1.5..1.5);
    match seed % 6 {
        0 => Case { noise: 0.06, ..usual },
        1 => Case { rings: 0.02, ..usual },
        2 => Case { drift, ..usual },
        3 => Case { views: random.random_range(30..60), ..usual },
        4 => Case { radius: 200.0, ..usual },
        _ => Case { noise: 0.02, rings: 0.01, drift: drift / 2.0, views: 90, radius: 150.0, ..usual },
    }
}

#[test]
fn faulty_scans_give_their_axis_and_an_honest_uncertainty() {
    let outcome = |seed| {
        faulty(seed).find(seed).map(|found| ((found.center - faulty(seed).center).abs(), found)).unwrap()
    };
    let mut outcomes: Vec<_> = (0..100).into_par_iter().map(outcome).collect();
    let median = |outcomes: &mut Vec<(f64, Center)>, of: fn(&(f64, Center)) -> f64| {
        of(outcomes.select_nth_unstable_by(50, |one, other| of(one).total_cmp(&of(other))).1)
    };
    let covered = outcomes.iter().filter(|(error, found)| *error <= found.uncertainty).count();
    let warned = outcomes.iter().filter(|(_, found)| !found.warnings.is_empty()).count();
    let error = median(&mut outcomes, |of| of.0);
    let uncertainty = median(&mut outcomes, |of| of.1.uncertainty);
    let worst = outcomes.iter().map(|of| of.0).fold(0.0, f64::max);
    println!(
        "median error {error:.3}, largest {worst:.2}, median uncertainty {uncertainty}, {covered} covered, {warned} warned of"
    );
    assert!(error <= 0.15 && covered >= 90 && uncertainty < 0.3 && warned <= 15);
    assert!(outcomes.iter().all(|(error, found)| *error < 0.7 || !found.warnings.is_empty()));
}

#[test]
fn nothing_to_go_by_is_refused_and_doubt_is_warned_of() {
    let empty = Case { radius: 1e-3, ..CLEAN };
    for (seed, case) in (0..).zip([
        empty,
        Case { noise: 0.02, ..empty },
        Case { noise: 0.01, rings: 0.02, turn: TAU, ..empty },
        Case { turn: 2.0, radius: 200.0, ..CLEAN },
    ]) {
        let found = case.find(seed);
        assert!(
            found.as_ref().is_err_and(|error| error.to_string().contains("--center")),
            "{case:?}: {found:?}"
        );
    }
    let tilted = Case { rows: 5, tilt: 0.5, noise: 0.01, ..CLEAN }.find(1).unwrap();
    assert!(
        tilted.warnings.iter().any(|warning| warning.contains("tilted"))
            && (tilted.center - 132.3).abs() < tilted.uncertainty,
        "{tilted:?}"
    );
}
