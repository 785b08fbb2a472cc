//! Workloads on arrays in the device's memory, with the plan made.

use std::ops::ControlFlow;
use std::time::Instant;

use kalpha::{Algorithm, Array, Method, ProjectorKind, ReconPlan, Simulation, Start};

use super::inputs::add_photon_noise;
use super::{Measurement, Setup, checked_rows};
use crate::check;
use crate::failure::{Failure, Result};

/// The photons that a ray has at low dose, before the sample.
const PHOTONS: f64 = 1000.0;

/// The projections, and room for the volume.
fn arrays(setup: &Setup, simulation: &Simulation) -> Result<(Array<f32>, Array<f32>)> {
    let device = &setup.device;
    let geometry = simulation.geometry();
    let projections =
        Array::from_slice(device, &geometry.projections_shape(), &simulation.line_integrals()?)?;
    Ok((projections, Array::zeros(device, &geometry.volume_shape())?))
}

fn error_of(simulation: &Simulation, volume: &Array<f32>) -> Result<f64> {
    let [rows, size, _] = simulation.geometry().volume_shape();
    let voxels = volume.to_vec()?;
    checked_rows(rows).into_iter().try_fold(0f64, |error, row| {
        Ok(error.max(check::compare(
            simulation,
            row,
            &voxels[row * size * size..][..size * size],
            check::Projections::Exact,
        )?))
    })
}

pub(super) fn reconstruction(setup: &Setup, simulation: &Simulation, method: Method) -> Result<Measurement> {
    let (projections, mut volume) = arrays(setup, simulation)?;
    let mut plan =
        ReconPlan::new(&setup.device, simulation.geometry(), &Algorithm::default().method(method))?;
    plan.run(&projections, &mut volume)?;
    let error = error_of(simulation, &volume)?;
    let run = || Ok(plan.run(&projections, &mut volume).and_then(|()| setup.device.synchronize())?);
    Ok(Measurement { seconds: setup.time(|| Ok(()), run)?, error })
}

/// Times whole iterations of CGLS. It starts from FBP, so that few of them give an answer that can be checked.
pub(super) fn iterations(
    setup: &Setup,
    simulation: &Simulation,
    projector: ProjectorKind,
) -> Result<Measurement> {
    let (projections, mut volume) = arrays(setup, simulation)?;
    let algorithm = Algorithm::default()
        .method(Method::Cgls)
        .projector(projector)
        .start(Start::Fbp)
        .iterations(setup.repeats as usize + 1);
    let mut ends = Vec::new();
    let solution = ReconPlan::new(&setup.device, simulation.geometry(), &algorithm)?.solve(
        &projections,
        &mut volume,
        |_| {
            ends.push(Instant::now());
            if setup.console.check_interrupt().is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        },
    )?;
    if ends.len() < 2 || !solution.residuals.is_sorted_by(|before, after| after < before) {
        return Err(Failure::new(format!(
            "the residual does not fall on {:?}. Use another --device",
            setup.device
        )));
    }
    let mut seconds: Vec<_> = ends.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect();
    seconds.sort_by(f64::total_cmp);
    Ok(Measurement { seconds, error: error_of(simulation, &volume)? })
}

/// Times total variation with its defaults, on views with the noise of few photons.
pub(super) fn low_dose(setup: &Setup, simulation: &Simulation) -> Result<Measurement> {
    let device = &setup.device;
    let geometry = simulation.geometry();
    let mut line_integrals = simulation.line_integrals()?;
    add_photon_noise(&mut line_integrals, PHOTONS);
    let projections = Array::from_slice(device, &geometry.projections_shape(), &line_integrals)?;
    let mut volume = Array::zeros(device, &geometry.volume_shape())?;
    let [rows, size, _] = geometry.volume_shape();
    let truth = simulation.slice(rows / 2)?;
    let mut error_by = |plan: &mut ReconPlan| -> Result<f64> {
        plan.run(&projections, &mut volume)?;
        Ok(check::distance(&volume.to_vec()?[rows / 2 * size * size..][..size * size], &truth))
    };
    let unsmoothed = error_by(&mut ReconPlan::new(device, geometry, &Algorithm::default())?)?;
    let mut plan = ReconPlan::new(device, geometry, &Algorithm::default().method(Method::Tv))?;
    let error = error_by(&mut plan)?;
    if !(0.0..unsmoothed).contains(&error) {
        return Err(Failure::new(format!(
            "total variation removes no noise on {device:?}. Use another --device"
        )));
    }
    let run = || Ok(plan.run(&projections, &mut volume).and_then(|()| device.synchronize())?);
    Ok(Measurement { seconds: setup.time(|| Ok(()), run)?, error })
}
