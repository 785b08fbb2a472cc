//! The sizes and factors of filtered rows, which the direct methods and the Fourier projector share.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};

use super::filter::sinc;
use super::{Geometry, Padding};
use crate::device::{Device, Footprint};
use crate::fft_lines::fast_length;
use crate::ops::gridding::{Gridding, line_direction};
use crate::ops::row_filter::{Domain, RowFilter, Settings, View};
use crate::ops::{Dimensions, SHORTEST_ROW};

/// Twice the detector keeps the filter's convolution from wrapping onto it, and twice the slice keeps the
/// periodic images of a row off the slice's corners, wherever the axis is.
pub(super) fn dimensions(geometry: &Geometry, batch: usize) -> Dimensions {
    let ([height, width], [along_x, along_y], columns) =
        (geometry.shape(), geometry.voxel(), geometry.columns);
    let field = (width as f64 * along_x).max(height as f64 * along_y) / geometry.pixel_at_axis();
    let covered = if geometry.is_plain() { width } else { (field.round() as usize).min(4 * columns) };
    Dimensions {
        views: geometry.views(),
        columns,
        padded: fast_length((2 * columns.max(covered)).max(SHORTEST_ROW)),
        size: width,
        batch,
    }
}

/// Of the array between the filter and the summation.
pub(super) fn shape(device: &Device, dimensions: Dimensions, domain: Domain) -> [usize; 3] {
    let scratch = (domain == Domain::Spectra).then(|| Gridding::scratch_shape(device, dimensions));
    let output = RowFilter::output_shape(dimensions);
    scratch.filter(|scratch| scratch.iter().product::<usize>() > output.iter().product()).unwrap_or(output)
}

/// Of the filter and that array.
pub(super) fn footprint(device: &Device, dimensions: Dimensions, domain: Domain) -> Footprint {
    RowFilter::footprint(device, dimensions)
        + Footprint::on_device(&[shape(device, dimensions, domain).iter().product(), 4])
}

/// For rows that are padded with zeros, multiplied by a view's weight, and filtered with `response`.
pub(super) fn filter_settings(
    geometry: &Geometry,
    dimensions: Dimensions,
    domain: Domain,
    response: &[f64],
    weights: &[f64],
) -> Settings {
    let (length, is_fourier, center) = (dimensions.padded, domain == Domain::Spectra, geometry.axis_column());
    let factor = |(k, response): (usize, &f64)| {
        let frequency = (k as f64 - if 2 * k < length { 0.0 } else { length as f64 }) / length as f64;
        let factor = match is_fourier {
            false => Complex64::ONE,
            // The Nyquist bin has no mirror image, so it would leak between paired slices.
            true if 2 * k == length => Complex64::ZERO,
            // The squared sinc is the response of the direct method's linear interpolation.
            true => Complex64::from_polar(sinc(frequency).powi(2), TAU * frequency * center),
        } * (response / length as f64);
        Complex32::new(factor.re as f32, factor.im as f32)
    };
    // Gridding counts from a whole voxel, which is half a voxel off the middle of an even slice.
    let off_middle = if is_fourier && dimensions.size.is_multiple_of(2) { 0.5 } else { 0.0 };
    let view = |(source, (angle, &weight)): (u32, (&f64, &f64))| View {
        source,
        weight: weight as f32,
        shift: (off_middle * (angle.cos() - angle.sin())) as f32,
    };
    let mut views: Vec<_> = (0..).zip(geometry.angles.iter().zip(weights)).map(view).collect();
    if domain != Domain::Cells {
        let direction = |view: &View| line_direction(geometry.angles[view.source as usize]);
        views.sort_by(|a, b| direction(a).total_cmp(&direction(b)));
    }
    let response = response.iter().enumerate().map(factor).collect();
    Settings {
        dimensions,
        domain,
        padding: Padding::Zero,
        response,
        views,
        ray_weights: Vec::new(),
        is_paired: false,
    }
}

/// Has the filter shift its rows so that the axis is on a pixel or between two, and gives the geometry of those rows.
pub(super) fn align_opposites(geometry: &Geometry, settings: &mut Settings) -> Geometry {
    let (length, center) = (settings.response.len(), (2.0 * geometry.axis_column()).round() / 2.0);
    for (k, factor) in settings.response.iter_mut().enumerate() {
        let frequency = (k as f64 - if 2 * k < length { 0.0 } else { length as f64 }) / length as f64;
        let turn = Complex32::cis((TAU * frequency * (geometry.axis_column() - center)) as f32);
        *factor *= if 2 * k == length { turn.re.into() } else { turn };
    }
    geometry.clone().center(center)
}

/// The angles in the order of the filter's output.
pub(super) fn ordered_angles(geometry: &Geometry, settings: &Settings) -> Vec<f64> {
    settings.views.iter().map(|view| geometry.angles[view.source as usize]).collect()
}
