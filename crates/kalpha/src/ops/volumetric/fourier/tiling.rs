//! How the volume is cut into tiles, and how large the window is in which a view sees one.
//!
//! The tiles depend on the geometry alone. So no budget and no choice of slices changes a voxel.

use std::ops::Range;

use glam::DVec3;

use crate::fft_lines::fast_length;
use crate::ops::volumetric::Rig;

/// The most voxels along a tile's side. Larger tiles take less time for each voxel, but more memory.
const LONGEST_SIDE: usize = 256;
/// The least pixels between a tile's shadow and its window's edge, where the window's periodic images ring.
const MARGIN: f64 = 10.0;

#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    /// The voxels of a tile along x and along y.
    pub(super) side: usize,
    /// The slices of a tile. The tiles of the same slices are a *layer*.
    pub depth: usize,
    /// The tiles along z, y and x.
    counts: [usize; 3],
    pub(super) window_rows: usize,
    pub(super) window_columns: usize,
}

impl Tiling {
    pub fn of(rig: &Rig) -> Self {
        let [slices, height, width] = rig.shape;
        let longer = height.max(width);
        // With two tiles each way, even a small slice fills a batch.
        let side = longer.div_ceil(longer.div_ceil(LONGEST_SIDE).max(2));
        // Thick slices are seen in more rows, so a tile has fewer of them.
        let deepest = (LONGEST_SIDE as f64 / rig.aspects.z.max(1.0)).ceil() as usize;
        let depth = slices.div_ceil(slices.div_ceil(deepest));
        let sides = DVec3::new(side as f64, side as f64, depth as f64);
        let [window_columns, window_rows] = rig
            .widest_shadow(sides, &rig.all_slices())
            .map(|pixels| fast_length((pixels + 2.0 * MARGIN).ceil() as usize));
        let counts = [slices.div_ceil(depth), height.div_ceil(side), width.div_ceil(side)];
        Self { side, depth, counts, window_rows, window_columns }
    }

    /// The frequencies along a window's columns from zero to just below Nyquist's. Each gives one plane.
    pub(super) fn planes(&self) -> usize {
        self.window_rows / 2
    }

    pub(super) fn tiles_in_layer(&self) -> usize {
        self.counts[1] * self.counts[2]
    }

    /// The numbers of the tiles that some slices pass through.
    pub fn tiles_of(&self, slices: &Range<usize>) -> Range<usize> {
        let layers = slices.start / self.depth..slices.end.div_ceil(self.depth);
        layers.start * self.tiles_in_layer()..layers.end * self.tiles_in_layer()
    }

    /// The tiles that should be done when the slices before `end` are taken out. Those are their own, and a matching share
    /// of the next layer's, so that summing and taking out go on at an even pace.
    pub fn tiles_due_by(&self, end: usize) -> usize {
        self.tiles_in_layer() + self.tiles_in_layer() * end / self.depth
    }

    /// The rows of the windows of all tiles that some slices pass through. They may be off the detector.
    pub fn rows(&self, rig: &Rig, slices: &Range<usize>) -> Range<isize> {
        let tiles = self.tiles_of(slices);
        let [first, last] = [tiles.start, tiles.end - 1].map(|tile| self.middle(tile));
        let middles = [0, 1, 2].map(|axis| first[axis]..last[axis] + 1);
        let [least, most] = rig.shadow(0..rig.poses.len(), &rig.box_corners(middles.each_ref(), 0.0));
        let reach = self.window_rows as isize / 2 + 1;
        least.y as isize - reach..most.y as isize + reach
    }

    /// The slice, row and column of a tile's first voxel.
    pub(super) fn corner(&self, tile: usize) -> [usize; 3] {
        let [_, down, across] = self.counts;
        [tile / across / down * self.depth, tile / across % down * self.side, tile % across * self.side]
    }

    /// The voxel from which the phases in a tile count.
    pub(super) fn middle(&self, tile: usize) -> [usize; 3] {
        let [slice, row, column] = self.corner(tile);
        [slice + self.depth / 2, row + self.side / 2, column + self.side / 2]
    }
}
