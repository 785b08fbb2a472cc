//! On a grid the lanes are neighbouring pixels. Adaptive sampling bounds such pixels together, and then gives the
//! lanes to the samples of one.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, f32x16, u32x8};
use rayon::prelude::*;

use super::lanes::{Integrand, Lanes, Table, dot, turn};
use super::{Adaptive, Exposure, Intensities, Panel, Pixels, STEPS, Sampling, TEAM, gauss_legendre};
use crate::Result;
use crate::device::Cpu;

const PIXELS_A_TASK: usize = 512;
/// Where that is two registers, their long chains of arithmetic overlap.
const MOST_LANES: usize = 16;

struct Work<'a> {
    panels: &'a [u32],
    weights: &'a [f32],
    geometry: &'a [Panel],
    table: Option<Table<'a>>,
    exposure: &'a Exposure,
}

/// The corners of some pixels, and their edges along fast and slow scan.
type Squares<V> = [[V; 3]; 3];

pub(super) fn run(
    cpu: &Cpu,
    pixels: &Pixels,
    intensities: Option<&Intensities>,
    exposure: &Exposure,
    sampling: &Sampling,
    photons: &mut [f32],
) -> Result<()> {
    let table = intensities
        .map(|of| of.values.host().map(|values| Table { gradients: of.gradients, reach: of.reach, values }));
    let work = Work {
        panels: pixels.panels.host()?,
        weights: pixels.weights.host()?,
        geometry: bytemuck::cast_slice(pixels.geometry.host()?),
        table: table.transpose()?,
        exposure,
    };
    let nodes = gauss_legendre(TEAM);
    let task = |(number, out): (usize, &mut [f32])| {
        let first = number * PIXELS_A_TASK;
        match sampling {
            Sampling::Grid(nodes) => dispatch!(cpu.level, simd => work.on_grid(simd, nodes, first, out)),
            Sampling::Adaptive(rule) => {
                dispatch!(cpu.level, simd => work.adaptively(simd, rule, &nodes, first, out))
            }
        }
    };
    cpu.pool.install(|| photons.par_chunks_mut(PIXELS_A_TASK).enumerate().with_max_len(8).for_each(task));
    Ok(())
}

#[inline(always)]
fn position<S: Simd, V: Lanes<S>>(
    [corner, fast, slow]: &Squares<V>,
    [along_fast, along_slow]: [V; 2],
) -> [V; 3] {
    let mut position = *corner;
    for axis in 0..3 {
        position[axis] += fast[axis].mul_add(along_fast, slow[axis] * along_slow);
    }
    position
}

#[inline(always)]
fn mapped<S: Simd, V: Lanes<S>>(frame: &[[f32; 4]; 3], turn: &[V; 3]) -> [V; 3] {
    [dot(&frame[0], turn, frame[0][3]), dot(&frame[1], turn, frame[1][3]), dot(&frame[2], turn, frame[2][3])]
}

#[inline(always)]
fn scaled<S: Simd, V: Lanes<S>>(vector: &[V; 3], factor: f32) -> [V; 3] {
    [vector[0] * factor, vector[1] * factor, vector[2] * factor]
}

/// Where the sequence starts for one ray of one pixel.
fn scatter(place: u32, ray: u32) -> u32 {
    let mixed = place.wrapping_mul(0x9E37_79B1) ^ ray.wrapping_mul(0x85EB_CA6B);
    let mixed = (mixed ^ mixed >> 16).wrapping_mul(0x7FEB_352D);
    (mixed ^ mixed >> 15).wrapping_mul(0x846C_A68B)
}

