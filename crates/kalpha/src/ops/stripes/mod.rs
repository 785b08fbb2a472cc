//! The two passes over a sinogram with which its stripes are removed. What lies between them is in `rings::filter`.
//!
//! *Measuring* averages each column over [`GROUPS`] runs of angles, may sort those means, and averages them again into
//! [`BANDS`]. Before any sorting, it averages the same means into [`SECTORS`], each of which is thus a range of angles. It
//! also gives the column's *roughness*: its mean change from one view to the next.
//!
//! *Subtracting* takes from each pixel a value that is interpolated in a table of its column: at the pixel's angle, or,
//! for sorted bands, at its value. A dead column is then interpolated between two others.

mod cpu;

use bytemuck::{Pod, Zeroable};

use super::Circle;
use crate::device::{Backend, Footprint, arguments, defines, index};
use crate::{Array, Device, Result};

const GROUPS: usize = 256;
pub(crate) const BANDS: usize = 32;
/// The ranges of angles in which a stripe must show.
pub(crate) const SECTORS: usize = 16;
/// The columns of a work-group that measures, and its threads for each.
const TILE: usize = 16;
const THREADS: usize = TILE * TILE;

pub(crate) type Bands = [f32; BANDS];

/// What was measured of one column.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Profile {
    pub bands: Bands,
    pub sectors: [f32; SECTORS],
    pub roughness: f32,
}

/// What is done to one column.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Remedy {
    pub table: Bands,
    /// For sorted bands, a pixel's place in the table is `(value - origin) * scale`.
    pub origin: f32,
    pub scale: f32,
    /// The columns that it is made from. For a sound one, both are itself.
    pub sources: [f32; 2],
}

const PROFILE: usize = size_of::<Profile>() / 4;
const REMEDY: usize = size_of::<Remedy>() / 4;

pub(crate) struct Stripes {
    is_sorted: bool,
    order: Array<u32>,
    ranks: Array<u32>,
    /// `[row, column]` of each.
    profiles: Array<f32>,
    remedies: Array<f32>,
}

impl Stripes {
    pub fn footprint([rows, columns]: [usize; 2]) -> Footprint {
        let tables = [rows, columns, 4 * (PROFILE + REMEDY)];
        Footprint::on_device(&tables) + Footprint::on_host(&tables).times(3)
    }

    pub fn new(
        device: &Device,
        angles: &[f64],
        [rows, columns]: [usize; 2],
        is_sorted: bool,
    ) -> Result<Self> {
        let Circle { order, ranks } = Circle::new(angles);
        let table = |values: &[u32]| Array::from_slice(device, &[values.len()], values);
        let profiles = Array::zeros(device, &[rows, columns, PROFILE])?;
        let remedies = Array::zeros(device, &[rows, columns, REMEDY])?;
        Ok(Self { is_sorted, order: table(&order)?, ranks: table(&ranks)?, profiles, remedies })
    }

    /// Measures the first `rows` of `sinograms`, which is `[view, row, column]`.
    pub fn measure(&mut self, sinograms: &Array<f32>, rows: usize) -> Result<Vec<Profile>> {
        let columns = sinograms.shape()[2];
        let device = sinograms.device();
        match device.backend() {
            Backend::Cpu(threads) => {
                let profiles = &mut bytemuck::cast_slice_mut(self.profiles.host_mut()?)[..rows * columns];
                cpu::measure(threads, sinograms, self.order.host()?, self.is_sorted, profiles)?;
            }
            Backend::Gpu(_) => self.launch(
                "measure",
                sinograms,
                (&self.order, &self.profiles),
                rows,
                rows * columns.div_ceil(TILE),
            )?,
        }
        Ok(bytemuck::cast_slice(&self.profiles.to_vec()?)[..rows * columns].to_vec())
    }

    /// `remedies` are those of the first rows.
    pub fn subtract(&mut self, sinograms: &mut Array<f32>, remedies: &[Remedy]) -> Result<()> {
        let device = sinograms.device().clone();
        let rows = remedies.len() / sinograms.shape()[2];
        match device.backend() {
            Backend::Cpu(threads) => {
                cpu::subtract(threads, sinograms, self.ranks.host()?, self.is_sorted, remedies)
            }
            Backend::Gpu(gpu) => {
                gpu.stream.upload(bytemuck::cast_slice(remedies), self.remedies.buffer()?)?;
                self.launch(
                    "subtract",
                    sinograms,
                    (&self.ranks, &self.remedies),
                    rows,
                    rows * self.order.count(),
                )
            }
        }
    }

    fn launch(
        &self,
        name: &'static str,
        sinograms: &Array<f32>,
        (views, table): (&Array<u32>, &Array<f32>),
        rows: usize,
        groups: usize,
    ) -> Result<()> {
        let gpu = sinograms.device().gpu()?;
        let kernel = gpu.kernel(name, "", || {
            defines!(GROUPS = GROUPS, BANDS = BANDS, SECTORS = SECTORS, TILE = TILE, THREADS = THREADS)
                + include_str!("kernel.cl")
        })?;
        let [count, height, columns] = [0, 1, 2].map(|axis| index(sinograms.shape()[axis]));
        let all = arguments![
            sinograms.buffer()?,
            views.buffer()?,
            table.buffer()?,
            count?,
            height?,
            index(rows)?,
            columns?,
            u32::from(self.is_sorted)
        ];
        gpu.launch(&kernel, groups, THREADS, &all)
    }
}
