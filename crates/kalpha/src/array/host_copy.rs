//! An array's values, parked on the host.

use std::ops::{Deref, DerefMut};

use kalpha_gpu::HostMemory;

use super::Array;
use crate::Result;

/// The values of an array that goes to and fro many times. It is pinned where that can be had, for the speed.
pub(crate) struct HostCopy(HostMemory);

impl HostCopy {
    pub fn of(array: &Array<f32>) -> Result<Self> {
        let bytes = array.count() * size_of::<f32>();
        let pinned = array.device().gpu().ok().and_then(|gpu| gpu.allocate_pinned(bytes).ok());
        let mut copy = Self(pinned.map_or_else(|| HostMemory::new(bytes), Ok)?);
        array.download(&mut copy).map(|()| copy)
    }
}

impl Deref for HostCopy {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for HostCopy {
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
