//! NumPy's .npy format, version 1.0.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::{Contents, Encoder, disk};

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";

pub(super) struct Npy(File);

impl Npy {
    pub fn create(path: &Path, contents: &Contents) -> io::Result<Self> {
        let shape: String = contents.shape.iter().map(|length| format!("{length}, ")).collect();
        let (family, size) = (contents.dtype.family(), contents.dtype.size());
        let header = format!("{{'descr': '<{family}{size}', 'fortran_order': False, 'shape': ({shape})}}");
        // The values start on a multiple of 64 bytes, after a newline.
        let before = MAGIC.len() + 2;
        let length = (before + header.len() + 1).next_multiple_of(64) - before;
        let header = format!("{header:width$}\n", width = length - 1);
        let mut file = File::create(path)?;
        file.write_all(&[MAGIC, &(length as u16).to_le_bytes(), header.as_bytes()].concat())?;
        Ok(Self(file))
    }
}

impl Encoder for Npy {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        disk::close(self.0)
    }
}
