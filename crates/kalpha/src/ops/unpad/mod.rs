//! The transpose of the weighting and the padding that come before a row's filter.
//!
//! Each pixel takes its value from the padded line. With edge padding, the first and the last also take the padding that repeats them.
//! Each is multiplied by its weights, and the views that were made from one frame are summed.

use std::ops::Range;

use rayon::prelude::*;

use super::row_filter::{Padding, Settings};
use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Device, Result};

const THREADS: usize = 256;

/// The padded lines of a batch of rows.
pub(crate) struct Lines<'a> {
    pub values: &'a Array<f32>,
    /// The place of the first row's first value in the first view.
    pub start: usize,
    /// The distances from one view, one row and one column to the next.
    pub strides: [usize; 3],
}

pub(crate) struct Unpad {
    columns: usize,
    padded: usize,
    padding: Padding,
    /// The views of the first frame, then those of the second, and so on.
    views: Array<u32>,
    /// Where the views of each frame start in that list, and at last its length.
    starts: Array<u32>,
    /// `[view, column]`.
    ray_weights: Option<Array<f32>>,
}

impl Unpad {
    /// The transpose for a filter's `settings`. Each view was made from one of `frame_count` frames, as `frames` says.
    pub fn new(device: &Device, settings: &Settings, frames: &[u32], frame_count: usize) -> Result<Self> {
        let mut views: Vec<_> = (0..frames.len() as u32).collect();
        views.sort_by_key(|&view| frames[view as usize]);
        let start_of = |frame: u32| views.partition_point(|&view| frames[view as usize] < frame) as u32;
        let starts: Vec<_> = (0..=frame_count as u32).map(start_of).collect();
        let weights = &settings.ray_weights;
        Ok(Self {
            columns: settings.dimensions.columns,
            padded: settings.dimensions.padded,
            padding: settings.padding,
            views: Array::from_slice(device, &[views.len()], &views)?,
            starts: Array::from_slice(device, &[starts.len()], &starts)?,
            ray_weights: (!weights.is_empty())
                .then(|| Array::from_slice(device, &[weights.len()], weights))
                .transpose()?,
        })
    }

    /// Fills some `rows` of `projections`. Any `pixel_weights` are `[view, row, column]`, and start with the first of those rows.
    pub fn run(
        &self,
        lines: &Lines,
        pixel_weights: Option<&Array<f32>>,
        rows: Range<usize>,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        let Backend::Gpu(gpu) = lines.values.device().backend() else {
            return self.run_on_cpu(lines, pixel_weights, rows, projections);
        };
        let kernel = gpu.kernel("unpad", "", || defines!(THREADS = THREADS) + include_str!("kernel.cl"))?;
        let all = arguments![
            projections.buffer()?,
            lines.values.buffer()?,
            self.views.buffer()?,
            self.starts.buffer()?,
            self.ray_weights.as_ref().unwrap_or(lines.values).buffer()?,
            pixel_weights.unwrap_or(lines.values).buffer()?,
            lines.start as u64,
            lines.strides[0] as u64,
            index(lines.strides[1])?,
            index(lines.strides[2])?,
            index(projections.shape()[1])?,
            index(rows.start)?,
            index(rows.len())?,
            index(self.columns)?,
            index(self.padded)?,
            u32::from(self.padding == Padding::Edge),
            u32::from(self.ray_weights.is_some()),
            index(pixel_weights.map_or(0, |weights| weights.shape()[1]))?
        ];
        gpu.launch(&kernel, projections.shape()[0] * rows.len(), THREADS, &all)
    }

    fn run_on_cpu(
        &self,
        lines: &Lines,
        pixel_weights: Option<&Array<f32>>,
        rows: Range<usize>,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        let Self { columns, padded, .. } = *self;
        let [view_stride, row_stride, column_stride] = lines.strides;
        let values = lines.values.host()?;
        let views = self.views.host()?;
        let ray_weights = self.ray_weights.as_ref().map(Array::host).transpose()?;
        let weighted_rows = pixel_weights.map_or(0, |weights| weights.shape()[1]);
        let pixel_weights = pixel_weights.map(Array::host).transpose()?;
        let of_pixel = |view: usize, row: usize, column: usize| {
            let at = |place: usize| {
                values[lines.start + view * view_stride + row * row_stride + place * column_stride]
            };
            let mut value = at(column);
            if self.padding == Padding::Edge && column + 1 == columns {
                value += (columns..(columns + padded) / 2).map(at).sum::<f32>();
            }
            if self.padding == Padding::Edge && column == 0 {
                value += ((columns + padded) / 2..padded).map(at).sum::<f32>();
            }
            value
                * ray_weights.map_or(1.0, |weights| weights[view * columns + column])
                * pixel_weights
                    .map_or(1.0, |weights| weights[(view * weighted_rows + row) * columns + column])
        };
        let fill_frame = |(frame, ends): (&mut [f32], &[u32])| {
            let own_views = &views[ends[0] as usize..ends[1] as usize];
            for (row, line) in frame[rows.start * columns..rows.end * columns].chunks_mut(columns).enumerate()
            {
                for (column, pixel) in line.iter_mut().enumerate() {
                    *pixel = own_views.iter().map(|&view| of_pixel(view as usize, row, column)).sum();
                }
            }
        };
        let frame_length = projections.shape()[1] * columns;
        let frames =
            projections.host_mut()?.par_chunks_mut(frame_length).zip(self.starts.host()?.par_windows(2));
        lines.values.device().cpu().pool.install(|| frames.for_each(fill_frame));
        Ok(())
    }
}
