//! In parallel beam, the centroid of a sample that is wholly in view moves as c + a cos θ + b sin θ.

use glam::{DMat3, DVec3};

use super::{Guess, Sinograms, column_means};

/// The sample is not whole if its mass changes by this share, or the air beside it by this share of its attenuation.
const UNSTEADY: f64 = 0.03;
const UNEVEN: f64 = 0.01;
/// The beam may change its shape by about this much, and by this share of any attenuation that the air shows.
const SHAPE: [f64; 2] = [1e-3, 0.05];

pub(super) fn of(values: &[f32], &Sinograms { ref angles, columns, fan, .. }: &Sinograms) -> Option<Guess> {
    let mean =
        |values: &[f32]| values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64;
    let edge = (columns / 32).max(4);
    let width = columns as f64;
    let profile = column_means(values, columns);
    let edges = [&profile[..edge], &profile[columns - edge..]];
    let [left, right] = edges.map(mean);
    let air = |column: usize| {
        left + (right - left) * (column as f64 - (edge - 1) as f64 / 2.0) / (columns - edge) as f64
    };
    let height = (0..columns).map(|column| f64::from(profile[column]) - air(column)).fold(0.0, f64::max);
    let moments = |line: &[f32]| {
        let weights =
            line.iter().enumerate().map(|(column, &value)| (column as f64, f64::from(value) - air(column)));
        weights.fold([0.0; 2], |[mass, moment], (column, weight)| [mass + weight, moment + weight * column])
    };
    let (moments, views): (Vec<_>, _) = (values.chunks(columns).map(moments).collect(), angles.len() as f64);
    let mass = moments.iter().map(|[mass, _]| mass).sum::<f64>() / views;
    let unsteadiness =
        (moments.iter().map(|[own, _]| (own - mass).powi(2)).sum::<f64>() / views).sqrt() / mass;
    let is_flat = |edge: &[f32]| {
        (mean(&edge[..edge.len() / 2]) - mean(&edge[edge.len() / 2..])).abs() < UNEVEN * height
    };
    if fan.is_some() || !(mass > 0.0 && unsteadiness < UNSTEADY && edges.into_iter().all(is_flat)) {
        return None;
    }

    let points = angles
        .iter()
        .zip(&moments)
        .map(|(angle, [mass, moment])| (DVec3::new(1.0, angle.cos(), angle.sin()), moment / mass));
    let normal: DMat3 =
        points.clone().map(|(terms, _)| DMat3::from_cols(terms, terms * terms.y, terms * terms.z)).sum();
    let inverse = normal.try_inverse()?;
    let fitted = inverse * points.clone().map(|(terms, centroid)| terms * centroid).sum::<DVec3>();
    let misfit = points.map(|(terms, centroid)| (centroid - terms.dot(fitted)).powi(2)).sum::<f64>() / views;
    // Stripes, and a slope in the air, pull with the lever of the whole detector.
    let stripes = (edges
        .iter()
        .flat_map(|edge| edge.windows(2))
        .map(|pair| f64::from(pair[1] - pair[0]).powi(2))
        .sum::<f64>()
        / (4 * edge) as f64)
        .sqrt();
    let slope = (stripes * (2.0 / edge as f64).sqrt())
        .hypot(SHAPE[0] * height + SHAPE[1] * left.abs().max(right.abs()));
    let pulled = (slope * width * width / 12.0).hypot(stripes * (width.powi(3) / 12.0).sqrt()) / mass;
    // Misfits come in runs, so there are few independent ones.
    Some(Guess {
        value: fitted.x,
        deviation: (misfit * inverse.x_axis.x * views / views.min(10.0)).sqrt().hypot(pulled).hypot(0.03),
    })
}
