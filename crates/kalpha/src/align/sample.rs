//! What the views show of a sample as a whole, which decides how they are matched.
//!
//! A sample with air beside it is modelled as it is, within a disc. That fixes slow drifts well.
//! No volume explains the coarse part of a wider sample's views, or of any in laminography, so only their detail is matched.

use rayon::prelude::*;

use super::levels::MARGIN;
use super::{Level, Problem};
use crate::rank::{finite_mean, median};

/// The air is looked for in one of this many columns at each edge.
const EDGE_SHARE: usize = 32;
/// A sample is wider than the view if its thinner edge attenuates by this share of its mean, or more.
const THICK_EDGE: f32 = 0.35;
/// An edge shows air if it is within this share of the view's mean of the thinner edge.
const THIN_EDGE: f32 = 0.03;
/// How many times as wide as the field of view the slices are, where only the detail of the views is matched.
pub(super) const MOST_WIDENING: f64 = 1.3;

pub(super) struct Sample {
    /// For each view, whether its first and its last columns show air.
    pub edges_in_air: Vec<[bool; 2]>,
    /// Whether it is wider than the view.
    is_truncated: bool,
    is_laminar: bool,
}

/// The mean attenuations of one view.
struct Means {
    edges: [f32; 2],
    whole: f32,
}

impl Means {
    fn of(view: &[f32], columns: usize) -> Self {
        let of_columns = |wanted: std::ops::Range<usize>| {
            finite_mean(
                &view.chunks(columns).flat_map(|line| &line[wanted.clone()]).copied().collect::<Vec<_>>(),
            )
        };
        let end = columns - MARGIN;
        let edge = (end - MARGIN).div_ceil(EDGE_SHARE);
        Self {
            edges: [MARGIN..MARGIN + edge, end - edge..end].map(of_columns),
            whole: of_columns(MARGIN..end),
        }
    }

    fn thinner_edge(&self) -> f32 {
        self.edges[0].min(self.edges[1])
    }

    fn edges_in_air(&self) -> [bool; 2] {
        self.edges.map(|edge| edge - self.thinner_edge() <= THIN_EDGE * (self.whole - self.thinner_edge()))
    }
}

impl Sample {
    /// Looks at the views of a level, and fills their margins. From each it subtracts the attenuation of its thinner edge, which
    /// is air, or else coarse enough to be left out.
    pub fn of(problem: &Problem, level: &mut Level) -> Self {
        let pixels = level.grid.pixels();
        let columns = level.grid.shape[1];
        let means: Vec<_> = level.values.par_chunks(pixels).map(|view| Means::of(view, columns)).collect();
        let usual = |part: fn(&Means) -> f32| median(&mut means.iter().map(part).collect::<Vec<_>>());
        let is_truncated =
            !problem.has_air_beside && usual(Means::thinner_edge) > THICK_EDGE * usual(|means| means.whole);
        let edges_in_air: Vec<_> =
            means.iter().map(|means| if is_truncated { [false; 2] } else { means.edges_in_air() }).collect();

        let views = level.values.par_chunks_mut(pixels).zip(&means).zip(&edges_in_air);
        views.for_each(|((view, means), &[is_left_air, is_right_air])| {
            let air = means.thinner_edge();
            view.iter_mut().for_each(|value| *value = if value.is_finite() { *value - air } else { 0.0 });
            for line in view.chunks_mut(columns) {
                let left = if is_left_air { 0.0 } else { line[MARGIN] };
                let right = if is_right_air { 0.0 } else { line[columns - MARGIN - 1] };
                line[..MARGIN].fill(left);
                line[columns - MARGIN..].fill(right);
            }
        });
        Self { edges_in_air, is_truncated, is_laminar: problem.is_laminar() }
    }

    /// Whether the coarse part of the views is removed along the axis, and across it.
    pub fn loses_coarse_part(&self) -> [bool; 2] {
        [self.is_truncated || self.is_laminar, self.is_truncated]
    }

    /// Whether the views are matched as they are.
    pub fn is_matched_whole(&self) -> bool {
        self.loses_coarse_part() == [false; 2]
    }

    /// Whether a slow drift across the axis gives views that another sample could have given. In laminography it does not.
    pub fn hides_drift(&self) -> bool {
        self.is_truncated && !self.is_laminar
    }

    /// How many times as wide as the field of view its slices are.
    pub fn widening(&self) -> f64 {
        if self.is_matched_whole() { 1.0 } else { MOST_WIDENING }
    }
}
