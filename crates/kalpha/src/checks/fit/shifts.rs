//! The shift of each view along its rows that lets the views fit their geometry best.

use glam::{DMat3, DVec3};

use super::model::Model;
use super::{Fitter, Reduced, Resolution};
use crate::cholesky::{add_scaled, dot};

/// The views are moved this many times, each time by the shifts of a linearised fit.
const ROUNDS: usize = 3;
/// A round is the last unless it leaves less than this share of the misfit.
const WORTH_A_ROUND: f64 = 0.9;
/// The steps of conjugate gradients in each round.
const STEPS: usize = 8;

pub(in crate::checks) struct Alignment {
    /// Each view's shift in binned columns, without the part that would only move the axis or the whole sample.
    pub shifts: Vec<f64>,
    /// The misfit that is left, as a share of that before, after allowing for what so many shifts would take from noise.
    pub share_left: f64,
}

impl Fitter<'_> {
    pub fn align(&self, angles: &[f64], center: f64) -> Alignment {
        let model = Model::new(self.binned, &self.fine.windows, angles, center);
        let squared_misfit = |reduced: &Reduced| {
            reduced.averages.iter().map(|row| dot(&model.residual(row), row)).sum::<f64>()
        };
        let mut shifts = vec![0.0; angles.len()];
        let mut moved = None;
        let before = squared_misfit(&self.fine);
        // So many shifts take this much even from noise, if the rows are so alike that they count as one.
        let freedom = 1.0 - 2.0 / self.fine.windows.count() as f64;
        let mut share_left = 1.0;
        for _ in 0..ROUNDS {
            add_scaled(&mut shifts, 1.0, &best_shifts(&model, moved.as_ref().unwrap_or(&self.fine)));
            let sinograms: Vec<_> = self.binned.rows.iter().map(|row| shifted(row, &shifts)).collect();
            let reduced = moved.insert(Reduced::new(Resolution::Fine, &sinograms, self.binned.columns));
            let last =
                std::mem::replace(&mut share_left, (squared_misfit(reduced) / freedom / before).sqrt());
            if share_left > WORTH_A_ROUND * last {
                break;
            }
        }
        Alignment { shifts: without_circle(&shifts, angles), share_left }
    }
}

/// A sinogram in which each view is read so many columns further on. The ends of its rows are repeated.
fn shifted(sinogram: &[f64], shifts: &[f64]) -> Vec<f64> {
    let columns = sinogram.len() / shifts.len();
    let value = |line: &[f64], place: f64| {
        let place = place.clamp(0.0, (columns - 1) as f64);
        let before = (place as usize).min(columns - 2);
        line[before] + (place - before as f64) * (line[before + 1] - line[before])
    };
    let lines = sinogram.chunks(columns).zip(shifts);
    lines
        .flat_map(|(line, shift)| (0..columns).map(move |column| value(line, column as f64 + shift)))
        .collect()
}

/// The shifts that make the linearised misfit least, by conjugate gradients.
fn best_shifts(model: &Model, Reduced { windows, averages, derivatives, .. }: &Reduced) -> Vec<f64> {
    let count = windows.count();
    let views = averages[0].len() / count;
    // For each view, the product of its derivatives with the residual of some values, summed over the rows.
    let pull = |values_of: &dyn Fn(usize) -> Vec<f64>| {
        let mut sums = vec![0.0; views];
        for (row, slopes) in derivatives.iter().enumerate() {
            let residual = model.residual(&values_of(row));
            let products: Vec<_> = residual
                .chunks(count)
                .zip(slopes.chunks(count))
                .map(|(one, other)| dot(one, other))
                .collect();
            add_scaled(&mut sums, 1.0, &products);
        }
        sums
    };
    let mut shifts = vec![0.0; views];
    let mut remainder = pull(&|row| averages[row].iter().map(|value| -value).collect());
    let mut direction = remainder.clone();
    for _ in 0..STEPS {
        let change = |row: usize| {
            derivatives[row].iter().enumerate().map(|(at, slope)| slope * direction[at / count]).collect()
        };
        let response = pull(&change);
        let before = dot(&remainder, &remainder);
        let length = before / dot(&direction, &response);
        if !length.is_normal() {
            break;
        }
        add_scaled(&mut shifts, length, &direction);
        add_scaled(&mut remainder, -length, &response);
        let kept = dot(&remainder, &remainder) / before;
        direction.iter_mut().zip(&remainder).for_each(|(own, remainder)| *own = remainder + kept * *own);
    }
    shifts
}

/// Shifts less their best fit by c + a cos θ + b sin θ, which only moves the axis and the sample.
fn without_circle(shifts: &[f64], angles: &[f64]) -> Vec<f64> {
    let terms = || angles.iter().map(|angle| DVec3::new(1.0, angle.cos(), angle.sin()));
    let normal: DMat3 = terms().map(|terms| DMat3::from_cols(terms, terms * terms.y, terms * terms.z)).sum();
    let sums: DVec3 = terms().zip(shifts).map(|(terms, &shift)| terms * shift).sum();
    let circle = normal.try_inverse().map_or(DVec3::ZERO, |inverse| inverse * sums);
    terms().zip(shifts).map(|(terms, shift)| shift - terms.dot(circle)).collect()
}
