//! A geometry file, with all that it leaves open settled.

use std::path::Path;

use glam::{DMat3, DVec2, DVec3};
use kalpha_io::crystfel::{self, BeamQuantity, Gain, GeometryFile, Header, Setting};

use super::PLANCK_TIMES_LIGHT;
use crate::error::{Result, error};

/// In eV.
const ELECTRON_REST_ENERGY: f64 = 510_998.95;
/// What CrystFEL assumes.
const USUAL_BANDWIDTH: f64 = 1e-8;

/// What a geometry file leaves to the headers of images. Each also overrides a value that the file has.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct DetectorOptions {
    clen: Option<f64>,
    photon_energy: Option<f64>,
}

impl DetectorOptions {
    /// The camera length, to which each panel's `coffset` is added.
    pub fn clen(self, metres: f64) -> Self {
        Self { clen: Some(metres), ..self }
    }

    /// The nominal energy, in keV.
    pub fn photon_energy(self, kilo_electron_volts: f64) -> Self {
        Self { photon_energy: Some(kilo_electron_volts), ..self }
    }
}

/// The panels of a CrystFEL geometry, and its beam.
#[derive(Debug, Clone)]
pub struct Detector {
    pub(super) file: GeometryFile,
    pub(super) panels: Vec<Panel>,
    /// In eV.
    pub(super) energy: f64,
    /// The datasets that the file looks for in each image, and their values.
    pub(super) headers: Vec<(String, f64)>,
    pub(super) warnings: Vec<String>,
}

/// A panel in the laboratory.
#[derive(Debug, Clone)]
pub(super) struct Panel {
    /// Its columns are a step along fast scan, one along slow scan, and the corner.
    pub vectors: DMat3,
    inverse: DMat3,
    pub size: [usize; 2],
    pub clen: f64,
    pub gain: f64,
}

impl Panel {
    /// Pixel (i, j) reaches from there to (i + 1, j + 1).
    pub fn position(&self, place: DVec2) -> DVec3 {
        self.vectors * place.extend(1.0)
    }

    /// The panel after it has moved by `shift`.
    pub fn shifted(&self, shift: DVec3) -> Self {
        let vectors = DMat3 { z_axis: self.vectors.z_axis + shift, ..self.vectors };
        Self { vectors, inverse: vectors.inverse(), ..*self }
    }

    /// The distance of the panel's plane from the crystal.
    pub fn clearance(&self) -> f64 {
        self.inverse.row(2).length_recip()
    }

    pub fn extent(&self) -> DVec2 {
        DVec2::from_array(self.size.map(|length| length as f64))
    }

    pub fn corners(&self) -> [DVec3; 4] {
        [DVec2::ZERO, DVec2::X, DVec2::ONE, DVec2::Y].map(|corner| self.position(corner * self.extent()))
    }

    /// Where a ray from the crystal meets it, and the inverse of the distance.
    pub fn meet(&self, direction: DVec3) -> Option<(DVec2, f64)> {
        let scaled = self.inverse * direction;
        let place = scaled.truncate() / scaled.z;
        (scaled.z > 0.0 && place.cmpge(DVec2::ZERO).all() && place.cmplt(self.extent()).all())
            .then_some((place, scaled.z))
    }
}

/// The first of some `panels` that a ray from the crystal meets, and where.
pub(super) fn first_met(panels: &[Panel], direction: DVec3) -> Option<(usize, DVec2)> {
    let met = panels.iter().enumerate().filter_map(|(number, panel)| Some((number, panel.meet(direction)?)));
    met.max_by(|(_, one), (_, other)| one.1.total_cmp(&other.1)).map(|(number, (place, _))| (number, place))
}

