//! Workloads on arrays in the device's memory, with the plan made.

use kalpha::{Algorithm, Array, Method, ReconPlan, Simulation};

use super::{Measurement, Setup, checked_rows};
use crate::check;
use crate::failure::Result;

pub(super) fn reconstruction(setup: &Setup, simulation: &Simulation, method: Method) -> Result<Measurement> {
    let (device, beam) = (&setup.device, simulation.beam());
    let projections = Array::from_slice(device, &beam.projections_shape(), &simulation.line_integrals()?)?;
    let mut volume = Array::zeros(device, &beam.volume_shape())?;
    let mut plan = ReconPlan::new(device, beam, Algorithm::default().method(method))?;
    plan.run(&projections, &mut volume)?;

    let ([rows, size, _], voxels) = (beam.volume_shape(), volume.to_vec()?);
    let mut error = 0f64;
    for row in checked_rows(rows) {
        error = error.max(check::compare(
            simulation,
            row,
            &voxels[row * size * size..][..size * size],
            check::Projections::Exact,
        )?);
    }
    let run = || Ok(plan.run(&projections, &mut volume).and_then(|()| device.synchronize())?);
    Ok(Measurement { seconds: setup.time(|| Ok(()), run)?, error })
}
