//! The integrand, on a vector of samples.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::{CENTRE, Exposure, Gradients, Profile, SINE};

pub(super) trait Lanes<S: Simd>: SimdFloat<S, Element = f32, Bits: SimdInt<S, Element = u32>> {}
impl<S: Simd, V: SimdFloat<S, Element = f32, Bits: SimdInt<S, Element = u32>>> Lanes<S> for V {}

/// Adding this leaves a whole number in the low bits.
const ROUNDER: f32 = 12_582_912.0;

#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub gradients: Gradients,
    pub reach: [u32; 3],
    pub values: &'a [f32],
}

impl Table<'_> {
    /// The real or the imaginary `part` at some points.
    #[inline(always)]
    fn at<S: Simd, V: Lanes<S>>(&self, simd: S, points: [V; 3], part: usize) -> V {
        let zero = V::splat(simd, 0.0);
        let parts = 1 + usize::from(self.gradients == Gradients::Phased);
        let mut from_start = [zero.to_bits(); 3];
        let mut beyond = zero;
        for axis in 0..3 {
            let reach = self.reach[axis] as f32;
            beyond = beyond.max(points[axis].abs() - reach);
            from_start[axis] =
                (points[axis].max(-reach).min(reach) + (reach + ROUNDER)).to_bits() - ROUNDER.to_bits();
        }
        let [_, k_count, l_count] = self.reach.map(|reach| 2 * reach + 1);
        let [h, k, l] = from_start;
        let indices = (h * k_count + k) * l_count + l;
        let all = &self.values[part..];
        let indices = indices.as_slice();
        let last = all.len() - 1;
        let values = V::from_fn(simd, |lane| all[(indices[lane] as usize * parts).min(last)]);
        beyond.simd_gt(0.0).select(zero, values)
    }
}

pub(super) struct Integrand<'a, S, V> {
    cells: [f32; 3],
    profile: Profile,
    table: Option<Table<'a>>,
    /// Neighbouring samples mostly lie between the same points of the lattice, so the last ones are kept.
    points: [V; 3],
    at_points: [[V; 8]; 2],
    simd: PhantomData<S>,
}

/// sin(πx), for x within ±½.
#[inline(always)]
fn sine<S: Simd, V: Lanes<S>>(x: V) -> V {
    let square = x * x;
    square.mul_add(SINE[3], SINE[2]).mul_add(square, SINE[1]).mul_add(square, SINE[0]) * x
}

#[inline(always)]
pub(super) fn dot<S: Simd, V: Lanes<S>>(row: &[f32; 4], vector: &[V; 3], constant: f32) -> V {
    vector[0].mul_add(row[0], vector[1].mul_add(row[1], vector[2].mul_add(row[2], constant)))
}

/// The direction of a position less that of the beam, with the inverse of its distance.
#[inline(always)]
pub(super) fn turn<S: Simd, V: Lanes<S>>([x, y, z]: [V; 3]) -> ([V; 3], V) {
    let inverse = x.mul_add(x, y.mul_add(y, z * z)).sqrt().recip();
    let x = x * inverse;
    let y = y * inverse;
    let z = z * inverse;
    ([x, y, z.simd_gt(0.0).select(-x.mul_add(x, y * y) / (z + 1.0), z - 1.0)], inverse)
}

impl<'a, S: Simd, V: Lanes<S>> Integrand<'a, S, V> {
    #[inline(always)]
    pub fn new(simd: S, exposure: &Exposure, table: Option<Table<'a>>) -> Self {
        let unknown = V::splat(simd, f32::NAN);
        let cells = exposure.cells.map(|count| count as f32);
        Self {
            cells,
            profile: exposure.profile,
            table,
            points: [unknown; 3],
            at_points: [[unknown; 8]; 2],
            simd: PhantomData,
        }
    }

