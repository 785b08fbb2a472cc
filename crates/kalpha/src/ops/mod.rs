//! The primitives. Each is written twice, in `cpu.rs` and in `kernel.cl`; its `mod.rs` has the formula and
//! the tables that both use.
//!
//! Those of tomography work on a *batch* of slices at once, and keep the slices innermost in what they pass to
//! one another, so that one computation of geometry serves them all. Two neighbouring slices ride as one
//! complex slice.

pub(crate) mod accumulate;
pub(crate) mod backproject;
pub(crate) mod bin;
mod circle;
mod copy;
pub(crate) mod counts;
pub(crate) mod cubic;
pub(crate) mod fft_axis;
pub(crate) mod flat_field;
pub(crate) mod gridding;
mod held;
mod histogram;
pub(crate) mod joseph;
pub(crate) mod laue;
mod matrix;
pub(crate) mod mirror;
pub(crate) mod one_liner;
pub(crate) mod paganin;
pub(crate) mod polynomial;
pub(crate) mod power;
pub(crate) mod quantise;
pub(crate) mod ray_duals;
mod reduce;
pub(crate) mod row_filter;
pub(crate) mod sample;
pub(crate) mod shear;
pub(crate) mod slicewise;
pub(crate) mod solid_angles;
pub(crate) mod stripes;
pub(crate) mod tilt;
pub(crate) mod unpad;
pub(crate) mod variation;
pub(crate) mod volumetric;
pub(crate) mod zingers;

use std::ops::Range;

use self::circle::Circle;
pub(crate) use self::held::HeldRows;
use crate::device::{Backend, Device};

/// A primitive's state on one kind of device.
enum OnDevice<C, G> {
    Cpu(C),
    Gpu(G),
}

/// The sizes of a batch's way from projections to slices.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Dimensions {
    pub views: usize,
    pub columns: usize,
    /// The length of a padded detector row: a multiple of 16, and at least [`SHORTEST_ROW`].
    pub padded: usize,
    /// The side of a slice.
    pub size: usize,
    /// Slices in a full batch: one of [`batch_sizes`].
    pub batch: usize,
}

/// Every `stride`th view from `first` on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Subset {
    pub first: usize,
    pub stride: usize,
}

impl Subset {
    pub const ALL: Self = Self { first: 0, stride: 1 };

    fn of(self, views: usize) -> impl ExactSizeIterator<Item = usize> {
        (self.first..views).step_by(self.stride)
    }

    fn contains(self, view: usize) -> bool {
        view % self.stride == self.first
    }
}

/// A backprojection tile's window must wrap around a row no more than once.
pub(crate) const SHORTEST_ROW: usize = 128;

/// Complex values in a memory sector. On a GPU, transposed arrays keep this many of a line together.
const RUN: usize = 4;

/// The batches that a device's primitives take, the fastest first.
fn batch_sizes(device: &Device) -> &'static [usize] {
    match device.backend() {
        Backend::Cpu(_) => &[16, 8, 4],
        Backend::Gpu(_) => &[64, 32, 16, 8, 4],
    }
}

/// Those that are worth trying for `rows` rows.
pub(crate) fn batches_for(device: &Device, rows: usize) -> impl Iterator<Item = usize> + Clone + use<> {
    let sizes = batch_sizes(device);
    sizes.iter().copied().filter(move |&batch| batch / 2 < rows || Some(&batch) == sizes.last())
}

/// The parts of a range, each `length` long but the last.
pub(crate) fn cut(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |first| first..range.end.min(first + length))
}

/// Cuts each of `wholes` into parts of `length`, and gives all the first parts, then all the second, and so on.
/// That lets threads own bands that cross many images or rows.
fn parts<'a, T>(wholes: impl Iterator<Item = &'a mut [T]>, length: usize) -> Vec<Vec<&'a mut [T]>> {
    let mut bands: Vec<Vec<_>> = Vec::new();
    for whole in wholes {
        bands.resize_with(whole.len().div_ceil(length), Vec::new);
        bands.iter_mut().zip(whole.chunks_mut(length)).for_each(|(band, part)| band.push(part));
    }
    bands
}
