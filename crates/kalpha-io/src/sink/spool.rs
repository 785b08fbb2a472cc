//! Pieces of any length that wait in a workplace until all are there. Each writer has one file, which only grows.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Entry, checksum, disk};
use crate::{Error, Result};

/// The spool files of one output. The checks of each [`Entry`] are its writer, its start in that writer's file, its
/// checksum, and then the length of each piece.
pub struct Spool {
    work: PathBuf,
    output: PathBuf,
}

impl Spool {
    /// A spool in the workplace `work`, whose errors name `output`. No file is touched yet.
    pub fn new(work: &Path, output: &Path) -> Self {
        Self { work: work.to_owned(), output: output.to_owned() }
    }

    fn path(&self, writer: u64) -> PathBuf {
        self.work.join(format!("spool-{writer}"))
    }

    /// Stores the pieces of some steps.
    pub fn append(&self, writer: usize, steps: Range<usize>, pieces: &[Vec<u8>]) -> Result<Entry> {
        let path = self.path(writer as u64);
        let bytes = pieces.concat();
        let start = path.metadata().map_or(0, |about| about.len());
        disk::write_at(&path, start, &[&bytes]).map_err(|cause| Error::writing(&self.output, &cause))?;
        let checks = [writer as u64, start, checksum(&bytes).into()]
            .into_iter()
            .chain(pieces.iter().map(|piece| piece.len() as u64));
        Ok(Entry { steps, checks: checks.collect(), notes: Default::default(), is_synced: false })
    }

    /// Whether the writer's file is long enough to hold an entry.
    pub fn reaches(&self, entry: &Entry) -> bool {
        let [writer, start, _, ref lengths @ ..] = entry.checks[..] else { return false };
        self.path(writer).metadata().is_ok_and(|about| {
            about.len() >= lengths.iter().fold(start, |end, &length| end.saturating_add(length))
        })
    }

    /// Reads an entry into `bytes`, and gives its pieces. Gives `None` if they are not as they were written.
    pub fn read<'a>(&self, entry: &Entry, bytes: &'a mut Vec<u8>) -> Option<Vec<&'a [u8]>> {
        let [writer, start, sum, ref lengths @ ..] = entry.checks[..] else { return None };
        self.reaches(entry).then(|| bytes.resize(lengths.iter().sum::<u64>() as usize, 0))?;
        disk::read_at(&self.path(writer), start, bytes)
            .ok()
            .filter(|()| u64::from(checksum(bytes)) == sum)?;
        let mut rest = &bytes[..];
        lengths.iter().map(|&length| rest.split_off(..length as usize)).collect()
    }

    /// Forgets a writer's pieces, so that they are made again.
    pub fn discard(&self, entry: &Entry) {
        let _ = entry.checks.first().map(|&writer| disk::remove(&self.path(writer)));
    }
}
