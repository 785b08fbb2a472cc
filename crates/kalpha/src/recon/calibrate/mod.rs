//! Finding the centre and the tilt of the rotation axis in a scan.
//!
//! The files here choose and read the rows and frames. The estimates themselves are made by `crate::center`.

mod calibration;
mod center;
mod contrast;
mod tilt;

use kalpha_io::RowCost;

pub(super) use self::calibration::Calibration;
pub(super) use self::center::CenterSearch;
pub(super) use self::contrast::{contrasts, rows_with_sample};
pub(super) use self::tilt::find_tilt;
use super::ReconOptions;
use super::read::FrameReader;
use super::setup::Setup;
use crate::device::Footprint;
use crate::error::error;
use crate::{Center, Device, Result, Scan};

/// Finds the detector column of the rotation axis, by several methods in several rows that hold the sample. It is an
/// error if there is nothing to go by. Of the `options`, the beam, the tilt, the scratch folder and those of the checks count.
///
/// The work is done on the host's threads of `device`, so the answer is the same with every GPU.
pub fn find_center(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<Center> {
    let ReconOptions { beam, tilt, finds_tilt, scratch, policy, .. } = options.clone();
    let setup =
        Setup::new(scan, &ReconOptions { beam, tilt, finds_tilt, scratch, policy, ..Default::default() })?;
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
    let is_cheap =
        !options.finds_tilt && options.beam.lamino == 0.0 && scan.views.row_cost() == RowCost::Nothing;
    if is_needed && is_cheap {
        let setup = Setup::new(scan, options)?;
        CenterSearch::new(&setup, device)?.run_ahead(&FrameReader::new(setup.scan.clone()), device)?;
    }
    Ok(())
}

fn search_axis(setup: &Setup, device: &Device) -> Result<Center> {
    let Setup { scan, options, examination, .. } = setup;
    let calibration =
        Calibration { tilt: options.finds_tilt.then(|| find_tilt(setup, device)).transpose()?, center: None };
    let search = CenterSearch::new(&calibration.apply(setup)?, device)?;
    let mut reader = FrameReader::new(setup.scan.clone());
    reader.cache(
        search.raw_rows().collect(),
        device,
        Footprint::default(),
        options.scratch.as_deref(),
        &mut || Ok(()),
    )?;
    let found = search.run(&reader, device)?;
    scan.check_unchanged()?;
    let warnings = [
        scan.warnings.clone(),
        examination.warnings().collect(),
        scan.reading_warnings(),
        calibration.warnings(),
        found.warnings,
    ]
    .concat();
    Ok(Center {
        tilt_uncertainty: calibration.tilt_uncertainty(),
        warnings,
        findings: examination.findings.clone(),
        ..found
    })
}
