//! The step of the rays' duals in a primal-dual solver of ½ Σ w (Ax - p)², preconditioned by a filter along each row.
//!
//! A ray's dual is y = D u, with D = √min(w, 1). With the filter H, the step is:
//!
//! ```text
//! δ = H (D (Ax - p) - u / max(w, 1))        u' = u + relaxation δ
//! ```
//!
//! So y = w (Ax - p) where nothing changes any more, whatever H is. H has one gain for each octave. It is made of the
//! smoothings [1 2 1] / 4 whose taps are 1, 2, 4 and more columns apart, in a row that is mirrored at its ends. That makes it
//! symmetric and positive, and it needs no transform.

mod cpu;

use kalpha_gpu::{Buffer, Kernel};

use super::OnDevice;
use crate::device::{Backend, Footprint, arguments, defines, index};
use crate::{Array, Device, Result};

const THREADS: usize = 256;
/// A group keeps two copies of its row in local memory, if the row is no longer than this.
const LONGEST_LOCAL_ROW: usize = 4096;
/// The groups that share longer rows among them, each with its copies in the device's memory.
const GROUPS_FOR_LONG_ROWS: usize = 1024;
/// The most gains that a filter has.
pub(crate) const MOST_OCTAVES: usize = 16;
/// The weights with which a ray's neighbours give its expected value, which its own noise hardly changes.
const SMOOTHING: [f32; 7] =
    [1.0 / 16.0, 2.0 / 16.0, 3.0 / 16.0, 4.0 / 16.0, 3.0 / 16.0, 2.0 / 16.0, 1.0 / 16.0];
/// The greatest exponent of a ray's variance.
const MOST_EXPONENT: f32 = 30.0;

/// A ray's weight is divided by its variance, which is `share` exp(p - `typical`) + 1 - `share` at the attenuation p.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct PhotonNoise {
    /// The share that photons have of a typical ray's variance.
    pub share: f32,
    pub typical: f32,
}

pub(crate) struct Step<'a> {
    /// The filter's gain in each octave, from the highest frequencies down. The last holds for all lower ones. There must
    /// be no more than one, plus the logarithm to base 2 of a row's length.
    pub gains: &'a [f32],
    pub relaxation: f32,
    pub photons: PhotonNoise,
}

impl Step<'_> {
    /// The factor of the row after each further smoothing. These terms add up to the filter.
    fn factors(&self) -> Vec<f32> {
        let before = std::iter::once(&0.0).chain(self.gains);
        self.gains.iter().zip(before).map(|(gain, before)| gain - before).collect()
    }
}

/// The arrays of a step. Each is `[view, row, column]`, but the weights may have one row that stands for all.
pub(crate) struct Rays<'a> {
    /// The duals u.
    pub duals: &'a mut Array<f32>,
    /// It has p - Ax, and gets D (u + 2δ).
    pub residual: &'a mut Array<f32>,
    /// The data p, which only a step with photon noise needs.
    pub data: Option<&'a Array<f32>>,
    pub weights: &'a Array<f32>,
    /// How many of the first rows are stepped.
    pub rows: usize,
}

struct OnGpu {
    kernel: Kernel,
    factors: Buffer,
    long_rows: Buffer,
}

pub(crate) struct RayDuals {
    device: Device,
    state: OnDevice<(), OnGpu>,
}

impl RayDuals {
    pub fn footprint(columns: usize) -> Footprint {
        Footprint::on_device(&[long_row_values(columns), 4])
    }

