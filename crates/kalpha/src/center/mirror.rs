//! A view and its opposite are mirror images about the axis.
//!
//! Few scans hold exact opposites, and half a turn holds none. So both are estimated, at one direction, by a line
//! through the nearest views. Across the seam of half a turn the two errors are then alike, and cancel. In a fan, each
//! column takes its ray from the views in which that is parallel to the direction.

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;

use super::{Guess, Sinograms, lowest};
use crate::blur::resample;

/// With fewer pairs of opposite views than this, only the seam is matched.
const FEWEST_PAIRS: usize = 8;
const MOST_PAIRS: usize = 24;
const COARSE_COLUMNS: usize = 512;
const LEAST_OVERLAP: usize = 10;
/// The farthest that a view may be from a direction that it stands for.
const FARTHEST: f64 = 6.0 * PI / 180.0;
/// Beyond this share of the views' own variance, what is left is no match.
const WORST_MATCH: f64 = 0.5;
/// Twice the logarithm of the odds against noise making a match.
const SIGNIFICANT: f64 = 20.0;
/// Or else what matches must vary by this many times the noise of a pixel.
const ABOVE_NOISE: f64 = 3.0;
/// The beam may change by this much in half a turn.
const DECAY: f64 = 0.05;
/// Even without noise, the estimates of the views are not exact.
const LEAST_DEVIATION: f64 = 0.035;
/// Where views are missing at the seam, the centre is off by about this share of how far the sample's rim moves in half the gap.
const ERROR_OF_A_GAP: f64 = 0.1;

pub(super) struct Opposites<'a> {
    sinograms: &'a Sinograms,
    /// Each view's angle within a turn, in order, with its number.
    circle: Vec<(f64, usize)>,
    /// Those whose opposite is seen too.
    directions: Vec<f64>,
    /// How many views a line goes through.
    neighbours: usize,
    /// How much further the nearest view is from the only direction than in a complete half turn, in radians.
    shortfall: f64,
}

/// For each row and direction, the view there and its opposite.
type Pairs = Vec<Vec<[Vec<f32>; 2]>>;

impl<'a> Opposites<'a> {
    pub fn new(sinograms: &'a Sinograms) -> Option<Self> {
        let mut circle: Vec<_> =
            sinograms.angles.iter().map(|angle| angle.rem_euclid(TAU)).zip(0..).collect();
        circle.sort_by(|one, other| one.0.total_cmp(&other.0));
        let gap_after =
            |rank: usize| circle.get(rank + 1).map_or(circle[0].0 + TAU, |next| next.0) - circle[rank].0;
        let widest = (0..circle.len()).max_by(|&one, &other| gap_after(one).total_cmp(&gap_after(other)))?;
        let arc = TAU - gap_after(widest);
        let end = circle[widest].0;
        let step = arc / (circle.len() - 1) as f64;
        let half_fan =
            sinograms.fan.map_or(0.0, |[_, depth]| (sinograms.columns as f64 / 2.0 / depth).atan());
        // More views calm the noise, as long as nothing moves far within them.
        let neighbours = (10.0 / (sinograms.columns as f64 * step)).ceil().clamp(2.0, 8.0) as usize;
        let mut own = Self {
            sinograms,
            neighbours: neighbours.min(circle.len()),
            directions: Vec::new(),
            circle,
            shortfall: 0.0,
        };
        let distance = |direction: f64| {
            let rays = [-half_fan, half_fan, PI - half_fan, PI + half_fan]
                .map(|turn| own.nearest(direction + turn).next().map_or(PI, |(away, _)| away.abs()));
            rays.into_iter().fold(0.0, f64::max)
        };
        let (good, seam): (Vec<_>, _) = (
            own.circle.iter().map(|view| view.0).filter(|&angle| distance(angle) < 0.6 * step).collect(),
            end - (arc + PI) / 2.0,
        );
        let shortfall = if good.len() < FEWEST_PAIRS { (distance(seam) - 0.6 * step).max(0.0) } else { 0.0 };
        own.directions = match good.len() {
            FEWEST_PAIRS.. => (0..good.len().min(MOST_PAIRS))
                .map(|place| good[place * good.len() / good.len().min(MOST_PAIRS)])
                .collect(),
            _ if distance(seam) <= FARTHEST.max(0.6 * step).min(PI / 8.0) => vec![seam],
            _ => return None,
        };
        Some(Self { shortfall, ..own })
    }

