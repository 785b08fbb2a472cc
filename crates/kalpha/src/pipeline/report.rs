//! What the caller is told.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::greys::{Clipping, Greys};
use super::job::{Job, Stages};
use super::plan::Plan;
use super::repairs::RepairCounts;
use super::request::Request;
use crate::tomo::Tally;
use crate::{Center, Method, Solution};

/// What a reconstruction did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// The volume's shape, `[z, y, x]`.
    pub shape: [usize; 3],
    /// The detector rows of the slices.
    pub rows: Range<usize>,
    /// The detector column of the rotation axis. Vectors have none.
    pub center: Option<f64>,
    /// How it was found, unless it was given.
    pub found_center: Option<Center>,
    /// The tilt of the axis, in radians.
    pub tilt: f64,
    /// Its uncertainty, if it was found.
    pub tilt_uncertainty: Option<f64>,
    /// All that was done, in order. The wording is for people, and may change.
    pub steps: Vec<String>,
    /// The method that was used.
    pub method: Method,
    /// A solver's |Ax - p| / |p| after each iteration, over all slices.
    pub residuals: Vec<f64>,
    /// The weight that TV used.
    pub tv_weight: Option<f64>,
    /// The sides of a voxel along z, y and x, in metres, if the pixel size is known.
    pub voxel_size: Option<[f64; 3]>,
    /// The values of the least and the greatest integer, if integers were written.
    pub range: Option<[f64; 2]>,
    /// Rows that were reconstructed at once.
    pub slab_rows: usize,
    /// Slices that an earlier run or a shard had stored.
    pub kept_slices: usize,
    /// Slices that this run made. Of a shard, these two count only its own.
    pub made_slices: usize,
    /// It is not after a shard.
    pub is_finished: bool,
    /// Whether the output was finished already, from the same input and settings, so that nothing was done.
    pub is_skipped: bool,
    /// Pixels of the projections that could not be logged, and were repaired.
    pub repaired_pixels: u64,
    /// Those that were replaced as zingers or as stuck.
    pub zingers: u64,
    /// All that makes the slices less than right. Show these to the user.
    pub warnings: Vec<String>,
    /// The time from planning to the end.
    pub elapsed: Duration,
    /// The name of each stage, and how long it was busy. The stages overlap, so the longest is the bottleneck.
    pub stages: Vec<(&'static str, Duration)>,
}

/// What is counted in a unit, and kept with it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    pub repairs: RepairCounts,
    pub solver: Tally,
    pub not_finite: u64,
    pub clipping: Clipping,
}

impl Counts {
    /// The units must be in order.
    pub fn sum(units: impl IntoIterator<Item = Self>) -> Self {
        units.into_iter().fold(Self::default(), |mut sum, unit| {
            sum.repairs.add(unit.repairs);
            sum.solver.add(unit.solver);
            Self {
                not_finite: sum.not_finite + unit.not_finite,
                clipping: sum.clipping.joined(unit.clipping),
                ..sum
            }
        })
    }
}

impl Report {
    /// What follows from the settings alone.
    pub(super) fn of(request: &Request, greys: Option<Greys>) -> Self {
        let shape = request.geometry.volume_shape();
        Self {
            shape,
            rows: request.rows(),
            center: request.stated_center(),
            found_center: None,
            tilt: request.tilt.map_or(0.0, |tilt| tilt.angle),
            tilt_uncertainty: None,
            steps: request.steps(greys),
            method: request.settings.method,
            residuals: Vec::new(),
            tv_weight: None,
            voxel_size: request.voxel(),
            range: greys.map(|greys| greys.range),
            slab_rows: 0,
            kept_slices: 0,
            made_slices: shape[0],
            is_finished: true,
            is_skipped: false,
            repaired_pixels: 0,
            zingers: 0,
            warnings: request.warnings(),
            elapsed: Duration::ZERO,
            stages: Vec::new(),
        }
    }

    /// All that does not depend on which run made the units.
    pub(super) fn new(request: &Request, plan: &Plan, units: impl IntoIterator<Item = Counts>) -> Self {
        let (Counts { repairs, solver, not_finite, clipping }, [views, _, columns]) =
            (Counts::sum(units), request.scan.shape());
        let (Solution { residuals, tv_weight, warnings }, shape) =
            (solver.into(), request.geometry.volume_shape());
        let planned = Self::of(request, plan.greys);
        let flag = if request.lines.post.is_some() { "--post" } else { "--hardening" };
        let about_results =
            (not_finite > 0).then(|| format!("{flag}: {not_finite} result(s) are NaN or infinite"));
        let about_results = about_results
            .into_iter()
            .chain(plan.greys.and_then(|greys| clipping.warning(greys, shape)))
            .collect();
        let about_repairs =
            repairs.warnings(views * request.seen_rows().len() * columns, request.lines.pre.is_some());
        Self {
            found_center: plan.axis.center(planned.tilt),
            tilt_uncertainty: plan.axis.tilt.as_ref().map(|found| found.uncertainty),
            residuals,
            tv_weight,
            slab_rows: plan.slabs.rows,
            repaired_pixels: repairs.repaired_pixels([views, columns]),
            zingers: repairs.zingers,
            warnings: [
                request.warnings(),
                request.scan.reading_warnings(),
                plan.warnings.clone(),
                about_repairs,
                warnings,
                about_results,
            ]
            .concat(),
            ..planned
        }
    }

    pub(super) fn add_run(&mut self, job: &Job, stages: Stages) {
        self.warnings.splice(0..0, job.devices[0].warnings().iter().cloned());
        self.stages = [job.stages.clone(), stages].concat();
    }
}
