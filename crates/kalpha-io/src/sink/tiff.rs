//! TIFF files: single images and stacks.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use tiff::encoder::{
    Rational, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard, TiffValue, colortype as color,
};
use tiff::tags::{ResolutionUnit, Tag};
use tiff::{TiffError, TiffResult};

use super::{Contents, Encoder, disk};
use crate::Dtype;

/// Classic TIFF has 32-bit offsets. This leaves room for the directories.
const LARGEST_CLASSIC: u64 = 4_000_000_000;
const DIRECTORY_BYTES: u64 = 2048;

pub(super) fn image_bytes(contents: &Contents) -> usize {
    contents.shape.iter().rev().take(2).product::<usize>() * contents.dtype.size()
}

enum AnyEncoder<W: Write + Seek> {
    Classic(TiffEncoder<W, TiffKindStandard>),
    Big(TiffEncoder<W, TiffKindBig>),
}

impl<W: Write + Seek> AnyEncoder<W> {
    fn new(writer: W, images: u64, contents: &Contents) -> io::Result<Self> {
        let bytes = images.saturating_mul(image_bytes(contents) as u64 + DIRECTORY_BYTES);
        match bytes > LARGEST_CLASSIC {
            true => TiffEncoder::new_big(writer).map(Self::Big),
            false => TiffEncoder::new(writer).map(Self::Classic),
        }
        .map_err(to_io)
    }

    fn write(&mut self, contents: &Contents, image: &[u8]) -> io::Result<()> {
        match self {
            Self::Classic(encoder) => write_any_type(encoder, contents, image),
            Self::Big(encoder) => write_any_type(encoder, contents, image),
        }
        .map_err(to_io)
    }
}

fn to_io(error: TiffError) -> io::Error {
    match error {
        TiffError::IoError(cause) => cause,
        other => io::Error::other(other),
    }
}

fn write_any_type<W: Write + Seek, K: TiffKind>(
    encoder: &mut TiffEncoder<W, K>,
    contents: &Contents,
    image: &[u8],
) -> TiffResult<()> {
    let write = match contents.dtype {
        Dtype::U8 => write_image::<color::Gray8, W, K>,
        Dtype::I8 => write_image::<color::GrayI8, W, K>,
        Dtype::U16 => write_image::<color::Gray16, W, K>,
        Dtype::I16 => write_image::<color::GrayI16, W, K>,
        Dtype::U32 => write_image::<color::Gray32, W, K>,
        Dtype::I32 => write_image::<color::GrayI32, W, K>,
        Dtype::U64 => write_image::<color::Gray64, W, K>,
        Dtype::I64 => write_image::<color::GrayI64, W, K>,
        Dtype::C64 | Dtype::C128 => {
            return Err(TiffError::IoError(io::Error::other("TIFF cannot hold complex values")));
        }
        Dtype::F32 => write_image::<color::Gray32Float, W, K>,
        Dtype::F64 => write_image::<color::Gray64Float, W, K>,
    };
    write(encoder, contents, image)
}

fn write_image<C: color::ColorType, W: Write + Seek, K: TiffKind>(
    encoder: &mut TiffEncoder<W, K>,
    contents: &Contents,
    image: &[u8],
) -> TiffResult<()>
where
    C::Inner: bytemuck::Pod,
    [C::Inner]: TiffValue,
{
    let values: &[C::Inner] = bytemuck::cast_slice(image);
    let width = contents.shape.last().copied().unwrap_or(1);
    let mut page = encoder.new_image::<C>(width.try_into()?, (values.len() / width).try_into()?)?;
    page.encoder().write_tag(Tag::Software, concat!("kalpha ", env!("CARGO_PKG_VERSION")))?;
    page.encoder().write_tag(Tag::ImageDescription, contents.provenance.as_str())?;
    if let Some([_, high, wide]) = contents.volume.as_ref().and_then(|volume| volume.micrometres) {
        page.resolution_unit(ResolutionUnit::Centimeter);
        page.x_resolution(per_centimetre(wide));
        page.y_resolution(per_centimetre(high));
    }
    page.write_data(values)
}

fn per_centimetre(micrometres: f64) -> Rational {
    let voxels = 1e4 / micrometres;
    let denominator = 10f64.powf((1e9 / voxels).log10().floor().clamp(0.0, 9.0));
    Rational { n: (voxels * denominator).round() as u32, d: denominator as u32 }
}

pub(super) fn write_single(path: &Path, contents: &Contents, image: &[u8]) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    AnyEncoder::new(&mut file, 1, contents)?.write(contents, image)?;
    disk::close(file.into_inner()?)
}

/// All images in one file.
pub(super) struct Stack {
    encoder: AnyEncoder<File>,
    /// A second handle, since the encoder does not give its own back to be closed.
    file: File,
    contents: Contents,
}

impl Stack {
    pub fn create(path: &Path, contents: Contents) -> io::Result<Self> {
        let file = File::create(path)?;
        let images = contents.bytes() / image_bytes(&contents) as u64;
        Ok(Self { encoder: AnyEncoder::new(file.try_clone()?, images, &contents)?, file, contents })
    }
}

impl Encoder for Stack {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        bytes
            .chunks(image_bytes(&self.contents))
            .try_for_each(|image| self.encoder.write(&self.contents, image))
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        disk::close(self.file)
    }
}
