//! OME-Zarr 0.5: a group of Zarr 3 arrays, each half as fine as the one before.
//!
//! Chunks are not compressed, since noisy values hardly shrink. So slices go straight to their places in the chunks'
//! files, and only one slice of each level is held.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::partial::{self, PartialFile};
use super::{Contents, Encoder, disk};
use crate::{Dtype, Error, Result, with_dtype};

const CHUNK: [usize; 3] = [64, 128, 128];
/// Levels are added until no side is longer.
const COARSEST: usize = 64;
const METADATA: &str = "zarr.json";

pub(super) struct Zarr {
    path: PathBuf,
    /// Where it is until it is whole.
    partial: PathBuf,
    marker: Option<PartialFile>,
    contents: Contents,
    levels: Vec<Level>,
}

struct Level {
    shape: [usize; 3],
    /// The finest level's voxels along each side of one of these.
    factors: [usize; 3],
    written: usize,
    /// A slice whose partner has not come yet.
    waiting: Vec<u64>,
}

impl Level {
    fn chunk(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| CHUNK[axis].min(self.shape[axis]))
    }
}

impl Zarr {
    pub fn create(path: &Path, contents: Contents) -> Result<Self> {
        let (partial, failed) = (partial::name_for(path), |cause| Error::writing(path, &cause));
        let marker = PartialFile::create(&partial.join(partial::MARKER))?;
        for entry in fs::read_dir(&partial).map_err(failed)? {
            let stale = entry.map_err(failed)?.path();
            if stale.is_dir() {
                fs::remove_dir_all(stale).map_err(failed)?;
            }
        }
        let shape = [0, 1, 2].map(|axis| contents.shape.iter().nth_back(2 - axis).map_or(1, |&side| side));
        let coarser = |level: &Level| {
            let longest = level.shape.into_iter().max()?;
            (longest > if level.shape == shape { 1 } else { COARSEST }).then(|| Level {
                shape: level.shape.map(|side| side.div_ceil(2)),
                factors: [0, 1, 2].map(|axis| level.factors[axis] * level.shape[axis].min(2)),
                written: 0,
                waiting: Vec::new(),
            })
        };
        let finest = Level { shape, factors: [1; 3], written: 0, waiting: Vec::new() };
        let levels = std::iter::successors(Some(finest), coarser).collect();
        Ok(Self { path: path.to_owned(), partial, marker: Some(marker), contents, levels })
    }

    fn add(&mut self, number: usize, bytes: &[u8]) -> io::Result<()> {
        self.store(number, bytes)?;
        let (dtype, is_last) = (self.contents.dtype, number + 1 == self.levels.len());
        let level = &mut self.levels[number];
        let ([depth, height, width], was_odd) = (level.shape, level.written % 2 == 1);
        let slice_bytes = height * width * dtype.size();
        level.written += bytes.len() / slice_bytes;
        if is_last {
            return Ok(());
        }
        let before = std::mem::take(&mut level.waiting);
        let before = was_odd.then(|| &bytemuck::cast_slice(&before)[..slice_bytes]);
        let mut slices: Vec<&[u8]> = before.into_iter().chain(bytes.chunks(slice_bytes)).collect();
        if let Some(last) = slices.pop_if(|_| level.written % 2 == 1 && level.written < depth) {
            level.waiting = bytemuck::pod_collect_to_vec(last);
        }
        let (halved, length) = halve(&slices, [height, width], dtype);
        self.add(number + 1, &bytemuck::cast_slice(&halved)[..length])
    }

