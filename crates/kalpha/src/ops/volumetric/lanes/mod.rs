//! Interpolation on the CPU, at one place for each lane of a SIMD vector.
//!
//! Neighbouring voxels are seen in neighbouring pixels. So the values that the lanes need usually lie within two vectors
//! in memory, and two loads and a permutation fetch them all. That is several times faster than a load for each lane.

#[cfg(target_arch = "x86_64")]
mod x86;

use fearless_simd::prelude::*;

pub(super) type Floats<S> = <S as Simd>::f32s;
pub(super) type Integers<S> = <S as Simd>::i32s;

/// The lanes of the widest vector.
pub(super) const MOST_LANES: usize = 16;
/// An array must go on for this many values after the last that is interpolated.
pub(super) const SLACK: usize = 2 * MOST_LANES;
/// Lanes that lie in more lines of a grid than this are faster with a load for each.
pub(super) const MOST_LINES: usize = 6;
/// The bits after the point of a position that a lane holds as an integer.
const LANE_BITS: u32 = 24;
const LANE_UNIT: i32 = 1 << LANE_BITS;

#[inline(always)]
pub(super) fn lane_count<S: Simd>() -> usize {
    Floats::<S>::LEN
}

/// The numbers `first`, `first + 1`, and so on.
#[inline(always)]
pub(super) fn counting<S: Simd>(simd: S, first: f32) -> Floats<S> {
    Floats::<S>::from_fn(simd, |lane| lane as f32) + first
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, values: &[f32]) -> Floats<S> {
    Floats::<S>::from_slice(simd, &values[..lane_count::<S>()])
}

/// Adds the lanes of `terms` to the first values of `sums`.
#[inline(always)]
pub(super) fn add_to<S: Simd>(simd: S, sums: &mut [f32], terms: Floats<S>) {
    let sums = &mut sums[..lane_count::<S>()];
    (load(simd, sums) + terms).store_slice(sums);
}

/// The weight of linear interpolation for a value at some `distance`.
#[inline(always)]
pub(super) fn triangle<S: Simd>(distance: Floats<S>) -> Floats<S> {
    (-distance.abs() + 1.0).max(0.0)
}

/// Zeros that start at a cache line, so that no vector of them lies in two.
pub(super) struct AlignedZeros {
    values: Vec<f32>,
    start: usize,
}

impl AlignedZeros {
    pub fn new(count: usize) -> Self {
        let values = vec![0.0; count + MOST_LANES];
        let start = values.as_ptr().align_offset(4 * MOST_LANES).min(MOST_LANES);
        Self { values, start }
    }

    pub fn as_slice(&self) -> &[f32] {
        &self.values[self.start..]
    }

    pub fn as_mut_slice(&mut self) -> &mut [f32] {
        &mut self.values[self.start..]
    }
}

/// One axis of a grid. It turns a coordinate into a position among the values.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    /// The coordinate of position 0. It is a whole number, so that it does not change the rounding of a weight.
    pub origin: f32,
    /// Lower positions are moved to this one, which is not negative.
    pub lowest: f32,
    /// Higher positions are moved to this one. The grid has one more value after it.
    pub highest: f32,
}

impl Axis {
    /// An axis of `count` values from the coordinate `first` on, with one zero before them and two after.
    pub fn bordered(first: isize, count: usize) -> Self {
        Self { origin: (first - 1) as f32, lowest: 0.0, highest: (count + 1) as f32 }
    }

    /// A coordinate that is not a number gets the lowest position.
    #[inline(always)]
    pub fn positions<S: Simd>(&self, simd: S, coordinates: Floats<S>) -> Positions<S> {
        let lowest = Floats::<S>::splat(simd, self.lowest);
        let unlimited = coordinates - self.origin;
        let exact = unlimited.simd_gt(lowest).select(unlimited, lowest).min(self.highest);
        let before: Integers<S> = exact.to_int();
        Positions { exact, before, share: exact - before.to_float::<Floats<S>>() }
    }

