//! The folder that holds all of an output until it is finished, with what is needed to go on after a stop.
//!
//! | Name | Contents |
//! |---|---|
//! | `lock` | Held alone by a whole run, and together by shards |
//! | `lock-N` | Held by shard N |
//! | `record.json` | What is being made. The first to write it wins, and it never changes |
//! | `journal-WHO` | A line for each piece that its one writer has stored |
//! | `publishing` | There once all is stored, and the output is getting its name |
//!
//! The locked files hold no data. On Windows and SMB a lock is mandatory, so no other descriptor could read or write them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::disk;
use super::journal::{Entry, Journal};
use crate::{Error, Result};

const SUFFIX: &str = "partial";
const RECORD: &str = "record.json";
const LOCK: &str = "lock";
const JOURNAL: &str = "journal-";
const PUBLISHING: &str = "publishing";
/// The starts of the temporary names that the record has at first, and that NFS gives a removed file which is still open.
const TEMPORARY: [&str; 2] = [".tmp", ".nfs"];
/// What the formats keep in a workplace. A name that ends in `-` is followed by a number.
const CONTENTS: [&str; 12] = [
    "time-",
    "chunks-",
    "description",
    "whole",
    "whole.partial",
    "report",
    "report.partial",
    "levels",
    "replaced",
    "parts",
    "start-",
    "spool-",
];

/// A workplace that this process has claimed. When dropped, the folder is removed, unless it holds work that can be
/// resumed, or others may be at work in it.
pub struct Workplace {
    path: PathBuf,
    /// The output that is being made, which errors name.
    output: PathBuf,
    /// Whether no other process can be at work in the folder.
    is_alone: bool,
    /// Whether the output is a folder of slices, which holds the workplace.
    is_within_output: bool,
    /// Whether that folder was made for the workplace.
    owns_parent: bool,
    /// This writer's journal, or `None` once the folder has been released.
    journal: Mutex<Option<Journal>>,
    /// The locked files: `lock`, and then a shard's own.
    locks: Vec<File>,
}

/// Whether an attempt found the lock held by another. Other errors do not count, so that a file system without locks is
/// still usable.
fn is_held(attempt: std::result::Result<(), TryLockError>) -> bool {
    matches!(attempt, Err(TryLockError::WouldBlock))
}

/// Whether a name shows that the folder which holds it is a workplace.
fn is_bookkeeping(name: &str) -> bool {
    [LOCK, RECORD, PUBLISHING].contains(&name) || is_numbered(name, "lock-") || is_journal(name)
}

fn is_journal(name: &str) -> bool {
    name.strip_prefix(JOURNAL) == Some("all") || is_numbered(name, JOURNAL)
}

