//! The checks that need whole frames: an axis that leans or lies along the rows, and a sample that moves along the axis.

use std::f64::consts::{PI, TAU};

use super::excerpt::{Excerpt, sample_of, spread};
use super::fit::centred;
use super::geometry::{Orbit, Rows};
use super::overview::{Overview, rows_with_sample};
use super::sinograms::{Sinograms, filled};
use super::verdict::{Verdict, root_mean_square};
use super::{Change, Check, Finding, SAMPLED_ROWS};
use crate::blur::transposed;
use crate::center::opposite_views;
use crate::center::tilt::{FEWEST_ROWS, Frame, lean};
use crate::rank::finite_mean;
use crate::{Result, Scan};

/// The mean of this many views of a full turn is taken as the mean of all.
const VIEWS_OF_A_TURN: usize = 16;
/// A tilt is reported if it moves the axis by this many raw pixels from the sample's bottom to its top, and if it leaves less
/// than this share of the difference between mirror images.
pub(crate) const LEAST_LEAN: f64 = 1.5;
const TILT_WINS: f64 = 0.8;
/// The axis may lie along the rows if the rows' sums change this many times as much as the columns' sums.
const SUSPICIOUS: f64 = 1.5;
/// The views that are then read whole.
const VIEWS_OF_COLUMNS: usize = 64;
/// Columns win as sinograms if their misfit is below this, and below this share of that of the rows.
const WORST_FIT: f64 = 0.3;
const COLUMNS_WIN: f64 = 0.5;
/// Motion along the axis is reported beyond this many raw pixels, if it leaves less than this share of the rows' changes.
const LEAST_RISE: f64 = 1.5;
const RISE_WINS: f64 = 0.5;

/// Two weighted sums of views that should be mirror images about the axis.
type Pair = [Vec<(usize, f32)>; 2];

fn mirror_pairs(orbit: &Orbit) -> Vec<Pair> {
    if orbit.source_detector.is_none() && !orbit.is_laminar {
        // With so many columns, each direction takes only two views.
        return opposite_views(&orbit.angles, 1 << 20, 2);
    }
    // In a cone and in laminography no two views are mirror images, but the mean of a full turn is its own.
    let nearest = |step: usize| {
        let away = |view: usize| {
            ((orbit.angles[view] - orbit.angles[0] - TAU * step as f64 / VIEWS_OF_A_TURN as f64 + PI)
                .rem_euclid(TAU)
                - PI)
                .abs()
        };
        let view = (0..orbit.angles.len()).min_by(|&one, &other| away(one).total_cmp(&away(other)))?;
        (away(view) < 0.1 * TAU / VIEWS_OF_A_TURN as f64).then_some((view, 1.0 / VIEWS_OF_A_TURN as f32))
    };
    let turn: Option<Vec<_>> = (0..VIEWS_OF_A_TURN).map(nearest).collect();
    Vec::from_iter(turn.map(|turn| [turn.clone(), turn]))
}

/// What the frames say of a tilt that was given.
pub(super) enum TiltVerdict {
    Unmeasured,
    Confirmed,
    Wrong(Finding),
}

/// Measures whether the axis has the `given` tilt. `center` is its raw column. A tilt that `is_mended` is searched for later,
/// if it is wrong.
pub(super) fn tilt(
    scan: &Scan,
    overview: &Overview,
    orbit: &Orbit,
    center: f64,
    given: f64,
    is_mended: bool,
) -> Result<TiltVerdict> {
    let pixels = overview.excerpt.pixels.clone();
    let pairs = mirror_pairs(orbit);
    if pairs.is_empty()
        || pixels.bin[0] != pixels.bin[1]
        || pixels.shape.iter().any(|&side| side < FEWEST_ROWS)
    {
        return Ok(TiltVerdict::Unmeasured);
    }
    let mut views: Vec<_> = pairs.iter().flatten().flatten().map(|&(view, _)| view).collect();
    views.sort_unstable();
    views.dedup();
    let excerpt = Excerpt::read(scan, views, pixels)?;
    let images = excerpt.attenuation(scan);
    let shape = excerpt.pixels.shape;
    let frame = |terms: &Vec<(usize, f32)>| {
        let image = |view: usize| &images[excerpt.views.partition_point(|&other| other < view)];
        let sum: Vec<f32> = (0..images[0].len())
            .map(|at| terms.iter().map(|&(view, weight)| weight * image(view)[at]).sum())
            .collect();
        Frame::new(sum.chunks(shape[1]).flat_map(filled).collect(), shape)
    };
    let frames: Vec<_> = pairs.iter().map(|pair| pair.each_ref().map(frame)).collect();
    let Some(found) = lean(&frames, excerpt.pixels.column_of_raw(center), given) else {
        return Ok(TiltVerdict::Unmeasured);
    };
    let error = (found.tilt - given).abs();
    let pixels = error.tan() * overview.sample_height() as f64;
    if !(pixels > LEAST_LEAN && error > 2.0 * found.uncertainty && found.share_left < TILT_WINS) {
        let is_exact =
            2.0 * found.uncertainty * overview.sample_height() as f64 <= LEAST_LEAN && pixels <= LEAST_LEAN;
        return Ok(if is_exact { TiltVerdict::Confirmed } else { TiltVerdict::Unmeasured });
    }
    let degrees = found.tilt.to_degrees();
    let against_given = match given {
        0.0 => String::new(),
        _ => format!(", and not by the {} that --tilt gives", given.to_degrees() as f32),
    };
    let message = match is_mended {
        true => format!(
            "the axis is tilted by about {degrees:.2} degrees, and not as the scanner's file says. So its tilt is found in the views"
        ),
        false => format!(
            "the axis is tilted by about {degrees:.2} degrees{against_given}, which leaves its column off by {pixels:.1} pixels over the sample's height. \
             Slices away from the middle row then have arcs or doubled edges. Give --tilt {degrees:.2}, or --tilt auto"
        ),
    };
    Ok(TiltVerdict::Wrong(
        Finding::warning(Check::Tilt, message).mended_by((!is_mended).then(|| Change::set("tilt", "auto"))),
    ))
}

