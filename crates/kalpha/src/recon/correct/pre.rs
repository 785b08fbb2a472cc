//! `--pre`: the user's one-liner, on the transmission of each view.

use std::ops::Range;
use std::sync::Arc;

use kalpha_io::Dtype;
use serde_json::Value;

use super::{Context, Operator, Resolved, SlabSize, Stage, Step, TransmissionFilter};
use crate::calc::{Line, LineOptions, LinePlan};
use crate::error::{Error, Result, error};
use crate::ops::one_liner::{Frames, MOST_PIXELS, Window};
use crate::recon::setup::Setup;
use crate::{Array, Data, Device};

const FLAG: &str = "--pre";
/// The raw rows above and below its own that the one-liner may read.
const REACH: usize = 8;

struct Pre(Line);

pub(super) fn resolve(Context { options, scan, .. }: &Context) -> Resolved {
    let Some(text) = &options.early.pre else { return Ok(None) };
    if scan.data == Data::Attenuation {
        return Err(error!(
            Argument,
            "--pre acts on the transmission, and this is attenuation. Run the line with `kalpha calc` first"
        ));
    }
    let [_, rows, columns] = scan.shape();
    let line = one_liner_on_images(text, &options.line_options, Some(REACH), [rows, columns]);
    Ok(Some(Arc::new(Pre(line.map_err(under(FLAG))?))))
}

/// Parses a one-liner that has one input: images of this `shape`. It may read `reach` rows from its own, or else any.
pub(super) fn one_liner_on_images(
    text: &str,
    options: &LineOptions,
    reach: Option<usize>,
    shape: [usize; 2],
) -> Result<Line> {
    let line = Line::reaching(text, options, reach)?;
    if line.input_count() > 1 {
        Err(error!(Argument, "there is only one input here, in_0, whose pixel is v"))
    } else if shape[0].saturating_mul(shape[1]) > MOST_PIXELS {
        Err(error!(Argument, "a frame may have 2^31 - 1 pixels"))
    } else {
        Ok(line)
    }
}

/// Compiles a one-liner for an input of floats.
pub(super) fn compiled(device: &Device, line: &Line) -> Result<LinePlan> {
    let mut plan = LinePlan::new(device, line);
    plan.compile(&[Dtype::F32]).map(|()| plan)
}

/// Makes an error start with the flag that it is about.
pub(super) fn under(flag: &'static str) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), format!("{flag}: {error}"))
}

impl Step for Pre {
    fn stage(&self) -> Stage {
        Stage::Transmission
    }

    fn describe(&self) -> String {
        FLAG.into()
    }

    fn record(&self) -> (&'static str, Value) {
        ("pre", self.0.provenance())
    }

    fn halo(&self) -> usize {
        if self.0.program.reads_other_pixels() { REACH } else { 0 }
    }

    fn warnings(&self, setup: &Setup) -> Vec<String> {
        let [views, rows, columns] = setup.scan.shape();
        let window = Window {
            rows: setup.binning.raw_rows(&setup.source_rows),
            ..Window::whole(0..views, [rows, columns])
        };
        self.0.warnings_within(&window).into_iter().map(|warning| format!("{FLAG}: {warning}")).collect()
    }

    fn one_liner(&self) -> Option<&Line> {
        Some(&self.0)
    }

    fn build(&self, setup: &Setup, device: &Device, _: SlabSize) -> Result<Operator> {
        Ok(Operator::Transmission(Box::new(ViewOneLiner::new(setup, device, &self.0).map_err(under(FLAG))?)))
    }
}

/// A one-liner that runs on raw rows of all views.
pub(super) struct ViewOneLiner {
    plan: LinePlan,
    /// The rows and columns of a whole raw frame.
    frame: [usize; 2],
    /// The value of `frame` in the first view.
    first_view: usize,
}

impl ViewOneLiner {
    pub fn new(setup: &Setup, device: &Device, line: &Line) -> Result<Self> {
        let [_, rows, columns] = setup.scan.shape();
        Ok(Self {
            plan: compiled(device, line)?,
            frame: [rows, columns],
            first_view: setup.scan.views_before,
        })
    }
}

impl TransmissionFilter for ViewOneLiner {
    fn run(
        &mut self,
        source: &Array<f32>,
        held: Range<usize>,
        wanted: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<Vec<u32>> {
        let window = Window {
            frames: self.first_view..self.first_view + source.shape()[0],
            shape: self.frame,
            held,
            rows: wanted,
        };
        let frames = Frames { bytes: source.bytes(), is_single: false };
        self.plan.run_window(&[frames], &window, target, |_| "the projection".into()).map_err(under(FLAG))?;
        Ok(Vec::new())
    }
}
