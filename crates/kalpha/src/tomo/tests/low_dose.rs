//! Total variation with its defaults: it converges soon, and weighs rays by their photons.

use super::solvers::{each_kind_of_device, noisy, project, solve, with};
use super::*;
use crate::Simulation;
use crate::testing::{devices, distance, noise};

/// The line integrals that a beam of this many `photons` a ray would measure.
fn counted(exact: &[f32], photons: f32) -> Vec<f32> {
    let measured = |(value, twelve): (&f32, &[f32])| {
        let mean = photons * (-value).exp();
        -((mean + mean.sqrt() * twelve.iter().sum::<f32>() / 2.0) / photons).ln()
    };
    exact.iter().zip(noise(12 * exact.len(), 7).chunks(12)).map(measured).collect()
}

/// A rod with a pore and a grain. A ray through its middle keeps about e^-3 of the beam.
fn rod([depth, height, width]: [usize; 3]) -> Vec<f32> {
    let value = |at: usize| {
        let x = (at % width) as f32 / width as f32 - 0.5;
        let y = (at / width % height) as f32 / height as f32 - 0.5;
        let z = ((at / width / height) as f32 - depth as f32 / 2.0) / width as f32;
        let is_in_ball = |middle: f32, radius: f32| f32::from((x - middle).hypot(y).hypot(z) < radius);
        (f32::from(x.hypot(y) < 0.4) - is_in_ball(0.2, 0.1) + is_in_ball(-0.15, 0.07)) * 3.75 / width as f32
    };
    (0..depth * height * width).map(value).collect()
}

#[test]
fn tv_stops_soon_and_close_to_where_it_would_end() {
    let cone = Geometry::cone(&full_turn(48), [12, 48], 160.0, 160.0);
    for geometry in [Geometry::parallel(&half_turn(60), [4, 80]), cone] {
        let truth = rod(geometry.volume_shape());
        let cpu = &devices()[0];
        let data = counted(&project(cpu, &geometry, ProjectorKind::Direct, &truth), 600.0);
        let (converged, _) = solve(cpu, &geometry, &with(Method::Tv).iterations(400), &data);
        let unsmoothed = distance(&solve(cpu, &geometry, &Algorithm::default(), &data).0, &truth);
        for device in each_kind_of_device().into_iter().filter(crate::testing::is_fast) {
            let (volume, solution) = solve(&device, &geometry, &with(Method::Tv), &data);
            let case = format!("{device:?}, {:?}", geometry.projections_shape());
            assert!(solution.residuals.len() <= 80, "{case}: {} iterations", solution.residuals.len());
            let [error, least] = [&volume, &converged].map(|volume| distance(volume, &truth));
            assert!(error < 1.2 * least, "{case}: {error} against {least}");
            assert!(distance(&volume, &truth) < unsmoothed / 2.0, "{case}: {}", distance(&volume, &truth));
        }
    }
}

#[test]
fn rays_are_weighed_by_their_photons_only_where_the_noise_is_that_of_photons() {
    let geometry = Geometry::parallel(&half_turn(90), [4, 96]);
    let truth = rod(geometry.volume_shape());
    let cpu = &devices()[0];
    let data = counted(&project(cpu, &geometry, ProjectorKind::Direct, &truth), 1000.0);
    let (weighed, solution) = solve(cpu, &geometry, &with(Method::Tv), &data);
    assert!(solution.has_photon_weights);
    let (equal, solution) = solve(cpu, &geometry, &with(Method::Tv).ray_weights(RayWeights::equal()), &data);
    assert!(!solution.has_photon_weights);
    assert!(distance(&weighed, &truth) < 0.9 * distance(&equal, &truth));
    // Weights that followed each ray's own noise would favour the bright rays, and so lower the values.
    let mass = weighed.iter().sum::<f32>() / truth.iter().sum::<f32>();
    assert!((mass - 1.0).abs() < 0.01, "{mass}");

    let simulation = Simulation::new([60, 2, 96]).unwrap();
    let evenly_noisy = noisy(&simulation, 0.05);
    assert!(!solve(cpu, simulation.geometry(), &with(Method::Tv), &evenly_noisy).1.has_photon_weights);
}

#[test]
fn counts_as_weights_suit_a_dense_sample_even_with_a_hot_pixel_or_a_dead_one() {
    let geometry = Geometry::parallel(&half_turn(90), [2, 64]);
    let truth: Vec<_> = rod(geometry.volume_shape()).iter().map(|value| 2.2 * value).collect();
    let cpu = &devices()[0];
    let data = counted(&project(cpu, &geometry, ProjectorKind::Direct, &truth), 1e5);
    let unsmoothed = distance(&solve(cpu, &geometry, &Algorithm::default(), &data).0, &truth);
    for odd_count in [1e5, 1e8, 0.0] {
        let mut counts: Vec<_> = data.iter().map(|value| 1e5 * (-value).exp()).collect();
        counts[64 * 7 + 1] = odd_count;
        let algorithm = with(Method::Tv)
            .projector(ProjectorKind::Direct)
            .ray_weights(RayWeights::new(&geometry.projections_shape(), &counts));
        let error = distance(&solve(cpu, &geometry, &algorithm, &data).0, &truth);
        assert!(error < unsmoothed / 2.0, "{odd_count}: {error} against {unsmoothed}");
    }
}
