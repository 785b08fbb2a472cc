//! A tall sample that was scanned in parts: each part is reconstructed, and the volumes are stitched.

use std::ops::ControlFlow;

use super::{ReconOptions, Reconstructor, Report};
use crate::error::{ErrorKind, Result, error};
use crate::stitch::{StitchOptions, StitchReport, check_count, stitch};
use crate::{Output, Progress, Scan};

impl ReconOptions {
    /// The options that store joined volumes as these store one.
    pub(super) fn stitch_options(&self) -> StitchOptions {
        StitchOptions { bits: self.bits, range: self.range, compress: self.compress, overlap: None }
    }
}

impl Reconstructor {
    /// Reconstructs the `parts` of a stacked scan, each with its options, and joins their volumes as [`stitch`] does. Each part has
    /// a centre of its own, unless its options give one. The first part's options say how the whole is stored. Gives the report of each part, and that of the whole.
    ///
    /// The volumes wait in the folder `NAME.stack` beside the output, so a run that was stopped goes on with them.
    pub fn reconstruct_stack_to(
        &mut self,
        parts: &[(Scan, ReconOptions)],
        output: &Output,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Vec<Report>, StitchReport)> {
        check_count(parts.len())?;
        for (_, options) in parts {
            if let Some(flag) =
                options.window.map(|_| "--window").or(options.report.as_ref().map(|_| "--report"))
            {
                return Err(error!(
                    Argument,
                    "{flag} is for one scan, and not for the whole of a stacked one. Leave it out"
                ));
            }
        }
        let inputs: Vec<_> = parts
            .iter()
            .flat_map(|(scan, options)| [scan.inputs(), options.protected.clone()].concat())
            .collect();
        let destination = output.check(&inputs)?;
        let of_whole = parts[0].1.stitch_options();
        of_whole.check(&destination)?;
        let folder = destination.path().with_added_extension("stack");
        let volumes: Vec<_> =
            (0..parts.len()).map(|number| folder.join(format!("part_{number}.h5"))).collect();

        let mut reports = Vec::<Report>::new();
        for ((scan, options), volume) in parts.iter().zip(&volumes) {
            let of_first =
                reports.first().filter(|_| options.slice_box.is_none()).map(|first| first.shape[2]);
            let options = ReconOptions {
                bits: None,
                range: None,
                compress: false,
                size: of_first.or(options.size),
                ..options.clone()
            };
            let own_output = Output::new(volume).skip_finished(true);
            reports.push(match self.reconstruct_to(scan, &options, &own_output, &mut progress) {
                // An earlier run has left a part of another scan, or with other settings.
                Err(error) if error.kind() == ErrorKind::Output => {
                    self.reconstruct_to(scan, &options, &own_output.force(true), &mut progress)?
                }
                made => made?,
            });
        }
        let whole = stitch(&volumes, &of_whole, self.first_device(), output, progress).map_err(|cause| {
            match cause.kind() {
                ErrorKind::Input => error!(
                    Input,
                    "the volumes of the scans, which are numbered from 0 in {}, cannot be joined: {cause}",
                    folder.display()
                ),
                _ => cause,
            }
        })?;
        // The whole is finished, so a part that cannot be removed only takes room.
        let _ = volumes.iter().try_for_each(std::fs::remove_file).and_then(|()| std::fs::remove_dir(&folder));
        Ok((reports, whole))
    }
}
