//! Trading time for memory in the Fourier method of laminography.
//!
//! Three things can shrink. A smaller band of rows has every tile summed once for each band. A block that is thinner than a
//! tile has the tile summed once for each block. Less scratch has the windows transformed once for each part of the planes.

use super::{Blocks, Geometry, SummedViews};
use crate::device::{Device, Footprint};
use crate::ops::volumetric::{FourierSum, Rig, Tiling};

/// The fewest rows of a band, and the fewest slices of a block.
const LEAST_ROWS: usize = 4;
const LEAST_SLICES: usize = 4;
/// After this many halvings, the scratch of any geometry holds one plane.
const MOST_HALVINGS: u32 = 10;
/// About the share of the time that goes to transforming the windows.
const SHARE_OF_WINDOWS: f64 = 0.3;

pub(crate) struct TileBudget<'a> {
    device: &'a Device,
    rig: Rig,
    tile_depth: usize,
    /// The rows that all bands have together.
    rows: usize,
}

impl<'a> TileBudget<'a> {
    /// For a `geometry` of which this many `rows` are summed.
    pub fn new(device: &'a Device, geometry: &Geometry, rows: usize) -> Self {
        let rig = SummedViews::of(geometry, false).rig;
        Self { device, tile_depth: Tiling::of(&rig).depth, rig, rows }
    }

    pub fn tile_depth(&self) -> usize {
        self.tile_depth
    }

    /// About how many times as long the sums take in these `blocks` as with all the memory that they can use.
    pub fn slowness(&self, blocks: Blocks) -> f64 {
        let sums = self.rows.div_ceil(blocks.band) * self.tile_depth.div_ceil(blocks.slices);
        let transforms = FourierSum::transforms_of_window(self.device, &self.rig, blocks.scratch_halvings);
        sums as f64 * (1.0 + SHARE_OF_WINDOWS * (transforms - 1) as f64)
    }

    /// About the bytes that depend on the `blocks`.
    fn bytes(&self, blocks: Blocks) -> f64 {
        let [_, height, width] = self.rig.shape;
        // A row of the band is as long as a slice's diagonal.
        let band = Footprint::on_device(&[self.rig.poses.len(), blocks.band, height.max(width), 6]);
        let block = Footprint::on_device(&[blocks.slices, height, width, 4]);
        let all = band + block + FourierSum::footprint(self.device, &self.rig, blocks.scratch_halvings);
        all.device + all.host
    }

    /// The `largest` blocks and ever smaller ones. Each step is the one that saves the most memory for the time that it costs.
    /// The slices shrink only if they `may_thin`.
    pub fn choices(&self, largest: Blocks, may_thin: bool) -> Vec<Blocks> {
        let smaller = |&blocks: &Blocks| {
            let halved = |count: usize, least: usize| count.div_ceil(2).max(least).min(count);
            let slices = if may_thin { halved(blocks.slices, LEAST_SLICES) } else { blocks.slices };
            let steps = [
                Blocks {
                    slices: if may_thin && blocks.slices > self.tile_depth {
                        self.tile_depth
                    } else {
                        slices
                    },
                    ..blocks
                },
                Blocks { band: halved(blocks.band, LEAST_ROWS), ..blocks },
                Blocks { scratch_halvings: (blocks.scratch_halvings + 1).min(MOST_HALVINGS), ..blocks },
            ];
            let bytes = self.bytes(blocks);
            let slowness = self.slowness(blocks);
            // Even a step that repeats no work costs a little time.
            let worth =
                |step: Blocks| (bytes - self.bytes(step)) / (1.05 * self.slowness(step) / slowness).ln();
            let rated = steps.into_iter().map(|step| (worth(step), step)).filter(|&(worth, _)| worth > 0.0);
            rated.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, step)| step)
        };
        std::iter::successors(Some(largest), smaller).collect()
    }
}
