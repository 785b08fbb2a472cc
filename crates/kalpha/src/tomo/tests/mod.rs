//! Projection and reconstruction against mathematics, on every device.

mod fan;
mod incomplete;
mod laminography;
mod large;
mod low_dose;
mod offset;
mod parallel;
mod projector;
mod solvers;
mod transposed;
mod volumetric;
mod weights;

use std::f64::consts::PI;

use super::*;
use crate::{Array, Device};

fn half_turn(views: usize) -> Vec<f64> {
    (0..views).map(|view| PI * view as f64 / views as f64).collect()
}

fn full_turn(views: usize) -> Vec<f64> {
    half_turn(views).iter().map(|angle| 2.0 * angle).collect()
}

/// 1 in the largest disc that fits a slice, and else 0.
fn disc([height, width]: [usize; 2]) -> Vec<f32> {
    let from_middle = |at: usize, count: usize| at as f32 - (count - 1) as f32 / 2.0;
    let radius = |at: usize| from_middle(at / width, height).hypot(from_middle(at % width, width));
    (0..height * width).map(|at| f32::from(2.0 * radius(at) <= height.min(width) as f32)).collect()
}

/// An array that must be overwritten.
fn poisoned(device: &Device, shape: &[usize]) -> Array<f32> {
    Array::from_slice(device, shape, &vec![f32::NAN; shape.iter().product()]).unwrap()
}

fn reconstruct(device: &Device, geometry: &Geometry, algorithm: &Algorithm, projections: &[f32]) -> Vec<f32> {
    let projections = Array::from_slice(device, &geometry.projections_shape(), projections).unwrap();
    let mut volume = poisoned(device, &geometry.volume_shape());
    let mut plan = ReconPlan::new(device, geometry, algorithm).unwrap();
    plan.run(&projections, &mut volume).unwrap();
    let first = volume.to_vec().unwrap();
    plan.run(&projections, &mut volume).unwrap();
    assert!(first == volume.to_vec().unwrap(), "{device:?} does not repeat to the bit");
    first
}

/// A scan as its definition has it, apart from [`Geometry`]'s own arithmetic. The phantom is three Gaussians.
#[derive(Clone)]
struct Bench {
    angles: Vec<f64>,
    /// From the source to the axis and to the detector.
    distances: Option<[f64; 2]>,
    columns: usize,
    center: f64,
    pixel: f64,
    shape: [usize; 2],
    voxel: [f64; 2],
    offset: [f64; 2],
}

/// The x, y and deviation of each in units of 1, and its peak per voxel. The second row has them twice as dense.
const BLOBS: [[f64; 4]; 3] = [[-0.3, 0.1, 0.14, 1.0], [0.25, 0.3, 0.09, 0.6], [0.1, -0.35, 0.07, 1.5]];

impl Bench {
    /// The detector sees from -1 to 1.
    fn new(angles: Vec<f64>, columns: usize, distances: Option<[f64; 2]>) -> Self {
        let voxel = 2.0 / columns as f64;
        let magnification = distances.map_or(1.0, |[axis, detector]| detector / axis);
        Self {
            angles,
            distances,
            columns,
            center: columns as f64 / 2.0 + 1.3,
            pixel: voxel * magnification,
            shape: [columns; 2],
            voxel: [voxel; 2],
            offset: [0.0; 2],
        }
    }

    fn geometry(&self) -> Geometry {
        let geometry = match self.distances {
            Some([axis, detector]) => Geometry::fan(&self.angles, [2, self.columns], axis, detector),
            None => Geometry::parallel(&self.angles, [2, self.columns]),
        };
        geometry
            .center(self.center)
            .pixel_size(self.pixel)
            .slice_shape(self.shape)
            .voxel_size_xy(self.voxel[0], self.voxel[1])
            .offset_xy(self.offset[0], self.offset[1])
    }

    fn volume(&self) -> Vec<f32> {
        let [height, width] = self.shape;
        let voxel = |at: usize| {
            let x = ((at % width) as f64 - (width - 1) as f64 / 2.0) * self.voxel[0] + self.offset[0];
            let y =
                ((height - 1) as f64 / 2.0 - (at / width % height) as f64) * self.voxel[1] + self.offset[1];
            let sum: f64 = BLOBS
                .iter()
                .map(|[bx, by, deviation, peak]| {
                    peak * (-0.5 * ((x - bx).hypot(y - by) / deviation).powi(2)).exp()
                })
                .sum();
            sum as f32 * (1 + at / (width * height)) as f32
        };
        (0..2 * height * width).map(voxel).collect()
    }

    fn projections(&self) -> Vec<f32> {
        let integral = |at: usize| {
            let (sin, cos) = self.angles[at / self.columns / 2].sin_cos();
            let along = ((at % self.columns) as f64 - self.center) * self.pixel;
            let (point, direction) = match self.distances {
                Some([axis, detector]) => {
                    ([axis * sin, -axis * cos], [along * cos - detector * sin, along * sin + detector * cos])
                }
                None => ([along * cos, along * sin], [-sin, cos]),
            };
            let of_blob = |[x, y, deviation, peak]: &[f64; 4]| {
                let distance = ((x - point[0]) * direction[1] - (y - point[1]) * direction[0])
                    / direction[0].hypot(direction[1]);
                peak * deviation * (2.0 * PI).sqrt() * (-0.5 * (distance / deviation).powi(2)).exp()
            };
            (BLOBS.iter().map(of_blob).sum::<f64>() / self.voxel[0]) as f32
                * (1 + at / self.columns % 2) as f32
        };
        (0..self.angles.len() * 2 * self.columns).map(integral).collect()
    }

    /// With a slice that is neither square nor in the middle, of voxels that are not square.
    fn skewed(self) -> Self {
        Self {
            shape: [self.columns * 6 / 5, self.columns * 3 / 4],
            voxel: [self.voxel[0] * 1.2, self.voxel[1] * 0.7],
            offset: [-0.05, 0.08],
            ..self
        }
    }
}
