//! Continuing the rows of a wide scan beyond the detector's near edge, for the steps on whole frames.
//!
//! That edge cuts through the sample, but the opposite views have seen what lies beyond it. The added columns are
//! dropped after those steps, so the other steps and the method see only measured columns.

use std::ops::Range;

use crate::device::Footprint;
use crate::ops::mirror::{AxisLine, Margins, Mirror};
use crate::recon::setup::Setup;
use crate::{Array, Device, Geometry, Result};

/// The columns to add for steps that read this many beyond their own. There are none unless the halves are joined.
pub(in crate::recon) fn margins_for(geometry: &Geometry, reach: usize) -> Margins {
    let Some(overlap) = geometry.overlap() else { return Margins::default() };
    let seen_once = (geometry.columns as f64 - 2.0 * overlap.radius).ceil() as usize;
    let count = reach.min(seen_once);
    if overlap.is_at_left() { Margins { left: count, right: 0 } } else { Margins { left: 0, right: count } }
}

/// The shape of a slab of `rows` without the added columns.
fn measured_shape(setup: &Setup, rows: usize) -> [usize; 3] {
    [setup.geometry.views(), rows, setup.geometry.columns]
}

/// Adds the columns to each slab.
pub(super) struct Continuation {
    mirror: Mirror,
    /// The column of the axis in row 0.
    axis_column: f64,
    /// The columns by which the axis moves from one row to the next.
    axis_slope: f64,
    /// The slab before it is continued.
    pub measured: Array<f32>,
}

impl Continuation {
    pub fn footprint(setup: &Setup, rows: usize) -> Footprint {
        let [views, rows, columns] = measured_shape(setup, rows);
        let slab = Footprint::on_device(&[views, rows, columns, 4]);
        (slab + Mirror::footprint(views, setup.margins)).times(setup.is_continued().into())
    }

    /// For slabs of up to `rows`, if the setup continues its rows.
    pub fn new(setup: &Setup, device: &Device, rows: usize) -> Result<Option<Self>> {
        if !setup.is_continued() {
            return Ok(None);
        }
        let Setup { geometry, margins, .. } = setup;
        let first = if margins.left > 0 { -(margins.left as f64) } else { geometry.columns as f64 };
        let added: Vec<_> = (0..margins.count()).map(|number| first + number as f64).collect();
        let axis_slope = setup.axis.tilt.tan();
        Ok(Some(Self {
            mirror: Mirror::new(device, *margins, &geometry.opposites(&added))?,
            axis_column: geometry.axis_column() - axis_slope * setup.binning.middle_row(),
            axis_slope,
            measured: Array::zeros(device, &measured_shape(setup, rows))?,
        }))
    }

    /// Fills the start of `continued` with the `rows` that [`Self::measured`] starts with.
    pub fn run(&self, rows: Range<usize>, continued: &mut Array<f32>) -> Result<()> {
        let column = self.axis_column + self.axis_slope * rows.start as f64;
        let axis = AxisLine { column: column as f32, slope: self.axis_slope as f32 };
        self.mirror.run(&self.measured, rows.len(), axis, continued)
    }
}

/// Drops the added columns from each slab.
pub(in crate::recon) struct Cropping {
    /// The places of the measured columns in a continued row.
    measured_columns: Range<usize>,
    /// The slab before it is cropped.
    pub continued: Array<f32>,
}

impl Cropping {
    pub fn footprint(setup: &Setup, rows: usize) -> Footprint {
        Footprint::on_device(&[setup.geometry.views(), rows, setup.frame_columns(), 4])
            .times(setup.is_continued().into())
    }

    /// For slabs of up to `rows`, if the setup continues its rows.
    pub fn new(setup: &Setup, device: &Device, rows: usize) -> Result<Option<Self>> {
        if !setup.is_continued() {
            return Ok(None);
        }
        let left = setup.margins.left;
        Ok(Some(Self {
            measured_columns: left..left + setup.geometry.columns,
            continued: Array::zeros(device, &[setup.geometry.views(), rows, setup.frame_columns()])?,
        }))
    }

    /// Fills `measured` from [`Self::continued`].
    pub fn run(&self, measured: &mut Array<f32>) -> Result<()> {
        let kept = self.continued.layout().slice(2, self.measured_columns.clone())?;
        measured.copy_part(&measured.layout(), &self.continued, &kept)
    }
}
