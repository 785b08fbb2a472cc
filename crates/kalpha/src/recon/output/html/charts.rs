//! The plots of the HTML report, as SVG.

use maud::{Markup, html};

use crate::{Center, Estimate};

/// The size of a plot's area, in SVG's units.
const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 140.0;
/// The height that each estimate of the centre takes.
const ESTIMATE_HEIGHT: f64 = 38.0;
const BINS: usize = 120;

pub(super) fn four_digits(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

fn coordinate(value: f64) -> String {
    format!("{value:.1}")
}

/// A label on the horizontal axis, at a `share` of its length.
struct Tick {
    share: f64,
    label: String,
}

/// Some marks, above a horizontal axis.
fn chart(title: &str, marks: Markup, height: f64, ticks: &[Tick]) -> Markup {
    html! {
        svg role="img" aria-label=(title) viewBox=(format!("-70 -10 {} {}", WIDTH + 120.0, height + 36.0)) {
            (marks)
            path class="axis" d=(format!("M0 {height}H{WIDTH}")) {}
            @for Tick { share, label } in ticks {
                path class="axis" d=(format!("M{:.1} {height}v5", WIDTH * share)) {}
                text x=(coordinate(WIDTH * share)) y=(coordinate(height + 20.0)) text-anchor="middle" { (label) }
            }
        }
    }
}

/// A shaded band over a plot's whole height.
fn band([left, right]: [f64; 2], height: f64) -> Markup {
    html! { path class="band" d=(format!("M{left:.1} 0H{right:.1}V{height}H{left:.1}z")) {} }
}

/// The samples from `low` to `high`, with counts on a logarithmic scale. The `window` of the pictures is shaded.
pub(super) fn histogram(samples: &[f32], [low, high]: [f32; 2], window: [f32; 2]) -> Markup {
    let span = f64::from(high) - f64::from(low);
    let share_of = |value: f32| (f64::from(value) - f64::from(low)) / span;
    let mut counts = [0u32; BINS];
    for &value in samples.iter().filter(|value| (low..=high).contains(value)) {
        counts[((share_of(value) * BINS as f64) as usize).min(BINS - 1)] += 1;
    }
    let tallest = f64::from(counts.into_iter().fold(1, u32::max)).ln_1p();
    let bar = |count: u32| {
        format!("V{:.1}h{}", HEIGHT * (1.0 - f64::from(count).ln_1p() / tallest), WIDTH / BINS as f64)
    };
    let outline = counts.map(bar).concat();
    let marks = html! {
        (band(window.map(|value| WIDTH * share_of(value).clamp(0.0, 1.0)), HEIGHT))
        path class="fill" d=(format!("M0 {HEIGHT}{outline}V{HEIGHT}z")) {}
    };
    let ticks = [0.0, 0.25, 0.5, 0.75, 1.0]
        .map(|share| Tick { share, label: four_digits(f64::from(low) + share * span) });
    chart("histogram", marks, HEIGHT, &ticks)
}

/// Each method's centre with its uncertainty, against the one that was taken.
pub(super) fn estimates(found: &Center) -> Markup {
    let reach = |estimate: &Estimate| (estimate.center - found.center).abs() + estimate.uncertainty;
    let half_width = 1.1 * found.estimates.iter().map(reach).fold(found.uncertainty, f64::max);
    let x_of = |column: f64| WIDTH * (0.5 + (column - found.center) / (2.0 * half_width));
    let height = ESTIMATE_HEIGHT * found.estimates.len() as f64;
    let marks = html! {
        (band([found.center - found.uncertainty, found.center + found.uncertainty].map(x_of), height))
        @for (place, &Estimate { method, center, uncertainty }) in found.estimates.iter().enumerate() {
            @let y = ESTIMATE_HEIGHT * place as f64 + 26.0;
            path class="line" d=(format!("M{:.1} {y}H{:.1}", x_of(center - uncertainty), x_of(center + uncertainty))) {}
            circle class="fill" cx=(coordinate(x_of(center))) cy=(coordinate(y)) r="4" {}
            text x=(coordinate(x_of(center).clamp(80.0, WIDTH - 80.0))) y=(coordinate(y - 9.0)) text-anchor="middle" {
                (format!("{method}: {center} ± {uncertainty}"))
            }
        }
    };
    let tick =
        |share: f64| Tick { share, label: format!("{:.2}", found.center + (2.0 * share - 1.0) * half_width) };
    chart("estimates of the centre", marks, height, &[0.0, 0.5, 1.0].map(tick))
}

/// A line through some points from left to right, with the `labels` of their least and their greatest height.
fn curve(points: &[[f64; 2]], label: impl Fn(f64) -> String) -> Markup {
    let heights = || points.iter().map(|&[_, height]| height);
    let least = heights().fold(f64::MAX, f64::min);
    let most = heights().fold(f64::MIN, f64::max);
    let last = points.len() - 1;
    let point = |number: usize| {
        let [along, height] = points[number];
        let x = WIDTH * (along - points[0][0]) / (points[last][0] - points[0][0]).max(1.0);
        let y = HEIGHT * (most - height) / (most - least).max(1e-9);
        format!("{x:.1} {y:.1} ")
    };
    let path: String =
        (0..=last).step_by(points.len().div_ceil(WIDTH as usize)).chain([last]).map(point).collect();
    html! {
        path class="line" d={ "M" (path) } {}
        @for (y, height) in [(4.0, most), (HEIGHT, least)] {
            text x="-4" y=(coordinate(y)) text-anchor="end" { (label(height)) }
        }
    }
}

/// A solver's residuals, on a logarithmic scale. There is at least one.
pub(super) fn residuals(values: &[f64]) -> Markup {
    let points: Vec<_> =
        (0..).zip(values).map(|(iteration, value)| [f64::from(iteration), value.max(1e-9).ln()]).collect();
    let ticks = [
        Tick { share: 0.0, label: "1".into() },
        Tick { share: 1.0, label: format!("iteration {}", values.len()) },
    ];
    chart("residuals", curve(&points, |logarithm| format!("{:.2}%", 100.0 * logarithm.exp())), HEIGHT, &ticks)
}

/// A value for each of some views, which are in rising order. There is at least one.
pub(super) fn over_views(title: &str, values: &[(usize, f64)]) -> Markup {
    let points: Vec<_> = values.iter().map(|&(view, value)| [view as f64, value]).collect();
    let tick = |share: f64, (view, _): (usize, f64)| Tick { share, label: format!("view {view}") };
    let ticks = [tick(0.0, values[0]), tick(1.0, values[values.len() - 1])];
    chart(title, curve(&points, |value| format!("{value:.3}")), HEIGHT, &ticks)
}
