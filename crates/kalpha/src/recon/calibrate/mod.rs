//! Finding the centre and the tilt of the rotation axis in a scan, and the shifts of its views.
//!
//! The files here choose and read the rows and frames. The estimates themselves are made by `crate::center` and `crate::align`.

mod alignment;
mod binned;
mod calibration;
mod center;
mod contrast;
mod hardening;
mod helix;
mod matching;
mod stage;
mod tilt;

use kalpha_io::RowCost;

use self::alignment::find_shifts;
pub use self::alignment::{Alignment, align, align_to};
pub(super) use self::calibration::Calibration;
pub(super) use self::center::CenterSearch;
pub(super) use self::contrast::{contrasts, rows_with_sample};
use self::tilt::{corrected_tilt, find_tilt};
use super::ReconOptions;
use super::read::FrameReader;
use super::setup::Setup;
use crate::error::error;
use crate::{Center, Device, Result, Scan};

/// Finds the detector column of the rotation axis, by several methods in several rows that hold the sample. It is an
/// error if there is nothing to go by. Of the `options`, the beam, the tilt, the scratch folder and those of the checks count.
///
/// The work is done on the host's threads of `device`, so the answer is the same with every GPU. Only a search for the
/// scan's [shifts](crate::ScanOptions::find_shifts) runs on the device.
pub fn find_center(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<Center> {
    let ReconOptions { beam, tilt, tilt_origin, scratch, policy, .. } = options.clone();
    let setup =
        Setup::new(scan, &ReconOptions { beam, tilt, tilt_origin, scratch, policy, ..Default::default() })?;
    if !scan.vectors.is_empty() {
        return Err(error!(
            Argument,
            "--vectors place the detector themselves, so there is no centre to find"
        ));
    }
    let setup = setup.checked()?;
    search_axis(&setup, device).map_err(setup.explain())
}

/// Searches for the centre on the CPU's `device`, so that a reconstruction of the same scan with the same options need not.
/// The command does that while it checks the scan and opens a GPU. It does nothing unless a search is needed and reads only a few rows.
pub fn find_center_ahead(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<()> {
    let is_needed = options.center.is_none() && scan.vectors.is_empty();
    let is_cheap = !options.finds_tilt()
        && scan.scanner.is_none()
        && !scan.has_unknown_shifts()
        && options.beam.lamino == 0.0
        && options.beam.feed.is_none()
        && scan.views.row_cost() == RowCost::Nothing;
    if is_needed && is_cheap {
        let setup = Setup::new(scan, options)?;
        CenterSearch::new(&setup, device)?.run_ahead(&FrameReader::new(setup.scan.clone()), device)?;
    }
    Ok(())
}

fn search_axis(setup: &Setup, device: &Device) -> Result<Center> {
    let mut calibration = Calibration::of_frames(setup, device, &mut || Ok(()))?;
    calibration.complete(setup, device)?;
    setup.scan.check_unchanged()?;
    let tilt = calibration.apply(setup)?.axis.tilt;
    let found =
        calibration.found_center(tilt).ok_or_else(|| error!(Argument, "the centre is given already"))?;
    Ok(Center {
        warnings: calibration.all_warnings(setup),
        findings: setup.examination.findings.clone(),
        ..found
    })
}
