//! Compressed datasets whose length is not known at the start.

use std::borrow::Cow;
use std::io;

use rayon::prelude::*;
use rust_hdf5::H5Dataset;
use rust_hdf5::format::messages::filter::{FilterPipeline, apply_filters};

use super::write::{Group, set_text, to_io};
use crate::{Dtype, with_dtype};

/// Under the megabyte that HDF5's readers cache unasked.
const CHUNK_BYTES: usize = 512 << 10;
const LEVEL: u32 = 1;
/// For steps that share a chunk.
const SHARED_CHUNK_BYTES: usize = 32 << 10;

/// Grows along its first axis. It is shuffled and deflated, which every HDF5 reads without a plug-in.
pub(crate) struct Series {
    inner: H5Dataset,
    filters: FilterPipeline,
    /// With the steps that have been appended.
    shape: Vec<u64>,
    chunk: Vec<u64>,
    step_bytes: usize,
    chunk_bytes: usize,
    /// Chunks are cut from runs of this length, so the last of a run may be short.
    run_bytes: usize,
    /// Less than a run.
    pending: Vec<u8>,
    chunks_stored: u64,
}

impl Series {
    pub fn create(group: &Group, name: &str, step: &[usize], dtype: Dtype, unit: &str) -> io::Result<Self> {
        let bytes_below = |axis: usize| dtype.size() * step[axis..].iter().product::<usize>();
        // A chunk takes part of this axis of the dataset, one index of those before it, and all of those after it.
        let cut = (0..=step.len()).find(|&axis| bytes_below(axis) <= CHUNK_BYTES).unwrap_or_default();
        let (band, run) = match cut.checked_sub(1).map(|axis| step[axis]) {
            None => [(SHARED_CHUNK_BYTES / bytes_below(0)).max(1); 2].into(),
            Some(length) => (length.div_ceil(length.div_ceil(CHUNK_BYTES / bytes_below(cut))), length),
        };
        let as_u64 =
            |lengths: Vec<usize>| lengths.into_iter().map(|length| length as u64).collect::<Vec<_>>();
        let (shape, chunk) =
            (as_u64([&[0], step].concat()), as_u64([&vec![1; cut][..], &[band], &step[cut..]].concat()));
        let most: Vec<_> = shape.iter().map(|&length| (length > 0).then_some(length)).collect();
        let inner = with_dtype!(dtype, T => {
            group.0.new_dataset::<T>().shape(&shape).chunk(&chunk).max_shape(&most).shuffle_deflate(LEVEL).create(name)
        });
        let inner = inner.map_err(to_io)?;
        set_text(&inner, "units", unit)?;
        let mut filters = FilterPipeline::shuffle_deflate(LEVEL);
        filters.filters[0].cd_values = vec![dtype.size() as u32];
        let [step_bytes, chunk_bytes, run_bytes] =
            [bytes_below(0), band * bytes_below(cut), run * bytes_below(cut)];
        Ok(Self {
            inner,
            filters,
            shape,
            chunk,
            step_bytes,
            chunk_bytes,
            run_bytes,
            pending: Vec::new(),
            chunks_stored: 0,
        })
    }

    /// Appends whole steps from each of `parts`, and compresses them on the current thread pool.
    pub fn append(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        self.shape[0] += parts.iter().map(|part| (part.len() / self.step_bytes) as u64).sum::<u64>();
        if self.run_bytes <= self.step_bytes {
            return self.store(parts);
        }
        parts.iter().for_each(|part| self.pending.extend_from_slice(part));
        let rest = self.pending.split_off(self.pending.len() / self.run_bytes * self.run_bytes);
        let whole = std::mem::replace(&mut self.pending, rest);
        self.store(&[&whole])
    }

    pub fn finish(mut self) -> io::Result<()> {
        let rest = std::mem::take(&mut self.pending);
        self.store(&[&rest])?;
        self.inner.set_extent(&self.shape).map_err(to_io)
    }

    fn store(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let runs = parts.iter().flat_map(|part| part.chunks(self.run_bytes));
        let chunks: Vec<_> = runs.flat_map(|run| run.chunks(self.chunk_bytes)).collect();
        let compress = |bytes: &[u8]| {
            let mut whole = Cow::from(bytes);
            if bytes.len() < self.chunk_bytes {
                whole.to_mut().resize(self.chunk_bytes, 0);
            }
            apply_filters(&self.filters, &whole).map_err(|cause| io::Error::other(cause.to_string()))
        };
        for compressed in chunks.into_par_iter().map(compress).collect::<io::Result<Vec<_>>>()? {
            let (mut place, mut rest) = (vec![0; self.shape.len()], self.chunks_stored);
            for axis in (1..place.len()).rev() {
                let count = self.shape[axis].div_ceil(self.chunk[axis]);
                (place[axis], rest) = (rest % count, rest / count);
            }
            place[0] = rest;
            self.inner.write_chunk_raw_at(&place, &compressed, 0).map_err(to_io)?;
            self.chunks_stored += 1;
        }
        Ok(())
    }
}
