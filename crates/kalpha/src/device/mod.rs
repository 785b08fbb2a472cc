//! Where work runs.
//!
//! Algorithms hold a [`Device`] and never ask which it is. Only primitives look at its [`Backend`] to compute.
//! Jobs ask it only to size their batches.

mod budget;
mod cpu;
mod gpu;
mod id;
mod list;
mod memory;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kalpha_gpu::{Address, DeviceKind, Listed, Properties};

use self::budget::Budget;
pub(crate) use self::cpu::{Cpu, thread_pool, with_lanes};
pub(crate) use self::gpu::{Gpu, IntoArgument, arguments, defines, index, usable_local_bytes};
pub use self::id::DeviceId;
pub use self::list::{DeviceInfo, DeviceList, all_devices, cards, devices};
pub(crate) use self::memory::{Footprint, available_host_memory};
use crate::error::{Result, error};

/// An open CPU or GPU. Clones share it.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    cpu: Cpu,
    gpu: Option<Gpu>,
    budget: Budget,
    warnings: Vec<String>,
}

pub(crate) enum Backend<'a> {
    Cpu(&'a Cpu),
    Gpu(&'a Gpu),
}

/// How to open a [`Device`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct DeviceOptions {
    threads: Option<usize>,
    budget: Budget,
}

impl DeviceOptions {
    /// How many host threads compute, and how many read and write. The default is the number of processors
    /// that this process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// The most bytes of host memory for work that streams a file. The default is most of what is free.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.budget.host = Some(bytes);
        self
    }

    /// The most bytes of the device's memory for such work, or for a plan's scratch. The default is likewise.
    pub fn device_memory(mut self, bytes: u64) -> Self {
        self.budget.device = Some(bytes);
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
        Ok(Self(Arc::new(Inner { cpu, gpu, budget: options.budget, warnings })))
    }

    #[cfg(test)]
    pub(crate) fn of_cpu(cpu: Cpu) -> Self {
        Self(Arc::new(Inner { cpu, gpu: None, budget: Budget::default(), warnings: Vec::new() }))
    }

    /// The device that was opened, which is never `Auto` or `AnyOpenCl`.
    pub fn id(&self) -> DeviceId {
        self.0.gpu.as_ref().map_or(DeviceId::Cpu, |gpu| DeviceId::at(gpu.address))
    }

    /// A GPU's own name, or the CPU's threads and instruction set.
    pub fn name(&self) -> String {
        match self.backend() {
            Backend::Cpu(cpu) => cpu.name(),
            Backend::Gpu(gpu) => gpu.properties().name.clone(),
        }
    }

    /// What the bits of results depend on.
    pub(crate) fn model(&self) -> String {
        match self.backend() {
            Backend::Cpu(cpu) => format!("cpu, {}", cpu.level_name),
            Backend::Gpu(_) => {
                format!("{}, {}", self.id().to_string().split(':').next().unwrap_or_default(), self.name())
            }
        }
    }

    /// Runs `work` on the host's threads, while this one asks the caller whether it `goes_on`.
    pub(crate) fn watched<T: Send>(
        &self,
        work: impl FnOnce(&mut dyn FnMut() -> bool) -> T + Send,
        goes_on: &mut dyn FnMut() -> bool,
    ) -> T {
        let is_wanted = &AtomicBool::new(true);
        let (sender, receiver) = std::sync::mpsc::channel::<()>();
        let mut result = None;
        self.0.cpu.pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                let _until_it_ends = sender;
                result = Some(work(&mut || is_wanted.load(Ordering::Relaxed)));
            });
            while receiver.recv_timeout(std::time::Duration::from_millis(50))
                == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
            {
                is_wanted.fetch_and(goes_on(), Ordering::Relaxed);
            }
        });
        result.expect("a scope ends after its work")
    }

    /// On CUDA, the `CUstream` in which all its work is done, for another library to order its own against.
    pub fn cuda_stream(&self) -> Option<usize> {
        self.0
            .gpu
            .as_ref()
            .filter(|gpu| matches!(gpu.address, Address::Cuda(_)))
            .map(|gpu| gpu.stream.handle())
    }

    /// Its description and limits.
    pub fn properties(&self) -> Properties {
        self.0.gpu.as_ref().map_or_else(|| self.0.cpu.properties(), |gpu| gpu.properties().clone())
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

    /// The CPU, with as many threads and the same budget of memory.
    pub(crate) fn host(&self) -> Result<Self> {
        let options = DeviceOptions {
            threads: Some(self.0.cpu.threads()),
            budget: Budget { device: None, ..self.0.budget },
        };
        if self.0.gpu.is_none() { Ok(self.clone()) } else { Self::open_with(DeviceId::Cpu, &options) }
    }

    /// The host's threads, which a GPU has too, for its tables.
    pub(crate) fn cpu(&self) -> &Cpu {
        &self.0.cpu
    }

    pub(crate) fn gpu(&self) -> Result<&Gpu> {
        self.0.gpu.as_ref().ok_or_else(|| error!(Argument, "kernels need a CUDA or OpenCL device, and this is the CPU. Open `cuda` or `opencl`, which PoCL provides without a GPU"))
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
    let rank = |entry: &kalpha_gpu::Result<Listed>| {
        entry.as_ref().map_or((2, true), |device| {
            (u8::from(device.problem.is_some()), device.properties.kind != DeviceKind::Gpu)
        })
    };
    let best = kalpha_gpu::list_opencl(false).into_iter().min_by_key(rank);
    Ok(best.ok_or_else(|| error!(Device, "no OpenCL platform has a device"))??.address)
}

/// A GPU that is present but cannot be opened may cost much speed, so it is warned of.
fn best_gpu(warnings: &mut Vec<String>) -> Option<Gpu> {
    let cards = kalpha_gpu::cuda_device_count().unwrap_or_else(|cause| {
        // Hiding all cards is the usual way to ask for none.
        let is_hidden =
            std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|cards| cards.is_empty() || cards == "-1");
        warnings.extend(
            (kalpha_gpu::has_nvidia_driver() && !is_hidden).then(|| format!("CUDA is not used: {cause}")),
        );
        0
    });
    let opencl = std::iter::once_with(|| kalpha_gpu::list_opencl(false)).flatten().flatten();
    let opencl =
        opencl.filter(|device| device.properties.kind == DeviceKind::Gpu).map(|device| device.address);
    let gpu = (0..cards).map(Address::Cuda).chain(opencl).find_map(|address| {
        let passed_over =
            |cause: &_| warnings.push(format!("{} is not used: {cause}", DeviceId::at(address)));
        Gpu::open(address).inspect_err(passed_over).ok()
    });
    if let Some(last) = warnings.last_mut() {
        *last += &match &gpu {
            Some(gpu) => format!(". Using {} ({}) instead", DeviceId::at(gpu.address), gpu.properties().name),
            None => ". Using the CPU instead".to_owned(),
        };
    }
    gpu
}
