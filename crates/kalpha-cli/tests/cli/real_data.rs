//! Real scans, against reconstructions by other programs. No gain or shift is fitted.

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

#[test]
fn solvers_fit_the_tooth_as_well_as_astras_do() {
    let Some(folder) = test_data("tomography") else { return };
    let place = Place::new();
    std::fs::copy(folder.join("tooth.h5"), place.path("tooth.h5")).unwrap();
    for (method, astras_residual) in [("cgls20", 0.0059), ("sirt100", 0.0252)] {
        let astra = read_npy(&folder.join(format!("expected/tooth_{method}_astra_slice0.npy")));
        for (device, projector) in
            devices().iter().flat_map(|device| ["direct", "fourier"].map(|projector| (device, projector)))
        {
            let flags = format!(
                "--method {} --iterations {} --projector {projector} --device {device}",
                &method[..4],
                &method[4..]
            );
            // These would take minutes on a small machine, so they run only on one with a real GPU.
            let costs = [method == "sirt100", projector == "direct", *device == "opencl"];
            if costs.into_iter().filter(|&is_costly| is_costly).count() > 1 && !devices().contains(&"cuda") {
                continue;
            }
            let summary =
                place.succeed(&format!("recon tooth.h5 --center 296 --rows 0:1 {flags} -o out.npy --force"));
            let residual = summary["residuals"].as_array().unwrap().last().unwrap().as_f64().unwrap();
            let difference = distance(
                &inside_circle(&blurred(&read_npy(&place.path("out.npy")))),
                &inside_circle(&blurred(&astra)),
            );
            assert!(
                residual <= 1.1 * astras_residual && difference < 0.01,
                "{flags}: {residual}, {difference}"
            );
        }
    }
}

#[test]
fn the_helsinki_fan_scan_matches_its_publishers_slice() {
    let Some(folder) = test_data("tomography") else { return };
    let place = Place::new();
    let published = &mut vec![0f32; 512 * 512];
    kalpha::ArrayFile::open(folder.join("expected/htc2022_published_fbp.npy"))
        .unwrap()
        .read(0..512, published)
        .unwrap();
    std::fs::copy(folder.join("htc2022_sinogram.npy"), place.path("fan.npy")).unwrap();
    let inside = |slice: &[f32]| {
        let is_inside = |at: &usize| ((at % 512) as f64 - 255.5).hypot((at / 512) as f64 - 255.5) < 250.0;
        (0..512 * 512).filter(is_inside).map(|at| slice[at]).collect::<Vec<_>>()
    };
    for device in devices() {
        place.succeed(&format!(
            "recon fan.npy --data attenuation --sinograms --angles 0:360:inclusive --beam fan --source-axis 410.66mm \
             --source-detector 553.74mm --pixel-size 0.2mm --center 279.5 --size 512 --pad zero --device {device} -o out.npy --force"
        ));
        let error = distance(&inside(&read_npy(&place.path("out.npy"))), &inside(published));
        assert!(error < 0.01, "{device}: {error}");
    }
}
