//! Which voxels or rays a solver uses.

use std::fmt;
use std::sync::Arc;

use crate::array::zeroed_vec;
use crate::error::{Result, error};

/// A choice among the voxels of a slice, `[y, x]`, or among its rays, `[view, column]`. It holds for every slice.
#[derive(Clone, PartialEq)]
pub struct Mask(Selection);

#[derive(Clone, PartialEq)]
enum Selection {
    /// The largest disc that fits the slice.
    Disc,
    Array {
        shape: [usize; 2],
        is_used: Arc<[bool]>,
    },
}

impl Mask {
    /// The voxels whose middles are in the largest disc that fits the slice.
    pub fn disc() -> Self {
        Self(Selection::Disc)
    }

    /// The voxels or rays that are `true` in an array of this shape.
    pub fn new(shape: [usize; 2], is_used: &[bool]) -> Self {
        Self(Selection::Array { shape, is_used: is_used.into() })
    }

    pub(super) fn is_disc(&self) -> bool {
        self.0 == Selection::Disc
    }

    /// Refuses an array that lacks the `needed` shape, or that selects nothing. `flag` names it in the message.
    pub(super) fn check(&self, flag: &str, needed: [usize; 2]) -> Result<()> {
        let Selection::Array { shape, is_used } = &self.0 else { return Ok(()) };
        if *shape != needed || is_used.len() != needed[0] * needed[1] {
            return Err(error!(
                Argument,
                "{flag} has the shape {shape:?} and {} values, but needs the shape {needed:?}",
                is_used.len()
            ));
        }
        if !is_used.contains(&true) {
            return Err(error!(
                Argument,
                "{flag} leaves nothing. It must be 0 only where nothing is to be used"
            ));
        }
        Ok(())
    }

    /// A weight of 1 for each voxel or ray that is used, and of 0 for the rest. Without a mask, all are used.
    pub(super) fn weights(mask: Option<&Self>, [height, width]: [usize; 2]) -> Result<Vec<f32>> {
        let mut weights = zeroed_vec(height * width)?;
        for (index, weight) in weights.iter_mut().enumerate() {
            let is_used = mask.is_none_or(|mask| mask.contains(index, [height, width]));
            *weight = u8::from(is_used).into();
        }
        Ok(weights)
    }

    /// Whether the mask selects the element with this flat index in a plane of this shape.
    fn contains(&self, index: usize, [height, width]: [usize; 2]) -> bool {
        match &self.0 {
            Selection::Array { is_used, .. } => is_used[index],
            Selection::Disc => {
                // Distances from the middle are in half voxels, which makes them whole numbers.
                let y = (2 * (index / width) + 1).abs_diff(height);
                let x = (2 * (index % width) + 1).abs_diff(width);
                x * x + y * y <= height.min(width).pow(2)
            }
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Selection::Disc => out.write_str("disc"),
            Selection::Array { shape: [height, width], is_used } => {
                let count = is_used.iter().filter(|&&is_used| is_used).count();
                let sum = kalpha_io::checksum(bytemuck::cast_slice(is_used));
                write!(out, "{count} of {height} x {width}, checksum {sum:08x}")
            }
        }
    }
}
