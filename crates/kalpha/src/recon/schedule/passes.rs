//! Which rows go in, and which slices come out, in each pass through a device's loop.
//!
//! A task is one slab, or many if rows need their neighbours. Its values do not depend on which tasks were done before it,
//! or on which device.

use std::iter::{repeat, repeat_n};
use std::ops::Range;

use super::Halo;
use crate::ops::cut;
use crate::recon::run::Job;
use crate::recon::setup::widened;

/// One pass through a device's loop. Any of `read`, `ready` and `slices` may be empty.
#[derive(Clone, Default)]
pub(in crate::recon) struct Pass {
    /// The rows that are read.
    pub read: Range<usize>,
    /// The rows whose corrections are then complete. They lag behind `read` by the halo.
    pub ready: Range<usize>,
    /// The slices that come out.
    pub slices: Range<usize>,
    /// The slices of the task that this pass belongs to.
    pub task: Range<usize>,
    /// The slices that are made together. Unless rays cross slices, a block is a whole task.
    pub block: Range<usize>,
    /// The rows that are made ready for the block.
    pub block_rows: Range<usize>,
    /// The rows whose repairs count with this block, since no earlier block has needed them.
    pub counted_rows: Range<usize>,
    pub starts_block: bool,
    /// Whether the block also takes the rows that the block before it has left in the method's band.
    pub continues_band: bool,
}

impl Pass {
    pub fn ends_task(&self) -> bool {
        self.slices.end == self.task.end
    }
}

/// The passes that make the slices of some tasks on one device, in order. A task is taken only when its first pass is.
pub(in crate::recon) fn passes_of(
    job: &Job,
    tasks: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Pass> {
    let mut kept_rows = 0..0;
    tasks.flat_map(move |task| passes_of_task(job, task, &mut kept_rows))
}

/// `kept_rows` are those that the last block has left in the method's band.
pub(in crate::recon) fn passes_of_task(
    job: &Job,
    task: Range<usize>,
    kept_rows: &mut Range<usize>,
) -> Vec<Pass> {
    let Job { setup, slabs, .. } = job;
    let first_pass = |block: Range<usize>| {
        let rows = job.rows_for(&block);
        let task = task.clone();
        Pass {
            task,
            block,
            block_rows: rows.all,
            counted_rows: rows.new,
            starts_block: true,
            ..Pass::default()
        }
    };
    if setup.row_map.is_none() {
        let reading = passes_that_read(job, first_pass(task.clone()));
        return reading.map(|pass| Pass { slices: pass.ready.clone(), ..pass }).collect();
    }
    let block_slices = if setup.is_iterative() { task.len() } else { slabs.blocks.slices };
    let mut passes = Vec::new();
    for block in cut(task.clone(), block_slices) {
        let mut first = first_pass(block.clone());
        let needed = first.block_rows.clone();
        let fits_band = slabs.blocks.keeps_rows && needed.len() <= slabs.blocks.band;
        first.continues_band = fits_band && kept_rows.contains(&needed.start) && kept_rows.end <= needed.end;
        if first.continues_band {
            first.block_rows.start = kept_rows.end;
        }
        *kept_rows = if fits_band { needed } else { 0..0 };

        let idle = Pass { starts_block: false, ..first.clone() };
        if first.block_rows.is_empty() {
            passes.push(first);
        } else {
            passes.extend(passes_that_read(job, first));
        }
        passes.extend(cut(block, slabs.rows).map(|slices| Pass { slices, ..idle.clone() }));
    }
    passes
}

/// The passes that read and correct the rows of a block, modelled on its `first`. They make no slices.
fn passes_that_read(job: &Job, first: Pass) -> impl Iterator<Item = Pass> + use<> {
    let slab_rows = job.slabs.rows;
    let rows = first.block_rows.clone();
    let (halo, filtered_rows) = match job.slabs.halo {
        Halo::Window { filtered_rows } => (job.setup.frame_halo(), filtered_rows),
        Halo::None | Halo::Spilled { .. } => (0, 1),
    };
    let read = widened(&rows, halo, &job.usable_rows);
    // The first row is ready once the rows that are filtered with it have all of their halo, or all rows have been read.
    let needed_first = rows.start - read.start + halo + filtered_rows - 1;
    let delay = needed_first.div_ceil(slab_rows).min(read.len().div_ceil(slab_rows) - 1);
    let ready = repeat_n(0..0, delay).chain(cut(rows, slab_rows));
    let pairs = cut(read, slab_rows).chain(repeat(0..0)).zip(ready).enumerate();
    pairs.map(move |(number, (read, ready))| Pass { read, ready, starts_block: number == 0, ..first.clone() })
}
