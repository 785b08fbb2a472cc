//! FITS, the format of neutron imaging: units of a header and big-endian values, each padded to whole blocks. The first unit
//! that has an image is read, with its rows in the order in which they are stored.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use super::Found;
use super::container::Container;
use super::plain::{Images, Paged, Pictures};
use crate::dtype::with_aligned;
use crate::{Dtype, InputFile, Result, decode_text};

pub(super) const MAGIC: &[u8] = b"SIMPLE  ";
const BLOCK_BYTES: usize = 2880;
const CARD_BYTES: usize = 80;
const MOST_HEADER_BLOCKS: usize = 1024;
const MOST_UNITS: usize = 64;
/// With this BZERO, signed values of 16 bits stand for unsigned ones.
const ZERO_OF_UNSIGNED: f64 = 32768.0;

struct Header {
    /// Each keyword with its value.
    cards: Vec<(String, String)>,
    /// The place in the file at which the values start.
    end: u64,
}

impl Header {
    fn read(input: &InputFile, start: u64) -> Result<Self> {
        let mut header = Self { cards: Vec::new(), end: start };
        let mut block = [0; BLOCK_BYTES];
        for _ in 0..MOST_HEADER_BLOCKS {
            if header.end + BLOCK_BYTES as u64 > input.bytes() {
                break;
            }
            input.read_with(|mut file| {
                file.seek(SeekFrom::Start(header.end)).and_then(|_| file.read_exact(&mut block))
            })?;
            header.end += BLOCK_BYTES as u64;
            for card in block.chunks(CARD_BYTES) {
                let [keyword, rest] = [&card[..8], &card[9..]].map(decode_text);
                if keyword.trim() == "END" {
                    return Ok(header);
                }
                let value = rest.split('/').next().unwrap_or_default().trim().trim_matches('\'').trim();
                header.cards.push((keyword.trim().to_owned(), value.to_owned()));
            }
        }
        Err(input.error(
            "is FITS, but has no whole header of an image. The file is damaged or incomplete: copy it again",
        ))
    }

    fn text(&self, keyword: &str) -> Option<&str> {
        self.cards.iter().find(|(own, _)| own == keyword).map(|(_, value)| &value[..])
    }

    /// The number of a keyword, or the `default` if the keyword is missing.
    fn number(&self, input: &InputFile, keyword: &str, default: Option<f64>) -> Result<f64> {
        let number = self.text(keyword).map_or(default, |text| text.replace('D', "E").parse().ok());
        number.filter(|number| number.is_finite()).ok_or_else(|| {
            input.error(format_args!(
                "its FITS keyword {keyword} is missing or is no number. Save the image again"
            ))
        })
    }
}

/// The header of the first unit that has any values.
fn first_with_values(input: &InputFile) -> Result<Header> {
    let mut header = Header::read(input, 0)?;
    for _ in 0..MOST_UNITS {
        if header.number(input, "NAXIS", None)? != 0.0 {
            break;
        }
        header = Header::read(input, header.end)?;
    }
    match header.text("XTENSION") {
        None | Some("IMAGE") => Ok(header),
        Some(_) => Err(input.error(
            "holds a FITS table or a compressed image. Unpack it with funpack, or save a plain image",
        )),
    }
}

pub(super) fn open(input: &InputFile) -> Result<Found> {
    let header = first_with_values(input)?;
    let number = |keyword: &str| header.number(input, keyword, None);
    let axes = (1..=(number("NAXIS")? as usize).min(8)).rev();
    let mut shape =
        axes.map(|axis| Ok(number(&format!("NAXIS{axis}"))? as u64)).collect::<Result<Vec<_>>>()?;
    while shape.len() > 3 && shape[0] == 1 {
        shape.remove(0);
    }
    let dtype = match number("BITPIX")? {
        8.0 => Some(Dtype::U8),
        bits => Dtype::of(if bits < 0.0 { 'f' } else { 'i' }, bits.abs() as usize / 8),
    };
    let Some(dtype) = dtype.filter(|_| (2..=3).contains(&shape.len())) else {
        return Err(input.error(
            "its FITS keywords NAXIS and BITPIX describe no image or stack of images. Give one that is",
        ));
    };
    let stored =
        Images { shape, dtype, first: header.end, is_big_endian: true }.in_container(Container::of(input))?;
    let zero = header.number(input, "BZERO", Some(0.0))?;
    let scale = header.number(input, "BSCALE", Some(1.0))?;
    Ok(match (zero, scale, dtype) {
        (0.0, 1.0, _) => stored.found(dtype),
        (ZERO_OF_UNSIGNED, 1.0, Dtype::I16) => Paged { is_offset: true, ..stored }.found(Dtype::U16),
        _ => Paged { pictures: Box::new(Scaled { stored: stored.pictures, dtype, zero, scale }), ..stored }
            .found(Dtype::F64),
    })
}

/// Values of 64 bits, each of which is `zero` + `scale` times a stored one.
struct Scaled {
    stored: Box<dyn Pictures>,
    dtype: Dtype,
    zero: f64,
    scale: f64,
}

impl Pictures for Scaled {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let values = out.as_chunks_mut::<8>().0;
        with_aligned(values.len() * self.dtype.size(), |stored| {
            self.stored.read(page, rows, stored)?;
            for (value, stored) in values.iter_mut().zip(stored.chunks(self.dtype.size())) {
                *value = (self.zero + self.scale * self.dtype.number_in(stored)).to_ne_bytes();
            }
            Ok(())
        })
    }
}
