//! NumPy's .npz format: a zip file of .npy files, which may be deflated.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::container::Container;
use super::{Found, npy};
use crate::{Error, InputFile, Result};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";

/// One array of a file.
pub(crate) struct Member {
    pub name: String,
    /// The place of its first stored byte in the file.
    start: u64,
    /// Its size once it is unpacked.
    bytes: u64,
    compression: CompressionMethod,
    checksum: u32,
}

/// The arrays of a file, with the largest first.
pub(crate) fn members(input: &InputFile) -> Result<Vec<Member>> {
    let damaged = |cause| input.error(format_args!("is no whole .npz file: {cause}. Copy it again"));
    let mut archive = ZipArchive::new(BufReader::new(input.open()?)).map_err(damaged)?;
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?;
        members.extend(name.strip_suffix(".npy").zip(entry.data_start()).map(|(name, start)| Member {
            name: name.to_owned(),
            start,
            bytes: entry.size(),
            compression: entry.compression(),
            checksum: entry.crc32(),
        }));
    }
    members.sort_by_key(|member| std::cmp::Reverse(member.bytes));
    if members.is_empty() {
        return Err(input.error("is a zip file without NumPy arrays. Unzip it, and give what it holds"));
    }
    Ok(members)
}

/// The first of some members in the order of their sizes, if it is over twice as large as the next.
pub(crate) fn clearly_largest<'a>(members: &[&'a Member]) -> Option<&'a Member> {
    members
        .first()
        .copied()
        .filter(|largest| members.get(1).is_none_or(|next| next.bytes < largest.bytes / 2))
}

pub(crate) fn need_of_choice(input: &InputFile, members: &[Member]) -> Error {
    let names: Vec<_> = members.iter().take(20).map(|member| &member.name[..]).collect();
    let file = input.name().display();
    input.error(format_args!("holds the arrays {}. Choose one, as in {file}::{}", names.join(", "), names[0]))
}

/// Opens the array `name`, or else the one that is clearly the largest.
pub(super) fn open(input: &InputFile, name: Option<&str>) -> Result<Found> {
    let members = members(input)?;
    let chosen = match name {
        Some(name) => members.iter().find(|member| member.name == name.trim_start_matches('/')),
        None => clearly_largest(&Vec::from_iter(&members)),
    };
    let member = chosen.ok_or_else(|| need_of_choice(input, &members))?;
    let found = match member.compression {
        CompressionMethod::STORE => npy::open_within(Container::of(input), member.start)?,
        CompressionMethod::DEFLATE => npy::open_within(inflated(input, member)?, 0)?,
        _ => {
            return Err(input.error(
                "is compressed by a method that NumPy does not write. Save it again with numpy.savez",
            ));
        }
    };
    Ok(Found { dataset: Some(member.name.clone()), ..found })
}

fn inflated(input: &InputFile, member: &Member) -> Result<Container> {
    let mut file = input.open()?;
    file.seek(SeekFrom::Start(member.start))
        .map_err(|cause: io::Error| Error::reading(input.name(), &cause))?;
    let mut reader = CrcReader::new(DeflateDecoder::new(file));
    let container = Container::unpacked(input, reader.by_ref(), member.bytes)?;
    if reader.crc().sum() != member.checksum {
        return Err(input.error(format_args!("its array {} is damaged. Copy the file again", member.name)));
    }
    Ok(container)
}
