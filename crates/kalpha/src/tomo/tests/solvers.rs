//! The solvers.

use std::ops::ControlFlow;

use super::*;
use crate::testing::{devices, distance, gpus, noise};
use crate::{ErrorKind, Simulation};

pub(super) const SOLVERS: [Method; 5] = [Method::Sirt, Method::Sart, Method::Cgls, Method::Mlem, Method::Tv];

pub(super) fn with(method: Method) -> Algorithm {
    Algorithm::default().method(method)
}

/// The CPU's best path and the GPUs. The paths differ only in primitives, which have their own tests.
pub(super) fn each_kind_of_device() -> Vec<Device> {
    devices().into_iter().take(1).chain(gpus()).collect()
}

pub(super) fn solve(
    device: &Device,
    geometry: &Geometry,
    algorithm: &Algorithm,
    data: &[f32],
) -> (Vec<f32>, Solution) {
    let data = Array::from_slice(device, &geometry.projections_shape(), data).unwrap();
    let mut volume = poisoned(device, &geometry.volume_shape());
    let mut plan = ReconPlan::new(device, geometry, algorithm).unwrap();
    let solution = plan.solve(&data, &mut volume, |_| ControlFlow::Continue(())).unwrap();
    (volume.to_vec().unwrap(), solution)
}

pub(super) fn project(device: &Device, geometry: &Geometry, kind: ProjectorKind, volume: &[f32]) -> Vec<f32> {
    let volume = Array::from_slice(device, &geometry.volume_shape(), volume).unwrap();
    let mut projections = poisoned(device, &geometry.projections_shape());
    Projector::new(device, geometry, kind).unwrap().forward(&volume, &mut projections).unwrap();
    projections.to_vec().unwrap()
}

/// The phantom's projections with Gaussian noise, as a share of their RMS.
pub(super) fn noisy(simulation: &Simulation, share: f32) -> Vec<f32> {
    let exact = simulation.line_integrals().unwrap();
    let rms = (exact.iter().map(|value| value * value).sum::<f32>() / exact.len() as f32).sqrt();
    exact
        .iter()
        .zip(noise(12 * exact.len(), 3).chunks(12))
        .map(|(value, twelve)| value + share * rms * twelve.iter().sum::<f32>() / 2.0)
        .collect()
}

#[test]
fn every_solver_finds_the_phantom_and_reports_its_true_residual() {
    let parallel = Bench::new(half_turn(100), 72, None);
    let fan = Bench::new(full_turn(140), 72, Some([3.0, 5.0]));
    for (bench, kind) in [
        (&parallel, ProjectorKind::Direct),
        (&parallel, ProjectorKind::Fourier),
        (&fan, ProjectorKind::Direct),
    ] {
        let geometry = bench.geometry();
        let data = bench.projections();
        for (method, iterations) in SOLVERS.into_iter().zip([200, 15, 20, 60, 100]) {
            let mut first = None;
            for device in each_kind_of_device().into_iter().filter(crate::testing::is_fast) {
                let (volume, Solution { residuals, warnings, .. }) =
                    solve(&device, &geometry, &with(method).projector(kind).iterations(iterations), &data);
                let case = format!("{method}, {kind} on {device:?}");
                let last = residuals[residuals.len() - 1];
                let error = distance(&volume, &bench.volume());
                let mass = volume.iter().sum::<f32>() / bench.volume().iter().sum::<f32>();
                assert!(
                    error < 0.04 && (mass - 1.0).abs() < 0.005 && warnings.is_empty(),
                    "{case}: {error}, {mass}"
                );
                let measured = distance(&project(&device, &geometry, kind, &volume), &data);
                assert!((last / measured - 1.0).abs() < 0.01, "{case}: {last}, not {measured}");
                assert!((last / *first.get_or_insert(last) - 1.0).abs() < 0.1, "{case}: {last}, {first:?}");
            }
        }
    }
}

#[test]
fn the_residual_of_cgls_never_rises() {
    let simulation = Simulation::new([30, 3, 32]).unwrap();
    for device in each_kind_of_device() {
        for &kind in ProjectorKind::ALL {
            let geometry = simulation.geometry();
            let data = noisy(&simulation, 0.02);
            let (volume, solution) =
                solve(&device, geometry, &with(Method::Cgls).projector(kind).iterations(500), &data);
            assert!(
                solution.residuals.len() == 500
                    && solution.residuals.is_sorted_by(|before, after| *after <= before * (1.0 + 1e-7))
            );
            let measured = distance(&project(&device, geometry, kind, &volume), &data);
            assert!(
                (measured / solution.residuals[499] - 1.0).abs() < 0.01,
                "{kind} on {device:?}: {measured}"
            );
        }
    }
}

