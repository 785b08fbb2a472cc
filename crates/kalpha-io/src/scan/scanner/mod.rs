//! The scans of laboratory scanners, whose files also state their geometry.
//!
//! Each vendor has a file here. `description` has what they share: finding the frames, and noting what was taken from where.
//! No vendor publishes its signs, so a [`Scanner`] lists what its file could mean, and the views decide later.

mod bruker;
mod description;
mod nikon;
mod tescan;
#[cfg(test)]
mod tests;
mod waygate;
mod zeiss;

use std::path::{Path, PathBuf};

use super::{Notes, Places};
use crate::paths::{entries, has_ending};
use crate::{Error, InputFile, Result};

/// What a scanner's file says of the geometry. Rows and columns are those of the frames as they are stored.
#[derive(Debug, Clone)]
pub struct Scanner {
    /// The file that describes the scan.
    pub file: InputFile,
    /// The lengths of the cone. Parallel beam has none.
    pub cone: Option<Cone>,
    /// The row of the central ray.
    pub center_row: Option<f64>,
    /// Where the axis may be, if the stage was moved sideways. The usual reading of the file's signs is the first.
    pub axis_places: Vec<AxisPlace>,
    /// The tilt of the axis in radians, with the usual reading of its sign.
    pub tilt: f64,
    /// Why the scan needs an angle of laminography from the user, if it does.
    pub need_of_lamino: Option<Error>,
    /// How far the image of each view lies from where it should, in rows and columns. It is empty if the file has no shifts.
    pub shifts: Vec<[f64; 2]>,
}

/// The lengths of a cone, in metres. One that the file lacks is an error only if the user does not give it.
#[derive(Debug, Clone)]
pub struct Cone {
    /// The distance from the source to the rotation axis.
    pub source_axis: Result<f64>,
    /// The distance from the source to the detector.
    pub source_detector: Result<f64>,
    /// The width of a pixel on the detector.
    pub pixel_size: Result<f64>,
}

/// One place of the rotation axis.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AxisPlace {
    /// The column in which the axis would be seen.
    pub column: f64,
    /// The metres from the central ray to the axis, towards later columns.
    pub offset: f64,
}

impl Scanner {
    fn new(file: &InputFile) -> Self {
        Self {
            file: file.clone(),
            cone: None,
            center_row: None,
            axis_places: Vec::new(),
            tilt: 0.0,
            need_of_lamino: None,
            shifts: Vec::new(),
        }
    }
}

type ReadScan = fn(&Path, &mut Notes) -> Result<Places>;

/// The function that reads a scanner's file, if the file is one.
fn reader_of(file: &Path) -> Option<ReadScan> {
    match () {
        () if has_ending(file, &["xtekct", "xtekhelixct"]) => Some(nikon::places),
        () if has_ending(file, &["pca"]) => Some(waygate::places),
        () if has_ending(file, &["txrm"]) => Some(zeiss::places),
        () if has_ending(file, &["log"]) && bruker::is_log(file) => Some(bruker::places),
        () if tescan::rank_of(file).is_some() => Some(tescan::places),
        () => None,
    }
}

/// Whether a file describes a scan whose frames are in the files beside it.
pub(super) fn is_description(file: &Path) -> bool {
    reader_of(file).is_some() && !has_ending(file, &["txrm"])
}

/// The files of the parts of a stacked scan in their order, if a scanner has left those in this folder or in the folders
/// directly within it. Otherwise there are none.
pub fn parts_of_stack(folder: &Path) -> Vec<PathBuf> {
    let mut files = files_in(folder).unwrap_or_default();
    if files.is_empty() {
        let inner = entries(folder).unwrap_or_default().into_iter().filter(|inner| inner.is_dir());
        files.extend(inner.flat_map(|inner| files_in(&inner).unwrap_or_default()));
    }
    let is_part = |file: &PathBuf| bruker::is_part_of_stack(file) || waygate::is_part_of_stack(file);
    let order = (files.len() > 1 && files.iter().all(is_part)).then(|| {
        files.sort_by_cached_key(|file| {
            let numbers = file.iter().flat_map(|part| crate::source::names::pattern(part.as_ref()).1);
            numbers.map(|field| field.value).collect::<Vec<_>>()
        });
        files
    });
    order.unwrap_or_default()
}

/// The places of the scan that a scanner's `file` describes. Any other file gives `None`.
pub(super) fn of_file(file: &Path, notes: &mut Notes) -> Result<Option<Places>> {
    if has_ending(file, &["txm"]) {
        notes.found.push(("layout", "an array".into()));
        return Err(Error::input(
            file,
            "is a volume that has been reconstructed already. Give the scan's .txrm file",
        ));
    }
    reader_of(file).map(|read| read(file, notes)).transpose()
}

/// The files in a folder that each describe a scan.
pub(super) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = entries(folder)?;
    let stem = |file: &Path| file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    files.retain(|file| !stem(file).starts_with('.') && file.is_file() && reader_of(file).is_some());
    // A scanner also leaves the files of its own reconstructions and of its measurements of drift.
    let is_by_product =
        |file: &PathBuf| ["_rec", "_recon", "_drift"].iter().any(|end| stem(file).ends_with(end));
    if !files.iter().all(is_by_product) {
        files.retain(|file| !is_by_product(file));
    }
    let best_rank = files.iter().filter_map(|file| tescan::rank_of(file)).min();
    files.retain(|file| tescan::rank_of(file).is_none_or(|rank| Some(rank) == best_rank));
    Ok(bruker::without_logs_of_wholes(files))
}
