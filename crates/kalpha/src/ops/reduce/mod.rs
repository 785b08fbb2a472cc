//! Sums, dot products, norms and extremes.
//!
//! The order of the additions depends only on the length, so results repeat to the bit. The CPU adds in f64,
//! in halves. A GPU, which may have no f64, carries each addition's rounding error along in a second number.

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;

use crate::device::Backend;
use crate::error::{Result, error};
use crate::{Array, Real};

/// Where a sum of products may have overflowed or lost its terms, it is done again on scaled values.
const TRUSTED: std::ops::Range<f64> = 1e-20..1e36;

/// These wait for the device. After their first use on a device they allocate nothing. A NaN in the
/// array makes the result NaN.
impl<T: Real> Array<T> {
    /// The sum of all values.
    pub fn sum(&self) -> Result<f64> {
        self.sum_of_products(None).map(|(sum, [scale, _])| sum / scale)
    }

    /// The sum of the products with an array of the same shape.
    pub fn dot(&self, other: &Self) -> Result<f64> {
        other.check("other", self.device(), self.shape())?;
        self.sum_of_products(Some(other)).map(|(sum, [scale, other_scale])| sum / scale / other_scale)
    }

    /// The root of the sum of squares.
    pub fn norm(&self) -> Result<f64> {
        self.sum_of_products(Some(self)).map(|(sum, [scale, _])| sum.sqrt() / scale)
    }

    /// The least value.
    pub fn min(&self) -> Result<f64> {
        self.extremes().map(|[least, _]| least)
    }

    /// The greatest value.
    pub fn max(&self) -> Result<f64> {
        self.extremes().map(|[_, greatest]| greatest)
    }

    fn extremes(&self) -> Result<[f64; 2]> {
        if self.count() == 0 {
            return Err(error!(
                Argument,
                "an empty array, of shape {:?}, has no least or greatest value",
                self.shape()
            ));
        }
        match self.device().backend() {
            Backend::Cpu(threads) => Ok(cpu::extremes(threads, self.host()?)),
            Backend::Gpu(gpu) => gpu::extremes(gpu, self),
        }
    }

    /// The sum, and the powers of two by which the two arrays were multiplied for it.
    fn sum_of_products(&self, other: Option<&Self>) -> Result<(f64, [f64; 2])> {
        let scaled_sum = |scales| match self.device().backend() {
            Backend::Cpu(threads) => {
                Ok(cpu::sum(threads, self.host()?, other.map(Self::host).transpose()?, scales))
            }
            Backend::Gpu(gpu) => gpu::sum(gpu, self, other, scales),
        };
        let sum = scaled_sum([1.0; 2])?;
        if TRUSTED.contains(&sum.abs()) || self.count() == 0 {
            return Ok((sum, [1.0; 2]));
        }
        let scale = |array: &Self| -> Result<f64> {
            let [least, greatest] = array.extremes()?;
            let largest = greatest.max(-least);
            let limit = if T::NEEDS_DOUBLE { 1000.0 } else { 120.0 };
            // Scaling down for a small sum would lose the very terms that it is made of.
            let lowest = if sum.abs() < TRUSTED.start { 0.0 } else { -limit };
            let is_usable = largest > 0.0 && largest.is_finite();
            Ok(if is_usable { (-largest.log2().round()).clamp(lowest, limit).exp2() } else { 1.0 })
        };
        let own = scale(self)?;
        let scales = match other {
            None => [own, 1.0],
            Some(other) if std::ptr::eq(self, other) => [own; 2],
            Some(other) => [own, scale(other)?],
        };
        Ok((if scales == [1.0; 2] { sum } else { scaled_sum(scales)? }, scales))
    }
}

/// The extremes of two sets together. Unlike `f64::min`, this keeps a NaN.
fn join_extremes([least, greatest]: [f64; 2], [other_least, other_greatest]: [f64; 2]) -> [f64; 2] {
    if least.is_nan() || other_least.is_nan() {
        [f64::NAN; 2]
    } else {
        [least.min(other_least), greatest.max(other_greatest)]
    }
}

const NO_EXTREMES: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];
