//! How to simulate, and the checks of it.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::readout::Readout;
use super::variation::Variation;
use super::{Gradients, Profile, Spectrum};
use crate::error::{Result, error};

pub(super) const MOST_CELLS: u32 = 100_000;
const MOST_RAYS: f64 = 1e6;

#[derive(Debug, Clone, Copy)]
pub(super) enum Size {
    Cells([u32; 3]),
    /// In metres.
    Between(f64, f64),
}

/// A width in radians, and how many samples stand for it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spread {
    pub width: f64,
    pub samples: usize,
}

/// The crystal, the beam and the sampling. The defaults are pattern_sim's, but for the oversampling.
#[derive(Debug, Clone)]
#[must_use]
pub struct SimulatorOptions {
    pub(super) size: Size,
    pub(super) profile: Profile,
    pub(super) gradients: Gradients,
    pub(super) spectrum: Spectrum,
    pub(super) spectrum_file: Option<PathBuf>,
    pub(super) wavelengths: usize,
    pub(super) spike_width: f64,
    pub(super) colour_separation: f64,
    pub(super) photons: f64,
    pub(super) beam_radius: f64,
    pub(super) background: f64,
    pub(super) water: f64,
    pub(super) polarisation: Option<f64>,
    pub(super) divergence: Option<Spread>,
    pub(super) mosaic: Option<Spread>,
    pub(super) oversample: Option<usize>,
    pub(super) noise: bool,
    pub(super) seed: u64,
    pub(super) is_seed_drawn: bool,
    pub(super) variation: Variation,
    pub(super) readout: Readout,
}

impl Default for SimulatorOptions {
    fn default() -> Self {
        Self {
            size: Size::Cells([8; 3]),
            profile: Profile::default(),
            gradients: Gradients::default(),
            spectrum: Spectrum::default(),
            spectrum_file: None,
            wavelengths: 3,
            spike_width: 2e6,
            colour_separation: 8e6,
            photons: 1e12,
            beam_radius: 1e-6,
            background: 0.0,
            water: 0.0,
            polarisation: None,
            divergence: None,
            mosaic: None,
            oversample: None,
            noise: true,
            seed: 0,
            is_seed_drawn: false,
            variation: Variation::default(),
            readout: Readout::default(),
        }
    }
}

impl SimulatorOptions {
    /// The unit cells along a, b and c. The default is 8 of each.
    pub fn cells(self, cells: [u32; 3]) -> Self {
        Self { size: Size::Cells(cells), ..self }
    }

    /// Draws each edge of each crystal anew: from the whole cells in `least`, up to but without those in `most`.
    pub fn sizes(self, least: f64, most: f64) -> Self {
        Self { size: Size::Between(least, most), ..self }
    }

    /// Sets the shape of the peaks.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Sets the intensity between the lattice's points.
    pub fn gradients(self, gradients: Gradients) -> Self {
        Self { gradients, ..self }
    }

    /// Sets the shape of the spectrum. The geometry gives its middle and its bandwidth.
    pub fn spectrum(self, spectrum: Spectrum) -> Self {
        Self { spectrum, ..self }
    }

    /// Takes [`Spectrum::FromFile`] from here: `# energy/keV current/A`, and then those two columns.
    pub fn spectrum_file(self, path: impl Into<PathBuf>) -> Self {
        Self { spectrum: Spectrum::FromFile, spectrum_file: Some(path.into()), ..self }
    }

    /// How many wavelengths stand for the spectrum. The default is 3.
    pub fn wavelengths(self, wavelengths: usize) -> Self {
        Self { wavelengths, ..self }
    }

    /// The standard deviation of a SASE spike, as a wavenumber. The default is 2e6 m⁻¹.
    pub fn spike_width(self, spike_width: f64) -> Self {
        Self { spike_width, ..self }
    }

    /// The difference of two colours' wavenumbers. The default is 8e6 m⁻¹.
    pub fn colour_separation(self, colour_separation: f64) -> Self {
        Self { colour_separation, ..self }
    }

    /// The photons in a pulse. The default is 1e12.
    pub fn photons(self, photons: f64) -> Self {
        Self { photons, ..self }
    }

    /// The radius of the disc that they are spread over. The default is 1 µm.
    pub fn beam_radius(self, beam_radius: f64) -> Self {
        Self { beam_radius, ..self }
    }

    /// Adds this many expected photons to each pixel.
    pub fn background(self, background: f64) -> Self {
        Self { background, ..self }
    }

    /// Adds the scattering of a sheet of water this thick, which all of the beam goes through.
    pub fn water(self, thickness: f64) -> Self {
        Self { water: thickness, ..self }
    }

    /// Applies the polarisation factor of a beam with this share of its intensity polarised along x: 1 is horizontal,
    /// 0 vertical and ½ unpolarised. Unasked, there is no factor.
    pub fn polarisation(self, horizontal_share: f64) -> Self {
        Self { polarisation: Some(horizontal_share), ..self }
    }

    /// Spreads the beam evenly over a cone of this full angle.
    pub fn divergence(self, angle: f64, directions: usize) -> Self {
        Self {
            divergence: (!(0.0..1e-12).contains(&angle))
                .then_some(Spread { width: angle, samples: directions }),
            ..self
        }
    }

