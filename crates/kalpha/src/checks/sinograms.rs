//! The attenuation of a few rows in a few views, without anything that is not a sound measurement.

use std::ops::Range;

use super::excerpt::{Excerpt, Pixels, sample_of, spread};
use super::{SAMPLED_ROWS, SAMPLED_VIEWS};
use crate::Scan;

use crate::center::views_off_level;
use crate::rank::finite_mean;

/// A view or a row is left out if more than this share of it has no attenuation.
const MOST_MISSING: f64 = 0.5;
/// Narrower sinograms are not looked at.
const FEWEST_COLUMNS: usize = 16;

pub(super) struct Sinograms {
    /// Each row's attenuation, `[view, column]`. All of it is finite.
    pub rows: Vec<Vec<f32>>,
    /// The number that each view has in the scan.
    pub views: Vec<usize>,
    /// The columns that have beam, among those of the lines that the sinograms were made from.
    pub columns: Range<usize>,
}

impl Sinograms {
    /// A few rows that hold a scan's sample, in many views. It is nothing if they cannot be read.
    pub fn sampled(scan: &Scan) -> Option<Self> {
        Self::of_raw_rows(scan, spread(&scan.overview().ok()?.raw_rows_with_sample(), SAMPLED_ROWS))
    }

    /// The sinograms of some raw `rows`, in rising order, with a sample of the views.
    pub fn of_raw_rows(scan: &Scan, rows: Vec<usize>) -> Option<Self> {
        let views = sample_of(scan.shape()[0], SAMPLED_VIEWS);
        let excerpt = Excerpt::read(scan, views, Pixels::of_rows(scan, rows)).ok()?;
        let [rows, width] = excerpt.pixels.shape;
        Self::of_rows(&excerpt.views, &excerpt.attenuation(scan), width, &Vec::from_iter(0..rows))
    }
    /// Gathers a `line` of attenuation for each of so many `rows`, and for each of the `views` by its place in that list.
    /// It is nothing if too little is left.
    pub fn new(views: &[usize], rows: usize, line: impl Fn(usize, usize) -> Vec<f32>) -> Option<Self> {
        let mut rows: Vec<Vec<_>> =
            (0..rows).map(|row| (0..views.len()).map(|view| line(row, view)).collect()).collect();
        let has_value = |column: &usize| {
            rows.iter().flatten().filter(|line| !line[*column].is_nan()).count() * 4
                > rows.len() * views.len()
        };
        let width = rows.first()?.first()?.len();
        let columns = (0..width).find(has_value)?..(0..width).rfind(has_value)? + 1;
        let is_measured = |line: &Vec<f32>| {
            let missing = line[columns.clone()].iter().filter(|value| value.is_nan()).count();
            missing as f64 <= MOST_MISSING * columns.len() as f64
        };
        rows.retain(|lines| {
            lines.iter().filter(|line| !is_measured(line)).count() as f64 <= MOST_MISSING * views.len() as f64
        });
        let mut kept: Vec<_> =
            (0..views.len()).filter(|&view| rows.iter().all(|lines| is_measured(&lines[view]))).collect();
        if rows.is_empty() || kept.len() < 2 || columns.len() < FEWEST_COLUMNS {
            return None;
        }
        let level = |&view: &usize| {
            rows.iter().map(|lines| finite_mean(&lines[view])).sum::<f32>() / rows.len() as f32
        };
        let is_odd = views_off_level(&kept.iter().map(level).collect::<Vec<_>>());
        if 10 * is_odd.iter().filter(|&&is_odd| is_odd).count() < kept.len() {
            kept =
                kept.into_iter().zip(is_odd).filter(|&(_, is_odd)| !is_odd).map(|(view, _)| view).collect();
        }
        let joined = |lines: &Vec<Vec<f32>>| {
            kept.iter().flat_map(|&view| filled(&lines[view][columns.clone()])).collect()
        };
        Some(Self {
            rows: rows.iter().map(joined).collect(),
            views: kept.iter().map(|&view| views[view]).collect(),
            columns,
        })
    }

    /// The sinograms of some `rows` of `images`, which are `[row, column]` with `width` columns.
    pub fn of_rows(views: &[usize], images: &[Vec<f32>], width: usize, rows: &[usize]) -> Option<Self> {
        Self::new(views, rows.len(), |row, view| images[view][rows[row] * width..][..width].to_vec())
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }
}

/// A line with each run of NaN interpolated between the values beside it.
pub(super) fn filled(line: &[f32]) -> Vec<f32> {
    let mut line = line.to_vec();
    let mut end = 0;
    while let Some(start) = (end..line.len()).find(|&column| line[column].is_nan()) {
        end = (start..line.len()).find(|&column| !line[column].is_nan()).unwrap_or(line.len());
        let sides = [start.checked_sub(1).map(|column| line[column]), line.get(end).copied()];
        let [before, after] =
            [sides[0].or(sides[1]), sides[1].or(sides[0])].map(|value| value.unwrap_or(0.0));
        for (step, value) in line[start..end].iter_mut().enumerate() {
            *value = before + (after - before) * (step + 1) as f32 / (end + 1 - start) as f32;
        }
    }
    line
}
