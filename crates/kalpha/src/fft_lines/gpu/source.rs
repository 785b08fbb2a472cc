//! Writes the kernel of one stage into the caller's template.
//!
//! One rule serves both for the passes of a stage and for the stages of a line. When a length `done` has
//! been transformed, butterfly j of a radix r takes the values j + i length / r, turns value i by
//! i (j mod done) / (done r) of a circle, and leaves its results at (j div done) done r + j mod done + i done.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::butterfly::Code;
use super::shape::{Group, Stage};
use super::{Course, Transform};
use crate::device::defines;

const PARAMETERS: &str = "__global const cplx* restrict fft_twiddles, __global const cplx* restrict fft_chirps, \
    __global const cplx* fft_from, __global cplx* fft_to, uint fft_length, uint fft_first_line, uint fft_pieces";
/// What the passes call, for a plain transform and for one by Bluestein's method. That takes the line's own
/// length as an argument, so that all lengths with the same round trip share a kernel. That it is at most half the
/// span lets the compiler drop the other half of the first and the last pass.
const PLAIN: &str = "#define FFT_LENGTH FFT_SPAN
#define FFT_LOAD(i) LOAD(i)
#define FFT_BETWEEN(i, value) BETWEEN(i, value)
#define FFT_STORE(i, value) STORE(i, value)
";
const CHIRPED: &str = "#define FFT_LENGTH fft_length
#define FFT_IS_OWN(i) (i < FFT_SPAN / 2 && i < fft_length)
#define FFT_LOAD(i) (FFT_IS_OWN(i) ? times(LOAD(i), fft_chirps[FFT_SPAN + i]) : make_cplx(0, 0))
#define FFT_BETWEEN(i, value) times(value, fft_chirps[i])
#define FFT_STORE(i, value) if (FFT_IS_OWN(i)) { value = times(value, fft_chirps[FFT_SPAN + i]); STORE(i, value); }
";
/// A turn between stages is the product of a coarse and a fine one, from two short tables.
const FINE_TURNS: usize = 1024;

/// The kernel's source and its table of twiddle factors.
pub(super) fn generate(
    transform: &Transform,
    stage: &Stage,
    is_chirped: bool,
    template: &str,
) -> (String, Vec<Complex64>) {
    let mut writer =
        Writer { code: Code::new(transform.double), twiddles: Vec::new(), stage, group: &stage.group };
    writer.body();
    let real = if transform.double { "double" } else { "float" };
    let names = defines!(FFT_SPAN = format!("{}u", transform.length), make_cplx = format!("make_{real}2"))
        + if is_chirped { CHIRPED } else { PLAIN };
    let size = stage.group.size();
    let bounds = match stage.resident_groups(transform.value_bytes()) {
        Some(groups) => format!("RESIDENT_GROUPS({size}, {groups})"),
        None => format!("GROUP_SIZE({size})"),
    };
    let kernel = template
        .replace("FFT_KERNEL", &format!("__kernel {bounds}"))
        .replace("FFT_PARAMETERS", PARAMETERS)
        .replace("FFT_BEGIN", &beginning(stage))
        .replace("FFT_RUN", &writer.code.text);
    let helpers = include_str!("complex.cl");
    (format!("typedef {real} real;\ntypedef {real}2 cplx;\n{names}{helpers}{kernel}"), writer.twiddles)
}

/// Threads beyond the last line repeat it without storing, since all must reach the barriers.
fn beginning(Stage { group, pieces, .. }: &Stage) -> String {
    let Group { lines, threads_a_line, .. } = group;
    let (slot, thread, start) = match group.abreast {
        true => (format!("% {lines}"), format!("/ {lines}"), 1),
        false => (format!("/ {threads_a_line}"), format!("% {threads_a_line}"), group.pitch()),
    };
    let kind = if group.halves { "real" } else { "cplx" };
    let places = group.pitch() * lines;
    format!(
        "__local {kind} fft_exchange[{places}];
    const uint fft_slot = (uint)get_local_id(0) {slot}, fft_thread = (uint)get_local_id(0) {thread};
    const uint fft_start = fft_slot * {start}, fft_wanted = (uint)get_group_id(0) * {lines} + fft_slot;
    const uint fft_taken = min(fft_wanted, fft_pieces - 1), fft_piece = fft_taken % {pieces};
    const ulong fft_scratch = (ulong)(fft_taken / {pieces}) * FFT_SPAN;
    const uint line = fft_first_line + fft_taken / {pieces};"
    )
}

