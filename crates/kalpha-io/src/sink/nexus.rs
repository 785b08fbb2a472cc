//! HDF5 with the array as NeXus NXdata, at `/entry/data/data`.

use std::fs::File;
use std::io;
use std::path::Path;

use super::{Contents, Encoder, Volume, disk};
use crate::Dtype;
use crate::hdf5::{Group, GrowingDataset, Writer};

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
        let mut data = group.dataset("data", &contents.shape, contents.dtype)?;
        if let Some(volume) = &contents.volume {
            describe(&group, contents, volume)?;
            data = data.with("units", volume.unit.unwrap_or_default())?;
        }
        Ok(Self { data, writer, file: File::options().write(true).open(path)? })
    }
}

/// The place of each voxel along the axes, and how to recover values from integers.
fn describe(group: &Group, contents: &Contents, volume: &Volume) -> io::Result<()> {
    if let Some([low, step]) = volume.levels {
        // NeXus adds the offset first.
        group.number("data_offset", low / step)?;
        group.number("data_scaling_factor", step)?;
    }
    let (Some([deep, high, wide]), &[depth, height, width]) = (volume.micrometres, &contents.shape[..])
    else {
        return Ok(());
    };
    let middle = |length: usize| (length as f64 - 1.0) / 2.0;
    let axes = [
        ("z", depth, -(contents.first_index as f64), deep),
        ("y", height, middle(height), -high),
        ("x", width, middle(width), wide),
    ];
    for (name, length, origin, step) in axes {
        let places: Vec<_> = (0..length).map(|at| (at as f64 - origin) * step).collect();
        group
            .dataset(name, &[length], Dtype::F64)?
            .with("units", "um")?
            .append(bytemuck::cast_slice(&places))?;
    }
    group.set_each("axes", &["z", "y", "x"])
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
