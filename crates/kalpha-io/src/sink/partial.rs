//! A single file that is made in a workplace, and gets its name only once it is whole.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Workplace, disk, follow_links};
use crate::{Error, Result};

/// A file that is being written. It is removed when dropped, unless it has been published.
pub struct PartialFile {
    place: Workplace,
    /// Where the file is while it is written.
    path: PathBuf,
    target: PathBuf,
    /// Whether the target was there when this was begun. The caller has then allowed it to be replaced.
    replaces: bool,
}

impl PartialFile {
    /// Claims the workplace of `target`, taking it over from a process that died.
    pub fn create(target: &Path) -> Result<Self> {
        let target = follow_links(target)?;
        let place = Workplace::claim(&Workplace::beside(&target), &target, None)?;
        if place.holds_work()? {
            return Err(Error::output(
                place.path(),
                "holds the unfinished work of another command. Run that again, or remove this folder",
            ));
        }
        place.clear()?;
        Ok(Self { path: place.path().join("whole"), replaces: target.exists(), place, target })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Writes all of the file, and publishes it.
    pub fn publish_with(self, bytes: &[u8]) -> Result<()> {
        let write = |mut file: File| file.write_all(bytes).and_then(|()| disk::close(file));
        File::create(&self.path).and_then(write).map_err(|cause| self.place.failed(cause))?;
        self.publish()
    }

    pub(crate) fn publish(self) -> Result<()> {
        self.place.check_held()?;
        if self.target.exists() && !self.replaces {
            return Err(Error::output(
                &self.target,
                "has appeared during this run, and is not replaced. Choose another name",
            ));
        }
        disk::rename(&self.path, &self.target).map_err(|cause| self.place.failed(cause))?;
        self.place.end()
    }
}
