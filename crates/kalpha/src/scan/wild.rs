//! Values in attenuation that cannot have been measured.
//!
//! Transforms take two slices at once, as the parts of one complex slice, so the rounding error of a huge value in one row
//! would swamp the slice beside it. Counts need no such check, since the logarithm bounds them.

use kalpha_io::{Frames, with_dtype};

use super::{Data, Scan};
use crate::error::{Result, error};
use crate::rank::quantile;
use crate::stream::count;

/// A value is wild if it is this many times the usual peak of a row. A whole column of values just below that changes the next
/// slice by about 2e-3.
const WILD_FACTOR: f32 = 1e4;
/// The usual peak counts as at least this, so that a view which is nearly empty makes no real value wild.
const LEAST_PEAK: f32 = 1e-2;
/// Where rows are read one by one, this many are sampled.
const SAMPLED_ROWS: usize = 16;

/// The greatest magnitude that is not wild, judged by the middle view.
pub(super) fn limit(views: &Frames, data: Data) -> Result<f32> {
    let [count, rows, columns] = views.shape();
    if !can_be_wild(views, data) {
        return Ok(f32::MAX);
    }
    let values = if views.block()[1] == rows {
        views.floats(count / 2, 0..rows)?
    } else {
        let sampled = (0..rows).step_by(rows.div_ceil(SAMPLED_ROWS));
        sampled
            .map(|row| views.floats(count / 2, row..row + 1))
            .collect::<kalpha_io::Result<Vec<_>>>()?
            .concat()
    };
    // Neither a few marked columns nor a few marked rows count towards the peak.
    let peak = |line: &[f32]| {
        let mut sizes: Vec<_> =
            line.iter().map(|value| value.abs()).filter(|size| size.is_normal()).collect();
        (!sizes.is_empty()).then(|| quantile(&mut sizes, 0.95))
    };
    let mut peaks: Vec<_> = values.chunks(columns).filter_map(peak).collect();
    let usual_peak = if peaks.is_empty() { 1.0 } else { quantile(&mut peaks, 0.7) };
    Ok((WILD_FACTOR * usual_peak.max(LEAST_PEAK)).min(f32::MAX))
}

fn can_be_wild(views: &Frames, data: Data) -> bool {
    data == Data::Attenuation && views.dtype().size() == 4
}

impl Scan {
    /// Refuses attenuation that is wild or not finite. `read` is `[view, row, column]`, with these `rows`.
    #[allow(clippy::unnecessary_cast)]
    pub(crate) fn check_values(&self, read: &[u8], rows: &std::ops::Range<usize>) -> Result<()> {
        if !can_be_wild(&self.views, self.data) {
            return Ok(());
        }
        let limit = self.wild_limit;
        let first_wild = with_dtype!(self.views.dtype(), T => {
            let values = bytemuck::cast_slice::<u8, T>(read);
            let is_wild = |value: T| !(-limit..=limit).contains(&(value as f32));
            let first = || values.iter().position(|&value| is_wild(value)).map(|at| (at, values[at] as f32));
            (count(values, is_wild) > 0).then(first).flatten()
        });
        let Some((at, value)) = first_wild else { return Ok(()) };
        let columns = self.shape()[2];
        let line = at / columns;
        let place = format!(
            "view {}, row {}, column {}",
            line / rows.len(),
            rows.start + line % rows.len(),
            at % columns
        );
        let (verdict, sound) = match value.is_finite() {
            true => (
                format!("{value:e}, over ten thousand times the rest, so it is no measurement"),
                format!("fabs(v) < {limit:.0e}f"),
            ),
            false => (value.to_string(), "isfinite(v)".into()),
        };
        Err(error!(
            Input,
            "{}: the attenuation in {place} is {verdict}. Replace such values, as with kalpha calc '{sound} ? v : 0', or give \
             the transmission, which is repaired",
            self.path.display()
        ))
    }
}
