//! Parallel-beam reconstruction, written once over the primitives.

mod algorithm;
mod coverage;
mod filter;
mod geometry;
mod plan;
#[cfg(test)]
mod tests;

pub use algorithm::{Algorithm, Filter, Method, Padding};
pub(crate) use geometry::MOST_VIEWS;
pub use geometry::ParallelBeam;
pub use plan::ReconPlan;
