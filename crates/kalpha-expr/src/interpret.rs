//! Runs a program on the CPU, each step on a block of pixels at once.
//!
//! The pixels of a block are its *lanes*. All lanes pass the steps in order. One that jumps waits at its label,
//! and a step stores only in the lanes that are active. A loop repeats until none is left in it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};

use crate::arithmetic::{Rows, apply};
use crate::program::{Given, Program, RESULT, Register, Source, Step, Variable};
use crate::types::Scalar;

/// Enough to hide the cost of choosing a step, and few enough for the registers to stay in the fastest cache.
const MOST_LANES: usize = 512;
/// A long program takes fewer lanes, to stay within about this many bytes.
const ROOM: usize = 1 << 20;

/// The values of an input frame, as they are stored.
#[derive(Clone, Copy)]
pub struct Pixels<'a> {
    /// Their type.
    pub scalar: Scalar,
    /// Aligned for that.
    pub bytes: &'a [u8],
}

/// Where some consecutive pixels are.
pub struct Stretch<'a> {
    /// The value of `frame`.
    pub frame: i64,
    /// The `px_index` of the first.
    pub first: usize,
    /// This frame of each input.
    pub inputs: &'a [Pixels<'a>],
    /// The `px_index` at which those start.
    pub first_held: usize,
}

/// Why a pixel has no result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// Its `px_index`.
    pub pixel: usize,
    /// For [`Program::explain`].
    pub site: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Rows of lanes, one after another.
struct Bank {
    memory: Vec<CacheLine>,
    rows: Vec<Range<usize>>,
}

impl Bank {
    fn new(sizes: impl Iterator<Item = usize>) -> Self {
        let mut end = 0;
        let mut next_row = |bytes: usize| {
            end += bytes;
            end - bytes..end
        };
        let rows = sizes.map(&mut next_row).collect();
        Self { memory: vec![CacheLine::zeroed(); end.div_ceil(64)], rows }
    }

    #[inline(always)]
    fn row<T: Pod>(&self, number: usize) -> &[T] {
        cast_slice(&cast_slice::<_, u8>(&self.memory)[self.rows[number].clone()])
    }

    #[inline(always)]
    fn row_mut<T: Pod>(&mut self, number: usize) -> &mut [T] {
        cast_slice_mut(&mut cast_slice_mut::<_, u8>(&mut self.memory)[self.rows[number].clone()])
    }
}

/// One thread's state for running a program.
pub struct Machine<'a> {
    program: &'a Program,
    level: Level,
    width: usize,
    lanes: usize,
    registers: Bank,
    variables: Bank,
    constants: Vec<Option<u64>>,
    /// The step of each label.
    places: Vec<usize>,
    active: Vec<bool>,
    /// For each label, the lanes that wait there.
    waiting: Vec<bool>,
}

/// Evaluates `$body` with `$T` as the Rust type of stored pixels.
macro_rules! with_pixels {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_pixels!(@each $scalar, $T, $body, Char => i8, Bool | UChar => u8, Short => i16, UShort => u16, Int => i32,
            UInt => u32, Long => i64, ULong => u64, Float => f32, Double => f64)
    };
    (@each $scalar:expr, $T:ident, $body:expr, $($($variant:ident)|+ => $rust:ty),*) => {
        match $scalar {
            $($(Scalar::$variant)|+ => {
                type $T = $rust;
                $body
            })*
        }
    };
}

impl<'a> Machine<'a> {
    /// Prepares for frames of `[height, width]`, with fewer than 2^31 pixels, and a value for each define.
    pub fn new(program: &'a Program, level: Level, shape: [usize; 2], defines: &[f64]) -> Self {
        let mut register_bytes = vec![0; program.registers.len()];
        program
            .lets()
            .for_each(|(register, _)| register_bytes[register.0] = program.registers[register.0].bytes());
        let variable_bytes = || program.variables.iter().map(|(scalar, length)| scalar.bytes() * length);
        let lane_bytes = register_bytes.iter().copied().chain(variable_bytes()).sum::<usize>();
        let lanes = (ROOM / lane_bytes).next_multiple_of(16).clamp(16, MOST_LANES);
        let mut places = vec![0; program.labels];
        for (place, step) in program.steps.iter().enumerate() {
            if let Step::Label(label) = step {
                places[label.0] = place;
            }
        }
        let mut machine = Self {
            program,
            level,
            width: shape[1],
            lanes,
            registers: Bank::new(register_bytes.iter().map(|bytes| bytes * lanes)),
            variables: Bank::new(variable_bytes().map(|bytes| bytes * lanes)),
            constants: program.constants(),
            places,
            active: vec![false; lanes],
            waiting: vec![false; lanes * program.labels],
        };
        let bits = program.fixed_values(shape, defines);
        for &(register, _) in &program.fixed {
            machine.fill(register, bits[register.0].unwrap_or_default());
        }
        machine
    }

