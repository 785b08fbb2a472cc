//! How the pixels of one detector differ from each other. This follows from the seed alone, and so is the same in every pattern.

use std::path::Path;

use kalpha_io::{Dtype, InputFile, Source};
use rayon::prelude::*;

use super::Detector;
use super::draw::Purpose;
use super::experiment::Experiment;
use crate::array::zeroed_vec;
use crate::error::{Result, error};
use crate::ops::counts::{DEAD, HOT};

/// Whether a pixel works. Its number is the one in `/truth/pixel_state`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelState {
    /// The pixel counts photons, or the value is no pixel.
    Good = 0,
    /// The pixel always reads 0.
    Dead = 1,
    /// The pixel is always saturated.
    Hot = 2,
    /// The pixel lies behind the beam stop.
    Shadowed = 3,
}

/// The flaws of a detector, for each value of a pattern.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PixelFlaws {
    /// The factor on the panel's gain.
    pub gains: Vec<f32>,
    /// Whether the pixel works.
    pub states: Vec<PixelState>,
}

impl PixelFlaws {
    /// Works on the current thread pool.
    pub(super) fn draw(experiment: &Experiment) -> Result<Self> {
        let Experiment { detector, options, gain_map, .. } = experiment;
        let readout = &options.readout;
        let mut panels = zeroed_vec(detector.values())?;
        detector.panel_numbers(&mut panels);
        let of_pixel = |(place, panel): (usize, u32)| {
            let Some((panel, middle)) = detector.pixel(panel, place) else { return (1.0, PixelState::Good) };
            let mut draws = Purpose::Flaws.draws(options.seed, place as u64);
            let chance = draws.uniform();
            let state = if chance < readout.dead_pixels {
                PixelState::Dead
            } else if chance > 1.0 - readout.hot_pixels {
                PixelState::Hot
            } else if experiment.is_behind_beam_stop(panel.position(middle)) {
                PixelState::Shadowed
            } else {
                PixelState::Good
            };
            let deviation =
                if readout.gain_spread > 0.0 { readout.gain_spread * draws.normal() } else { 0.0 };
            let spread = (1.0 + deviation).max(0.0) as f32;
            (spread * gain_map.as_ref().map_or(1.0, |map| map.values[place]), state)
        };
        let (gains, states) = panels.into_par_iter().enumerate().map(of_pixel).unzip();
        Ok(Self { gains, states })
    }

    /// The table that [`crate::ops::counts::Response`] takes.
    pub(super) fn sensitivities(&self) -> Vec<f32> {
        let sensitivity = |(&gain, state): (&f32, &PixelState)| match state {
            PixelState::Good => gain,
            PixelState::Dead => DEAD,
            PixelState::Hot => HOT,
            PixelState::Shadowed => 0.0,
        };
        self.gains.iter().zip(&self.states).map(sensitivity).collect()
    }
}

/// The user's factors on the gains of the pixels.
pub(super) struct GainMap {
    values: Vec<f32>,
    pub files: Vec<InputFile>,
}

impl GainMap {
    pub fn read(name: &Path, detector: &Detector) -> Result<Self> {
        let source = Source::open(name)?;
        let without_ones =
            |shape: &[usize]| shape.iter().copied().filter(|&length| length != 1).collect::<Vec<_>>();
        let shape = detector.shape();
        if source.shape().is_empty() || without_ones(source.shape()) != without_ones(&shape) {
            return Err(error!(
                Input,
                "--gain-map {}: has the shape {:?}, but a pattern has {shape:?}. Give a map of this detector",
                source.name(),
                source.shape()
            ));
        }
        let mut values = zeroed_vec::<f32>(detector.values())?;
        source.read(0..source.shape()[0], Dtype::F32, bytemuck::cast_slice_mut(&mut values))?;
        let mut panels = zeroed_vec(detector.values())?;
        detector.panel_numbers(&mut panels);
        let is_unfit = |&place: &usize| {
            detector.pixel(panels[place], place).is_some() && !(0.0..f32::MAX).contains(&values[place])
        };
        if let Some(place) = (0..values.len()).find(is_unfit) {
            return Err(error!(
                Input,
                "--gain-map {}: value {place} is {}. Each pixel's gain must be finite and at least 0",
                source.name(),
                values[place]
            ));
        }
        Ok(Self { values, files: source.files() })
    }
}
