//! Weighted backprojection of a helical scan of an endless rod, which looks the same in every view.

use std::f64::consts::TAU;

use kalpha::{Algorithm, Array, Geometry, Layout, ReconPlan};

use super::ball::{MOST_ERROR, SOURCE};
use super::cone::plane;
use super::{Measurement, Setup};
use crate::failure::{Failure, Result};

/// The feed, as a share of the detector's height at the axis.
const FEED: f64 = 0.6;
/// The path climbs by this many such heights, so that every view which sees the volume is there.
const TRAVEL: f64 = 2.2;
/// The rod's radius, as a share of the columns.
const RADIUS: f64 = 0.4;

/// Times a plan on arrays in the device's memory. It makes one slice for each row. The rod has an attenuation of 1 in each voxel.
pub(super) fn run(setup: &Setup, [views_in_turn, rows, columns]: [usize; 3]) -> Result<Measurement> {
    let device = &setup.device;
    let views = (views_in_turn as f64 * TRAVEL / FEED) as usize;
    let angles: Vec<_> = (0..views).map(|view| TAU * view as f64 / views_in_turn as f64).collect();
    let source = SOURCE * columns as f64;
    let geometry =
        Geometry::cone(&angles, [rows, columns], source, source).feed(FEED * rows as f64).slices(rows);
    let line_integral = |pixel: usize| {
        let [up, across] = [(pixel / columns, rows), (pixel % columns, columns)]
            .map(|(at, count)| at as f64 - (count - 1) as f64 / 2.0);
        let level = source.hypot(across);
        let chord =
            2.0 * ((RADIUS * columns as f64).powi(2) - (across * source / level).powi(2)).max(0.0).sqrt();
        (chord * level.hypot(up) / level) as f32
    };
    let view =
        Array::from_slice(device, &[rows, columns], &Vec::from_iter((0..rows * columns).map(line_integral)))?;
    let shape = geometry.projections_shape();
    let mut projections = Array::zeros(device, &shape)?;
    projections.copy_part(
        &projections.layout(),
        &view,
        &Layout::strided(0, &shape, &[0, columns as isize, 1])?,
    )?;
    let mut volume = Array::zeros(device, &geometry.volume_shape())?;

    let mut plan = ReconPlan::new(device, &geometry, &Algorithm::default())?;
    plan.run(&projections, &mut volume)?;
    let core = &plane(&volume, rows / 2)?[columns / 2 * columns..][columns / 4..3 * columns / 4];
    let error = (core.iter().map(|&value| f64::from(value)).sum::<f64>() / core.len() as f64 - 1.0).abs();
    if !(0.0..MOST_ERROR).contains(&error) {
        return Err(Failure::new(format!(
            "helix is off by {error:.1e} on {device:?}. Use more views and slices, or another --device"
        )));
    }
    let seconds = setup
        .time(|| Ok(()), || Ok(plan.run(&projections, &mut volume).and_then(|()| device.synchronize())?))?;
    Ok(Measurement { seconds, error })
}
