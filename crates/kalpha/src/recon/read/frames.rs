//! Reading raw rows of all views, flats or darks.
//!
//! Where a few rows cost as much to read as whole frames, as in compressed ones, all rows that will be needed are read once
//! and cached, in memory or in a scratch file.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use kalpha_gpu::HostMemory;
use kalpha_io::{Frames, RowCost};
use rayon::prelude::*;

use super::Scratch;
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::ops::cut;
use crate::scan::recorded;
use crate::{Device, Result, Scan};

/// A scratch file has this many rows of all frames together, so that it is written and read in long runs.
const BAND: usize = 16;
/// Between two looks at the progress, each thread reads about this much.
const BYTES_A_BATCH: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(super) enum FrameKind {
    Views,
    Flats,
    Darks,
}

pub(in crate::recon) struct FrameReader {
    pub scan: Arc<Scan>,
    /// The raw rows that are cached, in order.
    cached_rows: Vec<usize>,
    /// The cache of each [`FrameKind`] that has one.
    caches: [Option<Cache>; 3],
}

enum Cache {
    /// `[frame, row, column]`.
    Memory(HostMemory),
    /// `[band, frame, row, column]`.
    Scratch(Scratch),
}

impl FrameReader {
    pub fn new(scan: Arc<Scan>) -> Self {
        Self { scan, cached_rows: Vec::new(), caches: Default::default() }
    }

    fn frames(&self, kind: FrameKind) -> Option<&Frames> {
        match kind {
            FrameKind::Views => Some(&self.scan.views),
            FrameKind::Flats => recorded(&self.scan.flats),
            FrameKind::Darks => recorded(&self.scan.darks),
        }
    }

    /// Caches raw `rows` of the frames that gain by it, and says whether any do.
    ///
    /// They stay in memory if they fit with what is needed `besides`, and else go to the `scratch` folder. `tell` is called now
    /// and then, and can stop the work.
    pub fn cache(
        &mut self,
        mut rows: Vec<usize>,
        device: &Device,
        mut besides: Footprint,
        scratch: Option<&Path>,
        tell: &mut dyn FnMut() -> Result<()>,
    ) -> Result<bool> {
        rows.sort_unstable();
        rows.dedup();
        self.cached_rows = rows;
        for kind in [FrameKind::Darks, FrameKind::Flats, FrameKind::Views] {
            let Some(frames) = self.frames(kind).filter(|frames| frames.row_cost() > RowCost::Nothing) else {
                continue;
            };
            let size = Footprint::on_host(&[frames.shape()[0], self.cached_rows.len(), row_bytes(frames)]);
            let mut cache = if device.first_that_fits([()], |()| besides + size, "").is_ok() {
                besides = besides + size;
                Cache::Memory(HostMemory::new(size.host as usize)?)
            } else if frames.row_cost() == RowCost::Decoding {
                let reason = "the frames are compressed whole and do not fit in memory";
                Cache::Scratch(Scratch::new(scratch, size.host as u64, reason)?)
            } else {
                continue;
            };
            let threads = device.cpu().threads();
            let frames_a_thread = (BYTES_A_BATCH / (frames.shape()[1] * row_bytes(frames))).max(1);
            for batch in cut(
                0..frames.shape()[0],
                (frames_a_thread * threads).next_multiple_of(frames.depth() * threads),
            ) {
                tell()?;
                device.cpu().pool.install(|| cache.fill(frames, batch, &self.cached_rows))?;
            }
            self.caches[kind as usize] = Some(cache);
        }
        Ok(self.caches.iter().any(Option::is_some))
    }

    /// Whether caching would gain nothing more for these raw rows.
    pub fn holds(&self, rows: &Range<usize>) -> bool {
        self.place_in_cache(rows).is_some()
    }

    /// The memory that its caches take.
    pub fn footprint(&self) -> Footprint {
        let of_cache = |cache: &Cache| match cache {
            Cache::Memory(memory) => Footprint::on_host(&[memory.len()]),
            Cache::Scratch(_) => Footprint::default(),
        };
        self.caches.iter().flatten().map(of_cache).sum()
    }

    /// Where some raw rows start among the cached ones, if all of them are cached.
    fn place_in_cache(&self, rows: &Range<usize>) -> Option<usize> {
        let first = self.cached_rows.binary_search(&rows.start).ok()?;
        (self.cached_rows.get(first + rows.len() - 1) == Some(&(rows.end - 1))).then_some(first)
    }

    /// Reads raw `rows` of all frames of a kind, as `[frame, row, column]` in the frames' own type.
    pub(super) fn read(&self, kind: FrameKind, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let Some(frames) = self.frames(kind) else { return Ok(()) };
        let count = frames.shape()[0];
        let Some((cache, first)) = self.caches[kind as usize].as_ref().zip(self.place_in_cache(&rows)) else {
            return Ok(frames.read(0..count, rows, frames.dtype(), out)?);
        };
        let row_bytes = row_bytes(frames);
        let cached = self.cached_rows.len();
        out.par_chunks_mut(rows.len() * row_bytes).enumerate().try_for_each(|(frame, out)| match cache {
            Cache::Memory(memory) => {
                out.copy_from_slice(&memory[(frame * cached + first) * row_bytes..][..out.len()]);
                Ok(())
            }
            Cache::Scratch(file) => {
                runs(first..first + rows.len(), [count, cached], frame).try_for_each(|(run, at)| {
                    file.read(
                        at * row_bytes,
                        &mut out[(run.start - first) * row_bytes..(run.end - first) * row_bytes],
                    )
                })
            }
        })
    }

