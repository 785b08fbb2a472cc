//! Rows of all frames. Where a few rows cost as much as whole frames, those that are needed are read once, and held.

use std::ops::Range;
use std::path::Path;

use kalpha_gpu::HostMemory;
use kalpha_io::{Frames, RowCost};
use rayon::prelude::*;

use super::scratch::Scratch;
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::ops::cut;
use crate::scan::recorded;
use crate::{Device, Result, Scan};

/// A scratch file has this many rows of all frames together, so that it is written and read in long runs.
const BAND: usize = 16;
/// Between two looks at the progress, each thread reads about this much.
const BYTES_A_TURN: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(super) enum Part {
    Views,
    Flats,
    Darks,
}

pub(super) struct Reader<'a> {
    pub scan: &'a Scan,
    /// The rows that are held, in order.
    rows: Vec<usize>,
    held: [Option<Store>; 3],
}

enum Store {
    /// `[frame, row, column]`.
    Memory(HostMemory),
    /// `[band, frame, row, column]`.
    Scratch(Scratch),
}

impl<'a> Reader<'a> {
    pub fn new(scan: &'a Scan) -> Self {
        Self { scan, rows: Vec::new(), held: Default::default() }
    }

    fn frames(&self, part: Part) -> Option<&'a Frames> {
        [Some(&self.scan.views), recorded(&self.scan.flats), recorded(&self.scan.darks)][part as usize]
    }

    /// Holds `rows` of the parts that gain by it: in memory if they fit with what is needed `besides`, or else in the
    /// `scratch` folder. Says whether any does.
    pub fn hold(
        &mut self,
        mut rows: Vec<usize>,
        device: &Device,
        mut besides: Footprint,
        scratch: Option<&Path>,
        tell: &mut dyn FnMut() -> Result<()>,
    ) -> Result<bool> {
        rows.sort_unstable();
        rows.dedup();
        self.rows = rows;
        for part in [Part::Darks, Part::Flats, Part::Views] {
            let Some(frames) = self.frames(part).filter(|frames| frames.row_cost() > RowCost::Nothing) else {
                continue;
            };
            let bytes = Footprint::on_host(&[frames.shape()[0], self.rows.len(), line_bytes(frames)]);
            let mut store = if device.first_that_fits([()], |()| besides + bytes, "").is_ok() {
                besides = besides + bytes;
                Store::Memory(HostMemory::new(bytes.host as usize)?)
            } else if frames.row_cost() == RowCost::Decoding {
                Store::Scratch(Scratch::new(
                    scratch,
                    bytes.host as u64,
                    "the frames are compressed whole and do not fit in memory",
                )?)
            } else {
                continue;
            };
            let frame_bytes = frames.shape()[1] * line_bytes(frames);
            let turn = ((BYTES_A_TURN / frame_bytes).max(1) * device.cpu().threads())
                .next_multiple_of(frames.depth() * device.cpu().threads());
            for turn in cut(0..frames.shape()[0], turn) {
                tell()?;
                device.cpu().pool.install(|| store.fill(frames, turn, &self.rows))?;
            }
            self.held[part as usize] = Some(store);
        }
        Ok(self.held.iter().any(Option::is_some))
    }

    /// `[frame, row, column]`, in the frames' own type. The part must be recorded.
    pub fn read(&self, part: Part, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let Some(frames) = self.frames(part) else { return Ok(()) };
        let (count, line) = (frames.shape()[0], line_bytes(frames));
        let first = self
            .rows
            .binary_search(&rows.start)
            .ok()
            .filter(|first| self.rows.get(first + rows.len() - 1) == Some(&(rows.end - 1)));
        let Some((store, first)) = self.held[part as usize].as_ref().zip(first) else {
            return Ok(frames.read(0..count, rows, frames.dtype(), out)?);
        };
        out.par_chunks_mut(rows.len() * line).enumerate().try_for_each(|(frame, out)| match store {
            Store::Memory(memory) => {
                out.copy_from_slice(&memory[(frame * self.rows.len() + first) * line..][..out.len()]);
                Ok(())
            }
            Store::Scratch(file) => runs(first..first + rows.len(), [count, self.rows.len()], frame)
                .try_for_each(|(run, at)| {
                    let out = &mut out[(run.start - first) * line..(run.end - first) * line];
                    file.read(at * line, out)
                }),
        })
    }

    /// The same as floats.
    pub fn floats(&self, part: Part, rows: Range<usize>) -> Result<Vec<f32>> {
        let Some(frames) = self.frames(part) else { return Ok(Vec::new()) };
        let count = frames.shape()[0].saturating_mul(rows.len() * frames.shape()[2]);
        let (mut words, mut values) = (zeroed_vec::<u32>(count)?, zeroed_vec(count)?);
        let read = &mut bytemuck::cast_slice_mut(&mut words)[..count * frames.dtype().size()];
        self.read(part, rows, read).map(|()| frames.as_floats(read, &mut values))?;
        Ok(values)
    }
}

