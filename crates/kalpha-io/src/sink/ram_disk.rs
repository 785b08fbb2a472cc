//! Writing to one file of a RAM disk with many threads.
//!
//! Plain writes to a file take turns, and on a RAM disk that makes them the slowest stage of a reconstruction. Pages that
//! are mapped into memory can be filled side by side. The kernel does the copying here, so a disk that is full, or a file that
//! another process cuts short, gives an error and not a signal.

use std::fs::File;
use std::io::{self, IoSlice};
use std::os::unix::fs::FileExt;

use memmap2::{Advice, MmapOptions};
use nix::sys::statfs::{TMPFS_MAGIC, fstatfs};
use nix::sys::uio::{RemoteIoVec, process_vm_writev};
use nix::unistd::Pid;
use rayon::prelude::*;

/// The bytes that one thread copies at a time.
const PIECE: usize = 4 << 20;

/// Whether [`write_at`] is the faster way for this many `bytes`. Only RAM disks are mapped, since file systems
/// on a network may mix up the pages that two computers share.
pub(super) fn suits(file: &File, bytes: usize) -> bool {
    bytes > PIECE && fstatfs(file).is_ok_and(|disk| disk.filesystem_type() == TMPFS_MAGIC)
}

/// Writes `bytes`, of which there must be some, from the offset `at`. It works on the current thread pool.
pub(super) fn write_at(file: &File, at: u64, bytes: &[u8]) -> io::Result<()> {
    // Writing the last byte makes the file long enough, and unlike setting its length never makes it shorter.
    let last = bytes.len() - 1;
    file.write_all_at(&bytes[last..], at + last as u64)?;
    let pages = MmapOptions::new().offset(at).len(bytes.len()).map_raw(file).ok();
    bytes.par_chunks(PIECE).enumerate().try_for_each(|(number, piece)| {
        let start = number * PIECE;
        let copied = pages.as_ref().map_or(0, |pages| {
            // Getting all pages at once is a little faster. The copy gets any that are missing.
            let _ = pages.advise_range(Advice::PopulateWrite, start, piece.len());
            let target = RemoteIoVec { base: pages.as_mut_ptr() as usize + start, len: piece.len() };
            process_vm_writev(Pid::this(), &[IoSlice::new(piece)], &[target]).unwrap_or(0)
        });
        // A plain write stores what the mapping did not take, or else gives the reason.
        file.write_all_at(&piece[copied..], at + (start + copied) as u64)
    })
}
