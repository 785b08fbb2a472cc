//! Where rays cross slices: some views at a time, each through all slices.

use std::ops::{ControlFlow, Range};

use super::{ProjectOptions, read_slices};
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::volumetric::Views;
use crate::ops::{Subset, cut};
use crate::tomo::{Blocks, Split};
use crate::{Array, ArrayFile, Device, Geometry, Progress};

/// Thicker blocks are no faster, and would leave the caller without news for longer.
const MOST_SLICES: usize = 256;

pub(super) fn plan(
    volume: &ArrayFile,
    geometry: &Geometry,
    options: &ProjectOptions,
    device: &Device,
) -> Result<Blocks> {
    let ([views, rows, columns], [height, width]) = (geometry.projections_shape(), geometry.shape());
    let choices =
        Blocks::parked(geometry).map(|blocks| Blocks { slices: blocks.slices.min(MOST_SLICES), ..blocks });
    let footprint = |blocks: &Blocks| {
        Split::footprint(device, geometry, *blocks)
            + Footprint::on_host(&[blocks.slices, height, width, 4])
            + Footprint::on_host(&[if options.sinograms { views } else { blocks.views }, rows, columns, 4])
            + volume.reading_footprint(blocks.slices, device)
    };
    device.first_that_fits(
        choices,
        footprint,
        if options.sinograms { "leave out --sinograms" } else { "use smaller slices" },
    )
}

/// Gives `write` the output's values, in order.
pub(super) fn run(
    (volume, geometry, options): (&ArrayFile, &Geometry, &ProjectOptions),
    (device, blocks): (&Device, Blocks),
    mut write: impl FnMut(&[f32]) -> Result<()>,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<()> {
    let ([views, rows, columns], [depth, height, width]) =
        (geometry.projections_shape(), geometry.volume_shape());
    let (mut split, mut voxels) =
        (Split::new(device, geometry, blocks)?, zeroed_vec(blocks.slices * height * width)?);
    let mut frames = zeroed_vec(if options.sinograms { views } else { blocks.views } * rows * columns)?;
    for (pass, held) in cut(0..views, blocks.views).enumerate() {
        let load = |slices: Range<usize>, block: &mut Array<f32>| {
            let (done, total) = (pass * depth + slices.start, views.div_ceil(blocks.views) * depth);
            if progress(Progress { done, total, iteration: None }).is_break() {
                return Err(error!(Interrupted, "interrupted; no output was kept"));
            }
            let values = &mut voxels[..slices.len() * height * width];
            device.cpu().pool.install(|| read_slices(volume, slices, [height, width], values))?;
            block.upload_start(values)
        };
        let own = &mut frames[usize::from(options.sinograms) * held.start * rows * columns..]
            [..held.len() * rows * columns];
        split.project(&Views { held, subset: Subset::ALL }, load, own)?;
        if !options.sinograms {
            write(own)?;
        }
    }
    for row in 0..rows * usize::from(options.sinograms) {
        write(&frames.chunks(columns).skip(row).step_by(rows).flatten().copied().collect::<Vec<_>>())?;
    }
    Ok(())
}
