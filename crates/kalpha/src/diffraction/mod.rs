//! Kinematic diffraction of a nanocrystal, from the files that CrystFEL uses.
//!
//! ```
//! use kalpha::diffraction::{Cell, Detector, DetectorOptions, Simulator, SimulatorOptions};
//! use kalpha::{Array, Device};
//!
//! # fn main() -> kalpha::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("detector.geom");
//! # std::fs::write(&path, "photon_energy = 9000\nclen = 0.1\nres = 2000\nadu_per_photon = 1\np/min_fs = 0\np/max_fs = 99
//! # p/min_ss = 0\np/max_ss = 99\np/corner_x = -50\np/corner_y = -50\np/fs = x\np/ss = y").unwrap();
//! let device = Device::auto()?;
//! let detector = Detector::open(&path, &DetectorOptions::default())?;
//! let cell = Cell::new([7.9e-9, 7.9e-9, 3.8e-9], [std::f64::consts::FRAC_PI_2; 3])?;
//! let options = SimulatorOptions::default().cells([20, 20, 40]).seed(7);
//! let mut simulator = Simulator::new(&device, &detector, &cell, None, &options)?;
//!
//! let shot = simulator.shot(0, None)?; // The first, in a random orientation
//! let mut pattern = Array::zeros(&device, &detector.shape())?;
//! simulator.render(&shot, &mut pattern)?;
//! assert!(pattern.sum()? > 0.0 && !simulator.peaks(&shot)?.is_empty());
//! # Ok(())
//! # }
//! ```
//!
//! [`Simulator::write`] streams any number of patterns to files. The beam runs along +z, and y is up. Lengths are in
//! metres, angles in radians and energies in keV. A wavenumber is 1/λ, without 2π.

mod advice;
mod atoms;
mod cell;
mod detector;
mod draw;
mod experiment;
mod flaws;
mod illumination;
mod job;
mod options;
mod orientation;
mod peaks;
mod readout;
mod recorder;
mod reflections;
mod renderer;
mod sampling;
mod shot;
mod simulator;
mod spectrum;
mod symmetry;
mod table;
#[cfg(test)]
pub(crate) mod tests;
mod variation;
mod water;

pub use self::atoms::Model;
pub use self::cell::Cell;
pub use self::detector::{Detector, DetectorOptions};
pub use self::flaws::{PixelFlaws, PixelState};
pub use self::job::{PatternFiles, PatternReport};
pub use self::options::SimulatorOptions;
pub use self::orientation::{Orientation, Orientations};
pub use self::peaks::Peak;
pub use self::readout::PixelType;
pub use self::reflections::Reflections;
pub use self::shot::{Crystal, Shot};
pub use self::simulator::Simulator;
pub use self::spectrum::Spectrum;
pub use crate::ops::laue::{Gradients, Profile};
use crate::units::PLANCK_TIMES_LIGHT;

const ELECTRON_RADIUS: f64 = 2.817_940_326e-15;
