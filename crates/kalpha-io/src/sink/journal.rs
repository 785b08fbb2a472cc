//! A file of JSON lines that only grows. A line is written after what it tells of, and one that is cut short is ignored.
//!
//! After a power cut, a line may have reached the disk though its piece has not. So pieces have checksums, and now and then
//! the disk is flushed beside the work. A line `{"synced": [STEP, ...]}` then names the pieces that need no second look.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::disk;

const SYNC_INTERVAL: Duration = Duration::from_secs(30);

/// One piece of an output that has been stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    /// The piece's steps along the output's first axis, counted from 0.
    pub steps: Range<usize>,
    /// What the store needs to find the piece, and to tell that it is whole.
    pub checks: Vec<u64>,
    /// What the piece's maker has counted while making it.
    pub notes: Value,
    /// Whether the piece is known to be on the disk itself, and not only in a cache.
    #[serde(skip)]
    pub is_synced: bool,
}

#[derive(Serialize, Deserialize)]
struct Synced {
    synced: Vec<usize>,
}

pub(super) struct Journal {
    file: File,
    /// The first steps of the pieces that no flush has begun on.
    unsynced: Vec<usize>,
    syncing: Option<JoinHandle<io::Result<Synced>>>,
    last_sync: Instant,
}

impl Journal {
    pub fn new(file: File) -> Self {
        Self { file, unsynced: Vec::new(), syncing: None, last_sync: Instant::now() }
    }

    pub fn parse(text: &[u8]) -> Vec<Entry> {
        let mut entries = HashMap::new();
        for line in text.split(|&byte| byte == b'\n') {
            if let Ok(entry) = serde_json::from_slice::<Entry>(line) {
                entries.insert(entry.steps.start, entry);
            } else if let Ok(Synced { synced }) = serde_json::from_slice(line) {
                for step in synced {
                    entries.entry(step).and_modify(|entry: &mut Entry| entry.is_synced = true);
                }
            }
        }
        entries.into_values().collect()
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.file.set_len(0)
    }

    /// Appends a line. Its newline comes first, since the line before may have been cut short.
    fn append(&mut self, line: &impl Serialize) -> io::Result<()> {
        self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&[b"\n", &serde_json::to_vec(line)?[..]].concat())
    }

    pub fn note(&mut self, entry: &Entry) -> io::Result<()> {
        self.append(entry)?;
        self.unsynced.push(entry.steps.start);
        self.advance(self.last_sync.elapsed() > SYNC_INTERVAL)
    }

    /// Flushes until all noted pieces are on the disk, or until `goes_on` says to stop.
    pub fn sync(&mut self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        while (self.syncing.is_some() || !self.unsynced.is_empty()) && goes_on() {
            self.advance(true)?;
            std::thread::sleep(Duration::from_millis(5));
        }
        self.file.sync_data()
    }

    /// Takes the result of a flush that has ended, and starts the next if that `is_due`.
    fn advance(&mut self, is_due: bool) -> io::Result<()> {
        if let Some(Ok(ended)) = self.syncing.take_if(|thread| thread.is_finished()).map(JoinHandle::join) {
            self.append(&ended?)?;
        }
        if is_due && self.syncing.is_none() && !self.unsynced.is_empty() {
            let flush = disk::flusher(&self.file);
            let synced = std::mem::take(&mut self.unsynced);
            self.syncing = flush.and_then(|flush| {
                std::thread::Builder::new().spawn(move || flush().map(|()| Synced { synced })).ok()
            });
            self.last_sync = Instant::now();
        }
        Ok(())
    }
}
