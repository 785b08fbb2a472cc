//! Each voxel sums its bins.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use kalpha_gpu::Buffer;

use super::{BINS, ONE, Product, Slant, THREADS, unit_height};
use crate::Result;
use crate::device::{Footprint, Gpu, arguments, defines, index};
use crate::ops::cut;

/// The voxels of a group.
const WIDTH: usize = 32;
const HEIGHT: usize = 16;
/// Groups that start side by side.
const STRIP: usize = 8;
/// In bins, for the rounding of a place.
const SLACK: f64 = 1.0 / 128.0;
/// In bins. A narrower weight would magnify that rounding too much.
const LEAST_REACH: f64 = 0.45;
/// Filtered views are added in the matrix units, whose rounding takes 2e-8 of the sum for each. So a launch takes this
/// many, or one for each column of a wider detector, as the method's bound on its error allows.
const LEAST_CHAIN: usize = 512;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct View {
    /// How far the weight of a tile's first voxel drops in its first bin, if the fraction of its place were -1. Then
    /// the change of that with j, i and the bin.
    drops: [f32; 4],
    /// In 2^-40 of a bin, and its change with j and i. Rounded down, it is the first bin of the tile that begins at a voxel.
    place: [i64; 3],
    height: f32,
    unused: u32,
}

impl View {
    /// None if the shadow of a tile or of a group is too wide.
    fn new(slant: &Slant, unit: f32) -> Option<Self> {
        let [column, j, i] =
            [slant.distance, slant.along[0], slant.along[1]].map(|term| -term as f64 / slant.step as f64);
        let reach = ONE as f64 / slant.step.abs() as f64;
        let height = slant.height / unit;
        let fits = 3.0 * (j.abs() + i.abs()) + 2.0 * (reach + SLACK) <= 8.0
            && (WIDTH - 4) as f64 * j.abs() + (HEIGHT - 4) as f64 * i.abs() + SLACK <= (BINS - 8) as f64
            && reach >= LEAST_REACH;
        let to_place = 3.0 * (j.min(0.0) + i.min(0.0)) - reach - SLACK + 1.0;
        (fits && column.abs() < 4e6).then(|| Self {
            drops: [to_place + 1.0, -j, -i, 1.0].map(|bins| (bins * f64::from(height) / reach) as f32),
            place: [column + to_place, j, i].map(|term| (term * 2f64.powi(40)).round() as i64),
            height,
            unused: 0,
        })
    }
}

pub(super) fn source(batch: usize, is_filtered: bool) -> String {
    let names = defines!(WIDTH = WIDTH, HEIGHT = HEIGHT, STRIP = STRIP, FILTERED = u8::from(is_filtered));
    super::source(batch, &names, include_str!("backward.cu"))
}

pub(in crate::ops) struct Backward {
    product: Product,
    table: Buffer,
    unit: f32,
    /// The views of a launch.
    chain: usize,
    batch: usize,
    /// Views, the bins of each, and the rows and columns of a slice.
    sizes: [usize; 4],
}

impl Backward {
    pub fn footprint(views: usize) -> Footprint {
        Footprint::on_device(&[views, size_of::<View>()])
            + Footprint::on_host(&[views, size_of::<View>() + size_of::<Slant>()])
    }

    /// None if the device or the views do not suit. A view has `length` bins, and zeros around them. One that is filtered
    /// from some columns is a periodic row, as `row_filter` leaves it.
    pub fn new(
        gpu: &Gpu,
        slants: &[Slant],
        (length, filtered_columns): (usize, Option<usize>),
        [height, width]: [usize; 2],
        batch: usize,
    ) -> Result<Option<Self>> {
        let unit = unit_height(slants);
        let views: Option<Vec<_>> = slants.iter().map(|slant| View::new(slant, unit)).collect();
        let Some(views) = views.filter(|_| gpu.has_matrix_units()) else { return Ok(None) };
        Ok(Some(Self {
            product: Product::new(gpu, batch, "backward", &source(batch, filtered_columns.is_some()))?,
            table: gpu.table(&views)?,
            unit,
            chain: filtered_columns.map_or(views.len(), |columns| columns.max(LEAST_CHAIN)),
            batch,
            sizes: [views.len(), length, height, width],
        }))
    }

    /// Makes `slices` of `volume` from `cells`, which get spoilt.
    pub fn run(&self, gpu: &Gpu, cells: &Buffer, volume: &Buffer, slices: Range<usize>) -> Result<()> {
        let [views, length, height, width] = self.sizes;
        self.product.halve(gpu, cells, [views, length])?;
        let groups = width.div_ceil(WIDTH).next_multiple_of(STRIP) * height.div_ceil(HEIGHT);
        cut(0..views, self.chain).try_for_each(|part| {
            let [first_view, views, length, height, width, first, count] =
                [part.start, part.len(), length, height, width, slices.start, slices.len()].map(index);
            let all = arguments![
                cells,
                &self.product.largest,
                volume,
                &self.table,
                self.unit,
                4 * self.batch as u32,
                first_view?,
                views?,
                length?,
                height?,
                width?,
                first?,
                count?
            ];
            gpu.launch(&self.product.kernel, groups, THREADS, &all)
        })
    }
}
