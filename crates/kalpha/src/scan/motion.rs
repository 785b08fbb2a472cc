//! Checking the positions that a file records for the sample stage.

use kalpha_io::scan::{Notes, Parts, Translation};

use crate::error::{Result, error};

/// A stage that moves by more pixels than the first is warned of, and by more than the second is refused.
const NOTICED_PIXELS: f64 = 0.5;
const REFUSED_PIXELS: f64 = 2.0;
/// Without a pixel size, a stage that moves by more micrometres than this is warned of.
const NOTICED_MICROMETRES: f64 = 1.0;

/// A circular scan needs a stage that only turns. `kept` are the views that are used.
pub(super) fn check_stage(parts: &Parts, kept: &[usize], notes: &mut Notes) -> Result<()> {
    let pixel_size = parts.quantities.pixel_size.as_ref().map(|size| size.value);
    for Translation { name, positions, micrometres } in &parts.translations {
        let finite = || kept.iter().map(|&view| positions[view]).filter(|position| position.is_finite());
        let travel = finite().fold(f64::MIN, f64::max) - finite().fold(f64::MAX, f64::min);
        let in_micrometres = micrometres.map(|unit| unit * travel);
        let amount = match in_micrometres.zip(pixel_size).map(|(travel, pixel)| travel / pixel) {
            Some(pixels) if pixels > REFUSED_PIXELS => {
                return Err(error!(
                    Input,
                    "by {name}, the sample's translation changes by {pixels:.1} pixels during the scan, which would blur the \
                     slices. Give its path with --shifts or --vectors. If the sample stayed in place all the same, give the frames alone, as \
                     {}, with --angles",
                    parts.views.name()
                ));
            }
            Some(pixels) => (pixels > NOTICED_PIXELS).then(|| format!("{pixels:.1} pixels")),
            None => match in_micrometres {
                Some(travel) => (travel > NOTICED_MICROMETRES).then(|| format!("{travel:.1} um")),
                None => (travel > 0.0).then(|| format!("{} of an unknown unit", travel as f32)),
            },
        };
        notes.warnings.extend(amount.map(|amount| {
            format!("by {name}, the sample's translation changes by {amount} during the scan, which may blur the slices")
        }));
    }
    Ok(())
}
