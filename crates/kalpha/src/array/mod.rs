//! Arrays in a device's memory.

mod element;
mod host_copy;
mod layout;

use std::fmt;
use std::marker::PhantomData;

use kalpha_gpu::{Buffer, HostMemory};

pub use self::element::{Element, Float, Real};
pub(crate) use self::host_copy::HostCopy;
pub use self::layout::Layout;
pub(crate) use self::layout::check_axes;
use crate::device::{Backend, Device};
use crate::error::{Error, Result, error};

/// An array on a [`Device`], contiguous, with its last axis varying fastest.
///
/// Work on one device runs in the order of the calls. A call may return before its work on a GPU has ended,
/// but whatever gives values to the host waits.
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

/// An array's memory, whatever type it holds.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a>(&'a Storage);

impl<'a> Bytes<'a> {
    pub fn host(self) -> Result<&'a [u8]> {
        match self.0 {
            Storage::Host(memory) => Ok(memory),
            Storage::Gpu(_) => Err(misplaced()),
        }
    }

    pub fn buffer(self) -> Result<&'a Buffer> {
        match self.0 {
            Storage::Gpu(buffer) => Ok(buffer),
            Storage::Host(_) => Err(misplaced()),
        }
    }
}

impl<T: Element> Array<T> {
    /// Allocates an array of zeros.
    pub fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        check_size(shape, size_of::<T>())?;
        let bytes = shape.iter().product::<usize>() * size_of::<T>();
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

    /// Takes memory that something else owns, with no copy: the host's on the CPU, or a CUDA device's own. The address must
    /// be a multiple of a value's size, or of 16 on CUDA.
    ///
    /// # Safety
    /// For as long as the array is in use, that many values must be there, and nothing else may change them. If they may not be
    /// changed, the array must be used only through `&`.
    #[allow(unsafe_code)]
    pub unsafe fn from_address(device: &Device, address: usize, shape: &[usize]) -> Result<Self> {
        check_size(shape, size_of::<T>())?;
        let bytes = shape.iter().product::<usize>() * size_of::<T>();
        let start = std::ptr::NonNull::new(std::ptr::with_exposed_provenance_mut(address));
        let storage = match (device.backend(), start) {
            _ if bytes == 0 => return Self::zeros(device, shape),
            (Backend::Cpu(_), Some(start)) if address.is_multiple_of(align_of::<T>()) => {
                // SAFETY: the caller has promised that.
                Storage::Host(unsafe { HostMemory::owned_by((), start, bytes) })
            }
            (Backend::Gpu(gpu), Some(_)) if device.cuda_stream().is_some() && address.is_multiple_of(16) => {
                // SAFETY: likewise.
                Storage::Gpu(unsafe { gpu.borrow(address, bytes) })
            }
            _ => {
                return Err(error!(
                    Argument,
                    "only aligned memory of the host or of a CUDA device can be borrowed. Copy it instead"
                ));
            }
        };
        Ok(Self { storage, shape: shape.to_vec(), device: device.clone(), element: PhantomData })
    }

    /// The values themselves, if they are on the CPU.
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        self.host_mut().ok()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The device that holds the values.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Where all values lie, to be narrowed for copying a part.
    pub fn layout(&self) -> Layout {
        Layout::contiguous(&self.shape)
    }

    /// Sets all values to zero.
    pub fn zero(&mut self) -> Result<()> {
        match &mut self.storage {
            Storage::Host(memory) => memory.fill(0),
            Storage::Gpu(buffer) => self.device.gpu()?.stream.zero(buffer)?,
        }
        Ok(())
    }

    /// Replaces all values.
    pub fn upload(&mut self, values: &[T]) -> Result<()> {
        self.check_count(values.len()).and_then(|()| self.upload_start(values))
    }

    /// Replaces the first values.
    pub(crate) fn upload_start(&mut self, values: &[T]) -> Result<()> {
        match &mut self.storage {
            Storage::Host(memory) => {
                memory[..size_of_val(values)].copy_from_slice(bytemuck::cast_slice(values))
            }
            Storage::Gpu(buffer) => self.device.gpu()?.stream.upload(bytemuck::cast_slice(values), buffer)?,
        }
        Ok(())
    }

    /// Copies all values into `values`, once the work that was started on the device has ended.
    pub fn download(&self, values: &mut [T]) -> Result<()> {
        self.check_count(values.len()).and_then(|()| self.download_start(values))
    }

    /// The same with the first values.
    pub(crate) fn download_start(&self, values: &mut [T]) -> Result<()> {
        match &self.storage {
            Storage::Host(memory) => values.copy_from_slice(&bytemuck::cast_slice(memory)[..values.len()]),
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

    /// `name` is the caller's word for this array.
    pub(crate) fn check_device(&self, name: &str, device: &Device) -> Result<()> {
        if self.device.is(device) {
            return Ok(());
        }
        Err(error!(
            Argument,
            "`{name}` is on another Device than the rest. Make all with clones of one Device"
        ))
    }

    pub(crate) fn check(&self, name: &str, device: &Device, shape: &[usize]) -> Result<()> {
        if self.shape != shape {
            return Err(error!(Argument, "`{name}` has the shape {:?}, but needs {shape:?}", self.shape));
        }
        self.check_device(name, device)
    }

    pub(crate) fn bytes(&self) -> Bytes<'_> {
        Bytes(&self.storage)
    }

    pub(crate) fn host(&self) -> Result<&[T]> {
        self.bytes().host().map(bytemuck::cast_slice)
    }

    pub(crate) fn host_mut(&mut self) -> Result<&mut [T]> {
        match &mut self.storage {
            Storage::Host(memory) => Ok(bytemuck::cast_slice_mut(memory)),
            Storage::Gpu(_) => Err(misplaced()),
        }
    }

    pub(crate) fn buffer(&self) -> Result<&Buffer> {
        self.bytes().buffer()
    }
}

/// Empty axes count as one, so that the product of any of the axes is known to fit.
pub(crate) fn check_size(shape: &[usize], value_bytes: usize) -> Result<()> {
    match shape.iter().try_fold(value_bytes, |bytes, &length| bytes.checked_mul(length.max(1))) {
        Some(bytes) if bytes <= isize::MAX as usize => Ok(()),
        _ => Err(error!(Memory, "an array of shape {shape:?} is larger than any memory")),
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
