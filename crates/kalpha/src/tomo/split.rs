//! Projection of arrays that are larger than the device. They stay on the host, and pass through in blocks.

use std::ops::Range;

use super::{Blocks, Geometry};
use crate::device::Footprint;
use crate::ops::volumetric::{Tracer, Views};
use crate::ops::{Subset, cut};
use crate::{Array, Device, Result};

pub(crate) struct Split {
    tracer: Tracer,
    slices: Array<f32>,
    views: Array<f32>,
    /// Those of the whole.
    depth: usize,
}

fn shapes(geometry: &Geometry, blocks: Blocks) -> [[usize; 3]; 2] {
    let ([_, height, width], [_, rows, columns]) = (geometry.volume_shape(), geometry.projections_shape());
    [[blocks.slices, height, width], [blocks.views, rows, columns]]
}

/// The values of some steps along an array's first axis.
fn values_of(steps: &Range<usize>, array: &Array<f32>) -> Range<usize> {
    let each = array.count() / array.shape()[0];
    steps.start * each..steps.end * each
}

impl Split {
    pub fn footprint(device: &Device, geometry: &Geometry, blocks: Blocks) -> Footprint {
        let shapes = shapes(geometry, blocks);
        Tracer::footprint(device, geometry.views(), shapes[0])
            + shapes.iter().map(|shape| Footprint::on_device(&[&shape[..], &[4]].concat())).sum()
    }

    pub fn new(device: &Device, geometry: &Geometry, blocks: Blocks) -> Result<Self> {
        let [slices, views] = shapes(geometry, blocks).map(|shape| Array::zeros(device, &shape));
        let (tracer, depth) =
            (Tracer::new(device, geometry.rig(), blocks.slices)?, geometry.volume_shape()[0]);
        Ok(Self { tracer, slices: slices?, views: views?, depth })
    }

    /// Projects one block of views into `target`. `load` brings some slices to the start of an array.
    pub fn project(
        &mut self,
        views: &Views,
        mut load: impl FnMut(Range<usize>, &mut Array<f32>) -> Result<()>,
        target: &mut [f32],
    ) -> Result<()> {
        self.views.zero()?;
        for slices in cut(0..self.depth, self.slices.shape()[0]) {
            if self.tracer.meets(views.held.clone(), &slices) {
                load(slices.clone(), &mut self.slices)?;
                self.tracer.forward((&self.slices, slices), (&mut self.views, views), true)?;
            }
        }
        self.views.download_start(target)
    }

    pub fn forward(
        &mut self,
        volume: &Array<f32>,
        subset: Subset,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        for held in cut(0..projections.shape()[0], self.views.shape()[0]) {
            let load = |slices, block: &mut Array<f32>| {
                block.upload_start(&volume.host()?[values_of(&slices, volume)])
            };
            let own = values_of(&held, projections);
            self.project(&Views { held, subset }, load, &mut projections.host_mut()?[own])?;
        }
        Ok(())
    }

    pub fn adjoint(
        &mut self,
        projections: &Array<f32>,
        subset: Subset,
        volume: &mut Array<f32>,
    ) -> Result<()> {
        for slices in cut(0..self.depth, self.slices.shape()[0]) {
            self.slices.zero()?;
            for held in cut(0..projections.shape()[0], self.views.shape()[0])
                .filter(|held| self.tracer.meets(held.clone(), &slices))
            {
                self.views.upload_start(&projections.host()?[values_of(&held, projections)])?;
                self.tracer.adjoint(
                    (&self.views, &Views { held, subset }),
                    (&mut self.slices, slices.clone()),
                    true,
                )?;
            }
            let own = values_of(&slices, volume);
            self.slices.download_start(&mut volume.host_mut()?[own])?;
        }
        Ok(())
    }
}
