//! The header of a TIFF file whose images follow it with no gaps, one strip each.

use std::io::{self, Cursor};

use tiff::TiffResult;
use tiff::encoder::{Rational, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{CompressionMethod, PhotometricInterpretation, ResolutionUnit, SampleFormat, Tag};

use super::Contents;

/// Classic TIFF has 32-bit offsets. This leaves room for the directories.
const LARGEST_CLASSIC: u64 = 4_000_000_000;
/// The encoder takes each tag once. So a second description is written under this tag, which follows it in the order of tags,
/// and is then renumbered.
const SECOND_DESCRIPTION: Tag = Tag::Make;
const DIRECTORY_BYTES: u64 = 512;

/// The header for this many `images`, padded to where the first image starts.
pub(super) fn header(contents: &Contents, images: usize) -> io::Result<Vec<u8>> {
    let bytes = (images as u64).saturating_mul(contents.image_bytes() as u64 + DIRECTORY_BYTES)
        + contents.provenance.len() as u64;
    let describe =
        if bytes > LARGEST_CLASSIC { directories::<TiffKindBig> } else { directories::<TiffKindStandard> };
    // The header's length does not depend on where the images start.
    let length = describe(contents, images, 0).map_err(io::Error::other)?.len().next_multiple_of(64);
    let mut header = describe(contents, images, length as u64).map_err(io::Error::other)?;
    header.resize(length, 0);
    Ok(header)
}

/// The file's signature and the directory of each image, for images that follow one another from the offset `start`.
fn directories<K: TiffKind>(contents: &Contents, images: usize, start: u64) -> TiffResult<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    let image_bytes = contents.image_bytes() as u64;
    let width = u32::try_from(contents.shape[contents.shape.len() - 1])?;
    let height = u32::try_from(contents.shape[contents.shape.len() - 2])?;
    let sides = contents.volume.as_ref().and_then(|volume| volume.micrometres);
    let format = match contents.dtype.family() {
        'f' => SampleFormat::IEEEFP,
        'i' => SampleFormat::Int,
        _ => SampleFormat::Uint,
    };
    let [_, high, wide] = sides.unwrap_or([1e4; 3]);
    let is_big_tiff = size_of::<K::OffsetType>() == 8;
    let descriptions = descriptions(contents, images, is_big_tiff);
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
            for (tag, text) in [Tag::ImageDescription, SECOND_DESCRIPTION].into_iter().zip(&descriptions) {
                tags.write_tag(tag, &even(text)[..])?;
            }
        }
        tags.finish()?;
    }
    let mut bytes = bytes.into_inner();
    renumber_second_description(&mut bytes, is_big_tiff);
    Ok(bytes)
}

/// The descriptions of the first page: the settings, and for a stack of slices what ImageJ needs.
///
/// ImageJ reads the last of several, and most other programs the first. It leaves BigTIFF to Bio-Formats, which is one of those.
fn descriptions(contents: &Contents, images: usize, is_big_tiff: bool) -> Vec<String> {
    let settings = contents.provenance.clone();
    let Some(volume) = contents.volume.as_ref().filter(|volume| volume.is_described_to_imagej && images > 1)
    else {
        return vec![settings];
    };
    // ImageJ takes the resolution tags to be in this unit too.
    let spacing = volume.micrometres.map(|[deep, ..]| format!("unit=cm\nspacing={}\n", (deep / 1e4) as f32));
    let imagej = format!(
        "ImageJ=1.11a\nimages={images}\nslices={images}\n{}loop=false\n",
        spacing.unwrap_or_default()
    );
    if is_big_tiff { vec![imagej, settings] } else { vec![settings, imagej] }
}

/// Gives the second description its true tag. The encoder has written `header` in this machine's byte order.
fn renumber_second_description(header: &mut [u8], is_big_tiff: bool) {
    use bytemuck::pod_read_unaligned as read;
    let entry_bytes = if is_big_tiff { 20 } else { 12 };
    let first_entry;
    let count;
    if is_big_tiff {
        let directory = read::<u64>(&header[8..16]) as usize;
        count = read::<u64>(&header[directory..][..8]) as usize;
        first_entry = directory + 8;
    } else {
        let directory = read::<u32>(&header[4..8]) as usize;
        count = usize::from(read::<u16>(&header[directory..][..2]));
        first_entry = directory + 2;
    }
    let mut entries = header[first_entry..].chunks_mut(entry_bytes).take(count);
    if let Some(entry) = entries.find(|entry| entry.starts_with(&SECOND_DESCRIPTION.to_u16().to_ne_bytes())) {
        entry[..2].copy_from_slice(&Tag::ImageDescription.to_u16().to_ne_bytes());
    }
}

fn per_centimetre(micrometres: f64) -> Rational {
    let voxels = 1e4 / micrometres;
    let denominator = 10f64.powf((1e9 / voxels).log10().floor().clamp(0.0, 9.0));
    Rational { n: (voxels * denominator).round() as u32, d: denominator as u32 }
}
