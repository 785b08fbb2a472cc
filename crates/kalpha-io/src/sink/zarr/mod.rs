//! OME-Zarr 0.5: a group of Zarr 3 arrays, each half as fine as the one before.
//!
//! The coarser levels are made from the slices while those are in memory. What is still missing at the end, such as the
//! share of slices that other runs wrote, is made from the files.

mod downsample;
mod level;
mod metadata;

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use self::downsample::{Block, Fine, halve};
use self::level::{Encoding, Level};
use super::times::EachTime;
use super::{Contents, Store, Volume, disk};

/// Levels are added until no side is longer.
const COARSEST: usize = 64;

/// An OME-Zarr output.
pub(super) struct Zarr {
    name: String,
    /// Where the store is until it is whole.
    partial: PathBuf,
    contents: Contents,
    levels: Vec<Level>,
    /// The level and the number of each slice that this process has written.
    written: Mutex<HashSet<[usize; 2]>>,
    /// Blocks for coarser slices that are not in use. Fresh memory would take longer than filling them does.
    spare_blocks: Mutex<Vec<Block>>,
    /// Whether other processes write slices too. One of them then makes all coarser levels at the end.
    is_shared: bool,
}

impl Zarr {
    pub fn new(work: &Path, target: &Path, contents: Contents, is_shared: bool) -> Self {
        Self::at_time(None, work, target, contents, is_shared)
    }

    /// With a `time`, it is only that volume of a series.
    fn at_time(time: Option<usize>, work: &Path, target: &Path, contents: Contents, is_shared: bool) -> Self {
        let partial = work.join("levels");
        let encoding = Encoding {
            dtype: contents.dtype,
            is_compressed: contents.is_compressed(),
            has_slices: contents.shape.len() >= 3,
            time,
        };
        let mut shape =
            [0, 1, 2].map(|axis| contents.shape.iter().nth_back(2 - axis).map_or(1, |&side| side));
        let mut factors = [1; 3];
        let mut levels = Vec::new();
        loop {
            levels.push(Level::new(partial.join(levels.len().to_string()), shape, factors, encoding));
            let longest_of_last = if levels.len() == 1 { 1 } else { COARSEST };
            if shape.iter().all(|&side| side <= longest_of_last) {
                break;
            }
            factors = [0, 1, 2].map(|axis| factors[axis] * shape[axis].min(2));
            shape = shape.map(|side| side.div_ceil(2));
        }
        let name = target.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self {
            name,
            partial,
            contents,
            levels,
            written: Mutex::default(),
            spare_blocks: Mutex::default(),
            is_shared,
        }
    }

    fn written(&self) -> MutexGuard<'_, HashSet<[usize; 2]>> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes whole `slices` of a level, and all that they make of the coarser levels.
    fn write_from_level(&self, number: usize, slices: Range<usize>, bytes: &[u8]) -> io::Result<()> {
        let (own, coarser) = rayon::join(
            || self.levels[number].write_slices(slices.clone(), bytes),
            || self.write_coarser(number, &slices, bytes),
        );
        own.and(coarser)?;
        self.written().extend(slices.map(|slice| [number, slice]));
        Ok(())
    }

    /// Writes the slices of the next level whose pairs are among some `slices` of level `number`.
    fn write_coarser(&self, number: usize, slices: &Range<usize>, bytes: &[u8]) -> io::Result<()> {
        let Some(coarser) = self.levels.get(number + 1) else { return Ok(()) };
        let [depth, height, width] = self.levels[number].shape;
        let end = if slices.end == depth { coarser.shape[0] } else { slices.end / 2 };
        let pairs = slices.start.div_ceil(2)..end;
        let dtype = self.contents.dtype;
        let is_aligned = bytes.as_ptr().addr().is_multiple_of(dtype.size());
        if self.is_shared || pairs.is_empty() || !is_aligned {
            return Ok(());
        }
        let fine = Fine {
            bytes: &bytes[(2 * pairs.start - slices.start) * height * width * dtype.size()..],
            dtype,
            image: [height, width],
            filled: [(2 * pairs.end).min(depth) - 2 * pairs.start, height, width],
        };
        let mut coarse = self.take_block([pairs.len(), coarser.shape[1], coarser.shape[2]]);
        halve(&fine, &mut coarse, [0; 3]);
        self.write_from_level(number + 1, pairs, coarse.bytes())?;
        self.spare_blocks().push(coarse);
        Ok(())
    }

    fn spare_blocks(&self) -> MutexGuard<'_, Vec<Block>> {
        self.spare_blocks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A block of this `shape` with any values. A spare one of the same level that has other slices is freed.
    fn take_block(&self, shape: [usize; 3]) -> Block {
        let mut spare = self.spare_blocks();
        let of_level = spare.iter().position(|block| block.shape[1..] == shape[1..]);
        let same = of_level.map(|place| spare.swap_remove(place)).filter(|block| block.shape == shape);
        same.unwrap_or_else(|| Block::zeroed(shape, self.contents.dtype))
    }

