//! Arrays that the host fills or empties while the device works on others.

use std::ops::{Deref, DerefMut};

use kalpha_gpu::{HostMemory, Stream};

use crate::device::{Backend, Footprint};
use crate::{Array, Device, Element, Result};

/// An array, with pinned memory beside it if it is on a GPU. On the CPU nothing is copied.
pub(crate) struct Staged<T: Element> {
    pub array: Array<T>,
    pinned: Option<HostMemory>,
}

/// Copies that run beside the device's computing. Each returns once it is done.
pub(crate) struct Copier(Option<Stream>);

impl<T: Element> Staged<T> {
    pub fn new(device: &Device, shape: &[usize]) -> Result<Self> {
        let array = Array::zeros(device, shape)?;
        let pinned = match device.backend() {
            Backend::Cpu(_) => None,
            Backend::Gpu(gpu) => Some(gpu.allocate_pinned(array.count() * size_of::<T>())?),
        };
        Ok(Self { array, pinned })
    }

    pub fn footprint(device: &Device, factors: &[usize]) -> Footprint {
        let pinned = matches!(device.backend(), Backend::Gpu(_));
        Footprint::on_device(factors) + Footprint::on_host(factors).times(usize::from(pinned))
    }

    pub fn host(&mut self) -> Result<&mut [T]> {
        match &mut self.pinned {
            Some(memory) => Ok(bytemuck::cast_slice_mut(memory)),
            None => self.array.host_mut(),
        }
    }
}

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

/// What a reader fills on the host, for the device.
pub(crate) trait Incoming: Send {
    fn upload(&mut self, copier: &Copier) -> Result<()>;
}

impl<T: Element> Incoming for Staged<T> {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        copier.upload(self, self.array.count())
    }
}

impl Copier {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self(match device.backend() {
            Backend::Cpu(_) => None,
            Backend::Gpu(gpu) => Some(gpu.stream()?),
        }))
    }

    /// Brings the first `count` values to the device.
    pub fn upload<T: Element>(&self, staged: &mut Staged<T>, count: usize) -> Result<()> {
        if let (Some(stream), Some(pinned)) = (&self.0, &staged.pinned) {
            stream.upload(&pinned[..count * size_of::<T>()], staged.array.buffer()?)?;
        }
        Ok(())
    }

    /// Brings the first `count` values to the host.
    pub fn download<T: Element>(&self, staged: &mut Staged<T>, count: usize) -> Result<()> {
        if let (Some(stream), Some(pinned)) = (&self.0, &mut staged.pinned) {
            stream.download(staged.array.buffer()?, &mut pinned[..count * size_of::<T>()])?;
        }
        Ok(())
    }
}
