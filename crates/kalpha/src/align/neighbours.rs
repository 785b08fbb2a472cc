//! A first guess of the shifts, from the correlation of each view with that at the next angle.
//!
//! It finds jumps of any size. But its errors add up along the scan, and it takes a turning sample for a moving one.

use std::f64::consts::FRAC_PI_2;

use glam::DVec2;
use num_complex::Complex32;
use rayon::prelude::*;

use super::comparison::FEWEST_ROWS;
use super::moving::{Move, remove_coarse_part};
use super::sample::Sample;
use super::{Level, Placement, Problem};
use crate::fft::{FftOptions, FftPlan};
use crate::fft_lines::signed_index;
use crate::{Array, Device, Result};

/// What is coarser than a Gaussian of this deviation is left out. It is in pixels of the level.
const DETAIL: f64 = 3.0;
/// A frame fades out over one in this many of its rows and columns, at each end.
const FADING_SHARE: f64 = 8.0;

/// The shifts of `start`, plus the motion from each view to the next. The tilt and the centre are those of `other`.
pub(super) fn guess(
    problem: &Problem,
    sample: &Sample,
    level: &Level,
    start: &Placement,
    other: &Placement,
    host: &Device,
) -> Result<Placement> {
    let order = problem.views_by_angle();
    let steps = steps_between(problem, sample, level, start, &order, host)?;
    let mut chained = Placement { tilt: other.tilt, ..start.clone() };
    let mut total = DVec2::ZERO;
    for (&view, step) in order[1..].iter().zip(steps) {
        total += start.to_detector() * step;
        chained.shifts[view] = (DVec2::from(start.shifts[view]) + total).into();
    }
    let (change, _) = chained.change_from(start, problem);
    let (_, common) = other.change_from(start, problem);
    chained.shifts = start.with_change(&change);
    chained.move_across(common);
    Ok(chained)
}

/// The motion from each view to the next in `order`, in raw pixels along and across the axis.
fn steps_between(
    problem: &Problem,
    sample: &Sample,
    level: &Level,
    start: &Placement,
    order: &[usize],
    host: &Device,
) -> Result<Vec<DVec2>> {
    let grid = level.grid;
    let [rows, columns] = grid.shape;
    let pool = &host.cpu().pool;
    let mut spectra = Array::<Complex32>::zeros(host, &[order.len(), rows, columns])?;
    let mut plan = FftPlan::new(host, spectra.shape(), &FftOptions::default().axes(&[1, 2]))?;
    let [row_fading, column_fading] =
        grid.shape.map(|length| Vec::from_iter((0..length).map(|place| fading(place, length))));
    let frames = spectra.host_mut()?.par_chunks_mut(grid.pixels()).zip(order);
    pool.install(|| {
        frames.for_each(|(frame, &view)| {
            let mut moved = Move::new(problem, sample, grid, start, view).of(level.view(view));
            remove_coarse_part(&mut moved, grid.shape, DETAIL, [true; 2]);
            for (pixel, (value, moved)) in frame.iter_mut().zip(moved).enumerate() {
                *value = (moved * row_fading[pixel / columns] * column_fading[pixel % columns]).into();
            }
        });
    });
    plan.forward_in_place(&mut spectra)?;
    let values = spectra.host_mut()?;
    for at in 0..values.len() - grid.pixels() {
        values[at] = values[at + grid.pixels()] * values[at].conj();
    }
    plan.inverse_in_place(&mut spectra)?;
    let pixel = DVec2::new(if rows < FEWEST_ROWS { 0.0 } else { grid.bin[0] as f64 }, grid.bin[1] as f64);
    let correlations = spectra.host()?.par_chunks(grid.pixels()).take(order.len() - 1);
    Ok(pool.install(|| correlations.map(|correlation| pixel * peak(correlation, grid.shape)).collect()))
}

fn fading(place: usize, length: usize) -> f32 {
    let from_end = place.min(length - 1 - place) as f64 + 0.5;
    (FRAC_PI_2 * (from_end * FADING_SHARE / length as f64).min(1.0)).sin().powi(2) as f32
}

/// The signed row and column of a circular correlation's greatest value, refined by a parabola along each axis.
fn peak(correlation: &[Complex32], [rows, columns]: [usize; 2]) -> DVec2 {
    let best =
        (0..correlation.len()).max_by(|&one, &other| correlation[one].re.total_cmp(&correlation[other].re));
    let [row, column] = best.map_or([0; 2], |best| [best / columns, best % columns]);
    let refined = |place: usize, length: usize, index_of: &dyn Fn(usize) -> usize| {
        let [before, middle, after] =
            [length - 1, 0, 1].map(|step| f64::from(correlation[index_of((place + step) % length)].re));
        let curvature = before + after - 2.0 * middle;
        signed_index(place, length) as f64
            + if curvature < 0.0 { 0.5 * (before - after) / curvature } else { 0.0 }
    };
    DVec2::new(
        refined(row, rows, &|row| row * columns + column),
        refined(column, columns, &|column| row * columns + column),
    )
}