fn is_numbered(name: &str, start: &str) -> bool {
    name.strip_prefix(start).is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Whether kalpha gives this name to anything in a workplace. The slices of a folder have bare numbers.
fn is_own(name: &str) -> bool {
    let fits = |known: &&str| if known.ends_with('-') { is_numbered(name, known) } else { name == *known };
    let is_temporary = TEMPORARY.iter().any(|start| name.starts_with(start));
    let is_discarded =
        name.strip_prefix('.').and_then(|name| name.split_once(".old")).is_some_and(|(name, _)| is_own(name));
    is_bookkeeping(name) || is_numbered(name, "") || CONTENTS.iter().any(fits) || is_temporary || is_discarded
}

/// Removes what kalpha has put in the workplace `path`, and the folder itself if that was all.
fn remove_own(path: &Path) -> io::Result<()> {
    let names = disk::names_in(path);
    names.iter().filter(|name| is_own(name)).try_for_each(|name| disk::remove(&path.join(name)))?;
    fs::remove_dir(path)
}

impl Workplace {
    /// The path of the workplace for an output that is one file.
    pub fn beside(output: &Path) -> PathBuf {
        output.with_added_extension(SUFFIX)
    }

    /// Takes the folder `path` for one shard, or else alone.
    pub fn claim(path: &Path, output: &Path, shard: Option<usize>) -> Result<Self> {
        let failed = |cause| Error::writing(output, &cause);
        let is_within_output = super::follow_links(output).is_ok_and(|folder| path.starts_with(folder));
        let owns_parent = is_within_output && !output.exists();
        let busy = || {
            Error::output(output, "is being written by another process. Wait for it, or choose another name")
        };
        Self::prepare_path(path)?;
        fs::create_dir_all(path).map_err(failed)?;
        // Windows would not let a file that is opened for appending be emptied.
        let open = |name: &str| {
            File::options()
                .create(true)
                .truncate(false)
                .read(true)
                .write(true)
                .open(path.join(name))
                .map_err(failed)
        };
        let lock = open(LOCK)?;
        let attempt = if shard.is_some() { lock.try_lock_shared() } else { lock.try_lock() };
        // Its last holder may have just removed it.
        if is_held(attempt) || !disk::is_at(&lock, &path.join(LOCK)) {
            return Err(busy());
        }
        let mut locks = vec![lock];
        if let Some(shard) = shard {
            let own = open(&format!("{LOCK}-{shard}"))?;
            locks.push(Some(own).filter(|own| !is_held(own.try_lock())).ok_or_else(busy)?);
        }
        let writer = shard.map_or("all".into(), |shard| shard.to_string());
        let journal = Journal::new(open(&format!("{JOURNAL}{writer}"))?);
        Ok(Self {
            path: path.to_owned(),
            output: output.to_owned(),
            is_alone: shard.is_none(),
            is_within_output,
            owns_parent,
            journal: Mutex::new(Some(journal)),
            locks,
        })
    }

    /// Refuses a path that holds anything which kalpha cannot show to be its own. A file that kalpha left there is
    /// removed.
    fn prepare_path(path: &Path) -> Result<()> {
        let refuse = |what: String| {
            let problem = format!("is where the output would be made, but {what} that kalpha did not write");
            Err(Error::output(path, format_args!("{problem}. Move that, or choose another name")))
        };
        if let Some(file) = path.symlink_metadata().ok().filter(|_| !path.is_dir()) {
            // A stopped run of the first release leaves such a file: empty, or within a workplace.
            let is_leftover = file.is_file() && (file.len() == 0 || path.with_file_name(RECORD).exists());
            return match is_leftover {
                true => fs::remove_file(path).map_err(|cause| Error::writing(path, &cause)),
                false => refuse("is a file".into()),
            };
        }
        let names = disk::names_in(path);
        // A shard that starts just now makes the lock before all else.
        let is_workplace = names.iter().any(|name| is_bookkeeping(name)) || path.join(LOCK).exists();
        let foreign = names.into_iter().filter(|name| !is_workplace || !is_own(name)).min();
        foreign.map_or(Ok(()), |name| refuse(format!("holds a file, {name},")))
    }

    /// The path of the folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn failed(&self, cause: io::Error) -> Error {
        self.check_held().err().unwrap_or_else(|| Error::writing(&self.output, &cause))
    }

    fn is_held_here(&self) -> bool {
        self.locks.first().is_some_and(|lock| disk::is_at(lock, &self.path.join(LOCK)))
    }

    /// Fails if the folder has been removed or replaced since it was claimed.
    pub fn check_held(&self) -> Result<()> {
        match self.is_held_here() {
            true => Ok(()),
            false => Err(Error::output(
                &self.path,
                "was removed while the output was being made in it. Run the command again",
            )),
        }
    }

    fn journal(&self) -> MutexGuard<'_, Option<Journal>> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_journal(&self, work: impl FnOnce(&mut Journal) -> io::Result<()>) -> Result<()> {
        self.journal().as_mut().map_or(Ok(()), work).map_err(|cause| self.failed(cause))
    }

    /// The record of the folder `path`, if it has one.
    pub fn record_in(path: &Path) -> Result<Option<Vec<u8>>> {
        match fs::read(path.join(RECORD)) {
            Err(cause) if disk::is_absent(&cause) => Ok(None),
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

    /// The text of each journal in the folder `path`. One that cannot be read is an error, since it may tell of much work.
    fn journals_in(path: &Path) -> Result<Vec<Vec<u8>>> {
        let unreadable = |file: &Path, cause: io::Error| {
            let problem = format!("cannot be read, so it is not known what has been stored: {cause}");
            Error::output(
                file,
                format_args!("{problem}. Make it readable, or remove {} to start anew", path.display()),
            )
        };
        let entries = match fs::read_dir(path) {
            Err(cause) if disk::is_absent(&cause) => return Ok(Vec::new()),
            listed => listed
                .and_then(Iterator::collect::<io::Result<Vec<_>>>)
                .map_err(|cause| unreadable(path, cause))?,
        };
        let journals = entries.iter().filter(|entry| entry.file_name().to_str().is_some_and(is_journal));
        journals
            .map(|entry| fs::read(entry.path()).map_err(|cause| unreadable(&entry.path(), cause)))
            .collect()
    }

    /// The entries in the journals of all writers. A later entry may repeat the steps of an earlier one.
    pub fn entries_in(path: &Path) -> Result<Vec<Entry>> {
        Ok(Self::journals_in(path)?.iter().flat_map(|text| Journal::parse(text)).collect())
    }

    /// Whether any writer has noted anything, be it damaged or not.
    pub fn holds_work(&self) -> Result<bool> {
        Ok(Self::journals_in(&self.path)?.iter().any(|text| !text.is_empty()))
    }

    /// Records in the journal that a piece is stored.
    pub fn note(&self, entry: &Entry) -> Result<()> {
        self.check_held()?;
        self.with_journal(|journal| journal.note(entry))
    }

    /// Waits until all that this writer has noted is on the disk itself, or until `goes_on` says to stop.
    pub fn sync(&self, goes_on: &mut dyn FnMut() -> bool) -> Result<()> {
        self.with_journal(|journal| journal.sync(goes_on)).and_then(|()| self.check_held())
    }

    /// Throws away all earlier work. The workplace must be held alone.
    pub fn clear(&self) -> Result<()> {
        let mut names = disk::names_in(&self.path);
        names.retain(|name| is_own(name) && name != LOCK && name.strip_prefix(JOURNAL) != Some("all"));
        // With the journals gone first, nothing that is half removed can count as stored.
        names.sort_by_key(|name| (name != PUBLISHING, !is_journal(name)));
        self.with_journal(Journal::clear)?;
        names
            .iter()
            .try_for_each(|name| disk::remove(&self.path.join(name)))
            .map_err(|cause| self.failed(cause))
    }

    /// Whether an earlier run stored all, and was stopped while it gave the output its name.
    pub fn is_publishing(path: &Path) -> bool {
        path.join(PUBLISHING).exists()
    }

    /// Marks the start of publishing. From then on an older output may be gone, and what is in this folder may have
    /// moved.
    pub fn begin_publishing(&self) -> Result<()> {
        self.check_held()?;
        fs::write(self.path.join(PUBLISHING), []).map_err(|cause| self.failed(cause))
    }

    /// Lets go of a folder that may hold work which this version cannot recognise.
    pub fn leave(mut self) {
        self.is_alone = false;
    }

    /// Removes the workplace, once the output is finished.
    pub fn end(mut self) -> Result<()> {
        self.remove().map_err(|cause| Error::writing(&self.output, &cause))
    }

    /// Removes the folder. It is first renamed in one step, so that it is never found half removed.
    fn remove(&mut self) -> io::Result<()> {
        let hidden = |attempt: usize| {
            let mut name = std::ffi::OsString::from(".");
            name.push(self.path.file_name().unwrap_or_default());
            name.push(if attempt == 0 { ".old".into() } else { format!(".old{attempt}") });
            self.path.with_file_name(name)
        };
        // A run that was killed at this point has left its own hidden folder.
        let is_free = |path: &PathBuf| path.symlink_metadata().is_err() || remove_own(path).is_ok();
        let discarded = (0..).map(hidden).find(is_free).unwrap_or_default();
        let renamed = fs::rename(&self.path, &discarded);
        self.locks.clear();
        self.journal().take();
        // Windows and SMB rename no folder while files in it are open.
        renamed.or_else(|_| disk::rename(&self.path, &discarded))?;
        if remove_own(&discarded).is_err() && disk::names_in(&discarded).iter().any(|name| !is_own(name)) {
            // Someone has put files in the folder during the run, and must be able to find them.
            let _ = fs::rename(&discarded, self.path.with_extension("leftover"));
        }
        Ok(())
    }
}

impl Drop for Workplace {
    fn drop(&mut self) {
        let has_replaced = Self::is_publishing(&self.path) && self.is_within_output;
        let is_unused =
            self.is_alone && self.is_held_here() && !has_replaced && matches!(self.holds_work(), Ok(false));
        if is_unused && self.remove().is_ok() && self.owns_parent {
            // This fails, as it should, if there is anything in the folder.
            let _ = self.path.parent().map(fs::remove_dir);
        }
    }
}
