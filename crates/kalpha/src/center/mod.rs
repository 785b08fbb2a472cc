//! Finding the rotation axis in sinograms.
//!
//! Opposite rays must agree ([`mirror`]), which searches the whole detector. The slice must be sharp ([`sharpness`]),
//! which uses every view. And a whole sample's centroid must circle the axis ([`centroid`]). Each gives a value and a
//! standard deviation in each row, from its own residuals. Rows and then methods are averaged by those, and the
//! uncertainty grows with any scatter that they do not explain.

mod centroid;
mod mirror;
mod sharpness;
#[cfg(test)]
mod tests;
pub(crate) mod tilt;
mod yaw;

use rayon::prelude::*;

pub(crate) use self::yaw::estimate_with_yaw;
use crate::error::{Result, error};
use crate::rank::median;
use crate::{Device, Finding};

/// Standard deviations in the stated uncertainty.
pub(crate) const COVERAGE: f64 = 2.5;
/// Methods, or rows, that differ by less than this many pixels are not warned of.
const HARMLESS: f64 = 0.6;
/// A method does not apply to a scan if its deviation is this many times that of another, and not harmless.
const FAR_VAGUER: f64 = 4.0;
/// A column is compared with this many on either side, to find the stripes that make rings.
const STRIPE_REACH: usize = 3;

pub(crate) const METHODS: [&str; 3] = ["opposite-views", "sharpness", "centroid"];
/// The method that needs whole frames, and is used where those cannot be.
pub(crate) const MATCHING: &str = "projection-matching";
/// The name of the estimate from the lines that a helix measures twice.
pub(crate) const TWIN_LINES: &str = "lines-measured-twice";

/// Where the rotation axis is.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Center {
    /// Its detector column, to a hundredth.
    pub center: f64,
    /// The truth is within this many pixels in about 19 scans of 20.
    pub uncertainty: f64,
    /// The tilt of the axis in radians, as it was given or found. The centre is that of the middle row.
    pub tilt: f64,
    /// That of the tilt, if it was found.
    pub tilt_uncertainty: Option<f64>,
    /// The detector rows that were used.
    pub rows: Vec<usize>,
    /// What each method that applies has found.
    pub estimates: Vec<Estimate>,
    /// Reasons for doubt. Show these to the user.
    pub warnings: Vec<String>,
    /// What the checks of the scan against itself have found. A [`Report`](crate::Report) has those itself.
    pub findings: Vec<Finding>,
}

/// One method's answer.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Estimate {
    /// `opposite-views`, `sharpness`, `centroid` or `projection-matching`. More may be added.
    pub method: &'static str,
    /// The detector column.
    pub center: f64,
    /// As in [`Center`].
    pub uncertainty: f64,
}

#[derive(Clone)]
pub(crate) struct Sinograms {
    /// Detector rows in order, each with its attenuation as `[view, column]`.
    pub rows: Vec<(usize, Vec<f32>)>,
    pub angles: Vec<f64>,
    pub columns: usize,
    /// The source's distances to the axis and to the detector, in pixels.
    pub fan: Option<[f64; 2]>,
}

#[derive(Debug, Clone, Copy)]
struct Guess {
    value: f64,
    deviation: f64,
}

/// For up to `most` directions, the views and weights that give the frame there, and those that give its opposite.
pub(crate) fn opposite_views(angles: &[f64], columns: usize, most: usize) -> Vec<[Vec<(usize, f32)>; 2]> {
    let sinograms = Sinograms { rows: Vec::new(), angles: angles.to_vec(), columns, fan: None };
    (angles.len() >= 4)
        .then(|| mirror::Opposites::new(&sinograms))
        .flatten()
        .map_or(Vec::new(), |opposites| opposites.mixtures(most))
}

