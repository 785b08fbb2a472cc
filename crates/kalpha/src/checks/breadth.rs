//! How far the sample reaches from the rotation axis, also where the detector does not see its outline.
//!
//! Unlike the sample's `Outline`, this counts even its faintest parts, since a solver needs room for all of them.

use super::outline::{Strips, cut_edges};
use super::sinograms::Sinograms;
use super::spread;
use crate::Scan;
use crate::rank::finite_quantile;

/// The number of detector rows in which the sample's breadth is measured.
const ROWS: usize = 9;
/// A sample is taken to reach at most this many times as far from the axis as the edge of the detector that cuts it off.
const MOST_REACH: f64 = 2.0;
/// A strip holds some of the sample if it is darker than air by this attenuation, plus the noise.
const FAINTEST: f32 = 0.002;

/// Where a sample ends along the detector's rows. Each pair has its end towards the first column, then that towards the last.
#[derive(Clone, Copy)]
pub(crate) struct Breadth {
    /// The outermost raw columns in which the sample is seen.
    columns: [f64; 2],
    /// The attenuation at each edge of the detector, as a share of the sample's median. It is 0 at an edge in air.
    edge_shares: [f32; 2],
}

impl Breadth {
    /// The breadth in some rows of the whole scan. An edge counts as cut off if it is so in most of those that hold the sample.
    ///
    /// It is nothing if the views do not show the sample.
    pub(super) fn read(scan: &Scan) -> Option<Self> {
        // A row that is cut off far within the sample has little contrast, so the rows that the checks choose may leave it out.
        let over_whole_height =
            Sinograms::of_raw_rows(scan, spread(&Vec::from_iter(0..scan.shape()[1]), ROWS));
        over_whole_height.as_ref().and_then(Self::of).or_else(|| Self::of(&Sinograms::sampled(scan)?))
    }

    fn of(sinograms: &Sinograms) -> Option<Self> {
        let rows: Vec<_> = sinograms.rows.iter().filter_map(|row| Self::of_row(sinograms, row)).collect();
        let median_share = |side: usize| {
            finite_quantile(&rows.iter().map(|row| row.edge_shares[side]).collect::<Vec<_>>(), 0.5)
        };
        let first = rows.iter().map(|row| row.columns[0]).reduce(f64::min)?;
        let last = rows.iter().map(|row| row.columns[1]).reduce(f64::max)?;
        Some(Self { columns: [first, last], edge_shares: [0, 1].map(median_share) })
    }

    /// The breadth in one `row` of some `sinograms`, if that holds any of the sample.
    fn of_row(sinograms: &Sinograms, row: &[f32]) -> Option<Self> {
        let strips = Strips::of_row(row, sinograms.width());
        let count = strips.means.len();
        let edges = [0, count - 1];
        let is_cut = cut_edges(&strips);
        let brighter = strips.brighter_edge();
        let has_sample =
            |&strip: &usize| strips.excess(strip, brighter, 0.98) > FAINTEST + 6.0 * strips.noise;
        let first = if is_cut[0] { 0 } else { (0..count).find(has_sample)? };
        let end = if is_cut[1] { count } else { (0..count).rfind(has_sample)? + 1 };
        // Unlike the greatest attenuation, the median does not depend on a dense inclusion.
        let levels: Vec<_> = (first..end).map(|strip| strips.level(strip)).collect();
        let median = finite_quantile(&levels, 0.5);
        let edge_share = |side: usize| match is_cut[side] && median > 0.0 {
            true => (finite_quantile(&strips.means[edges[side]], 0.9) / median).clamp(0.0, 1.0),
            false => 0.0,
        };
        let raw_column =
            |strip: usize| (sinograms.columns.start + strip * sinograms.width() / count) as f64 - 0.5;
        Some(Self { columns: [first, end].map(raw_column), edge_shares: [0, 1].map(edge_share) })
    }

    /// Whether the detector cuts the sample off on this `side`, which is 0 for the first column and 1 for the last.
    pub fn is_cut(self, side: usize) -> bool {
        self.edge_shares[side] > 0.0
    }

    /// The raw pixels from the axis at the raw column `center` to the sample's end on this `side`.
    ///
    /// A sample that is cut off is taken as a uniform cylinder about the axis, whose attenuation at the distance d is
    /// proportional to √(r² - d²). Its values at the edge and at the median distance then give the radius r.
    pub fn reach(self, side: usize, center: f64) -> f64 {
        let distances = self.columns.map(|column| (column - center).abs());
        let median_distance =
            ((distances[0] + distances[1]) / 4.0).max((distances[0] - distances[1]).abs() / 2.0);
        let share = f64::from(self.edge_shares[side]);
        let squared_radius =
            (distances[side].powi(2) - (share * median_distance).powi(2)) / (1.0 - share * share);
        squared_radius.sqrt().max(distances[side]).min(MOST_REACH * distances[side])
    }
}
