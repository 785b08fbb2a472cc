//! Writing HDF5 files.

use std::io;
use std::path::Path;

use rust_hdf5::{FillTime, H5Dataset, H5File, H5Group, Hdf5Error, VarLenUnicode};

use crate::{Dtype, with_dtype};

pub(crate) struct Writer(H5File);

pub(crate) struct Group(H5Group);

/// A contiguous dataset that is written in order along its first axis.
pub(crate) struct GrowingDataset {
    inner: H5Dataset,
    dtype: Dtype,
    shape: Vec<u64>,
    written: u64,
}

fn to_io(error: Hdf5Error) -> io::Error {
    match error {
        Hdf5Error::Io(cause) => cause,
        other => io::Error::other(other.to_string()),
    }
}

impl Writer {
    /// The caller holds the lock on the file.
    pub fn create(path: &Path) -> io::Result<Self> {
        H5File::options().no_locking().create(path).map(Self).map_err(to_io)
    }

    pub fn root(&self) -> Group {
        Group(self.0.root_group())
    }

    pub fn close(self) -> io::Result<()> {
        self.0.close_no_sync().map_err(to_io)
    }
}

impl Group {
    pub fn group(&self, name: &str) -> io::Result<Self> {
        self.0.create_group(name).map(Self).map_err(to_io)
    }

    pub fn with(self, attribute: &str, text: &str) -> io::Result<Self> {
        self.0.set_attr_string(attribute, text).map_err(to_io)?;
        Ok(self)
    }

    pub fn text(&self, name: &str, text: &str) -> io::Result<()> {
        self.0.write_vlen_strings_nd(name, &[text], &[]).map(drop).map_err(to_io)
    }

    pub fn dataset(&self, name: &str, shape: &[usize], dtype: Dtype) -> io::Result<GrowingDataset> {
        let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        let inner = with_dtype!(dtype, T => self.0.new_dataset::<T>().shape(&shape).fill_time(FillTime::Never).create(name));
        Ok(GrowingDataset { inner: inner.map_err(to_io)?, dtype, shape, written: 0 })
    }
}

impl GrowingDataset {
    pub fn with(self, attribute: &str, text: &str) -> io::Result<Self> {
        let created = self.inner.new_attr::<VarLenUnicode>().shape(()).create(attribute);
        created.and_then(|attribute| attribute.write_string(text)).map_err(to_io)?;
        Ok(self)
    }

    /// Appends whole steps along the first axis. `bytes` must be aligned for the type.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (mut start, mut count) = (vec![0; self.shape.len()], self.shape.clone());
        start[0] = self.written;
        count[0] = (bytes.len() / self.dtype.size()) as u64 / self.shape[1..].iter().product::<u64>().max(1);
        self.written += count[0];
        with_dtype!(self.dtype, T => self.inner.write_slice::<T>(&start, &count, bytemuck::cast_slice(bytes)))
            .map_err(to_io)
    }
}
