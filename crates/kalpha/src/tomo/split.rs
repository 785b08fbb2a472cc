//! Projection of arrays that are larger than the device. They stay on the host, and pass through in blocks.

use std::ops::Range;

use super::{Blocks, Geometry};
use crate::device::Footprint;
use crate::ops::volumetric::{Tracer, Views};
use crate::ops::{Subset, cut};
use crate::{Array, Device, Result};

/// A projector that holds one block of slices and one block of views on the device.
pub(crate) struct Split {
    tracer: Tracer,
    slice_block: Array<f32>,
    view_block: Array<f32>,
    /// The number of slices of the whole volume.
    depth: usize,
}

fn slice_block_shape(geometry: &Geometry, blocks: Blocks) -> [usize; 3] {
    let [height, width] = geometry.shape();
    [blocks.slices, height, width]
}

fn view_block_shape(geometry: &Geometry, blocks: Blocks) -> [usize; 3] {
    [blocks.views, geometry.rows, geometry.columns]
}

/// The range of an array's values that a range of indices along its first axis covers.
fn values_of(indices: &Range<usize>, array: &Array<f32>) -> Range<usize> {
    let values_per_index = array.count() / array.shape()[0];
    indices.start * values_per_index..indices.end * values_per_index
}

impl Split {
    pub fn footprint(device: &Device, geometry: &Geometry, blocks: Blocks) -> Footprint {
        let shapes = [slice_block_shape(geometry, blocks), view_block_shape(geometry, blocks)];
        let arrays =
            shapes.iter().map(|&[count, height, width]| Footprint::on_device(&[count, height, width, 4]));
        Tracer::footprint(device, geometry.views(), slice_block_shape(geometry, blocks)) + arrays.sum()
    }

    pub fn new(device: &Device, geometry: &Geometry, blocks: Blocks) -> Result<Self> {
        let slice_block = Array::zeros(device, &slice_block_shape(geometry, blocks));
        let view_block = Array::zeros(device, &view_block_shape(geometry, blocks));
        let tracer = Tracer::new(device, geometry.rig(), blocks.slices)?;
        Ok(Self {
            tracer,
            slice_block: slice_block?,
            view_block: view_block?,
            depth: geometry.volume_shape()[0],
        })
    }

    /// Projects one block of views into `target`. `load` must put a range of slices at the start of an array.
    pub fn project(
        &mut self,
        views: &Views,
        mut load: impl FnMut(Range<usize>, &mut Array<f32>) -> Result<()>,
        target: &mut [f32],
    ) -> Result<()> {
        self.view_block.zero()?;
        for slices in cut(0..self.depth, self.slice_block.shape()[0]) {
            if self.tracer.meets(views.held.clone(), &slices) {
                load(slices.clone(), &mut self.slice_block)?;
                self.tracer.forward((&self.slice_block, slices), (&mut self.view_block, views), true)?;
            }
        }
        self.view_block.download_start(target)
    }

    /// Projects a volume on the host into projections on the host, one block of views at a time.
    pub fn forward(
        &mut self,
        volume: &Array<f32>,
        subset: Subset,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        for held in cut(0..projections.shape()[0], self.view_block.shape()[0]) {
            let load = |slices, block: &mut Array<f32>| {
                block.upload_start(&volume.host()?[values_of(&slices, volume)])
            };
            let target = values_of(&held, projections);
            self.project(&Views { held, subset }, load, &mut projections.host_mut()?[target])?;
        }
        Ok(())
    }

    /// Backprojects projections on the host into a volume on the host, one block of slices at a time.
    pub fn adjoint(
        &mut self,
        projections: &Array<f32>,
        subset: Subset,
        volume: &mut Array<f32>,
    ) -> Result<()> {
        for slices in cut(0..self.depth, self.slice_block.shape()[0]) {
            self.slice_block.zero()?;
            for held in cut(0..projections.shape()[0], self.view_block.shape()[0]) {
                if !self.tracer.meets(held.clone(), &slices) {
                    continue;
                }
                self.view_block.upload_start(&projections.host()?[values_of(&held, projections)])?;
                let views = Views { held, subset };
                self.tracer.adjoint(
                    (&self.view_block, &views),
                    (&mut self.slice_block, slices.clone()),
                    true,
                )?;
            }
            let target = values_of(&slices, volume);
            self.slice_block.download_start(&mut volume.host_mut()?[target])?;
        }
        Ok(())
    }
}
