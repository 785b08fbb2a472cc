//! A file for what does not fit in memory. It has no name, so it never stays behind.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, error};

pub(in crate::recon) struct Scratch {
    file: File,
    folder: PathBuf,
    /// Why the file is needed, for errors.
    reason: &'static str,
}

fn unusable(reason: &str, folder: &Path, cause: impl std::fmt::Display) -> Error {
    error!(
        Output,
        "{reason}, but no copy can be kept in {}: {cause}. Give --scratch, or more --memory",
        folder.display()
    )
}

impl Scratch {
    /// Makes a file with room for `bytes` in `folder`, or else in the system's temporary folder.
    pub fn new(folder: Option<&Path>, bytes: u64, reason: &'static str) -> Result<Self> {
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_owned);
        kalpha_io::check_space(&folder, bytes).map_err(|cause| unusable(reason, &folder, cause))?;
        Ok(Self {
            file: tempfile::tempfile_in(&folder).map_err(|cause| unusable(reason, &folder, cause))?,
            folder,
            reason,
        })
    }

    pub fn read(&self, at: usize, out: &mut [u8]) -> Result<()> {
        read_at(&self.file, out, at as u64).map_err(|cause| unusable(self.reason, &self.folder, cause))
    }

    pub fn write(&self, at: usize, bytes: &[u8]) -> Result<()> {
        write_at(&self.file, bytes, at as u64).map_err(|cause| unusable(self.reason, &self.folder, cause))
    }
}

#[cfg(unix)]
fn read_at(file: &File, out: &mut [u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, at)
}

#[cfg(unix)]
fn write_at(file: &File, bytes: &[u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, at)
}

#[cfg(windows)]
fn read_at(file: &File, out: &mut [u8], at: u64) -> io::Result<()> {
    (std::os::windows::fs::FileExt::seek_read(file, out, at)? == out.len())
        .then_some(())
        .ok_or(io::ErrorKind::UnexpectedEof.into())
}

#[cfg(windows)]
fn write_at(file: &File, bytes: &[u8], at: u64) -> io::Result<()> {
    (std::os::windows::fs::FileExt::seek_write(file, bytes, at)? == bytes.len())
        .then_some(())
        .ok_or(io::ErrorKind::WriteZero.into())
}
