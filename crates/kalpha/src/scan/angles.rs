//! The angles of a scan, and their unit.

use std::f64::consts::{PI, TAU};
use std::path::Path;

use kalpha_io::scan::{Notes, Parts};
use kalpha_io::{Subject, Table};

use super::options::{Angles, ScanOptions};
use crate::error::{Result, error};

/// The unit of the angles in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AngleUnit {
    /// 180 to a half turn.
    Degrees,
    /// π to a half turn.
    Radians,
}

impl AngleUnit {
    /// The unit that `deg` or `rad` stands for.
    #[doc(hidden)]
    pub fn named(name: &str) -> Result<Self> {
        match &name.to_ascii_lowercase()[..] {
            "deg" => Ok(Self::Degrees),
            "rad" => Ok(Self::Radians),
            _ => Err(error!(Argument, "--angle-unit is 'deg' or 'rad', and not '{name}'")),
        }
    }

    /// An angle in this unit.
    pub(crate) fn of_radians(self, angle: f64) -> f64 {
        if self == Self::Degrees { crate::units::degrees(angle) } else { angle }
    }
}

const SAY_WHICH: &str = "Say which with --angle-unit deg or --angle-unit rad";

fn span_of(angles: &[f64]) -> f64 {
    angles.iter().copied().fold(f64::MIN, f64::max) - angles.iter().copied().fold(f64::MAX, f64::min)
}

/// Refuses angles that are taken to be in the `usual` unit of their source, if their span suits the other unit.
///
/// Two turns in radians are less than any useful scan in degrees. The error goes on from a subject such as "the angles".
pub(crate) fn check_usual_unit(angles: &[f64], usual: AngleUnit) -> std::result::Result<(), String> {
    let span = span_of(angles);
    let is_within_two_turns = span <= 2.0 * TAU + 0.1;
    match usual {
        AngleUnit::Degrees if span > 0.0 && is_within_two_turns => {
            Err(format!("span only {span:.2}, so they may be radians rather than degrees. {SAY_WHICH}"))
        }
        AngleUnit::Radians if !is_within_two_turns => {
            Err(format!("span {span:.1}, so they may be degrees rather than radians. {SAY_WHICH}"))
        }
        _ => Ok(()),
    }
}

/// Reads angles, and gives them in radians. The file is text with one row or column of numbers, or with a column whose
/// title names the angles, or any that
/// [`ArrayFile`](crate::ArrayFile) opens.
///
/// Without a `unit` they are in degrees, unless the file names another unit. If they look mislabelled, that is an error.
pub fn read_angles(path: impl AsRef<Path>, unit: Option<AngleUnit>) -> Result<Vec<f64>> {
    let path = path.as_ref();
    in_radians(&Table::read(path, Subject::Angles)?, unit)
        .map_err(|problem| error!(Input, "{}: {problem}", path.display()))
}

/// Reads vectors for [`ScanOptions::vectors`]: text with 12 numbers in each line, or an array of `[view, 12]` in any file that
/// [`ArrayFile`](crate::ArrayFile) opens.
pub fn read_vectors(path: impl AsRef<Path>) -> Result<Vec<[f64; 12]>> {
    Ok(Table::read(path.as_ref(), Subject::Vectors)?.values.as_chunks().0.to_vec())
}

/// The vectors of the views that [`of_views`] has given these `places` in the stead of angles. It is empty without vectors.
/// They are for the `kept` columns of a detector with this `width`.
pub(super) fn vectors_at(
    places: &[f64],
    options: &ScanOptions,
    kept: &std::ops::Range<usize>,
    width: usize,
) -> Vec<[f64; 12]> {
    let Some(Angles::Vectors(all)) = &options.angles else { return Vec::new() };
    let columns_to_middle = ((kept.start + kept.end) as f64 - width as f64) / 2.0;
    let at_place = |place: &f64| {
        let mut view = all[(place / PI * all.len() as f64).round() as usize];
        if columns_to_middle != 0.0 {
            (3..6).for_each(|at| view[at] += columns_to_middle * view[at + 3]);
        }
        view
    };
    places.iter().map(at_place).collect()
}

/// The radians in each unit that a file may name, beside degrees and radians.
const OTHER_UNITS: [(&str, f64); 7] = [
    ("mrad", 1e-3),
    ("urad", 1e-6),
    ("mdeg", PI / 180e3),
    ("arcmin", PI / 180.0 / 60.0),
    ("arcsec", PI / 180.0 / 3600.0),
    ("gon", PI / 200.0),
    ("turns", TAU),
];

