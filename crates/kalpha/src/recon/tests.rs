use std::f64::consts::PI;
use std::ops::ControlFlow;

use kalpha_io::{Contents, Destination, Dtype};

use super::run::{Job, JobHints, Workers};
use super::schedule::Halo;
use super::setup::Setup;
use super::*;
use crate::rings::RingFilter;
use crate::testing::{devices, distance, gpus, skipped};
use crate::{
    Algorithm, Array, ArrayFile, BeamOptions, Data, Device, DeviceId, DeviceOptions, Method, Rings, Scan,
    ScanOptions, Simulation,
};

/// The place, as x, y and z, and the width of some Gaussian balls whose peaks are 0.02.
const BALLS: [[f64; 4]; 5] = [
    [10.0, 4.0, 0.0, 3.0],
    [-16.0, 9.0, 14.0, 2.5],
    [3.0, -18.0, -15.0, 3.0],
    [20.0, 2.0, 9.0, 2.0],
    [-8.0, -6.0, -6.0, 4.0],
];
const SHAPE: [usize; 3] = [120, 64, 96];
const CENTER: f64 = 50.3;

fn cpu() -> Device {
    Device::open(DeviceId::Cpu).unwrap()
}

/// Of their line integrals, after `response`.
fn scan_of_balls(tilt: f64, response: fn(f64) -> f64) -> (Scan, tempfile::TempDir) {
    let [views, rows, columns] = SHAPE;
    let folder = tempfile::tempdir().unwrap();
    let value = |at: usize| {
        let angle = PI * (at / columns / rows) as f64 / views as f64;
        let down = (at / columns % rows) as f64 - (rows - 1) as f64 / 2.0;
        let along = (at % columns) as f64 - CENTER;
        let off = along * tilt.cos() - down * tilt.sin();
        let height = along * tilt.sin() + down * tilt.cos();
        let ball = |[x, y, z, width]: [f64; 4]| {
            0.02 * PI.sqrt()
                * width
                * (-((off - x * angle.cos() - y * angle.sin()).powi(2) + (height - z).powi(2))
                    / (width * width))
                    .exp()
        };
        response(BALLS.into_iter().map(ball).sum()) as f32
    };
    let path = folder.path().join("scan.npy");
    let contents = Contents {
        shape: SHAPE.into(),
        dtype: Dtype::F32,
        first_index: 0,
        provenance: "{}".into(),
        volume: None,
    };
    let mut sink = Destination::new(&path, false, &[]).unwrap().create(contents).unwrap();
    sink.append(bytemuck::cast_slice(&(0..views * rows * columns).map(value).collect::<Vec<_>>()))
        .and_then(|()| sink.finish())
        .unwrap();
    (
        Scan::open_with(&path, &ScanOptions::default().data(Data::Attenuation).angle_range(0.0, PI, false))
            .unwrap(),
        folder,
    )
}

#[test]
fn a_tilted_axis_is_found_and_undone() {
    let (straight, _folder) = scan_of_balls(0.0, |value| value);
    let expected = reconstruct(&straight, &ReconOptions::default().center(CENTER), &cpu()).unwrap().0;
    for degrees in [2.5f64, -0.4] {
        let (tilted, _folder) = scan_of_balls(degrees.to_radians(), |value| value);
        for device in devices() {
            let (volume, _) = reconstruct(
                &tilted,
                &ReconOptions::default().center(CENTER).tilt(degrees.to_radians()),
                &device,
            )
            .unwrap();
            assert!(distance(&volume, &expected) < 0.01, "{device:?}: {}", distance(&volume, &expected));
        }
        let found = find_center(&tilted, &ReconOptions::default().find_tilt(), &cpu()).unwrap();
        let error = (found.tilt - degrees.to_radians()).abs();
        // That is a twentieth of a pixel at the frame's edge.
        assert!(
            error < 0.05 / 48.0
                && Some(error) < found.tilt_uncertainty
                && (found.center - CENTER).abs() < 0.05,
            "{found:?}"
        );
    }
}

#[test]
fn binning_keeps_places_and_hardening_and_units_restore_values() {
    let (hardened, _folder) = scan_of_balls(0.0, |value| ((1.0 + 8.0 * value).sqrt() - 1.0) / 4.0);
    let options = ReconOptions::default()
        .center(CENTER)
        .hardening(&[1.0, 2.0])
        .beam(BeamOptions::default().pixel_size(1e-5))
        .units(crate::Units::PerMillimetre);
    for device in devices() {
        for side in [1, 2, 3] {
            let (volume, report) =
                reconstruct(&hardened, &options.clone().rows(23..64).bin(side), &device).unwrap();
            let size = 96 / side;
            let [x, y, z, width] = BALLS[0];
            assert_eq!((report.shape, report.rows), ([41 / side, size, size], 23..23 + 41 / side * side));
            let mut moments = [0.0; 4];
            for (at, &value) in volume.iter().enumerate() {
                let raw = |place: usize| (place * side) as f64 + (side - 1) as f64 / 2.0;
                let off = [
                    raw(at % size) - 47.5 - x,
                    47.5 - raw(at / size % size) - y,
                    raw(at / size / size) + 23.0 - 31.5 - z,
                ];
                let mass = if off.iter().map(|off| off * off).sum::<f64>() < 81.0 {
                    f64::from(value) * side.pow(3) as f64
                } else {
                    0.0
                };
                moments
                    .iter_mut()
                    .zip([off[0], off[1], off[2], 1.0])
                    .for_each(|(sum, off)| *sum += mass * off);
            }
            let mass = 2.0 * (PI.sqrt() * width).powi(3);
            assert!(
                (moments[3] / mass - 1.0).abs() < 0.015
                    && moments[..3].iter().all(|sum| (sum / mass).abs() < 0.05),
                "{device:?}, {side}: {moments:?}"
            );
        }
    }
}

