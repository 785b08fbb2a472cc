use super::*;
use crate::Device;
use crate::testing::devices;

const COUNT: usize = 200_000;

fn draws(device: &Device, mean: f32, pattern: u64) -> Vec<f64> {
    let photons = Array::from_slice(device, &[COUNT], &vec![mean; COUNT]).unwrap();
    let panels = Array::zeros(device, &[COUNT]).unwrap();
    let gains = Array::from_slice(device, &[2], &[1.0, f32::INFINITY]).unwrap();
    let response = Response::ideal(&panels, &gains);
    let mut out = Array::zeros(device, &[COUNT]).unwrap();
    record(&photons, &response, Some(Noise { seed: 5, pattern }), &mut out).unwrap();
    out.to_vec().unwrap().into_iter().map(f64::from).collect()
}

/// Pearson's statistic against the exact distribution, in its own standard deviations.
fn misfit(draws: &[f64], mean: f64) -> f64 {
    let first = (mean - 9.0 * mean.sqrt()).max(0.0).floor();
    let counts = 0..(18.0 * mean.sqrt()) as usize + 30;
    let logs = counts.scan(0.0, |log, step| {
        Some(std::mem::replace(log, *log + (mean / (first + step as f64 + 1.0)).ln()))
    });
    let chances: Vec<f64> = logs.map(f64::exp).collect();
    let total = chances.iter().sum::<f64>();
    let mut seen = vec![0.0; chances.len()];
    draws.iter().for_each(|draw| seen[(draw - first) as usize] += 1.0);
    let mut bins = vec![[0.0; 2]];
    for (chance, seen) in chances.iter().zip(seen) {
        let last = bins.last_mut().unwrap();
        *last = [last[0] + chance / total * COUNT as f64, last[1] + seen];
        if last[0] > 15.0 {
            bins.push([0.0; 2]);
        }
    }
    let rest = bins.pop().unwrap();
    let last = bins.last_mut().unwrap();
    *last = [last[0] + rest[0], last[1] + rest[1]];
    let pearson = bins.iter().map(|[due, seen]| (seen - due).powi(2) / due).sum::<f64>();
    let freedom = bins.len() as f64 - 1.0;
    (pearson - freedom) / (2.0 * freedom).sqrt()
}

#[test]
fn the_noise_is_poisson_at_every_mean() {
    for device in devices() {
        for (pattern, mean) in
            (0..).zip([1e-3, 0.3, 1.0, 4.5, 11.99, 12.0, 30.7, 99.5, 101.0, 1e3, 1e5, 1e7, 3e9, 1e11])
        {
            let draws = draws(&device, mean, pattern);
            let mean = f64::from(mean);
            let moment =
                |power| draws.iter().map(|draw| (draw - mean).powi(power)).sum::<f64>() / COUNT as f64;
            let scores = [
                moment(1) / (mean / COUNT as f64).sqrt(),
                (moment(2) - mean) / ((mean + 2.0 * mean * mean) / COUNT as f64).sqrt(),
                if mean < 1.6e7 { misfit(&draws, mean) } else { 0.0 },
            ];
            assert!(scores.iter().all(|score| score.abs() < 4.0), "{mean} on {device:?}: {scores:?}");
            assert!(draws.iter().all(|&draw| draw >= 0.0 && draw.fract() == 0.0));
        }
    }
}

#[test]
fn devices_draw_alike_and_neither_pixels_nor_patterns_are_related() {
    let devices = devices();
    for mean in [2.0, 50.0] {
        let [first, second] = [0, 1 << 32].map(|pattern| draws(&devices[0], mean, pattern));
        for device in &devices {
            assert!(
                draws(device, mean, 0).iter().zip(&first).filter(|(one, other)| one != other).count() < 20,
                "{device:?}"
            );
        }
        for other in [&second[..], &first[1..]] {
            let mean = f64::from(mean);
            let covariance =
                first.iter().zip(other).map(|(one, other)| (one - mean) * (other - mean)).sum::<f64>();
            assert!((covariance / mean / (COUNT as f64).sqrt()).abs() < 4.0);
        }
    }
}
