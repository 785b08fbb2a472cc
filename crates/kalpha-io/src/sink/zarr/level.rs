//! One level of an OME-Zarr image: an array in chunks, each of which is a file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::downsample::Block;
use crate::Dtype;
use crate::hdf5::{Compression, compress_for_zarr, decompress};
use crate::sink::disk;

/// Slices go straight to their places in the files of such chunks, in any order.
const PLAIN_CHUNK: [usize; 3] = [64, 128, 128];
/// A compressed chunk is written whole, so it lies within one slice.
const COMPRESSED_CHUNK: [usize; 3] = [1, 1024, 1024];
/// A row of chunks is shared among threads in runs of this many, so that no thread waits long for the others.
const CHUNKS_A_TASK: usize = 4;

/// How the values of all levels are stored.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub dtype: Dtype,
    pub is_compressed: bool,
    /// Whether the names of the chunks have a z. Those of a single image have none.
    pub has_slices: bool,
    /// The number of the volume in a time series, with which the names of its chunks start.
    pub time: Option<usize>,
}

pub(super) struct Level {
    pub folder: PathBuf,
    pub shape: [usize; 3],
    /// How many voxels of the finest level lie along each side of a voxel of this level.
    pub factors: [usize; 3],
    encoding: Encoding,
    /// The rows of chunks whose files this process has written to. A file that is gone is not made anew with a hole.
    begun: Mutex<HashSet<[usize; 2]>>,
}

impl Level {
    pub fn new(folder: PathBuf, shape: [usize; 3], factors: [usize; 3], encoding: Encoding) -> Self {
        Self { folder, shape, factors, encoding, begun: Mutex::default() }
    }

    /// The shape of a chunk.
    pub fn chunk(&self) -> [usize; 3] {
        let largest = if self.encoding.is_compressed { COMPRESSED_CHUNK } else { PLAIN_CHUNK };
        [0, 1, 2].map(|axis| largest[axis].min(self.shape[axis]))
    }

