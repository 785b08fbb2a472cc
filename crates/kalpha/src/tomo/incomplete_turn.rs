//! The weights of a turn with gaps, in which a ray counts by whether its opposite was measured.
//!
//! A ray and its opposite run along one line, and together count once. If both were measured, they share the line
//! as they do in a full turn. If only one was, it has the whole line. If neither was and the gap is narrow, the views
//! beside the gap are stretched over it.
//!
//! Beyond the near edge of an offset detector, no ray stands in for a missing one. But a view whose opposite is missing
//! keeps its full weight at that edge, so the filter's edge padding estimates those lines.
//!
//! All angles are in radians, on the whole circle.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use super::Geometry;
use super::coverage::{Coverage, Wedge};
use super::weights::rise;

/// Over this angle beside a gap, a view hands its lines over to the opposite views.
const TAPER: f64 = 2f64.to_radians();
/// The widest step at which weights are sampled across the angle that a view covers.
const SAMPLE_STEP: f64 = TAPER / 4.0;
/// The widest range of unmeasured directions that the views beside it are stretched over.
pub(super) const WIDEST_BRIDGED: f64 = 20.5f64.to_radians();
/// Unmeasured directions that come this near to the end of a gap count as beside the views at that end.
const BESIDE_END: f64 = 4f64.to_radians();
/// The number of steps across half of a fan, at which unmeasured directions are sought.
const FAN_STEPS: u32 = 32;

/// A part of the circle that no view covers.
#[derive(Clone, Copy)]
struct Gap {
    start: f64,
    length: f64,
}

/// The angles by which the views at the two ends of a gap are stretched into it.
struct Stretch {
    at_start: f64,
    at_end: f64,
}

impl Gap {
    /// `wedge` is one of [`Coverage::of_turn`], whose angles are halved.
    fn of(wedge: &Wedge) -> Self {
        Self { start: 2.0 * wedge.start, length: 2.0 * wedge.length }
    }

    fn turned(self, angle: f64) -> Self {
        Self { start: self.start + angle, ..self }
    }

    fn widened(self, margin: f64) -> Self {
        Self { start: self.start - margin, length: self.length + 2.0 * margin }
    }

    /// The parts of this gap that lie in `other` too, counted from this gap's start.
    fn shared_with(self, other: Self) -> impl Iterator<Item = Range<f64>> {
        let ahead = (other.start - self.start).rem_euclid(TAU);
        let part = move |start: f64| start.max(0.0)..(start + other.length).min(self.length);
        [ahead - TAU, ahead].into_iter().map(part).filter(|part| part.end - part.start > 1e-9)
    }

    /// The stretch that covers the narrow parts at this gap's ends which lie in one of the `opposite` gaps too.
    fn stretch(self, opposite: impl Iterator<Item = Self>) -> Stretch {
        let mut stretch = Stretch { at_start: 0.0, at_end: 0.0 };
        let unmeasured = opposite.flat_map(|other| self.shared_with(other));
        for part in unmeasured.filter(|part| part.end - part.start <= WIDEST_BRIDGED) {
            if part.start < BESIDE_END {
                stretch.at_start = stretch.at_start.max(part.end);
            }
            if part.end > self.length - BESIDE_END {
                stretch.at_end = stretch.at_end.max(self.length - part.start);
            }
        }
        let stretched = stretch.at_start + stretch.at_end;
        let is_closed = stretched > 0.0 && stretched > self.length - BESIDE_END;
        if is_closed { Stretch { at_start: self.length / 2.0, at_end: self.length / 2.0 } } else { stretch }
    }

    /// 0 at an angle within this gap, rising to 1 at [`TAPER`] from it.
    fn taper(self, angle: f64) -> f64 {
        let from_start = (angle - self.start).rem_euclid(TAU);
        rise((from_start - self.length).min(TAU - from_start) / TAPER)
    }
}

/// The rays that meet the detector at one distance from the axis, in all views.
pub(super) struct RayColumn {
    /// The angle from the central ray.
    pub fan_angle: f64,
    /// The weight in a full turn. It sums to 2 with that of the opposite rays.
    pub full_turn_weight: f64,
}

/// The views of a turn with gaps.
pub(super) struct IncompleteTurn {
    /// The weight of each view as in [`Coverage::of_turn`], with its stretch.
    pub view_weights: Vec<f64>,
    /// The angles that each view covers, with its stretch.
    spans: Vec<Range<f64>>,
    /// The gaps between the views as they were measured.
    gaps: Vec<Gap>,
    /// What is left of those gaps after the stretching.
    open_gaps: Vec<Gap>,
    /// The largest fan angle of a ray whose opposite meets the detector too.
    half_fan: f64,
}

