//! The values that a dataset stores itself, as opposed to those of a virtual dataset.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rust_hdf5::swmr::SwmrFileReader;
use rust_hdf5::{FileLocking, H5Dataset};

use super::datatype::Datatype;
use super::links::Target;
use super::read::guarded;
use crate::unwritten::UnwrittenChunks;
use crate::{Dtype, InputFile, Result, boxes, with_dtype};

pub(super) struct Stored {
    inner: Arc<H5Dataset>,
    file: InputFile,
    /// The dataset's path within `file`.
    name: String,
    datatype: Datatype,
    /// An unclosed file has values beyond the end that it states, which only a SWMR reader reaches. These readers are idle.
    swmr: Option<Mutex<Vec<SwmrFileReader>>>,
    /// The chunks that read as the fill value, and have been found to be stored all the same.
    known_written: Mutex<HashSet<Vec<usize>>>,
}

fn open_swmr(file: &InputFile) -> rust_hdf5::Result<SwmrFileReader> {
    SwmrFileReader::open_with_locking(file.path(), FileLocking::Disabled)
}

impl Stored {
    pub fn new(inner: Arc<H5Dataset>, target: &Target, datatype: Datatype) -> Result<Self> {
        let file = target.file.input().clone();
        let open_swmr = || open_swmr(&file).map(|reader| Mutex::new(vec![reader]));
        let may_have_grown = target.file.is_unclosed() && inner.is_chunked();
        let swmr = may_have_grown.then(|| guarded(file.name(), "the file", open_swmr)).transpose()?;
        let parts: Vec<_> = target.name.split('/').filter(|part| !["", "."].contains(part)).collect();
        Ok(Self { inner, file, name: parts.join("/"), datatype, swmr, known_written: Mutex::default() })
    }

    /// Reads a box in the type that the dataset is presented as. An empty `start` reads a scalar.
    pub fn read(&self, start: &[usize], count: &[usize], out: &mut [u8]) -> Result<()> {
        let [start, count] = [start, count].map(|list| list.iter().map(|&n| n as u64).collect::<Vec<_>>());
        let outcome = guarded(self.file.name(), &format!("/{}", self.name), || match &self.swmr {
            Some(idle) => {
                let raw = self.with_swmr(idle, |reader| reader.read_slice_raw(&self.name, &start, &count));
                raw.map(|raw| self.datatype.decode(raw, out))
            }
            None if start.is_empty() => self.inner.read_raw_bytes().map(|raw| self.datatype.decode(raw, out)),
            None => self.read_closed(&start, &count, out),
        });
        self.file.check_unchanged().and(outcome)
    }

    /// Lets `read` use one of the `idle` readers, or a new one, so that threads do not wait for one another.
    fn with_swmr<T>(
        &self,
        idle: &Mutex<Vec<SwmrFileReader>>,
        read: impl FnOnce(&mut SwmrFileReader) -> rust_hdf5::Result<T>,
    ) -> rust_hdf5::Result<T> {
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut reader = spare.map_or_else(|| open_swmr(&self.file), Ok)?;
        let outcome = read(&mut reader);
        idle().push(reader);
        outcome
    }

    fn read_closed(&self, start: &[u64], count: &[u64], out: &mut [u8]) -> rust_hdf5::Result<()> {
        macro_rules! read_complex {
            ($T:ty) => {{
                let values = self.inner.read_slice::<$T>(start, count)?;
                let places = bytemuck::cast_slice_mut(out).iter_mut();
                places.zip(values).for_each(|(to, from)| *to = [from.re, from.im]);
                Ok(())
            }};
        }
        match self.datatype.dtype {
            _ if self.datatype.is_float16 => {
                let values = self.inner.read_numeric_slice_as::<f32>(start, count)?;
                out.copy_from_slice(bytemuck::cast_slice(&values));
                Ok(())
            }
            Dtype::C64 => read_complex!(rust_hdf5::Complex32),
            Dtype::C128 => read_complex!(rust_hdf5::Complex64),
            dtype => {
                with_dtype!(dtype, T => self.inner.read_slice_into::<T>(bytemuck::cast_slice_mut(out), start, count))
            }
        }
    }

    /// Whether nothing is stored for the chunk at `place` in the grid of chunks.
    pub fn lacks_chunk(&self, place: &[usize]) -> bool {
        let known_written = || self.known_written.lock().unwrap_or_else(PoisonError::into_inner);
        if known_written().contains(place) {
            return false;
        }
        let coordinates: Vec<_> = place.iter().map(|&at| at as u64).collect();
        let look = || match &self.swmr {
            Some(idle) => {
                self.with_swmr(idle, |reader| Ok(reader.read_chunk_raw(&self.name, &coordinates)?.is_none()))
            }
            None => self.inner.read_chunk_raw_at(&coordinates).map(|_| false),
        };
        let is_lacking = guarded(self.file.name(), &self.name, look).unwrap_or(true);
        if !is_lacking {
            known_written().insert(place.to_vec());
        }
        is_lacking
    }

    /// Finds the unwritten chunks behind the `values` of a box that has just been read. The library tells of a chunk only by
    /// reading it, so only those are looked up whose part of the box is all `fill`.
    pub fn find_unwritten(
        &self,
        wanted: &[Range<usize>],
        values: &[u8],
        chunk: &[usize],
        fill: &[u8],
        unwritten: &UnwrittenChunks,
    ) {
        let touched = boxes::chunks_touched(wanted, chunk);
        for place in (0..boxes::count(&touched)).map(|number| boxes::place_in(&touched, number)) {
            let own = boxes::of_chunk(&place, chunk);
            let (length, mut starts) = boxes::shared_lines(&own, wanted);
            let is_all_fill = starts.all(|start| {
                let line = &values[boxes::number_in(wanted, &start) * fill.len()..][..length * fill.len()];
                line.chunks(fill.len()).all(|value| value == fill)
            });
            if is_all_fill && self.lacks_chunk(&place) {
                unwritten.add(own.iter().map(|range| range.start).collect());
            }
        }
    }
}
