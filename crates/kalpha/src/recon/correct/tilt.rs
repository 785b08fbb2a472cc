//! `--tilt` and `--shifts`: turning each frame back, so that the rotation axis runs along a column, and moving it to where it
//! should be. Both are done in one interpolation.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::{Context, Operator, Resampler, Resolved, SlabSize, Stage, Step};
use crate::center::tilt::check_tilt;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::HeldRows;
use crate::ops::tilt::Tilt;
use crate::recon::setup::{Axis, Binning, Setup};
use crate::units::degrees;
use crate::{Array, Device, Geometry};

struct Straightening {
    tilt: Tilt,
    /// The rows and columns of each view's shift, in binned pixels. It is empty if the scan has no shifts.
    shifts: Vec<[f32; 2]>,
    /// The rows and columns of a binned frame.
    frame: [usize; 2],
}

/// A straightening that is ready to run on one device.
struct Straightener {
    tilt: Tilt,
    /// `[view, 2]`.
    shifts: Array<f32>,
}

/// The turn about the point where the axis crosses the detector's middle row, unless the axis is upright.
pub(in crate::recon) fn tilt_of(axis: Axis, binning: Binning, geometry: &Geometry) -> Option<Tilt> {
    (axis.tilt != 0.0)
        .then(|| Tilt { angle: axis.tilt, pivot: [binning.middle_row(), geometry.axis_column()] })
}

pub(super) fn resolve(&Context { scan, axis, binning, geometry, .. }: &Context) -> Resolved {
    let tilt = tilt_of(axis, binning, geometry).unwrap_or(Tilt { angle: 0.0, pivot: [0.0; 2] });
    let binned = |shift: &[f64; 2]| shift.map(|pixels| (pixels / binning.side as f64) as f32);
    let shifts: Vec<_> = scan.shifts.iter().map(binned).collect();
    if tilt.angle == 0.0 && shifts.is_empty() {
        return Ok(None);
    }
    check_tilt(tilt.angle)?;
    if tilt.angle != 0.0 && binning.frame()[0] == 1 {
        Err(error!(Argument, "--tilt turns whole frames, and these have one row. Leave it out"))
    } else {
        Ok(Some(Arc::new(Straightening { tilt, shifts, frame: binning.frame() })))
    }
}

impl Step for Straightening {
    fn stage(&self) -> Stage {
        Stage::Resampling
    }

    fn describe(&self) -> String {
        let shifts = (!self.shifts.is_empty()).then(|| "shifts".to_owned());
        let tilt = (self.tilt.angle != 0.0)
            .then(|| format!("tilt ({} degrees)", self.tilt.angle.to_degrees() as f32));
        shifts.into_iter().chain(tilt).collect::<Vec<_>>().join(" and ")
    }

    fn record(&self) -> (&'static str, Value) {
        ("tilt_degrees", degrees(self.tilt.angle).into())
    }

    fn halo(&self) -> usize {
        let farthest = self.shifts.iter().map(|[rows, _]| rows.abs()).fold(0.0, f32::max);
        self.tilt.reach(self.frame) + farthest.ceil() as usize
    }

    fn footprint(&self, setup: &Setup, _: &Device, _: SlabSize) -> Footprint {
        Footprint::on_device(&[setup.geometry.views(), 2, 4])
    }

    fn build(&self, setup: &Setup, device: &Device, _: SlabSize) -> Result<Operator> {
        let [row, column] = self.tilt.pivot;
        let pivot = [row, column + setup.margins.left as f64];
        let mut shifts = Array::zeros(device, &[setup.geometry.views(), 2])?;
        shifts.upload_start(self.shifts.as_flattened())?;
        Ok(Operator::Resampling(Box::new(Straightener { tilt: Tilt { pivot, ..self.tilt }, shifts })))
    }
}

impl Resampler for Straightener {
    fn run(
        &self,
        source: &HeldRows,
        views: Range<usize>,
        rows: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<()> {
        self.tilt.run(&self.shifts, source, views, rows, target)
    }
}
