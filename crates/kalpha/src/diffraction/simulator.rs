//! The plan that users hold.

use std::fmt;

use super::experiment::Experiment;
use super::renderer::Renderer;
use super::{
    Cell, Detector, Model, Orientation, Peak, PixelFlaws, Reflections, Shot, SimulatorOptions, advice, peaks,
};
use crate::{Array, Device, Layout, Result};

/// Simulates patterns of one kind of crystal on one detector.
pub struct Simulator {
    pub(super) device: Device,
    pub(super) experiment: Experiment,
    pub(super) renderer: Renderer,
    warnings: Vec<String>,
}

impl Simulator {
    /// Checks the settings and prepares the device. Without `reflections`, each has an intensity of 100.
    pub fn new(
        device: &Device,
        detector: &Detector,
        cell: &Cell,
        reflections: Option<&Reflections>,
        options: &SimulatorOptions,
    ) -> Result<Self> {
        Self::of(device, Experiment::new(detector, cell, reflections, options)?)
    }

    /// As [`Simulator::new`], with the cell of an atomic `model`, and the reflections that its atoms give.
    pub fn from_atoms(
        device: &Device,
        detector: &Detector,
        model: &Model,
        options: &SimulatorOptions,
    ) -> Result<Self> {
        let mut experiment = Experiment::new(detector, model.cell(), None, options)?;
        experiment.reflections = Some(model.reflections(device, experiment.farthest_reflection())?);
        Self::of(device, experiment)
    }

    fn of(device: &Device, experiment: Experiment) -> Result<Self> {
        let largest = experiment.largest_shot()?;
        device.first_that_fits(
            [()],
            |()| Renderer::footprint(&experiment),
            "use a geometry with a smaller array. Writing takes the room of some patterns besides",
        )?;
        let mut renderer = Renderer::new(device, &experiment)?;
        renderer.prepare(&experiment, &largest.pulse, largest.crystal(0))?;
        let warnings = [device.warnings(), &advice::warnings(&experiment, &largest)].concat();
        Ok(Self { device: device.clone(), experiment, renderer, warnings })
    }

    /// All that may make the patterns other than was meant. Show these to the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The reflections that are simulated, unless all have the same intensity.
    pub fn reflections(&self) -> Option<&Reflections> {
        self.experiment.reflections.as_ref()
    }

    /// The intensity that a reflection has in the patterns, in electrons².
    pub fn intensity(&self, indices: [i32; 3]) -> f64 {
        self.experiment.intensity(indices)
    }

    /// The gain and the state of each pixel, which depend only on the seed.
    pub fn pixel_flaws(&self) -> Result<PixelFlaws> {
        self.device.cpu().pool.install(|| PixelFlaws::draw(&self.experiment))
    }

    /// Takes the place of [`SimulatorOptions::seed`] from now on.
    #[doc(hidden)]
    pub fn reseed(&mut self, seed: u64) {
        self.experiment.options = self.experiment.options.clone().seed(seed);
    }

    /// Draws the pulse and the crystals of pattern `number`. A given `orientation` is that of the first crystal.
    /// They depend only on that number and the seed, as the noise does.
    pub fn shot(&self, number: u64, orientation: Option<&Orientation>) -> Result<Shot> {
        self.experiment.shot(number, orientation)
    }

    /// Fills `pattern`, which has the [`Detector::shape`], in detector units.
    pub fn render(&mut self, shot: &Shot, pattern: &mut Array<f32>) -> Result<()> {
        pattern.check("pattern", &self.device, &self.experiment.detector.shape())?;
        self.experiment.check(shot)?;
        let layout = Layout::contiguous(pattern.shape());
        pattern.copy_part(&layout, self.renderer.render(&self.experiment, shot)?, &layout)
    }

    /// The Bragg peaks that fall on a panel, and not on the beam stop.
    pub fn peaks(&self, shot: &Shot) -> Result<Vec<Peak>> {
        self.device.cpu().pool.install(|| peaks::find(&self.experiment, shot))
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Simulator for patterns of {:?} on {:?}", self.experiment.detector.shape(), self.device)
    }
}
