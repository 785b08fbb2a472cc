use std::ops::Range;

use kalpha_gpu::{Buffer, Kernel};

use crate::Result;
use crate::device::{Gpu, arguments, defines, index};
use crate::ops::Dimensions;

const TILE: usize = 32;
/// A thread sums 2 x 2 voxels.
const THREADS: usize = TILE * TILE / 4;
/// Slices in a thread's registers.
const MOST_SLICES: usize = 16;

pub(super) struct Backprojector {
    kernel: Kernel,
    slopes: Buffer,
    center: f32,
}

impl Backprojector {
    pub fn new(gpu: &Gpu, dimensions: Dimensions, slopes: &[[f32; 2]], center: f64) -> Result<Self> {
        let batch = dimensions.batch;
        let names = defines!(TILE = TILE, THREADS = THREADS, BATCH = batch, SLICES = batch.min(MOST_SLICES));
        let kernel = gpu.build(&(names + include_str!("kernel.cl")))?.kernel("backproject")?;
        Ok(Self { kernel, slopes: gpu.table(slopes)?, center: center as f32 })
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        dimensions: Dimensions,
        filtered: &Buffer,
        volume: &Buffer,
        slices: Range<usize>,
    ) -> Result<()> {
        let Dimensions { views, padded, size, .. } = dimensions;
        let groups = size.div_ceil(TILE).pow(2) * slices.len().div_ceil(MOST_SLICES);
        let [views, padded, size, first, end] = [views, padded, size, slices.start, slices.end].map(index);
        let all =
            arguments![filtered, volume, &self.slopes, self.center, views?, padded?, size?, first?, end?];
        gpu.launch(&self.kernel, groups, THREADS, &all)
    }
}
