//! The options that make a detector less than ideal: its noise, its number type, and the flaws of its pixels.

use std::borrow::Cow;
use std::path::PathBuf;

use kalpha_io::{Dtype, with_dtype};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::SimulatorOptions;
use super::options::within;
use crate::choices::named_choices;
use crate::error::{Result, error};

named_choices! {
    /// The number type of a pattern. For an integer type, each value is rounded, and is clipped to the type's range.
    PixelType, "number type of patterns" {
        /// 32-bit floating point.
        #[default]
        F32 = "float32",
        /// Unsigned 16-bit integers.
        U16 = "uint16",
        /// Signed 16-bit integers.
        I16 = "int16",
        /// Unsigned 32-bit integers.
        U32 = "uint32",
        /// Signed 32-bit integers.
        I32 = "int32",
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Readout {
    pub read_noise: f64,
    pub pedestal: f64,
    pub pixel_type: PixelType,
    pub gain_spread: f64,
    pub gain_map: Option<PathBuf>,
    pub dead_pixels: f64,
    pub hot_pixels: f64,
    pub beam_stop: f64,
}

impl SimulatorOptions {
    /// Adds Gaussian noise of this standard deviation to each pixel, in detector units.
    pub fn read_noise(mut self, deviation: f64) -> Self {
        self.readout.read_noise = deviation;
        self
    }

    /// Adds this constant to each pixel, in detector units.
    pub fn pedestal(mut self, level: f64) -> Self {
        self.readout.pedestal = level;
        self
    }

    /// Sets the number type in files, and so the rounding and the range of the values.
    pub fn pixel_type(mut self, pixel_type: PixelType) -> Self {
        self.readout.pixel_type = pixel_type;
        self
    }

    /// Multiplies each pixel's gain by a Gaussian factor with a mean of 1 and this standard deviation.
    pub fn gain_spread(mut self, deviation: f64) -> Self {
        self.readout.gain_spread = deviation;
        self
    }

    /// Multiplies each pixel's gain by its value in this array file, which has the shape of a pattern.
    pub fn gain_map(mut self, path: impl Into<PathBuf>) -> Self {
        self.readout.gain_map = Some(path.into());
        self
    }

    /// The chance that a pixel is dead, and always reads 0.
    pub fn dead_pixels(mut self, chance: f64) -> Self {
        self.readout.dead_pixels = chance;
        self
    }

    /// The chance that a pixel is hot, and is always saturated.
    pub fn hot_pixels(mut self, chance: f64) -> Self {
        self.readout.hot_pixels = chance;
        self
    }

    /// No photon reaches the pixels within this radius of the beam's nominal centre.
    pub fn beam_stop(mut self, radius: f64) -> Self {
        self.readout.beam_stop = radius;
        self
    }
}

impl Readout {
    pub fn check(&self, has_noise: bool) -> Result<()> {
        if self.read_noise > 0.0 && !has_noise {
            return Err(error!(Argument, "--read-noise and --no-noise contradict each other. Keep one"));
        }
        let [least, most] = self.pixel_type.range().map(f64::from);
        within("--read-noise", self.read_noise, 0.0..=1e9, "")?;
        within("--pedestal", self.pedestal, least.max(-1e9)..=most.min(1e9), "")?;
        within("--gain-spread", self.gain_spread, 0.0..=0.5, "")?;
        within("--dead-pixels", self.dead_pixels, 0.0..=0.5, "")?;
        within("--hot-pixels", self.hot_pixels, 0.0..=0.5, "")?;
        within("--beam-stop", 1e3 * self.beam_stop, 0.0..=1e3, " mm")
    }

    pub fn is_used(&self) -> bool {
        *self != Self::default()
    }

    /// Whether the pixels of a panel differ.
    pub fn has_flaws(&self) -> bool {
        self.gain_map.is_some()
            || self.gain_spread + self.dead_pixels + self.hot_pixels + self.beam_stop > 0.0
    }

    pub fn provenance(&self) -> Value {
        json!({
            "read_noise": self.read_noise,
            "pedestal": self.pedestal,
            "dtype": self.pixel_type.name(),
            "gain_spread": self.gain_spread,
            "gain_map": self.gain_map.as_ref().map(|path| path.to_string_lossy()),
            "dead_pixels": self.dead_pixels,
            "hot_pixels": self.hot_pixels,
            "beam_stop_m": self.beam_stop,
        })
    }
}

impl PixelType {
    const VALUES_A_TASK: usize = 1 << 16;

    pub(super) fn dtype(self) -> Dtype {
        match self {
            Self::F32 => Dtype::F32,
            Self::U16 => Dtype::U16,
            Self::I16 => Dtype::I16,
            Self::U32 => Dtype::U32,
            Self::I32 => Dtype::I32,
        }
    }

    /// The least and the greatest float32 that the type holds.
    pub(super) fn range(self) -> [f32; 2] {
        match self {
            Self::F32 => [f32::NEG_INFINITY, f32::INFINITY],
            Self::U16 => [0.0, u16::MAX.into()],
            Self::I16 => [i16::MIN.into(), i16::MAX.into()],
            Self::U32 => [0.0, (u32::MAX as f32).next_down()],
            Self::I32 => [i32::MIN as f32, (i32::MAX as f32).next_down()],
        }
    }

    /// The bytes that stand for some values in a file. Works on the current thread pool.
    #[allow(clippy::unnecessary_cast)]
    pub(super) fn encode(self, values: &[f32]) -> Cow<'_, [u8]> {
        if self == Self::F32 {
            return bytemuck::cast_slice(values).into();
        }
        let mut bytes = vec![0; values.len() * self.dtype().size()];
        with_dtype!(self.dtype(), T => {
            let numbers = bytes.as_chunks_mut::<{ size_of::<T>() }>().0.par_iter_mut();
            numbers.zip(values).with_min_len(Self::VALUES_A_TASK).for_each(|(number, &value)| *number = (value as T).to_ne_bytes());
        });
        bytes.into()
    }

    /// Undoes [`PixelType::encode`].
    #[allow(clippy::unnecessary_cast)]
    pub(super) fn decode(self, bytes: &[u8], values: &mut [f32]) {
        with_dtype!(self.dtype(), T => {
            let pairs = values.par_iter_mut().zip(bytes.as_chunks().0).with_min_len(Self::VALUES_A_TASK);
            pairs.for_each(|(value, &number)| *value = T::from_ne_bytes(number) as f32);
        });
    }
}
