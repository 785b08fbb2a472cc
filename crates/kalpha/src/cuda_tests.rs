//! Every kernel is used on OpenCL, and its source then given to NVRTC, which needs no GPU.

use std::path::{Path, PathBuf};

use crate::calc::{Line, LinePlan};
use crate::fft::{FftOptions, FftPlan, RealFftPlan, power};
use crate::ops::flat_field::{Dtype, FlatField, Values};
use crate::testing::{gpus, skipped};
use crate::{
    Algorithm, Array, BeamOptions, Complex, Device, Float, Geometry, Method, Outside, Program, ProjectorKind,
    ReconOptions, ReconPlan, Result, Rings, Scan, ScanOptions, Simulation,
};

fn use_arrays<T: Float>(device: &Device) -> Result<()> {
    let mut values = Array::<T>::zeros(device, &[9, 9])?;
    let spectrum = Array::<Complex<T>>::zeros(device, &[9, 9])?;
    power(&spectrum, &mut values)?;
    spectrum.transpose(&[1, 0], &mut Array::zeros(device, &[9, 9])?)?;
    values.sum()?;
    crate::ops::quantise::summarise(&Array::zeros(device, &[9])?, 9)?;
    values.histogram(0.0..=1.0, &mut [0]).map(drop)
}

fn use_corrections(device: &Device) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    Simulation::new([12, 4, 32])?.write(folder.path().join("scan.h5"))?;
    let full_turn = ScanOptions::default().angle_range(0.0, std::f64::consts::TAU, false);
    let options = ReconOptions::default()
        .ignore(&[crate::Check::Angles])
        .center(9.0)
        .zingers(true)
        .bin(2)
        .rings(Rings::Vo)
        .tilt(0.01)
        .hardening(&[2.0]);
    let options =
        options.delta_beta(9.0).energy(20.0).distance(0.05).beam(BeamOptions::default().pixel_size(1e-6));
    crate::reconstruct(&Scan::open_with(folder.path().join("scan.h5"), &full_turn)?, &options, device)
        .map(drop)
}

