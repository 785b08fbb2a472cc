//! The primitives of geometries whose rays cross slices. They keep the public layouts, and work on any run of slices, so a
//! volume may be cut into blocks.
//!
//! Points are in voxels from the volume's middle, along its last, middle and first axis. Pixels count from the detector's
//! middle. Neither depends on the block, and so neither do the weights.

mod band;
mod cosines;
mod feldkamp;
mod fourier;
mod gather;
mod helical;
mod lanes;
mod rebin;
mod rig;
mod splat;
mod strips;
mod tracer;

pub(crate) use self::band::{Band, Frames, shadowed_columns};
pub(crate) use self::cosines::{Cosines, Profile};
pub(crate) use self::feldkamp::Feldkamp;
pub(crate) use self::fourier::{FourierSum, Tiling};
pub(crate) use self::helical::{HelicalRig, HelicalSum, RebinnedView, WIDEST_SINE};
pub(crate) use self::rebin::{RebinnedColumn, Rebinner, Rebinning};
pub(crate) use self::rig::{Pose, Rig};
pub(crate) use self::splat::{Reading, RowsRead, Splat};
pub(crate) use self::tracer::{Tracer, Views};

const PIXELS: &str = include_str!("pixels.cl");
const POSE: &str = include_str!("pose.cl");
const RUNS: &str = include_str!("runs.cl");
