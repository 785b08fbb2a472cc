//! The OpenCL back end. It needs OpenCL 1.2, and no images.

mod describe;
mod platforms;

use std::ffi::{CStr, CString};
use std::ptr::{NonNull, null, null_mut};
use std::sync::{Arc, Mutex};

use cl3::types::{CL_BLOCKING, cl_event, cl_int, cl_program};
use cl3::{command_queue as queue, context, error_codes, kernel, memory, program};

pub use self::platforms::list_opencl;
use self::platforms::{device_at, failed};
use crate::driver::{Driver, Handle, Object, Owned};
use crate::{Error, HostMemory, Properties, Result};

const PRELUDE: &str = include_str!("prelude.cl");
const OPTIONS: &CStr = c"-cl-std=CL1.2 -w";
const EXACT_OPTIONS: &CStr = c"-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt";

pub(crate) struct OpenCl {
    device: Handle,
    context: Handle,
    properties: Properties,
    /// A kernel holds its arguments, so setting them and launching must not interleave.
    launching: Mutex<()>,
}

impl OpenCl {
    pub fn open(platform: usize, device: usize) -> Result<Self> {
        let id = device_at(platform, device)?;
        describe::check(id)?;
        let properties = describe::properties(id)?;
        let context =
            context::create_context(&[id], null(), None, null_mut()).map_err(failed("clCreateContext"))?;
        let device = Handle::of(id);
        let context = Handle::of(context);
        Ok(Self { device, context, properties, launching: Mutex::default() })
    }

    /// Before OpenCL 3.0, most devices tell this only as a property of a kernel.
    fn warp_width(self) -> Result<usize> {
        let device = self.device;
        let driver: Arc<dyn Driver> = Arc::new(self);
        let module = driver.load(&driver.compile("__kernel void probe(__global int* out) { *out = 0; }")?)?;
        let module = Owned::new(&driver, Object::Module, module);
        // SAFETY: the module is alive.
        let probe =
            Owned::new(&driver, Object::Function, unsafe { driver.function(module.handle, "probe") }?);
        let what = kernel::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE;
        let width = kernel::get_kernel_work_group_info(probe.handle.pointer(), device.pointer(), what);
        width.map(usize::from).map_err(failed("clGetKernelWorkGroupInfo"))
    }

    /// Builds a program, and releases it if that fails.
    fn build(&self, unbuilt: cl_program, options: &CStr) -> Result<Handle> {
        let device = self.device.pointer();
        let Err(status) = program::build_program(unbuilt, &[device], options, None, null_mut()) else {
            return Ok(Handle::of(unbuilt));
        };
        let log = program::get_program_build_info(unbuilt, device, program::CL_PROGRAM_BUILD_LOG);
        // SAFETY: the program is ours, and is not used again.
        unsafe { self.release(Object::Module, Handle::of(unbuilt)) };
        let log = with_own_lines(&log.map(String::from).unwrap_or_default());
        Err(Error::Build { log: format!("{}\n{}", log.trim_end(), failed("clBuildProgram")(status)) })
    }

    fn create_buffer(&self, flags: u64, place: &'static str, bytes: usize) -> Result<Handle> {
        // SAFETY: the context is alive, and no host pointer is given.
        let created = unsafe { memory::create_buffer(self.context.pointer(), flags, bytes, null_mut()) };
        created.map(Handle::of).map_err(failed_to_allocate("clCreateBuffer", place, bytes))
    }
}

impl Drop for OpenCl {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and objects that still need it hold their own reference.
        let _ = unsafe { context::release_context(self.context.pointer()) };
    }
}

fn failed_to_allocate(
    operation: &'static str,
    place: &'static str,
    bytes: usize,
) -> impl Fn(cl_int) -> Error {
    move |status| match status {
        error_codes::CL_MEM_OBJECT_ALLOCATION_FAILURE | error_codes::CL_INVALID_BUFFER_SIZE => {
            Error::OutOfMemory { place, bytes }
        }
        error_codes::CL_OUT_OF_HOST_MEMORY => Error::OutOfMemory { place: "host", bytes },
        _ => failed(operation)(status),
    }
}