impl Detector {
    /// Reads a .geom file.
    pub fn open(path: impl AsRef<Path>, options: &DetectorOptions) -> Result<Self> {
        let mut file = GeometryFile::read(path.as_ref())?;
        let mut settler = Settler {
            path: path.as_ref(),
            headers: Vec::new(),
            warnings: std::mem::take(&mut file.warnings),
        };
        let energy = settler.energy(&file, options.photon_energy.map(|energy| 1e3 * energy))?;
        let [x, y] = file.shifts.each_ref().map(|shift| match shift {
            Some(Setting::Value(shift)) => *shift,
            Some(Setting::Header(header)) => settler.store(header, 0.0),
            None => 0.0,
        });
        let place = |panel| settler.place(panel, options.clen, DVec2::new(x, y), energy);
        let panels = file.panels.iter().map(place).collect::<Result<_>>()?;
        Ok(Self { file, panels, energy, headers: settler.headers, warnings: settler.warnings })
    }

    /// The shape of a pattern: the geometry's array without its axes of events. Several arrays make one long row.
    pub fn shape(&self) -> Vec<usize> {
        match &self.file.blocks[..] {
            [block] => block.image_shape.clone(),
            _ => vec![self.values()],
        }
    }

    /// How many panels it has.
    pub fn panel_count(&self) -> usize {
        self.panels.len()
    }

    /// How many pixels they have. Other values of a pattern are 0.
    pub fn pixel_count(&self) -> usize {
        self.panels.iter().map(|panel| panel.size[0] * panel.size[1]).sum()
    }

    /// How many regions are marked as bad. They are simulated like any other.
    #[doc(hidden)]
    pub fn bad_region_count(&self) -> usize {
        self.file.bad_regions
    }

    /// The nominal energy, in keV.
    pub fn photon_energy(&self) -> f64 {
        self.energy / 1e3
    }

    /// The z of the panels' middles, on average.
    pub fn distance(&self) -> f64 {
        self.panels.iter().map(|panel| panel.position(panel.extent() / 2.0).z).sum::<f64>()
            / self.panels.len() as f64
    }

    pub(super) fn wavenumber(&self) -> f64 {
        self.energy / PLANCK_TIMES_LIGHT
    }

    pub(super) fn bandwidth(&self) -> f64 {
        self.file.bandwidth.unwrap_or(USUAL_BANDWIDTH)
    }

    /// In a pattern.
    pub(super) fn values(&self) -> usize {
        self.file.blocks.last().map_or(0, |block| block.values.end)
    }

    /// The panel of each value of a pattern.
    pub(super) fn panel_numbers(&self, numbers: &mut [u32]) {
        numbers.fill(crate::ops::laue::GAP);
        for (number, (panel, stored)) in (0..).zip(self.panels.iter().zip(&self.file.panels)) {
            for row in 0..panel.size[1] {
                let places =
                    numbers[stored.start + row * stored.strides[1]..].iter_mut().step_by(stored.strides[0]);
                places.take(panel.size[0]).for_each(|place| *place = number);
            }
        }
    }

    /// Where the pixel under a point of a panel is in a pattern.
    pub(super) fn place(&self, panel: usize, point: DVec2) -> usize {
        let stored = &self.file.panels[panel];
        stored.start + point.x as usize * stored.strides[0] + point.y as usize * stored.strides[1]
    }

    /// The panel of a value that is a pixel, and the pixel's middle on it.
    pub(super) fn pixel(&self, panel: u32, place: usize) -> Option<(&Panel, DVec2)> {
        let stored = self.file.panels.get(panel as usize)?;
        let within = (place - stored.start) as u32;
        let [fast, slow] = stored.strides.map(|stride| stride as u32);
        Some((
            &self.panels[panel as usize],
            DVec2::new((within % slow / fast).into(), (within / slow).into()) + 0.5,
        ))
    }
}

struct Settler<'a> {
    path: &'a Path,
    headers: Vec<(String, f64)>,
    warnings: Vec<String>,
}

