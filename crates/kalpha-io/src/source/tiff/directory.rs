//! What the directory of one TIFF page says.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use tiff::TiffResult;
use tiff::decoder::Decoder;
use tiff::tags::{ByteOrder, IfdPointer, Tag};

use crate::{Dtype, decode_text};

const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
const LONGEST_DESCRIPTION: u64 = 1 << 28;

/// The directories of one open file.
pub(super) struct Directories<'a> {
    decoder: Decoder<BufReader<&'a File>>,
    is_big_tiff: bool,
}

/// The size and the type of a page's image.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Kind {
    pub width: usize,
    pub height: usize,
    pub bits: usize,
    /// TIFF's `SampleFormat`.
    pub format: u64,
}

/// One page. Its image is stored in segments, which are strips or tiles.
pub(super) struct Page {
    /// Where the page's directory is in the file.
    pub place: u64,
    /// Where the next page's directory is.
    pub next: Option<u64>,
    pub kind: Kind,
    /// Whether the page is a thumbnail or another smaller copy of an image.
    pub is_reduced: bool,
    /// A feature of the page that cannot be read, with the remedy.
    pub obstacle: Option<String>,
    pub compression: u64,
    pub predictor: u64,
    pub is_big_endian: bool,
    pub is_tiled: bool,
    /// The rows and the columns of a segment.
    pub segment: [usize; 2],
    pub segment_starts: Vec<u64>,
    pub segment_lengths: Vec<u64>,
}

impl<'a> Directories<'a> {
    pub fn new(mut file: &'a File) -> TiffResult<Self> {
        let mut header = [0; 4];
        file.read_exact(&mut header).and_then(|()| file.rewind())?;
        Ok(Self { decoder: Decoder::new(BufReader::new(file))?, is_big_tiff: header[2..].contains(&b'+') })
    }

    /// Where the directory of the first page is.
    pub fn first(&mut self) -> u64 {
        self.decoder.ifd_pointer().map_or(0, |pointer| pointer.0)
    }

    pub fn page(&mut self, place: u64) -> TiffResult<Page> {
        let is_big_endian = self.decoder.byte_order() == ByteOrder::BigEndian;
        let directory = self.decoder.read_directory(IfdPointer(place))?;
        let mut tags = self.decoder.read_directory_tags(&directory);
        let mut all = |tag| tags.find_tag_unsigned_vec::<u64>(tag).map(Option::unwrap_or_default);
        let is_tiled = directory.contains(Tag::TileOffsets);
        let segment_starts = all(if is_tiled { Tag::TileOffsets } else { Tag::StripOffsets })?;
        let segment_lengths = all(if is_tiled { Tag::TileByteCounts } else { Tag::StripByteCounts })?;
        let mut first = |tag, default: u64| all(tag).map(|values| values.first().copied().unwrap_or(default));
        let side = |length: u64| length.min(u32::MAX.into()) as usize;
        let kind = Kind {
            width: side(first(Tag::ImageWidth, 0)?),
            height: side(first(Tag::ImageLength, 0)?),
            bits: side(first(Tag::BitsPerSample, 1)?),
            format: first(Tag::SampleFormat, 1)?,
        };
        let segment = match is_tiled {
            true => [side(first(Tag::TileLength, 0)?), side(first(Tag::TileWidth, 0)?)],
            false => [side(first(Tag::RowsPerStrip, u64::MAX)?).min(kind.height), kind.width],
        };
        let obstacle = find_obstacle(&mut first, &segment_lengths)?;
        Ok(Page {
            place,
            next: directory.next().map(|pointer| pointer.0),
            kind,
            is_reduced: first(Tag::NewSubfileType, 0)? & 1 == 1 || first(Tag::SubfileType, 1)? == 2,
            obstacle,
            compression: first(Tag::Compression, 1)?,
            predictor: first(Tag::Predictor, 1)?,
            is_big_endian,
            is_tiled,
            segment,
            segment_starts,
            segment_lengths,
        })
    }

