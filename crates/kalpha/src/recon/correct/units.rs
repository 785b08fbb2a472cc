//! `--units`: scaling slices from attenuation per voxel to attenuation per length.

use std::sync::Arc;

use serde_json::Value;

use super::{Context, Operator, Resolved, SlabSize, Stage, Step};
use crate::ops::polynomial::Polynomial;
use crate::recon::setup::Setup;
use crate::{Device, Result, Units};

struct Scaling {
    units: Units,
    factor: f64,
}

pub(super) fn resolve(Context { values, .. }: &Context) -> Resolved {
    let Some(factor) = values.scale else { return Ok(None) };
    Ok(Some(Arc::new(Scaling { units: values.units, factor })))
}

impl Step for Scaling {
    fn stage(&self) -> Stage {
        Stage::Slice
    }

    fn describe(&self) -> String {
        self.units.to_string()
    }

    fn record(&self) -> (&'static str, Value) {
        ("units", self.units.name().into())
    }

    fn build(&self, _: &Setup, device: &Device, _: SlabSize) -> Result<Operator> {
        Ok(Operator::InPlace(Box::new(Polynomial::new(device, &[self.factor])?)))
    }
}
