//! Transforms along lines on a GPU, with the caller's work fused into their loads and stores.
//!
//! The method is Stockham's. A *pass* does butterflies of one radix in registers; passes exchange values
//! through local memory. A line that fits one work-group is one *stage*, which is one kernel. A longer line
//! is split by the same rule once more, into stages that exchange values through scratch buffers. A length
//! with a prime factor above 31 becomes a round trip of a longer one, by `bluestein`.
//!
//! The caller writes the kernel around the transform, as a template:
//!
//! ```c
//! FFT_KERNEL void transform(FFT_PARAMETERS, __global cplx* data) {
//!     FFT_BEGIN  // declares `line`
//!     __global cplx* own = data + (ulong)line * FFT_LENGTH;
//! #define LOAD(i) own[i]
//! #define BETWEEN(i, value) value  // only for a round trip
//! #define STORE(i, value) own[i] = value
//!     FFT_RUN
//! }
//! ```
//!
//! All of a line is loaded before any of it is stored. Nothing is scaled. `complex.cl` has the helpers.

mod bluestein;
mod butterfly;
mod shape;
mod source;
#[cfg(test)]
mod tests;

use kalpha_gpu::{Argument, Buffer, Kernel};
use num_complex::Complex64;

use self::shape::{Limits, Stage};
use crate::device::{Footprint, Gpu, arguments, index};
use crate::error::{Result, error};

/// Small enough for a chunk of long lines to stay in a large GPU's cache between stages.
const SCRATCH_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Course {
    Forward,
    Inverse,
    /// Forward, then `BETWEEN`, then inverse.
    RoundTrip,
}

/// What to transform.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transform {
    /// For a round trip, it must have no prime factor above 31.
    pub length: usize,
    pub course: Course,
    pub double: bool,
    /// How many consecutive lines lie side by side in memory, and are best taken by neighbouring threads.
    pub abreast: usize,
}

impl Transform {
    pub fn single(length: usize, course: Course) -> Self {
        Self { length, course, double: false, abreast: 1 }
    }

    fn value_bytes(&self) -> usize {
        if self.double { 16 } else { 8 }
    }

    fn chunk_lines(&self) -> usize {
        (SCRATCH_BYTES / (self.length * self.value_bytes())).max(1)
    }

    /// The most memory that a plan takes.
    pub fn footprint(&self) -> Footprint {
        if self.is_chirped() {
            let trip = bluestein::round_trip(*self);
            let chirps = trip.length + self.length;
            return trip.footprint()
                + Footprint::on_device(&[chirps, self.value_bytes()])
                + Footprint::on_host(&[4, chirps, 16]);
        }
        let may_need_scratch = self.length > 2048;
        Footprint::on_device(&[self.chunk_lines(), self.length, self.value_bytes()])
            .times(2 * usize::from(may_need_scratch))
    }

    fn is_chirped(&self) -> bool {
        !shape::is_smooth(self.length) && self.course != Course::RoundTrip
    }
}

struct BuiltStage {
    kernel: Kernel,
    twiddles: Buffer,
    stage: Stage,
}

/// A planned transform with its fused work.
pub(crate) struct LineFft {
    length: u32,
    /// The tables of Bluestein's method, if it is used.
    chirps: Buffer,
    stages: Vec<BuiltStage>,
    scratch: [Buffer; 2],
    chunk_lines: usize,
}

impl LineFft {
    pub fn new(gpu: &Gpu, transform: Transform, template: &str) -> Result<Self> {
        Self::within(gpu, Limits::of(gpu.properties()), transform, template)
    }

    fn within(gpu: &Gpu, limits: Limits, transform: Transform, template: &str) -> Result<Self> {
        gpu.real(transform.double)?;
        let table = |values: &[Complex64]| match transform.double {
            true => gpu.table(values),
            false => {
                gpu.table(&values.iter().map(|value| [value.re as f32, value.im as f32]).collect::<Vec<_>>())
            }
        };
        let length = transform.length;
        let is_chirped = transform.is_chirped();
        let chirps = table(&if is_chirped { bluestein::table(transform) } else { Vec::new() })?;
        let transform = if is_chirped { bluestein::round_trip(transform) } else { transform };
        let stages = shape::stages(&transform, limits).ok_or_else(|| {
            error!(Device, "this device cannot transform lines of length {length}. Use --device cpu")
        })?;
        let chunk_lines = if stages.len() > 1 { transform.chunk_lines() } else { usize::MAX };
        let scratch = |needed: bool| match needed {
            true => gpu.zeroed(chunk_lines * transform.length * transform.value_bytes()),
            false => Ok(gpu.allocate(0)?),
        };
        let scratch = [scratch(stages.len() > 1)?, scratch(stages.len() > 2)?];
        let build = |stage: Stage| {
            let (source, twiddles) = source::generate(&transform, &stage, is_chirped, template);
            let twiddles = table(&twiddles)?;
            Ok(BuiltStage { kernel: gpu.build(&source)?.kernel("transform")?, twiddles, stage })
        };
        Ok(Self {
            length: index(length)?,
            chirps,
            stages: stages.into_iter().map(build).collect::<Result<_>>()?,
            scratch,
            chunk_lines,
        })
    }

    /// Transforms lines `0..lines`. `own` are the arguments of the template's own parameters.
    pub fn run(&self, gpu: &Gpu, lines: usize, own: &[Argument]) -> Result<()> {
        index(lines)?;
        for first in (0..lines).step_by(self.chunk_lines) {
            let count = self.chunk_lines.min(lines - first);
            for (number, BuiltStage { kernel, twiddles, stage }) in self.stages.iter().enumerate() {
                let from = &self.scratch[(number + 1) % 2];
                let to = &self.scratch[number % 2];
                let pieces = count * stage.pieces;
                let all = [
                    &arguments![twiddles, &self.chirps, from, to, self.length, index(first)?, index(pieces)?],
                    own,
                ]
                .concat();
                gpu.launch(kernel, pieces.div_ceil(stage.group.lines), stage.group.size(), &all)?;
            }
        }
        Ok(())
    }
}
