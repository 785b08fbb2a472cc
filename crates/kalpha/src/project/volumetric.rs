//! Projects a file where rays cross slices.
//!
//! Each *pass* computes one block of views, and reads every block of slices that their rays meet. Frames are written
//! after their pass. Sinograms need all views, so all frames are then kept until the end.

use std::ops::{ControlFlow, Range};

use super::{ProjectOptions, read_slices};
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::volumetric::Views;
use crate::ops::{Subset, cut};
use crate::tomo::{Blocks, Split};
use crate::{Array, ArrayFile, Device, Geometry, Progress};

/// The most slices in a block. Thicker blocks are no faster, and would report progress less often.
const MOST_SLICES: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct VolumetricJob<'a> {
    volume: &'a ArrayFile,
    geometry: &'a Geometry,
    options: &'a ProjectOptions,
    device: &'a Device,
    blocks: Blocks,
}

impl<'a> VolumetricJob<'a> {
    /// Chooses the largest blocks that fit the memory budgets.
    pub fn new(
        volume: &'a ArrayFile,
        geometry: &'a Geometry,
        options: &'a ProjectOptions,
        device: &'a Device,
    ) -> Result<Self> {
        let choices = Blocks::parked(geometry)
            .map(|blocks| Blocks { slices: blocks.slices.min(MOST_SLICES), ..blocks })
            .map(|blocks| Self { volume, geometry, options, device, blocks });
        let advice = if options.sinograms { "leave out --sinograms" } else { "use smaller slices" };
        device.first_that_fits(choices, Self::footprint, advice)
    }

    fn footprint(&self) -> Footprint {
        let Self { volume, geometry, device, blocks, .. } = *self;
        let [height, width] = geometry.shape();
        Split::footprint(device, geometry, blocks)
            + Footprint::on_host(&[blocks.slices, height, width, 4])
            + Footprint::on_host(&[self.frames_on_host(), geometry.rows, geometry.columns, 4])
            + volume.reading_footprint(blocks.slices, device)
    }

    /// The number of frames that the host holds at once.
    fn frames_on_host(&self) -> usize {
        if self.options.sinograms { self.geometry.views() } else { self.blocks.views }
    }

    /// Gives `write` the output's values, in order.
    pub fn write_all(
        &self,
        mut write: impl FnMut(&[f32]) -> Result<()>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        let Self { volume, geometry, options, device, blocks } = *self;
        let [views, rows, columns] = geometry.projections_shape();
        let [depth, height, width] = geometry.volume_shape();
        let mut split = Split::new(device, geometry, blocks)?;
        let mut voxels = zeroed_vec(blocks.slices * height * width)?;
        let mut frames = zeroed_vec(self.frames_on_host() * rows * columns)?;
        let total = views.div_ceil(blocks.views) * depth;
        for (pass, held) in cut(0..views, blocks.views).enumerate() {
            let load = |slices: Range<usize>, block: &mut Array<f32>| {
                let done = pass * depth + slices.start;
                if progress(Progress { done, total, iteration: None }).is_break() {
                    return Err(error!(Interrupted, "interrupted; no output was kept"));
                }
                let values = &mut voxels[..slices.len() * height * width];
                device.cpu().pool.install(|| read_slices(volume, slices, [height, width], values))?;
                block.upload_start(values)
            };
            let first_frame = if options.sinograms { held.start } else { 0 };
            let pass_frames = &mut frames[first_frame * rows * columns..][..held.len() * rows * columns];
            split.project(&Views { held, subset: Subset::ALL }, load, pass_frames)?;
            if !options.sinograms {
                write(pass_frames)?;
            }
        }
        if options.sinograms {
            for row in 0..rows {
                let sinogram: Vec<_> =
                    frames.chunks(columns).skip(row).step_by(rows).flatten().copied().collect();
                write(&sinogram)?;
            }
        }
        Ok(())
    }
}
