use kalpha_gpu::{Buffer, Kernel};

use super::{PHASE_PADDING, Part, Sizes, Target, Window};
use crate::device::{Footprint, Gpu, arguments, defines, index};
use crate::fft_lines::gpu::{Course, LineFft, Transform};
use crate::ops::volumetric::band::Frames;
use crate::ops::{RUN, cut};
use crate::{Array, Result};

const THREADS: usize = 128;
/// The pairs of columns that neighbouring threads transform, so that they read and write whole memory sectors.
const PAIRS_ABREAST: usize = 8;
/// The windows are transformed in parts of all views, whose scratch is this many times smaller than the spectra.
const SCRATCH_SHARE: usize = 32;

pub(super) struct Kernels {
    columns: LineFft,
    rows: LineFft,
    sum_images: Kernel,
    /// Some views' windows, after their columns have been transformed.
    half_way: Buffer,
    windows: Buffer,
    corners: Buffer,
}

fn views_at_once(sizes: Sizes) -> usize {
    (sizes.views * sizes.planes).div_ceil(sizes.tiling.planes() * SCRATCH_SHARE)
}

fn half_way_bytes(sizes: Sizes) -> usize {
    views_at_once(sizes) * sizes.tiles * sizes.tiling.window_rows * sizes.tiling.window_columns * 4
}

fn windows_bytes(sizes: Sizes) -> usize {
    sizes.views * sizes.tiles * size_of::<Window>()
}

pub(super) fn footprint(sizes: Sizes) -> Footprint {
    Footprint::on_device(&[half_way_bytes(sizes)]) + Footprint::on_device(&[windows_bytes(sizes)])
}

impl Kernels {
    pub fn new(gpu: &Gpu, sizes: Sizes) -> Result<Self> {
        let tiling = sizes.tiling;
        let names = defines!(
            TILES = sizes.tiles,
            RUN = RUN,
            WINDOW_ROWS = tiling.window_rows,
            WINDOW_COLUMNS = tiling.window_columns
        ) + include_str!("window.cl");
        let transform = |length, abreast, template: &str| {
            let transform = Transform { abreast, ..Transform::single(length, Course::Forward) };
            LineFft::new(gpu, transform, &format!("{names}{template}"))
        };
        let sum = defines!(TILES = sizes.tiles, THREADS = THREADS, LEVELS = PHASE_PADDING)
            + include_str!("slices.cl");
        Ok(Self {
            columns: transform(tiling.window_rows, PAIRS_ABREAST, include_str!("columns.cl"))?,
            rows: transform(tiling.window_columns, 1, include_str!("rows.cl"))?,
            sum_images: gpu.build(&sum)?.kernel("sum_images")?,
            half_way: gpu.zeroed(half_way_bytes(sizes))?,
            windows: gpu.zeroed(windows_bytes(sizes))?,
            corners: gpu.zeroed(sizes.tiles * size_of::<[u32; 3]>())?,
        })
    }

    pub fn make_spectra(
        &self,
        sizes: Sizes,
        frames: &Frames,
        part: &Part,
        response: &Array<f32>,
        spectra: &mut Array<f32>,
    ) -> Result<()> {
        let gpu = response.device().gpu()?;
        let corners: Vec<_> = part.corners.iter().flatten().map(|&at| at as u32).collect();
        gpu.stream.upload(bytemuck::cast_slice(&corners), &self.corners)?;
        gpu.stream.upload(bytemuck::cast_slice(part.windows), &self.windows)?;
        let [top_row, bottom_row] = frames.row_limits();
        let first_plane = index(part.planes.start)?;
        let planes = index(part.planes.len())?;
        for views in cut(0..sizes.views, views_at_once(sizes)) {
            let windows = views.len() * sizes.tiles;
            let of_columns = arguments![
                frames.values.buffer()?,
                &self.half_way,
                &self.windows,
                index(views.start * sizes.tiles)?,
                frames.first_column as i32,
                top_row,
                bottom_row,
                index(frames.values.shape()[1])?,
                index(frames.values.shape()[2])?,
                index(frames.rows.start)?,
                index(frames.rows.len())?,
                first_plane,
                planes
            ];
            self.columns.run(gpu, windows * sizes.tiling.window_columns / 2, &of_columns)?;
            let of_rows = arguments![
                &self.half_way,
                spectra.buffer()?,
                &self.windows,
                response.buffer()?,
                index(views.start)?,
                index(sizes.views)?,
                first_plane,
                planes
            ];
            self.rows.run(gpu, windows * part.planes.len(), &of_rows)?;
        }
        Ok(())
    }

    /// Must follow [`Self::make_spectra`] of the same part.
    pub fn sum_images(
        &self,
        sizes: Sizes,
        part: &Part,
        images: &Array<f32>,
        phases: &Array<f32>,
        target: &mut Target,
    ) -> Result<()> {
        let side = sizes.tiling.side;
        let depth = sizes.tiling.depth;
        let all = arguments![
            images.buffer()?,
            phases.buffer()?,
            target.values.buffer()?,
            &self.corners,
            index(side)?,
            index(depth)?,
            index(phases.shape()[2])?,
            index(part.planes.start)?,
            index(part.planes.len())?,
            index(target.values.shape()[2])?,
            index(target.values.shape()[1])?,
            index(target.slices.start)?,
            index(target.slices.end)?,
            u32::from(target.is_added)
        ];
        let groups = part.corners.len() * (side * side).div_ceil(2 * THREADS) * depth.div_ceil(PHASE_PADDING);
        images.device().gpu()?.launch(&self.sum_images, groups, THREADS, &all)
    }
}
