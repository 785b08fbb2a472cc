//! What the caller can choose.

use std::ops::Range;

use crate::Algorithm;

/// How to reconstruct a scan. Only the centre must be set.
#[derive(Debug, Clone, Default)]
pub struct ReconOptions {
    pub(super) center: Option<f64>,
    pub(super) rows: Option<Range<usize>>,
    pub(super) size: Option<usize>,
    pub(super) algorithm: Algorithm,
}

impl ReconOptions {
    /// The detector column of the rotation axis. The middle of a detector W wide is (W - 1) / 2.
    pub fn center(self, center: f64) -> Self {
        Self { center: Some(center), ..self }
    }

    /// The detector rows to reconstruct. The default is all.
    pub fn rows(self, rows: Range<usize>) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// The side of a slice, which crops or widens the field. The default is the detector's width.
    pub fn size(self, size: usize) -> Self {
        Self { size: Some(size), ..self }
    }

    /// The method, filter and padding.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }
}