/// NVIDIA's compiler ignores the prelude's `#line`, and so counts the prelude's lines too.
fn with_own_lines(log: &str) -> String {
    let renumber = |line: &str| {
        let (number, rest) = line.strip_prefix("<kernel>:")?.split_once(':')?;
        Some(format!("kernel:{}:{rest}", number.parse::<usize>().ok()?.checked_sub(PRELUDE.lines().count())?))
    };
    log.lines().map(|line| renumber(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

/// Drops the event of a command: streams are waited for as a whole.
fn forget(event: cl_event) {
    // SAFETY: the event is ours, and is not used again.
    let _ = unsafe { cl3::event::release_event(event) };
}

/// A buffer in host memory that stays mapped, which is OpenCL's way to pinned memory.
struct Mapping {
    queue: Handle,
    buffer: Handle,
    start: Option<Handle>,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let stream = self.queue.pointer();
        let buffer = self.buffer.pointer();
        // SAFETY: the queue, buffer and mapping are ours, and no copy is in flight since all copies wait.
        unsafe {
            if let Some(start) = self.start {
                let _ =
                    queue::enqueue_unmap_mem_object(stream, buffer, start.pointer(), 0, null()).map(forget);
            }
            let _ = queue::finish(stream);
            let _ = memory::release_mem_object(buffer);
            let _ = queue::release_command_queue(stream);
        }
    }
}

impl Driver for OpenCl {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(self.properties.global_memory.unwrap_or(0))
    }

    fn compiler_identity(&self) -> String {
        let Properties { name, version, driver, platform, .. } = &self.properties;
        format!("{platform:?} {name} {version} {driver:?} {OPTIONS:?} {PRELUDE}")
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        let is_exact =
            source.contains(crate::EXACT_ARITHMETIC) && describe::can_round_division(self.device.pointer());
        let options = if is_exact { EXACT_OPTIONS } else { OPTIONS };
        let unbuilt =
            program::create_program_with_source(self.context.pointer(), &[&format!("{PRELUDE}{source}")]);
        let built = self.build(unbuilt.map_err(failed("clCreateProgramWithSource"))?, options)?;
        let binaries = program::get_program_info(built.pointer(), program::CL_PROGRAM_BINARIES);
        // SAFETY: the program is ours, and is not used again.
        unsafe { self.release(Object::Module, built) };
        Ok(Vec::<Vec<u8>>::from(binaries.map_err(failed("clGetProgramInfo"))?).pop().unwrap_or_default())
    }

    fn load(&self, binary: &[u8]) -> Result<Handle> {
        // SAFETY: the device belongs to the context.
        let unbuilt = unsafe {
            program::create_program_with_binary(self.context.pointer(), &[self.device.pointer()], &[binary])
        };
        self.build(unbuilt.map_err(failed("clCreateProgramWithBinary"))?, OPTIONS)
    }

    unsafe fn function(&self, module: Handle, name: &str) -> Result<Handle> {
        let name = CString::new(name).unwrap_or_default();
        kernel::create_kernel(module.pointer(), &name).map(Handle::of).map_err(failed("clCreateKernel"))
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        // NVIDIA's driver accepts any size, and then fails all work on the queue that first uses the buffer.
        if self.properties.global_memory.is_some_and(|all| bytes > all) {
            return Err(Error::OutOfMemory { place: "device", bytes });
        }
        self.create_buffer(memory::CL_MEM_READ_WRITE, "device", bytes)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<HostMemory> {
        if self.properties.shares_host_memory || bytes == 0 {
            return HostMemory::new(bytes);
        }
        let buffer =
            self.create_buffer(memory::CL_MEM_READ_WRITE | memory::CL_MEM_ALLOC_HOST_PTR, "host", bytes)?;
        // SAFETY: the buffer is ours, and is not used again after a failure.
        let stream = self.create_stream().inspect_err(|_| unsafe { self.release(Object::Buffer, buffer) })?;
        let mut mapping = Mapping { queue: stream, buffer, start: None };
        let stream = stream.pointer();
        let buffer = buffer.pointer();
        let mut start = null_mut();
        let access = memory::CL_MAP_READ | memory::CL_MAP_WRITE;
        // SAFETY: the range is the buffer's, and the mapping keeps it alive; nothing else uses the buffer.
        unsafe {
            queue::enqueue_map_buffer(stream, buffer, CL_BLOCKING, access, 0, bytes, &mut start, 0, null())
                .map(forget)
                .map_err(failed_to_allocate("clEnqueueMapBuffer", "host", bytes))?;
            mapping.start = Some(Handle::of(start));
            let start = NonNull::new(start.cast()).ok_or(Error::OutOfMemory { place: "host", bytes })?;
            Ok(HostMemory::owned_by(mapping, start, bytes))
        }
    }

    fn create_stream(&self) -> Result<Handle> {
        // SAFETY: the device belongs to the context.
        let created =
            unsafe { queue::create_command_queue(self.context.pointer(), self.device.pointer(), 0) };
        created.map(Handle::of).map_err(failed("clCreateCommandQueue"))
    }

    unsafe fn release(&self, object: Object, handle: Handle) {
        // SAFETY: the caller gives up a handle of this kind.
        let _ = unsafe {
            match object {
                Object::Borrowed => return,
                Object::Buffer => memory::release_mem_object(handle.pointer()),
                Object::Stream => {
                    queue::finish(handle.pointer()).and(queue::release_command_queue(handle.pointer()))
                }
                Object::Module => program::release_program(handle.pointer()),
                Object::Function => kernel::release_kernel(handle.pointer()),
            }
        };
    }

    unsafe fn zero(&self, stream: Handle, buffer: Handle, bytes: usize) -> Result<()> {
        let pattern = [0u8; 16];
        let step = 1 << bytes.trailing_zeros().min(4);
        let stream = stream.pointer();
        let buffer = buffer.pointer();
        // SAFETY: the caller vouches for the handles and the size; the pattern is copied at once.
        unsafe {
            queue::enqueue_fill_buffer(stream, buffer, pattern.as_ptr().cast(), step, 0, bytes, 0, null())
        }
        .map(forget)
        // Some drivers allocate a buffer only when it is first used.
        .map_err(failed_to_allocate("clEnqueueFillBuffer", "device", bytes))
    }

    unsafe fn upload(&self, stream: Handle, from: &[u8], to: Handle) -> Result<()> {
        let start = from.as_ptr().cast();
        let bytes = from.len();
        // SAFETY: the caller vouches for the handles and the range; the copy blocks.
        unsafe {
            queue::enqueue_write_buffer(
                stream.pointer(),
                to.pointer(),
                CL_BLOCKING,
                0,
                bytes,
                start,
                0,
                null(),
            )
            .map(forget)
            .map_err(failed("clEnqueueWriteBuffer"))?;
            // A blocking write may return once the source can be reused, before other queues see the data.
            self.synchronize(stream)
        }
    }

    unsafe fn download(&self, stream: Handle, from: Handle, to: &mut [u8]) -> Result<()> {
        let start = to.as_mut_ptr().cast();
        let bytes = to.len();
        // SAFETY: the caller vouches for the handles and the range; the copy blocks.
        unsafe {
            queue::enqueue_read_buffer(
                stream.pointer(),
                from.pointer(),
                CL_BLOCKING,
                0,
                bytes,
                start,
                0,
                null(),
            )
        }
        .map(forget)
        .map_err(failed("clEnqueueReadBuffer"))
    }

    unsafe fn launch(
        &self,
        stream: Handle,
        (function, _): (Handle, usize),
        groups: [usize; 3],
        threads: [usize; 3],
        arguments: &[&[u8]],
    ) -> Result<()> {
        let _turn = self.launching.lock();
        let stream = stream.pointer();
        let function = function.pointer();
        let all: [usize; 3] = std::array::from_fn(|axis| groups[axis] * threads[axis]);
        // SAFETY: the caller vouches for the handles and the arguments, which are copied at once.
        unsafe {
            for (index, bytes) in (0..).zip(arguments) {
                kernel::set_kernel_arg(function, index, bytes.len(), bytes.as_ptr().cast())
                    .map_err(failed("clSetKernelArg"))?;
            }
            queue::enqueue_nd_range_kernel(
                stream,
                function,
                3,
                null(),
                all.as_ptr(),
                threads.as_ptr(),
                0,
                null(),
            )
        }
        .map(forget)
        .map_err(failed("clEnqueueNDRangeKernel"))
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        queue::finish(stream.pointer()).map_err(failed("clFinish"))
    }
}
