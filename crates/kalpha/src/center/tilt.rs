//! The tilt of the axis, from whole frames: a view and its opposite are mirror images about the axis's line.
//!
//! All lines are tried on small copies of the frames. The best is then refined by Gauss and Newton, on ever larger ones.

use rayon::prelude::*;

use super::COVERAGE;
use crate::error::{Result, error};

pub(crate) const MOST_TILT: f64 = 10.0 * std::f64::consts::PI / 180.0;
pub(crate) const FEWEST_ROWS: usize = 16;
const COARSE_SIDE: usize = 96;
/// The least part of a frame that must have its mirror image in the other.
const LEAST_OVERLAP: f64 = 0.03;
/// Beyond this share of the frames' own variance, what is left is no match.
const WORST_MATCH: f64 = 0.5;
/// Blurred pixels that share their noise.
const CORRELATED: f64 = 25.0;
/// No edge is placed better than this many pixels.
const LEAST_SHIFT: f64 = 0.03;

/// Attenuation. Pixel `[i, j]` is at `i * scale[0], j * scale[1]` of the first frame that was made.
pub(crate) struct Frame {
    values: Vec<f32>,
    shape: [usize; 2],
    scale: [f64; 2],
}

/// The axis, by its column in the middle row.
#[derive(Clone, Copy)]
struct Axis {
    row: f64,
    column: f64,
    tilt: f64,
}

impl Frame {
    pub fn new(values: Vec<f32>, shape: [usize; 2]) -> Self {
        Self { values, shape, scale: [1.0; 2] }
    }

    /// Blurred, with every `steps`th row and column.
    fn reduced(&self, steps: [usize; 2]) -> Self {
        let [rows, columns] = self.shape;
        let taps = [1.0, 4.0, 6.0, 4.0, 1.0].map(|tap: f32| tap / 16.0);
        let blurred = |at: usize, length: usize, value: &dyn Fn(usize) -> f32| {
            (at..)
                .zip(taps)
                .map(|(place, tap)| tap * value(place.saturating_sub(2).min(length - 1)))
                .sum::<f32>()
        };
        let line = |row: usize| {
            let down: Vec<_> = (0..columns)
                .map(|column| blurred(row, rows, &|row| self.values[row * columns + column]))
                .collect();
            (0..columns).step_by(steps[1]).map(move |column| blurred(column, columns, &|column| down[column]))
        };
        Self {
            values: (0..rows).into_par_iter().step_by(steps[0]).flat_map_iter(line).collect(),
            shape: [0, 1].map(|axis| self.shape[axis].div_ceil(steps[axis])),
            scale: [0, 1].map(|axis| self.scale[axis] * steps[axis] as f64),
        }
    }

    /// The value and its two slopes at a place, unless that is near an edge.
    fn at(&self, place: [f64; 2]) -> Option<[f64; 3]> {
        let [row, column] = [0, 1].map(|axis| place[axis] / self.scale[axis]);
        let [rows, columns] = self.shape;
        if !(row >= 2.0 && column >= 2.0 && row < rows as f64 - 3.0 && column < columns as f64 - 3.0) {
            return None;
        }
        let first = row as usize * columns + column as usize;
        let [down, along] = [row.fract() as f32, column.fract() as f32];
        let across = |at: usize| self.values[at] + along * (self.values[at + 1] - self.values[at]);
        let value = |at: usize| f64::from(across(at) + down * (across(at + columns) - across(at)));
        let slope =
            |step: usize, axis: usize| (value(first + step) - value(first - step)) / (2.0 * self.scale[axis]);
        Some([value(first), slope(columns, 0), slope(1, 1)])
    }
}

/// Over the pixels of some pairs that have a mirror image, the sums of the products of: the difference, its derivatives
/// by the axis's column and tilt, and the sum. Each pair's means are taken out, since the beam may have changed.
#[derive(Default)]
struct Moments {
    count: f64,
    products: [[f64; 4]; 4],
}

