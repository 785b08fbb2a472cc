//! How much of a crystal the beam lights. The beam is a uniform disc, and goes through the crystal's middle.

use glam::{DVec2, Vec3Swizzles};

use super::Crystal;

/// The crystal is sampled by lines along one edge. These are their counts along the other two.
const LINES: [usize; 2] = [64, 256];

/// The share of a crystal that lies within `radius` of the beam's axis.
pub(super) fn lit_share(crystal: &Crystal, radius: f64) -> f64 {
    // The crystal's edges as the beam sees them, in radii.
    let mut edges = [0, 1, 2].map(|axis| crystal.cell.col(axis).xy() * crystal.counts()[axis] / radius);
    let corner = |[b, c]: [f64; 2]| (edges[0] + b * edges[1] + c * edges[2]) / 2.0;
    if [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
        .map(corner)
        .iter()
        .all(|corner| corner.length() <= 1.0)
    {
        return 1.0;
    }
    // The lines run along the longest edge, which becomes the x axis.
    edges.sort_by(|one, other| other.length().total_cmp(&one.length()));
    let (direction, length) = edges[0].normalize_and_length();
    let mut others =
        [edges[1], edges[2]].map(|edge| DVec2::new(direction.dot(edge), direction.perp_dot(edge)));
    others.sort_by(|one, other| other.y.abs().total_cmp(&one.y.abs()));
    let [steeper, flatter] = others;

    let lit_part_of_line = |middle: DVec2| {
        let half_chord = (1.0 - middle.y.powi(2)).max(0.0).sqrt();
        let lit = (middle.x + length / 2.0).min(half_chord) - (middle.x - length / 2.0).max(-half_chord);
        lit.max(0.0) / length
    };
    let lit_part_of_layer = |place: f64| {
        let middle = place * flatter;
        // Only the lines between these places along the steeper edge pass the axis within a radius.
        let ends = [-1.0, 1.0].map(|side| ((side - middle.y) / steeper.y).clamp(-0.5, 0.5));
        let mean = mean_between(ends, LINES[0], |place| lit_part_of_line(middle + place * steeper));
        mean * (ends[1] - ends[0]).abs()
    };
    mean_between([-0.5, 0.5], LINES[1], lit_part_of_layer)
}

/// The mean of a function between two ends, by the midpoint rule.
fn mean_between([start, end]: [f64; 2], points: usize, function: impl Fn(f64) -> f64) -> f64 {
    let place = |point: usize| start + (end - start) * (point as f64 + 0.5) / points as f64;
    (0..points).map(place).map(function).sum::<f64>() / points as f64
}
