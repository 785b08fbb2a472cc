//! The detector on a device: where its pixels lie during a pulse, and what they record.

use super::experiment::Experiment;
use super::flaws::PixelFlaws;
use super::readout::PixelType;
use super::shot::Pulse;
use super::{Shot, water};
use crate::array::zeroed_vec;
use crate::error::Result;
use crate::ops::counts::{self, Electronics, Noise, Response};
use crate::ops::laue::{self, Pixels};
use crate::ops::solid_angles::{self, Scattering};
use crate::{Array, Device};

/// How many wavelengths stand for the spectrum in the water's smooth rings.
const WATER_COLOURS: usize = 16;
/// The entries in the table of those rings.
const RING_ENTRIES: usize = 4096;

pub(super) struct Recorder {
    pub pixels: Pixels,
    /// For each panel, the gain and the most that it records.
    gains: Array<f32>,
    /// The share of a beam of the nominal spectrum that the water scatters into a steradian, at turns up to `last_turn`.
    rings: Array<f32>,
    last_turn: f64,
    background: Array<f32>,
    /// The photons, the energy and the detector's shift that the weights and the background were computed for.
    tabulated_pulse: Option<(f64, f64, glam::DVec3)>,
    /// A seed, and the sensitivities of the pixels that follow from it.
    sensitivities: Option<(u64, Array<f32>)>,
}

impl Recorder {
    pub fn new(device: &Device, experiment: &Experiment) -> Result<Self> {
        let Experiment { detector, options, .. } = experiment;
        let count = detector.values();
        let mut panels = zeroed_vec::<u32>(count)?;
        detector.panel_numbers(&mut panels);

        let pixel_type = options.readout.pixel_type;
        let saturation =
            |max_adu: f64| if pixel_type == PixelType::F32 { max_adu as f32 } else { max_adu.floor() as f32 };
        let gains: Vec<_> = (detector.panels.iter().zip(&detector.file.panels))
            .map(|(panel, stored)| [panel.gain as f32, saturation(stored.max_adu).min(pixel_type.range()[1])])
            .collect();

        let last_turn = experiment.widest_turn * options.variation.largest_jitter().energy_ratio;
        let colours = experiment.density.samples(options.spectrum, WATER_COLOURS);
        let ring = |entry: usize| {
            let turn = last_turn * entry as f64 / (RING_ENTRIES - 1) as f64;
            let of_colour = |[wavenumber, weight]: &[f64; 2]| weight * water::scattering(wavenumber * turn);
            (options.water * colours.iter().map(of_colour).sum::<f64>()) as f32
        };
        let rings: Vec<_> =
            if options.water > 0.0 { (0..RING_ENTRIES).map(ring).collect() } else { vec![0.0; 2] };
        Ok(Self {
            pixels: Pixels {
                panels: Array::from_slice(device, &[count], &panels)?,
                weights: Array::zeros(device, &[count])?,
                geometry: Array::zeros(device, &[gains.len(), size_of::<laue::Panel>() / size_of::<u32>()])?,
            },
            gains: Array::from_slice(device, &[gains.len(), 2], gains.as_flattened())?,
            rings: Array::from_slice(device, &[rings.len()], &rings)?,
            last_turn,
            background: Array::zeros(device, &[count])?,
            tabulated_pulse: None,
            sensitivities: None,
        })
    }

    /// Brings the places of the pixels, their weights and their background up to date for a pulse.
    pub fn prepare(&mut self, experiment: &Experiment, pulse: &Pulse) -> Result<()> {
        let wanted = Some((pulse.photons, pulse.energy_ratio, pulse.detector_shift));
        if self.tabulated_pulse == wanted {
            return Ok(());
        }
        self.tabulated_pulse = None;
        let Experiment { detector, options, .. } = experiment;
        let geometry: Vec<_> = (detector.panels.iter().zip(&detector.file.panels))
            .map(|(panel, stored)| {
                let vectors = panel.shifted(pulse.detector_shift).vectors;
                laue::Panel {
                    vectors: [2, 0, 1].map(|column| vectors.col(column).as_vec3().into()),
                    start: stored.start as u32,
                    strides: stored.strides.map(|stride| stride as u32),
                }
            })
            .collect();
        self.pixels.geometry.upload(bytemuck::cast_slice(&geometry))?;
        let photon_ratio = if options.photons > 0.0 { pulse.photons / options.photons } else { 1.0 };
        let scattering = Scattering {
            uniform: (options.background * photon_ratio) as f32,
            rings: &self.rings,
            ring_scale: if options.water > 0.0 { pulse.photons as f32 } else { 0.0 },
            entries_per_turn: ((self.rings.count() - 1) as f64 * pulse.energy_ratio / self.last_turn) as f32,
        };
        let polarisation = experiment.polarised_shares().map(|share| share as f32);
        solid_angles::tabulate(&mut self.pixels, polarisation, &scattering, &mut self.background)?;
        self.tabulated_pulse = wanted;
        Ok(())
    }

    /// What an ideal detector records of the `photons` alone.
    pub fn record_ideally(&self, photons: &Array<f32>, pattern: &mut Array<f32>) -> Result<()> {
        counts::record(photons, &Response::ideal(&self.pixels.panels, &self.gains), None, pattern)
    }

    /// What this detector records of the `photons` of a shot's crystals, with the background and all noise.
    pub fn record(
        &mut self,
        experiment: &Experiment,
        shot: &Shot,
        photons: &Array<f32>,
        pattern: &mut Array<f32>,
    ) -> Result<()> {
        let options = &experiment.options;
        let readout = &options.readout;
        if readout.has_flaws() && self.sensitivities.as_ref().is_none_or(|(seed, _)| *seed != options.seed) {
            let device = photons.device();
            let table = device.cpu().pool.install(|| PixelFlaws::draw(experiment))?.sensitivities();
            self.sensitivities = None;
            self.sensitivities = Some((options.seed, Array::from_slice(device, &[table.len()], &table)?));
        }
        let response = Response {
            background: (options.background > 0.0 || options.water > 0.0).then_some(&self.background),
            sensitivities: self.sensitivities.as_ref().map(|(_, table)| table),
            electronics: Electronics {
                pedestal: readout.pedestal as f32,
                read_noise: readout.read_noise as f32,
                least_integer: (readout.pixel_type != PixelType::F32).then(|| readout.pixel_type.range()[0]),
            },
            ..Response::ideal(&self.pixels.panels, &self.gains)
        };
        let noise = options.noise.then_some(Noise { seed: options.seed, pattern: shot.number });
        counts::record(photons, &response, noise, pattern)
    }
}
