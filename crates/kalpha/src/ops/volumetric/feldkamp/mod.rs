//! Backprojects filtered views: each voxel sums their bilinear interpolation, over the square of its depth.
//!
//! It holds a *band* of rows of all views, and counts the others as zero. So the bands of a detector add up to the whole.

mod cpu;

use std::ops::Range;

use kalpha_gpu::Buffer;

use super::gather::{Frames, Gather, Weights};
use super::rig::Packed;
use super::{Rig, Views};
use crate::device::{Backend, Footprint};
use crate::ops::{OnDevice, Subset};
use crate::{Array, Device, Layout, Result};

pub(crate) struct Feldkamp {
    rig: Rig,
    /// `[view, row, column]`, but on the CPU `[view, column, row]` with a border.
    band: Array<f32>,
    /// Those of the padded rows that the volume's shadow covers.
    columns: Range<isize>,
    state: OnDevice<Vec<Packed>, (Gather, Buffer)>,
}

fn columns(rig: &Rig, padded: usize) -> Range<isize> {
    let [least, most] = rig.shadow(0..rig.poses.len(), &rig.corners(&rig.all_slices(), 0.0));
    let end = ((padded + rig.detector[1]) / 2) as isize;
    let start = (least.x as isize - 2).clamp(end - padded as isize, end - 1);
    start..(most.x as isize + 3).clamp(start + 1, end)
}

impl Feldkamp {
    pub fn footprint(device: &Device, rig: &Rig, [rows, padded]: [usize; 2]) -> Footprint {
        let shape = [rig.poses.len(), rows, columns(rig, padded).len()];
        let of_band = |[views, height, width]: [usize; 3]| {
            Footprint::on_device(&[views, height * width * 4 + size_of::<Packed>()])
        };
        match device.backend() {
            Backend::Cpu(cpu) => of_band(cpu::band_shape(shape)) + cpu::footprint(cpu.threads()),
            Backend::Gpu(_) => of_band(shape),
        }
    }

    /// For bands of up to `rows`, which are `padded` long.
    pub fn new(device: &Device, rig: Rig, [rows, padded]: [usize; 2]) -> Result<Self> {
        let (views, columns) = (rig.poses.len(), columns(&rig, padded));
        let (shape, state) = match device.backend() {
            Backend::Cpu(_) => (cpu::band_shape([views, rows, columns.len()]), OnDevice::Cpu(rig.packed())),
            Backend::Gpu(gpu) => (
                [views, rows, columns.len()],
                OnDevice::Gpu((Gather::new(gpu, &rig, Weights::Feldkamp)?, gpu.table(&rig.packed())?)),
            ),
        };
        Ok(Self { band: Array::zeros(device, &shape)?, rig, columns, state })
    }

    pub fn rig(&self) -> &Rig {
        &self.rig
    }

    /// Takes these rows of the band from the first of `cells`, which is `[view, padded column, row]`.
    pub fn put(&mut self, cells: &Array<f32>, rows: Range<usize>) -> Result<()> {
        if let OnDevice::Cpu(_) = self.state {
            return cpu::put(cells, self.columns.clone(), &mut self.band, rows);
        }
        let band = self.band.layout().permute(&[0, 2, 1])?;
        let (Range { start, end }, padded) = (self.columns.clone(), cells.shape()[1] as isize);
        // The padding to the left is at the end.
        for part in [start..end.min(0), start.max(0)..end].into_iter().filter(|part| !part.is_empty()) {
            let of = |all: Layout, first: isize, rows| {
                all.slice(1, first as usize..first as usize + part.len())?.slice(2, rows)
            };
            let from = of(cells.layout(), part.start.rem_euclid(padded), 0..rows.len())?;
            self.band.copy_part(&of(band.clone(), part.start - start, rows.clone())?, cells, &from)?;
        }
        Ok(())
    }

    /// Fills the start of `volume` with `slices`, or adds to it. The band starts with the detector's `rows`. Beyond those that
    /// are `repeated`, their first and last stand in.
    pub fn run(
        &self,
        (rows, repeated): (Range<usize>, Option<Range<usize>>),
        (volume, slices): (&mut Array<f32>, Range<usize>),
        is_added: bool,
    ) -> Result<()> {
        let frames = Frames { values: &self.band, first_column: self.columns.start, rows, repeated };
        match &self.state {
            OnDevice::Cpu(poses) => cpu::backproject((&self.rig, poses), &frames, (volume, slices), is_added),
            OnDevice::Gpu((gather, poses)) => {
                let views = Views { held: 0..self.rig.poses.len(), subset: Subset::ALL };
                gather.run((&self.rig, poses), (frames, &views), (volume, slices), is_added)
            }
        }
    }
}
