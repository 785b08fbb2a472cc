//! How the first axis of a file is cut.

use crate::ArrayFile;

/// Tiny frames cost more in bookkeeping than in values.
const MOST_STEPS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) struct Batches {
    pub steps: usize,
    /// Batches that can be on their way in, and as many on their way out.
    pub buffers: usize,
}

impl Batches {
    /// Enough for a GPU to run at full speed, and little enough for reading and writing to overlap early.
    pub const BYTES: usize = 64 << 20;

    /// The ways to cut `length` steps, from the fastest to the smallest. Chunks are `deep` steps long.
    pub fn choices(length: usize, step_bytes: usize, deep: usize) -> impl Iterator<Item = Self> {
        let most = (Self::BYTES / step_bytes).clamp(1, MOST_STEPS).next_multiple_of(deep).min(length);
        let halve = move |&steps: &usize| {
            Some(if steps > deep { (steps / 2 / deep).max(1) * deep } else { steps / 2 })
                .filter(|&half| half > 0)
        };
        let overlapped = std::iter::successors(Some(most), halve).flat_map(move |steps| {
            [3, 2].map(|buffers| Self { steps, buffers: buffers.min(length.div_ceil(steps)) })
        });
        overlapped.chain([Self { steps: 1, buffers: 1 }])
    }

    /// Whether these made `file` slow to read.
    pub fn warning(self, file: &ArrayFile) -> Option<String> {
        let name = file.name();
        let deep = file.chunk_steps();
        let steps = self.steps;
        (steps < deep).then(|| {
            format!("the chunks of {name} are {deep} frames deep, but only {steps} fit at once, so each was decoded many times. More --memory is faster")
        })
    }
}
