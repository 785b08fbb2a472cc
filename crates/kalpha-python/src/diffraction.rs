//! Simulated diffraction patterns.

use std::path::PathBuf;

use kalpha::diffraction::{
    Cell, Crystal, Detector, DetectorOptions, Model, Orientation, Orientations, PatternFiles, Peak,
    Reflections, SimulatorOptions,
};
use kalpha::{Array, Layout};
use pyo3::prelude::*;
use serde_json::json;

use crate::arrays::Foreign;
use crate::calls::{Exclusive, Result, Watcher, released, wrong};
use crate::devices::{Device, Unforked};
use crate::keywords::{Keywords, set};
use crate::messages::all_in_keywords;

/// Directions of a divergent beam, and mosaic domains, as the command has them.
const SAMPLES: usize = 8;
const DOMAINS: usize = 16;

fn options(given: &mut Keywords) -> Result<SimulatorOptions> {
    let mut options = SimulatorOptions::default();
    given.is("oversample", "auto");
    set!(options:
        cells = given.take("cells")?,
        profile = given.choice("profile")?,
        gradients = given.choice("gradients")?,
        spectrum = given.choice("spectrum")?,
        spectrum_file = given.path("spectrum_file")?,
        wavelengths = given.take("wavelengths")?,
        spike_width = given.take("spike_width")?,
        colour_separation = given.take("colour_separation")?,
        photons = given.take("photons")?,
        beam_radius = given.length("beam_radius")?,
        background = given.take("background")?,
        water = given.length("water")?,
        polarisation = given.take("polarisation")?,
        oversample = given.take("oversample")?,
        noise = given.take("noise")?,
        hit_rate = given.take("hit_rate")?,
        crystals = given.take::<[usize; 2]>("crystals")?.map(|[least, most]| least..=most),
        pulse_jitter = given.take("pulse_jitter")?,
        wavelength_jitter = given.take("wavelength_jitter")?,
        distance_jitter = given.length("distance_jitter")?,
        center_jitter = given.length("center_jitter")?,
        read_noise = given.take("read_noise")?,
        pedestal = given.take("pedestal")?,
        gain_spread = given.take("gain_spread")?,
        gain_map = given.path("gain_map")?,
        dead_pixels = given.take("dead_pixels")?,
        hot_pixels = given.take("hot_pixels")?,
        beam_stop = given.length("beam_stop")?,
        pixel_type = given.choice("dtype")?,
    );
    match (given.length("min_size")?, given.length("max_size")?) {
        (Some(least), Some(most)) => options = options.sizes(least, most),
        (None, None) => {}
        _ => return Err(wrong("give both min_size and max_size, or neither")),
    }
    if let Some(angle) = given.angle("divergence")? {
        options = options.divergence(angle, given.take("divergence_samples")?.unwrap_or(SAMPLES));
    }
    if let Some(angle) = given.angle("mosaic_spread")? {
        options = options.mosaic(angle, given.take("mosaic_domains")?.unwrap_or(DOMAINS));
    }
    Ok(options)
}

/// The reflections that the keywords give as a file or as arrays, if any.
fn reflections(given: &mut Keywords) -> Result<Option<Reflections>> {
    if let Some(path) = given.path("intensities")? {
        return Ok(Some(Reflections::open(path, given.take::<String>("symmetry")?.as_deref())?));
    }
    let Some(indices) = given.take::<Vec<[i32; 3]>>("miller_indices")? else { return Ok(None) };
    let intensities: Vec<f64> = given.take("listed_intensities")?.unwrap_or_default();
    let phases: Option<Vec<f64>> = given.take("listed_phases")?;
    let symmetry: String = given.take("symmetry")?.unwrap_or_default();
    Ok(Some(Reflections::new(&indices, &intensities, phases.as_deref(), &symmetry)?))
}

/// The simulator of the crystal that the remaining keywords describe.
fn simulator(
    device: &kalpha::Device,
    detector: &Detector,
    mut given: Keywords,
) -> Result<kalpha::diffraction::Simulator> {
    let options = options(&mut given)?;
    let cell_file = given.path("cell_file")?.unwrap_or_default();
    if given.flag("from_atoms")? {
        let resolution = given.length("resolution")?;
        given.finish()?;
        let model = resolution.into_iter().fold(Model::open(cell_file)?, Model::resolution);
        return Ok(kalpha::diffraction::Simulator::from_atoms(device, detector, &model, &options)?);
    }
    let cell = match given.take::<[[f64; 3]; 2]>("cell")? {
        Some([lengths, angles]) => Cell::new(lengths, angles)?,
        None => Cell::open(cell_file)?,
    };
    let list = reflections(&mut given)?;
    given.finish()?;
    Ok(kalpha::diffraction::Simulator::new(device, detector, &cell, list.as_ref(), &options)?)
}

fn orientations(quaternions: Option<Vec<[f64; 4]>>) -> Result<Option<Vec<Orientation>>> {
    Ok(quaternions
        .map(|all| all.into_iter().map(Orientation::from_quaternion).collect::<kalpha::Result<_>>())
        .transpose()?)
}

