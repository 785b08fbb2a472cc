//! A TIFF file of grey images: one is `[row, column]`, and several are `[page, row, column]`.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use tiff::decoder::Limits;
use tiff::tags::Tag;
use tiff::{TiffError, TiffResult};

use super::plain::{Paged, Pictures, Plain};
use super::{Found, RowCost, first_bytes, is_possible};
use crate::dtype::with_aligned;
use crate::{Dtype, Error, Result};

/// No compression of TIFF shrinks a page more.
const MOST_PACKING: u64 = 4096;

type Pages = tiff::decoder::Decoder<BufReader<File>>;

/// Pages that are compressed or in pieces.
struct Packed {
    path: PathBuf,
    directories: Vec<u64>,
    height: usize,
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

/// That of the first page.
pub(super) fn description(path: &Path) -> Option<String> {
    let file = BufReader::new(File::open(path).ok()?);
    guarded(path, || with_limits(file)?.get_tag_ascii_string(Tag::ImageDescription)).ok()
}

pub(super) fn open(path: &Path) -> Result<Found> {
    let refuse = |problem: String| Err(Error::input(path, problem));
    let file = BufReader::new(File::open(path).map_err(|cause| Error::reading(path, &cause))?);
    let mut pages = guarded(path, || with_limits(file))?;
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

    let (mut count, mut claimed, mut directories, mut starts) = (0, 0u64, Vec::new(), Vec::new());
    let page_bytes = (u64::from(first.size.0) * u64::from(first.size.1)).saturating_mul(dtype.size() as u64);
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
        directories.extend(pages.ifd_pointer().map(|pointer| pointer.0));
        starts.push(guarded(path, || plain_start(&mut pages, page_bytes))?);
        if !pages.more_images() {
            break;
        }
        guarded(path, || pages.next_image())?;
    }
    // Some programs repeat an ImageJ description on every page.
    let stated = stated_axes(&description, first.size);
    let mut starts: Option<Vec<u64>> = starts.into_iter().collect();
    let length = std::fs::metadata(path).map_or(0, |file| file.len());
    if let Some(&[start]) = starts.as_deref().filter(|_| claimed.saturating_mul(page_bytes.max(1)) <= length)
    {
        // ImageJ and tifffile can store a large stack under one directory.
        (starts, count) =
            (Some((0..claimed).map(|page| start.saturating_add(page * page_bytes)).collect()), claimed);
    }
    let is_stated = image_count(&stated) == count;
    if claimed > count && !(is_stated && description.starts_with("ImageJ=")) {
        return refuse(format!(
            "says that it has {claimed} images, but has only {count}. The file is damaged or incomplete: copy it again"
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
    let pictures: Box<dyn Pictures> = match starts {
        Some(starts) => {
            Box::new(Plain::new(path, starts, page_bytes, dtype, first_bytes(path)?.starts_with(b"M"))?)
        }
        None if page_bytes / MOST_PACKING > length || directories.len() as u64 != count => {
            return refuse(format!("claims the impossible shape {shape:?}. The file is damaged"));
        }
        None => Box::new(Packed { path: path.to_owned(), directories, height: first.size.1 as usize }),
    };
    Ok(Paged { pictures, shape, is_offset }.found(dtype))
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

/// The axes before those of an image, as ImageJ or tifffile state them.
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

impl Pictures for Packed {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let mut file = File::open(&self.path).map_err(|cause| Error::reading(&self.path, &cause))?;
        let mut header = [0; 16];
        file.read_exact(&mut header)
            .and_then(|()| file.rewind())
            .map_err(|cause| Error::reading(&self.path, &cause))?;
        let (is_big_endian, width) = (header[0] == b'M', if header[2..4].contains(&b'+') { 8 } else { 4 });
        let pointer = &mut header[width..2 * width];
        pointer.copy_from_slice(&self.directories[page].to_le_bytes()[..width]);
        if is_big_endian {
            pointer.reverse();
        }
        let from_page = FromPage { file: BufReader::new(file), header, place: 0 };
        let decode =
            |image: &mut [u8]| guarded(&self.path, || with_limits(from_page)?.read_image_bytes(image));
        let row_bytes = out.len() / rows.len();
        if rows.len() == self.height {
            return decode(out);
        }
        with_aligned(self.height * row_bytes, |image| {
            decode(image).map(|()| out.copy_from_slice(&image[rows.start * row_bytes..rows.end * row_bytes]))
        })
    }

    fn row_cost(&self) -> RowCost {
        RowCost::Decoding
    }
}

/// A file whose header is made to point at a later page, so that each thread can start at its own.
struct FromPage {
    file: BufReader<File>,
    header: [u8; 16],
    place: u64,
}

impl Read for FromPage {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        let count = self.file.read(out)?;
        out[..count]
            .iter_mut()
            .zip(self.header.iter().skip(self.place.min(16) as usize))
            .for_each(|(byte, own)| *byte = *own);
        self.place += count as u64;
        Ok(count)
    }
}

impl Seek for FromPage {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        self.place = self.file.seek(to)?;
        Ok(self.place)
    }
}

/// Where a page's pixels start, if they lie there as they are, in one piece.
fn plain_start(pages: &mut Pages, bytes: u64) -> TiffResult<Option<u64>> {
    let mut values = |tag| pages.find_tag_unsigned_vec::<u64>(tag).map(Option::unwrap_or_default);
    let is_coded = [Tag::Compression, Tag::Predictor]
        .into_iter()
        .map(&mut values)
        .any(|found| !matches!(found.as_deref(), Ok([] | [1])));
    let (starts, lengths) = (values(Tag::StripOffsets)?, values(Tag::StripByteCounts)?);
    let end =
        starts.iter().zip(lengths).try_fold(starts.first().copied().unwrap_or(0), |end, (&start, length)| {
            start.checked_add(length).filter(|_| start == end)
        });
    Ok(starts.first().copied().filter(|&start| !is_coded && end.is_some_and(|end| end - start == bytes)))
}

fn with_limits<R: Read + Seek>(file: R) -> TiffResult<tiff::decoder::Decoder<R>> {
    let mut limits = Limits::default();
    // Images are decoded into the caller's memory, whose size has been checked.
    (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (1 << 30, usize::MAX);
    Ok(tiff::decoder::Decoder::new(file)?.with_limits(limits))
}