fn in_radians(table: &Table, chosen: Option<AngleUnit>) -> std::result::Result<Vec<f64>, String> {
    let values = table.values.iter().copied();
    let span = span_of(&table.values);
    let unit = match (chosen, table.unit.as_ref().map(|unit| unit.to_lowercase()).as_deref()) {
        (Some(chosen), _) => chosen,
        (None, None | Some("deg" | "degree" | "degrees" | "°")) => {
            check_usual_unit(&table.values, AngleUnit::Degrees)
                .map_err(|problem| format!("its angles {problem}"))?;
            AngleUnit::Degrees
        }
        (None, Some("rad" | "radian" | "radians")) if (90.0..730.0).contains(&span) => {
            return Err(format!(
                "its angles span {span:.1}, so they may be degrees though they are called radians. {SAY_WHICH}"
            ));
        }
        (None, Some("rad" | "radian" | "radians")) => AngleUnit::Radians,
        (None, Some(other)) => {
            let size = OTHER_UNITS.iter().find(|(known, _)| *known == other).map(|&(_, size)| size);
            let size = size.ok_or_else(|| {
                format!("its angles are in `{other}`, not in degrees or radians. {SAY_WHICH}")
            })?;
            return Ok(values.map(|value| value * size).collect());
        }
    };
    Ok(if unit == AngleUnit::Degrees { values.map(f64::to_radians).collect() } else { values.collect() })
}

/// Each view's angle in radians, without any return views. With vectors, the angles only give the order of the views.
pub(super) fn of_views(parts: &Parts, options: &ScanOptions, notes: &mut Notes) -> Result<Vec<f64>> {
    let views = parts.views.shape()[0];
    let returning = count_return_views(parts, options);
    if returning > 0 {
        notes
            .found
            .push(("return views", format!("the last {returning}, which run backwards and are left out")));
    }
    let matched = |all: &[f64], origin: &str| match of_each_view(all, parts, options) {
        Some(angles) => Ok(angles[..views - returning].to_vec()),
        None => Err(wrong_count(all, origin, parts)),
    };
    match (&options.angles, options.angle_unit) {
        (Some(_), Some(_)) => Err(error!(
            Argument,
            "an angle unit is for the file's angles, which others replace. Give only one"
        )),
        (&Some(Angles::Range { start, stop, inclusive }), None) => {
            let numbering = &parts.numberings[0];
            let steps = (numbering.count - returning - usize::from(inclusive)).max(1) as f64;
            Ok(numbering.places[..views - returning]
                .iter()
                .map(|&place| start + (stop - start) * place as f64 / steps)
                .collect())
        }
        (Some(Angles::List(angles)), None) => matched(angles, "--angles"),
        (Some(Angles::Vectors(vectors)), None) => {
            let count = vectors.len();
            let places: Vec<_> = (0..count).map(|place| PI * place as f64 / count as f64).collect();
            of_each_view(&places, parts, options).ok_or_else(|| {
                error!(
                    Input,
                    "--vectors has {count} views, but {} has {views}. Give one line for each",
                    parts.views.name()
                )
            })
        }
        (None, unit) => {
            let (stored, origin) = parts.angles.as_ref().map_err(|cause| error!(Input, "{cause}"))?;
            let radians = in_radians(stored, unit).map_err(|problem| error!(Input, "{origin}: {problem}"))?;
            if unit.is_none() && stored.unit.is_none() {
                notes.assumed.push(format!("{origin} is in degrees, by its span"));
            }
            notes.warn_once(stored.warnings.clone());
            notes.found.push(("angles from", origin.clone()));
            matched(&radians, origin)
        }
    }
}

/// All angles that the scan's own files have, in radians. A scan that has only begun spans too little to show their unit, so
/// they are in degrees unless the files or the `chosen` unit say otherwise.
pub(super) fn stored(parts: &Parts, chosen: Option<AngleUnit>) -> Result<Vec<f64>> {
    let (stored, origin) = parts.angles.as_ref().map_err(|cause| error!(Input, "{cause}"))?;
    let is_in_degrees = stored.unit.as_ref().is_none_or(|unit| unit.to_lowercase().starts_with("deg"));
    in_radians(stored, chosen.or(is_in_degrees.then_some(AngleUnit::Degrees)))
        .map_err(|problem| error!(Input, "{origin}: {problem}"))
}

