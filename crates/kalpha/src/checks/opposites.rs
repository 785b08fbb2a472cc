//! How well opposite rays agree. A ray and the one that runs back along it pass through the same matter.
//!
//! The *mismatch* is the mean square of their differences, over that of views that have nothing to do with each other. It
//! needs no model of the sample, so it also serves where the sample is wider than the view.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use super::binned::{BLUR_GAIN, Binned, noise_of, slope};

/// The most views whose rays are compared with their opposites.
const MOST_VIEWS: usize = 8;
/// A view stands for directions up to this many of the usual steps between views away.
const FARTHEST_STEPS: f64 = 1.6;
/// The fewest columns that must have their mirror images on the detector.
const LEAST_OVERLAP: usize = 8;
/// A few rays can agree by chance. The rays that are compared must be worth this share of one whole view.
const LEAST_EVIDENCE: f64 = 0.45;
/// Views that are this many radians apart count as separate evidence.
const SEPARATE_VIEWS: f64 = 0.35;
/// The search for the centre tries every so many sums of mirrored columns.
const STRIDE: usize = 3;

pub(super) struct Opposites<'a> {
    binned: &'a Binned,
    rows: Vec<Vec<f64>>,
    /// For each sum of mirrored columns: the square by which a ray of the overlap differs in two unrelated views, summed over the rows.
    unrelated: Vec<f64>,
    /// The variance of the stripes after the blur, summed over the rows.
    stripes: f64,
}

/// How well opposite rays agree about their best centre.
#[derive(Debug, Clone, Copy)]
pub(super) struct Match {
    pub center: f64,
    pub mismatch: f64,
    /// The move of the centre that would make rays that agree differ as much, in columns.
    pub displacement: f64,
    /// How many times as much noise counts in this mismatch as between whole views. The rays near the axis change little from
    /// view to view, and extrapolation adds noise.
    pub noise_gain: f64,
    /// The mismatch that stripes alone would give.
    pub of_stripes: f64,
    /// The root mean square of the differences, as an attenuation.
    pub difference: f64,
}

/// Two views, and the second one's share in a value between them or beyond them.
#[derive(Clone, Copy)]
struct Between {
    views: [usize; 2],
    share: f64,
}

/// The views in the order of their angles within a turn.
struct Circle {
    views: Vec<(f64, usize)>,
    farthest: f64,
}

impl Circle {
    fn new(angles: &[f64]) -> Self {
        let mut views: Vec<_> = angles.iter().map(|angle| angle.rem_euclid(TAU)).zip(0..).collect();
        views.sort_by(|one, other| one.0.total_cmp(&other.0));
        let arc = views
            .windows(2)
            .map(|pair| pair[1].0 - pair[0].0)
            .fold(views[0].0 + TAU - views[views.len() - 1].0, f64::max);
        let step = (TAU - arc) / views.len() as f64;
        views.dedup_by(|next, last| next.0 - last.0 < 0.2 * step);
        Self { farthest: FARTHEST_STEPS * (TAU - arc) / (views.len().max(2) - 1) as f64, views }
    }

    /// The views that give the value at an angle, unless none is near it.
    fn at(&self, angle: f64) -> Option<Between> {
        let count = self.views.len();
        let next = self.views.partition_point(|view| view.0 < angle.rem_euclid(TAU)) + 2 * count;
        let view = |rank: usize| self.views[rank % count];
        let away = |rank: usize| (view(rank).0 - angle + PI).rem_euclid(TAU) - PI;
        // At the end of an arc, the value is extrapolated from its last two views.
        let first = match [next - 1, next].map(|rank| away(rank).abs() <= self.farthest) {
            [true, true] => next - 1,
            [true, false] => next - 2,
            [false, true] => next,
            [false, false] => return None,
        };
        let share = away(first) / (away(first) - away(first + 1));
        share
            .is_finite()
            .then(|| Between { views: [view(first).1, view(first + 1).1], share: share.clamp(-2.0, 3.0) })
    }
}

/// The sums from which a mismatch follows, after the best small move of the centre.
#[derive(Default)]
struct Sums {
    differences: f64,
    products: f64,
    slopes: f64,
    /// The variance of the differences, if that of each ray is a half.
    noise: f64,
    /// The rays of one row that were compared.
    rays: f64,
}

/// The columns whose mirror images are in a row too, if the two add up to `sum`. The blur has spoilt the outermost ones.
fn overlap(sum: usize, width: usize) -> Range<usize> {
    (sum + 2).saturating_sub(width).max(1)..sum.min(width - 1)
}

/// The variance of the narrow pattern that a sinogram has in all views.
fn stripe_variance(sinogram: &[f64], width: usize) -> f64 {
    let mean = |column: usize| {
        sinogram[column..].iter().step_by(width).sum::<f64>() * width as f64 / sinogram.len() as f64
    };
    noise_of(&(0..width).map(mean).collect::<Vec<_>>()).powi(2)
}

/// The sums of the first 0, 1, 2 and so on of some values.
fn running_totals(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut totals = vec![0.0];
    values.for_each(|value| totals.push(totals[totals.len() - 1] + value));
    totals
}