    /// Takes the mean over domains of the crystal's size, turned about each axis by a Gaussian angle whose full width
    /// at half maximum is `spread`.
    pub fn mosaic(self, spread: f64, domains: usize) -> Self {
        Self { mosaic: (spread != 0.0).then_some(Spread { width: spread, samples: domains }), ..self }
    }

    /// Samples each pixel on an even grid with this many points a side. Unasked, each gets the samples that bring the
    /// pattern within 2% of the converged one.
    pub fn oversample(self, side: usize) -> Self {
        Self { oversample: Some(side), ..self }
    }

    /// Whether photons are counted, which is the default, or their expected number is given.
    pub fn noise(self, noise: bool) -> Self {
        Self { noise, ..self }
    }

    /// All that is random in a pattern follows from this and the pattern's number. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, is_seed_drawn: false, ..self }
    }

    /// Draws a seed. A stack that is resumed or shared keeps the one that it began with.
    pub fn any_seed(self) -> Self {
        // It is small enough for every reader of JSON.
        let seed =
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::time::Instant::now()) >> 11;
        Self { seed, is_seed_drawn: true, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.size {
            Size::Cells(cells) => cells
                .iter()
                .try_for_each(|&count| within("--cells", count.into(), 1.0..=MOST_CELLS.into(), ""))?,
            Size::Between(least, most) => {
                within("--min-size", least * 1e9, 0.0..=1e6, " nm")?;
                within("--max-size", most * 1e9, least * 1e9..=1e6, " nm")?;
            }
        }
        within("--sample-spectrum", self.wavelengths as f64, 1.0..=1e4, "")?;
        within("--sase-spike-width", self.spike_width, 1.0..=1e12, " per metre")?;
        within("--twocol-separation", self.colour_separation, 0.0..=1e13, " per metre")?;
        within("--nphotons", self.photons, 0.0..=f64::MAX, "")?;
        within("--beam-radius", self.beam_radius, 1e-10..=0.1, " m")?;
        within("--background", self.background, 0.0..=f64::MAX, "")?;
        within("--water", self.water, 0.0..=0.01, " m")?;
        within("--polarisation", self.polarisation.unwrap_or(0.0), 0.0..=1.0, "")?;
        within("--oversample", self.oversample.unwrap_or(1) as f64, 1.0..=1024.0, "")?;
        self.readout.check(self.noise)?;
        let mut rays = self.wavelengths as f64;
        for (spread, [flag, count], least) in [
            (self.divergence, ["--divergence", "--divergence-samples"], 4.0),
            (self.mosaic, ["--mosaic-spread", "--mosaic-domains"], 2.0),
        ] {
            let Some(Spread { width, samples }) = spread else { continue };
            within(flag, width.to_degrees(), 0.0..=10.0, " degrees")?;
            within(count, samples as f64, least..=1e5, "")?;
            rays *= samples as f64;
        }
        within("the product of wavelengths, directions and domains", rays, 1.0..=MOST_RAYS, "")
    }

    /// Whether any option of training sets is used.
    pub(super) fn is_for_training(&self) -> bool {
        self.variation.is_used() || self.readout.is_used()
    }

    pub(super) fn provenance(&self) -> Value {
        let spread = |spread: Option<Spread>| {
            spread.map(|spread| json!({ "radians": spread.width, "samples": spread.samples }))
        };
        let size = match self.size {
            Size::Cells(cells) => json!({ "cells": cells }),
            Size::Between(least, most) => json!({ "least_m": least, "most_m": most }),
        };
        let mut settings = json!({
            "command": "diffract", "seed": self.seed, "size": size,
            "profile": self.profile.name(), "gradients": self.gradients.name(), "spectrum": self.spectrum.name(),
            "spectrum_file": self.spectrum_file.as_ref().map(|path| path.to_string_lossy()), "wavelengths": self.wavelengths,
            "spike_width_per_m": self.spike_width, "colour_separation_per_m": self.colour_separation, "photons": self.photons,
            "beam_radius_m": self.beam_radius, "background": self.background, "water_m": self.water,
            "polarisation": self.polarisation, "divergence": spread(self.divergence), "mosaic": spread(self.mosaic),
            "oversample": self.oversample.map_or(json!("auto"), Value::from), "noise": self.noise,
        });
        if self.variation.is_used() {
            settings["variation"] = self.variation.provenance();
        }
        if self.readout.is_used() {
            settings["readout"] = self.readout.provenance();
        }
        settings
    }
}

/// Refuses a flag's value outside its range. `unit` starts with a space.
pub(super) fn within(flag: &str, value: f64, range: RangeInclusive<f64>, unit: &str) -> Result<()> {
    let short = |value: f64| {
        if value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
            format!("{}", value as f32)
        } else {
            format!("{value:e}")
        }
    };
    let least = short(*range.start());
    let most = short(*range.end());
    let allowed = if *range.end() == f64::MAX {
        format!("finite and at least {least}")
    } else {
        format!("from {least} to {most}")
    };
    if range.contains(&value) {
        Ok(())
    } else {
        Err(error!(Argument, "{flag} must be {allowed}{unit}, not {}", short(value)))
    }
}
