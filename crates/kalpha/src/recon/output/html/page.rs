//! The sections of the HTML report. The templates escape all text that is put into them.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use super::charts::{self, four_digits};
use super::evidence;
use super::preview::{Plane, Preview};
use crate::recon::Report;
use crate::recon::schedule::Plan;
use crate::recon::setup::Setup;
use crate::{Alignment, Result};

/// The share of the values that is beyond the pictures' black, and as much beyond their white.
const SATURATED: f64 = 0.002;
/// The share of the values that is beyond each end of the histogram.
const UNPLOTTED: f64 = 0.00005;
/// A longer list in the settings is shown as its length.
const MOST_LISTED: usize = 12;
const CONTENT_POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

pub(super) fn render(
    setup: &Setup,
    plan: &Plan,
    report: &Report,
    stored_settings: &Value,
    preview: &Preview,
) -> Result<String> {
    let path = setup.scan.path();
    let name = path.file_name().map_or(path, Path::new).display();
    let window = preview.window(SATURATED);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                link rel="icon" href="data:,";
                title { (name) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (name) }
                p { (summary(plan, report)) }
                (section("Findings", evidence::findings(&setup.examination)))
                (section("Warnings", warnings(report)))
                (section("Slices", slices(setup, preview, window)?))
                @if let Some(found) = &report.alignment { (section("Shifts", alignment(setup, found))) }
                (section("The scan", evidence::scan(&setup.examination)?))
                div class="columns" {
                    (section("Histogram", histogram(setup, preview, window)))
                    (section("Centre", axis(report)))
                    (section("Steps", steps(report)))
                    (section("Residuals", residuals(report)))
                    (section("Settings", settings(stored_settings)))
                    (section("Time", times(report)))
                }
            }
        }
    };
    Ok(page.into_string())
}

fn section(title: &str, body: Markup) -> Markup {
    html! { section { h2 { (title) } (body) } "\n" }
}

fn summary(plan: &Plan, report: &Report) -> String {
    let [depth, height, width] = report.shape;
    let of_size =
        report.voxel_size.map(|[.., side]| format!(" of {} µm", four_digits(1e6 * side))).unwrap_or_default();
    let seconds = report.elapsed.as_secs_f64();
    let devices = plan.devices.join(" and ");
    let version = env!("CARGO_PKG_VERSION");
    format!(
        "{depth} x {height} x {width} voxels{of_size}, in {seconds:.2} s on {devices}, by kalpha {version}"
    )
}

/// The warnings that are not shown as findings.
fn warnings(report: &Report) -> Markup {
    let is_finding = |warning: &String| report.findings.iter().any(|finding| finding.message == *warning);
    let others: Vec<_> = report.warnings.iter().filter(|warning| !is_finding(warning)).collect();
    html! {
        @if others.is_empty() {
            p { @if report.findings.is_empty() { "None." } @else { "None but the findings." } }
        } @else {
            ul class="warnings" { @for warning in others { li { (warning) } } }
        }
    }
}

fn slices(setup: &Setup, preview: &Preview, window: [f32; 2]) -> Result<Markup> {
    let [depth, height, width] = preview.shape;
    let first = setup.slices.start;
    let last = first + depth - 1;
    let depth_in_widths = depth as f64 * setup.geometry.voxel_depth() / setup.geometry.voxel()[0];
    let millimetres = setup.voxel_size().map(|[.., side]| four_digits(1e3 * side * width as f64));
    let across = millimetres.map(|length| format!(", {length} mm wide")).unwrap_or_default();
    let figure = |plane: Plane, wide: usize, high: f64, caption: String| {
        let png = BASE64_STANDARD.encode(preview.png(plane, window)?);
        Result::Ok(html! {
            figure {
                img alt=(caption) style={ "aspect-ratio:" (wide) "/" (high.to_string()) } src={ "data:image/png;base64," (png) };
                figcaption { (caption) }
            }
        })
    };
    Ok(html! {
        div class="columns" {
            (figure(Plane::Slice, width, height as f64, format!("Slice {}{across}", first + depth / 2))?)
            div {
                (figure(Plane::Rows, width, depth_in_widths, format!("Row {} of slices {first} to {last}", height / 2))?)
                (figure(Plane::Columns, height, depth_in_widths, format!("Column {} of slices {first} to {last}", width / 2))?)
            }
        }
    })
}

