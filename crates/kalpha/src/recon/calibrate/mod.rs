//! Finding the centre and the tilt of the rotation axis in a scan.
//!
//! The files here choose and read the rows and frames. The estimates themselves are made by `crate::center`.

mod calibration;
mod center;
mod contrast;
mod tilt;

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
/// error if there is nothing to go by. Of the `options`, the beam, the tilt and the scratch folder count.
///
/// The work is done on the host's threads of `device`, so the answer is the same with every GPU.
pub fn find_center(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<Center> {
    let ReconOptions { beam, tilt, finds_tilt, ref scratch, .. } = *options;
    let setup = Setup::new(
        scan,
        &ReconOptions { beam, tilt, finds_tilt, scratch: scratch.clone(), ..Default::default() },
    )?;
    if !scan.vectors.is_empty() {
        return Err(error!(
            Argument,
            "--vectors place the detector themselves, so there is no centre to find"
        ));
    }
    let calibration =
        Calibration { tilt: finds_tilt.then(|| find_tilt(&setup, device)).transpose()?, center: None };
    let search = CenterSearch::new(&calibration.apply(&setup)?, device)?;
    let mut reader = FrameReader::new(setup.scan.clone());
    reader.cache(
        search.raw_rows().collect(),
        device,
        Footprint::default(),
        scratch.as_deref(),
        &mut || Ok(()),
    )?;
    let found = search.run(&reader, device)?;
    scan.check_unchanged()?;
    let warnings =
        [scan.warnings.clone(), scan.reading_warnings(), calibration.warnings(), found.warnings].concat();
    Ok(Center { tilt_uncertainty: calibration.tilt_uncertainty(), warnings, ..found })
}