/// Works on the current thread pool. `host` is the CPU. `first_column` is the detector column at which the sinograms start.
pub(crate) fn estimate(mut sinograms: Sinograms, first_column: usize, host: &Device) -> Result<Center> {
    let columns = sinograms.columns;
    let first_column = first_column as f64;
    let nothing = |why: &str| {
        error!(
            Input,
            "the centre cannot be found: {why}. Give it with --center; `kalpha center --sweep` draws trials. The middle is {}",
            first_column + (columns - 1) as f64 / 2.0
        )
    };
    if columns < 16 || sinograms.angles.len() < 4 {
        return Err(nothing("that needs 16 columns and 4 views"));
    }
    let dropped = drop_odd_views(&mut sinograms);
    let centroids: Vec<_> =
        sinograms.rows.par_iter().map(|(_, values)| centroid::of(values, &sinograms)).collect();
    sinograms.rows.par_iter_mut().for_each(|(_, values)| remove_stripes(values, columns));
    let mut warnings = Vec::from_iter(dropped);
    let opposites = mirror::Opposites::new(&sinograms);
    let (rough, mirrored) = match opposites.as_ref().map(|opposites| (opposites, opposites.search())) {
        Some((opposites, Some((rough, rival)))) => {
            warnings.extend(rival.map(|rival| first_column + rival).map(|rival| format!("the centre is in doubt: opposite views match nearly as well about column {rival:.0}. Check it with `kalpha center --sweep`")));
            (rough, opposites.refine(rough))
        }
        Some(_) => {
            return Err(nothing(
                "opposite views do not match about any column, as when there is no sample, the axis is off the detector, or the angles are wrong",
            ));
        }
        None => (
            pooled(&centroids)
                .ok_or_else(|| nothing("no two views are opposite, and the sample is not wholly in view"))?
                .value,
            Vec::new(),
        ),
    };
    let sharpest = sharpness::around(&sinograms, pooled(&mirrored).map_or(rough, |guess| guess.value), host)?;
    let on_detector =
        |guess: Option<Guess>| guess.map(|guess| Guess { value: first_column + guess.value, ..guess });
    let [mirrored, sharpest, centroids] =
        [mirrored, sharpest, centroids].map(|rows| Vec::from_iter(rows.into_iter().map(on_detector)));
    let methods = METHODS.into_iter().zip([&mirrored, &sharpest, &centroids]);
    let mut votes: Vec<_> = methods.filter_map(|(name, rows)| Some((name, pooled(rows)?))).collect();
    let is_single = votes.len() == 1;
    let least_deviation = votes.iter().map(|(_, guess)| guess.deviation).fold(f64::MAX, f64::min);
    votes.retain(|(_, guess)| guess.deviation <= (FAR_VAGUER * least_deviation).max(HARMLESS));
    let (names, guesses): (Vec<_>, Vec<_>) = votes.into_iter().unzip();
    let whole = mean(&guesses).ok_or_else(|| nothing("no method gives a clear answer"))?;

    let hundredths = |value: f64| (100.0 * value).round() / 100.0;
    let stated = |guess: &Guess| hundredths(COVERAGE * guess.deviation + 0.005);
    let estimates: Vec<_> = names
        .iter()
        .zip(&guesses)
        .map(|(&method, guess)| Estimate {
            method,
            center: hundredths(guess.value),
            uncertainty: stated(guess),
        })
        .collect();
    let mut uncertainty = stated(&whole);
    let differ = |one: &Guess, other: &Guess| {
        (one.value - other.value).abs() > HARMLESS.max(4.0 * one.deviation.hypot(other.deviation))
    };
    let listed = || {
        estimates
            .iter()
            .map(|of| format!("{} {} ± {}", of.method, of.center, of.uncertainty))
            .collect::<Vec<_>>()
            .join(", ")
    };
    if guesses.iter().any(|one| guesses.iter().any(|other| differ(one, other))) {
        uncertainty = estimates
            .iter()
            .map(|of| hundredths((of.center - whole.value).abs()))
            .fold(uncertainty, f64::max);
        warnings.push(format!("the methods disagree on the centre ({}), as when the sample moved or the angles are wrong. Check it with `kalpha center --sweep`", listed()));
    } else if stated(&whole) > 1.0 || is_single && opposites.is_none_or(|opposites| opposites.pairs() == 1) {
        warnings.push(format!(
            "the centre is not well confirmed ({}). Check it with `kalpha center --sweep`",
            listed()
        ));
    }
    let rows: Vec<_> = sinograms.rows.iter().map(|(row, _)| *row).collect();
    warnings.extend(drift(&rows, &mirrored));
    Ok(Center {
        center: hundredths(whole.value),
        uncertainty,
        tilt: 0.0,
        tilt_uncertainty: None,
        rows,
        estimates,
        warnings,
        findings: Vec::new(),
    })
}

/// A blank view has been replaced by a copy of its neighbour, and one without the sample or the full beam is off the
/// level of its neighbours. Either would mislead at the seam. Gives the warning.
fn drop_odd_views(Sinograms { rows, angles, columns, .. }: &mut Sinograms) -> Option<String> {
    let views = angles.len();
    let columns = *columns;
    let lines = |view: usize| rows.iter().map(move |(_, values)| &values[view * columns..][..columns]);
    let levels: Vec<f32> = (0..views)
        .into_par_iter()
        .map(|view| lines(view).flatten().sum::<f32>() / (rows.len() * columns) as f32)
        .collect();
    let is_off_level = views_off_level(&levels);
    let is_odd = |view: usize| {
        let is_copy = [view.wrapping_sub(1), view + 1]
            .into_iter()
            .any(|other| other < views && lines(view).eq(lines(other)));
        is_copy || is_off_level[view]
    };
    let (odd, kept): (Vec<_>, Vec<_>) = (0..views).partition(|&view| is_odd(view));
    let first = odd.first().filter(|_| 10 * odd.len() < views)?;
    *angles = kept.iter().map(|&view| angles[view]).collect();
    for (_, values) in rows {
        *values = kept.iter().flat_map(|view| &values[view * columns..][..columns]).copied().collect();
    }
    Some(format!(
        "{} view(s), the first being {first}, are blank, repeated or unlike their neighbours, and had no part in the search for the axis",
        odd.len()
    ))
}

