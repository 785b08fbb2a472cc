//! Replaces each value p by a₁ p + a₂ p² + ...

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Device, Result};

const THREADS: usize = 256;
/// The values of a work-group or a task.
const RUN: usize = 2048;

/// Its coefficients, from a₁ on.
pub(crate) struct Polynomial(Array<f32>);

impl Polynomial {
    pub fn new(device: &Device, coefficients: &[f64]) -> Result<Self> {
        let rounded: Vec<_> = coefficients.iter().map(|&term| term as f32).collect();
        Array::from_slice(device, &[rounded.len()], &rounded).map(Self)
    }

    pub fn run(&self, values: &mut Array<f32>) -> Result<()> {
        match self.0.device().backend() {
            Backend::Cpu(cpu) => {
                let terms = self.0.host()?;
                let runs = values.host_mut()?.par_chunks_mut(RUN);
                cpu.pool.install(|| runs.for_each(|run| dispatch!(cpu.level, _ => evaluate(terms, run))));
                Ok(())
            }
            Backend::Gpu(gpu) => {
                let kernel = gpu.kernel("polynomial", "", || {
                    defines!(THREADS = THREADS, RUN = RUN) + include_str!("kernel.cl")
                })?;
                let all = arguments![
                    values.buffer()?,
                    values.count() as u64,
                    self.0.buffer()?,
                    index(self.0.count())?
                ];
                gpu.launch(&kernel, values.count().div_ceil(RUN), THREADS, &all)
            }
        }
    }
}

#[inline(always)]
fn evaluate(terms: &[f32], values: &mut [f32]) {
    let mut sums = [0.0; RUN];
    for term in terms.iter().rev() {
        sums.iter_mut().zip(&*values).for_each(|(sum, value)| *sum = (*sum + term) * value);
    }
    values.copy_from_slice(&sums[..values.len()]);
}
