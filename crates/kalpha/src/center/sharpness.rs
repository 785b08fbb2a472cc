//! A wrong centre gives every edge an arc or a twin, so the slice's total variation is least at the right one.

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;

use super::{Guess, Sinograms, lowest};
use crate::blur::resample;
use crate::device::Footprint;
use crate::{Algorithm, Array, Device, Geometry, ReconPlan, Result};

/// Wider sinograms are binned, and longer ones thinned.
const MOST_COLUMNS: usize = 640;
const MOST_VIEWS: usize = 2400;
const MOST_ROWS: usize = 3;
/// Trials, their distance, and the blur that keeps noise from deciding, in binned pixels.
const TRIALS: usize = 15;
const APART: f64 = 0.5;
const BLUR: f64 = 1.5;
const SCALES: [f64; 3] = [1.0, 2.0, 4.0];
/// The slice is shared out in tiles of this side, among parts whose scatter gives the deviation.
const TILE: usize = 12;
const PARTS: usize = 6;
const LEAST_RADIUS: usize = 12;
const LEAST_DEVIATION: f64 = 0.07;

/// For a few of the rows. It is empty if too little is seen from all sides, or if there is no memory for trials.
pub(super) fn around(sinograms: &Sinograms, rough: f64, host: &Device) -> Result<Vec<Option<Guess>>> {
    let Sinograms { rows, angles, columns, fan } = sinograms;
    let bin = columns.div_ceil(MOST_COLUMNS);
    let width = columns / bin;
    let middle = (rough / bin as f64).round();
    let radius = (middle.min(width as f64 - 1.0 - middle) - TRIALS as f64 * APART).max(0.0) as usize;
    if radius < LEAST_RADIUS {
        return Ok(Vec::new());
    }
    // In a whole turn, a wrong centre only blurs.
    let half_turn = PI + fan.map_or(0.0, |[_, depth]| 2.0 * (*columns as f64 / 2.0 / depth).atan());
    let first = angles.iter().copied().fold(f64::MAX, f64::min);
    let views: Vec<_> =
        (0..angles.len()).filter(|&view| (angles[view] - first) % TAU < half_turn + 1e-6).collect();
    let views: Vec<_> = views.iter().copied().step_by(views.len().div_ceil(MOST_VIEWS).max(1)).collect();
    let angles: Vec<_> = views.iter().map(|&view| angles[view]).collect();
    let geometry = match *fan {
        Some([axis, detector]) => {
            Geometry::fan(&angles, [TRIALS, width], axis, detector).pixel_size(bin as f64)
        }
        None => Geometry::parallel(&angles, [TRIALS, width]),
    };
    let geometry = geometry.center(middle).size(2 * radius);
    let needed = |_: &()| {
        Footprint::on_host(&[TRIALS, angles.len() + width, width, 4])
            + Footprint::on_host(&[rows.len(), sinograms.angles.len(), *columns, 4])
    };
    let plan = host
        .first_that_fits([()], needed, "")
        .and_then(|()| ReconPlan::new(host, &geometry, &Algorithm::default()));
    let Ok(mut plan) = plan else { return Ok(Vec::new()) };
    let mut trials = Array::zeros(host, &geometry.projections_shape())?;
    let mut slices = Array::zeros(host, &geometry.volume_shape())?;

    let count = rows.len().min(MOST_ROWS);
    let mut at_scale = |place: usize, scale: f64| {
        let column = |trial: f64| rough + (trial - (TRIALS / 2) as f64) * APART * scale * bin as f64;
        let values = &rows[(2 * place + 1) * rows.len() / (2 * count)].1;
        trials.host_mut()?.par_chunks_mut(width).enumerate().for_each(|(line, out): (usize, &mut [f32])| {
            let first = column((line % TRIALS) as f64) - middle * bin as f64;
            resample(
                &values[views[line / TRIALS] * columns..][..*columns],
                [first, BLUR * scale * bin as f64],
                bin,
                out,
            );
        });
        plan.run(&trials, &mut slices)?;
        let variations: Vec<_> =
            slices.host()?.par_chunks(4 * radius * radius).map(|slice| variation(slice, radius)).collect();
        let best = |without: usize| {
            let costs =
                variations.iter().map(|parts| parts.iter().sum::<f64>() - parts.get(without).unwrap_or(&0.0));
            lowest(&costs.collect::<Vec<_>>()).map(|[trial, ..]| column(trial))
        };
        // The jackknife: each part is left out in turn.
        let guess =
            best(PARTS).zip((0..PARTS).map(best).collect::<Option<Vec<_>>>()).map(|(value, others)| {
                let scatter = others.iter().map(|other| (other - value).powi(2)).sum::<f64>().sqrt();
                Guess { value, deviation: (1.5 * scatter).hypot(LEAST_DEVIATION * scale * bin as f64) }
            });
        Result::Ok(guess)
    };
    // Noise, or the streaks of few views, may hide the least at the finer scales.
    let of_row =
        |place: usize| SCALES.into_iter().find_map(|scale| at_scale(place, scale).transpose()).transpose();
    (0..count).map(of_row).collect()
}

/// Within the circle, for each part.
fn variation(slice: &[f32], radius: usize) -> [f64; PARTS] {
    let side = 2 * radius;
    let mut parts = [0.0; PARTS];
    for y in 0..side - 1 {
        let half =
            ((radius - 1).pow(2).saturating_sub((y + 1).abs_diff(radius).pow(2)) as f64).sqrt() as usize;
        for x in radius - 1 - half..radius + half {
            let [a, b, c, d] = [0, 1, side, side + 1].map(|step| slice[y * side + x + step]);
            parts[(x / TILE + 2 * (y / TILE) + y / TILE / 3) % PARTS] +=
                f64::from(((a - d).powi(2) + (b - c).powi(2)).sqrt());
        }
    }
    parts
}