/// Whether each view's mean attenuation is far from those of its neighbours. There are at least two views.
pub(crate) fn views_off_level(levels: &[f32]) -> Vec<bool> {
    const NEAR: usize = 3;
    let allowed = 0.02
        + 20.0 * median(&mut levels.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect::<Vec<_>>());
    let around = |view: usize| levels[view.saturating_sub(NEAR)..levels.len().min(view + NEAR + 2)].to_vec();
    (0..levels.len()).map(|view| (levels[view] - median(&mut around(view))).abs() > allowed).collect()
}

/// By their inverse variances. Scatter beyond those widens the result.
fn mean(guesses: &[Guess]) -> Option<Guess> {
    let total = |of: &dyn Fn(&Guess) -> f64| {
        guesses.iter().map(|guess| of(guess) / guess.deviation.powi(2)).sum::<f64>()
    };
    let weight = total(&|_| 1.0);
    let value = total(&|guess| guess.value) / total(&|_| 1.0);
    let excess = total(&|guess| (guess.value - value).powi(2)) / (guesses.len().max(2) - 1) as f64;
    Some(Guess { value, deviation: (excess.max(1.0) / weight).sqrt() })
        .filter(|guess| guess.value.is_finite() && guess.deviation.is_finite())
}

/// One method over its rows, without those that are far from the rest.
fn pooled(rows: &[Option<Guess>]) -> Option<Guess> {
    let mut guesses: Vec<_> = rows
        .iter()
        .flatten()
        .copied()
        .filter(|guess| guess.value.is_finite() && guess.deviation.is_finite())
        .collect();
    guesses.sort_by(|one, other| one.value.total_cmp(&other.value));
    let median = guesses.get(guesses.len() / 2)?.value;
    let mut distances: Vec<_> = guesses.iter().map(|guess| (guess.value - median).abs()).collect();
    let usual = crate::rank::median(&mut distances);
    guesses.retain(|guess| (guess.value - median).abs() <= 4.0 * usual.max(guess.deviation));
    // The rows show one sample in one motion, so much of their error is shared.
    let best = guesses.iter().map(|guess| guess.deviation).fold(f64::MAX, f64::min);
    mean(&guesses).map(|guess| Guess { deviation: guess.deviation.max(best / 1.3), ..guess })
}

/// How the warning about a centre that changes from row to row starts.
pub(crate) const SEEMS_TILTED: &str = "the axis seems tilted";

fn drift(rows: &[usize], guesses: &[Option<Guess>]) -> Option<String> {
    let known: Vec<_> = rows.iter().zip(guesses).filter_map(|(row, guess)| Some((row, (*guess)?))).collect();
    let (first_row, first) = known.first()?;
    let (last_row, last) = known.last()?;
    let change = last.value - first.value;
    let is_steady = known.windows(2).all(|pair| {
        (pair[1].1.value - pair[0].1.value) * change.signum()
            > -3.0 * pair[0].1.deviation.hypot(pair[1].1.deviation)
    });
    (known.len() > 2 && is_steady && change.abs() > HARMLESS.max(4.0 * first.deviation.hypot(last.deviation)))
        .then(|| {
            format!(
                "{SEEMS_TILTED}: the centre is {:.1} in row {first_row}, and {:.1} in row {last_row}. --tilt auto corrects that",
                first.value, last.value
            )
        })
}

/// Stripes stand still, so they would match themselves and make a slice sharp about the wrong column.
fn remove_stripes(values: &mut [f32], columns: usize) {
    let means = column_means(values, columns);
    let excess = |column: usize| {
        let reach = STRIPE_REACH.min(column).min(columns - 1 - column);
        let mut near = means[column - reach..=column + reach].to_vec();
        means[column] - median(&mut near)
    };
    let stripes: Vec<_> = (0..columns).map(excess).collect();
    values
        .chunks_mut(columns)
        .for_each(|line| line.iter_mut().zip(&stripes).for_each(|(value, stripe)| *value -= stripe));
}

fn column_means(values: &[f32], columns: usize) -> Vec<f32> {
    let mut means = vec![0.0; columns];
    let share = columns as f32 / values.len() as f32;
    values
        .chunks(columns)
        .for_each(|line| means.iter_mut().zip(line).for_each(|(mean, value)| *mean += share * value));
    means
}

/// The least of some even samples, by a parabola through the five around it: its place, height and second derivative.
fn lowest(costs: &[f64]) -> Option<[f64; 3]> {
    let least = (0..costs.len())
        .min_by(|&one, &other| costs[one].total_cmp(&costs[other]))
        .filter(|&at| at > 0 && at + 1 < costs.len())?;
    let middle = least.clamp(2, costs.len().checked_sub(3).filter(|&last| last >= 2)?);
    let near = |weights: [f64; 5]| {
        weights.iter().zip(&costs[middle - 2..]).map(|(weight, cost)| weight * cost).sum::<f64>()
    };
    let slope = near([-2.0, -1.0, 0.0, 1.0, 2.0]) / 10.0;
    let curvature = near([2.0, -1.0, -2.0, -1.0, 2.0]) / 7.0;
    let shift = -slope / curvature;
    (curvature > 0.0 && shift.abs() <= 2.0).then_some([middle as f64 + shift, costs[least], curvature])
}
