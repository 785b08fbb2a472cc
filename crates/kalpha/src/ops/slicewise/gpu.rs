use kalpha_gpu::{Argument, Buffer, Kernel};

use super::{Factors, LEAST_GROWTH, Lines, Rule};
use crate::device::{Gpu, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 128;
/// Values that a thread loads before it stores any.
const TURNS: usize = 4;
/// The parts of each slice's sum, which the host adds.
const PIECES: usize = 128;

pub(super) struct Slicewise {
    update: Kernel,
    dot: Kernel,
    factors: Buffer,
    pieces: Buffer,
}

impl Lines {
    fn arguments(self) -> Result<[Argument<'static>; 6]> {
        let [a, b, c, d, e, f] = [
            self.slices,
            self.subset.first,
            self.subset.stride,
            self.length,
            self.slice_pitch,
            self.line_pitch,
        ]
        .map(index);
        Ok(arguments![a?, b?, c?, d?, e?, f?])
    }
}

impl Slicewise {
    pub fn new(gpu: &Gpu, most_slices: usize) -> Result<Self> {
        let sum = gpu.real(gpu.properties().double_support)?;
        let names = defines!(
            THREADS = THREADS,
            TURNS = TURNS,
            PIECES = PIECES,
            SUM = sum,
            LEAST_GROWTH = format!("{LEAST_GROWTH:e}f")
        );
        let program = gpu.build(&(names + include_str!("kernel.cl")))?;
        Ok(Self {
            update: program.kernel("update")?,
            dot: program.kernel("dot_pieces")?,
            factors: gpu.zeroed(most_slices * size_of::<[f32; 2]>())?,
            pieces: gpu.zeroed(most_slices * PIECES * size_of::<f64>())?,
        })
    }

    pub fn update(
        &self,
        gpu: &Gpu,
        lines: Lines,
        values: &Array<f32>,
        rule: Rule,
        factors: Factors,
        optional: [Option<&Array<f32>>; 2],
    ) -> Result<()> {
        let (number, [low, high]) = match rule {
            Rule::Mix(bounds) => (0u32, bounds),
            Rule::Weigh => (1, [0.0; 2]),
            Rule::Excess => (2, [0.0; 2]),
            Rule::Grow => (3, [0.0; 2]),
        };
        let (has_each, [a, b]) = match factors {
            Factors::Same(same) => (0u32, same),
            Factors::Each(each) => {
                gpu.stream.upload(bytemuck::cast_slice(each), &self.factors).map(|()| (1, [0.0; 2]))?
            }
        };
        let [other, weights] = optional.map(|array| array.unwrap_or(values).buffer());
        let [has_other, has_weights] = optional.map(|array| u32::from(array.is_some()));
        let all = [
            &arguments![values.buffer()?, other?, weights?, &self.factors][..],
            &lines.arguments()?,
            &arguments![
                number,
                has_other,
                has_weights + u32::from(lines.has_own_weights),
                has_each,
                a,
                b,
                low,
                high
            ],
        ];
        gpu.launch(&self.update, lines.slices * lines.subset.of(lines.lines).len(), THREADS, &all.concat())
    }

    pub fn dot(
        &self,
        gpu: &Gpu,
        lines: Lines,
        [one, other]: [&Array<f32>; 2],
        weights: &Array<f32>,
    ) -> Result<Vec<f64>> {
        let all = [
            &arguments![one.buffer()?, other.buffer()?, weights.buffer()?, &self.pieces][..],
            &lines.arguments()?,
            &arguments![index(lines.lines)?, u32::from(lines.has_own_weights)],
        ];
        gpu.launch(&self.dot, lines.slices * PIECES, THREADS, &all.concat())?;
        if gpu.properties().double_support {
            self.sums::<f64>(gpu, lines.slices)
        } else {
            self.sums::<f32>(gpu, lines.slices)
        }
    }

    fn sums<T: bytemuck::Pod + Into<f64>>(&self, gpu: &Gpu, slices: usize) -> Result<Vec<f64>> {
        let mut pieces = vec![T::zeroed(); slices * PIECES];
        gpu.stream.download(&self.pieces, bytemuck::cast_slice_mut(&mut pieces))?;
        Ok(pieces.chunks(PIECES).map(|pieces| pieces.iter().map(|&piece| piece.into()).sum()).collect())
    }
}
