//! What the caller is told of a reconstruction.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::correct::RepairCounts;
use super::output::{Clipping, Quantisation};
use super::run::{Job, StageTimes};
use super::schedule::Plan;
use super::setup::Setup;
use crate::tomo::Tally;
use crate::{Alignment, AngleUnit, Center, Check, Finding, Hardening, Method, Solution};

/// What a reconstruction did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// The volume's shape, `[z, y, x]`. In a time series it is that of each volume.
    pub shape: [usize; 3],
    /// The views of each volume of a time series, counted among those that are used. It is empty for a single volume.
    pub windows: Vec<Range<usize>>,
    /// The detector rows of the slices.
    pub rows: Range<usize>,
    /// The detector column of the rotation axis. A path of vectors has none.
    pub center: Option<f64>,
    /// How the centre was found, unless it was given.
    pub found_center: Option<Center>,
    /// The tilt of the axis, in radians.
    pub tilt: f64,
    /// The uncertainty of the tilt, if that was found.
    pub tilt_uncertainty: Option<f64>,
    /// How the views have moved, if their shifts were to be found.
    pub alignment: Option<Alignment>,
    /// The correction of beam hardening, if that was to be found.
    pub hardening: Option<Hardening>,
    /// All that was done, in order. The wording is for people, and may change.
    pub steps: Vec<String>,
    /// The method that was used.
    pub method: Method,
    /// A solver's |Ax - p| / |p| after each iteration, over all slices.
    pub residuals: Vec<f64>,
    /// The weight that TV used.
    pub tv_weight: Option<f64>,
    /// Whether TV weighed the rays by their photons.
    pub has_photon_weights: bool,
    /// Whether TV was to stop when it had converged, and ran out of iterations before that.
    pub is_unconverged: bool,
    /// The sides of a voxel along z, y and x, in metres, if the pixel size is known.
    pub voxel_size: Option<[f64; 3]>,
    /// The values of the least and the greatest integer, if integers were written.
    pub range: Option<[f64; 2]>,
    /// The rows that were reconstructed at once.
    pub slab_rows: usize,
    /// The slices that an earlier run or a shard had stored. A shard counts only its own.
    pub kept_slices: usize,
    /// The slices that this run made.
    pub made_slices: usize,
    /// Whether the output is whole and has its name. A shard leaves it unfinished.
    pub is_finished: bool,
    /// Whether the output was finished already, from the same input and settings, so that nothing was done.
    pub is_skipped: bool,
    /// The pixels of the views that had no logarithm, and were repaired.
    pub repaired_pixels: u64,
    /// The pixels that were replaced as zingers or as stuck.
    pub zingers: u64,
    /// All that makes the slices less than right. Show these to the user.
    pub warnings: Vec<String>,
    /// What the checks of the scan against itself have found. Their messages are among the warnings.
    pub findings: Vec<Finding>,
    /// The time from planning to the end.
    pub elapsed: Duration,
    /// The name of each stage, and how long it was busy. The stages overlap, so the longest is the bottleneck.
    pub stages: Vec<(&'static str, Duration)>,
    /// The settings that the JSON repeats.
    pub(super) settings: Value,
}

/// What is counted in a task, and stored with it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    pub repairs: RepairCounts,
    pub solver: Tally,
    pub not_finite: u64,
    pub clipping: Clipping,
}

impl Counts {
    /// The tasks must be in the order of their slices.
    pub fn sum(tasks: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        for task in tasks {
            sum.repairs.add(task.repairs);
            sum.solver.add(task.solver);
            sum.not_finite += task.not_finite;
            sum.clipping = sum.clipping.joined(task.clipping);
        }
        sum
    }
}

impl Report {
    /// The part of a report that follows from the settings alone.
    pub(super) fn of_settings(setup: &Setup, quantisation: Option<Quantisation>) -> Self {
        let shape = setup.volume_shape();
        Self {
            shape,
            windows: setup.series.as_ref().map(|series| series.windows.clone()).unwrap_or_default(),
            rows: setup.binning.raw_rows(&setup.slices),
            center: setup.reported_center(),
            found_center: None,
            tilt: setup.axis.tilt,
            tilt_uncertainty: None,
            alignment: None,
            hardening: None,
            steps: setup.describe_steps(quantisation),
            method: setup.method.method,
            residuals: Vec::new(),
            tv_weight: None,
            has_photon_weights: false,
            is_unconverged: false,
            voxel_size: setup.voxel_size(),
            range: quantisation.map(|integers| integers.range),
            slab_rows: 0,
            kept_slices: 0,
            made_slices: setup.all_slices().len(),
            is_finished: true,
            is_skipped: false,
            repaired_pixels: 0,
            zingers: 0,
            warnings: setup.warnings(),
            findings: setup.examination.findings.clone(),
            elapsed: Duration::ZERO,
            stages: Vec::new(),
            settings: repeated_settings(setup),
        }
    }

