//! The GPU's list of work: which views may reach each tile of the grid.
//!
//! A tile is summed in several *pieces* where one would be too long, as near the middle, which all views
//! cross, and where samples wrap around the grid's edge. Its pieces are then added in a fixed order.

use std::f64::consts::{PI, SQRT_2, TAU};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::window::RADIUS;

/// The side of a tile, in cells.
pub(super) const TILE: usize = 4;
/// Half the side of the square around a tile's middle whose samples reach the tile.
pub(super) const REACH: f64 = (TILE - 1) as f64 / 2.0 + RADIUS;
/// No cell that is further than this outside the circle of the samples gets anything.
pub(super) const MARGIN: f64 = RADIUS * SQRT_2;
const MOST_VIEWS: usize = 64;
pub(super) const LENGTH_BITS: u32 = MOST_VIEWS.ilog2() + 1;
/// As a piece's slot: the piece is all of its tile, and goes straight to the grid.
pub(super) const WHOLE: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Piece {
    /// In tiles from frequency zero, before wrapping.
    place: [i16; 2],
    /// Two runs of views, which go on cyclically. Each has its length in its low [`LENGTH_BITS`], and its first view above.
    runs: [u32; 2],
    slot: u32,
}

/// A tile whose pieces fill consecutive slots.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Merge {
    place: [i16; 2],
    first_slot: u32,
    slots: u32,
}

pub(super) struct Tiles {
    pub pieces: Vec<Piece>,
    pub merges: Vec<Merge>,
    pub slots: usize,
}

/// More slots than any views need: a tile that is split has at least half-full pieces, or lies at the edge.
pub(super) fn most_slots(side: usize, views: usize) -> usize {
    let crossings_a_view = (side as f64 * 2.0 * REACH * SQRT_2) as usize / (TILE * TILE) + 16;
    2 * crossings_a_view * views.div_ceil(MOST_VIEWS) + 4 * side
}

impl Tiles {
    /// The views' lines pass frequency zero at a `distance` in cells, and have these `normals`, in rising order.
    pub fn new(side: usize, normals: &[f64], distance: f64) -> Self {
        let half = (side / TILE / 2) as i32;
        let column = |x: i32| {
            let mut pieces = Vec::new();
            let mut splits = Vec::new();
            for y in -half..half {
                let before = pieces.len();
                add_pieces(&mut pieces, [x, y], half, normals, distance);
                splits.extend((pieces.len() > before + 1).then_some(before..pieces.len()));
            }
            (pieces, splits)
        };
        let mut tiles = Self { pieces: Vec::new(), merges: Vec::new(), slots: 0 };
        for (mut pieces, splits) in (-half..half).into_par_iter().map(column).collect::<Vec<_>>() {
            for split in splits {
                let first_slot = tiles.slots as u32;
                let slots = split.len() as u32;
                tiles.merges.push(Merge { place: pieces[split.start].place, first_slot, slots });
                tiles.slots += split.len();
                pieces[split].iter_mut().zip(first_slot..).for_each(|(piece, slot)| piece.slot = slot);
            }
            tiles.pieces.append(&mut pieces);
        }
        tiles
    }
}

/// Every tile that the transform reads gets a piece, even if no view reaches it.
fn add_pieces(pieces: &mut Vec<Piece>, tile: [i32; 2], half: i32, normals: &[f64], line_distance: f64) {
    let images = |at: i32| {
        let wrapped = if at == -half || at == half - 1 { 2 } else { 1 };
        [at, at - at.signum() * 2 * half].into_iter().take(wrapped)
    };
    for place in images(tile[0]).flat_map(|x| images(tile[1]).map(move |y| [x, y])) {
        let [x, y] = place.map(|at| f64::from(at) * TILE as f64 + (TILE - 1) as f64 / 2.0);
        let distance = (x * x + y * y).sqrt();
        if distance > f64::from(half) * TILE as f64 + MARGIN + TILE as f64 {
            continue;
        }
        let [one, other] = crossing_views(y.atan2(x), distance, normals, line_distance);
        let count = one.len() + other.len();
        let parts = count.div_ceil(MOST_VIEWS).max(1);
        pieces.extend((0..parts).map(|part| {
            let own = count * part / parts..count * (part + 1) / parts;
            // The piece's share of a run that has `before` views before it.
            let share = |run: &Range<usize>, before: usize| {
                let [start, end] = [own.start, own.end].map(|at| at.saturating_sub(before).min(run.len()));
                ((((run.start + start) % normals.len()) << LENGTH_BITS) + end - start) as u32
            };
            let runs = [share(&one, 0), share(&other, one.len())];
            Piece { place: place.map(|at| at as i16), runs, slot: WHOLE }
        }));
    }
}

/// The two runs of views whose lines cross the circle around a tile's square. They go on cyclically beyond the last view.
fn crossing_views(bearing: f64, distance: f64, normals: &[f64], line_distance: f64) -> [Range<usize>; 2] {
    let radius = REACH * SQRT_2;
    // A line crosses the circle if the angle between its normal and the tile's bearing is within these.
    let [least, most] =
        [radius, -radius].map(|off| ((line_distance + off) / distance).clamp(-1.0, 1.0).acos());
    let start = (bearing - most).rem_euclid(TAU);
    let views_before = |from_start: f64| {
        let angle = start + from_start;
        let turns = (angle / TAU).floor();
        turns as usize * normals.len() + normals.partition_point(|&normal| normal < angle - turns * TAU)
    };
    let first = views_before(0.0);
    let end = if most < PI { views_before(2.0 * most) } else { first + normals.len() };
    [first..views_before(most - least), views_before(most + least).min(end)..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_of_slots_holds_for_even_and_for_bunched_views() {
        for (side, views, span) in
            [(32, 1, PI), (32, 5000, PI), (768, 3000, TAU), (768, 3000, 0.01), (96, 65, 1.0)]
        {
            let normals: Vec<_> = (0..views).map(|view| span * view as f64 / views as f64).collect();
            for distance in [0.0, 0.1, 0.4].map(|share| share * side as f64) {
                let slots = Tiles::new(side, &normals, distance).slots;
                assert!(slots <= most_slots(side, views), "{side} {views} {span} {distance}");
            }
        }
    }
}
