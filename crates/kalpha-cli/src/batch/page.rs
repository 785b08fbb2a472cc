//! The web page of a batch's index.

use std::io::Read;
use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Record, State};

/// What marks a page as an index. It is near the start.
const GENERATOR: &str = "kalpha index";
/// The page may load its thumbnails, and nothing else.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' file:";
const ESCAPED_IN_LINKS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

pub fn is_own(page: &Path) -> bool {
    let mut start = Vec::new();
    let read = std::fs::File::open(page).and_then(|file| file.take(256).read_to_end(&mut start));
    read.is_ok()
        && String::from_utf8_lossy(&start).contains(&format!("name=\"generator\" content=\"{GENERATOR}\""))
}

fn link_to(path: &str) -> String {
    utf8_percent_encode(&path.replace(std::path::MAIN_SEPARATOR, "/"), ESCAPED_IN_LINKS).to_string()
}

/// The page of some records. `folder` is the name of the folder beside it that has the thumbnails.
pub fn of(records: &[Record], folder: &str) -> String {
    let failed: Vec<_> = records.iter().filter(|record| record.state == State::Failed).collect();
    let others: Vec<_> = records.iter().filter(|record| record.state != State::Failed).collect();
    let done = others.iter().filter(|record| record.state == State::Done).count();
    let doubtful = others.iter().filter(|record| !record.warnings.is_empty()).count();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="generator" content=(GENERATOR);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "Scans – kalpha" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Scans" }
                p.soft { (done) " reconstructed, " (doubtful) " with findings, " (failed.len()) " failed. The newest come first." }
                @for (title, records) in [("Failures", failed), ("Volumes", others)] {
                    @if !records.is_empty() {
                        h2 { (title) }
                        @for record in records { (card(record, folder)) }
                    }
                }
            }
        }
    };
    page.into_string()
}

/// What is known of a volume in numbers.
fn figures(record: &Record) -> String {
    let doubt = record.center_uncertainty.map(|uncertainty| format!(" ± {uncertainty}")).unwrap_or_default();
    let sides: Vec<_> = record.shape.iter().map(usize::to_string).collect();
    let figures = [
        record.center.map(|center| format!("centre {center}{doubt}")),
        Some(sides.join(" x ")).filter(|shape| !shape.is_empty()),
        record.seconds.map(|seconds| format!("{seconds:.1} s")),
    ];
    figures.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn card(record: &Record, folder: &str) -> Markup {
    let name = Path::new(&record.input).file_name().unwrap_or_default().to_string_lossy();
    html! {
        article {
            @if let Some(thumbnail) = &record.thumbnail {
                // The time in the address keeps a browser from showing the picture of an earlier volume.
                img src={ (link_to(&format!("{folder}/{thumbnail}"))) "?" (record.started) } alt="The middle slice" loading="lazy";
            }
            div {
                h3 { (name) @if let Some(entry) = &record.entry { " (" (entry) ")" } }
                @match record.state {
                    State::Started => p { "It is being reconstructed, or was stopped." },
                    State::Done => p { (figures(record)) @if let Some(report) = &record.report { " · " a href=(link_to(report)) { "report" } } },
                    State::Failed => p.error { (record.error.as_deref().unwrap_or_default()) },
                }
                @for warning in &record.warnings { p.warning { (warning) } }
                p.soft { (record.input) @if record.state == State::Done { " → " (record.output) } }
                @if !record.flags.is_empty() { p.soft { code { (record.flags.join(" ")) } } }
            }
        }
    }
}
