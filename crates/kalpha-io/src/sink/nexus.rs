//! HDF5 with the array as NeXus NXdata, at `/entry/data/data`.

use std::fs::File;
use std::io;
use std::path::Path;

use super::{Contents, Encoder, disk};
use crate::hdf5::{GrowingDataset, Writer};

pub(super) struct Nexus {
    data: GrowingDataset,
    writer: Writer,
    /// A second handle, since the library does not report a failure to close its own.
    file: File,
}

impl Nexus {
    pub fn create(path: &Path, contents: &Contents) -> io::Result<Self> {
        let writer = Writer::create(path)?;
        writer.root().set("default", "entry")?;
        let entry = writer.root().group("entry")?.with("NX_class", "NXentry")?.with("default", "data")?;
        let process = entry.group("process")?.with("NX_class", "NXprocess")?;
        process.text("program", "kalpha")?;
        process.text("version", env!("CARGO_PKG_VERSION"))?;
        let settings = process.group("settings")?.with("NX_class", "NXnote")?;
        settings.text("type", "application/json")?;
        settings.text("data", &contents.provenance)?;
        let group = entry.group("data")?.with("NX_class", "NXdata")?.with("signal", "data")?;
        let data = group.dataset("data", &contents.shape, contents.dtype)?;
        Ok(Self { data, writer, file: File::options().write(true).open(path)? })
    }
}

impl Encoder for Nexus {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.data.append(bytes)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        drop(self.data);
        self.writer.close()?;
        disk::close(self.file)
    }
}