impl Work<'_> {
    /// With the photons that an integrand of 1 gives each. Nothing, if none of the values is a pixel.
    #[inline(always)]
    fn squares<S: Simd, V: Lanes<S>>(&self, simd: S, first: usize, count: usize) -> Option<(Squares<V>, V)> {
        let mut vectors = [[[1.0; MOST_LANES]; 3]; 3];
        let mut weights = [0.0; MOST_LANES];
        let mut has_pixels = false;
        for lane in 0..count {
            let Some(panel) = self.geometry.get(self.panels[first + lane] as usize) else { continue };
            let within = (first + lane) as u32 - panel.start;
            let [corner, fast, slow] = panel.vectors;
            let [column, row] =
                [within % panel.strides[1] / panel.strides[0], within / panel.strides[1]].map(f64::from);
            for axis in 0..3 {
                vectors[0][axis][lane] = (f64::from(corner[axis])
                    + column * f64::from(fast[axis])
                    + row * f64::from(slow[axis])) as f32;
                (vectors[1][axis][lane], vectors[2][axis][lane]) = (fast[axis], slow[axis]);
            }
            (weights[lane], has_pixels) = (self.weights[first + lane], true);
        }
        let weights = V::from_slice(simd, &weights[..V::LEN]) * self.exposure.scale;
        let mut squares = [[weights; 3]; 3];
        for (vector, lanes) in squares.as_flattened_mut().iter_mut().zip(vectors.as_flattened()) {
            *vector = V::from_slice(simd, &lanes[..V::LEN]);
        }
        has_pixels.then_some((squares, weights))
    }

    #[inline(always)]
    fn on_grid<S: Simd>(&self, simd: S, nodes: &[[f32; 2]], first: usize, out: &mut [f32]) {
        let mut integrand = Integrand::new(simd, self.exposure, self.table);
        let zero = f32x16::splat(simd, 0.0);
        for (first, out) in (first..).step_by(MOST_LANES).zip(out.chunks_mut(MOST_LANES)) {
            let Some((squares, weights)) = self.squares::<S, f32x16<S>>(simd, first, out.len()) else {
                continue;
            };
            let mut total = zero;
            for &[along_slow, row_weight] in nodes {
                let mut of_row = zero;
                for &[along_fast, point_weight] in nodes {
                    let (turn, _) = turn(position(&squares, [zero + along_fast, zero + along_slow]));
                    let mut of_point = zero;
                    for frame in &self.exposure.frames {
                        let hkl = mapped(frame, &turn);
                        for &[factor, weight] in &self.exposure.colours {
                            of_point = integrand.at(simd, scaled(&hkl, factor)).mul_add(weight, of_point);
                        }
                    }
                    of_row = of_point.mul_add(point_weight, of_row);
                }
                total = of_row.mul_add(row_weight, total);
            }
            out.copy_from_slice(&(total * weights).as_slice()[..out.len()]);
        }
    }

    #[inline(always)]
    fn adaptively<S: Simd>(
        &self,
        simd: S,
        rule: &Adaptive,
        nodes: &[[f32; 2]],
        first: usize,
        out: &mut [f32],
    ) {
        let zero = f32x8::splat(simd, 0.0);
        let cells = self.exposure.cells;
        let mut bounder = Integrand::new(simd, self.exposure, self.table);
        let mut sampler = Sampler { simd, integrand: Integrand::new(simd, self.exposure, self.table), nodes };
        for (first, out) in (first..).step_by(TEAM).zip(out.chunks_mut(TEAM)) {
            let Some((squares, weights)) = self.squares::<S, f32x8<S>>(simd, first, out.len()) else {
                continue;
            };
            let (centre, inverse) = turn(position(&squares, [zero + 0.5; 2]));
            let direction = [centre[0], centre[1], centre[2] + 1.0];
            let mut slopes = [squares[1], squares[2]];
            for edge in &mut slopes {
                let outward = edge[0] * direction[0] + edge[1] * direction[1] + edge[2] * direction[2];
                for axis in 0..3 {
                    edge[axis] = (edge[axis] - direction[axis] * outward) * inverse;
                }
            }
            let mut totals = [zero; TEAM];
            let mut ray = 0;
            for frame in &self.exposure.frames {
                let hkl = mapped(frame, &centre);
                let mut spans = [zero + rule.bend; 3];
                let mut blocks = [zero; 2];
                for axis in 0..3 {
                    for (slope, blocks) in slopes.iter().zip(&mut blocks) {
                        let change = dot(&frame[axis], slope, 0.0).abs();
                        spans[axis] += change * 0.5;
                        *blocks += change * (cells[axis] as f32 * rule.blocks_a_fringe);
                    }
                }
                for &[factor, weight] in &self.exposure.colours {
                    let most =
                        bounder.bound(simd, scaled(&hkl, factor), scaled(&spans, factor)) * weights * weight;
                    let rows = (most * (rule.per_photon / TEAM as f32)).ceil().max(1.0);
                    let wide = (blocks[0] * factor).max(rule.least_blocks).ceil();
                    let high = (blocks[1] * factor).max(rule.least_blocks).ceil();
                    for lane in (0..out.len()).filter(|&lane| most[lane] > 0.0) {
                        let mut square = squares;
                        for vector in square.as_flattened_mut() {
                            *vector = f32x8::splat(simd, vector[lane]);
                        }
                        let ray_in_pixel = RayInPixel { square, frame, factor };
                        let mean = match rows[lane] < wide[lane] * high[lane] * (TEAM / 2) as f32 {
                            true => sampler.in_sequence(
                                &ray_in_pixel,
                                scatter((first + lane) as u32, ray),
                                rows[lane] as u32,
                            ),
                            false => sampler.in_blocks(&ray_in_pixel, wide[lane], high[lane]),
                        };
                        totals[lane] = mean.mul_add(weight, totals[lane]);
                    }
                    ray += 1;
                }
            }
            for (lane, out) in out.iter_mut().enumerate() {
                *out = totals[lane].reduce_sum() * weights[lane];
            }
        }
    }
}

