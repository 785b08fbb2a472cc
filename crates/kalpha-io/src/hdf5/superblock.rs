//! What the start of an HDF5 file says of the file as a whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use crate::{InputFile, Result};

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";
/// The offsets of the version and the flags in a superblock of version 3, the first version that has the flags.
const VERSION: usize = 8;
const CONSISTENCY_FLAGS: usize = 11;

/// The bit of the flags that a writer in SWMR mode sets.
const SWMR_FLAG: u8 = 4;

/// How a writer has a file open, or had it when it ended without closing it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OpenWriter {
    /// It lets others read meanwhile, and closes the file only when the scan ends.
    Swmr,
    /// It may close the file, and open it again for more.
    Plain,
}

pub(super) struct Superblock {
    pub writer: Option<OpenWriter>,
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
                let flags = if start[VERSION] >= 3 { start[CONSISTENCY_FLAGS] } else { 0 };
                let mode = if flags & SWMR_FLAG != 0 { OpenWriter::Swmr } else { OpenWriter::Plain };
                return Ok(Some(Self { writer: (flags != 0).then_some(mode) }));
            }
        }
        Ok(None)
    }
}

pub(crate) fn is_hdf5(input: &InputFile) -> Result<bool> {
    Ok(Superblock::of(input)?.is_some())
}

/// The writer of a file, if that is HDF5 and has one. The file may be growing.
pub(crate) fn writer_of(file: &InputFile) -> Option<OpenWriter> {
    Superblock::of(&InputFile::growing_if(true, file.path())).ok()??.writer
}
