//! Projection and backprojection of parallel rays on the matrix units of NVIDIA's cards, from compute capability 8.0.
//!
//! Sixteen neighbouring sums draw on eight cells, with weights that all slices share. That is a product of matrices,
//! but the units multiply only halves, which have 11 bits. So a value D and a weight W become two halves each:
//!
//! ```text
//! D1 = half(63/64 D)    D2 = half(64 (D - D1))
//! W1 = half(W)          W2 = half(W - 63/64 W1)
//! ```
//!
//! Each second half carries the rounding of its first, so W1 D1 + W2 D2 is W D within 5e-6 RMS. The usual split takes three products.
//! Each slice is first scaled by its own power of two, and so gives the same bits in any batch.

mod backward;
mod forward;

use kalpha_gpu::{Buffer, Kernel};

pub(super) use self::backward::Backward;
pub(super) use self::forward::Forward;
use crate::Result;
use crate::device::{Gpu, arguments, defines, index};

/// Of a position.
pub(super) const FRACTION_BITS: u32 = 24;
pub(super) const ONE: i64 = 1 << FRACTION_BITS;
/// The cells that a group stages for a step, and the steps between two barriers.
const BINS: usize = 40;
const STEPS: usize = 4;
/// The tiles of a warp, and of a group.
const TILES: usize = 4;
const GROUP_TILES: usize = 32;
const THREADS: usize = 32 * GROUP_TILES / TILES;

/// The weights of one view: the voxel in row i and column j weighs `height max(0, 1 - |d| / ONE)` in a bin, where
/// d is `distance + j along[0] + i along[1] + bin step`.
#[derive(Clone, Copy)]
pub(super) struct Slant {
    pub distance: i64,
    pub along: [i64; 2],
    pub step: i64,
    pub height: f32,
}

/// A kernel that sums products, with those that turn its cells into halves.
struct Product {
    program: kalpha_gpu::Program,
    kernel: Kernel,
    measure: Kernel,
    split: Kernel,
    largest: Buffer,
}

/// A whole program, from the names and the kernel of one direction.
fn source(batch: usize, names: &str, kernel: &str) -> String {
    let shared = defines!(
        BATCH = batch,
        RUN = super::RUN,
        BINS = BINS,
        STEPS = STEPS,
        TILES = TILES,
        THREADS = THREADS,
        FRACTION_BITS = FRACTION_BITS,
    );
    [&shared, names, include_str!("halves.cu"), include_str!("product.cu"), kernel].concat()
}

impl Product {
    fn new(gpu: &Gpu, batch: usize, name: &str, source: &str) -> Result<Self> {
        let program = gpu.build(source)?;
        Ok(Self {
            kernel: program.kernel(name)?.with_local_memory(2 * STEPS * BINS * ((batch / 4) | 1) * 16)?,
            measure: program.kernel("measure")?,
            split: program.kernel("split")?,
            largest: gpu.allocate(4 * batch)?,
            program,
        })
    }

    /// Turns some lines of cells into halves, in place.
    fn halve(&self, gpu: &Gpu, cells: &Buffer, [lines, length]: [usize; 2]) -> Result<()> {
        gpu.stream.zero(&self.largest)?;
        let all = arguments![cells, &self.largest, index(length)?];
        [&self.measure, &self.split]
            .into_iter()
            .try_for_each(|kernel| gpu.launch(kernel, lines, THREADS, &all))
    }
}

/// Heights are kept below 1, where to clamp a weight costs nothing, and so far below that W2 stays under 1/64.
/// Results are multiplied by this again.
fn unit_height(slants: &[Slant]) -> f32 {
    1.02 * slants.iter().fold(0f32, |most, slant| most.max(slant.height))
}

#[test]
fn the_kernels_compile_for_the_oldest_cards_that_have_them() {
    let Ok(nvrtc) = kalpha_gpu::Nvrtc::find(i32::MAX, 80).inspect_err(|error| crate::testing::skipped(error))
    else {
        return;
    };
    for source in [backward::source(64, true), backward::source(4, false), forward::source(8)] {
        assert!(!nvrtc.compile(&source, 80).unwrap_or_else(|error| panic!("{error}")).is_empty());
    }
}
