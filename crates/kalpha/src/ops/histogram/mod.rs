//! Counts of values in even bins.
//!
//! A value's bin is guessed by a product, and then settled against the bins' edges in f64. So every device
//! gives the same counts, even for values on an edge.

mod cpu;
mod gpu;

use std::ops::RangeInclusive;

use crate::device::Backend;
use crate::error::{Result, error};
use crate::{Array, Real};

const MOST_BINS: usize = 1 << 16;

#[derive(Clone, Copy)]
struct Bins {
    low: f64,
    high: f64,
    count: usize,
}

impl Bins {
    /// The least value of a bin.
    fn edge(self, bin: usize) -> f64 {
        self.low + bin as f64 * ((self.high - self.low) / self.count as f64)
    }

    fn per_unit(self) -> f64 {
        self.count as f64 / (self.high - self.low)
    }
}

impl<T: Real> Array<T> {
    /// Fills `counts` with the numbers of values in as many even bins over `range`, at most 65,536. As in
    /// NumPy, a bin holds its lower edge, and the last its upper one too.
    ///
    /// Returns the number of values that are in no bin, because they are outside the range or NaN.
    pub fn histogram(&self, range: RangeInclusive<f64>, counts: &mut [u64]) -> Result<u64> {
        let bins = Bins { low: *range.start(), high: *range.end(), count: counts.len() };
        if !(1..=MOST_BINS).contains(&bins.count) {
            return Err(error!(Argument, "a histogram has 1 to {MOST_BINS} bins, not {}", bins.count));
        }
        if !(bins.per_unit() > 0.0 && bins.per_unit().is_finite()) {
            return Err(error!(Argument, "a histogram's range must be finite and rising, not {range:?}"));
        }
        counts.fill(0);
        match self.device().backend() {
            Backend::Cpu(threads) => cpu::count(threads, self.host()?, bins, counts),
            Backend::Gpu(gpu) => gpu::count(gpu, self, bins, counts)?,
        }
        Ok(self.count() as u64 - counts.iter().sum::<u64>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{devices, noise};

    fn check<T: Real>(values: &[T], bins: Bins) {
        let edges: Vec<_> = (0..bins.count).map(|bin| bins.edge(bin)).collect();
        let mut expected = vec![0; bins.count];
        for value in
            values.iter().map(|value| value.widen()).filter(|value| (bins.low..=bins.high).contains(value))
        {
            expected[edges.partition_point(|&edge| edge <= value) - 1] += 1;
        }
        for device in devices() {
            let mut counts = vec![7; bins.count];
            let array = Array::from_slice(&device, &[values.len()], values).unwrap();
            let outside = array.histogram(bins.low..=bins.high, &mut counts).unwrap();
            assert!(counts == expected, "{device:?}, {} bins", bins.count);
            assert_eq!(outside, values.len() as u64 - expected.iter().sum::<u64>());
        }
    }

    #[test]
    fn values_on_edges_and_outside_are_counted_exactly() {
        for count in [1, 10, 4096, 65536] {
            let bins = Bins { low: -0.7, high: 0.9, count };
            let edges = (0..=count)
                .map(|bin| bins.edge(bin) as f32)
                .flat_map(|edge| [edge.next_down(), edge, edge.next_up()]);
            let values: Vec<_> =
                edges.chain(noise(200_000, 5)).chain([f32::NAN, f32::INFINITY, -3e38]).collect();
            check(&values, bins);
        }
        check(&(0..=65535).collect::<Vec<u16>>(), Bins { low: 0.0, high: 65535.0, count: 255 });
        check(&[1e300, 1.0, -1e-300, 0.0], Bins { low: -1.0, high: 1.0, count: 2 });
        check(&[1e30f32, 1.0, -1.0], Bins { low: -1e300, high: 1e300, count: 4 });
        check::<f32>(&[], Bins { low: 0.0, high: 1.0, count: 2 });
    }

    #[test]
    fn a_range_or_count_without_sense_is_refused() {
        let array = Array::<f32>::zeros(&devices()[0], &[3]).unwrap();
        for (low, high, count) in
            [(0.0, 0.0, 1), (1.0, 0.0, 1), (0.0, f64::INFINITY, 1), (f64::NAN, 1.0, 1), (0.0, 1.0, 0)]
        {
            assert!(array.histogram(low..=high, &mut vec![0; count]).is_err());
        }
    }
}
