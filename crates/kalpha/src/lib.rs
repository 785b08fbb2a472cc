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
//! let options = ReconOptions::default().rows(2..6);
//! let (volume, report) = kalpha::reconstruct(&scan, &options, &Device::auto()?)?;
//! assert!(report.center.is_some_and(|center| (center - 65.25).abs() < 0.15));
//! assert_eq!(report.shape, [4, 128, 128]);
//! assert_eq!(volume.len(), 4 * 128 * 128);
//! # Ok(())
//! # }
//! ```
//!
//! [`reconstruct_to`] streams a [`Scan`] of any height to files. A [`ReconPlan`] reconstructs [`Array`]s
//! that are already on a [`Device`], and a [`Projector`] is the operator for solvers of your own.
//! The same runtime offers the [`fft`], the one-liners of [`calc`] and the simulation of
//! [`diffraction`], and runs a [`Program`] of your own.
//!
//! Projections are `[view, row, column]` and volumes `[z, y, x]`. Angles are in radians. Pixel centres lie
//! on integers, and [`Geometry`] says where each voxel is seen. Values are attenuation per voxel.
//!
//! All that is documented here keeps working in later releases. Hidden items, the `kalpha-*` crates, the methods
//! that [`Element`] gets from other crates, and the wording of messages may change.

mod align;
mod array;
mod blur;
pub mod calc;
mod center;
mod checks;
mod choices;
mod cholesky;
#[cfg(test)]
mod cuda_tests;
mod device;
pub mod diffraction;
mod error;
pub mod fft;
mod fft_lines;
mod files;
mod finding;
mod hardening;
#[doc(hidden)]
pub mod internal;
#[cfg(test)]
mod layer_tests;
mod locking;
mod ops;
mod picture;
mod program;
mod project;
mod quantisation;
mod random;
mod rank;
mod recon;
mod resume;
mod rings;
mod scan;
mod sections;
mod simulation;
mod stitch;
mod stream;
#[cfg(test)]
mod testing;
mod tomo;
mod units;
mod volume_file;

pub use array::{Array, Element, Float, Layout, Real};
pub use center::{Center, Estimate};
pub use device::{Device, DeviceId, DeviceInfo, DeviceList, DeviceOptions, devices};
pub use error::{Error, ErrorKind, Result};
pub use files::{ArrayFile, Output};
pub use finding::{Check, Finding};
pub use hardening::Hardening;
pub use kalpha_gpu::{DeviceKind, Parameter, Properties, VectorWidths};
pub use num_complex::Complex;
pub use ops::row_filter::Padding;
pub use ops::sample::Outside;
pub use program::{Argument, Kernel, Program};
pub use project::{ProjectOptions, ProjectReport, project_file};
pub use recon::{
    Alignment, ReconOptions, Reconstructor, Report, SweepReport, align, align_to, find_center, reconstruct,
    reconstruct_to, sweep_center, sweep_lamino,
};
pub use resume::Share;
pub use rings::Rings;
pub use scan::{
    AngleUnit, Arrival, Data, FollowOptions, Follower, Orient, Remedy, Scan, ScanOptions, read_angles,
    read_shifts, read_vectors,
};
pub use simulation::Simulation;
pub use stitch::{StitchOptions, StitchReport, stitch};
pub use stream::Progress;
pub use tomo::{
    Algorithm, Beam, BeamOptions, Filter, Geometry, Iteration, Mask, Method, Projector, ProjectorKind,
    RayWeights, ReconPlan, Solution, Start,
};
pub use units::Units;
