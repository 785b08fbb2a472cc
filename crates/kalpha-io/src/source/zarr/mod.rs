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
    /// The shape of what is decoded at once.
    chunk: Vec<usize>,
    /// The shape of what one file holds. Without sharding, that is one chunk.
    shard: Vec<usize>,
    /// The codecs of a chunk, in the order of encoding.
    codecs: Vec<Codec>,
    index: Option<Index>,
    /// What starts the name of a shard's file.
    key_prefix: &'static str,
    /// What joins the numbers in the name of a shard's file.
    key_separator: String,
    /// The value of a chunk that is not stored. Outputs of kalpha store all chunks, and have no such value.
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
    let dropped_axes = array
        .shape
        .iter()
        .take(array.shape.len().saturating_sub(3))
        .take_while(|&&length| length == 1)
        .count();
    let shape = array.shape[dropped_axes..].to_vec();
    let linked = vec![array.folder.clone()];
    // The settings are with the image, which is the folder around each of its levels.
    let image = json_in(&array.folder.path().with_file_name("zarr.json")).unwrap_or_default();
    let settings = settings::own(image["attributes"]["kalpha"].clone()).filter(|_| array.fill.is_none());
    let found = match array.is_float16 {
        true => Float16::found(shape, Squeezed { array, dropped_axes }),
        false => Found::new(shape, array.dtype, Squeezed { array, dropped_axes }),
    };
    Ok(Found { linked, ..found }.with_settings(settings))
}

/// An array without some leading axes of length 1.
struct Squeezed {
    array: Zarr,
    dropped_axes: usize,
}

impl Squeezed {
    fn read_box(&self, leading: &[Range<usize>], out: &mut [u8]) -> Result<()> {
        let mut ranges: Vec<_> = self.array.shape.iter().map(|&length| 0..length).collect();
        ranges[self.dropped_axes..][..leading.len()].clone_from_slice(leading);
        self.array.read_box(&ranges, out)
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
        if self.array.chunk.iter().nth_back(1).is_some_and(|&rows| rows > 16) {
            RowCost::Decoding
        } else {
            RowCost::Opening
        }
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        Some(self.array.chunk[self.dropped_axes..].to_vec())
    }

    fn decodes_whole_chunks(&self) -> bool {
        true
    }

    fn fill(&self) -> Option<f64> {
        let fill = self.array.dtype.number_in(self.array.fill.as_ref()?);
        Some(if self.array.is_float16 { half::f16::from_bits(fill as u16).to_f64() } else { fill })
    }

    fn lacks_chunk_files(&self) -> bool {
        self.array.lacks_chunk_files()
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(self.array.unwritten.warning())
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

    /// Whether the file of any shard is absent, or is too short for a chunk that is stored as it is.
    fn lacks_chunk_files(&self) -> bool {
        let is_plain = self.codecs.is_empty() && self.index.is_none();
        let least_bytes = if is_plain { self.chunk.iter().product::<usize>() * self.dtype.size() } else { 1 };
        let whole: Vec<_> = self.shape.iter().map(|&length| 0..length).collect();
        let shards = boxes::chunks_touched(&whole, &self.shard);
        // With one chunk in each shard, a place in the grid of chunks is also one in the grid of shards.
        let one_chunk = vec![0..1; shards.len()];
        (0..count(&shards)).into_par_iter().any(|number| {
            let path = self.folder.path().join(self.shard_key(&place_in(&shards, number), &one_chunk));
            !path.metadata().is_ok_and(|file| file.is_file() && file.len() >= least_bytes as u64)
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

    /// The name of the file that holds the chunk at `place` in the grid of chunks.
    fn shard_key(&self, place: &[usize], chunks_in_shard: &[Range<usize>]) -> String {
        let numbers = place.iter().zip(chunks_in_shard).map(|(at, chunks)| (at / chunks.end).to_string());
        let prefix = (!self.key_prefix.is_empty()).then(|| self.key_prefix.to_owned());
        prefix.into_iter().chain(numbers).collect::<Vec<_>>().join(&self.key_separator)
    }

    /// Reads the chunk at `place`, still encoded, from the file of its shard. A chunk that is not stored is `NotFound`.
    fn read_encoded(
        &self,
        path: &Path,
        place: &[usize],
        chunks_in_shard: &[Range<usize>],
    ) -> io::Result<Vec<u8>> {
        let mut file = File::open(path)?;
        let file_bytes = file.metadata()?.len();
        let mut read_part = |start: u64, length: u64| {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(start))?;
            (&mut file).take(length).read_to_end(&mut bytes).map(|_| bytes)
        };
        let Some(Index { codecs, is_at_start }) = &self.index else { return read_part(0, file_bytes) };

        // The index has two 64-bit numbers for each chunk: its start and its length.
        let index_bytes = 16 * count(chunks_in_shard);
        let checksums = codecs.iter().filter(|&&codec| codec == Codec::Checksum).count();
        let encoded_bytes = (index_bytes + 4 * checksums) as u64;
        let index_start = if *is_at_start { 0 } else { file_bytes.saturating_sub(encoded_bytes) };
        let index = decode(read_part(index_start, encoded_bytes)?, codecs, index_bytes, 8)?;

        let place_in_shard: Vec<_> =
            place.iter().zip(chunks_in_shard).map(|(at, chunks)| at % chunks.end).collect();
        let entry = &index[16 * number_in(chunks_in_shard, &place_in_shard)..][..16];
        match bytemuck::pod_read_unaligned::<[u64; 2]>(entry) {
            [u64::MAX, u64::MAX] => Err(io::ErrorKind::NotFound.into()),
            [start, length] => read_part(start, length),
        }
    }

    /// The values of the chunk at `place` in the grid of chunks, with the last axis fastest.
    fn read_chunk(&self, place: &[usize]) -> Result<Vec<u8>> {
        let chunks_in_shard: Vec<_> =
            self.shard.iter().zip(&self.chunk).map(|(shard, chunk)| 0..shard / chunk).collect();
        let key = self.shard_key(place, &chunks_in_shard);
        let path = self.folder.path().join(&key);
        let values = self.chunk.iter().product::<usize>();
        let decoded = self.read_encoded(&path, place, &chunks_in_shard).and_then(|bytes| {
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

/// Undoes the `codecs`. The result must be exactly `length` bytes, of numbers that have `size` bytes each.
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