struct RayInPixel<'a, S: Simd> {
    square: Squares<f32x8<S>>,
    frame: &'a [[f32; 4]; 3],
    factor: f32,
}

/// Finds the mean of a ray over a pixel, as the sum of its lanes.
struct Sampler<'a, S: Simd> {
    simd: S,
    integrand: Integrand<'a, S, f32x8<S>>,
    nodes: &'a [[f32; 2]],
}

impl<S: Simd> Sampler<'_, S> {
    #[inline(always)]
    fn at(&mut self, ray: &RayInPixel<S>, places: [f32x8<S>; 2]) -> f32x8<S> {
        let hkl = mapped(ray.frame, &turn(position(&ray.square, places)).0);
        self.integrand.at(self.simd, scaled(&hkl, ray.factor))
    }

    #[inline(always)]
    fn in_sequence(&mut self, ray: &RayInPixel<S>, start: u32, rows: u32) -> f32x8<S> {
        let lanes = u32x8::from_fn(self.simd, |lane| lane as u32);
        let mut total = f32x8::splat(self.simd, 0.0);
        let mut words = [lanes * STEPS[0] + start, lanes * STEPS[1] + (start << 16)];
        for _ in 0..rows {
            let mut places = [total; 2];
            for axis in 0..2 {
                places[axis] =
                    (words[axis] >> 8).cast_signed().to_float::<f32x8<S>>() * (1.0 / (1 << 24) as f32);
                words[axis] += STEPS[axis].wrapping_mul(TEAM as u32);
            }
            total += self.at(ray, places);
        }
        total * (1.0 / (rows as f32 * TEAM as f32))
    }

    #[inline(always)]
    fn in_blocks(&mut self, ray: &RayInPixel<S>, wide: f32, high: f32) -> f32x8<S> {
        let nodes = self.nodes;
        let zero = f32x8::splat(self.simd, 0.0);
        let places = f32x8::from_fn(self.simd, |lane| nodes[lane][0]);
        let weights = f32x8::from_fn(self.simd, |lane| nodes[lane][1]);
        let mut total = zero;
        let [width, height] = [1.0 / wide, 1.0 / high];
        for row in 0..high as usize * TEAM {
            let [place, weight] = nodes[row % TEAM];
            let mut of_row = zero;
            for block in 0..wide as u32 {
                of_row += self.at(
                    ray,
                    [(places + block as f32) * width, zero + ((row / TEAM) as f32 + place) * height],
                );
            }
            total = of_row.mul_add(weight, total);
        }
        total * weights * (width * height)
    }
}
