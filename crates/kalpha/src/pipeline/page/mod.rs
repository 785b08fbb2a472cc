//! The report of a reconstruction, as one page of HTML that holds all it shows, and runs nothing.

mod charts;
mod preview;

use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use kalpha_io::{Destination, Draft, PartialFile, Workplace, with_dtype};
use serde_json::Value;

use self::charts::number;
pub(super) use self::preview::Preview;
use super::crew::locked;
use super::greys::Greys;
use super::plan::Plan;
use super::request::Request;
use super::{ReconOptions, Report};
use crate::Scan;
use crate::array::zeroed_vec;
use crate::error::{Result, error};

/// The shares of the values that are beyond the pictures' black and white, and beyond the histogram's ends.
const SATURATED: f64 = 0.002;
const UNPLOTTED: f64 = 0.00005;

/// The name that a page has in a workplace, while the volume gets its own.
const KEPT: &str = "report";

/// Its file is opened before the work, so that it does not fail after.
pub(super) struct Page {
    file: PartialFile,
    preview: Mutex<Option<Preview>>,
}

impl Page {
    pub fn check(scan: &Scan, options: &ReconOptions, volume: &Destination) -> Result<()> {
        Self::check_name(scan, options, Workplace::is_publishing(&volume.workplace()))
    }

    /// One that `may_be_own` is from a run that was stopped at its very end.
    pub fn check_name(scan: &Scan, options: &ReconOptions, may_be_own: bool) -> Result<()> {
        let Some(output) = &options.report else { return Ok(()) };
        if !output.path().extension().is_some_and(|extension| {
            ["html", "htm"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        }) {
            return Err(error!(
                Argument,
                "--report {}: the report is a web page, so its name must end in .html",
                output.path().display()
            ));
        }
        output.clone().force(may_be_own || output.replaces()).check_file(&scan.inputs())
    }

    pub fn open(options: &ReconOptions) -> Result<Option<Self>> {
        options
            .report
            .as_ref()
            .map(|output| Ok(Self { file: PartialFile::create(output.path())?, preview: Mutex::default() }))
            .transpose()
    }

    fn with_preview<T>(&self, request: &Request, work: impl FnOnce(&mut Preview) -> T) -> T {
        work(locked(&self.preview).get_or_insert_with(|| Preview::new(request.geometry.volume_shape())))
    }

    /// Takes slices, of which the first of all is 0.
    pub fn add(&self, request: &Request, first: usize, slices: &[f32]) {
        self.with_preview(request, |preview| preview.add(first, slices));
    }

    /// Reads back those that other runs have made.
    #[allow(clippy::unnecessary_cast)]
    pub fn add_the_rest(
        &self,
        request: &Request,
        (draft, greys): (&Draft, Option<Greys>),
        tell: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let ([height, width], lacking) =
            (request.geometry.shape(), self.with_preview(request, |preview| preview.lacking()));
        let (mut words, size) =
            (zeroed_vec::<u32>(height * width * lacking.len().min(1))?, draft.contents.dtype.size());
        for slice in lacking {
            tell()?;
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..height * width * size];
            draft.read(slice, 0, bytes)?;
            let [low, step] = greys.map_or([0.0, 1.0], Greys::levels);
            let values: Vec<_> = with_dtype!(draft.contents.dtype, T => bytemuck::cast_slice::<u8, T>(bytes).iter().map(|&value| (low + step * value as f64) as f32).collect());
            self.add(request, slice, &values);
        }
        Ok(())
    }

    fn html(&self, request: &Request, plan: &Plan, report: &Report) -> Result<String> {
        self.with_preview(request, |preview| html(request, plan, report, preview))
    }

    pub fn publish(self, request: &Request, plan: &Plan, report: &Report) -> Result<()> {
        let html = self.html(request, plan, report)?;
        Ok(self.file.publish_with(html.as_bytes())?)
    }

    /// The same in two steps, since the page must not be there before its volume, and cannot be made after.
    pub fn keep(&self, place: &Workplace, request: &Request, plan: &Plan, report: &Report) -> Result<()> {
        Ok(PartialFile::create(&place.path().join(KEPT))?
            .publish_with(self.html(request, plan, report)?.as_bytes())?)
    }

    pub fn publish_kept(self, place: &Workplace) -> Result<()> {
        let html = std::fs::read(place.path().join(KEPT)).map_err(|_| {
            error!(Output, "the run that was stopped as it ended made no report. Leave out --report")
        })?;
        Ok(self.file.publish_with(&html)?)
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
            return all
                .iter()
                .map(|(key, value)| {
                    settings(
                        format!("{} {key}", if ["scan", "geometry"].contains(&name) { "" } else { name })
                            .trim(),
                        value,
                    )
                })
                .collect();
        }
        Value::Null | Value::Bool(false) => return String::new(),
        Value::Array(all) if all.iter().all(Value::is_null) => return String::new(),
        Value::Array(all) if all.len() > 12 => format!("{} values", all.len()),
        Value::Array(all) => all
            .iter()
            .map(|value| if value.is_null() { "none".into() } else { value.to_string() })
            .collect::<Vec<_>>()
            .join(", "),
        Value::String(plain) => plain.clone(),
        _ => value.to_string(),
    };
    format!("<tr><th>{}</th><td>{}</td></tr>", text(name.replace('_', " ")), text(shown))
}

fn slices(request: &Request, preview: &Preview, window: [f32; 2]) -> Result<String> {
    let ([depth, height, width], first, geometry) = (preview.shape, request.slices.start, &request.geometry);
    let (tall, last) = (depth as f64 * geometry.voxel_depth() / geometry.voxel()[0], first + depth - 1);
    let across = request
        .voxel()
        .map(|[.., side]| format!(", {} mm wide", number(1e3 * side * width as f64)))
        .unwrap_or_default();
    let figure = |plane: usize, [wide, high]: [f64; 2], caption: String| {
        let png = BASE64_STANDARD.encode(preview.png(plane, window)?);
        Result::Ok(format!(
            r#"<figure><img alt="{caption}" style="aspect-ratio:{wide}/{high}" src="data:image/png;base64,{png}"><figcaption>{caption}</figcaption></figure>"#
        ))
    };
    Ok(format!(
        r#"<div class="columns">{}<div>{}{}</div></div>"#,
        figure(0, [width as f64, height as f64], format!("Slice {}{across}", first + depth / 2))?,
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
        None => match report.center {
            Some(center) => format!(
                "<p>Given as column {center}. Without <code>--center</code>, the evidence for it is shown here.</p>"
            ),
            None => "<p>The vectors place the detector.</p>".into(),
        },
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

fn html(request: &Request, plan: &Plan, report: &Report, preview: &Preview) -> Result<String> {
    let (path, [depth, height, width], units) =
        (request.scan.path(), report.shape, request.values.units.name().replace('-', " "));
    let (name, shown, plotted) = (
        text(path.file_name().map_or(path, std::path::Path::new).display()),
        preview.window(SATURATED),
        preview.window(UNPLOTTED),
    );
    let voxels =
        report.voxel_size.map(|[_, _, side]| format!(" of {} µm", number(1e6 * side))).unwrap_or_default();
    let summary = format!(
        "{depth} x {height} x {width} voxels{voxels}, in {:.2} s on {}, by kalpha {}",
        report.elapsed.as_secs_f64(),
        plan.devices.join(" and "),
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
        charts::histogram(&preview.samples(), plotted, shown)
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
                settings("", &request.provenance(plan.greys))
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
        section("Slices", &slices(request, preview, shown)?),
        paired.concat()
    ))
}
