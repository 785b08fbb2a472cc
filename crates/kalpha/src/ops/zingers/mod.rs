//! Replaces zingers and stuck pixels in the transmission.
//!
//! A pixel has six *witnesses*: those [`REACH`] columns and rows away on either side, which a zinger of a few pixels does
//! not reach, and itself in the two neighbouring views. At a border, the one on the other side counts twice.
//!
//! It is a *zinger* if it exceeds all witnesses but one by a bound: the threshold, plus [`DEVIATIONS`] times the noise
//! of its line. A detail of the sample lasts from view to view, and so is left alone.
//!
//! It is *stuck* if it is beyond all the witnesses in its frame by that bound, and reads the same in two far views.
//!
//! Either becomes the median of those witnesses.

mod cpu;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::Circle;
use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Device, Result};

pub(crate) const REACH: usize = 3;
const DEVIATIONS: f32 = 5.0;
/// The most that one pixel adds to the noise, so that strong zingers do not hide weak ones.
const MOST_NOISE: f32 = 0.5;
const FEWEST_WITNESSES: usize = 3;
const THREADS: usize = 128;

pub(crate) struct Zingers {
    threshold: f32,
    order: Array<u32>,
    ranks: Array<u32>,
    replaced: Array<u32>,
}

impl Zingers {
    /// Plans for up to `rows` rows at once.
    pub fn new(device: &Device, angles: &[f64], rows: usize, threshold: f32) -> Result<Self> {
        let Circle { order, ranks } = Circle::new(angles);
        let table = |values: &[u32]| Array::from_slice(device, &[values.len()], values);
        Ok(Self {
            threshold,
            order: table(&order)?,
            ranks: table(&ranks)?,
            replaced: Array::zeros(device, &[rows])?,
        })
    }

    /// `source` starts with views of `held` rows. Their `rows` go to the start of `target`, as views of that many.
    /// Gives the number of pixels that were replaced in each.
    pub fn run(
        &mut self,
        (source, held): (&Array<f32>, usize),
        rows: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<Vec<u32>> {
        let views = self.order.count();
        let columns = source.shape()[2];
        match source.device().backend() {
            Backend::Cpu(threads) => {
                let values = source.host()?;
                let order = self.order.host()?;
                let ranks = self.ranks.host()?;
                let slab = cpu::Slab { values, order, ranks, held, columns, threshold: self.threshold };
                Ok(slab.clean(threads, rows, target.host_mut()?))
            }
            Backend::Gpu(gpu) => {
                let kernel = gpu.kernel("remove_zingers", "", || {
                    defines!(
                        THREADS = THREADS,
                        REACH = REACH,
                        DEVIATIONS = format!("{DEVIATIONS:e}f"),
                        MOST_NOISE = format!("{MOST_NOISE:e}f"),
                        FEWEST_WITNESSES = FEWEST_WITNESSES,
                    ) + include_str!("kernel.cl")
                })?;
                self.replaced.zero()?;
                let all = arguments![
                    source.buffer()?,
                    target.buffer()?,
                    self.replaced.buffer()?,
                    self.order.buffer()?,
                    self.ranks.buffer()?,
                    index(views)?,
                    index(held)?,
                    index(rows.start)?,
                    index(rows.len())?,
                    index(columns)?,
                    self.threshold
                ];
                gpu.launch(&kernel, views * rows.len(), THREADS, &all)?;
                Ok(self.replaced.to_vec()?[..rows.len()].to_vec())
            }
        }
    }
}
