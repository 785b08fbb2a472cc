//! The corrections, and the order in which they are done.
//!
//! Each correction is a [`Step`] in a file of its own, and [`ORDER`] lists them. A step names its [`Stage`], which decides
//! what it is given:
//!
//! ```text
//! flat field > Transmission > logarithm > binning > Sinogram > FrameFilter > Resampling > LineIntegral > method > Slice
//! ```
//!
//! The flat field, the logarithm and the binning are always done, by `per_slab`, which also runs the first two stages.
//! `halo` or `spill` runs the two stages that need many rows of each frame. In a wide scan, `continuation` adds columns
//! to the frames for those two stages.

mod continuation;
mod halo;
mod hardening;
mod per_slab;
mod phase;
mod post;
mod pre;
mod repairs;
mod rings;
mod spill;
mod tilt;
mod transmission;
mod units;
mod zingers;

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

pub(super) use self::continuation::{Cropping, margins_for};
pub(super) use self::halo::HaloWindow;
pub(super) use self::per_slab::SlabCorrector;
pub(super) use self::repairs::{RepairCounts, RowFlaws};
pub(super) use self::spill::SpillFile;
pub(super) use self::tilt::tilt_of;
use super::ReconOptions;
use super::setup::{Axis, Binning, Setup, Values};
use crate::calc::Line;
use crate::device::Footprint;
use crate::ops::HeldRows;
use crate::{Array, Device, Geometry, Result, Scan};

/// Every correction, in the order in which they are done within each stage.
const ORDER: [Correction; 8] = [
    Correction::fixed(zingers::resolve),
    Correction::fixed(pre::resolve),
    Correction::about_axis(rings::resolve),
    Correction::fixed(phase::resolve),
    Correction::about_axis(tilt::resolve),
    Correction::fixed(hardening::resolve),
    Correction::fixed(units::resolve),
    Correction::fixed(post::resolve),
];

/// Where in a slab's journey a step works.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// On raw rows, between the division by the flat and the logarithm. What the step spoils is then repaired.
    Transmission,
    /// On the attenuation of binned rows, each with all its views.
    Sinogram,
    /// On frames, with a halo that may be many slabs high. At most one step has this stage.
    FrameFilter,
    /// On frames, moving their pixels. At most one step has this stage.
    Resampling,
    /// On the line integrals that are about to be reconstructed.
    LineIntegral,
    /// On reconstructed slices.
    Slice,
}

/// One correction, with its options checked against a scan.
pub(super) trait Step: Send + Sync {
    fn stage(&self) -> Stage;

    /// A few words for the report's list of steps.
    fn describe(&self) -> String;

    /// Its key in the settings that are stored with the output, and all that decides its result.
    fn record(&self) -> (&'static str, Value);

    /// Makes it ready to run on a device. The operator must be the one for its stage.
    fn build(&self, setup: &Setup, device: &Device, size: SlabSize) -> Result<Operator>;

    /// The rows on each side of its own that a row is made from. They are raw rows in the stage of the transmission.
    fn halo(&self) -> usize {
        0
    }

    /// The columns beyond the near edge of a wide scan that it needs, if it is a step on whole frames.
    fn margin(&self) -> usize {
        0
    }

    /// The memory that its operator takes.
    fn footprint(&self, _: &Setup, _: &Device, _: SlabSize) -> Footprint {
        Footprint::default()
    }

    fn warnings(&self, _: &Setup) -> Vec<String> {
        Vec::new()
    }

    /// Its flag, if it is a formula of the user's that can make slices NaN or infinite.
    fn flag_of_formula(&self) -> Option<&'static str> {
        None
    }

    /// The one-liner that it runs, if it is one.
    fn one_liner(&self) -> Option<&Line> {
        None
    }
}

/// How much a step is given at once.
#[derive(Clone, Copy)]
pub(super) struct SlabSize {
    pub views: usize,
    /// The most rows that come in or go out at once.
    pub rows: usize,
    /// The rows that a frame filter makes at once.
    pub filtered_rows: usize,
}

impl SlabSize {
    /// Slabs of all views, for a stage that has no frame filter.
    pub fn of_all_views(setup: &Setup, rows: usize) -> Self {
        Self { views: setup.geometry.views(), rows, filtered_rows: 0 }
    }
}

/// A step that is ready to run on one device.
pub(super) enum Operator {
    Transmission(Box<dyn TransmissionFilter>),
    /// For the stages of the sinogram, the line integrals and the slices.
    InPlace(Box<dyn InPlace>),
    FrameFilter(Box<dyn FrameFilter>),
    Resampling(Box<dyn Resampler>),
}

