//! Recognising an output that is finished already, from the same input and settings.

use kalpha_io::Destination;
use serde_json::Value;

use super::Quantisation;
use crate::recon::Report;
use crate::recon::setup::{Axis, Setup};
use crate::resume::Identity;
use crate::{Output, Result, Share};

/// The key of an output's settings that has the fingerprint of its [`Identity`].
pub(super) const FINGERPRINT: &str = "fingerprint";

/// The report of an output that needs no more work.
///
/// A scan of a batch is skipped, and so is a shard that comes after the output has been finished. Such a shard is skipped even
/// with `--force`, which was given to replace an older output. `--force` does replace the output of another version.
pub(super) fn report_if_finished(
    asked: &Setup,
    output: &Output,
    identity: &Identity,
) -> Result<Option<Report>> {
    let may_skip = output.part() != Share::All || output.skips_finished() && !output.replaces();
    let is_of_this_work = |html: &Output| {
        std::fs::read_to_string(html.path()).is_ok_and(|page| page.contains(&identity.fingerprint()))
    };
    let has_html = || asked.options.report.as_ref().is_none_or(is_of_this_work);
    // The volumes of a time series get their names in order, so the last one's settings stand for all.
    let name_at = |time| Destination::name_at(output.path(), time);
    let last = || {
        (0..asked.times())
            .all(|time| name_at(time).exists())
            .then(|| Destination::finished(&name_at(asked.times() - 1)))?
    };
    let Some(volume) = (may_skip && has_html()).then(last).flatten() else {
        return Ok(None);
    };
    let is_same = |settings: &&Value| {
        let is_of_this_version = settings["kalpha_version"] == env!("CARGO_PKG_VERSION");
        settings[FINGERPRINT] == identity.fingerprint() && (is_of_this_version || !output.replaces())
    };
    let Some(settings) = volume.settings().filter(is_same) else { return Ok(None) };

    let found_tilt =
        settings["tilt_degrees"].as_f64().filter(|_| asked.options.finds_tilt() || asked.doubts_tilt());
    let setup = asked.with_axis(Axis {
        center: settings["center"].as_f64().or(asked.axis.center),
        tilt: found_tilt.map_or(asked.axis.tilt, f64::to_radians),
    })?;
    let shape = if output.has_time() { setup.volume_shape() } else { setup.stack_shape() };
    let is_whole = volume.shape().iter().product::<usize>() == shape.iter().product::<usize>()
        && volume.shape().ends_with(&shape[1..]);
    let range = serde_json::from_value(settings["range"].clone()).ok();
    let quantisation = setup.values.bits.zip(range).map(|(bits, range)| Quantisation { bits, range });
    let report = Report {
        kept_slices: setup.all_slices().len(),
        made_slices: 0,
        is_skipped: true,
        ..Report::of_settings(&setup, quantisation)
    };
    Ok(is_whole.then_some(report))
}
