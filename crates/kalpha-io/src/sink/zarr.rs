//! OME-Zarr 0.5: a group of Zarr 3 arrays, each half as fine as the one before.
//!
//! Chunks are not compressed, since noisy values hardly shrink. So slices go straight to their places in the chunks'
//! files, in any order. The coarser levels are made from those at the end.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Contents, Store, disk};
use crate::{Dtype, with_dtype};

const CHUNK: [usize; 3] = [64, 128, 128];
/// Levels are added until no side is longer.
const COARSEST: usize = 64;
const METADATA: &str = "zarr.json";

pub(super) struct Zarr {
    name: String,
    /// Where it is until it is whole.
    partial: PathBuf,
    contents: Contents,
    levels: Vec<Level>,
    /// The rows of chunks whose files this process has written to. A file that is gone is not made anew with a hole.
    begun: Mutex<HashSet<[usize; 2]>>,
}

struct Level {
    shape: [usize; 3],
    /// The finest level's voxels along each side of one of these.
    factors: [usize; 3],
}

impl Level {
    fn chunk(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| CHUNK[axis].min(self.shape[axis]))
    }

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

    /// That of a row of chunks.
    fn folder(&self, level: usize, [z, y]: [usize; 2]) -> PathBuf {
        self.partial.join(if self.contents.shape.len() == 2 {
            format!("{level}/c/{y}")
        } else {
            format!("{level}/c/{z}/{y}")
        })
    }

    /// One chunk of a level, from the eight or fewer of the finer level that it covers.
    fn reduce(&self, level: usize, place: [usize; 3]) -> io::Result<()> {
        let (finer, dtype) = (&self.levels[level - 1], self.contents.dtype);
        let [from, to] = [finer, &self.levels[level]].map(Level::chunk);
        let bytes = |chunk: [usize; 3]| chunk.iter().product::<usize>() * dtype.size();
        let (mut fine, mut coarse) = (vec![0u64; bytes(from).div_ceil(8)], vec![0u64; bytes(to).div_ceil(8)]);
        let (fine, coarse) = (
            &mut bytemuck::cast_slice_mut(&mut fine)[..bytes(from)],
            &mut bytemuck::cast_slice_mut(&mut coarse)[..bytes(to)],
        );
        for corner in (0..8).map(|corner| [corner / 4, corner / 2 % 2, corner % 2]) {
            let own @ [z, y, x] = [0, 1, 2].map(|axis| 2 * place[axis] + corner[axis]);
            let filled = [0, 1, 2]
                .map(|axis| finer.shape[axis].saturating_sub(own[axis] * from[axis]).min(from[axis]));
            if !filled.contains(&0) {
                disk::read_at(&self.folder(level - 1, [z, y]).join(x.to_string()), 0, fine)?;
                let first = (0..3).fold(0, |first, axis| first * to[axis] + corner[axis] * from[axis] / 2);
                halve((fine, from), filled, (&mut coarse[first * dtype.size()..], to), dtype);
            }
        }
        let folder = self.folder(level, [place[0], place[1]]);
        fs::create_dir_all(&folder)
            .and_then(|()| disk::write_at(&folder.join(place[2].to_string()), 0, &[coarse]))
    }

    fn describe(&self) -> io::Result<()> {
        let Contents { shape, dtype, provenance, volume, .. } = &self.contents;
        let (skipped, sides) = (3 - shape.len(), volume.as_ref().and_then(|volume| volume.micrometres));
        let names = &["z", "y", "x"][skipped..];
        let write = |folder: PathBuf, metadata: Value| {
            let mut file = File::create(folder.join(METADATA))?;
            file.write_all(format!("{metadata:#}\n").as_bytes()).and_then(|()| disk::close(file))
        };
        let mut datasets = Vec::new();
        for (number, level) in self.levels.iter().enumerate() {
            let array = json!({
                "zarr_format": 3,
                "node_type": "array",
                "shape": level.shape[skipped..],
                "data_type": dtype.name(),
                "chunk_grid": { "name": "regular", "configuration": { "chunk_shape": level.chunk()[skipped..] } },
                "chunk_key_encoding": { "name": "default", "configuration": { "separator": "/" } },
                "fill_value": 0,
                "codecs": [{ "name": "bytes", "configuration": { "endian": "little" } }],
                "dimension_names": names,
                "attributes": { "kalpha_has_all_chunks": true },
            });
            write(self.partial.join(number.to_string()), array)?;
            let (sides, origin) = (
                sides.unwrap_or([1.0; 3]),
                [volume.as_ref().map_or(0.0, |volume| volume.first_height), 0.0, 0.0],
            );
            let scale = [0, 1, 2].map(|axis| sides[axis] * level.factors[axis] as f64);
            let shift = [0, 1, 2].map(|axis| sides[axis] * origin[axis] + (scale[axis] - sides[axis]) / 2.0);
            datasets.push(json!({
                "path": number.to_string(),
                "coordinateTransformations": [
                    { "type": "scale", "scale": scale[skipped..] },
                    { "type": "translation", "translation": shift[skipped..] },
                ],
            }));
        }
        let axis = |name: &&str| match sides {
            Some(_) => json!({ "name": name, "type": "space", "unit": "micrometer" }),
            None => json!({ "name": name, "type": "space" }),
        };
        let image = json!({
            "name": self.name,
            "axes": Value::from_iter(names.iter().map(axis)),
            "datasets": datasets,
            "type": "mean",
        });
        let attributes = json!({
            "ome": { "version": "0.5", "multiscales": [image] },
            "kalpha": serde_json::from_str::<Value>(provenance)?,
        });
        write(
            self.partial.clone(),
            json!({ "zarr_format": 3, "node_type": "group", "attributes": attributes }),
        )
    }
}

