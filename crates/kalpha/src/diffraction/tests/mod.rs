mod atoms;
mod crystal;
mod files;
mod physics;
mod randomness;
mod sampling;
mod training;

use std::path::PathBuf;

use super::*;
use crate::testing::{devices, distance, noise};
use crate::{Array, Device, DeviceId, Result};

/// Two panels of 48 x 40, with rows between them that are no pixels. One is tilted, and has its own gain.
const GEOMETRY: &str = "photon_energy = 9000 eV
bandwidth = 0.004
clen = 60 mm
res = 4000
adu_per_photon = 1
a/min_fs = 0
a/max_fs = 47
a/min_ss = 0
a/max_ss = 39
a/corner_x = 3.5
a/corner_y = -11.25
a/fs = x
a/ss = y
b/min_fs = 0
b/max_fs = 47
b/min_ss = 42
b/max_ss = 81
b/corner_x = -8
b/corner_y = -20
b/fs = -0.1x +0.995y
b/ss = -0.93x -0.1y -0.35z
b/coffset = 0.004
b/adu_per_photon = 2.5
";
const QUATERNION: [f64; 4] = [0.5, -0.1, 0.7, 0.5];
const REACH: i32 = 9;

/// Input files in a temporary folder.
struct Inputs {
    folder: tempfile::TempDir,
    detector: Detector,
    cell: Cell,
    list: Option<Reflections>,
}

impl Inputs {
    fn new(geometry: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.geom"), geometry).unwrap();
        let detector = Detector::open(folder.path().join("a.geom"), &DetectorOptions::default()).unwrap();
        let cell = Cell::new([4.1e-9, 5.3e-9, 3.2e-9], [81f64, 104.0, 95.0].map(f64::to_radians)).unwrap();
        Self { folder, detector, cell, list: None }
    }

    fn file(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.folder.path().join(name), text).unwrap();
        self.folder.path().join(name)
    }

    fn with_list(mut self) -> Self {
        let all = || -REACH..=REACH;
        let rows =
            all().flat_map(|h| all().flat_map(move |k| all().map(move |l| ([h, k, l], listed([h, k, l])))));
        let rows: String = rows
            .map(|([h, k, l], [intensity, phase])| format!("{h} {k} {l} {intensity} {phase} 1 1\n"))
            .collect();
        self.list = Some(Reflections::open(self.file("a.hkl", list_text("1", &rows)), None).unwrap());
        self
    }

    fn simulator(&self, device: &Device, options: &SimulatorOptions) -> Result<Simulator> {
        Simulator::new(device, &self.detector, &self.cell, self.list.as_ref(), options)
    }

    /// Without noise.
    fn pattern(&self, device: &Device, options: &SimulatorOptions, quaternion: [f64; 4]) -> (Vec<f32>, Shot) {
        let mut simulator = self.simulator(device, &options.clone().noise(false)).unwrap();
        let shot = simulator.shot(0, Some(&Orientation::from_quaternion(quaternion).unwrap())).unwrap();
        let mut pattern =
            Array::from_slice(device, &self.detector.shape(), &vec![f32::NAN; self.detector.values()])
                .unwrap();
        simulator.render(&shot, &mut pattern).unwrap();
        (pattern.to_vec().unwrap(), shot)
    }
}

/// An intensity and a phase in degrees, with no symmetry.
fn listed(indices: [i32; 3]) -> [f64; 2] {
    let [h, k, l] = indices.map(f64::from);
    let is_listed = indices.iter().all(|index| index.abs() <= REACH);
    [
        if is_listed { 1e5 * (1.0 + (1.7 * h + 2.9 * k * k + 4.1 * l).sin()).powi(2) } else { 0.0 },
        77.0 * h - 131.0 * k * l,
    ]
}

fn list_text(group: &str, rows: &str) -> String {
    format!(
        "CrystFEL reflection list version 2.0\nSymmetry: {group}\n h k l I phase sigma(I) nmeas\n{rows}End of reflections\n"
    )
}

fn cpu() -> Device {
    Device::open(DeviceId::Cpu).unwrap()
}

pub(crate) fn use_every_kernel(device: &Device) {
    let equal = Inputs::new(GEOMETRY);
    let listed = Inputs::new(GEOMETRY).with_list();
    let kinds =
        [(&equal, Gradients::Mosaic)].into_iter().chain(Gradients::ALL.iter().map(|&kind| (&listed, kind)));
    for ((inputs, gradients), &profile) in kinds.zip(Profile::ALL.iter().cycle()) {
        inputs.pattern(
            device,
            &SimulatorOptions::default().gradients(gradients).profile(profile).oversample(1),
            QUATERNION,
        );
    }
    equal.pattern(device, &SimulatorOptions::default().crystals(2..=2).oversample(1), QUATERNION);
}
