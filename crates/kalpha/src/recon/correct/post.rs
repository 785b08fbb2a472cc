//! `--post`: the user's one-liner, on each slice.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::pre::{compiled, one_liner_on_images, under};
use super::{Context, InPlace, Operator, Resolved, SlabSize, Stage, Step};
use crate::calc::{Line, LinePlan};
use crate::device::Footprint;
use crate::ops::one_liner::{Frames, Window};
use crate::recon::setup::Setup;
use crate::{Array, Device, Result};

const FLAG: &str = "--post";

struct Post(Line);

pub(super) fn resolve(Context { options, slice_shape, .. }: &Context) -> Resolved {
    let Some(text) = &options.post else { return Ok(None) };
    let line = one_liner_on_images(text, &options.line_options, None, *slice_shape);
    Ok(Some(Arc::new(Post(line.map_err(under(FLAG))?))))
}

impl Step for Post {
    fn stage(&self) -> Stage {
        Stage::Slice
    }

    fn describe(&self) -> String {
        FLAG.into()
    }

    fn record(&self) -> (&'static str, Value) {
        ("post", self.0.provenance())
    }

    fn footprint(&self, setup: &Setup, _: &Device, size: SlabSize) -> Footprint {
        let [height, width] = setup.slice_shape();
        Footprint::on_device(&[size.rows, height, width, 4])
    }

    fn warnings(&self, setup: &Setup) -> Vec<String> {
        let window = Window::whole(setup.slices.clone(), setup.slice_shape());
        self.0.warnings_within(&window).into_iter().map(|warning| format!("{FLAG}: {warning}")).collect()
    }

    fn flag_of_formula(&self) -> Option<&'static str> {
        Some(FLAG)
    }

    fn one_liner(&self) -> Option<&Line> {
        Some(&self.0)
    }

    fn build(&self, setup: &Setup, device: &Device, size: SlabSize) -> Result<Operator> {
        let shape @ [height, width] = setup.slice_shape();
        let results = Array::zeros(device, &[size.rows, height, width])?;
        let plan = compiled(device, &self.0).map_err(under(FLAG))?;
        Ok(Operator::InPlace(Box::new(SliceOneLiner { plan, shape, results })))
    }
}

struct SliceOneLiner {
    plan: LinePlan,
    shape: [usize; 2],
    /// The one-liner writes here, and this then changes places with the slab.
    results: Array<f32>,
}

impl InPlace for SliceOneLiner {
    fn run(&mut self, slices: &mut Array<f32>, numbers: Range<usize>) -> Result<()> {
        let frames = Frames { bytes: slices.bytes(), is_single: false };
        let window = Window::whole(numbers, self.shape);
        self.plan
            .run_window(&[frames], &window, &mut self.results, |_| "the slice".into())
            .map_err(under(FLAG))?;
        std::mem::swap(slices, &mut self.results);
        Ok(())
    }
}
