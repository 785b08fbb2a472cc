//! What a back end must provide. It deals in raw handles; ownership and checks are added once, above it.

use crate::{Error, HostMemory, Properties, Result};

/// Which device to open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Address {
    /// A CUDA device, by its ordinal.
    Cuda(usize),
    /// An OpenCL device.
    OpenCl {
        /// The platform's place in the loader's list.
        platform: usize,
        /// The device's place in the platform's list.
        device: usize,
    },
}

/// One item for each argument of a launch, off the heap for any usual kernel.
pub(crate) type PerArgument<T> = smallvec::SmallVec<[T; 32]>;

/// A driver's pointer or address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Handle(pub usize);

impl Handle {
    pub fn of<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// The kinds of object behind a [`Handle`].
#[derive(Debug, Clone, Copy)]
pub(crate) enum Object {
    Buffer,
    /// Memory that another library frees.
    Borrowed,
    Stream,
    Module,
    Function,
}

/// One open device. The unsafe methods need live handles from the same driver, and ranges inside buffers.
pub(crate) trait Driver: Send + Sync {
    fn properties(&self) -> &Properties;
    fn free_memory(&self) -> Result<usize>;

    /// Everything but the source that decides a compiled binary.
    fn compiler_identity(&self) -> String;
    /// Turns a kernel's source, without prelude, into a binary for [`Driver::load`].
    fn compile(&self, source: &str) -> Result<Vec<u8>>;
    fn load(&self, binary: &[u8]) -> Result<Handle>;
    unsafe fn function(&self, module: Handle, name: &str) -> Result<Handle>;

    /// The local memory that a kernel can be given at its launch, if the device has the matrix instructions and
    /// asynchronous copies of CUDA's compute capability 8.0.
    fn matrix_memory(&self) -> Option<usize> {
        None
    }
    /// Lets a kernel be launched with up to that much.
    unsafe fn allow_local_memory(&self, _function: Handle, _bytes: usize) -> Result<()> {
        Err(Error::Misuse("on this device a kernel must declare its local memory".into()))
    }

    fn allocate(&self, bytes: usize) -> Result<Handle>;
    fn allocate_pinned(&self, bytes: usize) -> Result<HostMemory>;
    fn create_stream(&self) -> Result<Handle>;
    unsafe fn release(&self, object: Object, handle: Handle);

    unsafe fn zero(&self, stream: Handle, buffer: Handle, bytes: usize) -> Result<()>;
    /// Returns once the bytes have arrived.
    unsafe fn upload(&self, stream: Handle, from: &[u8], to: Handle) -> Result<()>;
    /// Returns once the bytes have arrived.
    unsafe fn download(&self, stream: Handle, from: Handle, to: &mut [u8]) -> Result<()>;
    /// `function` comes with the local memory that it was allowed. `arguments` are the bytes of each parameter, and must match the kernel's.
    unsafe fn launch(
        &self,
        stream: Handle,
        function: (Handle, usize),
        groups: [usize; 3],
        threads: [usize; 3],
        arguments: &[&[u8]],
    ) -> Result<()>;
    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;
}

/// A handle that is released when dropped.
pub(crate) struct Owned {
    pub driver: std::sync::Arc<dyn Driver>,
    pub handle: Handle,
    object: Object,
}

impl Owned {
    pub fn new(driver: &std::sync::Arc<dyn Driver>, object: Object, handle: Handle) -> Self {
        Self { driver: driver.clone(), handle, object }
    }

    pub fn same_device(&self, other: &Self) -> bool {
        std::sync::Arc::ptr_eq(&self.driver, &other.driver)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle came from this driver, and this is its only owner.
        unsafe { self.driver.release(self.object, self.handle) }
    }
}
