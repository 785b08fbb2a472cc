//! Decoding the strips or tiles of a TIFF page.
//!
//! The library's own decoder lacks 12-bit samples, needs a C compiler for zstd, and inverts MinIsWhite.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::directory::{Kind, Page};
use crate::dtype::widen_float16;
use crate::hdf5::{Compression, decompress};

const NONE: u64 = 1;
const LZW: u64 = 5;
const DEFLATE: u64 = 8;
const OLD_DEFLATE: u64 = 32946;
const PACKBITS: u64 = 32773;
const ZSTD: u64 = 50000;
const HORIZONTAL_PREDICTOR: u64 = 2;
const FLOAT_PREDICTOR: u64 = 3;
/// A tile may be larger than its image, but is not believed to have more pixels than the image and this besides.
const LARGEST_SPARE_TILE: usize = 1 << 22;

/// Says what keeps a page's segments from being decoded, and the remedy.
pub(super) fn check(page: &Page) -> Result<(), String> {
    let Kind { width, height, bits, format } = page.kind;
    let [rows, columns] = page.segment;
    let fits_predictor = match page.predictor {
        1 => true,
        HORIZONTAL_PREDICTOR => bits.is_multiple_of(8),
        FLOAT_PREDICTOR => format == 3,
        _ => false,
    };
    let is_consistent = || {
        let needed = height.div_ceil(rows) * width.div_ceil(columns);
        let most_pixels = (width * height).saturating_mul(4).saturating_add(LARGEST_SPARE_TILE);
        page.segment_starts.len().min(page.segment_lengths.len()) >= needed && rows * columns <= most_pixels
    };
    if ![NONE, LZW, DEFLATE, OLD_DEFLATE, PACKBITS, ZSTD].contains(&page.compression) || !fits_predictor {
        Err(format!(
            "the compression {} with the predictor {}, which cannot be read. Save it plain, or with deflate, LZW or zstd",
            page.compression, page.predictor
        ))
    } else if [width, height, rows, columns].contains(&0) || !is_consistent() {
        Err("strips or tiles that do not fit its size. The file is damaged: copy it again".into())
    } else {
        Ok(())
    }
}

/// Decodes the segments that hold `rows` of a page that has passed [`check`].
pub(super) fn read_rows(file: &File, page: &Page, rows: Range<usize>, out: &mut [u8]) -> io::Result<()> {
    let Kind { width, height, .. } = page.kind;
    let [segment_rows, segment_columns] = page.segment;
    let size = out.len() / rows.len() / width;
    let across = width.div_ceil(segment_columns);
    let stored_line_bytes = (segment_columns * page.kind.bits).div_ceil(8);
    let mut line = vec![0; segment_columns * size];
    for band in rows.start / segment_rows..rows.end.div_ceil(segment_rows) {
        let top = band * segment_rows;
        let stored_rows = if page.is_tiled { segment_rows } else { segment_rows.min(height - top) };
        for tile in 0..across {
            let left = tile * segment_columns;
            let length = segment_columns.min(width - left) * size;
            let mut bytes = read_segment(file, page, band * across + tile, stored_rows * stored_line_bytes)?;
            let lines = (top..).zip(bytes.chunks_mut(stored_line_bytes));
            for (row, stored) in lines.filter(|(row, _)| rows.contains(row)) {
                decode_line(page, stored, &mut line);
                out[((row - rows.start) * width + left) * size..][..length].copy_from_slice(&line[..length]);
            }
        }
    }
    Ok(())
}

/// The first `length` bytes of a segment, decompressed.
fn read_segment(mut file: &File, page: &Page, segment: usize, length: usize) -> io::Result<Vec<u8>> {
    let mut packed = Vec::new();
    file.seek(SeekFrom::Start(page.segment_starts[segment]))?;
    file.take(page.segment_lengths[segment]).read_to_end(&mut packed)?;
    let mut bytes = Vec::new();
    match page.compression {
        NONE => bytes = packed,
        ZSTD => bytes = decompress(Compression::Zstd, &packed, 2 * length + LARGEST_SPARE_TILE)?,
        LZW => bytes = unpack_lzw(&packed, length)?,
        PACKBITS => bytes = unpack_bits(&packed, length),
        _ => {
            _ = flate2::bufread::ZlibDecoder::new(&packed[..]).take(length as u64).read_to_end(&mut bytes)?
        }
    }
    if bytes.len() < length {
        return Err(io::Error::other(
            "a strip or tile is cut short. The file is damaged or incomplete: copy it again",
        ));
    }
    bytes.truncate(length);
    Ok(bytes)
}

