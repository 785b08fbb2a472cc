//! Filtered backprojection of a turn with gaps, in which a ray counts by whether its opposite was measured.
//!
//! The turn is first completed: each gap is filled with copies of the views at its two ends. A ray and its opposite run
//! along one line, and together count once. If both were measured, or both are copies, they share the line as they do in a
//! full turn. If only one was measured, it has the whole line. So copies count only for lines that nothing measured.
//!
//! All angles are in radians, on the whole circle.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use super::Geometry;
use super::coverage::{Coverage, Wedge};
use super::geometry::TurnedView;
use super::weights::rise;

/// The widest step between the copies in a gap.
const WIDEST_COPY_STEP: f64 = 1f64.to_radians();
/// Over this angle beside a gap, a view hands its lines over to the opposite views.
const TAPER: f64 = 2f64.to_radians();
/// The widest step at which weights are sampled across the angle that a view covers.
const SAMPLE_STEP: f64 = TAPER / 4.0;
/// The number of steps across half of a fan, at which unmeasured directions are sought.
const FAN_STEPS: u32 = 32;

/// A part of the circle that no measured view covers.
#[derive(Clone, Copy)]
struct Gap {
    start: f64,
    length: f64,
}

impl Gap {
    /// `wedge` is one of [`Coverage::of_turn`], whose angles are halved.
    fn of(wedge: &Wedge) -> Self {
        Self { start: 2.0 * wedge.start, length: 2.0 * wedge.length }
    }

    /// The angle that this gap shares with `other`, after that has been turned.
    fn shared_with(self, other: Self, turn: f64) -> f64 {
        let ahead = (other.start + turn - self.start).rem_euclid(TAU);
        let shared = |start: f64| ((start + other.length).min(self.length) - start.max(0.0)).max(0.0);
        shared(ahead - TAU) + shared(ahead)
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
    /// How far these rays and their opposites can stand in for each other: 1 where both meet the detector, and else 0.
    pub redundancy: f64,
}

/// A turn with gaps. The views of the *completed* turn are the measured ones, followed by the copies.
pub(super) struct IncompleteTurn {
    gaps: Vec<Gap>,
    measured_views: usize,
    copies: Vec<TurnedView>,
    /// The angles that each view of the completed turn covers.
    spans: Vec<Range<f64>>,
}

impl Geometry {
    /// The turn, if it has gaps and its rays are weighted by their opposites: on an offset detector whose halves are
    /// joined, and in a fan with several gaps.
    pub(super) fn incomplete_turn(&self) -> Option<IncompleteTurn> {
        if self.angles().is_empty() || self.is_laminar() || !self.has_ray_weights() {
            return None;
        }
        let gaps = Coverage::of_turn(self.angles()).wedges.len();
        let fewest_gaps = if self.overlap().is_some() { 1 } else { 2 };
        (gaps >= fewest_gaps).then(|| IncompleteTurn::new(self.angles(), self.columns))
    }

    /// Whether filtered backprojection completes a turn with gaps.
    pub(crate) fn is_turn_completed(&self) -> bool {
        self.orbit().is_some_and(|orbit| orbit.incomplete_turn().is_some())
    }

    /// This geometry with the views of the completed `turn`, if there is one. The turn must be that of its orbit.
    pub(super) fn completed(&self, turn: Option<&IncompleteTurn>) -> Self {
        turn.map_or_else(|| self.clone(), |turn| self.with_turned_views(&turn.copies))
    }
}

/// The copies that fill a wedge. Each is of the nearer of the views at the wedge's ends.
///
/// They have the step of the views beside the wedge, since a coarser one would leave streaks. But they need not be closer
/// than the step that moves the far end of a row of `columns` by a pixel.
fn copies_in(wedge: &Wedge, angles: &[f64], columns: usize) -> impl Iterator<Item = TurnedView> + use<> {
    let Wedge { view_before, view_after, .. } = *wedge;
    let between = (angles[view_after] - angles[view_before]).rem_euclid(TAU);
    let measured_step = between - Gap::of(wedge).length;
    let step = measured_step.max(1.0 / columns as f64).min(WIDEST_COPY_STEP);
    let steps = (between / step).round() as u32;
    (1..steps).map(move |step| {
        let angle = between * f64::from(step) / f64::from(steps);
        match 2 * step < steps {
            true => TurnedView { view: view_before, angle },
            false => TurnedView { view: view_after, angle: angle - between },
        }
    })
}

impl IncompleteTurn {
    fn new(measured: &[f64], columns: usize) -> Self {
        let mut angles: Vec<_> = measured.iter().map(|angle| angle.rem_euclid(TAU)).collect();
        let mut gaps = Vec::new();
        let mut copies = Vec::new();
        // A gap that is close to a wider one counts as a wedge only once that has been filled.
        loop {
            let Coverage { wedges, spans, .. } = Coverage::of_turn(&angles);
            if wedges.is_empty() {
                let spans = spans.iter().map(|halved| 2.0 * halved.start..2.0 * halved.end).collect();
                return Self { gaps, measured_views: measured.len(), copies, spans };
            }
            for wedge in &wedges {
                gaps.push(Gap::of(wedge));
                for copy in copies_in(wedge, &angles, columns) {
                    angles.push(angles[copy.view] + copy.angle);
                    copies.push(copy);
                }
            }
        }
    }

    /// The measured view whose frame a view of the completed turn has.
    pub fn frame_of(&self, view: usize) -> usize {
        view.checked_sub(self.measured_views).map_or(view, |copy| self.copies[copy].view)
    }

    /// Fills `weights` with the weight of each of `columns` in one view of the completed turn. It is 2 for a ray that has
    /// its line alone.
    pub fn fill_ray_weights(&self, view: usize, columns: &[RayColumn], weights: &mut [f32]) {
        let Range { start, end } = self.spans[view];
        let samples = ((end - start) / SAMPLE_STEP).ceil().max(1.0);
        weights.iter_mut().zip(columns).for_each(|(weight, column)| *weight = column.full_turn_weight as f32);
        for sample in 0..samples as usize {
            let angle = start + (sample as f64 + 0.5) / samples * (end - start);
            let own = self.measured_share(angle);
            for (weight, column) in
                weights.iter_mut().zip(columns).filter(|(_, column)| column.redundancy > 0.0)
            {
                let opposite = self.measured_share(angle + PI - 2.0 * column.fan_angle);
                let taken = own * (1.0 - opposite) * (2.0 - column.full_turn_weight);
                let given = (1.0 - own) * opposite * column.full_turn_weight;
                *weight += (column.redundancy * (taken - given) / samples) as f32;
            }
        }
    }

    /// How far the view at an angle counts as measured: 0 within a gap, and 1 away from all gaps.
    fn measured_share(&self, angle: f64) -> f64 {
        self.gaps.iter().map(|gap| gap.taper(angle)).product()
    }

    /// The part of 180 degrees in which neither ray of a line was measured, at the fan angle up to `half_fan` where that
    /// part is largest.
    pub fn unmeasured(&self, half_fan: f64) -> f64 {
        let at_step = |step: u32| {
            let to_opposite = PI - 2.0 * half_fan * f64::from(step) / f64::from(FAN_STEPS);
            let of_gap =
                |gap: &Gap| self.gaps.iter().map(|&other| gap.shared_with(other, to_opposite)).sum::<f64>();
            self.gaps.iter().map(of_gap).sum::<f64>() / 2.0
        };
        (0..=FAN_STEPS).map(at_step).fold(0.0, f64::max)
    }
}