impl<'a> Opposites<'a> {
    pub fn new(binned: &'a Binned) -> Self {
        let rows = binned.blurred();
        let width = binned.columns;
        let mut unrelated = vec![0.0; 2 * width];
        for changes in rows.iter().map(|row| super::fit::centred(row, width)) {
            for line in changes.chunks(width) {
                let [sums, squares] =
                    [1, 2].map(|power| running_totals(line.iter().map(|change| change.powi(power))));
                for (sum, total) in unrelated.iter_mut().enumerate() {
                    let Range { start, end } = overlap(sum, width);
                    let count = end.saturating_sub(start).max(1) as f64;
                    let [sum, squares] = [&sums, &squares].map(|totals| totals[end] - totals[start.min(end)]);
                    *total += 2.0 * (squares - sum * sum / count) / count / binned.views() as f64;
                }
            }
        }
        let stripes = binned.rows.iter().map(|row| BLUR_GAIN * stripe_variance(row, width)).sum();
        Self { binned, rows, unrelated, stripes }
    }

    /// The best match over the whole detector, unless these angles have too few opposite rays.
    pub fn best(&self, angles: &[f64]) -> Option<Match> {
        self.best_among(angles, 0..2 * self.binned.columns)
    }

    /// The best match within a few columns of a centre.
    pub fn near(&self, angles: &[f64], center: f64) -> Option<Match> {
        let sum = (2.0 * center).max(0.0) as usize;
        self.best_among(angles, sum.saturating_sub(2 * STRIDE)..sum + 2 * STRIDE + 1)
    }

    /// `sums` are those of a column and its mirror image.
    fn best_among(&self, angles: &[f64], sums: Range<usize>) -> Option<Match> {
        let circle = Circle::new(angles);
        let has_opposite = |view: &&(f64, usize)| circle.at(view.0 + PI).is_some();
        let all: Vec<_> = circle.views.iter().filter(has_opposite).collect();
        let arc = all.len() as f64 * circle.farthest / FARTHEST_STEPS / 2.0;
        let count = all.len().min(MOST_VIEWS).min(2 + (arc / SEPARATE_VIEWS) as usize);
        // Half columns from the axis, to either side.
        let offsets =
            || (0..=2 * self.binned.columns).map(|half| (half as f64 - self.binned.columns as f64) / 2.0);
        let opposites_of = |&&(angle, view): &&(f64, usize)| {
            let opposites: Vec<_> = match self.binned.source_detector {
                Some(_) => offsets()
                    .map(|offset| circle.at(angle + PI - 2.0 * self.binned.fan_angle(offset)))
                    .collect(),
                None => vec![circle.at(angle + PI); offsets().count()],
            };
            (view, opposites)
        };
        let views: Vec<_> =
            (0..count).map(|rank| opposites_of(&all[(2 * rank + 1) * all.len() / (2 * count)])).collect();
        let least_overlap = LEAST_EVIDENCE * self.binned.columns as f64 / (1.0 + arc / SEPARATE_VIEWS);
        let best_of = |sums: &mut dyn Iterator<Item = usize>| {
            let matches = sums.filter_map(|sum| Some((sum, self.about(sum, &views, least_overlap)?)));
            matches.min_by(|one, other| one.1.mismatch.total_cmp(&other.1.mismatch))
        };
        let (rough, _) = best_of(&mut sums.step_by(STRIDE))?;
        best_of(&mut (rough.saturating_sub(STRIDE - 1)..rough + STRIDE)).map(|(_, found)| found)
    }

    /// The match where mirrored columns add up to `sum`. Each of the `views` has the opposite of each half column from the axis.
    fn about(
        &self,
        sum: usize,
        views: &[(usize, Vec<Option<Between>>)],
        least_overlap: f64,
    ) -> Option<Match> {
        let width = self.binned.columns;
        let columns = overlap(sum, width);
        if columns.len() < LEAST_OVERLAP || (columns.len() as f64) < least_overlap {
            return None;
        }
        let mut sums = Sums::default();
        for (view, opposites) in views {
            let rays =
                || columns.clone().filter_map(|column| Some((column, opposites[2 * column + width - sum]?)));

            sums.rays += rays().count() as f64;
            sums.noise += rays().map(|(_, Between { share, .. })| 1.0 - share + share * share).sum::<f64>();
            for row in &self.rows {
                let line = &row[view * width..][..width];
                let mut totals = [0.0; 6];
                for (column, Between { views, share }) in rays() {
                    let [first, second] = views.map(|view| row[view * width + sum - column]);
                    let difference = line[column] - first - share * (second - first);
                    let slope = slope(line, column);
                    let terms =
                        [1.0, difference, slope, difference * difference, difference * slope, slope * slope];
                    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
                }
                // The beam may have changed between a view and its opposite, so the means do not count.
                let [count, differences, slopes, squares, products, slope_squares] = totals;
                let count = count.max(1.0);
                sums.differences += squares - differences * differences / count;
                sums.products += products - differences * slopes / count;
                sums.slopes += slope_squares - slopes * slopes / count;
            }
        }
        let step = (-sums.products / sums.slopes).clamp(-1.5, 1.5);
        let left = (sums.differences + step * (2.0 * sums.products + step * sums.slopes)).max(0.0);
        let unrelated = sums.rays * self.unrelated[sum];
        let mismatch = left / unrelated;
        (unrelated > 0.0 && mismatch.is_finite()).then_some(Match {
            center: (sum as f64 + step) / 2.0,
            mismatch,
            displacement: (left / sums.slopes).sqrt() / 2.0,
            noise_gain: sums.noise * self.unrelated[width - 1] / unrelated,
            of_stripes: 2.0 * self.stripes / self.unrelated[sum],
            difference: (left / sums.rays / self.rows.len() as f64).sqrt(),
        })
    }
}
