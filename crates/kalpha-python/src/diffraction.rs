//! Simulated diffraction patterns.

use std::path::PathBuf;

use kalpha::diffraction::{
    Cell, Detector, DetectorOptions, Orientation, Orientations, PatternFiles, Reflections, SimulatorOptions,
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
        let cell_file = given.path("cell_file")?;
        let cell = given.take::<[[f64; 3]; 2]>("cell")?;
        let options = options(&mut given)?;
        let list = given
            .path("intensities")?
            .map(|path| Result::Ok((path, given.take::<String>("symmetry")?)))
            .transpose()?;
        given.finish()?;
        released(py, || {
            let cell = cell.map_or_else(
                || Cell::open(cell_file.unwrap_or_default()),
                |[lengths, angles]| Cell::new(lengths, angles),
            )?;
            let detector = Detector::open(geometry, &placed)?;
            let list =
                list.map(|(path, symmetry)| Reflections::open(path, symmetry.as_deref())).transpose()?;
            let inner = kalpha::diffraction::Simulator::new(
                device.get()?,
                &detector,
                &cell,
                list.as_ref(),
                &options,
            )?;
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
            let peaks: Vec<_> = simulator
                .peaks(&shot)?
                .iter()
                .map(|peak| json!([peak.indices, peak.panel, peak.position, peak.photons]))
                .collect();
            Ok(json!([shot.quaternion(), shot.reciprocal(), shot.cells(), shot.spectrum(), peaks])
                .to_string())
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