    pub fn pairs(&self) -> usize {
        self.directions.len()
    }

    pub fn mixtures(&self, most: usize) -> Vec<[Vec<(usize, f32)>; 2]> {
        let directions = self.directions.iter().step_by(self.pairs().div_ceil(most));
        directions.map(|&direction| [direction, direction + PI].map(|angle| self.weights(angle))).collect()
    }

    /// The views, and how far each is beyond `angle`, from the nearest on.
    fn nearest(&self, angle: f64) -> impl Iterator<Item = (f64, usize)> {
        let count = self.circle.len();
        let first = self.circle.partition_point(|view| view.0 < angle.rem_euclid(TAU));
        let at = move |rank: usize| {
            ((self.circle[rank % count].0 - angle + PI).rem_euclid(TAU) - PI, self.circle[rank % count].1)
        };
        (0..count).scan((first + count, first + count - 1), move |(above, below), _| {
            let is_above = at(*above).0.abs() <= at(*below).0.abs();
            Some(if is_above {
                at(std::mem::replace(above, *above + 1))
            } else {
                at(std::mem::replace(below, below.saturating_sub(1)))
            })
        })
    }

    /// The views and weights that give the least-squares line's value at `angle`.
    fn weights(&self, angle: f64) -> Vec<(usize, f32)> {
        let near: Vec<_> = self.nearest(angle).take(self.neighbours).collect();
        let mean = near.iter().map(|view| view.0).sum::<f64>() / near.len() as f64;
        // Views at one angle give no slope.
        let spread =
            near.iter().map(|view| (view.0 - mean).powi(2)).sum::<f64>().max(mean * mean / 16.0) + 1e-18;
        near.iter()
            .map(|&(away, view)| (view, (1.0 / near.len() as f64 - mean * (away - mean) / spread) as f32))
            .collect()
    }

    fn views(&self, center: f64, [first, deviation]: [f64; 2], step: usize) -> Pairs {
        let Sinograms { rows, columns, fan, .. } = self.sinograms;
        let rays = |direction: f64| match fan {
            Some([_, depth]) => (0..*columns)
                .map(|column| self.weights(direction + ((column as f64 - center) / depth).atan()))
                .collect(),
            None => vec![self.weights(direction)],
        };
        let rays: Vec<[Vec<_>; 2]> =
            self.directions.par_iter().map(|&direction| [rays(direction), rays(direction + PI)]).collect();
        let view = |values: &[f32], rays: &Vec<Vec<(usize, f32)>>| {
            let ray = |column: usize| {
                rays[column.min(rays.len() - 1)]
                    .iter()
                    .map(|&(view, weight)| weight * values[view * columns + column])
                    .sum()
            };
            let mut smooth = vec![0.0; columns / step];
            resample(&(0..*columns).map(ray).collect::<Vec<f32>>(), [first, deviation], step, &mut smooth);
            smooth
        };
        rows.par_iter()
            .map(|(_, values)| {
                rays.iter().map(|pair| pair.each_ref().map(|rays| view(values, rays))).collect()
            })
            .collect()
    }

    /// The standard deviation of a pixel, from its differences to its neighbours.
    fn noise(&self) -> f64 {
        let Sinograms { rows, columns, angles, .. } = self.sinograms;
        let lines =
            rows.iter().flat_map(|(_, values)| values.chunks(*columns).step_by(angles.len().div_ceil(4)));
        let mut bends: Vec<_> = lines
            .flat_map(|line| {
                line.array_windows().map(|[before, own, after]| (before + after - 2.0 * own).abs())
            })
            .collect();
        0.6 * f64::from(crate::rank::median(&mut bends))
    }

