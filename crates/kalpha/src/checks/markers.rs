//! Finding the pixels that a detector marks as gaps or as dead, by giving them the greatest value of their integer type.
//!
//! Saturated pixels have that value too. But they border on pixels that are nearly as bright, and a marked one does not.

use kalpha_io::{Dtype, Frames};

use super::excerpt::sample_of;
use crate::rank::finite_quantile;

/// A pixel must be marked in each of this many views.
const VIEWS: usize = 3;
/// Beside marked pixels, the usual value is below this share of the mark.
const BRIGHTEST_BESIDE: f32 = 0.85;
/// No detector marks more than this share of its pixels.
const MOST_MARKED: f64 = 0.3;

/// Whether each pixel of a frame is marked, unless none is. `flats` are the scan's recorded flats.
pub(crate) fn marked_pixels(views: &Frames, flats: Option<&Frames>) -> Option<Vec<bool>> {
    // Some detectors keep the greatest value for gaps, and the one below it for dead pixels.
    let mark = match views.stored_dtype() {
        Dtype::U8 => f32::from(u8::MAX),
        Dtype::U16 => f32::from(u16::MAX - 1),
        Dtype::I16 => f32::from(i16::MAX),
        Dtype::I32 => i32::MAX as f32,
        _ => return None,
    };
    let [count, height, width] = views.shape();
    let mut is_marked = vec![true; height * width];
    let mut last_view = Vec::new();
    for view in sample_of(count, VIEWS) {
        last_view = views.floats(view, 0..height).ok()?;
        is_marked.iter_mut().zip(&last_view).for_each(|(is_marked, &value)| *is_marked &= value >= mark);
        if !is_marked.contains(&true) {
            return None;
        }
    }
    let touches_mark = |at: &usize| {
        let beside = [at.wrapping_sub(1), at + 1, at.wrapping_sub(width), at + width];
        !is_marked[*at] && beside.into_iter().any(|other| is_marked.get(other) == Some(&true))
    };
    let border: Vec<_> = (0..is_marked.len()).filter(touches_mark).collect();
    let is_apart = |frame: &[f32]| {
        finite_quantile(&border.iter().map(|&at| frame[at]).collect::<Vec<_>>(), 0.5)
            < BRIGHTEST_BESIDE * mark
    };
    let flat = flats.map(|flats| flats.floats(flats.shape()[0] / 2, 0..height)).transpose().ok()?;
    let marked = is_marked.iter().filter(|&&is_marked| is_marked).count();
    let are_markers = marked as f64 <= MOST_MARKED * is_marked.len() as f64
        && is_apart(&last_view)
        && flat.is_none_or(|flat| is_apart(&flat));
    are_markers.then_some(is_marked)
}
