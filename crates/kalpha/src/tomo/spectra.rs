//! The sizes and factors of filtered rows, which the direct methods and the Fourier projector share.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};

use super::{Geometry, Padding};
use crate::device::{Device, Footprint};
use crate::fft_lines::{bin_frequency, fast_length, sinc};
use crate::ops::gridding::{Gridding, line_direction};
use crate::ops::row_filter::{Domain, RowFilter, Settings, View};
use crate::ops::{Dimensions, SHORTEST_ROW};

/// The sizes of the filter and of the summation, for `batch` rows at a time.
pub(super) fn dimensions(geometry: &Geometry, batch: usize) -> Dimensions {
    let [height, width] = geometry.shape();
    let [voxel_width, voxel_height] = geometry.voxel();
    let columns = geometry.columns;
    let slice_columns = if geometry.is_plain() {
        width
    } else {
        let longer_side = (width as f64 * voxel_width).max(height as f64 * voxel_height);
        ((longer_side / geometry.pixel_at_axis()).round() as usize).min(4 * columns)
    };
    // Twice the detector keeps the filter's convolution from wrapping onto it, and twice the slice keeps the
    // periodic images of a row off the slice's corners, wherever the axis is.
    let padded = fast_length((2 * columns.max(slice_columns)).max(SHORTEST_ROW));
    Dimensions { views: geometry.views(), columns, padded, size: width, batch }
}

/// The shape of the array of filtered rows. Gridding also uses that array as scratch, and may need a larger one.
pub(super) fn filtered_shape(device: &Device, dimensions: Dimensions, domain: Domain) -> [usize; 3] {
    let output = RowFilter::output_shape(dimensions);
    if domain != Domain::Spectra {
        return output;
    }
    let scratch = Gridding::scratch_shape(device, dimensions);
    let count = |shape: [usize; 3]| shape.iter().product::<usize>();
    if count(scratch) > count(output) { scratch } else { output }
}

/// The memory of the filter and of the array of filtered rows.
pub(super) fn footprint(device: &Device, dimensions: Dimensions, domain: Domain) -> Footprint {
    RowFilter::footprint(device, dimensions)
        + Footprint::on_device(&[filtered_shape(device, dimensions, domain).iter().product(), 4])
}

/// The settings of a filter that pads rows with zeros, multiplies them by their view's weight, and applies `response`.
pub(super) fn filter_settings(
    geometry: &Geometry,
    dimensions: Dimensions,
    domain: Domain,
    response: &[f64],
    view_weights: &[f64],
) -> Settings {
    Settings {
        dimensions,
        domain,
        padding: Padding::Zero,
        response: complex_response(response, dimensions.padded, domain, geometry.axis_column()),
        views: ordered_views(geometry.angles(), view_weights, dimensions, domain),
        ray_weights: Vec::new(),
        is_paired: false,
    }
}

/// The factor of each bin, normalised for a transform of `length`. For gridding, it also moves the axis from the
/// column `center` to the origin.
fn complex_response(response: &[f64], length: usize, domain: Domain, center: f64) -> Vec<Complex32> {
    let factor = |(bin, response): (usize, &f64)| {
        let frequency = bin_frequency(bin, length);
        let for_gridding = if domain != Domain::Spectra {
            Complex64::ONE
        } else if 2 * bin == length {
            // The Nyquist bin has no mirror image, so it would leak between paired slices.
            Complex64::ZERO
        } else {
            // The squared sinc is the response of the direct method's linear interpolation.
            Complex64::from_polar(sinc(frequency).powi(2), TAU * frequency * center)
        };
        let factor = for_gridding * (response / length as f64);
        Complex32::new(factor.re as f32, factor.im as f32)
    };
    response.iter().enumerate().map(factor).collect()
}

/// The views with their weights and shifts, in the order in which the summation takes them.
fn ordered_views(angles: &[f64], weights: &[f64], dimensions: Dimensions, domain: Domain) -> Vec<View> {
    // Gridding counts from a whole voxel, which is half a voxel off the middle of an even slice.
    let off_middle = if domain == Domain::Spectra && dimensions.size.is_multiple_of(2) { 0.5 } else { 0.0 };
    let view = |(number, (angle, &weight)): (u32, (&f64, &f64))| View {
        number,
        source: number,
        weight: weight as f32,
        shift: (off_middle * (angle.cos() - angle.sin())) as f32,
    };
    let mut views: Vec<_> = (0..).zip(angles.iter().zip(weights)).map(view).collect();
    if domain != Domain::Cells {
        let direction = |view: &View| line_direction(angles[view.number as usize]);
        views.sort_by(|a, b| direction(a).total_cmp(&direction(b)));
    }
    views
}

/// Makes the filter shift its rows so that the axis is on a pixel or midway between two. Returns the geometry of
/// the shifted rows.
pub(super) fn align_opposites(geometry: &Geometry, settings: &mut Settings) -> Geometry {
    let length = settings.response.len();
    let aligned_center = (2.0 * geometry.axis_column()).round() / 2.0;
    let shift = geometry.axis_column() - aligned_center;
    for (bin, factor) in settings.response.iter_mut().enumerate() {
        let phase = Complex32::cis((TAU * bin_frequency(bin, length) * shift) as f32);
        let is_nyquist = 2 * bin == length;
        *factor *= if is_nyquist { phase.re.into() } else { phase };
    }
    geometry.clone().center(aligned_center)
}

/// The angles in the order of the filter's output.
pub(super) fn ordered_angles(geometry: &Geometry, settings: &Settings) -> Vec<f64> {
    settings.views.iter().map(|view| geometry.angles()[view.number as usize]).collect()
}
