//! The kernels of a scan whose rays cross slices, with arrays in the device's memory.

use kalpha::{Algorithm, Array, Layout, Method, Projector, ProjectorKind, ReconPlan};
use serde_json::Value;

use super::ball::{BallScan, MOST_ERROR, Path};
use super::{Measurement, Setup};
use crate::failure::{Failure, Result};

const CHECKED_VIEWS: usize = 31;

/// One step along the first axis.
pub(super) fn plane(array: &Array<f32>, step: usize) -> Result<Vec<f32>> {
    let from = array.layout().slice(0, step..step + 1)?;
    let mut values = vec![0.0; from.shape().iter().product()];
    array.download_part(&from, &mut values, &Layout::contiguous(from.shape()))?;
    Ok(values)
}

fn dot(one: &[f32], other: &[f32]) -> f64 {
    one.iter().zip(other).map(|(&one, &other)| f64::from(one) * f64::from(other)).sum()
}

/// Times the direct methods and both directions of the projector. Their names start with that of the `workload`.
pub(super) fn run(setup: &Setup, workload: &str, scan: &BallScan) -> Result<Vec<Value>> {
    let device = &setup.device;
    let shape @ [views, rows, columns] = scan.shape;
    let geometry = scan.geometry();
    geometry.check()?;
    let view = scan.view();
    let mut projections = Array::zeros(device, &shape)?;
    let repeated = Layout::strided(0, &shape, &[0, columns as isize, 1])?;
    projections.copy_part(
        &projections.layout(),
        &Array::from_slice(device, &[rows, columns], &view)?,
        &repeated,
    )?;
    let mut volume = Array::zeros(device, &geometry.volume_shape())?;

    let mut results = Vec::new();
    let mut measure = |name: &str, error: f64, run: &mut dyn FnMut() -> kalpha::Result<()>| {
        let name = format!("{workload}-{name}");
        if !(0.0..MOST_ERROR).contains(&error) {
            return Err(Failure::new(format!(
                "{name} is off by {error:.1e} on {device:?}. Use more views and slices, or another --device"
            )));
        }
        let measurement = Measurement {
            seconds: setup.time(|| Ok(()), || Ok(run().and_then(|()| device.synchronize())?))?,
            error,
        };
        results.push(setup.show(&name, shape, &measurement));
        Ok(())
    };

    let fourier = (scan.path == Path::Lamino).then_some(("fourier", Method::Fourier));
    for (name, method) in fourier.into_iter().chain([("fdk", Method::Fbp)]) {
        let mut plan = ReconPlan::new(device, &geometry, &Algorithm::default().method(method))?;
        plan.run(&projections, &mut volume)?;
        let error = scan.error_of(&plane(&volume, scan.middle_slice())?);
        measure(name, error, &mut || plan.run(&projections, &mut volume))?;
    }

    for slice in 0..rows {
        let place = volume.layout().slice(0, slice..slice + 1)?;
        volume.upload_part(&place, &scan.slice(slice), &Layout::contiguous(place.shape()))?;
    }

    let mut projector = Projector::new(device, &geometry, ProjectorKind::Direct)?;
    let mut back = Array::zeros(device, volume.shape())?;
    let mut projected = Array::zeros(device, &shape)?;
    projector.forward(&volume, &mut projected)?;
    let of_views = (0..views)
        .step_by(views.div_ceil(CHECKED_VIEWS))
        .map(|number| Ok(dot(&plane(&projected, number)?, &view)))
        .collect::<Result<Vec<_>>>()?;
    let error = of_views.iter().map(|own| (own / dot(&view, &view) - 1.0).abs()).fold(0.0, f64::max);
    measure("forward", error, &mut || projector.forward(&volume, &mut projected))?;
    projector.adjoint(&projections, &mut back)?;
    let error = (back.dot(&volume)? / projected.dot(&projections)? - 1.0).abs();
    measure("adjoint", error, &mut || projector.adjoint(&projections, &mut back))?;
    Ok(results)
}
