//! The sinograms by which the geometry is judged: the sample's shadow and some air beside it, in about a hundred columns.

use std::ops::Range;

use crate::rank::median;

const MOST_COLUMNS: usize = 96;
/// The share of the variance of noise that [`Binned::blurred`] leaves.
pub(super) const BLUR_GAIN: f64 = 70.0 / 256.0;
/// Beside the sample's shadow, this share of its width is kept as air.
const AIR_MARGIN: f64 = 0.1;
/// An axis within this many columns of an edge leaves too few opposite rays to judge by.
const NEAR_EDGE: f64 = 7.0;

/// The columns in which the sample is seen in some view.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Shadow {
    pub columns: Range<usize>,
    /// Whether the sample goes on beyond the first of these columns, and beyond the last.
    pub is_cut: [bool; 2],
}

/// Columns and lengths are binned ones, unless they are called raw.
pub(super) struct Binned {
    /// Each row's attenuation, `[view, column]`.
    pub rows: Vec<Vec<f64>>,
    pub columns: usize,
    /// The raw columns in a binned one.
    pub bin: f64,
    /// The raw column of the middle of the first binned one.
    origin: f64,
    /// Where the sample's shadow begins and ends.
    pub ends: [f64; 2],
    /// Whether the sample goes on beyond each of those ends.
    pub is_cut: [bool; 2],
    /// The distance from the source to the detector, in a fan.
    pub source_detector: Option<f64>,
}

impl Binned {
    /// `rows` are finite attenuations, each `[view, column]` with `width` columns. Their first column is at the raw column
    /// `first_raw`, and each has `raw_step` raw ones. `source_detector` is in raw columns.
    pub fn new(
        rows: &[Vec<f32>],
        shadow: &Shadow,
        width: usize,
        [first_raw, raw_step]: [f64; 2],
        source_detector: Option<f64>,
    ) -> Self {
        let margin =
            |is_cut: bool| if is_cut { 0 } else { (AIR_MARGIN * shadow.columns.len() as f64) as isize };
        let first = shadow.columns.start as isize - margin(shadow.is_cut[0]);
        let length = (shadow.columns.end as isize + margin(shadow.is_cut[1]) - first) as usize;
        let bin = length.div_ceil(MOST_COLUMNS);
        let columns = length / bin;
        let binned = |line: &[f32]| {
            let strip = width.div_ceil(64);
            let air =
                [&line[..strip], &line[width - strip..]].map(|edge| edge.iter().sum::<f32>() / strip as f32);
            let value =
                |at: isize| if at < 0 { air[0] } else { line.get(at as usize).copied().unwrap_or(air[1]) };
            let sum = |start: isize| f64::from((start..start + bin as isize).map(value).sum::<f32>());
            (0..columns).map(|column| sum(first + (column * bin) as isize) / bin as f64).collect::<Vec<_>>()
        };
        let origin = first as f64 + (bin - 1) as f64 / 2.0;
        let ends = [shadow.columns.start as f64 - 1.0, shadow.columns.end as f64];
        Self {
            rows: rows.iter().map(|row| row.chunks(width).flat_map(binned).collect()).collect(),
            columns,
            bin: raw_step * bin as f64,
            origin: first_raw + raw_step * origin,
            ends: ends.map(|end| (end - origin) / bin as f64),
            is_cut: shadow.is_cut,
            source_detector: source_detector.map(|distance| distance / (raw_step * bin as f64)),
        }
    }

    pub fn raw_column(&self, column: f64) -> f64 {
        self.origin + self.bin * column
    }

    pub fn column_of_raw(&self, raw: f64) -> f64 {
        (raw - self.origin) / self.bin
    }

    pub fn views(&self) -> usize {
        self.rows[0].len() / self.columns
    }

    /// Whether the sample is wholly in view.
    pub fn is_whole(&self) -> bool {
        self.is_cut == [false; 2]
    }

    /// Whether an axis at this column is near an edge that cuts the sample.
    pub fn is_near_cut_edge(&self, center: f64) -> bool {
        self.is_cut[0] && center < NEAR_EDGE
            || self.is_cut[1] && center > (self.columns - 1) as f64 - NEAR_EDGE
    }

    /// The usual difference between the greatest and the least attenuation of a view's row.
    pub fn height(&self) -> f64 {
        let range = |line: &[f64]| {
            line.iter().copied().fold(f64::MIN, f64::max) - line.iter().copied().fold(f64::MAX, f64::min)
        };
        median(&mut self.rows.iter().flat_map(|row| row.chunks(self.columns)).map(range).collect::<Vec<_>>())
    }

    /// The standard deviation of one value.
    pub fn noise(&self) -> f64 {
        noise_of(&self.rows[self.rows.len() / 2])
    }

    /// The angle from the ray through the axis to the ray that is so many columns from it.
    pub fn fan_angle(&self, from_axis: f64) -> f64 {
        self.source_detector.map_or(0.0, |distance| (from_axis / distance).atan())
    }

    /// The rows after a blur of about one column, which calms noise, stripes and the sharpest edges.
    pub fn blurred(&self) -> Vec<Vec<f64>> {
        let blur = |line: &[f64]| {
            let tap = |column: usize, (offset, weight): (usize, f64)| {
                weight / 16.0 * line[(column + offset).saturating_sub(2).min(line.len() - 1)]
            };
            let taps = || (0..).zip([1.0, 4.0, 6.0, 4.0, 1.0]);
            (0..line.len()).map(|column| taps().map(|each| tap(column, each)).sum()).collect::<Vec<f64>>()
        };
        self.rows.iter().map(|row| row.chunks(self.columns).flat_map(blur).collect()).collect()
    }
}

/// The derivative of a line at one column.
pub(super) fn slope(line: &[f64], column: usize) -> f64 {
    (line[(column + 1).min(line.len() - 1)] - line[column.saturating_sub(1)]) / 2.0
}

/// The standard deviation of the noise on three or more values that are otherwise smooth.
pub(super) fn noise_of(values: &[f64]) -> f64 {
    let mut bends: Vec<_> =
        values.array_windows().map(|[before, own, after]| (before + after - 2.0 * own).abs()).collect();
    // The median magnitude of a second difference is 1.65 deviations of one value.
    median(&mut bends) / 1.65
}
