//! Arrays in a device's memory.

use std::fmt;
use std::marker::PhantomData;

use kalpha_gpu::{Buffer, HostMemory};

use crate::device::{Backend, Device};
use crate::error::{Error, Result, error};

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {}
}

/// A type that an [`Array`] can hold: an integer of up to 64 bits, `f32` or `f64`.
pub trait Element: sealed::Sealed {}

macro_rules! elements {
    ($($T:ty),*) => { $(impl sealed::Sealed for $T {} impl Element for $T {})* };
}
elements!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

/// An array on a [`Device`], contiguous, with its last axis varying fastest.
pub struct Array<T: Element> {
    storage: Storage,
    shape: Vec<usize>,
    device: Device,
    element: PhantomData<T>,
}

enum Storage {
    Host(HostMemory),
    Gpu(Buffer),
}

impl<T: Element> Array<T> {
    /// Allocates an array of zeros.
    pub fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        let bytes = shape.iter().try_fold(size_of::<T>(), |bytes, &length| bytes.checked_mul(length));
        let bytes =
            bytes.ok_or_else(|| error!(Memory, "an array of shape {shape:?} is larger than any memory"))?;
        let storage = match device.backend() {
            Backend::Cpu(_) => Storage::Host(HostMemory::new(bytes)?),
            Backend::Gpu(gpu) => Storage::Gpu(gpu.zeroed(bytes)?),
        };
        Ok(Self { storage, shape: shape.to_vec(), device: device.clone(), element: PhantomData })
    }

    /// Allocates an array and copies `values` into it.
    pub fn from_slice(device: &Device, shape: &[usize], values: &[T]) -> Result<Self> {
        let mut array = Self::zeros(device, shape)?;
        array.upload(values)?;
        Ok(array)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The device that holds the values.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Replaces all values.
    pub fn upload(&mut self, values: &[T]) -> Result<()> {
        self.check_count(values.len())?;
        match &mut self.storage {
            Storage::Host(memory) => memory.copy_from_slice(bytemuck::cast_slice(values)),
            Storage::Gpu(buffer) => self.device.gpu()?.stream.upload(bytemuck::cast_slice(values), buffer)?,
        }
        Ok(())
    }

    /// Copies all values into `values`, once the work that was started on the device has ended.
    pub fn download(&self, values: &mut [T]) -> Result<()> {
        self.check_count(values.len())?;
        match &self.storage {
            Storage::Host(memory) => values.copy_from_slice(bytemuck::cast_slice(memory)),
            Storage::Gpu(buffer) => {
                self.device.gpu()?.stream.download(buffer, bytemuck::cast_slice_mut(values))?
            }
        }
        Ok(())
    }

    /// Copies all values to a new vector.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = zeroed_vec(self.count())?;
        self.download(&mut values)?;
        Ok(values)
    }

    pub(crate) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn check_count(&self, given: usize) -> Result<()> {
        if given == self.count() {
            return Ok(());
        }
        Err(error!(Argument, "an array of shape {:?} holds {} values, not {given}", self.shape, self.count()))
    }

    /// Checks that this is the array that a plan was made for. `name` is the caller's word for it.
    pub(crate) fn check(&self, name: &str, device: &Device, shape: &[usize]) -> Result<()> {
        if !self.device.is(device) {
            return Err(error!(
                Argument,
                "`{name}` is on another Device than the plan. Make both with one Device"
            ));
        }
        if self.shape != shape {
            return Err(error!(
                Argument,
                "`{name}` has the shape {:?}, but the plan needs {shape:?}", self.shape
            ));
        }
        Ok(())
    }

    pub(crate) fn host(&self) -> Result<&[T]> {
        match &self.storage {
            Storage::Host(memory) => Ok(bytemuck::cast_slice(memory)),
            Storage::Gpu(_) => Err(misplaced()),
        }
    }

    pub(crate) fn host_mut(&mut self) -> Result<&mut [T]> {
        match &mut self.storage {
            Storage::Host(memory) => Ok(bytemuck::cast_slice_mut(memory)),
            Storage::Gpu(_) => Err(misplaced()),
        }
    }

    pub(crate) fn buffer(&self) -> Result<&Buffer> {
        match &self.storage {
            Storage::Gpu(buffer) => Ok(buffer),
            Storage::Host(_) => Err(misplaced()),
        }
    }
}

fn misplaced() -> Error {
    error!(Argument, "an array is on another device than the operation")
}

/// A vector whose size may come from the user, so that failing to get it is an error.
pub(crate) fn zeroed_vec<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(count)
        .map_err(|()| error!(Memory, "out of host memory while allocating {count} values"))
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Array<{}> of shape {:?} on {}", std::any::type_name::<T>(), self.shape, self.device.id())
    }
}
