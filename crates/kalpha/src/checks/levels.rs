//! The checks of a scan's values: the kind of data, the flats and darks against the views, the air, and saturation.

use super::excerpt::Excerpt;
use super::outline::{Outline, Strips};
use super::sinograms::Sinograms;
use super::{Change, Check, Finding};
use crate::rank::{finite_mean, finite_quantile};
use crate::{Data, Scan};

/// Air is warned of beyond this attenuation, or the negative of it.
const OFF_LEVEL: f32 = 0.1;
/// A drift is warned of beyond this attenuation, and this share of the sample's own.
const LEAST_DRIFT: f32 = 0.05;
const DRIFT_SHARE: f32 = 0.05;
/// Above this, a transmission is counts or a percentage.
const MOST_TRANSMISSION: f32 = 10.0;
/// Views whose values are fractions below this are no counts, if the flats are so many times as high.
const NORMALISED_BELOW: f32 = 20.0;
const FLATS_ABOVE: f32 = 100.0;
/// Views that are below the dark by this share of the beam, in this share of their pixels, have a wrong dark.
const BELOW_DARK: f32 = -0.05;
const SHARE_BELOW_DARK: f64 = 0.03;
/// Saturation is warned of in this share of the pixels.
const LEAST_SATURATED: f64 = 0.005;
/// The flats are compared with the views in strips that are too wide for fringes to show.
const STRIPS: usize = 16;
/// Views that are brighter than the flats by this attenuation in some strip show that the sample is in the flats. The second
/// figure is enough if one view is the very image of the flats.
const DEEP_SHADOW: f32 = 0.25;
const FAINT_SHADOW: f32 = 0.03;

/// Stops a scan whose values cannot be what they are said to be.
pub(super) fn kind_of_data(scan: &Scan, excerpt: &Excerpt) -> Option<Finding> {
    let values = excerpt.values.concat();
    let high = finite_quantile(&values, 0.99);
    let message = match scan.data {
        Data::Transmission if scan.air.is_empty() && finite_quantile(&values, 0.75) > MOST_TRANSMISSION => {
            format!(
                "the transmission is up to {high:.0}, and not up to 1, so every value would be wrong. If these are counts, leave out --data"
            )
        }
        Data::Counts => {
            let flat = finite_quantile(&excerpt.flats.concat(), 0.5);
            let has_fractions = values.iter().any(|value| value.is_finite() && value.fract() != 0.0);
            (has_fractions && high > 0.0 && high < NORMALISED_BELOW && flat > FLATS_ABOVE * high).then(|| {
                format!(
                    "the views reach only {high:.2} and the flats {flat:.0}, so the views are normalised already, and dividing them again \
                     would print the flats into every slice. Say --data transmission, or --data attenuation if they are logged too"
                )
            })?
        }
        _ => return None,
    };
    let change = if scan.data == Data::Counts {
        Change::set("data", "transmission")
    } else {
        Change::Unset { key: "data" }
    };
    Some(Finding::stop(Check::AirLevel, message).mended_by([change]))
}

/// Stops a scan whose views are said to be attenuation, but show a dark sample in bright air.
pub(super) fn unlogged_views(scan: &Scan, sinograms: &Sinograms) -> Option<Finding> {
    let negated = |row: &Vec<f32>| row.iter().map(|value| -value.max(f32::MIN_POSITIVE).ln()).collect();
    let logged = (scan.data == Data::Attenuation).then(|| Sinograms {
        rows: sinograms.rows.iter().map(negated).collect(),
        views: sinograms.views.clone(),
        columns: sinograms.columns.clone(),
    })?;
    let outline = Outline::new(&logged);
    let values = sinograms.rows.concat();
    // Counts still have the beam's profile, so the brighter edge stands for the air.
    let at_edge = |column: usize| {
        let of_views: Vec<_> = values[column..].iter().step_by(sinograms.width()).copied().collect();
        finite_quantile(&of_views, 0.5)
    };
    let air = at_edge(0).max(at_edge(sinograms.width() - 1));
    let is_image = !outline.air.is_empty()
        && (air > 100.0 || (0.9..1.1).contains(&air))
        && finite_quantile(&values, 0.95) < 1.15 * air
        && outline.height > 0.05;
    is_image.then(|| {
        let message = format!(
            "the views are taken as attenuation, but are bright at their ends ({air:.2}) and darker in the sample, so the slices would \
             be negatives. If they are not logged yet, say --data transmission or --data counts"
        );
        Finding::stop(Check::AirLevel, message).mended_by([Change::set("data", if air > 100.0 { "counts" } else { "transmission" })])
    })
}

