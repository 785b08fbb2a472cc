//! The views in the order of their angles.

use std::f64::consts::TAU;

pub(crate) struct Circle {
    /// The views, from the end of the widest gap on.
    pub order: Vec<u32>,
    /// Each view's place in that order.
    pub ranks: Vec<u32>,
}

impl Circle {
    pub fn new(angles: &[f64]) -> Self {
        let turned = |view: u32| angles[view as usize].rem_euclid(TAU);
        let mut order: Vec<u32> = (0..angles.len() as u32).collect();
        order.sort_by(|&one, &other| turned(one).total_cmp(&turned(other)));
        // Among gaps that are much alike, that across zero is taken.
        let gap_before = |rank: usize| match rank {
            0 => 1.5 * (turned(order[0]) + TAU - turned(order[order.len() - 1])),
            _ => turned(order[rank]) - turned(order[rank - 1]),
        };
        let first = (0..order.len()).max_by(|&one, &other| gap_before(one).total_cmp(&gap_before(other)));
        order.rotate_left(first.unwrap_or(0));
        let mut ranks = vec![0; order.len()];
        (0..).zip(&order).for_each(|(rank, &view)| ranks[view as usize] = rank);
        Self { order, ranks }
    }
}
