//! Masks in 3D, and a weight for each ray.

use super::solvers::{SOLVERS, each_kind_of_device, project, solve, with};
use super::*;
use crate::testing::{devices, distance, noise};

#[test]
fn two_measurements_of_each_ray_give_their_weighted_mean() {
    let once = Geometry::parallel(&half_turn(24), [2, 16]);
    let twice = Geometry::parallel(&half_turn(24).repeat(2), [2, 16]);
    let blob =
        |at: usize| (-((at % 16) as f32 - 7.0).hypot((at / 16 % 16) as f32 - 8.0).powi(2) / 12.0).exp();
    let truth: Vec<_> = (0..2 * 16 * 16).map(blob).collect();
    let first = project(&devices()[0], &once, ProjectorKind::Direct, &truth);
    let data: Vec<_> = first.iter().copied().chain(first.iter().map(|value| 2.0 * value)).collect();
    // The second measurement counts three times as much as the first in row 0, and a third as much in row 1.
    let weight = |ray: usize| if (ray / 16).is_multiple_of(2) == (ray >= first.len()) { 30.0 } else { 10.0 };
    let weights =
        RayWeights::new(&twice.projections_shape(), &(0..data.len()).map(weight).collect::<Vec<_>>());
    for device in each_kind_of_device() {
        // A subset of SART may hold only one of the two measurements.
        for method in [Method::Sirt, Method::Cgls, Method::Mlem, Method::Tv] {
            let algorithm =
                with(method).projector(ProjectorKind::Direct).iterations(60).ray_weights(weights.clone());
            let algorithm = if method == Method::Tv { algorithm.tv_weight(1e-3) } else { algorithm };
            let (volume, _) = solve(&device, &twice, &algorithm, &data);
            for (slice, factor) in volume.chunks(256).zip([1.75, 1.25]) {
                let expected: Vec<_> = truth[..256].iter().map(|value| factor * value).collect();
                assert!(
                    distance(slice, &expected) < 0.04,
                    "{method} on {device:?}: {}",
                    distance(slice, &expected)
                );
            }
        }
    }
}

#[test]
fn masks_in_3d_hold_for_each_slice_and_each_row() {
    let angles = full_turn(14);
    for geometry in [Geometry::parallel(&angles, [5, 12]), Geometry::cone(&angles, [5, 12], 60.0, 60.0)] {
        let chosen = |shape: [usize; 3], seed| -> Vec<_> {
            noise(shape.iter().product(), seed).iter().map(|&value| value < 0.6).collect()
        };
        let is_solved = chosen(geometry.volume_shape(), 1);
        let is_sound = chosen(geometry.projections_shape(), 2);
        let clean = project(&devices()[0], &geometry, ProjectorKind::Direct, &vec![0.1; is_solved.len()]);
        let spoilt: Vec<_> = clean
            .iter()
            .zip(&is_sound)
            .map(|(&value, &is_sound)| if is_sound { value } else { 99.0 })
            .collect();
        for (device, method) in
            each_kind_of_device().iter().flat_map(|device| SOLVERS.map(|method| (device, method)))
        {
            let algorithm = with(method)
                .iterations(3)
                .mask(Mask::new_3d(geometry.volume_shape(), &is_solved))
                .ray_mask(Mask::new_3d(geometry.projections_shape(), &is_sound));
            let (volume, _) = solve(device, &geometry, &algorithm, &spoilt);
            assert!(volume == solve(device, &geometry, &algorithm, &clean).0, "{method} on {device:?}");
            assert!(
                volume.iter().map(|&value| value != 0.0).eq(is_solved.iter().copied()),
                "{method} on {device:?}"
            );
        }
    }
}

#[test]
fn weights_that_do_not_suit_are_refused() {
    let geometry = Geometry::parallel(&half_turn(3), [2, 4]);
    let weighted = |shape: &[usize], value: f32| {
        with(Method::Cgls).ray_weights(RayWeights::new(shape, &vec![value; shape.iter().product()]))
    };
    for (algorithm, expected) in [
        (weighted(&[3, 3, 4], 1.0), "needs the shape [3, 2, 4]"),
        (weighted(&[2, 3, 4], 1.0), "needs the shape [3, 2, 4]"),
        (weighted(&[4, 3], 1.0), "needs the shape [3, 4]"),
        (weighted(&[12], 1.0), "needs the shape [3, 4]"),
        (weighted(&[3, 4], -1.0), "not below 0"),
        (weighted(&[3, 4], f32::NAN), "must be finite"),
        (weighted(&[3, 4], 0.0), "leaves nothing"),
        (weighted(&[3, 4], 1.0).method(Method::Fbp), "does nothing"),
        (with(Method::Cgls).ray_weights(RayWeights::equal()), "It is for tv"),
        (with(Method::Cgls).mask(Mask::new_3d([3, 4, 4], &[true; 48])), "needs the shape [2, 4, 4]"),
    ] {
        let error = ReconPlan::new(&devices()[0], &geometry, &algorithm).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
