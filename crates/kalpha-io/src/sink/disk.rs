//! What outputs need of the file system.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::{Error, Result};

/// Fails if the disk of `path` has no room for `bytes`, so that a run is refused at its start and not near its end.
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

/// Closes a file and reports any error. Network file systems report a full disk only on closing, and dropping a `File`
/// would ignore that.
pub(super) fn close(file: File) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(nix::unistd::close(file)?);
    #[cfg(not(unix))]
    file.sync_data()
}

/// A function that flushes the whole file system of `file`, where the system can. It holds no lock that `file` has.
#[cfg(target_os = "linux")]
pub(super) fn flusher(file: &File) -> Option<impl FnOnce() -> io::Result<()> + use<>> {
    let own = File::open(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))).ok()?;
    Some(move || Ok(nix::unistd::syncfs(&own)?))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn flusher(_: &File) -> Option<fn() -> io::Result<()>> {
    None
}

/// Whether an open file still has this name.
pub(super) fn is_at(file: &File, path: &Path) -> bool {
    #[cfg(unix)]
    let number = |about: std::fs::Metadata| std::os::unix::fs::MetadataExt::ino(&about);
    #[cfg(not(unix))]
    let number = drop;
    file.metadata().map(number).ok() == path.metadata().map(number).ok()
}

/// Whether an error says that there is no such file.
pub(super) fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Removes a file or a folder, if it is there.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(about) if about.is_dir() => std::fs::remove_dir_all(path),
        Ok(_) => std::fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Renames `from` to `to`, unless an earlier try has done so.
pub(super) fn give_name(from: &Path, to: &Path) -> io::Result<()> {
    if from.exists() || !to.exists() { std::fs::rename(from, to) } else { Ok(()) }
}

/// Writes `parts` one after another from the offset `at`. The rest of the file is kept, since others may be writing it.
pub(super) fn write_at(path: &Path, at: u64, parts: &[&[u8]]) -> io::Result<()> {
    let mut file = File::options().create(true).truncate(false).write(true).open(path)?;
    file.seek(SeekFrom::Start(at))?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    close(file)
}

/// Writes `bytes` as [`write_at`] does, with all threads of the current pool where that is faster.
pub(super) fn write_large_at(path: &Path, at: u64, bytes: &[u8]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Ok(file) = File::options().create(true).truncate(false).read(true).write(true).open(path)
        && super::ram_disk::suits(&file, bytes.len())
    {
        return super::ram_disk::write_at(&file, at, bytes).and_then(|()| close(file));
    }
    write_at(path, at, &[bytes])
}

/// Makes a file of `parts`, in place of any older one.
pub(super) fn replace(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut file = File::create(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    close(file)
}

pub(super) fn read_at(path: &Path, at: u64, out: &mut [u8]) -> io::Result<()> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(at)).and_then(|_| file.read_exact(out))
}

/// The names in a folder. A folder that cannot be read has none.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}
