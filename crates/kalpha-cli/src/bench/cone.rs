//! A ball above the orbit's plane, in a cone of 9.5 degrees to each side, with arrays in the device's memory.

use std::f64::consts::TAU;

use kalpha::{Algorithm, Array, DeviceKind, Geometry, Layout, Projector, ProjectorKind, ReconPlan};
use serde_json::Value;

use super::{Measurement, Setup};
use crate::failure::{Failure, Result};

/// In detector widths at the axis.
const SOURCE: f64 = 3.0;
const RADIUS: f64 = 0.3;
const HEIGHT: f64 = 0.1;
const MOST_ERROR: f64 = 0.02;
const CHECKED_VIEWS: usize = 31;

/// On the axis, it looks the same in every view.
fn view_of_ball([rows, columns]: [usize; 2], scale: f64) -> Vec<f32> {
    let source = SOURCE * columns as f64;
    let radius = RADIUS * scale;
    let height = HEIGHT * scale;
    let chord = |at: usize| {
        let [x, z] = [(at % columns, columns), (at / columns, rows)]
            .map(|(at, count)| at as f64 - (count - 1) as f64 / 2.0);
        let along = (source * source + z * height).powi(2) / (x * x + source * source + z * z);
        (2.0 * (radius * radius - source * source - height * height + along).max(0.0).sqrt()) as f32
    };
    (0..rows * columns).map(chord).collect()
}

/// One step along the first axis.
fn plane(array: &Array<f32>, step: usize) -> Result<Vec<f32>> {
    let from = array.layout().slice(0, step..step + 1)?;
    let mut values = vec![0.0; from.shape().iter().product()];
    array.download_part(&from, &mut values, &Layout::contiguous(from.shape()))?;
    Ok(values)
}

fn dot(one: &[f32], other: &[f32]) -> f64 {
    one.iter().zip(other).map(|(&one, &other)| f64::from(one) * f64::from(other)).sum()
}

pub(super) fn run(setup: &Setup, sizes: [Option<u32>; 3]) -> Result<Vec<Value>> {
    let device = &setup.device;
    let side = sizes[2].unwrap_or(if device.properties().kind == DeviceKind::Gpu { 1024 } else { 128 });
    let shape @ [views, rows, columns] = sizes.map(|size| size.unwrap_or(side) as usize);
    let (angles, source): (Vec<_>, _) =
        ((0..views).map(|view| TAU * view as f64 / views as f64).collect(), SOURCE * columns as f64);
    let geometry = Geometry::cone(&angles, [rows, columns], source, 2.0 * source).pixel_size(2.0);
    geometry.check()?;
    let scale = rows.min(columns) as f64;
    let view = view_of_ball([rows, columns], scale);
    let mut projections = Array::zeros(device, &shape)?;
    let repeated = Layout::strided(0, &shape, &[0, columns as isize, 1])?;
    projections.copy_part(
        &projections.layout(),
        &Array::from_slice(device, &[rows, columns], &view)?,
        &repeated,
    )?;
    let mut volume = Array::zeros(device, &geometry.volume_shape())?;

    setup.console.print(format_args!(
        "\n{:32}{:>12}{:>9}",
        format!("{views} views of {rows} x {columns}"),
        "median ms",
        "error"
    ));
    let mut results = Vec::new();
    let mut measure = |name: &str, error: f64, run: &mut dyn FnMut() -> kalpha::Result<()>| {
        if !(0.0..MOST_ERROR).contains(&error) {
            return Err(Failure::new(format!(
                "{name} is off by {error:.1e} on {device:?}. Use more views and slices, or another --device"
            )));
        }
        let measurement = Measurement {
            seconds: setup.time(|| Ok(()), || Ok(run().and_then(|()| device.synchronize())?))?,
            error,
        };
        setup.console.print(format_args!("{name:32}{:>12.1}{error:>9.1e}", 1e3 * measurement.median()));
        results.push(measurement.to_json(name, &shape));
        Ok(())
    };

    let mut plan = ReconPlan::new(device, &geometry, &Algorithm::default())?;
    plan.run(&projections, &mut volume)?;
    let slice = plane(&volume, rows / 2 + (HEIGHT * scale) as usize)?;
    let reach = (RADIUS * scale / 2.0) as usize;
    let inside = &slice[columns / 2 * columns + columns / 2 - reach..][..2 * reach + 1];
    let error = inside.iter().map(|value| f64::from(value - 1.0).abs()).sum::<f64>() / inside.len() as f64;
    measure("cone-fdk", error, &mut || plan.run(&projections, &mut volume))?;
    drop(plan);

    let mut projector = Projector::new(device, &geometry, ProjectorKind::Direct)?;
    let mut back = Array::zeros(device, volume.shape())?;
    let mut projected = Array::zeros(device, &shape)?;
    projector.forward(&volume, &mut projected)?;
    let of_views = (0..views)
        .step_by(views.div_ceil(CHECKED_VIEWS))
        .map(|number| Ok(dot(&plane(&projected, number)?, &view)))
        .collect::<Result<Vec<_>>>()?;
    let error = of_views.iter().map(|own| (own / dot(&view, &view) - 1.0).abs()).fold(0.0, f64::max);
    measure("cone-forward", error, &mut || projector.forward(&volume, &mut projected))?;
    projector.adjoint(&projections, &mut back)?;
    let error = (back.dot(&volume)? / projected.dot(&projections)? - 1.0).abs();
    measure("cone-adjoint", error, &mut || projector.adjoint(&projections, &mut back))?;
    Ok(results)
}
