//! How the work is cut up: the sizes of slabs, the order of the rows, and the plan that is stored for resuming.

mod blocks;
mod footprint;
mod passes;
mod plan;
mod slabs;

pub(super) use self::blocks::warning_of_slowness;
pub(super) use self::passes::{Pass, passes_of, passes_of_task};
pub(super) use self::plan::Plan;
pub(super) use self::slabs::{Halo, Slabs};
