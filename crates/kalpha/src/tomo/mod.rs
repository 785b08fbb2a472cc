//! Projection and reconstruction, written once over the primitives of `ops`.
//!
//! - The scan: `geometry` says where rays go, and `beam` builds a geometry from what a user states.
//! - The choices: `method` names the methods, and `algorithm` checks their options against a geometry.
//! - The entry points: `plan` reconstructs, and `projector` projects and backprojects.
//! - Filtered backprojection: `direct` for separate slices, and `fdk` where rays cross slices. Both use `filter`,
//!   `spectra`, and the weights of `weights`, `coverage`, `overlap` and `incomplete_turn`. `levelling` makes
//!   the rows of a tilted offset detector run along the orbit, `summed_views` lists what `fdk` sums, and
//!   `summation` sums it, directly or through Fourier space.
//! - `transposed` is the transpose of filtered backprojection, for gradients.
//! - `masking` clears the voxels that a mask leaves out of their slices.
//! - `opposites` finds the views that measured a ray from the other side.
//! - Iterative methods: `solvers`, with `mask` and `ray_weights`.
//! - Memory: `blocks` divides the work, `tile_budget` does so for Fourier laminography, and `split` projects arrays that are larger than the device.
//! - `warnings` says what a geometry will do to the slices.

mod algorithm;
mod beam;
mod beam_record;
mod blocks;
mod coverage;
mod direct;
mod fdk;
mod filter;
mod geometry;
mod helical;
mod incomplete_turn;
mod levelling;
mod mask;
mod masking;
mod method;
mod opposites;
mod overlap;
mod plan;
mod projector;
mod ray_weights;
mod solvers;
mod spectra;
mod split;
mod summation;
mod summed_views;
#[cfg(test)]
mod tests;
mod tile_budget;
mod transposed;
mod warnings;
mod weights;

use crate::ops::row_filter::Padding;
pub use algorithm::Algorithm;
pub(crate) use algorithm::Settings;
pub use beam::{Beam, BeamOptions};
pub(crate) use blocks::{Blocks, Portion, halvings};
pub use geometry::Geometry;
pub(crate) use geometry::{Helix, MOST_VIEWS};
pub(crate) use helical::Helical;
pub(crate) use levelling::Levelling;
pub use mask::Mask;
pub use method::{Filter, Method, Start};
pub use plan::ReconPlan;
pub use projector::{Projector, ProjectorKind};
pub use ray_weights::RayWeights;
pub use solvers::{Iteration, Solution};
pub(crate) use solvers::{Origin, Parked, Tally};
pub(crate) use split::Split;
pub(crate) use summed_views::{SummedViews, lit_rows};
pub(crate) use tile_budget::TileBudget;
