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
}

/// What a page's directory says.
#[derive(Debug, PartialEq)]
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
    let description = guarded(path, || pages.get_tag_ascii_string(Tag::ImageDescription)).unwrap_or_default();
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

    let mut count = 1;
    while pages.more_images() {
        let page = guarded(path, || pages.next_image().and_then(|()| describe(&mut pages)))?;
        if page != first {
            return refuse(format!(
                "page {count} is {page:?}, unlike the first, {first:?}. Keep only pages of one kind"
            ));
        }
        count += 1;
    }
    if let Some(claimed) = claimed_images(&description, first.size).filter(|&claimed| claimed > count) {
        return refuse(format!(
            "says that it has {claimed} images, but lists only {count}. Save it as BigTIFF, with a page for each"
        ));
    }
    let shape = [count, u64::from(first.size.1), u64::from(first.size.0)];
    if !is_possible(shape) {
        return refuse(format!("claims the impossible shape {shape:?}. The file is damaged"));
    }
    let shape: Vec<_> = shape.iter().skip(usize::from(count == 1)).map(|&length| length as usize).collect();
    let stack = Stack { path: path.to_owned(), pages: Mutex::new(pages), shape: shape.clone(), dtype };
    Ok(Found { shape, dtype, dataset: None, linked: Vec::new(), decoder: Box::new(stack) })
}

/// ImageJ and tifffile can store a large stack under one directory, with its count in the description.
fn claimed_images(description: &str, (width, height): (u32, u32)) -> Option<u64> {
    if description.starts_with("ImageJ=") {
        return description.lines().find_map(|line| line.strip_prefix("images=")?.trim().parse().ok());
    }
    let shape = description.strip_prefix("{\"shape\": [")?.split_once(']')?.0;
    let values =
        shape.split(',').try_fold(1u64, |values, length| values.checked_mul(length.trim().parse().ok()?))?;
    values.checked_div(u64::from(width) * u64::from(height))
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
            _ => steps.zip(out.chunks_mut(step_bytes)).try_for_each(|(page, out)| read_page(page, out)),
        }
    }
}
