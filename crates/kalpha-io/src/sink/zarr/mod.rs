//! OME-Zarr 0.5: a group of Zarr 3 arrays, each half as fine as the one before.
//!
//! Chunks are not compressed, since noisy values hardly shrink. So slices go straight to their places in the chunks'
//! files, in any order. The coarser levels are made from those at the end.

mod downsample;
mod metadata;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use self::downsample::{Chunk, halve};
use super::{Contents, Store, disk};

const CHUNK: [usize; 3] = [64, 128, 128];
/// Levels are added until no side is longer.
const COARSEST: usize = 64;

/// An OME-Zarr output.
pub(super) struct Zarr {
    name: String,
    /// Where the store is until it is whole.
    partial: PathBuf,
    contents: Contents,
    levels: Vec<Level>,
    /// The rows of chunks whose files this process has written to. A file that is gone is not made anew with a hole.
    begun: Mutex<HashSet<[usize; 2]>>,
}

struct Level {
    shape: [usize; 3],
    /// How many voxels of the finest level lie along each side of a voxel of this level.
    factors: [usize; 3],
}

impl Level {
    /// The shape of a chunk.
    fn chunk(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| CHUNK[axis].min(self.shape[axis]))
    }

    /// The number of chunks along each axis.
    fn grid(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.shape[axis].div_ceil(CHUNK[axis]))
    }
}

impl Zarr {
    pub fn new(work: &Path, target: &Path, contents: Contents) -> Self {
        let shape = [0, 1, 2].map(|axis| contents.shape.iter().nth_back(2 - axis).map_or(1, |&side| side));
        let coarser = |level: &Level| {
            let longest = level.shape.into_iter().max()?;
            (longest > if level.shape == shape { 1 } else { COARSEST }).then(|| Level {
                shape: level.shape.map(|side| side.div_ceil(2)),
                factors: [0, 1, 2].map(|axis| level.factors[axis] * level.shape[axis].min(2)),
            })
        };
        let levels = std::iter::successors(Some(Level { shape, factors: [1; 3] }), coarser).collect();
        Self {
            name: target.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            partial: work.join("levels"),
            contents,
            levels,
            begun: Mutex::default(),
        }
    }

    /// The folder of a row of chunks, in which each chunk's file is named by its place along x.
    fn folder(&self, level: usize, [z, y]: [usize; 2]) -> PathBuf {
        self.partial.join(if self.contents.shape.len() == 2 {
            format!("{level}/c/{y}")
        } else {
            format!("{level}/c/{z}/{y}")
        })
    }

    fn chunk_path(&self, level: usize, [z, y, x]: [usize; 3]) -> PathBuf {
        self.folder(level, [z, y]).join(x.to_string())
    }

    /// Makes one chunk of a level, from the eight or fewer chunks of the finer level that it covers.
    fn reduce(&self, level: usize, place: [usize; 3]) -> io::Result<()> {
        let dtype = self.contents.dtype;
        let finer = &self.levels[level - 1];
        let mut fine = Chunk::zeroed(finer.chunk(), dtype);
        let mut coarse = Chunk::zeroed(self.levels[level].chunk(), dtype);
        for corner in (0..8).map(|corner| [corner / 4, corner / 2 % 2, corner % 2]) {
            let fine_place = [0, 1, 2].map(|axis| 2 * place[axis] + corner[axis]);
            let filled = [0, 1, 2].map(|axis| {
                let first = fine_place[axis] * fine.shape[axis];
                finer.shape[axis].saturating_sub(first).min(fine.shape[axis])
            });
            if !filled.contains(&0) {
                disk::read_at(&self.chunk_path(level - 1, fine_place), 0, fine.bytes_mut())?;
                let origin = [0, 1, 2].map(|axis| corner[axis] * fine.shape[axis] / 2);
                halve(&fine, filled, &mut coarse, origin);
            }
        }
        fs::create_dir_all(self.folder(level, [place[0], place[1]]))?;
        disk::write_at(&self.chunk_path(level, place), 0, &[coarse.bytes()])
    }

