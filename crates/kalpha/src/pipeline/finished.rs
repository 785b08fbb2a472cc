//! Recognising an output that is finished already, from the same input and settings.

use kalpha_io::Destination;
use serde_json::Value;

use super::greys::Greys;
use super::request::Request;
use super::{ReconOptions, Report};
use crate::resume::Identity;
use crate::{Output, Result, Scan, Share};

/// The key of an output's settings that has the fingerprint of its [`Identity`].
pub(super) const FINGERPRINT: &str = "fingerprint";

/// The report of an output that needs no more work.
///
/// That is for a scan of a batch, and for a shard that comes after the output has been finished. Such a shard may have been
/// given `--force` to replace an older output, which then still holds for the work of another version.
pub(super) fn skipped(
    scan: &Scan,
    options: &ReconOptions,
    output: &Output,
    identity: &Identity,
) -> Result<Option<Report>> {
    let may_skip = output.part() != Share::All || output.skips_finished() && !output.replaces();
    let has_page = options.report.as_ref().is_none_or(|page| page.path().is_file());
    let Some(volume) = (may_skip && has_page).then(|| Destination::finished(output.path())).flatten() else {
        return Ok(None);
    };
    let is_same = |settings: &&Value| {
        let is_of_this_version = settings["kalpha_version"] == env!("CARGO_PKG_VERSION");
        settings[FINGERPRINT] == identity.fingerprint() && (is_of_this_version || !output.replaces())
    };
    let Some(settings) = volume.settings().filter(is_same) else { return Ok(None) };

    let mut as_found = settings["center"].as_f64().into_iter().fold(options.clone(), ReconOptions::center);
    if options.finds_tilt {
        as_found = as_found.tilt(settings["tilt_degrees"].as_f64().unwrap_or(0.0).to_radians());
    }
    let request = Request::new(scan, &as_found)?;
    let shape = request.geometry.volume_shape();
    let is_whole = volume.shape() == shape || shape[0] == 1 && volume.shape() == &shape[1..];
    let range = serde_json::from_value(settings["range"].clone()).ok();
    let greys = request.values.bits.zip(range).map(|(bits, range)| Greys { bits, range });
    Ok(is_whole.then(|| Report {
        kept_slices: shape[0],
        made_slices: 0,
        is_skipped: true,
        ..Report::of(&request, greys)
    }))
}