impl Moments {
    fn of(pairs: &[[Frame; 2]], axis: Axis) -> Self {
        let (sin, cos) = axis.tilt.sin_cos();
        let add = |one: [[f64; 5]; 5], other: [[f64; 5]; 5]| {
            std::array::from_fn(|i| std::array::from_fn(|j| one[i][j] + other[i][j]))
        };
        let mut moments = Self::default();
        for [one, other] in pairs {
            let terms = |row: usize, column: usize| {
                let place = [row as f64 * one.scale[0], column as f64 * one.scale[1]];
                let [down, along] = [place[0] - axis.row, place[1] - axis.column];
                let off = along * cos - down * sin;
                let height = along * sin + down * cos;
                let mirrored = other.at([place[0] + 2.0 * off * sin, place[1] - 2.0 * off * cos])?;
                let own = one.at(place)?;
                let outward = (mirrored[2] - own[2]) * cos - (mirrored[1] - own[1]) * sin;
                let upward = (mirrored[2] + own[2]) * sin + (mirrored[1] + own[1]) * cos;
                Some([
                    own[0] - mirrored[0],
                    outward * cos,
                    outward * height + upward * off,
                    own[0] + mirrored[0],
                    1.0,
                ])
            };
            let of_row = |row: usize| {
                let products = (0..one.shape[1])
                    .filter_map(|column| terms(row, column))
                    .map(|terms| terms.map(|one| terms.map(|other| one * other)));
                products.fold([[0.0; 5]; 5], add)
            };
            let rows: Vec<_> =
                (0..one.shape[0]).into_par_iter().with_min_len(COARSE_SIDE / 2 + 1).map(of_row).collect();
            let sums = rows.into_iter().fold([[0.0; 5]; 5], add);
            moments.count += sums[4][4];
            for (i, j) in (0..16).map(|at| (at / 4, at % 4)) {
                moments.products[i][j] += sums[i][j] - sums[i][4] * sums[j][4] / sums[4][4].max(1.0);
            }
        }
        moments
    }

    fn variance(&self) -> f64 {
        (self.products[0][0] + self.products[3][3]) / 2.0
    }

    /// The steps in column and tilt that fit best, and the tilt's deviation.
    fn solve(&self) -> [f64; 3] {
        let [[left, by_column, by_tilt, _], [_, columns, both, _], [_, _, tilts, _], _] = self.products;
        let determinant = columns * tilts - both * both;
        let deviation = (CORRELATED * left / self.count * columns / determinant).sqrt();
        [
            (tilts * by_column - both * by_tilt) / determinant,
            (columns * by_tilt - both * by_column) / determinant,
            deviation,
        ]
    }
}

fn search(pairs: &[[Frame; 2]], [rows, columns]: [usize; 2]) -> Option<Axis> {
    let frame = &pairs[0][0];
    let row = (rows - 1) as f64 / 2.0;
    let whole = Moments::of(pairs, Axis { row, column: (columns - 1) as f64 / 2.0, tilt: 0.0 });
    let step = 3.0 * frame.scale[1] / rows as f64;
    let most = (MOST_TILT / step).round() as i32;
    let axes = (-most..=most).flat_map(|tilt| {
        (0..2 * frame.shape[1]).map(move |half| Axis {
            row,
            column: half as f64 / 2.0 * frame.scale[1],
            tilt: f64::from(tilt) * step,
        })
    });
    // Air matches air, and a small overlap can match by chance, so both count for less.
    let score = |axis: Axis| {
        let found = Moments::of(pairs, axis);
        let overlap = found.count / whole.count;
        let floor = 1e-3 * whole.variance();
        let share = (found.products[0][0] + floor) / (found.variance() + floor);
        (overlap >= LEAST_OVERLAP && share < WORST_MATCH).then(|| (share.ln() * overlap.powf(0.25), axis))
    };
    let scores: Vec<_> = axes.collect::<Vec<_>>().into_par_iter().filter_map(score).collect();
    scores.into_iter().min_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, axis)| axis)
}

/// The line that fits best, and how well.
struct Fitted {
    axis: Axis,
    deviation: f64,
    /// The frames at their largest, as they were compared.
    pairs: Vec<[Frame; 2]>,
}

