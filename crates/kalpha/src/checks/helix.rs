//! The centre of a helical scan, and whether its feed and its sense suit the views.
//!
//! A line that joins two places of the source, less than a turn apart, is measured from both of its ends. The earlier view sees it
//! on the side to which the source climbs, and the later view on the other side. The right centre makes the two agree.

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;

use super::excerpt::{Excerpt, Pixels, spread};
use super::geometry::WRONG_CENTER;
use super::sinograms::filled;
use super::{Change, Check, Finding};
use crate::blur::blurred_lines;
use crate::center::COVERAGE;
use crate::rank::finite_mean;
use crate::tomo::Helix;
use crate::{BeamOptions, Result, Scan};

const MOST_VIEWS: usize = 512;
const FEWEST_VIEWS: usize = 16;
/// The views whose rows are held at once.
const VIEWS_AT_ONCE: usize = 16;
/// The centre is looked for within this share of the columns from the middle.
const CENTER_REACH: f64 = 0.3;
/// The deviation of the first blur, as a share of the columns. Each later one is a third of the one before, down to the last.
const FIRST_BLUR: f64 = 1.0 / 64.0;
const LAST_BLUR: f64 = 1.0;
/// The views are cut into this many runs, whose centres give the uncertainty.
const RUNS: usize = 6;
/// A rival wins if it leaves less than this share of the mismatch.
const RIVAL_WINS: f64 = 0.4;
/// No rival counts that has a greater mismatch. Unrelated lines have 1.
const WORST_MISMATCH: f64 = 0.3;

/// The centre that suits a helix.
#[derive(Debug, Clone, Copy)]
pub(crate) struct HelixFit {
    /// The raw column of the axis.
    pub center: f64,
    pub uncertainty: f64,
    /// The squares by which lines differ from their twins, over those by which unrelated lines do.
    pub mismatch: f64,
}

/// The lines of some views that are measured twice, each as `[view, column]`.
struct Twins {
    /// It has only these views.
    helix: Helix,
    /// The lines to the source's place half a turn later, and those to its place half a turn earlier.
    lines: [Vec<f32>; 2],
}

/// The row in which a column sees the source's place about half a turn later, if the `side` is 1, or earlier, if it is -1.
fn row_of_twin(helix: &Helix, column: f64, side: f64) -> f64 {
    let offset = helix.offset_at(column);
    let fan_angle = helix.fan_angle(offset);
    let rise = helix.climb * (side * PI - 2.0 * fan_angle);
    // In parallel beam, the line is level, and halfway between the two views.
    helix.level_row
        + rise / (2.0 * fan_angle.cos()) * helix.row_density * helix.yaw.cos() / (fan_angle + helix.yaw).cos()
}

impl Twins {
    /// Reads the lines of some `views` for each of the `helices`. `tilt` is that of the axis.
    fn read(scan: &Scan, views: &[usize], helices: Vec<Helix>, tilt: f64) -> Result<Vec<Self>> {
        let [_, height, width] = scan.shape();
        let (sin, cos) = tilt.sin_cos();
        let of_lines = |helix: &Helix, side: f64| {
            let place = |column: usize| {
                let down = row_of_twin(helix, column as f64, side) - (height - 1) as f64 / 2.0;
                let across = column as f64 - helix.axis_column;
                [
                    (height - 1) as f64 / 2.0 + down * cos - across * sin,
                    helix.axis_column + across * cos + down * sin,
                ]
            };
            (0..width).map(place).collect::<Vec<_>>()
        };
        let places: Vec<_> =
            helices.iter().flat_map(|helix| [1.0, -1.0].map(|side| of_lines(helix, side))).collect();
        let mut lines = vec![Vec::new(); places.len()];
        for views in views.chunks(VIEWS_AT_ONCE) {
            let shifted = |view: usize, [row, column]: [f64; 2]| {
                let [down, across] = scan.shifts.get(view).copied().unwrap_or_default();
                [
                    (row + down).clamp(0.0, (height - 1) as f64),
                    (column + across).clamp(0.0, (width - 1) as f64),
                ]
            };
            let mut is_needed = vec![false; height];
            for (&view, &place) in
                views.iter().flat_map(|view| places.iter().flatten().map(move |place| (view, place)))
            {
                let [row, _] = shifted(view, place);
                is_needed[row.floor() as usize..=row.ceil() as usize].fill(true);
            }
            let rows: Vec<_> = (0..height).filter(|&row| is_needed[row]).collect();
            let images =
                Excerpt::read(scan, views.to_vec(), Pixels::of_rows(scan, rows.clone()))?.attenuation(scan);
            for (&view, image) in views.iter().zip(images) {
                let value = |place: &[f64; 2]| {
                    let [row, column] = shifted(view, *place);
                    let [above, below] = [row.floor(), row.ceil()].map(|row| {
                        interpolated(
                            &image[rows.partition_point(|&other| other < row as usize) * width..][..width],
                            column,
                        )
                    });
                    above + row.fract() as f32 * (below - above)
                };
                for (lines, places) in lines.iter_mut().zip(&places) {
                    lines.extend(filled(&places.iter().map(value).collect::<Vec<_>>()));
                }
            }
        }
        let mut lines = lines.into_iter();
        Ok(helices
            .into_iter()
            .map(|helix| Self { helix, lines: [(); 2].map(|()| lines.next().unwrap_or_default()) })
            .collect())
    }

