//! Cuts a volume into the strips that the CPU's threads backproject into.

use std::ops::Range;

use crate::ops::{cut, parts};

/// The same whole lines of some neighbouring slices.
pub(super) struct Strip<'a> {
    /// The voxels of the lines, for each slice.
    pub voxels: Vec<&'a mut [f32]>,
    pub slices: Range<usize>,
    pub lines: Range<usize>,
}

/// Cuts `voxels`, which start with these `slices` of a volume of this `shape`, into strips of at most `depth` slices and
/// `line_count` lines.
pub(super) fn strips(
    voxels: &mut [f32],
    shape: [usize; 3],
    slices: Range<usize>,
    depth: usize,
    line_count: usize,
) -> Vec<Strip<'_>> {
    let [_, height, width] = shape;
    let layers = voxels[..slices.len() * height * width].chunks_mut(depth * height * width);
    let mut strips = Vec::new();
    for (layer, slices) in layers.zip(cut(slices, depth)) {
        let of_layer = parts(layer.chunks_mut(height * width), line_count * width);
        for (voxels, lines) in of_layer.into_iter().zip(cut(0..height, line_count)) {
            strips.push(Strip { voxels, slices: slices.clone(), lines });
        }
    }
    strips
}
