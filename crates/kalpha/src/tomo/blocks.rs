//! How the work of a plan is divided so that it fits a device's memory.
//!
//! The choices are listed with the fastest first, and a plan takes the first whose footprint fits.

use serde::{Deserialize, Serialize};

use super::{Geometry, TileBudget};
use crate::Device;
use crate::ops::batches_for;

/// How much of its work a plan does at once.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Portion {
    /// The number of rows that primitives take at once.
    pub batch: usize,
    pub blocks: Blocks,
}

impl Portion {
    /// The portions to try for arrays that are on the device, with the fastest first.
    pub fn resident(device: &Device, geometry: &Geometry) -> Vec<Self> {
        Self::with_batches(device, geometry, Blocks::resident(geometry))
    }

    /// The same for the Fourier method of laminography.
    pub fn resident_in_tiles(device: &Device, geometry: &Geometry) -> Vec<Self> {
        let whole = Blocks::resident(geometry).take(1);
        let budget = TileBudget::new(device, geometry, geometry.rows);
        Self::with_batches(device, geometry, whole.flat_map(|blocks| budget.choices(blocks, false)))
    }

    fn with_batches(device: &Device, geometry: &Geometry, blocks: impl Iterator<Item = Blocks>) -> Vec<Self> {
        let batches = batches_for(device, geometry.rows);
        blocks.flat_map(|blocks| batches.clone().map(move |batch| Self { batch, blocks })).collect()
    }
}

impl From<usize> for Portion {
    fn from(batch: usize) -> Self {
        Self { batch, blocks: Blocks::default() }
    }
}

/// The sizes of the blocks into which a geometry whose rays cross slices is divided.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Blocks {
    /// The number of slices that the device works on at once.
    pub slices: usize,
    /// The number of views that the device works on at once.
    pub views: usize,
    /// The number of filtered detector rows, each of all views, that a direct method holds.
    pub band: usize,
    /// Whether whole arrays are on the host, and only pass through the device.
    pub is_parked: bool,
    /// Whether the rows in the band stay there for the next block of slices, so that they are not read again.
    #[serde(default)]
    pub keeps_rows: bool,
    /// How often the scratch of the Fourier method is halved.
    #[serde(default)]
    pub scratch_halvings: u32,
}

/// `count`, then half of it rounded up, and so on down to `least`.
pub(crate) fn halvings(count: usize, least: usize) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(count), move |&count| (count > least).then(|| count.div_ceil(2).max(least)))
}

impl Blocks {
    /// The blocks to try for arrays that are on the device, with the fastest first. A geometry whose rays do not
    /// cross slices gets one choice, which its plan ignores.
    pub fn resident(geometry: &Geometry) -> impl Iterator<Item = Self> + Clone + use<> {
        let [depth, _, _] = geometry.volume_shape();
        let [views, rows, _] = geometry.projections_shape();
        let part_counts: &[usize] = if geometry.is_volumetric() { &[1, 2, 4, 8, 16] } else { &[1] };
        part_counts.iter().map(move |&parts| Self {
            slices: depth.div_ceil(parts),
            views,
            band: rows.div_ceil(parts),
            ..Self::default()
        })
    }

    /// The blocks to try for arrays that stay on the host, with the fastest first.
    pub fn parked(geometry: &Geometry) -> impl Iterator<Item = Self> + Clone + use<> {
        let [depth, _, _] = geometry.volume_shape();
        let [views, rows, _] = geometry.projections_shape();
        let longest = depth.max(views);
        halvings(longest, 1).map(move |part_of_longest| {
            let share = |count: usize| (count * part_of_longest).div_ceil(longest);
            Self {
                slices: share(depth),
                views: share(views),
                band: share(rows),
                is_parked: true,
                ..Self::default()
            }
        })
    }
}