#[test]
fn tv_halves_the_error_of_fbp_from_60_noisy_views_at_any_scale() {
    let simulation = Simulation::new([60, 4, 128]).unwrap();
    let finer = Simulation::new([1, 4, 512]).unwrap();
    // A voxel is the mean of 16 finer ones, and is four times as wide.
    let averaged = |row: usize| {
        let fine = finer.slice(row).unwrap();
        (0..128 * 128).map(move |at| {
            (0..16).map(|n| fine[(at / 128 * 4 + n / 4) * 512 + at % 128 * 4 + n % 4]).sum::<f32>() / 4.0
        })
    };
    let geometry = simulation.geometry();
    let truth = (0..4).flat_map(averaged).collect::<Vec<_>>();
    for (device, scale) in each_kind_of_device().iter().zip([1.0, 1e-6, 1e5]) {
        let scaled = |values: &[f32]| values.iter().map(|value| scale * value).collect::<Vec<_>>();
        let error = |algorithm| {
            distance(
                &solve(device, geometry, &algorithm, &scaled(&noisy(&simulation, 0.02))).0,
                &scaled(&truth),
            )
        };
        let tv = error(with(Method::Tv).iterations(100));
        let fbp = error(with(Method::Fbp));
        assert!(tv <= fbp / 2.0, "{device:?}: {tv} against {fbp}");
    }
}

#[test]
fn padding_with_zeros_leaves_the_weight_of_tv_as_it_was() {
    let simulation = Simulation::new([40, 1, 64]).unwrap();
    let device = &devices()[0];
    let data = noisy(&simulation, 0.05);
    let once = with(Method::Tv).iterations(1);
    let padded: Vec<_> =
        data.chunks(64).flat_map(|line| [&[0.0; 48][..], line, &[0.0; 48]].concat()).collect();
    let weight = |columns, data| {
        solve(device, &Geometry::parallel(&half_turn(40), [1, columns]).size(64), &once, data)
            .1
            .tv_weight
            .unwrap()
    };
    assert!((weight(160, &padded) / weight(64, &data) - 1.0).abs() < 0.02);
}

#[test]
fn a_slice_is_the_same_alone_and_among_others_even_with_a_tolerance() {
    let simulation = Simulation::new([24, 21, 32]).unwrap();
    let geometry = simulation.geometry();
    let mut data = noisy(&simulation, 0.01);
    // An empty slice is done at once, and must spoil no other.
    data.chunks_mut(32).skip(4).step_by(21).for_each(|line| line.fill(0.0));
    for device in each_kind_of_device() {
        for method in &SOLVERS[..4] {
            let algorithm = with(*method).tolerance(0.08).iterations(90);
            let (all, solution) = solve(&device, geometry, &algorithm, &data);
            assert!(
                solution.residuals.len() < 90 && solution.residuals[solution.residuals.len() - 1] <= 0.08,
                "{method}"
            );
            assert!(all[4 * 1024..5 * 1024].iter().all(|&value| value == 0.0), "{method}");
            for row in [0, 5, 20] {
                let own: Vec<_> = data.chunks(32).skip(row).step_by(21).flatten().copied().collect();
                let (alone, _) = solve(&device, &geometry.part(0..24, 1), &algorithm, &own);
                assert!(distance(&alone, &all[row * 1024..][..1024]) < 1e-5, "{method} on {device:?}");
            }
        }
    }
}

#[test]
fn tv_in_slabs_has_no_seams() {
    let simulation = Simulation::new([20, 11, 32]).unwrap();
    let geometry = simulation.geometry();
    let data = noisy(&simulation, 0.05);
    for device in each_kind_of_device() {
        let algorithm = with(Method::Tv).iterations(30).start(Start::Fbp).bounds(0.0, 1.0);
        let (whole, solution) = solve(&device, geometry, &algorithm, &data);
        for rows in [1, 4] {
            let slab = geometry.part(0..20, rows);
            let mut parked = Parked::new(0..11);
            let mut plan = ReconPlan::new(&device, &slab, &algorithm).unwrap();
            let mut views = poisoned(&device, &slab.projections_shape());
            let mut volume = poisoned(&device, &slab.volume_shape());
            for first in (0..11).step_by(rows) {
                let lines = (0..20 * rows)
                    .flat_map(|line| &data[(line / rows * 11 + (first + line % rows).min(10)) * 32..][..32]);
                views.upload(&lines.copied().collect::<Vec<_>>()).unwrap();
                parked.add(&mut plan, &views, &mut volume, rows.min(11 - first)).unwrap();
            }
            let joined =
                Solution::from(parked.solve(&mut plan, &mut views, &mut volume, &mut |_| Ok(())).unwrap());
            let slices: Vec<_> = (0..11usize.div_ceil(rows))
                .flat_map(|slab| parked.volume(slab))
                .copied()
                .take(whole.len())
                .collect();
            assert!(
                distance(&slices, &whole) < 1e-5 && distance(&joined.residuals, &solution.residuals) < 1e-5,
                "{device:?}"
            );
            assert_eq!(joined.tv_weight, solution.tv_weight);
        }
        // The slices do hold on to one another, or there would be no seam to test.
        let first: Vec<_> = data.chunks(32).step_by(11).flatten().copied().collect();
        let (alone, _) = solve(
            &device,
            &geometry.part(0..20, 1),
            &algorithm.tv_weight(solution.tv_weight.unwrap()),
            &first,
        );
        assert!(distance(&alone, &whole[..1024]) > 0.01);
    }
}