/// Stops a scan whose darks are far brighter than much of its views.
pub(super) fn bright_darks(scan: &Scan, excerpt: &Excerpt) -> Option<Finding> {
    scan.darks.as_ref().and(scan.flats.as_ref())?;
    // A pixel that reads exactly 0 was never written.
    let transmission = excerpt.transmission(scan).concat();
    let written: Vec<_> = transmission
        .into_iter()
        .zip(excerpt.values.concat())
        .filter(|&(_, value)| value != 0.0)
        .map(|(own, _)| own)
        .collect();
    let beam = finite_quantile(&excerpt.flats.concat(), 0.5) - finite_quantile(&excerpt.dark, 0.5);
    let lowest = finite_quantile(&written, SHARE_BELOW_DARK);
    // With few counts, the noise of a dark alone reaches that far.
    (lowest < BELOW_DARK && -lowest * beam > 100.0).then(|| {
        let message = format!(
            "behind the sample, the views are darker than the darks by {:.0}% of the beam. So the beam was on in the darks, or they had a \
             longer exposure, and dense parts would be lost. Give sound ones with --darks",
            -100.0 * lowest
        );
        Finding::stop(Check::Darks, message)
    })
}

/// Where the views of one row are brighter than the flats.
struct Brightening {
    /// The attenuation by which they are.
    depth: f32,
    /// Whether some view is nearly blank, as the one is that shows the sample where the flats do.
    has_blank_view: bool,
}

impl Brightening {
    /// Between the row's edges. A longer exposure makes a whole view bright, and a hollow sample is brighter than its edges.
    /// Neither counts.
    fn within(strips: &Strips) -> Option<Self> {
        let of_view = |view: usize| {
            let edge = strips.means[0][view].min(strips.means[STRIPS - 1][view]);
            let values = || strips.means.iter().map(|strip| strip[view]);
            (edge.min(0.0) - values().fold(f32::MAX, f32::min), values().fold(f32::MIN, f32::max) - edge)
        };
        let (brighter, darker): (Vec<_>, Vec<_>) = (0..strips.means[0].len()).map(of_view).unzip();
        let depth = finite_quantile(&brighter, 0.75);
        let contrasts: Vec<_> =
            brighter.iter().zip(&darker).map(|(brighter, darker)| brighter.max(0.0) + darker).collect();
        let has_blank_view = finite_quantile(&contrasts, 0.0) < 0.3 * finite_quantile(&contrasts, 0.5);
        let least = if has_blank_view { FAINT_SHADOW } else { DEEP_SHADOW } + 5.0 * strips.noise;
        (depth > least && (depth > DEEP_SHADOW || depth > 0.3 * finite_quantile(&darker, 0.75)))
            .then_some(Self { depth, has_blank_view })
    }

    /// At one edge, while the other edge sees air as the flats did. A sample that was only half withdrawn leaves that.
    fn at_one_edge(strips: &Strips) -> Option<Self> {
        let is_air = |edge: usize| {
            [0.2, 0.8]
                .into_iter()
                .all(|share| finite_quantile(&strips.means[edge], share).abs() < OFF_LEVEL / 2.0)
        };
        let air = [0, STRIPS - 1].into_iter().find(|&edge| is_air(edge))?;
        let depth = -finite_quantile(&strips.means[STRIPS - 1 - air], 0.5);
        (depth > DEEP_SHADOW + 5.0 * strips.noise).then_some(Self { depth, has_blank_view: false })
    }
}

