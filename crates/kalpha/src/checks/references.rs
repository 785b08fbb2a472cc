//! Checking the flats and the darks against one another when a scan is opened, and leaving out flats that hold the sample.

use kalpha_io::Frames;
use kalpha_io::scan::{Notes, Parts, Reference};

use super::excerpt::spread;
use super::{Check, Finding};
use crate::rank::{finite_mean, finite_quantile};
use crate::scan::copies::{bright_flats, brightest_level, unlit_darks};
use crate::scan::recorded;

/// The flats are compared in this many rows, and in this many parts of each.
const ROWS: usize = 9;
const PARTS: usize = 16;
/// A part's level is this quantile of its pixels, so that zingers do not count.
const LEVEL_OF_A_PART: f64 = 0.35;
/// The values that are read at once.
const VALUES_AT_ONCE: usize = 1 << 22;
/// A flat holds the sample if it has a shadow of this attenuation that the brightest flat of its series lacks. The shadow must
/// also be so many times as deep as the least difference between any flat and the brightest.
const FAINTEST_SHADOW: f32 = 0.02;
const ABOVE_USUAL: f32 = 3.5;
/// A shadow is this many times as deep as the bends that noise makes.
const ABOVE_NOISE: f32 = 6.0;
/// Between two series the beam changes its profile, so there a shadow must be this deep.
const FAINTEST_SHADOW_OF_A_SERIES: f32 = 0.2;
/// A shadow only darkens. A flat that is also brighter somewhere, by this share of its deepest shadow, has another beam.
const MOST_BRIGHTENING: f32 = 0.25;
/// A row has beam if it has this share of the brightest row's.
const DIMMEST_ROW: f64 = 0.1;

/// For each frame and each sampled row, the levels of its parts.
type Profiles = Vec<Vec<Vec<f32>>>;

fn profiles(frames: &Frames) -> Option<Profiles> {
    let [count, height, width] = frames.shape();
    let rows = spread(&Vec::from_iter(0..height), ROWS);
    let parts = PARTS.min(width);
    let in_parts = |line: &[f32]| {
        (0..parts)
            .map(|part| {
                finite_quantile(&line[part * width / parts..(part + 1) * width / parts], LEVEL_OF_A_PART)
            })
            .collect()
    };
    let mut profiles = Vec::new();
    for batch in Vec::from_iter(0..count).chunks((VALUES_AT_ONCE / (rows.len() * width)).max(1)) {
        // A row that cannot be read matters only if it is reconstructed.
        profiles.extend(
            frames
                .scattered(batch, &rows)
                .ok()?
                .iter()
                .map(|frame| frame.chunks(width).map(in_parts).collect()),
        );
    }
    Some(profiles)
}

fn copies_of_row(profiles: &[Vec<Vec<f32>>], row: usize) -> Vec<&[f32]> {
    profiles.iter().map(|rows| &rows[row][..]).collect()
}

/// Says what is amiss with the flats and darks of a scan's `parts`. If it `mends_flats`, it takes out those that hold the sample.
pub(crate) fn sort_references(parts: &mut Parts, mends_flats: bool, notes: &mut Notes) -> Vec<Finding> {
    let [flats, darks] =
        [&parts.flats, &parts.darks].map(|frames| recorded(frames).and_then(profiles).unwrap_or_default());
    let Some(height) = flats.first().or(darks.first()).map(Vec::len) else { return Vec::new() };
    let levels: Vec<_> = (0..height).map(|row| brightest_level(&copies_of_row(&flats, row))).collect();
    let brightest = levels.iter().copied().fold(0.0, f64::max);
    let lit_rows = || (0..height).filter(|&row| levels[row] >= DIMMEST_ROW * brightest);

    let unlit = |row: usize| {
        unlit_darks(&copies_of_row(&darks, row), (!flats.is_empty()).then_some(levels[row])).len()
    };
    let lit_darks = darks.len() - lit_rows().map(unlit).max().unwrap_or(darks.len());
    let mut findings = Vec::from_iter((lit_darks > 0).then(|| {
        let message = format!("{lit_darks} of the {} dark frames had the beam on, which would make every value too high. They are left out", darks.len());
        Finding::warning(Check::Darks, message)
    }));

    let mut series = Vec::new();
    let mut first = 0;
    for &(count, _) in parts.series.iter().filter(|_| !flats.is_empty()) {
        let copies = |row: usize| copies_of_row(&flats[first..first + count], row);
        let is_bright: Vec<_> = lit_rows().map(|row| bright_flats(&copies(row), levels[row])).collect();
        series.push(
            (0..count)
                .filter(|&flat| is_bright.iter().any(|row| row[flat]))
                .map(|flat| first + flat)
                .collect::<Vec<_>>(),
        );
        first += count;
    }
    let bright: Vec<_> = series.concat();
    let beams = |flat: usize| {
        let dark = |row: usize, part: usize| {
            darks.iter().map(|dark| dark[row][part]).reduce(f32::min).unwrap_or(0.0)
        };
        let of_row = |row: usize| {
            flats[flat][row].iter().enumerate().map(|(part, level)| level - dark(row, part)).collect()
        };
        lit_rows().map(of_row).collect()
    };
    let with_sample = flats_with_sample(series, beams);
    if bright.len() < flats.len() && !bright.is_empty() {
        let message = format!(
            "{} of the {} flat frames are blank or far dimmer than the rest, which would make every value too low. They are left out",
            flats.len() - bright.len(),
            flats.len()
        );
        findings.push(Finding::warning(Check::Flats, message));
    }
    if let Some(first) = with_sample.first() {
        let message = format!(
            "{} of the {} flat frames, such as flat {first}, have a shadow that the others lack, as if the sample were in them. {}",
            with_sample.len(),
            flats.len(),
            if mends_flats {
                "It would be taken out of every view, so they are left out"
            } else {
                "It is taken out of every view"
            }
        );
        findings.push(Finding::warning(Check::Flats, message));
    }
    if mends_flats && !with_sample.is_empty() {
        notes.readings.push(format!("the flats but for {with_sample:?}"));
        leave_out(parts, &with_sample);
    }
    findings
}