    /// The number of chunks along each axis.
    pub fn grid(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.shape[axis].div_ceil(self.chunk()[axis]))
    }

    /// The bytes of one slice of a chunk.
    fn plane_bytes(&self) -> usize {
        self.chunk()[1] * self.chunk()[2] * self.encoding.dtype.size()
    }

    /// The folder of a row of chunks, in which each chunk's file is named by its place along x.
    fn row_folder(&self, [z, y]: [usize; 2]) -> PathBuf {
        let numbers = [self.encoding.time, self.encoding.has_slices.then_some(z), Some(y)];
        numbers
            .into_iter()
            .flatten()
            .fold(self.folder.join("c"), |folder, number| folder.join(number.to_string()))
    }

    fn chunk_path(&self, [z, y, x]: [usize; 3]) -> PathBuf {
        self.row_folder([z, y]).join(x.to_string())
    }

    /// Whether the file of a chunk is there with its full length. A compressed one only has to be not empty.
    pub fn has_chunk(&self, place: [usize; 3]) -> bool {
        let least = if self.encoding.is_compressed { 1 } else { self.chunk()[0] * self.plane_bytes() };
        self.chunk_path(place).metadata().is_ok_and(|file| file.len() >= least as u64)
    }

    /// Fills `out` with a chunk's bytes from the byte `at` on.
    pub fn read_chunk(&self, place: [usize; 3], at: usize, out: &mut [u8]) -> io::Result<()> {
        let path = self.chunk_path(place);
        if !self.encoding.is_compressed {
            return disk::read_at(&path, at as u64, out);
        }
        let chunk = decompress(Compression::Blosc, &fs::read(path)?, self.plane_bytes())?;
        out.copy_from_slice(chunk.get(at..at + out.len()).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    pub fn write_chunk(&self, place @ [z, y, _]: [usize; 3], chunk: &Block) -> io::Result<()> {
        fs::create_dir_all(self.row_folder([z, y]))?;
        self.write_planes(place, 0, chunk.bytes(), true)
    }

    /// Writes some slices of a chunk, from its slice `first` on.
    fn write_planes(
        &self,
        place: [usize; 3],
        first: usize,
        planes: &[u8],
        may_create: bool,
    ) -> io::Result<()> {
        let path = self.chunk_path(place);
        if self.encoding.is_compressed {
            return disk::replace(&path, &[&compress_for_zarr(planes, self.encoding.dtype.size())?]);
        }
        let mut file = File::options().create(may_create).truncate(false).write(true).open(path)?;
        // A chunk at the end of the z axis has its full size too.
        let chunk_depth = self.chunk()[0];
        if place[0] * chunk_depth + first + planes.len() / self.plane_bytes() == self.shape[0] {
            file.set_len((chunk_depth * self.plane_bytes()) as u64)?;
        }
        file.seek(SeekFrom::Start((first * self.plane_bytes()) as u64))?;
        file.write_all(planes)?;
        disk::close(file)
    }

    /// Writes whole `slices`, whose values are `bytes`. It works on the current thread pool.
    pub fn write_slices(&self, slices: Range<usize>, bytes: &[u8]) -> io::Result<()> {
        let chunk_depth = self.chunk()[0];
        let chunk_rows: Vec<_> = (slices.start / chunk_depth..slices.end.div_ceil(chunk_depth))
            .flat_map(|z| (0..self.grid()[1]).map(move |y| [z, y]))
            .collect();
        chunk_rows.into_par_iter().try_for_each(|row| self.write_chunk_row(row, slices.clone(), bytes))
    }

    /// Writes the share that one row of chunks has of some whole `slices`, whose values are `bytes`.
    fn write_chunk_row(&self, [z, y]: [usize; 2], slices: Range<usize>, bytes: &[u8]) -> io::Result<()> {
        let value_bytes = self.encoding.dtype.size();
        let [_, height, width] = self.shape;
        let [chunk_depth, chunk_height, chunk_width] = self.chunk();
        let own_slices = slices.start.max(z * chunk_depth)..slices.end.min((z + 1) * chunk_depth);
        let top = y * chunk_height;
        let filled_rows = chunk_height.min(height - top);

        let begun = || self.begun.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = !begun().contains(&[z, y]);
        fs::create_dir_all(self.row_folder([z, y]))?;
        let write_chunk = |planes: &mut Vec<u8>, x: usize| {
            let left = x * chunk_width;
            let filled_bytes = chunk_width.min(width - left) * value_bytes;
            for (slice, plane) in own_slices.clone().zip(planes.chunks_mut(self.plane_bytes())) {
                for (row, line) in plane.chunks_mut(chunk_width * value_bytes).take(filled_rows).enumerate() {
                    let first_value = ((slice - slices.start) * height + top + row) * width + left;
                    line[..filled_bytes].copy_from_slice(&bytes[first_value * value_bytes..][..filled_bytes]);
                    line[filled_bytes..].fill(0);
                }
            }
            self.write_planes([z, y, x], own_slices.start - z * chunk_depth, planes, is_new)
        };
        let chunks = (0..self.grid()[2]).into_par_iter().with_min_len(CHUNKS_A_TASK);
        chunks.try_for_each_init(|| vec![0; own_slices.len() * self.plane_bytes()], write_chunk)?;
        begun().insert([z, y]);
        Ok(())
    }

    /// Fills `out` with whole rows of a slice, from `first_row` on.
    pub fn read_rows(&self, slice: usize, first_row: usize, out: &mut [u8]) -> io::Result<()> {
        let value_bytes = self.encoding.dtype.size();
        let width = self.shape[2];
        let [chunk_depth, chunk_height, chunk_width] = self.chunk();
        let rows = first_row..first_row + out.len() / (width * value_bytes);

        let line_bytes = chunk_width * value_bytes;
        let mut plane = vec![0; chunk_height.min(rows.len()) * line_bytes];
        for y in rows.start / chunk_height..rows.end.div_ceil(chunk_height) {
            let top = y * chunk_height;
            let own_rows = rows.start.max(top)..rows.end.min(top + chunk_height);
            let first_line = slice % chunk_depth * chunk_height + own_rows.start - top;
            for x in 0..self.grid()[2] {
                let lines = &mut plane[..own_rows.len() * line_bytes];
                self.read_chunk([slice / chunk_depth, y, x], first_line * line_bytes, lines)?;
                let left = x * chunk_width;
                let filled_bytes = chunk_width.min(width - left) * value_bytes;
                for (row, line) in own_rows.clone().zip(lines.chunks(line_bytes)) {
                    let first_value = (row - rows.start) * width + left;
                    out[first_value * value_bytes..][..filled_bytes].copy_from_slice(&line[..filled_bytes]);
                }
            }
        }
        Ok(())
    }
}
