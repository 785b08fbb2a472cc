//! The centre of a helical scan, which has no sinograms.

use crate::center::TWIN_LINES;
use crate::checks::fit_of_helix;
use crate::error::{Result, error};
use crate::recon::setup::Setup;
use crate::{Center, Estimate};

/// No centre is taken about which the lines have a greater mismatch. Unrelated lines have 1.
const WORST_MISMATCH: f64 = 0.8;

/// The centre that the checks have found, or that they would find.
pub(super) fn center_of_helix(setup: &Setup) -> Result<Center> {
    let fit = match setup.examination.helix {
        Some(fit) => Some(fit),
        None => fit_of_helix(&setup.scan, &setup.options.beam, setup.axis.tilt, None)?.map(|(fit, _)| fit),
    };
    let fit = fit.filter(|fit| fit.mismatch < WORST_MISMATCH).ok_or_else(|| {
        error!(Input, "the centre of this helix cannot be found, since it measures no lines twice that agree about any. Check --feed, or give --center")
    })?;
    let hundredths = |value: f64| (100.0 * value).round() / 100.0;
    let center = hundredths(setup.scan.first_column as f64 + fit.center);
    let uncertainty = hundredths(fit.uncertainty);
    let warning = (uncertainty > 1.0).then(|| format!("the centre is not well confirmed ({center} ± {uncertainty}). Check it with `kalpha center --sweep`"));
    Ok(Center {
        center,
        uncertainty,
        tilt: setup.axis.tilt,
        tilt_uncertainty: None,
        rows: Vec::new(),
        estimates: vec![Estimate { method: TWIN_LINES, center, uncertainty }],
        warnings: warning.into_iter().collect(),
        findings: Vec::new(),
    })
}