/// Refines the line that `start` gives for the smallest copies of the frames, and for their full shape.
fn fit(
    pairs: &[[Frame; 2]],
    start: impl FnOnce(&[[Frame; 2]], [usize; 2]) -> Option<Axis>,
) -> Option<Fitted> {
    let reduced = |pairs: &[[Frame; 2]], steps| {
        pairs.iter().map(|pair| pair.each_ref().map(|frame| frame.reduced(steps))).collect::<Vec<_>>()
    };
    let shape = pairs.first()?[0].shape;
    let halved = |pairs: &Vec<[Frame; 2]>| {
        let sides = pairs[0][0].shape;
        let steps = sides.map(|side| if side >= 2 * FEWEST_ROWS { 2 } else { 1 });
        sides.iter().any(|&side| side > COARSE_SIDE).then(|| reduced(pairs, steps))
    };
    let mut levels: Vec<_> =
        std::iter::successors(Some(reduced(&reduced(pairs, [1; 2]), [1; 2])), halved).collect();
    let mut axis = start(&levels.last()?[..1], shape)?;
    let mut last = Moments::default();
    for pairs in levels.iter().rev() {
        for _ in 0..30 {
            last = Moments::of(pairs, axis);
            let [shift, turn, _] = last.solve();
            (axis.column, axis.tilt) = (axis.column + shift, axis.tilt + turn);
            if shift.abs() + turn.abs() * (shape[0].max(shape[1]) as f64) < 0.01 * pairs[0][0].scale[1] {
                break;
            }
        }
    }
    let deviation = last.solve()[2].hypot(2.0 * LEAST_SHIFT / shape[0] as f64);
    (last.products[0][0] < WORST_MATCH * last.variance()
        && axis.tilt.abs() <= MOST_TILT
        && deviation.is_finite())
    .then(|| Fitted { axis, deviation, pairs: levels.swap_remove(0) })
}

/// A tilt that was found near an expected one.
pub(crate) struct Lean {
    /// In radians, as is the uncertainty.
    pub tilt: f64,
    pub uncertainty: f64,
    /// The difference between mirror images, as a share of that at the expected tilt.
    pub share_left: f64,
}

/// Finds the tilt without a search, from an `expected` one and the axis's `column` in the middle row.
pub(crate) fn lean(pairs: &[[Frame; 2]], column: f64, expected: f64) -> Option<Lean> {
    let start = |_: &[[Frame; 2]], [rows, _]: [usize; 2]| {
        Some(Axis { row: (rows - 1) as f64 / 2.0, column, tilt: expected })
    };
    let Fitted { axis, deviation, pairs } = fit(pairs, start)?;
    // The mean square that is left at a tilt, once the column has been moved to suit it.
    let left = |tilt: f64| {
        let Moments { count, products } = Moments::of(&pairs, Axis { tilt, ..axis });
        (products[0][0] - products[0][1].powi(2) / products[1][1]) / count
    };
    Some(Lean {
        tilt: axis.tilt,
        uncertainty: COVERAGE * deviation,
        share_left: (left(axis.tilt) / left(expected)).sqrt(),
    })
}

/// A tilt and its uncertainty, in radians that are whole thousandths of a degree.
pub(crate) fn stated_tilt(tilt: f64, deviation: f64) -> [f64; 2] {
    [tilt, COVERAGE * deviation + 1e-5]
        .map(|angle| ((1e3 * angle.to_degrees()).round() / 1e3 + 0.0).to_radians())
}

/// Refuses a tilt, in radians, by which frames cannot be turned back.
pub(crate) fn check_tilt(tilt: f64) -> Result<()> {
    if (-MOST_TILT..=MOST_TILT).contains(&tilt) {
        return Ok(());
    }
    Err(error!(Argument, "--tilt must be within 10 degrees, not {}", tilt.to_degrees() as f32))
}

/// The tilt and its uncertainty, [as they are stated](stated_tilt).
pub(crate) fn estimate(pairs: &[[Frame; 2]]) -> Result<[f64; 2]> {
    let Fitted { axis, deviation, .. } = fit(pairs, search).ok_or_else(|| {
        error!(Input, "the tilt cannot be found: opposite views are no mirror images about any line within 10 degrees of a column. Give it as a number, with --tilt")
    })?;
    Ok(stated_tilt(axis.tilt, deviation))
}
