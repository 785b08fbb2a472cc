//! The "exponential of a semicircle" window, lowered to reach zero at its ends.

use std::f64::consts::{PI, TAU};

/// In cells. On a grid 1.5 times the slice, this leaves an error against the exact sum of about 1e-4
/// in the middle of the slice, and 1e-3 at its corners.
pub(super) const WIDTH: usize = 5;
pub(super) const RADIUS: f64 = WIDTH as f64 / 2.0;
/// Puts the edge of the window's transform just short of the slice's nearest periodic image. The factor 0.94
/// makes the largest error least.
pub(super) const SHARPNESS: f64 = 0.94 * PI * WIDTH as f64 * (2.0 / 3.0);

pub(super) fn weight(distance: f64) -> f64 {
    let semicircle = (1.0 - (distance / RADIUS).powi(2)).max(0.0).sqrt();
    (SHARPNESS * (semicircle - 1.0)).exp() - (-SHARPNESS).exp()
}

/// One over the window's transform, at each row or column of a slice.
pub(super) fn correction(size: usize, side: usize) -> Vec<f32> {
    const NODES: usize = 64;
    let step = RADIUS / NODES as f64;
    let nodes: Vec<_> =
        (0..NODES).map(|node| (node as f64 + 0.5) * step).map(|at| (at, weight(at))).collect();
    let transform = |frequency: f64| {
        2.0 * step * nodes.iter().map(|(at, weight)| weight * (TAU * frequency * at).cos()).sum::<f64>()
    };
    (0..size).map(|i| (1.0 / transform((i as f64 - (size / 2) as f64) / side as f64)) as f32).collect()
}