    fn blurred(&self, deviation: f64) -> Self {
        let width = self.helix.detector[1];
        let blur = |lines: &Vec<f32>| blurred_lines(lines, width, deviation);
        Self { helix: self.helix.clone(), lines: self.lines.each_ref().map(blur) }
    }

    /// For each run of the views, the mismatch about a `center`, in one of every `stride` columns.
    fn mismatches(&self, center: f64, stride: usize) -> [f64; RUNS] {
        let helix = Helix { axis_column: center, ..self.helix.clone() };
        let width = helix.detector[1];
        let [least, most] = helix.ends();
        let earlier_views: Vec<_> = (0..helix.angles.len())
            .filter(|&view| helix.angles[view] + PI + 2.0 * helix.half_fan() <= most)
            .collect();
        let of_column = |column: usize| {
            let offset = helix.offset_at(column as f64);
            let twin = helix.column_at(-offset);
            (0.0..=(width - 1) as f64)
                .contains(&twin)
                .then(|| (column, twin, PI - 2.0 * helix.fan_angle(offset)))
        };
        let columns: Vec<_> = (0..width).step_by(stride).filter_map(of_column).collect();
        let [forward, backward] = &self.lines;
        std::array::from_fn(|run| {
            let views =
                &earlier_views[run * earlier_views.len() / RUNS..(run + 1) * earlier_views.len() / RUNS];
            let [mut count, mut sum, mut squares, mut differences] = [0.0; 4];
            for (&view, &(column, twin, turn)) in
                views.iter().flat_map(|view| columns.iter().map(move |column| (view, column)))
            {
                let later = helix.view_at((helix.angles[view] + turn).max(least));
                let [before, after] = [later.floor(), later.ceil()]
                    .map(|view| f64::from(interpolated(&backward[view as usize * width..][..width], twin)));
                let pair =
                    [f64::from(forward[view * width + column]), before + later.fract() * (after - before)];
                count += 2.0;
                sum += pair[0] + pair[1];
                squares += pair[0] * pair[0] + pair[1] * pair[1];
                differences += (pair[0] - pair[1]).powi(2);
            }
            let variation = squares - sum * sum / count;
            if variation > 1e-9 * count { differences / variation } else { 1.0 }
        })
    }

    fn fit(&self) -> HelixFit {
        let width = self.helix.detector[1] as f64;
        let total = |runs: &[f64; RUNS]| runs.iter().sum::<f64>() / RUNS as f64;
        let mut center = (width - 1.0) / 2.0;
        let mut reach = CENTER_REACH * width;
        let mut blur = (FIRST_BLUR * width).max(LAST_BLUR);
        loop {
            let blurred = self.blurred(blur);
            let step = blur / 2.0;
            let steps = (reach / step).ceil() as i32;
            let trials: Vec<_> = (-steps..=steps)
                .into_par_iter()
                .map(|number| blurred.mismatches(center + f64::from(number) * step, blur as usize))
                .collect();
            let best = (1..trials.len() - 1)
                .min_by(|&one, &other| total(&trials[one]).total_cmp(&total(&trials[other])))
                .unwrap_or(1);
            center += (best as f64 - f64::from(steps)) * step;
            if blur > LAST_BLUR {
                reach = 1.5 * blur;
                blur = (blur / 3.0).max(LAST_BLUR);
                continue;
            }
            // Each run's slope over the mean curvature is its own step to the least mismatch.
            let [before, middle, after] = [best - 1, best, best + 1].map(|trial| trials[trial]);
            let curvature = (total(&before) + total(&after) - 2.0 * total(&middle)).max(f64::MIN_POSITIVE);
            let moves: [f64; RUNS] =
                std::array::from_fn(|run| step * (before[run] - after[run]) / (2.0 * curvature));
            let deviation =
                (total(&moves.map(|own| (own - total(&moves)).powi(2))) / (RUNS - 1) as f64).sqrt();
            let uncertainty = (COVERAGE * deviation + 0.02).min(width / 2.0);
            return HelixFit {
                center: center + total(&moves).clamp(-step, step),
                uncertainty,
                mismatch: total(&middle),
            };
        }
    }
}

fn interpolated(line: &[f32], place: f64) -> f32 {
    let [before, after] = [place.floor(), place.ceil()].map(|at| line[at as usize]);
    before + place.fract() as f32 * (after - before)
}

