//! Files of separate images, which are read in parallel and hold no file open between reads.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use rayon::prelude::*;

use super::{Decoder, Found, RowCost};
use crate::{Dtype, InputFile, Result};

/// One format's way to give rows of a page, in this machine's byte order.
pub(super) trait Pictures: Send + Sync {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()>;

    fn row_cost(&self) -> RowCost {
        RowCost::Nothing
    }
}

/// Pages that lie in a file as they are.
pub(super) struct Plain {
    input: InputFile,
    starts: Vec<u64>,
    /// The bytes in a value, if they must be reversed.
    swapped: Option<usize>,
}

impl Plain {
    pub fn new(
        input: &InputFile,
        starts: Vec<u64>,
        page_bytes: u64,
        dtype: Dtype,
        is_big_endian: bool,
    ) -> Result<Self> {
        if let Some(page) = starts.iter().position(|start| start.saturating_add(page_bytes) > input.bytes()) {
            return Err(input.error(format_args!(
                "ends within image {page}. The file is damaged or incomplete: copy it again"
            )));
        }
        let swapped = (is_big_endian != cfg!(target_endian = "big")).then_some(dtype.size());
        Ok(Self { input: input.clone(), starts, swapped })
    }
}

impl Pictures for Plain {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let start = self.starts[page] + (out.len() / rows.len() * rows.start) as u64;
        self.input
            .read_with(|mut file| file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(out)))?;
        self.swapped.into_iter().for_each(|size| out.chunks_mut(size).for_each(<[u8]>::reverse));
        Ok(())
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
