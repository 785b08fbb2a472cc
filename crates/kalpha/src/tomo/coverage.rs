//! The angle that each view covers.
//!
//! In parallel beam a view and its opposite are the same, so directions lie on a circle of 180 degrees. Each
//! gets half of the gap on either side, and views of one direction share that equally.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

/// Views that are closer than this part of the mean step repeat one direction.
const REPEAT: f64 = 0.05;
/// A gap is a missing wedge if it is both this wide and this many times each of the nearest gaps.
const WEDGE_DEGREES: f64 = 10.0;
const WEDGE_STEPS: f64 = 5.0;
/// The number of gaps on either side that count as the nearest.
const NEIGHBOURS: usize = 4;

/// How a list of views covers the circle of directions.
pub(super) struct Coverage {
    /// The angle that each view covers, in radians.
    pub weights: Vec<f64>,
    /// The angle that no view covers. Stretching the nearest views over it would only add streaks.
    pub missing: f64,
    /// The number of distinct directions.
    pub directions: usize,
    /// The directions that each view covers. Views that repeat a direction have the same span.
    pub spans: Vec<Range<f64>>,
    /// The parts that make up `missing`.
    pub wedges: Vec<Wedge>,
}

/// A range of directions that no view covers.
pub(super) struct Wedge {
    pub start: f64,
    pub length: f64,
    /// A view whose span ends at the wedge's start.
    pub view_before: usize,
    /// A view whose span starts at the wedge's end.
    pub view_after: usize,
}

/// A view, and the gap from its direction to that of the next view around the circle.
struct Step {
    view: usize,
    gap: f64,
}

impl Coverage {
    /// The coverage of half a turn, on which a view and its opposite are the same.
    pub fn of(angles: &[f64]) -> Self {
        Self::with_wedge(angles, WEDGE_DEGREES)
    }

    /// The coverage of a whole turn, on which a view and its opposite differ. All angles in the result are halved.
    pub fn of_turn(angles: &[f64]) -> Self {
        let halved: Vec<_> = angles.iter().map(|angle| angle.rem_euclid(TAU) / 2.0).collect();
        Self::with_wedge(&halved, WEDGE_DEGREES / 2.0)
    }

    fn with_wedge(angles: &[f64], wedge_degrees: f64) -> Self {
        let count = angles.len();
        let steps = steps_around_circle(angles);
        let widest_gap = steps[count - 1].gap;
        let least_gap = REPEAT * (PI - widest_gap) / count as f64 + 1e-12;
        let directions: Vec<_> = steps.split_inclusive(|step| step.gap > least_gap).collect();
        let gaps: Vec<_> = directions.iter().map(|direction| direction[direction.len() - 1].gap).collect();
        let covered: Vec<_> =
            (0..gaps.len()).map(|index| covered_part(&gaps, index, wedge_degrees)).collect();

        let mut weights = vec![0.0; count];
        let mut spans = vec![0.0..0.0; count];
        let mut wedges = Vec::new();
        for (index, direction) in directions.iter().enumerate() {
            let previous = (index + gaps.len() - 1) % gaps.len();
            let within: f64 = direction[..direction.len() - 1].iter().map(|step| step.gap).sum();
            let beside = covered[previous] + covered[index];
            let first = angles[direction[0].view];
            let span = first - covered[previous] / 2.0..first + within + covered[index] / 2.0;
            for step in *direction {
                weights[step.view] = (within + beside / 2.0) / direction.len() as f64;
                spans[step.view] = span.clone();
            }
            if covered[index] < gaps[index] {
                wedges.push(Wedge {
                    start: span.end,
                    length: gaps[index] - covered[index],
                    view_before: direction[direction.len() - 1].view,
                    view_after: directions[(index + 1) % gaps.len()][0].view,
                });
            }
        }
        let missing = gaps.iter().zip(&covered).map(|(gap, covered)| gap - covered).sum();
        Self { weights, missing, directions: gaps.len(), spans, wedges }
    }
}

/// The views in the order of their directions. The list ends on the widest gap, which keeps a direction from being
/// split where the circle is cut.
fn steps_around_circle(angles: &[f64]) -> Vec<Step> {
    let count = angles.len();
    let directions: Vec<_> = angles.iter().map(|angle| angle.rem_euclid(PI)).collect();
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by(|&a, &b| directions[a].total_cmp(&directions[b]));
    let step = |rank: usize| {
        let view = order[rank];
        let next = order.get(rank + 1).map_or(directions[order[0]] + PI, |&next| directions[next]);
        Step { view, gap: next - directions[view] }
    };
    let mut steps: Vec<_> = (0..count).map(step).collect();
    let widest = (0..count).max_by(|&a, &b| steps[a].gap.total_cmp(&steps[b].gap)).unwrap_or(0);
    steps.rotate_left((widest + 1) % count);
    steps
}

/// The part of a gap that the views at its ends cover: all of it, unless it is a missing wedge.
fn covered_part(gaps: &[f64], index: usize, wedge_degrees: f64) -> f64 {
    let nearest =
        (1..=NEIGHBOURS.min(gaps.len() - 1)).flat_map(|away| [index + away, index + gaps.len() - away]);
    let usual = nearest.map(|other| gaps[other % gaps.len()]).reduce(f64::max).unwrap_or(PI);
    let gap = gaps[index];
    let is_wedge = gap > wedge_degrees.to_radians() && gap > WEDGE_STEPS * usual;
    if is_wedge { usual } else { gap }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(degrees: impl IntoIterator<Item = i32>, expected: impl Fn(usize) -> f64, missing: f64) {
        let coverage =
            Coverage::of(&degrees.into_iter().map(|angle| f64::from(angle).to_radians()).collect::<Vec<_>>());
        for (view, weight) in coverage.weights.iter().enumerate() {
            assert!(
                (weight.to_degrees() - expected(view)).abs() < 1e-9,
                "view {view}: {}",
                weight.to_degrees()
            );
        }
        assert!((coverage.missing.to_degrees() - missing).abs() < 1e-9);
    }

    #[test]
    fn repeated_directions_share_equally() {
        check(0..180, |_| 1.0, 0.0);
        check(-90..=90, |view| if view % 180 == 0 { 0.5 } else { 1.0 }, 0.0);
        check(0..=360, |view| if view % 180 == 0 { 1.0 / 3.0 } else { 0.5 }, 0.0);
        check([7, 7, 187], |_| 60.0, 0.0);
    }

    #[test]
    fn uneven_views_cover_half_of_each_gap() {
        check([100, 0, 40], |view| [70.0, 60.0, 50.0][view], 0.0);
    }

    #[test]
    fn a_coarse_part_beside_a_fine_one_is_no_wedge() {
        let expected = |view| match view {
            0 | 90 => 8.0,
            1..90 => 1.0,
            _ => 15.0,
        };
        check((0..90).chain((90..180).step_by(15)), expected, 0.0);
    }

    #[test]
    fn a_missing_wedge_is_left_empty() {
        check(-60..60, |_| 1.0, 60.0);
    }
}