    #[inline(always)]
    pub fn at(&mut self, simd: S, hkl: [V; 3]) -> V {
        let zero = V::splat(simd, 0.0);
        let one = V::splat(simd, 1.0);
        let mut nearest = hkl;
        let mut above = one;
        let mut below = one * (self.cells[0] * self.cells[1] * self.cells[2]);
        let mut widest = zero;
        for axis in 0..3 {
            nearest[axis] = hkl[axis].round_ties_even();
            let offset = (hkl[axis] - nearest[axis]).abs().max(CENTRE / self.cells[axis]);
            let fringes = offset * self.cells[axis];
            above *= sine(fringes - fringes.round_ties_even());
            below *= sine(offset);
            widest = widest.max(fringes);
        }
        let amplitude = above / below;
        let shape = match self.profile {
            Profile::Full => amplitude * amplitude,
            Profile::NoFringes => widest.simd_gt(1.0).select(zero, amplitude * amplitude),
            Profile::Flat => widest.simd_gt(1.0).select(zero, one),
        };
        match self.table {
            None => shape,
            Some(Table { gradients: Gradients::Mosaic, .. }) => shape * self.nearest(simd, nearest),
            Some(Table { gradients, .. }) => shape * self.between(simd, hkl, gradients),
        }
    }

    /// The most that it can be within `spans` of `hkl`.
    #[inline(always)]
    pub fn bound(&mut self, simd: S, hkl: [V; 3], spans: [V; 3]) -> V {
        let zero = V::splat(simd, 0.0);
        let one = V::splat(simd, 1.0);
        let mut nearest = hkl;
        let mut below = one;
        let mut widest = zero;
        let mut farthest = zero;
        let mut beyond = zero;
        for axis in 0..3 {
            nearest[axis] = hkl[axis].round_ties_even();
            let offset = (hkl[axis] - nearest[axis]).abs();
            let least = (offset - spans[axis]).max(0.0);
            below *= (sine(least) * self.cells[axis]).max(1.0);
            widest = widest.max(least * self.cells[axis]);
            farthest = farthest.max(offset + spans[axis]);
            beyond = beyond.max(
                hkl[axis].abs() - spans[axis] - self.table.map_or(0.0, |table| table.reach[axis] as f32),
            );
        }
        let shape = if self.profile == Profile::Full {
            (below * below).recip()
        } else {
            widest.simd_gt(1.0).select(zero, one)
        };
        let Some(table) = self.table else { return shape };
        let anywhere = beyond.simd_gt(1.0).select(zero, one);
        match table.gradients {
            Gradients::Mosaic => shape * farthest.simd_lt(0.5).select(self.nearest(simd, nearest), anywhere),
            _ => shape * anywhere,
        }
    }

    #[inline(always)]
    fn nearest(&mut self, simd: S, nearest: [V; 3]) -> V {
        self.look_up(simd, nearest, 1, 1);
        self.at_points[0][0]
    }

    #[inline(always)]
    fn between(&mut self, simd: S, hkl: [V; 3], gradients: Gradients) -> V {
        let lowest = [hkl[0].floor(), hkl[1].floor(), hkl[2].floor()];
        let parts = 1 + usize::from(gradients == Gradients::Phased);
        self.look_up(simd, lowest, 8, parts);
        let mut corners = self.at_points;
        for corners in &mut corners[..parts] {
            for (axis, half) in [(2, 4), (1, 2), (0, 1)] {
                let share = hkl[axis] - lowest[axis];
                for corner in 0..half {
                    corners[corner] = corners[corner].mul_add(-share + 1.0, corners[corner + half] * share);
                }
            }
        }
        let [real, imaginary] = [corners[0][0], corners[1][0]];
        if parts == 1 { real } else { real.mul_add(real, imaginary * imaginary).sqrt() }
    }

    /// Bit i of a corner's number is its step along axis i.
    #[inline(always)]
    fn look_up(&mut self, simd: S, points: [V; 3], corners: usize, parts: usize) {
        let are_known = points[0].simd_eq(self.points[0])
            & points[1].simd_eq(self.points[1])
            & points[2].simd_eq(self.points[2]);
        let Some(table) = self.table.filter(|_| !are_known.all_true()) else { return };
        self.points = points;
        for part in 0..parts {
            for corner in 0..corners {
                let step = |axis: usize| (corner >> axis & 1) as f32;
                self.at_points[part][corner] =
                    table.at(simd, [points[0] + step(0), points[1] + step(1), points[2] + step(2)], part);
            }
        }
    }
}
