//! An array of Zarr 2 or 3 in a folder, or the finest level of an OME-Zarr image.

mod metadata;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{Decoder, Float16, Found, RowCost, json_in, settings};
use crate::boxes::{self, count, number_in, place_in};
use crate::hdf5::{Compression, decompress};
use crate::unwritten::UnwrittenChunks;
use crate::{Dtype, Error, InputFile, Result};

struct Zarr {
    folder: InputFile,
    shape: Vec<usize>,
    dtype: Dtype,
    /// Whether `dtype` is `U16` only to carry the bits of 16-bit floats.
    is_float16: bool,
    /// The axes in the order in which a chunk stores them, the slowest first.
    axis_order: Vec<usize>,
    unwritten: UnwrittenChunks,
    /// The shape of what is decoded at once, and of what a file holds.
    chunk: Vec<usize>,
    shard: Vec<usize>,
    /// In the order of encoding.
    codecs: Vec<Codec>,
    index: Option<Index>,
    /// What starts a file's name, and what joins its numbers.
    naming: (&'static str, String),
    /// The value of a chunk that is not stored. Our own outputs have none such.
    fill: Option<Vec<u8>>,
}

/// Where a shard says which chunks it holds.
struct Index {
    codecs: Vec<Codec>,
    is_at_start: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Codec {
    BigEndian,
    Gzip,
    Compressed(Compression),
    Checksum,
}

pub(crate) fn is_store(folder: &Path) -> bool {
    ["zarr.json", ".zarray", ".zgroup"].iter().any(|name| folder.join(name).is_file())
}

pub(super) fn open(folder: &Path) -> Result<Found> {
    let array = metadata::read(folder)?;
    // Viewers want axes of time and channel, even of length 1.
    let ones = array
        .shape
        .iter()
        .take(array.shape.len().saturating_sub(3))
        .take_while(|&&length| length == 1)
        .count();
    let shape = array.shape[ones..].to_vec();
    let linked = vec![array.folder.clone()];
    // The settings are with the image, which is the folder around each of its levels.
    let image = json_in(&array.folder.path().with_file_name("zarr.json")).unwrap_or_default();
    let settings = settings::own(image["attributes"]["kalpha"].clone()).filter(|_| array.fill.is_none());
    let found = match array.is_float16 {
        true => Float16::found(shape, Squeezed(array, ones)),
        false => Found::new(shape, array.dtype, Squeezed(array, ones)),
    };
    Ok(Found { linked, ..found }.with_settings(settings))
}

/// An array without some leading axes of length 1.
struct Squeezed(Zarr, usize);

impl Squeezed {
    fn read_box(&self, leading: &[Range<usize>], out: &mut [u8]) -> Result<()> {
        let mut ranges: Vec<_> = self.0.shape.iter().map(|&length| 0..length).collect();
        ranges[self.1..][..leading.len()].clone_from_slice(leading);
        self.0.read_box(&ranges, out)
    }
}

impl Decoder for Squeezed {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.read_box(&[steps], out)
    }

    fn read_rows(&self, _: &[usize], steps: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.read_box(&[steps, rows], out)
    }

    fn row_cost(&self) -> RowCost {
        if self.0.chunk.iter().nth_back(1).is_some_and(|&rows| rows > 16) {
            RowCost::Decoding
        } else {
            RowCost::Opening
        }
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        Some(self.0.chunk[self.1..].to_vec())
    }

    fn decodes_whole_chunks(&self) -> bool {
        true
    }

    fn fill(&self) -> Option<f64> {
        let fill = self.0.dtype.number_in(self.0.fill.as_ref()?);
        Some(if self.0.is_float16 { half::f16::from_bits(fill as u16).to_f64() } else { fill })
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(self.0.unwritten.warning())
    }
}

impl Zarr {
    fn read_box(&self, wanted: &[Range<usize>], out: &mut [u8]) -> Result<()> {
        let size = self.dtype.size();
        let out = Mutex::new(out);
        let touched = boxes::chunks_touched(wanted, &self.chunk);
        (0..count(&touched)).into_par_iter().try_for_each(|number| {
            let place = place_in(&touched, number);
            let own = boxes::of_chunk(&place, &self.chunk);
            let (length, starts) = boxes::shared_lines(&own, wanted);
            let bytes = self.read_chunk(&place)?;
            let mut out = out.lock().unwrap_or_else(PoisonError::into_inner);
            for start in starts {
                out[number_in(wanted, &start) * size..][..length * size]
                    .copy_from_slice(&bytes[number_in(&own, &start) * size..][..length * size]);
            }
            Ok(())
        })
    }

