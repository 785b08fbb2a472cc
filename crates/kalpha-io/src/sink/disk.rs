//! What outputs need of the file system.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::may_be_in_use;
use crate::{Error, Result};

/// How long to wait for another program to close a file. On Windows, virus scanners and the search index open each new
/// file for a moment, and until they close it, neither the file nor its folder can be renamed or removed.
const WAIT_FOR_CLOSING: Duration = Duration::from_secs(3);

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

fn free_bytes(path: &Path) -> Option<u64> {
    let disk = fs4::statvfs(path).ok()?;
    // Some network and user-space file systems report no size at all.
    Some(if disk.total_space() == 0 { u64::MAX } else { disk.available_space() })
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

/// Repeats a change to a file for as long as another program may be about to close that file.
fn once_closed(change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let started = Instant::now();
    loop {
        match change() {
            Err(cause) if may_be_in_use(&cause) && started.elapsed() < WAIT_FOR_CLOSING => {
                std::thread::sleep(Duration::from_millis(50));
            }
            outcome => return outcome,
        }
    }
}

/// Removes a file or a folder, if it is there.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    once_closed(|| match path.symlink_metadata() {
        Ok(about) if about.is_dir() => std::fs::remove_dir_all(path),
        Ok(_) => std::fs::remove_file(path),
        Err(_) => Ok(()),
    })
}

pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    once_closed(|| std::fs::rename(from, to))
}

/// Gives a finished file its name, in place of any older `output`.
pub fn publish_file(finished: &Path, output: &Path) -> Result<()> {
    rename(finished, output).map_err(|cause| Error::writing(output, &cause))
}

/// Renames `from` to `to`, unless an earlier try has done so.
pub(super) fn give_name(from: &Path, to: &Path) -> io::Result<()> {
    if from.exists() || !to.exists() { rename(from, to) } else { Ok(()) }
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
