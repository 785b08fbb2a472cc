//! The angle that each view covers.
//!
//! In parallel beam a view and its opposite are the same, so directions lie on a circle of 180 degrees. Each
//! gets half of the gap on either side, and views of one direction share that equally.

use std::f64::consts::{PI, TAU};

/// Views that are closer than this part of the mean step repeat one direction.
const REPEAT: f64 = 0.05;
/// A gap is a missing wedge if it is both this wide and this many times each of the nearest gaps.
const WEDGE_DEGREES: f64 = 10.0;
const WEDGE_STEPS: f64 = 5.0;
const NEIGHBOURS: usize = 4;

pub(super) struct Coverage {
    /// In radians, for each view.
    pub weights: Vec<f64>,
    /// The angle that no view covers. Stretching the nearest views over it would only add streaks.
    pub missing: f64,
    pub directions: usize,
}

impl Coverage {
    pub fn of(angles: &[f64]) -> Self {
        Self::with_wedge(angles, WEDGE_DEGREES)
    }

    /// Of a whole turn, on which a view and its opposite differ. All angles in the result are halved.
    pub fn of_turn(angles: &[f64]) -> Self {
        Self::with_wedge(
            &angles.iter().map(|angle| angle.rem_euclid(TAU) / 2.0).collect::<Vec<_>>(),
            WEDGE_DEGREES / 2.0,
        )
    }

    fn with_wedge(angles: &[f64], degrees: f64) -> Self {
        let count = angles.len();
        let mut views: Vec<(f64, usize)> = angles.iter().map(|angle| angle.rem_euclid(PI)).zip(0..).collect();
        views.sort_by(|a, b| a.0.total_cmp(&b.0));
        let gap_after =
            |rank: usize| views.get(rank + 1).map_or(views[0].0 + PI, |next| next.0) - views[rank].0;
        let mut steps: Vec<(usize, f64)> = (0..count).map(|rank| (views[rank].1, gap_after(rank))).collect();
        // Ending on the widest gap keeps a direction from being split where the circle is cut.
        let widest = (0..count).max_by(|&a, &b| steps[a].1.total_cmp(&steps[b].1)).unwrap_or(0);
        steps.rotate_left((widest + 1) % count);

        let least_gap = REPEAT * (PI - steps[count - 1].1) / count as f64 + 1e-12;
        let directions: Vec<_> = steps.split_inclusive(|&(_, gap)| gap > least_gap).collect();
        let gaps: Vec<_> = directions.iter().map(|direction| direction[direction.len() - 1].1).collect();
        let bridged: Vec<_> = (0..gaps.len()).map(|place| bridged(&gaps, place, degrees)).collect();
        let mut weights = vec![0.0; count];
        for (place, direction) in directions.iter().enumerate() {
            let within: f64 = direction[..direction.len() - 1].iter().map(|(_, gap)| gap).sum();
            let beside = bridged[(place + gaps.len() - 1) % gaps.len()] + bridged[place];
            direction
                .iter()
                .for_each(|&(view, _)| weights[view] = (within + beside / 2.0) / direction.len() as f64);
        }
        Self {
            weights,
            missing: gaps.iter().zip(&bridged).map(|(gap, bridged)| gap - bridged).sum(),
            directions: gaps.len(),
        }
    }
}

/// The part of a gap that the views at its ends cover.
fn bridged(gaps: &[f64], place: usize, degrees: f64) -> f64 {
    let near =
        (1..=NEIGHBOURS.min(gaps.len() - 1)).flat_map(|away| [place + away, place + gaps.len() - away]);
    let usual = near.map(|other| gaps[other % gaps.len()]).reduce(f64::max).unwrap_or(PI);
    if gaps[place] > degrees.to_radians() && gaps[place] > WEDGE_STEPS * usual { usual } else { gaps[place] }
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
