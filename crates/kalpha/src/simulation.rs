//! Scans of a phantom whose projections are known exactly.

use std::f64::consts::PI;
use std::path::Path;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::array::zeroed_vec;
use crate::error::{Result, error};
use crate::tomo::Geometry;

const DARK: f32 = 100.0;
const BEAM: f32 = 30_000.0;
const REFERENCE_FRAMES: usize = 10;
/// On a flawed detector: the share of the columns that are stripes, their greatest error, and the share of the lines
/// that have a zinger.
const STRIPED: f64 = 0.04;
const STRIPE: f32 = 0.03;
const ZINGED: f64 = 0.01;

/// Lengths are in half widths of the detector, and along z in half heights.
struct Ellipsoid {
    value: f64,
    middle: [f64; 3],
    radii: [f64; 3],
    /// About z.
    degrees: f64,
}

/// A shell with a letter F, pores and grains in it. No mirror or turn maps it onto itself.
#[rustfmt::skip]
const PHANTOM: [Ellipsoid; 11] = [
    Ellipsoid { value: 1.6,  middle: [0.02, -0.01, 0.0],  radii: [0.72, 0.84, 1.6],  degrees: 12.0 },
    Ellipsoid { value: -0.9, middle: [0.0, 0.0, 0.0],     radii: [0.65, 0.78, 1.5],  degrees: 12.0 },
    Ellipsoid { value: 0.5,  middle: [-0.3, 0.05, 0.1],   radii: [0.05, 0.42, 1.6],  degrees: 0.0 },
    Ellipsoid { value: 0.5,  middle: [-0.05, 0.38, 0.1],  radii: [0.22, 0.05, 1.6],  degrees: 0.0 },
    Ellipsoid { value: 0.5,  middle: [-0.1, 0.1, 0.1],    radii: [0.16, 0.045, 1.6], degrees: 0.0 },
    Ellipsoid { value: -0.7, middle: [0.27, -0.25, -0.4], radii: [0.12, 0.22, 0.6],  degrees: -35.0 },
    Ellipsoid { value: -0.7, middle: [0.38, 0.2, 0.5],    radii: [0.1, 0.1, 0.4],    degrees: 0.0 },
    Ellipsoid { value: 0.08, middle: [0.0, -0.25, 0.3],   radii: [0.13, 0.1, 0.7],   degrees: 20.0 },
    Ellipsoid { value: 1.2,  middle: [-0.08, -0.52, 0.0], radii: [0.03, 0.03, 0.8],  degrees: 0.0 },
    Ellipsoid { value: 1.2,  middle: [0.02, -0.54, -0.3], radii: [0.02, 0.02, 0.6],  degrees: 0.0 },
    Ellipsoid { value: 1.2,  middle: [0.1, -0.55, 0.4],   radii: [0.012, 0.012, 0.5], degrees: 0.0 },
];

/// An ellipsoid's cut with one slice, in voxels.
struct Ellipse {
    value: f64,
    middle: [f64; 2],
    radii: [f64; 2],
    turn: f64,
}

/// A simulated parallel-beam scan over 180 degrees, of a phantom that is not symmetric in any direction.
#[derive(Debug, Clone)]
#[must_use]
pub struct Simulation {
    geometry: Geometry,
    is_compressed: bool,
    is_flawed: bool,
}

impl Simulation {
    /// The phantom fills most of the width, and is stretched over all rows.
    pub fn new([views, rows, columns]: [usize; 3]) -> Result<Self> {
        let mut angles = zeroed_vec::<f64>(views.min(crate::tomo::MOST_VIEWS + 1))?;
        angles.iter_mut().enumerate().for_each(|(view, angle)| *angle = PI * view as f64 / views as f64);
        let geometry = Geometry::parallel(&angles, [rows, columns]);
        geometry.check()?;
        if rows.checked_mul(columns * views.max(REFERENCE_FRAMES)).is_none() {
            return Err(error!(Argument, "a scan of {rows} rows is larger than any disk"));
        }
        Ok(Self { geometry, is_compressed: false, is_flawed: false })
    }

    /// Whether each frame is written with bitshuffle and LZ4.
    #[doc(hidden)]
    pub fn compressed(self, is_compressed: bool) -> Self {
        Self { is_compressed, ..self }
    }

    /// Whether the views that are written have stripes which the flats lack, and zingers.
    #[doc(hidden)]
    pub fn flawed(self, is_flawed: bool) -> Self {
        Self { is_flawed, ..self }
    }

    /// Sets the detector column of the rotation axis. The default is the middle.
    pub fn center(self, center: f64) -> Self {
        Self { geometry: self.geometry.center(center), ..self }
    }

    /// The scan's geometry.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// The exact line integrals, `[view, row, column]`.
    pub fn line_integrals(&self) -> Result<Vec<f32>> {
        let [views, rows, columns] = self.geometry.projections_shape();
        let mut values = zeroed_vec(views * rows * columns)?;
        values
            .par_chunks_mut(columns)
            .enumerate()
            .for_each(|(line, values)| self.project(line / rows, line % rows, values));
        Ok(values)
    }

