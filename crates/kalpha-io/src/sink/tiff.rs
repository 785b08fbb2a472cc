//! The header of a TIFF file whose images follow it with no gaps, one strip each.

use std::io::{self, Cursor};

use tiff::TiffResult;
use tiff::encoder::{Rational, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{CompressionMethod, PhotometricInterpretation, ResolutionUnit, SampleFormat, Tag};

use super::Contents;

/// Classic TIFF has 32-bit offsets. This leaves room for the directories.
const LARGEST_CLASSIC: u64 = 4_000_000_000;
const DIRECTORY_BYTES: u64 = 512;

pub(super) fn header(contents: &Contents, images: usize) -> io::Result<Vec<u8>> {
    let bytes = (images as u64).saturating_mul(contents.image_bytes() as u64 + DIRECTORY_BYTES)
        + contents.provenance.len() as u64;
    let describe =
        if bytes > LARGEST_CLASSIC { directories::<TiffKindBig> } else { directories::<TiffKindStandard> };
    // Its length does not depend on where the images start.
    let length = describe(contents, images, 0).map_err(io::Error::other)?.len().next_multiple_of(64);
    let mut header = describe(contents, images, length as u64).map_err(io::Error::other)?;
    header.resize(length, 0);
    Ok(header)
}

fn directories<K: TiffKind>(contents: &Contents, images: usize, start: u64) -> TiffResult<Vec<u8>> {
    let (mut bytes, image_bytes) = (Cursor::new(Vec::new()), contents.image_bytes() as u64);
    let [width, height] = [1, 2].map(|back| u32::try_from(contents.shape[contents.shape.len() - back]));
    let (width, height, sides) =
        (width?, height?, contents.volume.as_ref().and_then(|volume| volume.micrometres));
    let format = match contents.dtype.family() {
        'f' => SampleFormat::IEEEFP,
        'i' => SampleFormat::Int,
        _ => SampleFormat::Uint,
    };
    let [_, high, wide] = sides.unwrap_or([1e4; 3]);
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut bytes)?;
    for image in 0..images as u64 {
        let mut tags = encoder.image_directory()?;
        tags.write_tag(Tag::ImageWidth, width)?;
        tags.write_tag(Tag::ImageLength, height)?;
        tags.write_tag(Tag::BitsPerSample, 8 * contents.dtype.size() as u16)?;
        tags.write_tag(Tag::Compression, CompressionMethod::None.to_u16())?;
        tags.write_tag(Tag::PhotometricInterpretation, PhotometricInterpretation::BlackIsZero.to_u16())?;
        tags.write_tag(Tag::StripOffsets, K::convert_offset(start + image * image_bytes)?)?;
        tags.write_tag(Tag::SamplesPerPixel, 1u16)?;
        tags.write_tag(Tag::RowsPerStrip, height)?;
        tags.write_tag(Tag::StripByteCounts, K::convert_offset(image_bytes)?)?;
        tags.write_tag(Tag::XResolution, per_centimetre(wide))?;
        tags.write_tag(Tag::YResolution, per_centimetre(high))?;
        tags.write_tag(
            Tag::ResolutionUnit,
            sides.map_or(ResolutionUnit::None, |_| ResolutionUnit::Centimeter).to_u16(),
        )?;
        tags.write_tag(Tag::SampleFormat, format.to_u16())?;
        if image == 0 {
            // Texts of even length, with their ends, keep the directories on the words that TIFF wants.
            let even = |text: &str| format!("{text}{}", &" "[text.len() % 2..]);
            tags.write_tag(Tag::Software, &even(concat!("kalpha ", env!("CARGO_PKG_VERSION")))[..])?;
            tags.write_tag(Tag::ImageDescription, &even(&contents.provenance)[..])?;
        }
        tags.finish()?;
    }
    Ok(bytes.into_inner())
}

fn per_centimetre(micrometres: f64) -> Rational {
    let voxels = 1e4 / micrometres;
    let denominator = 10f64.powf((1e9 / voxels).log10().floor().clamp(0.0, 9.0));
    Rational { n: (voxels * denominator).round() as u32, d: denominator as u32 }
}
