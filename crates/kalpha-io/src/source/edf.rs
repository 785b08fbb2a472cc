//! The ESRF Data Format: blocks of a text header and raw pixels, perhaps in a gzip file.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::plain::{Paged, Pictures, Plain};
use super::{Found, RowCost, is_possible};
use crate::{Dtype, Error, InputFile, Result, decode_text};

const GZIP: [u8; 2] = [0x1f, 0x8b];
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

pub(super) fn may_start(path: &Path, start: &[u8]) -> bool {
    let is_named = path.to_string_lossy().to_lowercase().contains(".edf");
    is_named && (start.trim_ascii_start().starts_with(b"{") || start.starts_with(&GZIP))
}

#[derive(PartialEq, Clone, Copy, Debug)]
struct Block {
    size: [u64; 2],
    dtype: Dtype,
    is_big_endian: bool,
}

impl Block {
    /// With the bytes that follow the header.
    fn parse(header: &str) -> std::result::Result<(Self, u64), String> {
        let pairs = header.split([';', '\n']).filter_map(|line| line.split_once('='));
        let value = |key: &str| {
            pairs
                .clone()
                .find(|(own, _)| own.trim_matches(['{', ' ', '\r']).eq_ignore_ascii_case(key))
                .map(|(_, value)| value.trim().to_lowercase())
        };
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

pub(super) fn open(input: &InputFile) -> Result<Found> {
    let path = input.name();
    let failed = |cause| Error::reading(path, &cause);
    let damaged = "The file is damaged or incomplete: copy it again";
    let mut file = BufReader::new(input.open()?);
    let is_zipped = file.fill_buf().map_err(failed)?.starts_with(&GZIP);
    let unzip = |file| BufReader::new(MultiGzDecoder::new(file));
    let mut unzipped = is_zipped.then(|| input.open().map(unzip)).transpose()?;
    let (mut first, mut starts, mut place) = (None, Vec::new(), 0u64);
    loop {
        let reader: &mut dyn BufRead = if let Some(unzipped) = &mut unzipped { unzipped } else { &mut file };
        let (mut header, mut reader) = (Vec::new(), reader.take(LONGEST_HEADER));
        while !header.ends_with(b"}\n")
            && !header.ends_with(b"}\r\n")
            && reader.read_until(b'\n', &mut header).map_err(failed)? > 0
        {}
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
        let is_whole = match &mut unzipped {
            Some(unzipped) => skip(unzipped, bytes).map_err(failed)?,
            None => i64::try_from(bytes).is_ok_and(|bytes| file.seek_relative(bytes).is_ok()),
        };
        if !is_whole {
            return Err(refuse(format!("its image is cut short. {damaged}")));
        }
        starts.push(place + header.len() as u64);
        place += header.len() as u64 + bytes;
    }
    let Some(Block { size, dtype, is_big_endian }) = first else { return Err(Error::input(path, damaged)) };
    let shape = Some(starts.len())
        .filter(|&count| count > 1)
        .into_iter()
        .chain(size.map(|length| length as usize))
        .collect();
    let pictures: Box<dyn Pictures> = match is_zipped {
        true => Box::new(Zipped {
            input: input.clone(),
            starts,
            swapped: (is_big_endian != cfg!(target_endian = "big")).then_some(dtype.size()),
        }),
        false => Box::new(Plain::new(
            input,
            starts,
            size[0] * size[1] * dtype.size() as u64,
            dtype,
            is_big_endian,
        )?),
    };
    Ok(Paged { pictures, shape, is_offset: false }.found(dtype))
}

struct Zipped {
    input: InputFile,
    starts: Vec<u64>,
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
        let (whole, folder) = (block.repeat(2), tempfile::tempdir().unwrap());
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
