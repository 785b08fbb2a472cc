//! Arrays that the host fills or empties while the device works on others.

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

/// What a reader fills on the host, for the device.
pub(crate) trait Incoming: Send {
    fn upload(&mut self, copier: &Copier) -> Result<()>;

    /// How many of the steps that were `asked` for it holds. Fewer end the work.
    fn steps(&self, asked: usize) -> usize {
        asked
    }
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
