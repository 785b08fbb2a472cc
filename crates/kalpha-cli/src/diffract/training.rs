//! The flags that make a training set: shots that vary, and a detector with flaws.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::Args;
use kalpha::diffraction::{PixelType, SimulatorOptions};

use super::physics::{parse_length, set_numbers};
use crate::values::one_of;

#[derive(Args)]
#[command(next_help_heading = "From shot to shot")]
pub struct VariationFlags {
    /// The share of the shots that hit a crystal. The others are blanks [default: 1]
    #[arg(long, value_name = "SHARE")]
    hit_rate: Option<f64>,
    /// The number of crystals in a hit, or the least and the most [default: 1]
    #[arg(long, value_name = "N|LEAST,MOST", value_parser = parse_crystals)]
    crystals: Option<RangeInclusive<usize>>,
    /// The standard deviation of a pulse's energy, as a share of --nphotons, such as 0.2
    #[arg(long, value_name = "SHARE")]
    pulse_jitter: Option<f64>,
    /// The standard deviation of the wavelength, as a share of it, such as 0.001
    #[arg(long, value_name = "SHARE")]
    wavelength_jitter: Option<f64>,
    /// The standard deviation of the detector's distance, such as 0.1mm
    #[arg(long, value_name = "LENGTH", value_parser = parse_length)]
    distance_jitter: Option<f64>,
    /// The standard deviation of the beam's centre on the detector, along x and along y, such as 50um
    #[arg(long, alias = "centre-jitter", value_name = "LENGTH", value_parser = parse_length)]
    center_jitter: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Detector")]
pub struct ReadoutFlags {
    /// The standard deviation of each pixel's Gaussian noise, in detector units
    #[arg(long, value_name = "ADU")]
    read_noise: Option<f64>,
    /// A constant that is added to each pixel, in detector units
    #[arg(long, value_name = "ADU")]
    pedestal: Option<f64>,
    /// The standard deviation of the pixels' gains, as a share of their panel's, such as 0.03
    #[arg(long, value_name = "SHARE")]
    gain_spread: Option<f64>,
    /// An array of a pattern's shape, with a factor on each pixel's gain
    #[arg(long, value_name = "FILE")]
    gain_map: Option<PathBuf>,
    /// The share of the pixels that always read 0
    #[arg(long, value_name = "SHARE")]
    dead_pixels: Option<f64>,
    /// The share of the pixels that are always saturated
    #[arg(long, value_name = "SHARE")]
    hot_pixels: Option<f64>,
    /// The radius of the beam stop's shadow on the detector, such as 2mm
    #[arg(long, value_name = "LENGTH", value_parser = parse_length)]
    beam_stop: Option<f64>,
    /// The number type of the patterns. Integers are rounded, and clipped to their range
    #[arg(long, value_name = "TYPE", default_value_t, ignore_case = true, value_parser = one_of!(PixelType))]
    dtype: PixelType,
}

impl VariationFlags {
    pub fn apply(&self, options: SimulatorOptions) -> SimulatorOptions {
        set_numbers(
            self.crystals.clone().into_iter().fold(options, SimulatorOptions::crystals),
            &[
                (self.hit_rate, SimulatorOptions::hit_rate),
                (self.pulse_jitter, SimulatorOptions::pulse_jitter),
                (self.wavelength_jitter, SimulatorOptions::wavelength_jitter),
                (self.distance_jitter, SimulatorOptions::distance_jitter),
                (self.center_jitter, SimulatorOptions::center_jitter),
            ],
        )
    }

    pub fn is_random(&self) -> bool {
        let numbers = [
            self.hit_rate,
            self.pulse_jitter,
            self.wavelength_jitter,
            self.distance_jitter,
            self.center_jitter,
        ];
        self.crystals.is_some() || numbers.iter().any(Option::is_some)
    }
}

impl ReadoutFlags {
    pub fn apply(&self, options: SimulatorOptions) -> SimulatorOptions {
        set_numbers(
            self.gain_map.iter().fold(options.pixel_type(self.dtype), SimulatorOptions::gain_map),
            &[
                (self.read_noise, SimulatorOptions::read_noise),
                (self.pedestal, SimulatorOptions::pedestal),
                (self.gain_spread, SimulatorOptions::gain_spread),
                (self.dead_pixels, SimulatorOptions::dead_pixels),
                (self.hot_pixels, SimulatorOptions::hot_pixels),
                (self.beam_stop, SimulatorOptions::beam_stop),
            ],
        )
    }

    pub fn is_random(&self) -> bool {
        [self.gain_spread, self.dead_pixels, self.hot_pixels].iter().any(Option::is_some)
    }
}

fn parse_crystals(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (least, most) = text.split_once(',').unwrap_or((text, text));
    let count = |text: &str| {
        text.trim().parse().map_err(|_| "give a whole number, or the least and the most, such as 1,3")
    };
    Ok(count(least)?..=count(most)?)
}
