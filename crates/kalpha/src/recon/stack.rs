//! A tall sample that was scanned in parts: each part is reconstructed, and the volumes are stitched.

use std::ops::ControlFlow;

use super::{ReconOptions, Reconstructor, Report};
use crate::error::{Result, error};
use crate::stitch::{StitchOptions, StitchReport, check_count, stitch};
use crate::{Output, Progress, Scan};

impl ReconOptions {
    /// The options that store joined volumes as these store one.
    pub(super) fn stitch_options(&self) -> StitchOptions {
        StitchOptions { bits: self.bits, range: self.range, compress: self.compress, overlap: None }
    }
}

impl Reconstructor {
    /// Reconstructs the `parts` of a stacked scan with the same options, and joins their volumes as [`stitch`] does. Each part has
    /// a centre of its own, unless the options give one. Gives the report of each part, and that of the whole.
    ///
    /// The volumes wait in the folder `NAME.stack` beside the output, so a run that was stopped goes on with them.
    pub fn reconstruct_stack_to(
        &mut self,
        parts: &[Scan],
        options: &ReconOptions,
        output: &Output,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Vec<Report>, StitchReport)> {
        check_count(parts.len())?;
        if options.window.is_some() || options.report.is_some() {
            return Err(error!(
                Argument,
                "--window and --report are for one part of a stacked scan, and not for the whole. Leave them out"
            ));
        }
        let inputs: Vec<_> = parts.iter().flat_map(Scan::inputs).chain(options.protected.clone()).collect();
        let destination = output.check(&inputs)?;
        let of_whole = options.stitch_options();
        of_whole.check(&destination)?;
        let folder = destination.path().with_added_extension("stack");
        let volumes: Vec<_> =
            (0..parts.len()).map(|number| folder.join(format!("part_{number}.h5"))).collect();

        let mut options = ReconOptions { bits: None, range: None, compress: false, ..options.clone() };
        let mut reports = Vec::new();
        for (scan, volume) in parts.iter().zip(&volumes) {
            let own_output = output.beside(volume.clone()).skip_finished(true);
            let report = self.reconstruct_to(scan, &options, &own_output, &mut progress)?;
            if options.slice_box.is_none() {
                options.size = Some(report.shape[2]);
            }
            reports.push(report);
        }
        let whole = stitch(&volumes, &of_whole, self.first_device(), output, progress)?;
        // The whole is finished, so a part that cannot be removed only takes room.
        let _ = volumes.iter().try_for_each(std::fs::remove_file).and_then(|()| std::fs::remove_dir(&folder));
        Ok((reports, whole))
    }
}
