//! Bluestein's method, for lengths with a large prime factor.
//!
//! Since 2 j k = j² + k² - (k - j)², a transform of length n is a convolution between two products with the
//! chirp exp(-pi i j² / n). The convolution is a round trip of any length from 2 n - 1 up.

use std::f64::consts::PI;

use num_complex::Complex64;

use super::{Course, Transform};
use crate::fft_lines::fast_length;

/// The round trip that does `transform`.
pub(super) fn round_trip(transform: Transform) -> Transform {
    let smooth = fast_length(2 * transform.length - 1);
    let binary = (2 * transform.length - 1).next_power_of_two();
    // A power of two has the cheapest butterflies.
    let length = if 8 * binary <= 9 * smooth { binary } else { smooth };
    Transform { length, course: Course::RoundTrip, ..transform }
}

/// The spectrum to multiply by, over the round trip's length, followed by the chirp.
pub(super) fn table(transform: Transform) -> Vec<Complex64> {
    let length = transform.length;
    let padded = round_trip(transform).length;
    let sign = if transform.course == Course::Inverse { 1.0 } else { -1.0 };
    // Reducing the square in integers keeps the angle exact.
    let angle = |j: usize| ((j * j + length) % (2 * length)) as f64 - length as f64;
    let chirp: Vec<_> = (0..length).map(|j| Complex64::cis(sign * PI * angle(j) / length as f64)).collect();
    let kernel =
        |j: usize| chirp.get(j.min(padded - j)).map_or(Complex64::ZERO, |value| value.conj() / padded as f64);
    let mut spectrum: Vec<_> = (0..padded).map(kernel).collect();
    kalpha_fft::forward(padded).process(&mut spectrum);
    [spectrum, chirp].concat()
}