    /// The best column of the whole detector, to about a coarse pixel, and any other that is nearly as good.
    pub fn search(&self) -> Option<(f64, Option<f64>)> {
        let step = self.sinograms.columns.div_ceil(COARSE_COLUMNS);
        let first = (step - 1) as f64 / 2.0;
        let width = self.sinograms.columns / step;
        let pairs = self.views((self.sinograms.columns - 1) as f64 / 2.0, [first, step as f64], step);
        let totals = |sum: usize| {
            pairs.iter().flatten().map(|pair| Match::of(pair, sum)).fold([0.0; 2], |[left, own], found| {
                [
                    left + found.difference
                        + found.count
                            * (found.offset.abs() - DECAY * found.level.abs().clamp(0.2, 1.0))
                                .max(0.0)
                                .powi(2),
                    own + found.variance,
                ]
            })
        };
        let floor = 1e-5 * totals(width - 1)[1] + 1e-9;
        let noise = self.noise();
        // A small overlap can match by chance, so it counts for less.
        let score = |sum: usize| {
            let [left, own] = totals(sum);
            let overlap = (sum + 1).min(2 * width - 1 - sum);
            let share = (left + floor) / (own + floor);
            let independent = overlap as f64 / 3.5 * pairs.len().min(2) as f64;
            let is_above_noise =
                own / (2 * overlap * pairs.len() * self.pairs()) as f64 > (ABOVE_NOISE * noise).powi(2);
            let is_match = share < WORST_MATCH && (is_above_noise || -share.ln() * independent > SIGNIFICANT);
            (
                share.ln() * (overlap as f64 / width as f64).powf(0.25),
                is_match,
                first + (sum * step) as f64 / 2.0,
            )
        };
        let scores: Vec<_> =
            (LEAST_OVERLAP - 1..2 * width - LEAST_OVERLAP).into_par_iter().map(score).collect();
        let mut dips: Vec<_> = scores
            .array_windows()
            .filter(|[before, own, after]| own.0 <= before.0 && own.0 < after.0)
            .map(|[_, own, _]| own)
            .collect();
        dips.retain(|dip| dip.1);
        dips.sort_by(|one, other| one.0.total_cmp(&other.0));
        let &&(best, _, center) = dips.first()?;
        let rival = dips
            .iter()
            .find(|other| (other.2 - center).abs() > 4.0 * step as f64)
            .filter(|other| other.0 < 0.85 * best);
        Some((center, rival.map(|other| other.2)))
    }

    /// For each row.
    pub fn refine(&self, rough: f64) -> Vec<Option<Guess>> {
        let columns = self.sinograms.columns;
        let blur = 1.5 * (columns as f64 / 1024.0).max(1.0);
        let reach = 8 + 6 * columns.div_ceil(COARSE_COLUMNS);
        let sums = ((2.0 * rough) as usize).saturating_sub(reach).max(3)
            ..((2.0 * rough) as usize + reach).min(2 * columns - 5);
        let of_row = |pairs: &Vec<[Vec<f32>; 2]>| {
            let cost = |sum: usize| {
                pairs
                    .iter()
                    .map(|pair| Match::of(pair, sum))
                    .map(|found| found.difference / found.count)
                    .sum::<f64>()
            };
            let [place, left, curvature] = lowest(&sums.clone().map(cost).collect::<Vec<_>>())?;
            let value = (sums.start as f64 + place) / 2.0;
            // Neither blurred columns nor the pairs of one scan are independent.
            let independent =
                2.0 * value.min(columns as f64 - value) / (3.5 * blur) * pairs.len().min(6) as f64;
            let of_noise = (2.0 * left / (4.0 * curvature * independent)).sqrt();
            let of_gap = ERROR_OF_A_GAP * self.shortfall * columns as f64 / 2.0;
            Some(Guess { value, deviation: of_noise.hypot(of_gap).hypot(LEAST_DEVIATION) })
        };
        self.views(rough, [0.0, blur], 1).par_iter().map(of_row).collect()
    }
}

/// Sums over the columns of one view and the mirrored ones of its opposite, without their means.
struct Match {
    count: f64,
    difference: f64,
    variance: f64,
    /// The difference of those means, and their mean.
    offset: f64,
    level: f64,
}

impl Match {
    /// Mirrored columns add up to `sum`.
    fn of([one, other]: &[Vec<f32>; 2], sum: usize) -> Self {
        let columns = (sum + 1).saturating_sub(one.len())..one.len().min(sum + 1);
        let pairs = one[columns.clone()]
            .iter()
            .zip(other[columns.clone()].iter().rev())
            .map(|(&one, &other)| [f64::from(one - other), f64::from(one + other)]);
        let [apart, together, apart_squares, together_squares] =
            pairs.fold([0.0; 4], |sums, [apart, together]| {
                [sums[0] + apart, sums[1] + together, sums[2] + apart * apart, sums[3] + together * together]
            });
        let count = columns.len() as f64;
        let difference = (apart_squares - apart * apart / count).max(0.0);
        let variance = (difference + (together_squares - together * together / count).max(0.0)) / 2.0;
        Self { count, difference, variance, offset: apart / count, level: together / count / 2.0 }
    }
}
