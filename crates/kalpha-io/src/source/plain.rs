//! Files of separate images, which are read in parallel and hold no file open between reads.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use rayon::prelude::*;

use super::container::Container;
use super::{Decoder, Found, RowCost, is_possible};
use crate::{Dtype, Error, Result};

/// One format's way to give rows of a page, in this machine's byte order.
pub(super) trait Pictures: Send + Sync {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()>;

    fn row_cost(&self) -> RowCost {
        RowCost::Nothing
    }
}

/// Pages that lie in a file as they are.
pub(super) struct Plain {
    container: Container,
    starts: Vec<u64>,
    /// The bytes in a value, if they must be reversed.
    swapped: Option<usize>,
}

fn cut_short(container: &Container, page: u64) -> Error {
    container
        .input
        .error(format_args!("ends within image {page}. The file is damaged or incomplete: copy it again"))
}

impl Plain {
    pub fn new(
        container: Container,
        starts: Vec<u64>,
        page_bytes: u64,
        dtype: Dtype,
        is_big_endian: bool,
    ) -> Result<Self> {
        if let Some(page) = starts.iter().position(|start| start.saturating_add(page_bytes) > container.bytes)
        {
            return Err(cut_short(&container, page as u64));
        }
        let swapped = (is_big_endian != cfg!(target_endian = "big")).then_some(dtype.size());
        Ok(Self { container, starts, swapped })
    }
}

impl Pictures for Plain {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let start = self.starts[page] + (out.len() / rows.len() * rows.start) as u64;
        self.container
            .read_with(|mut file| file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(out)))?;
        self.swapped.into_iter().for_each(|size| out.chunks_mut(size).for_each(<[u8]>::reverse));
        Ok(())
    }
}

/// Images that follow one another in a file, as its header describes them.
pub(super) struct Images {
    /// The rows and the columns, after the number of images if there are several.
    pub shape: Vec<u64>,
    pub dtype: Dtype,
    /// The place of the first value's first byte.
    pub first: u64,
    pub is_big_endian: bool,
}

impl Images {
    /// The place after the last value.
    pub fn end(&self) -> u64 {
        self.shape
            .iter()
            .copied()
            .fold(self.dtype.size() as u64, u64::saturating_mul)
            .saturating_add(self.first)
    }

    pub fn in_container(self, container: Container) -> Result<Paged> {
        let Self { shape, dtype, first, is_big_endian } = &self;
        if shape.contains(&0) || !is_possible(shape.iter().copied()) {
            return Err(container.input.error(format_args!(
                "claims the impossible shape {shape:?}. The file is damaged: copy it again"
            )));
        }
        let page_bytes = shape.iter().rev().take(2).product::<u64>() * dtype.size() as u64;
        if self.end() > container.bytes {
            return Err(cut_short(&container, container.bytes.saturating_sub(*first) / page_bytes));
        }
        let starts = (*first..self.end()).step_by(page_bytes as usize).collect();
        let pictures = Box::new(Plain::new(container, starts, page_bytes, *dtype, *is_big_endian)?);
        Ok(Paged { pictures, shape: shape.iter().map(|&side| side as usize).collect(), is_offset: false })
    }
}

/// Pages as an array, whose last two axes are a page.
pub(super) struct Paged {
    pub pictures: Box<dyn Pictures>,
    pub shape: Vec<usize>,
    /// ImageJ stores signed 16-bit values as unsigned ones, 32768 higher.
    pub is_offset: bool,
}

impl Paged {
    pub fn found(self, dtype: Dtype) -> Found {
        Found::new(self.shape.clone(), dtype, self)
    }
}

impl Decoder for Paged {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        match &self.shape[..] {
            [_, between @ .., rows, _] => {
                let pages: usize = between.iter().product();
                self.read_rows(&[], steps.start * pages..steps.end * pages, 0..*rows, out)
            }
            _ => self.read_rows(&[], 0..1, steps, out),
        }
    }

    fn read_rows(&self, _: &[usize], pages: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        out.par_chunks_mut(out.len() / pages.len()).zip(pages).try_for_each(|(out, page)| {
            self.pictures.read(page, rows.clone(), out)?;
            if self.is_offset {
                bytemuck::cast_slice_mut::<u8, u16>(out).iter_mut().for_each(|value| *value ^= 0x8000);
            }
            Ok(())
        })
    }

    fn row_cost(&self) -> RowCost {
        self.pictures.row_cost()
    }
}
