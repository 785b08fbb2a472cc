//! The sections of the HTML report that show what the checks of the scan found, and what they looked at.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use super::charts;
use crate::Result;
use crate::checks::{Examination, Image};
use crate::picture::Picture;
use crate::rank::{finite_mean, finite_quantile};

/// The most pixels along a picture's row.
const MOST_PIXELS: usize = 512;
/// The share of a picture's values that is beyond its black, and as much beyond its white.
const SATURATED: f64 = 0.002;

pub(super) fn findings(examination: &Examination) -> Markup {
    html! {
        @if examination.findings.is_empty() {
            p { "The checks found nothing in the scan that contradicts its description." }
        } @else {
            ul class="warnings" {
                @for finding in &examination.findings { li { b { (finding.check) } ": " (finding.message) } }
            }
        }
    }
}

/// A view, a flat and a sinogram, and what was measured in them.
pub(super) fn scan(examination: &Examination) -> Result<Markup> {
    let figures = examination.images.iter().map(figure).collect::<Result<Vec<_>>>()?;
    let plot = |title: &str, points: &[(usize, f64)]| {
        html! { @if points.len() > 1 && points.iter().all(|(_, value)| value.is_finite()) { figure { (charts::over_views(title, points)) figcaption { (title) } } } }
    };
    Ok(html! {
        div class="pictures" { @for figure in figures { (figure) } }
        div class="columns" {
            table { @for (name, value) in &examination.measures { tr { th { (name) } td { (value) } } } }
            (plot("The transmission of the air beside the sample", &examination.air))
            (plot("The shift of each view across the axis, in pixels", &examination.shifts))
        }
    })
}

fn figure(Image { caption, values, width }: &Image) -> Result<Markup> {
    let bin = width.div_ceil(MOST_PIXELS);
    let binned: Vec<_> = values.chunks(*width).flat_map(|line| line.chunks(bin).map(finite_mean)).collect();
    let window = [SATURATED, 1.0 - SATURATED].map(|share| finite_quantile(&binned, share));
    let png = BASE64_STANDARD.encode(Picture::of_values(&binned, width.div_ceil(bin), window).png()?);
    let [black, white] = window.map(|value| charts::four_digits(value.into()));
    Ok(html! {
        figure {
            img alt=(caption) src={ "data:image/png;base64," (png) };
            figcaption { (caption) ", from " (black) " to " (white) }
        }
    })
}
