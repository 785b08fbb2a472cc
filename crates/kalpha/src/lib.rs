//! Fast X-ray tomography on CPU, CUDA and OpenCL: raw detector frames in, reconstructed volume out.
//!
//! ```
//! use kalpha::{Device, ReconOptions, Scan, Simulation};
//!
//! # fn main() -> kalpha::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("scan.h5");
//! Simulation::new([180, 8, 128])?.center(65.25).write(&path)?;
//!
//! let scan = Scan::open(&path)?;
//! let options = ReconOptions::default().center(65.25).rows(2..6);
//! let (volume, report) = kalpha::reconstruct(&scan, &options, &Device::auto()?)?;
//! assert_eq!(report.shape, [4, 128, 128]);
//! assert_eq!(volume.len(), 4 * 128 * 128);
//! # Ok(())
//! # }
//! ```
//!
//! [`reconstruct_to`] streams a [`Scan`] of any height to files. A [`ReconPlan`] reconstructs [`Array`]s
//! that are already on a [`Device`].
//!
//! Projections are `[view, row, column]` and volumes `[z, y, x]`. Angles are in radians. Pixel centres lie
//! on integers, and [`ParallelBeam`] says where each voxel is seen. Values are attenuation per voxel.

mod array;
mod device;
mod error;
mod fft;
mod ops;
mod pipeline;
mod scan;
mod simulation;
#[cfg(test)]
mod testing;
mod tomo;

pub use array::{Array, Element};
pub use device::{Device, DeviceId, DeviceOptions};
pub use error::{Error, ErrorKind, Result};
pub use pipeline::{Output, Progress, ReconOptions, Report, reconstruct, reconstruct_to};
pub use scan::{AngleUnit, Scan, ScanOptions};
pub use simulation::Simulation;
pub use tomo::{Algorithm, Filter, Method, Padding, ParallelBeam, ReconPlan};
