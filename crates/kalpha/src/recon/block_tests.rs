//! Blocks of slices where rays cross them.

use std::f64::consts::TAU;
use std::ops::ControlFlow;

use super::run::{Job, JobHints, Workers};
use super::schedule::passes_of;
use super::setup::Setup;
use super::*;
use crate::ops::cut;
use crate::testing::{distance, gpus};
use crate::{
    Algorithm, Beam, BeamOptions, Check, Device, DeviceId, DeviceOptions, Method, Scan, ScanOptions,
    Simulation,
};

/// The frames are a half turn in parallel beam, with zingers. Read as another geometry, they serve to compare two runs.
fn scan(rows: usize) -> (Scan, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scan.h5");
    Simulation::new([20, rows, 32]).unwrap().flawed(true).write(&path).unwrap();
    (Scan::open_with(&path, &ScanOptions::default().angle_range(0.0, TAU, false)).unwrap(), folder)
}

fn options(beam: BeamOptions) -> ReconOptions {
    ReconOptions::default().center(15.5).zingers(true).ignore(Check::ALL).beam(beam)
}

fn job(scan: &Scan, options: &ReconOptions, device: &Device) -> crate::Result<Job> {
    let setup = Setup::new(scan, options).unwrap();
    Job::new(&setup, std::slice::from_ref(device), &JobHints::default(), &mut |_| ControlFlow::Continue(()))
}

fn run(job: &Job) -> (Vec<f32>, Report) {
    output::to_vec(job, &mut Workers::new(job.first_device()), &mut |_| ControlFlow::Continue(())).unwrap()
}

#[test]
fn a_gpu_reads_each_row_of_a_cone_once_and_makes_the_cpus_volume() {
    let (scan, _folder) = scan(400);
    let cone = BeamOptions::default().beam(Beam::Cone).source_axis(0.6).source_detector(0.6).pixel_size(1e-3);
    for options in [options(cone), options(cone).tilt(0.02).rows(9..391)] {
        let (expected, on_cpu) = reconstruct(&scan, &options, &Device::open(DeviceId::Cpu).unwrap()).unwrap();
        for device in gpus() {
            let job = job(&scan, &options, &device).unwrap();
            let blocks = job.slabs.blocks;
            assert!(blocks.keeps_rows && blocks.band < 200, "{blocks:?}");
            let tasks = cut(job.setup.slices.clone(), blocks.slices);
            let rows: Vec<_> = passes_of(&job, tasks).flat_map(|pass| pass.ready).collect();
            assert!(rows.windows(2).all(|pair| pair[1] == pair[0] + 1), "{rows:?}");
            let (volume, report) = run(&job);
            assert!(distance(&volume, &expected) < 1e-4, "{device:?}: {}", distance(&volume, &expected));
            assert!(report.zingers.abs_diff(on_cpu.zingers) <= 1 && report.zingers > 0);
        }
    }
}

#[test]
fn fourier_laminography_gives_one_volume_in_every_budget_and_for_any_rows() {
    let (scan, _folder) = scan(300);
    let options = options(BeamOptions::default().lamino(0.3));
    let cpu = Device::open(DeviceId::Cpu).unwrap();
    let (expected, report) = reconstruct(&scan, &options, &cpu).unwrap();
    assert_eq!(report.method, Method::Fourier);

    let few = options.clone().rows(148..152);
    assert_eq!(reconstruct(&scan, &few, &cpu).unwrap().1.method, Method::Fbp);
    let (part, _) =
        reconstruct(&scan, &few.algorithm(Algorithm::default().method(Method::Fourier)), &cpu).unwrap();
    assert!(distance(&part, &expected[148 * 32 * 32..152 * 32 * 32]) < 1e-5);

    let mut tried = Vec::new();
    for bytes in (0..12).map(|step| 8e6 * 0.6f64.powi(step)) {
        let budget = DeviceOptions::default().threads(2).device_memory(bytes as u64);
        let Ok(job) = job(&scan, &options, &Device::open_with(DeviceId::Cpu, &budget).unwrap()) else {
            break;
        };
        let (volume, report) = run(&job);
        let error = distance(&volume, &expected);
        let is_warned = report.warnings.iter().any(|warning| warning.contains("--method fbp is likely"));
        assert!(is_warned || job.slabs.blocks.band > 50, "{:?}", job.slabs);
        assert!(!is_warned || !tried.is_empty(), "{:?}", job.slabs);
        assert!(error < 1e-5, "{:?}: {error}", job.slabs);
        tried.push(job.slabs.blocks);
    }
    assert!(tried.iter().any(|blocks| blocks.band < 100 && blocks.scratch_halvings > 2), "{tried:?}");
    for device in gpus() {
        assert!(distance(&reconstruct(&scan, &options, &device).unwrap().0, &expected) < 1e-4, "{device:?}");
    }
}