impl Store {
    /// Stores the held `rows` of the frames of one `turn`.
    fn fill(&mut self, frames: &Frames, turn: Range<usize>, rows: &[usize]) -> Result<()> {
        let line = line_bytes(frames);
        let tasks: Vec<_> = cut(turn.clone(), frames.depth()).collect();
        match self {
            Self::Memory(memory) => {
                let span = rows[0]..rows[rows.len() - 1] + 1;
                let places = memory[turn.start * rows.len() * line..]
                    .par_chunks_mut(frames.depth() * rows.len() * line);
                tasks.into_par_iter().zip(places).try_for_each_init(Vec::new, |buffer, (task, out)| {
                    if span.len() == rows.len() {
                        return Ok(frames.read(task, span.clone(), frames.dtype(), out)?);
                    }
                    gather(frames, task.clone(), rows, buffer, |frame, first, bytes| {
                        out[((frame - task.start) * rows.len() + first) * line..][..bytes.len()]
                            .copy_from_slice(bytes);
                        Ok(())
                    })
                })
            }
            Self::Scratch(file) => tasks.into_par_iter().try_for_each_init(Vec::new, |buffer, task| {
                gather(frames, task, rows, buffer, |frame, first, bytes| {
                    let held = first..first + bytes.len() / line;
                    runs(held, [frames.shape()[0], rows.len()], frame).try_for_each(|(run, at)| {
                        file.write(at * line, &bytes[(run.start - first) * line..(run.end - first) * line])
                    })
                })
            }),
        }
    }
}

/// Reads the held `rows` of some frames, one band of chunks at a time, so that `buffer` stays the size of a band.
///
/// `take` gets each run of neighbouring rows: its frame, the place of its first row among the held ones, and its bytes.
fn gather(
    frames: &Frames,
    task: Range<usize>,
    rows: &[usize],
    buffer: &mut Vec<u32>,
    mut take: impl FnMut(usize, usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let line = line_bytes(frames);
    let [_, band_rows] = frames.block();
    let mut held_before = 0;
    for band in rows.chunk_by(|one, next| one / band_rows == next / band_rows) {
        let span = band[0]..band[band.len() - 1] + 1;
        let length = task.len() * span.len() * line;
        if size_of_val(&buffer[..]) < length {
            *buffer = zeroed_vec(length.div_ceil(4))?;
        }
        let bytes = &mut bytemuck::cast_slice_mut(buffer)[..length];
        frames.read(task.clone(), span.clone(), frames.dtype(), bytes)?;
        for run in band.chunk_by(|one, next| one + 1 == *next) {
            for (frame, bytes) in task.clone().zip(bytes.chunks(span.len() * line)) {
                take(frame, held_before, &bytes[(run[0] - span.start) * line..][..run.len() * line])?;
            }
            held_before += run.len();
        }
    }
    Ok(())
}

fn line_bytes(frames: &Frames) -> usize {
    frames.shape()[2] * frames.dtype().size()
}

/// The parts of a frame's `wanted` rows that lie together in a scratch file, each with its line there.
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
