use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{MOST_EXPONENT, PhotonNoise, Rays, SMOOTHING, Step};
use crate::device::Cpu;
use crate::{Array, Result};

/// The scratch of one thread.
struct Rows {
    /// The factor D of each ray.
    scales: Vec<f32>,
    filtered: Vec<f32>,
    /// A row with its mirror images before and after it.
    mirrored: Vec<f32>,
}

pub(super) fn step(cpu: &Cpu, rays: Rays, step: &Step) -> Result<()> {
    let held_rows = rays.duals.shape()[1];
    let columns = rays.duals.shape()[2];
    let weight_rows = rays.weights.shape()[1];
    let all_data = rays.data.filter(|_| step.photons.share > 0.0).map(Array::host).transpose()?;
    let all_weights = rays.weights.host()?;
    let factors = step.factors();
    let step_row = |scratch: &mut Rows, (number, (duals, residual)): (usize, (&mut [f32], &mut [f32]))| {
        if number % held_rows >= rays.rows {
            return;
        }
        let weights =
            &all_weights[if weight_rows == 1 { number / held_rows } else { number } * columns..][..columns];
        scratch.scales.copy_from_slice(weights);
        if let Some(data) = all_data {
            scratch.divide_by_variances(&data[number * columns..][..columns], step.photons);
        }
        dispatch!(cpu.level, _ => scratch.step(duals, residual, &factors, step.relaxation));
    };
    let new_scratch =
        || Rows { scales: vec![0.0; columns], filtered: vec![0.0; columns], mirrored: Vec::new() };
    let rows =
        rays.duals.host_mut()?.par_chunks_mut(columns).zip(rays.residual.host_mut()?.par_chunks_mut(columns));
    cpu.pool.install(|| rows.enumerate().with_min_len(16).for_each_init(new_scratch, step_row));
    Ok(())
}

/// Fills `mirrored` with a `row`, and `margin` values of its mirror image on each side.
fn mirror(mirrored: &mut Vec<f32>, row: &[f32], margin: usize) {
    mirrored.clear();
    mirrored.extend(row[..margin].iter().rev());
    mirrored.extend_from_slice(row);
    mirrored.extend(row[row.len() - margin..].iter().rev());
}

impl Rows {
    fn divide_by_variances(&mut self, data: &[f32], PhotonNoise { share, typical }: PhotonNoise) {
        let reach = SMOOTHING.len() / 2;
        self.mirrored.clear();
        self.mirrored.resize(reach, data[0]);
        self.mirrored.extend_from_slice(data);
        self.mirrored.resize(data.len() + 2 * reach, data[data.len() - 1]);
        for (weight, neighbours) in self.scales.iter_mut().zip(self.mirrored.windows(SMOOTHING.len())) {
            let expected: f32 = neighbours.iter().zip(SMOOTHING).map(|(value, weight)| value * weight).sum();
            *weight /= share * (expected - typical).min(MOST_EXPONENT).exp() + (1.0 - share);
        }
    }

    /// Steps one row, whose weights are in `scales`.
    #[inline(always)]
    fn step(&mut self, duals: &mut [f32], residual: &mut [f32], factors: &[f32], relaxation: f32) {
        let last = factors.len() - 1;
        for (((scale, value), dual), filtered) in
            self.scales.iter_mut().zip(&mut *residual).zip(&*duals).zip(&mut self.filtered)
        {
            let weight = *scale;
            *scale = weight.min(1.0).sqrt();
            *value = -*scale * *value - dual / weight.max(1.0);
            *filtered = factors[last] * *value;
        }
        for octave in (0..last).rev() {
            let apart = 1 << octave;
            mirror(&mut self.mirrored, &self.filtered, apart);
            let neighbours = self.mirrored.iter().zip(&self.mirrored[2 * apart..]);
            for ((filtered, value), (left, right)) in self.filtered.iter_mut().zip(&*residual).zip(neighbours)
            {
                *filtered = factors[octave] * value + 0.5 * *filtered + 0.25 * (left + right);
            }
        }
        for (((value, dual), change), scale) in
            residual.iter_mut().zip(duals).zip(&self.filtered).zip(&self.scales)
        {
            *value = scale * (*dual + 2.0 * change);
            *dual += relaxation * change;
        }
    }
}
