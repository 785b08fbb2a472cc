//! Fourier transforms of any length, on any device. Signs, layouts and normalisations are NumPy's.
//!
//! ```
//! use kalpha::fft::{self, FftOptions, RealFftPlan};
//! use kalpha::{Array, Device};
//!
//! # fn main() -> kalpha::Result<()> {
//! let device = Device::auto()?;
//! let frames = Array::from_slice(&device, &[2, 3, 4], &[1f32; 24])?;
//! let mut plan = RealFftPlan::new(&device, frames.shape(), &FftOptions::default().axes(&[1, 2]))?;
//! let mut spectra = Array::zeros(&device, plan.spectrum_shape())?;
//! plan.forward(&frames, &mut spectra)?;
//!
//! let mut power = Array::zeros(&device, &[2, 3, 3])?;
//! fft::power(&spectra, &mut power)?;
//! assert_eq!(power.max()?, 12.0 * 12.0);
//! # Ok(())
//! # }
//! ```

mod file;
mod plan;
mod shift;
#[cfg(test)]
mod tests;

pub use self::file::{FileOptions, FileReport, transform_file};
pub use self::plan::{FftOptions, FftPlan, Norm, RealFftPlan};
pub use self::shift::{shift, unshift};
pub use crate::ops::power::power;

/// The least length from `least` up that has no prime factor above 7, if a `usize` holds one. Padding to it
/// gives a fast transform on every device.
pub fn next_fast_length(least: usize) -> Option<usize> {
    crate::fft_lines::smooth_length(least, &[7, 5, 3])
}
