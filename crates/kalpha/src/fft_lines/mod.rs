//! Fourier transforms along lines, for primitives to build on:
//! our own generated kernels on a GPU, and RustFFT on the CPU.

pub(crate) mod cpu;
pub(crate) mod gpu;
mod transpose;

use std::f64::consts::PI;

pub(crate) use self::transpose::transpose;

/// The least length of at least `least` that is a multiple of 16 and has no prime factor above 5.
pub(crate) fn fast_length(least: usize) -> usize {
    16 * smooth_length(least.div_ceil(16), &[5, 3]).unwrap_or(least)
}

/// The least product of twos and of `odd_primes` that reaches `least`, unless it overflows.
pub(crate) fn smooth_length(least: usize, odd_primes: &[usize]) -> Option<usize> {
    let Some((&prime, others)) = odd_primes.split_first() else { return least.checked_next_power_of_two() };
    let powers =
        std::iter::successors(Some(1usize), |&power| power.checked_mul(prime).filter(|_| power < least));
    powers.filter_map(|power| smooth_length(least.div_ceil(power), others)?.checked_mul(power)).min()
}

/// A bin of a transform as NumPy's `fftfreq` reads it: the upper half is negative.
pub(crate) fn signed_index(bin: usize, length: usize) -> isize {
    bin as isize - if 2 * bin < length { 0 } else { length as isize }
}

/// The signed frequency of a bin of a transform, in cycles per pixel.
pub(crate) fn bin_frequency(bin: usize, length: usize) -> f64 {
    signed_index(bin, length) as f64 / length as f64
}

/// The normalised sinc function, sin(pi x) / (pi x).
pub(crate) fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }
}