    /// Writes the share that one row of chunks has of some whole `slices`, whose values are `bytes`.
    fn write_chunk_row(&self, [z, y]: [usize; 2], slices: Range<usize>, bytes: &[u8]) -> io::Result<()> {
        let level = &self.levels[0];
        let value_bytes = self.contents.dtype.size();
        let [depth, height, width] = level.shape;
        let [chunk_depth, chunk_height, chunk_width] = level.chunk();
        let line_bytes = chunk_width * value_bytes;
        let plane_bytes = chunk_height * line_bytes;
        let own_slices = slices.start.max(z * chunk_depth)..slices.end.min((z + 1) * chunk_depth);
        let top = y * chunk_height;
        let filled_rows = chunk_height.min(height - top);

        let folder = self.folder(0, [z, y]);
        let begun = || self.begun.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = !begun().contains(&[z, y]);
        fs::create_dir_all(&folder)?;
        let mut planes = vec![0; own_slices.len() * plane_bytes];
        for x in 0..level.grid()[2] {
            let left = x * chunk_width;
            let filled_bytes = chunk_width.min(width - left) * value_bytes;
            for (slice, plane) in own_slices.clone().zip(planes.chunks_mut(plane_bytes)) {
                for (row, line) in plane.chunks_mut(line_bytes).take(filled_rows).enumerate() {
                    let first_value = ((slice - slices.start) * height + top + row) * width + left;
                    line[..filled_bytes].copy_from_slice(&bytes[first_value * value_bytes..][..filled_bytes]);
                    line[filled_bytes..].fill(0);
                }
            }
            let mut file = File::options()
                .create(is_new)
                .truncate(false)
                .write(true)
                .open(folder.join(x.to_string()))?;
            // A chunk at the end of an axis has its full size too.
            if own_slices.end == depth {
                file.set_len((chunk_depth * plane_bytes) as u64)?;
            }
            file.seek(SeekFrom::Start(((own_slices.start - z * chunk_depth) * plane_bytes) as u64))?;
            file.write_all(&planes)?;
            disk::close(file)?;
        }
        begun().insert([z, y]);
        Ok(())
    }
}

impl Store for Zarr {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let level = &self.levels[0];
        let [_, height, width] = level.shape;
        let [chunk_depth, ..] = level.chunk();
        let slice_bytes = height * width * self.contents.dtype.size();
        let first = (at / slice_bytes as u64) as usize;
        let slices = first..first + bytes.len() / slice_bytes;
        let chunk_rows: Vec<_> = (slices.start / chunk_depth..slices.end.div_ceil(chunk_depth))
            .flat_map(|z| (0..level.grid()[1]).map(move |y| [z, y]))
            .collect();
        chunk_rows.into_par_iter().try_for_each(|row| self.write_chunk_row(row, slices.clone(), bytes))
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let level = &self.levels[0];
        let value_bytes = self.contents.dtype.size();
        let [_, height, width] = level.shape;
        let [chunk_depth, chunk_height, chunk_width] = level.chunk();
        let lines_before = (at / (width * value_bytes) as u64) as usize;
        let slice = lines_before / height;
        let first_row = lines_before % height;
        let rows = first_row..first_row + out.len() / (width * value_bytes);

        let line_bytes = chunk_width * value_bytes;
        let mut plane = vec![0; chunk_height * line_bytes];
        for y in rows.start / chunk_height..rows.end.div_ceil(chunk_height) {
            let top = y * chunk_height;
            let own_rows = rows.start.max(top)..rows.end.min(top + chunk_height);
            let first_line = slice % chunk_depth * chunk_height + own_rows.start - top;
            for x in 0..level.grid()[2] {
                let lines = &mut plane[..own_rows.len() * line_bytes];
                let path = self.chunk_path(0, [slice / chunk_depth, y, x]);
                disk::read_at(&path, (first_line * line_bytes) as u64, lines)?;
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

    fn complete(&self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        for (number, [deep, high, wide]) in self.levels.iter().map(Level::grid).enumerate().skip(1) {
            let places: Vec<_> =
                (0..deep * high * wide).map(|at| [at / wide / high, at / wide % high, at % wide]).collect();
            for places in places.chunks(2 * rayon::current_num_threads()) {
                if !goes_on() {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                places.par_iter().try_for_each(|&place| self.reduce(number, place))?;
            }
        }
        self.write_metadata()
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        // A folder cannot take the name of another in one step, so the older one goes with the workplace.
        if self.partial.exists() && target.symlink_metadata().is_ok() {
            fs::rename(target, self.partial.with_file_name("replaced"))?;
        }
        disk::give_name(&self.partial, target)
    }
}
