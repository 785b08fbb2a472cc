//! The squared magnitude of complex values.

use num_complex::Complex;
use rayon::prelude::*;

use crate::device::{Backend, arguments, defines};
use crate::{Array, Float, Result};

const THREADS: usize = 256;

/// Writes the power spectrum, the squared magnitude of each value, into an array of the same shape.
pub fn power<T: Float>(spectrum: &Array<Complex<T>>, power: &mut Array<T>) -> Result<()> {
    power.check("power", spectrum.device(), spectrum.shape())?;
    match spectrum.device().backend() {
        Backend::Cpu(cpu) => {
            let pairs = power.host_mut()?.par_iter_mut().zip(spectrum.host()?).with_min_len(1 << 14);
            cpu.pool.install(|| pairs.for_each(|(power, value)| *power = value.norm_sqr()));
        }
        Backend::Gpu(gpu) => {
            let real = gpu.real(T::NEEDS_DOUBLE)?;
            let code = || {
                defines!(real = real, cplx = format!("{real}2"), THREADS = THREADS)
                    + include_str!("kernel.cl")
            };
            let all = arguments![spectrum.buffer()?, power.buffer()?, power.count() as u64];
            gpu.launch(&*gpu.kernel("power", real, code)?, power.count().div_ceil(THREADS), THREADS, &all)?;
        }
    }
    Ok(())
}