    /// Each `ImageDescription` of a page. The library gives only the last of several, and none that is not UTF-8.
    pub fn descriptions(&mut self, place: u64) -> io::Result<Vec<String>> {
        let word = if self.is_big_tiff { 8 } else { 4 };
        self.decoder.inner().seek(SeekFrom::Start(place))?;
        let entries = self.read_number(if self.is_big_tiff { 8 } else { 2 })?;
        let mut texts = Vec::new();
        for _ in 0..entries {
            let tag = self.read_number(2)?;
            let _type = self.read_number(2)?;
            let length = self.read_number(word)?;
            let start = self.read_number(word)?;
            // A text that is short enough to stand in its entry says nothing.
            if tag == u64::from(Tag::ImageDescription.to_u16()) && length > word as u64 {
                texts.push((start, length.min(LONGEST_DESCRIPTION)));
            }
        }
        let mut read = |(start, length): (u64, u64)| {
            let mut bytes = Vec::new();
            self.decoder.inner().seek(SeekFrom::Start(start))?;
            self.decoder.inner().take(length).read_to_end(&mut bytes)?;
            Ok(decode_text(&bytes).trim_end_matches('\0').to_owned())
        };
        texts.into_iter().map(&mut read).collect()
    }

    fn read_number(&mut self, size: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.decoder.inner().read_exact(&mut bytes[..size])?;
        if self.decoder.byte_order() == ByteOrder::BigEndian {
            bytes[..size].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }
}

/// A feature of a page that cannot be read, with the remedy. `first` gives a tag's first value, or else a default.
fn find_obstacle(
    first: &mut impl FnMut(Tag, u64) -> TiffResult<u64>,
    segment_lengths: &[u64],
) -> TiffResult<Option<String>> {
    let orientation = first(Tag::Orientation, 1)?;
    // MinIsWhite, 0, only says how to show the values, so they are read as they are stored.
    let is_colour = first(Tag::SamplesPerPixel, 1)? != 1 || first(Tag::PhotometricInterpretation, 1)? > 1;
    Ok(if is_colour {
        Some("colour or a palette. Save it as grey (in tifffile, photometric='minisblack')".into())
    } else if first(IMAGE_DEPTH, 1)? > 1 {
        Some("several planes (ImageDepth). Save the file again as a plain stack".into())
    } else if first(Tag::FillOrder, 1)? != 1 {
        Some("its bits in reverse order (FillOrder). Save the file again as a plain stack".into())
    } else if segment_lengths.contains(&0) {
        Some("empty strips or tiles. Save the file again as a plain stack".into())
    } else if (2..=8).contains(&orientation) {
        Some(format!(
            "the Orientation {orientation}, which some programs apply and others ignore, so it may come out mirrored. \
             Save it upright, or set the tag to 1, as with tiffset -s 274 1"
        ))
    } else {
        None
    })
}

impl Kind {
    /// The type in which the samples are given. Narrow integers and 16-bit floats are widened.
    pub fn dtype(self) -> Option<Dtype> {
        match (self.format, self.bits) {
            (1, 1..=16) => Dtype::of('u', self.bits.div_ceil(8)),
            (3, 16) => Some(Dtype::F32),
            (format @ 1..=3, bits) if bits.is_multiple_of(8) => {
                Dtype::of(['u', 'i', 'f'][format as usize - 1], bits / 8)
            }
            _ => None,
        }
    }
}

impl Page {
    /// Where the samples start, if they lie there in one piece, and in the type `dtype`.
    pub fn plain_start(&self, dtype: Dtype) -> Option<u64> {
        let Kind { width, height, bits, .. } = self.kind;
        let start = *self.segment_starts.first()?;
        let mut segments = self.segment_starts.iter().zip(&self.segment_lengths);
        let end = segments
            .try_fold(start, |end, (&own, &length)| own.checked_add(length).filter(|_| own == end))?;
        let is_coded =
            self.is_tiled || self.compression != 1 || self.predictor != 1 || bits != 8 * dtype.size();
        (!is_coded && u128::from(end - start) == width as u128 * height as u128 * dtype.size() as u128)
            .then_some(start)
    }
}
