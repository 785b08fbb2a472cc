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

/// Those of the views that [`of_views`] has given these `places`, if there are vectors.
pub(super) fn vectors_at(places: &[f64], options: &ScanOptions) -> Vec<[f64; 12]> {
    let Some(Angles::Vectors(all)) = &options.angles else { return Vec::new() };
    places.iter().map(|place| all[(place / PI * all.len() as f64).round() as usize]).collect()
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
    let span = values.clone().fold(f64::MIN, f64::max) - values.clone().fold(f64::MAX, f64::min);
    let choose = "Say which with --angle-unit deg or --angle-unit rad";
    // Two turns in radians are less than any useful scan in degrees.
    let fits_radians = span > 0.0 && span <= 2.0 * TAU + 0.1;
    let unit = match (chosen, table.unit.as_ref().map(|unit| unit.to_lowercase()).as_deref()) {
        (Some(chosen), _) => chosen,
        (None, None | Some("deg" | "degree" | "degrees" | "°")) if fits_radians => {
            return Err(format!(
                "its angles span only {span:.2}, so they may be radians rather than degrees. {choose}"
            ));
        }
        (None, None | Some("deg" | "degree" | "degrees" | "°")) => AngleUnit::Degrees,
        (None, Some("rad" | "radian" | "radians")) if (90.0..730.0).contains(&span) => {
            return Err(format!(
                "its angles span {span:.1}, so they may be degrees though they are called radians. {choose}"
            ));
        }
        (None, Some("rad" | "radian" | "radians")) => AngleUnit::Radians,
        (None, Some(other)) => {
            let size = OTHER_UNITS.iter().find(|(known, _)| *known == other).map(|&(_, size)| size);
            let size = size
                .ok_or_else(|| format!("its angles are in `{other}`, not in degrees or radians. {choose}"))?;
            return Ok(values.map(|value| value * size).collect());
        }
    };
    Ok(if unit == AngleUnit::Degrees { values.map(f64::to_radians).collect() } else { values.collect() })
}

/// Each view's angle in radians, and where they come from.
pub(super) fn of_views(parts: &Parts, options: &ScanOptions, notes: &mut Notes) -> Result<Vec<f64>> {
    let (views, evenly) = (parts.views.shape()[0], &parts.numberings[0]);
    let of_each_view = |all: &[f64]| {
        // An aborted scan has the angles that were planned, and --views says that its views are the first.
        let is_cut = all.len() > views
            && options.views.is_some_and(|(start, stop, _)| start >= 0 && stop.is_some_and(|stop| stop > 0));
        let numbering = parts
            .numberings
            .iter()
            .find(|numbering| numbering.count == all.len())
            .or(is_cut.then(|| &parts.numberings[1]));
        let places = numbering.filter(|numbering| numbering.count <= all.len())?.places.iter();
        Some(places.map(|&place| all[place]).collect::<Vec<_>>())
    };
    let recorded = parts
        .angles
        .as_ref()
        .ok()
        .and_then(|(stored, _)| of_each_view(&stored.values))
        .filter(|_| parts.may_return);
    let returning = recorded
        .filter(|_| !matches!(options.angles, Some(Angles::List(_) | Angles::Vectors(_))))
        .map_or(0, |angles| returning(&angles));
    notes.warnings.extend((returning > 0).then(|| {
        format!("the last {returning} view(s) run backwards, so they are taken as return views, and left out")
    }));
    let (all, origin) = match (&options.angles, options.angle_unit) {
        (Some(_), Some(_)) => {
            return Err(error!(
                Argument,
                "an angle unit is for the file's angles, which others replace. Give only one"
            ));
        }
        (&Some(Angles::Range { start, stop, inclusive }), None) => {
            let steps = (evenly.count - returning - usize::from(inclusive)).max(1) as f64;
            return Ok(evenly.places[..views - returning]
                .iter()
                .map(|&place| start + (stop - start) * place as f64 / steps)
                .collect());
        }
        (Some(Angles::List(angles)), None) => (angles.clone(), "--angles"),
        (Some(Angles::Vectors(vectors)), None) => {
            let places: Vec<_> =
                (0..vectors.len()).map(|place| PI * place as f64 / vectors.len() as f64).collect();
            return of_each_view(&places).ok_or_else(|| {
                error!(
                    Input,
                    "--vectors has {} views, but {} has {views}. Give one line for each",
                    vectors.len(),
                    parts.views.name()
                )
            });
        }
        (None, unit) => {
            let (stored, origin) = parts.angles.as_ref().map_err(|cause| error!(Input, "{cause}"))?;
            let radians = in_radians(stored, unit).map_err(|problem| error!(Input, "{origin}: {problem}"))?;
            notes.assumed.extend(
                (unit.is_none() && stored.unit.is_none())
                    .then(|| format!("{origin} is in degrees, by its span")),
            );
            notes.warn_once(stored.warnings.clone());
            notes.found.push(("angles from", origin.clone()));
            (radians, origin.as_str())
        }
    };
    if let Some(angles) = of_each_view(&all) {
        return Ok(angles[..views - returning].to_vec());
    }
    let (mut distinct, count, name) = (all.clone(), all.len(), parts.views.name());
    distinct.dedup_by(|next, last| (*next - *last).abs() < 1e-5);
    let remedy = match distinct[..] {
        [first, .., last] if distinct.len() == views => {
            format!(
                "Without its repeats it has as many: if those are even, give --angles {}:{}:inclusive",
                (first.to_degrees() * 1e3).round() / 1e3,
                (last.to_degrees() * 1e3).round() / 1e3
            )
        }
        _ if count > views => format!(
            "If the scan was aborted, take the first with --views 0:{views}. Else give the right ones with --angles"
        ),
        _ => "Give the right ones with --angles, and check whether --keys or --sinograms is needed".into(),
    };
    Err(error!(Input, "{origin} has {count} angles, but {name} has {views} views. {remedy}"))
}

/// How many views at the end of a scan in one direction go back to where it has been.
fn returning(angles: &[f64]) -> usize {
    const MOST: usize = 16;
    let half = angles[angles.len() / 2] - angles[0];
    let (sign, slack) = (half.signum(), 1e-3 * half.abs());
    let forward = 1 + angles.windows(2).take_while(|pair| sign * (pair[1] - pair[0]) > -0.1 * slack).count();
    let (first, last, tail) = (sign * angles[0], sign * angles[forward - 1], &angles[forward..]);
    let is_return = tail.iter().all(|angle| (first - slack..last).contains(&(sign * angle)));
    if is_return && tail.len() <= MOST.min(forward / 4) { tail.len() } else { 0 }
}
