//! Whole reconstructions of wide scans, whose axis is near an edge of the detector.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::run::{Job, JobHints, Workers};
use super::setup::Setup;
use super::*;
use crate::testing::{devices, distance, noise};
use crate::{
    Algorithm, Array, Beam, BeamOptions, Data, Device, DeviceId, DeviceOptions, Geometry, ReconPlan, Rings,
    Scan, ScanOptions,
};

/// The columns of a detector that sees the whole sample.
const WHOLE: usize = 96;
const CENTER: f64 = 47.3;
const ROWS: usize = 16;
/// The distance from the source of a fan to the axis, in pixels there.
const SOURCE: f64 = 150.0;
/// The x, y and width of some upright Gaussian rods whose peaks are 0.02.
const RODS: [[f64; 3]; 3] = [[2.0, -1.0, 16.0], [-7.0, 5.0, 5.0], [14.0, 9.0, 4.0]];

#[derive(Debug, Clone, Copy)]
struct Case {
    /// The arc of the views, which are 3 degrees apart.
    degrees: usize,
    is_fan: bool,
    tilt: f64,
}

const FULL_TURN: Case = Case { degrees: 360, is_fan: false, tilt: 0.0 };

fn cpu() -> Device {
    Device::open(DeviceId::Cpu).unwrap()
}

impl Case {
    /// A scan of the rods by some of the whole detector's columns.
    fn scan(self, rows: usize, columns: &Range<usize>) -> Scan {
        let shape = [self.degrees / 3, rows, columns.len()];
        let integral = |at: usize| {
            let along = (columns.start + at % columns.len()) as f64 - CENTER;
            let down = (at / columns.len() % rows) as f64 - (rows - 1) as f64 / 2.0;
            let from_axis = along * self.tilt.cos() - down * self.tilt.sin();
            let fan_angle = if self.is_fan { (from_axis / SOURCE).atan() } else { 0.0 };
            let (sin, cos) = ((3.0 * (at / columns.len() / rows) as f64).to_radians() - fan_angle).sin_cos();
            let of_rod = |[x, y, width]: [f64; 3]| {
                let miss = (from_axis * fan_angle.cos() - x * cos - y * sin) / width;
                0.02 * std::f64::consts::PI.sqrt() * width * (-miss * miss).exp()
            };
            RODS.into_iter().map(of_rod).sum::<f64>() as f32
        };
        let values: Vec<_> = (0..shape.iter().product()).map(integral).collect();
        let arc = (self.degrees as f64).to_radians();
        let options = ScanOptions::default().data(Data::Attenuation).angle_range(0.0, arc, false);
        Scan::of_array(Arc::new(Array::from_slice(&cpu(), &shape, &values).unwrap()), &options).unwrap()
    }

    /// Phase retrieval with a filter that is about 5 pixels long.
    fn options(self, columns: &Range<usize>) -> ReconOptions {
        let options =
            ReconOptions::default().center(CENTER - columns.start as f64).tilt(self.tilt).energy(20.0);
        if self.is_fan {
            let fan = BeamOptions::default().beam(Beam::Fan).pixel_size(2e-6);
            options.delta_beta(67_000.0).beam(fan.source_axis(1e-6 * SOURCE).source_detector(2e-6 * SOURCE))
        } else {
            options.delta_beta(100.0).distance(0.05).beam(BeamOptions::default().pixel_size(1e-6))
        }
    }
}

#[test]
fn phase_retrieval_of_a_wide_scan_gives_the_slices_of_a_whole_detector() {
    let case = FULL_TURN;
    for columns in [40..WHOLE, 0..53] {
        let slices = |columns: &Range<usize>, device: &Device| {
            reconstruct(&case.scan(ROWS, columns), &case.options(columns).size(40), device).unwrap()
        };
        let (expected, _) = slices(&(0..WHOLE), &cpu());
        let peak = expected.iter().copied().fold(0.0, f32::max);
        for device in devices() {
            let (volume, report) = slices(&columns, &device);
            let worst = volume
                .iter()
                .zip(&expected)
                .map(|(got, expected)| (got - expected).abs())
                .fold(0.0, f32::max);
            assert!(worst < 0.01 * peak, "{device:?}, {columns:?}: {}", worst / peak);
            assert!(!report.warnings.concat().contains("phase"), "{:?}", report.warnings);
        }
    }
}

