//! From a shot to its pattern, on a device.

use glam::DVec3;
use rayon::prelude::*;

use super::experiment::Experiment;
use super::sampling::sampling;
use super::{Profile, Shot, water};
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::counts::{self, Noise, Response};
use crate::ops::laue::{self, Exposure, Intensities, Laue, Pixels, Sampling};
use crate::{Array, Device};

const MOST_DOUBLINGS: usize = 4;
/// In relative L2, for each source of error that is checked.
const ALLOWED_ERROR: f64 = 0.01;
/// How many wavelengths stand for the spectrum in the water's smooth rings.
const WATER_COLOURS: usize = 16;

pub(super) struct Renderer {
    pixels: Pixels,
    gains: Array<f32>,
    background: Option<Array<f32>>,
    intensities: Option<Intensities>,
    laue: Laue,
    photons: Array<f32>,
    pattern: Array<f32>,
    /// The last try at a pattern of boxes.
    coarser: Option<Array<f32>>,
}

impl Renderer {
    pub fn footprint(experiment: &Experiment) -> Footprint {
        let frame = [experiment.detector.values(), size_of::<f32>()];
        Footprint::on_device(&frame).times(6) + Footprint::on_host(&frame).times(2)
    }

    pub fn new(device: &Device, experiment: &Experiment) -> Result<Self> {
        let (detector, options, count) =
            (&experiment.detector, &experiment.options, experiment.detector.values());
        let (mut panels, mut values) = (zeroed_vec::<u32>(count)?, zeroed_vec::<f32>(count)?);
        detector.panel_numbers(&mut panels);
        let mut tabulate = |of: &(dyn Fn(f64, DVec3) -> f64 + Sync)| {
            let at = |(place, (value, &panel)): (usize, (&mut f32, &u32))| {
                let Some((panel, middle)) = detector.pixel(panel, place) else { return };
                let (direction, distance) = panel.position(middle).normalize_and_length();
                let solid_angle = panel.vectors.determinant().abs() / distance.powi(3);
                *value = of(solid_angle * experiment.polarisation(direction), direction) as f32;
            };
            device.cpu().pool.install(|| values.par_iter_mut().zip(&panels).enumerate().for_each(at));
            Array::from_slice(device, &[count], &values)
        };
        let weights = tabulate(&|weight, _| weight)?;
        let colours =
            experiment.density.samples(options.spectrum, if options.water > 0.0 { WATER_COLOURS } else { 1 });
        let background = |weight: f64, direction: DVec3| {
            let turn = (direction - DVec3::Z).length();
            let share: f64 = colours
                .iter()
                .map(|[wavenumber, weight]| weight * water::scattering(wavenumber * turn))
                .sum();
            options.background + options.photons * options.water * share * weight
        };
        let background =
            (options.background > 0.0 || options.water > 0.0).then(|| tabulate(&background)).transpose()?;

        let stored = detector.panels.iter().zip(&detector.file.panels);
        let (geometry, gains): (Vec<_>, Vec<_>) = stored
            .map(|(panel, stored)| {
                let vectors =
                    [2, 0, 1].map(|column| panel.vectors.col(column).to_array().map(|part| part as f32));
                let row = laue::Panel {
                    vectors,
                    start: stored.start as u32,
                    strides: stored.strides.map(|stride| stride as u32),
                };
                (row, [panel.gain as f32, stored.max_adu as f32])
            })
            .unzip();
        let geometry: &[u32] = bytemuck::cast_slice(&geometry);
        let geometry = Array::from_slice(device, &[geometry.len()], geometry)?;
        Ok(Self {
            pixels: Pixels { panels: Array::from_slice(device, &[count], &panels)?, weights, geometry },
            gains: Array::from_slice(device, &[gains.len(), 2], gains.as_flattened())?,
            background,
            intensities: None,
            laue: Laue::default(),
            photons: Array::zeros(device, &[count])?,
            pattern: Array::zeros(device, &[count])?,
            coarser: (options.profile == Profile::Flat)
                .then(|| Array::zeros(device, &[count]))
                .transpose()?,
        })
    }

