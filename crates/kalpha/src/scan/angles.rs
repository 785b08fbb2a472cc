//! The angles of a scan, and their unit.

use std::f64::consts::TAU;
use std::path::Path;

use kalpha_io::StoredAngles;

use crate::error::{Result, error};

/// The unit of the angles in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AngleUnit {
    /// 180 to a half turn.
    Degrees,
    /// π to a half turn.
    Radians,
}

/// Reads angles, and gives them in radians. The file is text with one row or column of numbers, or any that
/// [`ArrayFile`](crate::ArrayFile) opens.
///
/// Without a `unit` they are in degrees, unless the file says radians. If they look mislabelled, that is an error.
pub fn read_angles(path: impl AsRef<Path>, unit: Option<AngleUnit>) -> Result<Vec<f64>> {
    let path = path.as_ref();
    in_radians(StoredAngles::read(path)?, unit)
        .map_err(|problem| error!(Input, "{}: {problem}", path.display()))
}

pub(super) fn in_radians(
    StoredAngles { values, unit }: StoredAngles,
    chosen: Option<AngleUnit>,
) -> std::result::Result<Vec<f64>, String> {
    let (least, most) =
        values.iter().fold((f64::MAX, f64::MIN), |(least, most), &v| (least.min(v), most.max(v)));
    let (span, choose) = (most - least, "Say which with --angle-unit deg or --angle-unit rad");
    // Two turns in radians are less than any useful scan in degrees.
    let fits_radians = span > 0.0 && span <= 2.0 * TAU + 0.1;
    let unit = match (chosen, unit.map(|unit| unit.to_lowercase()).as_deref()) {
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
            return Err(format!("its angles are in `{other}`, not in degrees or radians. {choose}"));
        }
    };
    Ok(if unit == AngleUnit::Degrees { values.into_iter().map(f64::to_radians).collect() } else { values })
}