    /// Puts the values of a chunk in the order that has the last axis fastest.
    fn in_c_order(&self, stored: Vec<u8>) -> Vec<u8> {
        if self.axis_order.is_sorted() {
            return stored;
        }
        let size = self.dtype.size();
        let mut strides = vec![0; self.chunk.len()];
        let mut stride = size;
        for &axis in self.axis_order.iter().rev() {
            strides[axis] = stride;
            stride *= self.chunk[axis];
        }
        let whole = boxes::of_chunk(&vec![0; self.chunk.len()], &self.chunk);
        let (length, starts) = boxes::shared_lines(&whole, &whole);
        let mut ordered = Vec::with_capacity(stored.len());
        for start in starts {
            let first: usize = start.iter().zip(&strides).map(|(at, stride)| at * stride).sum();
            let line = stored[first..].chunks(strides[strides.len() - 1]).take(length);
            line.for_each(|value| ordered.extend_from_slice(&value[..size]));
        }
        ordered
    }

    fn read_chunk(&self, place: &[usize]) -> Result<Vec<u8>> {
        let grid: Vec<_> =
            self.shard.iter().zip(&self.chunk).map(|(shard, chunk)| 0..shard / chunk).collect();
        let (outer, inner): (Vec<_>, Vec<_>) =
            place.iter().zip(&grid).map(|(at, grid)| ((at / grid.end).to_string(), at % grid.end)).unzip();
        let (start, joint) = &self.naming;
        let key = format!("{start}{}{}", if start.is_empty() { "" } else { joint }, outer.join(joint));
        let path = self.folder.path().join(&key);
        let values = self.chunk.iter().product::<usize>();
        let stored = || {
            let mut file = File::open(&path)?;
            let whole = file.metadata()?.len();
            let mut part = |start: u64, length: u64| {
                let mut bytes = Vec::new();
                file.seek(SeekFrom::Start(start))?;
                (&mut file).take(length).read_to_end(&mut bytes).map(|_| bytes)
            };
            let Some(Index { codecs, is_at_start }) = &self.index else { return part(0, whole) };
            let length = 16 * count(&grid);
            let encoded =
                (length + 4 * codecs.iter().filter(|&&codec| codec == Codec::Checksum).count()) as u64;
            let index = decode(
                part(if *is_at_start { 0 } else { whole.saturating_sub(encoded) }, encoded)?,
                codecs,
                length,
                8,
            )?;
            match bytemuck::pod_read_unaligned::<[u64; 2]>(&index[16 * number_in(&grid, &inner)..][..16]) {
                [u64::MAX, u64::MAX] => Err(io::ErrorKind::NotFound.into()),
                [start, length] => part(start, length),
            }
        };
        let decoded = stored().and_then(|bytes| {
            decode(bytes, &self.codecs, values * self.dtype.size(), self.dtype.part_size())
        });
        path.metadata().map_or(Ok(()), |member| self.folder.check_member(&member))?;
        match (decoded, &self.fill) {
            (Ok(bytes), _) => Ok(self.in_c_order(bytes)),
            (Err(cause), Some(fill))
                if cause.kind() == io::ErrorKind::NotFound && self.folder.path().is_dir() =>
            {
                self.unwritten.add(place.iter().zip(&self.chunk).map(|(at, side)| at * side).collect());
                Ok(fill.repeat(values))
            }
            (Err(cause), _) => Err(Error::input(
                &self.folder.name().join(key),
                format_args!("this chunk cannot be read: {cause}. Copy the folder again"),
            )),
        }
    }
}

/// Gives exactly `length` bytes, of numbers that have `size` each.
fn decode(mut bytes: Vec<u8>, codecs: &[Codec], length: usize, size: usize) -> io::Result<Vec<u8>> {
    let most = 2 * length + 1024;
    for codec in codecs.iter().rev() {
        match *codec {
            Codec::BigEndian => bytes.chunks_mut(size).for_each(<[u8]>::reverse),
            Codec::Compressed(compression) => bytes = decompress(compression, &bytes, most)?,
            Codec::Gzip => {
                let packed = std::mem::take(&mut bytes);
                flate2::read::GzDecoder::new(&packed[..]).take(most as u64).read_to_end(&mut bytes)?;
            }
            Codec::Checksum => {
                let stated = bytes.split_off(bytes.len().saturating_sub(4));
                if stated != crc32c::crc32c(&bytes).to_le_bytes() {
                    return Err(io::Error::other("its checksum is wrong"));
                }
            }
        }
    }
    if bytes.len() == length {
        Ok(bytes)
    } else {
        Err(io::Error::other(format!("it has {} bytes, and not {length}", bytes.len())))
    }
}
