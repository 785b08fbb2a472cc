//! What is kept of a volume as it passes: three orthogonal slices, and a sample of all values.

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
    passed: usize,
    /// The middle slice, and the planes through the middle row and the middle column of each.
    planes: [Vec<f32>; 3],
    pub(super) samples: Vec<f32>,
}

impl Preview {
    pub const BYTES: usize = 4 * (6 * SIDE * SIDE + 2 * MOST_SAMPLES);

    pub fn new(shape: [usize; 3]) -> Self {
        Self {
            shape,
            steps: shape.map(|side| side.div_ceil(SIDE)),
            passed: 0,
            planes: Default::default(),
            samples: Vec::new(),
        }
    }

    /// Takes the next slices.
    pub fn add(&mut self, slices: &[f32]) {
        let ([depth, height, width], [skipped, high, wide]) = (self.shape, self.steps);
        for slice in slices.chunks(height * width) {
            let mean = |[top, left]: [usize; 2], [high, wide]: [usize; 2]| {
                let block = (top..height.min(top + high))
                    .flat_map(|y| &slice[y * width..][left..width.min(left + wide)]);
                block.clone().sum::<f32>() / block.count() as f32
            };
            let (rows, columns) = ((0..height).step_by(high), (0..width).step_by(wide));
            if self.passed == depth / 2 {
                self.planes[0] = rows
                    .clone()
                    .flat_map(|y| columns.clone().map(move |x| mean([y, x], [high, wide])))
                    .collect();
            }
            if self.passed.is_multiple_of(skipped) {
                self.planes[1].extend(columns.map(|x| mean([height / 2, x], [1, wide])));
                self.planes[2].extend(rows.map(|y| mean([y, width / 2], [high, 1])));
                // By the golden ratio, samples fall on no pattern of rows.
                let count = (MOST_SAMPLES / depth.div_ceil(skipped)).min(slice.len());
                let place = |sample: usize| {
                    if count == slice.len() {
                        sample
                    } else {
                        (((self.passed * count + sample) as f64 * 0.618_033_988_749_895).fract()
                            * slice.len() as f64) as usize
                    }
                };
                self.samples
                    .extend((0..count).map(|sample| slice[place(sample)]).filter(|value| value.is_finite()));
            }
            self.passed += 1;
        }
    }

    /// The values between which all but `share` of the samples lie, on each side.
    pub(super) fn window(&mut self, share: f64) -> [f32; 2] {
        if self.samples.is_empty() {
            return [0.0, 1.0];
        }
        let [low, high] = [share, 1.0 - share].map(|share| quantile(&mut self.samples, share));
        [low, if high > low { high } else { low + low.abs().max(1e-6) }]
    }

    /// One of the planes, as PNG.
    pub(super) fn png(&self, plane: usize, [black, white]: [f32; 2]) -> Result<Vec<u8>> {
        let axis = if plane == 2 { 1 } else { 2 };
        let (values, width) = (&self.planes[plane], self.shape[axis].div_ceil(self.steps[axis]));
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
