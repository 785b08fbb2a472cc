//! The Fourier transform of some atoms, by way of their electron density on a grid (L. F. Ten Eyck, Acta Cryst. A33 (1977), 486).
//!
//! Each atom is a sum of Gaussians. All are widened by one extra B factor, so that the grid does not alias them, and the transform is
//! divided by that factor afterwards.

use std::f64::consts::{PI, TAU};
use std::ops::RangeInclusive;

use glam::{DMat3, DVec3, IVec3};
use num_complex::Complex;
use rayon::prelude::*;

use super::form_factors::FormFactor;
use crate::device::Footprint;
use crate::diffraction::cell;
use crate::error::Result;
use crate::fft::{FftOptions, RealFftPlan, next_fast_length};
use crate::{Array, Device};

/// The grid's points in each period of the finest reflection.
const POINTS_A_PERIOD: f64 = 3.0;
/// The extra B factor weakens the finest reflection by e to this power, and the nearest alias of it by four times that power.
const DAMPING: f64 = 2.7;
/// The least extra B factor, in Å². It outweighs any negative B factor of an atom.
const LEAST_BLUR: f64 = 12.0;
/// A Gaussian ends at this square of the distance from its middle, in standard deviations.
const CUT_OFF: f64 = 30.0;

/// An atom, in fractions of the cell.
#[derive(Debug, Clone)]
pub(super) struct Scatterer {
    pub form_factor: &'static FormFactor,
    pub occupancy: f64,
    pub position: DVec3,
    /// The covariance of the atom's displacement.
    pub covariance: DMat3,
}

/// The structure factors of some atoms, without any symmetry.
pub(super) struct Transform {
    shape: [usize; 3],
    /// The half with l from 0 on.
    values: Array<Complex<f32>>,
    reciprocal: DMat3,
    /// The extra B factor.
    blur: f64,
}

impl Transform {
    fn shape(cell: DMat3, reach: f64) -> [usize; 3] {
        let least = (cell::lengths(cell) * reach * POINTS_A_PERIOD).to_array();
        least.map(|least| 2 * next_fast_length(least as usize / 2 + 1).unwrap_or(usize::MAX / 2))
    }

    pub fn footprint(cell: DMat3, reach: f64) -> Footprint {
        let [a, b, c] = Self::shape(cell, reach);
        Footprint::on_host(&[a, b, c + 2, size_of::<f32>()])
    }

    /// The `cell` is in Å, and the largest scattering vector, `reach`, in Å⁻¹. `host` is the CPU.
    pub fn new(host: &Device, cell: DMat3, atoms: &[Scatterer], reach: f64) -> Result<Self> {
        let shape = Self::shape(cell, reach);
        let blur = (4.0 * DAMPING / reach.powi(2)).max(LEAST_BLUR);
        let reciprocal = cell.inverse().transpose();
        let mut plan = RealFftPlan::<f32>::new(host, &shape, &FftOptions::default())?;
        let mut values = Array::<Complex<f32>>::zeros(host, plan.spectrum_shape())?;

        let to_points = DMat3::from_diagonal(DVec3::from(shape.map(|points| points as f64)));
        // A B factor of 1 Å², as a covariance in fractions of the cell.
        let unit_b = reciprocal.transpose() * reciprocal / (8.0 * PI * PI);
        let gaussians = atoms.iter().flat_map(|atom| {
            atom.form_factor.electrons.iter().zip(atom.form_factor.b).map(move |(electrons, b)| Gaussian {
                electrons: electrons * atom.occupancy,
                middle: to_points * atom.position,
                covariance: to_points * (atom.covariance + unit_b * (b + blur)) * to_points,
            })
        });
        let planes_a_slab = shape[0].div_ceil(host.cpu().threads());
        let plane_length = shape[1] * (shape[2] + 2);
        let density: &mut [f32] = bytemuck::cast_slice_mut(values.host_mut()?);
        let fill = |(number, density): (usize, &mut [f32])| {
            let mut slab = Slab { shape, first_plane: number * planes_a_slab, density };
            gaussians.clone().for_each(|gaussian| slab.add(&gaussian));
        };
        host.cpu()
            .pool
            .install(|| density.par_chunks_mut(planes_a_slab * plane_length).enumerate().for_each(fill));
        plan.forward_in_place(&mut values)?;
        Ok(Self { shape, values, reciprocal, blur })
    }

