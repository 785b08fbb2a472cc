//! Plots, as SVG.

use crate::Center;

const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 140.0;
const BINS: usize = 120;

/// With four digits.
pub(super) fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// The marks, over an axis that has `ticks` at shares of its length.
fn chart(title: &str, marks: String, height: f64, ticks: impl IntoIterator<Item = (f64, String)>) -> String {
    let tick = |(share, label): (f64, String)| {
        let (x, below) = (WIDTH * share, height + 20.0);
        format!(
            r#"<path class="axis" d="M{x:.1} {height}v5"/><text x="{x:.1}" y="{below}" text-anchor="middle">{label}</text>"#
        )
    };
    let ticks: String = ticks.into_iter().map(tick).collect();
    format!(
        r#"<svg role="img" aria-label="{title}" viewBox="-70 -10 {} {}">{marks}<path class="axis" d="M0 {height}H{WIDTH}"/>{ticks}</svg>"#,
        WIDTH + 120.0,
        height + 36.0
    )
}

/// Counts are on a logarithmic scale. The values that the pictures show are shaded.
pub(super) fn histogram(samples: &[f32], [low, high]: [f32; 2], shown: [f32; 2]) -> String {
    let (mut counts, share) =
        ([0u32; BINS], |value: f32| (f64::from(value) - f64::from(low)) / (f64::from(high) - f64::from(low)));
    samples
        .iter()
        .filter(|value| (low..=high).contains(value))
        .for_each(|&value| counts[((share(value) * BINS as f64) as usize).min(BINS - 1)] += 1);
    let most = f64::from(counts.into_iter().fold(1, u32::max)).ln_1p();
    let outline: String = counts
        .iter()
        .map(|&count| {
            format!("V{:.1}h{}", HEIGHT * (1.0 - f64::from(count).ln_1p() / most), WIDTH / BINS as f64)
        })
        .collect();
    let [left, right] = shown.map(|value| WIDTH * share(value).clamp(0.0, 1.0));
    let marks = format!(
        r#"<path class="band" d="M{left:.1} 0H{right:.1}V{HEIGHT}H{left:.1}z"/><path class="fill" d="M0 {HEIGHT}{outline}V{HEIGHT}z"/>"#
    );
    let ticks = [0.0, 0.25, 0.5, 0.75, 1.0]
        .map(|share| (share, number(f64::from(low) + share * (f64::from(high) - f64::from(low)))));
    chart("histogram", marks, HEIGHT, ticks)
}

/// Each method's answer with its uncertainty, against the one that was taken.
pub(super) fn estimates(found: &Center) -> String {
    let half = 1.1
        * found
            .estimates
            .iter()
            .map(|of| (of.center - found.center).abs() + of.uncertainty)
            .fold(found.uncertainty, f64::max);
    let (x, height) = (
        |column: f64| WIDTH * (0.5 + (column - found.center) / (2.0 * half)),
        38.0 * found.estimates.len() as f64,
    );
    let [left, right] = [-1.0, 1.0].map(|sign| x(found.center + sign * found.uncertainty));
    let mut marks = format!(r#"<path class="band" d="M{left:.1} 0H{right:.1}V{height}H{left:.1}z"/>"#);
    for (place, of) in found.estimates.iter().enumerate() {
        let (y, [left, middle, right]) =
            (38.0 * place as f64 + 26.0, [-1.0, 0.0, 1.0].map(|sign| x(of.center + sign * of.uncertainty)));
        marks += &format!(
            r#"<path class="line" d="M{left:.1} {y}H{right:.1}"/><circle class="fill" cx="{middle:.1}" cy="{y}" r="4"/><text x="{:.1}" y="{}" text-anchor="middle">{}: {} ± {}</text>"#,
            middle.clamp(80.0, WIDTH - 80.0),
            y - 9.0,
            of.method,
            of.center,
            of.uncertainty
        );
    }
    chart(
        "estimates of the centre",
        marks,
        height,
        [0.0, 0.5, 1.0].map(|share| (share, format!("{:.2}", found.center + (2.0 * share - 1.0) * half))),
    )
}

/// On a logarithmic scale. There is at least one.
pub(super) fn residuals(values: &[f64]) -> String {
    let logarithms: Vec<_> = values.iter().map(|value| value.max(1e-9).ln()).collect();
    let (least, most) = logarithms
        .iter()
        .fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)));
    let point = |at: usize| {
        format!(
            "{:.1} {:.1} ",
            WIDTH * at as f64 / (values.len() - 1).max(1) as f64,
            HEIGHT * (most - logarithms[at]) / (most - least).max(1e-9)
        )
    };
    let points: String = (0..values.len())
        .step_by(values.len().div_ceil(WIDTH as usize))
        .chain([values.len() - 1])
        .map(point)
        .collect();
    let labels = [(4.0, most), (HEIGHT, least)].map(|(y, value)| {
        format!(r#"<text x="-4" y="{y}" text-anchor="end">{:.2}%</text>"#, 100.0 * value.exp())
    });
    chart(
        "residuals",
        format!(r#"<path class="line" d="M{points}"/>{}"#, labels.concat()),
        HEIGHT,
        [(0.0, "1".into()), (1.0, format!("iteration {}", values.len()))],
    )
}
