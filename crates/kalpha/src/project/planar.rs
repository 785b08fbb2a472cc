//! Where each slice has a row of its own: a slab at a time, with the stages overlapped.

use std::ops::{ControlFlow, Range};

use super::{ProjectOptions, read_slices};
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::ops::{Subset, batches_for, cut};
use crate::stream::{Flow, Staged};
use crate::{Array, ArrayFile, Device, Geometry, Progress, Projector, ProjectorKind, Result};

const MOST_SLICES: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    volume: &'a ArrayFile,
    geometry: &'a Geometry,
    kind: ProjectorKind,
    device: &'a Device,
    /// The views of a pass.
    views: usize,
    batch: usize,
}

impl<'a> Job<'a> {
    pub fn new(
        volume: &'a ArrayFile,
        geometry: &'a Geometry,
        options: &ProjectOptions,
        device: &'a Device,
    ) -> Result<Self> {
        let ([views, rows, columns], [height, width]) = (geometry.projections_shape(), geometry.shape());
        let halve = |&views: &usize| (views > 1 && !options.sinograms).then(|| views.div_ceil(2));
        let choices = std::iter::successors(Some(views), halve).flat_map(|views| {
            batches_for(device, rows.min(MOST_SLICES)).map(move |batch| Self {
                volume,
                geometry,
                kind: options.projector,
                device,
                views,
                batch,
            })
        });
        let footprint = |job: &Self| {
            let (slices, sinograms) = (job.slices(), [job.slices(), job.views, columns, 4]);
            [[slices, height, width, 4], sinograms]
                .map(|factors| Staged::<u8>::footprint(device, &factors).times(2))
                .into_iter()
                .sum::<Footprint>()
                + Footprint::on_device(&sinograms)
                + Footprint::on_host(&[usize::from(!options.sinograms), job.views, rows, columns, 4])
                + volume.reading_footprint(job.steps(0..slices).len(), device)
                + Projector::footprint(
                    device,
                    &geometry.part(0..job.views, slices),
                    job.kind,
                    job.batch.into(),
                )
        };
        device.first_that_fits(choices, footprint, "use smaller slices")
    }

    fn slices(&self) -> usize {
        self.batch.min(self.geometry.rows)
    }

    /// Along the file's first axis.
    fn steps(&self, slices: Range<usize>) -> Range<usize> {
        if let [rows, _] = *self.volume.shape() { 0..rows } else { slices }
    }

    /// Gives `write` the output's values, in order.
    pub fn write_all(
        &self,
        are_sinograms: bool,
        mut write: impl FnMut(&[f32]) -> Result<()> + Send,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        let [views, rows, columns] = self.geometry.projections_shape();
        if are_sinograms {
            return self.run(0..views, write, progress);
        }
        let (mut frames, total) =
            (zeroed_vec::<f32>(self.views * rows * columns)?, views.div_ceil(self.views) * rows);
        for (pass, part) in cut(0..views, self.views).enumerate() {
            let mut row = 0;
            let gather = |sinograms: &[f32]| {
                for sinogram in sinograms.chunks(part.len() * columns) {
                    let places = frames[row * columns..].chunks_mut(rows * columns);
                    places
                        .zip(sinogram.chunks(columns))
                        .for_each(|(place, line)| place[..columns].copy_from_slice(line));
                    row += 1;
                }
                Ok(())
            };
            self.run(part.clone(), gather, |of_pass| {
                progress(Progress { done: pass * rows + of_pass.done, total, ..of_pass })
            })?;
            write(&frames[..part.len() * rows * columns])?;
        }
        Ok(())
    }

    /// Gives `write` the sinograms of some views, in order.
    fn run(
        &self,
        views: Range<usize>,
        write: impl FnMut(&[f32]) -> Result<()> + Send,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        let (Self { volume, device, .. }, slices, [height, width]) =
            (*self, self.slices(), self.geometry.shape());
        let slab = self.geometry.part(views.clone(), slices);
        let mut projector = Projector::in_portions(device, &slab, self.kind, self.batch.into())?;
        let mut projections = Array::zeros(device, &slab.projections_shape())?;
        let read = |staged: &mut Staged<f32>, rows: Range<usize>| {
            read_slices(
                volume,
                rows.clone(),
                [height, width],
                &mut staged.host()?[..rows.len() * height * width],
            )
        };
        let compute = |staged: &mut Staged<f32>, sinograms: &mut Array<f32>| {
            projector.forward_part(&staged.array, slices, Subset::ALL, &mut projections)?;
            projections.transpose(&[1, 0, 2], sinograms)
        };
        let output_shape = &[slices, views.len(), self.geometry.columns];
        let flow = Flow {
            device,
            steps: 0..self.geometry.rows,
            batch: slices,
            buffers: 2.min(self.geometry.rows.div_ceil(slices)),
            output_shape,
        };
        flow.run(|| Staged::new(device, &slab.volume_shape()), read, compute, write, progress).map(drop)
    }
}
