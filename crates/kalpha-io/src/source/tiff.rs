//! A TIFF file of grey images: one is `[row, column]`, and several are `[page, row, column]`.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tiff::decoder::Limits;
use tiff::tags::Tag;
use tiff::{TiffError, TiffResult};

use super::{Decoder, Found, is_possible};
use crate::dtype::with_aligned;
use crate::{Dtype, Error, Result};

type Pages = tiff::decoder::Decoder<BufReader<File>>;

struct Stack {
    path: PathBuf,
    pages: Mutex<Pages>,
    shape: Vec<usize>,
    dtype: Dtype,
    /// ImageJ stores signed 16-bit values as unsigned ones, 32768 higher.
    is_offset: bool,
}

/// What a page's directory says.
#[derive(PartialEq)]
struct Page {
    size: (u32, u32),
    samples: u16,
    bits: u16,
    format: u16,
    photometric: u16,
}

/// Runs a library call on a file that may be damaged in any way.
fn guarded<T>(path: &Path, call: impl FnOnce() -> TiffResult<T>) -> Result<T> {
    let problem = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error @ TiffError::UnsupportedError(_))) => {
            format!("{error}. Save it plain, or with deflate or LZW")
        }
        Ok(Err(error)) => format!("{error}. The file is damaged or incomplete: copy it again"),
        Err(_) => "its structure makes no sense. The file is damaged: copy it again".to_owned(),
    };
    Err(Error::input(path, problem))
}

fn describe(pages: &mut Pages) -> TiffResult<Page> {
    let mut first = |tag, default| {
        Ok::<_, TiffError>(
            pages.find_tag_unsigned_vec(tag)?.and_then(|all| all.first().copied()).unwrap_or(default),
        )
    };
    let (samples, bits) = (first(Tag::SamplesPerPixel, 1)?, first(Tag::BitsPerSample, 1)?);
    let (format, photometric) = (first(Tag::SampleFormat, 1)?, first(Tag::PhotometricInterpretation, 1)?);
    Ok(Page { size: pages.dimensions()?, samples, bits, format, photometric })
}

pub(super) fn open(path: &Path) -> Result<Found> {
    let refuse = |problem: String| Err(Error::input(path, problem));
    let file = BufReader::new(File::open(path).map_err(|cause| Error::reading(path, &cause))?);
    let mut limits = Limits::default();
    // Images are decoded into the caller's memory, whose size has been checked.
    (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (1 << 30, usize::MAX);
    let mut pages = guarded(path, || Ok(Pages::new(file)?.with_limits(limits)))?;
    let first = guarded(path, || describe(&mut pages))?;
    let description = pages.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    if first.samples != 1 || first.photometric != 1 {
        return refuse("has colour, a palette or an inverted scale. Save it as grey (in tifffile, photometric='minisblack')".into());
    }
    let family = [(1, 'u'), (2, 'i'), (3, 'f')]
        .into_iter()
        .find(|&(format, _)| format == first.format && first.bits % 8 == 0);
    let Some(dtype) = family.and_then(|(_, family)| Dtype::of(family, usize::from(first.bits / 8))) else {
        return refuse(format!(
            "has {}-bit samples of format {}. Convert them to 8 to 64 bits, or to floats of 32 or 64",
            first.bits, first.format
        ));
    };

    let (mut count, mut claimed) = (0, 0u64);
    loop {
        if guarded(path, || describe(&mut pages))? != first {
            return refuse(format!(
                "page {count} is unlike the first in size or type. Keep only pages of one kind"
            ));
        }
        if let Some(feature) = guarded(path, || unreadable_feature(&mut pages))? {
            return refuse(format!("page {count} has {feature}. Save the file again as a plain stack"));
        }
        let stated =
            stated_axes(&pages.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default(), first.size);
        claimed = claimed.max(image_count(&stated).saturating_add(count));
        count += 1;
        if !pages.more_images() {
            break;
        }
        guarded(path, || pages.next_image())?;
    }
    // Some programs repeat an ImageJ description on every page.
    let stated = stated_axes(&description, first.size);
    let is_stated = image_count(&stated) == count;
    if claimed > count && !(is_stated && description.starts_with("ImageJ=")) {
        return refuse(format!(
            "says that it has {claimed} images, but lists only {count}. Save it as BigTIFF, with a page for each"
        ));
    }
    let shape =
        [if is_stated { stated } else { vec![count] }, vec![first.size.1.into(), first.size.0.into()]]
            .concat();
    if !is_possible(shape.iter().copied()) {
        return refuse(format!("claims the impossible shape {shape:?}. The file is damaged"));
    }
    let shape: Vec<_> = shape.into_iter().map(|length| length as usize).collect();
    let calibration = ["cf", "c0", "c1"].map(|key| imagej_value::<f64>(&description, key));
    let is_offset = dtype == Dtype::U16 && calibration == [0.0, -32768.0, 1.0].map(Some);
    let dtype = if is_offset { Dtype::I16 } else { dtype };
    let stack =
        Stack { path: path.to_owned(), pages: Mutex::new(pages), shape: shape.clone(), dtype, is_offset };
    Ok(Found { shape, dtype, dataset: None, linked: Vec::new(), decoder: Box::new(stack) })
}

/// What the decoder would pass over in silence.
fn unreadable_feature(pages: &mut Pages) -> TiffResult<Option<&'static str>> {
    const IMAGE_DEPTH: u16 = 32997;
    let mut values = |tag| pages.find_tag_unsigned_vec::<u64>(tag).map(Option::unwrap_or_default);
    Ok(if values(Tag::Unknown(IMAGE_DEPTH))?.iter().any(|&depth| depth > 1) {
        Some("several planes (ImageDepth)")
    } else if values(Tag::FillOrder)?.iter().any(|&order| order != 1) {
        Some("its bits in reverse order (FillOrder)")
    } else if values(Tag::StripByteCounts)?.contains(&0) || values(Tag::TileByteCounts)?.contains(&0) {
        Some("empty strips or tiles")
    } else {
        None
    })
}

