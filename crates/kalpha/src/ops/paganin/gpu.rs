use kalpha_gpu::Buffer;

use super::{LEAST_TRANSMISSION, Sizes, Window};
use crate::Result;
use crate::device::{Footprint, Gpu, arguments, defines, index};
use crate::fft_lines::gpu::{Course, LineFft, Transform};
use crate::ops::{HeldRows, cut};

/// The spectra of a few pairs of views stay in a large GPU's cache between the three passes.
const SPECTRA_BYTES: usize = 32 << 20;

pub(super) struct Filter {
    sizes: Sizes,
    passes: Vec<LineFft>,
    /// `[pair, row, frequency]`.
    spectra: Buffer,
    terms: Buffer,
    kept: Buffer,
}

fn transforms(sizes: Sizes) -> [Transform; 3] {
    let [height, width] = sizes.padded();
    let down = Transform { abreast: 16, ..Transform::single(height, Course::RoundTrip) };
    [Transform::single(width, Course::Forward), down, Transform::single(width, Course::Inverse)]
}

fn spectra_shape(sizes: Sizes) -> [usize; 4] {
    let width = sizes.padded()[1];
    [(SPECTRA_BYTES / (8 * sizes.held * width)).max(1), sizes.held, width, 8]
}

pub(super) fn footprint(sizes: Sizes) -> Footprint {
    Footprint::on_device(&spectra_shape(sizes)) + transforms(sizes).iter().map(Transform::footprint).sum()
}

impl Filter {
    pub fn new(gpu: &Gpu, sizes: Sizes) -> Result<Self> {
        let pass = |(number, transform): (usize, Transform)| {
            let names = defines!(
                PASS = number,
                WIDTH = sizes.padded()[1],
                LEAST_TRANSMISSION = format!("{LEAST_TRANSMISSION:e}f")
            );
            LineFft::new(gpu, transform, &(names + include_str!("kernel.cl")))
        };
        let [down, along] = sizes.terms();
        Ok(Self {
            sizes,
            passes: transforms(sizes).into_iter().enumerate().map(pass).collect::<Result<_>>()?,
            spectra: gpu.zeroed(spectra_shape(sizes).iter().product())?,
            terms: gpu.table(&[along, down].concat())?,
            kept: gpu.zeroed(4)?,
        })
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        source: &HeldRows,
        views: usize,
        window: &Window,
        target: &HeldRows,
    ) -> Result<u64> {
        let Window { held, rows, lead } = window;
        let [at_once, _, width, _] = spectra_shape(self.sizes);
        gpu.stream.zero(&self.kept)?;
        for pairs in cut(0..views.div_ceil(2), at_once) {
            let buffers = arguments![
                source.array.buffer()?,
                target.array.buffer()?,
                &self.spectra,
                &self.terms,
                &self.kept
            ];
            let numbers = [
                2 * pairs.start,
                views,
                source.shape()[1],
                target.shape()[1],
                self.sizes.columns,
                held.start,
                held.len(),
                rows.start,
                rows.len(),
                *lead,
            ];
            let numbers = numbers.map(|number| index(number).map(kalpha_gpu::Argument::number));
            let all = buffers.map(Ok).into_iter().chain(numbers).collect::<Result<Vec<_>>>()?;
            for (pass, lines) in self.passes.iter().zip([held.len(), width, rows.len()]) {
                pass.run(gpu, pairs.len() * lines, &all)?;
            }
        }
        let mut kept = [0; 4];
        gpu.stream.download(&self.kept, &mut kept)?;
        Ok(u32::from_ne_bytes(kept).into())
    }
}