/// The views of about one turn, around the one in which the sample shows most.
fn views_of_turn(scan: &Scan, helix: &Helix) -> Result<Vec<usize>> {
    let overview = scan.overview()?;
    let contrast = |image: &Vec<f32>| {
        let mean = finite_mean(image);
        finite_mean(&image.iter().map(|value| (value - mean).powi(2)).collect::<Vec<_>>())
    };
    let of_views = overview.images.iter().map(contrast).zip(&overview.excerpt.views);
    let strongest = of_views.max_by(|one, other| one.0.total_cmp(&other.0)).map_or(0, |(_, &view)| view);
    let [least, most] = helix.ends();
    let span = TAU + 2.0 * helix.half_fan();
    let from = (helix.angles[strongest] - span / 2.0).min(most - span).max(least);
    let views: Vec<_> =
        (0..helix.angles.len()).filter(|&view| (from..=from + span).contains(&helix.angles[view])).collect();
    Ok(spread(&views, MOST_VIEWS))
}

/// The fit of the stated helix, and the finding that the views contradict it, if they do. There is no fit unless lines are
/// measured twice. `center` is the raw column of the axis, if that is known.
pub(crate) fn fit_of_helix(
    scan: &Scan,
    beam: &BeamOptions,
    tilt: f64,
    center: Option<f64>,
) -> Result<Option<(HelixFit, Option<Finding>)>> {
    let [_, rows, columns] = scan.shape();
    let geometry = beam.binned(1, scan.stated_pixel_size()).geometry(scan.angles(), [rows, columns])?;
    let Some(mut helix) = geometry.center(center.unwrap_or(scan.middle_column())).helix() else {
        return Ok(None);
    };
    let views = views_of_turn(scan, &helix)?;
    helix.angles = views.iter().map(|&view| helix.angles[view]).collect();
    if views.len() < FEWEST_VIEWS || helix.ends()[1] - helix.ends()[0] < 1.1 * PI + 2.0 * helix.half_fan() {
        return Ok(None);
    }
    let negated = Helix { angles: helix.angles.iter().map(|angle| -angle).collect(), ..helix.clone() };
    let other_feed = |helix: &Helix| Helix { climb: -helix.climb, ..helix.clone() };
    let helices = vec![helix.clone(), other_feed(&helix), negated.clone(), other_feed(&negated)];
    let fits: Vec<_> = Twins::read(scan, &views, helices, tilt)?.iter().map(Twins::fit).collect();
    let mut stated = fits[0];
    let is_rival = |&rival: &usize| fits[rival].mismatch < (RIVAL_WINS * stated.mismatch).min(WORST_MISMATCH);
    // In parallel beam the other sense only mirrors the volume.
    let rivals = (1..if helix.curvature == 0.0 { 2 } else { fits.len() }).filter(is_rival);
    let finding = rivals.min_by(|&one, &other| fits[one].mismatch.total_cmp(&fits[other].mismatch)).map(|rival| {
        let reverse = super::advice::other_sense(&scan.stated);
        let remedy = ["Negate --feed".to_owned(), reverse.to_owned(), format!("{reverse}, and negate --feed")][rival - 1].clone();
        let [own, other] = [stated, fits[rival]].map(|fit| 100.0 * fit.mismatch.sqrt());
        let message = format!(
            "the helix winds another way than its angles and its feed say: lines that are measured twice differ by {own:.1}%, and with the other winding by {other:.1}%. \
             The slices would be distorted. {remedy}"
        );
        let of_feed = (rival != 2).then_some(Change::Negate { key: "feed" });
        let of_sense = (rival != 1).then(|| super::advice::change_of_sense(&scan.stated));
        Finding::stop(Check::RotationSense, message).mended_by(of_feed.into_iter().chain(of_sense))
    });
    // The rows of the lines depend a little on the centre.
    if finding.is_none() && (stated.center - helix.axis_column).abs() > 2.0 {
        stated =
            Twins::read(scan, &views, vec![Helix { axis_column: stated.center, ..helix }], tilt)?[0].fit();
    }
    let unmatched = (stated.mismatch > WORST_MISMATCH).then(|| {
        let message = format!(
            "lines that the helix measures twice differ by {:.0}%, where unrelated lines differ by 100%. Unless the views are mostly noise, check --feed, --angles and --center-row",
            100.0 * stated.mismatch.sqrt()
        );
        Finding::warning(Check::Angles, message)
    });
    let wrong_center = center.filter(|given| (given - stated.center).abs() > WRONG_CENTER + stated.uncertainty).map(|given| {
        let [found, given] = [stated.center, given].map(|raw| raw + scan.first_column as f64);
        let message = format!(
            "lines that are measured twice agree about a centre near {found:.1}, and not about the given {given:.1}, so edges are doubled. Leave out --center to have it found"
        );
        Finding::warning(Check::Center, message).mended_by([Change::Unset { key: "center" }])
    });
    Ok(Some((stated, finding.or(unmatched).or(wrong_center))))
}
