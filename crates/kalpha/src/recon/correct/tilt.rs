//! `--tilt`: turning each frame back, so that the rotation axis runs along a column.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::{Context, Operator, Resampler, Resolved, SlabSize, Stage, Step};
use crate::center::tilt::MOST_TILT;
use crate::error::{Result, error};
use crate::ops::HeldRows;
use crate::ops::tilt::Tilt;
use crate::recon::setup::{Axis, Binning, Setup};
use crate::units::degrees;
use crate::{Array, Device, Geometry};

struct Straightening {
    tilt: Tilt,
    /// The rows and columns of a binned frame.
    frame: [usize; 2],
}

/// The turn about the point where the axis crosses the detector's middle row, unless the axis is upright.
pub(in crate::recon) fn tilt_of(axis: Axis, binning: Binning, geometry: &Geometry) -> Option<Tilt> {
    (axis.tilt != 0.0)
        .then(|| Tilt { angle: axis.tilt, pivot: [binning.middle_row(), geometry.axis_column()] })
}

pub(super) fn resolve(&Context { axis, binning, geometry, .. }: &Context) -> Resolved {
    let Some(tilt) = tilt_of(axis, binning, geometry) else { return Ok(None) };
    if !(-MOST_TILT..=MOST_TILT).contains(&tilt.angle) {
        Err(error!(Argument, "--tilt must be within 10 degrees, not {}", tilt.angle.to_degrees() as f32))
    } else if binning.frame()[0] == 1 {
        Err(error!(Argument, "--tilt turns whole frames, and these have one row. Leave it out"))
    } else {
        Ok(Some(Arc::new(Straightening { tilt, frame: binning.frame() })))
    }
}

impl Step for Straightening {
    fn stage(&self) -> Stage {
        Stage::Resampling
    }

    fn describe(&self) -> String {
        format!("tilt ({} degrees)", self.tilt.angle.to_degrees() as f32)
    }

    fn record(&self) -> (&'static str, Value) {
        ("tilt_degrees", degrees(self.tilt.angle).into())
    }

    fn halo(&self) -> usize {
        self.tilt.reach(self.frame)
    }

    fn build(&self, setup: &Setup, _: &Device, _: SlabSize) -> Result<Operator> {
        let [row, column] = self.tilt.pivot;
        let pivot = [row, column + setup.margins.left as f64];
        Ok(Operator::Resampling(Box::new(Tilt { pivot, ..self.tilt })))
    }
}

impl Resampler for Tilt {
    fn run(
        &self,
        source: &HeldRows,
        views: usize,
        rows: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<()> {
        Tilt::run(*self, source, views, rows, target)
    }
}
