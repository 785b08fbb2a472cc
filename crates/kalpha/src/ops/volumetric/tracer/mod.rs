//! Joseph's projector in three dimensions, and its transpose.
//!
//! A ray steps through the planes of voxels across the axis along which it is longest, and interpolates bilinearly in each.
//! The transpose has the same weights but for their rounding, and needs no atomics.

mod bundles;
mod cpu;
mod gpu;

use std::ops::Range;

use super::Rig;
use super::rig::Packed;
use crate::device::{Backend, Footprint};
use crate::ops::{OnDevice, Subset};
use crate::{Array, Device, Result};

/// The views that an array has, and those of all views that are traced.
#[derive(Clone)]
pub(crate) struct Views {
    pub held: Range<usize>,
    pub subset: Subset,
}

impl Views {
    /// From the first that is held.
    pub(super) fn traced(&self) -> Subset {
        let Subset { first, stride } = self.subset;
        Subset { first: first + self.held.start.saturating_sub(first).next_multiple_of(stride), stride }
    }
}

pub(crate) struct Tracer {
    rig: Rig,
    state: OnDevice<Vec<Packed>, gpu::Tracer>,
}

impl Tracer {
    pub fn footprint(device: &Device, views: usize, [depth, height, width]: [usize; 3]) -> Footprint {
        let scratch = match device.backend() {
            Backend::Cpu(cpu) => cpu::footprint(cpu.threads()),
            Backend::Gpu(_) => {
                Footprint::on_device(&[&gpu::packed_shape([depth, height, width])[..], &[4]].concat())
            }
        };
        Footprint::on_device(&[views, size_of::<Packed>()]) + scratch
    }

    /// A GPU projects `depth` slices at a time.
    pub fn new(device: &Device, rig: Rig, depth: usize) -> Result<Self> {
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(rig.packed()),
            Backend::Gpu(_) => OnDevice::Gpu(gpu::Tracer::new(device, &rig, depth)?),
        };
        Ok(Self { rig, state })
    }

    /// Whether any ray of these views may touch these slices.
    pub fn meets(&self, views: Range<usize>, slices: &Range<usize>) -> bool {
        let rows = self.rig.rows(views, &(slices.start as isize..slices.end as isize));
        rows.end > 0 && rows.start < self.rig.detector[0] as isize
    }

    /// Projects `slices`, which `volume` starts with. The result replaces the traced views, or is added to them.
    pub fn forward(
        &mut self,
        volume: (&Array<f32>, Range<usize>),
        projections: (&mut Array<f32>, &Views),
        is_added: bool,
    ) -> Result<()> {
        match &mut self.state {
            OnDevice::Cpu(poses) => cpu::forward((&self.rig, poses), volume, projections, is_added),
            OnDevice::Gpu(state) => state.forward(&self.rig, volume, projections, is_added),
        }
    }

    /// Its transpose.
    pub fn adjoint(
        &self,
        projections: (&Array<f32>, &Views),
        volume: (&mut Array<f32>, Range<usize>),
        is_added: bool,
    ) -> Result<()> {
        match &self.state {
            OnDevice::Cpu(poses) => cpu::adjoint((&self.rig, poses), projections, volume, is_added),
            OnDevice::Gpu(state) => state.adjoint(&self.rig, projections, volume, is_added),
        }
    }
}