/// Finds views that are far brighter than the flats in places, as if all flats had a shadow there. That stops the scan only
/// if a blank view proves it, since flats may also be taken through a medium that is denser than the sample.
pub(super) fn sample_in_flats(scan: &Scan, sinograms: &Sinograms) -> Option<Finding> {
    scan.flats.as_ref()?;
    let of_row = |row: &Vec<f32>| {
        let strips = Strips::new(row, sinograms.width(), STRIPS);
        Brightening::within(&strips).or_else(|| Brightening::at_one_edge(&strips))
    };
    let rows: Vec<_> = sinograms.rows.iter().filter_map(of_row).collect();
    (2 * rows.len() > sinograms.rows.len()).then(|| {
        let percent = 100.0 * finite_mean(&rows.iter().map(|row| row.depth).collect::<Vec<_>>()).exp_m1();
        let message = format!(
            "in places the views are {percent:.0}% brighter than the flats, so the sample seems to be in every flat. Its shadow would be \
             taken out of each view, which leaves rings and wrong values. Give sound ones with --flats"
        );
        match rows.iter().any(|row| row.has_blank_view) {
            true => Finding::stop(Check::Flats, message),
            false => Finding::warning(Check::Flats, message + ", unless they were taken through a medium on purpose"),
        }
    })
}

/// By how many per cent the beam changes through a scan, if that is enough to show. `air` is its attenuation in each view.
pub(super) fn drift_of(air: &[f32], outline: &Outline) -> Option<f32> {
    let least = LEAST_DRIFT.max(DRIFT_SHARE * outline.height).max(outline.grazing);
    // Means of a few views keep noise from counting.
    let smoothed: Vec<_> = air.chunks(air.len().div_ceil(16).max(1)).map(finite_mean).collect();
    let range = finite_quantile(&smoothed, 1.0) - finite_quantile(&smoothed, 0.0);
    let steps: Vec<_> = smoothed.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    (range > least.max(6.0 * finite_quantile(&steps, 0.25))).then(|| -100.0 * (-range).exp_m1())
}

/// Warns of air that is far from a transmission of 1, or that changes through the scan.
pub(super) fn air(scan: &Scan, outline: &Outline) -> Option<Finding> {
    if scan.data == Data::Attenuation || !scan.air.is_empty() || outline.air.is_empty() {
        return None;
    }
    let columns = (scan.shape()[2] / 40).max(2);
    let remedy = format!("--air {columns} normalises each view by its edges, if the sample reaches neither");
    let changes = [Change::set("air", columns), Change::Unset { key: "monitor" }];
    if let Some(percent) = drift_of(&outline.air, outline) {
        let message = format!(
            "the air beside the sample changes by {percent:.0}% through the scan, which shades the slices. --monitor FILE corrects that, or {remedy}"
        );
        return Some(Finding::warning(Check::BeamDrift, message).mended_by(changes));
    }
    let level = finite_quantile(&outline.air, 0.5);
    let harm = if level < 0.0 {
        "the views are brighter than the flats, so values are too low"
    } else {
        "the views are dimmer than the flats or the sample is wider than the view, so values are too high"
    };
    (level.abs() > OFF_LEVEL).then(|| {
        Finding::warning(
            Check::AirLevel,
            format!("the edges have a transmission of {:.2}, and not 1: {harm}. {remedy}", (-level).exp()),
        )
        .mended_by(changes)
    })
}

/// Warns of a plateau at the greatest value that a detector of some number of bits gives. Gives the share of the views' pixels
/// that are on it too.
pub(super) fn saturation(scan: &Scan, excerpt: &Excerpt) -> Option<(Finding, f64)> {
    let [views, flats] = [&excerpt.values, &excerpt.flats].map(|images| images.concat());
    let top = finite_quantile(&views, 1.0).max(finite_quantile(&flats, 1.0));
    // A detector of 12 or 14 bits may store its counts in the upper bits of 16.
    let is_ceiling = (8..=32).any(|bits| top == 2f32.powi(bits) - 1.0) || [65520.0, 65532.0].contains(&top);
    let share = |values: &[f32]| {
        values.iter().filter(|&&value| value == top).count() as f64 / values.len().max(1) as f64
    };
    let [of_views, of_flats] = [share(&views), share(&flats)];
    (scan.data == Data::Counts && is_ceiling && of_views.max(of_flats) > LEAST_SATURATED).then(|| {
        let message = format!(
            "in the rows that were checked, {:.1}% of the flats' pixels and {:.1}% of the views' are saturated at {top}, so values are not \
             quantitative and thin parts may be lost. Scan again with a shorter exposure, or give unsaturated --flats",
            100.0 * of_flats, 100.0 * of_views
        );
        (Finding::warning(Check::Saturation, message), of_views)
    })
}
