//! Clears the voxels that a mask leaves out of a direct method's slices. A solver has its mask among its weights.

use super::mask::{self, Elements};
use super::{Geometry, Mask};
use crate::device::{Device, Footprint};
use crate::ops::slicewise::{Factors, Part, Rule, Slicewise};
use crate::{Array, Result};

pub(super) struct Masking {
    /// One slice, which is 1 where a voxel is kept and else 0.
    weights: Array<f32>,
    arithmetic: Slicewise,
}

impl Masking {
    pub fn footprint(geometry: &Geometry) -> Footprint {
        let [height, width] = geometry.shape();
        Footprint::on_device(&[height, width, 4]) + Footprint::on_host(&[height, width, 4])
    }

    /// The `mask` must hold for every slice.
    pub fn new(device: &Device, geometry: &Geometry, mask: &Mask) -> Result<Self> {
        let [depth, height, width] = geometry.volume_shape();
        let shape = [1, height, width];
        let mut weights = vec![1.0; height * width];
        mask.weigh(&mut weights, mask::Part { elements: Elements::Voxels, shape, first: 0 });
        Ok(Self {
            weights: Array::from_slice(device, &shape, &weights)?,
            arithmetic: Slicewise::new(device, depth, false)?,
        })
    }

    /// Masks the first `slices` of a `volume`.
    pub fn run(&self, volume: &mut Array<f32>, slices: usize) -> Result<()> {
        let weights = [None, Some(&self.weights)];
        self.arithmetic.update(Part::Volume(slices), volume, Rule::Weigh, Factors::Same([1.0; 2]), weights)
    }
}
