//! Fourier transforms: our own generated kernels on a GPU, and RustFFT on the CPU.

pub(crate) mod cpu;
pub(crate) mod gpu;

/// The least length of at least `least` that is a multiple of 16 and has no prime factor above 5.
pub(crate) fn fast_length(least: usize) -> usize {
    let is_smooth = |length: usize| {
        [2, 3, 5].into_iter().fold(length, |mut rest, prime| {
            while rest.is_multiple_of(prime) {
                rest /= prime;
            }
            rest
        }) == 1
    };
    (least.max(1).next_multiple_of(16)..).step_by(16).find(|&length| is_smooth(length)).unwrap_or(least)
}
