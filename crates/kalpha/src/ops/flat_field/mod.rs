//! From counts to attenuation, -ln((count - dark) / (flat - dark)), with repair of what cannot be logged.
//!
//! With several series of flats, a view's flat is linear between the two around it. Each line may also have a factor.
//!
//! A pixel is *starved* if it is at or below the dark, and *unknown* if it is not finite, is masked, or has no
//! beam in its flat. Each run of such pixels in a *line*, one row of one view, is interpolated between its
//! neighbours, as befits dead pixels, gaps and glitches. There are two exceptions.
//!
//! The sample is *opaque*, and the run gets at least the attenuation of half a count, if all of this holds:
//! - It has [`OPAQUE_PIXELS`] starved pixels, and a neighbouring view has as many in a row near it.
//! - It moves. Only on the axis can an object cover the same columns in two far views, a third of the scan apart.
//! - If it reads zero under a dark that does not, as lost data does, both far views are starved somewhere too.
//!
//! A line is *blank*, like a dropped frame's, if it has no sound pixel, is mostly unknown, or is dark noise:
//! starved in many places and bright in none. It is copied from the nearest view that is not. If none is within
//! [`FURTHEST_VIEW`], the line is *lost*, and the caller must not use the row.
//!
//! No repair looks at another row, so the result does not depend on how rows are grouped.

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;

use std::f64::consts::PI;

use super::{Circle, OnDevice};
use crate::array::Bytes;
use crate::device::{Backend, Device};
use crate::{Array, Result};
pub(crate) use kalpha_io::Dtype;

const OPAQUE_PIXELS: usize = 3;
pub(crate) const FURTHEST_VIEW: usize = 8;
/// The transmission of an opaque ray stays within these, since floats need not be counts.
const OPAQUE_TRANSMISSION: [f32; 2] = [1e-6, 1e-3];

/// Dark noise does not reach this transmission.
const BRIGHT: f32 = 0.02;

/// What was repaired in one row.
#[derive(Debug, Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Repairs {
    pub interpolated: u32,
    pub opaque: u32,
    pub copied_lines: u32,
    pub lost_lines: u32,
}

/// Some rows of a scan, on the device.
pub(crate) struct RawRows<'a> {
    /// `[view, row, column]`, of the plan's type.
    pub values: Bytes<'a>,
    /// `[row, the dark and then each series' gain, column]`. A gain is one over flat minus dark, or NaN where there is no beam.
    pub reference: &'a Array<f32>,
    /// `[view, row]`, for the transmission.
    pub factors: Option<&'a Array<f32>>,
    /// The rows of `reference` before the first of these.
    pub skipped: usize,
    pub rows: usize,
}

/// What a plan starts from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Values {
    /// Of a type with at most 32 bits.
    Counts(Dtype),
    /// Floats that have been divided already.
    Transmission,
}

struct Settings {
    dtype: Dtype,
    is_divided: bool,
    columns: usize,
    /// The views in the order of their angles, and each view's place in that order.
    order: Vec<u32>,
    ranks: Vec<u32>,
    /// Each view's place among the series of flats, from 0.
    among_flats: Vec<f32>,
    /// Columns that a feature may move from one view to the next.
    drift: usize,
    /// The column of the rotation axis.
    axis: usize,
}

pub(crate) struct FlatField {
    device: Device,
    settings: Settings,
    state: OnDevice<(), gpu::FlatField>,
}

impl FlatField {
    /// Plans for up to `rows` rows at once.
    pub fn new(
        device: &Device,
        values: Values,
        (angles, center): (&[f64], f64),
        among_flats: &[f32],
        [rows, columns]: [usize; 2],
    ) -> Result<Self> {
        let Circle { order, ranks } = Circle::new(angles);
        let drift = (PI * columns as f64 / angles.len() as f64).ceil() as usize;
        let (dtype, is_divided) =
            if let Values::Counts(dtype) = values { (dtype, false) } else { (Dtype::F32, true) };
        let settings = Settings {
            dtype,
            is_divided,
            columns,
            order,
            ranks,
            among_flats: among_flats.to_vec(),
            drift,
            axis: center.round() as usize,
        };
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(()),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::FlatField::new(gpu, &settings, rows)?),
        };
        Ok(Self { device: device.clone(), settings, state })
    }

    /// Fills the first rows of `transmission`, taken as views of `height` rows, and repairs nothing.
    pub fn divide(&self, raw: &RawRows, transmission: &mut Array<f32>, height: usize) -> Result<()> {
        match &self.state {
            OnDevice::Cpu(()) => {
                cpu::divide(self.device.cpu(), &self.settings, raw, transmission.host_mut()?, height)
            }
            OnDevice::Gpu(state) => {
                state.divide(self.device.gpu()?, &self.settings, raw, transmission.buffer()?, height)
            }
        }
    }

    /// Fills the first rows of `attenuation`, `[view, row, column]`, and counts the repairs in each.
    pub fn run(&self, raw: &RawRows, attenuation: &mut Array<f32>) -> Result<Vec<Repairs>> {
        match &self.state {
            OnDevice::Cpu(()) => cpu::run(self.device.cpu(), &self.settings, raw, attenuation),
            OnDevice::Gpu(state) => state.run(self.device.gpu()?, &self.settings, raw, attenuation),
        }
    }
}
