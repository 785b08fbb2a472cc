//! A time series, beside one scan that has as many slices.

use kalpha::ArrayFile;
use kalpha::internal::write_data_exchange;

use super::command::{Run, unwritable};
use super::{Measurement, Setup};
use crate::failure::{Failure, Result};

pub(super) const WINDOWS: usize = 100;
/// The counts of a flat.
const BEAM: f32 = 60_000.0;
const MOST_ERROR: f64 = 0.02;

/// Times the command on so many `half_turns` about a cylinder. `shape` is that of the views of one.
fn of_cylinder(setup: &Setup, [views, rows, columns]: [usize; 3], half_turns: usize) -> Result<Measurement> {
    let center = (columns - 1) as f32 / 2.0;
    let radius = 0.4 * columns as f32;
    let mut flags = vec![format!("--center={center}")];
    flags.extend((half_turns > 1).then(|| "--window=180".into()));
    let run = Run::new(setup, "zarr", flags)?;
    // The cylinder lets 1/e of the beam through its middle.
    let line_integral = |column: usize| (1.0 - ((column as f32 - center) / radius).powi(2)).max(0.0).sqrt();
    let view =
        Vec::from_iter((0..columns).map(|column| (BEAM * (-line_integral(column)).exp()).round() as u16))
            .repeat(rows);
    let degrees: Vec<_> =
        (0..half_turns * views).map(|number| 180.0 * number as f64 / views as f64).collect();
    let references = [BEAM as u16, 0].map(|level| vec![level; view.len()]);
    let expose = |_, counts: &mut [u16]| counts.copy_from_slice(&view);
    write_data_exchange(
        &run.scan(),
        [rows, columns],
        &degrees,
        [&references[0], &references[1]],
        false,
        expose,
    )
    .map_err(unwritable)?;
    run.measure(|_| {
        let volume = ArrayFile::open(run.output())?;
        let steps = volume.shape()[0];
        let mut last = vec![0f32; volume.shape()[1..].iter().product()];
        volume.read(steps - 1..steps, &mut last)?;
        let side = volume.shape()[volume.shape().len() - 1];
        let off_axis = last[side / 2 * side + side / 3];
        Some(f64::from(2.0 * radius * off_axis - 1.0).abs()).filter(|&error| error < MOST_ERROR).ok_or_else(
            || Failure::new("the slices do not show the cylinder. Use more views, or another --device"),
        )
    })
}

/// `shape` is that of one window. The first measurement is of the series, and the second of one scan with as many slices.
pub(super) fn run(setup: &Setup, shape @ [views, rows, columns]: [usize; 3]) -> Result<[Measurement; 2]> {
    Ok([of_cylinder(setup, shape, WINDOWS)?, of_cylinder(setup, [views, WINDOWS * rows, columns], 1)?])
}
