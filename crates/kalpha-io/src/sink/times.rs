//! A time series whose volumes each have a store of their own.

use std::io;
use std::path::{Path, PathBuf};

use super::{Draft, Store};
use crate::Error;

/// The stores of all volumes, in the order of time.
pub(super) struct EachTime<T> {
    pub volumes: Vec<T>,
    pub volume_bytes: u64,
}

impl<T> EachTime<T> {
    /// The volume that holds a byte of the whole series, and where in that volume it is.
    pub fn holding(&self, at: u64) -> (&T, u64) {
        (&self.volumes[(at / self.volume_bytes) as usize], at % self.volume_bytes)
    }
}

/// Each volume becomes an output of its own. Until then it has a folder in the workplace of the series.
impl Store for EachTime<(Draft, PathBuf)> {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let ((draft, folder), within) = self.holding(at);
        std::fs::create_dir_all(folder)?;
        draft.store.write(within, bytes)
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let ((draft, _), within) = self.holding(at);
        draft.store.read(within, out)
    }

    fn complete(&self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        self.volumes.iter().try_for_each(|(draft, _)| draft.store.complete(goes_on))
    }

    fn publish(&self, _: &Path) -> io::Result<()> {
        self.volumes.iter().try_for_each(|(draft, _)| {
            std::fs::create_dir_all(draft.destination.folder())?;
            draft.move_out(|cause| Error::writing(draft.destination.path(), &cause)).map_err(io::Error::other)
        })
    }
}