/// The warning for a scan whose files have recorded other angles than those that were given for it in advance.
pub(super) fn departure_from_plan(parts: &Parts, options: &ScanOptions) -> Option<String> {
    options.angles.as_ref().filter(|angles| !matches!(angles, Angles::Vectors(_)))?;
    let planned = of_views(parts, options, &mut Notes::default()).ok()?;
    let (table, origin) = parts.angles.as_ref().ok()?;
    let recorded = of_each_view(&in_radians(table, None).ok()?, parts, options)?;
    // Another first angle only turns the volume.
    let departures = planned
        .iter()
        .zip(&recorded)
        .map(|(own, other)| ((own - planned[0]) - (other - recorded[0]) + PI).rem_euclid(TAU) - PI);
    let most = departures.map(f64::abs).fold(0.0, f64::max);
    (most > 0.5 * span_of(&planned) / planned.len() as f64).then(|| {
        format!("the angles that were recorded in {origin} are up to {:.2} degrees from the planned --angles, which were used. Reconstruct the scan again without --angles", most.to_degrees())
    })
}

/// Picks each view's value from a list, which may have one for each view, each frame or each file's number.
fn of_each_view(all: &[f64], parts: &Parts, options: &ScanOptions) -> Option<Vec<f64>> {
    // An aborted scan has the angles that were planned, and --views says that its views are the first.
    let counts_from_start =
        options.views.is_some_and(|(start, stop, _)| start >= 0 && stop.is_some_and(|stop| stop > 0));
    let is_aborted = all.len() > parts.views.shape()[0] && counts_from_start;
    let as_long = parts.numberings.iter().find(|numbering| numbering.count == all.len());
    let numbering = as_long
        .or(is_aborted.then(|| &parts.numberings[1]))
        .filter(|numbering| numbering.count <= all.len())?;
    Some(numbering.places.iter().map(|&place| all[place]).collect())
}

/// The views at a scan's end that go back to earlier angles, by the file's own angles. A list of the user's has none.
fn count_return_views(parts: &Parts, options: &ScanOptions) -> usize {
    let may_return =
        parts.may_return && !matches!(options.angles, Some(Angles::List(_) | Angles::Vectors(_)));
    let recorded = parts
        .angles
        .as_ref()
        .ok()
        .filter(|_| may_return)
        .and_then(|(stored, _)| of_each_view(&stored.values, parts, options));
    recorded.map_or(0, |angles| returning(&angles))
}

/// The error for angles from `origin` whose number does not suit the views.
fn wrong_count(all: &[f64], origin: &str, parts: &Parts) -> crate::Error {
    let views = parts.views.shape()[0];
    let count = all.len();
    let mut distinct = all.to_vec();
    distinct.dedup_by(|next, last| (*next - *last).abs() < 1e-5);
    let remedy = match distinct[..] {
        [first, .., last] if distinct.len() == views => {
            let [first, last] = [first, last].map(|angle| (angle.to_degrees() * 1e3).round() / 1e3);
            format!(
                "Without its repeats it has as many: if those are even, give --angles {first}:{last}:inclusive"
            )
        }
        _ if count > views => format!(
            "If the scan was aborted, take the first with --views 0:{views}. Else give the right ones with --angles"
        ),
        _ => "Give the right ones with --angles, and check whether --keys or --sinograms is needed".into(),
    };
    error!(Input, "{origin} has {count} angles, but {} has {views} views. {remedy}", parts.views.name())
}

/// How many views at the end of a scan in one direction go back to where it has been.
fn returning(angles: &[f64]) -> usize {
    const MOST: usize = 16;
    let half = angles[angles.len() / 2] - angles[0];
    let sign = half.signum();
    let slack = 1e-3 * half.abs();
    let forward = 1 + angles.windows(2).take_while(|pair| sign * (pair[1] - pair[0]) > -0.1 * slack).count();
    let first = sign * angles[0];
    let last = sign * angles[forward - 1];
    let tail = &angles[forward..];
    let is_return = tail.iter().all(|angle| (first - slack..last).contains(&(sign * angle)));
    if is_return && tail.len() <= MOST.min(forward / 4) { tail.len() } else { 0 }
}
