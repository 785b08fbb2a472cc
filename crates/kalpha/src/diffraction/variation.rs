//! The options that make one shot differ from the next: blanks, several crystals, and jitter.

use std::ops::RangeInclusive;

use glam::DVec3;
use serde_json::{Value, json};

use super::SimulatorOptions;
use super::options::within;
use crate::error::{Result, error};
use crate::random::Draws;

const MOST_CRYSTALS: usize = 100;
/// No jitter exceeds this many of its standard deviations.
const REACH: f64 = 4.0;

/// Each jitter is a standard deviation.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Variation {
    hit_rate: f64,
    /// How many crystals a hit has.
    pub crystals: RangeInclusive<usize>,
    pulse_jitter: f64,
    wavelength_jitter: f64,
    distance_jitter: f64,
    center_jitter: f64,
}

/// How one pulse differs from the nominal one.
pub(super) struct Jitter {
    pub photon_ratio: f64,
    pub energy_ratio: f64,
    pub detector_shift: DVec3,
}

impl Default for Variation {
    fn default() -> Self {
        Self {
            hit_rate: 1.0,
            crystals: 1..=1,
            pulse_jitter: 0.0,
            wavelength_jitter: 0.0,
            distance_jitter: 0.0,
            center_jitter: 0.0,
        }
    }
}

impl SimulatorOptions {
    /// The chance that a shot hits any crystal. The other shots are blanks. The default is 1.
    pub fn hit_rate(mut self, chance: f64) -> Self {
        self.variation.hit_rate = chance;
        self
    }

    /// Draws the number of crystals in each hit evenly from this range. The default is one crystal.
    pub fn crystals(mut self, counts: RangeInclusive<usize>) -> Self {
        self.variation.crystals = counts;
        self
    }

    /// The standard deviation of the photons in a pulse, over their mean. They have a log-normal distribution.
    pub fn pulse_jitter(mut self, share: f64) -> Self {
        self.variation.pulse_jitter = share;
        self
    }

    /// The standard deviation of a pulse's wavelength, over the nominal one.
    pub fn wavelength_jitter(mut self, share: f64) -> Self {
        self.variation.wavelength_jitter = share;
        self
    }

    /// The standard deviation of the detector's distance.
    pub fn distance_jitter(mut self, metres: f64) -> Self {
        self.variation.distance_jitter = metres;
        self
    }

    /// The standard deviation of the beam's centre on the detector, along x and along y.
    pub fn center_jitter(mut self, metres: f64) -> Self {
        self.variation.center_jitter = metres;
        self
    }
}

impl Variation {
    /// `clearance` is the least distance from the crystal to the plane of a panel.
    pub fn check(&self, clearance: f64) -> Result<()> {
        // Even with the largest shift, no panel comes near the crystal.
        let most_millimetres = 1e3 * clearance / (4.0 * REACH);
        within("--hit-rate", self.hit_rate, 0.0..=1.0, "")?;
        for count in [self.crystals.start(), self.crystals.end()] {
            within("--crystals", *count as f64, 1.0..=MOST_CRYSTALS as f64, "")?;
        }
        if self.crystals.is_empty() {
            return Err(error!(
                Argument,
                "--crystals has the least number first, and then the most. Swap them"
            ));
        }
        within("--pulse-jitter", self.pulse_jitter, 0.0..=1.0, "")?;
        within("--wavelength-jitter", self.wavelength_jitter, 0.0..=0.05, "")?;
        within("--distance-jitter", 1e3 * self.distance_jitter, 0.0..=most_millimetres, " mm")?;
        within("--center-jitter", 1e3 * self.center_jitter, 0.0..=most_millimetres, " mm")
    }

    pub fn is_used(&self) -> bool {
        *self != Self::default()
    }

    pub fn draw_crystal_count(&self, mut draws: Draws) -> usize {
        let is_hit = draws.uniform() < self.hit_rate;
        let choices = self.crystals.end() - self.crystals.start() + 1;
        if is_hit { self.crystals.start() + (draws.uniform() * choices as f64) as usize } else { 0 }
    }

    pub fn draw_jitter(&self, mut draws: Draws) -> Jitter {
        let mut normal =
            || std::iter::repeat_with(|| draws.normal()).find(|value| value.abs() <= REACH).unwrap_or(0.0);
        self.jitter(std::array::from_fn(|_| normal()))
    }

    /// The jitter with the most photons, the shortest wavelength and the largest shift.
    pub fn largest_jitter(&self) -> Jitter {
        self.jitter([REACH, -REACH, REACH, REACH, REACH])
    }

    /// The arguments are in standard deviations.
    fn jitter(&self, [pulse, wavelength, x, y, z]: [f64; 5]) -> Jitter {
        let log_variance = self.pulse_jitter.powi(2).ln_1p();
        Jitter {
            photon_ratio: (log_variance.sqrt() * pulse - log_variance / 2.0).exp(),
            energy_ratio: 1.0 / (1.0 + self.wavelength_jitter * wavelength),
            detector_shift: DVec3::new(
                self.center_jitter * x,
                self.center_jitter * y,
                self.distance_jitter * z,
            ),
        }
    }

    pub fn provenance(&self) -> Value {
        json!({
            "hit_rate": self.hit_rate,
            "crystals": [self.crystals.start(), self.crystals.end()],
            "pulse_jitter": self.pulse_jitter,
            "wavelength_jitter": self.wavelength_jitter,
            "distance_jitter_m": self.distance_jitter,
            "center_jitter_m": self.center_jitter,
        })
    }
}
