use std::sync::atomic::{AtomicUsize, Ordering};

use kalpha_expr::{Fault, Machine, Pixels, Stretch};
use rayon::prelude::*;

use super::{Frames, OneLiner, Window, scalar};
use crate::Result;
use crate::ops::parts;

/// The pixels of a task. One band of all frames comes before the next, so a single frame's stays in the cache.
const BAND: usize = 1 << 15;

pub(super) fn run(
    line: &OneLiner,
    inputs: &[Frames],
    defines: &[f64],
    window: &Window,
    out: &mut [f32],
) -> Result<Option<(usize, Fault)>> {
    let cpu = line.device.cpu();
    let held = window.pixels(&window.held);
    let wanted = window.pixels(&window.rows);
    let stored = inputs.iter().map(|input| input.bytes.host()).collect::<Result<Vec<_>>>()?;
    let pixels_of = |input: usize, frame: usize| {
        let dtype = line.dtypes[input];
        let frame = if inputs[input].is_single { 0 } else { frame };
        let size = held.len() * dtype.size();
        // An input that the line does not name may be empty.
        Pixels {
            scalar: scalar(dtype),
            bytes: stored[input].get(frame * size..(frame + 1) * size).unwrap_or_default(),
        }
    };
    let frames = window.frames.len();
    let tasks: Vec<_> =
        parts(out.chunks_mut(wanted.len()).take(frames), BAND).into_iter().flatten().collect();
    // Nothing after a fault can change the outcome, and an endless loop is slow to fail.
    let first_failed = AtomicUsize::new(usize::MAX);
    let start = || (Machine::new(&line.program, cpu.level, window.shape, defines), Vec::new());
    let compute = |(machine, pixels): &mut (Machine, Vec<_>), (task, out): (usize, &mut [f32])| {
        let frame = task % frames;
        let offset = task / frames * BAND;
        let place = frame * wanted.len() + offset;
        let number = window.frames.start + frame;
        if place > first_failed.load(Ordering::Relaxed) {
            return None;
        }
        pixels.clear();
        pixels.extend((0..inputs.len()).map(|input| pixels_of(input, frame)));
        let stretch = Stretch {
            frame: number as i64,
            first: wanted.start + offset,
            inputs: pixels,
            first_held: held.start,
        };
        let fault = machine.run(&stretch, out).err()?;
        first_failed.fetch_min(place, Ordering::Relaxed);
        Some((number, fault))
    };
    Ok(cpu.pool.install(|| tasks.into_par_iter().enumerate().map_init(start, compute).flatten_iter().min()))
}
