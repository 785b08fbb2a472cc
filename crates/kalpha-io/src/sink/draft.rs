//! An output whose slices come in any order, from any number of threads and processes.

use std::ops::Range;
use std::path::PathBuf;

use rayon::prelude::*;

use super::replacing::has_own_settings;
use super::{Contents, Destination, Entry, PartialFile, Store, Workplace, disk};
use crate::{Error, Result};

/// How many bytes are read back at once: few enough to stay in the cache until their checksum is taken.
const CHECKED_AT_ONCE: usize = 4 << 20;

/// Before an output gets its name, it is read back whole if it is no larger than this, and else by a line of each slice.
const READ_BACK_WHOLE: u64 = 256 << 20;

/// An unfinished output. It lives in its [`Workplace`], which the caller holds. All methods work on the current thread
/// pool.
pub struct Draft {
    pub(super) store: Box<dyn Store>,
    /// What the output is to hold.
    pub contents: Contents,
    pub(super) destination: Destination,
    /// Where the settings go, if the format has no room for them.
    pub(super) sidecar: Option<PathBuf>,
}

/// The CRC-32C of some bytes.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes)
}

impl Draft {
    fn line_bytes(&self) -> usize {
        self.contents.image_shape()[1] * self.contents.dtype.size()
    }

    /// The middle line of a slice, which stands for it in a quick check.
    fn probe(&self) -> Range<usize> {
        let middle = self.contents.image_shape()[0] / 2;
        middle..middle + 1
    }

    /// Stores whole slices of one part, and gives a check for each: the slice's checksum in the upper 32 bits, and the
    /// checksum of its middle line in the lower.
    pub fn write(&self, first: usize, bytes: &[u8]) -> Result<Vec<u64>> {
        let slice_bytes = self.contents.image_bytes();
        let line_bytes = self.line_bytes();
        let check = |slice: &[u8]| {
            let probed_line = &slice[self.probe().start * line_bytes..][..line_bytes];
            u64::from(checksum(slice)) << 32 | u64::from(checksum(probed_line))
        };
        let (written, checks) = rayon::join(
            || self.store.write(first as u64 * slice_bytes as u64, bytes),
            || bytes.par_chunks(slice_bytes).map(check).collect(),
        );
        written.map(|()| checks).map_err(|cause| Error::writing(self.destination.path(), &cause))
    }

    /// Reads whole lines of a slice, from `first_line` on, until `out` is full.
    pub fn read(&self, slice: usize, first_line: usize, out: &mut [u8]) -> Result<()> {
        let at = slice as u64 * self.contents.image_bytes() as u64 + (first_line * self.line_bytes()) as u64;
        self.store.read(at, out).map_err(|cause| {
            Error::output(
                self.destination.path(),
                format_args!("slice {slice} cannot be read back: {cause}. Run the command again"),
            )
        })
    }

    /// Whether an entry's slices are as they were written: all through, or else by a line of each.
    pub fn holds(&self, entry: &Entry, is_thorough: bool) -> bool {
        let lines = if is_thorough { 0..self.contents.image_shape()[0] } else { self.probe() };
        let is_whole = |(slice, &check): (usize, &u64)| {
            let expected = if is_thorough { (check >> 32) as u32 } else { check as u32 };
            self.stored_checksum(slice, lines.clone()) == Some(expected)
        };
        entry.steps.end <= self.contents.image_count()
            && entry.checks.len() == entry.steps.len()
            && entry.steps.clone().into_par_iter().zip(&entry.checks).all(is_whole)
    }

    /// The checksum of some `lines` of a slice as they are stored, or `None` if they cannot be read.
    fn stored_checksum(&self, slice: usize, lines: Range<usize>) -> Option<u32> {
        let line_bytes = self.line_bytes();
        let lines_at_once = (CHECKED_AT_ONCE / line_bytes).clamp(1, lines.len());
        let mut buffer = vec![0; lines_at_once * line_bytes];
        let mut sum = 0;
        for first in lines.clone().step_by(lines_at_once) {
            let bytes = &mut buffer[..lines_at_once.min(lines.end - first) * line_bytes];
            self.read(slice, first, bytes).ok()?;
            sum = crc32c::crc32c_append(sum, bytes);
        }
        Some(sum)
    }

    /// Fails unless all that the `entries` tell of is still stored.
    pub fn check_stored<'a>(&self, entries: impl IntoParallelIterator<Item = &'a Entry>) -> Result<()> {
        let is_thorough = self.contents.bytes() <= READ_BACK_WHOLE;
        match entries.into_par_iter().find_first(|entry| !self.holds(entry, is_thorough)) {
            Some(Entry { steps, .. }) => {
                Err(self.damaged(format_args!("slices {}:{}", steps.start, steps.end)))
            }
            None => Ok(()),
        }
    }

    pub(super) fn damaged(&self, what: impl std::fmt::Display) -> Error {
        let place = self.destination.workplace();
        Error::output(
            &place,
            format_args!("its {what} were changed or removed after they were stored. Run the command again"),
        )
    }

    /// Adds what can only be made of all slices. Says whether it went on to the end.
    pub fn complete(&self, goes_on: &mut dyn FnMut() -> bool) -> Result<bool> {
        match self.store.complete(goes_on) {
            Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => Ok(false),
            completed => {
                completed.map(|()| true).map_err(|cause| Error::writing(self.destination.path(), &cause))
            }
        }
    }

    /// Gives a complete draft its name, in place of any older output. After a stop it can be called again.
    pub fn publish(&self, place: &Workplace) -> Result<()> {
        if !Workplace::is_publishing(place.path()) {
            self.destination.check()?;
        }
        place.begin_publishing()?;
        self.move_out(|cause| place.failed(cause))
    }

    /// Moves the output, and writes its settings beside it if it has no room for them. `failed` words a failure of the move.
    pub(super) fn move_out(&self, failed: impl Fn(std::io::Error) -> Error) -> Result<()> {
        // The settings of an older array would give this one a wrong scale.
        if let Some(older) = self.sidecar.as_ref().filter(|path| has_own_settings(path)) {
            disk::remove(older).map_err(|cause| Error::writing(older, &cause))?;
        }
        self.store.publish(self.destination.path()).map_err(failed)?;
        match self.sidecar.as_ref().filter(|_| self.contents.volume.is_some()) {
            Some(path) => {
                PartialFile::create(path)?.publish_with(format!("{}\n", self.contents.provenance).as_bytes())
            }
            None => Ok(()),
        }
    }
}
