//! Projection and reconstruction, written once over the primitives.

mod algorithm;
mod beam;
mod coverage;
mod direct;
mod filter;
mod geometry;
mod mask;
mod method;
mod overlap;
mod plan;
mod projector;
mod solvers;
mod spectra;
#[cfg(test)]
mod tests;
mod weights;

pub use algorithm::Algorithm;
pub(crate) use algorithm::Settings;
pub use beam::{Beam, BeamOptions};
pub use geometry::Geometry;
pub(crate) use geometry::MOST_VIEWS;
pub use mask::Mask;
pub use method::{Filter, Method, Padding, Start};
pub use plan::ReconPlan;
pub use projector::{Projector, ProjectorKind};
pub use solvers::{Iteration, Solution};
pub(crate) use solvers::{Parked, Tally};
