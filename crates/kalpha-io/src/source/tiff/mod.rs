//! A TIFF file of grey images: one is `[row, column]`, and several are `[page, row, column]`.

mod description;
mod directory;
mod ome;
mod segments;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use tiff::{TiffError, TiffResult};

use self::description::{image_count, is_imagej, stated_axes};
use self::directory::{Directories, Kind, Page};
use self::ome::Ome;
use super::container::Container;
use super::plain::{Paged, Pictures, Plain};
use super::{Found, RowCost, is_possible, settings};
use crate::{Dtype, InputFile, Result};

/// No compression of TIFF shrinks a page by more than this factor.
const MOST_PACKING: u64 = 1 << 18;
const DAMAGED: &str = "The file is damaged or incomplete: copy it again";

/// Runs a library call on a file that may be damaged in any way.
fn guarded<T>(input: &InputFile, call: impl FnOnce() -> TiffResult<T>) -> Result<T> {
    let problem = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error @ TiffError::UnsupportedError(_))) => {
            format!("{error}. Save it plain, or with deflate or LZW")
        }
        Ok(Err(error)) => format!("{error}. {DAMAGED}"),
        Err(_) => format!("its structure makes no sense. {DAMAGED}"),
    };
    Err(input.error(problem))
}

/// Whether a file is a TIFF that kalpha wrote, and that no other program has saved since.
pub fn is_own_tiff(path: &Path) -> bool {
    let input = InputFile::new(path);
    let Ok(file) = input.open() else { return false };
    let descriptions = guarded(&input, || {
        let mut directories = Directories::new(&file)?;
        let first = directories.first();
        Ok(directories.descriptions(first)?)
    });
    descriptions.is_ok_and(|texts| texts.iter().any(|text| settings::parse(text).is_some()))
}

/// The pages of a file, but for its thumbnails.
struct Stack {
    kind: Kind,
    dtype: Dtype,
    is_big_endian: bool,
    /// The descriptions of the first page.
    descriptions: Vec<String>,
    pages: Vec<PagePlace>,
    /// How many images the descriptions promise.
    claimed: u64,
}

/// Where a page is in its file.
#[derive(Clone, Copy)]
struct PagePlace {
    directory: u64,
    /// Where the samples start, if they are stored plain.
    plain_start: Option<u64>,
}

impl Stack {
    fn read(input: &InputFile) -> Result<Self> {
        let file = input.open()?;
        let mut directories = guarded(input, || Directories::new(&file))?;
        let mut next = Some(directories.first());
        let mut visited = HashSet::new();
        // Thumbnails count only in a file that has nothing else.
        let mut images = None;
        let mut thumbnails = None;
        while let Some(place) = next {
            let number = visited.len();
            if !visited.insert(place) {
                return Err(input.error(format_args!("its pages lead in a circle. {DAMAGED}")));
            }
            let page = guarded(input, || directories.page(place))?;
            let descriptions = guarded(input, || Ok(directories.descriptions(place)?))?;
            next = page.next;
            let stack = if page.is_reduced { &mut thumbnails } else { &mut images };
            let grown = match stack.take() {
                None => Self::starting_with(&page, descriptions.clone()),
                Some(so_far) => so_far,
            };
            let added = |stack: Self| {
                stack.with(&page, &descriptions).map_err(|problem| format!("page {number} {problem}"))
            };
            *stack = Some(grown.and_then(added));
        }
        images.or(thumbnails).unwrap_or(Err(DAMAGED.into())).map_err(|problem| input.error(problem))
    }

    fn starting_with(page: &Page, descriptions: Vec<String>) -> std::result::Result<Self, String> {
        let Kind { bits, format, .. } = page.kind;
        let dtype = page.kind.dtype().ok_or_else(|| {
            format!("has {bits}-bit samples of format {format}. Convert them to integers of 8, 16, 32 or 64 bits, or to floats")
        })?;
        Ok(Self {
            kind: page.kind,
            dtype,
            is_big_endian: page.is_big_endian,
            descriptions,
            pages: Vec::new(),
            claimed: 0,
        })
    }

