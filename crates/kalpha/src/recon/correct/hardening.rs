//! `--hardening`: a polynomial of each line integral, which undoes beam hardening.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::{Context, InPlace, Operator, Resolved, SlabSize, Stage, Step};
use crate::error::{Result, error};
use crate::ops::polynomial::Polynomial;
use crate::recon::setup::Setup;
use crate::{Array, Device};

const HIGHEST_POWER: usize = 8;

struct Hardening {
    /// The coefficients of p, p² and so on.
    coefficients: Vec<f64>,
}

pub(super) fn resolve(Context { options, .. }: &Context) -> Resolved {
    let Some(coefficients) = options.late.hardening.clone() else { return Ok(None) };
    let are_zero = |terms: &[f64]| terms.iter().all(|&term| term == 0.0);
    let are_finite = coefficients.iter().all(|&term| (term as f32).is_finite());
    if coefficients.len() > HIGHEST_POWER || !are_finite || are_zero(&coefficients) {
        Err(error!(
            Argument,
            "--hardening takes 1 to {HIGHEST_POWER} finite coefficients, of p, p² and so on, which are not all 0"
        ))
    } else if coefficients[0] == 1.0 && are_zero(&coefficients[1..]) {
        Err(error!(Argument, "--hardening 1 changes nothing. Give the coefficient of p² too, as in 1,0.05"))
    } else if coefficients[0] <= 0.0 {
        Err(error!(
            Argument,
            "--hardening starts with the coefficient of p, which must be above 0. There is no constant term"
        ))
    } else {
        Ok(Some(Arc::new(Hardening { coefficients })))
    }
}

impl Step for Hardening {
    fn stage(&self) -> Stage {
        Stage::LineIntegral
    }

    fn describe(&self) -> String {
        "beam hardening".into()
    }

    fn record(&self) -> (&'static str, Value) {
        ("hardening", self.coefficients.clone().into())
    }

    fn flag_of_formula(&self) -> Option<&'static str> {
        Some("--hardening")
    }

    fn build(&self, _: &Setup, device: &Device, _: SlabSize) -> Result<Operator> {
        Ok(Operator::InPlace(Box::new(Polynomial::new(device, &self.coefficients)?)))
    }
}

impl InPlace for Polynomial {
    fn run(&mut self, slab: &mut Array<f32>, _: Range<usize>) -> Result<()> {
        Polynomial::run(self, slab)
    }
}