pub(super) trait TransmissionFilter: Send {
    /// `source` starts with all views of the raw rows `held`. Fills the start of `target` with the `wanted` ones among them.
    /// Gives the number of pixels that were replaced in each of those rows, if the filter counts any.
    fn run(
        &mut self,
        source: &Array<f32>,
        held: Range<usize>,
        wanted: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<Vec<u32>>;
}

pub(super) trait InPlace: Send {
    /// Changes a slab, which starts with these `rows`, or with the slices of these numbers.
    fn run(&mut self, slab: &mut Array<f32>, rows: Range<usize>) -> Result<()>;
}

pub(super) trait FrameFilter: Send {
    /// Makes `rows` of the first `views`, and counts the pixels that it had to leave as they were.
    fn run(&self, source: &HeldRows, views: usize, rows: Range<usize>, target: &mut HeldRows) -> Result<u64>;
}

pub(super) trait Resampler: Send {
    /// Fills the start of `target` with `rows` of some `views`, with which `source` starts.
    fn run(
        &self,
        source: &HeldRows,
        views: Range<usize>,
        rows: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<()>;
}

/// What a step is checked against.
pub(super) struct Context<'a> {
    pub scan: &'a Scan,
    pub options: &'a ReconOptions,
    pub axis: Axis,
    pub binning: Binning,
    pub geometry: &'a Geometry,
    /// The height and the width of the slices that are wanted.
    pub slice_shape: [usize; 2],
    pub values: Values,
}

/// A step, or nothing if the options do not ask for it.
type Resolved = Result<Option<Arc<dyn Step>>>;

struct Correction {
    resolve: fn(&Context) -> Resolved,
    /// Whether it is resolved anew for each centre and tilt.
    depends_on_axis: bool,
}

impl Correction {
    const fn fixed(resolve: fn(&Context) -> Resolved) -> Self {
        Self { resolve, depends_on_axis: false }
    }

    const fn about_axis(resolve: fn(&Context) -> Resolved) -> Self {
        Self { resolve, depends_on_axis: true }
    }
}

/// The steps that a setup asks for. It has a place for each correction in [`ORDER`].
#[derive(Clone)]
pub(super) struct Corrections(Vec<Option<Arc<dyn Step>>>);

impl Corrections {
    pub fn new(context: &Context) -> Result<Self> {
        let steps = ORDER.iter().map(|correction| (correction.resolve)(context));
        let corrections = Self(steps.collect::<Result<_>>()?);
        let one_liners: Vec<_> = corrections.steps().filter_map(Step::one_liner).collect();
        context.options.line_options.check_used(&one_liners)?;
        Ok(corrections)
    }

    /// The same steps about the axis of `context`.
    pub fn with_axis(&self, context: &Context) -> Result<Self> {
        let renewed = |(correction, step): (&Correction, &Option<_>)| match correction.depends_on_axis {
            true => (correction.resolve)(context),
            false => Ok(step.clone()),
        };
        ORDER.iter().zip(&self.0).map(renewed).collect::<Result<_>>().map(Self)
    }

    fn steps(&self) -> impl Iterator<Item = &dyn Step> {
        self.0.iter().filter_map(|step| step.as_deref() as Option<&dyn Step>)
    }

    fn at(&self, stage: Stage) -> impl Iterator<Item = &dyn Step> {
        self.steps().filter(move |step| step.stage() == stage)
    }

    pub fn has_step_at(&self, stage: Stage) -> bool {
        self.at(stage).next().is_some()
    }

    /// The halo of all steps of a stage together.
    pub fn halo(&self, stage: Stage) -> usize {
        self.at(stage).map(Step::halo).sum()
    }

    /// The margin of all steps together.
    pub fn margin(&self) -> usize {
        self.steps().map(Step::margin).sum()
    }

    pub fn describe(&self, stages: &[Stage]) -> Vec<String> {
        stages.iter().flat_map(|&stage| self.at(stage)).map(Step::describe).collect()
    }

    pub fn records(&self) -> Vec<(&'static str, Value)> {
        self.steps().map(Step::record).collect()
    }

    /// The records of the steps that come before the method.
    pub fn records_of_views(&self) -> Vec<(&'static str, Value)> {
        self.steps().filter(|step| step.stage() != Stage::Slice).map(Step::record).collect()
    }

    /// Whether any step changes with the centre or the tilt.
    pub fn depend_on_axis(&self) -> bool {
        ORDER.iter().zip(&self.0).any(|(correction, step)| correction.depends_on_axis && step.is_some())
    }

    pub fn warnings(&self, setup: &Setup) -> Vec<String> {
        self.steps().flat_map(|step| step.warnings(setup)).collect()
    }

    /// The flag of the last formula of the user's that can make slices NaN or infinite.
    pub fn flag_of_formula(&self) -> Option<&'static str> {
        self.steps().filter_map(Step::flag_of_formula).last()
    }
}

/// The memory that the operators of a stage take.
pub(super) fn footprint(setup: &Setup, stage: Stage, device: &Device, size: SlabSize) -> Footprint {
    setup.corrections.at(stage).map(|step| step.footprint(setup, device, size)).sum()
}

fn wrong_operator(step: &dyn Step) -> ! {
    unreachable!(
        "the step `{}` has built an operator that is not for the stage {:?}",
        step.describe(),
        step.stage()
    )
}

/// The operators of a stage whose steps change a slab in place.
pub(super) struct InPlaceSteps(Vec<Box<dyn InPlace>>);

impl InPlaceSteps {
    /// For slabs of up to `rows`.
    pub fn new(setup: &Setup, stage: Stage, device: &Device, rows: usize) -> Result<Self> {
        let build = |step: &dyn Step| match step.build(setup, device, SlabSize::of_all_views(setup, rows))? {
            Operator::InPlace(operator) => Ok(operator),
            _ => wrong_operator(step),
        };
        setup.corrections.at(stage).map(build).collect::<Result<_>>().map(Self)
    }

    pub fn run(&mut self, slab: &mut Array<f32>, rows: Range<usize>) -> Result<()> {
        self.0.iter_mut().try_for_each(|operator| operator.run(slab, rows.clone()))
    }
}
