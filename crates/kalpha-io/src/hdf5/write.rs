//! Writing HDF5 files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rust_hdf5::format::selection::{Hyperslab, HyperslabBlock, Selection};
use rust_hdf5::{Complex32, Complex64, FillTime, H5Dataset, H5File, H5Group, Hdf5Error, VarLenUnicode};

use crate::{Dtype, with_dtype};

pub(crate) struct Writer {
    file: Option<H5File>,
    root: Group,
}

pub(crate) struct Group(pub(super) H5Group);

/// A contiguous dataset that is written in order along its first axis.
pub(crate) struct GrowingDataset {
    inner: H5Dataset,
    dtype: Dtype,
    shape: Vec<u64>,
    written: u64,
}

pub(super) fn to_io(error: Hdf5Error) -> io::Error {
    match error {
        Hdf5Error::Io(cause) => cause,
        other => io::Error::other(other.to_string()),
    }
}

/// Sets a text attribute of a dataset, unless the text is empty.
pub(super) fn set_text(dataset: &H5Dataset, attribute: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let created = dataset.new_attr::<VarLenUnicode>().shape(()).create(attribute);
    created.and_then(|attribute| attribute.write_string(text)).map_err(to_io)
}

impl Writer {
    /// Creates a file without locking it, since the caller holds the lock.
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = H5File::options().no_locking().create(path).map_err(to_io)?;
        Ok(Self { root: Group(file.root_group()), file: Some(file) })
    }

    pub fn root(&self) -> &Group {
        &self.root
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.file.take().map_or(Ok(()), H5File::close_no_sync).map_err(to_io)
    }
}

/// Closes an abandoned file. The library's own closing would wait for the disk, and print its errors.
impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

impl Group {
    pub fn group(&self, name: &str) -> io::Result<Self> {
        self.0.create_group(name).map(Self).map_err(to_io)
    }

    pub fn set(&self, attribute: &str, text: &str) -> io::Result<()> {
        self.0.set_attr_string(attribute, text).map_err(to_io)
    }

    pub fn set_each(&self, attribute: &str, texts: &[&str]) -> io::Result<()> {
        self.0.set_attr_string_array(attribute, texts).map_err(to_io)
    }

    pub fn number(&self, name: &str, value: f64) -> io::Result<()> {
        self.0
            .new_dataset::<f64>()
            .scalar()
            .create(name)
            .and_then(|dataset| dataset.write_raw(&[value]))
            .map_err(to_io)
    }

    pub fn with(self, attribute: &str, text: &str) -> io::Result<Self> {
        self.set(attribute, text).map(|()| self)
    }

    pub fn text(&self, name: &str, text: &str) -> io::Result<()> {
        self.0.write_vlen_strings_nd(name, &[text], &[]).map(drop).map_err(to_io)
    }

    /// Creates a dataset of one value throughout, which takes no room.
    pub fn uniform(&self, name: &str, shape: &[usize], dtype: Dtype, value: &[u8]) -> io::Result<()> {
        let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        with_dtype!(dtype, T => self.0.new_dataset::<T>().shape(&shape).chunk(&shape).fill_value_bytes(value).create(name))
            .map(drop)
            .map_err(to_io)
    }

    /// Creates a dataset of 16-bit counts as detectors write it: one frame to a chunk, with bitshuffle and LZ4.
    pub fn packed_counts(&self, name: &str, shape: [usize; 3]) -> io::Result<GrowingDataset> {
        let shape = shape.map(|length| length as u64).to_vec();
        let chunked = self.0.new_dataset::<u16>().shape(&shape).chunk(&[1, shape[1], shape[2]]);
        let inner =
            chunked.filter_pipeline(rust_hdf5::FilterPipeline::bshuf_lz4()).create(name).map_err(to_io)?;
        Ok(GrowingDataset { inner, dtype: Dtype::U16, shape, written: 0 })
    }