    /// The value before one coordinate, and the share of the value after it.
    #[inline(always)]
    pub fn position(&self, coordinate: f32) -> (usize, f32) {
        let exact = (coordinate - self.origin).max(self.lowest).min(self.highest);
        let before = exact as i32;
        (before as usize, exact - before as f32)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Positions<S: Simd> {
    pub exact: Floats<S>,
    /// The index of the value before each position.
    pub before: Integers<S>,
    /// The share of the value after each position.
    pub share: Floats<S>,
}

/// Indices into an array, which rise or fall from lane to lane.
#[derive(Clone, Copy)]
pub(super) struct Indices<S: Simd> {
    simd: S,
    pub least: usize,
    /// The greatest index, less the least.
    pub span: usize,
    /// Each index, less the least.
    offsets: Integers<S>,
}

impl<S: Simd> Indices<S> {
    #[inline(always)]
    pub fn new(simd: S, indices: Integers<S>) -> Self {
        let first = indices[0];
        let last = indices[lane_count::<S>() - 1];
        let least = first.min(last);
        Self {
            simd,
            least: least as u32 as usize,
            span: first.abs_diff(last) as usize,
            offsets: indices - least,
        }
    }

    /// The value at each index.
    #[inline(always)]
    pub fn read(&self, values: &[f32]) -> Floats<S> {
        let values = &values[self.least..];
        if self.span < 2 * lane_count::<S>() {
            pick(self.simd, window(self.simd, values), self.offsets)
        } else {
            gather(self.simd, values, self.offsets.max(0))
        }
    }

    /// The value at each index, plus a `share` of the step to the next value.
    #[inline(always)]
    fn interpolate(&self, values: &[f32], share: Floats<S>) -> Floats<S> {
        mix::<S>(self.read(values), self.read(&values[1..]), share)
    }

    /// Whether two vectors hold the values at the indices, and those after them.
    #[inline(always)]
    fn is_in_one_window(&self) -> bool {
        self.span < 2 * lane_count::<S>() - 1
    }

    #[inline(always)]
    fn interpolate_window(&self, window: [Floats<S>; 2], share: Floats<S>) -> Floats<S> {
        mix::<S>(pick(self.simd, window, self.offsets), pick(self.simd, window, self.offsets + 1), share)
    }
}

/// Evenly spaced coordinates along an axis.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub axis: Axis,
    pub first: f64,
    pub step: f32,
}

/// Values in lines of equal length, which are interpolated bilinearly.
#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    pub values: &'a [f32],
    /// The values from one line to the next.
    pub line_stride: usize,
}

