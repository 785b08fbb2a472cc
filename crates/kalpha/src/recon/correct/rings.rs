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

struct RingRemoval {
    method: Rings,
    /// The widest stripe to remove, in raw pixels.
    width: usize,
}

pub(super) fn resolve(Context { options, .. }: &Context) -> Resolved {
    match (options.rings, options.ring_width) {
        (Rings::None, None) => Ok(None),
        (Rings::None, Some(_)) => Err(error!(Argument, "--ring-width does nothing without --rings")),
        (_, Some(width)) if !(2..=GREATEST_WIDTH).contains(&width) => {
            Err(error!(Argument, "--ring-width must be from 2 to {GREATEST_WIDTH} pixels"))
        }
        (method, width) => Ok(Some(Arc::new(RingRemoval { method, width: width.unwrap_or(USUAL_WIDTH) }))),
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
        ("rings", json!({ "method": self.method.name(), "width": self.width }))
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
        Ok(Operator::InPlace(Box::new(filter)))
    }
}

impl InPlace for RingFilter {
    fn run(&mut self, sinograms: &mut Array<f32>, rows: Range<usize>) -> Result<()> {
        RingFilter::run(self, sinograms, rows.len())
    }
}
