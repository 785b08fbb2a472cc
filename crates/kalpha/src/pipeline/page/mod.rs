//! The report of a reconstruction, as one page of HTML that holds all it shows, and runs nothing.

mod charts;
mod preview;

use base64::prelude::{BASE64_STANDARD, Engine};
use kalpha_io::PartialFile;
use serde_json::Value;

use self::charts::number;
pub(super) use self::preview::Preview;
use super::job::Job;
use super::values::Greys;
use super::{ReconOptions, Report};
use crate::Scan;
use crate::error::{Result, error};

/// The shares of the values that are beyond the pictures' black and white, and beyond the histogram's ends.
const SATURATED: f64 = 0.002;
const UNPLOTTED: f64 = 0.00005;

/// Its file is opened before the work, so that it does not fail after.
pub(super) struct Page {
    file: PartialFile,
    preview: Option<Preview>,
}

impl Page {
    pub fn open(scan: &Scan, options: &ReconOptions) -> Result<Option<Self>> {
        let Some(output) = &options.report else { return Ok(None) };
        if !output.path().extension().is_some_and(|extension| {
            ["html", "htm"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        }) {
            return Err(error!(
                Argument,
                "--report {}: the report is a web page, so its name must end in .html",
                output.path().display()
            ));
        }
        output.check_file(&scan.files)?;
        Ok(Some(Self { file: PartialFile::create(output.path())?, preview: None }))
    }

    /// Takes the next slices.
    pub fn add(&mut self, job: &Job, slices: &[f32]) {
        self.preview.get_or_insert_with(|| Preview::new(job.request.geometry.volume_shape())).add(slices);
    }

    pub fn publish(self, job: &Job, report: &Report, greys: Option<Greys>) -> Result<()> {
        let Some(preview) = self.preview else { return Ok(()) };
        Ok(self.file.publish_with(html(job, report, &job.request.provenance(greys), preview)?.as_bytes())?)
    }
}

/// All text that comes from a file or from the user passes through this.
fn text(plain: impl ToString) -> String {
    plain.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn section(title: &str, body: &str) -> String {
    format!("<section><h2>{title}</h2>{body}</section>\n")
}

fn items(texts: &[String]) -> String {
    texts.iter().map(|item| format!("<li>{}</li>", text(item))).collect()
}

/// A row for each setting that is in use.
fn settings(name: &str, value: &Value) -> String {
    let shown = match value {
        Value::Object(all) => {
            return all.iter().map(|(key, value)| settings(format!("{name} {key}").trim(), value)).collect();
        }
        Value::Null | Value::Bool(false) => return String::new(),
        Value::Array(all) if all.is_empty() => return String::new(),
        Value::Array(all) if all.len() > 12 => format!("{} values", all.len()),
        Value::String(plain) => plain.clone(),
        _ => value.to_string(),
    };
    format!("<tr><th>{}</th><td>{}</td></tr>", text(name.replace('_', " ")), text(shown))
}

fn slices(job: &Job, preview: &Preview, window: [f32; 2]) -> Result<String> {
    let ([depth, height, width], first, geometry) =
        (preview.shape, job.request.slices.start, &job.request.geometry);
    let (tall, last) = (depth as f64 * geometry.pixel_at_axis() / geometry.voxel()[0], first + depth - 1);
    let figure = |plane: usize, [wide, high]: [f64; 2], caption: String| {
        let png = BASE64_STANDARD.encode(preview.png(plane, window)?);
        Result::Ok(format!(
            r#"<figure><img alt="{caption}" style="aspect-ratio:{wide}/{high}" src="data:image/png;base64,{png}"><figcaption>{caption}</figcaption></figure>"#
        ))
    };
    Ok(format!(
        r#"<div class="columns">{}<div>{}{}</div></div>"#,
        figure(0, [width as f64, height as f64], format!("Slice {}", first + depth / 2))?,
        figure(1, [width as f64, tall], format!("Row {} of slices {first} to {last}", height / 2))?,
        figure(2, [height as f64, tall], format!("Column {} of slices {first} to {last}", width / 2))?
    ))
}

fn axis(report: &Report) -> String {
    let center = match &report.found_center {
        Some(found) => format!(
            "<p>Found at column {} ± {}, in rows {:?}.</p>{}",
            found.center,
            found.uncertainty,
            found.rows,
            charts::estimates(found)
        ),
        None => format!(
            "<p>Given as column {}. Without <code>--center</code>, the evidence for it is shown here.</p>",
            report.center
        ),
    };
    let doubt = report.tilt_uncertainty.map(|uncertainty| format!(" ± {:.3}", uncertainty.to_degrees()));
    let tilt = (report.tilt != 0.0 || doubt.is_some()).then(|| {
        format!("<p>Tilted by {:.3}{} degrees.</p>", report.tilt.to_degrees(), doubt.unwrap_or_default())
    });
    center + &tilt.unwrap_or_default()
}

fn times(report: &Report) -> String {
    let longest = report.stages.iter().map(|(_, busy)| busy.as_secs_f64()).fold(1e-9, f64::max);
    let row = |(name, busy): &(&str, std::time::Duration)| {
        let (seconds, share) = (busy.as_secs_f64(), 70.0 * busy.as_secs_f64() / longest);
        format!(
            r#"<tr><th>{name}</th><td><span class="bar" style="width:{share:.1}%"></span>{seconds:.3} s</td></tr>"#
        )
    };
    format!(
        "<p>From reading to writing the stages overlap, so the longest sets the pace.</p><table>{}</table>",
        report.stages.iter().map(row).collect::<String>()
    )
}

fn html(job: &Job, report: &Report, provenance: &Value, mut preview: Preview) -> Result<String> {
    let (path, [depth, height, width], units) =
        (job.request.scan.path(), report.shape, job.request.values.units.name().replace('-', " "));
    let (name, shown, plotted) = (
        text(path.file_name().map_or(path, std::path::Path::new).display()),
        preview.window(SATURATED),
        preview.window(UNPLOTTED),
    );
    let voxels =
        report.voxel_size.map(|[_, _, side]| format!(" of {} µm", number(1e6 * side))).unwrap_or_default();
    let summary = format!(
        "{depth} x {height} x {width} voxels{voxels}, in {:.2} s on {:?}, by kalpha {}",
        report.elapsed.as_secs_f64(),
        job.device,
        env!("CARGO_PKG_VERSION")
    );
    let warnings = if report.warnings.is_empty() {
        "<p>None.</p>".into()
    } else {
        format!(r#"<ul class="warnings">{}</ul>"#, items(&report.warnings))
    };
    let [black, white] = shown.map(|value| number(value.into()));
    let values = format!(
        "<p>Attenuation {units}, with counts on a logarithmic scale. The pictures run from {black} to {white}.</p>{}",
        charts::histogram(&preview.samples, plotted, shown)
    );
    let residuals = match report.residuals.last() {
        Some(last) => format!(
            "<p>|Ax - p| / |p| ends at {:.3}%.</p>{}",
            100.0 * last,
            charts::residuals(&report.residuals)
        ),
        None => format!("<p>{} is a direct method, and has none.</p>", report.method),
    };
    let counts = format!(
        "<p>{} pixel(s) were repaired, and {} replaced as zingers or stuck.</p>",
        report.repaired_pixels, report.zingers
    );
    let paired = [
        section("Histogram", &values),
        section("Centre", &axis(report)),
        section("Steps", &format!("<ol>{}</ol>{counts}", items(&report.steps))),
        section("Residuals", &residuals),
        section(
            "Settings",
            &format!(
                "<table>{}</table><p>Lengths are in metres, and the energy in keV.</p>",
                settings("", provenance)
            ),
        ),
        section("Time", &times(report)),
    ];
    Ok(format!(
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,"><title>{name}</title><style>{}</style></head>
<body><h1>{name}</h1><p>{}</p>
{}{}<div class="columns">{}</div></body></html>
"#,
        include_str!("style.css"),
        text(summary),
        section("Warnings", &warnings),
        section("Slices", &slices(job, &preview, shown)?),
        paired.concat()
    ))
}
