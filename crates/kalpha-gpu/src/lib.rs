//! CUDA and OpenCL behind one small interface. Internal to `kalpha`: nothing here is stable.
//!
//! A [`Gpu`] is an open device. It allocates [`Buffer`]s and [`HostMemory`], builds [`Program`]s and
//! creates [`Stream`]s. A stream launches [`Kernel`]s in order and without waiting. Its copies do wait,
//! so no borrowed memory is ever in flight; threads with a stream each overlap copies with kernels.
//!
//! Kernels are OpenCL C, which `cuda/prelude.cu` makes valid CUDA. Both drivers and NVRTC are loaded at
//! run time, so their absence is an [`Error`] and not a failure to start.

#![allow(unsafe_code)]

mod cache;
mod cuda;
mod driver;
mod error;
mod gpu;
mod host;
mod opencl;
mod program;
mod properties;
mod signature;
mod stream;

pub use cuda::{Nvrtc, cuda_device_count, has_nvidia_driver, list_cuda};
pub use driver::Address;
pub use error::{Error, Result};
pub use gpu::{Buffer, Gpu};
pub use host::HostMemory;
pub use opencl::list_opencl;
pub use program::{Kernel, Program};
pub use properties::{DeviceKind, Listed, Properties, VectorWidths};
pub use signature::{Argument, Parameter, Scalar};
pub use stream::Stream;

/// Source that holds this line rounds each operation by itself, as the CPU does, and also its divisions and
/// roots where the device can.
pub const EXACT_ARITHMETIC: &str = "#pragma OPENCL FP_CONTRACT OFF";
