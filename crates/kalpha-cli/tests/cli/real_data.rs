//! A synchrotron scan of a tooth, against reconstructions by other programs. No gain or shift is fitted.

use crate::support::*;

const SIZE: usize = 640;

fn inside_circle(volume: &[f32]) -> Vec<f32> {
    let is_inside = |at: usize| ((at % SIZE) as f64 - 319.5).hypot((at / SIZE % SIZE) as f64 - 319.5) < 290.0;
    (0..volume.len()).filter(|&at| is_inside(at)).map(|at| volume[at]).collect()
}

/// A Gaussian of two pixels. It runs over the edges of slices, which are outside the circle.
fn blurred(volume: &[f32]) -> Vec<f32> {
    let taps: Vec<f32> = (-8..=8).map(|offset: i8| (-f32::from(offset).powi(2) / 8.0).exp()).collect();
    [1, SIZE].into_iter().fold(volume.to_vec(), |values, step| {
        let tap = |at: usize, n: usize| {
            (at + n * step).checked_sub(8 * step).and_then(|at| values.get(at)).unwrap_or(&0.0) * taps[n]
        };
        (0..values.len()).map(|at| (0..taps.len()).map(|n| tap(at, n)).sum()).collect()
    })
}

#[test]
fn the_tooth_matches_the_references_on_every_device() {
    let Some(folder) = test_data("tomography") else { return };
    let [textbook, astra] =
        ["textbook", "astra"].map(|name| read_npy(&folder.join(format!("expected/tooth_fbp_{name}.npy"))));
    let sharp = |volume: &[f32], expected: &[f32]| distance(&inside_circle(volume), &inside_circle(expected));
    let smooth = |volume: &[f32], expected: &[f32]| sharp(&blurred(volume), &blurred(expected));
    let place = Place::new();
    std::fs::copy(folder.join("tooth.h5"), place.path("tooth.h5")).unwrap();
    for method in ["fourier", "fbp"] {
        let mut first = None;
        for device in devices() {
            place.succeed(&format!("recon tooth.h5 --center 296 --pad zero --method {method} --device {device} -o out.npy --force"));
            let volume = read_npy(&place.path("out.npy"));
            let distances = [
                sharp(&volume, &textbook),
                smooth(&volume, &textbook),
                sharp(&volume, &astra),
                smooth(&volume, &astra),
            ];
            // ASTRA's sharp slices show its own interpolation, which only the direct method resembles.
            let bounds = if method == "fbp" {
                [0.002, 0.002, 0.05, 0.007]
            } else {
                [0.07, 0.004, f64::INFINITY, 0.007]
            };
            assert!(
                distances.iter().zip(bounds).all(|(&got, bound)| got < bound),
                "{method} on {device}: {distances:?}"
            );
            assert!(
                distance(&volume, first.get_or_insert_with(|| volume.clone())) < 1e-3,
                "{method} on {device}"
            );
        }
    }
}
