//! The flags that mend a scan's geometry. They must work in place of, or beside, the flags that the user has given.

use super::Change;
use crate::scan::Stated;

/// A span is taken to be one of these usual ones, in degrees, if it is within the second number of it. The ends of half a turn
/// fix its span less well than the many opposite rays of a full one.
const USUAL_SPANS: [[f64; 2]; 4] = [[180.0, 4.0], [360.0, 2.0], [720.0, 6.0], [1080.0, 9.0]];

/// What to call some even angles, and how to give them.
pub(super) struct AngleAdvice {
    pub turn: String,
    pub remedy: String,
    pub changes: Vec<Change>,
}

/// The advice for views that truly cover `span` radians from the first to the last. `angles` are their stated ones.
pub(super) fn other_angles(stated: &Stated, angles: &[f64], span: f64) -> AngleAdvice {
    // --angles describes all of the file's views, before --views, --skip-views and --reverse.
    let step = span.to_degrees() / stated.spanned_steps as f64;
    let whole = step * (stated.all_views as f64 - 0.5);
    let sense = super::verdict::sense_of(angles) * if stated.is_reversed { -1.0 } else { 1.0 };
    let rounded = |degrees: f64| (1e3 * degrees).round() / 1e3 + 0.0;
    let first = rounded(stated.first_angle.to_degrees());
    let unit = if stated.has_radians { ", and leave out --angle-unit" } else { "" };
    let changes_to =
        |angles: String| vec![Change::set("angles", angles), Change::Unset { key: "angle-unit" }];

    let usual = USUAL_SPANS.into_iter().find(|[usual, reach]| (whole - usual).abs() < reach + step / 2.0);
    // A span that only rounds to the stated one is another one.
    let stated_span = (angles[angles.len() - 1] - angles[0]).abs() / span * whole;
    match usual.filter(|[usual, _]| (stated_span - usual).abs() > step || (whole - usual).abs() < 2.0 * step) {
        Some([usual, _]) => {
            let last = rounded(first + sense * usual);
            let remedy = format!(
                "Give --angles {first}:{last}, or --angles {first}:{last}:inclusive if the last view is at {last}{unit}"
            );
            AngleAdvice { turn: format!("{usual} degrees"), remedy, changes: changes_to(format!("{first}:{last}")) }
        }
        None if span.to_degrees() < 175.0 => AngleAdvice {
            turn: "less than 180 degrees".into(),
            remedy: "The scan may have been stopped, or still be running, unless the sample changed greatly. Give its true --angles".into(),
            changes: Vec::new(),
        },
        None => {
            let degrees = whole - step / 2.0;
            let last = first + sense * degrees;
            let remedy = format!("Give the true angles, which are near --angles {first}:{last:.1}:inclusive{unit}");
            AngleAdvice { turn: format!("about {degrees:.0} degrees"), remedy, changes: changes_to(format!("{first}:{last:.1}:inclusive")) }
        }
    }
}

pub(super) fn other_sense(stated: &Stated) -> &'static str {
    if stated.is_reversed { "Leave out --reverse" } else { "Add --reverse" }
}

pub(super) fn change_of_sense(stated: &Stated) -> Change {
    if stated.is_reversed { Change::Unset { key: "reverse" } } else { Change::set("reverse", "") }
}

pub(super) fn other_direction(stated: &Stated) -> &'static str {
    if stated.is_transposed { "Leave transpose out of --orient" } else { "Add --orient transpose" }
}
