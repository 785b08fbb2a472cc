//! Starting the CUDA driver, its cards, and their contexts.

use std::ffi::CStr;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUresult};

use crate::driver::Handle;
use crate::{Error, Result};

/// Calls the driver, and turns its status into an error that names the call.
macro_rules! cuda {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: the driver is loaded, handles are valid by the contract of `Driver`, and results go to locals.
        let status = unsafe { cudarc::driver::sys::$function($($argument),*) };
        $crate::cuda::context::check(stringify!($function), status)
    }};
}
pub(super) use cuda;

pub(super) fn check(operation: &'static str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    // The driver is asked, since it may be newer than the list of statuses that we were built with.
    let mut name = std::ptr::null();
    // SAFETY: on success the driver points `name` at a static string.
    let status = unsafe {
        match sys::cuGetErrorName(status, &mut name) {
            CUresult::CUDA_SUCCESS => CStr::from_ptr(name).to_string_lossy().into_owned(),
            _ => format!("CUDA status {}", status as u32),
        }
    };
    Err(Error::Driver { operation: operation.trim_end_matches("_v2"), status })
}

pub(super) fn driver_version() -> Result<i32> {
    let mut version = 0;
    cuda!(cuDriverGetVersion(&mut version))?;
    Ok(version)
}

/// Starts the driver, and counts its cards.
pub fn cuda_device_count() -> Result<usize> {
    // SAFETY: this only tries to load the driver's library.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::Unavailable(
            "NVIDIA's driver (libcuda) is not installed. Install it; no CUDA toolkit is needed".into(),
        ));
    }
    cuda!(cuInit(0)).map_err(|error| {
        Error::Unavailable(format!(
            "NVIDIA's driver found no usable card ({error}). Check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        ))
    })?;
    if driver_version()? < 11020 {
        return Err(Error::Unavailable("NVIDIA's driver is older than CUDA 11.2. Update it".into()));
    }
    let mut count = 0;
    cuda!(cuDeviceGetCount(&mut count))?;
    Ok(count as usize)
}

/// A CUDA device that has not been opened.
#[derive(Clone, Copy)]
pub(super) struct Card(sys::CUdevice);

impl Card {
    pub fn get(ordinal: usize) -> Result<Self> {
        let count = cuda_device_count()?;
        if ordinal >= count {
            return Err(Error::Unavailable(format!("CUDA has {count} device(s), numbered from 0")));
        }
        let mut device = 0;
        cuda!(cuDeviceGet(&mut device, ordinal as i32))?;
        Ok(Self(device))
    }

    pub fn attribute(self, attribute: sys::CUdevice_attribute) -> Result<i32> {
        let mut value = 0;
        cuda!(cuDeviceGetAttribute(&mut value, attribute, self.0))?;
        Ok(value)
    }

    pub fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.0))?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub fn memory(self) -> Result<usize> {
        let mut bytes = 0;
        cuda!(cuDeviceTotalMem_v2(&mut bytes, self.0))?;
        Ok(bytes)
    }
}

/// A card's primary context, which is the one that other libraries in the process use too.
pub(super) struct Context {
    card: Card,
    handle: Handle,
}

/// While this lives, a context is current on this thread. The one before it comes back afterwards.
pub(super) struct Current(());

impl Context {
    pub fn retain(card: Card) -> Result<Self> {
        let mut context = null_mut();
        cuda!(cuDevicePrimaryCtxRetain(&mut context, card.0))?;
        Ok(Self { card, handle: Handle::of(context) })
    }

    pub fn enter(&self) -> Result<Current> {
        cuda!(cuCtxPushCurrent_v2(self.handle.pointer())).map(Current)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = cuda!(cuDevicePrimaryCtxRelease_v2(self.card.0));
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let mut popped = null_mut();
        let _ = cuda!(cuCtxPopCurrent_v2(&mut popped));
    }
}
