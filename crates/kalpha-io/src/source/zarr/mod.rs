//! An array of Zarr 2 or 3 in a folder, or the finest level of an OME-Zarr image.

mod metadata;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{Decoder, Found, RowCost};
use crate::hdf5::{Compression, decompress};
use crate::{Dtype, Error, Result};

struct Zarr {
    folder: PathBuf,
    shape: Vec<usize>,
    dtype: Dtype,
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
    let (shape, dtype, linked) = (array.shape.clone(), array.dtype, vec![array.folder.clone()]);
    // Viewers want axes of time and channel, even of length 1.
    let ones = shape.iter().take(shape.len().saturating_sub(3)).take_while(|&&length| length == 1).count();
    Ok(Found {
        shape: shape[ones..].to_vec(),
        dtype,
        dataset: None,
        linked,
        decoder: Box::new(Squeezed(array, ones)),
    })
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
}

/// The `number`th place of a box, with the last axis fastest.
fn place_in(ranges: &[Range<usize>], mut number: usize) -> Vec<usize> {
    let mut place = vec![0; ranges.len()];
    for (at, range) in place.iter_mut().zip(ranges).rev() {
        (*at, number) = (range.start + number % range.len(), number / range.len());
    }
    place
}

fn number_in(ranges: &[Range<usize>], place: &[usize]) -> usize {
    ranges.iter().zip(place).fold(0, |number, (range, at)| number * range.len() + at - range.start)
}

fn count(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).product()
}

impl Zarr {
    fn read_box(&self, wanted: &[Range<usize>], out: &mut [u8]) -> Result<()> {
        let (size, out) = (self.dtype.size(), Mutex::new(out));
        let touched: Vec<_> = wanted
            .iter()
            .zip(&self.chunk)
            .map(|(range, &side)| range.start / side..range.end.div_ceil(side))
            .collect();
        (0..count(&touched)).into_par_iter().try_for_each(|number| {
            let place = place_in(&touched, number);
            let own: Vec<_> =
                place.iter().zip(&self.chunk).map(|(at, side)| at * side..(at + 1) * side).collect();
            let mut starts: Vec<_> = own
                .iter()
                .zip(wanted)
                .map(|(own, wanted)| own.start.max(wanted.start)..own.end.min(wanted.end))
                .collect();
            let run =
                starts.last_mut().map_or(0, |last| std::mem::replace(last, last.start..last.start + 1).len())
                    * size;
            let (bytes, mut out) =
                (self.read_chunk(&place)?, out.lock().unwrap_or_else(PoisonError::into_inner));
            for start in (0..count(&starts)).map(|line| place_in(&starts, line)) {
                out[number_in(wanted, &start) * size..][..run]
                    .copy_from_slice(&bytes[number_in(&own, &start) * size..][..run]);
            }
            Ok(())
        })
    }

    fn read_chunk(&self, place: &[usize]) -> Result<Vec<u8>> {
        let grid: Vec<_> =
            self.shard.iter().zip(&self.chunk).map(|(shard, chunk)| 0..shard / chunk).collect();
        let (outer, inner): (Vec<_>, Vec<_>) =
            place.iter().zip(&grid).map(|(at, grid)| ((at / grid.end).to_string(), at % grid.end)).unzip();
        let (start, joint) = &self.naming;
        let path = self.folder.join(format!(
            "{start}{}{}",
            if start.is_empty() { "" } else { joint },
            outer.join(joint)
        ));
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
        match (decoded, &self.fill) {
            (Err(cause), Some(fill)) if cause.kind() == io::ErrorKind::NotFound => Ok(fill.repeat(values)),
            (decoded, _) => decoded.map_err(|cause| {
                Error::input(&path, format_args!("this chunk cannot be read: {cause}. Copy the folder again"))
            }),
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