fn image_count(axes: &[u64]) -> u64 {
    axes.iter().fold(1, |images, &length| images.saturating_mul(length))
}

fn imagej_value<T: std::str::FromStr>(description: &str, key: &str) -> Option<T> {
    description
        .strip_prefix("ImageJ=")?
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.trim().parse().ok())
}

/// The axes before those of an image, as ImageJ or tifffile state them. With these, both can also store a
/// large stack under one directory.
fn stated_axes(description: &str, (width, height): (u32, u32)) -> Vec<u64> {
    if let Some(images) = imagej_value::<u64>(description, "images").filter(|&images| images > 1) {
        let named =
            ["frames", "slices", "channels"].into_iter().filter_map(|axis| imagej_value(description, axis));
        let axes: Vec<u64> = named.filter(|&length| length > 1).collect();
        return if image_count(&axes) == images { axes } else { vec![images] };
    }
    let from_tifffile = || {
        let lengths = description.strip_prefix("{\"shape\": [")?.split_once(']')?.0.split(',');
        let shape = lengths.map(|length| length.trim().parse().ok()).collect::<Option<Vec<u64>>>()?;
        let image = [height.into(), width.into()];
        Some(shape.strip_suffix(&image).or(shape.strip_suffix(&[image[0], image[1], 1]))?.to_vec())
    };
    from_tifffile().unwrap_or_default()
}

impl Decoder for Stack {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        let mut pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        let mut read_page = |page: usize, out: &mut [u8]| {
            guarded(&self.path, || pages.seek_to_image(page).and_then(|()| pages.read_image_bytes(out)))
        };
        let step_bytes = out.len() / steps.len();
        match self.shape[..] {
            [rows, _] if steps.len() == rows => read_page(0, out),
            [rows, columns] => with_aligned(rows * columns * self.dtype.size(), |image| {
                read_page(0, image)?;
                out.copy_from_slice(&image[steps.start * step_bytes..steps.end * step_bytes]);
                Ok(())
            }),
            _ => {
                let page_bytes = self.shape.iter().rev().take(2).product::<usize>() * self.dtype.size();
                let first = steps.start * (step_bytes / page_bytes);
                (first..).zip(out.chunks_mut(page_bytes)).try_for_each(|(page, out)| read_page(page, out))
            }
        }?;
        if self.is_offset {
            bytemuck::cast_slice_mut::<u8, u16>(out).iter_mut().for_each(|value| *value ^= 0x8000);
        }
        Ok(())
    }
}
