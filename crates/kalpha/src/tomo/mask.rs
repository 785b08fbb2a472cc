//! Which voxels or rays a solver uses.

use std::fmt;
use std::sync::Arc;

use crate::array::zeroed_vec;
use crate::error::{Result, error};

/// A choice among the voxels of a slice, `[y, x]`, or among its rays, `[view, column]`. It holds for every slice.
#[derive(Clone, PartialEq)]
pub struct Mask(Option<([usize; 2], Arc<[bool]>)>);

impl Mask {
    /// The voxels whose middles are in the largest disc that fits the slice.
    pub fn disc() -> Self {
        Self(None)
    }

    /// Those that are `true` in an array of this shape.
    pub fn new(shape: [usize; 2], is_used: &[bool]) -> Self {
        Self(Some((shape, is_used.into())))
    }

    pub(super) fn is_disc(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn check(&self, flag: &str, needed: [usize; 2]) -> Result<()> {
        match &self.0 {
            Some((shape, is_used)) if *shape != needed || is_used.len() != needed[0] * needed[1] => {
                Err(error!(
                    Argument,
                    "{flag} has the shape {shape:?} and {} values, but needs the shape {needed:?}",
                    is_used.len()
                ))
            }
            Some((_, is_used)) if !is_used.contains(&true) => {
                Err(error!(Argument, "{flag} leaves nothing. It must be 0 only where nothing is to be used"))
            }
            _ => Ok(()),
        }
    }

    /// 1 for what is used and 0 for the rest. Without a mask, all is used.
    pub(super) fn weights(mask: Option<&Self>, [height, width]: [usize; 2]) -> Result<Vec<f32>> {
        let is_used = |at: usize| match mask {
            None => true,
            Some(Self(Some((_, is_used)))) => is_used[at],
            Some(Self(None)) => {
                let [y, x] = [(at / width, height), (at % width, width)]
                    .map(|(at, length)| (2 * at + 1).abs_diff(length));
                x * x + y * y <= height.min(width).pow(2)
            }
        };
        let mut weights = zeroed_vec(height * width)?;
        weights.iter_mut().enumerate().for_each(|(at, weight)| *weight = u8::from(is_used(at)).into());
        Ok(weights)
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            None => out.write_str("disc"),
            Some(([height, width], is_used)) => {
                let (count, sum) = (
                    is_used.iter().filter(|&&is_used| is_used).count(),
                    kalpha_io::checksum(bytemuck::cast_slice(is_used)),
                );
                write!(out, "{count} of {height} x {width}, checksum {sum:08x}")
            }
        }
    }
}
