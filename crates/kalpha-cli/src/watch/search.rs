//! Finding the scans of a folder.

use std::path::{Path, PathBuf};

use kalpha::internal::{expand_glob, has_ending, is_frame_name, is_glob, is_named_as_part, parts_of_stack};

/// The endings of the files that may hold a whole scan.
pub const SCAN_ENDINGS: [&str; 14] =
    ["h5", "hdf5", "hdf", "nx", "nxs", "npy", "npz", "mrc", "st", "txrm", "xtekct", "pca", "tif", "tiff"];
/// The endings of the folders in which kalpha works, or keeps what belongs to an output.
const OWN_FOLDERS: [&str; 5] = ["partial", "parts", "stack", "files", super::EARLIER];
/// A folder with at least this many files of frames is one scan.
const FEWEST_FRAMES: usize = 8;
/// The levels of folders that are searched within the watched one.
const DEPTH: usize = 3;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_hidden =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(move |path| !is_hidden(path))
}

pub fn holds_frames(folder: &Path) -> bool {
    entries(folder).filter(|path| is_frame_name(path)).nth(FEWEST_FRAMES - 1).is_some()
}

fn is_scan(path: &Path) -> bool {
    if !path.is_dir() {
        return has_ending(path, &SCAN_ENDINGS);
    }
    let has_part = || entries(path).any(|inner| is_named_as_part(&inner) && holds_frames(&inner));
    has_ending(path, &["zarr"]) || holds_frames(path) || has_part() || !parts_of_stack(path).is_empty()
}

/// Whether a folder is named as those in which BLISS keeps the frames of the scans beside it, such as `scan0002`.
fn has_frames_of_bliss(folder: &Path) -> bool {
    let number = folder.file_name().and_then(|name| name.to_str()?.strip_prefix("scan"));
    number.is_some_and(|number| number.len() == 4 && number.parse::<u32>().is_ok())
}

/// A search for all that may be scans.
pub struct Search<'a> {
    /// Whether a file or folder was found by an earlier search, so that it needs no second look.
    pub is_known: &'a dyn Fn(&Path) -> bool,
    /// The folder of the outputs, without links. It is not searched.
    pub outputs: Option<PathBuf>,
}

impl Search<'_> {
    /// The scans in a folder, or among the files and folders of a glob.
    pub fn scans_of(&self, place: &Path) -> Vec<PathBuf> {
        let paths =
            if is_glob(place) { expand_glob(place).unwrap_or_default() } else { entries(place).collect() };
        self.among(paths, DEPTH)
    }

    fn among(&self, paths: Vec<PathBuf>, depth: usize) -> Vec<PathBuf> {
        let is_own = |path: &Path| {
            has_ending(path, &OWN_FOLDERS)
                || self.outputs.is_some() && path.canonicalize().ok() == self.outputs
        };
        let (mut scans, others): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| (self.is_known)(path) || !is_own(path) && is_scan(path));
        if depth > 0 {
            // A link may lead back to a folder that is being searched.
            let is_searched = |path: &&PathBuf| {
                path.is_dir()
                    && !path.is_symlink()
                    && !is_own(path)
                    && (scans.is_empty() || !has_frames_of_bliss(path))
            };
            let folders: Vec<_> = others.iter().filter(is_searched).collect();
            scans.extend(
                folders.into_iter().flat_map(|folder| self.among(entries(folder).collect(), depth - 1)),
            );
        }
        scans
    }
}
