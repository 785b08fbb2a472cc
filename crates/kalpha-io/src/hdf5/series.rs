//! Compressed datasets whose length is not known at the start.

use std::borrow::Cow;
use std::io;

use rayon::prelude::*;
use rust_hdf5::H5Dataset;
use rust_hdf5::format::messages::filter::{FilterPipeline, apply_filters, reverse_filters};

use super::write::{Group, set_text, to_io};
use crate::{Dtype, with_dtype};

/// The most bytes in a chunk. It is under the megabyte that HDF5's readers cache by default.
const CHUNK_BYTES: usize = 512 << 10;
const DEFLATE_LEVEL: u32 = 1;
/// The size of a chunk that several small steps share.
const SHARED_CHUNK_BYTES: usize = 32 << 10;

/// How the steps of a series are cut into chunks and compressed. They are shuffled and deflated, which every HDF5 reads
/// without a plug-in.
pub struct Packing {
    filters: FilterPipeline,
    chunk: Vec<u64>,
    step_bytes: usize,
    chunk_bytes: usize,
    /// Chunks are cut from runs of this length, so the last of a run may be short.
    run_bytes: usize,
}

impl Packing {
    /// Chooses the chunks for steps of the shape `step`.
    pub fn new(step: &[usize], dtype: Dtype) -> Self {
        Self::sharing(SHARED_CHUNK_BYTES, step, dtype)
    }

    /// As [`Packing::new`], but no two steps share a chunk.
    pub(crate) fn unshared(step: &[usize], dtype: Dtype) -> Self {
        Self::sharing(0, step, dtype)
    }

    /// Small steps share a chunk of up to `shared_bytes`.
    fn sharing(shared_bytes: usize, step: &[usize], dtype: Dtype) -> Self {
        let bytes_below = |axis: usize| dtype.size() * step[axis..].iter().product::<usize>();
        // A chunk takes part of this axis of the dataset, one index of those before it, and all of those after it.
        let cut = (0..=step.len()).find(|&axis| bytes_below(axis) <= CHUNK_BYTES).unwrap_or_default();
        let band;
        let run;
        if cut == 0 {
            // A whole step fits in a chunk, so several steps may share one.
            band = (shared_bytes / bytes_below(0)).max(1);
            run = band;
        } else {
            run = step[cut - 1];
            let chunks_in_run = run.div_ceil(CHUNK_BYTES / bytes_below(cut));
            band = run.div_ceil(chunks_in_run);
        }
        let chunk_shape = [&vec![1; cut][..], &[band], &step[cut..]].concat();
        let chunk = chunk_shape.into_iter().map(|length| length as u64).collect();
        let mut filters = FilterPipeline::shuffle_deflate(DEFLATE_LEVEL);
        filters.filters[0].cd_values = vec![dtype.size() as u32];
        Self {
            filters,
            chunk,
            step_bytes: bytes_below(0),
            chunk_bytes: band * bytes_below(cut),
            run_bytes: run * bytes_below(cut),
        }
    }

    fn shares_chunks(&self) -> bool {
        self.run_bytes > self.step_bytes
    }

    fn compress(&self, parts: &[&[u8]]) -> io::Result<Vec<Vec<u8>>> {
        let chunks: Vec<_> = parts
            .iter()
            .flat_map(|part| part.chunks(self.run_bytes))
            .flat_map(|run| run.chunks(self.chunk_bytes))
            .collect();
        let compress = |bytes: &[u8]| {
            let mut whole = Cow::from(bytes);
            if bytes.len() < self.chunk_bytes {
                whole.to_mut().resize(self.chunk_bytes, 0);
            }
            apply_filters(&self.filters, &whole).map_err(|cause| io::Error::other(cause.to_string()))
        };
        chunks.into_par_iter().map(compress).collect()
    }

    /// Packs one step into pieces that a series can take later: its compressed chunks, or the step itself if steps
    /// share chunks. Works on the current thread pool.
    pub fn pack(&self, step: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        if self.shares_chunks() { Ok(vec![step.to_vec()]) } else { self.compress(&[step]) }
    }

    /// How many pieces [`Packing::pack`] makes of one step.
    pub fn pieces(&self) -> usize {
        if self.shares_chunks() {
            1
        } else {
            self.step_bytes / self.run_bytes * self.run_bytes.div_ceil(self.chunk_bytes)
        }
    }

    /// Restores a step from the pieces that [`Packing::pack`] made of it.
    pub fn unpack(&self, pieces: &[&[u8]], step: &mut [u8]) -> io::Result<()> {
        let chunks: Vec<_> =
            step.chunks_mut(self.run_bytes).flat_map(|run| run.chunks_mut(self.chunk_bytes)).collect();
        chunks.into_par_iter().zip(pieces).try_for_each(|(out, piece)| self.unpack_piece(piece, 0, out))
    }

