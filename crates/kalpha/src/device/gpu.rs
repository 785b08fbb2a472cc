//! A GPU with the stream that all computing goes through.

use std::ops::Deref;

use kalpha_gpu::{Address, Argument, Buffer, Kernel, Stream};

use crate::error::{Result, error};

pub(crate) struct Gpu {
    pub stream: Stream,
    pub address: Address,
    device: kalpha_gpu::Gpu,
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
        Ok(Self { stream: device.stream()?, address, device })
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
    pub fn launch(
        &self,
        kernel: &Kernel,
        groups: usize,
        threads: usize,
        arguments: &[Argument],
    ) -> Result<()> {
        Ok(self.stream.launch(kernel, [groups, 1, 1], [threads, 1, 1], arguments)?)
    }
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

macro_rules! number_arguments {
    ($($T:ty),*) => { $(
        impl<'a> IntoArgument<'a> for $T {
            fn into_argument(self) -> Argument<'a> {
                Argument::number(self)
            }
        }
    )* };
}
number_arguments!(u32, u64, f32, f64);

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