fn histogram(setup: &Setup, preview: &Preview, window: [f32; 2]) -> Markup {
    let units = setup.values.units.name().replace('-', " ");
    let [black, white] = window.map(|value| four_digits(value.into()));
    html! {
        p { "Attenuation " (units) ", with counts on a logarithmic scale. The pictures run from " (black) " to " (white) "." }
        (charts::histogram(&preview.samples(), preview.window(UNPLOTTED), window))
    }
}

fn axis(report: &Report) -> Markup {
    let doubt = report.tilt_uncertainty.map(|uncertainty| format!(" ± {:.3}", uncertainty.to_degrees()));
    html! {
        @if let Some(found) = &report.found_center {
            @let rows = if found.rows.is_empty() { String::new() } else { format!(", in rows {:?}", found.rows) };
            p { (format!("Found at column {} ± {}{rows}.", found.center, found.uncertainty)) }
            (charts::estimates(found))
        } @else if let Some(center) = report.center {
            p { (format!("Given as column {center}. Without ")) code { "--center" } ", the evidence for it is shown here." }
        } @else {
            p { "The vectors place the detector." }
        }
        @if report.tilt != 0.0 || doubt.is_some() {
            p { (format!("Tilted by {:.3}{} degrees.", report.tilt.to_degrees(), doubt.unwrap_or_default())) }
        }
    }
}

fn alignment(setup: &Setup, found: &Alignment) -> Markup {
    let [before, after] =
        [found.misfit_before, found.misfit_after].map(|share| format!("{:.2}%", 100.0 * share));
    let plot = |axis: usize, unit: &str| {
        let points: Vec<_> =
            setup.scan.numbers.iter().map(|&view| (view, found.shifts[view][axis])).collect();
        let doubt = found.uncertainty[axis].map(|pixels| format!(", each ± {pixels}")).unwrap_or_default();
        let title = format!("The shift of each view in {unit}, with an RMS of {}{doubt}", found.rms[axis]);
        html! { figure { (charts::over_views(&title, &points)) figcaption { (title) } } }
    };
    html! {
        @if found.has_moved {
            p { "The misfit between the views and their volume was " (before) " before they were moved back, and is " (after) " now." }
            div class="columns" { (plot(0, "rows")) (plot(1, "columns")) }
        } @else {
            p { "No shifts were found. The misfit between the views and their volume is " (before) "." }
        }
    }
}

fn steps(report: &Report) -> Markup {
    html! {
        ol { @for step in &report.steps { li { (step) } } }
        p { (report.repaired_pixels) " pixel(s) were repaired, and " (report.zingers) " replaced as zingers or stuck." }
    }
}

fn residuals(report: &Report) -> Markup {
    html! {
        @if let Some(last) = report.residuals.last() {
            p { (format!("|Ax - p| / |p| ends at {:.3}%.", 100.0 * last)) }
            (charts::residuals(&report.residuals))
        } @else {
            p { (report.method) " is a direct method, and has none." }
        }
    }
}

fn settings(all: &Value) -> Markup {
    html! {
        table { (setting_rows("", all)) }
        p { "Lengths are in metres, and the energy in keV." }
    }
}

/// A row for a setting that is in use, or for each of a group of settings.
fn setting_rows(name: &str, value: &Value) -> Markup {
    let listed = |value: &Value| if value.is_null() { "none".into() } else { value.to_string() };
    let shown = match value {
        Value::Object(group) => {
            let prefix = if ["scan", "geometry"].contains(&name) { "" } else { name };
            return html! { @for (key, value) in group { (setting_rows(format!("{prefix} {key}").trim(), value)) } };
        }
        Value::Null | Value::Bool(false) => return html! {},
        Value::Array(all) if all.iter().all(Value::is_null) => return html! {},
        Value::Array(all) if all.len() > MOST_LISTED => format!("{} values", all.len()),
        Value::Array(all) => all.iter().map(listed).collect::<Vec<_>>().join(", "),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    };
    html! { tr { th { (name.replace('_', " ")) } td { (shown) } } }
}

fn times(report: &Report) -> Markup {
    let longest = report.stages.iter().map(|(_, busy)| busy.as_secs_f64()).fold(1e-9, f64::max);
    html! {
        p { "From reading to writing the stages overlap, so the longest sets the pace." }
        table {
            @for (name, busy) in &report.stages {
                @let seconds = busy.as_secs_f64();
                tr {
                    th { (name) }
                    td { span class="bar" style=(format!("width:{:.1}%", 70.0 * seconds / longest)) {} (format!("{seconds:.3} s")) }
                }
            }
        }
    }
}