    /// For rows of this many `columns`.
    pub fn new(device: &Device, columns: usize) -> Result<Self> {
        let Backend::Gpu(gpu) = device.backend() else {
            return Ok(Self { device: device.clone(), state: OnDevice::Cpu(()) });
        };
        let local_row = if columns > LONGEST_LOCAL_ROW { 0 } else { columns.next_power_of_two().max(1024) };
        let smoothing = SMOOTHING.map(|weight| format!("{weight:?}f")).join(", ");
        let names = defines!(
            THREADS = THREADS,
            LOCAL_ROW = local_row,
            SMOOTHING = smoothing,
            MOST_EXPONENT = format_args!("{MOST_EXPONENT:?}f")
        );
        let state = OnGpu {
            kernel: gpu.build(&(names + include_str!("kernel.cl")))?.kernel("step_duals")?,
            factors: gpu.zeroed(4 * MOST_OCTAVES)?,
            long_rows: gpu.zeroed(4 * long_row_values(columns).max(1))?,
        };
        Ok(Self { device: device.clone(), state: OnDevice::Gpu(state) })
    }

    pub fn step(&self, rays: Rays, step: &Step) -> Result<()> {
        let OnDevice::Gpu(state) = &self.state else { return cpu::step(self.device.cpu(), rays, step) };
        let gpu = self.device.gpu()?;
        let &[views, held_rows, columns] = rays.duals.shape() else {
            unreachable!("projections have three axes")
        };
        gpu.stream.upload(bytemuck::cast_slice(&step.factors()), &state.factors)?;
        let all = arguments![
            rays.duals.buffer()?,
            rays.residual.buffer()?,
            rays.data.unwrap_or(rays.weights).buffer()?,
            rays.weights.buffer()?,
            &state.factors,
            &state.long_rows,
            index(views * rays.rows)?,
            index(rays.rows)?,
            index(held_rows)?,
            index(rays.weights.shape()[1])?,
            index(columns)?,
            index(step.gains.len())?,
            step.relaxation,
            step.photons.share,
            step.photons.typical
        ];
        let most_groups = if columns > LONGEST_LOCAL_ROW { GROUPS_FOR_LONG_ROWS } else { usize::MAX };
        gpu.launch(&state.kernel, (views * rays.rows).min(most_groups), THREADS, &all)
    }
}

fn long_row_values(columns: usize) -> usize {
    if columns > LONGEST_LOCAL_ROW { 2 * columns * GROUPS_FOR_LONG_ROWS } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{devices, distance};

    /// Cosines with a whole number of half waves along a row are the filter's eigenvectors.
    #[test]
    fn a_cosine_is_scaled_by_the_filters_response() {
        let gains = [0.9, 0.5, 0.3, 0.05];
        for (device, columns) in devices().iter().flat_map(|device| [(device, 37), (device, 4100)]) {
            let frequency = std::f64::consts::PI * (columns / 6) as f64 / columns as f64;
            let wave: Vec<_> = (0..columns).map(|at| (frequency * (at as f64 + 0.5)).cos() as f32).collect();
            let step = Step { gains: &gains, relaxation: 1.5, photons: PhotonNoise::default() };
            let passed = |count: usize| {
                (0..count).map(|octave| (frequency * f64::from(1 << octave) / 2.0).cos().powi(2))
            };
            let term = |(count, factor): (usize, f32)| f64::from(factor) * passed(count).product::<f64>();
            let response = step.factors().into_iter().enumerate().map(term).sum::<f64>() as f32;

            let array = |values: &[f32]| Array::from_slice(device, &[1, 1, columns], values).unwrap();
            let mut duals = array(&vec![0.0; columns]);
            let mut residual = array(&wave);
            let weights = &array(&vec![0.25; columns]);
            let rays = Rays { duals: &mut duals, residual: &mut residual, data: None, weights, rows: 1 };
            RayDuals::new(device, columns).unwrap().step(rays, &step).unwrap();
            let scaled =
                |factor: f32| wave.iter().map(|value| -factor * response * value).collect::<Vec<_>>();
            assert!(distance(&duals.to_vec().unwrap(), &scaled(1.5 * 0.5)) < 1e-5, "{device:?}");
            assert!(distance(&residual.to_vec().unwrap(), &scaled(2.0 * 0.25)) < 1e-5, "{device:?}");
        }
    }
}
