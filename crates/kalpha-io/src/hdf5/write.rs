//! Writing HDF5 files.

use std::io;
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

/// An empty text sets nothing.
pub(super) fn set_text(dataset: &H5Dataset, attribute: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let created = dataset.new_attr::<VarLenUnicode>().shape(()).create(attribute);
    created.and_then(|attribute| attribute.write_string(text)).map_err(to_io)
}

impl Writer {
    /// The caller holds the lock on the file.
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

/// Left to itself, the library would wait for the disk and print its own errors, for a file that is abandoned.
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

    /// A dataset of one value throughout, which takes no room.
    pub fn uniform(&self, name: &str, shape: &[usize], dtype: Dtype, value: &[u8]) -> io::Result<()> {
        let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        with_dtype!(dtype, T => self.0.new_dataset::<T>().shape(&shape).chunk(&shape).fill_value_bytes(value).create(name))
            .map(drop)
            .map_err(to_io)
    }

    /// One step to a chunk, with bitshuffle and LZ4, as detectors write it.
    pub fn packed_counts(&self, name: &str, shape: [usize; 3]) -> io::Result<GrowingDataset> {
        let shape = shape.map(|length| length as u64).to_vec();
        let chunked = self.0.new_dataset::<u16>().shape(&shape).chunk(&[1, shape[1], shape[2]]);
        let inner =
            chunked.filter_pipeline(rust_hdf5::FilterPipeline::bshuf_lz4()).create(name).map_err(to_io)?;
        Ok(GrowingDataset { inner, dtype: Dtype::U16, shape, written: 0 })
    }

    /// A virtual dataset, whose steps are those of the dataset `inner` in some files.
    pub fn joined(
        &self,
        name: &str,
        shape: &[usize],
        dtype: Dtype,
        (files, inner): (&[(String, std::ops::Range<usize>)], &str),
    ) -> io::Result<GrowingDataset> {
        let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        let inner = with_dtype!(dtype, T => {
            let mapped = files.iter().fold(self.0.new_dataset::<T>().shape(&shape), |dataset, (file, steps)| {
                let (mut start, mut end, mut own) = (vec![0; shape.len()], shape.iter().map(|length| length - 1).collect::<Vec<_>>(), shape.clone());
                (start[0], end[0], own[0]) = (steps.start as u64, steps.end as u64 - 1, steps.len() as u64);
                let place = Selection::Hyperslab { rank: shape.len(), form: Hyperslab::Blocks(vec![HyperslabBlock { start, end }]) };
                dataset.virtual_mapping(place, &file.replace('%', "%%"), inner, own, Selection::All)
            });
            // Other readers show this where a part is missing.
            if dtype == Dtype::F32 { mapped.fill_value_bytes(&f32::NAN.to_ne_bytes()) } else { mapped }.create(name)
        });
        Ok(GrowingDataset { inner: inner.map_err(to_io)?, dtype, shape, written: 0 })
    }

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

impl GrowingDataset {
    pub fn with(self, attribute: &str, text: &str) -> io::Result<Self> {
        set_text(&self.inner, attribute, text).map(|()| self)
    }

    /// Where the values start in the file, which the library does not tell. It is the first byte that changes with them.
    pub fn locate(&self, path: &Path) -> io::Result<u64> {
        let head_with = |word: u64| {
            self.write(
                &vec![0; self.shape.len()],
                &vec![1; self.shape.len()],
                &bytemuck::cast_slice(&[word; 2])[..self.dtype.size()],
            )?;
            let mut head = Vec::new();
            self.inner.file().flush().map_err(to_io)?;
            io::Read::read_to_end(&mut io::Read::take(std::fs::File::open(path)?, 1 << 16), &mut head)
                .map(|_| head)
        };
        let (one, other) = (head_with(0)?, head_with(0x0101_0101_0101_0101)?);
        match (0..one.len().min(other.len())).filter(|&at| one[at] != other[at]).collect::<Vec<_>>() {
            changed if changed.len() == self.dtype.size() => Ok(changed[0] as u64),
            _ => Err(io::Error::other("its values are not where they were expected")),
        }
    }

    /// Appends whole steps along the first axis. `bytes` must be aligned for the type.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (mut start, mut count) = (vec![0; self.shape.len()], self.shape.clone());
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
