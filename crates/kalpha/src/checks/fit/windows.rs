//! Reducing each view of a sinogram to its averages in a few Gaussian windows along the row.

use crate::cholesky::dot;

/// A window's standard deviation, as a share of the distance between two windows.
const WIDTH: f64 = 0.6;
/// The outermost windows stay this many deviations from the ends of the row.
const INSET: f64 = 2.5;

/// A window ends this many deviations from its middle.
const REACH: f64 = 4.0;

pub(super) struct Windows {
    /// The standard deviation of each window, in columns.
    pub deviation: f64,
    columns: usize,
    windows: Vec<Window>,
}

struct Window {
    first_column: usize,
    /// The weight of each column from the first on.
    weights: Vec<f64>,
    /// How each of those weights changes as the window moves by one column.
    slopes: Vec<f64>,
}

impl Windows {
    pub fn new(count: usize, columns: usize) -> Self {
        let spacing = columns as f64 / ((count - 1) as f64 + 2.0 * INSET * WIDTH);
        let deviation = WIDTH * spacing;
        let window = |number: usize| {
            let middle = INSET * deviation - 0.5 + number as f64 * spacing;
            let own =
                (middle - REACH * deviation) as usize..columns.min((middle + REACH * deviation) as usize + 2);
            let distances: Vec<_> = own.clone().map(|column| (column as f64 - middle) / deviation).collect();
            let bell = || distances.iter().map(|distance| (-0.5 * distance * distance).exp());
            let total: f64 = bell().sum();
            let weights: Vec<_> = bell().map(|height| height / total).collect();
            // An end of the row may cut the window short, and a level row must still have no slope.
            let mean_distance = dot(&weights, &distances);
            let slope = |(weight, distance): (&f64, &f64)| weight * (distance - mean_distance) / deviation;
            Window {
                first_column: own.start,
                slopes: weights.iter().zip(&distances).map(slope).collect(),
                weights,
            }
        };
        Self { deviation, columns, windows: (0..count).map(window).collect() }
    }

    pub fn count(&self) -> usize {
        self.windows.len()
    }

    /// The averages of a sinogram, `[view, column]`, as `[view, window]`.
    pub fn averages(&self, sinogram: &[f64]) -> Vec<f64> {
        self.apply(sinogram, |window| &window.weights)
    }

    /// The derivatives of those averages along the row.
    pub fn derivatives(&self, sinogram: &[f64]) -> Vec<f64> {
        self.apply(sinogram, |window| &window.slopes)
    }

    fn apply(&self, sinogram: &[f64], weights: impl Fn(&Window) -> &[f64]) -> Vec<f64> {
        let mut sums = Vec::with_capacity(sinogram.len() / self.columns * self.count());
        for line in sinogram.chunks(self.columns) {
            sums.extend(self.windows.iter().map(|window| dot(weights(window), &line[window.first_column..])));
        }
        sums
    }
}
