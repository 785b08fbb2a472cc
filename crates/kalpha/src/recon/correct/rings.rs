//! `--rings`: removing the stripes of sinograms that become rings in slices.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Context, InPlace, Operator, Resolved, SlabSize, Stage, Step};
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::recon::setup::Setup;
use crate::rings::RingFilter;
use crate::{Array, Device, Rings};

const USUAL_WIDTH: usize = 30;
const GREATEST_WIDTH: usize = 500;
/// The version of the filters' arithmetic. Raise it when their results change, so that unfinished work is not mixed.
const VERSION: u32 = 2;

struct RingRemoval {
    method: Rings,
    /// The widest stripe to remove, in raw pixels.
    width: usize,
    /// The rotation axis, unless it is still to be found or the scan has none.
    axis: Option<AxisLine>,
}

/// The line of a binned frame on which the rotation axis is seen, before any tilt is corrected.
#[derive(Clone, Copy)]
struct AxisLine {
    /// Its column in row 0.
    first_column: f64,
    /// The columns by which it moves from one row to the next.
    slope: f64,
}

impl AxisLine {
    fn new(&Context { scan, axis, binning, geometry, .. }: &Context) -> Option<Self> {
        let center = binning.place(axis.known_column(scan).filter(|_| geometry.has_angles())?);
        let slope = axis.tilt.tan();
        Some(Self { first_column: center - slope * binning.middle_row(), slope })
    }

    fn column(self, row: usize) -> f64 {
        self.first_column + self.slope * row as f64
    }
}

/// The filter on one device, with the axis that it needs for each row.
struct RingOperator {
    filter: RingFilter,
    axis: Option<AxisLine>,
}

pub(super) fn resolve(context: &Context) -> Resolved {
    match (context.options.early.rings, context.options.early.ring_width) {
        (Rings::None, None) => Ok(None),
        (Rings::None, Some(_)) => Err(crate::Error::unused("--ring-width", "without --rings")),
        (_, Some(width)) if !(2..=GREATEST_WIDTH).contains(&width) => {
            Err(error!(Argument, "--ring-width must be from 2 to {GREATEST_WIDTH} pixels"))
        }
        (method, width) => Ok(Some(Arc::new(RingRemoval {
            method,
            width: width.unwrap_or(USUAL_WIDTH),
            axis: AxisLine::new(context),
        }))),
    }
}

impl Step for RingRemoval {
    fn stage(&self) -> Stage {
        Stage::Sinogram
    }

    fn describe(&self) -> String {
        format!("rings ({}, up to {} pixels)", self.method, self.width)
    }

    fn record(&self) -> (&'static str, Value) {
        ("rings", json!({ "method": self.method.name(), "width": self.width, "version": VERSION }))
    }

    fn footprint(&self, setup: &Setup, _: &Device, size: SlabSize) -> Footprint {
        RingFilter::footprint([size.rows, setup.geometry.columns])
    }

    fn build(&self, setup: &Setup, device: &Device, size: SlabSize) -> Result<Operator> {
        let binned_width = self.width.div_ceil(setup.binning.side);
        let filter = RingFilter::new(
            device,
            self.method,
            binned_width,
            setup.scan.angles(),
            [size.rows, setup.geometry.columns],
        )?;
        Ok(Operator::InPlace(Box::new(RingOperator { filter, axis: self.axis })))
    }
}

impl InPlace for RingOperator {
    fn run(&mut self, sinograms: &mut Array<f32>, rows: Range<usize>) -> Result<()> {
        let axes: Vec<_> = rows.map(|row| self.axis.map(|axis| axis.column(row))).collect();
        self.filter.run(sinograms, &axes)
    }
}
