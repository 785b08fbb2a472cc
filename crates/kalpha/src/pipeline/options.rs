//! What the caller can choose.

use std::ops::Range;
use std::path::PathBuf;

use crate::Algorithm;

/// How to reconstruct a scan. Only the centre must be set.
#[derive(Debug, Clone, Default)]
pub struct ReconOptions {
    pub(super) center: Option<f64>,
    pub(super) rows: Option<Range<usize>>,
    pub(super) size: Option<usize>,
    pub(super) algorithm: Algorithm,
    pub(super) memory: Option<u64>,
    pub(super) device_memory: Option<u64>,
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

    /// The most bytes of host memory to use. The default is most of what is free.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// The most bytes of the device's memory to use. The default is most of what is free.
    pub fn device_memory(self, bytes: u64) -> Self {
        Self { device_memory: Some(bytes), ..self }
    }
}

/// Where to write an array. The name decides the format, in any letter case:
///
/// | Name | Format |
/// |---|---|
/// | no extension, or ending in `/` | a folder of TIFF slices, `slice_00000.tif` and on, numbered by detector row |
/// | `.h5`, `.hdf5`, `.hdf`, `.nx`, `.nxs` | NeXus HDF5, at `/entry/data/data` |
/// | `.npy` | NumPy |
/// | `.tif`, `.tiff` | one TIFF stack |
#[derive(Debug, Clone)]
pub struct Output {
    pub(crate) path: PathBuf,
    pub(crate) replace: bool,
}

impl Output {
    /// An output that must not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), replace: false }
    }

    /// Whether a finished output of this name may be replaced. An input never is.
    pub fn force(self, replace: bool) -> Self {
        Self { replace, ..self }
    }
}
