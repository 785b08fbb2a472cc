//! The GPU's list of work: which views may reach each tile of the grid.
//!
//! A tile is summed in several *pieces* where one would be too long, as near the middle, which all views
//! cross, and where samples wrap around the grid's edge. Its pieces are then added in a fixed order.

use std::f64::consts::{PI, SQRT_2};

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
/// As a piece's slot: the piece is all of its tile, and goes straight to the grid.
pub(super) const WHOLE: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Piece {
    /// In tiles from frequency zero, before wrapping.
    place: [i16; 2],
    /// The views run on cyclically from this one.
    first_view: u32,
    views: u32,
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
    /// `directions` are those of the views' lines, in rising order.
    pub fn new(side: usize, directions: &[f64]) -> Self {
        let half = (side / TILE / 2) as i32;
        let column = |x: i32| {
            let mut pieces = Vec::new();
            let mut splits = Vec::new();
            for y in -half..half {
                let before = pieces.len();
                add_pieces(&mut pieces, [x, y], half, directions);
                splits.extend((pieces.len() > before + 1).then_some(before..pieces.len()));
            }
            (pieces, splits)
        };
        let mut tiles = Self { pieces: Vec::new(), merges: Vec::new(), slots: 0 };
        for (mut pieces, splits) in (-half..half).into_par_iter().map(column).collect::<Vec<_>>() {
            for split in splits {
                let (first_slot, slots) = (tiles.slots as u32, split.len() as u32);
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
fn add_pieces(pieces: &mut Vec<Piece>, tile: [i32; 2], half: i32, directions: &[f64]) {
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
        let (first, count) = crossing_views(y.atan2(x), distance, directions);
        let parts = count.div_ceil(MOST_VIEWS).max(1);
        pieces.extend((0..parts).map(|part| {
            let (start, end) = (count * part / parts, count * (part + 1) / parts);
            let first_view = ((first + start) % directions.len()) as u32;
            Piece { place: place.map(|at| at as i16), first_view, views: (end - start) as u32, slot: WHOLE }
        }));
    }
}

/// The first and the number of the views that cross the circle around a tile's square.
fn crossing_views(bearing: f64, distance: f64, directions: &[f64]) -> (usize, usize) {
    let radius = REACH * SQRT_2;
    if distance <= radius + 1.0 {
        return (0, directions.len());
    }
    let spread = (radius / distance).asin();
    let low = (bearing - spread).rem_euclid(PI);
    let below = |bound: f64| directions.partition_point(|&direction| direction < bound);
    let (first, high) = (below(low), low + 2.0 * spread);
    (first, if high <= PI { below(high) - first } else { directions.len() - first + below(high - PI) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_of_slots_holds_for_even_and_for_bunched_views() {
        for (side, views, span) in
            [(32, 1, PI), (32, 5000, PI), (768, 3000, PI), (768, 3000, 0.01), (96, 65, 1.0)]
        {
            let directions: Vec<_> = (0..views).map(|view| span * view as f64 / views as f64).collect();
            assert!(Tiles::new(side, &directions).slots <= most_slots(side, views), "{side} {views} {span}");
        }
    }
}
