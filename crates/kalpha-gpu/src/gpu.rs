//! An open device and its memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::cache::Cache;
use crate::driver::{Driver, Object, Owned};
use crate::program::Saved;
use crate::{Address, Error, HostMemory, Program, Properties, Result, Stream, cuda, opencl};

const MATRIX_SETTING: &str = "KALPHA_MATRIX_UNITS";

/// An open CUDA or OpenCL device.
pub struct Gpu {
    driver: Arc<dyn Driver>,
    cache: Option<Cache>,
    programs: Mutex<HashMap<String, Program>>,
    has_matrix_units: bool,
}

/// Bytes on a device.
pub struct Buffer {
    pub(crate) memory: Owned,
    pub(crate) bytes: usize,
}

impl Gpu {
    /// Opens a device, or says why it cannot be used.
    pub fn open(address: Address) -> Result<Self> {
        let driver: Arc<dyn Driver> = match address {
            Address::Cuda(ordinal) => Arc::new(cuda::Cuda::open(ordinal)?),
            Address::OpenCl { platform, device } => Arc::new(opencl::OpenCl::open(platform, device)?),
        };
        let is_allowed = match &std::env::var(MATRIX_SETTING).unwrap_or_default().to_lowercase()[..] {
            "" | "on" => true,
            "off" => false,
            other => {
                return Err(Error::Unavailable(format!(
                    "{MATRIX_SETTING} is `{other}`. Set it to on or off"
                )));
            }
        };
        let has_matrix_units = is_allowed && driver.matrix_memory().is_some_and(|bytes| bytes >= 99 << 10);
        Ok(Self { driver, cache: Cache::for_user(), programs: Mutex::default(), has_matrix_units })
    }

    /// The device's name and limits.
    pub fn properties(&self) -> &Properties {
        self.driver.properties()
    }

    /// Whether it runs CUDA's `mma`, `ldmatrix` and `cp.async`, with 99 KiB of local memory for a work-group, and may.
    pub fn has_matrix_units(&self) -> bool {
        self.has_matrix_units
    }

    /// Bytes of device memory that are free. OpenCL cannot tell, and gives the total.
    pub fn free_memory(&self) -> Result<usize> {
        self.driver.free_memory()
    }

    /// Creates a queue of work that runs beside the others.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream(Owned::new(&self.driver, Object::Stream, self.driver.create_stream()?)))
    }

    /// Allocates device memory, with undefined contents.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        // Neither API allocates nothing.
        let handle = self.driver.allocate(bytes.max(1))?;
        Ok(Buffer { memory: Owned::new(&self.driver, Object::Buffer, handle), bytes })
    }

    /// Memory that another library has allocated on a CUDA device.
    ///
    /// # Safety
    /// It must be that many bytes on this device, for as long as the buffer is in use.
    pub unsafe fn borrow(&self, address: usize, bytes: usize) -> Buffer {
        Buffer { memory: Owned::new(&self.driver, Object::Borrowed, crate::driver::Handle(address)), bytes }
    }

    /// Allocates host memory that the device copies at the full speed of the bus.
    pub fn allocate_pinned(&self, bytes: usize) -> Result<HostMemory> {
        self.driver.allocate_pinned(bytes)
    }

    /// Compiles `source`, unless this process or an earlier one has done so.
    pub fn build(&self, source: &str) -> Result<Program> {
        let programs = || self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = programs().get(source) {
            return Ok(program.clone());
        }
        let key = Cache::key(&self.driver.compiler_identity(), source);
        let cached = self.cache.as_ref().and_then(|cache| cache.read(key));
        let program = match cached.and_then(|binary| self.load(source, binary).ok()) {
            Some(program) => program,
            None => {
                let binary = self.driver.compile(source)?;
                if let Some(cache) = &self.cache {
                    cache.write(key, &binary);
                }
                self.load(source, binary)?
            }
        };
        programs().insert(source.to_owned(), program.clone());
        Ok(program)
    }

    /// Loads what [`Program::save`] gave. A binary from another device or compiler is compiled again.
    pub fn restore(&self, saved: &[u8]) -> Result<Program> {
        let Saved { compiler, source, binary } = Saved::parse(saved)?;
        let fits = compiler == self.driver.compiler_identity();
        fits.then(|| self.load(source, binary.to_vec()).ok()).flatten().map_or_else(|| self.build(source), Ok)
    }

    fn load(&self, source: &str, binary: Vec<u8>) -> Result<Program> {
        let module = Owned::new(&self.driver, Object::Module, self.driver.load(&binary)?);
        Ok(Program::new(module, source, binary))
    }

    /// The source of every program built so far.
    pub fn sources(&self) -> Vec<String> {
        self.programs.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
    }
}
