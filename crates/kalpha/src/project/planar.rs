//! Projects a file where each slice has a detector row of its own.
//!
//! A *pass* takes the whole volume through the device, a slab at a time, while other slabs are read and written.
//! Sinograms are written as they come, in one pass. Frames need all rows, so each pass collects as many views as
//! fit in memory.

use std::ops::{ControlFlow, Range};

use super::{ProjectOptions, read_slices};
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::ops::{Subset, batches_for, cut};
use crate::stream::{Flow, Staged};
use crate::{Array, ArrayFile, Device, Geometry, Progress, Projector, Result};

/// The most slices in a slab.
const MOST_SLICES: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct PlanarJob<'a> {
    volume: &'a ArrayFile,
    geometry: &'a Geometry,
    options: &'a ProjectOptions,
    device: &'a Device,
    views_per_pass: usize,
    /// The number of slices that the projector takes at once.
    batch: usize,
}

impl<'a> PlanarJob<'a> {
    /// Chooses the fewest passes, and then the largest batch, that fit the memory budgets.
    pub fn new(
        volume: &'a ArrayFile,
        geometry: &'a Geometry,
        options: &'a ProjectOptions,
        device: &'a Device,
    ) -> Result<Self> {
        let halve = |&views: &usize| (views > 1 && !options.sinograms).then(|| views.div_ceil(2));
        let choices = std::iter::successors(Some(geometry.views()), halve).flat_map(|views_per_pass| {
            let batches = batches_for(device, geometry.rows.min(MOST_SLICES));
            batches.map(move |batch| Self { volume, geometry, options, device, views_per_pass, batch })
        });
        device.first_that_fits(choices, Self::footprint, "use smaller slices")
    }

    fn footprint(&self) -> Footprint {
        let Self { volume, geometry, options, device, views_per_pass, batch } = *self;
        let [_, rows, columns] = geometry.projections_shape();
        let [height, width] = geometry.shape();
        let slices = self.slab_slices();
        let sinograms = [slices, views_per_pass, columns, 4];
        let staging = [[slices, height, width, 4], sinograms]
            .map(|factors| Staged::<u8>::footprint(device, &factors).times(2));
        let frames = [usize::from(!options.sinograms), views_per_pass, rows, columns, 4];
        let slab = geometry.part(0..views_per_pass, slices);
        staging.into_iter().sum::<Footprint>()
            + Footprint::on_device(&sinograms)
            + Footprint::on_host(&frames)
            + volume.reading_footprint(self.slab_steps(), device)
            + Projector::footprint(device, &slab, options.projector, batch.into())
    }

    fn slab_slices(&self) -> usize {
        self.batch.min(self.geometry.rows)
    }

    /// A slab's length along the file's first axis. In a file of one slice, that axis is y.
    fn slab_steps(&self) -> usize {
        if let [height, _] = *self.volume.shape() { height } else { self.slab_slices() }
    }

    /// Gives `write` the output's values, in order.
    pub fn write_all(
        &self,
        mut write: impl FnMut(&[f32]) -> Result<()> + Send,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        let [views, rows, columns] = self.geometry.projections_shape();
        if self.options.sinograms {
            return self.run_pass(0..views, write, progress);
        }
        let mut frames = zeroed_vec::<f32>(self.views_per_pass * rows * columns)?;
        let total = views.div_ceil(self.views_per_pass) * rows;
        for (pass, pass_views) in cut(0..views, self.views_per_pass).enumerate() {
            let mut row = 0;
            let copy_into_frames = |sinograms: &[f32]| {
                for sinogram in sinograms.chunks(pass_views.len() * columns) {
                    for (frame, values) in frames.chunks_mut(rows * columns).zip(sinogram.chunks(columns)) {
                        frame[row * columns..][..columns].copy_from_slice(values);
                    }
                    row += 1;
                }
                Ok(())
            };
            let pass_progress =
                |of_pass: Progress| progress(Progress { done: pass * rows + of_pass.done, total, ..of_pass });
            self.run_pass(pass_views.clone(), copy_into_frames, pass_progress)?;
            write(&frames[..pass_views.len() * rows * columns])?;
        }
        Ok(())
    }

    /// Projects the whole volume in a range of views, and gives `write` their sinograms in order.
    fn run_pass(
        &self,
        views: Range<usize>,
        write: impl FnMut(&[f32]) -> Result<()> + Send,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        let Self { volume, geometry, device, .. } = *self;
        let slices = self.slab_slices();
        let [height, width] = geometry.shape();
        let slab = geometry.part(views.clone(), slices);
        let mut projector = Projector::in_portions(device, &slab, self.options.projector, self.batch.into())?;
        let mut projections = Array::zeros(device, &slab.projections_shape())?;
        let read = |staged: &mut Staged<f32>, rows: Range<usize>| {
            let values = &mut staged.host()?[..rows.len() * height * width];
            read_slices(volume, rows, [height, width], values)
        };
        let compute = |staged: &mut Staged<f32>, sinograms: &mut Array<f32>| {
            projector.forward_part(&staged.array, slices, Subset::ALL, &mut projections)?;
            projections.transpose(&[1, 0, 2], sinograms)
        };
        let flow = Flow {
            device,
            steps: 0..geometry.rows,
            batch: slices,
            buffers: 2.min(geometry.rows.div_ceil(slices)),
            output_shape: &[slices, views.len(), geometry.columns],
        };
        flow.run(|| Staged::new(device, &slab.volume_shape()), read, compute, write, progress).map(drop)
    }
}
