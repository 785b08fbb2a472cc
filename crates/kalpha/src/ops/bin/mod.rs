//! The means of square blocks of pixels.

use rayon::prelude::*;

use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 256;

/// Fills the first `rows` of `target` from the first rows and columns of `source`. Both are `[view, row, column]`.
pub(crate) fn bin(source: &Array<f32>, side: usize, rows: usize, target: &mut Array<f32>) -> Result<()> {
    let [[_, tall, wide], [views, height, columns]] =
        [source, target].map(|array| [0, 1, 2].map(|axis| array.shape()[axis]));
    match source.device().backend() {
        Backend::Cpu(cpu) => {
            let frames = source
                .host()?
                .par_chunks(tall * wide)
                .zip(target.host_mut()?.par_chunks_mut(height * columns));
            let of_frame = |sums: &mut Vec<f32>, (frame, out): (&[f32], &mut [f32])| {
                for (lines, out) in frame.chunks(side * wide).zip(out.chunks_mut(columns)).take(rows) {
                    sums.fill(0.0);
                    lines
                        .chunks(wide)
                        .for_each(|line| sums.iter_mut().zip(line).for_each(|(sum, value)| *sum += value));
                    out.iter_mut()
                        .zip(sums.chunks(side))
                        .for_each(|(out, sums)| *out = sums.iter().sum::<f32>() / (side * side) as f32);
                }
            };
            cpu.pool.install(|| frames.for_each_init(|| vec![0.0; wide], of_frame));
            Ok(())
        }
        Backend::Gpu(gpu) => {
            let kernel = gpu.kernel("bin", "", || defines!(THREADS = THREADS) + include_str!("kernel.cl"))?;
            let [tall, wide, height, columns, count, side] =
                [tall, wide, height, columns, rows, side].map(index);
            let all = arguments![
                source.buffer()?,
                target.buffer()?,
                tall?,
                wide?,
                height?,
                columns?,
                count?,
                side?
            ];
            gpu.launch(&kernel, views * rows, THREADS, &all)
        }
    }
}
