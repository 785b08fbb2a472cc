//! The transpose of filtered backprojection's sum: each voxel adds its value, over the square of its depth, to the pixels between
//! which it is seen, with the weights of linear interpolation.
//!
//! The CPU takes the voxels of one view in turn. On a GPU each pixel gathers the voxels near its ray, so results repeat to the bit.

mod cpu;

use std::ops::Range;

use super::rig::{Packed, half};
use super::{POSE, Rig};
use crate::device::{Backend, Footprint, arguments, defines, index};
use crate::{Array, Device, Result};

const THREADS: usize = 128;

/// Which pixels of the padded rows a backprojection reads.
#[derive(Clone)]
pub(crate) struct Reading {
    /// The columns, of which there are no more than in a padded row. Those below 0 are at that row's end.
    pub columns: Range<isize>,
    /// A voxel that is seen before the first of these columns, or beyond the second, gets nothing.
    pub limits: [f32; 2],
    pub rows: RowsRead,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RowsRead {
    /// Each slice reads the row of its own number.
    Own,
    /// Voxels interpolate between rows, and find zeros beyond the detector.
    WithZeros,
    /// Voxels interpolate between rows, and the first and the last row go on beyond the detector.
    WithEdges,
}

pub(crate) struct Splat {
    rig: Rig,
    reading: Reading,
    poses: Array<f32>,
}

impl Splat {
    pub fn footprint(views: usize) -> Footprint {
        Footprint::on_device(&[views, size_of::<Packed>()])
    }

    pub fn new(device: &Device, rig: Rig, reading: Reading) -> Result<Self> {
        let packed = rig.packed();
        let values: &[f32] = bytemuck::cast_slice(&packed);
        Ok(Self { poses: Array::from_slice(device, &[values.len()], values)?, rig, reading })
    }

    /// Fills the padded `lines`, which are `[view, row, column]`.
    pub fn run(&self, volume: &Array<f32>, lines: &mut Array<f32>) -> Result<()> {
        lines.zero()?;
        let Backend::Gpu(gpu) = volume.device().backend() else {
            return cpu::splat(
                &self.rig,
                bytemuck::cast_slice(self.poses.host()?),
                &self.reading,
                volume,
                lines,
            );
        };
        let Reading { columns, limits, rows: rows_read } = &self.reading;
        let [rows, detector_columns] = self.rig.detector;
        let [depth, height, width] = self.rig.shape;
        let reached_rows = match rows_read {
            RowsRead::WithEdges => self.rig.rows(0..self.rig.poses.len(), &self.rig.all_slices()),
            _ => 0..0,
        };
        let has_own_rows = *rows_read == RowsRead::Own;
        let source = || {
            defines!(THREADS = THREADS, OWN_ROWS = u8::from(has_own_rows)) + POSE + include_str!("kernel.cl")
        };
        let kernel = gpu.kernel("splat", if has_own_rows { "own rows" } else { "" }, source)?;
        let all = arguments![
            lines.buffer()?,
            volume.buffer()?,
            self.poses.buffer()?,
            index(depth)?,
            index(height)?,
            index(width)?,
            index(rows)?,
            index(lines.shape()[2])?,
            columns.start as i32,
            index(columns.len())?,
            reached_rows.start.min(0) as i32,
            reached_rows.end.max(rows as isize) as i32,
            half(detector_columns) as f32,
            limits[0],
            limits[1]
        ];
        gpu.launch(&kernel, self.rig.poses.len() * rows * columns.len().div_ceil(THREADS), THREADS, &all)
    }
}
