//! The unknowns of an alignment.
//!
//! Some shifts only move the sample, and no scan can tell them. In tomography they are a constant along the axis, and
//! a cos θ + b sin θ across it.

use glam::{DMat2, DVec2};

use super::Problem;
use crate::cholesky::Cholesky;

/// Where the views are on the detector.
#[derive(Debug, Clone)]
pub(crate) struct Placement {
    /// How far the image of each view lies from where it should, in raw rows and columns.
    pub shifts: Vec<[f64; 2]>,
    /// In radians.
    pub tilt: f64,
}

/// The shifts of one view for a step of the sample along z, x and y, and for a step of the axis across the detector.
type Modes = [DVec2; 4];

impl Placement {
    /// The matrix that turns a step along and across the axis into one of rows and columns.
    pub(super) fn to_detector(&self) -> DMat2 {
        DMat2::from_angle(self.tilt)
    }

    /// Moves all views alike across the detector.
    pub fn move_across(&mut self, columns: f64) {
        self.shifts.iter_mut().for_each(|shift| shift[1] += columns);
    }

    /// These shifts, each with its `change` added.
    pub(super) fn with_change(&self, change: &[DVec2]) -> Vec<[f64; 2]> {
        self.shifts.iter().zip(change).map(|(&shift, change)| (DVec2::from(shift) + change).into()).collect()
    }

    /// What these shifts add to those of `start`, without the part that only moves the sample.
    /// Also gives the columns that all views have in common, which are left out as well.
    pub(super) fn change_from(&self, start: &Self, problem: &Problem) -> (Vec<DVec2>, f64) {
        let differences = self.shifts.iter().zip(&start.shifts);
        let mut change: Vec<_> =
            differences.map(|(&own, &other)| DVec2::from(own) - DVec2::from(other)).collect();
        let turn = self.to_detector();
        let modes = |view: usize| {
            let [z, x, y, across] = problem.modes(view);
            [turn * z, turn * x, turn * y, across]
        };
        let [.., common] = remove_modes::<4>(&mut change, modes, DVec2::ONE);
        (change, common)
    }
}

impl Problem {
    /// The modes of a view, along and across the axis.
    fn modes(&self, view: usize) -> Modes {
        let (sin, cos) = self.angles[view].sin_cos();
        let climb = self.beam.lamino.sin();
        [DVec2::X, DVec2::new(climb * sin, cos), DVec2::new(-climb * cos, sin), DVec2::Y]
    }

    /// Takes from some `steps`, which are along and across the axis, the part that only moves the sample, and if it
    /// `holds_center` the part that moves the axis. The direction with the greater weight decides how much that is.
    pub(super) fn keep_sample_in_place(&self, steps: &mut [DVec2], weights: DVec2, holds_center: bool) {
        let least_weight = DVec2::splat(1e-6);
        let weights = (weights / weights.max_element()).max(least_weight);
        if holds_center {
            remove_modes::<4>(steps, |view| self.modes(view), weights);
        } else {
            remove_modes::<3>(steps, |view| self.modes(view), weights);
        }
    }
}

/// Fits the first `N` modes to some `shifts`, subtracts them, and gives their factors.
fn remove_modes<const N: usize>(
    shifts: &mut [DVec2],
    modes: impl Fn(usize) -> Modes,
    weights: DVec2,
) -> [f64; N] {
    let mut products: Vec<_> = (0..N).map(|row| vec![0.0; row + 1]).collect();
    let mut factors = [0.0; N];
    for (view, &shift) in shifts.iter().enumerate() {
        let modes = modes(view);
        for (row, products) in products.iter_mut().enumerate() {
            let weighted = weights * modes[row];
            products.iter_mut().zip(modes).for_each(|(sum, mode)| *sum += weighted.dot(mode));
            factors[row] += weighted.dot(shift);
        }
    }
    Cholesky::with_ridge(products, 1e-9).solve(&mut factors);
    for (view, shift) in shifts.iter_mut().enumerate() {
        *shift -= modes(view).into_iter().zip(factors).map(|(mode, factor)| mode * factor).sum::<DVec2>();
    }
    factors
}
