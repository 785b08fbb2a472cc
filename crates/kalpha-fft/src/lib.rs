//! The plans of the CPU's Fourier transforms, from `rustfft` and `realfft`.
//!
//! The planners of those crates are generic, so every crate that calls one compiles all of its algorithms anew. That is
//! megabytes of code. The functions here are not generic, so the algorithms are compiled once, in this crate.

use std::sync::Arc;

use realfft::RealFftPlanner;
pub use realfft::{ComplexToReal, RealToComplex};
pub use rustfft::Fft;
use rustfft::{FftDirection, FftNum, FftPlanner};

/// A type of float in which transforms can be planned. No transform is normalised.
pub trait Precision: FftNum {
    /// Plans a transform of `length` complex values.
    fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>>;

    /// Plans the forward transform of `length` real values.
    fn plan_from_real(length: usize) -> Arc<dyn RealToComplex<Self>>;

    /// Plans the inverse transform to `length` real values.
    fn plan_to_real(length: usize) -> Arc<dyn ComplexToReal<Self>>;
}

macro_rules! impl_precision {
    ($float:ty) => {
        impl Precision for $float {
            #[inline(never)]
            fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>> {
                FftPlanner::new().plan_fft(length, direction)
            }

            #[inline(never)]
            fn plan_from_real(length: usize) -> Arc<dyn RealToComplex<Self>> {
                RealFftPlanner::new().plan_fft_forward(length)
            }

            #[inline(never)]
            fn plan_to_real(length: usize) -> Arc<dyn ComplexToReal<Self>> {
                RealFftPlanner::new().plan_fft_inverse(length)
            }
        }
    };
}

impl_precision!(f32);
impl_precision!(f64);

/// Plans the forward transform of `length` complex values.
pub fn forward<T: Precision>(length: usize) -> Arc<dyn Fft<T>> {
    T::plan(length, FftDirection::Forward)
}

/// Plans the inverse transform of `length` complex values.
pub fn inverse<T: Precision>(length: usize) -> Arc<dyn Fft<T>> {
    T::plan(length, FftDirection::Inverse)
}
