//! From a shot to its pattern, on a device.

use glam::DVec3;

use super::experiment::Experiment;
use super::recorder::Recorder;
use super::sampling::sampling;
use super::shot::Pulse;
use super::{Crystal, Profile, Shot};
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::accumulate::accumulate;
use crate::ops::laue::{Exposure, Intensities, Laue, Sampling};
use crate::{Array, Device};

const MOST_DOUBLINGS: usize = 4;
/// In relative L2, for each source of error that is checked.
const ALLOWED_ERROR: f64 = 0.01;

pub(super) struct Renderer {
    recorder: Recorder,
    intensities: Option<Intensities>,
    laue: Laue,
    /// The photons that one crystal scatters into each pixel.
    photons: Array<f32>,
    /// The photons of the crystals before it, in a shot of several.
    earlier_photons: Option<Array<f32>>,
    pattern: Array<f32>,
    /// The last try at a pattern of boxes.
    coarser: Option<Array<f32>>,
}

impl Renderer {
    pub fn footprint(experiment: &Experiment) -> Footprint {
        let frame = [experiment.detector.values(), size_of::<f32>()];
        let options = &experiment.options;
        let flaws = usize::from(options.readout.has_flaws());
        let sums = usize::from(*options.variation.crystals.end() > 1);
        Footprint::on_device(&frame).times(6 + flaws + sums) + Footprint::on_host(&frame).times(2 + 3 * flaws)
    }

    pub fn new(device: &Device, experiment: &Experiment) -> Result<Self> {
        let frame = || Array::zeros(device, &[experiment.detector.values()]);
        Ok(Self {
            recorder: Recorder::new(device, experiment)?,
            intensities: None,
            laue: Laue::default(),
            photons: frame()?,
            earlier_photons: None,
            pattern: frame()?,
            coarser: (experiment.options.profile == Profile::Flat).then(frame).transpose()?,
        })
    }

    /// Checks that a crystal can be sampled, and brings the intensities that it can reach to the device.
    pub fn prepare(&mut self, experiment: &Experiment, pulse: &Pulse, crystal: &Crystal) -> Result<Sampling> {
        if !experiment.has_equal_intensities() {
            let reach = experiment.reach(pulse, crystal);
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
        sampling(experiment, pulse, crystal)
    }

    pub fn render(&mut self, experiment: &Experiment, shot: &Shot) -> Result<&Array<f32>> {
        self.recorder.prepare(experiment, &shot.pulse)?;
        match shot.crystals.first() {
            Some(first) => self.scatter(experiment, &shot.pulse, first)?,
            None => self.photons.zero()?,
        }
        for crystal in shot.crystals.iter().skip(1) {
            let spare = self
                .earlier_photons
                .take()
                .map_or_else(|| Array::zeros(self.photons.device(), self.photons.shape()), Ok)?;
            let earlier = std::mem::replace(&mut self.photons, spare);
            self.scatter(experiment, &shot.pulse, crystal)?;
            accumulate(&earlier, &mut self.photons)?;
            self.earlier_photons = Some(earlier);
        }
        self.recorder.record(experiment, shot, &self.photons, &mut self.pattern)?;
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

    /// Fills `photons` with those of one crystal. Adaptive sampling is refined until its error is small enough.
    fn scatter(&mut self, experiment: &Experiment, pulse: &Pulse, crystal: &Crystal) -> Result<()> {
        let mut sampling = self.prepare(experiment, pulse, crystal)?;
        let exposure = exposure(experiment, pulse, crystal);
        let mut doublings = 0;
        loop {
            self.laue.run(
                &self.recorder.pixels,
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
                rule.blocks_a_fringe *= 2.0;
                rule.least_blocks *= 2.0;
                doublings += 1;
            } else {
                break;
            }
        }
        Ok(())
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
        self.recorder.record_ideally(&self.photons, &mut self.pattern)?;
        let gain = experiment.detector.panels.iter().map(|panel| panel.gain).fold(0.0, f64::max);
        let sum = self.pattern.sum()?;
        let norm = self.pattern.norm()?;
        Ok(if norm == 0.0 { f64::INFINITY } else { gain * sum / (ALLOWED_ERROR * norm).powi(2) })
    }
}

fn exposure(experiment: &Experiment, pulse: &Pulse, crystal: &Crystal) -> Exposure {
    let nominal = experiment.detector.wavenumber();
    let frames = experiment.domains_and_rays(crystal).map(|(cell, incident)| {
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
        cells: crystal.cells,
        profile: experiment.options.profile,
        scale: (experiment.peak_height(pulse, crystal) * experiment.brightest()) as f32,
        colours: pulse.colours.iter().map(colour).collect(),
        frames,
    }
}