fn turn(steps: usize, circle: usize) -> Complex64 {
    Complex64::cis(-TAU * (steps % circle) as f64 / circle as f64)
}

#[derive(Clone, Copy)]
struct Pass {
    radix: usize,
    done: usize,
    sign: f64,
}

/// What a thread holds: for each of its butterflies in a pass, the values' names.
type Held = Vec<Vec<String>>;

struct Writer<'a> {
    code: Code,
    twiddles: Vec<Complex64>,
    stage: &'a Stage,
    group: &'a Group,
}

impl Writer<'_> {
    fn body(&mut self) {
        let radices = &self.group.radices;
        let (held, last) = match self.stage.course {
            Course::Forward => self.passes(radices, -1.0, None),
            Course::Inverse => self.passes(radices, 1.0, None),
            Course::RoundTrip => {
                let (held, last) = self.passes(radices, -1.0, None);
                let pieces = self.stage.pieces;
                self.each_value(&held, last, "", |name, i| {
                    format!("{{ const uint fft_at = fft_piece + ({i}) * {pieces}; {name} = FFT_BETWEEN(fft_at, {name}); }}")
                });
                self.passes(&radices.iter().rev().copied().collect::<Vec<_>>(), 1.0, Some(held))
            }
        };
        let done = self.stage.done_before_store;
        let length = self.group.length;
        let first = format!("fft_piece / {done} * {} + fft_piece % {done}", done * length);
        let is_last = self.stage.is_last;
        self.each_value(&held, last, "fft_wanted < fft_pieces", |name, i| {
            let store = if is_last {
                format!("FFT_STORE(fft_at, {name})")
            } else {
                format!("fft_to[fft_scratch + fft_at] = {name}")
            };
            format!("{{ const uint fft_at = {first} + ({i}) * {done}; {store}; }}")
        });
    }

    /// One whole transform. It starts from `held`, or else loads.
    fn passes(&mut self, radices: &[usize], sign: f64, held: Option<Held>) -> (Held, Pass) {
        let mut pass = Pass { radix: radices[0], done: 1, sign };
        let mut held = held.unwrap_or_else(|| self.load(pass));
        self.butterflies(&held, pass);
        for &radix in &radices[1..] {
            let next = Pass { radix, done: pass.done * pass.radix, sign };
            held = self.exchange(&held, pass, next);
            self.butterflies(&held, next);
            pass = next;
        }
        (held, pass)
    }

    fn declare(&mut self, pass: Pass) -> Held {
        let rounds = (self.group.length / pass.radix).div_ceil(self.group.threads_a_line);
        (0..rounds).map(|_| self.code.variables(pass.radix)).collect()
    }

    /// Writes a block for each of a thread's butterflies, in which `fft_j` is the butterfly's number.
    fn each_butterfly(
        &mut self,
        held: &Held,
        pass: Pass,
        condition: &str,
        block: impl Fn(&mut Code, &[String]),
    ) {
        let threads = self.group.threads_a_line;
        let count = self.group.length / pass.radix;
        for (round, names) in held.iter().enumerate() {
            let exists =
                ((round + 1) * threads > count).then(|| format!("fft_thread < {}", count - round * threads));
            let conditions: Vec<_> =
                exists.as_deref().into_iter().chain([condition]).filter(|c| !c.is_empty()).collect();
            let guard = if conditions.is_empty() {
                String::new()
            } else {
                format!("if ({}) ", conditions.join(" && "))
            };
            self.code.line(format_args!("{guard}{{ const uint fft_j = fft_thread + {};", round * threads));
            block(&mut self.code, names);
            self.code.line("}");
        }
    }

    /// Writes a statement for each value, given its name and its index before a first or after a last pass.
    fn each_value(
        &mut self,
        held: &Held,
        pass: Pass,
        condition: &str,
        statement: impl Fn(&str, &str) -> String,
    ) {
        let apart = self.group.length / pass.radix;
        self.each_butterfly(held, pass, condition, |code, names| {
            for (i, name) in names.iter().enumerate() {
                code.line(statement(name, &format!("fft_j + {}", i * apart)));
            }
        });
    }

    fn load(&mut self, pass: Pass) -> Held {
        let held = self.declare(pass);
        let Stage { pieces, done_before_load: done, is_first, .. } = *self.stage;
        let source = if is_first { "FFT_LOAD(fft_at)" } else { "fft_from[fft_scratch + fft_at]" };
        self.each_value(&held, pass, "", |name, i| {
            format!("{{ const uint fft_at = fft_piece + ({i}) * {pieces}; {name} = {source}; }}")
        });
        if done > 1 {
            let circle = done * self.group.length;
            let fine = self.table((0..FINE_TURNS).map(|steps| turn(steps, circle)), pass);
            let coarse = self.table((0..circle).step_by(FINE_TURNS).map(|steps| turn(steps, circle)), pass);
            self.each_value(&held, pass, "", |name, i| {
                format!(
                    "{{ const uint fft_steps = ({i}) * (fft_piece % {done}); {name} = times({name}, times(\
                     fft_twiddles[{fine} + fft_steps % {FINE_TURNS}], fft_twiddles[{coarse} + fft_steps / {FINE_TURNS}])); }}"
                )
            });
        }
        held
    }

    /// Adds forward turns to the table, in the direction of `pass`, and gives the place of the first.
    fn table(&mut self, turns: impl Iterator<Item = Complex64>, pass: Pass) -> usize {
        let start = self.twiddles.len();
        self.twiddles.extend(turns.map(|turn| if pass.sign > 0.0 { turn.conj() } else { turn }));
        start
    }

    /// Only the turns for powers of two are loaded. The others are their products, which is cheaper.
    fn butterflies(&mut self, held: &Held, pass: Pass) {
        let Pass { radix, done, sign } = pass;
        let powers = (0..).map(|bit| 1 << bit).take_while(|&power| power < radix);
        let table =
            self.table(powers.flat_map(|power| (0..done).map(move |k| turn(power * k, done * radix))), pass);
        self.each_butterfly(held, pass, "", |code, names| {
            let mut inputs = names.to_vec();
            let mut turns = vec![String::new()];
            for i in (1..radix).filter(|_| done > 1) {
                let bit = i.ilog2() as usize;
                let turn = match i - (1 << bit) {
                    0 => code.value(format_args!("fft_twiddles[{} + fft_j % {done}]", table + bit * done)),
                    rest => code.value(format_args!("times({}, {})", turns[1 << bit], turns[rest])),
                };
                inputs[i] = code.value(format_args!("times({}, {turn})", names[i]));
                turns.push(turn);
            }
            for (name, result) in names.iter().zip(code.transform(&inputs, sign)) {
                code.line(format_args!("{name} = {result};"));
            }
        });
    }

    /// Hands the results of one pass to the threads that need them in the next.
    fn exchange(&mut self, held: &Held, pass: Pass, next: Pass) -> Held {
        let taken = self.declare(next);
        let done = pass.done;
        let block = next.done;
        let padding = self.group.padding(done, pass.radix);
        let apart = self.group.length / next.radix / block * (block + padding);
        let step = if self.group.abreast { self.group.lines } else { 1 };
        let parts: &[&str] = if self.group.halves { &[".x", ".y"] } else { &[""] };
        let mut copy =
            |held: &Held, pass: Pass, first: &str, apart: usize, copy: &dyn Fn(&str, &str) -> String| {
                self.each_butterfly(held, pass, "", |code, names| {
                    code.line(format_args!("const uint fft_at = fft_start + ({first}) * {step};"));
                    for (i, name) in names.iter().enumerate() {
                        code.line(copy(name, &format!("fft_exchange[fft_at + {}]", i * apart * step)));
                    }
                });
                // In place, a thread also overwrites values in global memory that another has loaded.
                self.code.line("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
            };
        let written = format!("fft_j / {done} * {} + fft_j % {done}", block + padding);
        let read = format!("fft_j + fft_j / {block} * {padding}");
        for part in parts {
            copy(held, pass, &written, done, &|name, place| format!("{place} = {name}{part};"));
            copy(&taken, next, &read, apart, &|name, place| format!("{name}{part} = {place};"));
        }
        taken
    }
}
