//! `--box`: the part of each slice that is wanted.

use std::ops::Range;

use crate::error::{Result, error};
use crate::scan::Span;
use crate::tomo::Settings;
use crate::{Algorithm, Geometry, Method};

/// The Fourier method makes a whole slice as fast as backprojection makes one part in this many.
const FOURIER_GAIN: usize = 64;
/// A slice of up to this many voxels costs little by any method.
const SMALL_SLICE: usize = 512 * 512;

#[derive(Clone)]
pub(in crate::recon) struct SliceBox {
    /// The rows and the columns of the whole slice that are wanted.
    pub ranges: [Range<usize>; 2],
    /// Whether the method makes whole slices, from which the box is cut. If not, it makes the box alone.
    pub is_cut: bool,
}

impl SliceBox {
    /// A box in the slices of a `geometry`, which the `algorithm` would make with these `settings`.
    pub(super) fn new(
        spans: [Span; 2],
        geometry: &Geometry,
        algorithm: &Algorithm,
        settings: &Settings,
    ) -> Result<Self> {
        let whole = geometry.shape();
        let [Some(rows), Some(columns)] = [0, 1].map(|axis| spans[axis].part_of(whole[axis])) else {
            let [rows, columns] = spans;
            let [height, width] = whole;
            return Err(error!(
                Argument,
                "--box {rows},{columns} must be one or more rows and columns of a slice, 0:{height},0:{width}, each with START before STOP. --size makes the slice larger"
            ));
        };
        let is_worth_whole =
            whole[0] * whole[1] <= SMALL_SLICE.max(FOURIER_GAIN * rows.len() * columns.len());
        let stays_fourier =
            settings.method == Method::Fourier && (algorithm.is_method_chosen() || is_worth_whole);
        // A solver must account for all that the rays cross, and a mask is that of the whole slice.
        let needs_whole = settings.solving.is_some() || settings.direct_mask.is_some();
        Ok(Self {
            ranges: [rows, columns],
            is_cut: needs_whole || stays_fourier && !geometry.is_volumetric(),
        })
    }

    pub fn shape(&self) -> [usize; 2] {
        self.ranges.each_ref().map(Range::len)
    }

    /// The geometry of the box alone. The slices of the `whole` one are about the axis.
    pub(super) fn geometry_in(&self, whole: Geometry) -> Geometry {
        let [down, across] = [0, 1].map(|axis| {
            let Range { start, end } = self.ranges[axis];
            ((start + end) as f64 - whole.shape()[axis] as f64) / 2.0
        });
        let [width, height] = whole.voxel();
        whole.slice_shape(self.shape()).offset_xy(across * width, -down * height)
    }
}
