//! Comparing a moved view with its projection.
//!
//! To first order, the view is its projection plus each of three slopes times the error of an unknown: the shift along the
//! axis, the shift across it, and the tilt. Least squares gives those errors.

use std::iter::Sum;
use std::ops::Add;

use glam::{DMat2, DVec2};

use super::moving::Move;
use super::{Grid, Problem};

/// With fewer rows, nothing is known along the axis.
pub(super) const FEWEST_ROWS: usize = 8;
/// The coupling of the two shifts is weakened by this factor, which bounds the step along a straight slanting edge.
const COUPLING: f64 = 0.9;

/// The places of the three slopes and of the residual among the terms of a pixel.
const ALONG: usize = 0;
const ACROSS: usize = 1;
const TILT: usize = 2;
const RESIDUAL: usize = 3;

/// One moved view, and what it is compared with.
pub(super) struct Comparison<'a> {
    pub problem: &'a Problem,
    pub grid: Grid,
    pub movement: Move,
    /// For each row, how much its slice is to be trusted. A slice that some views lack is not.
    pub trust: &'a [f32],
    pub view: &'a [f32],
    pub projection: &'a [f32],
}

/// The weighted sums of the products of each two terms.
#[derive(Clone, Copy, Default)]
pub(super) struct Products([[f64; 4]; 4]);

/// The sums from which the uncertainty of the unknowns follows. Each has a value for each slope.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// The squares of what each pixel adds to the step.
    pub scatter: [f64; 3],
    /// The squares of the view's own slopes, which hold its noise too.
    pub own: [f64; 3],
    /// The products of the view's slopes with those of its neighbour, whose noise is another.
    pub shared: [f64; 3],
}

/// The sum of the products of three lines. Eight partial sums let the compiler vectorise it.
fn triple_sum(one: &[f32], other: &[f32], weights: &[f32]) -> f64 {
    let mut sums = [0.0; 8];
    let [ones, others, all_weights] = [one, other, weights].map(|line| line.as_chunks::<8>());
    for ((one, other), weights) in ones.0.iter().zip(others.0).zip(all_weights.0) {
        for lane in 0..8 {
            sums[lane] += one[lane] * other[lane] * weights[lane];
        }
    }
    let rest =
        ones.1.iter().zip(others.1).zip(all_weights.1).map(|((one, other), weight)| one * other * weight);
    sums.into_iter().chain(rest).map(f64::from).sum()
}

/// The slopes of one image, a row at a time, for a step of one raw pixel or one radian.
struct Slopes<'a> {
    comparison: &'a Comparison<'a>,
    image: &'a [f32],
    /// The mean slope along the axis in each column. It is left out, so that a misfit which all rows share moves no view.
    means: Vec<f32>,
    lines: [Vec<f32>; 3],
}

impl<'a> Slopes<'a> {
    fn new(comparison: &'a Comparison, image: &'a [f32]) -> Self {
        let [rows, columns] = comparison.grid.shape;
        let zeros = vec![0.0; columns];
        let mut slopes =
            Self { comparison, image, means: zeros.clone(), lines: [(); 3].map(|()| zeros.clone()) };
        let weights: Vec<_> =
            (0..rows).map(|row| comparison.trust[row] * comparison.movement.weight_of_row(row)).collect();
        let total = weights.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        let mut means = zeros;
        for (row, weight) in weights.into_iter().enumerate() {
            slopes.fill_along(row);
            means
                .iter_mut()
                .zip(&slopes.lines[ALONG])
                .for_each(|(mean, slope)| *mean += weight / total * slope);
        }
        Self { means, ..slopes }
    }

    fn fill_along(&mut self, row: usize) {
        let Grid { shape: [rows, columns], bin, .. } = self.comparison.grid;
        let scale = if rows < FEWEST_ROWS { 0.0 } else { 0.5 / bin[0] as f32 };
        let [before, after] = [row.saturating_sub(1), (row + 1).min(rows - 1)]
            .map(|row| &self.image[row * columns..][..columns]);
        let pixels = self.lines[ALONG].iter_mut().zip(before.iter().zip(after)).zip(&self.means);
        pixels.for_each(|((slope, (before, after)), mean)| *slope = scale * (after - before) - mean);
    }

    fn of_row(&mut self, row: usize) -> &[Vec<f32>; 3] {
        self.fill_along(row);
        let Comparison { problem, grid, .. } = *self.comparison;
        let [row_bin, column_bin] = grid.bin.map(|bin| bin as f32);
        let line = &self.image[row * grid.shape[1]..][..grid.shape[1]];
        let [along, across, tilt] = &mut self.lines;
        let pixels = across[1..].iter_mut().zip(line.iter().zip(&line[2..]));
        pixels.for_each(|(slope, (before, after))| *slope = 0.5 / column_bin * (after - before));
        if problem.finds_tilt {
            let height = (row as f32 - grid.place(0, problem.pivot[0]) as f32) * row_bin;
            let pivot = grid.place(1, problem.pivot[1]) as f32;
            for ((slope, column), (along, across)) in
                tilt.iter_mut().zip(0i32..).zip(along.iter().zip(across))
            {
                *slope = height * *across - (column as f32 - pivot) * column_bin * along;
            }
        }
        &self.lines
    }
}

