//! How the work of a plan is cut up for a device.

use serde::{Deserialize, Serialize};

use super::Geometry;
use crate::Device;
use crate::ops::batches_for;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Portion {
    /// The rows that primitives take at once.
    pub batch: usize,
    pub blocks: Blocks,
}

impl Portion {
    /// For arrays on the device, with the fastest first.
    pub fn resident(device: &Device, geometry: &Geometry) -> impl Iterator<Item = Self> + use<> {
        let batches = batches_for(device, geometry.rows);
        Blocks::resident(geometry)
            .flat_map(move |blocks| batches.clone().map(move |batch| Self { batch, blocks }))
    }
}

impl From<usize> for Portion {
    fn from(batch: usize) -> Self {
        Self { batch, blocks: Blocks::default() }
    }
}

/// For a geometry whose rays cross slices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Blocks {
    /// Those that are in hand at once.
    pub slices: usize,
    pub views: usize,
    /// The filtered rows of all views that a direct method holds.
    pub band: usize,
    /// Whether whole arrays are on the host, and only pass through the device.
    pub is_parked: bool,
}

/// From `count` down to `least`.
pub(crate) fn halvings(count: usize, least: usize) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(count), move |&count| (count > least).then(|| count.div_ceil(2).max(least)))
}

impl Blocks {
    /// For arrays on the device, with the fastest first. Any other geometry has only one, which means nothing.
    pub fn resident(geometry: &Geometry) -> impl Iterator<Item = Self> + Clone + use<> {
        let (depth, [views, rows, _]) = (geometry.volume_shape()[0], geometry.projections_shape());
        let parts = [1, 2, 4, 8, 16].into_iter().take(if geometry.is_volumetric() { usize::MAX } else { 1 });
        parts.map(move |parts| Self {
            slices: depth.div_ceil(parts),
            views,
            band: rows.div_ceil(parts),
            is_parked: false,
        })
    }

    /// For arrays on the host, likewise.
    pub fn parked(geometry: &Geometry) -> impl Iterator<Item = Self> + Clone + use<> {
        let (depth, [views, rows, _]) = (geometry.volume_shape()[0], geometry.projections_shape());
        halvings(depth.max(views), 1).map(move |most| {
            let share = |count: usize| (count * most).div_ceil(depth.max(views));
            Self { slices: share(depth), views: share(views), band: share(rows), is_parked: true }
        })
    }
}
