//! Compiled kernels on disk.
//!
//! An entry is `HEADER`, a checksum and the binary. It appears by a rename, so other processes never see
//! half of one. The cache only saves time: whatever goes wrong with it, the kernel is compiled again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use twox_hash::XxHash3_128;

const HEADER: &[u8] = b"kalpha kernel 1\n";
const EXTENSION: &str = "kernel";
const MOST_BYTES: u64 = 256 << 20;

pub(crate) struct Cache {
    folder: PathBuf,
    most_bytes: u64,
}

impl Cache {
    pub fn for_user() -> Option<Self> {
        let chosen = std::env::var_os("KALPHA_CACHE_DIR").filter(|folder| !folder.is_empty());
        let folder = chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("kalpha")))?;
        Some(Self { folder, most_bytes: MOST_BYTES })
    }

    pub fn key(compiler: &str, source: &str) -> u128 {
        XxHash3_128::oneshot([compiler, source].join("\0").as_bytes())
    }

    pub fn read(&self, key: u128) -> Option<Vec<u8>> {
        let path = self.path(key);
        let entry = fs::read(&path).ok()?;
        let (sum, binary) = entry.strip_prefix(HEADER)?.split_first_chunk()?;
        // The time of last use decides what is evicted.
        let _ = File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
        (*sum == checksum(key, binary)).then(|| binary.to_vec())
    }

    pub fn write(&self, key: u128, binary: &[u8]) {
        let _ = self.try_write(key, binary).and_then(|()| self.evict());
    }

    fn try_write(&self, key: u128, binary: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // With the same extension, what a killed process leaves behind is evicted in time.
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.folder)?;
        file.write_all(&[HEADER, &checksum(key, binary), binary].concat())?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn evict(&self) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?
            .filter_map(|entry| {
                let path = entry.ok()?.path();
                let metadata =
                    fs::metadata(&path).ok().filter(|_| path.extension() == Some(EXTENSION.as_ref()))?;
                Some((metadata.modified().ok()?, metadata.len(), path))
            })
            .collect();
        entries.sort();
        let mut kept = 0;
        for (_, bytes, path) in entries.iter().rev() {
            kept += bytes;
            if kept > self.most_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}.{EXTENSION}"))
    }
}

/// Covers the key too, so that an entry under another's name is not taken.
fn checksum(key: u128, binary: &[u8]) -> [u8; 16] {
    (XxHash3_128::oneshot(binary) ^ key).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache(folder: &tempfile::TempDir, most_bytes: u64) -> Cache {
        Cache { folder: folder.path().join("kernels"), most_bytes }
    }

    #[test]
    fn an_entry_is_found_only_under_its_own_source_and_compiler() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, MOST_BYTES);
        cache.write(Cache::key("sm_90", "a"), b"binary");
        assert_eq!(cache.read(Cache::key("sm_90", "a")).unwrap(), b"binary");
        assert_eq!(cache.read(Cache::key("sm_80", "a")), None);
        assert_eq!(cache.read(Cache::key("sm_90", "b")), None);
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, MOST_BYTES);
        cache.write(1, b"binary");
        let whole = fs::read(cache.path(1)).unwrap();
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped[..], &whole[..place]] {
                fs::write(cache.path(1), damaged).unwrap();
                assert_eq!(cache.read(1), None);
            }
        }
    }

    #[test]
    fn the_entries_longest_unused_are_evicted_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, 2500);
        for key in [1, 2] {
            cache.write(key, &[0; 1000]);
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64);
            File::open(cache.path(key)).unwrap().set_modified(long_ago).unwrap();
        }
        fs::write(cache.folder.join("notes.txt"), [0; 5000]).unwrap();
        cache.read(1).unwrap();
        cache.write(3, &[0; 1000]);
        assert_eq!([1, 2, 3].map(|key| cache.read(key).is_some()), [true, false, true]);
        assert!(cache.folder.join("notes.txt").exists());
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_no_error() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, MOST_BYTES);
        fs::write(&cache.folder, "a file in the way").unwrap();
        cache.write(1, b"binary");
        assert_eq!(cache.read(1), None);
    }
}