fn use_every_kernel(device: &Device) -> Result<()> {
    for (rows, columns, size) in [(3, 64, 64), (67, 50, 50), (2, 8193, 40)] {
        let beam = Geometry::parallel(&[0.0, 1.0], [rows, columns]).size(size);
        for method in [Method::Fourier, Method::Fbp] {
            ReconPlan::new(device, &beam, &Algorithm::default().method(method))?;
        }
    }
    let plain = Geometry::parallel(&[0.0, 1.0], [67, 16]);
    let fan = Geometry::fan(&[0.0, 1.0], [1, 16], 99.0, 99.0);
    let solver = Algorithm::default().method(Method::Tv).iterations(1).start(crate::Start::Fbp);
    for (geometry, algorithm) in
        [(&plain, solver.clone()), (&plain, solver.clone().projector(ProjectorKind::Fourier)), (&fan, solver)]
    {
        let data = Array::zeros(device, &geometry.projections_shape())?;
        let mut volume = Array::zeros(device, &geometry.volume_shape())?;
        ReconPlan::new(device, geometry, &algorithm)?.run(&data, &mut volume)?;
    }
    let cone = Geometry::cone(&[0.0, 1.0], [16, 16], 99.0, 99.0);
    for geometry in [cone.clone().detector_tilts(0.0, 0.1, 0.0), cone.clone().voxel_size(5.0), cone] {
        let algorithm = Algorithm::default().method(Method::Cgls).iterations(1).start(crate::Start::Fbp);
        let [data, mut volume] = [
            Array::zeros(device, &geometry.projections_shape())?,
            Array::zeros(device, &geometry.volume_shape())?,
        ];
        ReconPlan::new(device, &geometry, &algorithm)?.run(&data, &mut volume)?;
    }
    for geometry in [plain, Geometry::cone(&[0.0, 1.0], [16, 16], 99.0, 99.0)] {
        let mut plan = ReconPlan::new(device, &geometry, &Algorithm::default().method(Method::Fbp))?;
        plan.adjoint(
            &Array::zeros(device, &geometry.volume_shape())?,
            &mut Array::zeros(device, &geometry.projections_shape())?,
        )?;
    }
    let turn: Vec<_> = (0..12).map(|view| f64::from(30 * view).to_radians()).collect();
    let tilted_offset =
        Geometry::cone(&turn, [16, 16], 99.0, 99.0).center(4.0).detector_tilts(0.02, 0.0, 0.0);
    ReconPlan::new(device, &tilted_offset, &Algorithm::default())?.run(
        &Array::zeros(device, &tilted_offset.projections_shape())?,
        &mut Array::zeros(device, &tilted_offset.volume_shape())?,
    )?;
    let helix = Geometry::cone(&turn, [16, 16], 99.0, 99.0).feed(8.0);
    ReconPlan::new(device, &helix, &Algorithm::default())?.run(
        &Array::zeros(device, &helix.projections_shape())?,
        &mut Array::zeros(device, &helix.volume_shape())?,
    )?;
    let lamino = Geometry::parallel(&turn, [16, 16]).lamino(0.5);
    ReconPlan::new(device, &lamino, &Algorithm::default())?;
    let mut band = crate::ops::volumetric::Band::new(device, &lamino.rig(), 4, 128)?;
    band.push(&Array::zeros(device, &[12, 128, 4])?, 0..4)?;
    band.drop_before(2)?;
    FlatField::new(device, Values::Counts(Dtype::U32), (&[0.0], 0.0), &[0.0], [1, 1])?;
    Program::from_source(
        device,
        "kernel void f(global float* a, constant int* b) { local float c[1]; *c = *b; float2 v = make_float2(*c, 1); v *= 2.0f; *a = (-v).x; }",
    )?;
    let pixels = Array::<u16>::zeros(device, &[2, 2])?;
    LinePlan::new(device, &Line::new("in_0[x] + v")?)
        .run(&[(&pixels).into()], &mut Array::zeros(device, &[2, 2])?)?;
    crate::diffraction::tests::use_every_kernel(device);
    use_corrections(device)?;
    use_arrays::<f32>(device)?;
    use_arrays::<f64>(device)?;
    RealFftPlan::<f32>::new(device, &[10, 37], &FftOptions::default())?;
    FftPlan::<f64>::new(device, &[65_537], &FftOptions::default())?;
    let image = Array::zeros(device, &[2, 2])?;
    let points = Array::zeros(device, &[1, 2])?;
    image.sample(&points, Outside::Zero, &mut Array::zeros(device, &[1])?)
}

/// Adds the `.cl` files in a folder and in all folders below it.
fn collect_kernel_files(folder: &Path, files: &mut Vec<PathBuf>) {
    for path in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.is_dir() {
            collect_kernel_files(&path, files);
        } else if path.extension() == Some("cl".as_ref()) {
            files.push(path);
        }
    }
}

#[test]
fn every_kernel_compiles_for_cuda() {
    let (Some(device), nvrtc) = (gpus().pop(), kalpha_gpu::Nvrtc::find(i32::MAX, 90)) else { return };
    let Ok(nvrtc) = nvrtc.inspect_err(|error| skipped(error)) else { return };
    let device = Device::open(device.id()).unwrap();
    use_every_kernel(&device).unwrap();
    let sources = device.gpu().unwrap().sources();
    for source in &sources {
        assert!(!nvrtc.compile(source, 90).unwrap_or_else(|error| panic!("{error}")).is_empty());
    }

    // Where the source tree is at hand, no kernel file may have been left out above.
    let mut files = Vec::new();
    collect_kernel_files(concat!(env!("CARGO_MANIFEST_DIR"), "/src").as_ref(), &mut files);
    for path in files {
        let text = std::fs::read_to_string(&path).unwrap();
        let longest = text
            .lines()
            .filter(|line| !line.contains("FFT_") && !line.contains('$'))
            .max_by_key(|line| line.len())
            .unwrap();
        assert!(sources.iter().any(|source| source.contains(longest)), "{} was not compiled", path.display());
    }
}
