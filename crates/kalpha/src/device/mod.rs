//! Where work runs.
//!
//! Algorithms hold a [`Device`] and never ask which it is. Only the primitives in `ops` and `fft` look at
//! its [`Backend`].

mod cpu;
mod gpu;
mod id;
mod memory;

use std::fmt;
use std::sync::Arc;

use kalpha_gpu::Address;

pub(crate) use self::cpu::{Cpu, thread_pool, with_lanes};
pub(crate) use self::gpu::{Gpu, IntoArgument, arguments, defines, index};
pub use self::id::DeviceId;
pub(crate) use self::memory::{Footprint, available_host_memory};
use crate::error::{Result, error};

/// An open CPU or GPU. Clones share it.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    id: DeviceId,
    cpu: Cpu,
    gpu: Option<Gpu>,
    warnings: Vec<String>,
}

pub(crate) enum Backend<'a> {
    Cpu(&'a Cpu),
    Gpu(&'a Gpu),
}

/// How to open a [`Device`].
#[derive(Debug, Clone, Default)]
pub struct DeviceOptions {
    threads: Option<usize>,
}

impl DeviceOptions {
    /// How many host threads compute, and how many read and write. The default is the number of processors
    /// that this process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }
}

impl Device {
    /// Opens the best device: CUDA if it can be used, else an OpenCL GPU, else the CPU.
    pub fn auto() -> Result<Self> {
        Self::open(DeviceId::Auto)
    }

    /// Opens a device. One that is asked for by name is never replaced by another.
    pub fn open(id: DeviceId) -> Result<Self> {
        Self::open_with(id, &DeviceOptions::default())
    }

    /// Opens a device with options.
    pub fn open_with(id: DeviceId, options: &DeviceOptions) -> Result<Self> {
        let cpu = Cpu::new(options.threads)?;
        let mut warnings = Vec::new();
        let gpu = match id {
            DeviceId::Cpu => Ok(None),
            DeviceId::Auto => Ok(best_gpu(&mut warnings)),
            DeviceId::Cuda(ordinal) => Gpu::open(Address::Cuda(ordinal)).map(Some),
            DeviceId::OpenCl(platform, device) => Gpu::open(Address::OpenCl { platform, device }).map(Some),
            DeviceId::AnyOpenCl => first_opencl_device().and_then(Gpu::open).map(Some),
        }
        .map_err(|cause| {
            error!(Device, "device {id} cannot be used: {cause}. Or choose another --device, such as cpu")
        })?;
        Ok(Self::new(cpu, gpu, warnings))
    }

    pub(crate) fn new(cpu: Cpu, gpu: Option<Gpu>, warnings: Vec<String>) -> Self {
        let id = gpu.as_ref().map_or(DeviceId::Cpu, |gpu| DeviceId::at(gpu.address));
        Self(Arc::new(Inner { id, cpu, gpu, warnings }))
    }

    /// The device that was opened, which is never `Auto` or `AnyOpenCl`.
    pub fn id(&self) -> DeviceId {
        self.0.id
    }

    /// A GPU's own name, or the CPU's threads and instruction set.
    pub fn name(&self) -> String {
        match self.backend() {
            Backend::Cpu(cpu) => cpu.name(),
            Backend::Gpu(gpu) => gpu.properties().name.clone(),
        }
    }

    /// Why `auto` passed over a GPU that is present, if it did.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Waits for all work that has been started on this device, and reports its failure.
    pub fn synchronize(&self) -> Result<()> {
        self.0.gpu.as_ref().map_or(Ok(()), |gpu| Ok(gpu.stream.synchronize()?))
    }

    pub(crate) fn backend(&self) -> Backend<'_> {
        self.0.gpu.as_ref().map_or(Backend::Cpu(&self.0.cpu), Backend::Gpu)
    }

    /// The host's threads, which a GPU has too, for its tables.
    pub(crate) fn cpu(&self) -> &Cpu {
        &self.0.cpu
    }

    pub(crate) fn gpu(&self) -> Result<&Gpu> {
        self.0.gpu.as_ref().ok_or_else(|| error!(Argument, "this needs a GPU, but the device is the CPU"))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.id(), self.name())
    }
}

fn first_opencl_device() -> Result<Address> {
    let devices = kalpha_gpu::opencl_devices()?;
    let first = devices.iter().find(|(_, is_gpu)| *is_gpu).or(devices.first());
    first.map(|(address, _)| *address).ok_or_else(|| error!(Device, "no OpenCL platform has a device"))
}

/// A GPU that is present but cannot be opened costs much speed, so it is warned of.
fn best_gpu(warnings: &mut Vec<String>) -> Option<Gpu> {
    let cuda = (0..kalpha_gpu::cuda_device_count().unwrap_or(0)).map(Address::Cuda);
    let opencl = std::iter::once_with(|| kalpha_gpu::opencl_devices().unwrap_or_default())
        .flatten()
        .filter_map(|(address, is_gpu)| is_gpu.then_some(address));
    cuda.chain(opencl).find_map(|address| {
        let passed_over =
            |cause: &_| warnings.push(format!("{} is not used: {cause}", DeviceId::at(address)));
        Gpu::open(address).inspect_err(passed_over).ok()
    })
}
