//! Flat field and logarithm as a one-liner, on three stacks in the device's memory.

use std::time::Instant;

use kalpha::calc::{Line, LinePlan};
use kalpha::{Array, DeviceKind};
use serde_json::Value;

use super::inputs::{PERIOD, periodic, random_values};
use super::{Measurement, Setup};
use crate::failure::{Failure, Result};

const LINE: &str = "out_px = -log(fmax((in_0_px - in_2_px) / (in_1_px - in_2_px), 1e-6f))";
/// The middle and the spread of the counts, the flats and the darks.
const LEVELS: [[f64; 2]; 3] = [[2000.0, 1900.0], [5000.0, 500.0], [100.0, 10.0]];
const BOUND: f64 = 1e-6;

pub(super) fn run(setup: &Setup) -> Result<Value> {
    let device = &setup.device;
    let shape = [if device.properties().kind == DeviceKind::Gpu { 64 } else { 16 }, 2048, 2048];
    let mut random = random_values();
    let periods = LEVELS.map(|[middle, spread]| {
        random.by_ref().take(PERIOD).map(|value| (middle + spread * value) as f32).collect::<Vec<_>>()
    });
    let stacks = periods.iter().map(|period| periodic(device, &shape, period)).collect::<Result<Vec<_>>>()?;
    let inputs = stacks.iter().map(Into::into).collect::<Vec<_>>();
    let mut out = Array::zeros(device, &shape)?;

    let starting = Instant::now();
    let mut plan = LinePlan::new(device, &Line::new(LINE)?);
    plan.run(&inputs, &mut out).and_then(|()| device.synchronize())?;
    let first_run = starting.elapsed().as_secs_f64();

    let exact = |at: usize| {
        let [count, flat, dark] = periods.each_ref().map(|period| f64::from(period[at]));
        -((count - dark) / (flat - dark)).max(1e-6).ln()
    };
    let exact: Vec<_> = (0..PERIOD).map(exact).collect();
    let mut errors = 0.0;
    let mut total = 0.0;
    for (&value, exact) in out.to_vec()?.iter().zip(exact.iter().cycle()) {
        (errors, total) = (errors + (f64::from(value) - exact).powi(2), total + exact * exact);
    }
    let error = f64::sqrt(errors / total);
    if error.is_nan() || error > BOUND {
        return Err(Failure::new(format!(
            "the one-liner is {error:.1e} from the right answer on {device:?}. Use another --device"
        )));
    }

    let run = || Ok(plan.run(&inputs, &mut out).and_then(|()| device.synchronize())?);
    let measurement = Measurement { seconds: setup.time(|| Ok(()), run)?, error };
    let rate = 16e-9 * shape.iter().product::<usize>() as f64 / measurement.median();
    let [ms, first_ms] = [measurement.median(), first_run].map(|seconds| 1e3 * seconds);
    setup.console.print(format_args!(
        "\n{:32}{:>12}{:>9}{:>9}{:>14}",
        "calc", "median ms", "GB/s", "error", "first run ms"
    ));
    setup.console.print(format_args!(
        "{:32}{ms:>12.3}{rate:>9.0}{error:>9.1e}{first_ms:>14.1}",
        format!("float32 {shape:?}")
    ));
    let mut result = measurement.to_json("calc", &shape);
    (result["gb_per_second"], result["first_run_seconds"]) = (rate.into(), first_run.into());
    Ok(result)
}
