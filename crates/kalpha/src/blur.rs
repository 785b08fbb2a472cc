//! Gaussian blurs of lines and images, on the host.

use fearless_simd::{Level, dispatch};

/// Fills `out` with a line after a Gaussian blur, at `first` and then every `step` columns. Its ends are repeated.
pub(crate) fn resample(line: &[f32], [first, deviation]: [f64; 2], step: usize, out: &mut [f32]) {
    let reach = (3.5 * deviation).ceil() as isize;
    let whole = first.floor();
    let taps: Vec<_> = (-reach..=reach + 1)
        .map(|tap| (-0.5 * ((tap as f64 - (first - whole)) / deviation).powi(2)).exp() as f32)
        .collect();
    let start = whole as isize - reach;
    let total = taps.iter().sum::<f32>();
    let phase_length = out.len() + taps.len().div_ceil(step);
    let end = start + (phase_length * step) as isize;
    let within = |column: isize| column.clamp(0, line.len() as isize) as usize;
    // A vector that grows takes a lock of the allocator, for which many threads would wait.
    let mut extended = Vec::with_capacity(phase_length * step);
    extended.resize((end.min(0) - start).max(0) as usize, line[0]);
    extended.extend_from_slice(&line[within(start)..within(end)]);
    extended.resize(phase_length * step, line[line.len() - 1]);

    // One phase of the steps at a time, so that the inner loop runs along memory. All instruction sets give the same bits.
    out.fill(0.0);
    let mut phase = vec![0.0; phase_length];
    dispatch!(Level::new(), _ => {
        extended.iter_mut().for_each(|value| *value /= total);
        for offset in 0..step {
            phase.iter_mut().zip(extended.chunks_exact(step)).for_each(|(value, run)| *value = run[offset]);
            for (skipped, tap) in taps.iter().skip(offset).step_by(step).enumerate() {
                out.iter_mut().zip(&phase[skipped..]).for_each(|(out, value)| *out += tap * value);
            }
        }
    });
}

pub(crate) fn transposed(image: &[f32], columns: usize) -> Vec<f32> {
    let rows = image.len() / columns;
    let mut out = vec![0.0; image.len()];
    for (column, line) in out.chunks_mut(rows).enumerate() {
        line.iter_mut().zip(image.chunks_exact(columns)).for_each(|(value, row)| *value = row[column]);
    }
    out
}

/// Some lines of this `length`, each after a Gaussian blur.
pub(crate) fn blurred_lines(lines: &[f32], length: usize, deviation: f64) -> Vec<f32> {
    let mut out = vec![0.0; lines.len()];
    out.chunks_mut(length)
        .zip(lines.chunks(length))
        .for_each(|(out, line)| resample(line, [0.0, deviation], 1, out));
    out
}

/// An image with so many `columns`, after a Gaussian blur in both directions.
pub(crate) fn blurred_image(image: &[f32], columns: usize, deviation: f64) -> Vec<f32> {
    let rows = image.len() / columns;
    let turned = transposed(&blurred_lines(image, columns, deviation), columns);
    transposed(&blurred_lines(&turned, rows, deviation), rows)
}
