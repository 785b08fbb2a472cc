//! Recognising views and angles that were never written.

use kalpha_io::Frames;

use crate::error::{Result, error};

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
