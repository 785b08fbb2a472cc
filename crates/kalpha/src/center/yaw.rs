//! The centre on a detector whose rows are not square to the ray through the axis.
//!
//! Opposite rays are no mirror images there. So the sinograms are resampled onto a square detector, through a rough centre.

use super::{Sinograms, estimate};
use crate::{Center, Device, Estimate, Geometry, Result};

/// As [`estimate`], for the fan or cone of a `geometry` in raw pixels.
pub(crate) fn estimate_with_yaw(
    sinograms: Sinograms,
    geometry: Geometry,
    first_column: usize,
    host: &Device,
) -> Result<Center> {
    let rough = estimate(sinograms.clone(), first_column, host)?;
    let Sinograms { rows, angles, columns, .. } = sinograms;
    let first_column = first_column as f64;
    let geometry = geometry.center(rough.center - first_column);
    let on_square: Vec<_> = (0..columns).map(|column| geometry.square_columns(column as f64)).collect();
    // The new columns span the same rays as the old ones.
    let step = (on_square[columns - 1] - on_square[0]) / (columns - 1) as f64;
    let old_place = |new: f64| {
        let place = on_square[0] + step * new;
        let next = on_square.partition_point(|&known| known < place).clamp(1, columns - 1);
        next as f64 - (on_square[next] - place) / (on_square[next] - on_square[next - 1])
    };
    let places: Vec<_> = (0..columns).map(|new| old_place(new as f64)).collect();
    let resampled = |line: &[f32]| {
        let value_at = |&place: &f64| {
            let before = (place as usize).min(columns - 2);
            line[before] + (place - before as f64) as f32 * (line[before + 1] - line[before])
        };
        places.iter().map(value_at).collect::<Vec<_>>()
    };
    let rows = rows
        .into_iter()
        .map(|(row, values)| (row, values.chunks(columns).flat_map(resampled).collect()))
        .collect();
    let fan = geometry.distances().map(|[source_axis, _]| [source_axis / geometry.pixel_at_axis() / step; 2]);
    let found = estimate(Sinograms { rows, angles, columns, fan }, first_column as usize, host)?;

    let on_detector = |new: f64| (100.0 * (first_column + old_place(new - first_column))).round() / 100.0;
    let estimates =
        found.estimates.iter().map(|&one| Estimate { center: on_detector(one.center), ..one }).collect();
    Ok(Center { center: on_detector(found.center), estimates, ..found })
}
