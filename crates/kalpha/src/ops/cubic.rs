//! Keys' cubic convolution, for the primitives that resample frames.

/// The OpenCL C function `cubic`, which is the same as [`cubic`].
pub(super) const SOURCE: &str = include_str!("cubic.cl");

/// The weight of one of the four pixels around a place that is `part` beyond the second.
pub(crate) fn cubic(tap: usize, part: f32) -> f32 {
    let away = (tap as f32 - 1.0 - part).abs();
    if tap == 1 || tap == 2 {
        (1.5 * away - 2.5) * away * away + 1.0
    } else {
        ((2.5 - 0.5 * away) * away - 4.0) * away + 2.0
    }
}
