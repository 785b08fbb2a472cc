//! The frequency responses of the filters of filtered backprojection: a ramp, times a window.

use std::f64::consts::PI;

use num_complex::Complex64;

use super::Filter;
use crate::fft_lines::sinc;

/// A filter's response on a row of `length` pixels, in the order of a transform's output.
///
/// The ramp is the transform of its spatial kernel. Sampling |f| instead would lose the mean of each view,
/// and shift the whole slice.
pub(super) fn response(filter: Filter, length: usize) -> Vec<f64> {
    let kernel = |distance: usize| match distance {
        0 => 0.25,
        _ if distance % 2 == 1 => -1.0 / (PI * distance as f64).powi(2),
        _ => 0.0,
    };
    let mut ramp: Vec<_> = (0..length).map(|n| Complex64::from(kernel(n.min(length - n)))).collect();
    kalpha_fft::forward(length).process(&mut ramp);
    (0..length)
        .map(|k| k.min(length - k))
        .map(|k| ramp[k].re * window(filter, 2.0 * k as f64 / length as f64))
        .collect()
}

/// A filter's window at `s`, the frequency over Nyquist's.
fn window(filter: Filter, s: f64) -> f64 {
    match filter {
        Filter::Ramp => 1.0,
        Filter::SheppLogan => sinc(s / 2.0),
        Filter::Cosine => (PI * s / 2.0).cos(),
        Filter::Hamming => 0.54 + 0.46 * (PI * s).cos(),
        Filter::Hann => 0.5 + 0.5 * (PI * s).cos(),
        Filter::Parzen if s <= 0.5 => 1.0 - 6.0 * s * s * (1.0 - s),
        Filter::Parzen => 2.0 * (1.0 - s).powi(3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_window_has_its_textbook_value_at_half_and_at_full_nyquist() {
        let expected =
            [[1.0, 1.0], [0.9003, 2.0 / PI], [0.5f64.sqrt(), 0.0], [0.54, 0.08], [0.5, 0.0], [0.25, 0.0]];
        for (&filter, [half, full]) in Filter::ALL.iter().zip(expected) {
            let response = response(filter, 8192);
            assert!((response[2048] - 0.25 * half).abs() < 1e-4, "{filter}");
            assert!((response[4096] - 0.5 * full).abs() < 1e-4, "{filter}");
            assert!(response[0] > 0.0 && response[1] == response[8191], "{filter}");
        }
    }
}
