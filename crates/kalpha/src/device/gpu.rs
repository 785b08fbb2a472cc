//! A GPU with the stream that all computing goes through.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kalpha_gpu::{Address, Argument, Buffer, Kernel, Properties, Stream};

use crate::error::{Result, error};

/// Room for the results of a reduction, or the counts and edges of a histogram.
const SCRATCH_BYTES: usize = 1 << 20;

pub(crate) struct Gpu {
    pub stream: Stream,
    pub address: Address,
    device: kalpha_gpu::Gpu,
    kernels: Mutex<HashMap<[&'static str; 2], Arc<Kernel>>>,
    scratch: Mutex<Option<Buffer>>,
    host_scratch: Mutex<Vec<f64>>,
}

impl Deref for Gpu {
    type Target = kalpha_gpu::Gpu;

    fn deref(&self) -> &Self::Target {
        &self.device
    }
}

impl Gpu {
    pub fn open(address: Address) -> Result<Self> {
        let device = kalpha_gpu::Gpu::open(address)?;
        let (kernels, scratch, host_scratch) = Default::default();
        Ok(Self { stream: device.stream()?, address, device, kernels, scratch, host_scratch })
    }

    /// A kernel that belongs to no plan. `source` is called only for the first use of a `variant` of it.
    pub fn kernel(
        &self,
        name: &'static str,
        variant: &'static str,
        source: impl FnOnce() -> String,
    ) -> Result<Arc<Kernel>> {
        let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernel) = kernels.get(&[name, variant]) {
            return Ok(kernel.clone());
        }
        let kernel = Arc::new(self.build(&source())?.kernel(name)?);
        kernels.insert([name, variant], kernel.clone());
        Ok(kernel)
    }

    /// Lends a small buffer that is allocated once. `work` must wait for its own use of it.
    pub fn with_scratch<R>(&self, work: impl FnOnce(&Buffer) -> Result<R>) -> Result<R> {
        match &mut *self.scratch.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(buffer) => work(buffer),
            empty => work(empty.insert(self.zeroed(SCRATCH_BYTES)?)),
        }
    }

    /// Its counterpart on the host.
    pub fn host_scratch(&self) -> MutexGuard<'_, Vec<f64>> {
        self.host_scratch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The name of a kernel's floating type, if the device has it.
    pub fn real(&self, double: bool) -> Result<&'static str> {
        real_type(self.properties(), double)
    }

    /// A number for a parameter of that type.
    pub fn real_argument(double: bool, value: f64) -> Argument<'static> {
        if double { Argument::number(value) } else { Argument::number(value as f32) }
    }

    /// Zeroing also makes a driver that allocates lazily fail now, and not in the middle of the work.
    pub fn zeroed(&self, bytes: usize) -> Result<Buffer> {
        let buffer = self.allocate(bytes)?;
        self.stream.zero(&buffer)?;
        self.stream.synchronize()?;
        Ok(buffer)
    }

    pub fn table<T: bytemuck::Pod>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.allocate(size_of_val(values))?;
        self.stream.upload(bytemuck::cast_slice(values), &buffer)?;
        Ok(buffer)
    }

    /// Launches along one axis, the only one on which CUDA allows more than 65,535 groups.
    #[allow(unsafe_code)]
    pub fn launch(
        &self,
        kernel: &Kernel,
        groups: usize,
        threads: usize,
        arguments: &[Argument],
    ) -> Result<()> {
        // SAFETY: only our own kernels come here, and their primitives size the buffers for them.
        Ok(unsafe { self.stream.launch(kernel, [groups, 1, 1], [threads, 1, 1], arguments) }?)
    }
}

/// The local memory that a kernel may take. It is no more than a large GPU has, so that an OpenCL CPU tests the kernels that
/// such a GPU runs.
pub(crate) fn usable_local_bytes(device: &Properties) -> usize {
    // NVIDIA's OpenCL keeps a few bytes for itself.
    device.local_memory.unwrap_or(0).min(48 << 10).saturating_sub(64)
}

fn real_type(device: &Properties, double: bool) -> Result<&'static str> {
    if double && !device.double_support {
        return Err(error!(
            Device,
            "{} has no double precision, which f64 and integers of 32 or more bits need. Convert the values to f32, \
             or use --device cpu",
            device.name
        ));
    }
    Ok(if double { "double" } else { "float" })
}

/// A count or position as kernels take it. Offsets into buffers are computed from these in 64 bits.
pub(crate) fn index(value: usize) -> Result<u32> {
    let fitting = i32::try_from(value).map(|value| value as u32);
    fitting.map_err(|_| error!(Argument, "a count of {value} is beyond the GPU's limit of 2^31 - 1"))
}

pub(crate) trait IntoArgument<'a> {
    fn into_argument(self) -> Argument<'a>;
}

impl<'a> IntoArgument<'a> for &'a Buffer {
    fn into_argument(self) -> Argument<'a> {
        Argument::Buffer(self)
    }
}

impl<'a> IntoArgument<'a> for Argument<'a> {
    fn into_argument(self) -> Self {
        self
    }
}

macro_rules! number_arguments {
    ($($T:ty),*) => { $(
        impl<'a> IntoArgument<'a> for $T {
            fn into_argument(self) -> Argument<'a> {
                Argument::number(self)
            }
        }
    )* };
}
number_arguments!(i32, u32, u64, i64, f32, f64);

/// An array of kernel arguments, from buffers and numbers.
macro_rules! arguments {
    ($($value:expr),* $(,)?) => { [$($crate::device::IntoArgument::into_argument($value)),*] };
}
pub(crate) use arguments;

/// The `#define` lines that specialise a kernel.
macro_rules! defines {
    ($($name:ident = $value:expr),* $(,)?) => { [$(format!("#define {} {}\n", stringify!($name), $value)),*].concat() };
}
pub(crate) use defines;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_without_doubles_refuses_them_with_the_remedy() {
        let device = Properties::default();
        assert_eq!(real_type(&device, false).unwrap(), "float");
        assert!(real_type(&device, true).unwrap_err().to_string().contains("no double precision"));
    }
}
