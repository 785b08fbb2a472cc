//! What the user is told when a reconstruction ends.

use kalpha::{AngleUnit, Hardening, Report, Scan};
use serde_json::Value;

use crate::center::{found_tilt, show_estimates};
use crate::console::Console;
use crate::ending::FileJob;

/// Shows the warnings and the closing lines of a reconstruction, and gives the same as JSON.
pub fn conclude(console: &Console, scan: &Scan, job: &FileJob, report: &Report) -> Value {
    show_details(console, report);
    // The warnings come before the list of steps.
    console.warn(&report.warnings);
    if report.is_skipped {
        console.say(format_args!(
            "Skipped: {} is finished already, from the same input and settings. Remove it to make it again",
            job.output.display()
        ));
    } else {
        let slices = report.made_slices;
        let plural = if slices == 1 { "" } else { "s" };
        let [_, height, width] = report.shape;
        console.say(format_args!("Steps: {}", report.steps.join(" > ")));
        let volumes = if report.windows.is_empty() {
            String::new()
        } else {
            format!(" for {} volumes", report.windows.len())
        };
        job.say(
            console,
            format_args!("Wrote {slices} slice{plural} of {height} x {width}{volumes}"),
            Some(slices),
            &remarks(report),
        );
    }
    if report.kept_slices > 0 {
        console.say(format_args!("{} slice(s) were there already", report.kept_slices));
    }
    if !report.is_finished {
        console.say("When all shards have ended, run the command with --finish for --shard");
    }
    let mut summary = report.to_json(AngleUnit::Degrees);
    summary["input"] = scan.path().to_string_lossy().into();
    summary["input_shape"] = scan.shape().into();
    job.summary(summary)
}

fn percent(residual: &f64) -> String {
    format!("{:.3}%", 100.0 * residual)
}

/// Shows what `--verbose` asks for.
fn show_details(console: &Console, report: &Report) {
    console.stages(&format!("slabs of {} rows; ", report.slab_rows), &report.stages);
    if let Some(found) = &report.found_center {
        show_estimates(found, console);
    }
    if !report.residuals.is_empty() {
        let residuals: Vec<_> = report.residuals.iter().map(percent).collect();
        console.detail(format_args!("residuals: {}", residuals.join(" ")));
    }
}

/// The coefficients that were found, and what they did. A fit that failed has a warning instead.
fn describe_hardening(found: &Hardening) -> Option<String> {
    let [before, after] = [found.unevenness_before, found.unevenness_after].map(|share| 100.0 * share);
    if found.coefficients.is_empty() {
        return found.warnings.is_empty().then(|| "no beam hardening found".into());
    }
    let coefficients: Vec<_> = found.coefficients.iter().map(f64::to_string).collect();
    Some(format!(
        "--hardening {} (the material varies by {before:.1}% before and {after:.1}% after)",
        coefficients.join(",")
    ))
}

/// What was used or found, for the end of the closing line.
fn remarks(report: &Report) -> Vec<String> {
    let doubt =
        report.found_center.as_ref().map(|found| format!(" ± {}", found.uncertainty)).unwrap_or_default();
    let iterations = report.residuals.len();
    let remarks = [
        report.center.map(|center| format!("centre {center}{doubt}")),
        found_tilt(report.tilt, report.tilt_uncertainty),
        report.alignment.as_ref().map(crate::align::describe),
        report.hardening.as_ref().and_then(describe_hardening),
        report
            .residuals
            .last()
            .map(|last| format!("residual {} after {iterations} iteration(s)", percent(last))),
        report.is_unconverged.then(|| "not converged yet (raise --iterations)".into()),
        report.has_photon_weights.then(|| "rays weighed by their photons".into()),
        report.tv_weight.map(|weight| format!("--tv-weight {weight:.3e}")),
    ];
    remarks.into_iter().flatten().collect()
}
