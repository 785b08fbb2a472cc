//! Noticing that a disk is full.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::{Error, Result};

/// Refuses at the start what would fail near the end.
pub fn check_space(path: &Path, bytes: u64) -> Result<()> {
    let absolute = std::path::absolute(path).unwrap_or_default();
    match absolute.ancestors().find_map(free_bytes) {
        Some(free) if free < bytes => Err(Error::output(
            path,
            format_args!(
                "needs {:.1} MB, but its disk has only {:.1} MB of space left. Free some space, or write to another disk",
                bytes as f64 / 1e6,
                free as f64 / 1e6
            ),
        )),
        _ => Ok(()),
    }
}

#[cfg(unix)]
#[allow(clippy::useless_conversion, reason = "the fields are narrower on some systems")]
fn free_bytes(path: &Path) -> Option<u64> {
    let disk = nix::sys::statvfs::statvfs(path).ok()?;
    // Some network and user-space file systems report no size at all.
    let blocks = if disk.blocks() == 0 { u64::MAX } else { u64::from(disk.blocks_available()) };
    Some(blocks.saturating_mul(u64::from(disk.fragment_size())))
}

#[cfg(not(unix))]
fn free_bytes(_: &Path) -> Option<u64> {
    None
}

/// Network file systems report a full disk only on closing, and dropping a `File` would ignore that.
pub(super) fn close(file: File) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(nix::unistd::close(file)?);
    #[cfg(not(unix))]
    file.sync_data()
}
