//! Projection and reconstruction, written once over the primitives.

mod algorithm;
mod beam;
mod blocks;
mod coverage;
mod direct;
mod fdk;
mod filter;
mod geometry;
mod mask;
mod method;
mod overlap;
mod plan;
mod projector;
mod solvers;
mod spectra;
mod split;
#[cfg(test)]
mod tests;
mod weights;

use crate::ops::row_filter::Padding;
pub use algorithm::Algorithm;
pub(crate) use algorithm::Settings;
pub use beam::{Beam, BeamOptions};
pub(crate) use blocks::{Blocks, Portion, halvings};
pub(crate) use fdk::rows_for;
pub use geometry::Geometry;
pub(crate) use geometry::MOST_VIEWS;
pub use mask::Mask;
pub use method::{Filter, Method, Start};
pub use plan::ReconPlan;
pub use projector::{Projector, ProjectorKind};
pub use solvers::{Iteration, Solution};
pub(crate) use solvers::{Parked, Tally};
pub(crate) use split::Split;
