use super::Bins;
use crate::device::{Gpu, arguments, defines, index};
use crate::{Array, Real, Result};

const THREADS: usize = 256;
const MOST_GROUPS: usize = 1024;
const LOCAL_BINS: usize = 4096;
/// Few enough for counts of 32 bits, which every device can add atomically.
const VALUES_A_LAUNCH: usize = 1 << 31;

/// The scratch holds the counts, and then the edges.
pub(super) fn count<T: Real>(gpu: &Gpu, values: &Array<T>, bins: Bins, counts: &mut [u64]) -> Result<()> {
    let real = gpu.real(T::NEEDS_DOUBLE)?;
    let names = || defines!(VALUE = T::PART, real = real, THREADS = THREADS, LOCAL_BINS = LOCAL_BINS);
    let kernel = gpu.kernel("histogram", T::PART, || names() + include_str!("kernel.cl"))?;
    // A float reaches an edge exactly when it reaches the next float up.
    let round_up =
        |edge: f64| if f64::from(edge as f32) < edge { (edge as f32).next_up() } else { edge as f32 };
    let high = if T::NEEDS_DOUBLE { bins.high } else { -f64::from(round_up(-bins.high)) };
    let [high, per_unit] = [high, bins.per_unit()].map(|value| Gpu::real_argument(T::NEEDS_DOUBLE, value));

    let mut staged = gpu.host_scratch();
    staged.resize(2 * bins.count, 0.0);
    for first in (0..values.count()).step_by(VALUES_A_LAUNCH) {
        let (tallies, edges) = staged.split_at_mut(bins.count);
        tallies.fill(0.0);
        for bin in 0..bins.count {
            match T::NEEDS_DOUBLE {
                true => edges[bin] = bins.edge(bin),
                false => bytemuck::cast_slice_mut(edges)[bin] = round_up(bins.edge(bin)),
            }
        }
        let end = values.count().min(first + VALUES_A_LAUNCH);
        gpu.with_scratch(|scratch| {
            gpu.stream.upload(bytemuck::cast_slice(&staged), scratch)?;
            let all = arguments![
                values.buffer()?,
                scratch,
                first as u64,
                end as u64,
                index(bins.count)?,
                high,
                per_unit
            ];
            gpu.launch(&kernel, (end - first).div_ceil(16 * THREADS).min(MOST_GROUPS), THREADS, &all)?;
            Ok(gpu.stream.download(scratch, &mut bytemuck::cast_slice_mut(&mut staged)[..4 * bins.count])?)
        })?;
        let tallies: &[u32] = bytemuck::cast_slice(&staged);
        counts.iter_mut().zip(tallies).for_each(|(count, &tally)| *count += u64::from(tally));
    }
    Ok(())
}