#[test]
fn corrected_views_have_the_measured_columns_with_the_values_of_a_whole_detector() {
    let corrected = |case: Case, columns: &Range<usize>, device: &Device| {
        let allocate = |shape: [usize; 3]| Array::zeros(device, &shape).ok();
        let scan = case.scan(ROWS, columns);
        let result = Reconstructor::new(device)
            .correct_into(&scan, &case.options(columns), allocate, |_| ControlFlow::Continue(()));
        result.unwrap().0.to_vec().unwrap()
    };
    for (case, columns) in [
        (Case { degrees: 345, ..FULL_TURN }, 36..WHOLE),
        (Case { is_fan: true, ..FULL_TURN }, 0..53),
        (Case { tilt: 0.1, ..FULL_TURN }, 40..WHOLE),
    ] {
        let whole = corrected(case, &(0..WHOLE), &cpu());
        let expected: Vec<_> = whole.chunks(WHOLE).flat_map(|row| &row[columns.clone()]).copied().collect();
        for device in devices() {
            let error = distance(&corrected(case, &columns, &device), &expected);
            assert!(error < 0.001, "{device:?}, {case:?}: {error}");
        }
    }
}

/// The volume in the first and in the last memory budget that fits, and whether the last goes through a spill file.
fn in_largest_and_least_budget(scan: &Scan, options: &ReconOptions) -> ([Vec<f32>; 2], bool) {
    let go_on = &mut |_| ControlFlow::Continue(());
    let setup = Setup::new(scan, options).unwrap();
    let job_within = |bytes: f64| {
        let budget = DeviceOptions::default().threads(2).device_memory(bytes as u64);
        let device = Device::open_with(DeviceId::Cpu, &budget).unwrap();
        Job::new(&setup, &[device], &JobHints::default(), &mut |_| ControlFlow::Continue(())).ok()
    };
    let jobs: Vec<_> = (0..60).map_while(|step| job_within(1e8 * 0.85f64.powi(step))).collect();
    let ends = [&jobs[0], &jobs[jobs.len() - 1]];
    assert!(ends[0].slabs != ends[1].slabs);
    let volumes =
        ends.map(|job| output::to_vec(job, &mut Workers::new(job.first_device()), go_on).unwrap().0);
    (volumes, ends[1].slabs.is_spilled())
}

#[test]
fn continued_rows_give_one_volume_in_every_budget() {
    let case = Case { tilt: 0.03, ..FULL_TURN };
    let options = case.options(&(38..WHOLE)).rings(Rings::Mean).size(20);
    let ([largest, least], is_spilled) = in_largest_and_least_budget(&case.scan(100, &(38..WHOLE)), &options);
    assert!(is_spilled && distance(&least, &largest) < 1e-4, "{}", distance(&least, &largest));
}

#[test]
fn a_tilted_offset_cone_gives_one_volume_in_every_budget_and_for_any_rows() {
    check_tilted_cone(60, "along the orbit");
    check_tilted_cone(55, "turn with gaps");
}

/// The views are 6 degrees apart. `change` is a part of the reason why the slices differ from those of revision 0.
fn check_tilted_cone(views: u32, change: &str) {
    let angles: Vec<_> = (0..views).map(|view| f64::from(6 * view).to_radians()).collect();
    let cone = Geometry::cone(&angles, [70, 64], 300.0, 300.0).center(9.3).detector_tilts(0.035, 0.0, 0.0);
    let of_view = |view| std::array::from_fn(|at| cone.vectors_of(view)[at / 3][at % 3]);
    let vectors: Vec<_> = (0..angles.len()).map(of_view).collect();
    let shape = cone.projections_shape();
    let views = Arc::new(Array::from_slice(&cpu(), &shape, &noise(shape.iter().product(), 1)).unwrap());
    let scan =
        Scan::of_array(views.clone(), &ScanOptions::default().data(Data::Attenuation).vectors(&vectors));
    let scan = scan.unwrap();

    let geometry = Geometry::cone_vectors(&vectors, [70, 64]).size(40);
    let mut expected = Array::zeros(&cpu(), &geometry.volume_shape()).unwrap();
    let device = expected.device().clone();
    let projections = Array::from_slice(&device, &shape, &views.to_vec().unwrap()).unwrap();
    ReconPlan::new(&device, &geometry, &Algorithm::default())
        .unwrap()
        .run(&projections, &mut expected)
        .unwrap();
    let expected = expected.to_vec().unwrap();

    let options = ReconOptions::default().beam(BeamOptions::default().beam(Beam::Cone)).size(40);
    for volume in in_largest_and_least_budget(&scan, &options).0 {
        assert!(distance(&volume, &expected) < 1e-5, "{}", distance(&volume, &expected));
    }
    for device in devices() {
        let (part, _) = reconstruct(&scan, &options.clone().rows(30..33), &device).unwrap();
        assert!(distance(&part, &expected[30 * 1600..33 * 1600]) < 1e-4, "{device:?}");
    }
    assert!(Setup::new(&scan, &options).unwrap().change_since(0).unwrap().contains(change));
}