/// The numbers of the flats that hold the sample, in rising order. `series` lists the flats of each, and `beams` gives a flat's
/// beam in each part of each row.
fn flats_with_sample(mut series: Vec<Vec<usize>>, beams: impl Fn(usize) -> Vec<Vec<f32>>) -> Vec<usize> {
    series.retain(|flats| !flats.is_empty());
    let mut found = Vec::new();
    let mut brightest_of_series = Vec::new();
    for flats in &series {
        let shadows = Shadows::new(flats.iter().map(|&flat| beams(flat)).collect());
        let usual = shadows
            .depths
            .iter()
            .map(|depths| depths.deepest)
            .filter(|&depth| depth > 0.0)
            .fold(f32::MAX, f32::min);
        // If all others are deep, the brightest may be the only sound flat.
        let faintest = (ABOVE_USUAL * usual).clamp(FAINTEST_SHADOW, FAINTEST_SHADOW_OF_A_SERIES);
        found.extend(shadows.deeper_than(faintest).map(|place| flats[place]));
        brightest_of_series.push(shadows.brightest);
    }
    found.extend(
        Shadows::new(brightest_of_series)
            .deeper_than(FAINTEST_SHADOW_OF_A_SERIES)
            .flat_map(|place| series[place].clone()),
    );
    found.sort_unstable();
    found.dedup();
    found
}

/// How some flats differ from the brightest of them.
struct Shadows {
    brightest: Vec<Vec<f32>>,
    depths: Vec<Depths>,
}

/// Attenuations against the brightest flat, in the row that differs most.
#[derive(Default)]
struct Depths {
    /// That of the deepest shadow. A beam that has moved only slopes, so it is taken above the line between the row's ends.
    deepest: f32,
    /// That of the brightest part. It is negative if that is brighter than the brightest flat.
    shallowest: f32,
    /// The usual bend from one part to the next, which is that of the noise.
    bend: f32,
}

impl Shadows {
    fn new(flats: Vec<Vec<Vec<f32>>>) -> Self {
        let total = |flat: &&Vec<Vec<f32>>| finite_mean(&flat.concat());
        let brightest = flats
            .iter()
            .max_by(|one, other| total(one).total_cmp(&total(other)))
            .cloned()
            .unwrap_or_default();
        let of_row = |(own, brightest): (&Vec<f32>, &Vec<f32>)| {
            // The parts behind slits have too little beam to be compared, and so have parts that were never written.
            let least = 0.3 * brightest.iter().copied().fold(0.0, f32::max);
            let lit = own.iter().zip(brightest).filter(|&(&own, &brightest)| brightest > least && own > 0.0);
            let attenuations: Vec<_> = lit.map(|(own, brightest)| (brightest / own).ln()).collect();
            let shallowest = attenuations.iter().copied().reduce(f32::min)?;
            let bends: Vec<_> = attenuations
                .array_windows()
                .map(|[before, own, after]| (before + after - 2.0 * own).abs())
                .collect();
            Some(Depths {
                deepest: height_above_chord(&attenuations),
                shallowest,
                bend: finite_quantile(&bends, 0.5),
            })
        };
        let of_flat = |flat: &Vec<Vec<f32>>| {
            let rows: Vec<_> = flat.iter().zip(&brightest).filter_map(of_row).collect();
            let bend = finite_quantile(&rows.iter().map(|row| row.bend).collect::<Vec<_>>(), 0.5);
            Depths {
                bend,
                ..rows
                    .into_iter()
                    .max_by(|one, other| one.deepest.total_cmp(&other.deepest))
                    .unwrap_or_default()
            }
        };
        Self { depths: flats.iter().map(of_flat).collect(), brightest }
    }

    /// The places of the flats whose shadow is deeper than this.
    fn deeper_than(&self, faintest: f32) -> impl Iterator<Item = usize> {
        let is_shadow = move |depths: &Depths| {
            depths.deepest > faintest.max(ABOVE_NOISE * depths.bend)
                && -depths.shallowest < MOST_BRIGHTENING * depths.deepest
        };
        (0..self.depths.len()).filter(move |&place| is_shadow(&self.depths[place]))
    }
}

/// How far some values rise above the straight line from the first to the last.
fn height_above_chord(values: &[f32]) -> f32 {
    let slope = (values[values.len() - 1] - values[0]) / (values.len() - 1).max(1) as f32;
    (0u16..).zip(values).map(|(at, value)| value - values[0] - slope * f32::from(at)).fold(0.0, f32::max)
}

/// Takes some flats out of a scan, with any series that they empty.
fn leave_out(parts: &mut Parts, flats: &[usize]) {
    let Some(Reference::Frames(frames)) = &mut parts.flats else { return };
    *frames = frames.choose((0..frames.shape()[0]).filter(|flat| !flats.contains(flat)));
    let mut first = 0;
    for (count, _) in &mut parts.series {
        let own = first..first + *count;
        first = own.end;
        *count -= flats.iter().filter(|flat| own.contains(flat)).count();
    }
    let monitors = [&mut parts.monitor, &mut parts.own_monitor, &mut parts.exposures];
    for readings in monitors.into_iter().flatten().filter_map(|monitor| monitor.series.as_mut()) {
        let mut counts = parts.series.iter().map(|&(count, _)| count);
        readings.retain(|_| counts.next() != Some(0));
    }
    parts.series.retain(|&(count, _)| count > 0);
}