impl Geometry {
    /// The turn, if it has gaps and its rays are weighted by their opposites: on an offset detector whose halves are
    /// joined, and in a fan with several gaps.
    pub(super) fn incomplete_turn(&self) -> Option<IncompleteTurn> {
        if self.angles().is_empty() || self.is_laminar() {
            return None;
        }
        let coverage = Coverage::of_turn(self.angles());
        let is_weighted = match coverage.wedges.len() {
            0 => false,
            1 => self.overlap().is_some(),
            _ => self.has_ray_weights(),
        };
        is_weighted.then(|| IncompleteTurn::new(coverage, self.half_fan()))
    }

    /// Whether filtered backprojection weights the rays by whether their opposites were measured.
    pub(crate) fn weights_incomplete_turn(&self) -> bool {
        self.orbit().is_some_and(|orbit| orbit.incomplete_turn().is_some())
    }
}

impl IncompleteTurn {
    fn new(Coverage { weights, spans, wedges, .. }: Coverage, half_fan: f64) -> Self {
        let gaps: Vec<_> = wedges.iter().map(Gap::of).collect();
        let mut view_weights = weights;
        let mut spans: Vec<_> = spans.iter().map(|span| 2.0 * span.start..2.0 * span.end).collect();
        let mut open_gaps = Vec::new();
        for (number, (gap, wedge)) in gaps.iter().zip(&wedges).enumerate() {
            let others = gaps[..number].iter().chain(&gaps[number + 1..]);
            let opposite = others.map(|other| other.turned(PI).widened(2.0 * half_fan));
            let Stretch { at_start, at_end } = gap.stretch(opposite);
            for &view in &wedge.views_before {
                spans[view].end += at_start;
                view_weights[view] += at_start / 2.0 / wedge.views_before.len() as f64;
            }
            for &view in &wedge.views_after {
                spans[view].start -= at_end;
                view_weights[view] += at_end / 2.0 / wedge.views_after.len() as f64;
            }
            let length = gap.length - at_start - at_end;
            open_gaps.extend((length > 0.0).then_some(Gap { start: gap.start + at_start, length }));
        }
        Self { view_weights, spans, gaps, open_gaps, half_fan }
    }

    /// Fills `weights` with the weight of each of `columns` in one view. It is 2 for a ray that has its line alone.
    pub fn fill_ray_weights(&self, view: usize, columns: &[RayColumn], weights: &mut [f32]) {
        let Range { start, end } = self.spans[view];
        let samples = ((end - start) / SAMPLE_STEP).ceil().max(1.0);
        weights.fill(0.0);
        for sample in 0..samples as usize {
            let angle = start + (sample as f64 + 0.5) / samples * (end - start);
            let own = self.presence(angle);
            for (weight, column) in weights.iter_mut().zip(columns) {
                let opposite = self.presence(angle + PI - 2.0 * column.fan_angle);
                let both = own * opposite;
                let either = (own + opposite - both).max(f64::MIN_POSITIVE);
                *weight += ((both * column.full_turn_weight + 2.0 * (own - both)) / either / samples) as f32;
            }
        }
    }

    /// How far the view at an angle counts as measured: 0 within a gap, and 1 away from all gaps.
    fn presence(&self, angle: f64) -> f64 {
        self.open_gaps.iter().map(|gap| gap.taper(angle)).product()
    }

    /// The part of 180 degrees in which neither ray of a line was measured, at the distance from the axis where
    /// that part is largest. Only the lines that both halves of the turn can see count.
    pub fn unmeasured(&self) -> f64 {
        self.missing_on_both_sides(&self.gaps)
    }

    /// Whether stretched views cover all that is [unmeasured](Self::unmeasured).
    pub fn is_bridged(&self) -> bool {
        self.missing_on_both_sides(&self.open_gaps) == 0.0
    }

    fn missing_on_both_sides(&self, gaps: &[Gap]) -> f64 {
        let at_step = |step: u32| {
            let to_opposite = PI - 2.0 * self.half_fan * f64::from(step) / f64::from(FAN_STEPS);
            let pairs = gaps.iter().flat_map(|gap| gaps.iter().map(move |other| (gap, other)));
            let parts = pairs.flat_map(|(gap, other)| gap.shared_with(other.turned(to_opposite)));
            parts.map(|part| part.end - part.start).sum::<f64>() / 2.0
        };
        (0..=FAN_STEPS).map(at_step).fold(0.0, f64::max)
    }
}