#[pyclass(frozen)]
pub struct Simulator {
    inner: Unforked<Exclusive<kalpha::diffraction::Simulator>>,
    device: Device,
    #[pyo3(get)]
    shape: Vec<usize>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl Simulator {
    /// Works with the interpreter released.
    fn seeded<T: Send>(
        &self,
        py: Python,
        seed: u64,
        work: impl FnOnce(&mut kalpha::diffraction::Simulator) -> Result<T> + Send,
    ) -> Result<T> {
        released(py, || {
            self.inner.with(|simulator| {
                simulator.reseed(seed);
                work(simulator)
            })
        })
    }
}

#[pymethods]
impl Simulator {
    #[new]
    fn new(py: Python, device: Device, geometry: PathBuf, keywords: &str) -> Result<Self> {
        let mut given = Keywords::parse(keywords)?;
        let mut placed = DetectorOptions::default();
        set!(placed: clen = given.length("clen")?, photon_energy = given.energy("photon_energy")?);
        released(py, || {
            let detector = Detector::open(geometry, &placed)?;
            let inner = simulator(device.get()?, &detector, given)?;
            Ok(Self {
                shape: detector.shape(),
                warnings: all_in_keywords(inner.warnings()),
                inner: Exclusive::new(inner).into(),
                device,
            })
        })
    }

    /// Fills `target` with the patterns from `first` on.
    fn render(
        &self,
        py: Python,
        seed: u64,
        first: u64,
        quaternions: Option<Vec<[f64; 4]>>,
        target: (Bound<PyAny>, Device),
        progress: Option<Py<PyAny>>,
    ) -> Result<()> {
        let device = self.device.get()?;
        let home = target.1.get()?;
        let given = orientations(quaternions)?;
        let watcher = Watcher::new(progress);
        let target = Foreign::new(&target.0, home)?;
        self.seeded(py, seed, |simulator| {
            let mut all = target.borrowed::<f32>(home)?;
            let mut pattern = Array::zeros(device, &self.shape)?;
            let count = target.shape[0];
            let values = self.shape.iter().product::<usize>();
            for place in (0..count).take_while(|&place| watcher.tell([place, count], None).is_continue()) {
                let shot = simulator.shot(
                    first.saturating_add(place as u64),
                    given.as_ref().and_then(|given| given.get(place)),
                )?;
                simulator.render(&shot, &mut pattern)?;
                match all.as_mut_slice() {
                    Some(all) => pattern.download(&mut all[place * values..][..values])?,
                    None => all.copy_part(
                        &Layout::contiguous(&[count * values])
                            .slice(0, place * values..(place + 1) * values)?,
                        &pattern,
                        &Layout::contiguous(&[values]),
                    )?,
                }
            }
            watcher.outcome(device.synchronize())
        })
    }

    fn truth(&self, py: Python, seed: u64, number: u64, quaternion: Option<[f64; 4]>) -> Result<String> {
        self.device.get()?;
        self.seeded(py, seed, |simulator| {
            let shot =
                simulator.shot(number, quaternion.map(Orientation::from_quaternion).transpose()?.as_ref())?;
let peak = |peak: &Peak| json!({
    "indices": peak.indices,
    "crystal": peak.crystal,
    "panel": peak.panel,
    "position": peak.position,
    "photons": peak.photons,
});
let crystal = |crystal: &Crystal| json!({ "quaternion": crystal.quaternion(), "reciprocal": crystal.reciprocal(), "cells": crystal.cells() });
let truth = json!({
    "crystals": shot.crystals().iter().map(crystal).collect::<Vec<_>>(),
    "peaks": simulator.peaks(&shot)?.iter().map(peak).collect::<Vec<_>>(),
    "photons": shot.photons(),
    "wavelength": shot.wavelength(),
    "spectrum": shot.spectrum(),
    "detector_shift": shot.detector_shift(),
});
Ok(truth.to_string())
})
    }

    /// Gives the bytes of each pixel's gain as float32, and of its state.
    fn pixel_flaws(&self, py: Python, seed: u64) -> Result<(Vec<u8>, Vec<u8>)> {
        self.device.get()?;
        let flaws = self.seeded(py, seed, |simulator| Ok(simulator.pixel_flaws()?))?;
        let gains = flaws.gains.iter().flat_map(|gain| gain.to_ne_bytes());
        Ok((gains.collect(), flaws.states.iter().map(|&state| state as u8).collect()))
    }

    fn intensities(&self, py: Python, indices: Vec<[i32; 3]>) -> Result<Vec<f64>> {
        self.device.get()?;
        self.seeded(py, 0, |simulator| {
            Ok(indices.iter().map(|&indices| simulator.intensity(indices)).collect())
        })
    }

    /// Gives the files and the warnings.
    fn write(
        &self,
        py: Python,
        seed: u64,
        count: usize,
        quaternions: Option<Vec<[f64; 4]>>,
        keywords: &str,
        progress: Option<Py<PyAny>>,
    ) -> Result<(Vec<PathBuf>, Vec<String>)> {
        let mut given = Keywords::parse(keywords)?;
        let watcher = Watcher::new(progress);
        let mut files = PatternFiles::default()
            .two_theta(given.flag("two_theta")?)
            .force(given.flag("force")?)
            .share(given.share()?);
        set!(files:
            stack = given.path("stack")?,
            numbered = given.path("prefix")?,
            powder = given.path("powder")?,
            preview = given.path("preview")?,
        );
        let orientations = match orientations(quaternions)? {
            Some(list) => Orientations::list(list),
            None => given.path("template")?.map_or(Ok(Orientations::random()), Orientations::stream)?,
        };
        given.finish().and_then(|()| self.device.get())?;
        let report = self.seeded(py, seed, |simulator| {
            watcher.outcome(
                simulator.write(orientations, Some(count), &files, |progress| watcher.hear(progress)),
            )
        })?;
        Ok((report.files, all_in_keywords(&report.warnings)))
    }
}
