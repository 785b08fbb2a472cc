//! A box of voxels that is copied out of the volume, with z innermost and a border of zeros. It fits a core's cache.

use std::ops::Range;

use crate::ops::cut;
use crate::ops::volumetric::lanes::{AlignedZeros, Axis, MOST_LANES, SLACK};
use crate::ops::volumetric::rig::{Rig, half};

/// The most voxels along x and along y.
pub(super) const SIDE: usize = 32;
/// The most voxels along z.
pub(super) const DEPTH: usize = 128;
/// The values from one voxel to the next along x, y and z. The zeros between two vertical lines fill one vector.
pub(super) const STRIDES: [usize; 3] = [DEPTH + MOST_LANES, (SIDE + 3) * (DEPTH + MOST_LANES), 1];
/// The place of the first zero of the border. The first voxel of each vertical line is then aligned.
const START: usize = MOST_LANES - 1;
pub(super) const VALUES: usize = START + (SIDE + 3) * STRIDES[1] + SLACK;

/// Where a brick is.
#[derive(Clone)]
pub(super) struct Extent {
    /// The indices of its voxels along x, y and z.
    pub indices: [Range<usize>; 3],
}

impl Extent {
    /// The bricks of some `slices` and `lines` along y, one after another along x.
    pub fn along_x(rig: &Rig, slices: Range<usize>, lines: Range<usize>) -> impl Iterator<Item = Self> {
        cut(0..rig.shape[2], SIDE)
            .map(move |columns| Self { indices: [columns, lines.clone(), slices.clone()] })
    }

    /// The axis that turns the index of a voxel along x, y or z into its position in the brick.
    pub fn axis(&self, axis: usize) -> Axis {
        Axis::bordered(self.indices[axis].start as isize, self.indices[axis].len())
    }

    /// The columns and the rows of a view whose rays may touch the brick.
    pub fn shadow(&self, rig: &Rig, view: usize) -> [Range<usize>; 2] {
        let [x, y, z] = &self.indices;
        let [least, most] = rig.shadow(view..view + 1, &rig.box_corners([z, y, x], 1.0));
        [0, 1].map(|axis| {
            let count = rig.detector[1 - axis];
            let first = (least[axis] - 0.1).ceil() as usize;
            let end = (most[axis] + 1.1).floor() as usize;
            first.min(count)..end.min(count)
        })
    }
}

/// The index of the volume's middle along x, y and z.
pub(super) fn middle(rig: &Rig) -> [f64; 3] {
    [2, 1, 0].map(|axis| half(rig.shape[axis]))
}

pub(super) struct Brick {
    values: AlignedZeros,
}

impl Brick {
    pub fn new() -> Self {
        Self { values: AlignedZeros::new(VALUES) }
    }

    /// The values from the border's first zero on, at [`STRIDES`].
    pub fn values(&self) -> &[f32] {
        &self.values.as_slice()[START..]
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values.as_mut_slice()[START..]
    }

    pub fn clear(&mut self) {
        self.values.as_mut_slice().fill(0.0);
    }

    /// Copies the voxels of an `extent` from `slices`, which start with its first.
    pub fn load(&mut self, extent: &Extent, slices: &[f32], [height, width]: [usize; 2]) {
        self.clear();
        let [columns, lines, levels] = &extent.indices;
        for (y, line) in lines.clone().enumerate() {
            for z in 0..levels.len() {
                let voxels = &slices[(z * height + line) * width..][columns.clone()];
                let targets = self.values_mut()[first_along_x(y, z)..].chunks_mut(STRIDES[0]);
                targets.zip(voxels).for_each(|(target, voxel)| target[0] = *voxel);
            }
        }
    }

    /// Copies or adds the voxels to a `strip`, which has the extent's lines of each of its slices.
    pub fn store(&self, extent: &Extent, strip: &mut [&mut [f32]], width: usize, is_added: bool) {
        let [columns, lines, _] = &extent.indices;
        for y in 0..lines.len() {
            for (z, slice) in strip.iter_mut().enumerate() {
                let voxels = &mut slice[y * width..][columns.clone()];
                for (voxel, sum) in
                    voxels.iter_mut().zip(self.values()[first_along_x(y, z)..].chunks(STRIDES[0]))
                {
                    *voxel = sum[0] + if is_added { *voxel } else { 0.0 };
                }
            }
        }
    }
}

/// The place in a brick of the first voxel with this `y` and `z`.
fn first_along_x(y: usize, z: usize) -> usize {
    STRIDES[0] + (y + 1) * STRIDES[1] + z + 1
}