    /// Restores the bytes of a step from the byte `at` on, until `out` is full. Only the pieces that hold those are unpacked.
    pub(crate) fn unpack_part(&self, pieces: &[&[u8]], mut at: usize, mut out: &mut [u8]) -> io::Result<()> {
        while !out.is_empty() {
            let in_run = at % self.run_bytes;
            let in_chunk = in_run % self.chunk_bytes;
            let piece =
                at / self.run_bytes * self.run_bytes.div_ceil(self.chunk_bytes) + in_run / self.chunk_bytes;
            let length = out.len().min(self.chunk_bytes - in_chunk).min(self.run_bytes - in_run);
            let (own, rest) = out.split_at_mut(length);
            self.unpack_piece(pieces.get(piece).ok_or(io::ErrorKind::UnexpectedEof)?, in_chunk, own)?;
            at += length;
            out = rest;
        }
        Ok(())
    }

    /// Fills `out` with a piece's bytes from the byte `at` on.
    fn unpack_piece(&self, piece: &[u8], at: usize, out: &mut [u8]) -> io::Result<()> {
        let whole = if self.shares_chunks() {
            piece.to_vec()
        } else {
            reverse_filters(&self.filters, piece).map_err(|cause| io::Error::other(cause.to_string()))?
        };
        out.copy_from_slice(whole.get(at..at + out.len()).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }
}

/// A compressed dataset that grows along its first axis.
pub(crate) struct Series {
    inner: H5Dataset,
    packing: Packing,
    /// The dataset's shape. Until the end, its first length counts the steps that have been appended.
    shape: Vec<u64>,
    /// The steps that make one index of the first axis.
    steps_in_group: u64,
    /// The appended bytes that do not yet fill a run, and so are not yet stored.
    pending: Vec<u8>,
    chunks_stored: u64,
}

impl Series {
    pub fn create(group: &Group, name: &str, step: &[usize], dtype: Dtype, unit: &str) -> io::Result<Self> {
        Self::with_packing(Packing::new(step, dtype), group, name, step, dtype, unit)
    }

    /// A series of volumes of the shape `[z, y, x]`, whose steps are their slices, packed by [`Packing::unshared`].
    pub fn of_volumes(
        group: &Group,
        name: &str,
        volume: &[usize],
        dtype: Dtype,
        unit: &str,
    ) -> io::Result<Self> {
        let mut packing = Packing::unshared(&volume[1..], dtype);
        packing.chunk.insert(0, 1);
        Ok(Self {
            steps_in_group: volume[0] as u64,
            ..Self::with_packing(packing, group, name, volume, dtype, unit)?
        })
    }

    /// `later_axes` are the lengths of all axes but the first.
    fn with_packing(
        packing: Packing,
        group: &Group,
        name: &str,
        later_axes: &[usize],
        dtype: Dtype,
        unit: &str,
    ) -> io::Result<Self> {
        let shape = [0].iter().chain(later_axes).map(|&length| length as u64).collect::<Vec<_>>();
        let most: Vec<_> = shape.iter().map(|&length| (length > 0).then_some(length)).collect();
        let inner = with_dtype!(dtype, T => {
            group.0.new_dataset::<T>().shape(&shape).chunk(&packing.chunk).max_shape(&most).shuffle_deflate(DEFLATE_LEVEL).create(name)
        });
        let inner = inner.map_err(to_io)?;
        set_text(&inner, "units", unit)?;
        Ok(Self { inner, packing, shape, steps_in_group: 1, pending: Vec::new(), chunks_stored: 0 })
    }

    /// Appends whole steps from each of `parts`, and compresses them on the current thread pool.
    pub fn append(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let Packing { step_bytes, run_bytes, .. } = self.packing;
        self.shape[0] += parts.iter().map(|part| (part.len() / step_bytes) as u64).sum::<u64>();
        if !self.packing.shares_chunks() {
            return self.store(&self.packing.compress(parts)?);
        }
        parts.iter().for_each(|part| self.pending.extend_from_slice(part));
        let rest = self.pending.split_off(self.pending.len() / run_bytes * run_bytes);
        let whole = std::mem::replace(&mut self.pending, rest);
        self.store(&self.packing.compress(&[&whole])?)
    }

    /// Appends one step from its pieces.
    pub fn append_packed(&mut self, pieces: &[&[u8]]) -> io::Result<()> {
        if self.packing.shares_chunks() {
            return self.append(pieces);
        }
        self.shape[0] += 1;
        self.store(pieces)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.store(&self.packing.compress(&[&self.pending])?)?;
        self.shape[0] /= self.steps_in_group;
        self.inner.set_extent(&self.shape).map_err(to_io)
    }

    fn store(&mut self, chunks: &[impl AsRef<[u8]>]) -> io::Result<()> {
        for compressed in chunks {
            let mut place = vec![0; self.shape.len()];
            let mut rest = self.chunks_stored;
            for axis in (1..place.len()).rev() {
                let count = self.shape[axis].div_ceil(self.packing.chunk[axis]);
                place[axis] = rest % count;
                rest /= count;
            }
            place[0] = rest;
            self.inner.write_chunk_raw_at(&place, compressed.as_ref(), 0).map_err(to_io)?;
            self.chunks_stored += 1;
        }
        Ok(())
    }
}
