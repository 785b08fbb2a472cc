//! NRRD: lines of `field: value`, an empty line, and then the values, which may be gzipped.

use std::io::{BufRead, BufReader, Read};

use flate2::read::MultiGzDecoder;

use super::container::Container;
use super::plain::Images;
use super::{Found, settings};
use crate::{Dtype, Error, InputFile, Result, decode_text};

pub(super) const MAGIC: &[u8] = b"NRRD000";
const LONGEST_HEADER: u64 = 1 << 20;
/// The names of each type. The first is the one that is written.
pub(crate) const TYPES: [(Dtype, &str); 10] = [
    (Dtype::U8, "uint8,uchar,unsigned char,uint8_t"),
    (Dtype::I8, "int8,signed char,int8_t"),
    (Dtype::U16, "uint16,ushort,unsigned short,unsigned short int,uint16_t"),
    (Dtype::I16, "int16,short,short int,signed short,signed short int,int16_t"),
    (Dtype::U32, "uint32,uint,unsigned int,uint32_t"),
    (Dtype::I32, "int32,int,signed int,int32_t"),
    (Dtype::U64, "uint64,ulonglong,unsigned long long,unsigned long long int,uint64_t"),
    (Dtype::I64, "int64,longlong,long long,long long int,int64_t"),
    (Dtype::F32, "float"),
    (Dtype::F64, "double"),
];

pub(super) fn open(input: &InputFile) -> Result<Found> {
    let mut reader = BufReader::new(input.open()?);
    let mut header = Vec::new();
    while !(header.ends_with(b"\n\n") || header.ends_with(b"\n\r\n")) {
        let read = reader.by_ref().take(LONGEST_HEADER - header.len() as u64).read_until(b'\n', &mut header);
        if read.map_err(|cause| Error::reading(input.name(), &cause))? == 0 {
            return Err(input.error("its NRRD header has no end, so the values are in another file or are lost. Save one whole .nrrd"));
        }
    }
    let text = decode_text(&header).to_lowercase();
    let field =
        |name: &str| text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(": ")?.trim()));
    let refusal = |name: &str| {
        input.error(format_args!("its NRRD field `{name}` is missing or cannot be read. Save two or three axes of numbers, raw or gzipped"))
    };
    let is_named = |names: &str| names.split(',').any(|name| Some(name) == field("type"));
    let &(dtype, _) = TYPES.iter().find(|(_, names)| is_named(names)).ok_or_else(|| refusal("type"))?;
    let sides = field("sizes")
        .and_then(|sizes| sizes.split_whitespace().rev().map(|side| side.parse().ok()).collect());
    let shape =
        sides.filter(|sides: &Vec<u64>| (2..=3).contains(&sides.len())).ok_or_else(|| refusal("sizes"))?;
    let elsewhere = ["data file", "datafile", "byte skip", "byteskip", "line skip", "lineskip"];
    if let Some(name) = elsewhere.into_iter().find(|name| field(name).is_some_and(|value| value != "0")) {
        return Err(refusal(name));
    }
    let images = Images { shape, dtype, first: 0, is_big_endian: field("endian") == Some("big") };
    let paged = match field("encoding") {
        Some("raw") => Images { first: header.len() as u64, ..images }.in_container(Container::of(input))?,
        Some("gzip" | "gz") => {
            let container = Container::unpacked(input, MultiGzDecoder::new(reader), images.end())?;
            images.in_container(container)?
        }
        _ => return Err(refusal("encoding")),
    };
    let settings = settings::beside(input, &paged.shape);
    Ok(paged.found(dtype).with_settings(settings))
}
