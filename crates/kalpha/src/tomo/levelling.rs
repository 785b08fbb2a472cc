//! Shears the frames of a tilted offset detector, so that filtered backprojection filters along the orbit.
//!
//! Filtering along tilted rows makes an error that cancels between opposite rays only where both count alike. On an offset
//! detector they do not, and the slices would be shaded. A *level* row runs along the orbit. It crosses the measured row of
//! the same number at the axis, and has the axis in the same column as every other level row.

use std::ops::Range;

use super::Geometry;
use crate::device::Footprint;
use crate::ops::HeldRows;
use crate::ops::shear::{Shear, ViewShear};
use crate::{Array, Device, Result};

/// Rows with less slope than this, which is 0.03 degrees, are filtered as they are. They shade a slice by about 0.2%.
const LEAST_SLOPE: f32 = 5e-4;
/// The rows that cubic interpolation reads on each side of a place.
const TAP_ROWS: usize = 2;

/// How the level rows lie among the measured ones.
pub(crate) struct Levelling {
    /// The geometry whose detector has the level rows.
    pub geometry: Geometry,
    shears: Vec<ViewShear>,
    /// The column of the axis.
    pivot: f64,
    /// The measured rows before its own that a level row is made from.
    rows_before: usize,
    /// The measured rows after its own that a level row is made from.
    rows_after: usize,
}

impl Levelling {
    /// The levelling that a geometry needs, if its detector is offset and its rows do not run along its orbit.
    pub fn of(geometry: &Geometry) -> Option<Self> {
        if !geometry.is_volumetric() {
            return None;
        }
        let orbit = geometry.orbit().filter(|orbit| orbit.overlap().is_some())?;
        let pivot = orbit.axis_column();
        let shears = geometry.levelling_shears(pivot);
        if shears.iter().all(|shear| shear.slope.abs() < LEAST_SLOPE) {
            return None;
        }
        let ends = [-pivot, (geometry.columns - 1) as f64 - pivot];
        let shifts = shears.iter().flat_map(|shear| ends.map(|end| f64::from(shear.slope) * end));
        let reach = |sign: f64| shifts.clone().map(|shift| sign * shift).fold(0.0, f64::max).ceil() as usize;
        Some(Self {
            geometry: geometry.sheared(&shears, pivot),
            rows_before: reach(-1.0) + TAP_ROWS,
            rows_after: reach(1.0) + TAP_ROWS,
            shears,
            pivot,
        })
    }

    /// The measured rows that some level rows are made from, among the `lit` rows that have data.
    pub fn measured_rows(&self, level_rows: &Range<usize>, lit: &Range<usize>) -> Range<usize> {
        let start = level_rows.start.saturating_sub(self.rows_before).max(lit.start);
        start..(level_rows.end + self.rows_after).min(lit.end)
    }

    /// The shape of an array with this many rows of all views.
    fn shape(&self, rows: usize) -> [usize; 3] {
        [self.shears.len(), rows, self.geometry.columns]
    }

    /// The measured rows that must be held while `batch` rows come at a time.
    fn window_rows(&self, batch: usize) -> usize {
        (self.rows_before + batch + self.rows_after).min(self.geometry.rows)
    }
}

/// Makes level rows from measured rows that arrive in order. Call `begin`, and after each `put` call `make_next` until it
/// gives no more rows.
pub(super) struct Leveller {
    levelling: Levelling,
    shear: Shear,
    window: HeldRows,
    /// The end of the measured rows that have arrived.
    arrived: usize,
    /// The level rows that are still to be made.
    pending: Range<usize>,
    /// The level rows that were made last.
    pub level: Array<f32>,
}

impl Leveller {
    pub fn footprint(levelling: &Levelling, batch: usize) -> Footprint {
        let [views, rows, columns] = levelling.shape(levelling.window_rows(batch) + batch);
        Footprint::on_device(&[views, rows * columns * 4 + size_of::<ViewShear>()])
    }

    /// For up to `batch` rows at a time.
    pub fn new(device: &Device, levelling: Levelling, batch: usize) -> Result<Self> {
        let window = Array::zeros(device, &levelling.shape(levelling.window_rows(batch)))?;
        Ok(Self {
            shear: Shear::new(device, &levelling.shears, levelling.pivot as f32)?,
            window: HeldRows { array: window, extent: 0..0 },
            arrived: 0,
            pending: 0..0,
            level: Array::zeros(device, &levelling.shape(batch))?,
            levelling,
        })
    }

    /// Starts on some level rows. Returns the measured rows that they need, among the `lit` rows that have data.
    pub fn begin(&mut self, level_rows: Range<usize>, lit: Range<usize>) -> Range<usize> {
        let measured_rows = self.levelling.measured_rows(&level_rows, &lit);
        self.window.extent = lit;
        self.arrived = measured_rows.start;
        self.pending = level_rows;
        measured_rows
    }

    /// Takes the next measured `rows`, at most a batch, which `projections` has from its row `first` on.
    pub fn put(&mut self, projections: &Array<f32>, first: usize, rows: Range<usize>) -> Result<()> {
        self.arrived = rows.end;
        self.window.put_from(projections, first, rows)
    }

    /// Fills the start of [`Self::level`] with the next rows whose measured rows have all arrived, and gives their numbers.
    pub fn make_next(&mut self) -> Result<Option<Range<usize>>> {
        let has_all = self.arrived == self.window.extent.end;
        let ready =
            if has_all { self.arrived } else { self.arrived.saturating_sub(self.levelling.rows_after) };
        let rows =
            self.pending.start..ready.min(self.pending.end).min(self.pending.start + self.level.shape()[1]);
        if rows.is_empty() {
            return Ok(None);
        }
        self.pending.start = rows.end;
        self.shear.run(&self.window, rows.clone(), &mut self.level)?;
        Ok(Some(rows))
    }
}
