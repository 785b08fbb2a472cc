//! What the HTML report keeps of a volume as it passes: three orthogonal planes, and a sample of all values.

use std::collections::BTreeMap;

use crate::Result;
use crate::picture::Picture;
use crate::rank::quantile;

/// The most pixels along a picture's side.
const MOST_PIXELS: usize = 720;
const MOST_SAMPLES: usize = 1 << 18;
/// Steps of this share of a slice fall on no pattern of its rows.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

#[derive(Clone, Copy)]
pub(super) enum Plane {
    /// The middle slice.
    Slice,
    /// The middle row of every slice.
    Rows,
    /// The middle column of every slice.
    Columns,
}

pub(super) struct Preview {
    pub shape: [usize; 3],
    /// The voxels in a picture's pixel along z, y and x. Along z they are skipped, and along the others averaged.
    steps: [usize; 3],
    middle_slice: Vec<f32>,
    excerpts: BTreeMap<usize, Excerpt>,
}

/// What is kept of each slice that is shown.
struct Excerpt {
    middle_row: Vec<f32>,
    middle_column: Vec<f32>,
    samples: Vec<f32>,
}

impl Preview {
    pub const BYTES: usize = 4 * (6 * MOST_PIXELS * MOST_PIXELS + 2 * MOST_SAMPLES);

    pub fn new(shape: [usize; 3]) -> Self {
        let steps = shape.map(|side| side.div_ceil(MOST_PIXELS));
        Self { shape, steps, middle_slice: Vec::new(), excerpts: BTreeMap::new() }
    }

    /// Takes some slices, from number `first` on. Of a time series, only the first volume is kept. `value_of` gives the value of what is `stored` for a voxel.
    pub fn add<T: Copy>(&mut self, first: usize, stored: &[T], value_of: impl Fn(T) -> f32) {
        let [depth, height, width] = self.shape;
        let [z_step, y_step, x_step] = self.steps;
        let ys = (0..height).step_by(y_step);
        let xs = (0..width).step_by(x_step);
        for (number, slice) in (first..depth).zip(stored.chunks(height * width)) {
            let mean = |[top, left]: [usize; 2], [high, wide]: [usize; 2]| {
                let block = (top..height.min(top + high))
                    .flat_map(|y| &slice[y * width..][left..width.min(left + wide)]);
                block.clone().map(|&voxel| value_of(voxel)).sum::<f32>() / block.count() as f32
            };
            if number == depth / 2 {
                self.middle_slice = ys
                    .clone()
                    .flat_map(|y| xs.clone().map(move |x| mean([y, x], [y_step, x_step])))
                    .collect();
            }
            if number.is_multiple_of(z_step) {
                let excerpt = Excerpt {
                    middle_row: xs.clone().map(|x| mean([height / 2, x], [1, x_step])).collect(),
                    middle_column: ys.clone().map(|y| mean([y, width / 2], [y_step, 1])).collect(),
                    samples: sampled_places(slice.len(), number, MOST_SAMPLES / depth.div_ceil(z_step))
                        .map(|place| value_of(slice[place]))
                        .filter(|value| value.is_finite())
                        .collect(),
                };
                self.excerpts.insert(number, excerpt);
            }
        }
    }

    /// The slices that it needs and has not had.
    pub fn lacking(&self) -> Vec<usize> {
        let shown =
            (0..self.shape[0]).step_by(self.steps[0]).filter(|number| !self.excerpts.contains_key(number));
        shown.chain(self.middle_slice.is_empty().then_some(self.shape[0] / 2)).collect()
    }

    /// One part of every excerpt, in the order of the slices.
    fn joined(&self, part: fn(&Excerpt) -> &Vec<f32>) -> Vec<f32> {
        self.excerpts.values().flat_map(part).copied().collect()
    }

    pub fn samples(&self) -> Vec<f32> {
        self.joined(|excerpt| &excerpt.samples)
    }

    /// The values between which all samples lie but this `share` on each side.
    pub fn window(&self, share: f64) -> [f32; 2] {
        let mut samples = self.samples();
        if samples.is_empty() {
            return [0.0, 1.0];
        }
        let [low, high] = [share, 1.0 - share].map(|share| quantile(&mut samples, share));
        [low, if high > low { high } else { low + low.abs().max(1e-6) }]
    }

    pub fn png(&self, plane: Plane, window: [f32; 2]) -> Result<Vec<u8>> {
        let values = match plane {
            Plane::Slice => self.middle_slice.clone(),
            Plane::Rows => self.joined(|excerpt| &excerpt.middle_row),
            Plane::Columns => self.joined(|excerpt| &excerpt.middle_column),
        };
        let axis = if matches!(plane, Plane::Columns) { 1 } else { 2 };
        let width = self.shape[axis].div_ceil(self.steps[axis]);
        Picture::of_values(&values, width, window).png()
    }
}

/// The places of `count` of the `voxels` of slice `number`, or of all if it has no more.
fn sampled_places(voxels: usize, number: usize, count: usize) -> impl Iterator<Item = usize> {
    let place_of = move |sample: usize| match count < voxels {
        true => (((number * count + sample) as f64 * GOLDEN_RATIO).fract() * voxels as f64) as usize,
        false => sample,
    };
    (0..count.min(voxels)).map(place_of)
}
