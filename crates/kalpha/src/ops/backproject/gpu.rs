use std::ops::Range;

use kalpha_gpu::{Buffer, Kernel};

use crate::Result;
use crate::device::{Gpu, arguments, defines, index};
use crate::error::error;
use crate::ops::Dimensions;
use crate::ops::matrix::{Backward, ONE, Slant};

const TILE: usize = 32;
/// A thread sums 2 x 2 voxels.
const THREADS: usize = TILE * TILE / 4;
/// Slices in a thread's registers.
const MOST_SLICES: usize = 16;

pub(super) enum Backprojector {
    Portable { kernel: Kernel, slopes: Buffer, center: f32 },
    Matrix(Box<Backward>),
}

impl Backprojector {
    pub fn new(gpu: &Gpu, dimensions: Dimensions, angles: &[f64], center: f64) -> Result<Self> {
        let Dimensions { batch, columns, padded, size, .. } = dimensions;
        let slant = |angle: &f64| {
            let along = [angle.cos(), -angle.sin()].map(|slope| (slope * ONE as f64).round() as i64);
            let distance =
                (center * ONE as f64).round() as i64 - (along[0] + along[1]) * (size as i64 - 1) / 2;
            Slant { distance, along, step: -ONE, height: 1.0 }
        };
        // On such a card, `row_filter` has no other layout.
        if gpu.has_matrix_units() {
            let slants: Vec<_> = angles.iter().map(slant).collect();
            return Backward::new(gpu, &slants, (padded, Some(columns)), [size; 2], batch)?
                .map(|backward| Self::Matrix(Box::new(backward)))
                .ok_or_else(|| {
                    error!(Device, "the matrix units cannot take these views. Set KALPHA_MATRIX_UNITS=off")
                });
        }
        let names = defines!(TILE = TILE, THREADS = THREADS, BATCH = batch, SLICES = batch.min(MOST_SLICES));
        let kernel = gpu.build(&(names + include_str!("kernel.cl")))?.kernel("backproject")?;
        Ok(Self::Portable { kernel, slopes: gpu.table(&super::slopes(angles))?, center: center as f32 })
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        dimensions: Dimensions,
        filtered: &Buffer,
        volume: &Buffer,
        slices: Range<usize>,
    ) -> Result<()> {
        let (kernel, slopes, center) = match self {
            Self::Portable { kernel, slopes, center } => (kernel, slopes, *center),
            Self::Matrix(backward) => return backward.run(gpu, filtered, volume, slices),
        };
        let Dimensions { views, padded, size, .. } = dimensions;
        let groups = size.div_ceil(TILE).pow(2) * slices.len().div_ceil(MOST_SLICES);
        let [views, padded, size, first, end] = [views, padded, size, slices.start, slices.end].map(index);
        let all = arguments![filtered, volume, slopes, center, views?, padded?, size?, first?, end?];
        gpu.launch(kernel, groups, THREADS, &all)
    }
}
