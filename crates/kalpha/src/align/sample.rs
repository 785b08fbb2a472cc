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
/// The air of a view is compared with that of this many views before it, and as many after it.
const NEARBY_VIEWS: usize = 7;
/// The values of a sample cancel if their mean is below this share of their mean magnitude.
const CANCELLING: f64 = 0.8;
/// How many times as wide as the field of view the slices are, where only the detail of the views is matched.
pub(super) const MOST_WIDENING: f64 = 1.3;

pub(super) struct Sample {
    /// For each view, whether its first and its last columns show air.
    pub edges_in_air: Vec<[bool; 2]>,
    /// Whether it is wider than the view.
    is_truncated: bool,
    /// Whether its negative values cancel much of its positive ones.
    is_cancelling: bool,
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

    /// Whether an attenuation is too little above that of the `air` to be of the sample.
    fn is_air(&self, attenuation: f32, air: f32) -> bool {
        attenuation - air <= THIN_EDGE * (self.whole - air).abs()
    }
}

/// The attenuation of the air in one view, from the means of `all`. It is that of the view's thinner edge, unless the sample
/// has moved over both edges.
fn air_in(all: &[Means], view: usize) -> f32 {
    let nearby = &all[view.saturating_sub(NEARBY_VIEWS)..all.len().min(view + NEARBY_VIEWS + 1)];
    let usual = median(&mut nearby.iter().map(Means::thinner_edge).collect::<Vec<_>>());
    let own = &all[view];
    // A weaker beam would darken both edges alike.
    let are_edges_alike = own.edges.iter().all(|&edge| own.is_air(edge, own.thinner_edge()));
    if are_edges_alike || own.is_air(own.thinner_edge(), usual) { own.thinner_edge() } else { usual }
}

impl Sample {
    /// Looks at the views of a level, and fills their margins. From each it subtracts the attenuation of the air. For a
    /// sample wider than the view it takes that of the thinner edge, which is coarse enough to be left out.
    pub fn of(problem: &Problem, level: &mut Level) -> Self {
        let pixels = level.grid.pixels();
        let columns = level.grid.shape[1];
        let means: Vec<_> = level.values.par_chunks(pixels).map(|view| Means::of(view, columns)).collect();
        let usual = |part: fn(&Means) -> f32| median(&mut means.iter().map(part).collect::<Vec<_>>());
        let is_truncated =
            !problem.has_air_beside && usual(Means::thinner_edge) > THICK_EDGE * usual(|means| means.whole);
        let of_view =
            |view: usize| if is_truncated { means[view].thinner_edge() } else { air_in(&means, view) };
        let airs: Vec<_> = (0..means.len()).map(of_view).collect();
        let in_air =
            |(means, &air): (&Means, &f32)| means.edges.map(|edge| !is_truncated && means.is_air(edge, air));
        let edges_in_air: Vec<_> = means.iter().zip(&airs).map(in_air).collect();

        let views = level.values.par_chunks_mut(pixels).zip(airs).zip(&edges_in_air);
        views.for_each(|((view, air), &[is_left_air, is_right_air])| {
            view.iter_mut().for_each(|value| *value = if value.is_finite() { *value - air } else { 0.0 });
            for line in view.chunks_mut(columns) {
                let left = if is_left_air { 0.0 } else { line[MARGIN] };
                let right = if is_right_air { 0.0 } else { line[columns - MARGIN - 1] };
                line[..MARGIN].fill(left);
                line[columns - MARGIN..].fill(right);
            }
        });
        Self { edges_in_air, is_truncated, is_cancelling: false, is_laminar: problem.is_laminar() }
    }

    /// Notes whether the values cancel, in the `coarsest` level, which has the least noise.
    pub fn with_signs_of(self, coarsest: &Level) -> Self {
        let sum =
            |part: fn(f32) -> f32| coarsest.values.iter().map(|&value| f64::from(part(value))).sum::<f64>();
        Self { is_cancelling: sum(|value| value).abs() < CANCELLING * sum(f32::abs), ..self }
    }

    /// Whether the coarse part of the views is removed along the axis, and across it.
    pub fn loses_coarse_part(&self) -> [bool; 2] {
        [self.is_truncated || self.is_laminar, self.is_truncated]
    }

    /// Whether the views are matched as they are.
    pub fn is_matched_whole(&self) -> bool {
        self.loses_coarse_part() == [false; 2]
    }

    /// Why a slow drift across the axis gives views that another sample could have given, if it does. In laminography it never does.
    pub fn cause_of_hidden_drift(&self) -> Option<&'static str> {
        match self {
            Self { is_laminar: true, .. } => None,
            Self { is_truncated: true, .. } => Some("the sample is wider than the view"),
            Self { is_cancelling: true, .. } => {
                Some("the sample's negative values cancel much of its positive ones")
            }
            _ => None,
        }
    }

    /// How many times as wide as the field of view its slices are.
    pub fn widening(&self) -> f64 {
        if self.is_matched_whole() { 1.0 } else { MOST_WIDENING }
    }
}
