//! Multiplies each pixel by the product of its view's vector with its ray's unit direction, and by a weight for that ray's distance
//! from the axis.

use std::ops::Range;

use glam::{DVec2, DVec3};
use rayon::prelude::*;

use super::POSE;
use super::rig::{Packed, Rig, half};
use crate::device::{Backend, Footprint, arguments, index};
use crate::{Array, Device, Result};

const THREADS: usize = 256;

/// Weights by a ray's signed distance from a vertical axis, with that of distance 0 in the middle. The outermost go on.
pub(crate) struct Profile {
    /// In voxels from the volume's middle.
    pub axis: DVec2,
    /// The values for each voxel along y.
    pub density: f64,
    /// The length of one table.
    pub samples: usize,
    /// One table for all views, or one for each.
    pub values: Vec<f32>,
}

pub(crate) struct Cosines {
    /// `[table, sample]`.
    profile: Array<f32>,
    /// Its axis and density.
    placing: [f32; 3],
    poses: Array<f32>,
    /// The frame of the source that each view takes.
    frames: Array<u32>,
    vectors: Array<f32>,
    detector: [usize; 2],
    aspects: [f32; 3],
}

impl Cosines {
    pub fn footprint(views: usize) -> Footprint {
        Footprint::on_device(&[views, size_of::<Packed>() + 20])
    }

    /// Each view of the `rig` takes one of the source's `frames`. The `vectors` apply to directions in voxels.
    pub fn new(
        device: &Device,
        rig: &Rig,
        frames: &[u32],
        vectors: &[DVec3],
        profile: Option<&Profile>,
    ) -> Result<Self> {
        let table = |values: &[f32]| Array::from_slice(device, &[values.len()], values);
        let vectors: Vec<_> =
            vectors.iter().flat_map(|vector| vector.extend(0.0).as_vec4().to_array()).collect();
        let weights = profile.map_or(&[1.0; 2][..], |profile| &profile.values);
        let samples = profile.map_or(weights.len(), |profile| profile.samples);
        Ok(Self {
            profile: Array::from_slice(device, &[weights.len() / samples, samples], weights)?,
            placing: profile
                .map_or([0.0; 3], |profile| profile.axis.extend(profile.density).as_vec3().to_array()),
            poses: table(bytemuck::cast_slice(&rig.packed()))?,
            frames: Array::from_slice(device, &[frames.len()], frames)?,
            vectors: table(&vectors)?,
            detector: rig.detector,
            aspects: rig.aspects.as_vec3().to_array(),
        })
    }

    /// Takes the detector's `rows`, which `source` has from its row `first` on, to the start of `target`.
    pub fn run(
        &self,
        (source, first): (&Array<f32>, usize),
        rows: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<()> {
        let heights = [source.shape()[1], target.shape()[1]];
        let columns = self.detector[1];
        let device = source.device();
        let [top, left] = [rows.start as f64 - half(self.detector[0]), -half(columns)].map(|at| at as f32);
        let [_, aspect_y, aspect_z] = self.aspects;
        let [axis_x, axis_y, density] = self.placing;
        let samples = self.profile.shape()[1];
        let last = (samples - 1) as f32;
        let table_stride = if self.profile.shape()[0] > 1 { samples } else { 0 };
        let Backend::Gpu(gpu) = device.backend() else {
            let tables = self.profile.host()?;
            let weight = |profile: &[f32], [px, py, _]: [f32; 3], [x, y, _]: [f32; 3]| {
                let distance =
                    ((px - axis_x) * y - (py - axis_y) * x) / (x * x + (y * aspect_y).powi(2)).sqrt();
                let at = (distance * density + 0.5 * last).max(0.0).min(last);
                let before = at.min(last - 1.0) as usize;
                profile[before] + (profile[before + 1] - profile[before]) * (at - before as f32)
            };
            let views = bytemuck::cast_slice::<_, Packed>(self.poses.host()?)
                .par_iter()
                .zip(self.vectors.host()?.par_chunks(4));
            let values = source.host()?;
            let frame = |&number: &u32| &values[number as usize * heights[0] * columns..];
            let frames = target
                .host_mut()?
                .par_chunks_mut(heights[1] * columns)
                .zip(self.frames.host()?.par_iter().map(frame));
            device.cpu().pool.install(|| {
                frames.zip(views).enumerate().for_each(|(view, ((to, from), (pose, vector)))| {
                    let profile = &tables[view * table_stride..];
                    let lines =
                        to.chunks_mut(columns).zip(from[first * columns..].chunks(columns)).take(rows.len());
                    for (row, (to, from)) in lines.enumerate() {
                        for (column, (to, from)) in (0..).zip(to.iter_mut().zip(from)) {
                            let [point, direction @ [x, y, z]] =
                                pose.ray(left + column as f32, top + row as f32);
                            let length = (x * x + (y * aspect_y).powi(2) + (z * aspect_z).powi(2)).sqrt();
                            *to = from * (x * vector[0] + y * vector[1] + z * vector[2]) / length;
                            if density != 0.0 {
                                *to *= weight(profile, point, direction);
                            }
                        }
                    }
                })
            });
            return Ok(());
        };
        let kernel = gpu.kernel("cosines", "", || [POSE, include_str!("cosines.cl")].concat())?;
        let [first, count, from, to, columns] =
            [first, rows.len(), heights[0], heights[1], columns].map(index);
        let all = arguments![
            source.buffer()?,
            target.buffer()?,
            self.poses.buffer()?,
            self.frames.buffer()?,
            self.vectors.buffer()?,
            self.profile.buffer()?,
            first?,
            count?,
            from?,
            to?,
            columns?,
            top,
            left,
            aspect_y,
            aspect_z,
            axis_x,
            axis_y,
            density,
            last,
            index(table_stride)?
        ];
        gpu.launch(&kernel, self.frames.count() * rows.len(), THREADS, &all)
    }
}