impl Grid<'_> {
    /// Interpolates at `points` along the mixture of a `line` and the next, which have these `weights`.
    #[inline(always)]
    pub fn along_line<S: Simd>(
        &self,
        simd: S,
        line: usize,
        weights: [f32; 2],
        points: Positions<S>,
    ) -> Floats<S> {
        let indices = Indices::new(simd, points.before);
        let one = &self.values[line * self.line_stride..];
        let next = &one[self.line_stride..];
        if !indices.is_in_one_window() {
            return indices.interpolate(one, points.share) * weights[0]
                + indices.interpolate(next, points.share) * weights[1];
        }
        let lanes = lane_count::<S>();
        let lines = [&one[indices.least..][..2 * lanes], &next[indices.least..][..2 * lanes]];
        let mixed = [mixture(simd, lines, weights, 0), mixture(simd, lines, weights, lanes)];
        indices.interpolate_window(mixed, points.share)
    }

    /// Does what [`Grid::along_line`] does, for as many evenly spaced `points` as there are `sums`, and adds the results to those.
    /// Each result is first multiplied by its own one of the `factors`, if there are any.
    ///
    /// Away from the line's ends, positions are counted in integers. A load then need not wait for the vectors' arithmetic.
    #[inline(always)]
    pub fn add_along_line<S: Simd>(
        &self,
        simd: S,
        line: usize,
        weights: [f32; 2],
        points: Run,
        factors: Option<&[f32]>,
        sums: &mut [f32],
    ) {
        let lanes = lane_count::<S>();
        let Run { axis, first, step } = points;
        let reach = step.abs() * (lanes - 1) as f32;
        let fixed = |position: f64| (position * (1u64 << 32) as f64) as i64;
        // The lane with the lowest position is the first or the last.
        let lowest_lane = if step < 0.0 { (lanes - 1) as f32 } else { 0.0 };
        let offsets =
            counting(simd, -lowest_lane).mul_add(step * LANE_UNIT as f32, 0.5).to_int::<Integers<S>>();
        let vector_step = fixed(f64::from(step) * lanes as f64);
        let mut lowest = fixed(first - f64::from(axis.origin) + f64::from(step * lowest_lane));
        let is_near = reach < (2 * lanes - 3) as f32;
        let inner = fixed(axis.lowest.into())..if is_near { fixed((axis.highest - reach).into()) } else { 0 };
        let one = &self.values[line * self.line_stride..];
        let next = &one[self.line_stride..];

        for (number, sums) in sums.chunks_exact_mut(lanes).enumerate() {
            let values = if inner.contains(&lowest) {
                let least = (lowest >> 32) as usize;
                let one = &one[least..least + 2 * lanes];
                let next = &next[least..least + 2 * lanes];
                let positions = offsets + (lowest as u32 >> (32 - LANE_BITS)) as i32;
                let indices = positions >> LANE_BITS;
                let share = (positions & (LANE_UNIT - 1)).to_float::<Floats<S>>() * (1.0 / LANE_UNIT as f32);
                if step.abs() <= 1.0 {
                    // One vector then holds all values, which halves the permutations of narrow instruction sets.
                    mix::<S>(
                        pick(simd, [mixture(simd, [one, next], weights, 0); 2], indices),
                        pick(simd, [mixture(simd, [one, next], weights, 1); 2], indices),
                        share,
                    )
                } else {
                    let window =
                        [mixture(simd, [one, next], weights, 0), mixture(simd, [one, next], weights, lanes)];
                    mix::<S>(pick(simd, window, indices), pick(simd, window, indices + 1), share)
                }
            } else {
                let start = first + f64::from(step) * (number * lanes) as f64 - f64::from(axis.origin);
                let positions = counting(simd, 0.0).mul_add(step, start as f32);
                self.along_line(simd, line, weights, Axis { origin: 0.0, ..axis }.positions(simd, positions))
            };
            match factors {
                Some(factors) => add_to(simd, sums, values * load(simd, &factors[number * lanes..])),
                None => add_to(simd, sums, values),
            }
            lowest = lowest.wrapping_add(vector_step);
        }
    }

    /// Interpolates at places that lie in order on a straight line.
    #[inline(always)]
    pub fn along_slant<S: Simd>(&self, simd: S, lines: Positions<S>, points: Positions<S>) -> Floats<S> {
        let crossed = Indices::new(simd, lines.before);
        let indices = Indices::new(simd, points.before);
        if crossed.span + 2 > MOST_LINES || !indices.is_in_one_window() {
            return self.anywhere(simd, lines, points, 1);
        }
        let mut sum = Floats::<S>::splat(simd, 0.0);
        for line in crossed.least..crossed.least + crossed.span + 2 {
            let values = window(simd, &self.values[line * self.line_stride + indices.least..]);
            let weight = triangle::<S>(lines.exact - line as i32 as f32);
            sum = indices.interpolate_window(values, points.share).mul_add(weight, sum);
        }
        sum
    }

    /// Interpolates at any places, with loads for each lane. The values of a line are `point_stride` apart.
    #[inline(always)]
    pub fn anywhere<S: Simd>(
        &self,
        simd: S,
        lines: Positions<S>,
        points: Positions<S>,
        point_stride: usize,
    ) -> Floats<S> {
        let mut corners = [[0.0; MOST_LANES]; 4];
        let far = self.line_stride + point_stride;
        for lane in 0..lane_count::<S>() {
            let first =
                lines.before[lane] as usize * self.line_stride + points.before[lane] as usize * point_stride;
            let cell = &self.values[first..=first + far];
            for (corner, offset) in corners.iter_mut().zip([0, point_stride, self.line_stride, far]) {
                corner[lane] = cell[offset];
            }
        }
        let one = mix::<S>(load(simd, &corners[0]), load(simd, &corners[1]), points.share);
        let next = mix::<S>(load(simd, &corners[2]), load(simd, &corners[3]), points.share);
        mix::<S>(one, next, lines.share)
    }
}

#[inline(always)]
fn mix<S: Simd>(one: Floats<S>, next: Floats<S>, share: Floats<S>) -> Floats<S> {
    (next - one).mul_add(share, one)
}

/// The weighted sum of two `lines`, from the value `at` on.
#[inline(always)]
fn mixture<S: Simd>(simd: S, lines: [&[f32]; 2], weights: [f32; 2], at: usize) -> Floats<S> {
    load(simd, &lines[0][at..]).mul_add(weights[0], load(simd, &lines[1][at..]) * weights[1])
}

/// The first two vectors of `values`.
#[inline(always)]
fn window<S: Simd>(simd: S, values: &[f32]) -> [Floats<S>; 2] {
    let (low, high) = values[..2 * lane_count::<S>()].split_at(lane_count::<S>());
    [load(simd, low), load(simd, high)]
}

#[inline(always)]
fn gather<S: Simd>(simd: S, values: &[f32], indices: Integers<S>) -> Floats<S> {
    Floats::<S>::from_fn(simd, |lane| values[indices[lane] as usize])
}

/// The values of a `window` at some `indices`, which wrap around it.
#[inline(always)]
fn pick<S: Simd>(simd: S, window: [Floats<S>; 2], indices: Integers<S>) -> Floats<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(picked) = x86::pick(simd, window, indices) {
        return picked;
    }
    let lanes = lane_count::<S>();
    let mut values = [0.0; 2 * MOST_LANES];
    window[0].store_slice(&mut values[..lanes]);
    window[1].store_slice(&mut values[lanes..2 * lanes]);
    Floats::<S>::from_fn(simd, |lane| values[indices[lane] as usize % (2 * lanes)])
}
