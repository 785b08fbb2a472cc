//! Reducing the results of a line along their first axis.
//!
//! All but the median take one pass through the frames. The median needs all values of a pixel at once, so it takes a pass for each
//! *region* of pixels that fits in memory.

use rayon::prelude::*;

use super::Reduction;
use super::streaming::{Job, Region};
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::ops::cut;
use crate::stream::Watcher;
use crate::tomo::halvings;
use crate::{Progress, Result};

const VALUES_A_TASK: usize = 4096;

/// What is known of one pixel's values so far.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Running {
    /// The sum, the least or the greatest value, or the mean.
    value: f64,
    /// The sum of the squared distances from that mean.
    squares: f64,
}

impl Running {
    /// Takes in the `next` value, after so many `earlier` ones. A NaN stays.
    fn add(&mut self, reduction: Reduction, next: f64, earlier: usize) {
        match reduction {
            _ if earlier == 0 => self.value = next,
            Reduction::Min if next < self.value || next.is_nan() => self.value = next,
            Reduction::Max if next > self.value || next.is_nan() => self.value = next,
            Reduction::Mean | Reduction::Sum => self.value += next,
            Reduction::Std => {
                let step = next - self.value;
                self.value += step / (earlier + 1) as f64;
                self.squares += step * (next - self.value);
            }
            _ => {}
        }
    }

    fn result(self, reduction: Reduction, count: usize) -> f64 {
        match reduction {
            Reduction::Mean => self.value / count as f64,
            Reduction::Std => (self.squares / count as f64).sqrt(),
            _ => self.value,
        }
    }
}

/// The one step that all of the job's steps reduce to.
pub(super) fn reduce(job: &mut Job, reduction: Reduction, progress: Watcher) -> Result<Vec<f64>> {
    if reduction == Reduction::Median {
        return medians(job, progress);
    }
    let region = job.region.clone();
    let length = job.step_frames() * region.pixels() * job.floats_a_value();
    let besides = Footprint::on_host(&[length, size_of::<Running>() + 2 * size_of::<f64>()]);
    job.batches(&region, besides)?;
    let mut all = zeroed_vec::<Running>(length)?;
    let mut earlier = 0;
    let take = |values: &[f32]| {
        all.par_chunks_mut(VALUES_A_TASK).enumerate().for_each(|(task, part)| {
            for (number, step) in values.chunks(length).enumerate() {
                part.iter_mut()
                    .zip(&step[task * VALUES_A_TASK..])
                    .for_each(|(own, &next)| own.add(reduction, next.into(), earlier + number));
            }
        });
        earlier += values.len() / length;
        Ok(())
    };
    job.run(&region, besides, take, progress)?;
    Ok(all.into_iter().map(|own| own.result(reduction, earlier)).collect())
}

fn median_of(values: &mut [f32]) -> f64 {
    if values.iter().any(|value| value.is_nan()) {
        return f64::NAN;
    }
    let is_even = values.len().is_multiple_of(2);
    let (lower, &mut middle, _) = values.select_nth_unstable_by(values.len() / 2, f32::total_cmp);
    let other = if is_even { lower.iter().copied().fold(f32::NEG_INFINITY, f32::max) } else { middle };
    (f64::from(middle) + f64::from(other)) / 2.0
}

fn medians(job: &mut Job, progress: Watcher) -> Result<Vec<f64>> {
    let Region { rows, columns } = job.region.clone();
    let count = job.step_count();
    let frames = job.step_frames();
    let of_size = |[height, width]: [usize; 2]| Region {
        rows: rows.start..rows.start + height,
        columns: columns.start..columns.start + width,
    };
    let footprint = |size: [usize; 2]| {
        Footprint::on_host(&[count, frames, size[0], size[1], 4])
            + Footprint::on_host(&[frames, rows.len(), columns.len(), 16])
    };
    let bands = halvings(rows.len(), 1).map(|height| [height, columns.len()]);
    let mut sizes = bands.chain(halvings(columns.len(), 1).map(|width| [1, width]));
    let size = sizes.find(|&size| job.batches(&of_size(size), footprint(size)).is_ok()).unwrap_or([1, 1]);
    job.batches(&of_size(size), footprint(size))?;

    let mut result = zeroed_vec::<f64>(frames * rows.len() * columns.len())?;
    let mut room = zeroed_vec::<f32>(count * frames * size[0] * size[1])?;
    let regions: Vec<_> = cut(rows.clone(), size[0])
        .flat_map(|rows| {
            cut(columns.clone(), size[1]).map(move |columns| Region { rows: rows.clone(), columns })
        })
        .collect();
    for (number, region) in regions.iter().enumerate() {
        // For each pixel, its values in all steps.
        let length = frames * region.pixels();
        let held = &mut room[..length * count];
        let mut earlier = 0;
        let take = |values: &[f32]| {
            held.par_chunks_mut(count).enumerate().for_each(|(pixel, own)| {
                own[earlier..]
                    .iter_mut()
                    .zip(values.chunks(length))
                    .for_each(|(own, step)| *own = step[pixel]);
            });
            earlier += values.len() / length;
            Ok(())
        };
        let of_all = &mut |own: Progress| {
            progress(Progress { done: (number * count + own.done) / regions.len(), ..own })
        };
        job.run(region, footprint(size), take, of_all)?;
        let medians: Vec<_> =
            job.device.cpu().pool.install(|| held.par_chunks_mut(count).map(median_of).collect());
        for (line, values) in medians.chunks(region.columns.len()).enumerate() {
            let row = line / region.rows.len() * rows.len() + line % region.rows.len() + region.rows.start
                - rows.start;
            result[row * columns.len() + region.columns.start - columns.start..][..values.len()]
                .copy_from_slice(values);
        }
    }
    Ok(result)
}
