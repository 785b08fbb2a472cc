//! How far a sample reaches across the detector, which decides how wide its slices must be.

use super::excerpt::spread;
use super::outline::Outline;
use super::sinograms::Sinograms;
use crate::Scan;

/// The sample is looked for in up to this many rows of the overview.
const ROWS_OF_OVERVIEW: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The first and the last raw column in which the sample is seen.
    pub columns: [f64; 2],
    /// Whether it reaches neither edge.
    pub is_whole: bool,
}

impl Extent {
    /// It is nothing if the views do not show the sample. Many rows of a few views are looked at, and a few rows of many views.
    pub(super) fn read(scan: &Scan) -> Option<Self> {
        let overview = scan.overview().ok()?;
        let pixels = &overview.excerpt.pixels;
        let rows = spread(&overview.rows_with_sample, ROWS_OF_OVERVIEW);
        let of_rows = Sinograms::of_rows(&overview.excerpt.views, &overview.images, pixels.shape[1], &rows)
            .and_then(|sinograms| Self::of(&sinograms, pixels.bin[1]));
        let of_views = Sinograms::sampled(scan).and_then(|sinograms| Self::of(&sinograms, 1));
        of_rows.into_iter().chain(of_views).reduce(|one, other| Self {
            columns: [one.columns[0].min(other.columns[0]), one.columns[1].max(other.columns[1])],
            is_whole: one.is_whole && other.is_whole,
        })
    }

    /// `bin` is the number of raw columns in one of the sinograms'.
    fn of(sinograms: &Sinograms, bin: usize) -> Option<Self> {
        let outline = Outline::new(sinograms);
        let raw = |column: f64| (sinograms.columns.start as f64 + column) * bin as f64 - 0.5;
        Some(Self { columns: outline.extent?.map(raw), is_whole: outline.shadow.is_cut == [false; 2] })
    }
}