    /// Checks that a shot can be sampled, and brings the intensities that it can reach to the device.
    pub fn prepare(&mut self, experiment: &Experiment, shot: &Shot) -> Result<Sampling> {
        if !experiment.has_equal_intensities() {
            let reach = experiment.reach(shot);
            let is_enough = |table: &Intensities| {
                (0..3).all(|axis| table.reach[axis] >= experiment.listed_within(reach)[axis])
            };
            if !self.intensities.as_ref().is_some_and(is_enough) {
                // The margin serves the next shots, whose cell or spectrum may differ a little.
                let reach = experiment.listed_within(reach.map(|index| index + index / 32));
                self.intensities = None;
                self.intensities = Some(super::table::tabulate(self.photons.device(), experiment, reach)?);
            }
        }
        sampling(experiment, shot)
    }

    pub fn render(&mut self, experiment: &Experiment, shot: &Shot) -> Result<&Array<f32>> {
        let (mut sampling, exposure) = (self.prepare(experiment, shot)?, exposure(experiment, shot));
        let mut doublings = 0;
        loop {
            self.laue.run(
                &self.pixels,
                self.intensities.as_ref(),
                &exposure,
                &sampling,
                &mut self.photons,
            )?;
            let Sampling::Adaptive(rule) = &mut sampling else { break };
            let needed = self.grains_needed(experiment)? as f32;
            if rule.per_photon < needed {
                rule.per_photon = 2.0 * needed;
            } else if doublings < MOST_DOUBLINGS && self.needs_doubling(doublings == 0)? {
                (rule.blocks_a_fringe, rule.least_blocks) =
                    (2.0 * rule.blocks_a_fringe, 2.0 * rule.least_blocks);
                doublings += 1;
            } else {
                break;
            }
        }
        let response = Response {
            panels: &self.pixels.panels,
            gains: &self.gains,
            background: self.background.as_ref(),
        };
        let noise =
            experiment.options.noise.then_some(Noise { seed: experiment.options.seed, pattern: shot.number });
        counts::record(&self.photons, &response, noise, &mut self.pattern)?;
        if !self.pattern.sum()?.is_finite() {
            return Err(error!(
                Argument,
                "pattern {} has pixels that are not finite, since they pass the 3e38 of float32. Lower --nphotons, \
                 --background, the gain, the intensities or the crystal's size",
                shot.number + 1
            ));
        }
        Ok(&self.pattern)
    }

    /// No number of nodes is sure to be enough for a box, so they are doubled until the pattern stays.
    fn needs_doubling(&mut self, is_first: bool) -> Result<bool> {
        let Some(coarser) = &mut self.coarser else { return Ok(false) };
        let square = self.pattern.dot(&self.pattern)?;
        let change = square + coarser.dot(coarser)? - 2.0 * coarser.dot(&self.pattern)?;
        coarser.copy_from(&self.pattern)?;
        Ok(is_first || change > square * ALLOWED_ERROR.powi(2))
    }

    /// In a photon, for the errors' variances, at most a grain times each value, to stay within [`ALLOWED_ERROR`].
    fn grains_needed(&mut self, experiment: &Experiment) -> Result<f64> {
        let response = Response { panels: &self.pixels.panels, gains: &self.gains, background: None };
        counts::record(&self.photons, &response, None, &mut self.pattern)?;
        let gain = experiment.detector.panels.iter().map(|panel| panel.gain).fold(0.0, f64::max);
        let (sum, norm) = (self.pattern.sum()?, self.pattern.norm()?);
        Ok(if norm == 0.0 { f64::INFINITY } else { gain * sum / (ALLOWED_ERROR * norm).powi(2) })
    }
}

fn exposure(experiment: &Experiment, shot: &Shot) -> Exposure {
    let nominal = experiment.detector.wavenumber();
    let frames = experiment.crystals_and_rays(shot).map(|(cell, incident)| {
        let row = |edge: DVec3| {
            (nominal * edge.extend(edge.dot(DVec3::Z - incident))).to_array().map(|part| part as f32)
        };
        [cell.x_axis, cell.y_axis, cell.z_axis].map(row)
    });
    let frames: Vec<_> = frames.collect();
    let colour = |&[wavenumber, weight]: &[f64; 2]| {
        [(wavenumber / nominal) as f32, (weight / frames.len() as f64) as f32]
    };
    Exposure {
        cells: shot.cells,
        profile: experiment.options.profile,
        scale: (experiment.peak_height(shot) * experiment.brightest()) as f32,
        colours: shot.colours.iter().map(colour).collect(),
        frames,
    }
}
