//! Finding the columns that are stuck or that flicker, which the method `vo` interpolates.
//!
//! Such a column is much smoother or much rougher from view to view than its neighbours. In a scan with little noise the
//! sample can make a sound column so too. So a second sign is needed, which is noise or an edge that the detector makes.

use std::ops::Range;

use super::evidence::Evidence;
use super::smoothing::{Line, mirrored, running_median};
use crate::ops::stripes::{BANDS, Profile};

/// A column may be stuck if its roughness is below this share of the usual roughness around it.
const STUCK: f32 = 0.25;
/// A column may flicker if its roughness is above this multiple of the usual roughness around it.
const FLICKERING: f32 = 2.0;
/// Roughness below this is rounding.
const LEAST_ROUGHNESS: f32 = 1e-4;
/// The usual roughness is the median of the columns within this reach.
const USUAL_REACH: usize = 8;
/// How often in a scan the sample may take a column through the whole range of its values. More roughness is noise.
const MOST_SWEEPS: f32 = 6.0;
/// If more than one column in so many seems dead, the signs cannot be trusted, and none is.
const LEAST_COLUMNS_PER_DEAD: usize = 8;

/// How the roughness of a column compares with the usual roughness around it.
#[derive(Clone, Copy, PartialEq)]
enum Roughness {
    Low,
    Usual,
    High,
}

/// For a dead column, the nearest sound ones on each side. For a sound one, itself twice. The bands must be sorted.
#[inline(always)]
pub(super) fn sound_neighbours(profiles: &[Profile], evidence: &Evidence, views: usize) -> Vec<[usize; 2]> {
    let is_dead = dead_columns(profiles, evidence, views);
    let is_credible = is_dead.iter().filter(|&&dead| dead).count() * LEAST_COLUMNS_PER_DEAD <= profiles.len();
    let is_sound = |column: &usize| !is_credible || !is_dead[*column];
    let around = |column: usize| {
        let left = (0..=column).rfind(is_sound);
        let right = (column..profiles.len()).find(is_sound);
        [left.or(right), right.or(left)].map(|source| source.unwrap_or(column))
    };
    (0..profiles.len()).map(around).collect()
}

/// Whether each column is dead.
#[inline(always)]
fn dead_columns(profiles: &[Profile], evidence: &Evidence, views: usize) -> Vec<bool> {
    let roughness = |column: usize| profiles[column].roughness + LEAST_ROUGHNESS;
    let padded: Line<1> = mirrored(profiles.len(), USUAL_REACH).map(|column| [roughness(column)]).collect();
    let usual = &running_median(&padded, USUAL_REACH).into_flattened()[USUAL_REACH..];
    let is_noisy = |column: usize| {
        let range = profiles[column].bands[BANDS - 1] - profiles[column].bands[0];
        roughness(column) - MOST_SWEEPS * range / views as f32 > FLICKERING * usual[column]
    };
    let kind = |column: usize| match roughness(column) / usual[column] {
        ..STUCK => Roughness::Low,
        ..=FLICKERING => Roughness::Usual,
        _ => Roughness::High,
    };

    let mut is_dead: Vec<_> = (0..profiles.len()).map(is_noisy).collect();
    let kinds: Vec<_> = (0..profiles.len()).map(kind).collect();
    let mut first = 0;
    for run in kinds.chunk_by(Roughness::eq) {
        let columns = first..first + run.len();
        first = columns.end;
        if edge_of_detector(evidence, &columns, run[0]) > usual[columns.start] {
            is_dead[columns].fill(true);
        }
    }
    is_dead
}

/// The size of the step by which the detector sets apart a run of `columns` that all have this `roughness`.
fn edge_of_detector(evidence: &Evidence, columns: &Range<usize>, roughness: Roughness) -> f32 {
    let steps = &evidence.steps;
    let touching = steps[columns.start.saturating_sub(1)..columns.end.min(steps.len())].iter();
    match roughness {
        Roughness::Usual => 0.0,
        Roughness::High => touching.map(|step| step.peak.min(step.sharp_peak)).fold(0.0, f32::max),
        Roughness::Low => {
            // A stuck column on the axis is its own mirror image, so two sharp edges will do.
            let sharp_peak = |place: usize| steps.get(place).map_or(0.0, |step| step.sharp_peak);
            let left = columns.start.checked_sub(1).map_or(0.0, sharp_peak);
            let right = sharp_peak(columns.end - 1);
            touching.map(|step| step.peak).fold(left.min(right), f32::max)
        }
    }
}