/// The mean of each row of each image, as `[view, row]`.
fn row_means(images: &[Vec<f32>], width: usize) -> Vec<f64> {
    images
        .iter()
        .flat_map(|image| filled(&image.chunks(width).map(finite_mean).collect::<Vec<_>>()))
        .map(f64::from)
        .collect()
}

/// Stops a scan whose columns are better sinograms than its rows. `of_rows` is the verdict on the rows.
///
/// What lies between two planes across the axis stays there. So each row's sum is the same in all views, and a column's is not.
pub(super) fn axis_direction(
    scan: &Scan,
    overview: &Overview,
    orbit: &Orbit,
    of_rows: &Verdict,
) -> Result<Option<Finding>> {
    let pixels = overview.excerpt.pixels.clone();
    let [height, width] = pixels.shape;
    let turned =
        |images: &[Vec<f32>]| images.iter().map(|image| transposed(image, width)).collect::<Vec<_>>();
    let change_of_rows = root_mean_square(&centred(&row_means(&overview.images, width), height));
    let change_of_columns = root_mean_square(&centred(&row_means(&turned(&overview.images), height), width));
    if orbit.is_laminar || height.min(width) < FEWEST_ROWS || change_of_rows <= SUSPICIOUS * change_of_columns
    {
        return Ok(None);
    }
    let excerpt = Excerpt::read(scan, sample_of(scan.shape()[0], VIEWS_OF_COLUMNS), pixels)?;
    let images = turned(&excerpt.attenuation(scan));
    let columns = rows_with_sample(&images, height);
    // In a cone, only the middle ones are fans.
    let left_out =
        if orbit.source_detector.is_some() { columns.len().saturating_sub(SAMPLED_ROWS) / 2 } else { 0 };
    let columns = spread(&columns[left_out..columns.len() - left_out], SAMPLED_ROWS);
    let Some(sinograms) = Sinograms::of_rows(&excerpt.views, &images, height, &columns) else {
        return Ok(None);
    };
    let verdict = Rows::new(sinograms, excerpt.pixels.bin[0], true).judge(orbit, None);
    let misfit = verdict.least_misfit();
    let as_rows = of_rows.least_misfit().unwrap_or(1.0);
    Ok(misfit.filter(|&misfit| misfit < WORST_FIT && misfit < COLUMNS_WIN * as_rows).map(|misfit| {
        let message = format!(
            "the rotation axis lies along the detector's rows: as sinograms, the columns leave {:.1}% of their change unexplained, and \
             the rows {:.0}%. The slices would show nothing of the sample. {}",
            100.0 * misfit, 100.0 * as_rows, super::advice::other_direction(&scan.stated)
        );
        Finding::stop(Check::AxisDirection, message).mended_by([Change::Toggle { key: "orient", word: "transpose" }])
    }))
}

/// The raw pixels by which a sample moves along the axis in parallel beam, if it clearly does. The sums of the rows move with it.
pub(super) fn rise(overview: &Overview) -> Option<f64> {
    let [height, width] = overview.excerpt.pixels.shape;
    let means = row_means(&overview.images, width);
    let profiles: Vec<_> = means.chunks(height).collect();
    let reference = profiles[profiles.len() / 2];
    let reach = (height >= FEWEST_ROWS).then_some(height / 6)?;
    let mut shifts = Vec::new();
    let mut before = 0.0;
    let mut after = 0.0;
    for profile in &profiles {
        let cost = |start: usize| {
            let differences: Vec<_> = reference[reach..height - reach]
                .iter()
                .zip(&profile[start..])
                .map(|(one, other)| one - other)
                .collect();
            let mean = differences.iter().sum::<f64>() / differences.len() as f64;
            differences.iter().map(|difference| (difference - mean).powi(2)).sum::<f64>()
        };
        let costs: Vec<_> = (0..=2 * reach).map(cost).collect();
        let best = (1..2 * reach).min_by(|&one, &other| costs[one].total_cmp(&costs[other]))?;
        let slope = (costs[best + 1] - costs[best - 1]) / 2.0;
        let step = (-slope / (costs[best + 1] + costs[best - 1] - 2.0 * costs[best]).max(f64::MIN_POSITIVE))
            .clamp(-0.5, 0.5);
        shifts.push(best as f64 + step);
        before += costs[reach];
        after += (costs[best] + slope * step / 2.0).max(0.0);
    }
    let range =
        shifts.iter().copied().fold(f64::MIN, f64::max) - shifts.iter().copied().fold(f64::MAX, f64::min);
    Some(range * overview.excerpt.pixels.bin[0] as f64)
        .filter(|&raw| raw > LEAST_RISE && after < RISE_WINS.powi(2) * before)
}
