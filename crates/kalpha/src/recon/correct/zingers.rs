//! `--zingers`: replacing pixels that a stray photon has lit, or that are stuck.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Context, Operator, Resolved, SlabSize, Stage, Step, TransmissionFilter};
use crate::error::{Result, error};
use crate::ops::zingers::{REACH, Zingers};
use crate::recon::setup::Setup;
use crate::{Array, Device};

const USUAL_THRESHOLD: f64 = 0.02;

struct ZingerRemoval {
    /// By how much a zinger's transmission exceeds its surroundings, beyond their noise.
    threshold: f64,
}

pub(super) fn resolve(Context { options, .. }: &Context) -> Resolved {
    match options.early.zinger_threshold {
        Some(_) if !options.early.zingers => {
            Err(crate::Error::unused("--zinger-threshold", "without --zingers"))
        }
        None if !options.early.zingers => Ok(None),
        Some(threshold) if !(threshold > 0.0 && threshold <= 10.0) => Err(error!(
            Argument,
            "--zinger-threshold is a step in transmission, not in counts: above 0, and at most 10"
        )),
        threshold => Ok(Some(Arc::new(ZingerRemoval { threshold: threshold.unwrap_or(USUAL_THRESHOLD) }))),
    }
}

impl Step for ZingerRemoval {
    fn stage(&self) -> Stage {
        Stage::Transmission
    }

    fn describe(&self) -> String {
        format!("zingers (above {})", self.threshold)
    }

    fn record(&self) -> (&'static str, Value) {
        ("zingers", json!({ "threshold": self.threshold }))
    }

    fn halo(&self) -> usize {
        REACH
    }

    fn build(&self, setup: &Setup, device: &Device, size: SlabSize) -> Result<Operator> {
        let zingers =
            Zingers::new(device, setup.scan.angles(), setup.raw_slab_rows(size.rows), self.threshold as f32)?;
        Ok(Operator::Transmission(Box::new(zingers)))
    }
}

impl TransmissionFilter for Zingers {
    fn run(
        &mut self,
        source: &Array<f32>,
        held: Range<usize>,
        wanted: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<Vec<u32>> {
        let within_held = wanted.start - held.start..wanted.end - held.start;
        Zingers::run(self, (source, held.len()), within_held, target)
    }
}
