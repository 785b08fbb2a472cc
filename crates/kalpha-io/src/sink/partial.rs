//! A file under a temporary name, held by one process.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

pub(super) const SUFFIX: &str = ".partial";

/// With that suffix, this is the workplace within a folder of slices, and marks it as not finished.
pub(super) const MARKER: &str = "UNFINISHED";

pub(super) fn name_for(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(SUFFIX);
    name.into()
}

/// Removed when dropped, unless it has been published.
pub struct PartialFile {
    path: PathBuf,
    target: PathBuf,
    published: bool,
    _lock: File,
}

impl PartialFile {
    /// Claims the temporary name of `target`, taking it over from a process that died.
    pub fn create(target: &Path) -> Result<Self> {
        let path = name_for(target);
        let failed = |cause| Error::writing(target, &cause);
        fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).map_err(failed)?;
        if path.is_dir() {
            drop(super::Workplace::claim(&path, target, None)?);
        }
        if path.is_dir() {
            return Err(Error::output(
                &path,
                "holds the unfinished work of another command. Run that again, or remove this folder",
            ));
        }
        let lock = File::options().create(true).truncate(false).write(true).open(&path).map_err(failed)?;
        // Other failures mean a file system without locks, which must still be usable.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::output(
                &path,
                "is being written by another process. Wait for it, or choose another name",
            ));
        }
        Ok(Self { path, target: target.to_owned(), published: false, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Writes all of the file, and publishes it.
    pub fn publish_with(self, bytes: &[u8]) -> Result<()> {
        let write = |mut file: File| file.write_all(bytes).and_then(|()| super::disk::close(file));
        File::create(&self.path).and_then(write).map_err(|cause| Error::writing(&self.target, &cause))?;
        self.publish()
    }

    pub(crate) fn publish(mut self) -> Result<()> {
        fs::rename(&self.path, &self.target).map_err(|cause| Error::writing(&self.target, &cause))?;
        self.published = true;
        Ok(())
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        if !self.published {
            let _ = fs::remove_file(&self.path);
        }
    }
}
