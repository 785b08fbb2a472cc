//! Quick checks of a scan's values, which are made when it is opened.

use kalpha_io::Frames;
use kalpha_io::scan::Reference;

use super::{Data, recorded};
use crate::error::{Result, error};

/// A warning if the views are too bright for what they are said to be, judged by the medians of a few rows.
pub(super) fn warning_about_level(
    views: &Frames,
    flats: &Option<Reference>,
    data: Data,
) -> Result<Option<String>> {
    let [count, rows, _] = views.shape();
    let median = |frames: &Frames, frame: usize, row: usize| {
        Result::Ok(crate::rank::median(&mut frames.floats(frame, row..row + 1)?))
    };
    let level = |row: usize| median(views, count / 2, row);
    Ok(match (data, recorded(flats)) {
        (Data::Transmission, _) => Some(level(rows / 2)?).filter(|&level| level > 2.0).map(|level| {
            format!(
                "the transmission is about {level:.0}, and not up to 1. If these are counts, leave out --data"
            )
        }),
        (Data::Attenuation, _) => is_like_an_image(&views.floats(count / 2, rows / 2..rows / 2 + 1)?).then(|| {
            "the views are taken as attenuation, but are bright at both ends. If they are not logged yet, say --data \
             transmission or --data counts"
                .into()
        }),
        (_, Some(flats)) => {
            // One row alone may be a gap between modules.
            for row in [rows / 2, rows / 4, 3 * rows / 4] {
                let flat = median(flats, 0, row)?.max(median(flats, flats.shape()[0] - 1, row)?);
                let is_brighter = flat > 0.0 && level(row)? > 1.1 * flat;
                if !is_brighter {
                    return Ok(None);
                }
            }
            Some("the views are brighter than the flats, so values will be negative. --air corrects another exposure".into())
        }
        _ => None,
    })
}

/// Whether a row is at the level of counts even at its ends, or is a shadow in a transmission of 1.
fn is_like_an_image(row: &[f32]) -> bool {
    let width = row.len().div_ceil(16);
    let parts: Vec<_> = row.chunks(width).map(|part| crate::rank::median(&mut part.to_vec())).collect();
    let ends = parts[0].min(parts[parts.len() - 1]);
    ends > 100.0
        || (0.9..1.1).contains(&ends)
            && parts.iter().all(|&part| (0.0..1.1 * ends).contains(&part))
            && parts.iter().any(|&part| part < 0.95 * ends)
}

/// Refuses an aborted scan, which has room for views that it never took. `numbers` are those of the views in their file.
pub(super) fn refuse_blank_end(views: &Frames, mut numbers: impl Iterator<Item = usize>) -> Result<()> {
    let [count, rows, _] = views.shape();
    let has_values = |view: usize, rows| {
        Result::Ok(views.floats(view, rows)?.iter().any(|&value| value != 0.0 && !value.is_nan()))
    };
    let is_written =
        |view| Result::Ok(has_values(view, rows / 2..rows / 2 + 1)? || has_values(view, 0..rows)?);
    if is_written(count - 1)? || !is_written(0)? {
        return Ok(());
    }
    let mut written = 0;
    let mut blank = count - 1;
    while blank - written > 1 {
        let middle = written.midpoint(blank);
        *(if is_written(middle)? { &mut written } else { &mut blank }) = middle;
    }
    let first = numbers.nth(blank).unwrap_or(blank);
    Err(error!(
        Input,
        "{}: the last {} view(s), from {first} on, are all zero or were never written. The scan may have been aborted. Copy \
         it again, or go on without them with --views 0:{first}",
        views.name(),
        count - blank
    ))
}

/// A warning if the last angles are 0, as those are that were never written.
pub(super) fn warning_about_zero_angles(angles: &[f64]) -> Option<String> {
    // If all angles are 0, none stands out as unwritten.
    let zeros = angles.iter().rev().take_while(|&&angle| angle == 0.0).count() % angles.len();
    (zeros >= 2).then(|| {
        format!("the last {zeros} angles are all 0, as if they were never written. If so, give --angles")
    })
}
