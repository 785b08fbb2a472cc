//! What the start of an HDF5 file says of the file as a whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use crate::{InputFile, Result};

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";
/// The offsets of the version and the flags in a superblock of version 3, the first version that has the flags.
const VERSION: usize = 8;
const CONSISTENCY_FLAGS: usize = 11;

pub(super) struct Superblock {
    /// Whether a writer has the file open, or ended without closing it.
    pub is_unclosed: bool,
}

impl Superblock {
    /// Reads a file's superblock. Gives `None` if the file is not HDF5.
    pub fn of(input: &InputFile) -> Result<Option<Self>> {
        let metadata =
            input.path().metadata().map_err(|cause| crate::Error::reading(input.name(), &cause))?;
        if metadata.is_file() { input.read_with(|file| Self::find(file, metadata.len())) } else { Ok(None) }
    }

    /// Looks for the superblock, which stands at 0, or after a user block of 512, 1024, ... bytes.
    fn find(mut file: &File, length: u64) -> io::Result<Option<Self>> {
        let mut start = [0; CONSISTENCY_FLAGS + 1];
        let last_place = length.saturating_sub(start.len() as u64 - 1);
        let places = std::iter::once(0).chain((9..63).map(|power| 1 << power));
        for place in places.take_while(|&place| place < last_place) {
            file.seek(SeekFrom::Start(place))?;
            file.read_exact(&mut start)?;
            if start.starts_with(SIGNATURE) {
                return Ok(Some(Self { is_unclosed: start[VERSION] >= 3 && start[CONSISTENCY_FLAGS] != 0 }));
            }
        }
        Ok(None)
    }
}

pub(crate) fn is_hdf5(input: &InputFile) -> Result<bool> {
    Ok(Superblock::of(input)?.is_some())
}
