//! `kalpha recon --follow`.

use std::time::{Duration, Instant};

use kalpha::internal::EarlyChecks;
use kalpha::internal::parameters::Arguments;
use kalpha::{Arrival, ErrorKind, FollowOptions, Follower, Progress, Scan};
use serde_json::Value;

use super::worker::{Target, Worker};
use crate::batch::Item;
use crate::failure::{Failure, INTERRUPTED, Result};

/// A writer gets this long to add its angles to the closed file. The reconstruction runs meanwhile.
const TIME_FOR_ANGLES: Duration = Duration::from_millis(700);

/// Waits until a scan is whole, and reconstructs it. If it has grown meanwhile, as by flats after the last view, that is done again.
pub fn reconstruct(
    worker: &mut Worker,
    item: &Item,
    mut target: Target,
    patience: FollowOptions,
) -> Result<Value> {
    let arguments = item.settings.arguments()?;
    let mut follower = Follower::new(&item.inputs, &worker.common.scan_options(&arguments)?, patience)?;
    target.output().check_ahead()?;
    if let Some(report) = target.report.as_ref().filter(|report| report.exists() && !target.replaces_report) {
        return Err(Failure::at(report)("already exists. Add --force to replace it, or choose another name"));
    }
    worker.devices()?;
    worker.console.say(format_args!("Waiting for the views of {item}"));
    loop {
        let scan = wait(worker, &mut follower, &arguments)?;
        let whole_at = Instant::now();
        let [flats, darks] = scan.reference_counts();
        worker.console.say(format_args!(
            "The scan is whole, with {} views, {flats} flats and {darks} darks",
            scan.shape()[0]
        ));
        let outcome = worker.reconstruct_opened(&scan, item, &target, whole_at);
        if follower.may_get_angles() {
            std::thread::sleep(TIME_FOR_ANGLES.saturating_sub(whole_at.elapsed()));
        }
        if outcome.as_ref().is_err_and(|failure| failure.status == INTERRUPTED)
            || !follower.has_outgrown(&scan)
        {
            if follower.may_get_angles() {
                worker.console.say(format_args!(
                    "{item} has recorded no angles yet, so the planned ones could not be compared with them"
                ));
            }
            // The system frees the frames when the process ends, so the result need not wait for that.
            std::mem::forget((follower, scan));
            return outcome;
        }
        worker
            .console
            .say(format_args!("{item} has changed since it seemed whole, so it will be reconstructed again"));
        // The outputs were free at the start, so whatever is there now is this command's own.
        target.replaces_volume = true;
        target.replaces_report = true;
    }
}

/// Shows the views and the findings as they come, and makes the devices ready meanwhile.
fn wait(worker: &mut Worker, follower: &mut Follower, arguments: &Arguments) -> Result<Scan> {
    let console = worker.console;
    let (_, reconstructor) = worker.devices()?;
    let mut checks = EarlyChecks::default();
    let mut has_rehearsed = false;
    let mut has_waited = false;
    let waited = console.with_progress("views", |bar| {
        follower.wait(|arrival: &Arrival| {
            has_waited |= arrival.planned != Some(arrival.views);
            for finding in checks.new_findings(arrival, |scan| arguments.recon_options(scan)) {
                console.warn(&[format!("after {} views: {}", arrival.views, finding.message)]);
            }
            if !has_rehearsed && let Ok(scan) = arrival.scan_as_planned() {
                has_rehearsed = true;
                let rehearsed = arguments
                    .recon_options(&scan)
                    .and_then(|options| reconstructor.rehearse(&scan, &options));
                // Options that cannot do for the planned scan are better known now than at its end.
                let refusal = rehearsed.err().filter(|error| error.kind() == ErrorKind::Argument);
                console.warn(
                    refusal
                        .map(|error| format!("this is likely to stop the reconstruction: {error}"))
                        .as_slice(),
                );
            }
            bar(Progress::new(arrival.views, arrival.planned.unwrap_or(0)))
        })
    });
    let scan = waited?;
    if !has_waited {
        console.say("No new view has arrived, since the scan was there already");
    }
    Ok(scan)
}
