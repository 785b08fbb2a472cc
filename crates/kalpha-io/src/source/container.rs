//! The bytes that hold an array: an input file itself, or what has been unpacked from it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::{Mutex, PoisonError};

use crate::{Error, InputFile, Result};

/// The first bytes of a gzip file.
pub(super) const GZIP: [u8; 2] = [0x1f, 0x8b];

pub(super) struct Container {
    pub input: InputFile,
    /// A temporary file that has no name, which is read in place of the input.
    unpacked: Option<Mutex<File>>,
    pub bytes: u64,
}

impl Container {
    pub fn of(input: &InputFile) -> Self {
        Self { input: input.clone(), unpacked: None, bytes: input.bytes() }
    }

    /// Copies at most `most_bytes` from a `reader`, which decompresses a part of the `input`.
    pub fn unpacked(input: &InputFile, mut reader: impl Read, most_bytes: u64) -> Result<Self> {
        let failed = |cause: io::Error| {
            input.error(format_args!(
                "cannot be unzipped into the temporary folder: {cause}. If the file is whole, unzip it yourself, or set TMPDIR"
            ))
        };
        let mut file = tempfile::tempfile().map_err(failed)?;
        let bytes = io::copy(&mut reader.by_ref().take(most_bytes), &mut file).map_err(failed)?;
        // A checksum is compared only at the end.
        reader.read(&mut [0]).map_err(failed)?;
        Ok(Self { input: input.clone(), unpacked: Some(Mutex::new(file)), bytes })
    }

    /// Gives `read` the file, at its start.
    pub fn read_with<T>(&self, read: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let Some(unpacked) = &self.unpacked else { return self.input.read_with(read) };
        let mut file = unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        file.rewind().and_then(|()| read(&file)).map_err(|cause| Error::reading(self.input.name(), &cause))
    }
}
