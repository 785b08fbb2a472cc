//! The search for the shifts of a foam whose views jitter, drift and jump.

use std::f64::consts::PI;
use std::ops::ControlFlow;
use std::sync::Arc;

use kalpha::{Array, Data, Device, DeviceId, ReconOptions, Scan, ScanOptions};

use super::inputs::{add_photon_noise, random_values};
use super::{Measurement, Setup};
use crate::failure::{Failure, Result};

const PHOTONS: f64 = 10_000.0;
/// The cylinder's radius, as a share of the columns.
const RADIUS: f64 = 0.45;
const VOXELS_FOR_EACH_BALL: usize = 20_000;
/// Small scans have more balls than their voxels would give them.
const FEWEST_BALLS: usize = 200;
/// The answer is wrong if its RMS error is above this many pixels.
const MOST_ERROR: f64 = 0.25;

struct Ball {
    middle: [f64; 3],
    radius: f64,
    /// Its attenuation over that of the cylinder, less 1.
    value: f64,
}

/// A cylinder along z, with pores and grains.
struct Foam {
    frame: [usize; 2],
    balls: Vec<Ball>,
}

impl Foam {
    fn new(frame @ [rows, columns]: [usize; 2]) -> Self {
        let mut random = random_values();
        let mut uniform = || 0.5 + 0.5 * random.next().unwrap_or(0.0);
        let ball = |number: usize| {
            let radius = 2.0 + 0.03 * columns as f64 * uniform().powi(8);
            let away = (RADIUS * columns as f64 - radius) * uniform().sqrt();
            let (sin, cos) = (2.0 * PI * uniform()).sin_cos();
            let value = [-1.0, 1.0][number % 2];
            Ball { middle: [away * cos, away * sin, rows as f64 * (uniform() - 0.5)], radius, value }
        };
        let count = (columns * columns * rows / VOXELS_FOR_EACH_BALL).max(FEWEST_BALLS);
        Self { frame, balls: (0..count).map(ball).collect() }
    }

    /// The line integrals at an `angle`, in an image that lies a `shift` from where it should.
    fn view(&self, angle: f64, shift: [f64; 2]) -> Vec<f32> {
        let [rows, columns] = self.frame;
        let [middle_row, middle_column] =
            [0, 1].map(|axis| (self.frame[axis] - 1) as f64 / 2.0 + shift[axis]);
        let radius = RADIUS * columns as f64;
        // Each pixel is the mean of two rays side by side.
        let chord = |square: f64, across: f64| {
            [-0.25, 0.25]
                .map(|offset| (square - (across + offset).powi(2)).max(0.0).sqrt())
                .iter()
                .sum::<f64>()
                / radius
        };
        let cylinder: Vec<_> =
            (0..columns).map(|column| chord(radius * radius, column as f64 - middle_column) as f32).collect();
        let mut view = cylinder.repeat(rows);
        for &Ball { middle: [x, y, z], radius, value } in &self.balls {
            let own_row = middle_row + z;
            let own_column = middle_column + x * angle.cos() + y * angle.sin();
            let around = |middle: f64, length: usize| {
                (middle - radius) as usize..length.min((middle + radius + 2.0) as usize)
            };
            for row in around(own_row, rows) {
                let square = radius * radius - (row as f64 - own_row).powi(2);
                for column in around(own_column, columns) {
                    view[row * columns + column] +=
                        (value * chord(square, column as f64 - own_column)) as f32;
                }
            }
        }
        view
    }
}

/// The shift of each view: a jitter of 2 pixels, a drift of 6, and a jump of 4 columns.
fn motion(views: usize) -> Vec<[f64; 2]> {
    let mut random = random_values();
    let shift = |view: usize| {
        let progress = view as f64 / views as f64;
        let jumps = [0.0, if progress > 0.64 { 4.0 } else { 0.0 }];
        jumps.map(|jump| 2.0 * random.by_ref().take(3).sum::<f64>() + 6.0 * (progress - 0.5) + jump)
    };
    (0..views).map(shift).collect()
}

/// The larger RMS error of the two directions. What only moves the sample is left out: a constant along the axis, and
/// a cos θ + b sin θ across it. The `angles` are even over half a turn, so those modes are orthogonal.
fn error_of(found: &[[f64; 2]], truth: &[[f64; 2]], angles: &[f64]) -> f64 {
    type Mode = fn(f64) -> f64;
    let modes: [&[Mode]; 2] = [&[|_| 1.0], &[f64::cos, f64::sin]];
    let along = |axis: usize| {
        let errors: Vec<_> =
            found.iter().zip(truth).map(|(found, truth)| found[axis] - truth[axis]).collect();
        let explained_by = |mode: &Mode| {
            let product: f64 = errors.iter().zip(angles).map(|(error, &angle)| error * mode(angle)).sum();
            product * product / angles.iter().map(|&angle| mode(angle).powi(2)).sum::<f64>()
        };
        let left = errors.iter().map(|error| error * error).sum::<f64>()
            - modes[axis].iter().map(explained_by).sum::<f64>();
        (left / angles.len() as f64).sqrt()
    };
    along(0).max(along(1))
}

/// Times `kalpha::align` on views in the host's memory. The error is in pixels.
pub(super) fn run(setup: &Setup, shape @ [views, rows, columns]: [usize; 3]) -> Result<Measurement> {
    let angles: Vec<_> = (0..views).map(|view| PI * view as f64 / views as f64).collect();
    let truth = motion(views);
    let foam = Foam::new([rows, columns]);
    let mut values: Vec<_> =
        angles.iter().zip(&truth).flat_map(|(&angle, &shift)| foam.view(angle, shift)).collect();
    add_photon_noise(&mut values, PHOTONS);
    let array = Arc::new(Array::from_slice(&Device::open(DeviceId::Cpu)?, &shape, &values)?);
    let of_scan = ScanOptions::default().data(Data::Attenuation).angles(&angles);
    let options = ReconOptions::default().center((columns - 1) as f64 / 2.0);
    // A scan keeps what its checks have found, so each run opens its own.
    let align = || {
        let goes_on =
            |_| setup.console.check_interrupt().map_or(ControlFlow::Break(()), ControlFlow::Continue);
        kalpha::align(&Scan::of_array(array.clone(), &of_scan)?, &options, &setup.device, goes_on)
    };
    let error = error_of(&align()?.shifts, &truth, &angles);
    if !(0.0..MOST_ERROR).contains(&error) {
        return Err(Failure::new(format!(
            "the shifts are wrong by {error:.2} pixels. Use more views and slices, or another --device"
        )));
    }
    Ok(Measurement { seconds: setup.time(|| Ok(()), || Ok(align().map(drop)?))?, error })
}