    /// The structure factor of a reflection, in electrons. Its phase grows with h·x, against the FFT's.
    pub fn at(&self, indices: [i32; 3]) -> Complex<f64> {
        let sign = if indices[2] < 0 { -1 } else { 1 };
        let [h, k, l] =
            [0, 1, 2].map(|axis| (sign * indices[axis]).rem_euclid(self.shape[axis] as i32) as usize);
        let place = (h * self.shape[1] + k) * (self.shape[2] / 2 + 1) + l;
        let stored = self.values.host().map_or(Complex::ZERO, |values| values[place]);
        let sharpening =
            (self.blur / 4.0 * (self.reciprocal * IVec3::from(indices).as_dvec3()).length_squared()).exp();
        Complex::new(f64::from(stored.re), f64::from(-sign) * f64::from(stored.im)) * sharpening
    }
}

/// A Gaussian cloud of electrons, in points of the grid.
struct Gaussian {
    electrons: f64,
    middle: DVec3,
    covariance: DMat3,
}

/// Some planes of the grid. Each row has two spare values at its end, for the FFT.
struct Slab<'a> {
    shape: [usize; 3],
    first_plane: usize,
    density: &'a mut [f32],
}

impl Slab<'_> {
    /// Adds the part of a Gaussian that lies in the slab. What passes the cell's faces comes in on the other side.
    fn add(&mut self, Gaussian { electrons, middle, covariance }: &Gaussian) {
        let [planes, rows, columns] = self.shape;
        let wrapped = |index: i32, count: usize| index.rem_euclid(count as i32) as usize;
        let precision = covariance.inverse();
        let curvature = precision.z_axis.z;
        let change_of_ratio = (-curvature).exp();
        let top = electrons / (TAU.powi(3) * covariance.determinant()).sqrt();
        for i in points_within(middle.x, CUT_OFF * covariance.x_axis.x) {
            let Some(plane) = wrapped(i, planes).checked_sub(self.first_plane) else { continue };
            let Some(plane) = self.density.chunks_mut(rows * (columns + 2)).nth(plane) else { continue };
            for j in points_within(middle.y, CUT_OFF * covariance.y_axis.y) {
                // Along one row, the Gaussian is a Gaussian of one variable.
                let offset = DVec3::new(f64::from(i) - middle.x, f64::from(j) - middle.y, 0.0);
                let gradient = precision * offset;
                let row_middle = middle.z - gradient.z / curvature;
                let least_square = offset.dot(gradient) - gradient.z.powi(2) / curvature;
                if least_square > CUT_OFF {
                    continue;
                }
                let points = points_within(row_middle, (CUT_OFF - least_square) / curvature);
                let first = f64::from(*points.start()) - row_middle;
                let mut value = top * (-0.5 * (least_square + curvature * first * first)).exp();
                let mut ratio = (-curvature * (first + 0.5)).exp();
                let row = &mut plane[wrapped(j, rows) * (columns + 2)..][..columns];
                let mut column = wrapped(*points.start(), columns);
                for _ in points {
                    row[column] += value as f32;
                    value *= ratio;
                    ratio *= change_of_ratio;
                    column = if column + 1 == columns { 0 } else { column + 1 };
                }
            }
        }
    }
}

/// The whole numbers whose squared distance from `middle` is at most `square`.
fn points_within(middle: f64, square: f64) -> RangeInclusive<i32> {
    (middle - square.sqrt()).ceil() as i32..=(middle + square.sqrt()).floor() as i32
}
