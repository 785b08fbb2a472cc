//! The drawing of a shot from the seed and the shot's number.

use std::f64::consts::LN_2;

use glam::DVec3;

use super::experiment::{Experiment, in_pairs};
use super::options::Spread;
use super::shot::Pulse;
use super::variation::Jitter;
use super::{Crystal, Orientation, Shot};
use crate::error::{Result, error};
use crate::random::Draws;

/// What is drawn. The numbers are part of what a seed means.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Orientation = 0,
    Size = 1,
    Spectrum = 2,
    Mosaic = 3,
    CrystalCount = 4,
    Jitter = 5,
    Flaws = 6,
}

impl Purpose {
    /// The draws for one shot, or for one pixel.
    pub fn draws(self, seed: u64, item: u64) -> Draws {
        self.draws_of_crystal(seed, item, 0)
    }

    fn draws_of_crystal(self, seed: u64, shot: u64, crystal: usize) -> Draws {
        Draws::new(seed, shot, self as u32 | (crystal as u32) << 8)
    }
}

impl Experiment {
    /// A given `orientation` is that of the first crystal.
    pub fn shot(&self, number: u64, orientation: Option<&Orientation>) -> Result<Shot> {
        let seed = self.options.seed;
        let variation = &self.options.variation;
        let pulse = self.pulse(number, variation.draw_jitter(Purpose::Jitter.draws(seed, number)))?;
        let count = variation.draw_crystal_count(Purpose::CrystalCount.draws(seed, number));
        let crystals =
            (0..count).map(|crystal| self.crystal(number, crystal, orientation.filter(|_| crystal == 0)));
        let shot = Shot { number, pulse, crystals: crystals.collect() };
        self.check(&shot).map(|()| shot)
    }

    /// A shot of one crystal, which is the largest that can be drawn, in the pulse of the shortest wavelength.
    pub fn largest_shot(&self) -> Result<Shot> {
        let crystal = Crystal { cells: self.cells.map(|[_, most]| most), ..self.crystal(0, 0, None) };
        let pulse = self.pulse(0, self.options.variation.largest_jitter())?;
        let shot = Shot { number: 0, pulse, crystals: vec![crystal] };
        self.check(&shot).map(|()| shot)
    }

    fn pulse(&self, shot: u64, jitter: Jitter) -> Result<Pulse> {
        let options = &self.options;
        let nominal = self.density.of_pulse(options.spectrum, Purpose::Spectrum.draws(options.seed, shot));
        let density = nominal.stretched(jitter.energy_ratio);
        let colours = density.samples(options.spectrum, options.wavelengths);
        if colours.is_empty() {
            return Err(error!(Argument, "the spectrum is too narrow to be sampled. Use --spectrum tophat"));
        }
        Ok(Pulse {
            photons: options.photons * jitter.photon_ratio,
            energy_ratio: jitter.energy_ratio,
            wavenumber: self.detector.wavenumber() * jitter.energy_ratio,
            density,
            colours,
            detector_shift: jitter.detector_shift,
        })
    }

    fn crystal(&self, shot: u64, number: usize, orientation: Option<&Orientation>) -> Crystal {
        let draws = |purpose: Purpose| purpose.draws_of_crystal(self.options.seed, shot, number);
        let random = Orientation::random(draws(Purpose::Orientation));
        let (cell, quaternion) = orientation.unwrap_or(&random).apply(self.cell.vectors);
        let mut sizes = draws(Purpose::Size);
        let cells =
            self.cells.map(|[least, most]| least + (sizes.uniform() * f64::from(most - least + 1)) as u32);
        let domains =
            self.options.mosaic.map_or(vec![DVec3::ZERO], |spread| domains(spread, draws(Purpose::Mosaic)));
        Crystal { quaternion, cell, cells, domains }
    }
}

fn domains(Spread { width, samples }: Spread, mut draws: Draws) -> Vec<DVec3> {
    let deviation = width / (8.0 * LN_2).sqrt();
    in_pairs(samples, |_| DVec3::from_array([(); 3].map(|()| deviation * draws.normal()))).collect()
}
