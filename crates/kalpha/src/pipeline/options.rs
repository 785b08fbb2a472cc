//! What the caller can choose.

use std::ops::Range;
use std::path::PathBuf;

use crate::calc::LineOptions;
use crate::{Algorithm, BeamOptions};

/// How to reconstruct a scan.
#[derive(Debug, Clone, Default)]
pub struct ReconOptions {
    pub(super) center: Option<f64>,
    pub(super) rows: Option<Range<usize>>,
    pub(super) size: Option<usize>,
    pub(super) beam: BeamOptions,
    pub(super) algorithm: Algorithm,
    pub(super) pre: Option<String>,
    pub(super) post: Option<String>,
    pub(super) line_options: LineOptions,
    pub(super) scratch: Option<PathBuf>,
}

impl ReconOptions {
    /// The detector column of the rotation axis. The middle of a detector W wide is (W - 1) / 2. Unasked, it is
    /// found as by [`find_center`](crate::find_center).
    pub fn center(self, center: f64) -> Self {
        Self { center: Some(center), ..self }
    }

    /// The detector rows to reconstruct. The default is all.
    pub fn rows(self, rows: Range<usize>) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// The side of a slice, which crops or widens the field. The default covers the detector.
    pub fn size(self, size: usize) -> Self {
        Self { size: Some(size), ..self }
    }

    /// The shape of the beam, and the sizes of pixels and voxels.
    pub fn beam(self, beam: BeamOptions) -> Self {
        Self { beam, ..self }
    }

    /// The method and its options.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// A [one-liner](crate::calc) to run on the transmission, before its logarithm and the repair of what cannot be
    /// logged. `frame` is the view, and `y` the detector row. It may read up to 8 rows from its own.
    pub fn pre(self, line: impl Into<String>) -> Self {
        Self { pre: Some(line.into()), ..self }
    }

    /// A one-liner to run on each slice. `frame` is the slice's detector row.
    pub fn post(self, line: impl Into<String>) -> Self {
        Self { post: Some(line.into()), ..self }
    }

    /// The folder for a copy of frames that are compressed whole, if they do not fit in memory. The default is that of
    /// the output, or else the temporary one.
    pub fn scratch(self, folder: impl Into<PathBuf>) -> Self {
        Self { scratch: Some(folder.into()), ..self }
    }

    /// The defines and the border of those two lines.
    pub fn line_options(self, line_options: LineOptions) -> Self {
        Self { line_options, ..self }
    }
}
