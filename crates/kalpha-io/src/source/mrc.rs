//! MRC, the format of electron microscopy: a header of 1024 bytes, an extended header, and then the sections. It may be in a
//! gzip file.

use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::container::{Container, GZIP};
use super::plain::Images;
use super::{Float16, Found, first_bytes, is_possible, settings};
use crate::{Dtype, Error, InputFile, Result};

pub(crate) const HEADER_BYTES: usize = 1024;
/// The number that a header has for each type. Mode 12 has floats of 16 bits.
pub(crate) const MODES: [(i32, Dtype); 4] =
    [(0, Dtype::I8), (1, Dtype::I16), (2, Dtype::F32), (6, Dtype::U16)];
const FLOAT16_MODE: i32 = 12;
const ENDINGS: [&str; 5] = [".mrc", ".mrcs", ".st", ".ali", ".rec"];
/// With this stamp in its header, a file's bytes are signed only if a flag says so.
const IMOD_STAMP: i32 = 1_146_047_817;
/// The most bytes of an extended header in which angles are looked for.
const LONGEST_EXTENSION: u64 = 64 << 20;

/// Whether a file's name has an ending of MRC, perhaps before `.gz`.
pub(crate) fn is_named(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    ENDINGS.iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

/// Numbers at known places of some bytes.
struct Fields {
    bytes: Vec<u8>,
    is_big_endian: bool,
}

impl Fields {
    /// The bytes of the number at a place, with the least significant first.
    fn at<const N: usize>(&self, place: usize) -> Option<[u8; N]> {
        let mut bytes = *self.bytes.get(place..)?.first_chunk::<N>()?;
        if self.is_big_endian {
            bytes.reverse();
        }
        Some(bytes)
    }

    fn integer(&self, place: usize) -> i32 {
        self.at(place).map_or(0, i32::from_le_bytes)
    }

    fn short(&self, place: usize) -> i16 {
        self.at(place).map_or(0, i16::from_le_bytes)
    }
}

struct Header {
    fields: Fields,
    /// The sections, rows and columns.
    shape: [usize; 3],
    /// The bytes of the extended header.
    extension: u64,
}

impl Header {
    fn read(input: &InputFile, reader: &mut impl Read) -> Result<Self> {
        let mut bytes = vec![0; HEADER_BYTES];
        reader.read_exact(&mut bytes).map_err(|_| {
            input.error("ends within its header. The file is damaged or incomplete: copy it again")
        })?;
        // Old files have no stamp for their byte order, but their mode is a small number.
        let is_big_endian = bytes[212] == 0x11 || bytes[15] != 0;
        let fields = Fields { bytes, is_big_endian };
        let sides = [8, 4, 0].map(|place| u64::try_from(fields.integer(place)).unwrap_or(0));
        match u64::try_from(fields.integer(92)) {
            Ok(extension) if !sides.contains(&0) && is_possible(sides) => {
                Ok(Self { fields, shape: sides.map(|side| side as usize), extension })
            }
            _ => Err(input.error(
                "its MRC header states no possible size. The file is damaged, or is not MRC: copy it again",
            )),
        }
    }

    fn mode(&self) -> i32 {
        self.fields.integer(12)
    }

    /// The type that is stored. Floats of 16 bits count as integers of that size.
    fn dtype(&self, input: &InputFile) -> Result<Dtype> {
        let has_unsigned_bytes = self.fields.integer(152) == IMOD_STAMP && self.fields.integer(156) & 1 == 0;
        match self.mode() {
            0 if has_unsigned_bytes => Ok(Dtype::U8),
            FLOAT16_MODE => Ok(Dtype::U16),
            mode => MODES.iter().find(|(known, _)| *known == mode).map(|&(_, dtype)| dtype).ok_or_else(|| {
                input.error(format_args!("has the MRC mode {mode}, and only the real modes 0, 1, 2, 6 and 12 are read. Save it as floats"))
            }),
        }
    }

    /// The tilt angle of each section in degrees, if the `extension` is of a kind that has those.
    fn angles_in(&self, extension: &Fields) -> Option<Vec<f64>> {
        let integers = usize::try_from(self.fields.short(128)).ok()?;
        let reals = usize::try_from(self.fields.short(130)).ok()?;
        let of_section = |section: usize| match &self.fields.bytes[104..108] {
            b"FEI1" | b"FEI2" => {
                let record = usize::try_from(extension.integer(0)).ok()?;
                extension.at(section * record + 100).map(f64::from_le_bytes)
            }
            // SerialEM gives the bytes of a record, and flags of which the first stands for the angle.
            b"SERI" => extension
                .at(section * integers)
                .filter(|_| reals % 2 == 1)
                .map(|bytes| f64::from(i16::from_le_bytes(bytes)) / 100.0),
            // FEI's older header has 32 floats for each section, of which the angle is the first.
            _ => extension
                .at(section * 128)
                .filter(|_| integers == 0 && reals == 32)
                .map(|bytes| f64::from(f32::from_le_bytes(bytes))),
        };
        let angles: Vec<_> = (0..self.shape[0]).map(of_section).collect::<Option<_>>()?;
        let are_recorded =
            angles.iter().all(|angle| angle.abs() <= 360.0) && angles.iter().any(|&angle| angle != angles[0]);
        are_recorded.then_some(angles)
    }

    /// The width of a pixel in micrometres. Programs write 1 Å in place of none, and FEI's then have it in their `extension`, in metres.
    fn pixel_size(&self, extension: &Fields) -> Option<f64> {
        let is_possible = |size: &f64| size.is_normal() && *size > 0.0;
        let width_of_cell = self.fields.at(40).map_or(0.0, f32::from_le_bytes);
        let angstroms = f64::from(width_of_cell) / f64::from(self.fields.integer(28));
        if is_possible(&angstroms) && angstroms != 1.0 {
            return Some(1e-4 * angstroms);
        }
        let has_older_header = [self.fields.short(128), self.fields.short(130)] == [0, 32];
        let metres = match &self.fields.bytes[104..108] {
            b"FEI1" | b"FEI2" => extension.at(156).map(f64::from_le_bytes),
            _ if has_older_header => extension.at(44).map(f32::from_le_bytes).map(f64::from),
            _ => None,
        };
        metres.filter(|metres| is_possible(metres) && *metres < 1e-3).map(|metres| 1e6 * metres)
    }
}

fn is_zipped(input: &InputFile) -> Result<bool> {
    Ok(first_bytes(input)?.starts_with(&GZIP))
}

fn reader_of(input: &InputFile) -> Result<Box<dyn Read>> {
    let file = input.open()?;
    Ok(if is_zipped(input)? { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

/// What a tilt series states of itself.
pub(crate) struct Statements {
    /// The tilt angles in degrees that the extended header has, if it has any.
    pub angles: Option<Vec<f64>>,
    /// The width of a pixel in micrometres.
    pub pixel_size: Option<f64>,
}

pub(crate) fn statements(input: &InputFile) -> Result<Statements> {
    let mut reader = reader_of(input)?;
    let header = Header::read(input, &mut reader)?;
    let mut bytes = Vec::new();
    let read = reader.take(header.extension.min(LONGEST_EXTENSION)).read_to_end(&mut bytes);
    read.map_err(|cause| Error::reading(input.name(), &cause))?;
    let extension = Fields { bytes, is_big_endian: header.fields.is_big_endian };
    Ok(Statements { angles: header.angles_in(&extension), pixel_size: header.pixel_size(&extension) })
}

pub(super) fn open(input: &InputFile) -> Result<Found> {
    let mut reader = reader_of(input)?;
    let header = Header::read(input, &mut reader)?;
    let dtype = header.dtype(input)?;
    let is_big_endian = header.fields.is_big_endian;
    // Space group 0 stands for images, and any other for a volume.
    let is_one_image = header.shape[0] == 1 && header.fields.integer(88) == 0;
    let shape = header.shape[usize::from(is_one_image)..].to_vec();
    let sides = shape.iter().map(|&side| side as u64).collect();
    let images = Images { shape: sides, dtype, first: header.extension, is_big_endian };
    let paged = if is_zipped(input)? {
        let container = Container::unpacked(input, reader, images.end())?;
        images.in_container(container)?
    } else {
        Images { first: HEADER_BYTES as u64 + header.extension, ..images }
            .in_container(Container::of(input))?
    };
    let settings = settings::beside(input, &shape);
    let found = if header.mode() == FLOAT16_MODE { Float16::found(shape, paged) } else { paged.found(dtype) };
    Ok(found.with_settings(settings))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;

    #[test]
    fn no_change_of_one_byte_and_no_cut_causes_a_panic() {
        let mut whole = vec![0; HEADER_BYTES + 256];
        for (place, value) in [(0, 3), (4, 1), (8, 2), (12, 1), (92, 256), (128, 32 << 16)] {
            whole[place..place + 4].copy_from_slice(&i32::to_le_bytes(value));
        }
        whole[HEADER_BYTES + 128..][..4].copy_from_slice(&2.5f32.to_le_bytes());
        whole.extend([1i16, 2, 3, -4, 5, 6].into_iter().flat_map(i16::to_le_bytes));
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.mrc");
        let read = |bytes: &[u8]| {
            std::fs::write(&path, bytes).unwrap();
            let angles = statements(&InputFile::new(&path)).ok()?.angles;
            let source = Source::open(&path).ok()?;
            let mut values = vec![0f32; source.shape().iter().product()];
            source.read(0..source.shape()[0], Dtype::F32, bytemuck::cast_slice_mut(&mut values)).ok()?;
            Some((values, angles))
        };
        assert_eq!(read(&whole), Some((vec![1.0, 2.0, 3.0, -4.0, 5.0, 6.0], Some(vec![0.0, 2.5]))));
        assert!((0..whole.len()).step_by(7).all(|length| read(&whole[..length]).is_none()));
        for place in 0..224 {
            for byte in [0, 1, 12, 0x11, 0x7f, 0xff] {
                read(&[&whole[..place], &[byte], &whole[place + 1..]].concat());
            }
        }
    }
}
