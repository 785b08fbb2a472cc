//! The folder that holds all of an output until it is finished, with what is needed to go on after a stop.
//!
//! | Name | Contents |
//! |---|---|
//! | `lock` | Held alone by a whole run, and together by shards |
//! | `record.json` | What is being made. The first to write it wins, and it never changes |
//! | `journal-WHO` | A line for each piece that its one writer has stored |
//! | `publishing` | There once all is stored, and the output is getting its name |

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::journal::{Entry, Journal};
use super::{disk, partial};
use crate::{Error, Result};

const RECORD: &str = "record.json";
const LOCK: &str = "lock";
const JOURNAL: &str = "journal-";
pub(super) const PUBLISHING: &str = "publishing";

/// When dropped it is removed, unless it holds work that can be gone on with, or others may be at work in it.
pub struct Workplace {
    path: PathBuf,
    /// What errors name.
    output: PathBuf,
    is_alone: bool,
    /// Whether the folder around it was made for it.
    owns_parent: bool,
    journal: Mutex<Journal>,
    _lock: File,
}

/// A file system without locks must still be usable.
fn is_held(attempt: std::result::Result<(), TryLockError>) -> bool {
    matches!(attempt, Err(TryLockError::WouldBlock))
}

impl Workplace {
    /// That of an output which is one file.
    pub fn beside(output: &Path) -> PathBuf {
        partial::name_for(output)
    }

    /// Takes the folder `path` for one shard, or else alone.
    pub fn claim(path: &Path, output: &Path, shard: Option<usize>) -> Result<Self> {
        let (failed, owns_parent) =
            (|cause| Error::writing(output, &cause), path.starts_with(output) && !output.exists());
        let busy = || {
            Error::output(output, "is being written by another process. Wait for it, or choose another name")
        };
        if path.is_file() {
            File::open(path).ok().filter(|file| !is_held(file.try_lock())).ok_or_else(busy)?;
            fs::remove_file(path).map_err(failed)?;
        }
        let (names, is_own) = (disk::names_in(path), |name: &String| {
            name == LOCK || name == RECORD || name.starts_with(JOURNAL)
        });
        // A shard that starts just now makes the lock before all else.
        if !names.is_empty() && !names.iter().any(is_own) && !path.join(LOCK).exists() {
            return Err(Error::output(
                path,
                "is where the output would be made, but holds files that kalpha did not write. Move it, or choose another name",
            ));
        }
        fs::create_dir_all(path).map_err(failed)?;
        let open = |name: &str| {
            File::options().create(true).read(true).append(true).open(path.join(name)).map_err(failed)
        };
        let (lock, journal) =
            (open(LOCK)?, shard.map_or(format!("{JOURNAL}all"), |shard| format!("{JOURNAL}{shard}")));
        // Its last holder may have just removed it.
        if is_held(if shard.is_some() { lock.try_lock_shared() } else { lock.try_lock() })
            || !disk::is_at(&lock, &path.join(LOCK))
        {
            return Err(busy());
        }
        let journal = Some(open(&journal)?).filter(|file| !is_held(file.try_lock())).ok_or_else(busy)?;
        let journal = Mutex::new(Journal::new(journal));
        Ok(Self {
            path: path.to_owned(),
            output: output.to_owned(),
            is_alone: shard.is_none(),
            owns_parent,
            journal,
            _lock: lock,
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn failed(&self, cause: io::Error) -> Error {
        Error::writing(&self.output, &cause)
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The record of the folder `path`, if it has one.
    pub fn record_in(path: &Path) -> Result<Option<Vec<u8>>> {
        match fs::read(path.join(RECORD)) {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(None)
            }
            read => read.map(Some).map_err(|cause| Error::reading(&path.join(RECORD), &cause)),
        }
    }

    /// Stores the record, unless there is one already.
    pub fn offer(&self, record: &[u8]) -> Result<()> {
        let store = || {
            let mut file = tempfile::Builder::new().make_in(&self.path, |name| File::create_new(name))?;
            file.write_all(record)?;
            match file.persist_noclobber(self.path.join(RECORD)) {
                Ok(file) => disk::close(file),
                Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                Err(refusal) => Err(refusal.error),
            }
        };
        store().map_err(|cause| self.failed(cause))
    }

    /// Those of all writers. A later one may repeat the steps of an earlier one.
    pub fn entries_in(path: &Path) -> Vec<Entry> {
        let files = fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|file| file.file_name().to_string_lossy().starts_with(JOURNAL));
        files.flat_map(|file| Journal::parse(&fs::read(file.path()).unwrap_or_default())).collect()
    }

    /// Says that a piece is stored.
    pub fn note(&self, entry: &Entry) -> Result<()> {
        self.journal().note(entry).map_err(|cause| self.failed(cause))
    }

    /// Waits until all that this writer has noted is on the disk itself, while `goes_on`.
    pub fn sync(&self, goes_on: &mut dyn FnMut() -> bool) -> Result<()> {
        self.journal().sync(goes_on).map_err(|cause| self.failed(cause))
    }

    /// Throws away all earlier work. It must be held alone.
    pub fn clear(&self) -> Result<()> {
        let clear = || {
            // With the journals gone first, nothing that is half removed can count as stored.
            let mut paths =
                fs::read_dir(&self.path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            paths.retain(|path| !path.ends_with(LOCK) && !path.ends_with(format!("{JOURNAL}all")));
            paths.sort_by_key(|path| {
                (
                    !path.ends_with(PUBLISHING),
                    !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(JOURNAL)),
                )
            });
            self.journal().clear()?;
            paths.iter().try_for_each(|path| disk::remove(path))
        };
        clear().map_err(|cause| self.failed(cause))
    }

    /// Whether an earlier run stored all, and was stopped while it gave the output its name.
    pub fn is_publishing(path: &Path) -> bool {
        path.join(PUBLISHING).exists()
    }

    /// From here on, an older output may be gone, and what is in this folder may have moved.
    pub fn begin_publishing(&self) -> Result<()> {
        fs::write(self.path.join(PUBLISHING), []).map_err(|cause| self.failed(cause))
    }

    /// Lets go of a folder that may hold work which this version cannot recognise.
    pub fn leave(mut self) {
        self.is_alone = false;
    }

    /// The output is finished.
    pub fn end(self) -> Result<()> {
        self.remove().map_err(|cause| self.failed(cause))
    }

    /// It loses its name in one step, so it is never found half removed.
    fn remove(&self) -> io::Result<()> {
        let doomed =
            self.path.with_file_name(format!(".{}.old", self.path.file_name().unwrap_or_default().display()));
        disk::remove(&doomed).and_then(|()| fs::rename(&self.path, &doomed))?;
        // On NFS, files that are still open keep it from going.
        let _ = disk::remove(&doomed);
        Ok(())
    }
}

impl Drop for Workplace {
    fn drop(&mut self) {
        let is_own = self.is_alone && disk::is_at(&self._lock, &self.path.join(LOCK));
        let has_replaced = Self::is_publishing(&self.path) && self.path.starts_with(&self.output);
        if is_own
            && !has_replaced
            && Self::entries_in(&self.path).is_empty()
            && self.remove().is_ok()
            && self.owns_parent
        {
            // This fails, as it should, if there is anything in the folder.
            let _ = fs::remove_dir(&self.output);
        }
    }
}
