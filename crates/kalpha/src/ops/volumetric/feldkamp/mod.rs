//! Backprojects filtered views: each voxel sums their bilinear interpolation, over the square of its depth.

mod cpu;

use std::ops::Range;

use kalpha_gpu::Buffer;

use super::band::Frames;
use super::gather::{Gather, Weights};
use super::rig::Packed;
use super::{Rig, Views};
use crate::device::{Backend, Footprint};
use crate::ops::{OnDevice, Subset};
use crate::{Array, Device, Result};

pub(crate) struct Feldkamp {
    rig: Rig,
    state: OnDevice<Vec<Packed>, (Gather, Buffer)>,
}

impl Feldkamp {
    pub fn footprint(device: &Device, views: usize) -> Footprint {
        let poses = Footprint::on_device(&[views, size_of::<Packed>()]);
        match device.backend() {
            Backend::Cpu(cpu) => poses + cpu::footprint(cpu.threads()),
            Backend::Gpu(_) => poses,
        }
    }

    pub fn new(device: &Device, rig: Rig) -> Result<Self> {
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(rig.packed()),
            Backend::Gpu(gpu) => {
                OnDevice::Gpu((Gather::new(gpu, &rig, Weights::Feldkamp)?, gpu.table(&rig.packed())?))
            }
        };
        Ok(Self { rig, state })
    }

    /// Fills the start of `volume` with `slices`, or adds to it.
    pub fn run(
        &self,
        frames: &Frames,
        volume: (&mut Array<f32>, Range<usize>),
        is_added: bool,
    ) -> Result<()> {
        match &self.state {
            OnDevice::Cpu(poses) => cpu::backproject((&self.rig, poses), frames, volume, is_added),
            OnDevice::Gpu((gather, poses)) => {
                let views = Views { held: 0..self.rig.poses.len(), subset: Subset::ALL };
                gather.run((&self.rig, poses), (frames, &views), volume, is_added)
            }
        }
    }
}
