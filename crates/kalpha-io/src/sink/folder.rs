//! A folder with one TIFF file for each slice.
//!
//! The folder may be the user's own, so only files that are named like our slices are ever touched.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;

use super::partial::{self, PartialFile};
use super::{Contents, Encoder, tiff};
use crate::{Error, Result};

const PREFIX: &str = "slice_";
const EXTENSION: &str = ".tif";

pub(super) struct Folder {
    path: PathBuf,
    contents: Contents,
    written: usize,
    marker: Option<PartialFile>,
    is_new: bool,
}

pub(super) fn finished_slices(folder: &Path) -> io::Result<Vec<PathBuf>> {
    slices_ending(folder, EXTENSION)
}

fn partial_slices(folder: &Path) -> io::Result<Vec<PathBuf>> {
    slices_ending(folder, &format!("{EXTENSION}{}", partial::SUFFIX))
}

fn slices_ending(folder: &Path, ending: &str) -> io::Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let is_slice = |path: &PathBuf| {
        let number =
            path.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.strip_suffix(ending));
        number.is_some_and(|number| number.len() >= 5 && number.bytes().all(|digit| digit.is_ascii_digit()))
    };
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(is_slice).collect())
}

fn remove(files: io::Result<Vec<PathBuf>>) -> io::Result<()> {
    files?.par_iter().try_for_each(fs::remove_file)
}

impl Folder {
    pub fn create(path: &Path, contents: Contents) -> Result<Self> {
        let failed = |cause| Error::writing(path, &cause);
        let is_new = !path.exists();
        fs::create_dir_all(path).map_err(failed)?;
        let marker = Some(PartialFile::create(&path.join(partial::MARKER))?);
        remove(partial_slices(path)).map_err(failed)?;
        Ok(Self { path: path.to_owned(), contents, written: 0, marker, is_new })
    }

    fn slice_path(&self, slice: usize) -> PathBuf {
        self.path.join(format!("{PREFIX}{:05}{EXTENSION}", self.contents.first_index + slice))
    }
}

impl Encoder for Folder {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let image_bytes = tiff::image_bytes(&self.contents);
        bytes.par_chunks(image_bytes).enumerate().try_for_each(|(slice, image)| {
            tiff::write_single(
                &partial::name_for(&self.slice_path(self.written + slice)),
                &self.contents,
                image,
            )
        })?;
        self.written += bytes.len() / image_bytes;
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        // Older slices of other rows would make one volume with the new ones, from other settings.
        remove(finished_slices(&self.path))?;
        let mut paths = (0..self.written).map(|slice| self.slice_path(slice));
        paths.try_for_each(|path| fs::rename(partial::name_for(&path), path)).inspect_err(|_| {
            let _ = remove(finished_slices(&self.path));
        })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = remove(partial_slices(&self.path));
        self.marker = None;
        if self.is_new {
            // This fails, as it should, if there is anything in the folder.
            let _ = fs::remove_dir(&self.path);
        }
    }
}
