//! Writing an array piece by piece.
//!
//! All is made in a [`Workplace`], and gets its name only once it is whole. So unfinished output cannot be taken for
//! finished. A [`Sink`] is written in order by one process, and a [`Draft`] in any order by any number.

mod destination;
mod disk;
mod draft;
mod flat;
mod folder;
mod journal;
mod nexus;
mod partial;
mod spool;
mod tiff;
mod tree;
mod workplace;
mod zarr;

use std::io;
use std::path::Path;

pub use self::destination::{Destination, check_file};
pub use self::disk::check_space;
pub use self::draft::{Draft, checksum};
pub use self::journal::Entry;
pub use self::partial::PartialFile;
pub use self::spool::Spool;
pub use self::tree::{SeriesId, Tree};
pub use self::workplace::Workplace;
use crate::{Dtype, Error, Result};

/// What is to be written.
#[derive(Debug, Clone)]
pub struct Contents {
    /// The array's shape. The last two axes make an image.
    pub shape: Vec<usize>,
    /// The type of its values.
    pub dtype: Dtype,
    /// The number in the name of the first file of a folder.
    pub first_index: usize,
    /// How the array was made, as JSON, for the formats that have room for it.
    pub provenance: String,
    /// What is known of a reconstructed volume.
    pub volume: Option<Volume>,
}

/// What a volume's voxels and values are.
#[derive(Debug, Clone)]
pub struct Volume {
    /// The sides of a voxel along z, y and x.
    pub micrometres: Option<[f64; 3]>,
    /// Where the middle of the first slice is along z, in voxels.
    pub first_height: f64,
    /// That of the values, such as `1/mm`, unless they are per voxel.
    pub unit: Option<&'static str>,
    /// For integers: the value of 0, and what each 1 adds to it.
    pub levels: Option<[f64; 2]>,
}

impl Contents {
    fn image_bytes(&self) -> usize {
        self.shape.iter().rev().take(2).product::<usize>() * self.dtype.size()
    }

    /// Those of all values.
    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.dtype.size() as u64, |bytes, &length| bytes.saturating_mul(length as u64))
    }
}

/// One format's way to keep values, by the place of their first byte in the whole array. What is written is whole steps
/// of one part, and what is read is whole lines of one image.
trait Store: Send + Sync {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()>;
    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()>;

    /// Adds what can only be made of all values, while it `goes_on`.
    fn complete(&self, _goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        Ok(())
    }

    /// Moves it out of the workplace. After a stop it can be called again.
    fn publish(&self, target: &Path) -> io::Result<()>;
}

/// An output that is written in order, and is gone if it is dropped before [`Sink::finish`].
pub struct Sink {
    draft: Draft,
    place: Workplace,
    written: u64,
}

impl Sink {
    /// Appends whole steps along the first axis, on the current thread pool.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.written + bytes.len() as u64 > self.draft.contents.bytes() {
            return Err(Error::output(&self.draft.path, "was given more data than it has room for"));
        }
        self.draft.store.write(self.written, bytes).map_err(|cause| self.place.failed(cause))?;
        self.written += bytes.len() as u64;
        Ok(())
    }

    /// Gives the output its name, in place of any older one.
    pub fn finish(self) -> Result<()> {
        if let lacking @ 1.. = self.draft.contents.bytes() - self.written {
            return Err(Error::output(&self.draft.path, format_args!("still lacks {lacking} bytes")));
        }
        self.draft.complete(&mut || true)?;
        self.draft.publish(&self.place).and_then(|()| self.place.end())
    }
}

#[cfg(test)]
mod tests;