    fn with(mut self, page: &Page, descriptions: &[String]) -> std::result::Result<Self, String> {
        if let Some(obstacle) = &page.obstacle {
            return Err(format!("has {obstacle}"));
        } else if page.kind != self.kind {
            return Err("is unlike the first in size or type. Keep only pages of one kind".into());
        }
        segments::check(page).map_err(|problem| format!("has {problem}"))?;
        // tifffile describes each series that is appended. Bio-Formats and others repeat ImageJ's description on every page.
        let own = descriptions.iter().filter(|text| self.pages.is_empty() || !is_imagej(text));
        let promised =
            own.filter_map(|text| stated_axes(text, self.kind)).map(|axes| image_count(&axes)).max();
        self.claimed = self.claimed.max(promised.unwrap_or(1).saturating_add(self.pages.len() as u64));
        self.pages.push(PagePlace { directory: page.place, plain_start: page.plain_start(self.dtype) });
        Ok(self)
    }

    fn page_bytes(&self) -> u64 {
        (self.kind.width as u64 * self.kind.height as u64).saturating_mul(self.dtype.size() as u64)
    }

    /// Puts the pages in the order of their images, and gives the axes before those of an image.
    fn arrange(&mut self, input: &InputFile, is_in_series: bool) -> Result<Vec<u64>> {
        let lacking = |claimed: u64, count: usize| {
            input.error(format_args!("says that it has {claimed} images, but has only {count}. {DAMAGED}"))
        };
        match self.descriptions.iter().find_map(|text| Ome::of(text, self.pages.len())) {
            Some(Ome::Whole { axes, pages }) => {
                self.pages = pages.into_iter().map(|page| self.pages[page]).collect();
                return Ok(axes);
            }
            Some(Ome::Member | Ome::Short(_)) if is_in_series => return Ok(vec![self.pages.len() as u64]),
            Some(Ome::Member) => {
                return Err(input.error(
                    "is one file of an OME-TIFF set, whose other planes are in other files. Give their folder, or a quoted glob",
                ));
            }
            Some(Ome::Short(planes)) => return Err(lacking(planes, self.pages.len())),
            None => {}
        }
        // ImageJ and tifffile can store a large stack under one directory.
        let page_bytes = self.page_bytes();
        if let [PagePlace { directory, plain_start: Some(start) }] = self.pages[..]
            && self.claimed.saturating_mul(page_bytes) <= input.bytes()
        {
            let start_of = |page: u64| Some(start.saturating_add(page * page_bytes));
            self.pages =
                (0..self.claimed).map(|page| PagePlace { directory, plain_start: start_of(page) }).collect();
        }
        let count = self.pages.len() as u64;
        if self.claimed > count {
            return Err(lacking(self.claimed, self.pages.len()));
        }
        let stated =
            self.descriptions.iter().find_map(|text| stated_axes(text, self.kind)).unwrap_or_default();
        Ok(if image_count(&stated) == count { stated } else { vec![count] })
    }
}

/// Opens a TIFF file. `is_in_series` says that it is opened with all the others of its folder or glob.
pub(super) fn open(input: &InputFile, is_in_series: bool) -> Result<Found> {
    let mut stack = Stack::read(input)?;
    let mut shape = stack.arrange(input, is_in_series)?;
    shape.extend([stack.kind.height as u64, stack.kind.width as u64]);
    if !is_possible(shape.iter().copied()) || stack.page_bytes() / MOST_PACKING > input.bytes() {
        return Err(input.error(format_args!("claims the impossible shape {shape:?}. {DAMAGED}")));
    }
    let shape = shape.into_iter().map(|length| length as usize).collect();
    let is_offset =
        stack.dtype == Dtype::U16 && stack.descriptions.iter().any(|text| description::is_offset(text));
    let dtype = if is_offset { Dtype::I16 } else { stack.dtype };
    let pictures: Box<dyn Pictures> = match stack.pages.iter().map(|page| page.plain_start).collect() {
        Some(starts) => Box::new(Plain::new(
            Container::of(input),
            starts,
            stack.page_bytes(),
            dtype,
            stack.is_big_endian,
        )?),
        None => {
            let directories = stack.pages.iter().map(|page| page.directory).collect();
            Box::new(Packed { input: input.clone(), directories })
        }
    };
    let settings = stack.descriptions.iter().find_map(|text| settings::parse(text));
    Ok(Paged { pictures, shape, is_offset }.found(dtype).with_settings(settings))
}

/// Pages that are compressed or in pieces.
struct Packed {
    input: InputFile,
    directories: Vec<u64>,
}

impl Pictures for Packed {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.input.read_with(|file| {
            Ok(guarded(&self.input, || {
                let page = Directories::new(file)?.page(self.directories[page])?;
                Ok(segments::read_rows(file, &page, rows, out)?)
            }))
        })?
    }

    fn row_cost(&self) -> RowCost {
        RowCost::Decoding
    }
}
