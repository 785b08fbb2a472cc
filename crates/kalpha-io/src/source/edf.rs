//! The ESRF Data Format: blocks of a text header and raw pixels, perhaps in a gzip file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::container::{Container, GZIP};
use super::plain::{Paged, Pictures, Plain};
use super::{Found, RowCost, is_possible};
use crate::{Dtype, Error, InputFile, Result, decode_text};

const LONGEST_HEADER: u64 = 1 << 20;
const TYPES: [(Dtype, &str); 10] = [
    (Dtype::U8, "unsignedbyte unsigned8 unsignedchar"),
    (Dtype::I8, "signedbyte signed8"),
    (Dtype::U16, "unsignedshort unsigned16 unsignedshortinteger"),
    (Dtype::I16, "signedshort signed16"),
    (Dtype::U32, "unsignedinteger unsigned32 unsignedlong unsignedint"),
    (Dtype::I32, "signedinteger signed32 signedlong signedint"),
    (Dtype::U64, "unsigned64"),
    (Dtype::I64, "signed64"),
    (Dtype::F32, "floatvalue float floatieee32 float32 real"),
    (Dtype::F64, "doublevalue double doubleieee64 floatieee64"),
];

/// Whether a file's name and first bytes are those of EDF.
pub(super) fn may_start(path: &Path, start: &[u8]) -> bool {
    let is_named = path.to_string_lossy().to_lowercase().contains(".edf");
    is_named && (start.trim_ascii_start().starts_with(b"{") || start.starts_with(&GZIP))
}

/// What a header says of the image that follows it.
#[derive(PartialEq, Clone, Copy, Debug)]
struct Block {
    /// The rows and the columns.
    size: [u64; 2],
    dtype: Dtype,
    is_big_endian: bool,
}

impl Block {
    /// Parses a header. Also gives the number of bytes between this header and the next.
    fn parse(header: &str) -> std::result::Result<(Self, u64), String> {
        let value = |key: &str| header_value(header, key);
        let number = |key: &str| value(key).and_then(|text| text.parse::<u64>().ok());
        let size = number("Dim_2")
            .zip(number("Dim_1"))
            .map(<[u64; 2]>::from)
            .filter(|size| is_possible(*size) && !size.contains(&0));
        let size = size
            .filter(|_| number("Dim_3").is_none_or(|depth| depth == 1))
            .ok_or("Dim_1 and Dim_2 must give the size of one image")?;
        let name = value("DataType").unwrap_or_default();
        let (dtype, _) = *TYPES
            .iter()
            .find(|(_, names)| names.split(' ').any(|known| known == name))
            .ok_or("its DataType is missing or not known")?;
        let is_big_endian = match value("ByteOrder").as_deref() {
            Some("highbytefirst") => true,
            Some("lowbytefirst") => false,
            _ => return Err("its ByteOrder must be LowByteFirst or HighByteFirst".into()),
        };
        if value("Compression").is_some_and(|kind| !kind.starts_with("no") && kind != "uncompressed")
            || value("EDF_BinaryFileName").is_some()
        {
            return Err("its pixels are compressed within the file, or lie in another. Save it plain".into());
        }
        let bytes = size[0] * size[1] * dtype.size() as u64;
        let stated = number("EDF_BinarySize").or(number("Size")).unwrap_or(bytes);
        if stated < bytes {
            Err(format!("its Size is {stated}, but its image needs {bytes} bytes"))
        } else {
            Ok((Self { size, dtype, is_big_endian }, stated))
        }
    }
}

/// Passes over `bytes`, and says whether they were there.
fn skip(reader: &mut impl Read, bytes: u64) -> io::Result<bool> {
    Ok(io::copy(&mut reader.take(bytes), &mut io::sink())? == bytes)
}

/// The value of a key in a header, in lower case.
fn header_value(header: &str, key: &str) -> Option<String> {
    let mut pairs = header.split([';', '\n']).filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(own, _)| own.trim_matches(['{', ' ', '\r']).eq_ignore_ascii_case(key))?;
    Some(value.trim().to_lowercase())
}

/// Reads a file from header to header.
enum BlockReader {
    Plain(BufReader<File>),
    Zipped(Box<BufReader<MultiGzDecoder<File>>>),
}

impl BlockReader {
    fn open(input: &InputFile) -> Result<Self> {
        let mut file = BufReader::new(input.open()?);
        let start = file.fill_buf().map_err(|cause| Error::reading(input.name(), &cause))?;
        if start.starts_with(&GZIP) {
            Ok(Self::Zipped(Box::new(BufReader::new(MultiGzDecoder::new(input.open()?)))))
        } else {
            Ok(Self::Plain(file))
        }
    }

    /// Reads up to the `}` that ends a header, the end of the file, or the longest that a header may be.
    fn read_header(&mut self) -> io::Result<Vec<u8>> {
        let reader: &mut dyn BufRead = match self {
            Self::Plain(file) => file,
            Self::Zipped(unzipped) => unzipped,
        };
        let mut reader = reader.take(LONGEST_HEADER);
        let mut header = Vec::new();
        while !header.ends_with(b"}\n") && !header.ends_with(b"}\r\n") {
            if reader.read_until(b'\n', &mut header)? == 0 {
                break;
            }
        }
        Ok(header)
    }