impl Comparison<'_> {
    /// Calls `visit` with each row's number, its weights and its residual.
    fn for_each_row(&self, mut visit: impl FnMut(usize, &[f32], &[f32])) {
        let columns = self.grid.shape[1];
        let mut weights = Vec::new();
        let mut residual = Vec::new();
        for (row, (view, projection)) in
            self.view.chunks(columns).zip(self.projection.chunks(columns)).enumerate()
        {
            weights.clear();
            weights.extend(self.movement.weights(row).map(|weight| weight * self.trust[row]));
            residual.clear();
            residual.extend(view.iter().zip(projection).map(|(view, projection)| view - projection));
            visit(row, &weights, &residual);
        }
    }

    pub fn products(&self) -> Products {
        let used: &[usize] = if self.problem.finds_tilt { &[ALONG, ACROSS, TILT] } else { &[ALONG, ACROSS] };
        let mut slopes = Slopes::new(self, self.projection);
        let mut sums = [[0.0; 4]; 4];
        self.for_each_row(|row, weights, residual| {
            let lines = slopes.of_row(row);
            for &one in used {
                for &other in &used[one..] {
                    sums[one][other] += triple_sum(&lines[one], &lines[other], weights);
                }
                sums[one][RESIDUAL] += triple_sum(&lines[one], residual, weights);
            }
        });
        Products(sums)
    }

    /// The weighted squares of the residual, and of the view.
    pub fn squares(&self) -> DVec2 {
        let columns = self.grid.shape[1];
        let mut sums = DVec2::ZERO;
        self.for_each_row(|row, weights, residual| {
            let view = &self.view[row * columns..][..columns];
            sums += DVec2::from([residual, view].map(|line| triple_sum(line, line, weights)));
        });
        sums
    }

    /// `neighbour` is the moved view at the next angle.
    pub fn evidence(&self, neighbour: &[f32]) -> Evidence {
        let mut all_slopes = [self.projection, self.view, neighbour].map(|image| Slopes::new(self, image));
        let mut evidence = Evidence::default();
        self.for_each_row(|row, weights, residual| {
            let [modelled, own, other] = all_slopes.each_mut().map(|slopes| slopes.of_row(row));
            let squares: Vec<_> =
                residual.iter().zip(weights).map(|(value, weight)| (value * weight).powi(2)).collect();
            for unknown in [ALONG, ACROSS, TILT] {
                evidence.scatter[unknown] += triple_sum(&modelled[unknown], &modelled[unknown], &squares);
                evidence.own[unknown] += triple_sum(&own[unknown], &own[unknown], weights);
                evidence.shared[unknown] += triple_sum(&own[unknown], &other[unknown], weights);
            }
        });
        evidence
    }
}

impl Add for Products {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|row| {
            std::array::from_fn(|column| self.0[row][column] + other.0[row][column])
        }))
    }
}

impl Sum for Products {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::add)
    }
}

impl Products {
    /// How fast the misfit grows with a shift along the axis, and with one across it.
    pub fn curvatures(&self) -> DVec2 {
        DVec2::new(self.0[ALONG][ALONG], self.0[ACROSS][ACROSS])
    }

    /// The same sums for a view that `is_held` along the axis, or across it.
    pub fn without_shifts(mut self, is_held: [bool; 2]) -> Self {
        for shift in [ALONG, ACROSS].into_iter().filter(|&shift| is_held[shift]) {
            self.0[shift] = [0.0; 4];
        }
        self
    }

    /// The products of the two shifts' slopes with another term.
    fn of_shifts_with(&self, term: usize) -> DVec2 {
        DVec2::new(self.0[ALONG][term], self.0[ACROSS][term])
    }

    /// The shifts whose slopes explain a term best. A direction without any slope gets none.
    fn shifts_explaining(&self, term: usize) -> DVec2 {
        let scales =
            self.curvatures().map(|curvature| if curvature > 0.0 { curvature.sqrt().recip() } else { 0.0 });
        let correlation = COUPLING * self.0[ALONG][ACROSS] * scales.element_product();
        let normal = DMat2::from_cols_array(&[1.0, correlation, correlation, 1.0]);
        scales * (normal.inverse() * (scales * self.of_shifts_with(term)))
    }

    /// The product of the tilt's slope with a term, after the shifts have explained what they can.
    fn of_tilt_with(&self, term: usize) -> f64 {
        self.0[TILT][term] - self.of_shifts_with(TILT).dot(self.shifts_explaining(term))
    }

    /// The step of the shifts, along and across the axis, that goes with a step of the tilt.
    pub fn step_of_shifts(&self, step_of_tilt: f64) -> DVec2 {
        -self.shifts_explaining(RESIDUAL) - step_of_tilt * self.shifts_explaining(TILT)
    }
}

/// The step of the tilt, where the view or views of each of `all` products have shifts of their own.
pub(super) fn step_of_tilt(all: &[Products]) -> f64 {
    let [pull, curvature] =
        [RESIDUAL, TILT].map(|term| all.iter().map(|one| one.of_tilt_with(term)).sum::<f64>());
    if curvature > 0.0 { -pull / curvature } else { 0.0 }
}