    /// The true attenuation at the middle of each voxel of one slice.
    pub fn slice(&self, row: usize) -> Result<Vec<f32>> {
        let size = self.geometry.shape()[1];
        let middle = (size - 1) as f64 / 2.0;
        let mut slice = zeroed_vec::<f32>(size * size)?;
        for ellipse in self.ellipses(row) {
            let (sin, cos) = ellipse.turn.sin_cos();
            slice.par_chunks_mut(size).enumerate().for_each(|(i, voxels)| {
                for (j, voxel) in voxels.iter_mut().enumerate() {
                    let x = j as f64 - middle - ellipse.middle[0];
                    let y = middle - i as f64 - ellipse.middle[1];
                    let u = (x * cos + y * sin) / ellipse.radii[0];
                    let v = (y * cos - x * sin) / ellipse.radii[1];
                    *voxel += if u * u + v * v < 1.0 { ellipse.value as f32 } else { 0.0 };
                }
            });
        }
        Ok(slice)
    }

    /// Writes 16-bit counts with photon noise, an uneven beam, flats and darks, as Data Exchange HDF5. Any file
    /// of that name is replaced.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let [views, rows, columns] = self.geometry.projections_shape();
        let profile: Vec<f32> =
            (0..columns).map(|at| BEAM * (1.0 - 0.6 * (at as f32 / columns as f32 - 0.4).powi(2))).collect();
        let mut flaws = SmallRng::seed_from_u64(0);
        let stripes: Vec<f32> = (0..columns)
            .map(|_| {
                if self.is_flawed && flaws.random_bool(STRIPED) {
                    flaws.random_range(-STRIPE..STRIPE)
                } else {
                    0.0
                }
            })
            .collect();
        // Frames past the views are flats. With this many photons, Poisson's distribution is Gauss's.
        let expose = |frame: usize, counts: &mut [u16]| {
            counts.par_chunks_mut(columns).enumerate().for_each(|(row, counts)| {
                let mut random = SmallRng::seed_from_u64((frame * rows + row) as u64);
                let mut integrals = if frame < views { stripes.clone() } else { vec![0.0; columns] };
                if frame < views {
                    self.project(frame, row, &mut integrals);
                }
                for ((count, integral), beam) in counts.iter_mut().zip(integrals).zip(&profile) {
                    let mean = beam * (-integral).exp();
                    *count =
                        (DARK + 0.5 + mean + mean.sqrt() * random.sample::<f32, _>(StandardNormal)) as u16;
                }
                if self.is_flawed && random.random_bool(ZINGED) {
                    counts[random.random_range(0..columns)] = u16::MAX;
                }
            });
        };
        let mut flats = zeroed_vec(REFERENCE_FRAMES * rows * columns)?;
        flats.chunks_mut(rows * columns).zip(views..).for_each(|(counts, frame)| expose(frame, counts));
        let darks = vec![DARK as u16; flats.len()];
        let degrees: Vec<_> = self.geometry.angles().iter().map(|angle| angle.to_degrees()).collect();
        Ok(kalpha_io::write_data_exchange(
            path.as_ref(),
            [rows, columns],
            &degrees,
            [&flats, &darks],
            self.is_compressed,
            expose,
        )?)
    }

    fn ellipses(&self, row: usize) -> impl Iterator<Item = Ellipse> {
        let half_width = self.geometry.columns as f64 / 2.0;
        let z = (2.0 * row as f64 + 1.0) / self.geometry.rows as f64 - 1.0;
        PHANTOM.iter().filter_map(move |Ellipsoid { value, middle, radii, degrees }| {
            let shrink = (1.0 - ((z - middle[2]) / radii[2]).powi(2)).sqrt();
            (shrink > 0.0).then(|| Ellipse {
                value: value / half_width,
                middle: [middle[0] * half_width, middle[1] * half_width],
                radii: [radii[0] * shrink * half_width, radii[1] * shrink * half_width],
                turn: degrees.to_radians(),
            })
        })
    }

    /// Adds the line integrals through the middle of each pixel.
    fn project(&self, view: usize, row: usize, integrals: &mut [f32]) {
        let angle = self.geometry.angles()[view];
        for Ellipse { value, middle: [x, y], radii: [a, b], turn } in self.ellipses(row) {
            let reach = (a * (angle - turn).cos()).hypot(b * (angle - turn).sin());
            let column = self.geometry.axis_column() + x * angle.cos() + y * angle.sin();
            let first = (column - reach).max(0.0) as usize;
            let height = (2.0 * value * a * b / (reach * reach)) as f32;
            let reach = reach as f32;
            let start = (first as f64 - column) as f32;
            for (step, integral) in
                (0i32..).zip(integrals.iter_mut().skip(first).take(2 * reach as usize + 3))
            {
                let offset = start + step as f32;
                *integral += height * (reach * reach - offset * offset).max(0.0).sqrt();
            }
        }
    }
}