    /// Reads raw `rows` of all frames of a kind as floats.
    pub(super) fn floats(&self, kind: FrameKind, rows: Range<usize>) -> Result<Vec<f32>> {
        let Some(frames) = self.frames(kind) else { return Ok(Vec::new()) };
        let count = frames.shape()[0].saturating_mul(rows.len() * frames.shape()[2]);
        let mut aligned = zeroed_vec::<u32>(count)?;
        let mut values = zeroed_vec(count)?;
        let stored = &mut bytemuck::cast_slice_mut(&mut aligned)[..count * frames.dtype().size()];
        self.read(kind, rows, stored)?;
        frames.as_floats(stored, &mut values);
        Ok(values)
    }
}

impl Cache {
    /// Stores the cached raw `rows` of the frames of one `batch`.
    fn fill(&mut self, frames: &Frames, batch: Range<usize>, rows: &[usize]) -> Result<()> {
        let row_bytes = row_bytes(frames);
        let tasks: Vec<_> = cut(batch.clone(), frames.depth()).collect();
        match self {
            Self::Memory(memory) => {
                let span = rows[0]..rows[rows.len() - 1] + 1;
                let places = memory[batch.start * rows.len() * row_bytes..]
                    .par_chunks_mut(frames.depth() * rows.len() * row_bytes);
                tasks.into_par_iter().zip(places).try_for_each_init(Vec::new, |buffer, (task, out)| {
                    if span.len() == rows.len() {
                        return Ok(frames.read(task, span.clone(), frames.dtype(), out)?);
                    }
                    gather(frames, task.clone(), rows, buffer, |frame, first, bytes| {
                        out[((frame - task.start) * rows.len() + first) * row_bytes..][..bytes.len()]
                            .copy_from_slice(bytes);
                        Ok(())
                    })
                })
            }
            Self::Scratch(file) => tasks.into_par_iter().try_for_each_init(Vec::new, |buffer, task| {
                gather(frames, task, rows, buffer, |frame, first, bytes| {
                    let held = first..first + bytes.len() / row_bytes;
                    runs(held, [frames.shape()[0], rows.len()], frame).try_for_each(|(run, at)| {
                        file.write(
                            at * row_bytes,
                            &bytes[(run.start - first) * row_bytes..(run.end - first) * row_bytes],
                        )
                    })
                })
            }),
        }
    }
}

/// Reads the cached raw `rows` of some frames, one band of chunks at a time, so that `buffer` stays the size of a band.
///
/// `take` gets each run of neighbouring rows: its frame, the place of its first row among the cached ones, and its bytes.
fn gather(
    frames: &Frames,
    task: Range<usize>,
    rows: &[usize],
    buffer: &mut Vec<u32>,
    mut take: impl FnMut(usize, usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let row_bytes = row_bytes(frames);
    let [_, band_rows] = frames.block();
    let mut held_before = 0;
    for band in rows.chunk_by(|one, next| one / band_rows == next / band_rows) {
        let span = band[0]..band[band.len() - 1] + 1;
        let length = task.len() * span.len() * row_bytes;
        if size_of_val(&buffer[..]) < length {
            *buffer = zeroed_vec(length.div_ceil(4))?;
        }
        let bytes = &mut bytemuck::cast_slice_mut(buffer)[..length];
        frames.read(task.clone(), span.clone(), frames.dtype(), bytes)?;
        for run in band.chunk_by(|one, next| one + 1 == *next) {
            for (frame, bytes) in task.clone().zip(bytes.chunks(span.len() * row_bytes)) {
                take(
                    frame,
                    held_before,
                    &bytes[(run[0] - span.start) * row_bytes..][..run.len() * row_bytes],
                )?;
            }
            held_before += run.len();
        }
    }
    Ok(())
}

fn row_bytes(frames: &Frames) -> usize {
    frames.shape()[2] * frames.dtype().size()
}

/// The parts of a frame's `wanted` rows that lie together in a scratch file, each with the number of its first row in that file.
fn runs(
    wanted: Range<usize>,
    [frames, rows]: [usize; 2],
    frame: usize,
) -> impl Iterator<Item = (Range<usize>, usize)> {
    cut(wanted.start / BAND * BAND..rows, BAND).take_while(move |band| band.start < wanted.end).map(
        move |band| {
            let run = band.start.max(wanted.start)..band.end.min(wanted.end);
            (run.clone(), band.start * frames + frame * band.len() + run.start - band.start)
        },
    )
}