    /// Passes over an image, and says whether that succeeded.
    fn skip_image(&mut self, bytes: u64) -> io::Result<bool> {
        match self {
            Self::Plain(file) => {
                Ok(i64::try_from(bytes).is_ok_and(|bytes| file.seek_relative(bytes).is_ok()))
            }
            Self::Zipped(unzipped) => skip(unzipped, bytes),
        }
    }
}

/// Reads all headers, which must describe one kind of image. Gives that kind, and where each image starts.
fn find_images(path: &Path, reader: &mut BlockReader) -> Result<(Block, Vec<u64>)> {
    let failed = |cause| Error::reading(path, &cause);
    let damaged = "The file is damaged or incomplete: copy it again";
    let mut first = None;
    let mut starts = Vec::new();
    let mut position = 0u64;
    loop {
        let header = reader.read_header().map_err(failed)?;
        let refuse =
            |problem: String| Error::input(path, format_args!("EDF header {}: {problem}", starts.len()));
        match header.trim_ascii() {
            // Some writers pad the file with zeros.
            padding if first.is_some() && padding.iter().all(|&byte| byte == 0) => break,
            [b'{', .., b'}'] => {}
            _ => return Err(refuse(format!("it is not within {{ and }}. {damaged}"))),
        }
        let (block, bytes) = Block::parse(&decode_text(&header)).map_err(refuse)?;
        if *first.get_or_insert(block) != block {
            return Err(refuse(
                "its image is unlike the first in size or type. Keep only images of one kind".into(),
            ));
        }
        if !reader.skip_image(bytes).map_err(failed)? {
            return Err(refuse(format!("its image is cut short. {damaged}")));
        }
        starts.push(position + header.len() as u64);
        position += header.len() as u64 + bytes;
    }
    let block = first.ok_or_else(|| Error::input(path, damaged))?;
    Ok((block, starts))
}

pub(super) fn open(input: &InputFile) -> Result<Found> {
    let mut reader = BlockReader::open(input)?;
    let (Block { size, dtype, is_big_endian }, starts) = find_images(input.name(), &mut reader)?;
    let mut shape = size.map(|length| length as usize).to_vec();
    if starts.len() > 1 {
        shape.insert(0, starts.len());
    }
    let pictures: Box<dyn Pictures> = match reader {
        BlockReader::Zipped(_) => {
            let swapped = (is_big_endian != cfg!(target_endian = "big")).then_some(dtype.size());
            Box::new(Zipped { input: input.clone(), starts, swapped })
        }
        BlockReader::Plain(_) => {
            let image_bytes = size[0] * size[1] * dtype.size() as u64;
            Box::new(Plain::new(Container::of(input), starts, image_bytes, dtype, is_big_endian)?)
        }
    };
    Ok(Paged { pictures, shape, is_offset: false }.found(dtype))
}

/// The images of a gzip file, which is unzipped from its start for each read.
struct Zipped {
    input: InputFile,
    starts: Vec<u64>,
    /// The bytes in a value, if they must be reversed.
    swapped: Option<usize>,
}

impl Pictures for Zipped {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let start = self.starts[page] + (out.len() / rows.len() * rows.start) as u64;
        self.input.read_with(|file| {
            let mut unzipped = MultiGzDecoder::new(file);
            skip(&mut unzipped, start).and_then(|_| unzipped.read_exact(out))
        })?;
        self.swapped.into_iter().for_each(|size| out.chunks_mut(size).for_each(<[u8]>::reverse));
        Ok(())
    }

    fn row_cost(&self) -> RowCost {
        RowCost::Decoding
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dtype, Source};

    #[test]
    fn blocks_are_read_and_no_change_of_one_byte_and_no_cut_causes_a_panic() {
        let block = b"{\nByteOrder = HighByteFirst ;\nDataType = UnsignedShort ;\nDim_1 = 2;\nDim_2 = 1;\nSize = 4;\n}\n\x01\x02\x00\x7d";
        let whole = block.repeat(2);
        let folder = tempfile::tempdir().unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(folder.path().join("a.edf"), bytes).unwrap();
            let source = Source::open(&folder.path().join("a.edf")).ok()?;
            let mut values = vec![0f32; source.shape().iter().product()];
            source
                .read(0..source.shape()[0], Dtype::F32, bytemuck::cast_slice_mut(&mut values))
                .ok()
                .map(|()| values)
        };
        assert_eq!(read(&whole).unwrap(), [258.0, 125.0, 258.0, 125.0]);
        assert_eq!(read(&[&whole[..], &[0; 700]].concat()), read(&whole));
        for place in 0..whole.len() {
            assert!(read(&whole[..place]).is_none() || place == block.len(), "{place}");
            for byte in *b"\0\n}{9 =;\xff" {
                read(&[&whole[..place], &[byte], &whole[place + 1..]].concat());
            }
        }
    }
}
