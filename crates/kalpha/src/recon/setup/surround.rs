//! The voxels that a solver takes around the slices that are wanted, so that it has room for the whole sample.
//!
//! A solver explains all of the data with the voxels that it has. Without that room, it would pile whatever lies outside a
//! slice onto the slice's rim, and raise all other values too.

use super::{Axis, Binning};
use crate::{Geometry, Scan};

/// A surround that does not suit the geometry is narrowed in this many steps.
const NARROWINGS: usize = 8;

/// The border of voxels that a solver solves for around each slice, and that is cropped from its result.
#[derive(Clone, Copy, Default)]
pub(in crate::recon) struct Surround {
    /// The voxels on each side of a slice.
    pub width: usize,
    /// Whether the sample is wider than the view, and the solver's slices allow for that.
    pub allows_for_truncation: bool,
}

impl Surround {
    /// The surround for the slices of a `geometry`. `usual_side` is the side that they have without `--size`.
    pub(super) fn new(
        scan: &Scan,
        geometry: &Geometry,
        usual_side: usize,
        binning: Binning,
        axis: Axis,
    ) -> Self {
        let Some(breadth) = scan.breadth() else { return Self::default() };
        let center = axis.column(scan);
        // Where the halves of a turn are joined, the opposite views see all that the near edge cuts off.
        let near_side = geometry.overlap().map(|overlap| usize::from(!overlap.is_at_left()));
        let sides = || (0..2).filter(|&side| Some(side) != near_side);
        let voxels_per_raw_pixel = geometry.pixel_at_axis() / geometry.voxel()[0] / binning.side as f64;
        let reach = sides().map(|side| breadth.reach(side, center)).fold(0.0, f64::max);
        let sample_side = (2.0 * reach * voxels_per_raw_pixel).round() as usize;
        let is_truncated = sides().any(|side| breadth.is_cut(side));
        // The usual side holds any sample that is seen whole, though the estimate may be a strip too wide.
        let side = if is_truncated { sample_side } else { sample_side.min(usual_side) };
        Self {
            width: side.saturating_sub(geometry.shape()[1]).div_ceil(2),
            allows_for_truncation: is_truncated,
        }
    }

    /// This surround or a narrower one, whose geometry `is_possible`. A wide fan's source leaves little room around the slices.
    pub(super) fn narrowed(self, geometry: &Geometry, is_possible: impl Fn(&Geometry) -> bool) -> Self {
        (1..=NARROWINGS)
            .rev()
            .map(|steps| Self { width: self.width * steps / NARROWINGS, ..self })
            .find(|surround| is_possible(&surround.added_to(geometry.clone())))
            .unwrap_or_default()
    }

    /// A `geometry` with this surround added on each side of its slices.
    pub(super) fn added_to(self, geometry: Geometry) -> Geometry {
        let shape = geometry.shape().map(|side| side + 2 * self.width);
        geometry.slice_shape(shape)
    }
}
