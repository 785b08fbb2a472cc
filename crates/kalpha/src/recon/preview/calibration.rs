//! Keeping what has been found of a scan, for as long as the options that it depends on stay the same.

use super::fingerprint;
use crate::align::Interruption;
use crate::recon::ReconOptions;
use crate::recon::calibrate::Calibration;
use crate::recon::options::TiltOrigin;
use crate::recon::setup::Setup;
use crate::{Device, Result};

/// The result of one search, with the fingerprint of what it was made from.
#[derive(Default)]
struct LastResult(Option<(u64, Calibration)>);

impl LastResult {
    fn get(&mut self, inputs: u64, search: impl FnOnce() -> Result<Calibration>) -> Result<Calibration> {
        match &self.0 {
            Some((own, found)) if *own == inputs => Ok(found.clone()),
            _ => Ok(self.0.insert((inputs, search()?)).1.clone()),
        }
    }
}

/// Each search starts from the result of the one before it.
#[derive(Default)]
pub(super) struct Searches {
    shifts_and_tilt: LastResult,
    center: LastResult,
    hardening: LastResult,
}

/// Whether the tilt is searched for, or may be.
pub(super) fn seeks_tilt(options: &ReconOptions) -> bool {
    matches!(options.tilt_origin, TiltOrigin::Found | TiltOrigin::Scanner)
}

impl Searches {
    /// Finds what `asked` leaves open, as a reconstruction would. The scan is checked only if a search is made.
    pub fn calibrate(
        &mut self,
        asked: &Setup,
        device: &Device,
        interruption: Interruption,
    ) -> Result<Calibration> {
        let Setup { scan, options, .. } = asked;
        let examined = || asked.clone().examined();
        let of_views = options.of_views_alone();
        let mut calibration = Calibration::default();

        let mut frames_inputs = 0;
        if seeks_tilt(options) || scan.has_unknown_shifts() {
            let searched = ReconOptions { late: Default::default(), ..of_views.clone() };
            frames_inputs = fingerprint(&searched);
            let search = || Calibration::of_frames(&examined(), device, interruption);
            calibration = self.shifts_and_tilt.get(frames_inputs, search)?;
        }
        if options.center.is_none() && calibration.center.is_none() && scan.vectors.is_empty() {
            let inputs = fingerprint(&(
                frames_inputs,
                options.beam,
                options.tilt,
                options.early.pre.is_some(),
                options.window,
            ));
            calibration = self
                .center
                .get(inputs, || calibration.complete(&examined(), device).map(|()| calibration))?;
        }
        if options.late.finds_hardening {
            let search =
                || calibration.add_hardening(&examined(), device, interruption).map(|()| calibration);
            calibration = self.hardening.get(fingerprint(&of_views), search)?;
        }
        Ok(calibration)
    }
}
