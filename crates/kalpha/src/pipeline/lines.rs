//! The user's lines, on the transmission and on the slices.

use std::ops::Range;

use kalpha_io::Dtype;

use super::ReconOptions;
use crate::calc::{Line, LinePlan};
use crate::device::Footprint;
use crate::error::{Error, Result, error};
use crate::ops::one_liner::{Frames, MOST_PIXELS, Window};
use crate::{Array, Data, Device, Geometry, Scan};

/// The rows above and below its own that `--pre` may read. Slabs then overlap by as many.
const REACH: usize = 8;

pub(super) struct Lines {
    pub pre: Option<Line>,
    pub post: Option<Line>,
    /// The rows and columns of the frames that they see.
    view: [usize; 2],
    slice: [usize; 2],
}

fn under(flag: &'static str) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), format!("{flag}: {error}"))
}

impl Lines {
    pub fn new(options: &ReconOptions, scan: &Scan, geometry: &Geometry) -> Result<Self> {
        let (view, slice) = ([scan.shape()[1], scan.shape()[2]], geometry.shape());
        if options.pre.is_some() && scan.data == Data::Attenuation {
            return Err(error!(
                Argument,
                "--pre acts on the transmission, and this is attenuation. Run the line with `kalpha calc` first"
            ));
        }
        let check = |text: &String, reach, [rows, columns]: [usize; 2]| match Line::reaching(
            text,
            &options.line_options,
            reach,
        )? {
            line if line.input_count() > 1 => {
                Err(error!(Argument, "there is only one input here, in_0, whose pixel is v"))
            }
            _ if rows.saturating_mul(columns) > MOST_PIXELS => {
                Err(error!(Argument, "a frame may have 2^31 - 1 pixels"))
            }
            line => Ok(line),
        };
        let pre = options
            .pre
            .as_ref()
            .map(|text| check(text, Some(REACH), view))
            .transpose()
            .map_err(under("--pre"))?;
        let post = options
            .post
            .as_ref()
            .map(|text| check(text, None, slice))
            .transpose()
            .map_err(under("--post"))?;
        options.line_options.check_used(&pre.iter().chain(&post).collect::<Vec<_>>())?;
        Ok(Self { pre, post, view, slice })
    }

    /// The rows that are read on each side of a slab.
    pub fn margin(&self) -> usize {
        if self.pre.as_ref().is_some_and(|line| line.program.reads_other_pixels()) { REACH } else { 0 }
    }

    pub fn footprint(&self, slices: usize) -> Footprint {
        self.post.iter().map(|_| Footprint::on_device(&[slices, self.slice[0], self.slice[1], 4])).sum()
    }

    pub fn warnings(&self, views: usize, rows: &Range<usize>, slices: &Range<usize>) -> Vec<String> {
        let before = Window { rows: rows.clone(), ..Window::whole(0..views, self.view) };
        let mut warnings = Vec::new();
        for (flag, line, window) in
            [("--pre", &self.pre, before), ("--post", &self.post, Window::whole(slices.clone(), self.slice))]
        {
            warnings.extend(
                line.iter()
                    .flat_map(|line| line.warnings_within(&window))
                    .map(|warning| format!("{flag}: {warning}")),
            );
        }
        warnings
    }
}

fn plan(device: &Device, line: &Line) -> Result<LinePlan> {
    let mut plan = LinePlan::new(device, line);
    plan.compile(&[Dtype::F32]).map(|()| plan)
}

/// Runs `--pre` on the transmission.
pub(super) struct Pre {
    plan: LinePlan,
    shape: [usize; 2],
}

impl Pre {
    pub fn new(device: &Device, lines: &Lines) -> Result<Option<Self>> {
        let Some(line) = &lines.pre else { return Ok(None) };
        Ok(Some(Self { plan: plan(device, line).map_err(under("--pre"))?, shape: lines.view }))
    }

    /// From attenuation to transmission.
    pub fn exponential(device: &Device, lines: &Lines) -> Result<Self> {
        Ok(Self { plan: plan(device, &Line::new("exp(-v)")?)?, shape: lines.view })
    }

    /// `source` starts with views of the rows `held`, and `target` then starts with views of `rows`.
    pub fn run(
        &mut self,
        (source, held): (&Array<f32>, Range<usize>),
        rows: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<()> {
        let (window, frames) = (
            Window { frames: 0..source.shape()[0], shape: self.shape, held, rows },
            Frames { bytes: source.bytes(), is_single: false },
        );
        self.plan.run_window(&[frames], &window, target, |_| "the projection".into()).map_err(under("--pre"))
    }
}

/// Runs `--post` on slices.
pub(super) struct Post {
    plan: LinePlan,
    shape: [usize; 2],
    spare: Array<f32>,
}

impl Post {
    pub fn new(device: &Device, lines: &Lines, rows: usize) -> Result<Option<Self>> {
        let (Some(line), shape) = (&lines.post, lines.slice) else { return Ok(None) };
        let spare = Array::zeros(device, &[rows, shape[0], shape[1]])?;
        Ok(Some(Self { plan: plan(device, line).map_err(under("--post"))?, shape, spare }))
    }

    pub fn run(&mut self, slices: &mut Array<f32>, rows: Range<usize>) -> Result<()> {
        let (frames, window) =
            (Frames { bytes: slices.bytes(), is_single: false }, Window::whole(rows, self.shape));
        self.plan
            .run_window(&[frames], &window, &mut self.spare, |_| "the slice".into())
            .map_err(under("--post"))?;
        std::mem::swap(slices, &mut self.spare);
        Ok(())
    }
}
