//! Adds one array to another.

use rayon::prelude::*;

use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 256;

/// Adds each value of `part` to its place in `total`.
pub(crate) fn accumulate(part: &Array<f32>, total: &mut Array<f32>) -> Result<()> {
    match part.device().backend() {
        Backend::Cpu(cpu) => {
            let pairs = total.host_mut()?.par_iter_mut().zip(part.host()?).with_min_len(1 << 14);
            cpu.pool.install(|| pairs.for_each(|(total, part)| *total += part));
            Ok(())
        }
        Backend::Gpu(gpu) => {
            let kernel =
                gpu.kernel("accumulate", "", || defines!(THREADS = THREADS) + include_str!("kernel.cl"))?;
            let all = arguments![total.buffer()?, part.buffer()?, index(part.count())?];
            gpu.launch(&kernel, part.count().div_ceil(THREADS), THREADS, &all)
        }
    }
}