impl Settler<'_> {
    fn store(&mut self, header: &Header, value: f64) -> f64 {
        if self.headers.iter().all(|(path, _)| *path != header.path) {
            self.headers.push((header.path.clone(), value / header.unit));
        }
        value
    }

    /// `given` is in the unit of `stated`.
    fn settle(&mut self, key: &str, stated: Option<&Setting>, flag: &str, given: Option<f64>) -> Result<f64> {
        let file = self.path.display();
        let name = flag.split(' ').next().unwrap_or(flag);
        let warning = match (stated, given) {
            (Some(&Setting::Value(value)), None) => return Ok(value),
            (Some(Setting::Header(header)), Some(value)) => return Ok(self.store(header, value)),
            (Some(Setting::Header(Header { path, line, .. })), None) => {
                return Err(error!(
                    Input,
                    "{file}: line {line}: {key} is left to {path} in each image. Give it, as in {flag}"
                ));
            }
            (None, None) => {
                return Err(error!(
                    Input,
                    "{file}: has no {key}. Add one above the panels, or give it, as in {flag}"
                ));
            }
            (Some(Setting::Value(value)), Some(given)) if (given - value).abs() <= 1e-9 * value.abs() => {
                return Ok(given);
            }
            (Some(_), Some(_)) => {
                format!("{name} overrides the {key} of {file}, so that file does not describe the patterns")
            }
            (None, Some(_)) => {
                format!("{file} has no {key}, so without that of {name} it does not describe the patterns")
            }
        };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        Ok(given.unwrap_or_default())
    }

    /// In eV. That of electrons is that of photons of their wavelength.
    fn energy(&mut self, file: &GeometryFile, given: Option<f64>) -> Result<f64> {
        let (kind, stated) = file
            .beam
            .as_ref()
            .map_or((BeamQuantity::PhotonEnergy, None), |(kind, value)| (*kind, Some(value)));
        let flag = "--photon-energy 9keV";
        let energy = match kind {
            BeamQuantity::PhotonEnergy => self.settle("photon_energy", stated, flag, given)?,
            BeamQuantity::Wavelength => {
                PLANCK_TIMES_LIGHT
                    / self.settle(
                        "wavelength",
                        stated,
                        flag,
                        given.map(|energy| PLANCK_TIMES_LIGHT / energy),
                    )?
            }
            BeamQuantity::ElectronVoltage => {
                let given = given.map(|energy| energy.hypot(ELECTRON_REST_ENERGY) - ELECTRON_REST_ENERGY);
                let volts = self.settle("electron_voltage", stated, flag, given)?;
                self.warnings.push("the beam is of electrons: their wavelength is used, but the intensities are those of X-rays".into());
                (volts * (volts + 2.0 * ELECTRON_REST_ENERGY)).sqrt()
            }
        };
        match (energy, given) {
            (100.0..=1e8, _) => Ok(energy),
            (_, Some(_)) => Err(error!(
                Argument,
                "--photon-energy is {energy:?} eV, but must be from 100 eV to 100 MeV. A bare number is in eV"
            )),
            (_, None) => Err(error!(
                Input,
                "{}: the beam has {energy:?} eV, but must have from 100 eV to 100 MeV. Correct its unit: a bare photon_energy is in eV",
                self.path.display()
            )),
        }
    }

    fn place(
        &mut self,
        panel: &crystfel::Panel,
        clen: Option<f64>,
        shift: DVec2,
        energy: f64,
    ) -> Result<Panel> {
        let clen = self.settle("clen", panel.clen.as_ref(), "--clen 100mm", clen)?;
        let corner = (DVec2::from(panel.corner) * panel.pitch + shift).extend(clen + panel.coffset);
        let [fast, slow] = panel.steps.map(|step| DVec3::from(step) * panel.pitch);
        let height = corner.dot(fast.cross(slow).normalize()).abs();
        let problem = if corner.is_nan() || corner.length() > 50.0 {
            "is over 50 m from the crystal. Correct clen, where a bare number is in metres, or the corner"
        } else if height < 2.0 * fast.length().max(slow.length()) {
            "lies in a plane through the crystal. Correct clen or coffset"
        } else {
            let gain = match panel.gain {
                Gain::PerPhoton(gain) => gain,
                Gain::PerElectronVolt(gain) => gain * energy,
            };
            let size = panel.ranges.each_ref().map(|range| range.len());
            let vectors = DMat3::from_cols(fast, slow, corner);
            return Ok(Panel { vectors, inverse: vectors.inverse(), size, clen, gain });
        };
        let file = self.path.display();
        let crystfel::Panel { line, name, .. } = panel;
        Err(error!(Input, "{file}: line {line}: panel {name}, at z = {:?} m, {problem}", corner.z))
    }
}