    /// Computes `out`, or gives its first pixel that fails.
    pub fn run(&mut self, stretch: &Stretch, out: &mut [f32]) -> Result<(), Fault> {
        for (number, out) in out.chunks_mut(self.lanes).enumerate() {
            // The steps pause too long for the processor to see a stream by itself.
            prefetch(self.level, out);
            let block = Stretch { first: stretch.first + number * self.lanes, ..*stretch };
            dispatch!(self.level, _ => self.run_block(&block, out.len()))?;
            out.copy_from_slice(&self.variables.row(RESULT.0)[..out.len()]);
        }
        Ok(())
    }

    #[inline(always)]
    fn run_block(&mut self, block: &Stretch, pixels: usize) -> Result<(), Fault> {
        let lanes = self.lanes;
        self.active[..pixels].fill(true);
        self.active[pixels..].fill(false);
        let mut next = 0;
        let mut active_count = pixels;
        let mut first_fault = None::<Fault>;
        while let Some(&step) = self.program.steps.get(next) {
            next += 1;
            match step {
                Step::Label(label) => {
                    let waiting = &mut self.waiting[label.0 * lanes..][..lanes];
                    self.active
                        .iter_mut()
                        .zip(waiting)
                        .for_each(|(active, waiting)| *active |= std::mem::take(waiting));
                    active_count = count(&self.active);
                }
                _ if active_count == 0 => {}
                Step::Watch(..) => {}
                Step::Let(register, source) => self.compute(register, source, block),
                Step::Store { variable, index, value } => {
                    match self.program.variables[variable.0].0.bytes() {
                        4 => self.store::<u32>(variable, index, value, active_count == pixels),
                        _ => self.store::<u64>(variable, index, value, active_count == pixels),
                    }
                }
                Step::Repeat(label) => next = self.places[label.0] + 1,
                Step::Jump(label) => {
                    let waiting = &mut self.waiting[label.0 * lanes..][..lanes];
                    self.active
                        .iter_mut()
                        .zip(waiting)
                        .for_each(|(active, waiting)| *waiting |= std::mem::take(active));
                    active_count = 0;
                }
                Step::JumpUnless(condition, label) => {
                    let states = self.active.iter_mut().zip(&mut self.waiting[label.0 * lanes..]);
                    for ((active, waiting), &holds) in states.zip(self.registers.row::<i32>(condition.0)) {
                        (*waiting, *active) = (*waiting | (*active & (holds == 0)), *active & (holds != 0));
                    }
                    active_count = count(&self.active);
                }
                Step::Check(condition, site) => {
                    let holds = self.registers.row::<i32>(condition.0);
                    let failures =
                        || self.active.iter().zip(holds).map(|(&active, &holds)| active & (holds == 0));
                    if failures().fold(false, |any, fails| any | fails) {
                        // Only a lane before this one can now change which fault is reported.
                        let lane = failures().take_while(|fails| !fails).count();
                        first_fault = Some(Fault { pixel: block.first + lane, site });
                        self.waiting
                            .chunks_mut(lanes)
                            .chain([&mut self.active[..]])
                            .for_each(|row| row[lane..].fill(false));
                        active_count = count(&self.active);
                    }
                }
            }
        }
        first_fault.map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn fill(&mut self, register: Register, bits: u64) {
        match self.program.registers[register.0].bytes() {
            4 => self.registers.row_mut(register.0).fill(bits as u32),
            _ => self.registers.row_mut(register.0).fill(bits),
        }
    }

    /// Computes all lanes. Those that are not active may have any index.
    #[inline(always)]
    #[allow(clippy::unnecessary_cast)]
    fn compute(&mut self, register: Register, source: Source, block: &Stretch) {
        if source == Source::Given(Given::Frame) {
            return self.fill(register, block.frame as u64);
        }
        let types = &self.program.registers;
        let rows = &self.registers.rows;
        let (earlier, rest) =
            cast_slice_mut::<_, u8>(&mut self.registers.memory).split_at_mut(rows[register.0].start);
        let out = &mut rest[..rows[register.0].len()];
        let row = |operand: Register| &earlier[rows[operand.0].clone()];
        match source {
            Source::Apply(op, [a, b, c]) => {
                apply(op, [types[a.0], types[register.0]], Rows { operands: [row(a), row(b), row(c)], out })
            }
            Source::Load(variable, index) => match (self.constants[index.0], types[register.0].bytes()) {
                (Some(index), _) => out.copy_from_slice(
                    &self.variables.row(variable.0)[index as usize * out.len()..][..out.len()],
                ),
                (None, 4) => {
                    gather::<u32>(self.variables.row(variable.0), cast_slice(row(index)), cast_slice_mut(out))
                }
                (None, _) => {
                    gather::<u64>(self.variables.row(variable.0), cast_slice(row(index)), cast_slice_mut(out))
                }
            },
            Source::Read(input, index) => with_pixels!(block.inputs[input].scalar, T => {
                let values: &[T] = cast_slice(block.inputs[input].bytes);
                for (out, &index) in cast_slice_mut(out).iter_mut().zip(cast_slice::<_, u32>(row(index))) {
                    *out = values[(index as usize).wrapping_sub(block.first_held).min(values.len() - 1)] as f32;
                }
            }),
            Source::Given(Given::Pixel(input)) => with_pixels!(block.inputs[input].scalar, T => {
                let values: &[T] = &cast_slice(block.inputs[input].bytes)[block.first - block.first_held..];
                prefetch(self.level, values.chunks(self.lanes).nth(1).unwrap_or_default());
                cast_slice_mut(out).iter_mut().zip(values).for_each(|(out, &value)| *out = value as f32);
            }),
            Source::Given(given) => coordinates(given, block.first, self.width, cast_slice_mut(out)),
            Source::Constant(_) => {}
        }
    }

    #[inline(always)]
    fn store<T: Pod>(&mut self, variable: Variable, index: Register, value: Register, is_everywhere: bool) {
        let elements = self.variables.row_mut::<T>(variable.0);
        let values = self.registers.row::<T>(value.0);
        let Some(index) = self.constants[index.0] else {
            for (lane, &index) in self.registers.row::<u32>(index.0).iter().enumerate() {
                if self.active[lane] {
                    elements[index as usize * self.lanes + lane] = values[lane];
                }
            }
            return;
        };
        let elements = &mut elements[index as usize * self.lanes..][..self.lanes];
        if is_everywhere {
            return elements.copy_from_slice(values);
        }
        for ((element, &value), &active) in elements.iter_mut().zip(values).zip(&self.active) {
            *element = if active { value } else { *element };
        }
    }
}

/// Lets memory deliver `values` while other work goes on.
#[inline(always)]
#[allow(unused_variables)]
pub fn prefetch<T: Pod>(level: Level, values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        fearless_simd::kernel!(
            fn request(sse2: Sse2, bytes: &[u8]) {
                bytes
                    .chunks(size_of::<CacheLine>())
                    .for_each(|line| _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()));
            }
        );
        level.as_sse2().into_iter().for_each(|sse2| request(sse2, cast_slice(values)));
    }
}

#[inline(always)]
fn count(lanes: &[bool]) -> usize {
    lanes.iter().map(|&active| u16::from(active)).sum::<u16>().into()
}

#[inline(always)]
fn gather<T: Pod>(elements: &[T], indices: &[u32], out: &mut [T]) {
    let lanes = out.len();
    for (lane, (out, &index)) in out.iter_mut().zip(indices).enumerate() {
        *out = elements[(index as usize * lanes + lane).min(elements.len() - 1)];
    }
}

/// The column, row or index of the pixels from `first` on.
#[inline(always)]
fn coordinates(given: Given, mut first: usize, width: usize, mut out: &mut [u32]) {
    while let Some(part) =
        out.split_off_mut(..out.len().min(width - first % width)).filter(|part| !part.is_empty())
    {
        match given {
            Given::Row => part.fill((first / width) as u32),
            _ => {
                let start = if given == Given::Column { first % width } else { first } as u32;
                part.iter_mut().enumerate().for_each(|(along, out)| *out = start + along as u32);
            }
        }
        first += part.len();
    }
}
