//! Grey PNG images.

use std::fs::File;
use std::io::{self, BufReader};
use std::ops::Range;

use png::{BitDepth, ColorType, Decoder, Reader, Transformations};

use super::plain::{Paged, Pictures};
use super::{Found, RowCost};
use crate::{Dtype, InputFile, Result};

pub(super) const MAGIC: &[u8] = b"\x89PNG";
/// An interlaced image is decoded whole, so its size is limited.
const MOST_PIXELS: usize = 1 << 28;

struct Png {
    input: InputFile,
    dtype: Dtype,
}

/// Samples of under 8 bits are widened to bytes.
fn reader_of(file: &File) -> io::Result<Reader<BufReader<&File>>> {
    let mut decoder = Decoder::new(BufReader::new(file));
    if decoder.read_header_info()?.bit_depth != BitDepth::Sixteen {
        decoder.set_transformations(Transformations::EXPAND);
    }
    Ok(decoder.read_info()?)
}

pub(super) fn open(input: &InputFile) -> Result<Found> {
    let ((colour, depth), (width, height)) = input
        .read_with(|file| reader_of(file).map(|reader| (reader.output_color_type(), reader.info().size())))?;
    let shape = vec![height as usize, width as usize];
    if colour != ColorType::Grayscale {
        return Err(input.error("is a PNG with colours, a palette or transparency. Save it as plain grey"));
    } else if shape[0].saturating_mul(shape[1]) > MOST_PIXELS {
        return Err(input.error("is a PNG of over 2^28 pixels. Save it as TIFF"));
    }
    let dtype = if depth == BitDepth::Sixteen { Dtype::U16 } else { Dtype::U8 };
    Ok(Paged { pictures: Box::new(Png { input: input.clone(), dtype }), shape, is_offset: false }
        .found(dtype))
}

impl Pictures for Png {
    fn read(&self, _: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let row_bytes = out.len() / rows.len();
        self.input.read_with(|file| {
            let mut reader = reader_of(file)?;
            let mut image = vec![0; reader.output_buffer_size().unwrap_or_default()];
            reader.next_frame(&mut image)?;
            let wanted = image.get(rows.start * row_bytes..rows.end * row_bytes);
            wanted.map(|wanted| out.copy_from_slice(wanted)).ok_or(io::ErrorKind::UnexpectedEof.into())
        })?;
        if self.dtype == Dtype::U16 {
            out.as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|value| *value = u16::from_be_bytes(*value).to_ne_bytes());
        }
        Ok(())
    }

    fn row_cost(&self) -> RowCost {
        RowCost::Decoding
    }
}