    /// Creates a virtual dataset from `sources`, each of which is a file's name and the steps that the file holds.
    /// `source_dataset` is the path of those steps within each file.
    pub fn virtual_dataset(
        &self,
        name: &str,
        shape: &[usize],
        dtype: Dtype,
        sources: &[(String, std::ops::Range<usize>)],
        source_dataset: &str,
    ) -> io::Result<GrowingDataset> {
        let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        let inner = with_dtype!(dtype, T => {
            let mut builder = self.0.new_dataset::<T>().shape(&shape);
            for (file, steps) in sources {
                let selection = select_steps(&shape, steps);
                let escaped_file = file.replace('%', "%%");
                let mut source_shape = shape.clone();
                source_shape[0] = steps.len() as u64;
                builder = builder.virtual_mapping(selection, &escaped_file, source_dataset, source_shape, Selection::All);
            }
            if dtype == Dtype::F32 {
                // Other readers show the fill value where a source is missing.
                builder = builder.fill_value_bytes(&f32::NAN.to_ne_bytes());
            }
            builder.create(name)
        });
        Ok(GrowingDataset { inner: inner.map_err(to_io)?, dtype, shape, written: 0 })
    }

    /// Creates a contiguous dataset, whose values are appended later.
    pub fn dataset(&self, name: &str, shape: &[usize], dtype: Dtype) -> io::Result<GrowingDataset> {
        let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        macro_rules! create {
            ($T:ty) => {
                self.0.new_dataset::<$T>().shape(&shape).fill_time(FillTime::Never).create(name)
            };
        }
        let inner = match dtype {
            Dtype::C64 => create!(Complex32),
            Dtype::C128 => create!(Complex64),
            _ => with_dtype!(dtype, T => create!(T)),
        };
        Ok(GrowingDataset { inner: inner.map_err(to_io)?, dtype, shape, written: 0 })
    }
}

/// Selects whole `steps` along the first axis of a dataset.
fn select_steps(shape: &[u64], steps: &std::ops::Range<usize>) -> Selection {
    let mut start = vec![0; shape.len()];
    start[0] = steps.start as u64;
    // A block's end is its last index.
    let mut end: Vec<_> = shape.iter().map(|length| length - 1).collect();
    end[0] = steps.end as u64 - 1;
    Selection::Hyperslab { rank: shape.len(), form: Hyperslab::Blocks(vec![HyperslabBlock { start, end }]) }
}

impl GrowingDataset {
    pub fn with(self, attribute: &str, text: &str) -> io::Result<Self> {
        set_text(&self.inner, attribute, text).map(|()| self)
    }

    /// Finds where the values start in the file, which the library does not tell. The first value is written twice,
    /// differently, and the start is the first byte of the file that changes.
    pub fn locate(&self, path: &Path) -> io::Result<u64> {
        let one = self.file_start_with_first_value(path, 0)?;
        let other = self.file_start_with_first_value(path, 0x0101_0101_0101_0101)?;
        let changed: Vec<_> = (0..one.len().min(other.len())).filter(|&at| one[at] != other[at]).collect();
        if changed.len() != self.dtype.size() {
            return Err(io::Error::other("its values are not where they were expected"));
        }
        Ok(changed[0] as u64)
    }

    /// Fills the first value with the bytes of `word`, and gives the first 64 KiB of the file at `path`.
    fn file_start_with_first_value(&self, path: &Path, word: u64) -> io::Result<Vec<u8>> {
        let axes = self.shape.len();
        self.write(&vec![0; axes], &vec![1; axes], &bytemuck::cast_slice(&[word; 2])[..self.dtype.size()])?;
        self.inner.file().flush().map_err(to_io)?;
        let mut start = Vec::new();
        File::open(path)?.take(1 << 16).read_to_end(&mut start)?;
        Ok(start)
    }

    /// Appends whole steps along the first axis. `bytes` must be aligned for the type.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut start = vec![0; self.shape.len()];
        let mut count = self.shape.clone();
        start[0] = self.written;
        count[0] = (bytes.len() / self.dtype.size()) as u64 / self.shape[1..].iter().product::<u64>().max(1);
        self.written += count[0];
        self.write(&start, &count, bytes)
    }

    fn write(&self, start: &[u64], count: &[u64], bytes: &[u8]) -> io::Result<()> {
        macro_rules! write_complex {
            ($T:ident) => {{
                let values: Vec<_> =
                    bytemuck::cast_slice(bytes).iter().map(|&[re, im]: &[_; 2]| $T { re, im }).collect();
                self.inner.write_slice(start, count, &values)
            }};
        }
        match self.dtype {
            Dtype::C64 => write_complex!(Complex32),
            Dtype::C128 => write_complex!(Complex64),
            _ => with_dtype!(self.dtype, T => self.inner.write_slice::<T>(start, count, bytemuck::cast_slice(bytes))),
        }
        .map_err(to_io)
    }
}