    /// The part of a report that does not depend on which run did the tasks.
    pub(super) fn of_work(
        setup: &Setup,
        plan: &Plan,
        Counts { repairs, solver, not_finite, clipping }: Counts,
    ) -> Self {
        let mut report = Self::of_settings(setup, plan.quantisation);
        let [views, _, columns] = setup.scan.shape();
        let raw_rows = setup.binning.raw_rows(&setup.source_rows);
        let frames = setup.times() * views;
        let pixels = frames * raw_rows.len() * columns;
        let marks =
            setup.scan.dead_pixels.get(raw_rows.start * columns..raw_rows.end * columns).unwrap_or_default();
        let marked = frames * marks.iter().filter(|&&is_dead| is_dead).count();
        let solver = if setup.surround.allows_for_truncation { solver.without_rim() } else { solver };
        let solution = Solution::from(solver);
        let formula = setup.corrections.flag_of_formula().filter(|_| not_finite > 0);
        let has_found = |check: Check| setup.scan.findings.iter().any(|finding| finding.check == check);
        let repairs = repairs.without_frames(has_found(Check::Flats), has_found(Check::Darks));
        let warnings = &mut report.warnings;
        warnings.extend(setup.scan.reading_warnings());
        warnings.extend(plan.warnings.clone());
        warnings.extend(repairs.warnings(pixels, marked, setup.options.early.pre.is_some()));
        warnings.extend(solution.warnings);
        warnings.extend(formula.map(|flag| format!("{flag}: {not_finite} result(s) are NaN or infinite")));
        warnings
            .extend(plan.quantisation.and_then(|integers| clipping.warning(integers, setup.stack_shape())));
        Self {
            found_center: plan.calibration.found_center(report.tilt),
            tilt_uncertainty: plan.calibration.tilt_uncertainty(),
            alignment: plan.calibration.alignment(setup),
            hardening: plan.calibration.hardening.clone(),
            residuals: solution.residuals,
            tv_weight: solution.tv_weight,
            has_photon_weights: solution.has_photon_weights,
            is_unconverged: solution.is_unconverged,
            slab_rows: plan.slabs.rows,
            repaired_pixels: repairs.repaired_pixels([views, columns]),
            zingers: repairs.zingers,
            ..report
        }
    }

    /// The report of a job that has made all of its slices in memory.
    pub(super) fn of_run(job: &Job, counts: Counts, times: StageTimes) -> Self {
        let mut report = Self::of_work(&job.setup, &Plan::of(job, None), counts);
        report.add_run(job, times);
        report
    }

    /// Adds what is particular to this run: its device's warnings, and its `times` after those of making the job.
    pub(super) fn add_run(&mut self, job: &Job, times: StageTimes) {
        self.warnings.splice(0..0, job.first_device().warnings().iter().cloned());
        self.stages = [job.times.0.clone(), times.0].concat();
    }

    /// The report as the command prints it and as Python reads it, with the tilt in `unit`.
    #[doc(hidden)]
    pub fn to_json(&self, unit: AngleUnit) -> Value {
        let found = self.found_center.as_ref().map(|found| found.to_json(unit)).unwrap_or_default();
        let mut all = json!({
            "shape": self.shape,
            "rows": [self.rows.start, self.rows.end],
            "center": self.center,
            "center_uncertainty": found["uncertainty"],
            "center_estimates": found["estimates"],
            "center_rows": found["rows"],
            "center_warnings": found["warnings"],
            "tilt": unit.of_radians(self.tilt),
            "tilt_uncertainty": self.tilt_uncertainty.map(|angle| unit.of_radians(angle)),
            "alignment": self.alignment.as_ref().map(|found| found.to_json(unit)),
            "hardening": self.hardening,
            "steps": self.steps,
            "method": self.method.name(),
            "voxel_size": self.voxel_size,
            "range": self.range,
            "kept_slices": self.kept_slices,
            "made_slices": self.made_slices,
            "finished": self.is_finished,
            "skipped": self.is_skipped,
            "slab_rows": self.slab_rows,
            "repaired_pixels": self.repaired_pixels,
            "zingers": self.zingers,
            "warnings": self.warnings,
            "findings": Finding::list_to_json(&self.findings),
            "seconds": self.elapsed.as_secs_f64(),
            "stage_seconds": Value::from_iter(self.stages.iter().map(|&(name, busy)| (name, busy.as_secs_f64()))),
        });
        if !self.windows.is_empty() {
            all["shape"] = [&[self.windows.len()][..], &self.shape].concat().into();
            all["windows"] = self.windows.iter().map(|views| json!([views.start, views.end])).collect();
        }
        for (key, value) in self.settings.as_object().into_iter().flatten() {
            all[key] = value.clone();
        }
        if !matches!(self.method, Method::Fourier | Method::Fbp) {
            all["iterations"] = self.residuals.len().into();
            all["residuals"] = self.residuals.clone().into();
            all["tv_weight"] = self.tv_weight.into();
            all["photon_weights"] = self.has_photon_weights.into();
            all["unconverged"] = self.is_unconverged.into();
        }
        all
    }
}

fn repeated_settings(Setup { scan, options, method, values, .. }: &Setup) -> Value {
    let mut settings = json!({
        "data": scan.data.name(),
        "beam": options.beam.shape().name(),
        "lamino": crate::units::degrees(options.beam.lamino),
        "pre": options.early.pre,
        "post": options.post,
        "units": values.units.name(),
        "bits": values.bits.unwrap_or(32),
    });
    if let Some(filtering) = method.filtering {
        settings["filter"] = filtering.filter.name().into();
        settings["pad"] = filtering.padding.name().into();
    }
    if let Some(solving) = &method.solving {
        settings["projector"] = solving.projector.name().into();
    }
    settings
}

impl Center {
    /// The centre as the command prints it and as Python reads it, with the tilt in `unit`.
    #[doc(hidden)]
    pub fn to_json(&self, unit: AngleUnit) -> Value {
        let estimates = self
            .estimates
            .iter()
            .map(|one| json!({ "method": one.method, "center": one.center, "uncertainty": one.uncertainty }));
        json!({
            "center": self.center,
            "uncertainty": self.uncertainty,
            "tilt": unit.of_radians(self.tilt),
            "tilt_uncertainty": self.tilt_uncertainty.map(|angle| unit.of_radians(angle)),
            "rows": self.rows,
            "estimates": Value::from_iter(estimates),
            "warnings": self.warnings,
            "findings": Finding::list_to_json(&self.findings),
        })
    }
}
