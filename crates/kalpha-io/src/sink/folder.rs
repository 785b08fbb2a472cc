//! A folder with one TIFF file for each slice.
//!
//! The folder may be the user's own, so only slices that kalpha wrote are ever removed or replaced.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;

use super::{Contents, Store, disk, tiff};
use crate::is_own_tiff;

const PREFIX: &str = "slice_";
const EXTENSION: &str = ".tif";

pub(super) struct Folder {
    /// Where the slices are until all are there. They have no extension, so no viewer takes them.
    work: PathBuf,
    header: Vec<u8>,
    image_bytes: u64,
    /// The number in each slice's name.
    pub numbers: Range<usize>,
}

/// Whether a file is named as the slices of a folder are.
pub(crate) fn is_slice_name(path: &Path) -> bool {
    let number =
        path.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.strip_suffix(EXTENSION));
    number.is_some_and(|number| number.len() >= 5 && number.bytes().all(|digit| digit.is_ascii_digit()))
}

fn slice_name(number: usize) -> String {
    format!("{PREFIX}{number:05}{EXTENSION}")
}

/// Whether kalpha wrote a slice. An empty file counts too: it is what a power cut leaves of a slice, and holds nothing
/// to lose.
fn is_own_slice(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() == 0) || is_own_tiff(path)
}

/// The files of a folder that are named as slices, whoever wrote them.
pub(super) fn slices_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| is_slice_name(path)).collect())
}

/// The name of a file in `folder` that has one of these `numbers`, and that kalpha did not write.
pub(super) fn foreign_slice(folder: &Path, numbers: Range<usize>) -> Option<PathBuf> {
    let is_foreign = |name: &String| folder.join(name).exists() && !is_own_slice(&folder.join(name));
    numbers.into_par_iter().map(slice_name).find_first(is_foreign).map(PathBuf::from)
}

impl Folder {
    pub fn new(work: &Path, contents: &Contents) -> io::Result<Self> {
        let image_bytes = contents.image_bytes() as u64;
        let first = contents.first_index;
        let numbers = first..first + (contents.bytes() / image_bytes) as usize;
        Ok(Self { work: work.to_owned(), header: tiff::header(contents, 1)?, image_bytes, numbers })
    }

    /// The unfinished slice that holds the byte `at` of the whole array.
    fn file_holding(&self, at: u64) -> PathBuf {
        self.work.join((at / self.image_bytes).to_string())
    }
}

impl Store for Folder {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let images = bytes.par_chunks(self.image_bytes as usize).enumerate();
        images.try_for_each(|(image, values)| {
            disk::write_at(
                &self.file_holding(at + image as u64 * self.image_bytes),
                0,
                &[&self.header, values],
            )
        })
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let path = self.file_holding(at);
        if path.metadata()?.len() != self.header.len() as u64 + self.image_bytes {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        disk::read_at(&path, self.header.len() as u64 + at % self.image_bytes, out)
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        let named = |number: usize| target.join(slice_name(number));
        let own: std::collections::HashSet<_> = self.numbers.clone().map(named).collect();
        // Older slices of other rows would make one volume with the new ones, from other settings.
        slices_in(target)?
            .par_iter()
            .filter(|&path| !own.contains(path) && is_own_slice(path))
            .try_for_each(|path| disk::remove(path))?;
        let mut numbers = self.numbers.clone().enumerate();
        numbers.try_for_each(|(image, number)| {
            disk::give_name(&self.work.join(image.to_string()), &named(number))
        })
    }
}
