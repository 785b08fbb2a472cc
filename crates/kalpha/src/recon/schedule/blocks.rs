//! The blocks of slices and the bands of rows to try, where rays cross slices.

use super::slabs::MOST_ROWS;
use crate::recon::correct::Stage;
use crate::recon::setup::Setup;
use crate::tomo::{Blocks, TileBudget, halvings};
use crate::{Device, Geometry};

/// The slices of a block, unless each needs so many rows that those would be read too often. Thicker blocks would lose more
/// work to a stop.
const USUAL_BLOCK_ON_CPU: usize = 64;
const USUAL_BLOCK_ON_GPU: usize = 256;
/// The slices of a block whose rows stay for the next one. It is so thin that its rows and slices fit the buffers, and are
/// read and written while another block is summed.
const THIN_BLOCK: usize = 32;
/// The spare rows of a band that stays. Rows that are no longer needed are dropped when it is full.
const SPARE_ROWS: usize = 8 * MOST_ROWS;
/// The Fourier method's block on a GPU has this many layers of tiles. One is written while the next is summed.
const LAYERS_ON_GPU: usize = 4;
/// A block of a helix is at most this many times as high as the detector. The views at its ends are read for the next block too.
const HEIGHTS_IN_HELICAL_BLOCK: usize = 2;
/// The rows that blocks need are measured at this many steps through the volume.
const SAMPLED_BLOCKS: usize = 32;
/// About how many times as long the direct method takes as the Fourier method at its best.
const SLOWNESS_OF_FBP: f64 = 5.0;

fn are_gpus(devices: &[Device]) -> bool {
    devices.iter().all(|device| device.gpu().is_ok())
}

/// Whether the rows of one block can serve the next. They must not depend on the block, as phase retrieval's do, and later
/// slices must lie in later rows.
pub(super) fn can_keep_rows(setup: &Setup, devices: &[Device]) -> bool {
    are_gpus(devices)
        && !setup.is_iterative()
        && setup.geometry.has_angles()
        && setup.windowed_helix().is_none()
        && setup.corrections.halo(Stage::FrameFilter) == 0
}

/// The blocks to try, with the fastest first. `geometry` is that of the method's plan.
pub(super) fn blocks(setup: &Setup, geometry: &Geometry, devices: &[Device]) -> Vec<Blocks> {
    if setup.is_iterative() {
        return Blocks::resident(geometry).chain(Blocks::parked(geometry)).collect();
    }
    let all_rows = setup.source_rows.len();
    let of = |slices: usize, band: usize| Blocks {
        slices: slices.min(setup.slices.len()),
        views: geometry.views(),
        band: band.min(all_rows),
        ..Blocks::default()
    };
    if setup.windowed_helix().is_some() {
        let with_bands =
            |slices: usize| halvings(all_rows, slices.min(all_rows)).map(move |band| of(slices, band));
        return halvings(HEIGHTS_IN_HELICAL_BLOCK * all_rows, 4).flat_map(with_bands).collect();
    }
    if setup.method.has_tiles(geometry) {
        let budget = TileBudget::new(&devices[0], geometry, all_rows);
        // Several devices need several tasks to share, and the CPU would lose too much of a thick block to a stop.
        let layers = if are_gpus(devices) && devices.len() == 1 { LAYERS_ON_GPU } else { 1 };
        return budget.choices(of(layers * budget.tile_depth(), all_rows), true);
    }

    let thin = (can_keep_rows(setup, devices) && setup.slices.len() > THIN_BLOCK).then(|| {
        // The rows are rounded out to whole slabs, which may lie beyond those that the slices need.
        let band = (most_rows(setup, THIN_BLOCK) + SPARE_ROWS).min(all_rows + 2 * MOST_ROWS);
        Blocks { band, keeps_rows: true, ..of(THIN_BLOCK, 0) }
    });
    let usual = if are_gpus(devices) { USUAL_BLOCK_ON_GPU } else { USUAL_BLOCK_ON_CPU };
    let with_bands = |slices: usize| {
        let slices = slices.min(setup.slices.len());
        let rows = most_rows(setup, slices);
        [of(slices, rows), of(slices, rows.min(slices))]
    };
    let thickest = usual.max(most_rows(setup, 1).next_power_of_two());
    thin.into_iter().chain(halvings(thickest, 4).flat_map(with_bands)).collect()
}

/// The warning for a budget in which the Fourier method takes longer than the direct method would.
pub(in crate::recon) fn warning_of_slowness(
    setup: &Setup,
    device: &Device,
    blocks: Blocks,
) -> Option<String> {
    let whole = &setup.row_map.as_ref().filter(|map| setup.method.has_tiles(&map.whole))?.whole;
    let budget = TileBudget::new(device, whole, setup.source_rows.len());
    // A block that has all slices that were asked for is not thin for lack of memory.
    let slices = if blocks.slices < setup.slices.len() { blocks.slices } else { budget.tile_depth() };
    let slowness = budget.slowness(Blocks { slices, ..blocks });
    (slowness > SLOWNESS_OF_FBP).then(|| {
        format!(
            "with so little memory, the Fourier method takes about {slowness:.0} times as long as it could. --method fbp is \
             likely to be faster"
        )
    })
}

/// The most rows that a block of this many `slices` needs. They grow towards the volume's ends, until the detector's edge cuts them short.
fn most_rows(setup: &Setup, slices: usize) -> usize {
    let all = &setup.slices;
    let last_start = all.end - slices;
    let starts =
        (0..=SAMPLED_BLOCKS).map(|sample| all.start + (last_start - all.start) * sample / SAMPLED_BLOCKS);
    let most = starts.map(|start| setup.rows_for(&(start..start + slices), &setup.source_rows).len()).max();
    (most.unwrap_or(0) + slices / 2).min(setup.source_rows.len())
}
