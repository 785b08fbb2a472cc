//! The CUDA back end, on the driver API.
//!
//! `cudarc` panics on a library or symbol that is missing, so the library is looked for first, and only
//! functions that drivers have had since CUDA 11 are called.

mod cards;
mod context;
mod nvrtc;

use std::ffi::{CString, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult};

pub use self::cards::{cuda_device_count, has_nvidia_driver, list_cuda};
use self::context::{Context, check, cuda};
pub use self::nvrtc::Nvrtc;
use crate::driver::{Driver, Handle, Object, PerArgument};
use crate::{Error, HostMemory, Properties, Result};

pub(crate) struct Cuda {
    context: Arc<Context>,
    properties: Properties,
    driver_version: i32,
    architecture: i32,
    most_local_memory: usize,
    nvrtc: Nvrtc,
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        let card = cards::Card::get(ordinal)?;
        let driver_version = cards::driver_version()?;
        let architecture = card.architecture()?;
        let properties = card.properties()?;
        let nvrtc = card.compiler()?;
        Ok(Self {
            context: Arc::new(Context::retain(card)?),
            properties,
            driver_version,
            architecture,
            most_local_memory: card.most_local_memory()?,
            nvrtc,
        })
    }
}

/// Host memory that is registered with the driver, until this is dropped.
struct Registration {
    context: Arc<Context>,
    memory: HostMemory,
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: this memory was registered, and no copy is in flight since all copies wait.
            let _ = unsafe { sys::cuMemHostUnregister(self.memory.as_mut_ptr().cast()) };
        }
    }
}

impl Driver for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn free_memory(&self) -> Result<usize> {
        let _current = self.context.enter()?;
        let mut free = 0;
        let mut total = 0;
        cuda!(cuMemGetInfo_v2(&mut free, &mut total))?;
        Ok(free)
    }

    fn compiler_identity(&self) -> String {
        format!("CUDA {} sm_{} {}", self.driver_version, self.architecture, self.nvrtc.identity())
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        self.nvrtc.compile(source, self.architecture)
    }

    fn load(&self, binary: &[u8]) -> Result<Handle> {
        let _current = self.context.enter()?;
        let mut module = null_mut();
        cuda!(cuModuleLoadData(&mut module, binary.as_ptr().cast()))?;
        Ok(Handle::of(module))
    }

    unsafe fn function(&self, module: Handle, name: &str) -> Result<Handle> {
        let _current = self.context.enter()?;
        let name = CString::new(name).unwrap_or_default();
        let mut function = null_mut();
        cuda!(cuModuleGetFunction(&mut function, module.pointer(), name.as_ptr()))?;
        Ok(Handle::of(function))
    }

    fn matrix_memory(&self) -> Option<usize> {
        (self.architecture >= 80).then_some(self.most_local_memory)
    }

    unsafe fn allow_local_memory(&self, function: Handle, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        cuda!(cuFuncSetAttribute(function.pointer(), attribute, bytes as i32))
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let _current = self.context.enter()?;
        let mut address = 0;
        // SAFETY: the result goes to a local.
        match unsafe { sys::cuMemAlloc_v2(&mut address, bytes) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory { place: "device", bytes }),
            status => check("cuMemAlloc", status).map(|()| Handle(address as usize)),
        }
    }

    /// Registers huge pages of our own, which takes a sixth of the time that `cuMemHostAlloc` does.
    fn allocate_pinned(&self, bytes: usize) -> Result<HostMemory> {
        let mut memory = HostMemory::new(bytes)?;
        memory.touch();
        let start = NonNull::from(&mut memory[..]).cast::<u8>();
        let _current = self.context.enter()?;
        if cuda!(cuMemHostRegister_v2(start.as_ptr().cast(), bytes, 0)).is_err() {
            // Copies from memory that cannot be pinned are slower, but right.
            return Ok(memory);
        }
        // SAFETY: the registration owns the pages, and never reads or writes them.
        Ok(unsafe {
            HostMemory::owned_by(Registration { context: self.context.clone(), memory }, start, bytes)
        })
    }

    fn create_stream(&self) -> Result<Handle> {
        let _current = self.context.enter()?;
        let mut stream = null_mut();
        cuda!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
        Ok(Handle::of(stream))
    }

    unsafe fn release(&self, object: Object, handle: Handle) {
        let Ok(_current) = self.context.enter() else { return };
        let _ = match object {
            Object::Buffer => cuda!(cuMemFree_v2(handle.0 as u64)),
            Object::Stream => cuda!(cuStreamDestroy_v2(handle.pointer())),
            Object::Module => cuda!(cuModuleUnload(handle.pointer())),
            Object::Function | Object::Borrowed => Ok(()),
        };
    }

    unsafe fn zero(&self, stream: Handle, buffer: Handle, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        cuda!(cuMemsetD8Async(buffer.0 as u64, 0, bytes, stream.pointer()))
    }

    unsafe fn upload(&self, stream: Handle, from: &[u8], to: Handle) -> Result<()> {
        let _current = self.context.enter()?;
        wait_before_copy(stream)?;
        cuda!(cuMemcpyHtoDAsync_v2(to.0 as u64, from.as_ptr().cast(), from.len(), stream.pointer()))?;
        wait_for_copy(stream, from.len())
    }

    unsafe fn download(&self, stream: Handle, from: Handle, to: &mut [u8]) -> Result<()> {
        let _current = self.context.enter()?;
        wait_before_copy(stream)?;
        cuda!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from.0 as u64, to.len(), stream.pointer()))?;
        wait_for_copy(stream, to.len())
    }

    unsafe fn launch(
        &self,
        stream: Handle,
        (function, local_bytes): (Handle, usize),
        groups: [usize; 3],
        threads: [usize; 3],
        arguments: &[&[u8]],
    ) -> Result<()> {
        let _current = self.context.enter()?;
        let mut values: PerArgument<*mut c_void> =
            arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let [gx, gy, gz] = groups.map(|count| count as u32);
        let [tx, ty, tz] = threads.map(|count| count as u32);
        let function = function.pointer();
        let stream = stream.pointer();
        let local = local_bytes as u32;
        cuda!(cuLaunchKernel(
            function,
            gx,
            gy,
            gz,
            tx,
            ty,
            tz,
            local,
            stream,
            values.as_mut_ptr(),
            null_mut()
        ))
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        let _current = self.context.enter()?;
        cuda!(cuStreamSynchronize(stream.pointer()))
    }
}

/// A copy of memory that is not pinned would wait for earlier kernels itself, and meanwhile hold up the copies of all other threads.
fn wait_before_copy(stream: Handle) -> Result<()> {
    cuda!(cuStreamSynchronize(stream.pointer()))
}

/// Sleeps through a long copy, since spinning takes a core that reading and writing need. Waking up can take
/// 0.1 ms, so everything else spins.
fn wait_for_copy(stream: Handle, bytes: usize) -> Result<()> {
    if bytes < 16 << 20 {
        return cuda!(cuStreamSynchronize(stream.pointer()));
    }
    use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
    let mut event = null_mut();
    cuda!(cuEventCreate(&mut event, CU_EVENT_BLOCKING_SYNC as u32 | CU_EVENT_DISABLE_TIMING as u32))?;
    let waited =
        cuda!(cuEventRecord(event, stream.pointer())).and_then(|()| cuda!(cuEventSynchronize(event)));
    waited.and(cuda!(cuEventDestroy_v2(event)))
}
