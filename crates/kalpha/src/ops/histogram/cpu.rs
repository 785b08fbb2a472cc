use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{Bins, MOST_BINS};
use crate::Real;
use crate::device::Cpu;

const VALUES_A_TASK: usize = 1 << 20;

pub(super) fn count<T: Real>(cpu: &Cpu, values: &[T], bins: Bins, counts: &mut [u64]) {
    let counts = Mutex::new(counts);
    let per_unit = bins.per_unit();
    let count_part = |values: &[T]| {
        let mut own = [0u32; MOST_BINS];
        for value in
            values.iter().map(|value| value.widen()).filter(|value| (bins.low..=bins.high).contains(value))
        {
            let mut bin = (((value - bins.low) * per_unit) as usize).min(bins.count - 1);
            while bin > 0 && value < bins.edge(bin) {
                bin -= 1;
            }
            while bin + 1 < bins.count && value >= bins.edge(bin + 1) {
                bin += 1;
            }
            own[bin] += 1;
        }
        let mut counts = counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.iter_mut().zip(&own).for_each(|(count, &own)| *count += u64::from(own));
    };
    // Called through a pointer, so that its large frame is not inlined into the pool's recursion.
    let count_part: &(dyn Fn(&[T]) + Sync) = std::hint::black_box(&count_part);
    cpu.pool.install(|| values.par_chunks(VALUES_A_TASK).for_each(count_part));
}
