//! What is kept of a volume as it passes: three orthogonal slices, and a sample of all values.

use std::collections::BTreeMap;

use crate::Result;
use crate::picture::Picture;
use crate::rank::quantile;

/// The most pixels along a picture's side.
const SIDE: usize = 720;
const MOST_SAMPLES: usize = 1 << 20;

pub(in crate::pipeline) struct Preview {
    pub(super) shape: [usize; 3],
    /// Voxels in a picture's pixel. Along z they are skipped, and else averaged.
    steps: [usize; 3],
    middle: Vec<f32>,
    /// Of each slice that is shown: its middle row, its middle column, and a sample of its values.
    slices: BTreeMap<usize, [Vec<f32>; 3]>,
}

impl Preview {
    pub const BYTES: usize = 4 * (6 * SIDE * SIDE + 2 * MOST_SAMPLES);

    pub(super) fn new(shape: [usize; 3]) -> Self {
        Self {
            shape,
            steps: shape.map(|side| side.div_ceil(SIDE)),
            middle: Vec::new(),
            slices: BTreeMap::new(),
        }
    }

    pub(super) fn add(&mut self, first: usize, slices: &[f32]) {
        let ([depth, height, width], [skipped, high, wide]) = (self.shape, self.steps);
        for (number, slice) in (first..).zip(slices.chunks(height * width)) {
            let mean = |[top, left]: [usize; 2], [high, wide]: [usize; 2]| {
                let block = (top..height.min(top + high))
                    .flat_map(|y| &slice[y * width..][left..width.min(left + wide)]);
                block.clone().sum::<f32>() / block.count() as f32
            };
            let (rows, columns) = ((0..height).step_by(high), (0..width).step_by(wide));
            if number == depth / 2 {
                self.middle = rows
                    .clone()
                    .flat_map(|y| columns.clone().map(move |x| mean([y, x], [high, wide])))
                    .collect();
            }
            if number.is_multiple_of(skipped) {
                // By the golden ratio, samples fall on no pattern of rows.
                let count = (MOST_SAMPLES / depth.div_ceil(skipped)).min(slice.len());
                let spread = |sample: usize| {
                    (((number * count + sample) as f64 * 0.618_033_988_749_895).fract() * slice.len() as f64)
                        as usize
                };
                let samples = (0..count)
                    .map(|sample| slice[if count == slice.len() { sample } else { spread(sample) }])
                    .filter(|value| value.is_finite());
                let (row, column) = (
                    columns.map(|x| mean([height / 2, x], [1, wide])),
                    rows.map(|y| mean([y, width / 2], [high, 1])),
                );
                self.slices.insert(number, [row.collect(), column.collect(), samples.collect()]);
            }
        }
    }

    /// The slices that it needs and has not had.
    pub(super) fn lacking(&self) -> Vec<usize> {
        let shown =
            (0..self.shape[0]).step_by(self.steps[0]).filter(|number| !self.slices.contains_key(number));
        shown.chain(self.middle.is_empty().then_some(self.shape[0] / 2)).collect()
    }

    fn joined(&self, part: usize) -> Vec<f32> {
        self.slices.values().flat_map(|parts| &parts[part]).copied().collect()
    }

    pub(super) fn samples(&self) -> Vec<f32> {
        self.joined(2)
    }

    /// The values between which all but `share` of the samples lie, on each side.
    pub(super) fn window(&self, share: f64) -> [f32; 2] {
        let mut samples = self.samples();
        if samples.is_empty() {
            return [0.0, 1.0];
        }
        let [low, high] = [share, 1.0 - share].map(|share| quantile(&mut samples, share));
        [low, if high > low { high } else { low + low.abs().max(1e-6) }]
    }

    /// The middle slice, or the plane through the middle row or column of each, as PNG.
    pub(super) fn png(&self, plane: usize, [black, white]: [f32; 2]) -> Result<Vec<u8>> {
        let axis = if plane == 2 { 1 } else { 2 };
        let (values, width) = (
            if plane == 0 { self.middle.clone() } else { self.joined(plane - 1) },
            self.shape[axis].div_ceil(self.steps[axis]),
        );
        let mut picture = Picture::new([width, values.len() / width], [0; 3]);
        for (at, value) in values.iter().enumerate() {
            picture.paint(
                [at % width, at / width],
                [(255.0 * (value - black) / (white - black)) as u8; 3],
                1.0,
            );
        }
        picture.png()
    }
}
