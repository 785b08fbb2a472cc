//! Continues rows beyond one edge of the detector, with the mirror image of the opposite views.
//!
//! In a row whose axis is at the column c, the added column u takes the column `2 c - u` of two other views, by linear
//! interpolation. What the weights of those views lack of 1 is taken from the row's own edge.

use rayon::prelude::*;

use crate::device::{Backend, Footprint, arguments, defines, index};
use crate::{Array, Device, Result};

const THREADS: usize = 256;

/// The two views that a ray's opposite lies between.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Opposite {
    pub views: [u32; 2],
    pub weights: [f32; 2],
}

/// The columns that are added to each row. One of the two counts is 0.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Margins {
    pub left: usize,
    pub right: usize,
}

impl Margins {
    pub fn count(self) -> usize {
        self.left + self.right
    }
}

/// The image of the axis in a slab.
#[derive(Clone, Copy)]
pub(crate) struct AxisLine {
    /// Its column in the slab's first row, among the measured columns.
    pub column: f32,
    /// The columns by which it moves from one row to the next.
    pub slope: f32,
}

pub(crate) struct Mirror {
    margins: Margins,
    /// The bits of an [`Opposite`] for each view and added column.
    opposites: Array<u32>,
}

impl Mirror {
    pub fn footprint(views: usize, margins: Margins) -> Footprint {
        let bytes = [views, margins.count(), size_of::<Opposite>()];
        Footprint::on_device(&bytes) + Footprint::on_host(&bytes)
    }

    /// `opposites` is `[view, added column]`.
    pub fn new(device: &Device, margins: Margins, opposites: &[Opposite]) -> Result<Self> {
        let bits: &[u32] = bytemuck::cast_slice(opposites);
        Ok(Self { margins, opposites: Array::from_slice(device, &[bits.len()], bits)? })
    }

    /// Fills the first `rows` of `target` from those of `source`. Both are `[view, row, column]`, and differ only in
    /// their columns.
    pub fn run(
        &self,
        source: &Array<f32>,
        rows: usize,
        axis: AxisLine,
        target: &mut Array<f32>,
    ) -> Result<()> {
        let Backend::Gpu(gpu) = source.device().backend() else {
            return self.run_on_cpu(source, rows, axis, target);
        };
        let [views, height, columns] = [0, 1, 2].map(|axis| source.shape()[axis]);
        let kernel = gpu.kernel("mirror", "", || defines!(THREADS = THREADS) + include_str!("kernel.cl"))?;
        let all = arguments![
            source.buffer()?,
            target.buffer()?,
            self.opposites.buffer()?,
            index(rows)?,
            index(height)?,
            index(columns)?,
            index(self.margins.left)?,
            index(self.margins.count())?,
            axis.column,
            axis.slope
        ];
        gpu.launch(&kernel, views * rows, THREADS, &all)
    }

    fn run_on_cpu(
        &self,
        source: &Array<f32>,
        rows: usize,
        axis: AxisLine,
        target: &mut Array<f32>,
    ) -> Result<()> {
        let [_, height, columns] = [0, 1, 2].map(|axis| source.shape()[axis]);
        let left = self.margins.left;
        let added = self.margins.count();
        let values = source.host()?;
        let line_of = |view: usize, row: usize| &values[(view * height + row) * columns..][..columns];
        let continue_line = |view: usize, row: usize, opposites: &[Opposite], line: &mut [f32]| {
            let own = line_of(view, row);
            line[left..][..columns].copy_from_slice(own);
            let edge = if left > 0 { own[0] } else { own[columns - 1] };
            let axis_column = axis.column + axis.slope * row as f32;
            for (number, opposite) in opposites.iter().enumerate() {
                let place = if left > 0 { number } else { columns + number };
                let mirrored =
                    (2.0 * axis_column + left as f32 - place as f32).clamp(0.0, (columns - 1) as f32);
                let before = mirrored as usize;
                let after = (before + 1).min(columns - 1);
                line[place] = edge;
                for (view, weight) in opposite.views.into_iter().zip(opposite.weights) {
                    let other = line_of(view as usize, row);
                    let value = other[before] + (other[after] - other[before]) * mirrored.fract();
                    line[place] += weight * (value - edge);
                }
            }
        };
        let opposites: &[Opposite] = bytemuck::cast_slice(self.opposites.host()?);
        let frames = target.host_mut()?.par_chunks_mut(height * (columns + added));
        source.device().cpu().pool.install(|| {
            frames.zip(opposites.par_chunks(added)).enumerate().for_each(|(view, (frame, opposites))| {
                for (row, line) in frame.chunks_mut(columns + added).take(rows).enumerate() {
                    continue_line(view, row, opposites, line);
                }
            });
        });
        Ok(())
    }
}