fn unpack_lzw(mut packed: &[u8], length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = bytemuck::try_zeroed_vec(length).map_err(|()| io::ErrorKind::OutOfMemory)?;
    let mut decoder = weezl::decode::Configuration::with_tiff_size_switch(weezl::BitOrder::Msb, 8)
        .with_yield_on_full_buffer(true)
        .build();
    let mut filled = 0;
    while filled < length {
        let step = decoder.decode_bytes(packed, &mut bytes[filled..]);
        packed = &packed[step.consumed_in..];
        filled += step.consumed_out;
        if !matches!(step.status.map_err(io::Error::other)?, weezl::LzwStatus::Ok) {
            break;
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

/// Decodes PackBits: a byte n is followed by n + 1 plain bytes, or if it is negative by one byte that is repeated 1 - n
/// times.
fn unpack_bits(mut packed: &[u8], length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < length
        && let [header, rest @ ..] = packed
    {
        packed = rest;
        match *header as i8 {
            i8::MIN => {}
            plain @ 0.. => bytes.extend(packed.split_off(..=plain as usize).unwrap_or_default()),
            repeats => {
                let byte = packed.split_off_first().into_iter();
                bytes.extend(byte.cycle().take(1 + usize::from(repeats.unsigned_abs())));
            }
        }
    }
    bytes
}

/// Decodes one `stored` line of a segment to samples in this machine's byte order.
fn decode_line(page: &Page, stored: &mut [u8], out: &mut [u8]) {
    let bits = page.kind.bits;
    if !bits.is_multiple_of(8) {
        return widen_narrow_samples(stored, bits, out);
    }
    let size = bits / 8;
    if page.predictor == FLOAT_PREDICTOR {
        undo_float_predictor(stored, size);
    }
    let is_big_endian = page.is_big_endian || page.predictor == FLOAT_PREDICTOR;
    if is_big_endian != cfg!(target_endian = "big") {
        stored.chunks_mut(size).for_each(<[u8]>::reverse);
    }
    if page.predictor == HORIZONTAL_PREDICTOR {
        add_up(stored, size);
    }
    if stored.len() < out.len() { widen_float16(stored, out) } else { out.copy_from_slice(stored) }
}

/// Replaces each unsigned integer of `size` bytes by the wrapping sum of all up to it.
fn add_up(line: &mut [u8], size: usize) {
    macro_rules! add_up_as {
        ($T:ty) => {{
            let mut sum: $T = 0;
            for sample in line.as_chunks_mut().0 {
                sum = sum.wrapping_add(<$T>::from_ne_bytes(*sample));
                *sample = sum.to_ne_bytes();
            }
        }};
    }
    match size {
        1 => add_up_as!(u8),
        2 => add_up_as!(u16),
        4 => add_up_as!(u32),
        _ => add_up_as!(u64),
    }
}

/// Undoes the floating-point predictor, which stores the differences of bytes, with the most significant bytes of all
/// samples first.
fn undo_float_predictor(line: &mut [u8], size: usize) {
    add_up(line, 1);
    let planes = line.to_vec();
    for (byte, plane) in planes.chunks(line.len() / size).enumerate() {
        line[byte..].iter_mut().step_by(size).zip(plane).for_each(|(to, from)| *to = *from);
    }
}

/// Widens samples of under 16 bits, which follow one another with no gaps, the most significant bit first.
fn widen_narrow_samples(stored: &[u8], bits: usize, out: &mut [u8]) {
    for (sample, out) in out.chunks_mut(bits.div_ceil(8)).enumerate() {
        let first_bit = sample * bits;
        let byte = |offset: usize| stored.get(first_bit / 8 + offset).copied().unwrap_or(0);
        let window = u32::from_be_bytes([byte(0), byte(1), byte(2), 0]);
        let value = (window << (first_bit % 8) >> (32 - bits)) as u16;
        match out {
            [only] => *only = value as u8,
            _ => out.copy_from_slice(&value.to_ne_bytes()),
        }
    }
}