/// The means of blocks two voxels a side, or of one at an odd end, in the part of a chunk that is `filled`.
#[allow(clippy::unnecessary_cast)]
fn halve(
    (fine, from): (&[u8], [usize; 3]),
    [depth, height, width]: [usize; 3],
    (coarse, to): (&mut [u8], [usize; 3]),
    dtype: Dtype,
) {
    let is_whole = dtype.family() != 'f';
    with_dtype!(dtype, T => {
        let (fine, coarse) = (bytemuck::cast_slice::<u8, T>(fine), bytemuck::cast_slice_mut::<u8, T>(coarse));
        for (z, y) in (0..depth.div_ceil(2)).flat_map(|z| (0..height.div_ceil(2)).map(move |y| (z, y))) {
            let rows = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[behind, below]| {
                &fine[((2 * z + behind).min(depth - 1) * from[1] + (2 * y + below).min(height - 1)) * from[2]..][..width]
            });
            for (x, out) in coarse[(z * to[1] + y) * to[2]..][..width.div_ceil(2)].iter_mut().enumerate() {
                let mean = rows.iter().map(|row| row[2 * x] as f64 + row[(2 * x + 1).min(width - 1)] as f64).sum::<f64>() / 8.0;
                *out = if is_whole { mean.round_ties_even() } else { mean } as T;
            }
        }
    })
}

impl Store for Zarr {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let (level, size) = (&self.levels[0], self.contents.dtype.size());
        let ([_, height, width], [deep, high, wide]) = (level.shape, level.chunk());
        let first = (at / (height * width * size) as u64) as usize;
        let slices = first..first + bytes.len() / (height * width * size);
        let strips: Vec<_> = (slices.start / deep..slices.end.div_ceil(deep))
            .flat_map(|z| (0..level.grid()[1]).map(move |y| [z, y]))
            .collect();
        strips.into_par_iter().try_for_each(|[z, y]| {
            let folder = self.folder(0, [z, y]);
            let begun = || self.begun.lock().unwrap_or_else(PoisonError::into_inner);
            let is_new = !begun().contains(&[z, y]);
            fs::create_dir_all(&folder)?;
            let own = slices.start.max(z * deep)..slices.end.min((z + 1) * deep);
            let (line, rows) = (wide * size, high.min(height - y * high));
            let mut part = vec![0; own.len() * high * line];
            (0..level.grid()[2]).try_for_each(|x| {
                let length = wide.min(width - x * wide) * size;
                for (slice, plane) in own.clone().zip(part.chunks_mut(high * line)) {
                    for (row, to) in plane.chunks_mut(line).take(rows).enumerate() {
                        let at =
                            (((slice - slices.start) * height + y * high + row) * width + x * wide) * size;
                        to[..length].copy_from_slice(&bytes[at..][..length]);
                        to[length..].fill(0);
                    }
                }
                let mut file = File::options()
                    .create(is_new)
                    .truncate(false)
                    .write(true)
                    .open(folder.join(x.to_string()))?;
                // A chunk at the end of an axis has its full size too.
                if own.end == level.shape[0] {
                    file.set_len((deep * high * line) as u64)?;
                }
                file.seek(SeekFrom::Start(((own.start - z * deep) * high * line) as u64))?;
                file.write_all(&part).and_then(|()| disk::close(file))
            })?;
            begun().insert([z, y]);
            Ok(())
        })
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let (level, size) = (&self.levels[0], self.contents.dtype.size());
        let ([_, height, width], [deep, high, wide], line) =
            (level.shape, level.chunk(), (at / (level.shape[2] * size) as u64) as usize);
        let (slice, rows, mut part) = (
            line / height,
            line % height..line % height + out.len() / (width * size),
            vec![0; high * wide * size],
        );
        for (y, x) in (rows.start / high..rows.end.div_ceil(high))
            .flat_map(|y| (0..level.grid()[2]).map(move |x| (y, x)))
        {
            let own = rows.start.max(y * high)..rows.end.min((y + 1) * high);
            let lines = &mut part[..own.len() * wide * size];
            let first_line = slice % deep * high + own.start - y * high;
            disk::read_at(
                &self.folder(0, [slice / deep, y]).join(x.to_string()),
                (first_line * wide * size) as u64,
                lines,
            )?;
            let length = wide.min(width - x * wide) * size;
            for (row, line) in own.zip(lines.chunks(wide * size)) {
                out[((row - rows.start) * width + x * wide) * size..][..length]
                    .copy_from_slice(&line[..length]);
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
        self.describe()
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        // A folder cannot take the name of another in one step, so the older one goes with the workplace.
        if self.partial.exists() && target.symlink_metadata().is_ok() {
            fs::rename(target, self.partial.with_file_name("replaced"))?;
        }
        disk::give_name(&self.partial, target)
    }
}
