//! Running only the corrections of a scan, which gives the line integrals that would be reconstructed.

use std::ops::ControlFlow;

use super::calibrate::Calibration;
use super::options::LateCorrections;
use super::reconstructor::{allocated, with_scratch_beside};
use super::run::{Job, JobHints};
use super::setup::Setup;
use super::{ReconOptions, Reconstructor, Report, find_center, output};
use crate::error::{ErrorKind, Result};
use crate::stream::{Watcher, tell};
use crate::{Array, Geometry, Output, Progress, Rings, Scan};

/// The warning of a ring filter that runs without the rotation axis.
const NO_CENTER_FOR_RINGS: &str = "no centre was found, so the ring filter may take a thin wire or tube about the axis for a stripe, and may leave blurred stripes. Give --center";

/// The setup for all rows and all views with the true beam. The checks and the searches need that, and the corrections do without.
fn whole_frames(scan: &Scan, options: &ReconOptions) -> Result<Setup> {
    let of_one_volume = ReconOptions { window: None, stride: None, ..options.clone() };
    Setup::new(scan, &ReconOptions { rows: None, slices: None, slice_box: None, ..of_one_volume })
}

impl Reconstructor {
    /// Runs only the corrections, and writes the line integrals that would be reconstructed, as `[view, row, column]`. Options for
    /// later steps have no effect. All rows go through a scratch file, which is as large as the output.
    ///
    /// The centre is found for a tilt, which needs it. It is also found for a ring filter, and for phase retrieval in what may be a
    /// wide scan, which do without one that cannot be found.
    pub fn correct_to(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        output: &Output,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Report> {
        let destination = output.check(&[scan.inputs(), options.protected.clone()].concat())?;
        let asked = whole_frames(scan, options)?;
        // Views are of use even where a volume would not be, so a finding stops the work only if the user wants that.
        let asked = if options.policy.is_strict { asked.checked()? } else { asked.examined() };
        let write = |job: &Job, progress: Watcher| {
            Ok(((), output::views_to_files(job, &asked, &destination, progress)?))
        };
        let ((), mut report) =
            self.correct(scan, &with_scratch_beside(output, options), &mut progress, write)?;
        let new_warnings = asked.examination.warnings().filter(|warning| !report.warnings.contains(warning));
        report.warnings.extend(Vec::from_iter(new_warnings));
        report.findings.clone_from(&asked.examination.findings);
        Ok(report)
    }

    /// As [`Reconstructor::correct_to`], into an array on the host or on the first device, which `allocate` makes.
    #[doc(hidden)]
    pub fn correct_into(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        allocate: impl FnOnce([usize; 3]) -> Option<Array<f32>>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Array<f32>, Report)> {
        self.correct(scan, options, &mut progress, |job, progress| {
            let mut attenuation = allocated(allocate, job.setup.geometry.projections_shape())?;
            output::corrected_views(job, &mut attenuation, progress).map(|report| (attenuation, report))
        })
    }

    /// Finds what the corrections need, and lets `work` run their job.
    fn correct<T>(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        progress: Watcher,
        work: impl FnOnce(&Job, Watcher) -> Result<(T, Report)>,
    ) -> Result<(T, Report)> {
        let options = &ReconOptions { window: None, stride: None, ..options.completed_by(scan)? };
        let asked = whole_frames(scan, options)?;
        let interruption = &mut || tell(progress, [0, 0], None);
        let mut calibration = Calibration::of_frames(&asked, self.first_device(), interruption)?;
        let needs_center = options.tilt != 0.0 || options.finds_tilt();
        if needs_center || options.late.finds_hardening && scan.vectors.is_empty() {
            calibration.complete(&asked, self.first_device())?;
        }
        calibration.add_hardening(&asked, self.first_device(), interruption)?;
        let Setup { scan, axis, options: calibrated, .. } = &calibration.apply(&asked)?;
        let late = LateCorrections { finds_hardening: false, ..calibrated.late.clone() };
        let options = &ReconOptions { center: axis.center, late, ..options.clone().tilt(axis.tilt) };

        let turn = Geometry::parallel(scan.angles(), [1, 1]).lamino(options.beam.lamino);
        let may_be_continued = options.late.delta_beta.is_some() && turn.can_join_halves();
        let removes_rings = options.early.rings != Rings::None;
        let seeks_center =
            (removes_rings || may_be_continued) && options.center.is_none() && scan.vectors.is_empty();
        let center = if seeks_center { self.center_if_found(scan, options)? } else { options.center };
        let hints = JobHints { leaves_center_unknown: true, ..JobHints::default() };
        let options = ReconOptions {
            center,
            size: Some(1),
            slices: None,
            slice_box: None,
            beam: options.beam.flattened().without_vectors_unit(),
            algorithm: Default::default(),
            report: None,
            ..options.clone()
        };
        let mut scan = Scan::clone(scan);
        scan.vectors.clear();
        self.in_memory(Setup::new(&scan, &options)?, hints, progress, |job, _, _, progress| {
            let shape = job.setup.geometry.projections_shape();
            let (result, mut report) = work(job, progress)?;
            report.steps = job.setup.describe_steps_on_views();
            report.center = center;
            let about_slices = job.setup.geometry.warnings(false);
            report.warnings.retain(|warning| !about_slices.contains(warning));
            report.warnings.extend(calibration.warnings(&job.setup.examination));
            report.warnings.extend(
                (seeks_center && removes_rings && center.is_none()).then(|| NO_CENTER_FOR_RINGS.into()),
            );
            Ok((result, Report { shape, hardening: calibration.hardening.clone(), ..report }))
        })
    }

    /// The centre of a scan, or nothing if the scan does not show one.
    fn center_if_found(&self, scan: &Scan, options: &ReconOptions) -> Result<Option<f64>> {
        match find_center(scan, options, self.first_device()) {
            Ok(found) => Ok(Some(found.center)),
            // Frames that cannot be read give the same error again when they are corrected.
            Err(error) if error.kind() == ErrorKind::Input => Ok(None),
            Err(error) => Err(error),
        }
    }
}