#[test]
fn bounds_and_masks_hold_and_masked_rays_do_not_count() {
    let bench = Bench::new(half_turn(40), 48, None);
    let geometry = bench.geometry();
    let clean = bench.projections();
    let is_sound = |ray: usize| ray % 48 != 20 && ray / 48 != 7;
    let spoilt: Vec<_> = clean
        .iter()
        .enumerate()
        .map(|(at, &value)| if is_sound(at / 96 * 48 + at % 48) { value } else { 99.0 })
        .collect();
    let rays = Mask::new([40, 48], &(0..40 * 48).map(is_sound).collect::<Vec<_>>());
    let disc = disc([48; 2]);
    for device in each_kind_of_device() {
        for (method, &kind) in
            SOLVERS.into_iter().flat_map(|method| ProjectorKind::ALL.iter().map(move |kind| (method, kind)))
        {
            let algorithm =
                with(method).projector(kind).iterations(8).mask(Mask::disc()).ray_mask(rays.clone());
            let has_bounds = !matches!(method, Method::Cgls | Method::Mlem);
            let algorithm = if has_bounds { algorithm.bounds(0.01, 0.5) } else { algorithm };
            let (volume, _) = solve(&device, &geometry, &algorithm, &spoilt);
            assert!(volume == solve(&device, &geometry, &algorithm, &clean).0, "{method} on {device:?}");
            for (&value, &is_in) in volume.iter().zip(disc.iter().cycle()) {
                assert!(
                    if is_in == 0.0 { value == 0.0 } else { !has_bounds || (0.01..=0.5).contains(&value) },
                    "{method}"
                );
            }
        }
    }
}

#[test]
fn a_solver_starts_from_fbp_goes_on_from_a_volume_and_can_be_stopped() {
    let bench = Bench::new(half_turn(60), 48, None);
    let geometry = bench.geometry();
    let device = &devices()[0];
    for method in SOLVERS {
        let first = |start| {
            solve(device, &geometry, &with(method).iterations(1).start(start), &bench.projections())
                .1
                .residuals[0]
        };
        assert!(first(Start::Fbp) < first(Start::Zero) / 3.0, "{method}");
    }
    let data = Array::from_slice(device, &geometry.projections_shape(), &bench.projections()).unwrap();
    let mut volume = poisoned(device, &geometry.volume_shape());
    let mut plan = ReconPlan::new(device, &geometry, &with(Method::Sirt).iterations(5)).unwrap();
    assert!(
        plan.refine(&data, &mut volume, |_| ControlFlow::Continue(()))
            .unwrap_err()
            .to_string()
            .contains("of the start")
    );
    let stop = |iteration: Iteration| {
        if iteration.number == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    assert_eq!(plan.solve(&data, &mut volume, stop).unwrap_err().kind(), ErrorKind::Interrupted);
    plan.refine(&data, &mut volume, |_| ControlFlow::Continue(())).unwrap();
    assert!(
        volume.to_vec().unwrap()
            == solve(device, &geometry, &with(Method::Sirt).iterations(7), &bench.projections()).0
    );
}

#[test]
fn bad_data_is_refused_and_a_sample_that_is_cut_off_is_warned_of() {
    let simulation = Simulation::new([20, 3, 32]).unwrap();
    let geometry = simulation.geometry();
    let mut data = simulation.line_integrals().unwrap();
    let cropped = solve(&devices()[0], &geometry.clone().size(16), &with(Method::Cgls), &data).1;
    assert!(cropped.warnings[0].contains("wider than the slice"));
    data[32 * 7] = f32::INFINITY;
    for device in each_kind_of_device() {
        let data = Array::from_slice(&device, &geometry.projections_shape(), &data).unwrap();
        let mut plan = ReconPlan::new(&device, geometry, &with(Method::Cgls)).unwrap();
        assert!(
            plan.run(&data, &mut poisoned(&device, &geometry.volume_shape()))
                .unwrap_err()
                .to_string()
                .contains("slice 1 of the projections")
        );
    }
}