    /// Writes the next slices of a level into the chunks that they cross.
    fn store(&self, number: usize, bytes: &[u8]) -> io::Result<()> {
        let (level, size) = (&self.levels[number], self.contents.dtype.size());
        let ([_, height, width], [deep, high, wide]) = (level.shape, level.chunk());
        let slices = level.written..level.written + bytes.len() / (height * width * size);
        let layers = slices.start / deep..if slices.is_empty() { 0 } else { slices.end.div_ceil(deep) };
        let strips: Vec<_> = layers.flat_map(|z| (0..height.div_ceil(high)).map(move |y| [z, y])).collect();
        strips.into_par_iter().try_for_each(|[z, y]| {
            let planar = self.contents.shape.len() == 2;
            let folder = self.partial.join(if planar {
                format!("{number}/c/{y}")
            } else {
                format!("{number}/c/{z}/{y}")
            });
            fs::create_dir_all(&folder)?;
            let own = slices.start.max(z * deep)..slices.end.min((z + 1) * deep);
            let (line, rows) = (wide * size, high.min(height - y * high));
            let mut part = vec![0; own.len() * high * line];
            (0..width.div_ceil(wide)).try_for_each(|x| {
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
                    .create(true)
                    .truncate(false)
                    .write(true)
                    .open(folder.join(x.to_string()))?;
                // A chunk at the end of an axis has its full size too.
                file.set_len((deep * high * line) as u64)?;
                file.seek(SeekFrom::Start(((own.start - z * deep) * high * line) as u64))?;
                file.write_all(&part).and_then(|()| disk::close(file))
            })
        })
    }

    fn describe(&self) -> io::Result<()> {
        let Contents { shape, dtype, first_index, provenance, volume } = &self.contents;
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
            let (sides, origin) = (sides.unwrap_or([1.0; 3]), [*first_index as f64, 0.0, 0.0]);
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
            "name": self.path.file_stem().unwrap_or_default().to_string_lossy(),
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

/// The means of blocks two voxels a side, or of one at an odd end. Gives aligned bytes, and their number.
#[allow(clippy::unnecessary_cast)]
fn halve(slices: &[&[u8]], [height, width]: [usize; 2], dtype: Dtype) -> (Vec<u64>, usize) {
    let (high, wide) = (height.div_ceil(2), width.div_ceil(2));
    let length = slices.len().div_ceil(2) * high * wide * dtype.size();
    let (mut words, is_whole) = (vec![0u64; length.div_ceil(8)], dtype.family() != 'f');
    let lines = bytemuck::cast_slice_mut::<u64, u8>(&mut words)[..length].par_chunks_mut(wide * dtype.size());
    lines.enumerate().for_each(|(line, out)| {
        let [z, y] = [line / high, line % high];
        with_dtype!(dtype, T => {
            let rows = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[behind, below]| {
                let slice = bytemuck::cast_slice::<u8, T>(slices[(2 * z + behind).min(slices.len() - 1)]);
                &slice[(2 * y + below).min(height - 1) * width..][..width]
            });
            for (x, out) in bytemuck::cast_slice_mut::<u8, T>(out).iter_mut().enumerate() {
                let mean = rows.iter().map(|row| row[2 * x] as f64 + row[(2 * x + 1).min(width - 1)] as f64).sum::<f64>() / 8.0;
                *out = if is_whole { mean.round_ties_even() } else { mean } as T;
            }
        })
    });
    (words, length)
}

impl Encoder for Zarr {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.add(0, bytes)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        const REPLACED: &str = "replaced";
        self.describe()?;
        // A folder cannot take the name of another in one step, so the older one moves into it first.
        let replaces = self.path.symlink_metadata().is_ok();
        if replaces {
            fs::rename(&self.path, self.partial.join(REPLACED))?;
        }
        self.marker = None;
        fs::rename(&self.partial, &self.path)
            .inspect_err(|_| _ = fs::rename(self.partial.join(REPLACED), &self.path))?;
        if replaces { fs::remove_dir_all(self.path.join(REPLACED)) } else { Ok(()) }
    }
}

impl Drop for Zarr {
    fn drop(&mut self) {
        if self.marker.is_some() {
            let _ = fs::remove_dir_all(&self.partial);
        }
    }
}
