//! Formats that are a header and then all values: .npy, MRC and a TIFF stack. The header is written last, so nothing can
//! open the file before it is whole.

use std::io;
use std::path::{Path, PathBuf};

use super::{Contents, Store, disk};

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";

pub(super) struct Flat {
    pub path: PathBuf,
    pub header: Vec<u8>,
}

/// The header of a .npy file, in version 1.0 of that format.
pub(super) fn npy_header(contents: &Contents) -> Vec<u8> {
    let shape: String = contents.shape.iter().map(|length| format!("{length}, ")).collect();
    let family = contents.dtype.family();
    let size = contents.dtype.size();
    let header = format!("{{'descr': '<{family}{size}', 'fortran_order': False, 'shape': ({shape})}}");
    // The values start on a multiple of 64 bytes, after a newline.
    let before = MAGIC.len() + 2;
    let length = (before + header.len() + 1).next_multiple_of(64) - before;
    let header = format!("{header:width$}\n", width = length - 1);
    [MAGIC, &(length as u16).to_le_bytes(), header.as_bytes()].concat()
}

impl Store for Flat {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        disk::write_large_at(&self.path, self.header.len() as u64 + at, bytes)
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        disk::read_at(&self.path, self.header.len() as u64 + at, out)
    }

    fn complete(&self, _: &mut dyn FnMut() -> bool) -> io::Result<()> {
        disk::write_at(&self.path, 0, &[&self.header])
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        disk::give_name(&self.path, target)
    }
}