    /// Whether this process has written all slices of a chunk, and its file is still there.
    fn has_written(&self, number: usize, place: [usize; 3]) -> bool {
        let level = &self.levels[number];
        let chunk_depth = level.chunk()[0];
        let mut slices = place[0] * chunk_depth..level.shape[0].min((place[0] + 1) * chunk_depth);
        slices.all(|slice| self.written().contains(&[number, slice])) && level.has_chunk(place)
    }

    /// Makes those chunks of the coarser levels that this process has not written.
    fn complete_levels(&self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        for (number, [deep, high, wide]) in self.levels.iter().map(Level::grid).enumerate().skip(1) {
            let places = (0..deep * high * wide).map(|at| [at / wide / high, at / wide % high, at % wide]);
            let missing: Vec<_> = places.filter(|&place| !self.has_written(number, place)).collect();
            for places in missing.chunks(2 * rayon::current_num_threads()) {
                if !goes_on() {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                places.par_iter().try_for_each(|&place| self.reduce(number, place))?;
            }
        }
        Ok(())
    }

    /// Makes one chunk of a level, from the eight or fewer chunks of the finer level that it covers.
    fn reduce(&self, number: usize, place: [usize; 3]) -> io::Result<()> {
        let dtype = self.contents.dtype;
        let finer = &self.levels[number - 1];
        let [fine_depth, fine_height, fine_width] = finer.chunk();
        // Chunks of one slice are averaged in pairs.
        let stacked = if fine_depth == 1 { 2 } else { 1 };
        let mut fine = Block::zeroed([stacked * fine_depth, fine_height, fine_width], dtype);
        let mut coarse = Block::zeroed(self.levels[number].chunk(), dtype);
        for corner in (0..8 / stacked).map(|corner| [corner / 4, corner / 2 % 2, corner % 2]) {
            let [z, y, x] = [0, 1, 2].map(|axis| 2 * place[axis] + corner[axis]);
            let first = [z * fine_depth, y * fine_height, x * fine_width];
            let filled =
                [0, 1, 2].map(|axis| finer.shape[axis].saturating_sub(first[axis]).min(fine.shape[axis]));
            if filled.contains(&0) {
                continue;
            }
            let chunk_bytes = fine.bytes().len() / stacked;
            for (z, chunk) in (z..finer.grid()[0]).zip(fine.bytes_mut().chunks_mut(chunk_bytes)) {
                finer.read_chunk([z, y, x], 0, chunk)?;
            }
            let origin = [0, 1, 2].map(|axis| corner[axis] * fine.shape[axis] / 2);
            halve(
                &Fine { bytes: fine.bytes(), dtype, image: [fine_height, fine_width], filled },
                &mut coarse,
                origin,
            );
        }
        self.levels[number].write_chunk(place, &coarse)
    }
}

impl Store for Zarr {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let slice_bytes = self.contents.image_bytes();
        let first = (at / slice_bytes as u64) as usize;
        let end = first + bytes.len() / slice_bytes;
        self.write_from_level(0, first..end, bytes)?;
        // A time series has many volumes, and only one at a time needs blocks.
        if end == self.levels[0].shape[0] {
            self.spare_blocks().clear();
        }
        Ok(())
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let [_, height, width] = self.levels[0].shape;
        let lines_before = (at / (width * self.contents.dtype.size()) as u64) as usize;
        self.levels[0].read_rows(lines_before / height, lines_before % height, out)
    }

    fn complete(&self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        self.complete_levels(goes_on)?;
        self.write_metadata()
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        // A folder cannot take the name of another in one step, so the older one goes with the workplace.
        if self.partial.exists() && target.symlink_metadata().is_ok() {
            disk::rename(target, &self.partial.with_file_name("replaced"))?;
        }
        disk::give_name(&self.partial, target)
    }
}

/// A time series in one image. Each of its volumes is written by one process.
pub(super) fn series(work: &Path, target: &Path, contents: &Contents, is_shared: bool) -> EachTime<Zarr> {
    let at_time = |time: usize| {
        // Only the first volume writes the metadata, and needs the settings for that.
        let provenance = if time == 0 { contents.provenance.clone() } else { String::new() };
        let volume = contents.volume.as_ref().map(|volume| Volume { times: Vec::new(), ..*volume });
        Zarr::at_time(
            Some(time),
            work,
            target,
            Contents { shape: contents.shape.clone(), provenance, volume, ..*contents },
            is_shared,
        )
    };
    EachTime {
        volumes: (0..contents.shape[0]).map(at_time).collect(),
        volume_bytes: contents.bytes() / contents.shape[0] as u64,
    }
}

impl Store for EachTime<Zarr> {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let (volume, within) = self.holding(at);
        volume.write(within, bytes)
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let (volume, within) = self.holding(at);
        volume.read(within, out)
    }

    fn complete(&self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        self.volumes.iter().try_for_each(|volume| volume.complete_levels(goes_on))?;
        self.volumes[0].write_metadata()
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        self.volumes[0].publish(target)
    }
}
