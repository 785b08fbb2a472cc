//! NeXus HDF5 whose values are compressed.
//!
//! Only one process can add chunks to an HDF5 file. So each slice is compressed into a file of its own as it comes, and
//! those chunks are copied into the output at the end.

use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Contents, Store, disk, nexus};
use crate::hdf5::{Packing, Series};

pub(super) struct CompressedNexus {
    work: PathBuf,
    contents: Contents,
    packing: Packing,
}

impl CompressedNexus {
    pub fn new(work: &Path, contents: Contents) -> Self {
        let packing = match contents.times() {
            [] => Packing::new(&contents.shape[1..], contents.dtype),
            _ => Packing::unshared(&contents.image_shape(), contents.dtype),
        };
        Self { work: work.to_owned(), contents, packing }
    }

    /// The file of one slice. It has the length of each piece in 32 bits, and then the pieces.
    fn path(&self, slice: usize) -> PathBuf {
        self.work.join(format!("chunks-{slice}"))
    }

    /// Splits the `stored` bytes of a slice's file into its pieces.
    fn pieces<'a>(&self, stored: &'a [u8]) -> io::Result<Vec<&'a [u8]>> {
        let split = || {
            let (lengths, mut rest) = stored.split_at_checked(4 * self.packing.pieces())?;
            let lengths = lengths.as_chunks().0.iter().map(|&length| u32::from_le_bytes(length) as usize);
            lengths.map(|length| rest.split_off(..length)).collect::<Option<_>>()
        };
        split().ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}

impl Store for CompressedNexus {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let slice_bytes = self.contents.image_bytes();
        let first = (at / slice_bytes as u64) as usize;
        bytes.par_chunks(slice_bytes).enumerate().try_for_each(|(number, slice)| {
            let pieces = self.packing.pack(slice)?;
            let lengths: Vec<_> =
                pieces.iter().flat_map(|piece| (piece.len() as u32).to_le_bytes()).collect();
            let parts: Vec<_> = [&lengths].into_iter().chain(&pieces).map(Vec::as_slice).collect();
            disk::replace(&self.path(first + number), &parts)
        })
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let slice_bytes = self.contents.image_bytes() as u64;
        let stored = std::fs::read(self.path((at / slice_bytes) as usize))?;
        self.packing.unpack_part(&self.pieces(&stored)?, (at % slice_bytes) as usize, out)
    }

    fn complete(&self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        let Contents { shape, dtype, .. } = &self.contents;
        nexus::create(&self.work.join("whole"), &self.contents, |group, unit| {
            let create = if self.contents.times().is_empty() { Series::create } else { Series::of_volumes };
            let mut series = create(group, "data", &shape[1..], *dtype, unit)?;
            for slice in 0..self.contents.image_count() {
                if !goes_on() {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                series.append_packed(&self.pieces(&std::fs::read(self.path(slice))?)?)?;
            }
            series.finish()
        })
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        nexus::publish(&self.work, target, 1)
    }
}