#[test]
fn all_corrections_give_one_volume_on_every_device_in_every_budget_and_for_any_rows() {
    let folder = tempfile::tempdir().unwrap();
    Simulation::new([201, 150, 130])
        .unwrap()
        .center(66.0)
        .flawed(true)
        .write(folder.path().join("scan.h5"))
        .unwrap();
    let scan = Scan::open(folder.path().join("scan.h5")).unwrap();
    let phase = ReconOptions::default()
        .center(66.0)
        .delta_beta(20.0)
        .energy(20.0)
        .distance(0.05)
        .beam(BeamOptions::default().pixel_size(1e-6));
    let all = phase
        .clone()
        .zingers(true)
        .pre("0.5 * (v + IMG_VAL(x, y + 1, in_0))")
        .line_options(crate::calc::LineOptions::default().border(crate::calc::Border::Clamp))
        .tilt(0.01);
    let solved = all
        .clone()
        .rings(Rings::Mean)
        .bin(2)
        .size(20)
        .algorithm(Algorithm::default().method(Method::Tv).iterations(2));
    for options in [phase.rings(Rings::Wavelet), all.rings(Rings::Vo), solved] {
        let (expected, whole) = reconstruct(&scan, &options, &cpu()).unwrap();
        let slice = whole.shape[1] * whole.shape[2];
        if whole.method != Method::Tv {
            let (part, _) = reconstruct(&scan, &options.clone().rows(70..73), &cpu()).unwrap();
            assert!(distance(&part, &expected[70 * slice..73 * slice]) < 1e-4);
        }
        for id in gpus().iter().map(Device::id).chain([DeviceId::Cpu]) {
            // PoCL takes long to compile each length of transform.
            if id != DeviceId::Cpu && options.tilt == 0.0 && id != DeviceId::Cuda(0) {
                continue;
            }
            let mut ways = Vec::new();
            for bytes in (0..40).map(|step| 2e8 * 0.88f64.powi(step)) {
                let device =
                    Device::open_with(id, &DeviceOptions::default().threads(2).device_memory(bytes as u64))
                        .unwrap();
                let Ok(job) = Job::new(
                    &Setup::new(&scan, &options).unwrap(),
                    std::slice::from_ref(&device),
                    &JobHints::default(),
                    &mut |_| ControlFlow::Continue(()),
                ) else {
                    break;
                };
                let way = (
                    if let Halo::Window { filtered_rows } = job.slabs.halo { filtered_rows } else { 0 },
                    job.slabs.are_joined(&job.setup),
                );
                if !ways.contains(&way) {
                    let (volume, report) =
                        output::to_vec(&job, &mut Workers::new(&device), &mut |_| ControlFlow::Continue(()))
                            .unwrap();
                    assert!(
                        distance(&volume, &expected) < if id == DeviceId::Cpu { 1e-4 } else { 1e-3 },
                        "{id}, {:?}: {}",
                        job.slabs,
                        distance(&volume, &expected)
                    );
                    assert!(report.zingers.abs_diff(whole.zingers) <= 1);
                    ways.push(way);
                }
            }
            assert!(
                ways.len() >= 2 && (id != DeviceId::Cpu || ways.iter().any(|way| way.0 == 0)),
                "{id}: {ways:?}"
            );
        }
    }
}

#[test]
fn the_bad_columns_of_the_neutron_sinogram_become_like_sound_ones() {
    let Some(folder) = std::env::var_os("KALPHA_TEST_DATA") else {
        return skipped("KALPHA_TEST_DATA is not set");
    };
    let file =
        ArrayFile::open(std::path::Path::new(&folder).join("tomography/sinogram_360_neutron_image.tif"))
            .unwrap();
    let mut values = vec![0f32; 459 * 503];
    file.read(0..file.shape()[0], &mut values).unwrap();
    let air = values.chunks(503).flat_map(|line| &line[..30]).sum::<f32>() / (459.0 * 30.0);
    values.iter_mut().for_each(|value| *value = -(value.max(1.0) / air).ln());
    let excess = |values: &[f32], column: usize| {
        (values
            .chunks(503)
            .map(|line| (line[column] - (line[column - 2] + line[column + 2]) / 2.0).powi(2))
            .sum::<f32>()
            / 459.0)
            .sqrt()
    };
    let angles: Vec<_> = (0..459).map(|view| 2.0 * PI * f64::from(view) / 458.0).collect();
    for device in devices() {
        let mut sinogram = Array::from_slice(&device, &[459, 1, 503], &values).unwrap();
        RingFilter::new(&device, Rings::Vo, 30, &angles, [1, 503])
            .unwrap()
            .run(&mut sinogram, &[Some(244.9)])
            .unwrap();
        for column in [314, 346] {
            let [before, after] = [&values, &sinogram.to_vec().unwrap()].map(|values| excess(values, column));
            assert!(before > 1.0 && after < 0.03, "{device:?}, column {column}: {before} to {after}");
        }
    }
}

#[test]
fn an_alignment_refuses_the_corrections_that_come_after_it() {
    let (scan, _folder) = scan_of_balls(0.0, |integral| integral);
    let options = ReconOptions::default().hardening(&[1.0, 0.1]);
    let refusal = crate::align(&scan, &options, &cpu(), |_| ControlFlow::Continue(())).unwrap_err();
    assert!(refusal.to_string().contains("the alignment comes before"), "{refusal}");
}
